"""Puts the application together, counts and times its requests, and runs it."""

import json
import os
import tempfile
import time
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from http import HTTPMethod
from importlib.metadata import version

import uvicorn
from fastapi import APIRouter, FastAPI
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from openslopeone.config import Settings
from openslopeone.errors import ConfigError
from openslopeone.facade import OpenSlopeOne
from openslopeone.tracking.showing import Tracker
from openslopeone.web import access, routes
from openslopeone.web.access import KEY_SETTING
from openslopeone.web.inputs import MAX_BODY, route_undecoded

LOOPBACK = {"127.0.0.1": "127.0.0.1", "::1": "[::1]", "localhost": "localhost"}  # to a Host header
WORKER_SETTINGS = "OSO_WORKER_SETTINGS"

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # where several workers keep their counts


def create_app(oso: OpenSlopeOne) -> FastAPI:
    """An ASGI application. Nothing connects until a request, so it starts during an outage too."""
    oso._lists.lists_before_caching = 0  # a server is busy, and its first health check shows it
    routers = routes.lists, routes.reads, routes.writes, routes.public
    return _application(oso, oso.settings.api_key, oso._tracker, routers)


def reading_app(oso: OpenSlopeOne, key: str, tracker: Tracker) -> FastAPI:
    """Only the routes that read, behind another key."""
    return _application(oso, key, tracker, [routes.lists, routes.reads])


def _application(
    oso: OpenSlopeOne, key: str | None, tracker: Tracker, routers: Iterable[APIRouter]
) -> FastAPI:
    metrics = Metrics(oso)
    # With no key, a web page could read lists by pointing its own name at 127.0.0.1.
    hosts = ["*"] if key else list(LOOPBACK.values())
    app = FastAPI(
        title="OpenSlopeOne",
        version=version("openslopeone"),
        docs_url=None,  # both pages load scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=access.HANDLERS,
        responses=access.DOCUMENTED,
        middleware=[
            Middleware(route_undecoded),
            Middleware(metrics.measuring),
            Middleware(TrustedHostMiddleware, allowed_hosts=hosts),
            Middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY),
        ],
    )
    app.state.oso, app.state.metrics = oso, metrics
    app.state.key, app.state.tracker = key, tracker
    for router in routers:
        app.include_router(router)
    return app


def serve(oso: OpenSlopeOne, host: str = "127.0.0.1", port: int = 8000, workers: int = 1) -> None:
    """Answer until interrupted. Several workers are processes that each open the same database."""
    if host not in LOOPBACK and not oso.settings.api_key:
        raise ConfigError(f"Serving on {host!r} needs an API key. {KEY_SETTING} Or use 127.0.0.1.")
    # An access log would keep the ids of users who asked to be forgotten.
    run = partial(uvicorn.run, host=host, port=port, access_log=False, workers=workers)
    try:
        if workers == 1:
            run(create_app(oso))
            return
        with tempfile.TemporaryDirectory() as shared_metrics:
            os.environ[SHARED_FOLDER] = shared_metrics
            recorded = dict.fromkeys(("lists", "window", "keep"))  # only `migrate` reads these
            os.environ[WORKER_SETTINGS] = json.dumps(asdict(oso.settings) | recorded)
            run(f"{__name__}:worker_app", factory=True)
    except SystemExit as error:  # how uvicorn reports a failed start, once it has logged the cause
        raise ConfigError(f"Cannot serve on {host}, port {port}. Try another address.") from error


def worker_app() -> FastAPI:
    """The application in one of several workers, with the settings of the process that serves."""
    return create_app(OpenSlopeOne(Settings(), **json.loads(os.environ[WORKER_SETTINGS])))


class Metrics:
    """No label holds text of a client's choosing: that would leak ids, and grow without end."""

    def __init__(self, oso: OpenSlopeOne) -> None:
        self._oso, self._counted = oso, oso.cache_info()
        self._unlogged_lists = oso.unlogged_lists
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._seconds = Histogram(
            "openslopeone_http_request_duration_seconds",
            "Time taken to answer a request.",
            ["method", "route", "status"],
            registry=self._registry,
        )
        self._hits = Counter(
            "openslopeone_cache_hits", "Lists answered from cached rows.", registry=self._registry
        )
        self._misses = Counter(
            "openslopeone_cache_misses",
            "Default lists that SQL answered, because the cache could not.",
            ["reason"],
            registry=self._registry,
        )
        self._unlogged = Counter(
            "openslopeone_unlogged_lists",
            "Named lists that were given, but could not be logged.",
            registry=self._registry,
        )

    def _count_lists(self) -> None:
        if more := self._oso.unlogged_lists - self._unlogged_lists:
            self._unlogged_lists += more
            self._unlogged.inc(more)
        before, now = self._counted, self._oso.cache_info()
        self._counted = now
        if now.hits > before.hits:
            self._hits.inc(now.hits - before.hits)
        for reason, count in now.reasons.items():
            if count > before.reasons.get(reason, 0):
                self._misses.labels(reason).inc(count - before.reasons.get(reason, 0))

    def exposition(self) -> bytes:
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        of_all_workers = CollectorRegistry()
        MultiProcessCollector(of_all_workers)
        return generate_latest(of_all_workers)

    def measuring(self, app: ASGIApp) -> ASGIApp:
        async def measured(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http":
                return await app(scope, receive, send)
            started, status = time.perf_counter(), 500

            async def watch(message: Message) -> None:
                nonlocal status
                status = message.get("status", status)
                await send(message)

            try:
                return await app(scope, receive, watch)
            finally:
                method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
                route = getattr(scope.get("route"), "path", "other")
                self._seconds.labels(method, route, status).observe(time.perf_counter() - started)
                self._count_lists()

        return measured
