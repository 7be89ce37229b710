"""Rows for items that have not sold yet, borrowed from the sold items most like them.

docs/shop-formulas.md has the formulas.
"""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array, blocks
from openslopeone.model.constants import DECIMALS
from openslopeone.model.kernel import in_threads, kernel
from openslopeone.model.learn.similar_items import nearest_items
from openslopeone.model.selection import arrays, best_first, largest_per_row
from openslopeone.model.weights import Neighbors, Together, Trends

Rows = TypeVar("Rows", Neighbors, Together)

KIN, KIN_POWER = 20, 3
ROWS = 30  # for each unsold item's own list, and as many for the lists that it is a seed of
OWN_SHARE = 1.5  # a kin is itself lent at this many times its strongest row
HOSTS, GUESTS = 3, 2  # an unsold item asks this many kin for a row, and each has room for this many
GUEST_PLACE = 5  # a guest comes after this many of its host's own rows
TREND_SHARE = 0.1  # of its kin's trend and prior, that an unsold item gets
TREND_POWER, TREND_FLOOR = 0.6, 0.1  # borrowed rows are a guess, so they lean on what sells now
LEAST_WEIGHT = 0.001  # so that a kin with no rows of its own is still offered
BLOCK = 4096  # unsold items at a time


class Kin(NamedTuple):
    """Row i of `likeness` holds the cosines of the `sold` items most like the unsold item i."""

    likeness: csr_array
    sold: Array
    trend: Array

    @property
    def sources(self) -> Array:
        """The items whose rows are borrowed."""
        return np.unique(self.likeness.indices)

    def shares(self) -> csr_array:
        """What each kin lends. A row adds up to the cosine of the nearest."""
        shares = self.likeness.astype(np.float64).power(KIN_POWER)
        counts = np.diff(shares.indptr)
        starts = shares.indptr[:-1][counts > 0]
        scale = np.maximum.reduceat(self.likeness.data, starts) / np.add.reduceat(
            shares.data, starts
        )
        shares.data *= np.repeat(scale, counts[counts > 0])
        return shares


def find_kin(features: csr_array, sold: Array, trend: Array, wanted: Array | None = None) -> Kin:
    """The kin of the `wanted` unsold items, by default all. `sold` and `wanted` are masks."""
    trend = trend * sold
    wanted = ~sold if wanted is None else wanted & ~sold
    found = nearest_items(features, wanted, sold + trend, KIN)
    return Kin(csr_array((len(sold),) * 2) if found is None else found, sold, trend)


def borrow_neighbors(kin: Kin, rows: Neighbors) -> Neighbors:
    """The rows to add. `rows` must hold every stored row whose first item is in `kin.sources`."""
    return _borrow(kin, rows, (0, 0, LEAST_WEIGHT, LEAST_WEIGHT))


def borrow_together(kin: Kin, rows: Together) -> Together:
    """The rows to add. `rows` must hold every stored row whose first item is in `kin.sources`."""
    # Data without baskets must keep an empty table, which makes carts use the other weights.
    return _borrow(kin, rows, (0,))


def borrow_trends(kin: Kin, trends: Trends) -> Trends:
    """The same columns, with each unsold item raised to a small share of its kin's."""
    shares = kin.shares() * TREND_SHARE
    return Trends(*(np.maximum(own, (shares @ own).round(DECIMALS)) for own in trends))


def merge_rows(rows: Rows, more: Rows) -> Rows:
    """Two sets of rows with no key in common, as one in key order."""
    if not len(more.first):
        return rows
    keys = (each.first.astype(np.int64) << 32 | each.second for each in (rows, more))
    order = np.argsort(np.concatenate(list(keys)), kind="stable")
    return type(rows)(*(np.concatenate(pair)[order] for pair in zip(rows, more, strict=True)))


def replace_rows(rows: Rows, borrowed: Rows, items: Array) -> Rows:
    """The `items`, a mask, give up their own rows for the borrowed ones that lead from them."""
    kept, taken = ~items[rows.first], items[borrowed.first] & (borrowed.first != borrowed.second)
    kind = type(rows)
    return merge_rows(kind(*(c[kept] for c in rows)), kind(*(c[taken] for c in borrowed)))


def merge_in_portions(rows: Rows, more: Rows, items: int, portion: int) -> Iterator[Rows]:
    """What `merge_rows` gives for two sets in key order, without a second copy of them all."""
    starts = [
        np.searchsorted(each.first, np.arange(items + 1, dtype=np.int32)) for each in (rows, more)
    ]
    for block in blocks(np.diff(starts[0] + starts[1]), portion):
        own, added = (
            type(rows)(*(column[start[block.start] : start[block.stop]] for column in each))
            for each, start in zip((rows, more), starts, strict=True)
        )
        yield merge_rows(own, added)


