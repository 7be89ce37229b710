"""What a request may hold. The facade checks ids and ratings against the database's own types."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, unquote

from fastapi import Body, Depends, HTTPException, Path, Request
from fastapi.exceptions import RequestValidationError
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    FiniteFloat,
    Tag,
    ValidationError,
    create_model,
    field_validator,
)
from pydantic.json_schema import SkipJsonSchema
from starlette.types import ASGIApp, Receive, Scope, Send

from openslopeone import options as kinds
from openslopeone.errors import InputError
from openslopeone.inputs import MAX_CATEGORY_LENGTH, MAX_IDS, Id, parse_moment
from openslopeone.item_fields import ItemFields
from openslopeone.options import ListRequest, Option, ReportOptions, ScoreOptions, declared

MAX_BODY = 2**20
MAX_QUERY_IDS = 1000
VIEWER = "The user who will see the list."
ALSO_AS_TEXT: dict[type, Any] = {
    kinds.Time: FiniteFloat,
    kinds.Range: list[FiniteFloat | None],
    kinds.Caps: dict[str, int],
}
REPEATABLE = {name for name, option in declared(ListRequest).items() if option.takes_several}


def decoded_id(text: str) -> str:
    """An id in a path. It is always text, so that 007 is not 7."""
    try:
        return unquote(text, errors="strict")
    except UnicodeDecodeError:
        raise InputError("path: An id must be percent-encoded utf-8") from None


PathId = Annotated[str, Path(), AfterValidator(decoded_id)]


class Closed(BaseModel):
    """Refuses unknown names: a mistyped filter would list the items it was meant to keep out."""

    model_config = ConfigDict(extra="forbid")


def _field(option: Option, *, in_query: bool) -> tuple[Any, Any]:
    """The type and the bounds of an option, in a query string or in a JSON body."""
    kind: Any = bool
    bounds: dict[str, Any] = {}
    if isinstance(option, kinds.Count):
        kind, bounds = int, {"ge": option.least, "le": option.most_over_http}
    elif isinstance(option, kinds.Number):
        kind = FiniteFloat
    elif isinstance(option, kinds.Ids | kinds.VisitorId | kinds.Parent):
        kind = str if in_query else Id
    elif isinstance(option, kinds.Text | kinds.Duration):
        kind = str
    elif type(option) in ALSO_AS_TEXT:
        kind = str if in_query else ALSO_AS_TEXT[type(option)] | str
    elif isinstance(option, kinds.Choice):
        kind = Literal[option.choices]
    elif isinstance(option, kinds.Category):
        kind = Annotated[str, Field(max_length=MAX_CATEGORY_LENGTH)]
    if option.takes_several:
        most = Field(max_length=MAX_QUERY_IDS if in_query else MAX_IDS)
        several: Any = Annotated[list[kind], most]
        kind = several | kind if isinstance(option, kinds.Category) and not in_query else several
    if option.default is None:
        kind |= SkipJsonSchema[None] if in_query else None  # type: ignore[misc]
    return kind, Field(option.default, description=option.help, **bounds)


def _model(name: str, option_set: type, *, in_query: bool) -> Any:
    fields: Any = {n: _field(o, in_query=in_query) for n, o in declared(option_set).items()}
    return create_model(name, __base__=Closed, **fields)


ScoreQuery = _model("ScoreQuery", ScoreOptions, in_query=True)
ReportQuery = _model("ReportQuery", ReportOptions, in_query=True)
ListQuery = _model("ListQuery", ListRequest, in_query=True)
ListBody = _model("ListBody", ListRequest, in_query=False)


class ViewerQuery(ListQuery):  # type: ignore[misc,valid-type]
    user_id: str | SkipJsonSchema[None] = Field(None, description=VIEWER)


Rated = Annotated[list[Id | FiniteFloat], Field(min_length=2, max_length=2)]


class Visitor(ListBody, strict=True):  # type: ignore[call-arg,misc,valid-type]
    ratings: dict[str, FiniteFloat | str] | list[Id | Rated] = Field(
        description="Oldest first: [id, rating] pairs, or an object by id. For events, ids alone, "
        "or with each one's kind."
    )


class Items(ListBody, strict=True):  # type: ignore[call-arg,misc,valid-type]
    item_ids: list[Id] = Field(max_length=MAX_IDS)
    user_id: Id | None = Field(None, description=VIEWER)


class Users(ListBody, strict=True):  # type: ignore[call-arg,misc,valid-type]
    user_ids: list[Id] = Field(max_length=MAX_QUERY_IDS)


class Showing(Closed, strict=True):
    user_id: Id | None = Field(None, description=VIEWER)
    visitor: Id | None = None
    item_id: Id | None = Field(None, description="The item on the page.")
    item_ids: list[Id] | None = Field(None, description="The cart.", max_length=MAX_IDS)
    limit: int | None = Field(None, ge=0, le=MAX_QUERY_IDS, description="In place of its own.")
    exclude: list[Id] | None = Field(None, max_length=MAX_IDS)
    params: dict[str, bool | int | FiniteFloat | str | None] | None = Field(
        None, description="A value for each parameter of the list's `where`."
    )


class PairRule(Closed, strict=True):
    rule: Literal["pin", "never"]


class Timed(Closed, strict=True):
    at: FiniteFloat | datetime | None = Field(
        None, description="ISO 8601 or epoch seconds; now by default."
    )

    @field_validator("at", mode="before")
    @classmethod
    def from_text(cls, at: object) -> object:
        return parse_moment(at) if isinstance(at, str) else at


class Rating(Timed):
    rating: FiniteFloat | None = Field(None, description="Or a play count. An event needs none.")


class NewEvent(Timed):
    user_id: Id | None = Field(None, description="Leave it out for a guest.")
    item_id: Id
    kind: str = "purchase"
    quantity: FiniteFloat = 1
    basket: Id | None = None
    visitor: Id | None = None
    amount: FiniteFloat | None = None
    event_id: Id | None = Field(None, description="A second event with this id is not stored.")
    shown: Id | None = Field(None, description="For a click, the `id` of the list.")


NewEvents = Annotated[
    Annotated[NewEvent, Tag("event")]
    | Annotated[list[NewEvent], Field(max_length=MAX_QUERY_IDS), Tag("events")],
    Discriminator(lambda body: "events" if isinstance(body, list) else "event"),
    Body(),
]


class ItemChanges(_model("ItemFields", ItemFields, in_query=False), strict=True):  # type: ignore[call-arg,misc]
    pass


async def only_a_body(request: Request) -> None:
    """Refuse any query, or DELETE /users/1?item_id=2 would forget the whole user.

    Also refuse a name that the body gives twice. FastAPI would keep the last in silence.
    """
    if request.query_params:
        name = next(iter(request.query_params))
        raise HTTPException(422, f"query.{name}: This route takes no query parameters")
    objects: list[list[tuple[str, Any]]] = []
    with suppress(ValueError, RecursionError):  # FastAPI itself refuses malformed JSON
        json.loads(await request.body(), object_pairs_hook=objects.append)
    for pairs in objects:
        _check_once("body", (name for name, _ in pairs))


class QueryReader:
    """A dependency that gives the options in a query, and in `openapi` their description.

    FastAPI's own way takes as long as a list does, keeps the last of a repeated value, and
    replaces bytes that are not UTF-8, which would name another item.
    """

    def __init__(self, model: type[BaseModel]) -> None:
        self.model = model
        described = [
            {
                "name": name,
                "in": "query",
                "required": False,
                "description": schema["description"],
                "schema": schema,
            }
            for name, schema in model.model_json_schema()["properties"].items()
        ]
        self.openapi = {"parameters": described}

    def openapi_at(self, path: str) -> dict[str, Any]:
        """The same, after the ids in a route's path."""
        ids = [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in re.findall(r"{(\w+)}", path)
        ]
        return {"parameters": ids + self.openapi["parameters"]}

    async def __call__(self, request: Request) -> dict[str, Any]:
        try:
            text = request.scope["query_string"].decode()
            pairs = parse_qsl(text, keep_blank_values=True, errors="strict")
        except UnicodeDecodeError:
            raise HTTPException(422, "query: Must be percent-encoded UTF-8") from None
        _check_once("query", (name for name, _ in pairs if name not in REPEATABLE))
        given: dict[str, Any] = dict(pairs)
        for name in REPEATABLE & given.keys():
            given[name] = [value for other, value in pairs if other == name]
        try:
            return self.model.model_validate(given).model_dump(exclude_unset=True)
        except ValidationError as error:
            found = [{**each, "loc": ("query", *each["loc"])} for each in error.errors()]
            raise RequestValidationError(found) from None


def _check_once(place: str, names: Iterable[str]) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise InputError(f"{place}.{name}: Given more than once")


def route_undecoded(app: ASGIApp) -> ASGIApp:
    """Match routes before decoding, so that %2F in an id is no separator. PathId decodes it."""

    async def undecoded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope = {**scope, "path": scope["raw_path"].decode("latin-1")}
        await app(scope, receive, send)

    return undecoded


LIST, VIEWED, SCORE, REPORT = map(QueryReader, (ListQuery, ViewerQuery, ScoreQuery, ReportQuery))
BODIES: dict[str | None, type] = {"ratings": Visitor, "item_ids": Items}  # by what a list is about
ScoreParameters = Annotated[dict[str, Any], Depends(SCORE)]
