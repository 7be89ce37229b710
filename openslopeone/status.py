"""What `status` reports: the facts, what needs attention, and whether to launch.

`status`, a build's report and the preview all take them from here. Each note is worked out from the
database as it is now, so it goes as soon as its remedy has been followed.
"""

import json
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import sqlalchemy as sa

from openslopeone.catalogue.item_sql import boost_sql, detail_sql, join_ours_sql
from openslopeone.config import Settings
from openslopeone.database.driver import CONFLICTS, error_code, error_text, run
from openslopeone.history.source_rows import OUR_LOG, sources
from openslopeone.inputs import Id, as_datetime
from openslopeone.linking import newest_sql
from openslopeone.model.constants import DAY
from openslopeone.named_lists import REMOVED
from openslopeone.procedures import procedures_state
from openslopeone.queries.shape import CANDIDATE, Shape
from openslopeone.results import Coverage, Mix, Note, Status, Verdict
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.linked import quote
from openslopeone.schema.runs import read_runs
from openslopeone.schema.state import SCHEMA_VERSION, State, read_previous_model
from openslopeone.schema.store import Store
from openslopeone.values import find_kind

LATEST_ROWS = 10_000

OLD_MODEL, OLD_DATA, DEAD_DATA = 2 * DAY, 7 * DAY, 30 * DAY
LEADING_ITEMS, MANY = 1000, 0.2  # a fault is noted if over this share of the leading items have it
BUILD, MIGRATE = "openslopeone build", "openslopeone migrate"


def read_status(store: Store) -> Status:
    return store.call(_status, store)


def _status(connection: sa.Connection, state: State, store: Store) -> Status:
    layout, model = state.layout, state.serving_model
    learned = (
        connection.execute(tables.scoring.select()).first()
        if model and model.has_neighbors
        else None
    )
    mix = json.loads(learned.mix) if learned and learned.mix else None
    findings = json.loads(learned.findings) if learned and learned.findings else {}
    oldest = model and min(model.built_at, learned.learned_at if learned else model.built_at)
    newest = _newest_data(connection, layout, learned.newest_at if learned else None)
    previous = read_previous_model(connection)
    status = Status(
        database=store.database.name,
        schema_version=SCHEMA_VERSION,
        values=layout.values,
        pairs=None if model is None else "all" if model.has_all_pairs else "strongest",
        built_at=as_datetime(model.built_at) if model else None,
        refreshed_at=as_datetime(model.refreshed_at) if model else None,
        age_seconds=round(max(0.0, time.time() - oldest), 3) if oldest else None,
        ratings=model.ratings if model else 0,
        users=model.users if model else 0,
        items=model.items if model else 0,
        rows=model.pair_rows if model else 0,
        bytes=layout.dialect.stored_bytes(connection, tables.PREFIX),
        runs=read_runs(connection),
        learned_at=as_datetime(learned.learned_at) if learned else None,
        mix=Mix(**mix) if mix else None,
        procedures=procedures_state(connection, layout),
        newest_data_at=as_datetime(newest) if newest else None,
        data_age_seconds=round(max(0.0, time.time() - newest), 3) if newest else None,
        previous_built_at=as_datetime(previous.built_at) if previous else None,
        guests=findings.get("guests", 0),
        coverage=Coverage(**findings["coverage"]) if findings else None,
        notes=(),
        verdict=Verdict(None, "", ()),
    )
    notes = (
        replace(
            note,
            cause=store.runnable(note.cause),
            command=note.command and store.runnable(note.command),
        )
        for note in find_notes(connection, state, store.settings, status, findings)
    )
    status = replace(status, notes=tuple(notes))
    return replace(status, verdict=judge(status, store.runnable("openslopeone evaluate")))


def _newest_data(
    connection: sa.Connection, layout: Layout, last_read: float | None
) -> float | None:
    """What the last build or refresh read, or anything later that a moment's search finds."""
    times = [last_read or 0.0]
    is_linked = not layout.source.ours and layout.source.time
    for rows in (rows for rows in sources(layout) if rows.source.time):
        if rows.source is not OUR_LOG:
            sql = newest_sql(rows, last_read)
        elif is_linked:  # as in `newest_time`
            continue
        else:
            last = connection.scalar(sa.select(sa.func.max(tables.events.c.id))) or 0
            sql = newest_sql(rows.narrowed(f"origin.id > {last - LATEST_ROWS}"), None)
        with suppress(sa.exc.DBAPIError):  # it took too long, or the site's table is gone
            times.append(run(connection, layout.dialect.brief_select_sql(sql)).scalar() or 0)
    return float(max(times)) or None


