"""Opening whatever the caller passed, and deciding its format from its first bytes."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any, TextIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing import delimited, records
from openslopeone.importing.columns import Wanted
from openslopeone.importing.interface import Source
from openslopeone.importing.table import MAX_COLUMNS, Table, shown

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
            return records.frame_table(source.lazy(), "the data frame", "data frame")
        if hasattr(source, "iloc") and hasattr(source, "columns"):
            return records.pandas_table(source)
        if isinstance(source, Iterable):
            return records.rows_table(source, wanted)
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
        return records.frame_table(pl.scan_parquet(data, glob=False), name, "Parquet")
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
        return records.json_table(texts, name, wanted)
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
