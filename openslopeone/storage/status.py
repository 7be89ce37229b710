"""What `status` reports."""

import time

import sqlalchemy as sa

from openslopeone.results import Status
from openslopeone.storage.database import run
from openslopeone.storage.lock import moment, read_runs
from openslopeone.storage.state import SCHEMA_VERSION, State


def read_status(connection: sa.Connection, state: State, database: str) -> Status:
    model = state.model
    if model and model.built_values != state.layout.values:
        model = None  # it serves nothing until the next build
    return Status(
        database=database,
        schema_version=SCHEMA_VERSION,
        values=state.layout.values,
        pairs=None if model is None else "all" if model.has_all_pairs else "strongest",
        built_at=moment(model.built_at) if model else None,
        refreshed_at=moment(model.refreshed_at) if model else None,
        age_seconds=round(max(0.0, time.time() - model.built_at), 3) if model else None,
        ratings=model.ratings if model else 0,
        users=model.users if model else 0,
        items=model.items if model else 0,
        rows=model.pair_rows if model else 0,
        bytes=_bytes(connection, state),
        runs=read_runs(connection),
    )


def _bytes(connection: sa.Connection, state: State) -> int:
    server = state.layout.server
    if server == "sqlite":
        sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(run(connection, sql).scalar_one())
    if server == "mysql":  # or it answers from a cache up to a day old
        run(connection, "SET SESSION information_schema_stats_expiry = 0")
    size = run(
        connection,
        "SELECT SUM(data_length + index_length) FROM information_schema.tables "
        "WHERE table_schema = DATABASE() AND LEFT(table_name, 4) = 'oso_'",
    ).scalar_one()
    if server == "mysql":
        run(connection, "SET SESSION information_schema_stats_expiry = DEFAULT")
    return int(size)
