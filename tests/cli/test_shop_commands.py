"""The shop's lists and single writes from the command line."""

import json
from dataclasses import asdict

import pytest

from tests.support.commands import cli
from tests.support.databases import B
from tests.support.generated import journeys, orders


@pytest.fixture
def shop(sqlite_db, monkeypatch):
    monkeypatch.setenv("OPENSLOPEONE_URL", sqlite_db.url)
    return sqlite_db.built(orders(1), values="events")


def test_each_list_equals_the_python_api(shop):
    for line, listed in {
        "recommend --item tea --user 2": shop.get_recommended_items_by_id("tea", user_id=2),
        "recommend --basket tea --basket ink": shop.get_recommended_items_by_basket(["tea", "ink"]),
        "recommend --again --user 2": shop.get_items_to_buy_again(2),
        "recommend --trending --limit 3": shop.get_trending_items(3),
        "rank --user 2 tea new ink": shop.rank(2, ["tea", "new", "ink"]),
    }.items():
        assert json.loads(cli(f"{line} --format json").stdout) == list(map(asdict, listed)) != []
    for line in ("recommend --again", "recommend --item tea --trending"):
        assert "Usage:" in cli(line, 2).stderr


def test_single_writes(shop, sqlite_db):
    cli("record --user 500 --item tea --quantity 2 --basket 9 --at 2024-06-01T12:00")
    cli("rate --user 500 --item ink --at 5")
    cli("set-item --item tea --title Tea --category a --category b --boost 2")
    assert [(r.item_id, r.title) for r in shop.get_items_to_buy_again(500, category="b")] == [
        ("tea", "Tea")
    ]
    assert [at for user, *_, at in sqlite_db.history() if user == 500] == [5, 1717243200]
    cli("dismiss --user 500 --item ink")
    cli("set-item --item tea --no-available")
    assert "bought nothing that is still available" in cli("recommend --again --user 500").stderr
    cli("dismiss --user 500 --item ink --undo")
    assert len(shop.get_items_to_buy_again(500)) == 1
    cli("forget-user --user 500")
    assert shop.get_items_to_buy_again(500) == []


def test_an_empty_list_says_why(sqlite_db):
    sqlite_db.built(B)
    recommend = f"--db {sqlite_db.url} recommend"
    assert "has rated or dismissed every item" in cli(f"{recommend} --user 1").stderr
    assert "no item is left after --category" in cli(f"{recommend} --user 3 --category x").stderr


def test_build_and_status_show_the_mix_beside_trending(sqlite_db):
    sqlite_db.open().import_ratings(journeys(3, users=900))
    for command in ("build", "status"):
        shown = cli(f"--db {sqlite_db.url} {command}").stdout
        assert "Chosen mix: " in shown
        assert "held-out actions: 0." in shown
        assert "for trending" in shown


def test_a_visitor_is_recorded_listed_signed_in_and_forgotten(shop, sqlite_db, caplog):
    for _ in range(2):
        cli("record --visitor c-1 --item tea --amount 4.5 --event-id line-1")
    stored = "SELECT user_id, amount, event_id FROM oso_events WHERE visitor = 'c-1'"
    assert sqlite_db.sql(stored) == [(None, 4.5, "line-1")]
    listed = shop.get_recommended_items_by_ratings(["tea"])
    for line, expected in {
        "recommend": listed,
        "recommend --again": shop.get_items_to_buy_again(None, visitor="c-1"),
        "recommend --item pot": shop.get_recommended_items_by_id("pot", exclude=["tea"]),
        "rank pen pot": shop.rank(None, ["pen", "pot"], visitor="c-1"),
    }.items():
        shown = json.loads(cli(f"{line} --visitor c-1 --format json").stdout)
        assert shown == list(map(asdict, expected)) != []
    assert "tea" in cli("explain --visitor c-1 --item pot").stdout

    cli("sign-in --visitor c-1 --user 500")
    assert shop.get_recommended_items_by_user(500) == listed
    report = json.loads(cli("forget-user --user 500 --format json").stdout)
    assert (report["events"], report["sign_ins"], sqlite_db.sql(stored)) == (1, 1, [])

    cli("record --visitor c-2 --item tea")
    assert json.loads(cli("forget-user --visitor c-2 --format json").stdout)["events"] == 1
    assert "Nothing was found" in cli("forget-user --visitor c-2").stderr + caplog.text
    assert "Give --user or --visitor" in cli("forget-user", 2).stderr
