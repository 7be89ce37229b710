"""Which requests need the API key."""

import secrets
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer

from openslopeone.facade import OpenSlopeOne

KEY_SETTING = "Set `api_key` under [serve], or OPENSLOPEONE_API_KEY."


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
