"""Which requests need the API key, and what a client may see when one fails."""

import logging
import secrets
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.requests import HTTPConnection
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer

from openslopeone import errors
from openslopeone.facade import OpenSlopeOne

KEY_SETTING = "Set `api_key` under [serve], or OPENSLOPEONE_API_KEY."

log = logging.getLogger("openslopeone")
# The errors' own messages name the database's address and account, or a builder's host.
IN_PUBLIC = {
    errors.DatabaseUnavailableError: "The database is unreachable or busy. Try again.",
    errors.BuildRunningError: "The ratings are deleted, but a build runs. Call again for the rest.",
}
OTHERWISE = "The server cannot use its database. The cause is in its log."


async def engine(request: Request) -> OpenSlopeOne:
    oso: OpenSlopeOne = request.app.state.oso
    return oso


Engine = Annotated[OpenSlopeOne, Depends(engine)]


class KeyCheck(HTTPBearer):
    """Refuses a request without the server's key. With `always`, a server with none refuses too."""

    NAME = "HTTPBearer"

    def __init__(self, *, always: bool) -> None:
        about = "The API key, if the server has one."
        super().__init__(scheme_name=self.NAME, description=about, auto_error=False)
        self.always = always

    async def __call__(self, request: HTTPConnection) -> None:
        if key := request.app.state.key:
            given = await super().__call__(request)
            # As the bytes that were sent: compare_digest raises on text that is not ASCII.
            sent = given.credentials.encode("latin-1") if given else b""
            if not secrets.compare_digest(sent, key.encode()):
                cause = "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`."
                raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})
        elif self.always:
            require_a_key(request)


def require_a_key(request: HTTPConnection) -> None:
    """If the server has one, every request has been checked against it."""
    if not request.app.state.key:
        raise HTTPException(
            403, f"This route is off until the server has an API key. {KEY_SETTING}"
        )


MAY_READ = Depends(KeyCheck(always=False))
# For writes, and for answers that name a user's own items. Loopback is no exception.
HAS_KEY = Depends(KeyCheck(always=True))


@dataclass(frozen=True)
class Failure:
    detail: str


def check_ready(oso: OpenSlopeOne) -> None:
    """Raise unless there is a model. Every model can answer for the popular method."""
    oso.get_recommended_items_by_ratings({}, limit=0, method="popular")


def refused(request: Request, error: errors.OpenSlopeOneError) -> JSONResponse:
    if isinstance(error, errors.InputError):
        return _answer(422, str(error))
    if isinstance(error, errors.NotBuiltError | errors.ConfigError):
        try:
            check_ready(request.app.state.oso)
        except errors.OpenSlopeOneError as deeper:
            error = deeper
        else:  # other requests work, so waiting will not help this one
            return _answer(409, str(error))
    log.error("%s", error)
    harmless = isinstance(error, errors.NotBuiltError | errors.SchemaError)
    cause = str(error) if harmless else IN_PUBLIC.get(type(error), OTHERWISE)
    return _answer(503, cause, {"Retry-After": "5"})


async def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's own answer repeats the input, and fails on NaN or a lone surrogate in it."""
    causes = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
    return _answer(422, "; ".join(causes))


def _answer(status: int, cause: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": cause[:1000].encode(errors="replace").decode()}, status, headers)


HANDLERS: dict[Any, Any] = {errors.OpenSlopeOneError: refused, RequestValidationError: malformed}
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Failure, "description": "Refused", "content": {"text/plain": {}}},
    503: {"model": Failure, "description": "No database, or no model yet. Try again."},
}
