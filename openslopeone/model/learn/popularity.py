"""How widely each item is rated and liked."""

from typing import NamedTuple

import numpy as np

from openslopeone.model.arrays import Array
from openslopeone.model.ratings import Ratings
from openslopeone.values import MEANINGS, Values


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
