"""What events amount to, for frames: ratings, guests' histories and baskets.

A frame of events has `user`, `item`, `kind`, `quantity` and `time`. If it has `guest` too, the two
columns together name the person. sql/parts/event_summary.sql has the same rule in SQL.
"""

from collections.abc import Iterator
from typing import Any

import polars as pl

from openslopeone.inputs import LATEST_EVENTS
from openslopeone.model.constants import HALF_INTEREST
from openslopeone.model.ratings import Ratings
from openslopeone.values import (
    FAMILIES,
    OTHER,
    PURCHASE,
    SHARE_SQL,
    UNIT,
    VIEW,
    KindWeights,
    Meaning,
    find_kind,
)

EVENTS_AT_ONCE = 1_000_000
STRENGTH, QUANTITY, TIME = pl.col("strength"), pl.col("quantity"), pl.col("time")
IS_PURCHASE = pl.col("family") == PURCHASE
_ADDED, _UNDOES, _RATING = pl.col("added"), pl.col("undoes"), pl.col("rating")
_FAMILY = pl.Enum(sorted({*FAMILIES.values(), OTHER}))
_MEANING: dict[str, Any] = {
    "kind": pl.String,
    "family": _FAMILY,
    "strength": pl.Float64,
    "undoes": pl.Boolean,
}

LARGEST_GUESSED_BASKET = 255  # more actions at one instant were loaded in bulk, not bought together
HOUR = 3600
PERSON = ("user", "visitor")
IS_KNOWN = pl.any_horizontal(pl.col(PERSON).is_not_null())


def unknown_kinds(events: pl.DataFrame, kinds: KindWeights) -> list[str]:
    """The kinds that count for nothing because they have no weight, as they are spelled."""
    return sorted(name for name in events["kind"].unique() if not find_kind(name, kinds))


def weighed(events: pl.DataFrame, kinds: KindWeights) -> pl.DataFrame:
    """The events that count for something, each with the fields of its `Kind`."""
    found = ((name, find_kind(name, kinds)) for name in events["kind"].unique())
    rows = [(name, *kind) for name, kind in found if kind and kind.matters]
    meanings = pl.DataFrame(rows, _MEANING, orient="row").cast({"kind": events["kind"].dtype})
    # Joined alone, so that the other columns are not copied.
    fields = events.select("kind").join(
        meanings, "kind", "left", nulls_equal=True, maintain_order="left"
    )
    return events.hstack(fields.drop("kind")).drop_nulls("family")


def hashed(column: pl.Expr, seed: int = 0) -> pl.Expr:
    """64 bits in place of each value, and null for null."""
    return pl.when(column.is_not_null()).then(column.hash(seed))


