"""What each kind of event does to a person's lists."""

from pathlib import Path

import pytest

from openslopeone.values import find_kind, parse_kinds
from tests.history.logs import ratings_of
from tests.support.databases import ids
from tests.support.generated import START, orders

FILES = Path(__file__).parent / "files"


def test_an_unknown_kind_is_kept_and_reported_but_worth_nothing(db, caplog):
    oso, unknown = db.built(orders(1, 60)), (f"purchace {db.kind}", f"search {db.kind}")
    oso.record(500, "tea", unknown[0])
    assert repr(unknown[0]) in caplog.text
    report = oso.import_ratings([{"user": 500, "item": "pen", "kind": unknown[1]}])
    assert unknown[1] in " ".join(report.warnings)
    assert oso.build().unknown_kinds == unknown
    assert oso.get_recommended_items_by_user(500) == oso.get_recommended_items_by_user(501)
    assert oso.get_items_to_buy_again(500) == []

    db.open(kinds={unknown[0]: 10, unknown[1]: 2}).migrate()
    assert ratings_of(db, 500) == {"tea": 1, "pen": 0.2}
    assert ids(oso.get_items_to_buy_again(500)) == ["tea"]


@pytest.mark.parametrize(
    ("meant", "names"),
    [
        ("view", "product_viewed, Product Viewed, view_item, page_view, read"),
        ("click", "select_item, Product Clicked"),
        ("wishlist", "favorite, like, save, add_to_wishlist, Product Added to Wishlist"),
        ("cart", "add_to_cart, Product Added, begin_checkout, Checkout Started"),
        ("purchase", "buy, order, transaction, Order Completed"),
        ("dislike", "thumbs_down, not_interested"),
        ("impression", "view_item_list, Product List Viewed"),
        ("return", "refund, cancel, Order Refunded"),
        ("remove", "remove_from_cart, Product Removed"),
        ("unlike", "remove_from_wishlist, Product Removed from Wishlist"),
    ],
)
def test_the_usual_names_are_known(meant, names):
    assert find_kind(meant)
    assert {find_kind(name) for name in names.split(", ")} == {find_kind(meant)}


def test_weights_of_ones_own_apply_to_a_kinds_synonyms():
    given = parse_kinds("View:2, buy:4, cart:4, sample:1, subscribe:9, hide:-1, loathe:-9")
    names = ("pageview", "order", "addtocart", "sample", "subscribe", "hide", "loathe")
    found = [find_kind(name, given).strength for name in names]
    assert found == [0.5, 1, 0.9999, 0.25, 1, -0.25, -1]
    for bad in ("view", "purchase:0", "buy:-1", "it's:1", "view:nan", ""):
        with pytest.raises(ValueError, match="names with their weights"):
            parse_kinds(bad)


def test_a_known_name_with_a_weight_of_its_own_is_still_of_its_sort(sqlite_db):
    oso = sqlite_db.open(values="events", kinds="product_added:5, read:2")
    oso.migrate()
    for item, story in enumerate(["Product Added", "Product Added,remove", "dislike,read", "read"]):
        for at, kind in enumerate(story.split(",")):
            oso.record(1, item, kind, at=at)
    assert ratings_of(sqlite_db, 1) == {0: 0.5, 2: -1, 3: 0.2}


def test_case_is_ignored_in_any_alphabet(db):
    oso = db.open(values="events", kinds="просмотр:1, geöffnet:2, ΑΓΟΡΆ:10")
    oso.migrate()
    kinds = ["Просмотр", "ПРОСМОТР", "про_смотр", "GEÖFFNET", "αγορά", "geoffnet", "víew"]
    for item, kind in enumerate(kinds):
        oso.record(1, item, kind)
    assert ratings_of(db, 1) == {0: 0.1, 1: 0.1, 2: 0.1, 3: 0.2, 4: 1}
    report = oso.build()
    assert (report.ratings, report.unknown_kinds) == (5, ("geoffnet", "víew"))


def test_a_dislike_is_as_a_low_rating(db):
    oso = db.open(kinds="hide:-10")
    oso.import_ratings(FILES / "dislike-kind.csv")
    oso.record(98, "slasher1", "hide")
    oso.build()
    for listed in (
        oso.get_recommended_items_by_user(99),
        oso.get_recommended_items_by_user(98),
        oso.get_recommended_items_by_ratings([("slasher1", "dislike")]),
    ):
        assert sorted(ids(listed)[:2]) == ["comedy1", "comedy2"]
        assert "slasher1" not in ids(listed)
    oso.record(1, "slasher1", "dislike")
    assert ids(oso.get_items_to_buy_again(1)) == ["slasher2"]
    assert oso.get_items_to_buy_again(99) == []


def test_a_skip_is_no_play(db):
    oso = db.open(values="plays")
    oso.migrate()
    oso.rate(1, 10, 50, at=1)
    played = [(10, "play"), (10, "skip"), (12, "skip")]
    oso.import_ratings({"user": 1, "item": i, "kind": k, "time": START} for i, k in played)
    oso.record(1, 10, "play", 2)
    oso.record(1, 10, "skip")
    oso.record(1, 11, "skip")
    oso.record(1, 13, "play", 3)
    assert ratings_of(db, 1) == {10: 53, 11: -0.1, 12: -0.1, 13: 3}


def test_taking_an_item_out_of_the_cart_undoes_putting_it_in(db):
    oso = db.open()
    oso.import_ratings(FILES / "cart-removed.csv")
    oso.build()
    kept, removed, new = map(oso.get_recommended_items_by_user, (98, 99, 500))
    assert {row.item_id: row.source for row in kept[:2]} == {"tent": "viewed", "pegs": "neighbors"}
    assert removed == new


@pytest.mark.parametrize(
    ("story", "is_owned"),
    [
        ("purchase return", False),
        ("purchase purchase return", True),
        ("return purchase", True),
        ("purchase cancel refund purchase", True),
        ("purchase refund view", False),
    ],
)
def test_a_return_takes_back_only_earlier_purchases(sqlite_db, story, is_owned):
    oso = sqlite_db.built(orders(1, 60))
    for at, kind in enumerate(story.split()):
        oso.record(500, "tea", kind, at=START + at)
    stored = oso.get_recommended_items_by_user(500, 50)
    passed = oso.get_recommended_items_by_ratings([("tea", kind) for kind in story.split()], 50)
    assert passed == stored
    assert ("tea" not in ids(stored)) == is_owned
    assert ids(oso.get_items_to_buy_again(500)) == ["tea"] * is_owned
