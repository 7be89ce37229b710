"""Commands that set up, build, measure, watch and serve the model."""

import logging
import re
import textwrap
from dataclasses import asdict
from decimal import Decimal
from typing import Any, get_args

import click

from openslopeone.cli.root import (
    engine,
    given,
    log,
    main,
    meaning,
    output_format,
    parameters,
    show_json,
    show_record,
    show_rows,
)
from openslopeone.errors import ConfigError, NotBuiltError
from openslopeone.evaluation.interface import TrialOptions
from openslopeone.importing.interface import RatingFileOptions
from openslopeone.inputs import IdType, printable
from openslopeone.options import Builder, Pairs, ReportOptions
from openslopeone.results import Mix

quiet = click.option("--quiet", "-q", is_flag=True, help="Print nothing on success, for cron.")

MEASURES = ("method", "ndcg", "recall", "coverage", "popularity", "rmse", "mae", "seconds")
ONLY_IN_CSV = ("returning_ndcg", "new_ndcg", "split", "returning_users", "new_users")


@main.command()
@meaning
@click.option("--user-ids", type=click.Choice(get_args(IdType)), help="[default: as imported]")
@click.option("--item-ids", type=click.Choice(get_args(IdType)), help="[default: as imported]")
def migrate(**settings: Any) -> None:
    """Create or upgrade the tables and stored procedures.

    Also adopts an original OpenSlopeOne database, and records the settings. Safe to repeat.
    """
    oso = engine(**settings)
    oso.migrate()
    status = oso.status()
    click.echo(f"{printable(status.database)} is at schema {status.schema_version}.")


@main.command()
@click.option(
    "--builder", type=click.Choice(get_args(Builder)), default="python", show_default=True
)
@click.option("--scheduler", metavar="ADDRESS", help="The Dask scheduler, for --builder dask.")
@click.option(
    "--pairs",
    type=click.Choice(get_args(Pairs)),
    help="Every co-rated pair, or those that the default method needs. [default: as last time]",
)
@click.option("--bipolar/--no-bipolar", default=None, help="Also sum for the bi-polar method.")
@click.option("--exclude-top", type=int, metavar="N", help="Leave the N biggest hits out of lists.")
@click.option("--memory", metavar="SIZE", help="The most memory to use, such as 2GB.")
@click.option("--force", is_flag=True, help="Build even if data or quality has collapsed.")
@quiet
@output_format
def build(
    builder: Builder, scheduler: str | None, force: bool, quiet: bool, form: str, **settings: Any
) -> None:
    """Build a new model beside the live one, and swap it in."""
    log.setLevel(logging.ERROR if quiet else logging.INFO)
    report = engine(**settings).build(builder, force=force, scheduler=scheduler, progress=not quiet)
    if quiet:
        return
    if form != "table":
        show_record(report, form)
        return
    phases = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in report.seconds.items())
    pairs = f"{report.rows:,} pairs and " if report.rows else ""
    source = f"{report.ratings:,} ratings by {report.users:,} users of {report.items:,} items"
    click.echo(
        f"Built {pairs}{report.neighbors:,} neighbors from "
        f"{source if report.ratings else 'the baskets of guests'}: {phases}."
    )
    if report.repeats or report.skipped:
        click.echo(f"{report.repeats:,} repeats merged, {report.skipped:,} unusable rows skipped.")
    _show_mix(report.mix)


def _show_mix(mix: Mix | None) -> None:
    if mix is None:
        return
    if mix.ndcg is None:
        click.echo("Too few actions to choose a mix by, so it is the default.")
        return
    weights = ", ".join(f"{name} {weight:.2g}" for name, weight in mix.weights.items())
    click.echo(f"Chosen mix: {weights}.")
    best = (
        f", and {mix.plain_ndcg:.4f} for {mix.plain}" if mix.plain not in (None, "trending") else ""
    )
    click.echo(
        f"nDCG@10 on {mix.held_out:,} held-out actions: {mix.ndcg:.4f}, "
        f"against {mix.trending_ndcg:.4f} for trending{best}."
    )


