"""Serves the pages on loopback, to whoever has the token."""

import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from openslopeone.errors import ConfigError, InputError, OpenSlopeOneError, SchemaError
from openslopeone.facade import OpenSlopeOne
from openslopeone.preview import lookups, snippets
from openslopeone.preview.pages import PICKS, Pages
from openslopeone.preview.rendering import TEMPLATES
from openslopeone.tracking.showing import Tracker
from openslopeone.web.app import reading_app

HOST = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src http: https:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",  # or the hosts of images would be told the token
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
PAGES = {"/": "overview", "/try": "try_it"}
PAGES |= {
    f"/{name}": name for name in ("search", "items", "item", "user", "visitor", "lists", "results")
}
FILES = {"/style.css": "text/css", "/icon.svg": "image/svg+xml"}  # which need no token
CARRIED = (*PICKS, "user", "visitor", "item")  # from page to page, as are the lists' parameters
PROBLEMS = {InputError: ("input", 400), SchemaError: ("setup", 200)}


class Preview:
    """`is_demo` says that all the data is generated."""

    def __init__(self, oso: OpenSlopeOne, token: str, *, is_demo: bool = False) -> None:
        self.oso, self.store, self.token, self.is_demo = oso, oso._store, token, is_demo
        url = self.store.database.engine.url
        is_file = url.get_backend_name() == "sqlite" and Path(url.database or "").is_absolute()
        self.file = Path(str(url.database)) if is_file else None

    def show(self, page: str, request: Request) -> Response:
        try:
            if self.file and not self.file.exists():  # connecting would create it
                raise SchemaError(f"There is no database at {self.file}.")
            site = self.store.call(lookups.site)
            values = getattr(Pages(self.oso, site, request.query_params), page)()
            template = {"visitor": "user"}.get(page, page)
            return self._render(template, request, site=site, layout=site.layout, **values)
        except OpenSlopeOneError as error:
            kind, status = PROBLEMS.get(type(error), ("outage", 503))
            return self._render("problem", request, status, kind=kind, cause=str(error))

    def not_found(self, request: Request, error: Exception) -> Response:
        status = error.status_code if isinstance(error, HTTPException) else 404
        return self._render("problem", request, status, kind="path", cause="")

    async def guard(self, request: Request, answer: RequestResponseEndpoint) -> Response:
        given = request.query_params.get("token", "")
        if request.url.path in FILES or secrets.compare_digest(given.encode(), self.token.encode()):
            response = await answer(request)
        else:
            response = HTMLResponse(
                TEMPLATES.get_template("refusal.html").render(is_old=given), 403
            )
        response.headers.update(HEADERS)
        return response

    def around(self, pages: ASGIApp) -> ASGIApp:
        """Answer the copied HTTP calls too, and hold no file open that someone may replace."""
        calls = reading_app(self.oso, self.token, Tracker(self.oso._lists, logs=False))

        async def answer(scope: Scope, receive: Receive, send: Send) -> None:
            is_call = (
                dict(scope.get("headers", ())).get(b"authorization", b"").startswith(b"Bearer ")
            )
            try:
                await (calls if is_call else pages)(scope, receive, send)
            finally:
                if self.file:
                    self.store.database.close()

        return answer

    def _render(self, page: str, request: Request, code: int = 200, **values: Any) -> Response:
        query, url = request.query_params, self.store.database.engine.url
        names = [name for name in query if name in CARRIED or name.startswith("param.")]
        carried = {
            name: list(filter(None, query.getlist(name))) for name in names if page != "problem"
        }

        def link(address: str, **given: Any) -> str:
            # The token is not a cookie, which a browser would send to every port of this machine.
            path, mark, anchor = address.partition("#")
            wanted = urlencode(carried | given | {"token": self.token}, doseq=True)
            return f"{path}{'&' if '?' in path else '?'}{wanted}{mark}{anchor}"

        html = TEMPLATES.get_template(f"{page}.html").render(
            values,
            page=page,
            path=request.url.path,
            query=query,
            link=link,
            carried=carried | {"token": [self.token]},
            is_demo=self.is_demo,
            database=self.store.database.name,
            runnable=self.store.runnable,
            lacks_password=bool(url.password) and self.store.has_own_address,
            python_program=partial(snippets.python_program, self.oso),
            curl=partial(snippets.curl, str(request.base_url).rstrip("/"), self.token),
        )
        return HTMLResponse(html, code)


def create_app(oso: OpenSlopeOne, token: str, *, is_demo: bool = False) -> Starlette:
    preview = Preview(oso, token, is_demo=is_demo)

    def send(path: str, _: Request) -> Response:
        return Response(TEMPLATES.get_template(path[1:]).render(), media_type=FILES[path])

    return Starlette(
        routes=[
            *(Route(path, partial(preview.show, page)) for path, page in PAGES.items()),
            *(Route(path, partial(send, path)) for path in FILES),
        ],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"]),
            Middleware(preview.around),
            Middleware(BaseHTTPMiddleware, dispatch=preview.guard),
        ],
        exception_handlers={HTTPException: preview.not_found},
    )


def serve(
    oso: OpenSlopeOne, port: int, announce: Callable[[str], None], *, is_demo: bool = False
) -> None:
    """Listen on the port, or with 0 on any free one. Announce the address, and answer."""
    token = secrets.token_urlsafe(24)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise ConfigError(f"Cannot listen on port {port}. Try another --port.") from error
    app = create_app(oso, token, is_demo=is_demo)
    config = uvicorn.Config(app, log_level="warning", access_log=False)  # that would hold the token
    with listener, suppress(KeyboardInterrupt):
        announce(f"http://{HOST}:{listener.getsockname()[1]}/?token={token}")
        uvicorn.Server(config).run([listener])
