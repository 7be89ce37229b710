"""Installs stored procedures, and knows whether the installed ones are current."""

import hashlib
import logging
from collections.abc import Iterable

import sqlalchemy as sa

from openslopeone.database.driver import error_code, fill, run
from openslopeone.schema.layout import Layout

DENIED = {1044, 1142, 1227, 1370}
log = logging.getLogger("openslopeone")


def check_layout_sql(layout: Layout) -> str:
    """The lines by which a procedure refuses to run once the layout has changed."""
    return fill("parts/check_layout", digest=_digest(layout.to_json()))


def outdated(connection: sa.Connection, procedures: dict[str, str]) -> list[str]:
    """The names of those missing or changed. An installed one has its digest as its comment."""
    installed = run(
        connection,
        "SELECT routine_name, routine_comment FROM information_schema.routines "
        "WHERE routine_schema = DATABASE()",
    )
    digests = {row[0]: row[1] for row in installed}
    return [name for name, sql in procedures.items() if digests.get(name) != _digest(sql)]


def may_call_any(connection: sa.Connection) -> bool:
    """If not, a procedure that the account cannot see may well be there."""
    try:
        run(connection, "CALL oso_no_such_procedure()")
    except sa.exc.DBAPIError as error:
        if error.connection_invalidated:
            raise
        return error_code(error) not in DENIED
    return True


def install(
    connection: sa.Connection, procedures: dict[str, str], removed: Iterable[str] = ()
) -> None:
    """Install only those that changed, as one is missing for a moment while it is replaced."""
    try:
        for name in removed:
            run(connection, f"DROP PROCEDURE IF EXISTS {name}")
        for name in outdated(connection, procedures):
            sql = procedures[name]
            run(connection, f"DROP PROCEDURE IF EXISTS {name}")
            run(connection, sql.replace("\nBEGIN", f" COMMENT '{_digest(sql)}'\nBEGIN", 1))
    except sa.exc.DBAPIError as error:
        if error_code(error) not in DENIED:
            raise
        log.warning(
            "The stored procedures were not installed: that needs CREATE ROUTINE and "
            "ALTER ROUTINE. Everything else works without them."
        )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
