"""Where the table in a text file starts, what separates its cells, and whether it has a header."""

import re
from collections import Counter
from itertools import chain

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing.fields.names import Wanted
from openslopeone.importing.formats.lines import MAX_COLUMNS, Texts, read_rows
from openslopeone.importing.table import Table, shown

_DELIMITERS = {"\t": "tab", "::": "::", ";": "semicolon", ",": "comma", "|": "pipe", " ": "space"}
_SAMPLE_LINES = 500
_MAX_TITLE_ROWS = 30
_TOTALS = ["Total", "TOTAL", "total", "Totals", "Grand Total"]
_LIKE_DATA = re.compile(r"[-+.,\d]+|.*\d\d.*|nan|-?inf|n/?a|null|none|\\N|#.*[!?A]", re.I | re.S)
_MARKUP = re.compile(r'\s*(\{\s*"|\[\s*[\[{]|<[?!]|<\w+[^>]*>\s*<|```)')


def delimited_table(blocks: Texts, name: str, wanted: Wanted, sheet: str = "") -> Table:
    """Find the layout from the first lines. A later row that does not fit it is a bad row.

    `sheet` describes the workbook's sheet, if that is what the text was made from.
    """
    header = wanted.options["header"]
    first_line, text = first = next(blocks)
    start = text.lstrip("\n")
    first_line += len(text) - len(start)
    start_lines = start.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    lines = [line for line in start_lines if line.strip()]
    if _MARKUP.match(text):
        raise InputError(
            f"{name}, line 1: this is markup or a JSON array; save it as CSV or JSON Lines"
        )
    if lines and "\0" in lines[0]:
        raise InputError(f"{name}, line 1: holds NUL bytes; if it is UTF-16, give --encoding")
    delimiter = "," if sheet else choose_delimiter(lines, wanted.options["delimiter"], wanted.width)
    widest = max((line.count(delimiter) + 1 for line in lines), default=1)
    start = "\n".join([*start_lines, ""])
    top = read_rows(start, delimiter, min(widest, MAX_COLUMNS), first_line)
    if top.is_empty():
        raise InputError(f"{name} has no data rows")
    if min(top["fields"]) > MAX_COLUMNS:
        raise InputError(f"{name}, line {top['line'][0]}: more than {MAX_COLUMNS} columns")

    titles = _title_rows(top, wanted, header)
    top = top[titles:]
    if header is None:
        header = _has_header(top, wanted, name)
    usual, regular = Counter(top["fields"]).most_common(1)[0]
    if header:
        usual = top["fields"][0]
    elif 3 * regular <= 2 * top.height or top["fields"].n_unique() > 4:
        raise InputError(f"{name}: its lines differ in their number of fields; {wanted.if_uneven}")
    width = min(max(top.filter(pl.col("fields") == usual)["filled"]), widest, MAX_COLUMNS)
    names = _cells(top, 0)[:width] if header else []
    is_data = pl.col("line") >= top["line"][0] + (1 if header else 0)

    form = sheet or f"{_DELIMITERS.get(delimiter, repr(delimiter))}-separated text"
    form += ", with a header" if header else ", no header"
    if titles:
        form += f", starting at line {top['line'][0]}"
    parts = (read_rows(text, delimiter, width, line) for line, text in chain([first], blocks))
    data = (shaped(rows.filter(is_data), name, width, names) for rows in parts)
    return Table(name, form, names, data, from_text=True)


def shaped(rows: pl.DataFrame, name: str, width: int, header: list[str]) -> pl.DataFrame:
    """Turn rows into a table's block, marking those that cannot be data."""
    cells = [pl.col(str(index)) for index in range(width)]
    found = pl.format(f"expected {width} fields and found {{}}", "fields")
    unquoted = " (is there an unquoted comma or other separator in a cell?)"
    # Where ids are text, Total could be an id.
    among_numbers = cells[0].shift().cast(pl.Int64, strict=False).is_not_null()
    total = cells[0].is_in(_TOTALS) & (cells[min(1, width - 1)].is_null() | among_numbers)
    problems = [
        pl.when(pl.col("fields") < width).then(found),
        pl.when(pl.col("filled") > width).then(found + unquoted),
        pl.when(total).then(pl.lit("this is a total, not data")),
    ]
    if header:
        again = pl.all_horizontal(
            cell.eq_missing(title or None) for cell, title in zip(cells, header, strict=True)
        )
        problems.append(pl.when(again).then(pl.lit("the header appears again")))
    return rows.select(*cells, "line", place=pl.lit(f"{name}, line"), problem=pl.coalesce(problems))


