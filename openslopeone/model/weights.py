"""What the default method learns, in the shape in which it is stored."""

from typing import NamedTuple

from openslopeone.model.arrays import Array
from openslopeone.model.constants import RepeatScoring, Scoring


class Neighbors(NamedTuple):
    """The learned pairs of items, in key order. No item is paired with itself.

    A rating of `first` adds to the score of `second` through three weights. `last` counts for the
    user's last item or two, `recent` for about ten, and `lasting` for all of them. The list for
    the item `first` is its rows with a positive `related`, highest first.
    """

    first: Array
    second: Array
    last: Array
    recent: Array
    lasting: Array
    related: Array


class Trends(NamedTuple):
    """For each item: `trend` orders the fallback, and `prior` is added to a personal score."""

    trend: Array
    prior: Array


class HotWeights(NamedTuple):
    """By the names of `hot.TERMS`. With too little data to fit one, `trend` is None."""

    prior: dict[str, float]
    trend: dict[str, float] | None = None


class Tally(NamedTuple):
    """Each item's `counts` behind the terms of what is hot, and its `approval`.

    `votes` is the weight of all the votes. If they were counted in parts, the last began at `end`.
    """

    counts: Array
    approval: Array
    votes: float
    end: float


class ListModel(NamedTuple):
    """Everything that the default lists are scored from.

    `first_at` is the time of each item's first event in whole seconds, or NaN if that is unknown.
    `tiers` has an entry for each of the neighbors. By default they are found from the weights.
    """

    neighbors: Neighbors
    trends: Trends
    scoring: Scoring
    hot: HotWeights = HotWeights({})
    first_at: Array | None = None
    tally: Tally | None = None
    tiers: Array | None = None


class RatingWeights(NamedTuple):
    """Each item's `baseline` rating, and the weights for predicted ratings, in key order.

    A user's bias is the sum of (rating - baseline) over USER_DAMPING more than their count.
    Their rating of `first` is its baseline, plus that bias, plus the sum over each `second` they
    rated of weight * (rating - baseline - bias), over WEIGHT_DAMPING more than those weights.
    """

    baseline: Array
    first: Array
    second: Array
    weight: Array


class Together(NamedTuple):
    """Rows in key order: having `first` in the cart adds `weight` to the score of `second`."""

    first: Array
    second: Array
    weight: Array


class Repeats(NamedTuple):
    """For each item: a `factor` in its buy-again score, and its usual `interval` in seconds."""

    factor: Array
    interval: Array
    scoring: RepeatScoring