def _borrow(kin: Kin, rows: Rows, least: tuple[float, ...]) -> Rows:
    """The last weight orders an item's own list. A kin with no rows counts as having `least`."""
    if not kin.likeness.nnz:
        return type(rows)(*(column[:0] for column in rows))
    size = len(kin.sold)
    lent = np.isin(rows.first, kin.sources, kind="table")
    room = GUESTS - np.bincount(rows.first[lent & ~kin.sold[rows.second]], minlength=size)
    places = np.flatnonzero(lent & kin.sold[rows.second])
    index = csr_array((places, (rows.first[places], rows.second[places])), shape=(size, size))
    index.sort_indices()
    weights = np.column_stack([column[index.data].astype(np.float32) for column in rows[2:]])
    top, level = (_at_place(index, weights, place, least) for place in (1, GUEST_PLACE))
    guests = type(rows)(*_guest_rows(kin, level, room))
    found = merge_rows(type(rows)(*_own_rows(kin, index, weights, top)), guests)
    keep = np.any([column.round(DECIMALS, out=column) != 0 for column in found[2:]], axis=0)
    return type(rows)(*(column[keep] for column in found))


def _own_rows(kin: Kin, index: csr_array, weights: Array, top: Array) -> list[Array]:
    """Each unsold item's rows: the weighted mean of its kin's, where each kin lists itself too."""
    shares, size = arrays(kin.shares()), len(kin.sold)
    lenders = index.indptr, index.indices, weights, OWN_SHARE * top
    typical = (kin.trend**2).sum() / (kin.trend.sum() or 1) or 1
    lean = (kin.trend / typical + TREND_FLOOR) ** TREND_POWER

    def work(start: int) -> tuple[Array, Array, Array]:
        return _means(start, min(start + BLOCK, size), shares, lenders, lean, ROWS)

    first, second, means = zip(*in_threads(work, range(0, size + 1, BLOCK)), strict=True)
    return [np.concatenate(first), np.concatenate(second), *np.concatenate(means).T]


@kernel
def _means(
    start: int,
    stop: int,
    shares: tuple[Array, Array, Array],
    lenders: tuple[Array, Array, Array, Array],
    lean: Array,
    limit: int,
) -> tuple[Array, Array, Array]:
    kin_starts, kin, share = shares
    starts, seconds, weights, own = lenders
    width, room, end = weights.shape[1], 2 * limit * (stop - start), 0
    first, second = np.empty((2, room), np.int32)
    means, sums, scores = np.empty((room, width)), np.empty((len(lean), width)), np.empty(len(lean))
    slot, touched, best = np.full((3, len(lean)), -1, np.int32)
    for item in range(start, stop):
        count = np.int64(0)
        for k in range(kin_starts[item], kin_starts[item + 1]):
            lender = kin[k]
            # The place just before a lender's rows stands for the lender itself.
            for at in range(starts[lender] - 1, starts[lender + 1]):
                itself = at < starts[lender]
                other = lender if itself else seconds[at]
                if slot[other] < 0:
                    slot[other], touched[count], sums[count] = count, other, 0
                    count += 1
                for w in range(width):
                    sums[slot[other], w] += share[k] * (
                        own[lender, w] if itself else weights[at, w]
                    )
        # The item keeps the best rows for its own list, then the best of the rest for the others.
        for for_own_list in (True, False):
            left = np.int64(0)
            for k in range(count):
                if for_own_list:
                    sums[k, -1] *= lean[touched[k]]
                if slot[touched[k]] >= 0:
                    best[left], scores[left] = touched[k], sums[k, -1]
                    for w in range(0 if for_own_list else width - 1):
                        scores[left] += sums[k, w]
                    left += 1
            best_first(scores, best, left, limit)
            for other in best[: min(left, limit)]:
                first[end], second[end], means[end] = item, other, sums[slot[other]]
                slot[other] = -1
                end += 1
        slot[touched[:count]] = -1
    return first[:end].copy(), second[:end].copy(), means[:end].copy()


def _guest_rows(kin: Kin, levels: Array, room: Array) -> list[Array]:
    """The rows from sold items to the unsold ones most like them, as far as there is room."""
    asked = kin.likeness.copy()
    asked.data[room[asked.indices] <= 0] = 0
    guests = largest_per_row(largest_per_row(asked, HOSTS).T.tocsr(), room.clip(min=1)).tocoo()
    return [guests.row, guests.col, *(levels[guests.row].T * guests.data)]


def _at_place(index: csr_array, weights: Array, place: int, least: tuple[float, ...]) -> Array:
    """Each item's positive weight of each kind at this place from the top, or else its lowest."""
    found = np.full((index.shape[0], len(least)), least, float)
    for kind, weight in enumerate(weights.T):
        positive = index.astype(np.float32)
        positive.data = weight.clip(min=0)
        best = largest_per_row(positive, place)
        filled = np.diff(best.indptr) > 0
        found[filled, kind] = np.minimum.reduceat(best.data, best.indptr[:-1][filled])
    return found
