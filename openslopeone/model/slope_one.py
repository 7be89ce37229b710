"""The classic Slope One lists and the predicted ratings that the SQL gives, for many users."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from openslopeone.inputs import DEFAULT_MAX_USER_RATINGS
from openslopeone.model.arrays import Array
from openslopeone.model.constants import USER_DAMPING, WEIGHT_DAMPING
from openslopeone.model.kernel import THREADS, in_threads, kernel
from openslopeone.model.lists import Batch, Terms, classic_terms, filled_lists, starts
from openslopeone.model.ratings import Ratings
from openslopeone.model.scorer import SCORE_SCALE, Catalogue
from openslopeone.model.selection import arrays
from openslopeone.model.weights import RatingWeights
from openslopeone.options import Method
from openslopeone.values import UNIT


class Index(NamedTuple):
    """Terms grouped by their source item."""

    starts: Array
    target: Array
    slope: Array
    intercept: Array

    @classmethod
    def of(cls, terms: Terms, width: int) -> Self:
        order = np.argsort(terms.source, kind="stable")
        return cls(
            starts(terms.source, width),
            terms.target[order].astype(np.uint32),  # spares the check for negative indices
            terms.slope[order].astype(float, copy=False),
            terms.intercept[order].astype(float, copy=False),
        )


def classic_lists(
    method: Method,
    trained: Ratings,
    users: Ratings,
    catalogue: Catalogue,
    *,
    limit: int,
    max_user_ratings: int = DEFAULT_MAX_USER_RATINGS,
) -> Batch:
    """Lists by unclipped Slope One estimate, from the pairs of `trained`.

    The pairs are summed a block at a time and never held whole, so each row keeps its best items
    so far. A user with more than `max_user_ratings` gets only the fallback.
    """
    seen = users.by_user
    shape = seen.shape[0], min(limit, seen.shape[1])
    best = np.zeros(shape, np.int32), np.full(shape, -np.inf)
    parts = np.array_split(np.flatnonzero(np.diff(seen.indptr) <= max_user_ratings), THREADS)
    for layers in classic_terms(method, trained, users) if limit else ():
        plain = tuple((*_wide(own), *Index.of(terms, seen.shape[1])) for own, terms in layers)
        shared = plain, _wide(seen), seen.shape[1], catalogue.allowed, best
        list(in_threads(lambda rows: _add(rows, *shared), parts))  # noqa: B023 (it runs at once)
    taken = best[1] > -np.inf
    scores = csr_array((best[1][taken], (taken.nonzero()[0], best[0][taken])), shape=seen.shape)
    return filled_lists(seen, catalogue, limit, scores)


def _wide(matrix: csr_array) -> tuple[Array, Array, Array]:
    """The matrix's arrays in 64 bits, so that a kernel is not compiled again for each width."""
    first, second, third = (
        a.astype(np.result_type(a, np.int64), copy=False) for a in arrays(matrix)
    )
    return first, second, third


@kernel
def _offer(items: Array, scores: Array, item: int, score: float) -> None:
    """Put the item in its place in one list, if it is good enough to have one."""
    place = len(items)
    while place and (score, -item) > (scores[place - 1], -items[place - 1]):
        if place < len(items):
            items[place], scores[place] = items[place - 1], scores[place - 1]
        place -= 1
    if place < len(items):
        items[place], scores[place] = item, score


@kernel
def _add(
    rows: Array,
    layers: tuple[tuple[Array, ...], ...],
    seen: tuple[Array, Array, Array],
    catalogue: int,
    allowed: Array,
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
            score = sums[item, cell] / sums[item, cell + 1]
            score = np.rint(score * (SCORE_SCALE / UNIT)) / SCORE_SCALE
            if score >= scores[-1] and allowed[item]:
                _offer(items, scores, item, score)


def predict(
    method: Method,
    trained: Ratings,
    weights: RatingWeights,
    users: Ratings,
    rows: Array,
    items: Array,
    *,
    scale: tuple[float, float],
) -> Array:
    """For each of `rows` in `users`, their rating of the matching one of `items`, clipped.

    The first columns of `users` are the items of `trained`. Any further column is an unknown
    item, and an empty row is an unknown user.
    """
    baseline = np.full(users.by_user.shape[1], trained.mean)
    baseline[: len(weights.baseline)] = weights.baseline
    order = np.argsort(items, kind="stable")
    rows, items = rows[order], items[order]
    if method == "neighbors":
        estimates = _neighbors(weights, baseline, users.by_user, rows, items)
    else:
        counts = np.diff(users.by_user.indptr)[rows]
        totals = users.by_user.sum(axis=1, dtype=np.int64)[rows]
        estimates = np.divide(totals / UNIT, counts, out=baseline[items], where=counts > 0)
        for layers in classic_terms(method, trained, users):
            first, *sides = (_sums(ratings, terms, rows, items) for ratings, terms in layers)
            for total, times in [first, sum(sides, np.zeros_like(first))]:
                np.divide(total, times, out=estimates, where=times > 0)
    return np.clip(estimates, *scale)[np.argsort(order)]


def _neighbors(
    weights: RatingWeights, baseline: Array, users: csr_array, rows: Array, items: Array
) -> Array:
    known = users[:, : len(weights.baseline)].astype(float)
    known.data = known.data / UNIT - baseline[known.indices]
    bias = (known.sum(axis=1) / (np.diff(known.indptr) + USER_DAMPING))[rows]
    intercept = -weights.weight * baseline[weights.second] * UNIT
    terms = Terms(weights.second, weights.first, weights.weight.astype(float), intercept)
    total, weight = _sums(users, terms, rows, items)
    estimates: Array = baseline[items] + bias + (total - weight * bias) / (weight + WEIGHT_DAMPING)
    return estimates


def _sums(users: csr_array, terms: Terms, rows: Array, items: Array) -> Array:
    """The sums of the terms and of their slopes. Both `terms` and `items` are in target order."""
    catalogue = users.shape[1]
    sums = np.zeros((2, len(rows)))
    by_target = starts(terms.target, catalogue), terms.source, terms.slope, terms.intercept
    _sum(arrays(users), by_target, starts(items, catalogue), rows, sums)
    return sums


@kernel
def _sum(
    users: tuple[Array, Array, Array],
    terms: tuple[Array, Array, Array, Array],
    asked: Array,
    rows: Array,
    sums: Array,
) -> None:
    user_starts, rated, ratings = users
    term_starts, sources, slopes, intercepts = terms
    term_of = np.full(len(asked), -1)
    for item in range(len(asked) - 1):
        first, last = term_starts[item], term_starts[item + 1]
        if first == last:
            continue
        for k in range(first, last):
            term_of[sources[k]] = k
        for pair in range(asked[item], asked[item + 1]):
            for at in range(user_starts[rows[pair]], user_starts[rows[pair] + 1]):
                k = term_of[rated[at]]
                if k >= first:  # anything lower was left by an earlier item
                    sums[0, pair] += (slopes[k] * ratings[at] + intercepts[k]) / UNIT
                    sums[1, pair] += slopes[k]
