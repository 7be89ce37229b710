"""What follows what: counts of the pairs of items that come close together in a history."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.constants import Scoring
from openslopeone.model.kernel import TaskRunner, even_runs, kernel
from openslopeone.model.ratings import Ratings, chunks
from openslopeone.model.scorer import dislikes
from openslopeone.model.selection import empty_slots, fill_slots, rows_from_runs

LARGEST_GROUP = 255  # more actions at one instant are an import, which says nothing of order
SHRINKAGE = 5  # actions added to an item's count, so that one coincidence proves little
LEAST_WEIGHT = 0.1  # a pair whose gap would weigh less than this is not counted
LEAST_REACH = 3  # but pairs this many positions apart always are
WHOLE = 2**12  # weights are multiples of 1 / WHOLE, so their sums are exact in any order


class Sequences:
    """Every user's actions that are later than `since`, in order and without dislikes.

    `counts` holds each item's number of them. A group is the actions of one user at one instant.
    """

    def __init__(self, ratings: Ratings, scoring: Scoring, since: float = -np.inf) -> None:
        matrix = ratings.by_user
        # Beside each item is the size of its group. A size of 0 stands between two users.
        length = matrix.nnz + matrix.shape[0] + 1
        sequence, sizes = np.zeros(length, np.uint32), np.zeros(length, np.uint8)
        self.counts = np.zeros(matrix.shape[1], np.int64)
        end = 1
        for place, users, items in chunks(matrix):
            clock, liked = ratings.clock(place), ~dislikes(matrix.data[place], scoring)
            kept = np.flatnonzero(liked & (clock > since))
            kept = kept[np.lexsort((clock[kept], users[kept]))]
            out = sequence, sizes, self.counts
            end = _append(users[kept], items[kept], clock[kept], end, out)
        starts = np.concatenate(([0], np.cumsum(self.counts)))
        groups = np.empty(starts[-1], np.uint32 if length < 2**32 else np.int64)
        _index_groups(sequence, sizes, starts[:-1].copy(), groups)
        self._arrays = sequence, sizes, starts, groups

    def following(self, decay: float, limits: Array, run_tasks: TaskRunner) -> csr_array:
        """Row i holds the `limits[i]` items that most often come after i.

        A pair with g actions between them counts decay ** g. The sum is divided by the root of
        each item's count. A pair within a group counts its mean over every order of the group.
        """
        reach = max(LEAST_REACH, int(np.log(LEAST_WEIGHT) / np.log(decay)))
        size = np.arange(1, LARGEST_GROUP + 1)
        mean = (1 - decay**size) / (1 - decay) / size
        within = (1 - mean) / (1 - decay) / np.maximum(size - 1, 1)
        tables = decay ** np.arange(reach), mean, within
        scale = 1 / np.sqrt(self.counts + SHRINKAGE)
        limits = limits * (self.counts > 0)
        shared = self._arrays, tables, scale, limits
        return rows_from_runs(limits, run_tasks(_following_run, shared, even_runs(self.counts)))


def items_per_instant(ratings: Ratings) -> float:
    """The mean size of a group of one user's actions at one instant, of those that have a time."""
    timed = instants = 0
    for place, users, _ in chunks(ratings.by_user):
        clock = ratings.clock(place)
        pairs = np.column_stack([users, clock])[clock > -np.inf]
        timed, instants = timed + len(pairs), instants + pl.DataFrame(pairs).n_unique()
    return timed / max(1, instants)


def _following_run(
    sequences: tuple[Array, Array, Array, Array],
    tables: tuple[Array, Array, Array],
    scale: Array,
    limits: Array,
    run: range,
) -> tuple[Array, Array, Array]:
    out = empty_slots(limits[run.start : run.stop])
    _following(sequences, run.start, run.stop, tables, scale, out)
    return out


@kernel
def _append(
    users: Array, items: Array, clock: Array, end: int, out: tuple[Array, Array, Array]
) -> int:
    """Write whole users' sorted actions from `end` on, and return where the next user starts."""
    sequence, sizes, counts = out
    first = 0
    for at in range(len(users)):
        ends_user = at + 1 == len(users) or users[at + 1] != users[at]
        if ends_user or clock[at + 1] != clock[at]:
            size = at + 1 - first
            if size <= LARGEST_GROUP:
                for item in items[first : at + 1]:
                    sequence[end], sizes[end] = item, size
                    counts[item] += 1
                    end += 1
            first = at + 1
            end += ends_user
    return end


@kernel
def _index_groups(items: Array, sizes: Array, free: Array, groups: Array) -> None:
    """For each item in turn, list where the groups that hold it start."""
    start = 0
    while start < len(sizes):
        for item in items[start : start + sizes[start]]:
            groups[free[item]] = start
            free[item] += 1
        start += max(1, int(sizes[start]))


@kernel
def _following(
    sequences: tuple[Array, Array, Array, Array],
    start: int,
    stop: int,
    tables: tuple[Array, Array, Array],
    scale: Array,
    out: tuple[Array, Array, Array],
) -> None:
    items, sizes, group_starts, groups = sequences
    by_gap, mean, within = tables
    sums, scores = np.zeros(len(scale), np.int64), np.empty(len(scale), np.float64)
    touched = np.empty(len(scale) + 1, np.int32)
    for item in range(start, stop):
        count = np.int64(0)
        for group in groups[group_starts[item] : group_starts[item + 1]]:
            own = np.int64(sizes[group])
            # The walk crosses the item's own group first.
            at, gap = np.int64(group), -own
            while gap < len(by_gap) and sizes[np.uint64(at)]:
                size = np.int64(sizes[np.uint64(at)])
                weight = within[own - 1]
                if gap >= 0:
                    weight = by_gap[gap] * mean[own - 1] * mean[size - 1]
                whole = np.int64(weight * WHOLE + 0.5)
                for k in range(size if whole else 0):
                    other = items[np.uint64(at + k)]
                    touched[np.uint64(count)] = other
                    count += sums[other] == 0
                    sums[other] += whole
                at, gap = at + size, gap + size

        for k in range(count):
            other = touched[k]
            scores[k] = 0 if other == item else sums[other] * scale[other] * scale[item] / WHOLE
            sums[other] = 0
        fill_slots(out, item - start, scores, touched, count)
