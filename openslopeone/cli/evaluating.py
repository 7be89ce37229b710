"""The command that measures the methods."""

import textwrap
from dataclasses import asdict
from typing import Any

import click

from openslopeone.cli.output import show_json, show_rows
from openslopeone.cli.parameters import given, meaning, output_format, parameters
from openslopeone.cli.root import engine, log, main
from openslopeone.evaluation.evaluation_options import TrialOptions
from openslopeone.importing.interface import RatingFileOptions

MEASURES = ("method", "ndcg", "recall", "coverage", "popularity", "rmse", "mae", "seconds")
ONLY_IN_CSV = ("returning_ndcg", "new_ndcg", "split", "returning_users", "new_users")


@main.command()
@click.argument("file", required=False)
@click.option("--test", metavar="FILE", help="Test on this file instead of splitting.")
@parameters(TrialOptions)
@click.option("--chart", metavar="FILE", help="Also draw a chart (needs the compare extra).")
@meaning
@parameters(RatingFileOptions)
@output_format
def evaluate(
    file: str | None, test: str | None, chart: str | None, form: str, **flags: Any
) -> None:
    """Measure the methods on FILE, or on the stored ratings. Writes nothing to the database."""
    oso = engine(values=flags["values"], scale=flags["scale"])
    reading = given(flags, RatingFileOptions)
    result = oso.evaluate(file, test=test, reading=reading, **given(flags, TrialOptions))
    if form == "json":
        show_json(result)
    elif form == "csv":
        whole = asdict(result)
        show_rows([whole | row for row in whole["methods"]], MEASURES + ONLY_IN_CSV, form)
    else:
        _show_evaluation(asdict(result))
    for skipped in result.skipped:
        log.warning("Skipped %s: %s.", skipped.method, skipped.reason)
    if chart:
        from openslopeone.evaluation.chart import save_chart

        save_chart(result, chart)


def _show_evaluation(result: dict[str, Any]) -> None:
    for sentences in ([each["verdict"] for each in result["lists"]], result["notes"]):
        if sentences:
            click.echo("\n".join(textwrap.fill(each, 100) for each in sentences) + "\n")
    show_rows(result["methods"], MEASURES)
    if result["returning_users"] and result["new_users"]:
        returning, new = f"{result['returning_users']:,} returning", f"{result['new_users']:,} new"
        groups = [
            row | {returning: row["returning_ndcg"], new: row["new_ndcg"]}
            for row in result["methods"]
        ]
        click.echo("\nnDCG by kind of user:\n")
        show_rows(groups, ("method", returning, new))
    if result["item_lists"]:
        click.echo(
            f"\nLists by the latest item that the user liked ({result['scored_item_lists']:,}):\n"
        )
        show_rows(result["item_lists"], MEASURES)
    errors = [
        error | {"method": method["method"], "rating": _span(error["low"], error["high"])}
        for method in result["methods"]
        for error in method["by_rating"]
    ]
    if errors:
        click.echo("\nErrors by true rating; a positive bias overrates:\n")
        show_rows(errors, ("method", "rating", "count", "rmse", "mae", "bias"))


def _span(low: float, high: float) -> str:
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"
