"""Tables that fill out of sight and then replace the live ones in one step."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from openslopeone.storage.database import run, server_of, transaction, without_stalling
from openslopeone.storage.lock import check_lock

PREFIX = "oso_tmp_"


class Shadows:
    """One run's tables. Their names are its own, so a killed run's last INSERT cannot reach them.

    The stored procedures use the token "call": they write only on the connection with the lock.
    """

    def __init__(self, token: str | None = None) -> None:
        self._prefix = f"{PREFIX}{token or secrets.token_hex(4)}_"

    def __getitem__(self, live: str) -> str:
        return self._prefix + live.removeprefix("oso_")

    def creation(self, table: sa.Table) -> sa.schema.CreateTable:
        """From the definition, since CREATE TABLE LIKE would copy an adopted MyISAM table."""
        return sa.schema.CreateTable(table.to_metadata(sa.MetaData(), name=self[table.name]))

    def renames(self, names: Iterable[str], live: Iterable[str]) -> list[tuple[str, str]]:
        retired = [(name, f"{self[name]}_old") for name in names if name in live]
        return retired + [(self[name], name) for name in names]

    def publish(self, connection: sa.Connection, names: Iterable[str], timeout: int) -> None:
        sqlite = server_of(connection) == "sqlite"
        renames = self.renames(names, sa.inspect(connection).get_table_names())

        def swap() -> None:
            check_lock(connection)
            if not sqlite:
                run(connection, rename_sql(renames))
                return
            run(connection, "PRAGMA legacy_alter_table = ON")  # views stay with the name
            try:
                with transaction(connection):
                    for old, new in renames:
                        run(connection, f"ALTER TABLE {old} RENAME TO {new}")
            finally:
                if not connection.invalidated:  # as it is after Ctrl-C
                    run(connection, "PRAGMA legacy_alter_table = OFF")

        if not sqlite:  # row estimates are stale after a load, and would mislead the planner
            run(connection, f"ANALYZE TABLE {', '.join(self[name] for name in names)}").all()
        without_stalling(connection, swap, timeout)


def rename_sql(renames: list[tuple[str, str]]) -> str:
    return "RENAME TABLE " + ",\n  ".join(f"{old} TO {new}" for old, new in renames)


@contextmanager
def shadowed(
    connection: sa.Connection, tables: Iterable[sa.Table], token: str | None = None
) -> Iterator[Shadows]:
    """Empty copies of `tables`, gone afterwards with whatever they replaced. Needs the lock."""
    sweep(connection)
    shadows = Shadows(token)
    try:
        for table in tables:
            connection.execute(shadows.creation(table))
        yield shadows
    except BaseException:
        with suppress(sa.exc.SQLAlchemyError):  # the next run sweeps what this one cannot
            check_lock(connection)  # without it, the tables may be another run's
            sweep(connection)
        raise
    sweep(connection)


def sweep(connection: sa.Connection) -> None:
    """Drop every shadow table, including those that a killed run left. Needs the lock."""
    for name in sa.inspect(connection).get_table_names():
        if name.startswith(PREFIX):
            sa.Table(name, sa.MetaData()).drop(connection)
