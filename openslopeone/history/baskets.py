"""From single events to what a build learns from: guests' histories, and baskets."""

import polars as pl

from openslopeone.history.summary import (
    IS_PURCHASE,
    QUANTITY,
    STRENGTH,
    as_shares,
    hashed,
    summarise,
)
from openslopeone.model.ratings import Ratings
from openslopeone.values import UNIT, Meaning

LARGEST_GUESSED_BASKET = 255  # more actions at one instant were loaded in bulk, not bought together
HOUR = 3600
PERSON = ("user", "visitor")
IS_KNOWN = pl.any_horizontal(pl.col(PERSON).is_not_null())


def with_guests(events: pl.DataFrame, meaning: Meaning) -> pl.DataFrame:
    """Adds `guest`, a hash of each visitor, or else of each basket or instant of a nameless guest.

    Plays have no baskets, so those of nameless guests are dropped. Nothing tells nameless guests
    apart until they order, so their other events on an item count once an hour.
    """
    events = events if meaning.has_kinds else events.filter(IS_KNOWN)
    is_anyones = ~IS_KNOWN & ~IS_PURCHASE & pl.col("basket").is_null()
    if events.select(is_anyones.any()).item():
        alike = is_anyones.alias("is_anyones"), "item", STRENGTH, pl.col("time") // HOUR
        events = events.sort("time", maintain_order=True)
        events = events.filter(~is_anyones | pl.struct(alike).is_first_distinct())
    names = pl.col("visitor"), pl.col("basket"), pl.col("time"), pl.int_range(pl.len())
    guest = pl.coalesce(hashed(name, seed) for seed, name in enumerate(names))
    is_guest = pl.col("user").is_null()
    users = events.filter(~is_guest).with_columns(guest=pl.lit(None, pl.UInt64))
    return pl.concat([users, events.filter(is_guest).with_columns(guest=guest)])


def guest_histories(events: pl.DataFrame, meaning: Meaning, limit: int) -> Ratings:
    """A row for each guest with at most `limit` items, as if they were a user."""
    guests = events.drop_nulls("guest").drop("user").rename({"guest": "user"})
    rated = summarise(guests, meaning).filter(pl.len().over("user") <= limit)
    return Ratings.from_frame(as_shares(rated) if meaning.is_count else rated)


def purchase_baskets(events: pl.DataFrame, limit: int) -> Ratings:
    """A row for each basket. Of the purchases with none, one person's at one instant are one.

    An entry is 1 for a quantity of one, and otherwise 2. `counts` says in how many baskets the same
    person has the item.
    """
    bought = events.filter(STRENGTH == STRENGTH.max())  # noqa: SIM300
    named, loose = bought.drop_nulls("basket"), bought.filter(pl.col("basket").is_null())
    timed, size = loose.filter(IS_KNOWN).drop_nulls("time"), pl.len().over(*PERSON, "time")
    together = timed.filter(size.is_between(2, LARGEST_GUESSED_BASKET))
    if 2 * len(together) < len(loose):  # as in a log of clicks
        timed = timed.clear()
    guessed = timed.filter(
        pl.col("item").n_unique().over(*PERSON, "time") <= LARGEST_GUESSED_BASKET
    )
    instant = pl.when(pl.col("basket").is_null()).then("time")
    rows = (
        pl.concat([named, guessed])
        .with_columns(
            user=pl.struct(*PERSON, "basket", instant).rank("dense"),
            buyer=pl.when(IS_KNOWN).then(pl.struct(PERSON).rank("dense")),
        )
        .group_by("user", "item")
        .agg(
            pl.col("time").max(),
            pl.col("buyer").first(),
            rating=pl.when(QUANTITY.sum() == 1).then(UNIT).otherwise(2 * UNIT),
        )
        .with_columns(
            pl.col("time").max().over("user"),
            count=pl.col("buyer").count().over("buyer", "item").clip(1),
        )
    )
    return Ratings.from_frame(rows.filter(pl.len().over("user") <= limit))
