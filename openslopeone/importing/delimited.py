"""Delimited text: where the table starts, what separates its cells, and whether it has a header.

All that is decided from the first lines. A later row that does not fit is a bad row.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import chain
from typing import TextIO

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing.columns import Wanted
from openslopeone.importing.table import MAX_COLUMNS, Table, block_of, shown

BLOCK_LENGTH = MAX_LINE_LENGTH = 2**20
NETFLIX_START = re.compile(r"\s*\d+:[ \t,]*\n")
_MAX_LINES_IN_A_CELL = 1000
Texts = Iterator[tuple[int, str]]  # blocks of whole rows, each with the number of its first line
_QUOTED = r'"(?:[^"]|"")*"'
_DELIMITERS = {"\t": "tab", "::": "::", ";": "semicolon", ",": "comma", "|": "pipe", " ": "space"}
_FIELDS = pl.col("cells").list.len()
_SAMPLE_LINES = 500
_MAX_TITLE_ROWS = 30
_TOTALS = ["Total", "TOTAL", "total", "Totals", "Grand Total"]
_LIKE_DATA = re.compile(r"[-+.,\d]+|.*\d\d.*|nan|-?inf|n/?a|null|none|\\N|#.*[!?A]", re.I | re.S)


def text_table(texts: Texts, name: str, wanted: Wanted, sheet: str = "") -> Table:
    """`sheet` describes the workbook's sheet, if that is what the text was made from."""
    _, text = first = next(texts)
    delimiter = "," if sheet else _choose_delimiter(text, wanted)
    top = _split(text, delimiter, 1).head(_SAMPLE_LINES).collect()
    if top.is_empty():
        raise InputError(f"{name} has no data rows")
    if top["cells"].list.len().min() > MAX_COLUMNS:  # type: ignore[operator]
        raise InputError(f"{name}, line {top['line'][0]}: more than {MAX_COLUMNS} columns")
    rows = top["cells"].list.eval(_unquoted(pl.element(), delimiter)).to_list()
    header = wanted.options["header"]
    titles = _title_rows(rows, wanted, header)
    top, rows, start = top[titles:], rows[titles:], top["line"][titles]
    if header is None:
        header = _has_header(rows, wanted, f"{name}, line {start}")
    lengths = Counter(map(len, rows))
    usual, regular = (len(rows[0]), 0) if header else lengths.most_common(1)[0]
    if not header and (3 * regular <= 2 * len(rows) or len(lengths) > 4):
        raise InputError(f"{name}: its lines differ in their number of fields; {wanted.if_uneven}")
    width = min(max(top.filter(usual == _FIELDS)["filled"]), MAX_COLUMNS)
    names, is_data = rows[0][:width] if header else [], pl.col("line") >= start + header
    form = sheet or f"{_DELIMITERS.get(delimiter, repr(delimiter))}-separated text"
    form += ", with a header" if header else ", no header"
    form += f", starting at line {start}" if titles else ""
    parts = (_split(text, delimiter, line).filter(is_data) for line, text in chain([first], texts))
    blocks = (_shaped(part, name, delimiter, width, names) for part in parts)
    return Table(name, form, names, blocks, by_hand=True, decimal_marks="." if sheet else "")


def netflix_table(name: str, texts: Iterable[tuple[str, int, str]]) -> Table:
    """A line such as `17:` names the item of those below. Each text has its file and first line."""
    heading = pl.when(pl.col("filled") == 1).then(pl.col("0").str.extract(r"^(\d+):$"))

    def blocks() -> Iterator[pl.DataFrame]:
        item = None
        for file, line, text in texts:
            rows = _shaped(_split(text, ",", line), file, ",", 3, []).collect()
            items = heading.forward_fill().fill_null(pl.lit(item, pl.String))
            rows = rows.with_columns(items.alias("3"))
            item = rows["3"][-1] if len(rows) else item
            yield rows.filter(heading.is_null())

    header = ["user", "rating", "date", "item"]
    return Table(name, "Netflix Prize layout", header, blocks(), by_hand=True, decimal_marks="")


