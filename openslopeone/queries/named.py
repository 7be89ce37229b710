"""A named list as a question, the SQL that tracks it, and the check that `migrate` makes of it."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from openslopeone.catalogue.item_sql import meets_sql, products_table_sql
from openslopeone.database.dialects import Dialect
from openslopeone.database.driver import CONFLICTS, error_code, error_text, fill, run
from openslopeone.errors import InputError
from openslopeone.inputs import MAX_PARAMETER_LENGTH, Id, is_storable, visitor_id
from openslopeone.named_lists import NAME, TOKEN, NamedList
from openslopeone.options import Limit, ListRequest, Method, complete, listed_ids
from openslopeone.queries.questions import Question, as_json, ask, request_for
from openslopeone.queries.shape import CANDIDATE, Shape
from openslopeone.queries.statements import Subject
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.state import State

PARAMETER = "param_"  # before the name of each parameter of a `where`


class Showing(NamedTuple):
    """What a caller gives for one showing of a named list. None of it is SQL."""

    user_id: Id | None = None
    visitor: Id | None = None
    item_id: Id | None = None
    item_ids: Iterable[Id] | None = None
    limit: int | None = None
    exclude: Iterable[Id] | None = None
    params: Mapping[str, Any] | None = None

    def repeatable(self) -> "Showing":
        """With its ids as lists, which a retry can read again."""
        given = {"item_ids": self.item_ids, "exclude": self.exclude}
        lists: Any = {name: listed_ids(name, ids) for name, ids in given.items() if ids is not None}
        return self._replace(**lists)


def find(layout: Layout, name: str) -> NamedList:
    for named in layout.lists:
        if named.name == name:
            return named
    known = ", ".join(each.name for each in layout.lists) or "none"
    raise InputError(
        f"There is no such named list. Those recorded are: {known}. After adding a [list.NAME] to "
        "config.ini, run `openslopeone migrate`."
    )


def question(state: State, name: str, showing: Showing) -> Question:
    """The page's item and the cart are left out of a list that is about something else."""
    named = find(state.layout, name)
    kind, request = named.kind, named.request | {"visitor": visitor_id(showing.visitor)}
    shown: dict[Any, Any] = {"item_id": showing.item_id, "item_ids": showing.item_ids}
    about = shown.pop(kind.about, None)
    if about is None and len(shown) == 1:
        raise InputError(f"The list {name} needs `{kind.about}`.")
    others = [] if shown.get("item_id") is None else [showing.item_id]
    others += [*(shown.get("item_ids") or ()), *(showing.exclude or ())]
    request["exclude"] = [*(request["exclude"] or ()), *others]  # type: ignore[list-item]
    if showing.limit is not None:
        request["limit"] = complete(Limit, {"limit": showing.limit})["limit"]
    asked = ask(state, kind, request, showing.user_id, about)
    shape, parameters = with_rules(state.layout, named, asked.shape)
    parameters |= asked.parameters | _checked_parameters(named, showing.params or {})
    return asked._replace(shape=shape, parameters=parameters)


def with_rules(layout: Layout, named: NamedList, shape: Shape) -> tuple[Shape, dict[str, Any]]:
    """The shape with the list's `where` and pins, and the parameter that holds those."""
    if where := _where_sql(layout, named):
        shape = replace(shape, filters=(*shape.filters, meets_sql(layout, CANDIDATE, where)))
    if not named.pins:
        return shape, {}
    # Their positions come before those of a page's own pins, which start at 0.
    pins = [[layout.item(item), place] for place, item in enumerate(named.pins, -len(named.pins))]
    return replace(shape, pins=":pins"), {"pins": as_json(pins)}


def trending_instead(subject: Subject, shape: Shape) -> tuple[Subject, Shape]:
    """The list for the control group, which has the same rules and no scores of its own."""
    method: Method = "neighbors" if shape.method == "neighbors" else "popular"
    filled = replace(shape, method=method, fill=shape.limit, fallback=True, min_support=None)
    return replace(subject, seeds="nothing"), filled


