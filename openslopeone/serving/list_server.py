"""Runs a question against the database, and returns its list."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import count
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from openslopeone.database.driver import names_missing_table_or_column, run
from openslopeone.errors import OpenSlopeOneError
from openslopeone.history.event_log import is_long_sql
from openslopeone.queries.questions import Question, as_json
from openslopeone.queries.shape import Shape
from openslopeone.queries.statements import (
    TRIED_BESIDES,
    TRIED_PER_PLACE,
    Subject,
    items_in_sql,
    list_sql,
    settled_among_sql,
    without_filler,
)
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
    rows = _for_long_history(connection, layout, question)
    if rows is None:
        rows = _rows(connection, layout, subject, whole, parameters)
    return [Recommendation(item, float(score), *rest) for item, score, *rest in rows]


def _rows(
    connection: sa.Connection, layout: Layout, subject: Subject, whole: Shape, given: dict[str, Any]
) -> Sequence[Any]:
    for shape in filter(None, (without_filler(subject, whole), whole)):
        rows = run(connection, list_sql(layout, subject, shape), **given).all()
        if len(rows) == given["limit"]:
            break
    return rows


def _for_long_history(
    connection: sa.Connection, layout: Layout, question: Question
) -> Sequence[Any] | None:
    """Make a longer list from the latest events, and look only its items up among all the others.

    Gives None if the history is short, or if the person turns out to have too many of them.
    """
    subject, shape, parameters, _ = question
    if layout.meaning.is_opinion or subject.given or not subject.leaves_out_history(shape):
        return None
    is_long, settled = _long_history_sql(layout, subject)
    if not run(connection, is_long, **parameters).scalar():
        return None
    limit = parameters["limit"]
    deeper = parameters | {"limit": TRIED_PER_PLACE * limit + TRIED_BESIDES}
    rows = _rows(connection, layout, subject, replace(shape, whole_history=False), deeper)
    items = as_json([row.item_id for row in rows])
    theirs = set(run(connection, settled, **parameters, items=items).scalars())
    others = [row for row in rows if row.item_id not in theirs]
    return others[:limit] if len(others) >= limit or len(rows) < deeper["limit"] else None


@lru_cache(maxsize=100)
def _long_history_sql(layout: Layout, subject: Subject) -> tuple[str, str]:
    settled = settled_among_sql(layout, subject, items_in_sql(layout, ":items"))
    return f"SELECT {is_long_sql(layout, subject.person)}", settled
