"""Reading single events for a build: what was bought together, when, and by whom."""

from collections.abc import Iterable

import polars as pl
import sqlalchemy as sa

from openslopeone.database.fetch import ids_of_keys, split_packs, stream_frames
from openslopeone.history.event_log import events_sql
from openslopeone.model.ratings import Ratings
from openslopeone.schema.layout import Layout
from openslopeone.schema.packs import key_sql
from openslopeone.values import UNIT

LARGEST_GUESSED_BASKET = 255  # more actions at one instant were loaded in bulk, not bought together


def read_events(connection: sa.Connection, layout: Layout) -> pl.DataFrame:
    """A row of user, item, strength, basket and time for each event that shows interest.

    A guest's user is null. Ratings and plays have no baskets, so for them there are no rows.
    """
    dialect = layout.dialect
    fields = (
        f"COALESCE({key_sql(layout.user_ids, 'user_id')}, '')",
        key_sql(layout.item_ids, "item_id"),
        "COALESCE(HEX(CAST(basket AS CHAR)), '')",
        dialect.number_text_sql("happened_at"),
        "strength",
        "quantity",
    )
    # The driver reads one value three times as quickly as six.
    row = dialect.concat_sql(*[piece for field in fields for piece in ("','", field)][1:])
    sql = f"SELECT {row} FROM ({events_sql(layout, [])}) happened WHERE strength <> 0"
    schema = {"row": pl.String}
    frames: Iterable[pl.DataFrame] = [pl.DataFrame(schema=schema)]
    if layout.meaning.has_kinds:
        frames = stream_frames(connection, sa.text(sql), schema)
    events = pl.concat(_unpacked(layout, frame["row"]) for frame in frames)
    strength, quantity = pl.col("strength"), pl.col("quantity")
    change = pl.when(strength == 1).then(quantity).when(strength < 0).then(-quantity.abs())
    # A guest's return can be matched to the purchase only by the basket.
    owner = ["user", "item", pl.when(pl.col("user").is_null()).then("basket")]
    is_kept = (strength < 1) | (change.sum().over(owner) > 0)
    return events.filter(strength > 0, quantity > 0, is_kept).drop("quantity")


def _unpacked(layout: Layout, rows: pl.Series) -> pl.DataFrame:
    user, item, basket, *numbers = split_packs(rows, len(rows), 6)
    time, strength, quantity = (column.cast(pl.Float64, strict=False) for column in numbers)
    return pl.select(
        user=ids_of_keys(layout.user_ids, user),
        item=ids_of_keys(layout.item_ids, item),
        strength=strength,
        basket=basket.replace("", None),
        time=time,
        quantity=quantity,
    ).drop_nulls("item")


def guest_histories(events: pl.DataFrame, limit: int) -> Ratings:
    """A row for each basket of a guest, as if it were a user, or else for each instant."""
    alone = pl.format("row {}", pl.int_range(pl.len()))
    guests = events.filter(pl.col("user").is_null())
    return _grouped(guests, pl.coalesce("basket", pl.format("at {}", "time"), alone), limit)


def purchase_baskets(events: pl.DataFrame, limit: int) -> Ratings:
    """A row for each basket. Without baskets, one user's purchases at one instant are one."""
    bought = events.filter(pl.col("strength") == pl.col("strength").max())
    named = bought.drop_nulls("basket")
    if len(named):
        return _grouped(named, pl.struct("user", "basket").rank("dense"), limit, at_once=True)
    timed = bought.drop_nulls(["user", "time"])
    together = timed.filter(pl.len().over("user", "time").is_between(2, LARGEST_GUESSED_BASKET))
    if 2 * len(together) < len(bought):  # as in a log of clicks
        timed = timed.clear()
    return _grouped(timed, pl.struct("user", "time").rank("dense"), LARGEST_GUESSED_BASKET)


def _grouped(events: pl.DataFrame, key: pl.Expr, limit: int, *, at_once: bool = False) -> Ratings:
    """The events with a row for each value of `key`, less the rows of over `limit` items."""
    strongest = (pl.col("strength").max() * UNIT).round().cast(pl.Int64)
    rows = (
        events.with_columns(user=key)
        .group_by("user", "item")
        .agg(pl.col("time").max(), rating=strongest)
    )
    if at_once:
        rows = rows.with_columns(pl.col("time").max().over("user"))
    return Ratings.from_frame(rows.filter(pl.len().over("user") <= limit))
