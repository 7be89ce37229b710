"""The weights behind the default lists: one small ridge regression per item."""

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from openslopeone.model.kernel import kernel
from openslopeone.model.pairs import pair_sums
from openslopeone.model.ratings import Array, Ratings
from openslopeone.model.weights import DECIMALS, Neighbors
from openslopeone.results import UNIT, Values

CANDIDATES = 100
PENALTY = 150


def learn_neighbors(ratings: Ratings, values: Values, *, memory: int = 512 * 2**20) -> Neighbors:
    """The rows of oso_neighbors, using about `memory` bytes of working space."""
    items = ratings.by_user.shape[1]
    pairs = pair_sums(ratings, range(items))
    if not len(pairs.first):
        return Neighbors(pairs.first, pairs.second, np.empty(0), np.empty(0), np.empty(0))
    counts = np.diff(ratings.by_item.indptr).astype(float)
    cosine = pairs.times / (np.sqrt(counts[pairs.first] * counts[pairs.second]) + 5)
    starts = np.searchsorted(pairs.first, np.arange(items + 1))
    gram = csr_array((pairs.times, pairs.second, starts), shape=(items, items))
    kept, weights = [], []
    with threadpool_limits(1):
        for item in range(items):
            best = np.argsort(-cosine[starts[item] : starts[item + 1]], kind="stable")
            at = starts[item] + np.sort(best[:CANDIDATES])
            near = pairs.second[at]
            system = _among(gram.indptr, gram.indices, gram.data, near, items)
            system += np.diag(counts[near] + PENALTY)
            kept.append(at)
            weights.append(np.linalg.solve(system, pairs.times[at]))
    at, weight = np.concatenate(kept), np.concatenate(weights)
    slope, intercept = np.zeros_like(weight), weight
    data = ratings.by_user.data
    if values == "ratings" and data.min() < data.max():
        pivot = ratings.mean - 1.5 * np.sort(data).std() / UNIT
        deviation = pairs.total[at] / UNIT / (pairs.times[at] + 5)
        slope, intercept = weight, weight * (deviation - pivot)
    first, second = pairs.second[at], pairs.first[at]
    order = np.lexsort((second, first))
    learned = (column[order].round(DECIMALS) for column in (slope, intercept, cosine[at]))
    return Neighbors(first[order], second[order], *learned)


@kernel
def _among(starts: Array, columns: Array, times: Array, near: Array, items: int) -> Array:
    system = np.zeros((len(near), len(near)))
    for a in range(len(near)):
        start, stop = starts[near[a]], starts[near[a] + 1]
        for b in range(a):
            at = start + np.searchsorted(columns[start:stop], near[b])
            if at < stop and columns[at] == near[b]:
                system[a, b] = system[b, a] = times[at]
    return system
