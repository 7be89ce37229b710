"""Looks at the site's own table or view of products, to learn how it must be read."""

from dataclasses import replace

import sqlalchemy as sa

from openslopeone.config import Settings
from openslopeone.database.dialects.base import DATES, INTEGERS, NUMBERS, TEXTS
from openslopeone.item_fields import LINKED_FIELDS
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout, ProductsTable
from openslopeone.schema.linked import LinkedTable, with_recorded_columns

TYPES: dict[str | None, tuple[str, ...]] = {
    "text": TEXTS,
    "names": (*INTEGERS, *TEXTS, "set"),
    "number": (*NUMBERS, "bit"),
    "time": (*NUMBERS, *TEXTS, *DATES),
}


def link_products(connection: sa.Connection, layout: Layout, settings: Settings) -> Layout:
    """The layout with the products table that the settings name. Naming ours unlinks it."""
    if layout.products and settings.items_table in (None, layout.products.name):
        settings = with_recorded_columns(settings, layout.products, "items_table")
    if settings.items_table in (None, tables.items.name):
        return replace(layout, products=None)
    table = LinkedTable(connection, str(settings.items_table), "products")
    usual_id = "item_id" if table.has("item_id") else "id"
    key = table.column("id_column", settings.id_column or usual_id, INTEGERS + TEXTS)
    columns = {}
    for field in LINKED_FIELDS:
        setting, types = f"{field.role}_column", TYPES[field.column.linked]
        columns[field.role] = table.optional(setting, getattr(settings, setting), types)
    added = columns["added"]
    products = ProductsTable(
        table=table.name,
        schema=table.schema,
        id=key.name,
        id_type=key.id_type,
        id_collation=key.collation,
        added_type=table.column("added_column", added).type if added else None,
        columns=tuple((role, column) for role, column in columns.items() if column),
    )
    return replace(layout, products=products)
