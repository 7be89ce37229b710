"""What the pages read besides lists. Each function is work for `Store.call`."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sa

from openslopeone.catalogue.descriptions import read_field
from openslopeone.catalogue.item_sql import (
    boost_sql,
    detail_sql,
    join_ours_sql,
    product_sql,
    visible_sql,
)
from openslopeone.database.bulk import ID_DTYPES, read_frame
from openslopeone.database.driver import run
from openslopeone.errors import InputError
from openslopeone.history.select import ratings_sql
from openslopeone.history.source_rows import Person, sources
from openslopeone.inputs import Id
from openslopeone.item_fields import split_categories
from openslopeone.model.constants import Scoring
from openslopeone.procedures import procedures_state
from openslopeone.queries.questions import as_json
from openslopeone.queries.statements import items_in_sql
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.state import State, read_constants
from openslopeone.values import PURCHASE, find_kind

PEOPLE_READ = 2000
# The letters that have no accent to strip.
PLAIN_LETTERS = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i"}
# What follows a title in some catalogues, as in "Apartment, The (1960)".
AFTER_TITLE = r"(, (the|an?|l[aes]+|der|die|das))?( *\([^()]*\))*$"
VERBS = {
    PURCHASE: ("Bought", "Returned"),
    "cart": ("Put in the cart", "Taken out of the cart"),
    "wishlist": ("Saved", "No longer saved"),
    "view": ("Viewed", ""),
}


class Site(NamedTuple):
    """What decides which captions are true. Without a model, most of it is unknown, and false."""

    state: State
    has_model: bool
    has_times: bool
    has_baskets: bool
    sells: bool
    can_call: bool

    @property
    def layout(self) -> Layout:
        return self.state.layout


def site(connection: sa.Connection, state: State) -> Site:
    has_model = bool(state.serving_model and state.serving_model.has_neighbors)
    scoring = read_constants(connection, Scoring) if has_model else Scoring()
    sells = has_model and state.layout.meaning.has_kinds and not scoring.exclude_viewed
    has_baskets = sells and tables.has_rows(connection, tables.together)
    can_call = procedures_state(connection, state.layout) == "current"
    return Site(state, has_model, bool(scoring.ordered), has_baskets, sells, can_call)


@dataclass(frozen=True)
class Card:
    """An item as the pages show it. `people` counts users and guests who chose its `product`."""

    id: Id
    categories: list[str]
    title: str | None
    image: str | None
    price: float | None
    brand: str | None
    product: Id
    variants: int
    boost: float
    is_hidden: bool
    is_allowed: bool
    is_modelled: bool
    people: int

    @property
    def name(self) -> str:
        return self.title or f"Item {self.id}"

    @property
    def is_known(self) -> bool:
        return bool(self.title or self.categories or self.people or self.is_modelled)

    @property
    def web_image(self) -> str | None:
        return self.image if str(self.image).lower().startswith(("http://", "https://")) else None


def cards(connection: sa.Connection, state: State, given: Iterable[Id]) -> list[Card]:
    """A card for each id, known or not, in the order given."""
    layout, item = state.layout, "asked.item_id"
    ids, product = [layout.item(each) for each in given], product_sql(layout, item)

    def read(columns: Iterable[str], join: str = "") -> list[Any]:
        source = f"({items_in_sql(layout, ':ids')}) asked {join}"
        return list(
            run(connection, f"SELECT {item}, {', '.join(columns)} FROM {source}", ids=as_json(ids))
        )

    categories: dict[Id, list[str]] = {each: [] for each in ids}
    if layout.linked("category"):
        for each, cell in read([f"CAST({detail_sql(layout, 'category', item)} AS CHAR)"]):
            categories[each] = split_categories(cell)
    else:
        filed = f"JOIN {tables.categories} filed ON filed.item_id IN ({item}, {product})"
        for each, name in dict.fromkeys(map(tuple, read(["category"], filed))):
            categories[each].append(name)
    columns = (
        *(detail_sql(layout, role, item) for role in ("title", "image", "price", "brand")),
        product,
        f"(SELECT COUNT(*) FROM {tables.variants} v WHERE v.product_id = {item})",
        boost_sql(layout, product),
        "ours.hidden",
        " AND ".join(visible_sql(layout, item)),
        "t.item_id IS NOT NULL",
        "COALESCE(t.people, s.times, 0)",
    )
    joins = (
        f"LEFT JOIN {tables.trends} t ON t.item_id = {product} "
        f"LEFT JOIN {tables.item_stats} s ON s.item_id = {item} {join_ours_sql(layout, item)}"
    )
    found = {each: Card(each, categories[each], *facts) for each, *facts in read(columns, joins)}
    return [found[each] for each in ids]


def variants(connection: sa.Connection, state: State, product: Id, limit: int) -> list[Card]:
    best = sa.select(tables.variants.c.item_id).filter_by(product_id=product).order_by("place")
    return cards(connection, state, connection.scalars(best.limit(limit)).all())


def search(connection: sa.Connection, state: State, text: str) -> list[Id]:
    """The item with this id, and those with every word in their title, accents and case aside.

    Whole titles come first, then whole words, and among equals the most chosen.
    """
    layout, trends = state.layout, tables.trends.c
    titles = read_field(connection, layout, tables.items.c.title, layout.linked("title"))
    wanted = pl.select(_folded(pl.lit(text))).item()
    title, words = pl.col("text"), wanted.split() or [text]
    found = titles.with_columns(_folded(title)).filter(
        title.str.contains(w, literal=True) for w in words
    )
    whole_words = (title.str.contains(rf"(^|\W){pl.escape_regex(w)}(\W|$)") for w in words)
    is_whole = (title == wanted) | (title.str.replace(AFTER_TITLE, "") == wanted)
    schema = {"item_id": ID_DTYPES[layout.item_ids], "people": pl.Int64()}
    people = read_frame(connection, sa.select(trends.item_id, trends.people), schema)
    ranked = found.join(people, "item_id", "left").sort(
        ~is_whole, ~pl.all_horizontal(whole_words), -pl.col("people").fill_null(0), "item_id"
    )
    by_id = []
    with suppress(InputError):  # the text cannot be an item's id
        by_id = [card.id for card in cards(connection, state, [text]) if card.is_known]
    return list(dict.fromkeys([*by_id, *ranked["item_id"]]))


def _folded(text: pl.Expr) -> pl.Expr:
    bare = text.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"\p{M}", "")
    return bare.str.replace_many(PLAIN_LETTERS).str.replace_all(r"\s+", " ").str.strip_chars()


def starting_items(connection: sa.Connection, state: State, limit: int) -> dict[str, list[Card]]:
    """The most and the least chosen items, and some that nobody has chosen."""
    trends = tables.trends.c
    items = sa.select(trends.item_id).limit(limit)
    statements = {
        "popular": items.where(trends.people > 0).order_by(trends.people.desc(), trends.item_id),
        "rare": items.where(trends.people > 0).order_by(trends.people, trends.item_id),
        "new": items.where(trends.people == 0).order_by(trends.item_id.desc()),
    }
    return {
        name: cards(connection, state, connection.scalars(statement).all())
        for name, statement in statements.items()
    }


def sample_people(connection: sa.Connection, state: State, size: int) -> dict[str, list[Id]]:
    """Users, evenly from long histories to short ones, and the latest visitors."""
    built, events = tables.built_ratings.c, tables.events.c
    latest = sa.select(built.user_id, built.times).order_by(built.user_id.desc()).limit(PEOPLE_READ)
    users = sorted(connection.execute(latest), key=lambda user: -user.times)
    recent = sa.select(events.visitor, events.user_id).order_by(events.id.desc()).limit(PEOPLE_READ)
    visitors = (row.visitor for row in connection.execute(recent).all() if row.user_id is None)
    size_of_users = min(size, len(users))
    return {
        "user": [users[n * len(users) // size_of_users].user_id for n in range(size_of_users)],
        "visitor": list(dict.fromkeys(filter(None, visitors)))[:size],
    }


class Action(NamedTuple):
    item_id: Id
    words: str
    time: float | None


def history(
    connection: sa.Connection, state: State, role: str, given: Id, places: range
) -> tuple[int, list[Action]]:
    """How many events or ratings a "user" or "visitor" has, and some of them, newest first."""
    layout, person = state.layout, Person(**{role: ":person"})
    selects = [
        rows.select(
            {"item_id": rows.item, "kind": rows.kind, "number": rows.value, "at": rows.time}
        )
        for rows in sources(layout, person)
    ]
    if selects and layout.meaning.is_opinion:  # of repeated ratings, only the last counts
        rated = ratings_sql(layout, person, stored=True)
        selects = [
            f"SELECT item_id, NULL AS kind, rating AS number, rated_at AS at FROM ({rated}) r"
        ]
    if not selects:
        return 0, []
    source = f"({' UNION ALL '.join(selects)}) done"
    who = layout.user(given) if role == "user" else given
    total = run(connection, f"SELECT COUNT(*) FROM {source}", person=who).scalar_one()
    order = f"at DESC, number DESC, item_id LIMIT {len(places)} OFFSET {places.start}"
    rows: Sequence[Any] = run(
        connection, f"SELECT * FROM {source} ORDER BY {order}", person=who
    ).all()
    return total, [
        Action(r.item_id, _in_words(layout, r.kind, float(r.number)), r.at) for r in rows
    ]


def _in_words(layout: Layout, name: str | None, number: float) -> str:
    if layout.meaning.is_opinion:
        return f"Rated {number:g}"
    kind, times = find_kind(name, layout.kinds), f" \u00d7 {abs(number):g}" * (abs(number) != 1)
    if kind and layout.meaning.is_count and kind.strength > 0:
        return f"Played{times}"
    if kind and kind.family in VERBS and (verb := VERBS[kind.family][kind.undoes or number < 0]):
        return verb + times
    return f"{name}{times}" + " (an unknown kind)" * (not kind)
