"""Opening whatever the caller passed: a path, standard input, a data frame or an iterable."""

import gzip
import io
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing.fields.names import Wanted
from openslopeone.importing.file_options import Source
from openslopeone.importing.formats.archives import only_file, open_archive, read_sheet, read_whole
from openslopeone.importing.formats.delimited import delimited_table
from openslopeone.importing.formats.frames import frame_table, json_table, pandas_table, rows_table
from openslopeone.importing.formats.item_lists import lists_table
from openslopeone.importing.formats.lines import Texts, text_blocks
from openslopeone.importing.formats.netflix import is_netflix, netflix_table
from openslopeone.importing.table import Table, shown

_OTHER_ARCHIVES = (b"\xd0\xcf\x11\xe0", b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")


@contextmanager
def open_table(source: Source, wanted: Wanted) -> Iterator[Table]:
    """Open a source. Failures to read it become InputError, however late they come."""
    encoding = wanted.options["encoding"]
    if isinstance(source, str | os.PathLike):
        name = "standard input" if source == "-" else os.fspath(source)
        try:
            "".encode(encoding)
        except LookupError:
            raise InputError(f"--encoding {shown(encoding)} is not a known encoding") from None
        try:
            with ExitStack() as stack:
                if source == "-":
                    yield _file_table(sys.stdin.buffer, name, stack, wanted)
                elif Path(name).is_dir():
                    yield netflix_table(name, _folder_texts(Path(name), encoding))
                else:
                    file = stack.enter_context(Path(name).open("rb"))
                    yield _file_table(file, name, stack, wanted)
        except UnicodeError as error:
            raise InputError(f"{name} is not {encoding} text ({error}); check --encoding") from None
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read {name}: {cause}") from error
        except pl.exceptions.ComputeError as error:
            raise InputError(f"cannot read {name}: {str(error).splitlines()[0]}") from error
    elif wanted.options.get("layout"):
        raise InputError("`layout` is for text files and workbooks; pass one row for each item")
    elif isinstance(source, pl.DataFrame | pl.LazyFrame):
        yield frame_table(source.lazy(), "the data frame", "data frame")
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        yield pandas_table(source)
    elif isinstance(source, Iterable):
        yield rows_table(source, wanted)
    else:
        raise InputError(f"{shown(source)} is not a path, a data frame or an iterable of rows")


def _file_table(
    stream: Any, name: str, stack: ExitStack, wanted: Wanted, zipped: bool = False
) -> Table:
    """Each format is known by its first bytes, whatever the file is called."""
    stream = io.BufferedReader(stream)
    stack.callback(stream.detach)  # or collecting the wrapper would close standard input
    start = stream.peek(8)
    if start.startswith(b"PAR1"):
        data = name if Path(name).is_file() else read_whole(stream, name)
        return frame_table(pl.scan_parquet(data, glob=False), name, "Parquet")
    if start.startswith(b"PK\x03\x04"):
        seekable = stream.seekable() and not zipped
        file = stream if seekable else io.BytesIO(read_whole(stream, name))
        archive = stack.enter_context(open_archive(file, name))
        if "xl/workbook.xml" in archive.namelist():
            sheet, text = read_sheet(archive, file, name)
            return _text_table(text_blocks(io.StringIO(text), name), name, wanted, sheet)
        inner = only_file(archive, name, zipped)
        opened = stack.enter_context(archive.open(inner))
        return _file_table(opened, f"{name} ({shown(inner)})", stack, wanted, zipped=True)
    if start.startswith(_OTHER_ARCHIVES):
        advice = "save it as .xlsx or CSV, or unpack it"
        raise InputError(f"{name} is an old or locked workbook, or an archive; {advice}")
    if start.startswith(b"\x1f\x8b"):
        stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
    decoded = io.TextIOWrapper(stream, wanted.options["encoding"], errors="surrogateescape")
    stack.callback(decoded.detach)
    return _text_table(text_blocks(decoded, name), name, wanted)


def _text_table(texts: Texts, name: str, wanted: Wanted, sheet: str = "") -> Table:
    first = next(texts, (1, "\n"))
    texts = chain([first], texts)
    if wanted.options.get("layout"):
        return lists_table(texts, name, wanted.options)
    if re.match(r'\s*((//|#).*\n)*\{\s*"', first[1]):
        return json_table(texts, name)
    if is_netflix(first[1]):
        return netflix_table(name, ((name, line, text) for line, text in texts))
    return delimited_table(texts, name, wanted, sheet)


def _folder_texts(folder: Path, encoding: str) -> Iterator[tuple[str, int, str]]:
    paths = sorted(folder.glob("[!.]*.txt"))
    advice = "a folder must hold Netflix Prize .txt files; otherwise name one file"
    if not paths:
        raise InputError(f"{folder}: {advice}")
    for path in paths:
        with path.open(encoding=encoding, errors="surrogateescape") as stream:
            for line, text in text_blocks(stream, str(path)):
                if line == 1 and not is_netflix(text):
                    raise InputError(f"{path}, line 1: expected an item such as '17:'; {advice}")
                yield str(path), line, text
