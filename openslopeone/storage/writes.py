"""Small writes to the ratings and the items."""

from collections.abc import Iterable

import sqlalchemy as sa

from openslopeone.config import Settings
from openslopeone.errors import ConfigError, InputError
from openslopeone.results import MAX_CATEGORY_LENGTH, MAX_TITLE_LENGTH, Id
from openslopeone.storage.database import Server, run, transaction
from openslopeone.storage.layout import OUR_TABLE, Layout, is_text
from openslopeone.storage.linking import link
from openslopeone.storage.source import ratings_sql
from openslopeone.storage.state import State

INSERT = "INSERT INTO oso_user_ratings (user_id, item_id, rating) VALUES (:user, :item, :rating)"
DELETE = "DELETE FROM oso_user_ratings WHERE user_id = :user AND item_id = :item"


def rate(connection: sa.Connection, state: State, user: Id, item: Id, rating: float | None) -> None:
    layout = state.layout
    check_writable(layout)
    row = {"user": layout.user(user), "item": layout.item(item)}
    value = layout.value(rating, state.scale)
    if layout.source.unique:
        upsert = INSERT + replacing(layout.server, "user_id, item_id", ["rating"])
        run(connection, upsert, **row, rating=value)
        return
    with transaction(connection):
        run(connection, DELETE, **row)
        run(connection, INSERT, **row, rating=value)


def unrate(connection: sa.Connection, state: State, user: Id, item: Id) -> None:
    check_writable(state.layout)
    run(connection, DELETE, user=state.layout.user(user), item=state.layout.item(item))


def erase_user(connection: sa.Connection, state: State, user: Id) -> None:
    layout = state.layout
    user = layout.user(user)
    if not layout.source.ours:
        if run(connection, f"{ratings_sql(layout, ':user')} LIMIT 1", user=user).first():
            raise InputError(
                f"The user still has ratings in your table {layout.source.name!r}, which is only "
                "read. Delete them there first, or the next build would bring them back."
            )
        try:  # our table may hold ratings from before the move, under ids of its own type
            user = link(connection, layout, Settings(table=OUR_TABLE)).user(user)
        except InputError:
            return
    run(connection, "DELETE FROM oso_user_ratings WHERE user_id = :user", user=user)


def set_item(
    connection: sa.Connection,
    state: State,
    item: Id,
    title: str | None,
    categories: list[str] | None,
    hidden: bool | None,
) -> None:
    item = state.layout.item(item)
    if title is not None and not is_text(title, MAX_TITLE_LENGTH):
        raise InputError(f"A title must be text of up to {MAX_TITLE_LENGTH} characters.")
    if not all(is_text(category, MAX_CATEGORY_LENGTH) for category in categories or ()):
        raise InputError(f"A category must be text of up to {MAX_CATEGORY_LENGTH} characters.")
    if hidden not in (None, True, False):
        raise InputError("`hidden` must be True or False.")
    given = {"item_id": item, "title": title, "hidden": None if hidden is None else bool(hidden)}
    row = {name: value for name, value in given.items() if value is not None}
    upsert = f"INSERT INTO oso_items ({', '.join(row)}) VALUES (:{', :'.join(row)})"
    with transaction(connection):
        run(connection, upsert + replacing(state.layout.server, "item_id", row), **row)
        if categories is not None:
            run(connection, "DELETE FROM oso_item_categories WHERE item_id = :item", item=item)
            add = "INSERT INTO oso_item_categories (item_id, category) VALUES (:item, :category)"
            for category in set(categories):
                run(connection, add, item=item, category=category)


def check_writable(layout: Layout) -> None:
    if not layout.source.ours:
        raise ConfigError(
            f"Ratings come from your table {layout.source.name!r}, which openslopeone only reads. "
            "Write them there."
        )


def has_rows(connection: sa.Connection, table: str) -> bool:
    return run(connection, f"SELECT 1 FROM {table} LIMIT 1").first() is not None


def on_conflict(server: Server, key: str, changes: dict[str, str]) -> str:
    """The tail of an upsert. In a change, {} stands for the value that was to be inserted."""
    new = "excluded.{}" if server == "sqlite" else "VALUES({})"
    listed = ", ".join(f"{name} = {sql.format(new.format(name))}" for name, sql in changes.items())
    if server == "sqlite":
        return f" ON CONFLICT ({key}) DO UPDATE SET {listed}"
    return f" ON DUPLICATE KEY UPDATE {listed}"


def replacing(server: Server, key: str, columns: Iterable[str]) -> str:
    return on_conflict(server, key, dict.fromkeys(columns, "{}"))
