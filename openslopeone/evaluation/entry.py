"""Finds the ratings and the settings for an evaluation: in a file, or in the database."""

from typing import Any

import polars as pl

from openslopeone.catalogue.descriptions import read_descriptions
from openslopeone.config import Settings
from openslopeone.evaluation.action_rows import Actions, loaded_actions, stored_actions
from openslopeone.evaluation.evaluation_options import EvaluationOptions
from openslopeone.evaluation.measure import checked_options, evaluate
from openslopeone.evaluation.report import Evaluation
from openslopeone.evaluation.splits import PAIR
from openslopeone.importing.interface import RatingFileOptions, Source
from openslopeone.importing.read_ratings import read_ratings
from openslopeone.model.ratings import Ratings
from openslopeone.model.variants import find_variants, product_descriptions, with_products
from openslopeone.schema.layout import Layout
from openslopeone.schema.state import State
from openslopeone.schema.store import Store
from openslopeone.values import MEANINGS, UNIT, Values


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
