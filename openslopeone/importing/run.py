"""An import from start to end: set up, read and check everything, settle the layout, store."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sa

from openslopeone import installing
from openslopeone.catalogue.items import linked_names
from openslopeone.catalogue.load_items import store_items
from openslopeone.config import Settings
from openslopeone.database.fetch import ID_DTYPES, read_frame
from openslopeone.errors import ConfigError, InputError
from openslopeone.history.load_ratings import Merge
from openslopeone.history.write import check_writable
from openslopeone.ids import IdType
from openslopeone.importing.fields.identifiers import StoredIds, as_whole
from openslopeone.importing.file_options import ImportOptions, Source
from openslopeone.importing.import_report import ImportReport
from openslopeone.importing.read_items import read_items
from openslopeone.importing.read_ratings import read_ratings
from openslopeone.importing.storing import store_loaded
from openslopeone.options import complete
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.runs import locked
from openslopeone.schema.state import State, check_agrees, differences, read_state, record_settings
from openslopeone.schema.store import Store
from openslopeone.values import MEANINGS, Values


class Target(NamedTuple):
    """The database as an import finds it. `values` is None if the file may decide it."""

    state: State
    values: Values | None
    users: StoredIds
    items: StoredIds


def import_ratings(store: Store, source: Source, options: ImportOptions) -> ImportReport:
    reading: Any = complete(ImportOptions, options)
    adds, replaces = reading.pop("add"), reading.pop("replace")
    if adds and replaces:
        raise InputError("Give --add or --replace, not both.")
    merge: Merge = "add" if adds else "replace" if replaces else None
    state, values, users, items = _open_target(store)
    if state.layout.meaning.is_opinion:
        check_writable(state.layout)
    loaded = read_ratings(
        source,
        values=values,
        scale=state.scale,
        users=users,
        items=items,
        guest=store.settings.guest_id or state.layout.guest_id,
        kinds=store.settings.kinds or state.layout.kinds,
        **reading,
    )
    if loaded.log is None:
        check_writable(state.layout)
    if adds and MEANINGS[loaded.values].is_opinion:
        raise InputError("--add is for plays and events. Ratings cannot be added up.")
    user_ids, item_ids = (_id_type(loaded.frame[role]) for role in ("user", "item"))
    decided = store.overridden(values=loaded.values, user_ids=user_ids, item_ids=item_ids)
    layout = _settle_layout(decided, state.layout)
    with store.database.session() as connection:
        report = store_loaded(connection, layout, loaded, merge)
        record_settings(connection, Settings(scale=store.settings.scale))
    return report


def import_items(store: Store, source: Source, options: dict[str, Any]) -> ImportReport:
    target = _open_target(store)
    frame, report = read_items(source, items=target.items, **options)
    products = target.state.layout.products
    if products and (linked := [n for n in linked_names(target.state.layout) if n in frame]):
        frame = frame.drop(linked)
        fields = ", ".join(linked)
        only = f"Items are described by your table {products.name!r}, which gives their {fields}."
        if frame.width == 1:
            raise ConfigError(f"{only} The source has nothing else.")
        report = replace(report, warnings=(*report.warnings, only))
    layout = _settle_layout(store.overridden(item_ids=_id_type(frame["item"])), target.state.layout)
    with store.database.session() as connection:
        store_items(connection, layout, frame)
    return report


def _open_target(store: Store) -> Target:
    """Create the tables in a blank database. Upgrading and adopting are left to `migrate`."""
    settings = store.settings
    with store.database.session() as connection:
        blank = installing.is_blank(connection)
    if blank:  # `values` and `scale` are recorded only once the file has proved readable
        installing.migrate(Store(store.database, replace(settings, values=None, scale=None)))
    with store.database.connect() as connection:
        state = read_state(connection, settings)
        layout, undecided = state.layout, _undecided(connection, state.layout)
    if "values" not in undecided:
        check_agrees(layout, replace(settings, user_ids=None) if undecided else settings)

    def ids(name: str, column: str) -> StoredIds:
        given, stored = getattr(settings, name), getattr(layout, name)
        if stored == "text":  # even with no ratings, because items with such ids may be stored
            return StoredIds(given or stored, partial(_spellings, store, column))
        return StoredIds(given if name in undecided else stored)

    # An empty database says `ratings` by default. Only a scale shows that the user chose them.
    is_open = "values" in undecided and layout.meaning.is_opinion and not state.scale
    values = settings.values or (None if is_open else layout.values)
    return Target(state, values, ids("user_ids", "user_id"), ids("item_ids", "item_id"))


def _spellings(store: Store, name: str) -> dict[str, str]:
    """Map both 17850 and 17850.0 to the stored id, for each one that is stored with a point."""
    columns = [t.c[name] for t in (tables.ratings, tables.events, tables.items) if name in t.c]
    with store.database.connect() as connection:
        if not any(
            connection.scalar(sa.select(sa.exists().where(c.like("%.%0") | c.contains("+"))))
            for c in columns
        ):
            return {}
        every = sa.union(*(sa.select(column) for column in columns))
        stored = read_frame(connection, every, {"id": ID_DTYPES["text"]}).drop_nulls()
    pairs = stored.select(as_whole(pl.col("id")).alias("plain"), "id").sort("id").rows()
    return dict(pairs) | {spelling: spelling for _, spelling in pairs}


def _settle_layout(store: Store, layout: Layout) -> Layout:
    """Let the first import decide the id types and `values`."""
    if not differences(layout, store.settings):
        return layout
    with locked(store.database, store.settings.lock_timeout) as connection:
        undecided = _undecided(connection, layout)  # another import may have come first
        if "values" in undecided:
            installing.apply_settings(connection, store.settings)
        elif undecided:
            installing.apply_settings(connection, Settings(user_ids=store.settings.user_ids))
        return store.state(connection).layout


def _undecided(connection: sa.Connection, layout: Layout) -> list[str]:
    """The settings that no stored row depends on yet. Guests' rows say nothing of user ids."""
    has_users = sa.select(sa.exists().where(tables.events.c.user_id.is_not(None)))
    rated = (tables.has_rows(connection, table) for table in (tables.ratings, tables.built_ratings))
    if not layout.source.ours or any(rated) or connection.scalar(has_users):
        return []
    if tables.has_rows(connection, tables.events):
        return ["user_ids"]
    return ["user_ids", "values"] if layout.products else ["user_ids", "values", "item_ids"]


def _id_type(column: pl.Series) -> IdType:
    return "integer" if column.dtype.is_integer() else "text"
