"""An import from start to end: read and check everything, then store it in one transaction."""

from dataclasses import replace
from typing import Any

import polars as pl
import sqlalchemy as sa

from openslopeone import importing, installing
from openslopeone.config import Settings
from openslopeone.errors import SchemaError
from openslopeone.results import IdType, ImportReport
from openslopeone.storage.database import Database
from openslopeone.storage.linking import columns_of
from openslopeone.storage.loading import store_items, store_ratings
from openslopeone.storage.lock import locked
from openslopeone.storage.state import (
    SCHEMA_VERSION,
    State,
    check_agrees,
    differences,
    read_state,
    read_version,
    record_settings,
)
from openslopeone.storage.writes import check_writable, has_rows


def import_ratings(
    database: Database, settings: Settings, source: Any, options: dict[str, Any]
) -> ImportReport:
    state, empty = _prepare(database, settings)
    layout = state.layout
    check_writable(layout)
    loaded = importing.read_ratings(
        source,
        values=settings.values or layout.values,
        scale=state.scale,
        user_ids=_fixed(settings.user_ids, layout.user_ids, empty),
        item_ids=_fixed(settings.item_ids, layout.item_ids, empty),
        **options,
    )
    frame = loaded.frame
    settings = replace(settings, user_ids=_ids(frame["user"]), item_ids=_ids(frame["item"]))
    state = _settle(database, settings, state)
    with database.session() as connection:
        store_ratings(connection, state.layout, frame)
        record_settings(connection, Settings(scale=settings.scale))
    return _report(loaded, users=frame["user"].n_unique())


def import_items(
    database: Database, settings: Settings, source: Any, options: dict[str, Any]
) -> ImportReport:
    state, empty = _prepare(database, settings)
    item_ids = _fixed(settings.item_ids, state.layout.item_ids, empty)
    loaded = importing.read_items(source, item_ids=item_ids, **options)
    state = _settle(database, replace(settings, item_ids=_ids(loaded.frame["item"])), state)
    with database.session() as connection:
        store_items(connection, state.layout, loaded.frame)
    return _report(loaded, users=0)


def _prepare(database: Database, settings: Settings) -> tuple[State, bool]:
    """The state, after setting up an empty database, and whether the import may decide it."""
    with database.session() as connection:
        try:
            read_state(connection, settings)
            new = False
        except SchemaError:
            # Upgrading, or adopting the original's tables, is for `migrate` to do on purpose.
            if read_version(connection) not in (None, SCHEMA_VERSION):
                raise
            table = "oso_user_ratings"
            if columns_of(connection, table) and has_rows(connection, table):
                raise
            new = True
    if new:
        with locked(database, settings.lock_timeout) as connection:
            installing.migrate(connection, replace(settings, values=None, scale=None))
    with database.connect() as connection:
        state = read_state(connection, settings)
        empty = _is_empty(connection, state)
    if not empty:
        check_agrees(state.layout, settings)
    return state, empty


def _settle(database: Database, settings: Settings, state: State) -> State:
    """The state once the first import has decided the id types and `values`."""
    if not differences(state.layout, settings):
        return state
    with locked(database, settings.lock_timeout) as connection:
        if _is_empty(connection, read_state(connection, settings)):
            installing.configure(connection, settings)
        state = read_state(connection, settings)
    check_agrees(state.layout, settings)  # another import may have come first
    return state


def _is_empty(connection: sa.Connection, state: State) -> bool:
    tables = ("oso_user_ratings", "oso_built_ratings")
    return state.layout.source.ours and not any(has_rows(connection, name) for name in tables)


def _fixed(given: IdType | None, recorded: IdType, empty: bool) -> IdType | None:
    """None lets the file decide. Text stays text: items with such ids may be stored already."""
    return given or (None if empty and recorded == "integer" else recorded)


def _ids(column: pl.Series) -> IdType:
    return "integer" if column.dtype.is_integer() else "text"


def _report(loaded: importing.Loaded, users: int) -> ImportReport:
    counts = (loaded.rows, len(loaded.frame), loaded.repeats, loaded.skipped)
    return ImportReport(*counts, users, loaded.frame["item"].n_unique(), loaded.read_as)
