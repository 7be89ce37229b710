"""Commands that import, link, store or delete data."""

from typing import Any

import click

from openslopeone import platforms
from openslopeone.cli.root import (
    engine,
    given,
    item_option,
    log,
    main,
    meaning,
    output_format,
    parameters,
    show_record,
    table,
    user_option,
)
from openslopeone.importing.interface import ImportOptions, ImportReport, ItemFileOptions
from openslopeone.inputs import parse_moment, printable
from openslopeone.item_fields import ItemFields
from openslopeone.values import MEANINGS

_at = click.option(
    "--at", type=parse_moment, metavar="TIME", help="ISO 8601 or epoch seconds. [default: now]"
)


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


@main.command()
@click.argument("platform", type=click.Choice(list(platforms.PLATFORMS)))
@click.option(
    "--prefix",
    help="What the shop's table names start with, such as wp_, or shop.wp_ in another database. "
    "[default: wp_ for WooCommerce, ps_ for PrestaShop, and otherwise none]",
)
@click.option("--print", "only_print", is_flag=True, help="Print the SQL, and change nothing.")
def link(platform: str, prefix: str | None, only_print: bool) -> None:
    """Read orders and products from a shop's own tables.

    Creates or replaces two views, and migrates to read them. It alters none of the shop's tables.
    """
    if only_print:
        click.echo(platforms.views_sql(platform, prefix), nl=False)
        return
    platforms.link(engine()._store, platform, prefix)
    click.echo(
        f"Linked {platforms.PLATFORMS[platform].title} through the views {platforms.ORDERS} and "
        f"{platforms.PRODUCTS}. Now run `openslopeone build`."
    )


@main.command()
@user_option
@item_option
@click.option("--rating", type=float, help="Or a play count. An event needs none.")
@_at
def rate(**rating: Any) -> None:
    """Store one rating."""
    engine().rate(**rating)


@main.command()
@click.option("--user", "user_id", metavar="ID", help="Leave it out for a guest.")
@item_option
@click.option("--kind", default="purchase", show_default=True, help="Such as view, cart or return.")
@click.option("--quantity", type=float, default=1, show_default=True)
@click.option("--basket", metavar="ID", help="The order that it belongs to.")
@click.option("--visitor", metavar="ID", help="The browser or device.")
@click.option("--amount", type=float, help="What the whole quantity cost.")
@click.option("--event-id", metavar="ID", help="A name that makes a retry safe.")
@click.option("--shown", metavar="ID", help="For a click, the id of the list that was shown.")
@_at
def record(**event: Any) -> None:
    """Add one event to the log."""
    engine().record(**event)


@main.command()
@click.option("--visitor", metavar="ID", required=True)
@user_option
def sign_in(visitor: str, user_id: str) -> None:
    """Make a visitor's events so far a user's."""
    engine().sign_in(visitor, user_id)


@main.command()
@user_option
@item_option
@click.option("--undo", is_flag=True, help="Allow the item again.")
def dismiss(undo: bool, **pair: Any) -> None:
    """Keep an item out of one user's lists."""
    (engine().undismiss if undo else engine().dismiss)(**pair)


@main.command()
@item_option
@parameters(ItemFields)
def set_item(**fields: Any) -> None:
    """Describe, hide or boost one item. What is not given stays as it was."""
    engine().set_item(**given(fields))


@main.command()
@click.argument("item")
@click.argument("other")
@click.argument("rule", type=click.Choice(["pin", "never", "none"]))
def set_pair(item: str, other: str, rule: Any) -> None:
    """Pin OTHER on the page of ITEM and in its carts, or never show the two together."""
    engine().set_pair(item, other, None if rule == "none" else rule)


@main.command()
@click.option("--user", "user_id", metavar="ID")
@click.option("--visitor", metavar="ID", help="A visitor who never signed in.")
@output_format
def forget_user(form: str, **person: Any) -> None:
    """Delete all that is stored of one person, and say how much that was."""
    if person == dict.fromkeys(person):
        raise click.UsageError("Give --user or --visitor.")
    show_record(engine().forget_user(**person), form)
