"""Inner products of items over their raters, a row at a time and never all at once.

Each rating is a level that fits one byte, and each user has a whole number of votes. The sums are
exact, so they are the same for any order of users, and however the rows are shared out. To keep a
large build affordable, rare items get fewer rows, and only the latest ratings are read.
"""

from bisect import bisect_right
from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.kernel import TaskRunner, even_runs, kernel, locally
from openslopeone.model.pairs import most_pairs
from openslopeone.model.ratings import Ratings, chunks
from openslopeone.model.scale import Steps
from openslopeone.model.selection import best_first, empty_slots, rows_from_runs, worse

TOP_LEVEL = 127
Columns = tuple[Array, Array, Array, Array, Array, Array]

ROWS, FEWEST_ROWS = 120, 12  # for each item
ROWS_PER_RATER = 30
ROWS_TIMES_RANK = 2_000_000  # the item that is 50,000th by its raters has 40 rows
MOST_RATINGS = 30_000_000  # this bounds the memory
MOST_PAIRS = 10**10  # and this the time
FEWEST_KEPT = 50  # of a user's ratings, however many users there are


class GramMatrix:
    """The product of two items sums, over the users who rated both, votes * level * level.

    `level_of(steps, users, items)` gives the levels of a run of ratings. Products are scaled by
    `unit`, so that an item's `own` product is about its number of raters.
    """

    def __init__(
        self,
        ratings: Ratings,
        steps: Steps,
        level_of: Callable[[Array, Array, Array], Array],
        votes: Array,
        run_tasks: TaskRunner = locally,
    ) -> None:
        matrix, by_item = ratings.by_user, ratings.by_item
        matrix = matrix if matrix.has_sorted_indices else matrix.sorted_indices()
        levels = np.empty(matrix.nnz, np.int8)
        own, with_all = np.zeros((2, matrix.shape[1]), np.int64)
        user_totals = np.zeros(matrix.shape[0], np.int64)
        for place, users, items in chunks(matrix):
            level = level_of(steps.of(matrix.data[place]), users, items)
            levels[place] = level = np.rint(level.clip(-TOP_LEVEL, TOP_LEVEL)).astype(np.int64)
            np.add.at(user_totals, users, level)
            voted = level * votes[users]
            np.add.at(own, items, voted * level)
            np.add.at(with_all, items, voted * user_totals[users])
        self.unit = matrix.nnz / max(1, int(own.sum()))
        self.own, self.with_all = own * self.unit, with_all * self.unit
        self.run_tasks = run_tasks
        self.raters = np.diff(by_item.indptr)
        self.most_pairs = most_pairs(ratings)
        # Unsigned positions spare the compiled loops their check for negative indices.
        rated = matrix.indices.view(f"u{matrix.indices.itemsize}")
        self.columns: Columns = matrix.indptr, rated, levels, votes, by_item.indptr, by_item.indices

    def closest(self, limits: Array, lengths: Array, chance: Array) -> csr_array:
        """Row i holds i's products with up to `limits[i]` other items, all positive.

        Those are the j with the highest (product - chance[i] * chance[j]) / lengths[j].
        """
        limits = np.minimum(limits, self.most_pairs)
        shared = self.columns, self.unit, 1 / lengths, chance, limits
        return rows_from_runs(limits, self.run_tasks(_closest_run, shared, even_runs(self.raters)))


def _closest_run(
    columns: Columns, unit: float, inverse: Array, chance: Array, limits: Array, run: range
) -> tuple[Array, Array, Array]:
    out = empty_slots(limits[run.start : run.stop])
    _closest(columns, unit, run.start, run.stop, inverse, chance, out)
    return out


@kernel
def new_row(columns: Columns) -> tuple[Array, Array, Array]:
    """For `add_row`: a sum per item, room to name those touched, and how far each user is read."""
    users, items = len(columns[0]) - 1, len(columns[4]) - 1
    return np.zeros(items, np.int64), np.zeros(items, np.int32), np.zeros(users, np.int32)


@kernel
def add_row(columns: Columns, item: int, lower: np.bool_, row: tuple[Array, Array, Array]) -> int:
    """Add the item's products to the sums, with `lower` only those with earlier items.

    Items must come in order. Returns how many sums were touched, counting some more than once;
    the caller clears those.
    """
    user_starts, rated, levels, votes, item_starts, raters = columns
    sums, touched, read = row
    count = 0
    for at in range(item_starts[item], item_starts[item + 1]):
        user = raters[at]
        start, stop = user_starts[user], user_starts[user + 1]
        # A binary search here would spend longer on cache misses than the sums take.
        place = start + read[user]
        while np.int64(rated[place]) < item:
            place += 1
        read[user] = place - start
        own = votes[user] * levels[place]
        end = place if lower else stop
        theirs, their_levels = rated[start:end], levels[start:end]
        for k in range(len(theirs)):
            sums[theirs[k]] += own * their_levels[k]
        # In a wide catalogue, sweeping every item for every row would be quadratic.
        if count + len(theirs) < len(touched):
            for k in range(len(theirs)):
                touched[count + k] = theirs[k]
        count += len(theirs)
    if count < len(touched):
        return count
    for other in range(len(touched)):
        touched[other] = other
    return len(touched)


@kernel
def _closest(
    columns: Columns,
    unit: float,
    start: int,
    stop: int,
    inverse: Array,
    chance: Array,
    out: tuple[Array, Array, Array],
) -> None:
    starts, chosen, products = out
    row = new_row(columns)
    sums, touched, _ = row
    scores, found = np.empty(len(chance), np.float64), np.empty(len(chance), np.float64)
    for item in range(start, stop):
        reached = add_row(columns, item, np.bool_(False), row)
        sums[item], count = 0, np.int64(0)
        for k in range(reached):
            other = np.uint32(touched[k])
            product = sums[other] * unit
            sums[other] = 0
            if product > 0:
                found[other], touched[count] = product, other
                scores[count] = (product - chance[item] * chance[other]) * inverse[other]
                count += 1
        first, end = starts[item - start], starts[item - start + 1]
        best_first(scores, touched, count, end - first)
        for k in range(min(count, end - first)):
            chosen[first + k], products[first + k] = touched[k], found[touched[k]]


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
    """Each user's latest `limit` ratings. Among those of one instant, a hash decides."""
    matrix = ratings.by_user
    lengths = np.diff(matrix.indptr)
    if lengths.max(initial=0) <= limit:
        return ratings
    keep = np.ones(matrix.nnz, bool)
    for place, users, items in chunks(matrix):
        # An odd factor gives each item its own hash, and the length varies the draw between users.
        hashes = (items * 0x9E3779B1 + lengths[users] * np.int64(0x85EBCA6B)).astype(np.int32)
        starts = matrix.indptr[users[0] : users[-1] + 2].astype(np.int64) - place.start
        _drop_oldest(starts, ratings.clock(place), hashes, limit, keep[place])
    return ratings.where(keep)


@kernel
def _drop_oldest(starts: Array, clock: Array, hashes: Array, limit: int, keep: Array) -> None:
    for row in range(len(starts) - 1):
        start, stop = starts[row], starts[row + 1]
        if stop - start > limit:
            times, drawn = clock[start:stop].copy(), hashes[start:stop].copy()
            best_first(times, drawn, stop - start, limit)
            for at in range(start, stop):
                keep[at] = not worse(clock[at], hashes[at], times[0], drawn[0])
