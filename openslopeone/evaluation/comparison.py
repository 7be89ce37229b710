"""Measuring other libraries ("peers") on the same split as our own methods."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from openslopeone.errors import InputError
from openslopeone.evaluation import peers
from openslopeone.evaluation.methods import Answers
from openslopeone.evaluation.trial import Trial
from openslopeone.model.ratings import positions
from openslopeone.model.score.lists import filled_lists

ALS = "ALS (implicit, best of 2)"
EASE = "EASE (best of 4)"
MAX_BYTES = 4 * 10**9
BATCH_SCORES = 2**22


class Entrant(NamedTuple):
    """A peer, reported at the best nDCG of its `variants`. `obstacle` is why it cannot run."""

    name: str
    obstacle: str | None
    variants: list[Callable[[], peers.Peer]]


def require_extra(*modules: str) -> None:
    try:
        for module in modules:
            import_module(module)
    except ImportError as error:
        raise InputError(
            f'This needs the compare extra ({error}): pip install ".[compare]"'
        ) from error


def entrants(trial: Trial) -> list[Entrant]:
    trained, seed = trial.trained, trial.options["seed"]
    users, items = trained.by_user.shape
    no_ratings = None if trial.meaning.has_number else "it predicts ratings, and events have none"
    return [
        Entrant(
            "UserCF (Surprise)",
            no_ratings or _too_large(3 * users**2 + users * items),
            [partial(peers.knn, trained, user_based=True)],
        ),
        Entrant(
            "ItemCF (Surprise)",
            no_ratings or _too_large(3 * items**2 + users * items),
            [partial(peers.knn, trained, user_based=False)],
        ),
        Entrant("SVD (Surprise)", no_ratings, [partial(peers.svd, trained, seed)]),
        Entrant(
            ALS,
            None,
            [partial(peers.als, trained, seed, binary=binary) for binary in (True, False)],
        ),
        Entrant(
            EASE,
            _too_large(4 * min(users, items) * items),
            [
                partial(peers.ease, trained, binary=binary, penalty=penalty)
                for binary in (True, False)
                for penalty in (100, 400)
            ],
        ),
    ]


def answers(trial: Trial, fit: Callable[[], peers.Peer]) -> Answers:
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
