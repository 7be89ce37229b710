"""Runs a question against the database, and returns its list."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from openslopeone.database.driver import CONFLICTS, error_code, error_text, run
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
from openslopeone.results import CacheInfo, Recommendation
from openslopeone.schema.layout import Layout
from openslopeone.schema.store import Store
from openslopeone.serving.snapshot import MOST_ITEMS, CacheMiss, Outdated, Snapshot

if TYPE_CHECKING:
    from openslopeone.serving.cached_lists import CachedLists

# A process that asks for fewer lists than this would not win back the time to import NumPy.
LISTS_BEFORE_CACHING = 50
log = logging.getLogger("openslopeone")


class ListServer:
    """Both ways give the same list. SQL can answer every question, and the cache most."""

    def __init__(self, store: Store) -> None:
        self.store, self.lists_before_caching = store, LISTS_BEFORE_CACHING
        self._cache: CachedLists | None = None
        self._outcomes: Counter[str] = Counter()  # "hit", or the reason for a miss

    def answer(self, pose: Callable[..., Question], *arguments: Any) -> list[Recommendation]:
        """The list for the question that `pose(state, *arguments)` makes."""
        return self.store.database.retrying(lambda on: self._answer(on, pose, arguments))

    def cache_info(self) -> CacheInfo:
        misses = dict(self._outcomes)
        return CacheInfo(misses.pop("hit", 0), sum(misses.values()), misses)

    def _answer(
        self, connection: sa.Connection, pose: Callable[..., Question], arguments: tuple[Any, ...]
    ) -> list[Recommendation]:
        reason = "starting"
        if cache := self._cache:
            try:
                question = pose(cache.snapshot.state, *arguments)
                if question.shape.method == "neighbors":
                    listed = cache.answer(connection, question)
                    self._count("hit")
                    return listed[question.wanted]
            except CacheMiss as miss:
                reason = str(miss)
            except (Outdated, OpenSlopeOneError) as error:  # SQL decides whether the error stands
                reason, self._cache = "changed", None if isinstance(error, Outdated) else cache
            except sa.exc.DBAPIError as error:
                if error.connection_invalidated or error_code(error) in CONFLICTS:
                    raise
                if not self._outcomes["error"]:
                    log.warning("The cache failed, so SQL answers: %s.", error_text(error))
                reason, self._cache = "error", None
        state = self.store.state(connection)
        question = pose(state, *arguments)
        listed = _by_sql(connection, state.layout, question)
        if question.shape.method == "neighbors":
            is_small = state.require_model().items <= MOST_ITEMS
            self._count(reason if is_small else "large model")
            if is_small and not self._cache and self._outcomes.total() > self.lists_before_caching:
                from openslopeone.serving.cached_lists import CachedLists

                with suppress(Outdated, CacheMiss):
                    self._cache = CachedLists(Snapshot.read(connection, self.store))
        return listed[question.wanted]

    def _count(self, outcome: str) -> None:
        self._outcomes[outcome] += 1  # threads may lose one now and then, but a lock would not fork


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
