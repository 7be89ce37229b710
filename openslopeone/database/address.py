"""From settings to an engine, without letting the password into a message."""

import inspect
from pathlib import Path
from typing import Any

import pymysql
import sqlalchemy as sa

from openslopeone.config import Settings
from openslopeone.database.dialects.mysql import STRICT_MODE
from openslopeone.database.tls import URL_OPTIONS, ServerConnection, Tls
from openslopeone.errors import ConfigError

DEFAULT_FILE = "openslopeone.db"
MALFORMED = (
    "The database URL is malformed. Write mysql+pymysql://user:password@host/dbname, "
    "with %40 for an @ in the password, or sqlite:///file.db."
)
SERVER_PARTS = ("host", "port", "socket", "username")
ENGINE: dict[str, Any] = {"isolation_level": "AUTOCOMMIT", "hide_parameters": True}


def create_engine(settings: Settings) -> sa.Engine:
    url = _parse(settings.url) if settings.url else _from_adapter(settings)
    try:
        return (_sqlite if url.get_backend_name() == "sqlite" else _server)(url, settings)
    except ConfigError:
        raise
    except (sa.exc.ArgumentError, ValueError):
        raise ConfigError(MALFORMED) from None


def _sqlite(url: sa.URL, settings: Settings) -> sa.Engine:
    if any(getattr(settings, part) for part in SERVER_PARTS):
        raise ConfigError("The settings name both SQLite and a server. Remove one.")
    # The default cache would keep 128 compiled bulk INSERTs, of megabytes each.
    arguments = {"timeout": 30, "check_same_thread": False, "cached_statements": 8}
    options: dict[str, Any] = {"connect_args": arguments}
    name = settings.dbname or url.database or ":memory:"
    if name == ":memory:":
        # One connection, lent to one caller at a time: another would be another database.
        options |= {"poolclass": sa.QueuePool, "pool_size": 1, "max_overflow": 0}
    else:
        name = str(Path(name).absolute())
    return sa.create_engine(url.set(drivername="sqlite", database=name), **ENGINE, **options)


def _server(url: sa.URL, settings: Settings) -> sa.Engine:
    url = url.set(
        drivername="mysql+pymysql",
        username=settings.username,
        password=settings.password,
        host=settings.host,
        port=settings.port,
        database=settings.dbname,
    ).update_query_dict({"charset": "utf8mb4"})
    if not url.database:
        raise ConfigError("No database is named. Set `dbname`, or end the URL with /name.")
    known = {*URL_OPTIONS, *inspect.signature(pymysql.Connection).parameters}
    if url.query.keys() - known:
        raise ConfigError(
            "The URL has an option after ? that PyMySQL does not take. For TLS, use the "
            "settings `ssl` and `ssl_ca`."
        )
    if any(isinstance(value, tuple) for value in url.query.values()):
        raise ConfigError("The URL gives an option after ? twice. Remove one.")
    tls = Tls.decide(settings, url.query)
    arguments: dict[str, Any] = {"sql_mode": STRICT_MODE}
    for name in {"read_timeout", "write_timeout"} - url.query.keys():
        arguments[name] = settings.read_timeout or None
    if url.password:  # PyMySQL encodes a str as Latin-1; servers hash passwords as UTF-8
        arguments["password"] = url.password.encode()
    if settings.socket:
        arguments["unix_socket"] = settings.socket
    # A ping finds a connection that the server dropped while it was idle.
    engine = sa.create_engine(
        url, **ENGINE, connect_args=arguments, pool_pre_ping=True, skip_autocommit_rollback=True
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(*event: Any) -> ServerConnection:
        return ServerConnection(tls, **event[-1])

    return engine


def describe(url: sa.URL) -> str:
    """The address for messages. It is built from parts, as a query can hold a password too."""
    if url.get_backend_name() == "sqlite":
        return f"sqlite:///{url.database or ':memory:'}"
    return str(sa.URL.create("mysql", url.username, None, url.host, url.port, url.database))


def without_password(url: sa.URL, settings: Settings) -> str:
    """The whole address otherwise, for a command that someone will copy."""
    query = {name: value for name, value in url.query.items() if "pass" not in name}
    query |= {"unix_socket": settings.socket} if settings.socket else {}
    query.pop("charset", None)
    parts = url.username, None, url.host, url.port, url.database
    return sa.URL.create(url.drivername, *parts, query).render_as_string()


def _parse(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    # After a raw @ in the password, the rest of it would be taken for the host, and shown.
    if url is None or (url.password is not None and text.split(":", 2)[2].count("@") > 1):
        raise ConfigError(MALFORMED)
    if url.get_backend_name() not in ("mysql", "mariadb", "sqlite"):
        raise ConfigError(f"{url.get_backend_name()} is not MySQL, MariaDB or SQLite.")
    return url


def _from_adapter(settings: Settings) -> sa.URL:
    named = any(getattr(settings, part) for part in (*SERVER_PARTS, "dbname", "password"))
    if settings.adapter == "sqlite" or not (named or settings.adapter):
        return sa.URL.create("sqlite", database=DEFAULT_FILE)
    return sa.URL.create("mysql", host="localhost")
