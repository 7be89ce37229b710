"""Lists for many chosen users: one statement each for a few, and in arrays for more."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from openslopeone.database.forking import can_run_polars
from openslopeone.errors import InputError
from openslopeone.ids import Id
from openslopeone.limits import MAX_IDS
from openslopeone.list_kinds import BY_USER
from openslopeone.options import ListRequest
from openslopeone.queries.questions import ask, check_no_visitor
from openslopeone.results import Recommendation
from openslopeone.schema.store import Store
from openslopeone.serving.list_server import ListServer

# Reading an item's rows costs about this share of one list, so past it the arrays are quicker.
LISTS_PER_ITEM = 0.1
FEWEST_FOR_ARRAYS = 200

Listed = list[Recommendation]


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
