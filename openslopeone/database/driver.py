"""Filling in and running SQL text, and reading the errors that the drivers raise."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from string import Template
from typing import Any, TypeAlias

import sqlalchemy as sa

from openslopeone.errors import DatabaseError, DatabaseUnavailableError

Rows: TypeAlias = "sa.CursorResult[*tuple[Any, ...]]"  # quoted, as SQLAlchemy 2.0 lacks the star

LOCK_WAIT, DEADLOCK, NO_TLS = 1205, 1213, 2026
CONFLICTS = {LOCK_WAIT, DEADLOCK, 1020, 1412}  # the statement may succeed if it is sent again
CROWDED = {1040, 1203, 1226}  # a limit on the server's or the account's connections
OUTAGES = {1053, 1152, 1317, 1927, 2002, 2003, 2006, 2013, 2055, 4031}
REMEDIES = {
    (1044, 1142, 1143, 1370): "Grant the account that right.",
    (1356,): "Check that the view's tables exist, and that the account may read them.",
    (1045, 1698): "Check the username and password.",
    (1049,): "Create the database, or correct its name.",
    (NO_TLS,): "Turn TLS on at the server, or set `ssl = preferred` to go without it.",
    (1665,): "The procedure needs binlog_format ROW or MIXED; the Python builder does not.",
}
# A full disk is reported under many numbers. A quota gives SQLite its "disk I/O error".
NO_ROOM = re.compile(
    r"is full|disk full|no more room|no space left|error 28|disk I/O error|into SYS_\w+ failed",
    re.I,
)


def run(connection: sa.Connection, sql: str, /, **parameters: Any) -> Rows:
    """Execute SQL text with named parameters."""
    return connection.execute(binding_lists(_parsed(sql), parameters), parameters)


_parsed = lru_cache(maxsize=500)(sa.text)  # finding a long statement's parameters takes time


def run_verbatim(connection: sa.Connection, sql: str) -> Rows:
    """Execute SQL text that has no parameters, whatever colons and percent signs it holds."""
    return connection.exec_driver_sql(sql, execution_options={"no_parameters": True})


def run_directly(connection: sa.Connection, sql: str, parameters: Mapping[str, Any]) -> Rows:
    """As `run`, and quicker, for a statement with no list, percent sign or other colon."""
    is_native = connection.dialect.name == "sqlite"
    return connection.exec_driver_sql(sql if is_native else _for_pymysql(sql), parameters)


@lru_cache(maxsize=100)
def _for_pymysql(sql: str) -> str:
    return re.sub(r":(\w+)", r"%(\1)s", sql)


def binding_lists(text: sa.TextClause, parameters: Mapping[str, Any]) -> sa.TextClause:
    """The statement, with a parameter for each member of a list that it names.

    PyMySQL before 1.2.4 escapes a whole list with backslashes, even if the server ignores them.
    """
    for name, value in parameters.items():
        if isinstance(value, list) and re.search(rf":{name}\b", text.text):
            text = text.bindparams(sa.bindparam(name, expanding=True))
    return text


def error_code(error: sa.exc.DBAPIError) -> int | None:
    """MySQL's number for the error. A locked SQLite file counts as a lock wait."""
    first = next(iter(getattr(error.orig, "args", ())), None)
    if first == "database is locked":
        return LOCK_WAIT
    return first if isinstance(first, int) else None


def error_text(error: sa.exc.DBAPIError) -> str:
    """The driver's message, without the statement or its parameters."""
    return str((getattr(error.orig, "args", None) or [error.orig])[-1]).rstrip(".")


def names_missing_table_or_column(error: sa.exc.DBAPIError) -> bool:
    in_sqlite = re.match("no such (table|column)", error_text(error))
    return error_code(error) in (1054, 1146) or bool(in_sqlite)


def is_duplicate(error: sa.exc.DBAPIError) -> bool:
    """Whether a row with the same unique key is stored already."""
    return error_code(error) == 1062 or error_text(error).startswith("UNIQUE constraint failed")


def is_read_only(error: sa.exc.DBAPIError) -> bool:
    """Whether the server takes no writes, as a replica or a primary that was replaced does."""
    code = error_code(error)  # 1290 is for any option that forbids a statement
    return code in (1792, 1836) or (code == 1290 and "read-only" in error_text(error))


def timed_out(error: sa.exc.DBAPIError) -> bool:
    return error_code(error) in OUTAGES and "timed out" in error_text(error)


def translate(error: sa.exc.DBAPIError, database: str) -> DatabaseError:
    """Our error for a driver's, with the remedy where one is known."""
    code, cause = error_code(error), error_text(error)
    if remedy := _outage_remedy(error):
        return DatabaseUnavailableError(f"Cannot reach {database}: {cause}. {remedy}")
    if is_read_only(error):
        return DatabaseUnavailableError(
            f"{database} is read-only: {cause}. Use the primary, or try again after the failover."
        )
    if code in CONFLICTS:
        return DatabaseUnavailableError(f"{database} is too busy: {cause}. Try again.")
    remedy = next((text for codes, text in REMEDIES.items() if code in codes), "")
    if NO_ROOM.search(cause):
        remedy = "Free some disk space, or build with pairs=strongest."
    return DatabaseError(f"{database}: {cause}. {remedy}".rstrip())


def _outage_remedy(error: sa.exc.DBAPIError) -> str | None:
    code, cause = error_code(error), error_text(error)
    if code in CROWDED:
        return (
            "Raise that limit, or use fewer connections: a build takes `connections` + 2, and "
            "a process that serves takes one for each thread, up to 15."
        )
    if "certificate verify failed" in cause:
        return (
            "Set `ssl_ca` to the file of the server's authority. If its certificate names no "
            "host, as those that MySQL generates do, also set `ssl = verify_ca`."
        )
    if timed_out(error):
        return "Check that it is up and the address is right. If it is slow, raise `read_timeout`."
    if error.connection_invalidated or code in OUTAGES or "unable to open database" in cause:
        return "Check that it is up and the address is right."
    return None


def shipped_folder(name: str) -> Path:
    """The folder is inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def fill(name: str, /, **parts: object) -> str:
    """A template from sql/ with each $name filled in, and without its opening comment."""
    return "\n".join(
        line.substitute({key: str(parts[key]).replace("\n", f"\n{indent}") for key in keys})
        for indent, line, keys in _lines(name)
    )


@cache
def _lines(name: str) -> list[tuple[str, Template, list[str]]]:
    text = (shipped_folder("sql") / f"{name}.sql").read_text(encoding="utf-8")
    lines = re.sub(r"\A(--.*\n)*", "", text).splitlines()
    indented = ((" " * (len(line) - len(line.lstrip())), Template(line)) for line in lines)
    return [(indent, line, line.get_identifiers()) for indent, line in indented]
