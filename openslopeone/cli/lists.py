"""Commands that print or export lists, predictions and explanations."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import click

from openslopeone.cli.root import (
    engine,
    given,
    item_option,
    limit_option,
    log,
    main,
    output_format,
    parameters,
    params_option,
    show_json,
    show_record,
    show_rows,
    user_option,
)
from openslopeone.named_lists import AGAIN, BY_USER, LIST_KINDS, OWN_ITEMS, ListKind
from openslopeone.options import FilterOptions, Limit, ListOptions, ScoreOptions
from openslopeone.queries.standalone import NAMES
from openslopeone.results import Recommendation

FLAGGED = {kind.flag: kind for kind in LIST_KINDS if kind.flag}


def _kind_options(command: Callable[..., None]) -> Callable[..., None]:
    """An option for each kind of list, which takes the item or the items that it is about."""
    for flag, kind in reversed(FLAGGED.items()):
        several = kind.about == "item_ids"
        details: Any = {"metavar": "ID", "multiple": several}
        details = (
            details if kind.about in ("item_id", "item_ids") else {"is_flag": True, "default": None}
        )
        text = f"{kind.purpose}." + " Repeat it for each." * several
        command = click.option(f"--{flag}", help=text, **details)(command)
    return command


@main.command()
@click.option("--user", metavar="ID", help="List for this user, or leave out what they have.")
@_kind_options
@parameters(Limit, ListOptions)
@output_format
def recommend(user: str | None, form: str, **flags: Any) -> None:
    """List the best items for a user, an item or a cart, or what is trending."""
    asked = given({flag: flags.pop(flag) for flag in FLAGGED})
    named = ", ".join(f"--{flag}" for flag in FLAGGED)
    if len(asked) > 1:
        raise click.UsageError(f"Give only one of {named}.")
    kind, about = next(((FLAGGED[flag], value) for flag, value in asked.items()), (BY_USER, None))
    if kind.about == "user_id" and user is None and not flags["visitor"]:
        raise click.UsageError(
            "Give --user or --visitor" + (" too." if asked else f", or one of {named}.")
        )
    arguments = {kind.about or "user_id": about} | {"user_id": user} | given(flags)
    listed = getattr(engine(), kind.call)(**arguments)
    if not listed and flags["limit"]:
        log.warning("Nothing to list: %s.", _why_empty(user, kind, flags))
    _show_list(listed, form)


@main.command()
@click.argument("name")
@click.option("--user", "user_id", metavar="ID", help="The user who will see it.")
@click.option("--visitor", metavar="ID", help="The visitor who will see it.")
@click.option("--item", "item_id", metavar="ID", help="The item on the page.")
@click.option("--basket", "item_ids", metavar="ID", multiple=True, help="Each item in the cart.")
@click.option("--exclude", metavar="ID", multiple=True, help="Never this item. May be repeated.")
@params_option
@limit_option
@output_format
def show(name: str, form: str, **showing: Any) -> None:
    """Give a list that config.ini names, and log it as shown."""
    oso = engine()
    listed = oso.show(name, **given(showing))
    recorded = oso._store.call(lambda _, s: s.layout.lists)
    if any(each.name == name and each not in recorded for each in oso.settings.lists):
        log.warning("This is the list as it was recorded. To apply your changes, run `migrate`.")
    if form == "table":
        log.info("Shown id: %s.%s", listed.id, " This is the control group." * listed.control)
        _show_list(listed, form)
    else:
        _show_list(listed, form, shown_id=listed.id, control=listed.control)


def _why_empty(user: str | None, kind: ListKind, flags: dict[str, Any]) -> str:
    filters = [
        name
        for name in ("category", "only", "exclude", "exclude_top", "price", "max_age", "offset")
        if flags[name]
    ]
    if filters:
        return f"no item is left after --{', --'.join(filters).replace('_', '-')}"
    if kind.seeds in OWN_ITEMS:
        done = "bought" if kind is AGAIN else "viewed"
        return f"the user has {done} nothing that is still available"
    if not flags["fallback"]:
        return "no item has a score, and --no-fallback allows no others"
    if user is not None and engine().get_trending_items(1, method="popular"):
        return "the user has rated or dismissed every item that can be listed; see --include-rated"
    return "every other item is hidden or unavailable"


@main.command()
@click.argument("items", metavar="ITEM...", nargs=-1, required=True)
@click.option("--user", metavar="ID", help="Order for this user, and not by trend.")
@parameters(ListOptions)
@output_format
def rank(items: tuple[str, ...], user: str | None, form: str, **flags: Any) -> None:
    """Put the given items in the best order."""
    _show_list(engine().rank(user, items, **given(flags)), form)


def _show_list(listed: list[Recommendation], form: str, **more: object) -> None:
    rows = [asdict(each) | more for each in listed]
    if form == "json":
        show_json(rows)
    else:
        show_rows(rows, ("item_id", "score", "source", "title", *more), form)


@main.command()
@user_option
@item_option
@parameters(ScoreOptions)
@output_format
def predict(form: str, **question: Any) -> None:
    """Predict the rating that a user would give an item."""
    show_record(engine().predict(**question), form)


@main.command()
@click.option("--user", "user_id", metavar="ID")
@click.option("--visitor", metavar="ID")
@item_option
@parameters(ScoreOptions)
@output_format
def explain(form: str, **question: Any) -> None:
    """Show the user's items behind an item's score."""
    if question["user_id"] is None and not question["visitor"]:
        raise click.UsageError("Give --user or --visitor.")
    found = engine().explain(**question)
    if form == "json":
        show_json(found)
        return
    shared = ", and is shared among the items below" if found.reasons else ""
    prior = f" Of that, {found.prior:.4f} is for being hot or new{shared}." if found.prior else ""
    log.info("Score %.4f, from %s.%s", found.score, found.source, prior)
    columns = ("item_id", "rating", "contribution", "title")
    if found.reasons or form != "table":
        show_rows(list(map(asdict, found.reasons)), columns, form)


@main.command()
@click.argument("query", type=click.Choice(NAMES))
def sql(query: str) -> None:
    """Print a list's SQL for this database, to paste into any language."""
    click.echo(engine().sql(query), nl=False)


@main.command()
@click.argument("file", required=False)
@click.option("--table", metavar="oso_NAME", help="Publish to this table instead of a file.")
@click.option("--by", type=click.Choice(["user", "item"]), default="user", show_default=True)
@click.option(
    "--user", "users", metavar="ID", multiple=True, help="Only this user. May be repeated."
)
@click.option("--format", type=click.Choice(["csv", "jsonl", "parquet"]), help="[default: by name]")
@click.option(
    "--force",
    is_flag=True,
    help="Replace what is not an earlier export, and export even if the ratings are mostly gone.",
)
@click.option("--list", metavar="NAME", help="Write this named list.")
@params_option
@limit_option
@parameters(FilterOptions)
def export(file: str | None, table: str | None, **choices: Any) -> None:
    """Write every user's or item's list to FILE (- for standard output), or to a table."""
    if (file is None) == (table is None):
        raise click.UsageError("Give either FILE or --table.")
    log.info("Exported %s rows.", f"{engine().export(file, table=table, **given(choices)):,}")
