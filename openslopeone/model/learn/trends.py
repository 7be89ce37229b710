"""What is popular and what is rising: each item's likes, with the later ones counting for more."""

from typing import NamedTuple

import numpy as np

from openslopeone.model.arrays import Array
from openslopeone.model.constants import Scoring
from openslopeone.model.ratings import Ratings, chunks
from openslopeone.model.scale import approval
from openslopeone.values import MEANINGS, UNIT, Values

FAST_SHARE = 0.02  # the fast count fades by a factor of e over this share of all votes
FEWEST_VOTES = 5  # or over this many votes, if that is more
SLOWER = 10  # the slow count takes this many times as long
FULL_VOTES = 20  # a user with more ratings than this has less than a whole vote in each
LONE_VOTE = 0.9  # the share of an item's strongest vote that its trend leaves out
RISE_POWERS = (0.1, 0.15)  # of the fast and slow counts, each over what its lifetime count predicts
APPEAL_POWER, APPEAL_DAMPING = 0.1, 5
PERIODS = 2048
SAMPLED_TIMES = 2**22
WHOLE = 2**20  # votes are multiples of 1 / WHOLE, so their sums are exact in any order


class Popularity(NamedTuple):
    """Per item. Ranks start at 1, and ties go to the lower id."""

    times: Array
    liked: Array
    times_rank: Array
    liked_rank: Array


def popularity(ratings: Ratings, values: Values) -> Popularity:
    """A rating at or above the global mean is a like; so is any play or event for the item."""
    matrix, times = ratings.by_user, ratings.raters
    least, liked = lowest_like(ratings) if MEANINGS[values].is_opinion else 0, np.zeros_like(times)
    np.add.at(liked, matrix.indices[matrix.data >= least], 1)
    return Popularity(times, liked, _rank(times), _rank(liked))


def lowest_like(ratings: Ratings) -> int:
    """The global mean in ten-thousandths, rounded up so that whole numbers compare exactly."""
    matrix = ratings.by_user
    return -(-int(matrix.data.sum(dtype=np.int64)) // max(1, int(matrix.nnz)))


def _rank(counts: Array) -> Array:
    return np.argsort(np.argsort(-counts, kind="stable")) + 1


class Activity(NamedTuple):
    """Each item's trend, and the logarithms of its lifetime, fast and slow counts as columns."""

    trend: Array
    logs: Array

    def rise(self) -> Array:
        """A factor for each item, above 1 if it has more of the late likes than of all likes."""
        counts = np.expm1(self.logs)
        lifetime, late = counts[:, :1], counts[:, 1:]
        expected = lifetime * late.sum(axis=0) / max(1, lifetime.sum())
        factor: Array = (((late + 1) / (expected + 1)) ** RISE_POWERS).prod(axis=1)
        return factor

    def appeal(self, raters: Array) -> Array:
        """A factor for each item, above 1 if an unusual share of its raters liked it."""
        likes = np.expm1(self.logs[:, 0])
        usual = max(1, likes.sum()) / max(1, raters.sum())
        factor: Array = (
            (likes / usual + APPEAL_DAMPING) / (raters + APPEAL_DAMPING)
        ) ** APPEAL_POWER
        return factor


def measure_activity(ratings: Ratings, scoring: Scoring) -> Activity:
    """Count each item's likes, and for a model with order, count the later ones for more.

    A like's age is the number of votes cast since, not the time on the clock. So a quiet month
    does not empty the trend, and a row dated 2099 is only the latest row.
    """
    matrix, catalogue = ratings.by_user, ratings.by_user.shape[1]
    least = least_liked(ratings, scoring)
    votes = np.rint(WHOLE * np.sqrt(FULL_VOTES / np.diff(matrix.indptr).clip(min=FULL_VOTES)))
    edges = period_edges(ratings) if scoring.ordered else np.empty(0)
    periods = np.empty(matrix.nnz, np.int16)
    cast, liked = np.zeros(len(edges) + 1), np.zeros(catalogue)
    for place, users, items in chunks(matrix):
        likes = matrix.data[place] >= least
        periods[place] = np.searchsorted(edges, ratings.clock(place))
        np.add.at(cast, periods[place], votes[users])
        np.add.at(liked, items[likes], 1.0)
    factor = approval(ratings, scoring)
    if not scoring.ordered:
        return Activity(liked * factor, np.zeros((catalogue, 3)))

    horizon = max(FAST_SHARE * cast.sum(), FEWEST_VOTES * WHOLE)
    fades = fading(cast, horizon), fading(cast, horizon * SLOWER)
    counts, strongest = np.zeros((2, catalogue)), np.zeros(catalogue)
    for place, users, items in chunks(matrix):
        vote = votes[users] * (matrix.data[place] >= least)
        fast, slow = (np.rint(vote * weight[periods[place]]) for weight in fades)
        np.add.at(counts[0], items, fast)
        np.add.at(counts[1], items, slow)
        np.maximum.at(strongest, items, fast)
    fast, slow = counts * factor / WHOLE
    trend = fast - LONE_VOTE * strongest * factor / WHOLE + slow / SLOWER
    return Activity(trend, np.log1p(np.column_stack([liked, fast, slow])))


def least_liked(ratings: Ratings, scoring: Scoring) -> float:
    """The lowest value that is a like: the mean for stars, and otherwise any but a dislike."""
    if not scoring.dislike_share:
        return scoring.low * UNIT
    limit = scoring.low + scoring.dislike_share * (scoring.high - scoring.low)
    return max(lowest_like(ratings), limit * UNIT)


def sampled_times(ratings: Ratings) -> Array:
    """The ratings' times in order, or an even sample of very many."""
    matrix = ratings.by_user
    # Sampling by item gives the same times for any order of users.
    every = matrix.nnz // SAMPLED_TIMES + 1
    sample = [ratings.clock(place)[items % every == 0] for place, _, items in chunks(matrix)]
    times = np.sort(np.concatenate([[-np.inf], *sample]))
    return times[np.searchsorted(times, -np.inf, "right") :]


def period_edges(ratings: Ratings) -> Array:
    """The last time of each of about PERIODS runs with equally many ratings, the untimed first."""
    times = sampled_times(ratings)
    edges = np.unique(times[:: len(times) // PERIODS + 1])
    # Each edge is a period of its own too, or a large tie would age the ratings just before it.
    return np.unique(np.concatenate([[-np.inf], np.nextafter(edges, -np.inf), edges]))


def fading(cast: Array, horizon: float) -> Array:
    """For each period, the mean of exp(-age / horizon) over the votes `cast` in it."""
    later, width = (cast.sum() - cast.cumsum()) / horizon, np.maximum(cast, 1) / horizon
    mean: Array = np.exp(-later) * -np.expm1(-width) / width
    return mean
