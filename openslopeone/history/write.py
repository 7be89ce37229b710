"""Storing one person's ratings, dismissals and events, and giving a visitor's events to a user."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import sqlalchemy as sa

from openslopeone.database.connection import transaction
from openslopeone.database.dialects import dialect_of
from openslopeone.database.driver import is_duplicate, names_missing_table_or_column, run_directly
from openslopeone.errors import ConfigError, InputError, SchemaError
from openslopeone.inputs import Id, Moment, convert_id, epoch_seconds, visitor_id
from openslopeone.schema.layout import Layout
from openslopeone.schema.state import NOT_MIGRATED, State
from openslopeone.schema.store import Store
from openslopeone.schema.tables import dismissals, events, insert_sql, ratings, sign_ins, version
from openslopeone.values import checked_kind, checked_number

LAYOUT_SECONDS = 10  # how long a process records by the settings that it last read
INSERT = insert_sql(events)


def rate(
    connection: sa.Connection,
    state: State,
    user: Id,
    item: Id,
    rating: float | None,
    at: Moment | None,
) -> None:
    layout = state.layout
    check_writable(layout)
    pair, seconds = pair_key(layout, user, item), epoch_seconds(at)
    row = pair | {"rating": layout.meaning.checked(rating, state.scale)}
    row |= {"rated_at": seconds} if layout.source.stores_times else {}

    def unless_later(time: sa.Column[float]) -> sa.ColumnElement[bool]:
        return sa.true() if at is None else time.is_(None) | (time <= seconds)

    is_replaced = unless_later(ratings.c.rated_at) if layout.source.stores_times else sa.true()
    if layout.source.unique:
        # The server compares the times as it writes, so the later of two calls at once wins.
        changes = {n: sa.case((is_replaced, row[n]), else_=ratings.c[n]) for n in list(row)[2:]}
        writes: list[sa.Executable] = [layout.dialect.upsert(ratings, row, changes)]
    else:  # an adopted table has no key by which to replace a row
        writes = [ratings.delete().filter_by(**pair).where(is_replaced)]
        writes.append(ratings.insert().values(row))
    if layout.meaning.is_count:  # the count stands for every play until then
        writes.append(events.delete().filter_by(**pair).where(unless_later(events.c.happened_at)))
    if len(writes) == 1:
        connection.execute(writes[0])
        return
    with transaction(connection):
        for write in writes:
            connection.execute(write)


def unrate(connection: sa.Connection, state: State, user: Id, item: Id) -> None:
    check_writable(state.layout)
    pair = pair_key(state.layout, user, item)
    with transaction(connection):
        for table in (ratings, events):
            connection.execute(table.delete().filter_by(**pair))


def dismiss(connection: sa.Connection, state: State, user: Id, item: Id) -> None:
    connection.execute(state.layout.dialect.upsert(dismissals, pair_key(state.layout, user, item)))


def undismiss(connection: sa.Connection, state: State, user: Id, item: Id) -> None:
    connection.execute(dismissals.delete().filter_by(**pair_key(state.layout, user, item)))


def lock_for_bulk_write(connection: sa.Connection) -> None:
    """Wait until no other transaction is importing or forgetting. Other writes never wait here."""
    connection.execute(sa.select(version).with_for_update()).all()


def pair_key(layout: Layout, user: Id, item: Id) -> dict[str, Id]:
    return {"user_id": layout.user(user), "item_id": layout.item(item)}


def check_writable(layout: Layout) -> None:
    if not layout.source.ours:
        instead = "" if layout.meaning.is_opinion else ", or add single events with `record`"
        raise ConfigError(
            f"Ratings come from your table {layout.source.name!r}, which openslopeone only reads. "
            f"Write them there{instead}."
        )


class Event(NamedTuple):
    """As the caller gave it."""

    user_id: Id | None
    item_id: Id
    kind: str
    quantity: float
    basket: Id | None
    at: Moment | None
    visitor: Id | None
    amount: float | None
    event_id: Id | None
    shown: Id | None


class Recorder:
    """Each event is one INSERT. It locks no other row, so it waits for no import or build."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._known: tuple[Layout, float] | None = None  # with the time until which it holds
        # The event ids that were recorded in each of the callers' open transactions.
        self._uncommitted: WeakKeyDictionary[sa.Transaction, set[str]] = WeakKeyDictionary()

    def record(self, event: Event, given: sa.Connection | None) -> None:
        database = self.store.database
        if given is None:
            row = self._row(event, None)
            database.retrying(lambda on: _insert(on, row), repeatable=event.event_id is not None)
            return
        with database.joined(given) as connection:
            row = self._row(event, connection)
            is_named = row["event_id"] and dialect_of(connection).has_parallel_writers
            if is_named and self._is_retry(connection, row["event_id"]):
                return
            _insert(connection, row)
            if is_named and (begun := connection.get_transaction()):
                self._uncommitted.setdefault(begun, set()).add(row["event_id"])

    def record_many(self, given: Sequence[Event]) -> None:
        """All or none, in one INSERT."""
        rows = []
        for place, event in enumerate(given):
            try:
                rows.append(self._row(event, None))
            except InputError as error:
                raise InputError(f"Event {place}: {error}") from None

        def insert(connection: sa.Connection) -> None:
            with transaction(connection):
                connection.execute(dialect_of(connection).insert_new(events), rows)

        if rows:
            self.store.database.retrying(insert, repeatable=all(row["event_id"] for row in rows))

    def _is_retry(self, given: sa.Connection, event_id: str) -> bool:
        """Look first, as a refused duplicate locks a gap of the index until the caller commits.

        Other events would wait for that gap, and two callers that held it would deadlock.
        """
        stored = sa.select(sa.exists().where(events.c.event_id == event_id))
        begun = given.get_transaction()
        is_their_own = begun is not None and event_id in self._uncommitted.get(begun, ())
        if is_their_own or self._shares_pool(given):
            return bool(given.scalar(stored))
        return bool(self.store.database.retrying(lambda on: on.scalar(stored)))

    def _shares_pool(self, given: sa.Connection) -> bool:
        """A read would begin the caller's snapshot, but their pool may have no other connection."""
        return given.engine.pool is self.store.database.engine.pool

    def _row(self, event: Event, given: sa.Connection | None) -> dict[str, Any]:
        if self._known and time.monotonic() < self._known[1]:
            with suppress(InputError, ConfigError):  # the settings may have changed since
                return _checked(self._known[0], event)
        store = self.store
        if given is not None and self._shares_pool(given):
            state = store.state(given, with_model=False)
        else:
            state = store.database.retrying(lambda on: store.state(on, with_model=False))
        self._known = state.layout, time.monotonic() + LAYOUT_SECONDS
        return _checked(state.layout, event)


