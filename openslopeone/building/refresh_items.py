"""The part of a refresh that keeps the default lists current without learning them again."""

import json
import time
from typing import Any

import polars as pl
import sqlalchemy as sa

from openslopeone.building.new_events import Bookmark, LastRead, saved_rows
from openslopeone.building.pair_tables import rows_of_items
from openslopeone.building.rows import category_rows, counted_rows, pair_rows, trend_rows
from openslopeone.catalogue.descriptions import read_descriptions
from openslopeone.database import bulk
from openslopeone.database.connection import transaction
from openslopeone.database.fetch import read_frame
from openslopeone.history.source import newest_time
from openslopeone.model.arrays import Array
from openslopeone.model.constants import Scoring
from openslopeone.model.learn import unsold
from openslopeone.model.learn.hot import item_trends
from openslopeone.model.ratings import Ratings, positions
from openslopeone.model.variants import find_variants, new_variants
from openslopeone.model.weights import HotWeights, Neighbors, Tally, Together, Trends
from openslopeone.schema import tables
from openslopeone.schema.learned_pairs import read_pairs, read_table
from openslopeone.schema.state import State, read_constants
from openslopeone.training import TrainingData, refreshed


def refresh_items(
    connection: sa.Connection,
    state: State,
    ratings: Ratings,
    events: pl.DataFrame,
    bookmark: Bookmark,
    last: LastRead | None = None,
) -> None:
    """Rewrite the trends that have changed, and give new items rows, in one transaction.

    After a `last` read, the ratings and events are only those of the people with new events.
    """
    layout, model = state.layout, state.require_model()
    described, stored = (
        read_descriptions(connection, layout),
        read_table(connection, layout, tables.trends),
    )
    variants, categories = (
        read_table(connection, layout, tables.variants),
        category_rows(layout, described),
    )
    added = new_variants(variants, find_variants(described, ratings), stored["item_id"])
    if last:
        described = described.join(last.votes.select("item_id"), "item_id", "full", coalesce=True)
    data = TrainingData.of(
        ratings, events, described, layout.meaning, model.user_limit, variants.vstack(added)
    )
    item_ids = data.item_ids
    known = item_ids.to_frame().join(stored, "item_id", "left", maintain_order="left")
    learned = known["learned"].fill_null(False).to_numpy()

    row, scoring = (
        connection.execute(tables.scoring.select()).one(),
        read_constants(connection, Scoring),
    )
    hot, earlier = HotWeights(**json.loads(row.hot)), last.tally(item_ids) if last else None
    trends, tally = item_trends(data.log, scoring, hot, earlier)
    known_until = row.newest_at if last else None
    newest = max(known_until or 0, data.newest_at or 0)
    constants: dict[str, Any] = {
        "newest_at": newest_time(connection, layout, newest or None, known_until)
    }
    if last and tally:  # what is bought again, and what is a charge, wait for the next build
        counted, charges = _counted_on(known, data, tally), json.loads(row.findings)["charges"]
        charges = item_ids.is_in(charges).to_numpy()
        constants["data_end"] = max(row.data_end, min(newest, bookmark.time))
    else:
        repeats, charges = data.repeats(), data.charges
        counted, constants = counted_rows(data, repeats), constants | repeats.scoring._asdict()
    rewritten = {
        tables.category_index: (read_table(connection, layout, tables.category_index), categories)
    }
    if tally and row.last_read:
        place, votes = saved_rows(data, tally, bookmark)
        rewritten[tables.votes] = (
            last.votes if last else read_table(connection, layout, tables.votes),
            votes,
        )
        constants["last_read"] = json.dumps(place)

    # An item that is still unsold keeps what it borrowed from its kin, until it is described anew.
    is_changed = known["description_hash"] != data.description_hashes
    changed = is_changed.fill_null(False).to_numpy() & ~learned
    outdated = {
        table: read_pairs(connection, layout, table, item_ids.filter(changed), weights=False)
        for table in (tables.neighbors, tables.together)
        if changed.any()
    }
    kept = (known[name].fill_null(0).to_numpy() * ~(learned | changed) for name in Trends._fields)
    fresh = refreshed(trends, Trends(*kept), counted["people"].to_numpy() > 0, charges)
    new_pairs: dict[sa.Table, Neighbors | Together] = {}
    if (waiting := _without_rows(connection, data, learned) | changed).any():
        kin = unsold.find_kin(data.features, learned, fresh.trend, waiting)
        fresh = unsold.borrow_trends(kin, fresh)
        sources = item_ids.gather(kin.sources)
        (first, second, _, *weights), together = (
            rows_of_items(connection, layout, table, sources, item_ids)
            for table in (tables.neighbors, tables.together)
        )
        new_pairs[tables.neighbors] = unsold.borrow_neighbors(
            kin, Neighbors(first, second, *weights)
        )
        new_pairs[tables.together] = unsold.borrow_together(kin, Together(*together))
    if outdated or any(len(rows.first) for rows in new_pairs.values()):
        constants["pairs_changed_at"] = time.time()

    rewritten[tables.trends] = stored, trend_rows(data, fresh, counted, learned, known["family"])
    with transaction(connection):
        for table, (old, new) in rewritten.items():
            bulk.rewrite(connection, table, old, new)
        bulk.store(connection, tables.variants, added)
        connection.execute(tables.model.update().values(refreshed_at=time.time()))
        connection.execute(tables.scoring.update().values(constants))
        for table, pairs in outdated.items():  # its own rows, and those that its kin gave it
            bulk.delete(connection, table, pairs)
            bulk.delete(connection, table, pairs.select(item_id2="item_id1", item_id1="item_id2"))
        for table, columns in new_pairs.items():
            for frame in pair_rows(table, item_ids, columns, bulk.ROWS_AT_ONCE):
                bulk.delete(connection, table, frame.select("item_id1", "item_id2"))  # in any tier
                bulk.store(connection, table, frame)


def _counted_on(known: pl.DataFrame, data: TrainingData, tally: Tally) -> pl.DataFrame:
    """As `counted_rows`, from the stored rows and the new events."""
    first_at = pl.Series(data.first_at, nan_to_null=True).cast(pl.Int64, strict=False)
    return known.select(
        "again_factor",
        "again_interval",
        first_at=pl.when(pl.col("people") > 0).then("first_at").otherwise(first_at),
        people=pl.max_horizontal("people", pl.Series(tally.counts[:, 0]).round().cast(pl.Int64)),
    )


def _without_rows(connection: sa.Connection, data: TrainingData, learned: Array) -> Array:
    """For each item, whether it is described, was unsold at the build, and has no rows yet."""
    described: Array = data.described & ~learned
    if not described.any():
        return described
    trends, neighbors = tables.trends.c, tables.neighbors.c
    placed = sa.select(trends.item_id).where(
        ~trends.learned, sa.exists().where(neighbors.item_id1 == trends.item_id)
    )
    placed_ids = read_frame(connection, placed, {"item_id": data.item_ids.dtype})["item_id"]
    waiting: Array = described & (positions(data.item_ids, placed_ids) < 0)
    return waiting
