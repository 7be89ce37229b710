"""The stored procedures that build, filled in for one database."""

import sqlalchemy as sa

from openslopeone.config import Settings
from openslopeone.errors import BuildError
from openslopeone.storage.files import fill
from openslopeone.storage.layout import Layout
from openslopeone.storage.lock import KEPT_RUNS, LOCK_NAME
from openslopeone.storage.routines import check_layout_sql, outdated
from openslopeone.storage.shadow import Shadows, rename_sql
from openslopeone.storage.source import packed_sql, ratings_sql
from openslopeone.storage.tables import SUMMED, define

TOKEN = "call"


def procedures(connection: sa.Connection, layout: Layout) -> dict[str, str]:
    shadows, tables = Shadows(TOKEN), define(layout)
    creations = (str(shadows.creation(tables[name]).compile(connection)) for name in SUMMED)
    parts = {
        "lock": LOCK_NAME,
        "lock_timeout": Settings().lock_timeout,
        "kept_runs": KEPT_RUNS,
        "check_lock": fill("parts/check_lock", lock=LOCK_NAME),
        "check_layout": check_layout_sql(layout),
        "values": layout.values,
        "user_type": layout.id_sql_type(layout.user_ids),
        "item_type": layout.id_sql_type(layout.item_ids),
        # In-memory temporary tables give a text id its full width.
        "batch_rows": 20_000 if layout.item_ids == "integer" else 4_000,
        "ratings": ratings_sql(layout),
        "packed": packed_sql(layout, "SELECT * FROM oso_tmp_call_ratings", "oso_user_limit"),
        "create_shadows": "\n".join(f"{sql.strip()};" for sql in creations),
        "rename": rename_sql(shadows.renames(SUMMED, SUMMED)),
    }
    names = ("oso_drop_shadows", "oso_copy_ratings", "oso_sum_pairs", "oso_build")
    return {name: fill(f"procedures/{name}", **parts) for name in names}


def check_installed(connection: sa.Connection, layout: Layout) -> None:
    if layout.server == "sqlite":
        raise BuildError("SQLite has no stored procedures. Use the python builder.")
    if outdated(connection, procedures(connection, layout)):
        raise BuildError(
            "The stored procedures are missing or out of date. Run `openslopeone migrate` as an "
            "account with CREATE ROUTINE and ALTER ROUTINE, or use the python builder."
        )