def _checked(layout: Layout, event: Event) -> dict[str, Any]:
    user, item, kind, quantity, basket, at, visitor, amount, event_id, shown = event
    if shown not in (None, "") and not re.fullmatch("[0-9]{1,18}", str(shown)):
        raise InputError("`shown` must be the `id` of a list that `show` gave.")
    if layout.meaning.is_opinion and shown is None:  # a click is for the report alone there
        raise ConfigError(
            "This database holds ratings, so use `rate`. To record events or plays, run "
            "`openslopeone migrate --values events` (or plays) first."
        )
    is_guest = user in (None, "") or str(user) == layout.guest_id
    return {
        "user_id": None if is_guest or layout.user(user) == layout.guest else layout.user(user),
        "visitor": visitor_id(visitor),
        "item_id": layout.item(item),
        "kind": checked_kind(kind, layout.kinds),
        "quantity": checked_number(quantity, "quantity", layout.meaning.rules(None)),
        "basket": None if basket is None else convert_id(basket, "text", "basket"),
        "amount": None if amount is None else checked_number(amount, "amount"),
        "happened_at": epoch_seconds(at),
        "event_id": None if event_id is None else convert_id(event_id, "text", "event"),
        "shown_id": int(shown) if shown else None,
    }


def _insert(connection: sa.Connection, row: dict[str, Any]) -> None:
    try:
        run_directly(connection, INSERT, row)
    except sa.exc.DBAPIError as error:
        if names_missing_table_or_column(error):
            raise SchemaError(NOT_MIGRATED) from None
        if not (row["event_id"] and is_duplicate(error)):  # which would be a retry
            raise


def sign_in(connection: sa.Connection, state: State, given: Id, user: Id) -> int:
    """Returns how many events in our log became the user's."""
    layout, visitor = state.layout, convert_id(given, "text", "visitor")
    if (user := layout.user(user)) == layout.guest:
        raise InputError("A visitor cannot sign in as the `guest_id`, which means nobody.")
    theirs = events.update().where(events.c.visitor == visitor, has_no_user(layout))
    signing = {"visitor": visitor, "signed_in_at": epoch_seconds(None), "user_id": user}
    with transaction(connection):
        connection.execute(layout.dialect.upsert(sign_ins, signing))
        return connection.execute(theirs.values(user_id=user)).rowcount


def has_no_user(layout: Layout, table: sa.Table = events) -> sa.ColumnElement[bool]:
    """Whether a row of a log has no user. The CASE keeps a server from reading every guest."""
    user = table.c.user_id
    nobody = [layout.guest, *[""] * (layout.user_ids == "text")]
    return sa.case((user.is_(None) | user.in_(nobody), 1), else_=0) == 1