def lists_table(texts: Texts, name: str, wanted: Wanted) -> Table:
    """A line lists items: a basket, or a user and their history, whose times count up to -1."""
    first, layout = next(texts), wanted.options["layout"]
    delimiter = _choose_delimiter(first[1], wanted)
    parts = [_split(text, delimiter, line) for line, text in chain([first], texts)]
    cells = pl.col("cells").list.eval(_unquoted(pl.element(), delimiter))
    rows = pl.concat(parts).select("line", cells).collect()[bool(wanted.options["header"]) :]
    items = pl.col("cells").list.slice(1 if layout == "histories" else 0)
    rows = rows.with_columns(items=items.list.filter(pl.element() != ""))
    length = pl.col("items").list.len().cast(pl.Int64)
    if layout == "histories":
        header, time = ["user", "item", "time"], pl.int_ranges(-length, 0)
        rows = rows.select("line", pl.col("cells").list.first(), "items", time=time)
    else:  # a basket is named after its items, so that importing the file twice adds nothing
        contents = rows["items"].list.sort().list.join("\x1f")
        digest = pl.Series([sha256(each.encode()).hexdigest()[:16] for each in contents])
        header, copy = ["basket", "item"], pl.col("digest").cum_count().over("digest")
        rows = rows.with_columns(digest=digest)
        rows = rows.select("line", pl.format("{}-{}", "digest", copy), "items")
    lines, *columns = rows.filter(length > 0).explode(rows.columns[2:])
    return Table(name, f"{layout}, one a line", header, [block_of(columns, f"{name}, line", lines)])


def text_blocks(stream: TextIO, name: str) -> Texts:
    """Cut a stream into blocks, which end outside quotes."""
    line = 1
    while text := stream.read(BLOCK_LENGTH):
        pieces, quotes = [text], text.count('"')
        while len(pieces) == 1 or (quotes % 2 and len(pieces) < _MAX_LINES_IN_A_CELL):
            pieces.append(stream.readline(MAX_LINE_LENGTH))
            quotes += pieces[-1].count('"')
            if len(pieces[-1]) == MAX_LINE_LENGTH:
                line += text.count("\n") + len(pieces) - 2
                raise InputError(f"{name}, line {line}: over {MAX_LINE_LENGTH:,} characters long")
        text = "".join(pieces).replace("\ufeff", "").replace("\xa0", " ").removesuffix("\n") + "\n"
        yield line, text
        line += text.count("\n")


def _split(text: str, delimiter: str, first_line: int) -> pl.LazyFrame:
    """The rows that are not blank, each with its `line` and its `cells` as they are written.

    `filled` is the number of cells, less empty ones at the end. Polars' CSV reader would pad short
    rows in silence, and give up at a stray quote such as the one in 12" Single.
    """
    row, mark = pl.col("row"), delimiter if len(delimiter) == 1 else "\x1f"
    whole = pl.Series("row", [text.replace(delimiter, mark)])
    if '"' in text or mark == " ":
        edge, padding = re.escape(mark), "[ \t]*".replace(mark, "")
        quoted, bare = f"{padding}{_QUOTED}{padding}", f"[^{edge}\n]*"
        edge += "+" * (mark == " ")
        # A cell is taken as quoted wherever it can be, and may then hold marks and line ends.
        run, cell = f"(?:{quoted}{edge})*", f"(?:{quoted}|{bare})"
        # Without the `$`, Polars 1 may end a match at a mark inside quotes.
        rows = whole.str.extract_all(f"{run}(?:{bare}{edge}{run})*?{cell}(?:\n|$)").item()
        spans = rows.str.count_matches("\n", literal=True).cast(pl.Int64)
        rows, line = rows.str.strip_chars(" \n"), spans.cum_sum() - spans + first_line
        cells = (row + mark).str.extract_all(f"{cell}(?:{edge}|$)")
    else:
        rows, cells = whole.str.split("\n").item(), row.str.split(mark)
        line = pl.int_range(first_line, first_line + len(rows), eager=True)
    empty = row.str.extract(f'[{re.escape(mark)} \t"]*$', 0).str.count_matches(mark, literal=True)
    split = pl.LazyFrame({"row": rows, "line": line})
    split = split.filter(row.str.strip_chars(f'{mark} \t"\x1a-=+_') != "").with_columns(cells=cells)
    return split.select("line", "cells", filled=_FIELDS - empty)


def _unquoted(cell: pl.Expr, delimiter: str) -> pl.Expr:
    """What a written cell says, without the mark after it, its padding and its quotes."""
    cell = cell.str.strip_chars(" \t\x1f" + delimiter * (len(delimiter) == 1))
    quoted = pl.when(cell.str.starts_with('"')).then(cell).str.extract(f"^{_QUOTED}$", 0)
    inner = quoted.str.slice(1).str.strip_suffix('"')
    return pl.coalesce(inner.str.replace_many(['""', "\x1f"], ['"', delimiter]), cell)


