"""Puts the application together, and runs it."""

import json
import os
import tempfile
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from importlib.metadata import version

import uvicorn
from fastapi import APIRouter, FastAPI
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from openslopeone.config import Settings
from openslopeone.errors import ConfigError
from openslopeone.facade import OpenSlopeOne
from openslopeone.tracking.showing import Tracker
from openslopeone.web import failures, routes
from openslopeone.web.access import KEY_SETTING
from openslopeone.web.inputs import MAX_BODY, route_undecoded
from openslopeone.web.monitoring import SHARED_FOLDER, Metrics

LOOPBACK = {"127.0.0.1": "127.0.0.1", "::1": "[::1]", "localhost": "localhost"}  # to a Host header
WORKER_SETTINGS = "OSO_WORKER_SETTINGS"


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
        exception_handlers=failures.HANDLERS,
        responses=failures.DOCUMENTED,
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
