"""Opening whatever the caller passed: a file in any format, a data frame or an iterable.

Numbers and times keep their types. A list of names becomes "a|b", and any other nested value JSON.
"""

import gzip
import io
import json
import math
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from decimal import Decimal
from itertools import chain, count, islice
from pathlib import Path
from typing import IO, Any, TextIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import numpy as np
import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing import delimited
from openslopeone.importing.columns import Wanted
from openslopeone.importing.delimited import Texts
from openslopeone.importing.interface import Source
from openslopeone.importing.table import MAX_COLUMNS, Table, block_of, shown

# Text is read as a stream. A workbook is not, so its unpacked size and its grid are limited.
MAX_BYTES_IN_MEMORY = 2**30
MAX_CELLS = 50_000_000
_NO_TABLES = {  # how such a text starts, and what to say
    r"\s*\{\s*u?'": "these are Python literals, not JSON; read each line with ast.literal_eval, "
    "and pass the dicts or save them as JSON Lines",
    r"\s*(\[\s*[\[{]|<[?!]|<\w+[^>]*>\s*<|```)": "this is markup or a JSON array; "
    "save it as CSV or JSON Lines",
    r"\s*+.*\0": "holds NUL bytes; if it is UTF-16, give --encoding",
}
_OTHER_ARCHIVES = (b"\xd0\xcf\x11\xe0", b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")

BLOCK_ROWS = 100_000


@contextmanager
def open_table(source: Source, wanted: Wanted) -> Iterator[Table]:
    """Open a source. Failures to read it become InputError, however late they come."""
    encoding = wanted.options["encoding"]
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the input"
    name = "standard input" if name == "-" else name
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"--encoding {shown(encoding)} is not a known encoding") from None
    try:
        with ExitStack() as stack:
            table = _table(source, name, stack, wanted)
            table.options = wanted.options
            yield table
    except UnicodeError as error:
        advice = "name its encoding with --encoding, such as cp1252, latin-1 or utf-16"
        raise InputError(f"{name} is not {encoding.upper()} text ({error}); {advice}") from None
    except (OSError, EOFError, zlib.error, BadZipFile, pl.exceptions.ComputeError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"cannot read {name}: {cause}") from error


def _table(source: Any, name: str, stack: ExitStack, wanted: Wanted) -> Table:
    if not isinstance(source, str | os.PathLike):
        if wanted.options.get("layout"):
            raise InputError("`layout` is for text files and workbooks; pass one row for each item")
        if isinstance(source, pl.DataFrame | pl.LazyFrame):
            return frame_table(source.lazy(), "the data frame", "data frame")
        if hasattr(source, "iloc") and hasattr(source, "columns"):
            return pandas_table(source)
        if isinstance(source, Iterable):
            return rows_table(source, wanted)
        raise InputError(f"{shown(source)} is not a path, a data frame or an iterable of rows")
    if source == "-":
        return _file_table(sys.stdin.buffer, name, stack, wanted)
    path = Path(name)
    if path.is_dir():
        return delimited.netflix_table(name, _folder_texts(path, wanted.options["encoding"]))
    table = _file_table(stack.enter_context(path.open("rb")), name, stack, wanted)
    for other in sorted(path.parent.iterdir()) if wanted.vendor(table.header).in_parts else ():
        if other != path and re.sub(r"\d+", "0", other.name) == re.sub(r"\d+", "0", path.name):
            part = _file_table(stack.enter_context(other.open("rb")), str(other), stack, wanted)
            if part.header == table.header:
                table.blocks = chain(table.blocks, part.blocks)
                table.notes.append(f"together with {shown(other.name)}")
    return table


