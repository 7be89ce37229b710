"""Removes one person from everything that we store. Web workers call it, so it loads no arrays."""

import logging

from openslopeone.building.withdraw import withdraw_user
from openslopeone.errors import BuildRunningError, InputError
from openslopeone.history.erase import erase_from_exports, erase_person
from openslopeone.ids import Id, visitor_id
from openslopeone.results import ForgetReport
from openslopeone.schema.shadow import drop_shadows
from openslopeone.schema.state import read_previous_model
from openslopeone.schema.store import Store

log = logging.getLogger("openslopeone")


def forget_user(store: Store, user: Id | None, given_visitor: Id | None) -> ForgetReport:
    if (visitor := visitor_id(given_visitor)) is None and user is None:
        raise InputError("Give the id of a user, or of a visitor.")
    with store.database.session(uses_polars=False) as connection:  # it may wait for an import
        layout = store.state(connection, with_model=False).layout
        user = None if user is None else layout.user(user)
        found = erase_person(connection, layout, user, visitor)
    report = ForgetReport(**found, in_model=user is not None and _erase_from_model(store, user))
    if not report.found:
        log.warning("Nothing was found under this id. Ids are compared exactly, case included.")
    return report


def _erase_from_model(store: Store, user: Id) -> bool:
    try:
        wait = store.settings.lock_timeout
        with store.exclusive("forget", wait=wait, uses_polars=False) as connection:
            state = store.state(connection)
            layout, model = state.layout, state.model
            erase_from_exports(connection, layout, user)  # an export may have held the lock
            was_there = model and withdraw_user(connection, layout, model, layout.user(user))
            if kept := read_previous_model(connection):  # or a rollback would bring them back
                was_kept = withdraw_user(connection, layout, kept, layout.user(user), previous=True)
                was_there = was_there or was_kept
            drop_shadows(connection)  # the tables of a killed build or export hold a copy too
            return bool(was_there)
    except BuildRunningError as error:
        raise BuildRunningError(
            f"{error} The user's ratings and exported lists are deleted; call again for the rest."
        ) from None
