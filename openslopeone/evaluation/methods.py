"""Which of our own methods to measure, and their lists by user."""

from typing import NamedTuple, cast, get_args

import numpy as np
from scipy.sparse import csr_array

from openslopeone import inputs
from openslopeone.errors import InputError
from openslopeone.evaluation.interface import Measured, Skipped
from openslopeone.evaluation.trial import Trial
from openslopeone.model import lists
from openslopeone.model.arrays import Array, blocks
from openslopeone.model.kernel import in_threads
from openslopeone.model.lists import BLOCK_PAIRS, Batch
from openslopeone.model.pairs import most_pairs, pair_sums
from openslopeone.model.ratings import Ratings
from openslopeone.model.slope_one import classic_lists, predict
from openslopeone.options import Method

CLASSIC = ("weighted", "basic", "bipolar")
MOST_CLASSIC_HISTORY = 150_000  # each rating in a history is joined to every other item


class Answers(NamedTuple):
    """A list for each question and, if the method predicts them, each held-out rating.

    With `every` above 1, only one question in so many has a list.
    """

    lists: list[Batch]
    predicted: Array | None = None
    every: int = 1

    def of_asked(self, relevant: csr_array) -> csr_array:
        """The matrix without its entries in the rows that have no list."""
        return csr_array(relevant * (np.arange(relevant.shape[0]) % self.every == 0)[:, None]) > 0


def choose_methods(trial: Trial) -> tuple[list[str], list[Skipped]]:
    """The methods to run, and the others with the reason."""
    named = trial.options["methods"]
    names: list[str] = list(named or get_args(Measured))
    if not named and trial.trained.times is None:
        names.remove("trending")  # it would only repeat popular
    if trial.meaning.has_kinds:
        reason = "it works on differences between ratings, and events have none"
    elif not named and _has_too_many_pairs(trial.trained):
        reason = (
            f"it needs over {inputs.MAX_AUTOMATIC_PAIRS:,} pairs, which is slow and more than a "
            "build stores by default. Name it with --method to measure it anyway"
        )
    else:
        return names, []
    others = [name for name in names if name not in CLASSIC]
    if not others:
        raise InputError(f"The {names[0]} method cannot be measured: {reason}.")
    return others, [Skipped(name, reason) for name in names if name in CLASSIC]


def by_user(trial: Trial, name: str) -> Answers:
    """One of our methods' list for each question and, for ratings, its predictions."""
    trained, users, seen = trial.trained, trial.users, trial.seen
    k, most = trial.k, trial.options["max_user_ratings"]
    if name == "popular":
        return Answers([lists.filled_lists(seen, trial.most_liked, k)])
    if name == "trending":
        return Answers(trial.lists("home", name))
    method, every = cast(Method, name), 1
    if method == "neighbors":
        batches = trial.lists("home", name)
    else:
        every += trial.by_action * (users.by_user.nnz // MOST_CLASSIC_HISTORY)
        some = users.rows(np.arange(0, len(users.user_ids), every))
        found = classic_lists(
            method, trained, some, trial.most_liked, limit=k, max_user_ratings=most
        )
        batches = [found._replace(row=found.row * every)]
    if not trial.meaning.is_opinion:
        return Answers(batches, every=every)
    weights, rows, items = trial.model.weights, trial.rows, trial.items
    return Answers(
        batches, predict(method, trained, weights, users, rows, items, scale=trial.scale), every
    )


def _has_too_many_pairs(ratings: Ratings) -> bool:
    bounds, total = most_pairs(ratings), 0
    if bounds.sum() <= inputs.MAX_AUTOMATIC_PAIRS:
        return False
    for sums in in_threads(lambda block: pair_sums(ratings, block), blocks(bounds, BLOCK_PAIRS)):
        if (total := total + len(sums.first)) > inputs.MAX_AUTOMATIC_PAIRS:
            return True
    return False
