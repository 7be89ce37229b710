"""Each kind of list: from what the caller gave to a checked `Question`."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from openslopeone.errors import InputError
from openslopeone.inputs import MAX_USER_RATINGS, Id
from openslopeone.named_lists import OWN_ITEMS, ListKind
from openslopeone.options import ListRequest
from openslopeone.queries.shape import Shape, shaped
from openslopeone.queries.statements import Subject
from openslopeone.schema.state import State
from openslopeone.values import checked_kind

History = Mapping[Id, float] | Mapping[Id, str] | Iterable[Id | tuple[Id, float | str]]


class Question(NamedTuple):
    """A statement's subject, shape and parameters, and which of its rows the caller wants."""

    subject: Subject
    shape: Shape
    parameters: dict[str, Any]
    wanted: slice


def ask(
    state: State, kind: ListKind, request: ListRequest, user: Id | None, about: Any = None
) -> Question:
    """`about` is the item, the cart or the history that this kind of list is about."""
    layout, given, request = state.layout, {}, request_for(kind, request)
    if kind.about == "item_id":
        given["item_id"] = layout.item(about)
    elif kind.about == "item_ids":
        given["item_ids"] = as_json([layout.item(item) for item in about])
    elif kind.about == "ratings":
        check_no_visitor(request)
        given["ratings"] = _history_as_json(state, about)
    return _question(state, request, Subject.of(kind), user, **given)


def request_for(kind: ListKind, request: ListRequest) -> ListRequest:
    """The request as this kind of list takes it."""
    if (
        not kind.classic
        and kind.about != "ratings"
        and request["method"] not in ("neighbors", "popular")
    ):
        raise InputError(
            f"The {request['method']} method lists by user, by item or by ratings only. "
            "Leave `method` out for this list."
        )
    if kind.seeds == "nothing":
        request = request | {"fallback": True}
    elif kind.seeds in OWN_ITEMS:  # whatever `exclude_top` is set to, they want their own hits
        request = request | {"method": "neighbors", "exclude_top": request["exclude_top"] or 0}
    return request


def visitor_history(given: History) -> list[tuple[Any, Any]]:
    """A visitor's items with their values, oldest first, as a list that a retry can read again."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InputError("`ratings` must map item ids to ratings, such as {7: 4.5}.")
    entries = islice(given.items() if isinstance(given, Mapping) else given, MAX_USER_RATINGS + 1)
    return [
        (entry[0], entry[1])
        if isinstance(entry, tuple | list) and len(entry) == 2
        else (entry, None)
        for entry in entries
    ]


def _history_as_json(state: State, history: list[tuple[Any, Any]]) -> str:
    layout, meaning, most = state.layout, state.layout.meaning, state.require_model().user_limit
    if len(history) > most:
        raise InputError(f"A visitor may have at most {most:,} ratings (`max_user_ratings`).")
    rows: dict[object, tuple[Id, float, int, str | None]] = {}
    for place, (given_item, given) in enumerate(history):
        item, value, kind = layout.item(given_item), 1.0, None
        is_word = isinstance(given, str) and (meaning.has_kinds or given[:1].isalpha())
        if is_word and not meaning.is_opinion:
            kind = checked_kind(given, layout.kinds) if given else None
        elif given is not None or meaning.is_opinion:
            value = meaning.checked(given, state.scale)
        rows[item if meaning.is_opinion else place] = item, value, place, kind
    return as_json(list(rows.values()))


def rank(state: State, request: ListRequest, user: Id | None, items: list[Id]) -> Question:
    """Every id is ranked before any page is cut, and the `exclude_top` setting does not apply."""
    is_personal = user is not None or request["visitor"] is not None
    whole = request | {"exclude_top": request["exclude_top"] or 0, "limit": len(items), "offset": 0}
    if not is_personal and request["method"] != "neighbors":
        whole["method"] = "popular"
    subject = Subject("history" if is_personal else "nothing", ranked=":ranked")
    ranked = as_json([state.layout.item(item) for item in items])
    return _question(state, whole, subject, user, ranked=ranked)._replace(wanted=_page(request))


def check_no_visitor(request: ListRequest) -> None:
    if request["visitor"] is not None:
        raise InputError("`visitor` is for the lists of one stored history. Leave it out here.")


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _question(
    state: State, request: ListRequest, subject: Subject, user: Id | None, **given: Any
) -> Question:
    """Where a subject needs a user and there is none, they are NULL, which matches no row."""
    shape, parameters = shaped(state, request)
    given["user_id"] = None if user is None else state.layout.user(user)
    if user is not None and not subject.user:
        subject = replace(subject, user=":user_id")
    if request["visitor"] is not None:
        subject = replace(subject, user=None if user is None else ":user_id", visitor=":visitor")
        given["visitor"] = request["visitor"]
    return Question(subject, shape, parameters | given, _page(request))


def _page(request: ListRequest) -> slice:
    return slice(request["offset"], request["offset"] + request["limit"])
