"""Connections and retries, and the one boundary at which driver errors become ours."""

import logging
import os
import random
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Self, TypeVar
from weakref import WeakSet

import sqlalchemy as sa

from openslopeone.config import Settings
from openslopeone.database.address import create_engine, describe
from openslopeone.database.dialects import dialect_of
from openslopeone.database.driver import CONFLICTS, error_code, is_read_only, timed_out, translate
from openslopeone.errors import BuildError, ConfigError, DatabaseUnavailableError, InputError

T = TypeVar("T")
ATTEMPTS = 5
log = logging.getLogger("openslopeone")

LONGEST_WAIT = 5  # seconds; a slower connection is waiting for the network, and holds no lock
POLARS_WAIT = 2  # seconds, for a task that takes a millisecond

sqlite_engines: WeakSet[sa.Engine] = WeakSet()
_had_polars: set[int] = set()  # the processes that had imported it when they forked
_forking = threading.RLock()
_connecting: set[int] = set()  # threads


class Database:
    """A source of connections. They are in autocommit, so an idle one never holds up a swap."""

    def __init__(self, engine: sa.Engine, read_timeout: int, *, owned: bool) -> None:
        if engine.driver not in ("pymysql", "pysqlite"):
            raise ConfigError("The engine must use mysql+pymysql:// or sqlite://.")
        self.engine = engine
        self.name = describe(engine.url)
        self._owned, self._read_timeout = owned, read_timeout
        self._process = os.getpid()
        if engine.driver == "pysqlite":
            sqlite_engines.add(self.engine)

    @classmethod
    def open(cls, settings: Settings, given: object = None) -> Self:
        """Use the caller's own Engine if that is what was `given`, or else make one."""
        if isinstance(given, sa.Engine):
            return cls(given, settings.read_timeout, owned=False)
        return cls(create_engine(settings), settings.read_timeout, owned=True)

    def close(self) -> None:
        if self._owned:
            self.engine.dispose(close=self._process == os.getpid())

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """A pooled connection, for short work."""
        with self._translating(), self._for_short_work() as connection:
            yield connection

    @contextmanager
    def session(self, *, uses_polars: bool = True) -> Iterator[sa.Connection]:
        """A connection for long work, such as a build or an import. It has no time limit."""
        if uses_polars:
            check_polars_can_run()
        with self._translating(), self._checked_out(None) as connection:
            dialect = dialect_of(connection)
            dialect.check_server_version(connection)
            with dialect.long_session(connection):
                yield connection

    @contextmanager
    def joined(self, connection: object) -> Iterator[sa.Connection]:
        """The caller's own connection, once it is known to lead here. It is never committed."""
        if not isinstance(connection, sa.Connection) or connection.closed:
            raise InputError(
                "`connection` must be an open SQLAlchemy Connection. "
                "With a Session, pass session.connection()."
            )
        with self._translating():
            if connection.engine.driver != self.engine.driver or not (
                connection.engine.pool is self.engine.pool
                or dialect_of(connection).leads_to(connection, self.engine.url)
            ):
                raise ConfigError(
                    f"`connection` must lead to {self.name} through {self.engine.driver}, but "
                    "has another database or driver. Leave it out to write on one of our own."
                )
            dialect_of(connection).check_encoding(connection)
            yield connection

    def retrying(self, work: Callable[[sa.Connection], T], *, repeatable: bool = True) -> T:
        """Run short work, and again if the server undid or refused it for a passing reason.

        After a dropped connection it may have been committed, so it runs again only if it is
        `repeatable`. It never does after a timeout, which would multiply the wait.
        """
        with self._translating():
            for attempt in range(1, ATTEMPTS + 1):
                try:
                    with self._for_short_work() as connection:
                        return work(connection)
                except sa.exc.DBAPIError as error:
                    dropped = error.connection_invalidated and not timed_out(error)
                    refused = error_code(error) in CONFLICTS or is_read_only(error)
                    if not (refused or (dropped and repeatable)) or attempt == ATTEMPTS:
                        raise
                time.sleep(random.uniform(0, 0.05 * attempt))
        raise AssertionError("the last attempt returns or raises")

    @contextmanager
    def _for_short_work(self) -> Iterator[sa.Connection]:
        with (
            self._checked_out(self._read_timeout) as connection,
            dialect_of(connection).short_session(connection),
        ):
            yield connection

    @contextmanager
    def _checked_out(self, timeout: int | None) -> Iterator[sa.Connection]:
        if self._process != os.getpid():  # after a fork, the pooled sockets are the parent's
            self.engine.dispose(close=False)
            self._process = os.getpid()
        with delaying_forks():
            connection = self.engine.connect()
        with connection, dialect_of(connection).time_limit(connection, timeout):
            try:
                if not self._owned:
                    _borrow(connection)
                yield connection
            except sa.exc.DBAPIError as error:
                if is_read_only(error):  # after a failover, only new connections reach the primary
                    connection.invalidate()
                    self.close()
                raise

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            raise translate(error, self.name) from error.orig
        except sa.exc.TimeoutError:
            raise DatabaseUnavailableError(f"Every connection to {self.name} is busy.") from None
        except sa.exc.PendingRollbackError:  # a statement on a connection that was lost earlier
            raise DatabaseUnavailableError(
                f"Cannot reach {self.name}: the connection was lost. Try again on a new one."
            ) from None


