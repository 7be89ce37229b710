"""Showing a named list: the viewer's group, the list, and its row in the log."""

import hashlib
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import sqlalchemy as sa

from openslopeone.database.driver import error_text, run_directly
from openslopeone.inputs import Id, visitor_id
from openslopeone.named_lists import NamedList
from openslopeone.queries import named
from openslopeone.queries.named import Showing
from openslopeone.queries.questions import Question, as_json
from openslopeone.results import ShownList
from openslopeone.schema.layout import Layout
from openslopeone.schema.state import State
from openslopeone.serving.list_server import ListServer

MOST_GROUPS = 100_000
log = logging.getLogger("openslopeone")


class Viewer(NamedTuple):
    """`control` is None where there is no comparison, or nobody to compare."""

    state: State
    user: Id | None
    visitor: str | None
    control: bool | None


class Tracker:
    """`unlogged` counts the lists whose rows could not be written. The preview's `logs` none."""

    def __init__(self, lists: ListServer, *, logs: bool = True) -> None:
        self.lists, self.logs, self.unlogged = lists, logs, 0
        self._groups: dict[tuple[int, Id | None], bool] = {}  # by comparison and user, once logged

    def show(
        self, name: str, showing: Showing, check: Callable[[NamedList], object] | None = None
    ) -> ShownList:
        """`check` may refuse the list, by raising an error."""

        def work(connection: sa.Connection) -> ShownList:
            viewers: list[Viewer] = []  # a second one, if the cached settings were out of date

            def make_question(state: State) -> Question:
                if check:
                    check(named.find(state.layout, name))
                question = named.question(state, name, showing)
                viewers.append(viewer := self._viewer(connection, state, showing))
                return named.for_control_group(question) if viewer.control else question

            listed, viewer = self.lists.answer_on(connection, make_question), viewers[-1]
            items = [each.item_id for each in listed]
            row_id = self._log(connection, name, viewer, items) if self.logs else None
            if row_id and viewer.user is not None and viewer.control is not None:
                self._groups = {} if len(self._groups) > MOST_GROUPS else self._groups
                self._groups[viewer.state.layout.tracking.comparison, viewer.user] = viewer.control
            return ShownList(listed, row_id, bool(viewer.control))

        return self.lists.store.database.retrying(work)

    def _log(
        self, connection: sa.Connection, name: str, viewer: Viewer, items: list[Id]
    ) -> int | None:
        layout = viewer.state.layout
        row: dict[str, Any] = {
            "shown_at": int(time.time()),
            "list": name,
            "user_id": viewer.user,
            "visitor": viewer.visitor,
            "items": as_json(items),
            "comparison": None if viewer.control is None else layout.tracking.comparison,
            "control": viewer.control,
            "built_at": viewer.state.require_model().built_at,
        }
        try:
            with layout.dialect.brief_write_waits(connection):
                return int(run_directly(connection, named.log_sql(layout.dialect), row).lastrowid)
        except sa.exc.DBAPIError as error:
            self.unlogged += 1
            if self.unlogged.bit_count() == 1:  # ever more seldom, or a replica would flood the log
                message = "A list could not be logged (%d so far), so reports lack it: %s."
                log.warning(message, self.unlogged, error_text(error))
            return None

    def _viewer(self, connection: sa.Connection, state: State, showing: Showing) -> Viewer:
        layout, visitor = state.layout, visitor_id(showing.visitor)
        user = None if showing.user_id is None else layout.user(showing.user_id)
        user = None if user == layout.guest else user
        if not layout.tracking.control or (user is None and visitor is None):
            return Viewer(state, user, visitor, None)
        known_as, control = user, self._groups.get((layout.tracking.comparison, user))
        if control is None:
            with suppress(sa.exc.DBAPIError):  # the INSERT will then fail too, and say why
                given = {"viewer": user, "visitor": visitor}
                known_as, control = run_directly(connection, named.group_sql(layout), given).one()
        control = drawn_for_control(layout, known_as, visitor) if control is None else control
        return Viewer(state, user, visitor, bool(control))


def drawn_for_control(layout: Layout, user: Id | None, visitor: str | None) -> bool:
    """For a person's first list. sql/procedures/control.sql uses the same hash."""
    person = f"visitor {visitor}" if user is None else f"user {user}"
    digest = hashlib.sha256(f"{layout.tracking.comparison} {person}".encode()).hexdigest()
    return int(digest[:8], 16) < layout.tracking.threshold