def choose_delimiter(lines: list[str], given: str | None, usual_width: int) -> str:
    """The caller's, or else the one that cuts most lines into the same number of cells."""
    if given is not None:
        if not given or set(given) & set('"\r\n'):
            raise InputError(f"--delimiter cannot be {shown(given)}")
        by_name = {name: mark for mark, name in _DELIMITERS.items()} | {r"\t": "\t"}
        return by_name.get(given, given)
    unquoted = re.sub(r'(?<!\w)"(?:[^"]|"")*+"', "x", "\n".join(lines))
    lines = [re.sub(" +", " ", line.strip(" ")) for line in unquoted.split("\n")]
    found = {}
    for mark in _DELIMITERS:
        if counts := Counter(line.count(mark) + 1 for line in lines if mark in line):
            found[mark] = max(counts.items(), key=lambda pair: (pair[1], pair[0]))
    most = max((count for _, count in found.values()), default=0)

    def merit(mark: str) -> tuple[int, ...]:
        width, count = found[mark]
        # Titles and times hold spaces, and an id seldom holds any other candidate.
        offset = next(line.find(mark) for line in reversed(lines) if mark in line)
        return 2 * count >= most, min(width, usual_width), mark != " ", count, -offset

    return max(found, key=merit, default=",")


def _cells(top: pl.DataFrame, index: int) -> list[str]:
    return [cell or "" for cell in top.drop("line", "fields", "filled").row(index)]


def _title_rows(top: pl.DataFrame, wanted: Wanted, header: bool | None) -> int:
    """Count the rows above the table: those before a known header, or else remarks and titles."""
    rows = [_cells(top, index) for index in range(min(top.height, _MAX_TITLE_ROWS))]
    for index, cells in enumerate(rows):
        numbers = sum(bool(re.fullmatch(r"[-.,\d]+", cell)) for cell in cells)
        if header is not False and wanted.recognised(cells) >= 2 and not (index and numbers):
            return index
        if numbers >= 2:
            break
    for index, cells in enumerate(rows):
        # A lone cell that could be an id is a broken row, and must be reported as one.
        like_id = re.fullmatch(r"\S*\d\S*", cells[0]) or cells[0] in top["0"][index + 1 :]
        lone = not any(cells[1:]) and not like_id and max(top["filled"]) > 1
        if not (lone or cells[0].startswith("# ")):
            return index
    return 0


def _has_header(top: pl.DataFrame, wanted: Wanted, name: str) -> bool:
    """Whether the first row has known names, or is unlike the rows below. Raises if unclear."""
    cells = _cells(top, 0)
    below = [top[str(index)][1:].drop_nulls() for index in range(len(cells))]
    known = wanted.recognised(cells)
    filled = [cell for cell in cells if cell]
    numbered = len(filled) > 2 and filled == [str(number) for number in range(len(filled))]
    if known >= 2:
        return True
    if 3 * (top["fields"] == top["fields"][0]).sum() <= 2 * top.height:
        return False
    if not numbered:  # pandas writes 0,1,2 above columns that have no names
        if any(_LIKE_DATA.fullmatch(cell) for cell in cells):
            return False
        if known:
            return True
        pairs = [(cell, column) for cell, column in zip(cells, below, strict=True) if cell]
        # u1 above u2 is data, as is any word that comes again in its column.
        if any(re.sub(r"\d+", "0", c) in under.str.replace_all(r"\d+", "0") for c, under in pairs):
            return False
        for cell, column in pairs:
            pattern = r"^[-+.,\d]+$" if re.search(r"\d", cell) else r"\d"
            if column.str.contains(pattern).sum() > 0.8 * len(column):
                return True
        if any(re.search(r"\d", cell) for cell in cells):
            return False
    raise InputError(
        f"{name}, line {top['line'][0]}: cannot tell whether {shown(filled)} is a header; "
        "give --header or --no-header"
    )
