"""Brings the pair sums up to date, by exact differences for the users whose ratings changed."""

import time

import polars as pl
import sqlalchemy as sa

from openslopeone.builders.blocks import KEYS, PairTables
from openslopeone.builders.planning import check_not_vanished
from openslopeone.model.pairs import blocks, most_pairs
from openslopeone.results import UNIT, Id, RefreshReport
from openslopeone.storage.bulk import inserts, send
from openslopeone.storage.database import run, transaction
from openslopeone.storage.frames import read_frame, wanted_pairs
from openslopeone.storage.layout import Layout
from openslopeone.storage.loading import delete
from openslopeone.storage.shadow import sweep
from openslopeone.storage.snapshot import fetch_packed, packed_frame, unpack
from openslopeone.storage.source import packed_sql, ratings_sql, table_sql, usable_sql, user_sql
from openslopeone.storage.state import Model, State
from openslopeone.storage.writes import on_conflict

BLOCK_ROWS = 250_000
ORDINARY_LOSS = 100  # so few ratings can vanish from a small site without being an accident


def refresh(connection: sa.Connection, state: State) -> RefreshReport:
    """`connection` holds the build lock."""
    started, layout, model = time.perf_counter(), state.layout, state.built()
    changed = pl.concat(
        fetch_packed(
            connection,
            layout,
            "SELECT fresh.user_id, fresh.times, fresh.ratings "
            f"FROM ({packed_sql(layout, ratings_sql(layout), str(model.user_limit))}) fresh "
            "LEFT JOIN oso_built_ratings built ON built.user_id = fresh.user_id "
            "WHERE built.user_id IS NULL OR built.times <> fresh.times "
            "OR built.ratings <> fresh.ratings",
        )
    )
    gone = read_frame(
        connection,
        "SELECT user_id FROM oso_built_ratings WHERE user_id NOT IN "
        f"(SELECT {user_sql(layout)} FROM {table_sql(layout)} "
        f"WHERE {' AND '.join(usable_sql(layout)) or '1 = 1'})",
        {"user_id": changed["user_id"].dtype},
    )
    users = pl.concat([changed["user_id"], gone["user_id"]]).unique()
    changed = changed.join(gone, on="user_id", how="anti")
    before = _as_built(connection, layout, users.to_list())
    if (lost := _count(before) - _count(changed)) > ORDINARY_LOSS:
        check_not_vanished(model, model.ratings - lost)
    rows = _replace_users(connection, layout, model, before, changed)
    return RefreshReport(len(users), rows, round(time.perf_counter() - started, 3))


def withdraw(connection: sa.Connection, state: State, user: Id) -> None:
    """Take one user out of the sums and out of our copy of the ratings. Needs the lock."""
    sweep(connection)  # a killed build's tables hold a copy too
    before = _as_built(connection, state.layout, [state.layout.user(user)])
    if state.model and len(before):
        _replace_users(connection, state.layout, state.model, before, before.clear())


def _as_built(connection: sa.Connection, layout: Layout, users: list[Id]) -> pl.DataFrame:
    frames = [packed_frame(layout, [])]
    for at in range(0, len(users), 500):
        ids = {f"u{place}": user for place, user in enumerate(users[at : at + 500])}
        listed = ", :".join(ids)
        sql = f"SELECT user_id, times, ratings FROM oso_built_ratings WHERE user_id IN (:{listed})"
        frames += fetch_packed(connection, layout, sql, **ids)
    return pl.concat(frames)


def _count(packed: pl.DataFrame) -> int:
    return int(packed.drop_nulls()["times"].sum())


def _replace_users(
    connection: sa.Connection, layout: Layout, model: Model, old: pl.DataFrame, new: pl.DataFrame
) -> int:
    """In one transaction, so the sums always match our copy of the ratings."""
    ratings, withdrawn = unpack(layout, [old, new]), len(old.drop_nulls())
    only = None
    if not model.has_all_pairs:
        only = wanted_pairs(connection, "oso_neighbors", ratings.item_ids)
    tables = PairTables.of(ratings, model.has_bipolar, only)
    adding = {"times": "times + {}", "rating": "ROUND(rating + {}, 4)"}
    seen = ratings.by_user.data / UNIT
    rows = 0
    with transaction(connection):
        for block in blocks(most_pairs(ratings), BLOCK_ROWS):
            for table, changes in tables.rows(block, withdrawn):
                tail = on_conflict(layout.server, ", ".join(KEYS[table]), adding)
                send(connection, inserts(layout.server, table, changes, tail))
                fewer = changes.filter(pl.col("times") < 0).select("item_id1", "item_id2")
                delete(connection, table, fewer, "AND times = 0")
                rows += len(changes)
        delete(connection, "oso_built_ratings", old.select("user_id"))
        send(connection, inserts(layout.server, "oso_built_ratings", new))
        run(
            connection,
            "UPDATE oso_model SET refreshed_at = :now, ratings = :ratings, users = :users, "
            "lowest = :lowest, highest = :highest",
            now=time.time(),
            ratings=model.ratings - _count(old) + _count(new),
            users=model.users - withdrawn + len(new.drop_nulls()),
            lowest=float(seen.min(initial=model.lowest)),
            highest=float(seen.max(initial=model.highest)),
        )
    return rows