def by_person(events: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """The events in parts that keep each person's together. Summing takes far more memory."""
    if len(events) <= EVENTS_AT_ONCE:
        yield events
        return
    count = len(events) // EVENTS_AT_ONCE + 1
    people = [hashed(pl.col(name)) for name in ("user", "visitor") if name in events]
    parts = events.select((pl.coalesce(*people, 0) % count).cast(pl.UInt16)).to_series()
    yield from (events.filter(parts == part) for part in range(count))


def latest(events: pl.DataFrame) -> pl.DataFrame:
    """Those of the weighed events that a list reads. `in_order` marks the ones that it may skip."""
    newest = events.sort("time", "item", "kind", "quantity", descending=True, nulls_last=True)
    place = pl.col("in_order").cum_sum().over("user")
    return newest.filter(~pl.col("in_order") | (place <= LATEST_EVENTS))


def interest(events: pl.DataFrame) -> pl.DataFrame:
    """A `count` of each user's events on each item, in which the earlier ones count for less."""
    instant = TIME.cast(pl.Float64).fill_null(-1e18)
    weight = HALF_INTEREST / (HALF_INTEREST + (instant.max().over("user") - instant))
    return events.with_columns(count=weight).group_by("user", "item").agg(pl.col("count").sum())


def summarise(events: pl.DataFrame, meaning: Meaning) -> pl.DataFrame:
    """A `rating` in ten-thousandths and a `time` for each person and item, from weighed events."""
    return _summed(_balanced(events, meaning), meaning)


def standing(events: pl.DataFrame, meaning: Meaning) -> pl.DataFrame:
    """Those of the weighed events that speak for an item, and were not undone or turned down."""
    events, pair = _balanced(events, meaning), _pair(events)
    summary = _summed(events, meaning).select(*pair, "rating")
    rated = events.join(summary, pair, nulls_equal=True, maintain_order="left")
    is_kept = pl.when(IS_PURCHASE).then(_RATING == UNIT).otherwise("stands")
    return rated.filter(_RATING > 0, STRENGTH > 0, _ADDED > 0, is_kept)


def as_shares(rated: pl.DataFrame) -> pl.DataFrame:
    """Each play count as a share of its user's highest."""
    share = pl.when(_RATING > 0).then(pl.sql_expr(SHARE_SQL)).otherwise(_RATING)
    shares = rated.rename({"user": "user_id"}).with_columns(rating=share.cast(pl.Int64))
    return shares.rename({"user_id": "user"})


def _pair(events: pl.DataFrame) -> list[str]:
    return [name for name in ("user", "guest", "item") if name in events.columns]


def _balanced(events: pl.DataFrame, meaning: Meaning) -> pl.DataFrame:
    """Adds what each event `added` to its family, and whether it `stands`."""
    bought = pl.when(_UNDOES).then(-QUANTITY.abs()).otherwise(QUANTITY)
    other = pl.when(_UNDOES).then(-1e9).when(QUANTITY < 0).then(0).otherwise(1)
    added = pl.when(IS_PURCHASE).then(bought).otherwise(other)
    if meaning.is_count:
        added = pl.when(_UNDOES).then(0).otherwise(QUANTITY)
    events = events.with_columns(added=added)
    family = [*_pair(events), "family"]
    undone = events.filter(_ADDED < 0, meaning.has_kinds).select(family)
    if undone.is_empty():
        return events.with_columns(stands=True)
    balances = (
        events.join(undone, family, "semi", nulls_equal=True)
        .group_by(*family, "time")
        .agg(_ADDED.sum())
        .sort("time", descending=True, nulls_last=True)
        .select(*family, "time", stands=_ADDED.cum_sum().over(family).round(4) > 0)
    )
    joined = events.join(
        balances, [*family, "time"], "left", nulls_equal=True, maintain_order="left"
    )
    return joined.with_columns(pl.col("stands").fill_null(True))


def _summed(events: pl.DataFrame, meaning: Meaning) -> pl.DataFrame:
    pair, stands, is_for = _pair(events), pl.col("stands"), STRENGTH > 0
    instant, value = TIME.cast(pl.Float64).fill_null(-1e18), pl.col("value")
    counted = pl.when(is_for, _ADDED > 0, stands).then(STRENGTH)
    if meaning.is_count:
        counted = pl.when(is_for, QUANTITY > 0).then(QUANTITY)
    is_chosen = is_for & (_ADDED > 0) & (pl.col("family") != VIEW)
    pairs = (
        events.lazy()
        .select(
            *pair,
            strength=pl.when(STRENGTH > -1).then(STRENGTH),
            value=counted.otherwise(0),
            disliked_at=pl.when(STRENGTH == -1).then(instant),
            against_at=pl.when(STRENGTH < 0).then(instant),
            chosen_at=pl.when(is_chosen).then(instant).otherwise(-1e18),
            time=pl.when((STRENGTH < 0) | ((_ADDED > 0) & (stands | IS_PURCHASE))).then(TIME),
        )
        .group_by(pair)
        .agg(
            STRENGTH.min(),
            value.sum() if meaning.is_count else value.max(),
            pl.col("disliked_at", "against_at", "chosen_at", "time").max(),
        )
    )
    is_had = value > 0 if meaning.is_count else value == 1
    rating = (
        pl.when(pl.col("disliked_at") >= pl.col("chosen_at"))
        .then(-1.0)
        .when(pl.col("against_at") >= pl.col("chosen_at"), ~is_had)
        .then(STRENGTH)
        .otherwise(value)
    )
    rated = pairs.select(*pair, (rating * UNIT).round().alias("rating"), "time")
    rated = rated.filter(_RATING != 0)
    return rated.with_columns(_RATING.clip(upper_bound=2.0**62).cast(pl.Int64)).collect()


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
