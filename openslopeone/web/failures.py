"""From an error to a status and a cause that a client may see."""

import logging
from dataclasses import dataclass
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from openslopeone import errors
from openslopeone.facade import OpenSlopeOne

log = logging.getLogger("openslopeone")
# The errors' own messages name the database's address and account, or a builder's host.
IN_PUBLIC = {
    errors.DatabaseUnavailableError: "The database is unreachable or busy. Try again.",
    errors.BuildRunningError: "The ratings are deleted, but a build runs. Call again for the rest.",
}
OTHERWISE = "The server cannot use its database. The cause is in its log."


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
