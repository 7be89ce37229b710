"""Commands that store or delete one thing."""

from typing import Any

import click

from openslopeone.cli.output import show_record
from openslopeone.cli.parameters import given, item_option, output_format, parameters, user_option
from openslopeone.cli.root import engine, main
from openslopeone.item_fields import ItemFields
from openslopeone.moments import parse_moment

_at = click.option(
    "--at", type=parse_moment, metavar="TIME", help="ISO 8601 or epoch seconds. [default: now]"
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
