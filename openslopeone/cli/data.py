"""Commands that read or write files."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, get_args

import click

from openslopeone.cli.output import show_json, show_record, show_rows
from openslopeone.cli.root import F, engine, formats, given, log, meaning, options
from openslopeone.results import ImportReport, Method

MEASURES = ("method", "ndcg", "recall", "coverage", "popularity", "rmse", "mae", "seconds")


def _reading(*columns: str) -> Callable[[F], F]:
    return options(
        *(
            click.option(f"--{name}-column", metavar="NAME", help="Its name, or position from 1.")
            for name in columns
        ),
        click.option("--delimiter", help="What separates the columns. [default: found]"),
        click.option("--header/--no-header", default=None, help="[default: found]"),
        click.option("--encoding", help="Such as latin-1 or utf-16. [default: utf-8]"),
        click.option("--skip-bad-rows", is_flag=True, help="Count bad rows instead of stopping."),
    )


def _show_import(report: ImportReport, stored: str, form: str) -> None:
    if form != "table":
        show_record(report, form)
        return
    log.info("Read as: %s", report.read_as)
    click.echo(
        f"Stored {stored}. {report.rows:,} rows read, {report.repeats:,} repeats merged, "
        f"{report.skipped:,} bad rows skipped."
    )


@click.command("import")
@click.argument("file")
@meaning
@_reading("user", "item", "value", "time")
@formats
def import_ratings(file: str, values: Any, scale: Any, form: str, **reading: Any) -> None:
    """Store the ratings in FILE: all of them, or none.

    FILE is delimited text, gzip, Parquet, a Netflix Prize file or folder, or - for standard
    input. An empty database is set up first.
    """
    report = engine(values=values, scale=scale).import_ratings(file, **given(reading))
    stored = f"{report.stored:,} ratings by {report.users:,} users of {report.items:,} items"
    _show_import(report, stored, form)


@click.command("import-items")
@click.argument("file")
@_reading("item", "title", "category", "hidden")
@formats
def import_items(file: str, form: str, **reading: Any) -> None:
    """Store the titles, categories and hidden flags in FILE."""
    report = engine().import_items(file, **given(reading))
    _show_import(report, f"{report.stored:,} items", form)


@click.command()
@click.argument("file", required=False)
@click.option("--table", metavar="oso_NAME", help="Publish to this table instead of a file.")
@click.option("--by", type=click.Choice(["user", "item"]), default="user", show_default=True)
@click.option("--limit", type=click.IntRange(0), default=20, show_default=True)
@click.option("--format", type=click.Choice(["csv", "jsonl", "parquet"]), help="[default: by name]")
@click.option("--category", help="Only items in this category.")
@click.option("--fallback/--no-fallback", default=True, help="Fill short lists with popular items.")
def export(file: str | None, table: str | None, **choices: Any) -> None:
    """Write every user's or item's list to FILE (- for standard output), or to a table."""
    if (file is None) == (table is None):
        raise click.UsageError("Give either FILE or --table.")
    log.info("Exported %s rows.", f"{engine().export(file, table=table, **choices):,}")


@click.command()
@click.argument("file", required=False)
@click.option("--test", metavar="FILE", help="Test on this file instead of splitting.")
@click.option("--split", type=click.Choice(["random", "time"]), help="[default: random]")
@click.option("--test-size", type=float, help="The share held out. [default: 0.2]")
@click.option("--seed", type=int, help="[default: 0]")
@click.option("--limit", "k", type=int, help="The length of the lists. [default: 10]")
@click.option("--method", type=click.Choice(get_args(Method)), multiple=True, help="[default: all]")
@click.option("--compare", is_flag=True, help="Add other libraries (needs the compare extra).")
@click.option("--chart", metavar="FILE", help="Also draw a chart (needs the compare extra).")
@meaning
@_reading("user", "item", "value", "time")
@formats
def evaluate(
    file: str | None, method: tuple[Method, ...], chart: str | None, form: str, **flags: Any
) -> None:
    """Measure the methods on FILE, or on the stored ratings. Writes nothing to the database."""
    oso = engine(values=flags.pop("values"), scale=flags.pop("scale"))
    chosen = {n: flags.pop(n) for n in ("test", "split", "test_size", "seed", "k", "compare")}
    result = oso.evaluate(file, reading=given(flags), methods=method or None, **given(chosen))
    if form == "json":
        show_json(result)
    elif form == "csv":
        show_rows(asdict(result)["methods"], MEASURES, form)
    else:
        _show_evaluation(asdict(result))
    if chart:
        from openslopeone.evaluation.chart import save_chart

        save_chart(result, chart)


def _show_evaluation(result: dict[str, Any]) -> None:
    relevant = "all" if result["threshold"] is None else f"{result['threshold']:g} or more"
    click.echo(
        f"{result['train_ratings']:,} ratings to learn from, {result['test_ratings']:,} held out "
        f"({result['split']} split). Top {result['k']} by user; relevant: {relevant}.\n"
    )
    show_rows(result["methods"], MEASURES)
    if result["item_lists"]:
        click.echo("\nLists by one item that the user liked:\n")
        show_rows(result["item_lists"], MEASURES)
    errors = [
        error | {"method": method["method"], "rating": _span(error["low"], error["high"])}
        for method in result["methods"]
        for error in method["by_rating"]
    ]
    if errors:
        click.echo("\nErrors by true rating; a positive bias overrates:\n")
        show_rows(errors, ("method", "rating", "count", "rmse", "mae", "bias"))
    for skipped in result["skipped"]:
        log.warning("Skipped %s: %s", skipped["method"], skipped["reason"])


def _span(low: float, high: float) -> str:
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"


COMMANDS = (import_ratings, import_items, export, evaluate)
