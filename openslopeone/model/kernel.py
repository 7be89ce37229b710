"""Compiling inner loops, and running them on every core."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import BaseFileLock, FileLock
from numba.core.caching import FunctionCache

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")

# The cores that this process may run on, unless the variable NUMBA_NUM_THREADS says otherwise.
THREADS = min(8, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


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
