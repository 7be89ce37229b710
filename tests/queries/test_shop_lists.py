"""Carts, buying again, ranking, dismissals, new items and lists for many users."""

import pytest

from openslopeone import InputError, NotBuiltError
from openslopeone.serving import list_server
from tests.support.databases import as_rows, ids
from tests.support.faults import intercepted
from tests.support.generated import DAY, ODDS, SETS, START, journeys, orders

LATER = START + 210 * DAY


@pytest.fixture
def shop(db):
    oso = db.open(values="events")
    oso.import_ratings(orders(1))
    oso.build()
    return oso


def test_a_cart_gets_what_is_bought_with_it(db, shop):
    assert ids(shop.get_recommended_items_by_basket(["tea", "pot", "tea", "unknown"], 1)) == ["cup"]
    assert set(ids(shop.get_recommended_items_by_basket({"pen", "soap"}, 4))) == {
        "ink",
        "pad",
        "towel",
        "sponge",
    }
    assert shop.get_recommended_items_by_basket([]) == shop.get_trending_items()
    shop.record(500, "cup")
    assert ids(shop.get_recommended_items_by_basket(["tea"], 1, user_id=500)) == ["pot"]
    listed = as_rows(shop.get_recommended_items_by_basket(["tea", "ink"], 30))
    assert (
        db.sql(shop.sql("recommend_by_basket"), {"item_ids": '["tea", "ink"]', "limit": 30})
        == listed
    )


def test_a_cart_works_without_baskets_to_learn_from(sqlite_db):
    oso = sqlite_db.built("1: 10 20; 2: 10 20; 3: 30 40; 4: 30 40; 5: 30")
    assert ids(oso.get_recommended_items_by_basket([10], fallback=False)) == [20]


def test_guests_alone_can_teach_the_model(db):
    oso = db.open(values="events")
    oso.import_ratings([line | {"user": None} for line in orders(2)])
    assert oso.build().users == 0
    assert set(ids(oso.get_recommended_items_by_id("pen", 2))) == {"ink", "pad"}
    assert set(ids(oso.get_recommended_items_by_ratings(["soap"], 2))) == {"towel", "sponge"}
    assert oso.refresh().users == 0


def test_only_owning_an_item_hides_it(shop):
    shop.record(500, "tea", "view", at=LATER)
    shop.record(500, "pot", "cart", at=LATER + 1)
    listed = shop.get_recommended_items_by_user(500, 30, fallback=False)
    assert listed[0].item_id == "cup"
    assert set(ids(listed)) >= set(SETS[0])
    as_visitor = shop.get_recommended_items_by_ratings({"tea": "view", "pot": "add_to_cart"})
    assert as_visitor == shop.get_recommended_items_by_user(500)
    shop.record(500, "pot")
    assert "pot" not in ids(shop.get_recommended_items_by_user(500, 30))
    shop.record(500, "pot", "return")
    assert "pot" in ids(shop.get_recommended_items_by_user(500, 30))


def test_buying_again_lists_purchases_and_nothing_else(db, shop):
    for day in (0, 150, 180, 200):
        shop.record(500, "tea", at=START + day * DAY)
    shop.record(500, "pen", at=START)
    shop.record(500, "cup", "view", at=LATER)
    shop.record(500, "soap", quantity=5, at=LATER)
    shop.record(500, "soap", quantity=-5, at=LATER)
    shop.rate(500, "ink", at=START + 199 * DAY)
    assert ids(shop.get_items_to_buy_again(500)) == ["tea", "ink", "pen"]
    assert db.sql(shop.sql("buy_again"), {"user_id": 500, "limit": 9}) == as_rows(
        shop.get_items_to_buy_again(500)
    )
    shop.dismiss(500, "tea")
    shop.set_item("ink", available=False)
    assert ids(shop.get_items_to_buy_again(500)) == ["pen"]
    assert shop.get_items_to_buy_again(999) == []


def test_rank_returns_every_id_once(db, shop):
    shop.record(500, "tea")
    shop.set_item("ink", hidden=True)
    shop.dismiss(500, "cup")
    db.open(exclude_top=5).migrate()
    given = ["new", "cup", "ink", "tea", "pot", "pot", *ODDS, *(f"newer{n}" for n in range(20))]
    ranked = ids(shop.rank(500, iter(given)))
    assert sorted(ranked) == sorted(set(given) - {"ink"})
    assert (ranked[0], ranked[-1]) == ("pot", "cup")
    assert ids(shop.rank(500, given, 2, offset=1)) == ranked[1:3]
    by_trend = [item for item in ids(shop.get_trending_items(50, exclude_top=0)) if item in given]
    assert ids(shop.rank(None, given))[: len(by_trend)] == by_trend
    assert shop.rank(500, []) == []


