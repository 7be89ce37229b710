"""Keeps the model current between builds: exact pair sums, trends, and newly added items."""

import json
import time
from itertools import tee
from math import inf
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from openslopeone import inputs
from openslopeone.building.forget import ADDING
from openslopeone.building.new_events import Bookmark, LastRead, can_resume, saved_rows
from openslopeone.building.planning import (
    check_not_rewritten,
    check_not_vanished,
    outgrown,
    recent_peak,
)
from openslopeone.building.rows import (
    PairTables,
    category_rows,
    counted_rows,
    pair_rows,
    rows_of_items,
    stored_pairs,
    trend_rows,
)
from openslopeone.catalogue.descriptions import read_descriptions
from openslopeone.database import bulk
from openslopeone.database.bulk import read_frame
from openslopeone.database.connection import transaction
from openslopeone.history.erase import erase_old_lists
from openslopeone.history.read import fetch_packed, fetch_ratings, read_for_training, unpack
from openslopeone.history.summary import weighed
from openslopeone.installing import prepare_for_build
from openslopeone.linking import newest_time
from openslopeone.model.arrays import Array, blocks
from openslopeone.model.constants import Scoring
from openslopeone.model.kernel import starting_compiler
from openslopeone.model.learn import unsold
from openslopeone.model.learn.hot import item_trends
from openslopeone.model.pairs import most_pairs
from openslopeone.model.ratings import Ratings, positions
from openslopeone.model.variants import find_variants, new_variants
from openslopeone.model.weights import HotWeights, Neighbors, Tally, Together, Trends
from openslopeone.results import RefreshReport
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.learned_pairs import read_pairs, read_table
from openslopeone.schema.runs import Sizes
from openslopeone.schema.state import Model, State, read_constants
from openslopeone.schema.store import Store
from openslopeone.training import TrainingData, refreshed
from openslopeone.values import UNIT

BLOCK_ROWS = 250_000


def refresh(store: Store) -> RefreshReport:
    with store.exclusive("refresh") as connection:
        state = prepare_for_build(connection, store.settings)
        started, layout, model = time.perf_counter(), state.layout, state.require_model()
        erase_old_lists(connection, layout)
        bookmark, limit = Bookmark.before_reading(connection), model.user_limit
        with starting_compiler():
            resumes = model.has_neighbors and can_resume(layout, model.ratings, model.pair_rows)
            last = LastRead.read(connection, layout) if resumes else None
            recent = last.events(connection, layout, bookmark, model.ratings) if last else None
            events = weighed(
                read_for_training(connection, layout) if recent is None else recent, layout.kinds
            )
            fresh, copy = tee(fetch_ratings(connection, layout, events, model.accepted, limit))
            ratings = unpack(layout, fresh)
        if recent is not None:
            active = recent["user"].drop_nulls().unique()
            rows = _replace_some(connection, layout, model, active, list(copy))
            events = events.filter(pl.col("time").fill_null(0) <= bookmark.time)
            refresh_items(connection, state, ratings, events, bookmark, last)
            return RefreshReport(len(active), rows, round(time.perf_counter() - started, 3))
        built = fetch_packed(connection, layout, tables.built_ratings.select())
        old, new = _differences(pl.concat(built), pl.concat(copy))
        sizes = Sizes(*ratings.sizes)
        heavy = new.filter(pl.col("ratings").is_null())["user_id"]
        peak = recent_peak(connection, model, heavy)
        if sizes.ratings < min(model.ratings, peak.ratings - inputs.ORDINARY_LOSS):
            check_not_vanished(peak, sizes)
        check_not_rewritten(connection, state, ratings)
        counts = sizes._asdict() | _peak_columns(model, peak)
        most = inputs.MAX_AUTOMATIC_PAIRS if state.pairs_automatic and model.has_all_pairs else inf
        rows = _replace_users(connection, layout, model, old, new, most, counts)
        if model.has_neighbors:
            refresh_items(connection, state, ratings, events, bookmark)
        users = pl.concat([old["user_id"], new["user_id"]]).n_unique()
        return RefreshReport(users, rows, round(time.perf_counter() - started, 3))


def _peak_columns(model: Model, peak: Sizes) -> dict[str, float]:
    """The model's peaks, raised to its last sizes, or lowered if a crawler was behind them."""
    fading = Sizes.fading(model)
    return {f"peak_{name}": size / fading for name, size in peak._asdict().items()}


def _replace_some(
    connection: sa.Connection,
    layout: Layout,
    model: Model,
    users: pl.Series,
    fresh: list[pl.DataFrame],
) -> int:
    """Bring these users' share of any pair sums up to date. A new crawler waits for the build."""
    if not (model.pair_rows or model.has_all_pairs):
        return 0
    now, copy = pl.concat(fresh), tables.built_ratings
    users = users.filter(~users.is_in(now.filter(pl.col("ratings").is_null())["user_id"].implode()))
    selects = (
        copy.select().where(copy.c.user_id.in_(users.slice(at, bulk.KEYS_AT_ONCE).to_list()))
        for at in range(0, len(users) + 1, bulk.KEYS_AT_ONCE)
    )
    built = pl.concat(frame for each in selects for frame in fetch_packed(connection, layout, each))
    return _replace_users(
        connection, layout, model, *_differences(built, now.drop_nulls("ratings")), inf, {}
    )


