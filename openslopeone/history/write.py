"""Storing and deleting one user's ratings and dismissals."""

import sqlalchemy as sa

from openslopeone.database.connection import transaction
from openslopeone.errors import ConfigError
from openslopeone.ids import Id
from openslopeone.moments import Moment, epoch_seconds
from openslopeone.schema.layout import Layout
from openslopeone.schema.state import State
from openslopeone.schema.tables import dismissals, events, ratings, version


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


def take_turn(connection: sa.Connection) -> None:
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
