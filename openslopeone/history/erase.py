"""Deleting all that our tables hold of one person, and the shown lists that are too old."""

import hashlib
import time
from collections import Counter
from contextlib import suppress

import sqlalchemy as sa

from openslopeone.database.connection import transaction
from openslopeone.database.dialects import dialect_of
from openslopeone.database.dialects.base import ColumnInfo
from openslopeone.database.driver import names_missing_table_or_column, run
from openslopeone.errors import InputError
from openslopeone.history.source_rows import Person, SourceRows
from openslopeone.history.write import has_no_user, lock_for_bulk_write
from openslopeone.inputs import Id, convert_id
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.tables import events, shown, sign_ins

ROWS_AT_ONCE = 2000


def digest_of(role: str, given: Id) -> str:
    """How a forgotten "user" or "visitor" is remembered, without keeping their id."""
    return hashlib.sha256(f"{role} {given}".encode()).hexdigest()


def erase_person(
    connection: sa.Connection, layout: Layout, user: Id | None, visitor: str | None
) -> Counter[str]:
    """All or nothing. Returns how many rows of each sort there were, by `ForgetReport`'s names."""
    _check_gone_from_linked_table(connection, layout, user, visitor)
    found: Counter[str] = Counter()
    with transaction(connection):
        lock_for_bulk_write(connection)
        visitors = {visitor} if visitor else set()
        if user is not None:
            for named in (sign_ins, shown, *[events] * (not layout.meaning.is_opinion)):
                theirs = sa.select(named.c.visitor).filter_by(user_id=user).distinct()
                visitors.update(filter(None, connection.scalars(theirs)))
            for name, table in (
                ("events", events),
                ("events", tables.set_aside_events),
                ("ratings", tables.ratings),
                ("dismissals", tables.dismissals),
                ("sign_ins", sign_ins),
                ("shown_lists", shown),
            ):
                found[name] += _delete_rows(connection, layout, table.name, user)
            found["exported_rows"] = erase_from_exports(connection, layout, user)
        for each in visitors:
            nameless = events.delete().where(events.c.visitor == each, has_no_user(layout))
            found["events"] += connection.execute(nameless).rowcount
            nameless = shown.delete().filter_by(visitor=each).where(has_no_user(layout, shown))
            found["shown_lists"] += connection.execute(nameless).rowcount
        digests = [digest_of("visitor", each) for each in visitors]
        for digest in digests if user is None else [*digests, digest_of("user", user)]:
            forgotten = {"digest": digest, "forgotten_at": time.time()}
            connection.execute(layout.dialect.upsert(tables.forgotten, forgotten))
    return found


def erase_old_lists(connection: sa.Connection, layout: Layout) -> None:
    """A few at a time and by their ids, so that no list waits to be logged."""
    oldest = sa.select(shown.c.id, shown.c.shown_at).order_by(shown.c.id).limit(ROWS_AT_ONCE)
    cutoff, first = time.time() - layout.tracking.keep, oldest.subquery()
    ends = sa.select(sa.func.min(first.c.id), sa.func.max(first.c.id))
    while (found := connection.execute(ends.where(first.c.shown_at < cutoff)).one())[0] is not None:
        with transaction(connection):
            old = shown.c.id.between(*found), shown.c.shown_at < cutoff
            connection.execute(shown.delete().where(*old))


def erase_from_exports(connection: sa.Connection, layout: Layout, user: Id) -> int:
    return sum(
        _delete_rows(connection, layout, name, user)
        for name, columns in exported_columns(connection).items()
        # Not an item export, nor another table that has taken the name of a dropped export.
        if {column.name for column in columns} >= {"user_id", "position"}
    )


def _delete_rows(connection: sa.Connection, layout: Layout, name: str, user: Id) -> int:
    """A table that is not in use keeps the id type that it had, which this id may not fit."""
    table = sa.table(name, sa.column("user_id"))
    for column in layout.dialect.columns(connection, name):
        if column.name == "user_id":
            with suppress(InputError):
                stored = convert_id(user, column.id_type, "user")
                return connection.execute(table.delete().filter_by(user_id=stored)).rowcount
    return 0


def _check_gone_from_linked_table(
    connection: sa.Connection, layout: Layout, user: Id | None, visitor: str | None
) -> None:
    person = Person(None if user is None else ":user", visitor and ":visitor")
    for rows in () if layout.source.ours else SourceRows(layout, layout.source).of(person):
        if run(
            connection, f"{rows.select({'one': '1'})} LIMIT 1", user=user, visitor=visitor
        ).all():
            raise InputError(
                f"The user still has ratings in your table {layout.source.name!r}, which is only "
                "read. Delete them there first, or the next build would bring them back."
            )


def exported_columns(connection: sa.Connection) -> dict[str, list[ColumnInfo]]:
    """The columns of each export that still exists, by the table's name."""
    found = {}
    for name in connection.scalars(tables.exports.select()).all():
        if columns := dialect_of(connection).columns(connection, name):
            found[name] = columns
            continue
        try:  # a table on which the account has no rights looks dropped, until it is read
            connection.execute(sa.select(1).select_from(sa.table(name)).limit(0)).all()
        except sa.exc.DBAPIError as error:
            if not names_missing_table_or_column(error):
                raise
    return found
