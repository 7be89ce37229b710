"""An import that meets stored events counts each once, and corrects orders."""

import time
from pathlib import Path

import pytest

from tests.history.logs import ratings_of
from tests.support.databases import ids
from tests.support.generated import DAY, START, orders

LINE = {"user": 1, "item": 10, "basket": "A", "quantity": 2, "amount": 9, "time": START}
LINE |= {"status": "paid"}


def lines(db):
    return db.sql("SELECT user_id, item_id, quantity, amount FROM oso_events ORDER BY 2, 1, 3")


@pytest.fixture
def shop(db):
    oso = db.open(values="events")
    oso.migrate()
    return oso


def test_a_later_export_is_the_truth(db, shop):
    other = LINE | {"item": 11}
    for changes, expected in [
        ({"quantity": 3}, [(1, 10, 3, 9)]),
        ({"amount": 7.5}, [(1, 10, 2, 7.5)]),
        ({"user": 2}, [(2, 10, 2, 9)]),
        ({"user": None}, [(None, 10, 2, 9)]),
        ({"time": START + 600}, [(1, 10, 2, 9)]),
        ({"status": "refunded"}, []),
        ({"status": "wc-cancelled"}, []),
        ({"quantity": 0}, []),
        ({"quantity": -2}, [(1, 10, -2, 9), (1, 10, 2, 9)]),
        ({"time": START + 365 * DAY}, [(1, 10, 2, 9)] * 2),  # the order numbers started again
    ]:
        db.sql("DELETE FROM oso_events")
        shop.import_ratings([LINE, other])
        for _ in range(2):
            shop.import_ratings([LINE | changes, other | {"basket": "B", "user": 3}])
            assert lines(db) == [*expected, (1, 11, 2, 9), (3, 11, 2, 9)], changes


def test_an_export_of_nothing_but_refunds_takes_them_back(db, shop):
    shop.import_ratings([LINE, LINE | {"item": 11, "basket": "B"}])
    assert shop.import_ratings([LINE | {"status": "refunded"}]).corrected == 1
    assert ratings_of(db, 1) == {11: 1}


@pytest.mark.parametrize("recorded", ["A", None])
@pytest.mark.parametrize("exported", ["A", None])
def test_a_recorded_order_is_not_counted_again_by_an_export(db, shop, recorded, exported):
    midnight = START // DAY * DAY
    times = [(START + 0.1, START + 0.5), (START + 0.8, START + 1.2), (START + 0.4, START)]
    times += [(midnight - 0.2, midnight + 0.2)]
    for item, (at, _) in enumerate(times):
        shop.record(1, item, basket=recorded, at=at)
    export = [{"user": 1, "item": item, "time": at} for item, (_, at) in enumerate(times)]
    shop.import_ratings([line | {"basket": exported} for line in export] if exported else export)
    assert lines(db) == [(1, item, 1, None) for item in range(len(times))]


def test_two_orders_at_one_instant_are_two(db, shop):
    shop.record(1, 10, quantity=2, basket="B", at=START)
    shop.import_ratings([LINE])
    assert len(lines(db)) == 2


def test_a_basket_that_a_second_file_repeats_is_added_on_request(db):
    Path("one.txt").write_text("tea,pot\npen,ink\n")
    Path("two.txt").write_text("tea,pot\ntea,pot\n")
    oso, sizes = db.open(), "SELECT COUNT(*) FROM oso_events GROUP BY basket"
    for _ in range(2):
        oso.import_ratings("one.txt", layout="baskets")
        assert db.sql(sizes) == [(2,)] * 2
    oso.import_ratings("two.txt", layout="baskets", add=True)
    assert db.sql(sizes) == [(2,)] * 4


def test_one_order_with_an_id_leaves_the_baskets_of_those_without(sqlite_db):
    unnamed = [{n: line[n] for n in ("user", "item", "time")} for line in orders(1) if line["user"]]
    oso, carts = sqlite_db.built(unnamed), ("tea", "pen", "soap")

    def add_ons():
        lists = (oso.get_recommended_items_by_basket([item], 2, fallback=False) for item in carts)
        return [sorted(ids(listed)) for listed in lists]

    assert add_ons() == [["cup", "pot"], ["ink", "pad"], ["sponge", "towel"]]
    for item in ("odd1", "odd2"):
        oso.record(1, item, basket="A", at=START)
    oso.build()
    assert add_ons() == [["cup", "pot"], ["ink", "pad"], ["sponge", "towel"]]


def test_timed_plays_can_be_loaded_again_into_an_emptied_log(db):
    oso, plays = db.open(values="plays"), [(1, 10, 2, START), (1, 10, 3, START + 500)]
    oso.import_ratings(plays)
    db.sql("DELETE FROM oso_events")
    for _ in range(2):
        oso.import_ratings(plays)
        assert ratings_of(db, 1) == {10: 5}


@pytest.mark.parametrize("values", ["ratings", "plays", "events"])
def test_a_forgotten_user_stays_out_until_they_come_back(db, values):
    oso = db.open(values=values)
    export = [("ann", 10, 1, START), ("bob", 10, 1, START)]
    oso.import_ratings(export)
    assert oso.forget_user("ann")
    assert oso.import_ratings(export).left_out["its user was forgotten"] == 1
    oso.import_ratings([("ann", 11, 1)])
    oso.import_ratings([("ann", 12, 1, time.time() + 1)])
    assert [row[:2] for row in db.history()] == [("ann", 12), ("bob", 10)]


def test_what_a_forgotten_user_did_as_a_visitor_goes_and_stays_out(db, shop):
    visit = {"item": 10, "kind": "view", "time": START}
    people = [(None, "signed"), (1, "beside"), (None, "beside"), (None, "alone"), (2, "signed")]
    export = [visit | {"user": user, "visitor": visitor} for user, visitor in people]
    shop.import_ratings([*export, visit | {"user": None, "visitor": "other"}])
    shop.sign_in("signed", 1)
    report = shop.forget_user(1)
    assert (report.events, report.sign_ins) == (3, 1)
    assert shop.forget_user(None, visitor="alone").events == 1
    shop.import_ratings(export)
    left = db.sql("SELECT user_id, visitor FROM oso_events ORDER BY visitor")
    assert left == [(None, "other"), (2, "signed")]


def test_forgetting_says_when_it_found_nothing(db, caplog):
    oso = db.open()
    oso.import_ratings([("ann@example.com", 10)])
    for report in (oso.forget_user("Ann@example.com"), oso.forget_user(None, visitor="c-1")):
        assert not report
    assert caplog.text.count("Nothing was found") == 2
    assert oso.forget_user("ann@example.com").events == 1


def test_a_play_after_a_stored_total_adds_to_it_though_a_later_one_is_recorded(db):
    oso = db.open(values="plays")
    oso.migrate()
    oso.rate(1, 10, 50, at=START)
    oso.record(1, 10, "play", at=START + 2 * DAY)
    assert oso.import_ratings([(1, 10, 1, START + DAY)]).stored == 1
