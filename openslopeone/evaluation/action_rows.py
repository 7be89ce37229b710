"""The ratings to evaluate on, from the database or from a file, as one kind of frame.

Events stay apart, each with its strength as its rating, so that a view can come before a cut in
time and the purchase after it.
"""

from typing import NamedTuple

import polars as pl
import sqlalchemy as sa

from openslopeone.database.fetch import ID_DTYPES, read_frame
from openslopeone.evaluation.splits import PAIR
from openslopeone.history.load_ratings import whole
from openslopeone.history.read_events import read_events
from openslopeone.history.select import ratings_sql
from openslopeone.history.summary import STRENGTH, standing, summarise, weighed
from openslopeone.importing.read_ratings import LoadedRatings, as_events
from openslopeone.kinds import KindWeights
from openslopeone.schema.layout import Layout
from openslopeone.values import MEANINGS, UNIT, Meaning


class Actions(NamedTuple):
    """The users' `ratings`, and the weighed `events` of everyone. Stars and totals have none."""

    ratings: pl.DataFrame
    events: pl.DataFrame | None = None


def stored_actions(connection: sa.Connection, layout: Layout) -> Actions:
    """As a file gives them: play counts as counts, and not yet as shares."""
    time = whole(pl.col("time"), 10**6)
    if not layout.meaning.is_opinion:
        events = read_events(connection, layout).with_columns(time)
        return _actions(events, layout.meaning, layout.kinds)
    schema = {"user": ID_DTYPES[layout.user_ids], "item": ID_DTYPES[layout.item_ids]}
    schema |= {"rating": pl.Float64(), "time": pl.Float64()}
    rated = ratings_sql(layout)
    sql = sa.text(f"SELECT user_id, item_id, rating * 1e0, rated_at * 1e0 FROM ({rated}) rated")
    return Actions(
        read_frame(connection, sql, schema).with_columns(whole(pl.col("rating"), UNIT), time)
    )


def loaded_actions(loaded: LoadedRatings, kinds: KindWeights) -> Actions:
    if loaded.log is None:
        return Actions(loaded.frame)
    absent = {
        name: pl.lit(None, pl.String) for name in ("visitor", "basket") if name not in loaded.log
    }
    events = as_events(loaded.log).with_columns(**absent)
    events = events.with_columns(pl.when(pl.col("user").is_null()).then("visitor"))
    return _actions(events, MEANINGS[loaded.values], kinds)


def _actions(events: pl.DataFrame, meaning: Meaning, kinds: KindWeights) -> Actions:
    """The users' and visitors' play counts, or those of their events that still stand."""
    events = weighed(events, kinds)
    if events["visitor"].count():  # they get lists as users do
        user = pl.coalesce(pl.col("user").cast(pl.String), "\0" + pl.col("visitor"))
        events = events.with_columns(user=user, visitor=pl.lit(None, pl.String))
    theirs = events.drop_nulls("user")
    if meaning.is_count:
        return Actions(summarise(theirs, meaning), events)
    rating = whole(STRENGTH, UNIT)
    return Actions(standing(theirs, meaning).select(*PAIR, rating=rating, time="time"), events)
