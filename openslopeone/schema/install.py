"""Gives the tables the id types of a layout, and records it."""

from functools import partial

import sqlalchemy as sa

from openslopeone.database.connection import retry_ddl_until_unlocked, transaction
from openslopeone.errors import ConfigError
from openslopeone.inputs import IdType, is_integer
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.shadow import drop_shadows, shadowed
from openslopeone.values import known_kinds


def store_layout(connection: sa.Connection, layout: Layout, timeout: int) -> None:
    """Give every id column the layout's type, and record the layout. Safe to run again."""
    drop_shadows(connection)  # all that is left to do if a run was cut short after its swap
    unused = [] if layout.source.ours else [tables.ratings]
    if unused and layout.meaning.is_opinion and tables.has_rows(connection, tables.events):
        unused.append(tables.events)  # an empty log is converted, as it may get clicks
    in_use = [table for table in tables.of_parts("data") if table not in unused]
    changes = {table: wrong for table in in_use if (wrong := _wrong_ids(connection, layout, table))}
    for table, columns in changes.items():
        _check_convertible(connection, table, columns)
    # The user ids of a model are in the first of these tables, and its item ids in the second.
    if any(_wrong_ids(connection, layout, t) for t in (tables.built_ratings, tables.item_stats)):
        with shadowed(connection, layout, tables.MODEL) as empty:
            # A model of other ids is of no use, nor is the one before it.
            empty.publish(connection, tables.MODEL, timeout, retiring=tables.PREVIOUS.values())
    for table, columns in changes.items():
        change = partial(layout.dialect.change_id_types, connection, table, columns)
        retry_ddl_until_unlocked(connection, change, timeout)
    with transaction(connection):
        store_kinds(connection, layout)
        connection.execute(sa.update(tables.settings).values(layout=layout.to_json()))
    if layout.source.ours and layout.dialect.columns(connection, tables.set_aside_events.name):
        _bring_back_events(connection)


def store_kinds(connection: sa.Connection, layout: Layout) -> None:
    """Make the table by which SQL weighs events agree with the layout."""
    rows = {(name, *kind) for name, kind in known_kinds(layout.kinds).items() if kind.matters}
    if rows != set(map(tuple, connection.execute(tables.kinds.select()))):
        with transaction(connection):
            connection.execute(tables.kinds.delete())
            connection.execute(tables.kinds.insert().values(sorted(rows)))


def _bring_back_events(connection: sa.Connection) -> None:
    aside = tables.set_aside_events
    with transaction(connection):
        connection.execute(tables.events.insert().from_select(aside.c.keys(), aside.select()))
        connection.execute(aside.delete())
    sa.Table(aside.name, sa.MetaData()).drop(connection)


def _wrong_ids(connection: sa.Connection, layout: Layout, table: sa.Table) -> dict[str, IdType]:
    """The id columns that have another type than the layout's, with the type they need."""
    found = {each.name: each.id_type for each in layout.dialect.columns(connection, table.name)}
    return {
        name: wanted for name, wanted in layout.id_types(table).items() if found[name] != wanted
    }


def _check_convertible(
    connection: sa.Connection, table: sa.Table, columns: dict[str, IdType]
) -> None:
    for name in (name for name, id_type in columns.items() if id_type == "integer"):
        stored = connection.scalars(
            sa.select(table.c[name]).where(table.c[name].is_not(None)).distinct()
        ).all()
        if not all(map(is_integer, stored)):
            raise ConfigError(
                f"{table.name} holds text ids, so they cannot become integers. "
                "Keep the ids as text, or delete those rows first."
            )
