"""One history gives one list, wherever it is kept and whoever asks."""

import random

import polars as pl
import pytest

from openslopeone.inputs import LATEST_EVENTS
from tests.history.logs import (
    COLUMNS,
    KINDS,
    SITE_COLUMNS,
    as_dicts,
    create_site_table,
    insert,
    untidy_events,
)
from tests.support import reference
from tests.support.databases import as_rows, ids
from tests.support.generated import START, journeys

ITEMS, LIMIT = range(40), 8
OF_A_VISITOR = ("visitor", *COLUMNS[1:])
TEACHING = [
    (user, item, "purchase" if stars > 3 else "view", 1, at)
    for user, item, stars, at in journeys(1)
]


def in_order(events):
    """The events with a time each and no quantities, as a caller can pass them."""
    return [(item, kind, 1, START + place) for place, (item, kind) in enumerate(events)]


def histories(chance, values):
    """Each by name. In the long ones, old events rule out items next to those seen lately."""
    quantities = (1, 1, 2, -1) if values == "events" else (1, 2, 5)
    kinds = KINDS if values == "events" else ["play", "play", "skip", "dislike", "searched"]
    old = [(item, chance.choice(["purchase", "dislike"])) for item in range(11, 24, 2)]
    lately = [(chance.randrange(10, 24, 2), "view") for _ in range(LATEST_EVENTS + 5)]
    nearly_all = [(item, "purchase") for item in ITEMS[5:]]
    made = {
        "short": in_order((chance.choice(ITEMS[:12]), chance.choice(kinds)) for _ in range(20)),
        "untidy": untidy_events(chance, ITEMS[10:25], 40, quantities),
        "long": in_order(old + lately),
        "long, with few items left": in_order(nearly_all + lately),
        "long and untidy": untidy_events(chance, ITEMS[:25], 2 * LATEST_EVENTS, quantities, 30),
    }
    if values == "plays":  # an import of plays leaves the other signs of interest out
        for name, events in made.items():
            made[name] = [(i, k if k in kinds else "play", *rest) for i, k, *rest in events]
    return made


def store_every_way(db, oso, events, first, *, is_linked):
    """Give one history to several people, and return each way's user and visitor."""
    people = {}

    def rows(way, part=events):
        user = people.setdefault(way, (first + len(people), None))[0]
        return [(user, *event) for event in part]

    def visits(way, part=events):
        return [(f"{way} {first}", *event) for event in part]

    insert(db, rows("by SQL"))
    insert(db, rows("recorded", [event for event in events if event[3] is None]))
    for user, item, kind, quantity, at in rows("recorded"):
        if at is not None:
            oso.record(user, item, kind, quantity, at=at)
    oso.import_ratings(as_dicts(rows("imported")))
    for table in ("oso_events", "actions")[: 1 + is_linked]:
        insert(db, visits(f"visitor in {table}"), table, OF_A_VISITOR)
        people[f"visitor in {table}"] = None, f"visitor in {table} {first}"
        insert(db, visits(f"signed in {table}"), table, OF_A_VISITOR)
        oso.sign_in(f"signed in {table} {first}", rows(f"signed in {table}")[0][0])
        both = f"both in {table}"
        insert(db, rows(both, events[::2]))
        insert(db, visits(both, events[1::2]), table, OF_A_VISITOR)
        people[both] = people[both][0], f"{both} {first}"
    if is_linked:
        insert(db, rows("linked"), "actions")
        insert(db, rows("split", events[::2]), "actions")
        insert(db, rows("split", events[1::2]))
    return people


def every_answer(oso, user, visitor):
    viewer = {"user_id": user, "visitor": visitor}
    return {
        "user": oso.get_recommended_items_by_user(limit=LIMIT, **viewer),
        "item": oso.get_recommended_items_by_id(12, LIMIT, **viewer),
        "again": oso.get_items_to_buy_again(limit=LIMIT, **viewer),
    }


def differing(found, expected):
    return [name for name, rows in found.items() if rows != as_rows(expected)]


def plain(listed):
    return [(r.item_id, r.score, r.source, r.title) for r in listed]


