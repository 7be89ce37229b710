"""Answering one question in SQL, with as few and as cheap statements as will do."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from openslopeone.database.driver import run
from openslopeone.history.event_log import is_long_sql
from openslopeone.queries.questions import Question, as_json
from openslopeone.queries.shape import Shape
from openslopeone.queries.statements import (
    DEEPER,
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


class Caps:
    """Counts a list's rows by their groups. sql/procedures/capped.sql has the same rule."""

    def __init__(self, shape: Shape) -> None:
        self._most = {group[0]: most for group, most in shape.caps}
        self._used: Counter[str] = Counter()

    def admits(self, groups: str, source: str) -> bool:
        """Whether the next row fits, in which case it is counted. A pin always fits."""
        names = [name for name in groups.split("|") if len(name) > 1]
        if source != "pinned" and any(self._used[name] >= self._most[name[0]] for name in names):
            return False
        self._used.update(names)
        return True


def by_sql(connection: sa.Connection, layout: Layout, question: Question) -> list[Recommendation]:
    """All of the question's rows, before any page is cut."""
    limit = question.parameters["limit"]
    depth = TRIED_PER_PLACE * limit + TRIED_BESIDES if question.shape.caps else limit
    while True:
        deeper = question._replace(parameters=question.parameters | {"limit": depth})
        rows = _for_long_history(connection, layout, deeper)
        rows = _rows(connection, layout, *deeper[:3]) if rows is None else rows
        caps = Caps(question.shape)
        kept = [row for row in rows if not question.shape.caps or caps.admits(row[4], row.source)]
        if len(kept) >= limit or len(rows) < depth:
            return [Recommendation(row[0], float(row[1]), *row[2:4]) for row in kept[:limit]]
        depth *= DEEPER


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
    is_long, settled = _long_history_sql(layout, subject, shape)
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
def _long_history_sql(layout: Layout, subject: Subject, shape: Shape) -> tuple[str, str]:
    settled = settled_among_sql(layout, subject, shape, items_in_sql(layout, ":items"))
    return f"SELECT {is_long_sql(layout, subject.person)}", settled
