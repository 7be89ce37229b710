"""Describing, hiding or boosting one item, and the rule for one pair."""

from typing import Any, Literal, get_args

import sqlalchemy as sa

from openslopeone.database.connection import transaction
from openslopeone.errors import ConfigError, InputError
from openslopeone.inputs import Id
from openslopeone.item_fields import LINKED_FIELDS, ItemFields
from openslopeone.options import Choice
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.state import State

Rule = Literal["pin", "never"]


def set_item(connection: sa.Connection, state: State, item: Id, given: ItemFields) -> None:
    """What is None stays as it was."""
    changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    layout, key = state.layout, {"item_id": state.layout.item(item)}
    for name in changes.keys() & linked_names(layout):
        assert layout.products is not None
        raise ConfigError(
            f"`{name}` comes from your table {layout.products.name!r}, which openslopeone only "
            "reads. Write it there."
        )
    categories = changes.pop("categories", None)
    with transaction(connection):
        connection.execute(layout.dialect.upsert(tables.items, key | changes))
        if categories is not None:
            connection.execute(tables.categories.delete().filter_by(**key))
            for category in set(categories):
                connection.execute(tables.categories.insert().values(**key, category=category))


def set_pair(
    connection: sa.Connection, state: State, item: Id, other: Id, rule: Rule | None
) -> None:
    """A pair has one rule. As `never` holds both ways, any rule replaces that of the other way."""
    one, two, rules = state.layout.item(item), state.layout.item(other), tables.pair_rules
    if one == two:
        raise InputError("A pair is of two different items.")
    if rule is not None:
        Choice("", choices=get_args(Rule)).checked("rule", rule)
    key, reverse = {"item_id1": one, "item_id2": two}, {"item_id1": two, "item_id2": one}
    last = connection.scalar(sa.select(sa.func.max(rules.c.position)).filter_by(item_id1=one))
    with transaction(connection):
        connection.execute(
            rules.delete().filter_by(**reverse | ({} if rule == "never" else {"rule": "never"}))
        )
        if rule is None:
            connection.execute(rules.delete().filter_by(**key))
        else:
            row = key | {"rule": rule, "position": (last or 0) + 1}
            connection.execute(state.layout.dialect.upsert(rules, row, {"rule": rule}))


def linked_names(layout: Layout) -> list[str]:
    """The fields that come from the site's own table, and so cannot be stored."""
    return [field.name for field in LINKED_FIELDS if layout.linked(field.role)]
