"""Describing, hiding or boosting one item."""

from typing import Any

import sqlalchemy as sa

from openslopeone.database.connection import transaction
from openslopeone.errors import ConfigError
from openslopeone.ids import Id
from openslopeone.item_fields import LINKED_FIELDS, ItemFields
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.state import State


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


def linked_names(layout: Layout) -> list[str]:
    """The fields that come from the site's own table, and so cannot be stored."""
    return [field.name for field in LINKED_FIELDS if layout.linked(field.role)]
