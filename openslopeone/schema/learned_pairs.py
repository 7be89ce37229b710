"""Reading the learned tables. Pairs are packed into one row for each item, to come quickly."""

import numpy as np
import polars as pl
import sqlalchemy as sa

from openslopeone.database.bulk import ID_DTYPES, KEYS_AT_ONCE, ids_of_keys, read_frame, split_packs
from openslopeone.schema.layout import Layout
from openslopeone.schema.packs import MILLION, key_sql, millionths_sql

ITEMS_AT_ONCE = 2000


def read_table(connection: sa.Connection, layout: Layout, table: sa.Table) -> pl.DataFrame:
    """A whole table of the model that has few rows for each item."""
    ids = {name: ID_DTYPES[id_type] for name, id_type in layout.id_types(table).items()}
    schema = {c.name: ids.get(c.name) or c.type.python_type for c in table.columns}
    return read_frame(connection, table.select(), schema)


def read_pairs(
    connection: sa.Connection,
    layout: Layout,
    table: sa.TableClause,
    item_ids: pl.Series | None = None,
    *,
    weights: bool = True,
) -> pl.DataFrame:
    """The rows of these items, or of every item, under the table's own column names.

    The connection must be a session for long work, which lifts the limit on a pack's length.
    """
    names = first, second, *numbers = table.columns.keys()[: None if weights else 2]
    fields = [key_sql(layout.item_ids, second), *map(millionths_sql, numbers)]
    key, pack = table.c[first], sa.literal_column(layout.dialect.pack_sql(fields), sa.String)
    select = sa.select(key, sa.func.count(), sa.cast(pack, sa.String)).group_by(key)
    selects = [select]
    if item_ids is not None:
        starts = range(0, len(item_ids) + 1, KEYS_AT_ONCE)
        selects = [
            select.where(key.in_(item_ids.slice(at, KEYS_AT_ONCE).to_list())) for at in starts
        ]
    schema = {first: ID_DTYPES[layout.item_ids], "rows": pl.Int64(), "pack": pl.String()}

    def unpacked(packs: pl.DataFrame) -> pl.DataFrame:
        keys, *millionths = split_packs(packs["pack"], int(packs["rows"].sum()), len(fields))
        owners = packs[first].gather(np.arange(len(packs)).repeat(packs["rows"].to_numpy()))
        values = (column.cast(pl.Float64).to_numpy() / MILLION for column in millionths)
        columns = owners, ids_of_keys(layout.item_ids, keys), *values
        return pl.DataFrame(dict(zip(names, columns, strict=True)))

    return pl.concat(
        unpacked(frame.slice(at, ITEMS_AT_ONCE))
        for frame in (read_frame(connection, each, schema) for each in selects)
        for at in range(0, len(frame) + 1, ITEMS_AT_ONCE)
    )
