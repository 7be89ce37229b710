"""Clicks, orders and revenue for each list, and the lift over the control group."""

import json
import random
import time
from collections import Counter
from datetime import UTC, datetime
from fractions import Fraction

import pytest

from openslopeone import InputError, Totals
from openslopeone.tracking import reading
from tests.support import generated
from tests.support.commands import cli
from tests.support.databases import B
from tests.tracking.shop import LISTS, shop

DAY = 86400


def earned(oso, **options):
    totals = oso.report(**options).lists
    return {name: (t.clicks, t.orders, t.revenue) for name, t in totals.items() if t.clicks}


def test_an_order_counts_once_for_the_last_click_within_the_window(db):
    oso, now = shop(db, window="2d"), time.time()
    home, page = (oso.show(name, 7, item_id="pot").id for name in ("home", "page"))
    for item, shown, days in [
        *[("tea", home, 1.5), ("tea", page, 1), ("cup", page, 1)],  # the later list wins
        ("pen", home, 3),  # too long before
        ("ink", home, 0.1),  # after the order
    ]:
        oso.record(7, item, "click", at=now - days * DAY, shown=shown)
    oso.record(7, "pad", "impression", at=now - DAY, shown=home)
    for item, amount in {"tea": 4.5, "cup": 2, "pen": 100, "ink": 200, "pad": 400}.items():
        oso.record(7, item, basket="A", amount=amount, at=now - DAY / 2)
    oso.record(8, "tea", basket="B", amount=800)  # someone else
    report = oso.report()
    assert report.lists == {
        "home": Totals(1, 3, 0, 0),
        "page": Totals(1, 2, 1, 6.5),
        "cart": Totals(0, 0, 0, 0),
    }
    [sold] = [each for each in report.days if each.orders]
    assert (sold.list, sold.day) == ("page", datetime.fromtimestamp(now - DAY / 2, UTC).date())
    assert report.lift is None
    assert "attributed revenue is not extra revenue" in report.conclusion
    with pytest.raises(InputError, match="days"):
        oso.report(0)
    with pytest.raises(InputError, match="shown"):
        oso.record(7, "tea", "click", shown="1 OR 1")


@pytest.mark.parametrize(
    ("refunds", "orders", "revenue"),
    [
        ([{"kind": "return"}], 2, 35),  # one of the later three
        ([{"kind": "refund", "amount": 4}], 2, 41),
        ([{"kind": "refund", "amount": -30}], 1, 15),
        ([{"quantity": -4}], 1, 7.5),  # all of the later order, and half of the earlier
        ([{"kind": "cancel", "quantity": 9, "basket": "A"}], 1, 30),
        ([{"kind": "return", "quantity": 2, "basket": "credit note"}] * 3, 0, 0),
        ([{"kind": "return", "at": time.time() - 5 * DAY}], 2, 45),  # of an older purchase
    ],
)
def test_refunds_come_off(sqlite_db, refunds, orders, revenue):
    oso, now = shop(sqlite_db), time.time()
    oso.record(7, "tea", "click", at=now - 3 * DAY, shown=oso.show("home", 7).id)
    oso.record(7, "tea", quantity=2, amount=15, basket="A", at=now - 2 * DAY)
    oso.record(7, "tea", quantity=3, amount=30, basket="B", at=now - DAY)
    for refund in refunds:
        oso.record(7, "tea", **refund)
    assert earned(oso) == {"home": (1, orders, revenue)}


