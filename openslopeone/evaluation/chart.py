"""Evaluations as bar charts."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, get_args

from openslopeone.errors import InputError
from openslopeone.evaluation.interface import Evaluation, Measured
from openslopeone.evaluation.peers import require_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DEFAULT, OURS, PEER = "#0b5cad", "#8db8e3", "#b4b4b4"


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
    colours = dict.fromkeys(get_args(Measured), OURS) | {"neighbors": DEFAULT}
    bars = axes.barh(
        range(len(methods)),
        [figures.get(method, 0) for method in methods],
        color=[colours.get(method, PEER) for method in methods],
    )
    labels = [f"{figures[method]:.3f}" if method in figures else "not run" for method in methods]
    axes.bar_label(bars, labels, padding=3, fontsize=9)
    axes.set_yticks(range(len(methods)), methods)
    axes.set(xlim=(0, 1.25 * max(figures.values()) or 1), ylim=(len(methods) - 0.5, -0.5))
    axes.set_xticks([])
    axes.set_xlabel(label, loc="left", fontsize=9)
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