def test_a_dismissed_item_leaves_that_users_lists_only(db, shop):
    shop.record(500, "tea")

    def lists(user):
        return [
            ids(shop.get_recommended_items_by_user(user, 30, include_rated=True)),
            ids(shop.get_recommended_items_by_user(user, 30, method="popular")),
            ids(shop.get_recommended_items_by_id("tea", 30, user_id=user)),
            ids(shop.get_recommended_items_by_basket(["tea"], 30, user_id=user)),
            ids(shop.get_trending_items(30, user_id=user)),
        ]

    before = lists(500)
    shop.dismiss(500, "pot")
    shop.dismiss(500, "pot")
    assert lists(500) == [[item for item in listed if item != "pot"] for listed in before] != before
    assert all("pot" in listed for listed in lists(501))
    shop.undismiss(500, "pot")
    assert lists(500) == before
    shop.dismiss(500, "pot")
    shop.forget_user(500)
    for table in ("oso_dismissals", "oso_events", "oso_user_ratings"):
        assert db.sql(f"SELECT * FROM {table} WHERE user_id = 500") == []


@pytest.mark.parametrize("after", ["refresh", "build"])
def test_an_unsold_item_borrows_from_similar_items(shop, after):
    shop.import_items((item, f"plain {item}", each[0]) for each in SETS for item in each)
    shop.build()
    shop.set_item("quill", title="feather pen", categories=["pen"])
    getattr(shop, after)()
    assert set(ids(shop.get_recommended_items_by_id("quill", 3, fallback=False))) == set(SETS[1])
    assert "quill" in ids(shop.get_recommended_items_by_id("pen", fallback=False))
    assert ids(shop.get_trending_items(category="pen"))[3:] == ["quill"]
    assert ids(shop.get_recommended_items_by_basket(["quill"], 1, fallback=False))[0] in SETS[1]
    assert ids(shop.get_recommended_items_by_ratings(["quill"], 1, fallback=False))[0] in SETS[1]
    page = shop.get_recommended_items_by_id("quill")
    shop.refresh()
    assert shop.get_recommended_items_by_id("quill") == page


@pytest.mark.parametrize(
    "options", [{}, {"offset": 2, "include_rated": True, "exclude": ["pot"]}, {"fallback": False}]
)
def test_many_users_get_the_lists_that_each_would(shop, monkeypatch, options):
    shop.record(500, "tea", "view")
    shop.dismiss(500, "pot")
    shop.dismiss(999, "tea")
    shop.set_item("cup", boost=0.5)
    users = [500, "7", 999, *range(1, 12), 500]
    one_by_one = [
        (user, as_rows(shop.get_recommended_items_by_user(user, 8, **options))) for user in users
    ]
    for fewest in (1000, 0):
        monkeypatch.setattr(list_server, "FEWEST_FOR_ARRAYS", fewest)
        found = shop.get_recommended_items_by_users(iter(users), 8, **options)
        assert [
            (user, [(r.item_id, r.score, r.source, r.title) for r in listed])
            for user, listed in found
        ] == one_by_one


def test_the_pairs_are_read_once_for_any_number_of_users(sqlite_db, monkeypatch):
    monkeypatch.setattr(list_server, "FEWEST_FOR_ARRAYS", 0)
    monkeypatch.setattr(list_server, "MAX_IDS", 20)
    oso, statements = sqlite_db.built(journeys(1)), []
    with intercepted(oso, lambda _, statement: statements.append(statement)):
        lists = oso.get_recommended_items_by_users(range(100), 3)
        first = [next(lists) for _ in range(20)]
        oso.set_item(sold_out := first[0][1][0].item_id, available=False)
        assert not any(sold_out in ids(listed) for _, listed in lists)
    assert sum("FROM oso_neighbors" in statement for statement in statements) == 1


def test_lists_that_make_no_sense_name_the_cause(sqlite_db):
    oso = sqlite_db.open(values="events")
    oso.import_ratings([row[:2] for row in journeys(1)])
    oso.build()
    with pytest.raises(InputError, match="differences between ratings, and events have none"):
        oso.get_recommended_items_by_user(1, method="weighted")
    with pytest.raises(InputError, match="lists by user, by item or by ratings only"):
        oso.get_recommended_items_by_basket([1], method="basic")
    with pytest.raises(InputError, match="`item_ids` must be a collection"):
        oso.get_recommended_items_by_basket("tea")
    with pytest.raises(InputError, match="`user_ids` must be a collection"):
        oso.get_recommended_items_by_users(7)
    with pytest.raises(NotBuiltError, match="needs the pair counts"):
        oso.get_recommended_items_by_user(1, min_support=2)
    with pytest.raises(InputError, match="The boost -1 is not from 0"):
        oso.set_item(1, boost=-1)
