"""The parts that a mix is made of: sparse matrices from a seed to the items that it suggests."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.constants import Scoring
from openslopeone.model.learn.budget import latest_ratings, row_limits, within_budget
from openslopeone.model.learn.circle import circle
from openslopeone.model.learn.levels import approval
from openslopeone.model.learn.sequences import SHRINKAGE, Sequences
from openslopeone.model.learn.taste import learn_taste
from openslopeone.model.learn.trends import Activity, measure_activity, sampled_times
from openslopeone.model.ratings import Ratings
from openslopeone.model.selection import largest_per_row
from openslopeone.model.spread import Spread, TrainingResources

NEAR_DECAY, FAR_DECAY = 0.2, 0.92  # of a pair's count, for each action between the two
LATELY_SHARE, LATELY_DECAY = 0.3, 0.8  # pairs are counted again in this latest share of the data
COUNT_POWER, CIRCLE_POWER = 1 / 2, 1 / 3  # so that several seeds that agree beat one strong pair
TASTE_WINDOWS = 8  # with order, taste reads this many times a user's `seed_window`
COUNTED_SHARE = 0.67  # of an item's rows, for each count of what comes before or after it
CIRCLE_DISCOUNT = 0.1  # the power of its count that an item's paths are divided by


class Parts(NamedTuple):
    """Everything that is learned before the mix is known. `limits` is each item's most rows."""

    pairs: dict[str, csr_array]
    related: csr_array
    activity: Activity
    raters: Array
    limits: Array


def learn_parts(
    ratings: Ratings, scoring: Scoring, likeness: csr_array | None, resources: TrainingResources
) -> Parts:
    """Learn each part. A model without order has only taste."""
    raters, limits = ratings.raters, row_limits(ratings.raters)
    activity, approved = measure_activity(ratings, scoring), approval(ratings, scoring)
    ratings = within_budget(ratings)
    pairs = {}
    if scoring.ordered:
        pairs = _order_parts(ratings, scoring, limits, resources.spread)
        if likeness is not None:
            pairs["likeness"] = largest_per_row(likeness.astype(np.float32), limits // 2)
        ratings = latest_ratings(ratings, TASTE_WINDOWS * scoring.seed_window)
    pairs["taste"], related = learn_taste(ratings, scoring, limits, resources)
    if scoring.ordered:
        rise, appeal = activity.rise(), activity.appeal(raters)
        for name, part in pairs.items():
            part.data /= _typical_row(part, raters)
            # Taste is learned from the ratings' levels, so it knows of appeal already.
            _scale_columns(part, rise if name == "taste" else rise * appeal)
    for part in (*pairs.values(), related):
        _scale_columns(part, approved)
    return Parts(pairs, related, activity, raters, limits)


def _order_parts(
    ratings: Ratings, scoring: Scoring, limits: Array, spread: Spread
) -> dict[str, csr_array]:
    depth = (limits * COUNTED_SHARE).astype(int)
    parts = {"lately": _lately(ratings, scoring, depth, spread)}
    sequences = Sequences(ratings, scoring)
    for after, before, decay in (("next", "previous", NEAR_DECAY), ("later", "earlier", FAR_DECAY)):
        following = sequences.following(decay, depth * 2, spread)
        parts[before] = largest_per_row(following.T.tocsr(), depth)
        parts[after] = largest_per_row(following, depth).copy()  # the copy frees the spare slots
    around = circle(parts["later"] + parts["earlier"], limits)
    around.data **= CIRCLE_POWER
    _scale_columns(around, (sequences.counts + SHRINKAGE) ** -CIRCLE_DISCOUNT)
    for part in parts.values():
        part.data **= COUNT_POWER
    return parts | {"circle": around}


def _lately(ratings: Ratings, scoring: Scoring, limits: Array, spread: Spread) -> csr_array:
    times = np.append(-np.inf, sampled_times(ratings))
    sequences = Sequences(ratings, scoring, since=times[int(len(times) * (1 - LATELY_SHARE))])
    following = sequences.following(LATELY_DECAY, limits * 3 // 2, spread)
    return largest_per_row(following + following.T * np.float32(0.5), limits)


def _scale_columns(part: csr_array, factor: Array) -> None:
    part.data *= factor.astype(np.float32)[part.indices]


def _typical_row(part: csr_array, raters: Array) -> float:
    """The mean Euclidean length of the row that a rating selects.

    Dividing by it gives every part the same scale on any data, so one default mix fits them all.
    """
    squares = csr_array((part.data**2, part.indices, part.indptr), shape=part.shape)
    lengths = np.sqrt(squares.sum(axis=1))
    weights = raters * (lengths > 0)
    return float(np.average(lengths, weights=weights)) if weights.any() else 1.0
