"""Storing the ratings or the play counts of an import, where others may be stored already.

These functions run inside the import's transaction. Their frames have `user_id`, `item_id`,
`rating` in ten-thousandths and `time` in microseconds.
"""

import time
from collections.abc import Iterator
from typing import Any, Literal

import polars as pl
import sqlalchemy as sa

from openslopeone.database import bulk
from openslopeone.database.fetch import read_frame
from openslopeone.errors import InputError
from openslopeone.limits import MAX_RATING
from openslopeone.schema.layout import Layout
from openslopeone.schema.tables import has_rows, ratings
from openslopeone.values import UNIT

Merge = Literal["add", "replace"] | None  # the caller's choice, for rows that meet stored ones
KEY = ["user_id", "item_id"]
USERS_AT_ONCE = 1000
ROWS_AT_ONCE = 12_000  # so that a server can sum them up in memory, even with text ids


def store_ratings(
    connection: sa.Connection, layout: Layout, frame: pl.DataFrame, merge: Merge
) -> int:
    """Store all but those older than a stored rating, and return how many those were."""
    newer = frame
    if merge != "replace" and frame["time"].count():
        is_older = (pl.col("time") < pl.col("stored_time")).fill_null(False)
        newer = with_stored(connection, frame).filter(~is_older)
    write_ratings(connection, layout, newer)
    return frame.height - newer.height


def store_totals(
    connection: sa.Connection, layout: Layout, frame: pl.DataFrame, merge: Merge
) -> int:
    """Store play counts that no log explains, and return how many were stored already."""
    pairs = with_stored(connection, frame)
    if merge == "add":
        write_ratings(connection, layout, added(pairs))
        return 0
    changed = pairs.filter(pl.col("rating").ne_missing(pl.col("stored")))
    if merge is None:
        refuse_to_guess(changed.drop_nulls("stored"))
    write_ratings(connection, layout, changed)
    return frame.height - changed.height


def with_stored(connection: sa.Connection, frame: pl.DataFrame) -> pl.DataFrame:
    """Add each pair's `stored` value and `stored_time`, and lock those users' rows."""
    schema: Any = {**frame.select(KEY).schema, "stored": pl.Float64, "stored_time": pl.Float64}
    parts = [pl.DataFrame(schema=schema)]
    rated_at = sa.func.coalesce(ratings.c.rated_at, sa.case((ratings.c.awaits_time, time.time())))
    rows = sa.select(*ratings.c[tuple(KEY)], sa.type_coerce(ratings.c.rating, sa.Double), rated_at)
    for users, part in by_users(frame) if has_rows(connection, ratings) else ():
        theirs = rows.where(ratings.c.user_id.in_(users), ratings.c.rating.is_not(None))
        parts.append(
            read_frame(connection, theirs.with_for_update(), schema).join(part, KEY, "semi")
        )
    stored = (
        pl.concat(parts)
        .group_by(KEY)
        .agg(  # an adopted table may repeat a pair
            whole(pl.col("stored").sum(), UNIT), whole(pl.col("stored_time").max(), 10**6)
        )
    )
    return frame.join(stored, KEY, "left", maintain_order="left")


def added(pairs: pl.DataFrame) -> pl.DataFrame:
    """The counts of `with_stored`, summed."""
    total = pl.col("rating") + pl.col("stored").fill_null(0)
    for user, item in pairs.filter(total >= MAX_RATING * UNIT).select(KEY).head(1).rows():
        raise InputError(f"User {user!r}'s plays of item {item!r} would reach {MAX_RATING:,}.")
    later = pl.when(pl.col("stored_time") > pl.col("time")).then("stored_time")
    return pairs.with_columns(rating=total, time=pl.coalesce(later, "time", "stored_time"))


def refuse_to_guess(unclear: pl.DataFrame) -> None:
    for row in unclear.head(1).to_dicts():
        raise InputError(
            f"Play counts are stored already for {unclear.height:,} of these pairs, and nothing "
            f"shows whether the file's plays are among them. For example, user {row['user_id']!r} "
            f"and item {row['item_id']!r} have {row['stored'] / UNIT:g}, and the file has "
            f"{row['rating'] / UNIT:g}. Give --add if these are further plays, or --replace if "
            "they are the new totals (in Python, add=True or replace=True)."
        )


def write_ratings(connection: sa.Connection, layout: Layout, frame: pl.DataFrame) -> None:
    if not layout.source.unique and has_rows(connection, ratings):
        bulk.delete(connection, ratings, frame.select(KEY))  # there is no key to replace a row by
    rows = frame.select(*KEY, "rating", rated_at=pl.col("time") / 1e6, awaits_time=False)
    tail = bulk.overwriting(layout.dialect, ratings, ["rating", "rated_at", "awaits_time"])
    bulk.store(connection, ratings, rows, tail if layout.source.unique else "")


def by_users(frame: pl.DataFrame) -> Iterator[tuple[list[int | str], pl.DataFrame]]:
    """Yield some users at a time, with their rows. The frame must be sorted by user."""
    runs, start = frame["user_id"].rle().struct.unnest(), 0
    batch = (pl.col("len") + ROWS_AT_ONCE // USERS_AT_ONCE).cum_sum() // ROWS_AT_ONCE
    for _, some in runs.group_by(batch.alias("batch"), maintain_order=True):
        count = int(some["len"].sum())
        yield some["value"].to_list(), frame.slice(start, count)
        start += count


def whole(number: pl.Expr, factor: int) -> pl.Expr:
    return (number * factor).round().cast(pl.Int64, strict=False)
