"""What the page reads besides lists. Each function is work for `Store.call`.

All of them read a few rows by an index, except for the search through titles and the new items.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from openslopeone.catalogue.item_sql import detail_sql, join_ours_sql, visible_sql
from openslopeone.catalogue.variant_sql import product_sql
from openslopeone.database.driver import run
from openslopeone.errors import InputError
from openslopeone.history.select import ratings_sql
from openslopeone.history.source_rows import Person
from openslopeone.ids import Id
from openslopeone.item_fields import split_categories
from openslopeone.schema import tables
from openslopeone.schema.linked import quote
from openslopeone.schema.state import State

SEARCHED_FIRST = 2000  # the most popular items, whose matches lead the results
MOST_WORDS = 8
USERS_READ = 2000


@dataclass(frozen=True)
class Card:
    """An item as the page shows it. `users` had it at the last build, which gives it its `rank`."""

    id: Id
    title: str | None
    image: str | None
    categories: list[str]
    is_listed: bool
    is_modelled: bool
    has_related: bool
    users: int
    rank: int | None

    @property
    def name(self) -> str:
        return self.title or f"Item {self.id}"

    @property
    def is_known(self) -> bool:
        return bool(self.title or self.categories or self.users or self.is_modelled)


def cards(connection: sa.Connection, state: State, given: Iterable[Id]) -> list[Card]:
    """A card for each id, known or not, in the order given."""
    layout, item = state.layout, "asked.item_id"
    ids = [layout.item(each) for each in given]
    asked = layout.dialect.json_rows_sql(
        ":ids", {"item_id": layout.dialect.id_type_sql(layout.item_ids)}
    )

    def read(columns: str, join: str = "") -> list[Any]:
        sql = f"SELECT {item}, {columns} FROM ({asked}) asked {join}"
        return list(run(connection, sql, ids=json.dumps(list(set(ids)), ensure_ascii=False)))

    categories: dict[Id, list[str]] = {each: [] for each in ids}
    if layout.linked("category"):
        for each, cell in read(f"CAST({detail_sql(layout, 'category', item)} AS CHAR)"):
            categories[each] = split_categories(cell)
    else:
        for each, name in read("category", f"JOIN {tables.categories} c ON c.item_id = {item}"):
            categories[each].append(name)
    product = product_sql(layout, item)
    columns = (
        detail_sql(layout, "title", item),
        detail_sql(layout, "image", item),
        " AND ".join(visible_sql(layout, item)),
        f"EXISTS (SELECT 1 FROM {tables.trends} t WHERE t.item_id = {product})",
        f"(SELECT 1 FROM {tables.neighbors} WHERE item_id1 = {product} "
        "AND related > 0 LIMIT 1) > 0",
        "COALESCE(s.times, 0), s.times_rank",
    )
    joins = f"LEFT JOIN {tables.item_stats} s ON s.item_id = {item} {join_ours_sql(layout, item)}"
    rows = read(", ".join(columns), joins)
    found = {
        each: Card(each, title, _web_address(image), categories[each], *facts)
        for each, title, image, *facts in rows
    }
    return [found[each] for each in ids]


def _web_address(image: str | None) -> str | None:
    return image if image and image.lower().startswith(("http://", "https://")) else None


def search(connection: sa.Connection, state: State, text: str, limit: int) -> list[Card]:
    """The item with this id, and then those with every word in their title."""
    layout, products = state.layout, state.layout.products
    spellings: dict[str, Any] = {}
    tests = []
    for word in text.split()[:MOST_WORDS]:
        # SQLite's LOWER leaves letters outside ASCII as they are.
        cases = {word} if word.isascii() else {word.lower(), word.capitalize(), word.upper()}
        named = {f"word{len(spellings) + place}": case for place, case in enumerate(cases)}
        spellings |= named
        tests.append(" OR ".join(f"INSTR(LOWER({{0}}), LOWER(:{name})) > 0" for name in named))

    def matching(table: str, key: str, title: str, more: str = "") -> list[Id]:
        words = " AND ".join(f"({test})" for test in tests)
        where = words.format(layout.dialect.exact_text_sql(title))
        sql = f"SELECT {key} FROM {table} WHERE {where} {more} LIMIT {limit}"
        return _usable(state, run(connection, sql, **spellings).scalars())

    found = [card.id for card in cards(connection, state, _usable(state, [text])) if card.is_known]
    popular = f"AND times_rank <= {SEARCHED_FIRST} ORDER BY times_rank"
    title = detail_sql(layout, "title", "s.item_id")
    found += matching(f"{tables.item_stats} s", "s.item_id", title, popular)
    if len(found) < limit and products and products.column("title"):
        table = quote(products.schema, products.table)
        found += matching(table, quote(products.id), quote(products.column("title")))
    elif len(found) < limit:
        found += matching(tables.items.name, "item_id", "title")
    return cards(connection, state, list(dict.fromkeys(found))[:limit])


def _usable(state: State, given: Iterable[object]) -> list[Id]:
    """Those that can be an item's id in this database."""
    ids = []
    for each in given:
        with suppress(InputError):
            ids.append(state.layout.item(each))
    return ids


def starting_items(connection: sa.Connection, state: State, limit: int) -> dict[str, list[Card]]:
    """The most and the least popular items, and some that nobody had at the last build."""
    stats, trends = tables.item_stats.c, tables.trends.c
    statements = {
        "popular": sa.select(stats.item_id).order_by(stats.times_rank),
        "rare": sa.select(stats.item_id).order_by(stats.times_rank.desc()),
        "new": sa.select(trends.item_id).where(~trends.learned).order_by(trends.item_id.desc()),
    }
    return {
        name: cards(connection, state, connection.scalars(statement.limit(limit)).all())
        for name, statement in statements.items()
    }


def sample_items(connection: sa.Connection, state: State, size: int) -> tuple[int, list[Card]]:
    """How many items the model can list, and a sample that runs evenly from trending to unsold."""
    trends = tables.trends.c
    total = connection.scalar(sa.select(sa.func.max(trends.place))) or 0
    places = _spread(range(1, total + 1), size)
    sample = connection.scalars(sa.select(trends.item_id).where(trends.place.in_(places))).all()
    return total, cards(connection, state, sample)


def sample_users(connection: sa.Connection, _: State, size: int) -> list[tuple[Id, int]]:
    """Users with their numbers of items, evenly from the longest history to the shortest."""
    built = tables.built_ratings.c
    latest = sa.select(built.user_id, built.times).order_by(built.user_id.desc()).limit(USERS_READ)
    return _spread(sorted(connection.execute(latest), key=lambda user: -user.times), size)


def _spread(ordered: Any, size: int) -> list[Any]:
    size = min(size, len(ordered))
    return [ordered[place * len(ordered) // size] for place in range(size)]


def history(connection: sa.Connection, state: State, user: Id, limit: int) -> list[Any]:
    """The user's latest rows of item_id, rating and rated_at. Each has their `total` number."""
    sql = (
        "SELECT item_id, rating, rated_at, COUNT(*) OVER () AS total "
        f"FROM ({ratings_sql(state.layout, Person(':user_id'), stored=True)}) rated "
        f"ORDER BY rated_at DESC, rating DESC, item_id LIMIT {limit}"
    )
    return list(run(connection, sql, user_id=state.layout.user(user)))


def has_baskets(connection: sa.Connection, _: State) -> bool:
    return tables.has_rows(connection, tables.together)
