"""Serves the pages on loopback, to whoever has the token."""

import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlencode

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from openslopeone.errors import ConfigError, InputError, OpenSlopeOneError, SchemaError
from openslopeone.facade import OpenSlopeOne
from openslopeone.preview.pages import Pages
from openslopeone.preview.rendering import TEMPLATES

HOST = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src http: https:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",  # or the hosts of images would be told the token
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
PROBLEMS = {InputError: ("input", 400), SchemaError: ("setup", 200)}
REFUSAL = "Open the whole address that the preview printed when it started, with its ?token=."


def create_app(oso: OpenSlopeOne, token: str, name: str | None = None) -> Starlette:
    """The pages. `name` is what they call the database, in place of its address."""
    pages = Pages(oso)

    def link(path: str, **query: Any) -> str:
        # Not a cookie, which a browser would also send to every other port of this machine.
        return f"{path}?{urlencode({**query, 'token': token}, doseq=True)}"

    async def guard(request: Request, answer: RequestResponseEndpoint) -> Response:
        given = request.query_params.get("token", "")
        is_allowed = secrets.compare_digest(given.encode(), token.encode())
        response = await answer(request) if is_allowed else PlainTextResponse(REFUSAL, 403)
        response.headers.update(HEADERS)
        return response

    def show(page: str, request: Request) -> Response:
        status, query = 200, request.query_params
        try:
            state = pages.state()
            values = getattr(pages, page)(state, query) | {"layout": state.layout}
        except OpenSlopeOneError as error:
            kind, status = PROBLEMS.get(type(error), ("outage", 503))
            page, values = "problem", {"kind": kind, "cause": str(error)}
        html = TEMPLATES.get_template(f"{page}.html").render(
            values,
            page=page,
            link=link,
            token=token,
            text=query.get("q", ""),
            database=name or pages.store.database.name,
            has_key=bool(oso.settings.api_key),
        )
        return HTMLResponse(html, status)

    def send(file: str, media_type: str, _: Request) -> Response:
        return Response(TEMPLATES.get_template(file).render(), media_type=media_type)

    return Starlette(
        routes=[
            Route("/", partial(show, "overview")),
            Route("/search", partial(show, "search")),
            Route("/item", partial(show, "item")),
            Route("/user", partial(show, "user")),
            Route("/try", partial(show, "try_it")),
            Route("/style.css", partial(send, "style.css", "text/css")),
            Route("/icon.svg", partial(send, "icon.svg", "image/svg+xml")),
        ],
        middleware=[
            Middleware(BaseHTTPMiddleware, dispatch=guard),
            Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"]),
        ],
    )


def serve(
    oso: OpenSlopeOne, port: int, announce: Callable[[str], None], name: str | None = None
) -> None:
    """Listen on the port, or with 0 on any free one. Announce the address, and answer."""
    token = secrets.token_urlsafe(24)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise ConfigError(f"Cannot listen on port {port}. Try another --port.") from error
    # An access log would hold the token.
    config = uvicorn.Config(create_app(oso, token, name), log_level="warning", access_log=False)
    with listener, suppress(KeyboardInterrupt):
        announce(f"http://{HOST}:{listener.getsockname()[1]}/?token={token}")
        uvicorn.Server(config).run([listener])
