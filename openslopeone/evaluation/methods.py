"""Which of our own methods to measure, and their lists by user."""

from typing import NamedTuple, cast, get_args

from openslopeone import limits
from openslopeone.errors import InputError
from openslopeone.evaluation.evaluation_options import Measured
from openslopeone.evaluation.report import Skipped
from openslopeone.evaluation.trial import Trial
from openslopeone.model.arrays import Array
from openslopeone.model.kernel import in_threads
from openslopeone.model.pairs import blocks, most_pairs, pair_sums
from openslopeone.model.ratings import Ratings
from openslopeone.model.score import lists
from openslopeone.model.score.classic import classic_lists
from openslopeone.model.score.lists import Batch
from openslopeone.model.score.predictions import predict
from openslopeone.model.score.terms import BLOCK_PAIRS
from openslopeone.options import Method

CLASSIC = ("weighted", "basic", "bipolar")


class Answers(NamedTuple):
    """A list for each question and, if the method predicts them, each held-out rating."""

    lists: list[Batch]
    predicted: Array | None = None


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
            f"it needs over {limits.MAX_AUTOMATIC_PAIRS:,} pairs, which is slow and more than a "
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
    if name in ("popular", "trending"):
        catalogue = trial.most_liked if name == "popular" else trial.trending
        return Answers([lists.filled_lists(seen, catalogue, k)])
    method = cast(Method, name)
    if method == "neighbors":
        batches = trial.lists_by_user()
    else:
        batches = [
            classic_lists(method, trained, users, trial.most_liked, limit=k, max_user_ratings=most)
        ]
    if not trial.meaning.is_opinion:
        return Answers(batches)
    weights, rows, items = trial.model.weights, trial.rows, trial.items
    return Answers(
        batches, predict(method, trained, weights, users, rows, items, scale=trial.scale)
    )


def _has_too_many_pairs(ratings: Ratings) -> bool:
    bounds, total = most_pairs(ratings), 0
    if bounds.sum() <= limits.MAX_AUTOMATIC_PAIRS:
        return False
    for sums in in_threads(lambda block: pair_sums(ratings, block), blocks(bounds, BLOCK_PAIRS)):
        if (total := total + len(sums.first)) > limits.MAX_AUTOMATIC_PAIRS:
            return True
    return False
