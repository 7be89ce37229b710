"""Finds the ratings and the settings for an evaluation: in a file, or in the database.

Events stay apart, each with its strength as its rating, so that a view can come before a cut in
time and the purchase after it.
"""

from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sa

from openslopeone.catalogue.descriptions import read_descriptions
from openslopeone.config import Settings
from openslopeone.database.bulk import ID_DTYPES, read_frame
from openslopeone.evaluation.interface import Evaluation, EvaluationOptions
from openslopeone.evaluation.measure import checked_options, evaluate
from openslopeone.evaluation.splits import PAIR
from openslopeone.history.load_ratings import whole
from openslopeone.history.read import read_events
from openslopeone.history.select import ratings_sql
from openslopeone.history.summary import STRENGTH, standing, summarise, weighed
from openslopeone.importing.interface import RatingFileOptions, Source
from openslopeone.importing.read_ratings import LoadedRatings, as_events, read_ratings
from openslopeone.model.ratings import Ratings
from openslopeone.model.variants import find_variants, product_descriptions, with_products
from openslopeone.schema.layout import Layout
from openslopeone.schema.state import State
from openslopeone.schema.store import Store
from openslopeone.values import MEANINGS, UNIT, KindWeights, Meaning, Values


def evaluate_source(
    store: Store,
    source: Source | None,
    test: Source | None,
    reading: RatingFileOptions,
    options: EvaluationOptions,
) -> Evaluation:
    """Evaluate on the source, which needs no database, or with None on the stored ratings."""
    unset = [name for name in ("values", "scale") if options.get(name) is None]
    given: dict[str, Any] = {name: value for name, value in options.items() if name not in unset}
    checked_options(given)  # before a large file is read
    # The settings come from the database only if the ratings do.
    known: State | Settings = store.settings
    layout: Layout | Settings = store.settings
    descriptions = None
    if source is None:
        with store.database.session() as connection:
            known = store.state(connection)
            layout = known.layout
            frame, events = stored_actions(connection, layout)
            descriptions = read_descriptions(connection, layout)
        asked = MEANINGS[options.get("values") or layout.meaning.name]
        if asked is not layout.meaning:
            events = None
        if asked.has_kinds and layout.meaning.has_number:
            frame = frame.with_columns(rating=pl.lit(UNIT, pl.Int64))  # each becomes a purchase
    names = ("scale", "exclude_top", "max_user_ratings")
    given = {name: getattr(known, name) for name in names if getattr(known, name)} | given
    scale, kinds = checked_options(given)["scale"], layout.kinds or ()
    values: Values | None = given.get("values") or layout.values or ("ratings" if scale else None)

    def read(rows: Source) -> tuple[Actions, Values]:
        loaded = read_ratings(
            rows, values=values, scale=scale, guest=layout.guest_id, kinds=kinds, **reading
        )
        return loaded_actions(loaded, kinds), loaded.values

    if source is not None:
        (frame, events), values = read(source)
    given["values"] = values
    held_out = None if test is None else read(test)[0].ratings
    if descriptions is not None:  # a list is right if it finds the product
        variants = find_variants(
            descriptions, Ratings.from_frame(frame.clear().select(*PAIR, "rating"))
        )
        descriptions = product_descriptions(descriptions, variants)
        frame = with_products(frame, "item", variants)
        events, held_out = (
            rows if rows is None else with_products(rows, "item", variants)
            for rows in (events, held_out)
        )
    return evaluate(frame, test=held_out, events=events, descriptions=descriptions, **given)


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
