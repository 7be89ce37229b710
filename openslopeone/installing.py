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
from openslopeone.storage.linking import link
from openslopeone.storage.migrating import store_layout, upgrade
from openslopeone.storage.state import State, check_agrees, differences, read_state, record_settings


def migrate(connection: sa.Connection, settings: Settings) -> None:
    """`connection` holds the build lock. What the settings leave out stays as recorded."""
    upgrade(connection, settings.lock_timeout)
    configure(connection, settings)
    record_settings(connection, settings)


def ready_to_sum(connection: sa.Connection, settings: Settings) -> State:
    """The state for a build or refresh, after another look at the ratings table."""
    state = read_state(connection, settings)
    layout = state.layout
    if state.model is None and differences(layout, settings):
        configure(connection, settings)  # there is no model yet to spoil
    else:
        check_agrees(layout, settings)
        found = link(connection, layout, Settings())
        if (found.user_ids, found.item_ids) != (layout.user_ids, layout.item_ids):
            raise ConfigError("The ratings table's id types changed. Run `openslopeone migrate`.")
        if found != layout:  # say, its key no longer rules out repeats
            configure(connection, settings)
    return read_state(connection, settings)


def configure(connection: sa.Connection, settings: Settings) -> None:
    """Make the recorded layout, the id columns and the procedures agree with the settings."""
    server = server_of(connection)
    recorded = run(connection, "SELECT layout FROM oso_settings").scalar()
    layout = Layout.from_json(server, recorded) if recorded else Layout(server)
    layout = link(connection, replace(layout, values=settings.values or layout.values), settings)
    if layout.source.ours:
        layout = replace(
            layout,
            user_ids=settings.user_ids or layout.user_ids,
            item_ids=settings.item_ids or layout.item_ids,
        )
    if found := differences(layout, settings):
        raise ConfigError(f"The ratings table rules out the settings {', '.join(found)}.")

    store_layout(connection, layout, settings.lock_timeout)
    if server != "sqlite":
        procedures = procedure.procedures(connection, layout) | plain.procedures(layout)
        routines.install(connection, procedures)
