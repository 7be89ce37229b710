"""Text and sheets: where the table starts, what separates its cells, and whether it has a header.

All that is decided from the first lines. A later row that does not fit is a bad row.
"""

import csv
import hashlib
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TextIO

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing.columns import Wanted
from openslopeone.importing.table import MAX_COLUMNS, Table, block_of, shown

BLOCK_LENGTH = MAX_LINE_LENGTH = 2**20
NETFLIX_START = re.compile(r"\s*\d+:[ \t,]*\n")
_MAX_LINES_IN_A_CELL = 1000
Texts = Iterator[tuple[int, str]]  # blocks of whole rows, each with the number of its first line
_HELD = "\ufdd0"  # a Unicode noncharacter, standing in for a quoted cell
_DELIMITERS = {"\t": "tab", "::": "::", ";": "semicolon", ",": "comma", "|": "pipe", " ": "space"}
_SAMPLE_LINES = 500
_MAX_TITLE_ROWS = 30
_TOTALS = ["Total", "TOTAL", "total", "Totals", "Grand Total"]
_LIKE_DATA = re.compile(r"[-+.,\d]+|.*\d\d.*|nan|-?inf|n/?a|null|none|\\N|#.*[!?A]", re.I | re.S)
_MARKUP = re.compile(r'\s*(\{\s*"|\[\s*[\[{]|<[?!]|<\w+[^>]*>\s*<|```)')


def text_table(texts: Texts, name: str, wanted: Wanted) -> Table:
    first_line, text = first = next(texts)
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
    delimiter = _choose_delimiter(lines, wanted.options["delimiter"], wanted.width)
    widest = min(max((line.count(delimiter) + 1 for line in lines), default=1), MAX_COLUMNS)
    top = _read_rows("\n".join([*start_lines, ""]), delimiter, widest, first_line)

    def blocks(width: int) -> Iterator[pl.DataFrame]:
        return (_read_rows(text, delimiter, width, line) for line, text in chain([first], texts))

    form = f"{_DELIMITERS.get(delimiter, repr(delimiter))}-separated text"
    return _grid_table(top, blocks, name, form, wanted)


def sheet_table(cells: pl.DataFrame, form: str, name: str, wanted: Wanted) -> Table:
    """Read a workbook's sheet, whose numbers always have a decimal point."""
    text = pl.all().str.replace_all(r"[\r\n]+|\xa0", " ").str.strip_chars().replace("", None)
    cells = cells.select(text)
    if wanted.options.get("layout"):
        lines = io.StringIO(cells.write_csv(include_header=False))
        return lists_table(text_blocks(lines, name), name, wanted)
    cells.columns = [str(index) for index in range(cells.width)]
    filled = pl.max_horizontal(pl.col(n).is_not_null() * (int(n) + 1) for n in cells.columns)
    rows = cells.with_columns(line=pl.int_range(1, pl.len() + 1), fields=cells.width, filled=filled)
    rows = rows.filter(pl.col("filled") > 0)
    table = _grid_table(rows.head(_SAMPLE_LINES), lambda _: [rows], name, form, wanted)
    table.decimal_marks = "."
    return table


def _grid_table(
    top: pl.DataFrame,
    blocks: Callable[[int], Iterable[pl.DataFrame]],
    name: str,
    form: str,
    wanted: Wanted,
) -> Table:
    """Find the header in the `top` rows. `blocks` reads all the rows, to a given width."""
    if top.is_empty():
        raise InputError(f"{name} has no data rows")
    if min(top["fields"]) > MAX_COLUMNS:
        raise InputError(f"{name}, line {top['line'][0]}: more than {MAX_COLUMNS} columns")
    header = wanted.options["header"]
    titles = _title_rows(top, wanted, header)
    top = top[titles:]
    if header is None:
        header = _has_header(top, wanted, name)
    usual, regular = Counter(top["fields"]).most_common(1)[0]
    if header:
        usual = top["fields"][0]
    elif 3 * regular <= 2 * top.height or top["fields"].n_unique() > 4:
        raise InputError(f"{name}: its lines differ in their number of fields; {wanted.if_uneven}")
    width = min(max(top.filter(pl.col("fields") == usual)["filled"]), len(_cells(top, 0)))
    names = _cells(top, 0)[:width] if header else []
    is_data = pl.col("line") >= top["line"][0] + (1 if header else 0)
    form += ", with a header" if header else ", no header"
    form += f", starting at line {top['line'][0]}" if titles else ""
    data = (_shaped(rows.filter(is_data), name, width, names) for rows in blocks(width))
    return Table(name, form, names, data, by_hand=True)


