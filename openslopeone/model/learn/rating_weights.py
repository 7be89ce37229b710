"""The baselines and weights behind the default predicted ratings."""

import numpy as np

from openslopeone.model.arrays import Array
from openslopeone.model.constants import DECIMALS, ITEM_DAMPING, USER_DAMPING
from openslopeone.model.kernel import TaskRunner, locally
from openslopeone.model.learn.inner_products import ROWS, GramMatrix, row_limits, within_budget
from openslopeone.model.ratings import Ratings, chunks
from openslopeone.model.scale import Steps
from openslopeone.model.weights import RatingWeights

NEIGHBORS = 40
ROUNDS = 2
SHRINKAGE = 100  # ratings' worth of disagreement that every similarity starts from
LEAST_WEIGHT = 1e-4  # anything less is lost beside WEIGHT_DAMPING, and not worth a row
LEVELS_PER_DEVIATION = 32


def learn_rating_weights(ratings: Ratings, run_tasks: TaskRunner = locally) -> RatingWeights:
    """Baselines, and for each item the others whose ratings stray from them most alike."""
    steps = Steps(ratings)
    user_bias, item_mean = _biases(steps, ratings.raters)

    def level_of(rating: Array, users: Array, items: Array) -> Array:
        residual: Array = rating - item_mean[items] - user_bias[users]
        return residual * (LEVELS_PER_DEVIATION / (steps.deviation or 1))

    latest = within_budget(ratings)
    gram = GramMatrix(latest, steps, level_of, np.ones_like(user_bias), run_tasks)
    lengths = np.sqrt(gram.own + SHRINKAGE)
    limits = row_limits(ratings.raters) * NEIGHBORS // ROWS
    closest = gram.closest(limits, lengths, np.zeros_like(lengths))
    counts = np.diff(closest.indptr)
    closest.data /= np.repeat(lengths.astype(np.float32), counts)
    closest.data /= lengths.astype(np.float32)[closest.indices]
    closest.data **= 2
    closest.data[closest.data < LEAST_WEIGHT] = 0
    closest.eliminate_zeros()
    rows, weight = closest.tocoo(copy=False), closest.data.astype(np.float64)
    baseline = (steps.lowest + item_mean * steps.size).round(DECIMALS)
    return RatingWeights(baseline, rows.row, rows.col, weight.round(DECIMALS, out=weight))


def _biases(steps: Steps, raters: Array) -> tuple[Array, Array]:
    """Each user's bias and each item's damped mean, fitted in turn, in whole steps."""
    lengths = np.diff(steps.matrix.indptr)
    user_bias = np.zeros_like(steps.user_totals)
    for _ in range(ROUNDS):
        totals = steps.item_totals.copy()
        for _, users, items in chunks(steps.matrix):
            np.subtract.at(totals, items, user_bias[users])
        damped = (totals + ITEM_DAMPING * steps.mean) / (raters + ITEM_DAMPING)
        item_mean = np.rint(damped).astype(np.int64)
        totals = steps.user_totals.copy()
        for _, users, items in chunks(steps.matrix):
            np.subtract.at(totals, users, item_mean[items])
        user_bias = np.rint(totals / (lengths + USER_DAMPING)).astype(np.int64)
    return user_bias, item_mean
