"""Storing the ratings or the play counts of an import, where others may be stored already.

These functions run inside the import's transaction. Their frames have `user_id`, `item_id`,
`rating` in ten-thousandths and `time` in microseconds.
"""

from collections.abc import Iterator
from typing import Any, Literal

import polars as pl
import sqlalchemy as sa

from openslopeone.database import bulk
from openslopeone.database.bulk import read_frame
from openslopeone.errors import InputError
from openslopeone.history.read import read_events
from openslopeone.history.source_rows import Person
from openslopeone.history.summary import summarise, weighed
from openslopeone.inputs import MAX_RATING
from openslopeone.schema.layout import Layout
from openslopeone.schema.tables import events, has_rows, ratings
from openslopeone.values import UNIT

Merge = Literal["add", "replace"] | None  # the caller's choice, for rows that meet stored ones
KEY = ["user_id", "item_id"]
# As a float, a time could be a hair off the same instant that another writer stored.
SECONDS = pl.col("time").cast(pl.Decimal(38, 6)) / 10**6


def store_ratings(
    connection: sa.Connection, layout: Layout, frame: pl.DataFrame, merge: Merge
) -> int:
    """Store all but those older than a stored rating, and return how many those were."""
    newer = frame
    if merge != "replace" and layout.source.stores_times and frame["time"].count():
        is_older = (pl.col("time") < pl.col("stored_time")).fill_null(False)
        newer = _with_stored(connection, layout, frame).filter(~is_older)
    _write(connection, layout, newer)
    return frame.height - newer.height


def store_totals(
    connection: sa.Connection, layout: Layout, frame: pl.DataFrame, merge: Merge
) -> int:
    """Store play counts that no log explains, and return how many were stored already."""
    pairs = with_plays(connection, layout, frame)
    if merge == "add":
        check_fits(pairs)
        later = pl.when(pl.col("stored_time") > pl.col("time")).then("stored_time")
        total = pl.col("rating") + pl.col("unlogged").fill_null(0)
        time = pl.coalesce(later, "time", "stored_time")
        _write(connection, layout, pairs.with_columns(rating=total, time=time))
        return 0
    changed = pairs.filter(pl.col("rating").ne_missing(pl.col("stored")))
    if merge is None:
        refuse_to_guess(changed.drop_nulls("stored"))
    is_logged = pl.col("stored").ne_missing(pl.col("unlogged"))
    bulk.delete(connection, events, changed.filter(is_logged).select(KEY))
    _write(connection, layout, changed)
    return frame.height - changed.height


def with_plays(connection: sa.Connection, layout: Layout, frame: pl.DataFrame) -> pl.DataFrame:
    """Add each pair's `stored` plays and `stored_time`, and the same for the `unlogged` ones."""
    frame = _with_stored(connection, layout, frame)
    plays = [frame.select(*KEY, "stored", "stored_time").clear()]
    for users in _some_users(frame):
        listed, chosen = layout.dialect.id_list("users", users)
        theirs = weighed(
            read_events(connection, layout, Person(among=listed), users=chosen), layout.kinds
        )
        summed = summarise(theirs, layout.meaning).filter(pl.col("rating") > 0)
        latest = whole(pl.col("time"), 10**6)
        plays.append(
            summed.select(user_id="user", item_id="item", stored="rating", stored_time=latest)
        )
    unlogged = frame.rename({"stored": "unlogged", "stored_time": "unlogged_time"})
    pairs = unlogged.join(pl.concat(plays), KEY, "left", maintain_order="left")
    return pairs.with_columns(pl.coalesce("stored", "unlogged"))


def _with_stored(connection: sa.Connection, layout: Layout, frame: pl.DataFrame) -> pl.DataFrame:
    """Add each pair's `stored` value and `stored_time` in our table, and lock those users' rows."""
    schema: Any = {**frame.select(KEY).schema, "stored": pl.Float64, "stored_time": pl.Float64}
    parts = [pl.DataFrame(schema=schema)]
    rated_at = ratings.c.rated_at if layout.source.stores_times else sa.null()
    rows = sa.select(*ratings.c[tuple(KEY)], sa.type_coerce(ratings.c.rating, sa.Double), rated_at)
    for users in _some_users(frame) if layout.source.ours and has_rows(connection, ratings) else ():
        theirs = rows.where(ratings.c.user_id.in_(users), ratings.c.rating.is_not(None))
        parts.append(read_frame(connection, theirs.with_for_update(), schema))
    stored = (
        pl.concat(parts)
        .join(frame, KEY, "semi")
        .group_by(KEY)
        .agg(  # an adopted table may repeat a pair
            whole(pl.col("stored").sum(), UNIT), whole(pl.col("stored_time").max(), 10**6)
        )
    )
    return frame.join(stored, KEY, "left", maintain_order="left")


def check_fits(pairs: pl.DataFrame) -> None:
    """Refuse plays that would take a stored count past the limit."""
    total = pl.col("rating") + pl.col("stored").fill_null(0)
    for user, item in pairs.filter(total >= MAX_RATING * UNIT).select(KEY).head(1).rows():
        raise InputError(f"User {user!r}'s plays of item {item!r} would reach {MAX_RATING:,}.")


def refuse_to_guess(unclear: pl.DataFrame) -> None:
    for row in unclear.head(1).to_dicts():
        raise InputError(
            f"Play counts are stored already for {unclear.height:,} of these pairs, and nothing "
            f"shows whether the file's plays are among them. For example, user {row['user_id']!r} "
            f"and item {row['item_id']!r} have {row['stored'] / UNIT:g}, and the file has "
            f"{row['rating'] / UNIT:g}. Give --add if these are further plays, or --replace if "
            "they are the new totals (in Python, add=True or replace=True)."
        )


def _write(connection: sa.Connection, layout: Layout, frame: pl.DataFrame) -> None:
    source = layout.source
    if not source.unique and has_rows(connection, ratings):
        bulk.delete(connection, ratings, frame.select(KEY))  # there is no key to replace a row by
    times = {"rated_at": SECONDS} if source.stores_times else {}
    tail = bulk.overwriting(layout.dialect, ratings, ["rating", *times]) * source.unique
    bulk.store(connection, ratings, frame.select(*KEY, "rating", **times), tail)


def _some_users(frame: pl.DataFrame) -> Iterator[list[int | str]]:
    users = frame["user_id"].unique().sort().to_list()
    return (users[at : at + bulk.KEYS_AT_ONCE] for at in range(0, len(users), bulk.KEYS_AT_ONCE))


def whole(number: pl.Expr, factor: int) -> pl.Expr:
    return (number * factor).round().cast(pl.Int64, strict=False)
