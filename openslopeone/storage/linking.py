"""Looks at a ratings table or view, ours or the site's, to learn how it must be read."""

from dataclasses import replace
from typing import NamedTuple

import sqlalchemy as sa

from openslopeone.config import Settings
from openslopeone.errors import ConfigError
from openslopeone.results import IdType
from openslopeone.storage.database import run, server_of
from openslopeone.storage.layout import EXACT, OUR_TABLE, Layout, Source
from openslopeone.storage.source import quote

INTEGERS = ("tinyint", "smallint", "mediumint", "int", "bigint")
NUMBERS = (*INTEGERS, "decimal", "float", "double")
TEXTS = ("char", "varchar", "tinytext", "text", "mediumtext", "longtext", "enum", "uuid")


class Column(NamedTuple):
    name: str
    type: str
    collation: str | None
    in_key: bool
    required: bool


def link(connection: sa.Connection, layout: Layout, settings: Settings) -> Layout:
    """`layout` with the table that the settings name, and that table's id types.

    What they leave out stays as recorded, unless it is another table.
    """
    recorded = layout.source
    if not recorded.ours and settings.table in (None, recorded.name):
        settings = replace(
            settings,
            table=recorded.name,
            user_column=settings.user_column or recorded.user,
            item_column=settings.item_column or recorded.item,
            value_column=settings.value_column or recorded.value or "none",
            time_column=settings.time_column or recorded.time,
        )
    schema, table = None, settings.table or OUR_TABLE
    if "." in table and not columns_of(connection, table):
        schema, table = table.split(".", 1)
    columns = {column.name.lower(): column for column in columns_of(connection, table, schema)}
    if not columns:
        raise ConfigError(
            f"The ratings table {settings.table!r} does not exist, or this account may not read it."
        )

    def find(setting: str, name: str, types: tuple[str, ...] = ()) -> Column:
        if name.lower() not in columns:
            raise ConfigError(
                f"{table!r} has no column {name!r}. Set `{setting}` to one of {list(columns)}."
            )
        column = columns[name.lower()]
        if types and column.type not in types:
            raise ConfigError(
                f"The `{setting}` {name!r} is of type {column.type}, not one of "
                f"{', '.join(types)}. Name a view that converts it."
            )
        return column

    user = find("user_column", settings.user_column or "user_id", INTEGERS + TEXTS)
    item = find("item_column", settings.item_column or "item_id", INTEGERS + TEXTS)
    value, time = settings.value_column, settings.time_column
    usual = "rating" in columns and (layout.values == "plays" or table == OUR_TABLE)
    if (value is None and usual) or (value in (None, "none") and layout.values == "ratings"):
        value = "rating"
    rating = None if value in (None, "none") else find("value_column", str(value), NUMBERS)
    key = [column.name for column in columns.values() if column.in_key]
    unique = bool(key) and set(key) <= {user.name, item.name}
    source = Source(
        table=table,
        schema=schema,
        user=user.name,
        item=item.name,
        value=rating.name if rating else None,
        time=None if time in (None, "none") else find("time_column", str(time)).name,
        key=() if unique else tuple(key),
        unique=unique,
        native=False,
        user_collation=user.collation,
    )
    exact = {user.collation, item.collation} <= {None, EXACT.get(layout.server)}
    if source.ours and unique and exact and columns["rating"].required:
        source = Source()
    return replace(layout, source=source, user_ids=ids_of(user), item_ids=ids_of(item))


def ids_of(column: Column) -> IdType:
    return "integer" if column.type in INTEGERS else "text"


def columns_of(connection: sa.Connection, table: str, schema: str | None = None) -> list[Column]:
    """Not by reflection, which needs SHOW VIEW where this needs only SELECT."""
    if server_of(connection) != "sqlite":
        rows = run(
            connection,
            "SELECT column_name, data_type, collation_name, column_key = 'PRI', is_nullable = 'NO' "
            "FROM information_schema.columns WHERE table_schema = COALESCE(:schema, DATABASE()) "
            "AND table_name = :table ORDER BY ordinal_position",
            schema=schema,
            table=table,
        )
        return [Column(*row) for row in rows]
    if schema:
        return []
    sql = "SELECT name, lower(type), pk > 0, `notnull` FROM pragma_table_info(:table)"
    return [
        Column(name, _sqlite_type(connection, table, name, declared), None, *flags)
        for name, declared, *flags in run(connection, sql, table=table).all()
    ]


def _sqlite_type(connection: sa.Connection, table: str, column: str, declared: str) -> str:
    if not declared:  # an expression in a view has only the type of its values
        sql = f"SELECT typeof({quote(column)}) FROM {quote(table)} WHERE {quote(column)} NOT NULL"
        declared = run(connection, f"{sql} LIMIT 1").scalar() or "integer"
    if "int" in declared:
        return "int"
    return "text" if any(word in declared for word in ("char", "text", "uuid")) else "double"
