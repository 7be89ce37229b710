"""The order of an item's page: what is related to it, what follows it, and what is like it."""

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.constants import DECIMALS
from openslopeone.model.score.scorer import strength_sums
from openslopeone.model.weights import ListModel, Neighbors

PRIOR_SHARE = 0.1  # in full, it would put hits on pages that they have little to do with


def with_pages(model: ListModel, likeness: csr_array | None) -> Neighbors:
    """Adds to `related` the score of a list whose only seed is the page's item."""
    rows, sums = model.neighbors, strength_sums(model.scoring)
    if not len(rows.first):
        return rows
    last, recent, lasting = sums[1] - sums[0]
    pull = last * rows.last + recent * rows.recent + lasting * rows.lasting
    scores = pull + PRIOR_SHARE * model.trends.prior[rows.second]
    follows = np.where(pull > 0, scores, 0).astype(np.float32)
    related = _share_of_largest(rows.first, rows.related) + _share_of_largest(rows.first, follows)
    if likeness is not None:  # a stronger lift harms the rows that unsold items borrow
        related *= 1 + likeness[rows.first, rows.second]
    return rows._replace(related=related.astype(float).round(DECIMALS))


def _share_of_largest(first: Array, values: Array) -> Array:
    starts = np.flatnonzero(np.diff(first, prepend=-1))
    largest = np.maximum.reduceat(values, starts).clip(min=10.0**-DECIMALS)
    shares: Array = values / largest.repeat(np.diff(starts, append=len(first)))
    return shares
