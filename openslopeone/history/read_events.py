"""Reading single events from every source, for a build, an export or an evaluation."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
import sqlalchemy as sa

from openslopeone.database.fetch import ids_of_keys, split_packs, stream_frames
from openslopeone.history.source_rows import EVERYONE, Person, SourceRows, sources
from openslopeone.history.summary import hashed
from openslopeone.schema.layout import Layout
from openslopeone.schema.packs import key_sql


def read_events(
    connection: sa.Connection, layout: Layout, person: Person = EVERYONE, **parameters: Any
) -> pl.DataFrame:
    """A row of user, visitor, item, kind, quantity, basket, time and in_order for each event.

    A guest's user is null, and only a guest has a visitor. `in_order` is as `summary.latest` needs
    it. One statement reads every source, so the rows are those of one instant.
    """
    is_opinion = layout.meaning.is_opinion
    return read_rows(
        connection, layout, () if is_opinion else sources(layout, person), **parameters
    )


def read_rows(
    connection: sa.Connection, layout: Layout, parts: Iterable[SourceRows], **parameters: Any
) -> pl.DataFrame:
    """The same, for some rows of some sources."""
    return pl.concat(_frames(connection, layout, parts, parameters))


def read_for_training(connection: sa.Connection, layout: Layout) -> pl.DataFrame:
    """As `read_events`, in a third of the memory: a visitor or a basket is only a 64-bit hash."""
    smaller = (
        hashed(pl.col("visitor")),
        hashed(pl.col("basket")),
        pl.col("kind").cast(pl.Categorical),
    )
    frames = _frames(connection, layout, () if layout.meaning.is_opinion else sources(layout), {})
    return pl.concat(frame.with_columns(smaller).drop("in_order") for frame in frames)


def _frames(
    connection: sa.Connection, layout: Layout, parts: Iterable[SourceRows], given: dict[str, Any]
) -> Iterator[pl.DataFrame]:
    yield _unpacked(layout, pl.Series([], dtype=pl.String))
    if sql := "\nUNION ALL\n".join(map(_packed_sql, parts)):
        packs = stream_frames(connection, sa.text(sql), {"row": pl.String}, **given)
        yield from (_unpacked(layout, frame["row"]) for frame in packs)


def _packed_sql(rows: SourceRows) -> str:
    """The driver reads one value three times as quickly as six."""
    layout, dialect = rows.layout, rows.layout.dialect
    in_order = f"{rows.time} IS NOT NULL" if rows.is_in_time_order else "0"
    fields = (
        f"COALESCE({key_sql(layout.user_ids, rows.owner)}, '')",
        key_sql(layout.item_ids, rows.item),
        *(f"COALESCE(HEX({text}), '')" for text in (rows.visitor, rows.kind, rows.basket)),
        rows.value,
        dialect.number_text_sql(rows.time),
        f"({in_order})",
    )
    pieces = [piece for field in fields for piece in ("','", field)][1:]
    return rows.select({"event": dialect.concat_sql(*pieces)})


def _unpacked(layout: Layout, rows: pl.Series) -> pl.DataFrame:
    user, item, visitor, kind, basket, quantity, time, in_order = split_packs(rows, len(rows), 8)
    users = ids_of_keys(layout.user_ids, user)
    return pl.select(
        user=users,
        visitor=pl.when(users.is_null()).then(ids_of_keys("text", visitor)),
        item=ids_of_keys(layout.item_ids, item),
        kind=ids_of_keys("text", kind),
        quantity=quantity.cast(pl.Float64, strict=False),
        basket=ids_of_keys("text", basket),
        time=time.cast(pl.Float64, strict=False),
        in_order=in_order == "1",
    ).drop_nulls("item")
