"""Updates the pair sums by exact differences for the users who changed, and then the trends."""

import time
from itertools import tee
from math import inf

import numpy as np
import polars as pl
import sqlalchemy as sa

from openslopeone import limits
from openslopeone.building.new_events import Bookmark, LastRead, can_resume
from openslopeone.building.pair_tables import PairTables, stored_pairs
from openslopeone.building.planning import (
    check_not_rewritten,
    check_not_vanished,
    outgrown,
    recent_peak,
)
from openslopeone.building.refresh_items import refresh_items
from openslopeone.building.withdraw import ADDING
from openslopeone.database import bulk
from openslopeone.database.connection import transaction
from openslopeone.history.erase import erase_old_lists
from openslopeone.history.pack import (
    fetch_packed,
    fetch_ratings,
    unpack,
)
from openslopeone.history.read_events import read_for_training
from openslopeone.history.summary import weighed
from openslopeone.installing import prepare_for_build
from openslopeone.model.kernel import starting_compiler
from openslopeone.model.pairs import blocks, most_pairs
from openslopeone.results import RefreshReport
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.sizes import Sizes
from openslopeone.schema.state import Model
from openslopeone.schema.store import Store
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
        if sizes.ratings < min(model.ratings, peak.ratings - limits.ORDINARY_LOSS):
            check_not_vanished(peak, sizes)
        check_not_rewritten(connection, state, ratings)
        counts = sizes._asdict() | _peak_columns(model, peak)
        most = limits.MAX_AUTOMATIC_PAIRS if state.pairs_automatic and model.has_all_pairs else inf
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
