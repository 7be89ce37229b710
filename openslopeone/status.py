"""What `status` reports."""

import json
import time
from contextlib import suppress
from dataclasses import replace

import sqlalchemy as sa

from openslopeone.attention import find_notes, judge
from openslopeone.database.driver import run
from openslopeone.history.source import newest_sql
from openslopeone.history.source_rows import OUR_LOG, sources
from openslopeone.moments import as_datetime
from openslopeone.procedures import procedures_state
from openslopeone.results import Coverage, Mix, Status, Verdict
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.runs import read_runs
from openslopeone.schema.state import SCHEMA_VERSION, State, read_previous_model
from openslopeone.schema.store import Store

LATEST_ROWS = 10_000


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
