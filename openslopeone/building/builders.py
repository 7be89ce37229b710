"""What a build needs from a builder, and the two that need no cluster."""

from collections.abc import Generator
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from typing import NamedTuple, Protocol

import polars as pl
import sqlalchemy as sa
from scipy.sparse import csr_array

from openslopeone.building.rows import PairTables, Workspace, pair_rows
from openslopeone.database.bulk import ROWS_PER_INSERT, send
from openslopeone.database.driver import run
from openslopeone.errors import BuildError
from openslopeone.history.read import fetch_packed, fetch_ratings
from openslopeone.history.select import packed_sql
from openslopeone.inputs import MAX_COUNT
from openslopeone.model.kernel import TaskRunner, in_threads, locally
from openslopeone.model.ratings import Ratings
from openslopeone.options import Builder
from openslopeone.procedures import build_procedures, outdated
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.shadow import PROCEDURE_TOKEN
from openslopeone.values import Scale


class PairPlan(NamedTuple):
    """The pairs to sum: all, or `only` some, in `blocks` of items that each fit in memory."""

    ratings: Ratings
    only: csr_array | None
    blocks: list[range]


class PairBuilder(Protocol):
    """A build calls these in order. `shadow_token` fixes the names of its shadow tables."""

    name: Builder
    shadow_token: str | None

    def check(self, connection: sa.Connection, layout: Layout) -> None:
        """Raise a BuildError if this builder cannot work on this database."""

    def copy_ratings(self, workspace: Workspace, accepted: Scale) -> Generator[pl.DataFrame]:
        """Give the ratings in this range, packed with times, and make them the copy for `refresh`.

        A second call replaces the copy that the first made.
        """

    def task_runner(self) -> AbstractContextManager[TaskRunner]:
        """The way to run the learning's passes over the ratings."""

    def write_pairs(self, workspace: Workspace, plan: PairPlan) -> Generator[int]:
        """Fill the shadows of the pair tables, yielding each block's number of pairs."""


class LocalBuilder:
    name: Builder = "python"
    shadow_token: str | None = None

    def check(self, connection: sa.Connection, layout: Layout) -> None:
        """It works on every database."""

    def copy_ratings(self, workspace: Workspace, accepted: Scale) -> Generator[pl.DataFrame]:
        connection, layout = workspace.connection, workspace.state.layout
        connection.execute(workspace.shadows.table(tables.built_ratings).delete())
        events, limit = workspace.events, workspace.state.max_user_ratings
        frames = fetch_ratings(connection, layout, events, accepted, limit)
        with closing(frames), workspace.writers() as write:
            # Without writers of its own, the connection must finish reading first.
            for frame in frames if layout.dialect.has_parallel_writers else list(frames):
                write(workspace.inserts(tables.built_ratings, frame.drop("clock")))
                yield frame

    def task_runner(self) -> AbstractContextManager[TaskRunner]:
        return nullcontext(locally)

    def write_pairs(self, workspace: Workspace, plan: PairPlan) -> Generator[int]:
        pairs = PairTables(plan.ratings, workspace.state.bipolar, plan.only)
        with workspace.writers() as write:
            for rows, statements in in_threads(
                partial(pairs.statements, workspace.shadows), plan.blocks
            ):
                write(statements)
                yield rows


class ProcedureBuilder:
    name: Builder = "procedure"
    shadow_token: str | None = PROCEDURE_TOKEN

    def check(self, connection: sa.Connection, layout: Layout) -> None:
        if not layout.dialect.has_procedures:
            raise BuildError("SQLite has no stored procedures. Use the python builder.")
        if outdated(connection, build_procedures(connection, layout)):
            raise BuildError(
                "The stored procedures are missing or out of date. Run `openslopeone migrate` as "
                "an account with CREATE ROUTINE and ALTER ROUTINE, or use the python builder."
            )

    def copy_ratings(self, workspace: Workspace, accepted: Scale) -> Generator[pl.DataFrame]:
        connection, state, name = workspace.connection, workspace.state, workspace.shadows.name
        copy, packed = name(tables.copied_ratings), name(tables.built_ratings)
        run(connection, f"DROP TABLE IF EXISTS {copy}, {name(tables.wanted_pairs)}")
        run(connection, f"DELETE FROM {packed}")
        run(connection, "CALL oso_copy_ratings()")
        arguments = {"limit": state.max_user_ratings, "low": accepted[0], "high": accepted[1]}
        run(connection, "CALL oso_pack_ratings(:limit, :low, :high)", **arguments)
        light = packed_sql(state.layout, f"SELECT * FROM {copy}", MAX_COUNT, timed=True)
        heavy = f"SELECT user_id, times, NULL, NULL FROM {packed} WHERE ratings IS NULL"
        return fetch_packed(connection, state.layout, sa.text(f"{light} UNION ALL {heavy}"))

    def task_runner(self) -> AbstractContextManager[TaskRunner]:
        return nullcontext(locally)

    def write_pairs(self, workspace: Workspace, plan: PairPlan) -> Generator[int]:
        if plan.only is not None:
            for frame in pair_rows(
                tables.wanted_pairs, plan.ratings.item_ids, plan.only.nonzero(), ROWS_PER_INSERT
            ):
                send(workspace.connection, workspace.inserts(tables.wanted_pairs, frame))
        arguments = {"strongest": plan.only is not None, "bipolar": workspace.state.bipolar}
        run(workspace.connection, "CALL oso_sum_pairs(:strongest, :bipolar, NULL)", **arguments)
        summed = workspace.shadows.table(tables.slope_one)
        yield workspace.connection.execute(
            sa.select(sa.func.count()).select_from(summed)
        ).scalar_one()
