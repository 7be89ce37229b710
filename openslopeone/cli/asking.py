"""Commands that ask the model something."""

import logging
from dataclasses import asdict
from typing import Any, get_args

import click

from openslopeone.cli.output import show_json, show_record, show_rows
from openslopeone.cli.root import engine, formats, log, options
from openslopeone.queries.plain import QUERIES
from openslopeone.results import Method

_scoring = options(
    click.option(
        "--method", type=click.Choice(get_args(Method)), default="neighbors", show_default=True
    ),
    click.option(
        "--min-support",
        type=click.IntRange(0),
        default=1,
        help="Ignore pairs with fewer co-raters.",
    ),
    formats,
)
_pair = options(
    click.option("--user", "user_id", metavar="ID", required=True),
    click.option("--item", "item_id", metavar="ID", required=True),
)


@click.command()
def demo() -> None:
    """Try it on a small generated record shop. Touches no file and no database."""
    from openslopeone.demo import LISTENER, LISTENERS, shop

    log.setLevel(logging.WARNING)
    oso, history = shop()
    with oso:
        listed = oso.get_recommended_items_by_user(LISTENER, len(history))
    columns = ("rated", "stars", "may also like")
    rows = [(*rated, item.title) for rated, item in zip(history, listed, strict=True)]
    click.echo(f"One of {LISTENERS} generated listeners, fond of jazz and folk:\n")
    show_rows([dict(zip(columns, row, strict=True)) for row in rows], columns)


@click.command()
@click.option("--user", metavar="ID", help="List for this user.")
@click.option("--item", metavar="ID", help="List for people who like this item.")
@click.option("--limit", type=click.IntRange(0), default=20, show_default=True)
@click.option("--offset", type=click.IntRange(0), default=0, help="Skip this many, for paging.")
@click.option("--exclude", metavar="ID", multiple=True, help="Never this item. May be repeated.")
@click.option("--only", metavar="ID", multiple=True, help="Only these items. May be repeated.")
@click.option("--category", help="Only items in this category.")
@click.option("--include-rated", is_flag=True, help="Allow items that the user has rated.")
@click.option("--exclude-top", type=click.IntRange(0), metavar="N", help="Without the N top hits.")
@click.option(
    "--fallback/--no-fallback", default=True, help="Fill a short list with popular items."
)
@_scoring
def recommend(user: str | None, item: str | None, form: str, **choices: Any) -> None:
    """List the best items for a user, or for an item."""
    choices["only"] = choices["only"] or None
    if user is not None and item is None:
        listed = engine().get_recommended_items_by_user(user, **choices)
    elif item is not None and user is None:
        listed = engine().get_recommended_items_by_id(item, **choices)
    else:
        raise click.UsageError("Give either --user or --item.")
    if form == "json":
        show_json(listed)
    else:
        show_rows(list(map(asdict, listed)), ("item_id", "score", "source", "title"), form)


@click.command()
@_pair
@_scoring
def predict(form: str, **question: Any) -> None:
    """Predict the rating that a user would give an item."""
    show_record(engine().predict(**question), form)


@click.command()
@_pair
@_scoring
def explain(form: str, **question: Any) -> None:
    """Show the user's items behind an item's score."""
    found = engine().explain(**question)
    if form == "json":
        show_json(found)
        return
    log.info("Score %.4f, from %s.", found.score, found.source)
    columns = ("item_id", "rating", "contribution", "title")
    show_rows(list(map(asdict, found.reasons)), columns, form)


@click.command()
@click.argument("query", type=click.Choice(list(QUERIES)))
def sql(query: str) -> None:
    """Print a list's SQL for this database, to paste into any language."""
    click.echo(engine().sql(query), nl=False)


COMMANDS = (demo, recommend, predict, explain, sql)
