"""Finding the scale that ratings are on, and the few stray values that lie far outside it.

sql/parts/accepted_range.sql applies the same rule for a bare CALL of the stored procedure.
"""

from typing import NamedTuple

import numpy as np

from openslopeone.limits import FEWEST_FOR_STRAYS, MOST_STRAYS, NARROWEST_SCALE
from openslopeone.model.arrays import Array
from openslopeone.values import EVERY_RATING, Scale

RARE = 0.005  # the share of the ratings at either end that says nothing of the scale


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
