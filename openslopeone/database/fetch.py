"""Reading many rows into a frame."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl
import sqlalchemy as sa

from openslopeone.database.driver import binding_lists
from openslopeone.errors import BuildError
from openslopeone.ids import IdType

ID_DTYPES: dict[IdType, pl.DataType] = {"integer": pl.Int64(), "text": pl.String()}
ROWS_AT_ONCE = 10_000


def read_frame(
    connection: sa.Connection,
    statement: sa.Executable,
    schema: Mapping[str, Any],
    **parameters: Any,
) -> pl.DataFrame:
    """The statement's rows. `schema` names and types its columns, in order."""
    return pl.concat(stream_frames(connection, statement, schema, **parameters), rechunk=True)


def stream_frames(
    connection: sa.Connection,
    statement: sa.Executable,
    schema: Mapping[str, Any],
    **parameters: Any,
) -> Iterator[pl.DataFrame]:
    """As `read_frame`, but a part at a time. There is at least one."""
    if isinstance(statement, sa.TextClause):
        statement = binding_lists(statement, parameters)
    yield pl.DataFrame(schema=schema)
    with connection.execute(statement.execution_options(stream_results=True), parameters) as result:
        for rows in result.partitions(ROWS_AT_ONCE):
            yield pl.DataFrame(list(map(tuple, rows)), schema, orient="row")


def split_packs(packs: pl.Series, rows: int, width: int) -> list[pl.Series]:
    """The columns of packs that together hold so many `rows` of `width` fields."""
    fields = packs.str.split(",").explode().drop_nulls()
    if len(fields) != width * rows:
        raise BuildError(
            "The server cut a user's ratings or an item's rows short. Raise its "
            "max_allowed_packet. For ratings, a lower `max_user_ratings` also helps."
        )
    return [fields.gather_every(width, at) for at in range(width)]


def ids_of_keys(id_type: IdType, keys: pl.Series) -> pl.Series:
    """The ids in a column of a pack. An empty key is null, as is an integer past 64 bits."""
    ids = keys.replace("", None).str.decode("hex") if id_type == "text" else keys
    return ids.cast(ID_DTYPES[id_type], strict=False)
