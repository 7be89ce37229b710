"""What a request may hold. The facade checks ids and ratings against the database's own types."""

from typing import Annotated
from urllib.parse import unquote, unquote_to_bytes

from fastapi import HTTPException, Path, Query, Request
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat
from pydantic.json_schema import SkipJsonSchema
from starlette.types import ASGIApp, Receive, Scope, Send

from openslopeone.queries.options import MAX_COUNT, MAX_IDS
from openslopeone.results import MAX_CATEGORY_LENGTH, Id, Method

MAX_BODY = 2**20
MAX_LIMIT = 1000
MAX_OFFSET = 10_000
MAX_QUERY_IDS = 1000

Count = Annotated[int, Field(ge=0, le=MAX_COUNT)]
# Always text, so that 007 is not 7.
PathId = Annotated[str, Path(), AfterValidator(lambda text: unquote(text, errors="strict"))]


class Closed(BaseModel):
    """A mistyped filter, if ignored, would list the very items that it was meant to keep out."""

    model_config = ConfigDict(extra="forbid")


class Scoring(Closed):
    method: Method = "neighbors"
    min_support: Count = 1


class Listing(Scoring):
    limit: int = Field(20, ge=0, le=MAX_LIMIT)
    offset: int = Field(0, ge=0, le=MAX_OFFSET)
    category: str | None = Field(None, max_length=MAX_CATEGORY_LENGTH)
    include_rated: bool = False
    exclude_top: Count | None = None
    fallback: bool = True


class ListQuery(Listing):
    exclude: list[str] | SkipJsonSchema[None] = Field(None, max_length=MAX_QUERY_IDS)
    only: list[str] | SkipJsonSchema[None] = Field(None, max_length=MAX_QUERY_IDS)


class Visitor(Listing, strict=True):
    ratings: dict[str, FiniteFloat] | list[Id] = Field(description="By item id; for events, ids.")
    exclude: list[Id] | None = Field(None, max_length=MAX_IDS)
    only: list[Id] | None = Field(None, max_length=MAX_IDS)


class Rating(Closed, strict=True):
    rating: FiniteFloat | None = Field(None, description="Or a play count. An event needs none.")


async def no_query(request: Request) -> None:
    """Or DELETE /users/1?item_id=2 would forget the whole user."""
    if request.query_params:
        name = next(iter(request.query_params))
        raise HTTPException(422, f"query.{name}: This route takes no query parameters")


async def utf8_query(request: Request) -> None:
    """Starlette would replace the bad bytes, and so name another item."""
    try:
        unquote_to_bytes(request.scope["query_string"]).decode()
    except UnicodeDecodeError:
        raise HTTPException(422, "query: Must be percent-encoded UTF-8") from None


def route_undecoded(app: ASGIApp) -> ASGIApp:
    """Match routes before decoding, so that %2F in an id is no separator. PathId decodes it."""

    async def undecoded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope = {**scope, "path": scope["raw_path"].decode("latin-1")}
        await app(scope, receive, send)

    return undecoded


ListParameters = Annotated[ListQuery, Query()]
ScoreParameters = Annotated[Scoring, Query()]