def _shaped(
    rows: pl.LazyFrame, name: str, delimiter: str, width: int, header: list[str]
) -> pl.LazyFrame:
    """Turn rows into a table's block, marking those that cannot be data."""
    written = (pl.col("cells").list.get(index, null_on_oob=True) for index in range(width))
    rows = rows.with_columns(_unquoted(c, delimiter).alias(str(i)) for i, c in enumerate(written))
    cells = [pl.col(str(index)) for index in range(width)]
    found = f"expected {width} fields and found {{}}"
    unquoted = " (is there an unquoted comma or other separator in a cell?)"
    # Where ids are text, Total could be an id.
    among_numbers = cells[0].shift().cast(pl.Int64, strict=False).is_not_null()
    total = cells[0].is_in(_TOTALS) & ((cells[min(1, width - 1)] == "") | among_numbers)
    problems = [
        pl.format(found, pl.when(width > _FIELDS).then(_FIELDS)),
        pl.format(found + unquoted, pl.when(pl.col("filled") > width).then(_FIELDS)),
        pl.when(total).then(pl.lit("this is a total, not data")),
    ]
    if header:
        again = pl.all_horizontal(cells[index] == title for index, title in enumerate(header[:3]))
        problems.append(pl.when(again).then(pl.lit("the header appears again")))
    place = pl.lit(f"{name}, line", pl.Categorical)
    return rows.with_columns(place=place, problem=pl.coalesce(problems))


def _choose_delimiter(text: str, wanted: Wanted) -> str:
    """The caller's, or else the one that cuts most lines into the same number of cells."""
    if (given := wanted.options["delimiter"]) is not None:
        if not given or set(given) & set('"\r\n'):
            raise InputError(f"--delimiter cannot be {shown(given)}")
        by_name = {name: mark for mark, name in _DELIMITERS.items()} | {r"\t": "\t"}
        return by_name.get(given, given)
    lines = text.lstrip().split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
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
        return 2 * count >= most, min(width, wanted.width), mark != " ", count, -offset

    return max(found, key=merit, default=",")


def _title_rows(rows: list[list[str]], wanted: Wanted, header: bool | None) -> int:
    """Count the rows above the table: those before a known header, or else remarks and titles."""
    for index, cells in enumerate(rows[:_MAX_TITLE_ROWS]):
        numbers = sum(bool(re.fullmatch(r"[-.,\d]+", cell)) for cell in cells)
        if header is not False and wanted.recognised(cells) >= 2 and not (index and numbers):
            return index
        if numbers >= 2:
            break
    firsts, is_table = [row[0] for row in rows], any(any(row[1:]) for row in rows)
    for index, (first, *others) in enumerate(rows[:_MAX_TITLE_ROWS]):
        # A lone cell that could be an id is a broken row, and must be reported as one.
        like_id = re.fullmatch(r"\S*\d\S*", first) or first in firsts[index + 1 :]
        if (any(others) or like_id or not is_table) and not first.startswith("# "):
            return index
    return 0


def _has_header(rows: list[list[str]], wanted: Wanted, place: str) -> bool:
    """Whether the first row has known names, or is unlike the rows below. Raises if unclear."""
    cells, known = rows[0], wanted.recognised(rows[0])
    alike = [row for row in rows if len(row) == len(cells)]
    if known >= 2 or 3 * len(alike) <= 2 * len(rows):
        return known >= 2
    columns = [list(filter(None, column)) for column in zip(*alike, strict=True) if column[0]]
    filled = [column[0] for column in columns]
    # pandas writes 0,1,2 above columns that have no names.
    if len(filled) <= 2 or filled != [str(number) for number in range(len(filled))]:
        if any(_LIKE_DATA.fullmatch(cell) for cell in cells):
            return False
        if known:
            return True
        # u1 above u2 is data, as is any word that comes again in its column.
        shapes = ([re.sub(r"\d+", "0", cell) for cell in column] for column in columns)
        if any(first in below for first, *below in shapes):
            return False
        for first, *below in columns:
            pattern = r"^[-+.,\d]+$" if re.search(r"\d", first) else r"\d"
            if sum(bool(re.search(pattern, cell)) for cell in below) > 0.8 * len(below):
                return True
        if any(re.search(r"\d", cell) for cell in cells):
            return False
    advice = "give --header or --no-header"
    raise InputError(f"{place}: cannot tell whether {shown(filled)} is a header; {advice}")