def for_control_group(asked: Question) -> Question:
    return Question(*trending_instead(asked.subject, asked.shape), *asked[2:])


@lru_cache(maxsize=100)
def group_sql(layout: Layout) -> str:
    hint = layout.dialect.index_hint_sql.format
    sql = fill(
        "parts/group",
        comparison=layout.tracking.comparison,
        join=layout.dialect.ordered_join_sql,
        by_user=hint(tables.SHOWN_BY_USER),
        by_visitor=hint(tables.SHOWN_BY_VISITOR),
    )
    return layout.dialect.no_wait_sql(sql)


@lru_cache
def log_sql(dialect: Dialect) -> str:
    """The INSERT that logs a list, with a parameter for each column."""
    return dialect.no_wait_sql(tables.insert_sql(tables.shown))


def request_of(named: NamedList) -> ListRequest:
    return request_for(named.kind, named.request)


def check(connection: sa.Connection, layout: Layout, named: NamedList) -> None:
    """Raise a ConfigError that names the line, if the list could not be shown."""
    with named.blaming(""):
        if not re.fullmatch(NAME, named.name):
            raise InputError("A name has up to 50 small letters, digits and _, and no digit first.")
    kind, request = named.kind, named.request
    with named.blaming("method"):
        request_for(kind, request)
        if layout.meaning.has_kinds and request["method"] not in ("neighbors", "popular"):
            raise InputError("The classic methods need ratings or plays, and these are events.")
    for setting, ids in {
        "pin": named.pins,
        "only": request["only"],
        "exclude": request["exclude"],
    }.items():
        with named.blaming(setting):
            list(map(layout.item, ids or ()))
    with named.blaming("where"):
        if len({name.lower() for name in named.parameters}) < len(named.parameters):
            raise InputError("Two parameters of `where` differ only in case.")
        _check_where(connection, layout, named)


def _check_where(connection: sa.Connection, layout: Layout, named: NamedList) -> None:
    if not (where := _where_sql(layout, named)):
        return
    values = {PARAMETER + name: "" for name in named.parameters}
    # Without its brackets too, so that one which closes too early is found.
    for condition in (where, where[1:-1]):
        sql = f"SELECT 1 FROM {products_table_sql(layout)} product WHERE {condition} LIMIT 0"
        try:
            run(connection, sql, **values).all()
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated or error_code(error) in CONFLICTS:
                raise
            raise InputError(f"The database refuses its `where`: {error_text(error)}.") from None


@lru_cache(maxsize=100)
def _where_sql(layout: Layout, named: NamedList) -> str | None:
    """Parameters are compared exactly, as a procedure's variable takes no column's collation."""

    def bound(token: re.Match[str]) -> str:
        if not token[1]:
            return token[0].replace(":", "\\:")
        name, dialect = f":{PARAMETER}{token[1]}", layout.dialect
        return (
            dialect.exact_text_sql(name, MAX_PARAMETER_LENGTH) if dialect.enforces_types else name
        )

    where = named.text("where")
    return f"({TOKEN.sub(bound, where)}\n)" if where else None  # it may end in a comment


def _checked_parameters(named: NamedList, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping) or given.keys() != set(named.parameters):
        wanted = ", ".join(named.parameters) or "nothing"
        raise InputError(f"The list {named.name} takes `params` with exactly: {wanted}.")
    values = {}
    for name, value in given.items():
        value = float(value) if isinstance(value, Decimal) else value
        is_number = isinstance(value, int | float) and abs(value) < 2**63 and math.isfinite(value)
        if not (value is None or is_number or is_storable(value, MAX_PARAMETER_LENGTH)):
            raise InputError(
                f"The parameter {name} must be a number, None, or text of up to "
                f"{MAX_PARAMETER_LENGTH:,} characters."
            )
        values[PARAMETER + name] = int(value) if isinstance(value, bool) else value
    return values