def _borrow(connection: sa.Connection) -> None:
    """Make a connection of the caller's engine like ours, until it returns to the pool."""
    try:
        connection.execution_options(isolation_level="AUTOCOMMIT")
    except connection.dialect.loaded_dbapi.Error as error:  # which SQLAlchemy leaves unwrapped
        connection.invalidate()
        raise sa.exc.OperationalError(None, None, error, connection_invalidated=True) from error
    dialect_of(connection).check_borrowed(connection)


def transaction(connection: sa.Connection) -> AbstractContextManager[None]:
    """Commit the block's statements together, or none. In a transaction, it joins that one."""
    return dialect_of(connection).transaction(connection)


def retry_ddl_until_unlocked(
    connection: sa.Connection, change: Callable[[], object], timeout: int
) -> None:
    """Run DDL on live tables. Readers queue behind DDL that waits, so it waits a second a time."""
    deadline = time.monotonic() + timeout
    with dialect_of(connection).brief_lock_waits(connection):
        while True:
            try:
                change()
                return
            except sa.exc.DBAPIError as error:
                if error_code(error) not in CONFLICTS:
                    raise
            if time.monotonic() >= deadline:
                raise BuildError(
                    f"Gave up after {timeout} s: a transaction left open elsewhere holds one of "
                    "our tables. End it, or raise `lock_timeout`, and run this again."
                )
            log.info("Waiting for an open transaction to release the tables.")
            time.sleep(1)


@contextmanager
def delaying_forks() -> Iterator[None]:
    """For opening a connection, which takes locks in OpenSSL that a child would never see freed."""
    with _forking:
        _connecting.add(threading.get_ident())
    try:
        yield
    finally:
        _connecting.discard(threading.get_ident())


def can_run_polars() -> bool:
    """Its threads do not survive a fork. A child would wait for them for ever, lock in hand."""
    return not _had_polars - {os.getpid()} or _polars_answers(os.getpid())


@cache
def _polars_answers(_process: int) -> bool:
    """The parent may only have imported it. Nothing says so, but giving it a task will tell."""
    task = sys.modules["polars"].LazyFrame({"key": [1, 2]}).group_by("key").len().collect
    thread = threading.Thread(target=task, daemon=True)
    thread.start()
    thread.join(POLARS_WAIT)
    return not thread.is_alive()


def check_polars_can_run() -> None:
    if not can_run_polars():
        raise BuildError(
            "This process was forked from one that had used Polars, as a build or an import does, "
            "so it can serve lists and store ratings but not do this. Do it in a new process, or "
            "keep builds and imports out of the process that forks."
        )


def _before_fork() -> None:
    _forking.acquire()
    deadline = time.monotonic() + LONGEST_WAIT
    while _connecting - {threading.get_ident()} and time.monotonic() < deadline:
        time.sleep(0.001)
    # A child that inherits an open SQLite file believes that it holds the parent's locks on it.
    # The parent could then delete the write-ahead log under it, and the child's writes with it.
    for engine in list(sqlite_engines):
        if Path(engine.url.database or "").is_file():  # one in memory would be lost
            engine.dispose()
    if "polars" in sys.modules:
        _had_polars.add(os.getpid())


def _in_child() -> None:
    _connecting.clear()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_forking.release, after_in_child=_in_child
    )
