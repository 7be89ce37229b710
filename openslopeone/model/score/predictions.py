"""The ratings that the SQL predicts, for many pairs of user and item at once."""

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.constants import USER_DAMPING, WEIGHT_DAMPING
from openslopeone.model.kernel import kernel
from openslopeone.model.ratings import Ratings
from openslopeone.model.score.terms import Terms, classic_terms, starts
from openslopeone.model.selection import arrays
from openslopeone.model.weights import RatingWeights
from openslopeone.options import Method
from openslopeone.values import UNIT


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
