"""Tables that are filled out of sight, and then replace the live ones in one step."""

import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from openslopeone.database.connection import retry_ddl_until_unlocked
from openslopeone.database.dialects import dialect_of
from openslopeone.errors import BuildError
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout

PREFIX = f"{tables.PREFIX}tmp_"
PROCEDURE_TOKEN = "call"
SHADOW_NAME = f"^{PREFIX}([0-9a-f]{{8}}|{PROCEDURE_TOKEN})_[a-z0-9_]+$"


class Shadows:
    """The shadow tables of one run.

    Their names hold a random token, so that the last INSERT of a killed run cannot reach the
    tables of the next. The stored procedures need fixed names, and use `PROCEDURE_TOKEN`. That is
    safe as long as only the connection that holds the lock writes to them.
    """

    def __init__(self, layout: Layout, token: str | None = None) -> None:
        self.layout = layout
        self.has_fixed_names = token is not None
        self._prefix = f"{PREFIX}{token or secrets.token_hex(4)}_"

    def name(self, live: sa.TableClause) -> str:
        return self._prefix + live.name.removeprefix(tables.PREFIX)

    def table(self, live: sa.Table) -> sa.Table:
        """Made from the definition, as CREATE TABLE LIKE would copy an adopted MyISAM table."""
        return self.layout.concrete(live, self.name(live), sa.MetaData())

    def retired(self, table: sa.Table) -> tuple[str, str]:
        """A table's name, and the name under which it will be dropped."""
        return table.name, f"{self.name(table)}_old"

    def renames(self, live: Sequence[sa.Table], *, keeping: bool) -> list[tuple[str, str]]:
        """Each old name with its new one: shadows take the names of the live tables.

        Those retire, or with `keeping` become the previous model.
        """
        old = ((t.name, tables.PREVIOUS[t].name) if keeping else self.retired(t) for t in live)
        return [*old, *((self.name(table), table.name) for table in live)]

    def publish(
        self,
        connection: sa.Connection,
        live: Sequence[sa.Table],
        timeout: int,
        *,
        retiring: Iterable[sa.Table] = (),
        keeping: bool = False,
    ) -> None:
        """Swap the shadows in, and drop any of the tables that are `retiring` in the same step."""
        self.layout.dialect.analyze(connection, map(self.name, live))
        renames = [*map(self.retired, retiring), *self.renames(live, keeping=keeping)]
        _rename(connection, renames, timeout)

    def restore(self, connection: sa.Connection, live: Sequence[sa.Table], timeout: int) -> None:
        """Swap in what was kept of these tables."""
        existing = sa.inspect(connection).get_table_names()
        kept = [table for table in live if tables.PREVIOUS[table].name in existing]
        restored = ((tables.PREVIOUS[table].name, table.name) for table in kept)
        _rename(connection, [*map(self.retired, kept), *restored], timeout)


def _rename(connection: sa.Connection, renames: Sequence[tuple[str, str]], timeout: int) -> None:
    """Those of the tables that exist, waiting up to `timeout` seconds for open transactions."""
    existing = sa.inspect(connection).get_table_names()

    def swap() -> None:
        check_lock(connection)
        dialect_of(connection).rename_tables(connection, [r for r in renames if r[0] in existing])

    retry_ddl_until_unlocked(connection, swap, timeout)


@contextmanager
def shadowed(
    connection: sa.Connection, layout: Layout, live: Iterable[sa.Table], token: str | None = None
) -> Iterator[Shadows]:
    """Empty copies of the tables, dropped afterwards with any that they replaced.

    The connection must hold the build lock.
    """
    drop_shadows(connection)
    shadows = Shadows(layout, token)
    try:
        for table in live:
            shadows.table(table).create(connection)
        yield shadows
    except BaseException:
        with suppress(sa.exc.SQLAlchemyError):  # the next run drops what this one cannot
            check_lock(connection)  # without the lock, the tables may be another run's
            drop_shadows(connection)
        raise
    drop_shadows(connection)


def drop_shadows(connection: sa.Connection) -> None:
    """Drop every shadow table, including those that a killed run left. Needs the build lock."""
    for name in sa.inspect(connection).get_table_names():
        if re.match(SHADOW_NAME, name):
            sa.Table(name, sa.MetaData()).drop(connection)


def check_lock(connection: sa.Connection) -> None:
    if not dialect_of(connection).lock.is_mine(connection):
        raise BuildError("The build lost its lock, so nothing was published. Run it again.")
