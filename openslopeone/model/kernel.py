"""Compiling inner loops, and sharing their work out among threads or machines."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import numba
from filelock import BaseFileLock, FileLock
from numba.core.caching import FunctionCache

from openslopeone.model.arrays import Array, blocks

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")
S = TypeVar("S")

# The cores that this process may run on, unless the variable NUMBA_NUM_THREADS says otherwise.
THREADS = min(8, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]

TASKS = 32  # per pass: enough to keep every thread busy to the end


class SharedCache(FunctionCache):
    """Numba's cache on disk, used by one process at a time.

    Without the lock, two processes that compile for different types choose the same file name, and
    from then on the cache gives one type's code for the other's. Numba has no public way to change
    its cache, so pyproject.toml sets an upper bound on it.
    """

    def _index_key(self, *arguments: Any) -> Any:
        """Numba notices a change to a kernel's own file, but not to a helper in another."""
        return (*super()._index_key(*arguments), _digest_of_source())

    def load_overload(self, *arguments: Any) -> Any:
        with suppress(OSError), self._lock():
            return super().load_overload(*arguments)

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError), self._lock():
            super().save_overload(*arguments)

    def _lock(self) -> BaseFileLock:
        return FileLock(Path(self.cache_path, "kernels.lock"), timeout=60)


@cache
def _digest_of_source() -> str:
    """Of all that a kernel can call or read."""
    folder = Path(__file__).parent
    files = [*sorted(folder.rglob("*.py")), folder.parent / "values.py"]
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def kernel(function: F) -> F:
    """Compile on first use. Kernels release the GIL, so plain threads run them in parallel."""
    compiled: Any = numba.njit(nogil=True)(function)
    with suppress(RuntimeError):  # a service account may have no writable folder for the cache
        compiled._cache = SharedCache(function)
    return cast(F, compiled)


@contextmanager
def starting_compiler() -> Iterator[None]:
    """The first kernel takes a while to load, so load one while the block waits for a server."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(_nothing)
        yield


@kernel
def _nothing() -> None:
    pass


def in_threads(work: Callable[[T], R], tasks: Iterable[T], threads: int = THREADS) -> Iterator[R]:
    """Results in order. Unlike Executor.map it runs only `threads` tasks ahead of the consumer."""
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[R]] = deque()
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


class TaskRunner(Protocol):
    """Gives `task(*shared, run)` for each of the runs, in order.

    A task is a module's function that changes none of its arguments, so it may run on another
    machine, and run again if that machine is lost.
    """

    def __call__(
        self, task: Callable[..., R], shared: tuple[Any, ...], runs: list[range]
    ) -> Iterable[R]: ...


def locally(task: Callable[..., R], shared: tuple[Any, ...], runs: list[range]) -> Iterable[R]:
    """The `TaskRunner` that uses this process's threads."""
    return in_threads(lambda run: task(*shared, run), runs)


class TrainingResources(NamedTuple):
    """What learning may use. None of it changes the result.

    `memory` bounds the bytes that a regression works in. Steps that do not depend on each other
    run `side_by_side` if that is set, so that the parts of one that use one core leave none idle.
    """

    memory: int = 512 * 2**20
    run_tasks: TaskRunner = locally
    side_by_side: bool = False

    def both(self, one: Callable[[], R], other: Callable[[], S]) -> tuple[R, S]:
        if not self.side_by_side:
            return one(), other()
        with ThreadPoolExecutor(1) as pool:
            second = pool.submit(other)
            return one(), second.result()


def even_runs(costs: Array) -> list[range]:
    """Runs of items that cost about the same."""
    return blocks(costs, int(costs.sum()) // TASKS + 1)


def share(work: Callable[[range], None], costs: Array) -> None:
    """Run `work` in threads, on runs of rows that cost about the same."""
    for _ in in_threads(work, even_runs(costs)):
        pass
