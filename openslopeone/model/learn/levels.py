"""What a rating counts for, and which ratings are dislikes."""

import numpy as np

from openslopeone.model.arrays import Array
from openslopeone.model.constants import Scoring
from openslopeone.model.learn.steps import Steps, chunks
from openslopeone.model.ratings import Ratings
from openslopeone.model.score.scorer import dislikes
from openslopeone.values import MEANINGS, Values

PIVOT_SPREADS = 2.5  # a rating this many standard deviations below the mean would count for nothing
DISLIKE_SHARE = 0.35  # just over a third, so that 2 on a scale of 0.5 to 5 is a dislike
LOWEST_LEVEL = -0.25  # what the lowest rating counts for, where a typical one counts for 1


def level_scoring(steps: Steps, values: Values, scale: tuple[float, float] | None) -> Scoring:
    """The constants that turn a rating into a level, for a model without order."""
    if not MEANINGS[values].is_opinion:
        # Even one play or view is a choice, so the strongest counts only twice as much.
        return Scoring(level_base=0.5, level_slope=0.5, dislike_slope=-LOWEST_LEVEL)
    if scale is None or scale[0] >= scale[1]:
        return Scoring(low=min(0.0, steps.lowest))  # so that none is below it, and a dislike
    low, high = map(float, scale)
    scoring = Scoring(
        low=low, high=high, dislike_share=DISLIKE_SHARE, dislike_slope=-LOWEST_LEVEL / DISLIKE_SHARE
    )
    if not steps.spread:
        return scoring
    mean = (steps.lowest + steps.mean * steps.size - low) / (high - low)
    # Every rating that is not a dislike must count for something, however high the others are.
    pivot = min(mean - PIVOT_SPREADS * steps.spread * steps.size / (high - low), DISLIKE_SHARE / 2)
    slope = 1 / (max(mean, DISLIKE_SHARE) - pivot)
    return scoring._replace(level_base=-pivot * slope, level_slope=slope)


def approval(ratings: Ratings, scoring: Scoring) -> Array:
    """A factor for each item: 1, or less if most of its raters disliked it."""
    counts = np.ones((2, ratings.by_user.shape[1]))
    if scoring.dislike_slope:
        for place, _, items in chunks(ratings.by_user):
            disliked = dislikes(ratings.by_user.data[place], scoring)
            np.add.at(counts.ravel(), items + disliked * counts.shape[1], 1.0)
    factor: Array = np.minimum(1, counts[0] / counts[1]) ** 2
    return factor
