"""The pair sums of a few chosen pairs, each at the cost of reading its rarer item's ratings."""

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.kernel import kernel
from openslopeone.model.pairs import PairSums
from openslopeone.model.ratings import Ratings
from openslopeone.model.selection import arrays
from openslopeone.model.spread import share


class ChosenSums:
    """The rows that `pair_sums` would give for the pairs in `chosen`, which holds both ways."""

    def __init__(self, ratings: Ratings, chosen: csr_array, withdrawn: int = 0) -> None:
        raters, pairs = ratings.raters, chosen.tocoo(copy=False)
        rank = np.argsort(np.argsort(raters)).astype(np.int32)
        keep = rank[pairs.row] > rank[pairs.col]
        numbers = np.arange(1, keep.sum() + 1, dtype=np.int32)
        half = csr_array((numbers, (pairs.row[keep], pairs.col[keep])), shape=chosen.shape)
        self._times, self._totals = np.zeros((2, len(numbers) + 1), np.int64)
        shared = arrays(ratings.by_item), arrays(half), ratings.by_user.shape[0], withdrawn
        share(
            lambda run: _sum(*shared, run.start, run.stop, self._times, self._totals),
            raters * np.diff(half.indptr),
        )
        self._numbers = half - half.T  # a pair's number, negative where its items are swapped

    def block(self, block: range) -> PairSums:
        rows = self._numbers[block.start : block.stop].tocoo(copy=False)
        times, total = (
            self._times[abs(rows.data)],
            self._totals[abs(rows.data)] * np.sign(rows.data),
        )
        kept = (times != 0) | (total != 0)
        return PairSums(rows.row[kept] + block.start, rows.col[kept], times[kept], total[kept])


@kernel
def _sum(
    by_item: tuple[Array, Array, Array],
    pairs: tuple[Array, Array, Array],
    users: int,
    withdrawn: int,
    start: int,
    stop: int,
    times: Array,
    totals: Array,
) -> None:
    starts, raters, values = by_item
    pair_starts, seconds, numbers = pairs
    signs, own = np.zeros(users, np.int8), np.zeros(users, values.dtype)
    for item in range(start, stop):
        for at in range(starts[item], starts[item + 1]):
            signs[raters[at]], own[raters[at]] = -1 if raters[at] < withdrawn else 1, values[at]
        for pair in range(pair_starts[item], pair_starts[item + 1]):
            count = total = 0
            for at in range(np.uint64(starts[seconds[pair]]), np.uint64(starts[seconds[pair] + 1])):
                user = np.uint32(raters[at])
                count += signs[user]
                total += signs[user] * (np.int64(own[user]) - values[at])
            times[numbers[pair]], totals[numbers[pair]] = count, total
        signs[raters[starts[item] : starts[item + 1]]] = 0
