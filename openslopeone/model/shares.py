"""What a rating counts for, by its value in ten-thousandths and by its position in a history.

Web workers import this, so it may need no library but NumPy.
"""

from functools import lru_cache

import numpy as np

from openslopeone.model.arrays import Array
from openslopeone.model.constants import MAX_SEEDS, Scoring
from openslopeone.values import UNIT


def shares(values: Array, scoring: Scoring) -> Array:
    """Where each rating stands, from 0 at the bottom of the scale to 1 at the top.

    Events and plays have no scale, and one that counts against its item stands below 0.
    """
    low, high = scoring.low, scoring.high
    least = low if scoring.dislike_share else -np.inf
    share: Array = (np.minimum(np.maximum(values / UNIT, least), high) - low) / (high - low)
    return share


def dislikes(values: Array, scoring: Scoring) -> Array:
    """Whether each rating is a dislike."""
    return shares(values, scoring) < scoring.dislike_share


def levels(values: Array, scoring: Scoring) -> tuple[Array, Array]:
    """What each rating counts for, and whether it is a dislike."""
    share = shares(values, scoring)
    disliked = share < scoring.dislike_share
    against = scoring.dislike_slope * (share - scoring.dislike_share)
    return np.where(disliked, against, scoring.level_base + scoring.level_slope * share), disliked


def strengths(later: Array, tied: Array, scoring: Scoring) -> Array:
    """The three strengths of seeds that have `later` ratings after them, in groups of `tied`.

    Ratings at one instant have no order, so each gets the mean over the positions that they cover.
    """
    sums = _cumulative_strengths(scoring)
    mean: Array = (sums.take(later + tied, axis=0) - sums.take(later, axis=0)) / tied[:, None]
    return mean


@lru_cache(maxsize=8)
def _cumulative_strengths(scoring: Scoring) -> Array:
    """Row n less row 0 is the sum of each strength over the first n positions."""
    count = np.arange(MAX_SEEDS + 2)
    fading = [-(decay**count) for decay in (scoring.last_decay, scoring.recent_decay)]
    return np.column_stack([*fading, (count + 1.0) ** scoring.lasting_power])