@pytest.mark.parametrize(("values", "is_linked"), [("events", 0), ("events", 1), ("plays", 1)])
def test_one_history_gives_one_list(db, values, is_linked):
    create_site_table(db)
    settings = SITE_COLUMNS if is_linked else {}
    db.open(values=values, **settings).migrate()
    insert(db, TEACHING)
    writer, busy = db.open(), db.open()
    writer.build()
    assert writer.status().procedures in ("current", None)
    for _ in range(51):
        busy.get_trending_items(1)
    pasted = writer.sql("recommend_by_user")

    for number, (name, events) in enumerate(histories(random.Random(1), values).items(), 1):
        people = store_every_way(db, writer, events, 1000 * number, is_linked=is_linked)
        quiet = db.open()  # it is asked for too few lists to keep any rows
        expected = every_answer(quiet, *people["by SQL"])
        rated = reference.summary([(0, *event) for event in events], values)
        out = {i for (_, i), rating in rated.items() if values == "plays" or not 0 < rating < 1}
        assert expected["user"], name
        assert not out & set(ids(expected["user"] + expected["item"])), name

        found = {kind: {} for kind in expected}
        users = {user: way for way, (user, visitor) in people.items() if not visitor}
        for way, person in people.items():
            for asker, oso in (("quiet", quiet), ("busy", busy)):
                for kind, listed in every_answer(oso, *person).items():
                    found[kind][way, asker] = plain(listed)
        writer.export("lists.parquet", users=list(users), limit=LIMIT)
        exported = pl.read_parquet("lists.parquet")
        for user, way in users.items():
            given = {"user_id": user, "limit": LIMIT}
            found["user"][way, "pasted"] = db.sql(pasted, given)
            found["user"][way, "export"] = exported.filter(user_id=user)[:, 2:].rows()
            if db.kind != "sqlite":
                call = "CALL oso_recommend_by_user(:user_id, :limit)"
                found["user"][way, "called"] = db.sql(call, given)
        if name == "short" or (values == "events" and "untidy" not in name):
            for asker, oso in (("quiet", quiet), ("busy", busy)):
                listed = oso.get_recommended_items_by_ratings([e[:2] for e in events], LIMIT)
                found["user"]["passed", asker] = plain(listed)
        for kind, listed in expected.items():
            assert differing(found[kind], listed) == [], (name, kind)


def test_a_build_learns_the_same_from_every_source(db):
    def lists():
        oso = db.open()
        oso.build()
        pages = [oso.get_recommended_items_by_id(item, LIMIT) for item in (3, 20)]
        return [row for listed in (*pages, oso.get_trending_items(LIMIT)) for row in listed]

    create_site_table(db)
    db.open(values="events", **SITE_COLUMNS).migrate()
    insert(db, TEACHING)
    expected = as_rows(lists())

    db.sql("DELETE FROM oso_events")
    insert(db, TEACHING[::2], "actions")
    insert(db, TEACHING[1::2])
    assert plain(lists()) == expected

    for table in ("oso_events", "actions"):
        db.sql(f"UPDATE {table} SET visitor = user_id WHERE user_id < 20")
        db.sql(f"UPDATE {table} SET user_id = NULL WHERE user_id < 20")
    assert plain(lists()) == expected

    for user in range(20):
        db.open().sign_in(str(user), user)
    assert plain(lists()) == expected


def test_the_deepest_statements_fit_the_parser(db):
    create_site_table(db, "VARCHAR(9)", "VARCHAR(9)")
    settings = {"values": "events", "kinds": "просмотр:1, покупка:10", "guest_id": "nobody"}
    db.sql("CREATE TABLE products (id VARCHAR(9) PRIMARY KEY, name TEXT, tags TEXT, stock INT)")
    products = [
        (f"i{item}", f"Item {item}", "all, odd" if item % 2 else "all", 1) for item in ITEMS
    ]
    insert(db, products, "products", ("id", "name", "tags", "stock"))
    settings |= {"items_table": "products", "title_column": "name", "category_column": "tags"}
    oso = db.open(**SITE_COLUMNS, **settings, available_column="stock")
    oso.migrate()
    names = {"view": "Просмотр", "purchase": "ПОКУПКА"}
    insert(db, [(f"u{u}", f"i{i}", names[k], *rest) for u, i, k, *rest in TEACHING], "actions")
    oso.build()
    seen = [("i3", "Покупка"), *[("i4", "Просмотр")] * (LATEST_EVENTS + 1)]
    insert(db, [("c-1", *event) for event in in_order(seen)[:1]], "actions", OF_A_VISITOR)
    insert(db, [("ann", *event) for event in in_order(seen)[1:]])
    oso.sign_in("c-1", "ann")

    options = {"limit": 3, "category": "odd", "visitor": "c-1"}
    lists = {
        "recommend_by_user": oso.get_recommended_items_by_user("ann", **options),
        "buy_again": oso.get_items_to_buy_again("ann", **options),
    }
    assert ids(lists["buy_again"]) == ["i3"]
    best = lists["recommend_by_user"][0]
    assert oso.explain("ann", best.item_id, visitor="c-1").score == pytest.approx(best.score)
    assert oso.predict("ann", best.item_id).rating > 0
    assert oso.rank("ann", ["i39", best.item_id], **options)[0].item_id == best.item_id
    assert "i3" not in ids(oso.get_recommended_items_by_id("i2", user_id="ann", **options))
    assert "i3" not in ids(oso.get_recommended_items_by_basket(["i2"], user_id="ann", **options))
    for name, listed in lists.items():
        wrapped = (
            f"SELECT listed.* FROM ({oso.sql(f'{name}_in_category').rstrip().rstrip(';')}) listed "
            "ORDER BY source = 'popular', score DESC, item_id"
        )
        assert db.sql(wrapped, {"user_id": "ann", "category": "odd", "limit": 3}) == as_rows(listed)
    oso.set_item("i38", parent="i36")
    oso.build()
    pasted = oso.sql("recommend_by_user_in_category")
    listed = oso.get_recommended_items_by_user("ann", **options)
    assert db.sql(pasted, {"user_id": "ann", "category": "odd", "limit": 3}) == as_rows(listed)
