"""One build: read the ratings once, learn, fill the shadow tables, and swap them in."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import get_args

import numpy as np
import polars as pl
import sqlalchemy as sa
from scipy.sparse import csr_array
from tqdm import tqdm

from openslopeone.builders import planning, procedure
from openslopeone.builders.blocks import PairTables
from openslopeone.builders.rows import item_rows, model_row, pair_rows
from openslopeone.config import Settings
from openslopeone.errors import InputError
from openslopeone.model.kernel import in_threads
from openslopeone.model.neighbors import learn_neighbors
from openslopeone.model.pairs import blocks
from openslopeone.model.rating_weights import learn_rating_weights
from openslopeone.model.ratings import Array, Ratings
from openslopeone.model.weights import Neighbors, RatingWeights
from openslopeone.results import Builder, BuildReport, Pairs
from openslopeone.storage.bulk import Send, inserts, send, writers
from openslopeone.storage.database import Database, run
from openslopeone.storage.frames import both_ways
from openslopeone.storage.shadow import Shadows, shadowed
from openslopeone.storage.snapshot import fetch_packed, unpack
from openslopeone.storage.source import packed_sql, ratings_sql, table_sql, usable_sql
from openslopeone.storage.state import State, record_settings
from openslopeone.storage.tables import MODEL, define

log = logging.getLogger("openslopeone")


def check_builder(builder: str, scheduler: str | None) -> None:
    if builder not in get_args(Builder):
        raise InputError(f"The builder must be one of {', '.join(get_args(Builder))}.")
    if (builder == "dask") != bool(scheduler):
        raise InputError("The dask builder needs a scheduler's address, and no other takes one.")


@dataclass
class Build:
    """`connection` holds the build lock."""

    database: Database
    connection: sa.Connection
    state: State
    settings: Settings
    builder: Builder
    force: bool
    scheduler: str | None
    progress: bool
    seconds: dict[str, float] = field(default_factory=dict)
    shadows: Shadows = field(init=False)

    def run(self) -> BuildReport:
        state, tables = self.state, define(self.state.layout)
        in_sql = self.builder == "procedure"
        planning.check_pairs(state)
        if in_sql:
            procedure.check_installed(self.connection, state.layout)
        token = procedure.TOKEN if in_sql else None
        with shadowed(self.connection, (tables[name] for name in MODEL), token) as self.shadows:
            with self._phase("read"):
                ratings, heavy = self._read()
                repeats, skipped = self._count_unused(ratings.by_user.nnz + sum(heavy))

            with self._phase("learn"):
                held = planning.held_bytes(ratings, state.bipolar)
                working = planning.working_bytes(self.settings.memory, held)
                portion = planning.block_rows(working, self.settings.connections)
                pairs, counts = planning.choose_pairs(state, ratings, portion)
                neighbors = learn_neighbors(ratings, state.layout.values, memory=working)
                weights = learn_rating_weights(ratings)
                only = None
                if counts is None:
                    only = both_ways(neighbors.first, neighbors.second, len(ratings.item_ids))
                    counts = np.diff(only.indptr)
                rows = int(counts.sum())
            self._announce(ratings, pairs, rows, len(neighbors.first) + len(weights.first))

            with self._phase("write"):
                self._write_learned(ratings, neighbors, weights, only, portion)
                self._write_pairs(ratings, only, counts, portion)
                model = model_row(state, ratings, pairs, rows)
                send(self.connection, self._inserts("oso_model", model))

            with self._phase("publish"):
                self.shadows.publish(self.connection, MODEL, self.settings.lock_timeout)
                record_settings(self.connection, replace(self.settings, pairs=pairs))

        users, items = ratings.by_user.shape
        sizes = (int(ratings.by_user.nnz), users, items, rows, len(neighbors.first))
        return BuildReport(self.builder, pairs, *sizes, repeats, skipped, len(heavy), self.seconds)

    def _read(self) -> tuple[Ratings, list[int]]:
        """The ratings, also copied for refresh, and the size of each user who was left out."""
        layout, limit = self.state.layout, self.state.max_user_ratings
        sql = packed_sql(layout, ratings_sql(layout), str(limit))
        if self.builder == "procedure":
            run(self.connection, "CALL oso_copy_ratings(:limit)", limit=limit)
            sql = f"SELECT user_id, times, ratings FROM {self.shadows['oso_built_ratings']}"
        frames, heavy, count, held = [], [], 0, 0
        for frame in fetch_packed(self.connection, layout, sql):
            frames.append(frame)
            heavy += frame.filter(pl.col("times") > limit)["times"].to_list()
            count += int(frame.drop_nulls()["times"].sum())
            held += int(frame.estimated_size())
            planning.working_bytes(self.settings.memory, held + count * 12)  # to refuse early
        if heavy:
            log.warning("Left out %d users with more than %d ratings each.", len(heavy), limit)
        if not self.force:
            planning.check_not_vanished(self.state.model, count)

        with self._writers() as write:

            def copied() -> Iterator[pl.DataFrame]:
                while frames:
                    frame = frames.pop(0)
                    if self.builder != "procedure":
                        write(self._inserts("oso_built_ratings", frame))
                    yield frame

            return unpack(layout, copied()), heavy

    def _count_unused(self, kept: int) -> tuple[int, int]:
        """How many of the source's rows were repeats, and how many unusable."""
        layout = self.state.layout
        usable = " AND ".join(usable_sql(layout))
        if not usable:
            return 0, 0
        sql = f"SELECT COUNT(*), COUNT(CASE WHEN {usable} THEN 1 END) FROM {table_sql(layout)}"
        total, good = run(self.connection, sql).one()
        return 0 if layout.source.unique else max(0, good - kept), total - good

    def _announce(self, ratings: Ratings, pairs: Pairs, rows: int, learned: int) -> None:
        most = rows * (2 if self.state.bipolar else 1) + learned
        log.info(
            "%s pairs=%s: writing %s rows of oso_slope_one, about %s MB of disk in all.",
            "Using" if self.state.pairs else "Chose",
            pairs,
            f"{rows:,}",
            f"{planning.disk_bytes(ratings, most) // planning.MB + 1:,}",
        )

    def _write_learned(
        self,
        ratings: Ratings,
        neighbors: Neighbors,
        weights: RatingWeights,
        only: csr_array | None,
        portion: int,
    ) -> None:
        rows = partial(pair_rows, ratings.item_ids, portion)
        tables: dict[str, Iterable[pl.DataFrame]] = {
            "oso_item_stats": [item_rows(ratings, self.state.layout.values, weights.baseline)],
            "oso_neighbors": rows(**neighbors._asdict()),
            "oso_rating_neighbors": rows(weights.first, weights.second, weight=weights.weight),
        }
        if only is not None and self.builder == "procedure":
            tables["oso_wanted"] = rows(*only.nonzero())
        with self._writers() as write:
            for table, frames in tables.items():
                for frame in frames:
                    write(self._inserts(table, frame))

    def _write_pairs(
        self, ratings: Ratings, only: csr_array | None, counts: Array, portion: int
    ) -> None:
        state, todo = self.state, blocks(counts, portion)
        if self.builder == "procedure":
            call = "CALL oso_sum_pairs(:strongest, :bipolar)"
            run(self.connection, call, strongest=only is not None, bipolar=state.bipolar)
            return
        hidden = None if self.progress else True  # None shows it on a terminal only
        with tqdm(total=len(todo), desc="pairs", unit="block", leave=False, disable=hidden) as bar:
            if self.builder == "dask":
                from openslopeone.builders.cluster import Job, write_on_cluster

                url = self.database.engine.url.render_as_string(hide_password=False)
                address = replace(self.settings, url=url, api_key=None)
                job = Job(address, state.layout, self.shadows, state.bipolar, only is not None)
                for _ in write_on_cluster(str(self.scheduler), job, todo):
                    bar.update()
                return
            tables = PairTables.of(ratings, state.bipolar, only)
            with self._writers() as write:
                for statements in in_threads(
                    lambda block: tables.statements(state.layout.server, self.shadows, block), todo
                ):
                    write(statements)
                    bar.update()

    def _inserts(self, table: str, frame: pl.DataFrame) -> list[str]:
        return list(inserts(self.state.layout.server, self.shadows[table], frame))

    @contextmanager
    def _writers(self) -> Iterator[Send]:
        # The procedure's tables have fixed names, so only the lock's connection may write them.
        count = 0 if self.builder == "procedure" else self.settings.connections
        with writers(self.database, self.connection, count) as write:
            yield write

    @contextmanager
    def _phase(self, name: str) -> Iterator[None]:
        log.debug("Build phase: %s", name)
        started = time.perf_counter()
        yield
        self.seconds[name] = round(time.perf_counter() - started, 3)