def test_a_click_follows_its_person_and_its_product(db):
    oso = shop(db)
    for item in ("tea", "cup"):
        oso.set_item(item, parent="set")
    oso.build()
    oso.record(None, "tea", "view", visitor="a", shown=str(oso.show("home", visitor="a").id))
    oso.sign_in("a", 7)
    oso.record(7, "cup", amount=1)  # another variant, after signing in
    oso.record(None, "pen", "click", shown=oso.show("home", 8).id)  # the list knows whose it is
    oso.record(8, "pen", amount=2)
    oso.record(None, "ink", "click", visitor="b", shown=oso.show("home", visitor="b").id)
    oso.record(9, "ink", visitor="b", amount=4)  # the site never called `sign_in`
    oso.record(None, "pad", amount=8, shown=oso.show("home").id)  # bought with one click
    oso.record(None, "pad", amount=16)
    oso.record(7, "pad", "click", shown=10**9)
    assert earned(oso) == {"home": (4, 4, 15)}
    assert "for no list or group: 1 of 5" in oso.report().notes[0]


@pytest.mark.parametrize("column", ["DATETIME", "BIGINT"])
def test_orders_in_a_linked_table_need_no_code_at_the_checkout(db, column):
    db.sql(
        f"CREATE TABLE line (id INT PRIMARY KEY, customer INT, session VARCHAR(9), product INT, "
        f"number INT, count INT, total DECIMAL(9,2), at {column})"
    )

    def sell(*cells, at=None):
        at = int(at or time.time())
        written = at if column == "BIGINT" else f"{datetime.fromtimestamp(at, UTC):%F %T}"
        row = dict(zip("abcdefgh", (*cells, written), strict=True))
        db.sql("INSERT INTO line VALUES (:a, :b, :c, :d, :e, :f, :g, :h)", row)

    for number in range(9):
        sell(number, number // 3 + 1, None, number % 4, number // 3, 1, 5, at=generated.START)
    roles = {"user": "customer", "visitor": "session", "item": "product", "basket": "number"}
    roles |= {"quantity": "count", "amount": "total", "time": "at"}
    columns = {f"{role}_column": name for role, name in roles.items()}
    oso = db.open(table="line", guest_id=0, lists=LISTS, **columns)
    oso.migrate()
    oso.build()
    for item in (1, 2, 3):
        oso.record(None, item, "click", visitor="a", shown=oso.show("home", visitor="a").id)
    sell(10, 0, "a", 1, 10, 2, 9.5)  # in the same second, as a guest
    oso.sign_in("a", 7)
    sell(11, 7, None, 2, 11, 1, 20)
    sell(12, 7, None, 3, 12, 0, 0)  # refunded within its line
    sell(13, 7, None, 1, 13, -1, -4.75)
    assert earned(oso) == {"home": (3, 2, 24.75)}


def test_a_site_of_star_ratings_counts_clicks(db):
    oso = db.built(B, lists=LISTS, control="50%")
    oso.migrate()
    oso.record(3, 20, "click", shown=oso.show("home", 3).id)
    oso.record(3, 20, "view", shown="")  # a link that has no id
    oso.rate(3, 30, 4)
    report = oso.report()
    assert (report.lists["home"], report.lift.measure) == (Totals(1, 1, 0, 0), "opened")
    assert report.lift.mean + report.lift.control_mean >= 2


def test_the_totals_and_the_means_agree_with_a_plain_count(db, monkeypatch):
    monkeypatch.setattr(reading, "ROWS_PER_PACK", 7)
    monkeypatch.setattr(reading, "PACKS_AT_ONCE", 3)
    oso, chance, now = shop(db, control="40%"), random.Random(4), time.time()
    expected, spent, groups = Counter(), Counter(), {}
    for person in range(70):
        who = (
            {"user_id": 500 + person} if person % 3 else {"user_id": None, "visitor": f"v{person}"}
        )
        oso.record(**who, item_id="tea", amount=1000, at=now - DAY)  # before their first list
        clicked = {}
        for _ in range(chance.randint(1, 3)):
            name = chance.choice(list(LISTS))
            listed = oso.show(name, **who, item_id="pot", item_ids=["pot"])
            groups[person] = listed.control
            expected[name, "shown"] += 1
            if chance.random() < 0.6:
                clicked[item := chance.choice(listed).item_id] = name
                oso.record(**who, item_id=item, kind="view", shown=listed.id)
                expected[name, "clicks"] += 1
            if chance.random() < 0.3 and who["user_id"] is None:
                oso.sign_in(who["visitor"], 500 + person)
                who = {"user_id": 500 + person}
            if chance.random() < 0.5:
                item, amount = chance.choice([*clicked, "pot"]), Fraction(chance.randint(1, 400), 4)
                oso.record(**who, item_id=item, amount=float(amount))
                spent[person] += amount
                expected.update(
                    {(clicked.get(item), "orders"): 1, (clicked.get(item), "sum"): amount}
                )
    report = oso.report()
    for name, totals in report.lists.items():
        assert totals == Totals(*(expected[name, n] for n in ("shown", "clicks", "orders", "sum")))
    members = [[p for p, control in groups.items() if control == side] for side in (False, True)]
    ours, theirs = (sum(map(spent.__getitem__, each)) / len(each) for each in members)
    lift = report.lift
    assert (lift.people, lift.control_people, lift.measure) == (70, len(members[1]), "revenue")
    assert (lift.mean, lift.estimate) == pytest.approx((float(ours), float(ours / theirs - 1)))
    assert lift.low < lift.estimate < lift.high


@pytest.mark.parametrize(("kind", "measure"), [("purchase", "orders"), ("view", "opened")])
def test_without_amounts_it_counts_orders_and_without_orders_items_opened(sqlite_db, kind, measure):
    oso = shop(sqlite_db, control="50%")
    for user in range(1000, 1060):
        control = oso.show("home", user).control
        for item in ("tea", "pot", "cup", "pen")[: 1 + user % 2 + 2 * (not control)]:
            oso.record(user, item, kind)
    report = oso.report()
    assert report.lift.measure == measure
    assert 0 < report.lift.low < 3.5 / 1.5 - 1 < report.lift.high
    assert "the lists raise" in report.conclusion


def test_groups_that_do_not_fit_the_share_are_flagged(sqlite_db):
    oso = shop(sqlite_db, control="50%")
    for user in range(100):
        oso.show("home", user)
    assert oso.report().lift.groups_fit
    assert "too early" in oso.report().conclusion
    sqlite_db.sql("DELETE FROM oso_shown WHERE control AND user_id > 20")
    assert not oso.report().lift.groups_fit
    assert "does not fit its share of 50%" in oso.report().conclusion


def test_only_the_days_asked_for_are_counted(db, monkeypatch):
    monkeypatch.setattr(reading, "ROWS_PER_PACK", 2)
    monkeypatch.setattr(reading, "PACKS_AT_ONCE", 1)
    oso = shop(db)
    for days in range(11, -1, -1):
        row_id = oso.show("home", 7).id
        db.sql(f"UPDATE oso_shown SET shown_at = shown_at - {days * DAY} WHERE id = {row_id}")
    db.sql("DELETE FROM oso_shown WHERE id BETWEEN 7 AND 10")
    assert [oso.report(days).lists["home"].shown for days in (1, 6, 8, 10**6)] == [1, 2, 4, 8]


def test_the_command_line_goes_from_a_list_to_the_report(sqlite_db):
    shop(sqlite_db)

    def command(*words):
        return cli(" ".join(["--db", sqlite_db.url, *words])).stdout

    first = json.loads(command("show", "home", "--user", "7", "--format", "json"))[0]
    event = "record", "--user", "7", "--item", first["item_id"]
    command(*event, "--kind", "click", "--shown", str(first["shown_id"]))
    command(*event, "--amount", "12.5")
    assert "home 1 1 1 12.50" in " ".join(command("report").split())
    report = json.loads(command("report", "--days", "7", "--format", "json"))
    assert report["lists"]["home"] == {"shown": 1, "clicks": 1, "orders": 1, "revenue": 12.5}
    lines = command("report", "--by-day", "--format", "csv").splitlines()
    assert lines[1:] == [f"home,{report['days'][0]['day']},1,1,1,12.5"]
