"""Runs a question against the database, for one user or for many, and returns the lists."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from openslopeone.database.connection import can_run_polars
from openslopeone.database.driver import CONFLICTS, error_code, error_text
from openslopeone.errors import InputError, OpenSlopeOneError
from openslopeone.inputs import MAX_IDS, Id
from openslopeone.named_lists import BY_USER
from openslopeone.options import ListRequest
from openslopeone.queries.answers import by_sql
from openslopeone.queries.questions import Question, ask, check_no_visitor
from openslopeone.results import CacheInfo, Recommendation
from openslopeone.schema.store import Store
from openslopeone.serving.snapshot import MOST_ITEMS, CacheMiss, Outdated, Snapshot

if TYPE_CHECKING:
    from openslopeone.serving.cached_lists import CachedLists

# A process that asks for fewer lists than this would not win back the time to import NumPy.
LISTS_BEFORE_CACHING = 50
log = logging.getLogger("openslopeone")

# Reading an item's rows costs about this share of one list, so past it the arrays are quicker.
LISTS_PER_ITEM = 0.1
FEWEST_FOR_ARRAYS = 200

Listed = list[Recommendation]


class ListServer:
    """Both ways give the same list. SQL can answer every question, and the cache most."""

    def __init__(self, store: Store) -> None:
        self.store, self.lists_before_caching = store, LISTS_BEFORE_CACHING
        self._cache: CachedLists | None = None
        self._outdated: CachedLists | None = None  # whose pairs the next cache may take over
        self._outcomes: Counter[str] = Counter()  # "hit", or the reason for a miss

    def answer(
        self, make_question: Callable[..., Question], *arguments: Any
    ) -> list[Recommendation]:
        """The list for the question that `make_question(state, *arguments)` makes."""
        return self.store.database.retrying(
            lambda on: self.answer_on(on, make_question, *arguments)
        )

    def cache_info(self) -> CacheInfo:
        misses = dict(self._outcomes)
        return CacheInfo(misses.pop("hit", 0), sum(misses.values()), misses)

    def answer_on(
        self, connection: sa.Connection, make_question: Callable[..., Question], *arguments: Any
    ) -> list[Recommendation]:
        reason = "starting"
        if cache := self._cache:
            try:
                question = make_question(cache.snapshot.state, *arguments)
                if question.shape.method == "neighbors":
                    listed = cache.answer(connection, question)
                    self._count("hit")
                    return listed[question.wanted]
            except CacheMiss as miss:
                reason = str(miss)
            except (Outdated, OpenSlopeOneError) as error:  # SQL decides whether the error stands
                reason = "changed"
                if isinstance(error, Outdated):
                    self._cache, self._outdated = None, cache
            except sa.exc.DBAPIError as error:
                if error.connection_invalidated or error_code(error) in CONFLICTS:
                    raise
                if not self._outcomes["error"]:
                    log.warning("The cache failed, so SQL answers: %s.", error_text(error))
                reason, self._cache = "error", None
        state = self.store.state(connection)
        question = make_question(state, *arguments)
        listed = by_sql(connection, state.layout, question)
        if question.shape.method == "neighbors":
            is_small = state.require_model().items <= MOST_ITEMS
            self._count(reason if is_small else "large model")
            if is_small and not self._cache and self._outcomes.total() > self.lists_before_caching:
                with suppress(Outdated, CacheMiss):
                    self._start_cache(connection)
        return listed[question.wanted]

    def _start_cache(self, connection: sa.Connection) -> None:
        from openslopeone.serving.cached_lists import CachedLists

        earlier, self._outdated = self._outdated, None
        cache = CachedLists(Snapshot.read(connection, self.store))
        if earlier:
            cache.rows.take_pairs(connection, earlier.rows)
        self._cache = cache if earlier else self._cache or cache  # threads may race to here

    def _count(self, outcome: str) -> None:
        self._outcomes[outcome] += 1  # threads may lose one now and then, but a lock would not fork


def by_users(
    server: ListServer, users: Iterable[Id], request: ListRequest
) -> Iterator[tuple[Id, Listed]]:
    """Bad options are refused at once; the lists are made as they are asked for."""
    if isinstance(users, str | bytes) or not isinstance(users, Iterable):
        raise InputError("`user_ids` must be a collection of ids, such as [7].")
    check_no_visitor(request)
    return _lists(server, iter(users), request)


def _lists(
    server: ListServer, users: Iterator[Id], request: ListRequest
) -> Iterator[tuple[Id, Listed]]:
    held: dict[object, Any] = {}
    while some := list(islice(users, MAX_IDS)):
        items = server.store.call(lambda _, state: state.require_model(request["method"]).items)
        fits_arrays = request["method"] == "neighbors" and request["min_support"] <= 1
        fits_arrays &= not request["max_per"]
        if (
            fits_arrays
            and len(some) > FEWEST_FOR_ARRAYS + LISTS_PER_ITEM * items
            and None not in some
            and can_run_polars()
        ):
            yield from _from_arrays(server.store, some, request, held)
        else:
            yield from ((user, server.answer(ask, BY_USER, request, user)) for user in some)


def _from_arrays(
    store: Store, users: list[Id], request: ListRequest, held: dict[object, Any]
) -> Iterator[tuple[Id, Listed]]:
    from openslopeone.queries.batch import lists_in_arrays

    found: dict[Id, Listed] = {}
    with store.database.session() as connection:
        state = store.state(connection)
        for frame in lists_in_arrays(connection, state, "user", request, users, held):
            for user, _, *row in frame.iter_rows():
                found.setdefault(user, []).append(Recommendation(*row))
    return ((user, list(found.get(state.layout.user(user), ()))) for user in users)
