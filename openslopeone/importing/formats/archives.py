"""Zip files: an Excel workbook, or an archive that holds one file."""

import re
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing.formats.lines import MAX_COLUMNS
from openslopeone.importing.table import shown

# Text is read as a stream. A workbook is not, so its unpacked size and its grid are limited.
MAX_BYTES_IN_MEMORY = 2**30
MAX_CELLS = 50_000_000


def read_whole(stream: IO[bytes], name: str) -> bytes:
    data = bytearray()
    while part := stream.read(2**20):
        data += part
        _check_size(len(data), name)
    return bytes(data)


def open_archive(file: IO[bytes], name: str) -> ZipFile:
    archive = ZipFile(file)
    for part in archive.infolist():
        if part.flag_bits & 1 or part.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise InputError(f"{name} has a password or an unusual compression; unpack it first")
    return archive


def only_file(archive: ZipFile, name: str, zipped: bool) -> str:
    """The name of the archive's one file. The files that macOS adds do not count."""
    files = [
        file for file in archive.namelist() if not re.search(r"/$|^__MACOSX/|\.DS_Store$", file)
    ]
    if len(files) != 1 or zipped:
        listed = ", ".join(map(shown, files[:5]))
        raise InputError(f"{name} is a zip of {listed}; unpack it, and import one file at a time")
    return files[0]


def read_sheet(archive: ZipFile, file: IO[bytes], name: str) -> tuple[str, str]:
    """Describe the first sheet that has several columns, and return its cells as CSV."""
    import fastexcel

    _check_size(sum(part.file_size for part in archive.infolist()), name)
    for part in archive.namelist():
        _check_grid(archive, part, name)
    file.seek(0)
    try:
        book = fastexcel.read_excel(file.read())
        for title in book.sheet_names or [""]:
            sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            if sheet.width > 1:
                break
        cells = pl.DataFrame(sheet)
    except fastexcel.FastExcelError as error:
        raise InputError(f"cannot read {name}: {str(error).splitlines()[0]}") from error
    form = f"Excel sheet {shown(title)}"
    if len(book.sheet_names) > 1:
        form += f" (the only one read, of {len(book.sheet_names)})"
    cells = cells.select(pl.all().cast(pl.String).str.replace_all(r"[\r\n]+", " "))
    return form, cells.write_csv(include_header=False) if cells.width else ""


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES_IN_MEMORY:
        raise InputError(f"{name} unpacks to over {MAX_BYTES_IN_MEMORY:,} bytes; save it as CSV")


def _check_grid(archive: ZipFile, part: str, name: str) -> None:
    """The reader allocates the whole grid, so one stray cell far away could exhaust memory."""
    columns, rows = 26, 0
    with archive.open(part) as stream:
        while text := stream.read(2**20):
            text += stream.readline(1000)
            for letters in set(re.findall(rb' r="([A-Z]{2,7})\d', text)):
                columns = max(columns, sum((c - 64) * 26**p for p, c in enumerate(letters[::-1])))
            rows = max([rows, *map(int, re.findall(rb' r="(\d{1,12})"', text))])
            if columns > MAX_COLUMNS or columns * rows > MAX_CELLS:
                raise InputError(
                    f"{name} spans more than {MAX_COLUMNS} columns or {MAX_CELLS:,} cells; "
                    "delete any stray cell far from the table, or save it as CSV"
                )
