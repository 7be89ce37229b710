"""Create the tables, and adopt those of the original OpenSlopeOne.

DDL does not roll back on MySQL, so every step can run again.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0001"
down_revision = None


def upgrade() -> None:
    connection = op.get_bind()
    sqlite = connection.dialect.name == "sqlite"
    for name, (keys, required, others) in _tables(sqlite).items():
        options: dict[str, Any] = {"sqlite_with_rowid": name in ("oso_builds", "oso_built_ratings")}
        if not sqlite:
            mariadb = getattr(connection.dialect, "is_mariadb", False)
            exact = "utf8mb4_nopad_bin" if mariadb else "utf8mb4_0900_bin"
            stated = {"engine": "InnoDB", "charset": "utf8mb4", "collate": exact}
            options = {f"{connection.dialect.name}_{key}": value for key, value in stated.items()}
        counted = name == "oso_builds"
        op.create_table(
            name,
            *(sa.Column(*key, primary_key=True, autoincrement=counted) for key in keys.items()),
            *(sa.Column(*column, nullable=False) for column in required.items()),
            *others,
            if_not_exists=True,
            **options,
        )

    if not connection.scalar(sa.text("SELECT COUNT(*) FROM oso_settings")):
        op.execute(
            "INSERT INTO oso_settings (id, bipolar, exclude_top, max_user_ratings) "
            "VALUES (1, 0, 0, 5000)"
        )
    if not sqlite:
        _adopt(connection)


def _adopt(connection: sa.Connection) -> None:
    """The original's ratings are MyISAM with no key, so a user may have rated an item twice.

    An invisible row number says which rating is the later. A unique key would lose the other,
    and make the site's next repeated INSERT fail. Its oso_slope_one stays until the first build.
    """
    inspector = sa.inspect(connection)
    changes = []
    if not inspector.get_pk_constraint("oso_user_ratings")["constrained_columns"]:
        changes.append("ADD COLUMN oso_row BIGINT NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY")
    if "InnoDB" not in inspector.get_table_options("oso_user_ratings").values():
        changes.append("ENGINE = InnoDB, ROW_FORMAT = DYNAMIC")
    if changes:
        op.execute(f"ALTER TABLE oso_user_ratings {', '.join(changes)}")
    if not inspector.get_pk_constraint("oso_slope_one")["constrained_columns"]:
        op.execute("UPDATE oso_settings SET pairs = 'all'")


def _tables(sqlite: bool) -> dict[str, tuple[dict[str, Any], dict[str, Any], list[Any]]]:
    """For each table: its key, its NOT NULL columns, and the rest."""
    big, whole, real, flag = sa.BigInteger, sa.Integer, sa.Double, sa.Boolean
    word = sa.String(16)
    pair = {"item_id1": big, "item_id2": big}
    sums: dict[str, Any] = {"times": whole, "rating": real if sqlite else sa.DECIMAL(18, 4)}
    return {
        "oso_user_ratings": (
            {"user_id": big, "item_id": big},
            {"rating": real if sqlite else sa.DECIMAL(14, 4)},
            [],
        ),
        "oso_items": (
            {"item_id": big},
            {},
            [
                sa.Column("title", sa.String(1000)),
                sa.Column("hidden", flag, nullable=False, server_default="0"),
                sa.UniqueConstraint("hidden", "item_id"),
            ],
        ),
        "oso_item_categories": ({"item_id": big, "category": sa.String(255)}, {}, []),
        "oso_settings": (
            {"id": whole},
            {"bipolar": flag, "exclude_top": whole, "max_user_ratings": whole},
            [
                sa.Column("layout", sa.Text),
                sa.Column("scale_low", real),
                sa.Column("scale_high", real),
                sa.Column("pairs", word),
            ],
        ),
        "oso_builds": (
            {"id": whole if sqlite else big},
            {"kind": word, "holder": sa.String(255), "started_at": real, "outcome": word},
            [sa.Column("finished_at", real), sa.Column("error", sa.Text)],
        ),
        "oso_model": (
            {"id": whole},
            {"built_at": real, "refreshed_at": real, "built_values": word}
            | dict.fromkeys(("has_all_pairs", "has_bipolar", "has_neighbors"), flag)
            | {"user_limit": whole}
            | dict.fromkeys(("ratings", "users", "items", "pair_rows"), big)
            | dict.fromkeys(("mean", "lowest", "highest"), real),
            [],
        ),
        "oso_slope_one": (pair, sums, []),
        "oso_bipolar": (pair | {"side": sa.SmallInteger}, sums, []),
        "oso_neighbors": (pair, {"slope": real, "intercept": real, "related": real}, []),
        "oso_rating_neighbors": (pair, {"weight": real}, []),
        "oso_item_stats": (
            {"liked_rank": whole},
            {"item_id": big, "times_rank": whole, "times": whole, "liked": whole, "baseline": real},
            [sa.UniqueConstraint("item_id"), sa.UniqueConstraint("times_rank")],
        ),
        "oso_built_ratings": (
            {"user_id": big},
            {"times": whole},
            [sa.Column("ratings", sa.Text if sqlite else mysql.LONGBLOB)],
        ),
    }
