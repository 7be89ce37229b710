"""Commands that import files."""

from typing import Any

import click

from openslopeone.cli.output import show_record, table
from openslopeone.cli.parameters import given, meaning, output_format, parameters
from openslopeone.cli.root import engine, log, main
from openslopeone.importing.interface import ImportOptions, ImportReport, ItemFileOptions
from openslopeone.text import printable
from openslopeone.values import MEANINGS


def _show_import(report: ImportReport, stored: str, form: str) -> None:
    if form != "table":
        show_record(report, form)
        return
    log.info("Read as: %s", report.read_as)
    if report.first_rows:
        click.echo(table(report.first_rows, list(report.first_rows[0])), err=True)
    click.echo(
        f"Stored {stored}. {report.rows:,} rows read, {report.repeats:,} repeats merged, "
        f"{report.skipped:,} bad rows skipped."
    )
    for reason, count in report.left_out.items():
        click.echo(f"Left out {count:,}: {printable(reason)}.")
    for warning in report.warnings:
        log.warning("Warning: %s", warning)


@main.command("import")
@click.argument("file")
@meaning
@parameters(ImportOptions)
@output_format
def import_ratings(file: str, values: Any, scale: Any, form: str, **reading: Any) -> None:
    """Store the ratings, plays or orders in FILE: all of them, or none.

    FILE is delimited text, JSON Lines, an Excel workbook, Parquet, a gzip or zip file, a Netflix
    Prize file or folder, or - for standard input. An empty database is set up first.
    """
    report = engine(values=values, scale=scale).import_ratings(file, **given(reading))
    stored = f"{report.stored:,} ratings"
    if report.values and not MEANINGS[report.values].is_opinion:
        is_log = report.logged or MEANINGS[report.values].has_kinds
        stored = f"{report.logged:,} new {report.values}" if is_log else f"{report.stored:,} counts"
    stored += f" by {report.users:,} users of {report.items:,} items"
    guests = f", with {report.guests:,} rows by guests" if report.guests else ""
    corrected = f". Corrected {report.corrected:,} stored order lines" * bool(report.corrected)
    _show_import(report, stored + guests + corrected, form)


@main.command()
@click.argument("file")
@parameters(ItemFileOptions)
@output_format
def import_items(file: str, form: str, **reading: Any) -> None:
    """Store the titles, categories, images, stock and other fields in FILE."""
    report = engine().import_items(file, **given(reading))
    _show_import(report, f"{report.stored:,} items", form)
