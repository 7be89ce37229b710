"""Slope One's pair sums (Lemire and Maclachlan 2005), exactly, for a block of items at a time."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.kernel import kernel, share
from openslopeone.model.ratings import Ratings
from openslopeone.model.selection import arrays


class PairSums(NamedTuple):
    """Rows in key order: `times` users rated both, and `total` sums first's less second's."""

    first: Array
    second: Array
    times: Array
    total: Array


def most_pairs(ratings: Ratings) -> Array:
    """For each item, a bound on the number of items that share a rater with it."""
    by_item = ratings.by_item
    lengths = np.diff(ratings.by_user.indptr)
    return _bounds(by_item.indptr, by_item.indices, lengths, by_item.shape[0])


def pair_sums(ratings: Ratings, block: range, withdrawn: int = 0) -> PairSums:
    """The rows whose first item is in `block`.

    The first `withdrawn` users count negatively. That gives the change from their ratings to
    the others', without the rows that it leaves as they were.
    """
    users, items = ratings.by_user, ratings.by_item
    starts = items.indptr[block.start : block.stop + 1]
    room = _bounds(starts, items.indices, np.diff(users.indptr), items.shape[0]).sum()
    out = PairSums(*(np.empty(room, kind) for kind in (np.int32, np.int32, np.int32, np.int64)))
    # Unsigned positions spare the compiled loop its check for negative indices.
    columns = users.indices.view(f"u{users.indices.itemsize}")
    count = _sum(
        (users.indptr, columns, users.data),
        (starts, items.indices, items.data),
        block.start,
        items.shape[0],
        withdrawn,
        tuple(out),
    )
    return PairSums(*(column[:count] for column in out))


@kernel
def _bounds(starts: Array, raters: Array, lengths: Array, catalogue: int) -> Array:
    bounds = np.zeros(len(starts) - 1, np.int64)
    for item in range(len(bounds)):
        for at in range(starts[item], starts[item + 1]):
            bounds[item] += lengths[raters[at]] - 1
            if bounds[item] >= catalogue:
                bounds[item] = catalogue
                break
    return bounds


@kernel
def _sum(
    by_user: tuple[Array, Array, Array],
    by_item: tuple[Array, Array, Array],
    offset: int,
    catalogue: int,
    withdrawn: int,
    out: tuple[Array, ...],
) -> int:
    user_starts, columns, values = by_user
    starts, raters, own_values = by_item
    first, second, times, total = out
    sums = np.zeros(2 * catalogue, np.int64)  # count and sum side by side, in one cache line
    everything = np.arange(catalogue).astype(np.int32)
    touched, seen_by = np.empty(catalogue, np.int32), np.full(catalogue, -1, np.int32)
    count = 0
    for row in range(len(starts) - 1):
        work = 0
        for at in range(starts[row], starts[row + 1]):
            user, own = raters[at], np.int64(own_values[at])
            sign = -1 if user < withdrawn else 1
            theirs = columns[user_starts[user] : user_starts[user + 1]]
            their_values = values[user_starts[user] : user_starts[user + 1]]
            for k in range(len(theirs)):
                cell = np.uint64(2) * theirs[k]
                sums[cell] += sign
                sums[cell + np.uint64(1)] += sign * (own - their_values[k])
            work += len(theirs)

        # In a wide catalogue, sweeping every item for every row would be quadratic.
        reached = everything
        if work * 16 < catalogue:
            found = 0
            for user in raters[starts[row] : starts[row + 1]]:
                for other in columns[user_starts[user] : user_starts[user + 1]]:
                    if seen_by[other] != row:
                        seen_by[other] = row
                        touched[found] = other
                        found += 1
            reached = np.sort(touched[:found])

        for item in reached:
            if item != offset + row and (sums[2 * item] or sums[2 * item + 1]):
                first[count], second[count] = offset + row, item
                times[count], total[count] = sums[2 * item], sums[2 * item + 1]
                count += 1
            sums[2 * item] = sums[2 * item + 1] = 0
    return count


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
            lambda run: _sum_chosen(*shared, run.start, run.stop, self._times, self._totals),
            raters * np.diff(half.indptr),
        )
        self._numbers = half - half.T  # a pair's number, negative where its items are swapped

    def block(self, block: range) -> PairSums:
        rows = self._numbers[block.start : block.stop].tocoo(copy=False)
        times = self._times[abs(rows.data)]
        total = self._totals[abs(rows.data)] * np.sign(rows.data)
        kept = (times != 0) | (total != 0)
        return PairSums(rows.row[kept] + block.start, rows.col[kept], times[kept], total[kept])


@kernel
def _sum_chosen(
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