def find_notes(
    connection: sa.Connection,
    state: State,
    settings: Settings,
    status: Status,
    findings: Mapping[str, Any],
) -> tuple[Note, ...]:
    """Those that stand in the way of a launch come first. `findings` are the last build's."""
    notes = [*_on_runs(status), *_on_settings(state.layout, settings, status)]
    notes += _on_data(state.layout, status, findings)
    notes += (unreadable := list(_on_linked_tables(connection, state.layout)))
    if status.learned_at and not unreadable:
        notes += _on_items(connection, state.layout, findings.get("charges", ()))
    return tuple(sorted(notes, key=lambda note: not note.blocks_launch))


def judge(status: Status, evaluate: str) -> Verdict:
    """By the notes and the build's figures. The command `evaluate` measures more."""
    reasons = [note.cause for note in status.notes if note.blocks_launch]
    is_fit, mix = None, status.mix
    if mix and mix.ndcg is not None and mix.plain_ndcg is not None:
        is_fit = bool(mix.beats_trending) and mix.beats_plain is not False
        outcome = {
            True: f"{mix.ndcg / mix.plain_ndcg:.2f} times as well as" if mix.plain_ndcg else "",
            False: "worse than",
            None: "no better than",
        }[mix.beats_plain] or "far better than"
        reasons.append(
            f"Tried on {mix.held_out:,} of the latest actions, the lists predicted what came next "
            f'{outcome} the best plain list, "{mix.plain}".'
        )
        if is_fit and not mix.beats_plain:
            reasons.append("They did clearly better than any list that is the same for everyone.")
    elif status.learned_at and not reasons:
        why = "There is too little recent data to" if mix else "The data has no times by which to"
        why = "This model was built before builds could" if mix and mix.ndcg is not None else why
        reasons.append(f"{why} compare the lists with plain ones. Run `{evaluate}`.")
    if any(note.blocks_launch for note in status.notes):
        is_fit = False
    headline = {
        True: "Fit to launch",
        False: "Not fit to launch",
        None: "Not yet shown fit to launch",
    }
    return Verdict(is_fit, headline[is_fit], tuple(reasons))


def _on_runs(status: Status) -> Iterator[Note]:
    ended = [run for run in status.runs if run.outcome != "running"]
    for kind, mended_by in (("build", ["build"]), ("refresh", ["build", "refresh"])):
        last = next(
            (r for r in ended if r.kind == kind or (r.kind in mended_by and r.outcome == "ok")),
            None,
        )
        if last and last.outcome != "ok":
            cause = f"The last {kind} did not finish. {last.error or 'It was interrupted.'}"
            remedy = "Mend the cause, and run it again."
            yield Note(f"failed {kind}", cause, remedy, f"openslopeone {kind}", "/#runs")
    if status.learned_at is None:
        cause = "There is no model" + " for the default lists" * bool(status.built_at) + " yet."
        remedy = "Import, record or link some data, and build one."
        yield Note("no model", cause, remedy, BUILD, "/#runs", blocks_launch=True)
    elif not (status.users or status.guests):
        cause = "The model learned from nobody."
        remedy = "Import, record or link some data, and build."
        yield Note("empty model", cause, remedy, BUILD, "/#runs", blocks_launch=True)
    elif (age := status.age_seconds or 0) > OLD_MODEL:
        cause = f"The model is {age // DAY:.0f} days old."
        yield Note("old model", cause, "Build one now, and then every night.", BUILD, "/#runs")


def _on_settings(layout: Layout, settings: Settings, status: Status) -> Iterator[Note]:
    if status.procedures not in (None, "current"):
        cause = f"Stored procedures are {status.procedures}."
        remedy = "Install them, as an account that may create routines."
        yield Note("procedures", cause, remedy, MIGRATE, "/lists")
    recorded = {each.name: each for each in layout.lists}
    changed = [
        f"[list.{each.name}]"
        for each in settings.lists
        if recorded.get(each.name) != (None if each.text("kind") == REMOVED else each)
    ]
    changed += ["[tracking]"] * (layout.tracking.updated(settings) != layout.tracking)
    if changed:
        cause = f"The database has not recorded your changes to {', '.join(changed)}."
        yield Note("settings", cause, "Record them.", MIGRATE, "/lists")


def _on_linked_tables(connection: sa.Connection, layout: Layout) -> Iterator[Note]:
    for linked in (layout.source, layout.products):
        if linked is None or linked.name == tables.ratings.name:
            continue
        columns = ", ".join(quote(name) for name in linked.column_settings.values() if name)
        sql = f"SELECT {columns} FROM {quote(linked.schema, linked.table)} LIMIT 0"
        try:
            run(connection, layout.dialect.no_wait_sql(sql)).all()
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated:
                raise
            if error_code(error) not in CONFLICTS:  # a lock will pass
                cause = f"Your table {linked.name} cannot be read: {error_text(error)}."
                yield Note("unreadable", cause, "Mend it, or its grants.", None, "/#runs", True)


