"""Sharing out a pass over the ratings, as tasks that each take a run of items."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

from openslopeone.model.arrays import Array
from openslopeone.model.kernel import in_threads
from openslopeone.model.pairs import blocks

R = TypeVar("R")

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


def even_runs(costs: Array) -> list[range]:
    """Runs of items that cost about the same."""
    return blocks(costs, int(costs.sum()) // TASKS + 1)
