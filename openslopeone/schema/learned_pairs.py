"""Reading a table of learned pairs, packed into one row for each item so that it comes quickly."""

import numpy as np
import polars as pl
import sqlalchemy as sa

from openslopeone.database.bulk import KEYS_AT_ONCE
from openslopeone.database.dialects import dialect_of
from openslopeone.database.fetch import read_frame
from openslopeone.errors import BuildError
from openslopeone.model.constants import DECIMALS

ITEMS_AT_ONCE = 2000


def read_pairs(
    connection: sa.Connection,
    table: sa.TableClause,
    item_ids: pl.Series,
    *,
    every_item: bool = False,
    weights: bool = True,
) -> pl.DataFrame:
    """The rows of these items, or of every item, under the table's own column names.

    The connection must be a session for long work, which lifts the limit on a pack's length.
    """
    first, second, *numbers = table.columns.keys()[: None if weights else 2]
    is_text = item_ids.dtype == pl.String
    fields = [f"HEX({second})" if is_text else second]
    fields += [f"ROUND({name} * 1e{DECIMALS})" for name in numbers]  # whole, and so exact
    pack = dialect_of(connection).pack_sql(fields)
    key = table.c[first]
    select = sa.select(key, sa.func.count(), sa.cast(sa.literal_column(pack), sa.String))
    starts = range(0, len(item_ids) + 1, KEYS_AT_ONCE)
    wheres = (key.in_(item_ids.slice(at, KEYS_AT_ONCE).to_list()) for at in starts)
    schema = {first: item_ids.dtype, "rows": pl.Int64(), "pack": pl.String()}

    def unpacked(packs: pl.DataFrame) -> pl.DataFrame:
        cells = packs["pack"].str.split(",").explode().drop_nulls()
        if len(cells) != len(fields) * packs["rows"].sum():
            raise BuildError("The server cut an item's rows short. Raise its max_allowed_packet.")
        ids, *columns = (cells.gather_every(len(fields), at) for at in range(len(fields)))
        owners = packs[first].gather(np.arange(len(packs)).repeat(packs["rows"].to_numpy()))
        others = (ids.str.decode("hex") if is_text else ids).cast(item_ids.dtype)
        values = (column.cast(pl.Float64).to_numpy() / 10**DECIMALS for column in columns)
        return pl.DataFrame(
            dict(zip((first, second, *numbers), (owners, others, *values), strict=True))
        )

    frames = (
        read_frame(connection, select.where(where).group_by(key), schema)
        for where in ([sa.true()] if every_item else wheres)
    )
    return pl.concat(
        unpacked(frame.slice(at, ITEMS_AT_ONCE))
        for frame in frames
        for at in range(0, len(frame) + 1, ITEMS_AT_ONCE)
    )
