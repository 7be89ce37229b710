"""Ratings as whole steps up from the lowest, so that learning is the same on any scale."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.ratings import Ratings
from openslopeone.values import UNIT

STEPS = 2**20  # from the lowest rating to the highest
CHUNK = 2**16  # ratings at a time, which keeps their squares' sum inside 64 bits


def chunks(matrix: csr_array) -> Iterator[tuple[slice, Array, Array]]:
    """Runs of whole rows' entries: their place in `matrix.data`, their rows and their columns."""
    firsts = np.searchsorted(matrix.indptr, np.arange(0, matrix.nnz, CHUNK), "right") - 1
    for start, stop in pairwise([*np.unique(firsts), matrix.shape[0]]):
        edges = matrix.indptr[start : stop + 1]
        place = slice(edges[0], edges[-1])
        owners = np.repeat(np.arange(start, stop), np.diff(edges))
        yield place, owners, matrix.indices[place].astype(np.intp)


class Steps:
    """`mean`, `spread` (the standard deviation) and the totals are in steps; `size` is one step.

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
        self.spread = math.sqrt(count * squares - total**2) / count

    def of(self, values: Array) -> Array:
        """Ratings in ten-thousandths, as steps."""
        above = values.astype(np.int64) - self._low
        steps: Array = np.rint(above / self._width * STEPS).astype(np.int64)
        return steps

    @property
    def lowest(self) -> float:
        """The rating at step 0."""
        return self._low / UNIT
