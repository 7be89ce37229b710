"""Commands that set up, build, watch and serve."""

import logging
import re
from dataclasses import asdict
from decimal import Decimal
from typing import Any, get_args

import click

from openslopeone.cli.output import show_json, show_record, show_rows
from openslopeone.cli.parameters import meaning, output_format, parameters
from openslopeone.cli.root import engine, log, main
from openslopeone.errors import ConfigError, NotBuiltError
from openslopeone.ids import IdType
from openslopeone.options import Builder, Pairs, ReportOptions
from openslopeone.results import Mix
from openslopeone.text import printable

quiet = click.option("--quiet", "-q", is_flag=True, help="Print nothing on success, for cron.")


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
        f"Built {pairs}{report.neighbors:,} neighbours from "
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
