"""The baselines and weights behind the default predicted ratings."""

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.ratings import Ratings
from openslopeone.model.weights import DECIMALS, USER_DAMPING, RatingWeights
from openslopeone.results import UNIT

NEIGHBORS = 50


def learn_rating_weights(ratings: Ratings, *, memory: int = 512 * 2**20) -> RatingWeights:
    """Baselines and the rows of oso_rating_neighbors, using about `memory` bytes to work in."""
    matrix = ratings.by_user
    users, items = matrix.shape
    lengths = np.diff(matrix.indptr)
    rows, columns = np.repeat(np.arange(users), lengths), matrix.indices
    centred = matrix.data / UNIT - ratings.mean
    bias = np.zeros(users)
    for _ in range(5):
        offset = np.bincount(columns, centred - bias[rows], items)
        offset = offset / (np.bincount(columns, minlength=items) + 5)
        bias = np.bincount(rows, centred - offset[columns], users) / (lengths + USER_DAMPING)
    residual = centred - offset[columns] - bias[rows]
    ones, left, squares = (
        csr_array((data, columns, matrix.indptr), shape=matrix.shape)
        for data in (np.ones(matrix.nnz), residual, residual**2)
    )
    products = (left.T @ left).tocoo()
    keep = (products.data > 0) & (products.row != products.col)
    first, second, weight = products.row[keep], products.col[keep], products.data[keep]
    if len(first):
        spread, times = (squares.T @ ones).tocsr(), (ones.T @ ones).tocsr()
        spread.sort_indices()
        times.sort_indices()
        count = times[first, second]
        weight = weight / np.sqrt(spread[first, second] * spread[second, first])
        weight = ((weight * count / (count + 100)) ** 2).round(DECIMALS)
    order = np.lexsort((second, -weight, first))
    place = np.arange(len(order)) - np.searchsorted(first[order], first[order])
    order = order[(place < NEIGHBORS) & (weight[order] > 0)]
    order = order[np.lexsort((second[order], first[order]))]
    baseline = (ratings.mean + offset).round(DECIMALS)
    return RatingWeights(baseline, first[order], second[order], weight[order])
