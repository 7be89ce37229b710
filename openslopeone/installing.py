"""Sets a database up: its tables, where it reads ratings from, and its stored procedures."""

from dataclasses import replace

import sqlalchemy as sa

from openslopeone.builders import procedure
from openslopeone.config import Settings
from openslopeone.errors import ConfigError
from openslopeone.queries import plain
from openslopeone.storage import routines
from openslopeone.storage.database import run, server_of
from openslopeone.storage.layout import Layout
from openslopeone.storage.linking import columns_of, ids_of, link
from openslopeone.storage.migrating import store_layout, upgrade
from openslopeone.storage.state import State, check_agrees, differences, read_state, record_settings


def migrate(connection: sa.Connection, settings: Settings) -> None:
    """`connection` holds the build lock. What the settings leave out stays as recorded."""
    upgrade(connection, settings.lock_timeout)
    configure(connection, settings)
    record_settings(connection, settings)


def ready_to_build(connection: sa.Connection, settings: Settings) -> State:
    """Until there is a model to spoil, a build may change how the ratings are read."""
    state = read_state(connection, settings)
    if state.model is None and differences(state.layout, settings):
        configure(connection, settings)
        state = read_state(connection, settings)
    check_agrees(state.layout, settings)
    return state


def configure(connection: sa.Connection, settings: Settings) -> None:
    """Make the recorded layout, the id columns and the procedures agree with the settings."""
    server = server_of(connection)
    recorded = run(connection, "SELECT layout FROM oso_settings").scalar()
    if recorded:
        layout = Layout.from_json(server, recorded)
    else:  # an adopted table may have had its ids changed to text
        ids = {column.name: ids_of(column) for column in columns_of(connection, "oso_user_ratings")}
        layout = Layout(server, ids["user_id"], ids["item_id"])
    layout = replace(
        layout,
        values=settings.values or layout.values,
        user_ids=settings.user_ids or layout.user_ids,
        item_ids=settings.item_ids or layout.item_ids,
    )
    source = layout.source
    if not settings.table and not source.ours:  # look again: their table may have changed
        settings = replace(
            settings,
            table=source.name,
            user_column=source.user,
            item_column=source.item,
            value_column=source.value,
            time_column=source.time,
        )
    layout = link(connection, layout, settings)
    if found := differences(layout, settings):
        raise ConfigError(f"Id types follow your table, but the settings say {', '.join(found)}.")

    store_layout(connection, layout, settings.lock_timeout)
    if server != "sqlite":
        procedures = procedure.procedures(connection, layout) | plain.procedures(layout)
        routines.install(connection, procedures)