def _file_table(
    stream: Any, name: str, stack: ExitStack, wanted: Wanted, zipped: bool = False
) -> Table:
    stream = io.BufferedReader(stream)
    stack.callback(stream.detach)  # or collecting the wrapper would close standard input
    start = stream.peek(8)
    if start.startswith(b"PAR1"):
        data = name if Path(name).is_file() else _read_whole(stream, name)
        return frame_table(pl.scan_parquet(data, glob=False), name, "Parquet")
    if start.startswith(b"PK\x03\x04"):
        file = stream if stream.seekable() and not zipped else io.BytesIO(_read_whole(stream, name))
        archive = stack.enter_context(ZipFile(file))
        parts = archive.infolist()
        if any(p.flag_bits & 1 or p.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for p in parts):
            raise InputError(f"{name} has a password or an unusual compression; unpack it first")
        if "xl/workbook.xml" in archive.namelist():
            text, sheet = _read_sheet(archive, name)
            return _text_table(io.StringIO(text), name, wanted, sheet)
        files = [f for f in archive.namelist() if not re.search(r"/$|^__MACOSX/|\.DS_Store$", f)]
        if len(files) != 1 or zipped:
            listed = ", ".join(map(shown, files[:5]))
            raise InputError(f"{name} is a zip of {listed}; unpack it, and import each file")
        opened = stack.enter_context(archive.open(files[0]))
        return _file_table(opened, f"{name} ({shown(files[0])})", stack, wanted, zipped=True)
    if start.startswith(_OTHER_ARCHIVES):
        advice = "save it as .xlsx or CSV, or unpack it"
        raise InputError(f"{name} is an old or locked workbook, or an archive; {advice}")
    if start.startswith(b"\x1f\x8b"):
        stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
    decoded = io.TextIOWrapper(stream, wanted.options["encoding"])
    stack.callback(decoded.detach)
    return _text_table(decoded, name, wanted)


def _text_table(stream: TextIO, name: str, wanted: Wanted, sheet: str = "") -> Table:
    rest = delimited.text_blocks(stream, name)
    first = next(rest, (1, "\n"))
    texts = chain([first], rest)
    for start, cause in _NO_TABLES.items():
        if re.match(start, first[1]):
            raise InputError(f"{name}, line 1: {cause}")
    if wanted.options.get("layout"):
        return delimited.lists_table(texts, name, wanted)
    if re.match(r'\s*((//|#).*\n)*\{\s*"', first[1]):
        return json_table(texts, name, wanted)
    if delimited.NETFLIX_START.match(first[1]):
        return delimited.netflix_table(name, ((name, line, text) for line, text in texts))
    return delimited.text_table(texts, name, wanted, sheet)


def _folder_texts(folder: Path, encoding: str) -> Iterator[tuple[str, int, str]]:
    paths = sorted(folder.glob("[!.]*.txt"))
    if not paths:
        raise InputError(f"{folder} holds no Netflix Prize .txt files; name one file")
    for path in paths:
        with path.open(encoding=encoding) as stream:
            for line, text in delimited.text_blocks(stream, str(path)):
                if line == 1 and not delimited.NETFLIX_START.match(text):
                    raise InputError(f"{path} is no Netflix Prize file; name one file")
                yield str(path), line, text


def _read_sheet(archive: ZipFile, name: str) -> tuple[str, str]:
    """The first visible sheet that has several columns as CSV, and its description."""
    import fastexcel

    _check_size(sum(part.file_size for part in archive.infolist()), name)
    with ZipFile(data := io.BytesIO(), "w") as copy:
        for part in set(archive.namelist()):
            _check_grid(content := archive.read(part), name)
            # The reader would make an error such as #N/A a blank, and a blank user is a guest.
            copy.writestr(part, content.replace(b' t="e"', b' t="str"'))
    try:
        book = fastexcel.read_excel(data.getvalue())
        for title in book.sheet_names or [""]:
            # Left to guess a column's type, it would also blank any stray word, such as NA.
            sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            if sheet.width > 1 and sheet.visible == "visible":
                break
        cells = pl.DataFrame(sheet) if sheet.visible == "visible" else pl.DataFrame()
    except fastexcel.FastExcelError as error:
        raise InputError(f"cannot read {name}: {str(error).splitlines()[0]}") from error
    form, sheets = f"Excel sheet {shown(title)}", len(book.sheet_names)
    form += f" (the only one read, of {sheets})" if sheets > 1 else ""
    cells = cells.select(pl.all().cast(pl.String).str.replace_all(r"[\r\n]+", " "))
    return cells.write_csv(include_header=False) if cells.width else "", form