@main.command()
@quiet
@output_format
def refresh(quiet: bool, form: str) -> None:
    """Update the trends, new items and the pair sums, without learning again."""
    report = engine().refresh()
    if form != "table" and not quiet:
        show_record(report, form)
    elif not quiet:
        pairs = f", and {report.rows:,} pairs for {report.users:,} users" if report.rows else ""
        click.echo(f"Refreshed the trends and new items{pairs}, in {report.seconds:.1f} s.")


@main.command()
def rollback() -> None:
    """Swap the model before the current one back in."""
    oso = engine()
    oso.rollback()
    click.echo(f"The model built at {oso.status().built_at:%F %T} UTC is live again.")


@main.command()
@parameters(ReportOptions)
@click.option("--by-day", is_flag=True, help="A row for each list and day.")
@output_format
def report(days: int, by_day: bool, form: str) -> None:
    """Show what the named lists earned, and what can be concluded."""
    found = engine().report(days)
    if form == "json":
        show_json(found)
        return
    rows = [{"list": name} | asdict(totals) for name, totals in found.lists.items()]
    rows = list(map(asdict, found.days)) if by_day else rows
    columns = ["list", *["day"] * by_day, "shown", "clicks", "orders", "revenue"]
    if form == "table":
        click.echo(f"Since {found.since}, in UTC:\n")
        show_rows([row | {"revenue": round(Decimal(row["revenue"]), 2)} for row in rows], columns)
        click.echo(f"\n{found.conclusion}")
    else:
        show_rows(rows, columns, form)
    for note in found.notes:
        log.warning("%s", note)


def _duration(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([smhd]?)", text)
    if not match:
        raise ValueError("write seconds, or a time such as 90m, 26h or 2d")
    return float(match[1]) * {"m": 60, "h": 3600, "d": 86400}.get(match[2], 1)


@main.command()
@click.option(
    "--max-age", type=_duration, metavar="AGE", help="Exit 1 if the last build is older, as in 26h."
)
@click.option(
    "--max-data-age", type=_duration, metavar="AGE", help="Exit 1 if the newest data is older."
)
@output_format
def status(max_age: float | None, max_data_age: float | None, form: str) -> None:
    """Say whether the lists are fit to launch and what needs attention, and list the runs."""
    found = engine().status()
    if form != "table":
        show_record(found, form)
    else:
        click.echo(
            printable(" ".join([f"{found.verdict.headline}.", *found.verdict.reasons])) + "\n"
        )
        for name, value in vars(found).items():
            if name not in ("runs", "mix", "coverage", "notes", "verdict"):
                click.echo(f"{name:17} {'-' if value is None else printable(str(value))}")
        if coverage := found.coverage:
            listed = f"{coverage.listed:,} of {coverage.items:,} items are in someone's top ten"
            click.echo(f"{'coverage':17} {'' if coverage.is_whole else 'at least '}{listed}")
        _show_mix(found.mix)
        if runs := list(map(asdict, found.runs)):
            click.echo()
            show_rows(runs, list(runs[0]))
        if found.notes:
            click.echo("\nNeeds attention:")
            click.echo("\n".join(f"- {printable(str(note))}" for note in found.notes))
    if max_age is not None and (found.age_seconds is None or found.age_seconds > max_age):
        raise NotBuiltError(
            f"No build in the last {max_age:g} s has learned the model. Run `openslopeone build`."
        )
    age = found.data_age_seconds
    if max_data_age is not None and (age is None or age > max_data_age):
        raise click.ClickException(f"No rating or event is dated in the last {max_data_age:g} s.")


@main.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Others need an api_key.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option(
    "--workers", type=click.IntRange(1, 64), default=1, help="Processes; one for each core."
)
def serve(host: str, port: int, workers: int) -> None:
    """Answer over HTTP (needs the serve extra)."""
    try:
        from openslopeone import web
    except ImportError:
        raise ConfigError('Serving needs its extra: pip install ".[serve]"') from None
    web.serve(engine(), host, port, workers)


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
        from openslopeone.evaluation.presenting import save_chart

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
