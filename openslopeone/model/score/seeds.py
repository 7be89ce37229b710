"""Which of a user's ratings count toward their list, and how strongly."""

from typing import NamedTuple

import numpy as np

from openslopeone.model.arrays import Array
from openslopeone.model.constants import MAX_SEEDS, Scoring
from openslopeone.model.kernel import kernel
from openslopeone.model.ratings import Ratings
from openslopeone.model.selection import best_first, worse
from openslopeone.model.shares import dislikes, levels, strengths


class Seeds(NamedTuple):
    """The items that lists are scored from. Those of list k are at starts[k]:starts[k + 1].

    `strength` has a column for each of the last, recent and lasting weights. `level` is what the
    rating counts for.
    """

    starts: Array
    item: Array
    strength: Array
    level: Array
    disliked: Array


def history_seeds(users: Ratings, scoring: Scoring, rows: slice = slice(None)) -> Seeds:
    """The seeds of some of the users."""
    matrix = users.by_user
    start, stop, _ = rows.indices(matrix.shape[0])
    edges = matrix.indptr[start : stop + 1].astype(np.int64)
    place = slice(edges[0], edges[-1])
    edges -= edges[0]
    items, values = matrix.indices[place].astype(np.int32), matrix.data[place]
    disliked = dislikes(values, scoring)
    limits = MAX_SEEDS, int(scoring.seed_window)  # a stored model holds it as a float
    later, tied = _positions(
        edges, items, users.clock(place), disliked, bool(scoring.ordered), limits
    )
    kept = np.flatnonzero((tied > 0) & (later < scoring.seed_window))
    level, disliked = levels(values[kept], scoring)
    strength = strengths(later[kept], tied[kept], scoring)
    return Seeds(np.searchsorted(kept, edges), items[kept], strength, level, disliked)


def single_seeds(items: Array) -> Seeds:
    """For each of `items`, a list whose only seed is that item, through the lasting weight."""
    count = len(items)
    strength = np.tile([0.0, 0.0, 1.0], (count, 1))
    levels, disliked = np.ones(count), np.zeros(count, bool)
    return Seeds(np.arange(count + 1), items.astype(np.int32), strength, levels, disliked)


@kernel
def _positions(
    starts: Array,
    items: Array,
    clock: Array,
    disliked: Array,
    ordered: bool,
    limits: tuple[int, int],
) -> tuple[Array, Array]:
    """For each rating, how many are later and how many share its instant, dislikes aside.

    The second number is at least 1, except that it is 0 for a rating too old to be a seed.
    """
    max_seeds, window = limits
    later, tied = np.zeros(len(items), np.int32), np.zeros(len(items), np.int32)
    for row in range(len(starts) - 1):
        start, stop = starts[row], starts[row + 1]
        times, ids = clock[start:stop].copy(), items[start:stop].copy()
        best_first(times, ids, stop - start, max_seeds)
        cut = (times[0], ids[0]) if stop - start > max_seeds else (-np.inf, np.int32(2**31 - 1))
        likes = np.int64(0)
        for at in range(start, stop):
            tied[at] = not worse(clock[at], items[at], *cut)
            if tied[at] and not disliked[at]:
                times[likes], ids[likes] = clock[at] if ordered else -np.inf, items[at]
                likes += 1
        # Only the instant at the window's edge can be large, so it alone is counted just once.
        best_first(times, ids, likes, window)
        edge = times[0] if likes > window else -np.inf
        at_edge = _place(times[:likes], edge)
        for at in range(start, stop):
            time = clock[at] if ordered else -np.inf
            if not tied[at] or time < edge:
                tied[at] = 0
            elif time == edge:
                later[at], tied[at] = at_edge
            else:
                later[at], tied[at] = _place(times[: min(likes, window)], time)
    return later, tied


@kernel
def _place(times: Array, time: float) -> tuple[int, int]:
    later = tied = 0
    for k in range(len(times)):
        later += times[k] > time
        tied += times[k] == time
    return later, max(tied, 1)