def _check_grid(part: bytes, name: str) -> None:
    """The reader allocates the whole grid, so one stray cell far away could exhaust memory."""
    letters = {found[1] for found in re.finditer(rb' r="([A-Z]{2,7})\d', part)} | {b"Z"}
    columns = max(sum((c - 64) * 26**p for p, c in enumerate(each[::-1])) for each in letters)
    rows = max((int(found[1]) for found in re.finditer(rb' r="(\d{1,12})"', part)), default=0)
    if columns > MAX_COLUMNS or columns * rows > MAX_CELLS:
        raise InputError(
            f"{name} spans more than {MAX_COLUMNS} columns or {MAX_CELLS:,} cells; "
            "delete any stray cell far from the table, or save it as CSV"
        )


def _read_whole(stream: IO[bytes], name: str) -> bytes:
    data = stream.read(MAX_BYTES_IN_MEMORY + 1)
    _check_size(len(data), name)
    return data


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES_IN_MEMORY:
        raise InputError(f"{name} unpacks to over {MAX_BYTES_IN_MEMORY:,} bytes; save it as CSV")


def frame_table(frame: pl.LazyFrame, name: str, form: str) -> Table:
    def cells(index: int, dtype: pl.DataType) -> pl.Expr:
        column = pl.nth(index).alias(str(index))
        if dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration):
            return column.map_batches(lambda c: _texts(c.to_list()), pl.String, is_elementwise=True)
        if dtype.is_integer() or dtype in (pl.Date, pl.Datetime):
            return column
        return column.fill_nan(None) if dtype.is_float() else column.cast(pl.String)

    schema = frame.collect_schema()
    block = frame.select(cells(index, dtype) for index, dtype in enumerate(schema.dtypes()))
    block = block.with_row_index("line", 1).with_columns(
        place=pl.lit(f"{name}, row", pl.Categorical), problem=pl.lit(None, pl.String)
    )
    return Table(name, form, schema.names(), [block])


def pandas_table(frame: Any) -> Table:
    """Convert by column, since Polars' own conversion needs pyarrow."""
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)

    def cells(column: Any) -> pl.Series:
        if column.dtype.kind == "M":
            return pl.Series(column.to_numpy("datetime64[us]"))
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
            return pl.Series(column.to_numpy(), nan_to_null=True)
        return _column(column.astype(object).where(column.notna(), None).to_list())

    name, columns = "the data frame", [cells(column) for _, column in frame.items()]
    block = block_of(columns, f"{name}, row", range(1, len(frame) + 1))
    return Table(name, "data frame", [str(label) for label in frame.columns], [block])


