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

MOST_SIMILAR, SIMILARITY_POWER = 20, 3
ROWS = 30  # for each unsold item's own list, and as many for the lists that it is a seed of
OWN_SHARE = 1.5  # a similar item is itself listed at this many times its strongest row
PAGES_PER_UNSOLD = 3  # an unsold item is added to the pages of this many similar sold items
UNSOLD_PER_PAGE = 2  # but a page takes at most this many
UNSOLD_PLACE = 5  # and they come after this many of its own rows
TREND_SHARE = 0.1  # an unsold item gets this share of its similar items' trend and prior
TREND_POWER, TREND_FLOOR = 0.6, 0.1  # borrowed rows are a guess, so they favour what sells now
LEAST_WEIGHT = 0.001  # so that a similar item with no rows of its own is still offered
BLOCK = 4096  # unsold items at a time


class SimilarItems(NamedTuple):
    """Row i of `similarity` holds the cosines of the `sold` items most like the unsold item i."""

    similarity: csr_array
    sold: Array
    trend: Array

    @property
    def sources(self) -> Array:
        """The items whose rows are borrowed."""
        return np.unique(self.similarity.indices)

    def shares(self) -> csr_array:
        """What each similar item counts for. A row adds up to the cosine of the nearest."""
        shares = self.similarity.astype(np.float64).power(SIMILARITY_POWER)
        counts = np.diff(shares.indptr)
        starts = shares.indptr[:-1][counts > 0]
        scale = np.maximum.reduceat(self.similarity.data, starts) / np.add.reduceat(
            shares.data, starts
        )
        shares.data *= np.repeat(scale, counts[counts > 0])
        return shares


def find_similar(
    features: csr_array, sold: Array, trend: Array, wanted: Array | None = None
) -> SimilarItems:
    """For the `wanted` unsold items, by default all. `sold` and `wanted` are masks."""
    trend = trend * sold
    wanted = ~sold if wanted is None else wanted & ~sold
    found = nearest_items(features, wanted, sold + trend, MOST_SIMILAR)
    return SimilarItems(csr_array((len(sold),) * 2) if found is None else found, sold, trend)


def borrow_neighbors(similar: SimilarItems, rows: Neighbors) -> Neighbors:
    """The rows to add. `rows` must hold every stored row that leads from `similar.sources`."""
    return _borrow(similar, rows, (0, 0, LEAST_WEIGHT, LEAST_WEIGHT))


def borrow_together(similar: SimilarItems, rows: Together) -> Together:
    """The rows to add. `rows` must hold every stored row that leads from `similar.sources`."""
    # Data without baskets must keep an empty table, which makes carts use the other weights.
    return _borrow(similar, rows, (0,))


def borrow_trends(similar: SimilarItems, trends: Trends) -> Trends:
    """The same columns, with each unsold item raised to a share of its similar items'."""
    shares = similar.shares() * TREND_SHARE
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


def _borrow(similar: SimilarItems, rows: Rows, least: tuple[float, ...]) -> Rows:
    """The last weight orders an item's own list. An item with no rows counts as having `least`."""
    if not similar.similarity.nnz:
        return type(rows)(*(column[:0] for column in rows))
    size = len(similar.sold)
    is_source = np.isin(rows.first, similar.sources, kind="table")
    room = UNSOLD_PER_PAGE - np.bincount(
        rows.first[is_source & ~similar.sold[rows.second]], minlength=size
    )
    places = np.flatnonzero(is_source & similar.sold[rows.second])
    index = csr_array((places, (rows.first[places], rows.second[places])), shape=(size, size))
    index.sort_indices()
    weights = np.column_stack([column[index.data].astype(np.float32) for column in rows[2:]])
    top, level = (_at_place(index, weights, place, least) for place in (1, UNSOLD_PLACE))
    incoming = type(rows)(*_incoming_rows(similar, level, room))
    found = merge_rows(type(rows)(*_own_rows(similar, index, weights, top)), incoming)
    keep = np.any([column.round(DECIMALS, out=column) != 0 for column in found[2:]], axis=0)
    return type(rows)(*(column[keep] for column in found))


def _own_rows(similar: SimilarItems, index: csr_array, weights: Array, top: Array) -> list[Array]:
    """Each unsold item's rows: the weighted mean of its similar items' rows, and those items."""
    shares, size = arrays(similar.shares()), len(similar.sold)
    sources = index.indptr, index.indices, weights, OWN_SHARE * top
    typical = (similar.trend**2).sum() / (similar.trend.sum() or 1) or 1
    trend_weight = (similar.trend / typical + TREND_FLOOR) ** TREND_POWER

    def work(start: int) -> tuple[Array, Array, Array]:
        return _means(start, min(start + BLOCK, size), shares, sources, trend_weight, ROWS)

    first, second, means = zip(*in_threads(work, range(0, size + 1, BLOCK)), strict=True)
    return [np.concatenate(first), np.concatenate(second), *np.concatenate(means).T]


@kernel
def _means(
    start: int,
    stop: int,
    shares: tuple[Array, Array, Array],
    sources: tuple[Array, Array, Array, Array],
    trend_weight: Array,
    limit: int,
) -> tuple[Array, Array, Array]:
    similar_starts, similar, share = shares
    starts, seconds, weights, own = sources
    width, room, end = weights.shape[1], 2 * limit * (stop - start), 0
    first, second = np.empty((2, room), np.int32)
    means = np.empty((room, width))
    sums = np.empty((len(trend_weight), width))
    scores = np.empty(len(trend_weight))
    slot, touched, best = np.full((3, len(trend_weight)), -1, np.int32)
    for item in range(start, stop):
        count = np.int64(0)
        for k in range(similar_starts[item], similar_starts[item + 1]):
            source = similar[k]
            # The place just before a source's rows stands for the source itself.
            for at in range(starts[source] - 1, starts[source + 1]):
                itself = at < starts[source]
                other = source if itself else seconds[at]
                if slot[other] < 0:
                    slot[other], touched[count], sums[count] = count, other, 0
                    count += 1
                for w in range(width):
                    sums[slot[other], w] += share[k] * (
                        own[source, w] if itself else weights[at, w]
                    )
        # The item keeps the best rows for its own list, then the best of the rest for the others.
        for for_own_list in (True, False):
            left = np.int64(0)
            for k in range(count):
                if for_own_list:
                    sums[k, -1] *= trend_weight[touched[k]]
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


def _incoming_rows(similar: SimilarItems, levels: Array, room: Array) -> list[Array]:
    """The rows from sold items to the unsold ones most like them, as far as there is room."""
    asked = similar.similarity.copy()
    asked.data[room[asked.indices] <= 0] = 0
    incoming = largest_per_row(
        largest_per_row(asked, PAGES_PER_UNSOLD).T.tocsr(), room.clip(min=1)
    ).tocoo()
    return [incoming.row, incoming.col, *(levels[incoming.row].T * incoming.data)]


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
