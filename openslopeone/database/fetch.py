"""Reading many rows into a frame."""

from collections.abc import Mapping
from typing import Any

import polars as pl
import sqlalchemy as sa

from openslopeone.database.driver import binding_lists
from openslopeone.errors import BuildError
from openslopeone.ids import IdType

ID_DTYPES: dict[IdType, pl.DataType] = {"integer": pl.Int64(), "text": pl.String()}
ROWS_AT_ONCE = 100_000


def read_frame(
    connection: sa.Connection,
    statement: sa.Executable,
    schema: Mapping[str, Any],
    **parameters: Any,
) -> pl.DataFrame:
    """The statement's rows, streamed. `schema` names and types its columns, in order."""
    if isinstance(statement, sa.TextClause):
        statement = binding_lists(statement, parameters)
    with connection.execute(statement.execution_options(stream_results=True), parameters) as result:
        parts = [
            pl.DataFrame(list(map(tuple, rows)), schema, orient="row")
            for rows in result.partitions(ROWS_AT_ONCE)
        ]
    return pl.concat([pl.DataFrame(schema=schema), *parts], rechunk=True)


def split_packs(packs: pl.Series, rows: int, width: int) -> list[pl.Series]:
    """The columns of packs that together hold so many `rows` of `width` fields."""
    fields = packs.str.split(",").explode().drop_nulls()
    if len(fields) != width * rows:
        raise BuildError(
            "The server cut a user's ratings or an item's rows short. Raise its "
            "max_allowed_packet, or lower `max_user_ratings`."
        )
    return [fields.gather_every(width, at) for at in range(width)]


def ids_of_keys(id_type: IdType, keys: pl.Series) -> pl.Series:
    """The ids in a column of a pack. An integer that does not fit 64 bits is null."""
    ids = keys.str.decode("hex") if id_type == "text" else keys
    return ids.cast(ID_DTYPES[id_type], strict=False)
