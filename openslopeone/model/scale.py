"""The scale that ratings are on: its stray values, its steps, and what each step counts for.

sql/parts/accepted_range.sql finds stray values by the same rule, for a bare CALL.
"""

import math
from typing import NamedTuple

import numpy as np

from openslopeone.inputs import FEWEST_FOR_STRAYS, MOST_STRAYS, NARROWEST_SCALE
from openslopeone.model.arrays import Array
from openslopeone.model.constants import Scoring
from openslopeone.model.ratings import Ratings, chunks
from openslopeone.model.scorer import dislikes
from openslopeone.values import EVERY_RATING, MEANINGS, UNIT, Scale, Values

RARE = 0.005  # the share of the ratings at either end that says nothing of the scale

STEPS = 2**20  # from the lowest rating to the highest

PIVOT_DEVIATIONS = (
    2.5  # a rating this many standard deviations below the mean would count for nothing
)
DISLIKE_SHARE = 0.35  # just over a third, so that 2 on a scale of 0.5 to 5 is a dislike
LOWEST_LEVEL = -0.25  # what the lowest rating counts for, where a typical one counts for 1


class Histogram(NamedTuple):
    """Each distinct rating in rising order, and how often it was given."""

    values: Array
    counts: Array

    def within(self, accepted: Scale) -> "Histogram":
        kept = (self.values >= accepted[0]) & (self.values <= accepted[1])
        return Histogram(self.values[kept], self.counts[kept])

    def trimmed(self, share: float) -> Scale:
        """The lowest and the highest rating, once that share is taken off each end."""
        up_to = np.cumsum(self.counts)
        from_here = up_to[-1] - up_to + self.counts
        spare = share * up_to[-1]
        return float(self.values[up_to > spare][0]), float(self.values[from_here > spare][-1])


def accepted_range(histogram: Histogram, declared: Scale | None) -> Scale:
    """The ratings to build from: those on the declared scale, or else all but the strays.

    Strays lie beyond a gap that is wider than the range of the other ratings. The wider the gap,
    the more of them there may be. A long tail has no such gap, and is kept.
    """
    values, counts = histogram
    total = counts.sum()
    if declared or total < FEWEST_FOR_STRAYS:
        return declared or EVERY_RATING
    low, high = histogram.trimmed(MOST_STRAYS)

    def bound(ordered: Array, counts: Array, widths: Array, start: float) -> float:
        gaps, widths = np.append(np.diff(ordered), np.inf), widths.clip(min=NARROWEST_SCALE)
        are_few = total - np.cumsum(counts) <= np.sqrt(total) * gaps / widths / 4
        edge = np.argmax((ordered >= start) & (gaps > widths) & are_few)
        return float(ordered[edge] + widths[edge])

    # Scales start at 1 or below, so a few 1s are no strays among 4s and 5s.
    most = bound(values, counts, values - min(low, 1), high)
    least = -bound(-values[::-1], counts[::-1], (high - values.clip(max=1))[::-1], -low)
    return round(least, 4), round(most, 4)


def scale_in_use(histogram: Histogram, declared: Scale | None) -> Scale | None:
    """The scale by which a rating is a dislike, or None if the ratings never vary."""
    if declared or len(histogram.values) < 2:
        return declared
    low, high = histogram.trimmed(RARE)
    if low == high:
        low, high = histogram.trimmed(0)
    return min(low, 1.0 if high > 1 else 0.0), high


class Steps:
    """`mean`, the standard `deviation` and the totals are in steps; `size` is one step.

    Sums of whole steps are exact, so nothing here depends on the order of the users.
    """

    def __init__(self, ratings: Ratings) -> None:
        self.matrix = matrix = ratings.by_user
        self._low = int(matrix.data.min()) if matrix.nnz else 0
        self._width = max(1, int(matrix.data.max()) - self._low) if matrix.nnz else 1
        self.size = self._width / STEPS / UNIT
        self.user_totals = np.zeros(matrix.shape[0], np.int64)
        self.item_totals = np.zeros(matrix.shape[1], np.int64)
        squares = 0
        for place, users, items in chunks(self.matrix):
            steps = self.of(matrix.data[place])
            np.add.at(self.user_totals, users, steps)
            np.add.at(self.item_totals, items, steps)
            squares += int(steps @ steps)
        total, count = int(self.user_totals.sum()), max(1, matrix.nnz)
        self.mean = total / count
        self.deviation = math.sqrt(count * squares - total**2) / count

    def of(self, values: Array) -> Array:
        """Ratings in ten-thousandths, as steps."""
        above = values.astype(np.int64) - self._low
        steps: Array = np.rint(above / self._width * STEPS).astype(np.int64)
        return steps

    @property
    def lowest(self) -> float:
        """The rating at step 0."""
        return self._low / UNIT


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
    if not steps.deviation:
        return scoring
    mean = (steps.lowest + steps.mean * steps.size - low) / (high - low)
    # Every rating that is not a dislike must count for something, however high the others are.
    pivot = min(
        mean - PIVOT_DEVIATIONS * steps.deviation * steps.size / (high - low), DISLIKE_SHARE / 2
    )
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
