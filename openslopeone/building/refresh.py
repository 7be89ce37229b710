"""Updates the pair sums by exact differences for the users who changed, and then the trends."""

import time
from itertools import tee
from math import inf

import numpy as np
import polars as pl
import sqlalchemy as sa

from openslopeone import limits
from openslopeone.building.pair_tables import PairTables, stored_pairs
from openslopeone.building.planning import check_not_vanished, outgrown
from openslopeone.building.refresh_items import refresh_items
from openslopeone.building.training_data import TrainingData
from openslopeone.building.withdraw import ADDING
from openslopeone.database import bulk
from openslopeone.database.connection import transaction
from openslopeone.history.pack import (
    count_ratings,
    fetch_packed,
    fetch_ratings,
    unpack,
)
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
        fresh, copy = tee(fetch_ratings(connection, layout, model.accepted, model.user_limit))
        with starting_compiler():
            ratings = unpack(layout, fresh)
        old, new = _differences(connection, layout, list(copy))
        sizes = Sizes(*ratings.sizes)
        if sizes.ratings < min(model.ratings, Sizes.peak(model).ratings - limits.ORDINARY_LOSS):
            check_not_vanished(model, sizes)
        most = limits.MAX_AUTOMATIC_PAIRS if state.pairs_automatic and model.has_all_pairs else inf
        rows = _replace_users(connection, layout, model, old, new, most)
        if model.has_neighbors:
            data = TrainingData.read(connection, layout, ratings, model.user_limit)
            refresh_items(connection, layout, data)
        users = pl.concat([old["user_id"], new["user_id"]]).n_unique()
        return RefreshReport(users, rows, round(time.perf_counter() - started, 3))


def _differences(
    connection: sa.Connection, layout: Layout, fresh: list[pl.DataFrame]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The packed ratings of the users who have changed: as they were summed, and as they are."""
    built = pl.concat(fetch_packed(connection, layout, tables.built_ratings.select()))
    now = pl.concat(fresh).drop("clock")
    # The server may pack the same ratings in another order. Sorting is slow, so it comes second.
    in_order = pl.col("ratings").str.extract_all("[^,]+,[^,]+").list.sort().list.join(",")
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
) -> int:
    """Take `old` packed ratings out of the sums, put `new` ones in, and count the rows changed.

    It is one transaction, so the sums always match our copy of the ratings.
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
    with transaction(connection):
        for block in todo:
            for table, changes in pairs.rows(block):
                bulk.store(
                    connection, table, changes, layout.dialect.on_conflict_sql(table, ADDING)
                )
                fewer = changes.filter(pl.col("times") < 0).select("item_id1", "item_id2")
                bulk.delete(connection, table, fewer, table.c.times == 0)
                rows += len(changes)
        bulk.delete(connection, tables.built_ratings, old.select("user_id"))
        bulk.store(connection, tables.built_ratings, new)
        connection.execute(
            tables.model.update().values(
                refreshed_at=time.time(),
                ratings=model.ratings - count_ratings(old) + count_ratings(new),
                users=model.users - withdrawn + len(new.drop_nulls()),
                lowest=float(seen.min(initial=model.lowest)),
                highest=float(seen.max(initial=model.highest)),
            )
        )
    return rows
