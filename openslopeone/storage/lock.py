"""The lock that lets one build, refresh or migration run at a time, and the record of each run."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import filelock
import sqlalchemy as sa

from openslopeone.errors import BuildError, BuildRunningError, DatabaseError, OpenSlopeOneError
from openslopeone.results import Run
from openslopeone.storage.database import Database, error_text, run, server_of

# Named locks are server-wide, and their names are 64 characters at most.
LOCK_NAME = "CONCAT('oso_', SHA2(DATABASE(), 224))"
KEPT_RUNS = 10  # of each kind


@contextmanager
def locked(database: Database, wait: int = 0) -> Iterator[sa.Connection]:
    """A session that holds the lock, so that no statement of its own can outlive the lock."""
    with database.session() as connection:
        if server_of(connection) == "sqlite":
            with _file_lock(connection, wait):
                yield connection
            return
        if not run(connection, f"SELECT GET_LOCK({LOCK_NAME}, :wait)", wait=wait).scalar():
            raise _busy(connection)
        try:
            yield connection
        finally:
            # Closing frees it too, but the next build could ask before the server notices.
            with suppress(sa.exc.SQLAlchemyError):
                run(connection, f"DO RELEASE_LOCK({LOCK_NAME})")


def check_lock(connection: sa.Connection) -> None:
    mine = f"SELECT IS_USED_LOCK({LOCK_NAME}) = CONNECTION_ID()"
    if server_of(connection) != "sqlite" and not run(connection, mine).scalar():
        raise BuildError("The build lost its lock, so nothing was published. Run it again.")


@contextmanager
def recorded(database: Database, connection: sa.Connection, kind: str) -> Iterator[None]:
    """Keep a row in oso_builds for this run. Call it under the lock."""
    run(connection, "UPDATE oso_builds SET outcome = 'interrupted' WHERE outcome = 'running'")
    run(
        connection,
        "DELETE FROM oso_builds WHERE kind = :kind AND id NOT IN (SELECT id FROM (SELECT id "
        "FROM oso_builds WHERE kind = :kind ORDER BY id DESC LIMIT :others) kept)",
        kind=kind,
        others=KEPT_RUNS - 1,
    )
    row = run(
        connection,
        "INSERT INTO oso_builds (kind, holder, started_at, outcome) "
        "VALUES (:kind, :holder, :now, 'running')",
        kind=kind,
        holder=f"process {os.getpid()} on {socket.gethostname()}"[:255],
        now=time.time(),
    ).lastrowid

    def finish(on: sa.Connection, error: str | None) -> None:
        run(
            on,
            "UPDATE oso_builds SET finished_at = :now, outcome = :outcome, error = :error "
            "WHERE id = :id",
            now=time.time(),
            outcome="ok" if error is None else "failed",
            error=error and error[:1000],
            id=row,
        )

    try:
        yield
    except BaseException as error:
        cause = error_text(error) if isinstance(error, sa.exc.DBAPIError) else str(error)
        cause = cause or type(error).__name__
        with suppress(sa.exc.SQLAlchemyError, OpenSlopeOneError):
            if connection.invalidated:
                database.retrying(lambda fresh: finish(fresh, cause))
            else:
                finish(connection, cause)
        raise
    finish(connection, None)


def read_runs(connection: sa.Connection) -> tuple[Run, ...]:
    """Newest first. A run that was killed could not say so, but its lock is free."""
    held = _is_held(connection)
    rows = run(connection, "SELECT * FROM oso_builds ORDER BY id DESC").all()
    return tuple(
        Run(
            row.kind,
            row.holder,
            moment(row.started_at),
            row.finished_at and moment(row.finished_at),
            "interrupted" if row.outcome == "running" and not held else row.outcome,
            row.error,
        )
        for row in rows
    )


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)


def _is_held(connection: sa.Connection) -> bool:
    if server_of(connection) != "sqlite":
        return run(connection, f"SELECT IS_USED_LOCK({LOCK_NAME})").scalar() is not None
    if not run(connection, "SELECT 1 FROM oso_builds WHERE outcome = 'running'").first():
        return False  # asking takes the lock for an instant, so ask only when it matters
    try:
        with _file_lock(connection, 0):
            return False
    except BuildRunningError:
        return True


@contextmanager
def _file_lock(connection: sa.Connection, wait: int) -> Iterator[None]:
    path = run(connection, "SELECT file FROM pragma_database_list WHERE name = 'main'").scalar()
    if not path:  # in memory, with one connection
        yield
        return
    lock = filelock.FileLock(f"{path}.lock")
    try:
        lock.acquire(timeout=wait)
    except filelock.Timeout:
        raise _busy(connection) from None
    except OSError as error:
        raise DatabaseError(f"Cannot lock {lock.lock_file}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def _busy(connection: sa.Connection) -> BuildRunningError:
    holder = "a migration, or a run that is just starting"
    with suppress(sa.exc.DBAPIError):  # the first migration may not have made the table yet
        running = "SELECT * FROM oso_builds WHERE outcome = 'running' ORDER BY id DESC"
        if row := run(connection, running).first():
            holder = f"the {row.kind} by {row.holder}, since {moment(row.started_at):%F %T} UTC"
    if server_of(connection) != "sqlite":
        holder += f" (connection {run(connection, f'SELECT IS_USED_LOCK({LOCK_NAME})').scalar()})"
    return BuildRunningError(f"Another build is running: the lock is held by {holder}.")
