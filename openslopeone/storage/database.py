"""Connections and transactions, and the one place where driver errors become ours."""

import logging
import os
import random
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal, TypeVar

import sqlalchemy as sa

from openslopeone.errors import BuildError, ConfigError, DatabaseError, DatabaseUnavailableError
from openslopeone.storage.address import STRICT, describe
from openslopeone.storage.forking import check_polars_can_run, sqlite_engines

T = TypeVar("T")
Rows = sa.CursorResult[*tuple[Any, ...]]
Server = Literal["mysql", "mariadb", "sqlite"]
log = logging.getLogger("openslopeone")

LOCK_WAIT, DEADLOCK, SIGNALLED = 1205, 1213, 1644
CONFLICTS = {LOCK_WAIT, DEADLOCK, 1020, 1412}
OUTAGES = {1040, 1053, 1152, 1203, 1317, 1927, 2002, 2003, 2006, 2013, 2055, 4031}
REMEDIES = {
    (1044, 1142, 1143, 1370): "Grant the account that right.",
    (1045, 1698): "Check the username and password.",
    (1049,): "Create the database, or correct its name.",
    (1665,): "The procedure needs binlog_format ROW or MIXED; the Python builder does not.",
}
# By its words, since it comes under many numbers. A quota gives SQLite its "disk I/O error".
NO_ROOM = re.compile("is full|disk full|no more room|no space left|error 28|disk I/O error", re.I)
ATTEMPTS = 5


class Database:
    """Every connection is in autocommit, so an idle one never holds up a table swap."""

    def __init__(self, engine: sa.Engine, *, owned: bool) -> None:
        if engine.driver not in ("pymysql", "pysqlite"):
            raise ConfigError("The engine must use mysql+pymysql:// or sqlite://.")
        self.engine = engine if owned else engine.execution_options(isolation_level="AUTOCOMMIT")
        self.name = describe(engine.url)
        self._owned = owned
        self._process = os.getpid()
        if engine.driver == "pysqlite":
            sqlite_engines.add(self.engine)

    def close(self) -> None:
        if self._owned:
            self.engine.dispose(close=self._process == os.getpid())

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        if self._process != os.getpid():  # forked: the pooled sockets are the parent's
            self.engine.dispose(close=False)
            self._process = os.getpid()
        try:
            with self.engine.connect() as connection:
                if not self._owned:
                    _borrow(connection)
                yield connection
        except sa.exc.DBAPIError as error:
            raise self._translate(error) from error.orig
        except sa.exc.TimeoutError:
            raise DatabaseUnavailableError(f"Every connection to {self.name} is busy.") from None

    @contextmanager
    def session(self) -> Iterator[sa.Connection]:
        """For long work. It leaves the pool, so its locks and session settings end with it."""
        check_polars_can_run()
        with self.connect() as connection:
            if server_of(connection) == "sqlite":
                yield connection
                return
            driver: Any = connection.connection.dbapi_connection
            connection.detach()
            # SQLAlchemy chose its quotes from the mode that it found on connecting.
            ansi = ",ANSI_QUOTES" * (connection.dialect.identifier_preparer.initial_quote == '"')
            try:
                run(
                    connection,
                    f"SET SESSION sql_mode = '{STRICT}{ansi}', sql_safe_updates = OFF, "
                    "group_concat_max_len = 1073741824, lock_wait_timeout = 60, "
                    "wait_timeout = 86400, net_write_timeout = 600",
                )
                yield connection
            finally:
                # After Ctrl-C, SQLAlchemy abandons it unclosed, and the traceback keeps it alive.
                if connection.invalidated and driver.open:
                    driver.close()

    def retrying(self, work: Callable[[sa.Connection], T]) -> T:
        """Run short work that is safe to repeat, again after a deadlock or a dropped connection."""
        for attempt in range(1, ATTEMPTS + 1):
            with self.connect() as connection:
                try:
                    return work(connection)
                except sa.exc.DBAPIError as error:
                    passing = error.connection_invalidated or error_code(error) in CONFLICTS
                    if not passing or attempt == ATTEMPTS:
                        raise
            time.sleep(random.uniform(0, 0.05 * attempt))
        raise AssertionError("the last attempt returns or raises")

    def _translate(self, error: sa.exc.DBAPIError) -> DatabaseError:
        code, cause = error_code(error), error_text(error)
        unopened = "unable to open database" in cause
        if error.connection_invalidated or code in OUTAGES or unopened:
            return DatabaseUnavailableError(
                f"Cannot reach {self.name}: {cause}. Check that it is up and the address is right."
            )
        if code in CONFLICTS:
            return DatabaseUnavailableError(f"{self.name} is too busy: {cause}. Try again.")
        remedy = next((text for codes, text in REMEDIES.items() if code in codes), "")
        if NO_ROOM.search(cause):
            remedy = "Free some disk space, or build with pairs=strongest."
        return DatabaseError(f"{self.name}: {cause}. {remedy}".rstrip())


def _borrow(connection: sa.Connection) -> None:
    """Check a connection from the caller's own engine."""
    driver: Any = connection.connection.dbapi_connection
    if server_of(connection) == "sqlite":
        connection.begin()  # a listener of theirs may send BEGIN, which nothing would commit
        driver.commit()
    elif driver.charset != "utf8mb4":
        raise ConfigError(
            f"The engine's character set, {driver.charset}, would mangle ids and titles. "
            "Give it charset=utf8mb4, or pass a URL instead."
        )


def server_of(connection: sa.Connection) -> Server:
    if connection.dialect.name == "sqlite":
        return "sqlite"
    return "mariadb" if getattr(connection.dialect, "is_mariadb", False) else "mysql"


def error_code(error: sa.exc.DBAPIError) -> int | None:
    """MySQL's number for the error. A locked SQLite file counts as a lock wait."""
    first = next(iter(getattr(error.orig, "args", ())), None)
    if first == "database is locked":
        return LOCK_WAIT
    return first if isinstance(first, int) else None


def error_text(error: sa.exc.DBAPIError) -> str:
    return str((getattr(error.orig, "args", None) or [error.orig])[-1]).rstrip(".")


def run(connection: sa.Connection, sql: str, /, **parameters: Any) -> Rows:
    return connection.execute(sa.text(sql), parameters)


@contextmanager
def transaction(connection: sa.Connection) -> Iterator[None]:
    """Begun by hand: connections are in autocommit, and SQLite's driver would let DDL escape."""
    run(connection, "BEGIN IMMEDIATE" if server_of(connection) == "sqlite" else "BEGIN")
    try:
        yield
        run(connection, "COMMIT")
    except BaseException:
        with suppress(sa.exc.SQLAlchemyError):  # a lost connection has rolled back already
            run(connection, "ROLLBACK")
        raise


def without_stalling(connection: sa.Connection, change: Callable[[], object], timeout: int) -> None:
    """Run DDL on live tables. Readers queue behind DDL that waits, so it waits a second a time."""
    deadline, on_server = time.monotonic() + timeout, server_of(connection) != "sqlite"
    if on_server:
        run(connection, "SET SESSION lock_wait_timeout = 1")
    while True:
        try:
            change()
            break
        except sa.exc.DBAPIError as error:
            if error_code(error) not in CONFLICTS:
                raise
        if time.monotonic() >= deadline:
            raise BuildError(
                f"Gave up after {timeout} s: a transaction left open elsewhere holds one of the "
                "oso_ tables. End it, or raise `lock_timeout`, and run this again."
            )
        log.info("Waiting for an open transaction to release the tables.")
        time.sleep(1)
    if on_server:
        run(connection, "SET SESSION lock_wait_timeout = 60")
