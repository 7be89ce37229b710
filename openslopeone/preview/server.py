"""Renders the pages, and serves them on loopback to whoever has the token."""

import re
import secrets
import socket
import zlib
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import partial
from numbers import Number
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
import uvicorn
from markupsafe import Markup, escape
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
from openslopeone.inputs import as_datetime
from openslopeone.preview import lookups, snippets
from openslopeone.preview.pages import PICKS, Pages
from openslopeone.results import Report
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

HUES = 10  # the stylesheet has a class for each
UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))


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


def counted(number: float, noun: str, plural: str = "") -> str:
    return f"{number:,.10g} {noun if number == 1 else plural or noun + 's'}"


def day(seconds: float) -> str:
    with suppress(ValueError, OverflowError, OSError):
        return f"{as_datetime(seconds):%d %b %Y}".lstrip("0")
    return "An impossible date"


def dates(report: Report) -> list[date]:
    """Every day that the report covers, and any later one that has a row."""
    count = (datetime.now(UTC).date() - report.since).days + 1
    return sorted(
        {report.since + timedelta(n) for n in range(count)} | {d.day for d in report.days}
    )


def ago(seconds: float) -> str:
    ages = (f"{counted(seconds // size, unit)} ago" for unit, size in UNITS if seconds >= size)
    return next(ages, "just now")


def with_code(message: str) -> Markup:
    """One of our messages, with what it puts in `backticks` shown as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(message))))


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("openslopeone.preview"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    "counted": counted,
    "ago": ago,
    "with_code": with_code,
    "number": "{:,}".format,
    "percent": lambda share: f"{share:.2%}" if 0 < share < 0.01 else f"{share:.0%}",
    "day": day,
    "dates": dates,
    "money": lambda amount: f"{amount:,.2f}" if isinstance(amount, Number) else amount,
    "signed": "{:+.1%}".format,
    "hue": lambda text: zlib.crc32(str(text).encode()) % HUES,
    "initials": lambda title: "".join(word[0] for word in re.findall(r"\w+", title)[:2]),
}
