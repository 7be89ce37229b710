"""Sets a database up: its tables, where it reads ratings from, and its stored procedures."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import sqlalchemy as sa

from openslopeone.config import Settings
from openslopeone.database.connection import retry_ddl_until_unlocked, transaction
from openslopeone.database.dialects import dialect_of
from openslopeone.database.driver import shipped_folder
from openslopeone.errors import ConfigError, SchemaError
from openslopeone.inputs import IdType, is_integer
from openslopeone.linking import check_times, link_products, link_ratings
from openslopeone.named_lists import REMOVED
from openslopeone.procedures import PREFIX, all_procedures, install_procedures
from openslopeone.queries.named import check
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout, layout_digests
from openslopeone.schema.runs import locked
from openslopeone.schema.shadow import drop_shadows, shadowed
from openslopeone.schema.state import (
    SCHEMA_VERSION,
    State,
    check_agrees,
    check_version,
    differences,
    read_layout,
    read_state,
    read_version,
    record_settings,
    recorded_settings,
)
from openslopeone.schema.store import Store
from openslopeone.values import EVENTS, known_kinds

NEEDED = ("user_column", "item_column", "value_column", "id_column")  # in a linked table
log = logging.getLogger("openslopeone")

# Alembic keeps its connection in globals, so another thread's DDL would go to this database.
_alembic = threading.Lock()


def migrate(store: Store) -> None:
    """Create or upgrade everything. What the settings leave out stays as recorded."""

    settings = store.settings
    with locked(store.database, settings.lock_timeout) as connection:
        _check_before_upgrade(connection, settings)
        upgrade(connection, settings.lock_timeout)
        apply_settings(connection, settings, with_lists=True)
        record_settings(connection, settings)
        _say_what_else_is_recorded(read_state(connection, settings).layout, settings)


def _check_before_upgrade(connection: sa.Connection, settings: Settings) -> None:
    """Refuse a linked table now. After the upgrade, a refusal leaves no release able to serve."""
    version = read_version(connection)
    layout = read_layout(connection) if version and version < SCHEMA_VERSION else None
    if layout and not layout.source.ours:
        layout = replace(layout, values=settings.values or layout.values)
        check_times(connection, link_ratings(connection, layout, settings))


def _say_what_else_is_recorded(layout: Layout, settings: Settings) -> None:
    """Someone who has deleted a line from config.ini expects that setting to be gone."""
    usual = recorded_settings(Layout(layout.dialect))
    for name, value in recorded_settings(layout).items():
        undo = usual[name] if name.endswith("table") else "none"
        is_optional = name.endswith(("table", "_column", "guest_id")) and name not in NEEDED
        if is_optional and value and value != usual[name] and not getattr(settings, name):
            log.info("Still recorded: %s = %s. To unset it, set it to %s.", name, value, undo)
    if layout.tracking.control and settings.control is None:
        share = f"{100 * layout.tracking.control:g}%"
        log.info("Still recorded: control = %s. To unset it, set it to none.", share)
    for name in {each.name for each in layout.lists} - {each.name for each in settings.lists}:
        log.info("Still recorded: [list.%s]. To remove it, set its kind to %s.", name, REMOVED)


def is_blank(connection: sa.Connection) -> bool:
    """Whether nothing is set up yet, and there is no older data for `migrate` to take over."""
    version = read_version(connection)
    if version is not None and (version != SCHEMA_VERSION or read_layout(connection)):
        return False
    has_table = dialect_of(connection).columns(connection, tables.ratings.name)
    return not (has_table and tables.has_rows(connection, tables.ratings))


def prepare_for_build(connection: sa.Connection, settings: Settings) -> State:
    """The state for a build or a refresh, after another look at the ratings table."""
    state = read_state(connection, settings)
    found = layout = state.layout
    may_change = state.model is None and differences(layout, settings)  # no model could be spoiled
    if not may_change:
        check_agrees(layout, settings)
        found = link_products(connection, link_ratings(connection, layout, Settings()), Settings())
        if (found.user_ids, found.item_ids) != (layout.user_ids, layout.item_ids):
            raise ConfigError("The ratings table's id types changed. Run `openslopeone migrate`.")
    if may_change or found != layout:  # for example, its key no longer rules out repeats
        apply_settings(connection, settings)
        state = read_state(connection, settings)
    else:
        record_for_sql(connection, layout)  # a restored dump may have left the procedures behind
    return state


def apply_settings(
    connection: sa.Connection, settings: Settings, *, with_lists: bool = False
) -> None:
    """Make the recorded layout, the id columns and the procedures agree with the settings.

    `with_lists`, the named lists and their tracking follow too. The connection must hold the lock.
    """
    layout = recorded = read_layout(connection) or Layout(dialect_of(connection))
    columns = ("kind", "basket", "quantity", "visitor", "amount")
    has_event_columns = any(getattr(settings, f"{role}_column") for role in columns)
    is_undecided = has_event_columns and layout.meaning.is_opinion and not settings.value_column
    values = settings.values or (EVENTS.name if is_undecided else layout.values)
    layout = replace(layout, values=values, kinds=settings.kinds or layout.kinds, upgrading=False)
    layout = link_ratings(connection, layout, settings)
    if layout.source.ours:
        # Until the first import, only the named lists say what an item's id looks like.
        is_empty = not any(tables.has_rows(connection, t) for t in (tables.ratings, tables.events))
        named_ids = (item for each in settings.lists * with_lists for item in each.item_ids)
        has_text = is_empty and not all(map(is_integer, named_ids))
        layout = replace(
            layout,
            user_ids=settings.user_ids or layout.user_ids,
            item_ids=settings.item_ids or ("text" if has_text else layout.item_ids),
        )
    guest = settings.guest_id or layout.guest_id
    layout = replace(
        link_products(connection, layout, settings), guest_id=None if guest == "none" else guest
    )
    if found := differences(layout, settings):
        raise ConfigError(f"The linked table rules out the settings {', '.join(found)}.")

    if with_lists:
        layout = replace(layout, tracking=layout.tracking.updated(settings))
    named = {each.name: each for each in (*recorded.lists, *settings.lists * with_lists)}
    kept = {name: each for name, each in named.items() if each.text("kind") != REMOVED}
    layout = replace(layout, lists=tuple(kept.values()))
    for each in layout.lists:
        check(connection, layout, each)
    if not recorded.upgrading or layout.source != recorded.source:  # or it has just been checked
        check_times(connection, layout)
    store_layout(connection, layout, settings.lock_timeout)
    record_for_sql(
        connection, layout, [PREFIX + e.name for e in recorded.lists if e.name not in kept]
    )
    is_newly_linked = recorded.source.ours and not layout.source.ours
    if (
        is_newly_linked
        and not layout.meaning.is_opinion
        and tables.has_rows(connection, tables.events)
    ):
        log.warning(
            "The events in %s count beside your table. Delete those that it holds too.",
            tables.events.name,
        )


def record_for_sql(connection: sa.Connection, layout: Layout, removed: Sequence[str] = ()) -> None:
    """Update what SQL users rely on: the kinds, the digests in pasted queries, the procedures."""
    store_kinds(connection, layout)
    digests = " ".join(layout_digests(layout).values())
    connection.execute(
        tables.settings.update().values(layout_digests=digests, stored_values=layout.values)
    )
    if layout.dialect.has_procedures:
        install_procedures(connection, all_procedures(connection, layout), removed)


def upgrade(connection: sa.Connection, timeout: int) -> None:
    """Run the migrations that this database has not had."""
    from alembic import command  # a build need not load it
    from alembic.config import Config

    version = read_version(connection)
    if version is not None and version >= SCHEMA_VERSION:
        check_version(version)
        return
    dialect_of(connection).prepare_database(connection)
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(shipped_folder("migrations")).replace("%", "%%"))
    with _alembics_globals():
        try:
            retry_ddl_until_unlocked(connection, lambda: command.upgrade(config, "head"), timeout)
        except ValueError as error:  # how a revision, which imports nothing of ours, refuses
            raise SchemaError(str(error)) from error


@contextmanager
def _alembics_globals() -> Iterator[None]:
    """Put them back afterwards, as the caller may be in an Alembic migration of their own."""
    from alembic import context, op

    with _alembic:
        found = {module: dict(vars(module)) for module in (context, op)}
        try:
            yield
        finally:
            for module, names in found.items():
                vars(module).update(names)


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