def netflix_table(name: str, texts: Iterable[tuple[str, int, str]]) -> Table:
    """A line such as `17:` names the item of those below. Each text has its file and first line."""
    heading = pl.when(pl.col("filled") == 1).then(pl.col("0").str.extract(r"^(\d+):$"))

    def blocks() -> Iterator[pl.DataFrame]:
        item = None
        for file, line, text in texts:
            rows = _read_rows(text, ",", 3, line).with_columns(heading=heading)
            items = rows["heading"].forward_fill().fill_null(pl.lit(item, pl.String))
            item = items[-1] if len(items) else item
            block = _shaped(rows, file, 3, []).insert_column(3, items.alias("3"))
            yield block.filter(rows["heading"].is_null())

    return Table(name, "Netflix Prize layout", ["user", "rating", "date", "item"], blocks(), True)


def lists_table(texts: Texts, name: str, wanted: Wanted) -> Table:
    """Make a row of each item. In a history, the last item's `time` is -1, the one before -2."""
    first, options, layout = next(texts), wanted.options, wanted.options["layout"]
    delimiter = _choose_delimiter(first[1].split("\n", 500)[:500], options["delimiter"], 2)
    baskets: Counter[bytes] = Counter()

    def rows(line: str) -> list[tuple[str, ...]]:
        marked = line.strip().replace(delimiter, "\x1f")
        try:
            cells = next(csv.reader([marked], delimiter="\x1f", skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"cannot read {name}: {error}") from None
        cells = [cell.replace("\x1f", delimiter).strip() for cell in cells]
        if layout == "histories":
            items = [cell for cell in cells[1:] if cell]
            return [(cells[0], item, str(place - len(items))) for place, item in enumerate(items)]
        items = [cell for cell in cells if cell]
        # A basket is named after its items, so that importing the file twice adds nothing.
        digest = hashlib.sha256("\x1f".join(sorted(items)).encode()).digest()[:8]
        baskets[digest] += 1
        return [(f"{digest.hex()}-{baskets[digest]}", item) for item in items]

    header = ["user", "item", "time"] if layout == "histories" else ["basket", "item"]
    schema = {"line": pl.Int64, **dict.fromkeys(header, pl.String)}

    def blocks() -> Iterator[pl.DataFrame]:
        for start, text in chain([first], texts):
            skipped = int(bool(options["header"]) and start == 1)
            lines = islice(enumerate(text.split("\n"), start), skipped, None)
            cells = [(number, *row) for number, line in lines for row in rows(line)]
            numbers, *columns = pl.DataFrame(cells, schema, orient="row")
            yield block_of(columns, f"{name}, line", numbers)

    return Table(name, f"{layout}, one a line", header, blocks())


def text_blocks(stream: TextIO, name: str) -> Texts:
    """Cut a stream into blocks.

    The stream must decode with errors="surrogateescape", so that a bad byte can be located.
    """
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
        try:
            text.encode()
        except UnicodeEncodeError as error:
            line += text.count("\n", 0, error.start)
            raise InputError(
                f"{name}, line {line}: not {stream.encoding.upper()} text; "
                "name its encoding with --encoding, such as cp1252, latin-1 or utf-16"
            ) from None
        yield line, text
        line += text.count("\n")


def _read_rows(text: str, delimiter: str, width: int, first_line: int = 1) -> pl.DataFrame:
    """Read the first `width` cells of each row that is not blank.

    Adds `line`, `fields` (how many the row has) and `filled` (the same, less trailing empty
    ones), because the reader pads short rows and cuts long ones without saying so.
    """
    separator = delimiter if len(delimiter.encode()) == 1 else "\x1f"
    regular, outline = _regular(text, delimiter, separator)
    cells = pl.read_csv(
        # Polars takes the row width, and any compression, from the start of its input.
        (f"x{separator * width}\n" + regular).encode(),
        has_header=False,
        separator=separator,
        schema={str(index): pl.String for index in range(width + 1)},
        truncate_ragged_lines=True,
    )[1:, :width]
    row = pl.col("row")
    line = pl.int_range(first_line, first_line + pl.len())
    if regular.count("\n") > cells.height:
        lines = pl.Series([regular]).str.extract_all(r'(?:"[^"]*"|[^"\n])*\n').item()
        spans = lines.str.count_matches("\n", literal=True).cast(pl.Int64)
        line = pl.lit(spans.cum_sum() - spans + first_line)
    shapes = pl.Series([outline[:-1]]).str.split("\n").item().to_frame("row")
    shapes = shapes.select(
        line=line,
        fields=row.str.count_matches(separator, literal=True) + 1,
        filled=row.str.strip_chars_end(separator).str.count_matches(separator, literal=True) + 1,
        blank=row.str.strip_chars(f"{separator}\t\x1a-=+_") == "",
    )
    empty = pl.all_horizontal(pl.col(cells.columns).fill_null("") == "")
    blank = pl.col("blank") | (empty & (pl.col("filled") <= width))
    return cells.hstack(shapes).filter(~blank).drop("blank")


def _regular(text: str, delimiter: str, separator: str) -> tuple[str, str]:
    """Return the text as strict CSV, and again with each quoted cell shrunk to one character.

    Polars takes only a one-byte separator, keeps padding, and gives up at a stray quote such
    as the one in 12" Single.
    """
    text = text.replace(delimiter, separator).replace(_HELD, "\ufffd")
    edge = re.escape(separator) + r"\n"
    padding = " \t".replace(separator, "")
    quoted: list[str] = []
    if '"' in text:
        cell = rf'(?<![^{edge}])[{padding}]*+("(?:[^"]++|"")*+")[{padding}]*+(?=[{edge}])'
        parts = re.split(cell, text)
        quoted = [part.replace(separator, delimiter) for part in parts[1::2]]
        text = _HELD.join(parts[::2])
    if separator == " " or any(space in text for space in padding):
        tidy = pl.Series([text]).str.replace_all(r"(?m)^ +| +$", "")
        padded_edge = f"[{padding}]+([{edge}])[{padding}]*|([{edge}])[{padding}]+"
        tidy = tidy.str.replace_all(padded_edge, "$1$2").str.strip_chars_start(padding)
        text = (tidy.str.replace_all(" +", " ") if separator == " " else tidy).item()
    regular = text
    if '"' in text:
        stray = rf'(?<![^{edge}])[^{edge}"]*+"[^{edge}]*'
        regular = re.sub(stray, lambda cell: '"' + cell[0].replace('"', '""') + '"', text)
    if quoted:
        parts[::2], parts[1::2] = regular.split(_HELD), quoted
        regular = "".join(parts)
    return regular, text


def _shaped(rows: pl.DataFrame, name: str, width: int, header: list[str]) -> pl.DataFrame:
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
    place = pl.lit(f"{name}, line", pl.Categorical)
    return rows.select(*cells, "line", place=place, problem=pl.coalesce(problems))


def _choose_delimiter(lines: list[str], given: str | None, usual_width: int) -> str:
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
