"""Keeping each row's best few items while scores arrive, then filling what is left."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.constants import SCORE_DECIMALS
from openslopeone.model.kernel import THREADS, in_threads, kernel
from openslopeone.model.score.terms import Terms, starts
from openslopeone.model.selection import arrays
from openslopeone.values import UNIT

SCORE_SCALE = 10.0**SCORE_DECIMALS


class Fill(NamedTuple):
    """The items that complete a short list, best first, and their scores in the same order."""

    item: Array
    score: Array

    @classmethod
    def of(cls, scores: Array, boost: Array | None = None) -> Self:
        """From a score for each item, such as its trend. Ties go to the lower column."""
        boosted = (scores * (1.0 if boost is None else boost)).round(SCORE_DECIMALS)
        order = np.argsort(-boosted, kind="stable")
        return cls(order, boosted[order])

    def among(self, allowed: Array) -> "Fill":
        """Only the items at which the mask `allowed` is true, in the types that kernels take."""
        usable = allowed[self.item]
        return Fill(self.item[usable].astype(np.int32), self.score[usable].astype(float))


class Batch(NamedTuple):
    """Whole lists, by row and then best first."""

    row: Array
    item: Array
    score: Array
    is_filler: Array

    @classmethod
    def of(cls, item: Array, score: Array, scored: Array, first_row: int) -> Self:
        """From arrays of rows by places. `scored` is false at filler, and at empty places."""
        taken = score > -np.inf
        return cls(taken.nonzero()[0] + first_row, item[taken], score[taken], ~scored[taken])

    @property
    def place(self) -> Array:
        """Each entry's place in its list, from 0."""
        return np.arange(len(self.row)) - np.searchsorted(self.row, self.row)


class Index(NamedTuple):
    """Terms grouped by their source item."""

    starts: Array
    target: Array
    slope: Array
    intercept: Array

    @classmethod
    def of(cls, terms: Terms, catalogue: int) -> Self:
        order = np.argsort(terms.source, kind="stable")
        return cls(
            starts(terms.source, catalogue),
            terms.target[order].astype(np.uint32),  # spares the check for negative indices
            terms.slope[order].astype(float, copy=False),
            terms.intercept[order].astype(float, copy=False),
        )


class Shortlists:
    """A list for each row of `seen`, of `allowed` items that the row has no entry for.

    `item` and `score` are rows by places, best first; an empty place scores minus infinity.
    """

    def __init__(self, seen: csr_array, limit: int, allowed: Array | None) -> None:
        rows, catalogue = seen.shape
        self.seen = seen
        self.allowed = np.ones(catalogue, bool) if allowed is None else allowed
        self.item = np.zeros((rows, min(limit, catalogue)), np.int32)
        self.score = np.full(self.item.shape, -np.inf)

    def add(
        self,
        layers: Sequence[tuple[csr_array, Index]],
        *,
        average: bool = False,
        max_ratings: int = 2**62,
    ) -> None:
        """Offer each target's sum if it is positive, or with `average` its Slope One estimate.

        All of a row's terms for one target must come in the same call.
        """
        plain = tuple((*_wide(ratings), *index) for ratings, index in layers)
        rows = np.flatnonzero(np.diff(layers[0][0].indptr) <= max_ratings)
        seen, lists = _wide(self.seen), (self.item, self.score)

        def work(part: Array) -> None:
            _add(part, plain, seen, self.seen.shape[1], self.allowed, average, lists)

        if self.item.size:
            list(in_threads(work, np.array_split(rows, THREADS)))

    def filled(self, fill: Fill, first_row: int = 0) -> Batch:
        """The finished lists."""
        scored, item, score = self.score > -np.inf, self.item.copy(), self.score.copy()
        _fill(_wide(self.seen), self.seen.shape[1], tuple(fill.among(self.allowed)), (item, score))
        return Batch.of(item, score, scored, first_row)


def _wide(matrix: csr_array) -> tuple[Array, Array, Array]:
    """The matrix's arrays in 64 bits, so that a kernel is not compiled again for each width."""
    first, second, third = (
        a.astype(np.result_type(a, np.int64), copy=False) for a in arrays(matrix)
    )
    return first, second, third


@kernel
def offer(items: Array, scores: Array, item: int, score: float) -> None:
    """Put the item in its place in one list, if it is good enough to have one."""
    place = len(items)
    while place and (score, -item) > (scores[place - 1], -items[place - 1]):
        if place < len(items):
            items[place], scores[place] = items[place - 1], scores[place - 1]
        place -= 1
    if place < len(items):
        items[place], scores[place] = item, score


@kernel
def complete(
    items: Array, scores: Array, fill: tuple[Array, ...], used_by: Array, row: int
) -> None:
    """Fill one list's empty places. It skips, and marks, the items whose `used_by` is `row`."""
    at = 0
    for place in range(len(items)):
        if scores[place] == -np.inf:
            while at < len(fill[0]) and used_by[fill[0][at]] == row:
                at += 1
            if at == len(fill[0]):
                break
            items[place], scores[place] = fill[0][at], fill[1][at]
        used_by[items[place]] = row


@kernel
def _add(
    rows: Array,
    layers: tuple[tuple[Array, ...], ...],
    seen: tuple[Array, Array, Array],
    catalogue: int,
    allowed: Array,
    average: bool,
    lists: tuple[Array, Array],
) -> None:
    sums = np.zeros((catalogue, 4))  # terms and slopes: of the first layer, then of the others
    reached, reached_by = np.empty(catalogue, np.int32), np.full(catalogue, -1, np.int32)
    for row in rows:
        # Marking the seen items as reached keeps them out of `reached`.
        for at in range(seen[0][row], seen[0][row + 1]):
            reached_by[seen[1][at]] = row
        found = 0
        for layer in range(len(layers)):
            row_starts, sources, ratings, term_starts, targets, slopes, intercepts = layers[layer]
            cell = 2 if layer else 0
            for at in range(row_starts[row], row_starts[row + 1]):
                source, rating = sources[at], float(ratings[at])
                for k in range(np.uint64(term_starts[source]), np.uint64(term_starts[source + 1])):
                    item, slope = targets[k], slopes[k]
                    if reached_by[item] != row:
                        reached_by[item], reached[found] = row, item
                        sums[item, 0] = sums[item, 1] = sums[item, 2] = sums[item, 3] = 0
                        found += 1
                    sums[item, cell] += slope * rating + intercepts[k]
                    sums[item, cell + 1] += slope

        items, scores = lists[0][row], lists[1][row]
        for item in reached[:found]:
            cell = 2 if sums[item, 3] else 0
            score = sums[item, cell] / (sums[item, cell + 1] if average else 1.0)
            score = np.rint(score * (SCORE_SCALE / UNIT)) / SCORE_SCALE
            if score >= scores[-1] and allowed[item] and (average or score > 0):
                offer(items, scores, item, score)


@kernel
def _fill(
    seen: tuple[Array, Array, Array],
    catalogue: int,
    fill: tuple[Array, ...],
    lists: tuple[Array, Array],
) -> None:
    used_by = np.full(catalogue, -1, np.int32)
    for row in range(len(lists[0])):
        items, scores = lists[0][row], lists[1][row]
        for at in range(seen[0][row], seen[0][row + 1]):
            used_by[seen[1][at]] = row
        complete(items, scores, fill, used_by, row)
