"""A connection to a server: encrypted alike under every release of PyMySQL, and quick to check."""

import selectors
import time
from typing import Any

import pymysql
from pymysql.constants import CLIENT

from openslopeone.database.driver import NO_TLS
from openslopeone.database.tls import URL_OPTIONS, Tls

PING_SECONDS = 1
Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)  # Windows has no poll


class ServerConnection(pymysql.Connection):  # type: ignore[misc]
    """Given a TLS context, PyMySQL 1.1 logs in to a server without TLS, and 1.2 never does."""

    def __init__(self, tls: Tls, **options: Any) -> None:
        self._tls_is_required, self._pinged_at = tls.required, time.monotonic()
        others = {name: value for name, value in options.items() if name not in URL_OPTIONS}
        super().__init__(**others, ssl=tls.context, ssl_disabled=tls.context is None)

    def ping(self, *arguments: Any, **options: Any) -> None:
        """Spare a busy connection the round trip: a socket that the server closed is readable."""
        if self.open and time.monotonic() < self._pinged_at + PING_SECONDS:
            with Selector() as selector:
                selector.register(self._sock, selectors.EVENT_READ)
                if not selector.select(0):
                    return
        super().ping(*arguments, **options)
        self._pinged_at = time.monotonic()

    def _request_authentication(self) -> None:
        if not self.server_capabilities & CLIENT.SSL:
            if self._tls_is_required:
                raise pymysql.OperationalError(NO_TLS, "SSL is required, but the server has none")
            self.ssl = False
            self.client_flag &= ~CLIENT.SSL
        super()._request_authentication()