def _on_data(layout: Layout, status: Status, findings: Mapping[str, Any]) -> Iterator[Note]:
    if status.newest_data_at and (age := status.data_age_seconds or 0) > OLD_DATA:
        day = f"{status.newest_data_at:%d %b %Y}".lstrip("0")
        cause = f"The newest data is from {day}, and says what people wanted then."
        remedy = "Import or record what has happened since, and then refresh."
        if not layout.source.ours:
            remedy = f"See that {layout.source.name} still gets new rows, and then refresh."
        yield Note("old data", cause, remedy, "openslopeone refresh", "/#trending", age > DEAD_DATA)
    if kinds := [k for k in findings.get("unknown_kinds", ()) if not find_kind(k, layout.kinds)]:
        cause = f"Unknown kinds count for nothing: {', '.join(map(repr, kinds))}."
        remedy = "Give each a weight, which may be 0, in the `kinds` setting, and record that."
        yield Note("unknown kinds", cause, remedy, MIGRATE, "/#runs")
    if strays := findings.get("strays"):
        values = ", ".join(f"{value:.15g}" for value in findings["stray_values"])
        cause = f"The build left out {strays:,} stray ratings, such as {values}."
        yield Note(
            "strays", cause, "Delete them or give a wider `scale`, and build.", BUILD, "/#runs"
        )


def _on_items(connection: sa.Connection, layout: Layout, charges: list[Id]) -> Iterator[Note]:
    leading = connection.scalar(sa.select(sa.func.max(tables.trends.c.place))) or 0
    if not (leading := min(leading, LEADING_ITEMS)):
        return
    is_listed = " AND ".join(Shape(exclude_top=None).allowed(layout))
    source = f"{tables.trends} candidate {join_ours_sql(layout, CANDIDATE)}"
    stock = "Update your stock, or mark the items as available."
    if products := layout.products:
        stock = f"Check that {products.name} has a row for each, and that its stock is right."
    if not run(connection, f"SELECT 1 FROM {source} WHERE {is_listed} LIMIT 1").all():
        cause = "No item can be listed: all are hidden or unavailable."
        yield Note("nothing listed", cause, stock, None, "/items?which=unlisted", True)
    elif (count := len(faulty_items(connection, layout, "unavailable"))) > MANY * leading:
        cause = f"{count:,} of the {leading:,} leading items are unavailable, so are never listed."
        yield Note("unavailable", cause, stock, None, "/items?which=unavailable")
    if (count := len(faulty_items(connection, layout, "untitled"))) > MANY * leading:
        cause = f"{count:,} of the {leading:,} leading items have no title."
        remedy = "Give their titles to `import-items`, or name a `title_column` in your products."
        if layout.linked("title"):
            remedy = f"Fill in their {layout.linked('title')} in your products table."
        yield Note("untitled", cause, remedy, None, "/items?which=untitled")
    title, boost = detail_sql(layout, "title", CANDIDATE), boost_sql(layout, CANDIDATE)
    sql = f"SELECT {title} FROM {source} WHERE {CANDIDATE} = :item AND {boost} = 1 AND {is_listed}"
    for item in charges:
        for name in run(connection, sql, item=item).scalars().all():
            cause = f"{name or 'Item'} ({item}) looks like postage or a fee, and is ranked low."
            remedy = "Hide it. If it is a product, give it a boost instead."
            command = f"openslopeone set-item {shlex.quote(f'--item={item}')} --hidden"
            yield Note("charge", cause, remedy, command, f"/item?{urlencode({'id': item})}")


def faulty_items(connection: sa.Connection, layout: Layout, fault: str) -> list[Id]:
    """Those of the leading items, by trend, that are "unlisted", "unavailable" or "untitled"."""
    shape = Shape(exclude_top=None)
    leading = (
        f"SELECT {shape.shown_sql(layout)} AS item_id, place, ours.hidden, "
        f"({' AND '.join(shape.allowed(layout))}) AS is_listed FROM {tables.trends} candidate "
        f"{join_ours_sql(layout, CANDIDATE)} WHERE place <= {LEADING_ITEMS} LIMIT {LEADING_ITEMS}"
    )
    title = detail_sql(layout, "title", "lead_item.item_id")
    test = {
        "unlisted": "is_listed IS NOT TRUE",
        "unavailable": "is_listed IS NOT TRUE AND hidden IS NOT TRUE",
        "untitled": f"is_listed AND COALESCE({title}, '') = ''",
    }[fault]
    sql = f"SELECT item_id FROM ({leading}) lead_item WHERE {test} ORDER BY place"
    return list(run(connection, sql).scalars())
