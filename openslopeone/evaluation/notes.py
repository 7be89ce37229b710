"""The sentences that say what an evaluation's figures are."""

from openslopeone.evaluation.held_out import LIKES_PER_USER
from openslopeone.evaluation.replay import BUILDS
from openslopeone.evaluation.report import Evaluation
from openslopeone.model.learn.holdout import STRETCHES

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
