"""Counts and times requests, for Prometheus."""

import os
import time
from http import HTTPMethod

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from openslopeone.facade import OpenSlopeOne

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # where several workers keep their counts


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
