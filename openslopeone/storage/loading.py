"""Imports: a whole frame into the live tables, or none of it."""

import polars as pl
import sqlalchemy as sa

from openslopeone.storage.bulk import inserts, send
from openslopeone.storage.database import transaction
from openslopeone.storage.layout import Layout
from openslopeone.storage.writes import has_rows, replacing

KEYS_AT_ONCE = 1000


def store_ratings(connection: sa.Connection, layout: Layout, frame: pl.DataFrame) -> None:
    rows = frame.select(user_id="user", item_id="item", rating="rating")
    tail = replacing(layout.server, "user_id, item_id", ["rating"])
    with transaction(connection):
        if not layout.source.unique and has_rows(connection, "oso_user_ratings"):
            delete(connection, "oso_user_ratings", rows.drop("rating"))  # no key replaces them
        send(connection, inserts(layout.server, "oso_user_ratings", rows, tail))


def store_items(connection: sa.Connection, layout: Layout, frame: pl.DataFrame) -> None:
    """Only the columns that the frame has are changed."""
    frame = frame.rename({"item": "item_id"})
    rows = frame.drop("categories", strict=False)
    tail = replacing(layout.server, "item_id", rows.columns)
    with transaction(connection):
        send(connection, inserts(layout.server, "oso_items", rows, tail))
        if "categories" in frame.columns:
            delete(connection, "oso_item_categories", frame.select("item_id"))
            listed = frame.select("item_id", category="categories")
            listed = listed.explode("category", empty_as_null=False).drop_nulls().unique()
            send(connection, inserts(layout.server, "oso_item_categories", listed))


def delete(connection: sa.Connection, table: str, keys: pl.DataFrame, where: str = "") -> None:
    """The rows with these keys of one or two columns, by lookups that every planner indexes."""
    *first, last = keys.columns
    conditions = [f"{name} = :first" for name in first] + [f"{last} IN :last"]
    statement = sa.text(f"DELETE FROM {table} WHERE {' AND '.join(conditions)} {where}")
    statement = statement.bindparams(sa.bindparam("last", expanding=True))
    for (value,), group in keys.group_by(first) if first else [((None,), keys)]:
        for part in group.iter_slices(KEYS_AT_ONCE):
            connection.execute(statement, {"first": value, "last": part[last].to_list()})
