"""The default method's one formula: sum each seed's rows, add the prior, then boost."""

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.kernel import THREADS, in_threads, kernel
from openslopeone.model.score.seeds import Seeds
from openslopeone.model.score.shortlists import SCORE_SCALE, Batch, Fill, complete, offer
from openslopeone.model.score.terms import starts
from openslopeone.model.selection import arrays
from openslopeone.model.weights import Neighbors, Trends


class Scorer:
    """Turns seeds into lists. `weights` are three columns of `pairs`, one for each strength.

    A list has three tiers: items with positive evidence, then filler by trend, and last the filler
    that a dislike pushed down. `catalogue` counts the model's items and any unknown ones.
    """

    def __init__(
        self,
        pairs: Neighbors,
        weights: tuple[Array, ...],
        trends: Trends,
        catalogue: int,
        allowed: Array | None = None,
        boost: Array | None = None,
    ) -> None:
        known = len(trends.trend)
        allowed = np.ones(known, bool) if allowed is None else allowed
        boost = np.ones(known) if boost is None else boost
        # Unsigned positions spare the compiled loop its check for negative indices.
        self._rows = starts(pairs.first, catalogue).astype(np.uint64), pairs.second.astype("u4")
        self._weights = tuple(np.require(column, float, ["C", "W"]) for column in weights)
        self._items = allowed, trends.prior.astype(float), boost.astype(float)
        self._fill = tuple(Fill.of(trends.trend, boost).among(allowed))

    def lists(self, seeds: Seeds, seen: csr_array, limit: int, first_row: int) -> Batch:
        """A list for each row of `seen`, without the items that the row has an entry for."""
        shape = seen.shape[0], min(limit, seen.shape[1])
        out = np.zeros(shape, np.int32), np.full(shape, -np.inf), np.zeros(shape, bool)
        model = self._rows, self._weights, self._items, self._fill

        def work(rows: Array) -> None:
            _lists(rows, tuple(seeds), arrays(seen)[:2], *model, out)

        if shape[1]:
            list(in_threads(work, np.array_split(np.arange(shape[0]), THREADS)))
        return Batch.of(*out, first_row)


@kernel
def _lists(
    rows: Array,
    seeds: tuple[Array, ...],
    seen: tuple[Array, ...],
    pairs: tuple[Array, Array],
    weights: tuple[Array, ...],
    per_item: tuple[Array, Array, Array],
    fill: tuple[Array, ...],
    out: tuple[Array, Array, Array],
) -> None:
    seed_starts, seed_items, strength, levels, disliked = seeds
    pair_starts, seconds = pairs
    last, recent, lasting = weights
    allowed, prior, boost = per_item
    catalogue = len(pair_starts) - 1
    evidence, reached = np.zeros(catalogue), np.empty(catalogue, np.int32)
    # Each holds the last row that marked the item, so none needs clearing between rows.
    marks = np.full((3, catalogue), -1, np.int32)
    reached_by, pushed_by, used_by = marks[0], marks[1], marks[2]
    for row in rows:
        for item in seen[1][seen[0][row] : seen[0][row + 1]]:
            reached_by[item] = used_by[item] = row
        count = 0
        for seed in range(seed_starts[row], seed_starts[row + 1]):
            by_last, by_recent, by_lasting = strength[seed]
            level, is_dislike = levels[seed], disliked[seed]
            for k in range(pair_starts[seed_items[seed]], pair_starts[seed_items[seed] + 1]):
                item = seconds[k]
                pull = by_last * last[k] + by_recent * recent[k] + by_lasting * lasting[k]
                if is_dislike:
                    if pull <= 0:
                        continue
                    pushed_by[item] = row
                if reached_by[item] != row:
                    reached_by[item], reached[count], evidence[item] = row, item, 0
                    count += 1
                evidence[item] += level * pull

        items, scores = out[0][row], out[1][row]
        for item in reached[:count]:
            score = np.rint(boost[item] * (evidence[item] + prior[item]) * SCORE_SCALE)
            score /= SCORE_SCALE
            if score >= scores[-1] and allowed[item] and np.rint(evidence[item] * SCORE_SCALE) > 0:
                offer(items, scores, item, score)
        for place in range(len(items)):
            out[2][row, place] = scores[place] > -np.inf
        if scores[-1] > -np.inf:
            continue
        # The pushed-down items count as used in the first pass over the filler, and not the second.
        for mark in (row, -1):
            for item in reached[:count]:
                if pushed_by[item] == row:
                    used_by[item] = mark
            complete(items, scores, fill, used_by, row)
