"""Swaps the model before the current one back in."""

from openslopeone.errors import NotBuiltError
from openslopeone.installing import record_for_sql
from openslopeone.schema import tables
from openslopeone.schema.shadow import shadowed
from openslopeone.schema.state import read_previous_model
from openslopeone.schema.store import Store


def rollback(store: Store) -> None:
    """The model that it replaces is dropped, so that a repeated call cannot bring that back."""
    timeout = store.settings.lock_timeout
    with store.exclusive("rollback", wait=timeout, uses_polars=False) as connection:
        layout, previous = store.state(connection).layout, read_previous_model(connection)
        with shadowed(connection, layout, ()) as shadows:
            if previous is None or previous.built_values != layout.values:
                raise NotBuiltError(
                    "There is no earlier model to go back to, so nothing was changed. One is kept "
                    "from each build to the next, until a rollback or a change of `values` or ids."
                )
            shadows.restore(connection, tables.MODEL, timeout)
        record_for_sql(connection, layout)  # this model may have variants where the other had none