def _differences(built: pl.DataFrame, fresh: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The packed ratings of the users who have changed: as they were summed, and as they are."""
    now = fresh.drop("clock")
    # The same ratings may be packed in another order, or with zeros after the point. Mending that
    # is slow, so it comes second.
    plain = pl.col("ratings").str.replace_all(r"(\.\d*[1-9])0*\b|\.0*\b", "${1}")
    in_order = plain.str.extract_all("[^,]+,[^,]+").list.sort().list.join(",")
    for text in (pl.col("ratings"), in_order):
        row = pl.format("{} {} {}", "user_id", "times", text.fill_null(""))
        built, now = built.join(now, on=row, how="anti"), now.join(built, on=row, how="anti")
    return built, now


def _replace_users(
    connection: sa.Connection,
    layout: Layout,
    model: Model,
    old: pl.DataFrame,
    new: pl.DataFrame,
    most_rows: float,
    counts: dict[str, float],
) -> int:
    """Take `old` packed ratings out of the sums, put `new` ones in, and count the rows changed.

    It is one transaction, so the sums always match our copy of the ratings, and the model's row
    has the new `counts`.
    """
    ratings, withdrawn = unpack(layout, [old, new]), len(old.drop_nulls())
    only = None
    if not model.has_all_pairs:
        only = stored_pairs(connection, layout, tables.neighbors, ratings.item_ids)
    pairs = PairTables(ratings, model.has_bipolar, only, withdrawn)
    seen = ratings.by_user.data / UNIT
    bounds, rows = most_pairs(ratings) if only is None else np.diff(only.indptr), 0
    todo = blocks(bounds, BLOCK_ROWS) if model.has_all_pairs or model.pair_rows else []
    if bounds.sum() > most_rows and sum(len(next(pairs.rows(b))[1]) for b in todo) > most_rows:
        raise outgrown()
    pair_rows = model.pair_rows
    with transaction(connection):
        for block in todo:
            for table, changes in pairs.rows(block):
                changes = changes.filter((pl.col("times") != 0) | (pl.col("rating") != 0))
                tail = layout.dialect.on_conflict_sql(table, ADDING)
                affected = bulk.store(connection, table, changes, tail)
                fewer = changes.filter(pl.col("times") < 0).select("item_id1", "item_id2")
                gone = bulk.delete(connection, table, fewer, table.c.times == 0)
                if table is tables.slope_one:  # a server counts a changed row twice, a new one once
                    pair_rows += 2 * len(changes) - affected - gone
                rows += len(changes)
        bulk.delete(connection, tables.built_ratings, old.select("user_id"))
        bulk.store(connection, tables.built_ratings, new)
        connection.execute(
            tables.model.update().values(
                refreshed_at=time.time(),
                **counts,
                pair_rows=layout.dialect.count_after_upserts(tables.slope_one, pair_rows),
                lowest=float(seen.min(initial=model.lowest)),
                highest=float(seen.max(initial=model.highest)),
            )
        )
    return rows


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
    described = read_descriptions(connection, layout)
    stored = read_table(connection, layout, tables.trends)
    variants = read_table(connection, layout, tables.variants)
    categories = category_rows(layout, described)
    added = new_variants(variants, find_variants(described, ratings), stored["item_id"])
    if last:
        described = described.join(last.votes.select("item_id"), "item_id", "full", coalesce=True)
    data = TrainingData.of(
        ratings, events, described, layout.meaning, model.user_limit, variants.vstack(added)
    )
    item_ids = data.item_ids
    known = item_ids.to_frame().join(stored, "item_id", "left", maintain_order="left")
    learned = known["learned"].fill_null(False).to_numpy()

    row = connection.execute(tables.scoring.select()).one()
    scoring = read_constants(connection, Scoring)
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

    # An item that is still unsold keeps what it borrowed, until it is described anew.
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
        similar = unsold.find_similar(data.features, learned, fresh.trend, waiting)
        fresh = unsold.borrow_trends(similar, fresh)
        sources = item_ids.gather(similar.sources)
        (first, second, _, *weights), together = (
            rows_of_items(connection, layout, table, sources, item_ids)
            for table in (tables.neighbors, tables.together)
        )
        new_pairs[tables.neighbors] = unsold.borrow_neighbors(
            similar, Neighbors(first, second, *weights)
        )
        new_pairs[tables.together] = unsold.borrow_together(similar, Together(*together))
    if outdated or any(len(rows.first) for rows in new_pairs.values()):
        constants["pairs_changed_at"] = time.time()

    rewritten[tables.trends] = stored, trend_rows(data, fresh, counted, learned, known["family"])
    with transaction(connection):
        for table, (old, new) in rewritten.items():
            bulk.rewrite(connection, table, old, new)
        bulk.store(connection, tables.variants, added)
        connection.execute(tables.model.update().values(refreshed_at=time.time()))
        connection.execute(tables.scoring.update().values(constants))
        for table, pairs in outdated.items():  # the rows from it, and those to it
            bulk.delete(connection, table, pairs)
            bulk.delete(connection, table, pairs.select(item_id2="item_id1", item_id1="item_id2"))
        for table, columns in new_pairs.items():
            for frame in pair_rows(table, item_ids, columns, bulk.ROWS_PER_INSERT):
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