def rows_table(source: Iterable[Any], wanted: Wanted) -> Table:
    """Read tuples by position, and dicts and named tuples by name."""
    name, header = "the input", wanted.options["header"]
    rows = (row._asdict() if hasattr(row, "_asdict") else row for row in source)
    top = list(islice(rows, BLOCK_ROWS))
    keys = list(dict.fromkeys(key for row in top if isinstance(row, Mapping) for key in row))
    names, skipped = [str(key) for key in keys], 0
    if top and _is_row(top[0]) and header is not False:
        cells = list(top[0])
        if header or (all(isinstance(c, str) for c in cells) and wanted.recognised(cells) >= 2):
            names, skipped = [str(cell) for cell in top.pop(0)], 1
    width = len(names) or max((len(row) for row in top if _is_row(row)), default=0) or 1

    def split(row: Any) -> tuple[Any, ...]:
        """Return the row's cells, then what is wrong with its shape."""
        if keys and isinstance(row, Mapping):
            return *(row.get(key) for key in keys), None
        if _is_row(row) and len(row) <= width:
            return *row, *[None] * (width - len(row)), None
        return *[None] * width, f"{shown(row)} is not a tuple or dict like the other rows"

    def blocks() -> Iterator[pl.DataFrame]:
        remaining = chain(top, rows)
        for start in count(skipped + 1, BLOCK_ROWS):
            part = [split(row) for row in islice(remaining, BLOCK_ROWS)]
            if not part:
                return
            *cells, problems = zip(*part, strict=True)
            block = block_of(map(_column, cells), f"{name}, row", range(start, start + len(part)))
            yield block.with_columns(problem=_texts(problems))

    if top and not keys and not any(map(_is_row, top)):
        raise InputError(f"{name}, row 1: {shown(top[0])} is not a tuple or a dict")
    return Table(name, "dicts" if keys else "tuples", names, blocks())


def json_table(texts: Texts, name: str, wanted: Wanted) -> Table:
    """Read one JSON object a line. The first block of lines decides which keys are read."""
    parts = (
        {n: _json_object(line) for n, line in enumerate(text.split("\n"), start) if line.strip()}
        for start, text in texts
    )
    first = next(parts)
    keys = list(dict.fromkeys(key for row in first.values() for key in row))
    if len(keys) > MAX_COLUMNS:
        raise InputError(f"{name}: more than {MAX_COLUMNS} keys")
    if not keys:
        raise InputError(f"{name}, line 1: not JSON with one object a line")
    # A log may begin with many events that leave out a key, such as the user's.
    vendor = wanted.vendor(keys)
    absent = (role for role in vendor.columns if role not in vendor.find(keys))
    keys += [vendor.columns[role] for role in absent if role == "user" or role not in wanted.names]

    def block(rows: dict[int, dict[str, Any]]) -> pl.DataFrame:
        cells = [_column([row.get(key) for row in rows.values()]) for key in keys]
        problems = _texts(None if row else "not a JSON object" for row in rows.values())
        return block_of(cells, f"{name}, line", list(rows)).with_columns(problem=problems)

    return Table(name, "JSON Lines", keys, map(block, chain([first], parts)))


def _json_object(line: str) -> dict[str, Any]:
    """The line's object, or an empty one if it holds anything else."""
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return row if isinstance(row, dict) else {}


def _is_row(row: object) -> bool:
    return isinstance(row, tuple | list) or (isinstance(row, np.ndarray) and row.ndim == 1)


def _column(cells: Sequence[object]) -> pl.Series:
    """Integers if all the cells are, and otherwise text, as Python's values may be of any types."""
    if set(map(type, cells)) == {int}:
        with suppress(OverflowError, TypeError):
            return pl.Series(cells, dtype=pl.Int64)
    return _texts(cells)


def _texts(cells: Iterable[object]) -> pl.Series:
    texts = [_text(cell) for cell in cells]
    try:
        return pl.Series(texts, dtype=pl.String)
    except UnicodeEncodeError as error:
        raise InputError(f"{shown(error.object)} is not valid Unicode text") from None


def _text(cell: object) -> str | None:
    if type(cell) in (int, str):
        return str(cell)
    if isinstance(cell, float | np.floating | Decimal):
        if math.isnan(cell):
            return None
        return str(int(cell) if math.isfinite(cell) and cell == int(cell) else cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, dict) or (isinstance(cell, list) and cell and isinstance(cell[0], dict)):
        return json.dumps(cell, default=str, skipkeys=True)
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        # Commas are escaped, so that a category such as "Shoes, Hats" stays whole.
        return "|".join(filter(None, map(_text, cell))).replace("\\,", ",").replace(",", "\\,")
    return None if cell is None else str(cell)
