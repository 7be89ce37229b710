"""Sharing out a pass over the ratings, as tasks that each take a run of items."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol, TypeVar

from openslopeone.model.arrays import Array
from openslopeone.model.kernel import in_threads
from openslopeone.model.pairs import blocks

R = TypeVar("R")
S = TypeVar("S")

TASKS = 32  # per pass: enough to keep every thread busy to the end


class Spread(Protocol):
    """Gives `task(*shared, run)` for each of the runs, in order.

    A task is a module's function that changes none of its arguments, so it may run on another
    machine, and run again if that machine is lost.
    """

    def __call__(
        self, task: Callable[..., R], shared: tuple[Any, ...], runs: list[range]
    ) -> Iterable[R]: ...


def locally(task: Callable[..., R], shared: tuple[Any, ...], runs: list[range]) -> Iterable[R]:
    """The `Spread` that uses this process's threads."""
    return in_threads(lambda run: task(*shared, run), runs)


class TrainingResources(NamedTuple):
    """What learning may use. None of it changes the result.

    `memory` bounds the bytes that a regression works in. Steps that do not depend on each other
    run `side_by_side` if that is set, so that the parts of one that use one core leave none idle.
    """

    memory: int = 512 * 2**20
    spread: Spread = locally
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
