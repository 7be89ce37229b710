"""Sources that a program made: data frames, Parquet, iterables and JSON Lines.

Numbers and times keep their types. A list of names becomes "a|b", and any other nested value JSON.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain, count, islice
from typing import Any

import numpy as np
import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing.columns import Wanted
from openslopeone.importing.delimited import Texts
from openslopeone.importing.table import MAX_COLUMNS, Table, block_of, shown

BLOCK_ROWS = 100_000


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
