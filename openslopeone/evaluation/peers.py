"""Other recommenders, each fitted to a function that scores every item for a batch of users."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.kernel import in_threads, kernel
from openslopeone.model.ratings import Ratings
from openslopeone.model.score.lists import pattern
from openslopeone.model.selection import arrays
from openslopeone.values import UNIT


class Peer(NamedTuple):
    """`scores` takes rows of the training matrix, and gives a dense array of them by items.

    A peer whose scores are ratings has `cold`, its rating when the row or column is unknown (-1).
    One that can score histories that it did not learn from has `from_histories`.
    """

    scores: Callable[[Array], Array]
    cold: Callable[[int, int], float] | None = None
    from_histories: Callable[[csr_array], Array] | None = None


def knn(trained: Ratings, *, user_based: bool) -> Peer:
    """Surprise's KNNWithMeans at its defaults. Its own loop would take hours to rank everything."""
    from surprise import KNNWithMeans

    model = KNNWithMeans(sim_options={"user_based": user_based}, verbose=False)
    model.fit(_trainset(trained))
    matrix = (trained.by_user if user_based else trained.by_item).astype(float)
    matrix.data = matrix.data / UNIT - np.repeat(model.means, np.diff(matrix.indptr))
    estimates = np.empty(matrix.shape)

    def estimate(row: int) -> None:
        similarity = model.sim[row]
        nearest = np.argsort(-similarity, kind="stable")[: np.count_nonzero(similarity > 0)]
        offsets = _nearest_mean(arrays(matrix), matrix.shape[1], nearest, similarity, model.k)
        estimates[row] = model.means[row] + offsets

    list(in_threads(estimate, range(len(estimates))))
    by_user = estimates if user_based else estimates.T
    return Peer(lambda rows: by_user[rows], _cold(model))


def svd(trained: Ratings, seed: int) -> Peer:
    """Surprise's SVD at its defaults."""
    from surprise import SVD

    model = SVD(random_state=seed).fit(_trainset(trained))
    if not all(np.abs(factors).max() < 1e100 for factors in (model.pu, model.qi)):
        raise FloatingPointError("its default learning rate diverges on ratings this large")
    baseline = trained.mean + model.bi
    return Peer(
        lambda rows: baseline + model.bu[rows, None] + model.pu[rows] @ model.qi.T, _cold(model)
    )


def als(trained: Ratings, seed: int, *, binary: bool) -> Peer:
    """implicit's alternating least squares."""
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix
    from threadpoolctl import threadpool_limits

    strengths = _strengths(trained, binary)
    with threadpool_limits(1, "blas"):  # implicit runs its own threads, and warns of BLAS's
        model = AlternatingLeastSquares(factors=32, regularization=10, alpha=2, random_state=seed)
        model.fit(csr_matrix(strengths(trained.by_user), dtype=np.float32), show_progress=False)

    def from_histories(histories: csr_array) -> Array:
        given = csr_matrix(strengths(histories), dtype=np.float32)
        factors = model.recalculate_user(np.arange(given.shape[0]), given)
        scores: Array = factors @ model.item_factors.T
        return scores

    return Peer(lambda rows: model.user_factors[rows] @ model.item_factors.T, None, from_histories)


def ease(trained: Ratings, *, binary: bool, penalty: float) -> Peer:
    """EASE (Steck 2019). With P = inverse(X'X + penalty I), an unrated item scores -XP / diag P."""
    strengths = _strengths(trained, binary)
    x = strengths(trained.by_user)
    users, items = x.shape
    if users >= items:
        weights = linalg.inv((x.T @ x).toarray() + penalty * np.eye(items), overwrite_a=True)
        weights = np.ascontiguousarray(weights / -weights.diagonal())
        return Peer(lambda rows: x[rows] @ weights, None, lambda given: strengths(given) @ weights)
    # By the Woodbury identity XP = inverse(XX' + penalty I) X, which is the smaller system here.
    solved = linalg.inv((x @ x.T).toarray() + penalty * np.eye(users), overwrite_a=True) @ x
    solved /= 1 - x.multiply(solved).sum(axis=0)
    return Peer(
        lambda rows: -penalty * solved[rows],
        from_histories=lambda given: (strengths(given) @ x.T).toarray() @ solved,
    )


def _strengths(trained: Ratings, binary: bool) -> Callable[[csr_array], csr_array]:
    """Gives ones, or each rating over the highest, so that the same penalties suit any scale."""
    highest = max(1, np.abs(trained.by_user.data).max())
    return lambda matrix: pattern(matrix) / 1 if binary else matrix / highest


def _trainset(trained: Ratings) -> Any:
    """Surprise's training set, with our rows and columns as both its raw and inner ids."""
    from surprise import Trainset

    def entries(matrix: csr_array) -> dict[int, list[tuple[int, float]]]:
        flat = list(zip(matrix.indices.tolist(), (matrix.data / UNIT).tolist(), strict=True))
        edges = matrix.indptr
        return {row: flat[edges[row] : edges[row + 1]] for row in range(matrix.shape[0])}

    users, items = entries(trained.by_user), entries(trained.by_item)
    sizes = len(users), len(items), trained.by_user.nnz
    ids = {user: user for user in users}, {item: item for item in items}
    return Trainset(users, items, *sizes, (-np.inf, np.inf), *ids)


def _cold(model: Any) -> Callable[[int, int], float]:
    return lambda row, item: float(model.predict(row, item).est)


@kernel
def _nearest_mean(
    matrix: tuple[Array, Array, Array], columns: int, nearest: Array, similarity: Array, k: int
) -> Array:
    """For each column, the weighted mean of its entries in the first k of `nearest` with one."""
    starts, indices, values = matrix
    total, weight, count = np.zeros(columns), np.zeros(columns), np.zeros(columns, np.int32)
    for row in nearest:
        for at in range(starts[row], starts[row + 1]):
            column = indices[at]
            if count[column] < k:
                count[column] += 1
                total[column] += similarity[row] * values[at]
                weight[column] += similarity[row]
    return total / np.where(count > 0, weight, 1.0)
