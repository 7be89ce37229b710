"""An evaluation as sentences and charts: what was measured, and whether it beats plain lists."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, get_args

import numpy as np

from openslopeone.errors import InputError
from openslopeone.evaluation.interface import Evaluation, ListResult, Measured
from openslopeone.evaluation.peers import require_extra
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

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DEFAULT_COLOUR, OURS_COLOUR, PEER_COLOUR = "#0b5cad", "#8db8e3", "#b4b4b4"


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


def save_chart(
    evaluations: Evaluation | Mapping[str, Evaluation], path: str | PathLike[str]
) -> None:
    """Draw nDCG, and RMSE under it where there are ratings; a mapping gives a column per name.

    The format follows the path's extension, such as .png, .svg or .pdf.
    """
    require_extra("matplotlib")
    from matplotlib.figure import Figure  # pyplot would want a display, and keeps global state

    named = {"": evaluations} if isinstance(evaluations, Evaluation) else evaluations
    results = [result for evaluation in named.values() for result in evaluation.methods]
    ranked = list(dict.fromkeys(result.method for result in results))
    rated = list(dict.fromkeys(result.method for result in results if result.rmse is not None))
    heights = [len(methods) + 1 for methods in (ranked, rated) if methods]
    size = 2.5 + 2.6 * len(named), 0.4 + 0.5 * len(heights) + 0.27 * sum(heights)
    figure = Figure(figsize=size, dpi=150, layout="constrained")
    grid = figure.subplots(
        len(heights), len(named), sharey="row", squeeze=False, height_ratios=heights
    )
    for column, (name, evaluation) in zip(grid.T, named.items(), strict=True):
        column[0].set_title(name, loc="left", fontweight="bold", parse_math=False)
        ndcg = {result.method: result.ndcg for result in evaluation.methods}
        rmse = {r.method: r.rmse for r in evaluation.methods if r.rmse is not None}
        _bars(column[0], ranked, ndcg, f"Lists: nDCG@{evaluation.k} (higher is better)")
        if rmse:
            _bars(column[1], rated, rmse, "Ratings: RMSE (lower is better)")
        elif rated:
            column[1].set_axis_off()
    try:
        figure.savefig(path)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot write the chart to {path}: {error}") from error


def _bars(axes: "Axes", methods: list[str], figures: Mapping[str, float], label: str) -> None:
    colours = dict.fromkeys(get_args(Measured), OURS_COLOUR) | {"neighbors": DEFAULT_COLOUR}
    bars = axes.barh(
        range(len(methods)),
        [figures.get(method, 0) for method in methods],
        color=[colours.get(method, PEER_COLOUR) for method in methods],
    )
    labels = [f"{figures[method]:.3f}" if method in figures else "not run" for method in methods]
    axes.bar_label(bars, labels, padding=3, fontsize=9)
    axes.set_yticks(range(len(methods)), methods)
    axes.set(xlim=(0, 1.25 * max(figures.values()) or 1), ylim=(len(methods) - 0.5, -0.5))
    axes.set_xticks([])
    axes.set_xlabel(label, loc="left", fontsize=9)
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
