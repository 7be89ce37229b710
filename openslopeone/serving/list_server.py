"""Runs a question against the database, and returns its list."""

from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from openslopeone.database.driver import names_missing_table_or_column, run
from openslopeone.errors import OpenSlopeOneError
from openslopeone.queries.questions import Question
from openslopeone.queries.statements import list_sql, without_filler
from openslopeone.results import Recommendation
from openslopeone.schema.layout import Layout
from openslopeone.schema.store import Store
from openslopeone.serving.snapshot import MOST_ITEMS, Outdated, Snapshot, Unkept

if TYPE_CHECKING:
    from openslopeone.serving.kept_lists import KeptLists

# A process that asks for fewer lists than this would not win back the time to import NumPy.
LISTS_BEFORE_KEEPING = 50


class ListServer:
    """Both ways give the same list. SQL can answer every question, and the kept rows most."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._asked = count()
        self._kept: KeptLists | None = None

    def answer(self, pose: Callable[..., Question], *arguments: Any) -> list[Recommendation]:
        """The list for the question that `pose(state, *arguments)` makes."""
        return self.store.database.retrying(lambda on: self._answer(on, pose, arguments))

    def _answer(
        self, connection: sa.Connection, pose: Callable[..., Question], arguments: tuple[Any, ...]
    ) -> list[Recommendation]:
        if kept := self._kept:
            try:
                question = pose(kept.snapshot.state, *arguments)
                return kept.answer(connection, question)[question.wanted]
            except (Unkept, OpenSlopeOneError):
                pass  # an error may be due to a state that has changed, so SQL's way decides on it
            except Outdated:
                self._kept = None
            except sa.exc.DBAPIError as error:
                if not names_missing_table_or_column(error):
                    raise
                self._kept = None
        state = self.store.state(connection)
        question = pose(state, *arguments)
        listed = _by_sql(connection, state.layout, question)
        is_busy = question.shape.method == "neighbors" and next(self._asked) >= LISTS_BEFORE_KEEPING
        if is_busy and self._kept is None and state.require_model().items <= MOST_ITEMS:
            from openslopeone.serving.kept_lists import KeptLists

            with suppress(Outdated):
                self._kept = KeptLists(Snapshot.read(connection, self.store))
        return listed[question.wanted]


def _by_sql(connection: sa.Connection, layout: Layout, question: Question) -> list[Recommendation]:
    subject, whole, parameters, _ = question
    for shape in filter(None, (without_filler(subject, whole), whole)):
        rows = run(connection, list_sql(layout, subject, shape), **parameters).all()
        if len(rows) == parameters["limit"]:
            break
    return [Recommendation(item, float(score), *rest) for item, score, *rest in rows]
