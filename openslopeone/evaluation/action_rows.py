"""The ratings to evaluate on, from the database or from a file, as one kind of frame.

Events stay apart, each with its strength as its rating, so that a view can come before a cut in
time and the purchase after it.
"""

import polars as pl
import sqlalchemy as sa

from openslopeone.database.fetch import ID_DTYPES, read_frame
from openslopeone.evaluation.splits import COLUMNS, PAIR
from openslopeone.history.baskets import read_events
from openslopeone.history.load_ratings import whole
from openslopeone.history.select import ratings_sql
from openslopeone.importing.read_ratings import LoadedRatings
from openslopeone.importing.repeats import one_row_a_pair, strength
from openslopeone.kinds import KindWeights
from openslopeone.schema.layout import Layout
from openslopeone.values import MEANINGS, UNIT

_STRENGTH = pl.col("strength")


def stored_actions(connection: sa.Connection, layout: Layout) -> pl.DataFrame:
    """The stored ratings and, where there is a log, the earlier events behind each of them."""
    schema = {
        "user": ID_DTYPES[layout.user_ids],
        "item": ID_DTYPES[layout.item_ids],
        "rating": pl.Float64(),
        "time": pl.Float64(),
    }
    # As a file gives them: play counts as counts, and not yet as shares.
    rated = ratings_sql(layout, stored=True)
    sql = sa.text(f"SELECT user_id, item_id, rating * 1e0, rated_at * 1e0 FROM ({rated}) rated")
    time = whole(pl.col("time"), 10**6)
    ratings = read_frame(connection, sql, schema).with_columns(whole(pl.col("rating"), UNIT), time)
    if not layout.meaning.has_kinds:
        return ratings
    events = read_events(connection, layout).select(*PAIR, time, rating=whole(_STRENGTH, UNIT))
    is_behind = (pl.col("rating") <= pl.col("rating_now")) & (pl.col("time") <= pl.col("time_now"))
    behind = events.join(ratings, PAIR, suffix="_now").filter(is_behind).select(COLUMNS)
    return pl.concat([ratings, behind]).unique()


def loaded_actions(loaded: LoadedRatings, kinds: KindWeights) -> pl.DataFrame:
    """A file's ratings or plays, or its events less those of guests and the returned purchases."""
    meaning = MEANINGS[loaded.values]
    if loaded.log is None or not meaning.has_kinds:
        return loaded.frame
    log = loaded.log.drop_nulls("user").with_columns(strength=strength(loaded.log, kinds))
    owned = one_row_a_pair(log.filter(_STRENGTH.abs() == 1), meaning, kinds, "")
    events = log.filter(_STRENGTH > 0, pl.col("rating") >= 0)
    events = events.with_columns(rating=whole(_STRENGTH, UNIT))
    is_purchase = pl.col("rating") == UNIT
    kept = events.filter(is_purchase).join(owned, PAIR, "semi")
    return pl.concat([events.filter(~is_purchase), kept])
