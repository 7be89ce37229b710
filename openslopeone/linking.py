"""Looks at the site's own tables of ratings and products, to learn how they must be read."""

import re
import time
from dataclasses import replace

import sqlalchemy as sa

from openslopeone.config import Settings
from openslopeone.database.dialects.base import DATES, INTEGERS, NUMBERS, TEXTS
from openslopeone.database.driver import run
from openslopeone.errors import ConfigError
from openslopeone.history.source_rows import SourceRows
from openslopeone.item_fields import LINKED_FIELDS
from openslopeone.model.constants import DAY
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout, ProductsTable, RatingsTable
from openslopeone.schema.linked import LinkedTable, quote, with_recorded_columns

DAY_AS_A_NUMBER = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d[0-5]\d[0-5]\d)?(\.0*)?"

TYPES: dict[str | None, tuple[str, ...]] = {
    "text": TEXTS,
    "names": (*INTEGERS, *TEXTS, "set"),
    "number": (*NUMBERS, "bit"),
    "time": (*NUMBERS, *TEXTS, *DATES),
}


def link_ratings(connection: sa.Connection, layout: Layout, settings: Settings) -> Layout:
    """The layout with the ratings table that the settings name, and that table's id types."""
    if not layout.source.ours and settings.table in (None, layout.source.name):
        settings = with_recorded_columns(settings, layout.source, "table")
    table = LinkedTable(connection, settings.table or tables.ratings.name, "ratings")
    is_ours = table.name == tables.ratings.name
    user = table.column("user_column", settings.user_column or "user_id", INTEGERS + TEXTS)
    item = table.column("item_column", settings.item_column or "item_id", INTEGERS + TEXTS)

    value = settings.value_column
    if value in (None, "none") and layout.meaning.is_count:
        value = settings.quantity_column or value
    time = table.optional("time_column", settings.time_column, (*NUMBERS, *TEXTS, *DATES))
    time_type = table.column("time_column", time).type if time else None
    if is_ours and not time and table.has(str(RatingsTable.time)):
        time = RatingsTable.time
    visitor = table.optional("visitor_column", settings.visitor_column, INTEGERS + TEXTS)
    if visitor and layout.meaning.is_opinion:
        raise ConfigError("A `visitor_column` is for events and plays. Ratings need a user.")
    is_usual = value is None and table.has("rating") and (layout.meaning.is_count or is_ours)
    if is_usual or (value in (None, "none") and layout.meaning.is_opinion):
        value = "rating"
    unique = bool(table.key) and set(table.key) <= {user.name, item.name}
    source = RatingsTable(
        table=table.name,
        schema=table.schema,
        user=user.name,
        item=item.name,
        value=table.optional("value_column", value, NUMBERS),
        time=time,
        time_type=time_type,
        kind=table.optional("kind_column", settings.kind_column),
        quantity=table.optional("quantity_column", settings.quantity_column, NUMBERS),
        basket=table.optional("basket_column", settings.basket_column),
        visitor=visitor,
        visitor_collation=table.column("visitor_column", visitor).collation if visitor else None,
        amount=table.optional("amount_column", settings.amount_column, NUMBERS),
        key=() if unique else table.key,
        unique=unique,
        native=False,
        user_collation=user.collation,
    )
    exact = {user.collation, item.collation} <= {None, layout.dialect.exact_collation}
    if source.ours and unique and exact and table.column("value_column", "rating").required:
        source = RatingsTable(time=time, time_type=time_type)
    return replace(layout, source=source, user_ids=user.id_type, item_ids=item.id_type)


def newest_sql(rows: SourceRows, known: float | None) -> str:
    """The latest time among the rows after the `known` one. One after tomorrow is a mistake."""
    rows = (rows.after(known) if known else rows).narrowed(f"{rows.time} < {time.time() + DAY}")
    return rows.select({"newest": f"MAX({rows.time})"})


def newest_time(
    connection: sa.Connection, layout: Layout, of_all: float | None, known: float | None = None
) -> float | None:
    """That of a linked table alone, as views that are recorded beside it would hide its death."""
    if layout.source.ours or not layout.source.time:
        return of_all
    found = run(connection, newest_sql(SourceRows(layout, layout.source), known)).scalar()
    return float(found) if found else known


def check_times(connection: sa.Connection, layout: Layout) -> None:
    """Refuse a column of times that the server would misread. This reads the whole column."""
    source = layout.source
    if not source.time_type or source.time_type in DATES:
        return
    column, table = quote(source.time), quote(source.schema, source.table)
    is_given = (
        f"TRIM({column}) <> '' AND SUBSTR({column}, 1, 4) <> '0000' AND TRIM({column}) <> '0'"
    )
    ends = run(
        connection, f"SELECT MIN({column}), MAX({column}) FROM {table} WHERE {is_given}"
    ).one()
    misread = [ends[0]] * all(re.fullmatch(DAY_AS_A_NUMBER, str(end)) for end in ends)
    if isinstance(ends[1], str):  # on SQLite, any column may hold text
        is_date = layout.dialect.is_written_date_sql(column)
        seconds = layout.dialect.epoch_sql(column, source.time_type)  # NULL for a 31st month
        is_odd = f"{is_given} AND (NOT {is_date} OR {seconds} IS NULL)"
        odd = run(
            connection, f"SELECT {column} FROM {table} WHERE {is_odd} ORDER BY 1 DESC LIMIT 1"
        )
        misread = [cell for cell in odd.scalars() if isinstance(cell, str)]
    for cell in misread:
        raise ConfigError(
            f"The `time_column` {source.time!r} holds {str(cell)[:40]!r}, which would be misread. "
            "A time must be a date, a number of seconds since 1970, or text such as "
            "2024-01-31 18:30. Name a view that converts it."
        )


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
