"""Sets a database up: its tables, where it reads ratings from, and its stored procedures."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from openslopeone.catalogue.products import link_products
from openslopeone.config import Settings
from openslopeone.database.dialects import dialect_of
from openslopeone.errors import ConfigError
from openslopeone.history.source import check_times, link_ratings
from openslopeone.inputs import is_integer
from openslopeone.named_lists import REMOVED
from openslopeone.procedures import PREFIX, all_procedures
from openslopeone.queries.named import check
from openslopeone.schema import routines, tables
from openslopeone.schema.digests import layout_digests
from openslopeone.schema.install import store_kinds, store_layout
from openslopeone.schema.layout import Layout
from openslopeone.schema.runs import locked
from openslopeone.schema.state import (
    SCHEMA_VERSION,
    State,
    check_agrees,
    differences,
    read_layout,
    read_state,
    read_version,
    record_settings,
    recorded_settings,
)
from openslopeone.schema.store import Store
from openslopeone.values import EVENTS

NEEDED = ("user_column", "item_column", "value_column", "id_column")  # in a linked table
log = logging.getLogger("openslopeone")


def migrate(store: Store) -> None:
    """Create or upgrade everything. What the settings leave out stays as recorded."""
    from openslopeone.schema.upgrade import upgrade  # a build need not load Alembic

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
        routines.install(connection, all_procedures(connection, layout), removed)
