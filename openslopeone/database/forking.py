"""What a process must do, and cannot do, around a fork."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from weakref import WeakSet

import sqlalchemy as sa

from openslopeone.errors import BuildError

LONGEST_WAIT = 5  # seconds; a slower connection is waiting for the network, and holds no lock
POLARS_WAIT = 2  # seconds, for a task that takes a millisecond

sqlite_engines: WeakSet[sa.Engine] = WeakSet()
_had_polars: set[int] = set()  # the processes that had imported it when they forked
_forking = threading.RLock()
_connecting: set[int] = set()  # threads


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
