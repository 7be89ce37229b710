"""The default builder: threads of this process sum the pairs."""

from collections.abc import Generator
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial

import polars as pl
import sqlalchemy as sa

from openslopeone.building.builders.interface import PairPlan
from openslopeone.building.pair_tables import PairTables
from openslopeone.building.workspace import Workspace
from openslopeone.history.pack import fetch_ratings
from openslopeone.model.kernel import in_threads
from openslopeone.model.spread import Spread, locally
from openslopeone.options import Builder
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.values import Scale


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

    def spreading(self) -> AbstractContextManager[Spread]:
        return nullcontext(locally)

    def write_pairs(self, workspace: Workspace, plan: PairPlan) -> Generator[int]:
        pairs = PairTables(plan.ratings, workspace.state.bipolar, plan.only)
        with workspace.writers() as write:
            for rows, statements in in_threads(
                partial(pairs.statements, workspace.shadows), plan.blocks
            ):
                write(statements)
                yield rows
