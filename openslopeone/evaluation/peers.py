"""Other libraries' recommenders, measured on the same split as our own methods."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array

from openslopeone.errors import InputError
from openslopeone.evaluation.methods import Answers
from openslopeone.evaluation.trial import Trial
from openslopeone.model.arrays import Array
from openslopeone.model.kernel import in_threads, kernel
from openslopeone.model.lists import filled_lists, pattern
from openslopeone.model.ratings import Ratings, positions
from openslopeone.model.selection import arrays
from openslopeone.values import UNIT

ALS = "ALS (implicit, best of 2)"
EASE = "EASE (best of 4)"
MAX_BYTES = 4 * 10**9
BATCH_SCORES = 2**22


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


class PeerEntry(NamedTuple):
    """A peer, reported at the best nDCG of its `variants`. `obstacle` is why it cannot run."""

    name: str
    obstacle: str | None
    variants: list[Callable[[], Peer]]


def require_extra(*modules: str) -> None:
    try:
        for module in modules:
            import_module(module)
    except ImportError as error:
        raise InputError(
            f'This needs the compare extra ({error}): pip install ".[compare]"'
        ) from error


def entries_for(trial: Trial) -> list[PeerEntry]:
    trained, seed = trial.trained, trial.options["seed"]
    users, items = trained.by_user.shape
    no_ratings = None if trial.meaning.has_number else "it predicts ratings, and events have none"
    return [
        PeerEntry(
            "UserCF (Surprise)",
            no_ratings or _too_large(3 * users**2 + users * items),
            [partial(knn, trained, user_based=True)],
        ),
        PeerEntry(
            "ItemCF (Surprise)",
            no_ratings or _too_large(3 * items**2 + users * items),
            [partial(knn, trained, user_based=False)],
        ),
        PeerEntry("SVD (Surprise)", no_ratings, [partial(svd, trained, seed)]),
        PeerEntry(
            ALS,
            None,
            [partial(als, trained, seed, binary=binary) for binary in (True, False)],
        ),
        PeerEntry(
            EASE,
            _too_large(4 * min(users, items) * items),
            [
                partial(ease, trained, binary=binary, penalty=penalty)
                for binary in (True, False)
                for penalty in (100, 400)
            ],
        ),
    ]


def answers(trial: Trial, fit: Callable[[], Peer]) -> Answers:
    """Fit a peer and ask it. A user of whom it knows nothing gets the most liked items."""
    peer, catalogue = fit(), len(trial.trained.item_ids)
    asking = trial.users.user_ids
    own_rows = positions(asking, trial.trained.user_ids.cast(asking.dtype))
    places = min(trial.k, catalogue)
    items, best = np.zeros((len(asking), places), int), np.full((len(asking), places), -np.inf)
    histories = trial.users.by_user[:, :catalogue]
    from_histories = peer.from_histories if trial.by_action else None
    known = np.flatnonzero(np.diff(histories.indptr) if from_histories else own_rows >= 0)
    warm = (own_rows[trial.rows] >= 0) & (trial.items < catalogue)
    predicted = np.empty(len(trial.rows))
    size = max(1, BATCH_SCORES // catalogue)
    for start in range(0, len(known), size):
        rows = known[start : start + size]
        scores = from_histories(histories[rows]) if from_histories else peer.scores(own_rows[rows])
        pairs = np.arange(*np.searchsorted(trial.rows, [rows[0], rows[-1] + 1]))
        pairs = pairs[warm[pairs]]
        predicted[pairs] = scores[np.searchsorted(rows, trial.rows[pairs]), trial.items[pairs]]

        scores[trial.seen[rows][:, :catalogue].tocoo().coords] = -np.inf
        scores[:, ~trial.allowed] = -np.inf
        items[rows] = np.argpartition(-scores, places - 1)[:, :places]
        best[rows] = np.take_along_axis(scores, items[rows], 1)

    taken = best > -np.inf
    found = csr_array((best[taken], (taken.nonzero()[0], items[taken])), shape=trial.seen.shape)
    lists = [filled_lists(trial.seen, trial.most_liked, trial.k, found)]
    if peer.cold is None or not trial.meaning.is_opinion:
        return Answers(lists)
    for pair in np.flatnonzero(~warm):
        item = trial.items[pair]
        predicted[pair] = peer.cold(own_rows[trial.rows[pair]], item if item < catalogue else -1)
    return Answers(lists, np.clip(predicted, *trial.scale))


def _too_large(floats: int) -> str | None:
    if 8 * floats <= MAX_BYTES:
        return None
    return f"it would need about {8 * floats / 1e9:.1f} GB; the limit is {MAX_BYTES / 1e9:g} GB"
