"""One build, refresh or migration at a time, and the record of each run and its size."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, Self

import sqlalchemy as sa

from openslopeone.database.connection import Database
from openslopeone.database.dialects import dialect_of
from openslopeone.database.driver import error_text
from openslopeone.errors import BuildRunningError, OpenSlopeOneError
from openslopeone.inputs import HALF_LIFE_OF_PEAK, LEAST_SHARE_LEFT, ORDINARY_LOSS, as_datetime
from openslopeone.results import Mix, Run
from openslopeone.schema.state import Model
from openslopeone.schema.tables import runs

BUILD_WAIT_SECONDS = 600
KEPT_RUNS = 10  # of each kind
NEWEST_FIRST = sa.select(runs).order_by(runs.c.id.desc())
IS_RUNNING = runs.c.outcome == "running"


@contextmanager
def locked(
    database: Database, wait: int = 0, *, uses_polars: bool = True, is_build: bool = False
) -> Iterator[sa.Connection]:
    """A session that holds the build lock, after waiting up to `wait` seconds for it.

    A build waits for a refresh or an export, since it may not be tried again until tomorrow.
    """
    with database.session(uses_polars=uses_polars) as connection:
        with suppress(sa.exc.DBAPIError):  # the first migration may not have made the table yet
            others = NEWEST_FIRST.where(IS_RUNNING, runs.c.kind != "build")
            if is_build and connection.execute(others).all():
                wait = BUILD_WAIT_SECONDS
        with dialect_of(connection).lock.taken(connection, wait) as granted:
            if not granted:
                raise _busy(connection)
            yield connection


@contextmanager
def recorded(database: Database, connection: sa.Connection, kind: str) -> Iterator[None]:
    """Record the block as a run, with its outcome. The connection must hold the build lock."""
    connection.execute(sa.update(runs).where(IS_RUNNING).values(outcome="interrupted"))
    earlier = connection.scalars(NEWEST_FIRST.where(runs.c.kind == kind)).all()
    connection.execute(sa.delete(runs).where(runs.c.id.in_(earlier[KEPT_RUNS - 1 :])))
    holder = f"process {os.getpid()} on {socket.gethostname()}"[:255]
    start = {"kind": kind, "holder": holder, "started_at": time.time(), "outcome": "running"}
    this_run = sa.update(runs).where(
        runs.c.id == connection.execute(runs.insert(), start).lastrowid
    )

    def finish(on: sa.Connection, error: str | None) -> None:
        end = {"finished_at": time.time(), "outcome": "ok" if error is None else "failed"}
        on.execute(this_run.values(**end, error=error and error[:1000]))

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


def record_quality(connection: sa.Connection, mix: Mix | None) -> None:
    """Of the build that is running, whether or not it goes on to publish."""
    if mix:
        figures = {"ndcg": mix.ndcg, "trending_ndcg": mix.trending_ndcg}
        connection.execute(sa.update(runs).where(IS_RUNNING).values(figures))


def read_runs(connection: sa.Connection) -> tuple[Run, ...]:
    """Newest first. A run that was killed could not record that, but its lock is free."""
    # Asking takes SQLite's lock for an instant, so ask only when the answer matters.
    was_killed = _running(connection) and not dialect_of(connection).lock.holder(connection)
    return tuple(
        Run(
            row.kind,
            row.holder,
            as_datetime(row.started_at),
            row.finished_at and as_datetime(row.finished_at),
            "interrupted" if row.outcome == "running" and was_killed else row.outcome,
            row.error,
            row.ndcg,
            row.trending_ndcg,
        )
        for row in connection.execute(NEWEST_FIRST).all()
    )


def _running(connection: sa.Connection) -> str | None:
    """A description of the run that is recorded as in progress."""
    row = connection.execute(NEWEST_FIRST.where(IS_RUNNING)).first()
    if row is None:
        return None
    return f"the {row.kind} by {row.holder}, since {as_datetime(row.started_at):%F %T} UTC"


def _busy(connection: sa.Connection) -> BuildRunningError:
    holder = "a migration, or a run that is just starting"
    with suppress(sa.exc.DBAPIError):  # the first migration may not have made the table yet
        holder = _running(connection) or holder
    if through := dialect_of(connection).lock.holder(connection):
        holder += f" ({through})"
    return BuildRunningError(f"Another build is running: the lock is held by {holder}.")


class Sizes(NamedTuple):
    ratings: float
    users: float
    items: float

    @classmethod
    def peak(cls, model: Model | None) -> Self:
        """The largest recent sizes. A peak fades, so that a site may shrink slowly."""
        if model is None:
            return cls(0, 0, 0)
        left = cls.fading(model)
        return cls(
            max(model.ratings, model.peak_ratings * left),
            max(model.users, model.peak_users * left),
            max(model.items, model.peak_items * left),
        )

    @staticmethod
    def fading(model: Model) -> float:
        """The share of the model's recorded peaks that still counts."""
        return float(0.5 ** (max(0.0, time.time() - model.built_at) / HALF_LIFE_OF_PEAK))

    def loss_since(self, peak: Self) -> str | None:
        """How little is left, in words, if the loss is too large to be an ordinary one."""
        is_large = peak.ratings - self.ratings > ORDINARY_LOSS
        for noun, left, before in zip(self._fields, self, peak, strict=True):
            if (is_large and left < LEAST_SHARE_LEFT * before) or 2 * self.ratings < peak.ratings:
                return f"Only {left:,.0f} of the model's {before:,.0f} {noun} are left"
        return None
