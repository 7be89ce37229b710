"""The order of an item's page: what is related to it, what follows it, and what is like it."""

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.constants import DECIMALS
from openslopeone.model.score.scorer import strength_sums
from openslopeone.model.weights import ListModel, Neighbors

LIKENESS_LIFT = 3
PRIOR_SHARE = 0.3  # in full, it would put hits on pages that they have little to do with


def with_pages(model: ListModel, likeness: csr_array | None) -> Neighbors:
    """Adds to `related` the score of a list whose only seed is the page's item."""
    rows, sums = model.neighbors, strength_sums(model.scoring)
    if not len(rows.first):
        return rows
    pull = sum(
        strength * weight for strength, weight in zip(sums[1] - sums[0], rows[2:5], strict=True)
    )
    follows = np.where(pull > 0, pull + PRIOR_SHARE * model.trends.prior[rows.second], 0).astype(
        np.float32
    )
    related = _share_of_largest(rows.first, rows.related) + _share_of_largest(rows.first, follows)
    if likeness is not None:
        related *= 1 + LIKENESS_LIFT * likeness[rows.first, rows.second]
    return rows._replace(related=related.astype(float).round(DECIMALS))


def _share_of_largest(first: Array, values: Array) -> Array:
    starts = np.flatnonzero(np.diff(first, prepend=-1))
    largest = np.maximum.reduceat(values, starts).clip(min=10.0**-DECIMALS)
    shares: Array = values / largest.repeat(np.diff(starts, append=len(first)))
    return shares
