"""The sentences that say what an evaluation's figures are, and whether they beat plain lists."""

from collections.abc import Mapping

import numpy as np

from openslopeone.evaluation.interface import Evaluation, ListResult
from openslopeone.evaluation.replay import BUILDS, Task
from openslopeone.evaluation.splits import LIKES_PER_USER
from openslopeone.evaluation.tasks import COSINE, OURS
from openslopeone.model.learn.holdout import STRETCHES, gains, hits, is_better
from openslopeone.model.lists import Batch

_TOGETHER = "Each user gets one list, which is scored against all their held-out likes."
_PROTOCOLS = {
    "random": f"Random split, which ignores times. {_TOGETHER}",
    "given": f"Tested on the given ratings. {_TOGETHER}",
    "time": (
        f"Split by time, and replayed with {BUILDS} builds and up to {STRETCHES} refreshes. Each "
        "later like is predicted from all that its user did before it, in a seeded sample with at "
        f"most {LIKES_PER_USER} a user. A user's first action is not scored."
    ),
    "last": (
        "Last-action split. Each user's last two actions are not learned from, and the last one, "
        "if it is a like, is predicted from all before it."
    ),
}

TITLES = {"home": "Home", "item": "Item", "cart": "Cart", "again": "Buy-again"}
PLAIN_WORDS = {"popular": "most chosen ever", COSINE: "chosen by the same people"}


def describe(
    result: Evaluation, why_random: str | None, like: str, has_peers: bool
) -> tuple[str, ...]:
    """`why_random` is why the split fell back on random, if it did."""
    sentences = [
        why_random and f"Not split by time, because {why_random}.",
        _PROTOCOLS[result.split],
        f"Learned from {result.train_ratings:,} {result.values} of {result.users:,} users, and "
        f"held out {result.test_ratings:,}. A like is {like}.",
        result.strays and f"Left out {result.strays:,} stray ratings, as a build does.",
        f"Scored {result.scored_lists:,} lists of {result.k} for {result.ranked_users:,} users: "
        f"{result.returning_users:,} returning, and {result.new_users:,} new, who had no history "
        "to learn from.",
        result.split == "time"
        and "Only `neighbors` and `trending` learn again after the first build.",
        has_peers
        and result.split in ("time", "last")
        and "Surprise's methods see only the training ratings, and not what a user did since.",
    ]
    return tuple(sentence for sentence in sentences if isinstance(sentence, str))


def judge(kind: str, task: Task, answers: Mapping[str, list[Batch]], k: int) -> ListResult:
    """The plain list is chosen in hindsight."""
    wanted = np.diff(task.wanted.indptr)
    scores = {
        ranker: gains(*hits(lists, task.wanted), wanted, k)[wanted > 0]
        for ranker, lists in answers.items()
    }
    ours = scores.pop(OURS)
    name, plain = max(scores.items(), key=lambda each: each[1].sum())
    name, wins = PLAIN_WORDS.get(name, name), is_better(ours - plain, task.people[wanted > 0])
    outcome = {True: "beat", False: "lose to", None: "cannot be told apart from"}[wins]
    verdict = (
        f'{TITLES[kind]} lists {outcome} the best plain list, "{name}": nDCG@{k} is '
        f"{ours.mean():.4f} against {plain.mean():.4f}, on {len(ours):,} lists."
    )
    return ListResult(kind, float(ours.mean()), name, float(plain.mean()), len(ours), wins, verdict)
