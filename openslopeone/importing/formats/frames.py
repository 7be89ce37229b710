"""Data frames, iterables and JSON Lines, brought to the same text cells as delimited text."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import chain, count, islice
from typing import Any

import numpy as np
import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing.fields.names import Wanted
from openslopeone.importing.formats.lines import MAX_COLUMNS, Texts
from openslopeone.importing.table import Table, block_of, shown

BLOCK_ROWS = 100_000


def frame_table(frame: pl.LazyFrame, name: str, form: str) -> Table:
    def blocks() -> Iterator[pl.DataFrame]:
        for start in count(0, BLOCK_ROWS):
            part = frame.slice(start, BLOCK_ROWS).collect()
            if part.is_empty():
                return
            yield _numbered([_column_text(column) for column in part], name, start)

    return Table(name, form, frame.collect_schema().names(), blocks())


def pandas_table(frame: Any) -> Table:
    """Convert by column, since Polars' own conversion needs pyarrow."""
    name = "the data frame"
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)

    def text(column: Any) -> pl.Series:
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufb":
            return _column_text(pl.Series(column.to_numpy()))
        return _texts(column.astype(object).where(column.notna(), None))

    blocks = (
        _numbered([text(c) for _, c in frame.iloc[start : start + BLOCK_ROWS].items()], name, start)
        for start in range(0, len(frame), BLOCK_ROWS)
    )
    return Table(name, "data frame", [str(label) for label in frame.columns], blocks)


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
        for start in count(skipped, BLOCK_ROWS):
            part = [split(row) for row in islice(remaining, BLOCK_ROWS)]
            if not part:
                return
            *cells, problems = (_texts(column) for column in zip(*part, strict=True))
            yield _numbered(cells, name, start).with_columns(problem=problems)

    if top and not keys and not any(map(_is_row, top)):
        raise InputError(f"{name}, row 1: {shown(top[0])} is not a tuple or a dict")
    return Table(name, "dicts" if keys else "tuples", names, blocks())


def json_table(texts: Texts, name: str) -> Table:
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

    def block(rows: dict[int, dict[str, Any]]) -> pl.DataFrame:
        cells = [_texts(row.get(key) for row in rows.values()) for key in keys]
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


def _numbered(columns: list[pl.Series], name: str, before: int) -> pl.DataFrame:
    """A block whose rows are numbered on from the rows `before` it."""
    height = max(map(len, columns), default=0)
    return block_of(columns, f"{name}, row", range(before + 1, before + 1 + height))


def _column_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float() or column.dtype.is_decimal():
        column = column.fill_nan(None) if column.dtype.is_float() else column
        whole = column.cast(pl.Int64, strict=False)
        is_whole = (whole == column).fill_null(False)
        return whole.cast(pl.String).zip_with(is_whole, column.cast(pl.String))
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return _texts(column.to_list())
    return column.cast(pl.String)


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
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        # Commas are escaped, so that a category such as "Shoes, Hats" stays whole.
        return "|".join(filter(None, map(_text, cell))).replace("\\,", ",").replace(",", "\\,")
    return None if cell is None else str(cell)
