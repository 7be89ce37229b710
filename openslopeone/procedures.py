"""The text of every stored procedure, filled in for one database."""

from functools import lru_cache

import sqlalchemy as sa

from openslopeone import limits
from openslopeone.config import Settings
from openslopeone.database.dialects.mysql import renames_sql
from openslopeone.database.lock import LOCK_NAME
from openslopeone.history.erase import ROWS_AT_ONCE
from openslopeone.history.select import packed_sql, ratings_sql
from openslopeone.model.constants import ITEM_DAMPING, USER_DAMPING
from openslopeone.queries.named_procedures import named_procedures
from openslopeone.queries.standalone import allowing_for_variants, list_procedures
from openslopeone.results import Procedures
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.routines import check_layout_sql, may_call_any, outdated
from openslopeone.schema.runs import KEPT_RUNS
from openslopeone.schema.shadow import PROCEDURE_TOKEN, SHADOW_NAME, Shadows
from openslopeone.schema.templates import fill

BUILD_STEPS = (
    "oso_drop_shadows",
    "oso_copy_ratings",
    "oso_pack_ratings",
    "oso_sum_pairs",
    "oso_build",
)


def all_procedures(connection: sa.Connection, layout: Layout) -> dict[str, str]:
    listing = allowing_for_variants(connection, layout)
    return (
        build_procedures(connection, layout) | list_procedures(listing) | named_procedures(listing)
    )


def procedures_state(connection: sa.Connection, layout: Layout) -> Procedures | None:
    if not layout.dialect.has_procedures:
        return None
    if not outdated(connection, all_procedures(connection, layout)):
        return "current"
    return "missing or outdated" if may_call_any(connection) else None


def build_procedures(connection: sa.Connection, layout: Layout) -> dict[str, str]:
    """The procedure that builds, and its steps, by name."""
    shadows, dialect = Shadows(layout, PROCEDURE_TOKEN), layout.dialect
    copied = f"SELECT * FROM {shadows.name(tables.copied_ratings)}"
    parts = {
        "lock": LOCK_NAME,
        "lock_timeout": Settings().lock_timeout,
        "kept_runs": KEPT_RUNS,
        "check_lock": fill("parts/check_lock", lock=LOCK_NAME),
        "check_layout": check_layout_sql(layout),
        "shadow_pattern": SHADOW_NAME,
        "most_pairs": limits.MAX_AUTOMATIC_PAIRS,
        "half_life": limits.HALF_LIFE_OF_PEAK,
        "least_share": limits.LEAST_SHARE_LEFT,
        "ordinary_loss": limits.ORDINARY_LOSS,
        "max_rating": limits.MAX_RATING,
        "accepted_range": fill(
            "parts/accepted_range",
            fewest_ratings=limits.FEWEST_FOR_STRAYS,
            most_strays=f"{limits.MOST_STRAYS}e0",
            narrowest=limits.NARROWEST_SCALE,
        ),
        "user_damping": f"{USER_DAMPING}e0",
        "item_damping": f"{ITEM_DAMPING}e0",
        "values": layout.values,
        "is_opinion": layout.meaning.is_opinion,
        "user_type": dialect.id_type_sql(layout.user_ids),
        "item_type": dialect.id_type_sql(layout.item_ids),
        # Temporary tables in memory give a text id its full width.
        "batch_rows": 20_000 if layout.item_ids == "integer" else 4_000,
        "ratings": ratings_sql(layout),
        "packed": packed_sql(layout, copied, "oso_user_limit"),
        "create_shadows": _create_shadows_sql(layout, connection.dialect),
        "retire_previous": ",\n".join(
            "IF(EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() "
            "AND table_name = '{0}'), '{0} TO {1}', NULL)".format(*shadows.retired(table))
            for table in tables.PREVIOUS.values()
        ),
        "renames": renames_sql(shadows.renames(tables.SUMMED, keeping=True)),
        "keep": layout.tracking.keep,
        "rows_at_once": ROWS_AT_ONCE,
    }
    return {name: fill(f"procedures/{name}", **parts) for name in BUILD_STEPS}


@lru_cache(maxsize=10)
def _create_shadows_sql(layout: Layout, dialect: sa.Dialect) -> str:
    shadows = map(Shadows(layout, PROCEDURE_TOKEN).table, tables.SUMMED)
    creations = (sa.schema.CreateTable(table).compile(dialect=dialect) for table in shadows)
    return "\n".join(f"{str(each).strip()};" for each in creations)
