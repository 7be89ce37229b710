"""Connections to a server, encrypted as the settings and the URL together ask."""

import selectors
import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import pymysql
from pymysql.constants import CLIENT

from openslopeone.config import TLS_MODES, Settings, parse_switch
from openslopeone.database.driver import NO_TLS
from openslopeone.errors import ConfigError

ANY = frozenset(TLS_MODES)
ENCRYPTED = frozenset({"required", "verify_ca", "verify"})
VERIFIED = frozenset({"verify_ca", "verify"})
DISABLED, NAME_CHECKED = frozenset({"disabled"}), frozenset({"verify"})
# The URL's switches, with the modes that each allows when it is off, and when it is on.
SWITCHES = {
    "ssl": (DISABLED, ENCRYPTED),
    "ssl_disabled": (ANY - DISABLED, DISABLED),
    "ssl_verify_cert": (ANY - VERIFIED, VERIFIED),
    "ssl_verify_identity": (ANY - NAME_CHECKED, NAME_CHECKED),
    "ssl_check_hostname": (ANY - NAME_CHECKED, NAME_CHECKED),
}
FILES = ("ssl_ca", "ssl_cert", "ssl_key")
URL_OPTIONS = {*SWITCHES, *FILES, "ssl_key_password"}

PING_SECONDS = 1
Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)  # Windows has no poll


@dataclass(frozen=True)
class Tls:
    """`context` is None for no encryption. Unless `required`, a server without TLS is accepted."""

    context: ssl.SSLContext | None
    required: bool

    @classmethod
    def decide(cls, settings: Settings, query: Mapping[str, Any]) -> Self:
        """The one mode that fits all that was said, or a ConfigError that names the conflict."""
        files = {name: _file(name, settings, query) for name in FILES}
        mode = _mode(_demands(settings, query, files))
        if files["ssl_key"] and not files["ssl_cert"]:
            raise ConfigError("`ssl_key` is the key of a certificate. Set `ssl_cert` too.")
        if mode == "verify_ca" and not files["ssl_ca"]:
            raise ConfigError(
                "Without a check of the host's name, any public certificate would pass. "
                "Set `ssl_ca` to your own authority's file, or use `ssl = verify`."
            )
        if mode == "disabled":
            return cls(None, required=False)
        return cls(_context(mode, files, query.get("ssl_key_password", "")), mode in ENCRYPTED)


def _file(name: str, settings: Settings, query: Mapping[str, Any]) -> str | None:
    given = {getattr(settings, name), query.get(name)} - {None}
    if len(given) > 1:
        raise ConfigError(f"The settings and the URL give different files for `{name}`.")
    return next(iter(given), None)


def _demands(
    settings: Settings, query: Mapping[str, Any], files: Mapping[str, str | None]
) -> dict[str, frozenset[str]]:
    """Each thing that was said about TLS, with the modes that it allows."""

    def named(mode: str) -> frozenset[str]:
        # As in MySQL's own client, an authority that is given is also used.
        return frozenset({"verify_ca" if mode == "required" and files["ssl_ca"] else mode})

    demands = {f"ssl = {settings.ssl}": named(settings.ssl)} if settings.ssl else {}
    for name in filter(query.__contains__, SWITCHES):
        value = query[name].lower()
        if name == "ssl" and value in TLS_MODES:
            demands[f"?ssl={value}"] = named(value)
            continue
        try:
            is_on = parse_switch(value)
        except ValueError:
            modes = f", or one of {', '.join(TLS_MODES)}" * (name == "ssl")
            raise ConfigError(f"In the URL, `{name}` must be true or false{modes}.") from None
        demands[f"?{name}={value}"] = SWITCHES[name][is_on]
    if files["ssl_ca"]:
        demands["ssl_ca"] = VERIFIED
    if files["ssl_cert"]:
        demands["ssl_cert"] = ENCRYPTED
    if not demands and query.keys() & {"read_default_file", "read_default_group"}:
        raise ConfigError("The TLS options of an option file are not read. Set `ssl` as well.")
    return demands


def _mode(demands: Mapping[str, frozenset[str]]) -> str:
    allowed = ANY.intersection(*demands.values())
    if not allowed:
        raise ConfigError(f"These TLS options contradict each other: {', '.join(demands)}.")
    # Once encryption is asked for, it is as strict as nothing rules out.
    return "preferred" if "preferred" in allowed else max(allowed, key=TLS_MODES.index)


def _context(mode: str, files: Mapping[str, str | None], key_password: str) -> ssl.SSLContext:
    """Made once for all connections, because reading the system's authorities is slow."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = mode == "verify"
    try:
        if mode not in VERIFIED:
            context.verify_mode = ssl.CERT_NONE
        elif files["ssl_ca"]:
            context.load_verify_locations(files["ssl_ca"])
        else:
            context.load_default_certs()
        if files["ssl_cert"]:
            context.load_cert_chain(files["ssl_cert"], files["ssl_key"], key_password)
    except OSError as error:
        raise ConfigError(f"Cannot load ssl_ca, ssl_cert or ssl_key: {error}") from None
    return context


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
