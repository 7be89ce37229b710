"""Brings the tables to this release's schema."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from alembic import command, context, op
from alembic.config import Config

from openslopeone.database.connection import retry_ddl_until_unlocked
from openslopeone.database.dialects import dialect_of
from openslopeone.database.driver import shipped_folder
from openslopeone.errors import SchemaError
from openslopeone.schema.state import SCHEMA_VERSION, check_version, read_version

# Alembic keeps its connection in globals, so another thread's DDL would go to this database.
_alembic = threading.Lock()


def upgrade(connection: sa.Connection, timeout: int) -> None:
    """Run the migrations that this database has not had."""
    version = read_version(connection)
    if version is not None and version >= SCHEMA_VERSION:
        check_version(version)
        return
    dialect_of(connection).prepare_database(connection)
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(shipped_folder("migrations")).replace("%", "%%"))
    with _alembics_globals():
        try:
            retry_ddl_until_unlocked(connection, lambda: command.upgrade(config, "head"), timeout)
        except ValueError as error:  # how a revision, which imports nothing of ours, refuses
            raise SchemaError(str(error)) from error


@contextmanager
def _alembics_globals() -> Iterator[None]:
    """Put them back afterwards, as the caller may be in an Alembic migration of their own."""
    with _alembic:
        found = {module: dict(vars(module)) for module in (context, op)}
        try:
            yield
        finally:
            for module, names in found.items():
                vars(module).update(names)
