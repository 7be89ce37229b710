"""Brings the tables to this release's schema, and to the id types of a layout."""

import threading

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.operations import Operations

from openslopeone.errors import ConfigError
from openslopeone.results import IdType
from openslopeone.storage.database import run, server_of, transaction, without_stalling
from openslopeone.storage.files import folder
from openslopeone.storage.layout import Layout, is_integer
from openslopeone.storage.linking import columns_of, ids_of
from openslopeone.storage.shadow import shadowed, sweep
from openslopeone.storage.state import SCHEMA_VERSION, check_version, read_version
from openslopeone.storage.tables import MODEL, define, id_type

# Alembic keeps its connection in globals, so another thread's DDL would go to this database.
_alembic = threading.Lock()


def upgrade(connection: sa.Connection, timeout: int) -> None:
    version = read_version(connection)
    if version is not None and version >= SCHEMA_VERSION:
        check_version(version)
        return
    if server_of(connection) == "sqlite":
        run(connection, "PRAGMA journal_mode = WAL").all()  # or a build would lock readers out
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(folder("migrations")).replace("%", "%%"))
    with _alembic:
        without_stalling(connection, lambda: command.upgrade(config, "head"), timeout)


def store_layout(connection: sa.Connection, layout: Layout, timeout: int) -> None:
    """Record the layout, after giving every id column its type. Safe to run again."""
    sweep(connection)  # a run that was cut short after its swap leaves nothing else to redo
    wanted = {"user_id": layout.user_ids, "item_id": layout.item_ids}

    def mismatches(table: str) -> dict[str, IdType]:
        return {
            column.name: wanted[column.name]
            for column in columns_of(connection, table)
            if column.name in wanted and ids_of(column) != wanted[column.name]
        }

    kept = ["oso_items", "oso_item_categories"] + ["oso_user_ratings"] * layout.source.ours
    changes = {table: found for table in kept if (found := mismatches(table))}
    for table, columns in changes.items():
        for name in (name for name, ids in columns.items() if ids == "integer"):
            stored = run(connection, f"SELECT DISTINCT {name} FROM {table}").scalars().all()
            if not all(map(is_integer, stored)):
                raise ConfigError(f"{table} holds text ids, so they cannot become integers.")
    if mismatches("oso_built_ratings") or mismatches("oso_item_stats"):
        tables = define(layout)
        with shadowed(connection, [tables[name] for name in MODEL]) as empty:
            empty.publish(connection, MODEL, timeout)  # a model of other ids is of no use
    for table, columns in changes.items():
        _retype(connection, layout, table, columns, timeout)
    run(connection, "UPDATE oso_settings SET layout = :layout", layout=layout.to_json())


def _retype(
    connection: sa.Connection, layout: Layout, table: str, columns: dict[str, IdType], timeout: int
) -> None:
    def alter() -> None:
        if layout.server != "sqlite":
            changes = (
                f"MODIFY {n} {layout.id_sql_type(ids)} NOT NULL" for n, ids in columns.items()
            )
            run(connection, f"ALTER TABLE {table} {', '.join(changes)}")
            return
        operations = Operations(MigrationContext.configure(connection))
        rowless = {"sqlite_with_rowid": False}
        with (
            transaction(connection),
            operations.batch_alter_table(table, table_kwargs=rowless) as batch,
        ):
            for name, ids in columns.items():
                batch.alter_column(name, type_=id_type(ids))

    without_stalling(connection, alter, timeout)
