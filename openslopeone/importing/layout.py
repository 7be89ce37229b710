"""Where the table in a text file starts, what separates its cells, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing.names import Wanted
from openslopeone.importing.table import Table, sample_of, shown
from openslopeone.importing.text import MAX_COLUMNS, read_rows

_DELIMITERS = {"\t": "tab", "::": "::", ";": "semicolon", ",": "comma", "|": "pipe", " ": "space"}
_SAMPLE_LINES = 200
_MAX_TITLE_ROWS = 30
_LIKE_DATA = re.compile(r"[-+.,\d]+|.*\d\d.*|nan|-?inf|n/?a|null|none|\\N|#.*[!?A]", re.I | re.S)
_MARKUP = re.compile(r'\s*(\{\s*"|\[\s*[\[{]|<[?!]|<\w+[^>]*>\s*<|```)')


def delimited_table(
    blocks: Iterator[tuple[int, str]],
    name: str,
    wanted: Wanted,
    delimiter: str | None,
    header: bool | None,
) -> Table:
    """Judge the layout from the first lines, and hold every later row to it."""
    first_line, text = first = next(blocks)
    lines = [line for line in text.split("\n") if line.strip()][:_SAMPLE_LINES]
    if _MARKUP.match(text):
        raise InputError(f"{name}, line 1: this is JSON or markup; save it as CSV or Parquet")
    if lines and "\0" in lines[0]:
        raise InputError(f"{name}, line 1: holds NUL bytes; if it is UTF-16, give --encoding")
    delimiter = _given(delimiter) if delimiter is not None else _guess(lines, wanted)
    widest = max((line.count(delimiter) + 1 for line in lines), default=1)
    start = "\n".join(text.lstrip("\n").split("\n")[: 5 * _SAMPLE_LINES]) + "\n"
    first_line += len(text) - len(text.lstrip("\n"))
    top = read_rows(start, delimiter, min(widest, MAX_COLUMNS), first_line).head(_SAMPLE_LINES)
    if top.is_empty():
        raise InputError(f"{name} has no data rows")
    if top["fields"][-1] > MAX_COLUMNS:
        raise InputError(f"{name}, line {top['line'][-1]}: more than {MAX_COLUMNS} columns")

    titles = _title_rows(top, wanted, header)
    top = top[titles:]
    if header is None:
        header = _has_header(top, wanted, name)
    usual = top["fields"][0] if header else Counter(top["fields"]).most_common(1)[0][0]
    width = min(max(top.filter(pl.col("fields") == usual)["filled"]), widest, MAX_COLUMNS)
    names = _cells(top, 0)[:width] if header else None
    data_line = top["line"][0] + header

    def data(rows: pl.DataFrame) -> pl.DataFrame:
        return shaped(rows.filter(pl.col("line") >= data_line), name, width, names)

    form = f"{_DELIMITERS.get(delimiter, repr(delimiter))}-separated text, "
    form += "with a header" if header else "no header"
    if titles:
        form += f", starting at line {top['line'][0]}"
    rows = (data(read_rows(text, delimiter, width, line)) for line, text in chain([first], blocks))
    return Table(name, form, names, sample_of(data(top)), rows, from_text=True)


def shaped(rows: pl.DataFrame, name: str, width: int, header: list[str] | None) -> pl.DataFrame:
    """Turn rows into a table's block, marking those that cannot be data."""
    cells = [pl.col(str(index)) for index in range(width)]
    ragged = (pl.col("fields") < width) | (pl.col("filled") > width)
    cause = pl.format(f"expected {width} fields and found {{}}", "fields")
    problem = pl.when(ragged).then(cause)
    if header:
        again = pl.all_horizontal(
            cell.eq_missing(title or None) for cell, title in zip(cells, header, strict=True)
        )
        problem = problem.when(again).then(pl.lit("the header appears again"))  # type: ignore[assignment]
    return rows.select(*cells, "line", place=pl.lit(f"{name}, line"), problem=problem)


def _given(delimiter: str) -> str:
    by_name = {name: mark for mark, name in _DELIMITERS.items()} | {r"\t": "\t"}
    if not delimiter or set(delimiter) & set('"\r\n'):
        raise InputError(f"--delimiter cannot be {shown(delimiter)}")
    return by_name.get(delimiter, delimiter)


def _guess(lines: list[str], wanted: Wanted) -> str:
    """Choose the delimiter that cuts most lines into the same number of cells."""
    lines = [re.sub(r'"[^"]*"', "x", line).strip(" ") for line in lines]
    lines = [re.sub(" +", " ", line) for line in lines]
    found = {}
    for mark in _DELIMITERS:
        if counts := Counter(line.count(mark) + 1 for line in lines if mark in line):
            found[mark] = max(counts.items(), key=lambda pair: (pair[1], pair[0]))
    most = max((count for _, count in found.values()), default=0)

    def merit(mark: str) -> tuple[int, ...]:
        width, count = found[mark]
        # Titles and times hold spaces, and an id seldom holds any other candidate.
        offset = next(line.find(mark) for line in reversed(lines) if mark in line)
        return 2 * count >= most, min(width, wanted.width), mark != " ", count, -offset

    return max(found, key=merit, default=",")


def _cells(top: pl.DataFrame, index: int) -> list[str]:
    return [cell or "" for cell in top.drop("line", "fields", "filled").row(index)]


def _title_rows(top: pl.DataFrame, wanted: Wanted, header: bool | None) -> int:
    """Count the rows above the table: all before a known header, else remarks and lone cells."""
    rows = [_cells(top, index) for index in range(min(top.height, _MAX_TITLE_ROWS))]
    for index, cells in enumerate(rows):
        if header is not False and wanted.recognised(cells) >= 2:
            return index
        if sum(bool(re.fullmatch(r"[-.,\d]+", cell)) for cell in cells) >= 2:
            break
    for index, cells in enumerate(rows):
        lone = not any(cells[1:]) and not cells[0].isdigit() and max(top["filled"]) > 1
        if not (lone or cells[0] == "#" or cells[0].startswith("# ")):
            return index
    return 0


def _has_header(top: pl.DataFrame, wanted: Wanted, name: str) -> bool:
    cells = _cells(top, 0)
    below = [top[str(index)][1:].drop_nulls() for index in range(len(cells))]
    known = wanted.recognised(cells)
    filled = [cell for cell in cells if cell]
    numbered = len(filled) > 2 and filled == [str(number) for number in range(len(filled))]
    if known >= 2:
        return True
    if not numbered:  # pandas writes 0,1,2 above columns that have no names
        if any(_LIKE_DATA.fullmatch(cell) for cell in cells):
            return False
        if known:
            return True
        if any(cell in column for cell, column in zip(cells, below, strict=True)):
            return False
        for cell, column in zip(cells, below, strict=True):
            pattern = r"^[-+.,\d]+$" if re.search(r"\d", cell) else r"\d"
            if column.str.contains(pattern).sum() > 0.8 * len(column):
                return True
        if any(re.search(r"\d", cell) for cell in cells):
            return False
    raise InputError(
        f"{name}, line {top['line'][0]}: cannot tell whether {shown(filled)} is a header; "
        "give --header or --no-header"
    )
