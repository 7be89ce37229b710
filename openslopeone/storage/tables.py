"""The tables as they are today. migrations/ gets a database here, and a test compares the two."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from openslopeone.results import MAX_CATEGORY_LENGTH, MAX_ID_LENGTH, MAX_TITLE_LENGTH, IdType
from openslopeone.storage.database import Server
from openslopeone.storage.layout import EXACT, Layout

# What a build replaces in one swap. The stored procedure alone leaves the learned ones.
SUMMED = ("oso_model", "oso_slope_one", "oso_bipolar", "oso_item_stats", "oso_built_ratings")
LEARNED = ("oso_neighbors", "oso_rating_neighbors")
MODEL = SUMMED + LEARNED


def id_type(ids: IdType) -> sa.types.TypeEngine[Any]:
    return sa.BigInteger() if ids == "integer" else sa.String(MAX_ID_LENGTH)


def table_options(server: Server, rowid: bool = False) -> dict[str, Any]:
    """Stated on every table, because servers' defaults differ."""
    if server == "sqlite":
        return {"sqlite_with_rowid": rowid}
    stated = {"engine": "InnoDB", "charset": "utf8mb4", "collate": EXACT[server]}
    return {f"{dialect}_{key}": value for key, value in stated.items() for dialect in EXACT}


def define(layout: Layout) -> dict[str, sa.Table]:
    metadata, sqlite = sa.MetaData(), layout.server == "sqlite"
    user, item = id_type(layout.user_ids), id_type(layout.item_ids)

    def table(name: str, *columns: sa.schema.SchemaItem, rowid: bool = False) -> None:
        sa.Table(name, metadata, *columns, **table_options(layout.server, rowid))

    def key(name: str, kind: Any) -> sa.Column[Any]:
        return sa.Column(name, kind, primary_key=True, autoincrement=False)

    def column(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
        return sa.Column(name, kind, nullable=False, **options)

    def pair() -> tuple[sa.Column[Any], sa.Column[Any]]:
        return key("item_id1", item), key("item_id2", item)

    def decimal(digits: int) -> sa.types.TypeEngine[Any]:
        # SQLite would store a DECIMAL 3.0 as an integer, and divide it as one.
        return sa.Double() if sqlite else sa.DECIMAL(digits, 4)

    table(
        "oso_user_ratings",
        key("user_id", user),
        key("item_id", item),
        column("rating", decimal(14)),
    )
    table(
        "oso_items",
        key("item_id", item),
        sa.Column("title", sa.String(MAX_TITLE_LENGTH)),
        column("hidden", sa.Boolean, server_default="0"),
        sa.UniqueConstraint("hidden", "item_id"),
    )
    table(
        "oso_item_categories", key("item_id", item), key("category", sa.String(MAX_CATEGORY_LENGTH))
    )
    table(
        "oso_settings",
        key("id", sa.Integer),
        sa.Column("layout", sa.Text),
        sa.Column("scale_low", sa.Double),
        sa.Column("scale_high", sa.Double),
        sa.Column("pairs", sa.String(16)),
        column("bipolar", sa.Boolean),
        column("exclude_top", sa.Integer),
        column("max_user_ratings", sa.Integer),
    )
    table(
        "oso_builds",
        sa.Column("id", sa.Integer if sqlite else sa.BigInteger, primary_key=True),
        column("kind", sa.String(16)),
        column("holder", sa.String(255)),
        column("started_at", sa.Double),
        sa.Column("finished_at", sa.Double),
        column("outcome", sa.String(16)),
        sa.Column("error", sa.Text),
        rowid=True,
    )

    table(
        "oso_model",
        key("id", sa.Integer),
        column("built_at", sa.Double),
        column("refreshed_at", sa.Double),
        column("built_values", sa.String(16)),
        column("has_all_pairs", sa.Boolean),
        column("has_bipolar", sa.Boolean),
        column("has_neighbors", sa.Boolean),
        column("user_limit", sa.Integer),
        *(column(name, sa.BigInteger) for name in ("ratings", "users", "items", "pair_rows")),
        *(column(name, sa.Double) for name in ("mean", "lowest", "highest")),
    )
    table("oso_slope_one", *pair(), column("times", sa.Integer), column("rating", decimal(18)))
    table(
        "oso_bipolar",
        *pair(),
        key("side", sa.SmallInteger),  # 1 where users liked both, -1 where they disliked both
        column("times", sa.Integer),
        column("rating", decimal(18)),
    )
    table(
        "oso_neighbors",
        *pair(),
        *(column(name, sa.Double) for name in ("slope", "intercept", "related")),
    )
    table("oso_rating_neighbors", *pair(), column("weight", sa.Double))
    table(
        "oso_item_stats",
        key("liked_rank", sa.Integer),  # so that filling a list reads only the first rows
        # Unique rather than indexed: SQLite's index names would collide with the shadow's.
        column("item_id", item, unique=True),
        column("times_rank", sa.Integer, unique=True),
        column("times", sa.Integer),
        column("liked", sa.Integer),
        column("baseline", sa.Double),
    )
    table(
        "oso_built_ratings",
        key("user_id", user),
        column("times", sa.Integer),
        sa.Column("ratings", sa.Text if sqlite else mysql.LONGBLOB),
        rowid=True,
    )
    return dict(metadata.tables)
