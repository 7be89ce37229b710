"""What keeps a large build affordable: fewer rows for rare items, and only the latest ratings."""

from bisect import bisect_right

import numpy as np

from openslopeone.model.arrays import Array
from openslopeone.model.kernel import kernel
from openslopeone.model.learn.steps import chunks
from openslopeone.model.ratings import Ratings
from openslopeone.model.selection import best_first, worse

ROWS, FEWEST_ROWS = 120, 12  # for each item
ROWS_PER_RATER = 30
ROWS_TIMES_RANK = 2_000_000  # the item that is 50,000th by its raters has 40 rows
MOST_RATINGS = 30_000_000  # this bounds the memory
MOST_PAIRS = 10**10  # and this the time
FEWEST_KEPT = 50  # of a user's ratings, however many users there are


def row_limits(raters: Array) -> Array:
    """How many rows each item may store: fewer if it is rare, or far down a wide catalogue."""
    ordered = np.sort(-raters)
    rank = (np.searchsorted(ordered, -raters) + 1 + np.searchsorted(ordered, -raters, "right")) // 2
    wanted = np.minimum(ROWS_TIMES_RANK // rank, ROWS_PER_RATER * raters)
    limits: Array = wanted.clip(FEWEST_ROWS, ROWS)
    return limits


def within_budget(ratings: Ratings) -> Ratings:
    """All the ratings, or of very large data as many of each user's latest as are affordable."""
    lengths = np.diff(ratings.by_user.indptr).astype(np.int64)

    def cost(limit: int) -> float:
        kept = lengths.clip(max=limit)
        return max(int(kept.sum()) / MOST_RATINGS, int(kept @ kept) / MOST_PAIRS)

    affordable = bisect_right(range(lengths.max(initial=0) + 1), 1.0, key=cost) - 1
    return latest_ratings(ratings, max(affordable, FEWEST_KEPT))


def latest_ratings(ratings: Ratings, limit: int) -> Ratings:
    """Each user's latest `limit` ratings. Among those of one instant, lots are drawn."""
    matrix = ratings.by_user
    lengths = np.diff(matrix.indptr)
    if lengths.max(initial=0) <= limit:
        return ratings
    keep = np.ones(matrix.nnz, bool)
    for place, users, items in chunks(matrix):
        # An odd factor gives each item its own lot, and the length varies the draw between users.
        lots = (items * 0x9E3779B1 + lengths[users] * np.int64(0x85EBCA6B)).astype(np.int32)
        starts = matrix.indptr[users[0] : users[-1] + 2].astype(np.int64) - place.start
        _drop_oldest(starts, ratings.clock(place), lots, limit, keep[place])
    return ratings.where(keep)


@kernel
def _drop_oldest(starts: Array, clock: Array, lots: Array, limit: int, keep: Array) -> None:
    for row in range(len(starts) - 1):
        start, stop = starts[row], starts[row + 1]
        if stop - start > limit:
            times, drawn = clock[start:stop].copy(), lots[start:stop].copy()
            best_first(times, drawn, stop - start, limit)
            for at in range(start, stop):
                keep[at] = not worse(clock[at], lots[at], times[0], drawn[0])
