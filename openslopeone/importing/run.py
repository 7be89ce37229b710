"""An import from start to end: set up, read and check everything, settle the layout, store."""

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl
import sqlalchemy as sa

from openslopeone import installing
from openslopeone.catalogue.items import linked_names
from openslopeone.config import Settings
from openslopeone.database import bulk
from openslopeone.database.bulk import ID_DTYPES, read_frame
from openslopeone.database.connection import transaction
from openslopeone.errors import ConfigError, InputError
from openslopeone.history.erase import digest_of
from openslopeone.history.load_events import LogWriter
from openslopeone.history.load_ratings import Merge, store_ratings, store_totals
from openslopeone.history.write import check_writable, lock_for_bulk_write
from openslopeone.importing.cells import StoredIds, as_whole
from openslopeone.importing.interface import ImportOptions, ImportReport, Source
from openslopeone.importing.read_items import read_items
from openslopeone.importing.read_ratings import LoadedRatings, read_ratings
from openslopeone.importing.table import shown
from openslopeone.inputs import IdType
from openslopeone.options import complete
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.runs import locked
from openslopeone.schema.state import State, check_agrees, differences, read_state, record_settings
from openslopeone.schema.store import Store
from openslopeone.schema.tables import categories, items
from openslopeone.values import MEANINGS, Values

_OPTIONAL = {"time": int, "amount": int, "kind": str, "basket": str, "visitor": str}
_SAME_PLAYS = "The stored counts equal this log's, so they were taken to be the same plays."
_UNTIMED = "The ratings table has no column `rated_at`, so the times were not stored."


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
        report = _store(connection, layout, loaded, merge)
        record_settings(connection, Settings(scale=store.settings.scale))
    return report


def import_items(store: Store, source: Source, options: dict[str, Any]) -> ImportReport:
    state, _, _, items = _open_target(store)
    frame, report = read_items(source, items=items, **options)
    products = state.layout.products
    if products and (linked := [n for n in linked_names(state.layout) if n in frame]):
        frame = frame.drop(linked)
        fields = ", ".join(linked)
        only = f"Items are described by your table {products.name!r}, which gives their {fields}."
        if frame.width == 1:
            raise ConfigError(f"{only} The source has nothing else.")
        report = replace(report, warnings=(*report.warnings, only))
    layout = _settle_layout(store.overridden(item_ids=_id_type(frame["item"])), state.layout)
    with store.database.session() as connection:
        store_items(connection, layout, frame)
        known = sa.select(tables.events.c.item_id).distinct().limit(10_000)
        logged = connection.scalars(known).all()
    if logged and set(logged).isdisjoint(frame["item"]):
        unmet = (
            f"These items are not those of the stored events, such as {shown(logged[0])}. If they "
            "should be, give --item-column so that both imports use the same ids."
        )
        return replace(report, warnings=(*report.warnings, unmet))
    return report


def _open_target(store: Store) -> tuple[State, Values | None, StoredIds, StoredIds]:
    """The state, `values` unless the file may decide it, and how users and items are held.

    Creates the tables in a blank database. Upgrading and adopting are left to `migrate`.
    """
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
    return state, values, ids("user_ids", "user_id"), ids("item_ids", "item_id")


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


def _store(
    connection: sa.Connection, layout: Layout, loaded: LoadedRatings, merge: Merge
) -> ImportReport:
    report, reason, warnings = loaded.report, "it is stored already", []
    with transaction(connection):
        lock_for_bulk_write(connection)  # or two imports at once could both add the same rows
        given = _as_stored(loaded.frame if loaded.log is None else loaded.log)
        rows = _without_forgotten(connection, given)
        if loaded.log is None:
            store = store_ratings if layout.meaning.is_opinion else store_totals
            reason = "a later rating is stored" if layout.meaning.is_opinion else reason
            unused = store(connection, layout, rows, merge)
            warnings += [_UNTIMED] * bool(rows["time"].count() and not layout.source.stores_times)
        else:
            writer = LogWriter(connection, layout, merge, loaded.clockless, loaded.names_users)
            if layout.meaning.has_kinds:
                withdrawn = _as_stored(loaded.withdrawn).with_columns(rating=pl.col("rating") * 0)
                writer.store_events(pl.concat([rows, withdrawn]))
            elif writer.store_plays(rows):
                warnings.append(_SAME_PLAYS)
            corrected = writer.corrected + writer.withdrawn
            report = replace(report, logged=writer.logged, corrected=corrected)
            unused = len(rows) - writer.logged - writer.corrected
    left_out = {reason: unused, "its user was forgotten": len(given) - len(rows)}
    left_out = report.left_out | {name: count for name, count in left_out.items() if count}
    return replace(report, left_out=left_out, warnings=(*report.warnings, *warnings))


def _without_forgotten(connection: sa.Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """Less the rows of forgotten people, unless a row shows that it came after the forgetting."""
    people = connection.execute(tables.forgotten.select())
    forgotten = {row.digest: row.forgotten_at for row in people}
    for role, name in (("user", "user_id"), ("visitor", "visitor")) if forgotten else ():
        ids = rows[name].drop_nulls().unique()
        times = pl.Series([forgotten.get(digest_of(role, each)) for each in ids], dtype=pl.Float64)
        if times.count():
            until = pl.col(name).replace_strict(ids, times, default=None) * 1e6
            is_another = pl.col("user_id").is_not_null() & (role == "visitor")
            rows = rows.filter(until.is_null() | (pl.col("time") > until) | is_another)
    return rows


def _as_stored(rows: pl.DataFrame) -> pl.DataFrame:
    complete_rows = pl.concat([rows, pl.DataFrame(schema=_OPTIONAL)], how="diagonal")
    return complete_rows.rename({"user": "user_id", "item": "item_id"})


def store_items(connection: sa.Connection, layout: Layout, frame: pl.DataFrame) -> None:
    """`frame` is as `read_items` gives it. What it lacks, or has as null, stays as it was."""
    frame = frame.rename({"item": "item_id"})
    fields = frame.drop("categories", strict=False)
    is_given = [pl.col(name).is_not_null().alias(f"has_{name}") for name in fields.columns]
    with transaction(connection):
        for given, rows in fields.group_by(is_given):
            names = [name for name, has in zip(fields.columns, given, strict=True) if has]
            tail = bulk.overwriting(layout.dialect, items, names)
            bulk.store(connection, items, rows.select(names), tail)
        if "categories" in frame.columns:
            listed = frame.select("item_id", category="categories").drop_nulls()
            bulk.delete(connection, categories, listed.select("item_id"))
            each = [(item, name) for item, names in listed.iter_rows() for name in names]
            schema = {"item_id": frame["item_id"].dtype, "category": pl.String()}
            bulk.store(connection, categories, pl.DataFrame(each, schema, orient="row"))
