"""Adding to our log of events, and keeping the ratings table a summary of that log.

The site may also write to the ratings table, and that has the last word. A row that it inserted has
no `weight`, and counts as a purchase. Such a row, or one that it moved to another user or item, is
copied to the log before any event of its pair is. The events of a row that it deleted are dropped.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import sqlalchemy as sa

from openslopeone.database.connection import transaction
from openslopeone.database.driver import run
from openslopeone.errors import ConfigError, InputError
from openslopeone.history.event_log import summary_sql
from openslopeone.history.write import check_writable, store_rating
from openslopeone.ids import Id, convert_id
from openslopeone.kinds import plain_kind, strengths
from openslopeone.limits import MAX_KIND_LENGTH
from openslopeone.moments import Moment, epoch_seconds
from openslopeone.schema.layout import Layout
from openslopeone.schema.state import State
from openslopeone.schema.tables import events, ratings
from openslopeone.text import is_storable
from openslopeone.values import checked_number


class Event(NamedTuple):
    """As the caller gave it."""

    user: Id | None
    item: Id
    kind: str
    quantity: float
    basket: Id | None
    at: Moment | None


def record(connection: sa.Connection, state: State, given: Event) -> None:
    """Log one event.

    It locks one row and no gap, so that it does not deadlock the caller's orders. Only dropping
    the events of a row that the site deleted locks more.
    """
    layout, (user, item, kind, quantity, basket, at) = state.layout, given
    check_writable(layout)
    if layout.meaning.is_opinion:
        raise ConfigError(
            "This database holds ratings, so use `rate`. To record events or plays, run "
            "`openslopeone migrate --values events` (or plays) first."
        )
    if not kind or not is_storable(kind, MAX_KIND_LENGTH):
        raise InputError(f"`kind` must be text of 1 to {MAX_KIND_LENGTH} characters.")
    is_guest = user in (None, "") or layout.user(user) == layout.guest
    event = {
        "user_id": None if is_guest else layout.user(user),
        "item_id": layout.item(item),
        "kind": kind,
        "quantity": checked_number(quantity, "quantity", layout.meaning.rules(None)),
        "basket": None if basket is None else convert_id(basket, "text", "basket"),
        "happened_at": epoch_seconds(at),
    }
    if is_guest:
        connection.execute(events.insert().values(event))
        return
    with transaction(connection):
        _add_to_summary(connection, layout, event)


def _add_to_summary(connection: sa.Connection, layout: Layout, event: dict[str, Any]) -> None:
    pair = {name: event[name] for name in ("user_id", "item_id")}
    if layout.source.unique:  # make sure of a row, so that two events of one pair take turns
        empty = {"rating": 0, "weight": 0, "rated_at": None, "awaits_time": False}
        connection.execute(layout.dialect.upsert(ratings, pair | empty, changing=pair))
    stored = connection.execute(ratings.select().filter_by(**pair).with_for_update()).all()
    if layout.meaning.is_count:
        connection.execute(events.insert().values(event))
        is_play = strengths(layout.kinds).get(plain_kind(event["kind"]), 1) > 0
        total = sum(float(row.rating) for row in stored) + event["quantity"] * is_play
        latest = max([event["happened_at"], *(row.rated_at for row in stored if row.rated_at)])
        summary = {"rating": layout.meaning.checked(total, None), "rated_at": latest}
    else:
        sql = summary_sql(layout, ":user_id", ["item_id = :item_id"])
        is_logged = run(connection, sql, **pair).first() is not None
        stored = [row for row in stored if row.weight != 0]
        if is_logged and not stored:
            connection.execute(events.delete().filter_by(**pair))
        for row in (row for row in stored if row.weight is None or not is_logged):
            kind = _kind_of(layout, sa.literal(row.weight or 1))
            as_event = {"kind": kind, "quantity": 1, "happened_at": row.rated_at}
            connection.execute(events.insert().values(pair | as_event))
        connection.execute(events.insert().values(event))
        found = run(connection, sql, **pair).first()
        summary = {"rating": 1, "weight": found.rating, "rated_at": found.rated_at} if found else {}
    if summary.get("rating"):
        store_rating(connection, layout, pair, **summary)
    else:
        connection.execute(ratings.delete().filter_by(**pair))


@contextmanager
def summarised(
    connection: sa.Connection, layout: Layout, users: Sequence[Id], new: Layout | None = None
) -> Iterator[None]:
    """Log events of these users in the block; their ratings are brought up to date after it.

    It is for values=events, inside a transaction, and for up to about a thousand users.
    `new` has the strengths of kinds to use from now on, if they are changing.
    """
    theirs = ratings.c.user_id.in_(users)
    summed = _summary(layout, users)

    # The events behind a row that the site deleted must not bring that row back.
    is_stored = sa.exists().where(
        ratings.c.user_id == summed.c.user_id, ratings.c.item_id == summed.c.item_id
    )
    deleted = connection.execute(sa.select(summed.c.user_id, summed.c.item_id).where(~is_stored))
    for user, item in deleted.all():
        connection.execute(events.delete().filter_by(user_id=user, item_id=item))
    is_logged = sa.exists().where(
        events.c.user_id == ratings.c.user_id, events.c.item_id == ratings.c.item_id
    )
    direct = sa.select(
        *ratings.c["user_id", "item_id", "rated_at"],
        sa.literal(1),
        _kind_of(layout, ratings.c.weight),
    ).where(theirs, ratings.c.weight.is_(None) | ~is_logged)
    columns = ["user_id", "item_id", "happened_at", "quantity", "kind"]
    connection.execute(events.insert().from_select(columns, direct))
    yield
    connection.execute(ratings.delete().where(theirs))
    columns = ["user_id", "item_id", "weight", "rated_at", "rating", "awaits_time"]
    rows = sa.select(_summary(new or layout, users), sa.literal(1), sa.false())
    connection.execute(ratings.insert().from_select(columns, rows))


def weigh_kinds_again(connection: sa.Connection, old: Layout, new: Layout) -> None:
    """Sum the log again, a few users at a time, if the strengths of kinds have changed."""
    is_summary = old.source.ours and old.meaning.has_kinds and new.meaning.has_kinds
    if not is_summary or strengths(old.kinds) == strengths(new.kinds):
        return
    users = connection.scalars(
        sa.select(events.c.user_id).where(events.c.user_id.is_not(None)).distinct()
    ).all()
    for start in range(0, len(users), 500):
        with transaction(connection), summarised(connection, old, users[start : start + 500], new):
            pass


def _kind_of(layout: Layout, weight: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    """A kind of event that has this weight, or NULL for a purchase."""
    names = {share: name for name, share in strengths(layout.kinds).items() if 0 < share < 1}
    near = ((sa.func.abs(weight - share) < 1e-4, name) for share, name in names.items())
    return sa.case(*near) if names else sa.null()


def _summary(layout: Layout, users: Sequence[Id]) -> sa.Subquery:
    chosen: Any = sa.bindparam("users", list(users), expanding=True)
    summary = sa.text(summary_sql(layout, where=["user_id IN :users"])).bindparams(chosen)
    return summary.columns(*map(sa.column, ("user_id", "item_id", "rating", "rated_at"))).subquery()
