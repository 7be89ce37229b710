"""The ratings to evaluate on, from the database or from a file, as one kind of frame.

Events stay apart, each with its strength as its rating, so that a view can come before a cut in
time and the purchase after it.
"""

import polars as pl
import sqlalchemy as sa

from openslopeone.database.fetch import ID_DTYPES, read_frame
from openslopeone.evaluation.splits import PAIR
from openslopeone.history.load_ratings import whole
from openslopeone.history.read_events import read_events
from openslopeone.history.select import ratings_sql
from openslopeone.history.summary import STRENGTH, standing, summarise, weighed
from openslopeone.importing.read_ratings import LoadedRatings
from openslopeone.importing.repeats import as_events
from openslopeone.kinds import KindWeights
from openslopeone.schema.layout import Layout
from openslopeone.values import MEANINGS, UNIT, Meaning


def stored_actions(connection: sa.Connection, layout: Layout) -> pl.DataFrame:
    """As a file gives them: play counts as counts, and not yet as shares."""
    time = whole(pl.col("time"), 10**6)
    if not layout.meaning.is_opinion:
        events = read_events(connection, layout).with_columns(time)
        return _actions(events, layout.meaning, layout.kinds)
    schema = {"user": ID_DTYPES[layout.user_ids], "item": ID_DTYPES[layout.item_ids]}
    schema |= {"rating": pl.Float64(), "time": pl.Float64()}
    sql = (
        f"SELECT user_id, item_id, rating * 1e0, rated_at * 1e0 FROM ({ratings_sql(layout)}) rated"
    )
    ratings = read_frame(connection, sa.text(sql), schema)
    return ratings.with_columns(whole(pl.col("rating"), UNIT), time)


def loaded_actions(loaded: LoadedRatings, kinds: KindWeights) -> pl.DataFrame:
    meaning = MEANINGS[loaded.values]
    if loaded.log is None or not meaning.has_kinds:
        return loaded.frame
    return _actions(as_events(loaded.log), meaning, kinds)


def _actions(events: pl.DataFrame, meaning: Meaning, kinds: KindWeights) -> pl.DataFrame:
    """The users' play counts, or those of their events that still stand."""
    events = weighed(events.drop_nulls("user"), kinds)
    if meaning.is_count:
        return summarise(events, meaning)
    return standing(events, meaning).select(*PAIR, rating=whole(STRENGTH, UNIT), time="time")
