"""Tables into frames and arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa
from scipy.sparse import csr_array

from openslopeone.model.ratings import Array, positions
from openslopeone.results import UNIT
from openslopeone.storage.bulk import ID_TYPES
from openslopeone.storage.layout import Layout
from openslopeone.storage.source import ratings_sql

ROWS_AT_ONCE = 100_000


def read_frame(
    connection: sa.Connection,
    sql: str | sa.TextClause,
    schema: Mapping[str, Any],
    **parameters: Any,
) -> pl.DataFrame:
    statement = sa.text(sql) if isinstance(sql, str) else sql
    with connection.execute(statement.execution_options(stream_results=True), parameters) as result:
        parts = [
            pl.DataFrame(list(map(tuple, rows)), schema, orient="row")
            for rows in result.partitions(ROWS_AT_ONCE)
        ]
    return pl.concat([pl.DataFrame(schema=schema), *parts], rechunk=True)


def stored_ratings(connection: sa.Connection, layout: Layout) -> pl.DataFrame:
    """As a file reader gives them: play counts as counts, and times if the table has them."""
    schema = {
        "user": ID_TYPES[layout.user_ids],
        "item": ID_TYPES[layout.item_ids],
        "rating": pl.Float64(),
    }
    columns = f"user_id, item_id, ROUND(rating * {UNIT}e0)"
    if layout.source.time:
        schema["time"] = pl.Int64()
        columns += ", DENSE_RANK() OVER (ORDER BY rated_at)"
    sql = f"SELECT {columns} FROM ({ratings_sql(layout, stored=True)}) rated"
    return read_frame(connection, sql, schema).cast({"rating": pl.Int64})


def wanted_pairs(connection: sa.Connection, table: str, item_ids: pl.Series) -> csr_array:
    """The pairs among these items that a neighbours table holds."""
    select = sa.text(f"SELECT item_id1, item_id2 FROM {table} WHERE item_id1 IN :items")
    select = select.bindparams(sa.bindparam("items", expanding=True))
    schema = {"first": item_ids.dtype, "second": item_ids.dtype}
    pairs = pl.concat(
        read_frame(connection, select, schema, items=item_ids.slice(at, 1000).to_list())
        for at in range(0, len(item_ids) + 1, 1000)
    )
    first, second = (positions(column, item_ids) for column in pairs)
    return both_ways(first[second >= 0], second[second >= 0], len(item_ids))


def both_ways(first: Array, second: Array, items: int) -> csr_array:
    one_way = csr_array((np.ones(len(first), bool), (first, second)), shape=(items, items))
    return one_way + one_way.T
