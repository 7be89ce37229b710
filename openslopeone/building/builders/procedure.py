"""The builder that has the server copy the ratings and sum the pairs, in stored procedures."""

from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext

import polars as pl
import sqlalchemy as sa

from openslopeone.building.builders.interface import PairPlan
from openslopeone.building.rows import pair_rows
from openslopeone.building.workspace import Workspace
from openslopeone.database.bulk import ROWS_AT_ONCE, send
from openslopeone.database.driver import run
from openslopeone.errors import BuildError
from openslopeone.history.pack import fetch_packed
from openslopeone.history.select import packed_sql
from openslopeone.limits import MAX_COUNT
from openslopeone.model.spread import Spread, locally
from openslopeone.options import Builder
from openslopeone.procedures import build_procedures
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.routines import outdated
from openslopeone.schema.shadow import PROCEDURE_TOKEN
from openslopeone.values import Scale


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

    def spreading(self) -> AbstractContextManager[Spread]:
        return nullcontext(locally)

    def write_pairs(self, workspace: Workspace, plan: PairPlan) -> Generator[int]:
        if plan.only is not None:
            for frame in pair_rows(
                tables.wanted_pairs, plan.ratings.item_ids, plan.only.nonzero(), ROWS_AT_ONCE
            ):
                send(workspace.connection, workspace.inserts(tables.wanted_pairs, frame))
        arguments = {"strongest": plan.only is not None, "bipolar": workspace.state.bipolar}
        run(workspace.connection, "CALL oso_sum_pairs(:strongest, :bipolar, NULL)", **arguments)
        summed = workspace.shadows.table(tables.slope_one)
        yield workspace.connection.execute(
            sa.select(sa.func.count()).select_from(summed)
        ).scalar_one()
