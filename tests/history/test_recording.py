"""Recording single events, for users, visitors and guests."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from openslopeone import ConfigError, InputError
from openslopeone.inputs import parse_moment
from tests.history.logs import SITE_COLUMNS, create_site_table, insert, ratings_of
from tests.support.faults import site_engine
from tests.support.generated import START

VISIT = ("user_id", "visitor", "item_id", "happened_at")


@pytest.fixture
def shop(db):
    oso = db.open(values="events", guest_id=0)
    oso.migrate()
    return oso


def test_an_event_is_stored_as_it_was_given(db, shop):
    shop.record(7, 10, "Add To Cart", 2, 31, 100.25, visitor="c-é", amount=4.5, event_id=9)
    columns = "user_id, item_id, kind, quantity, basket, happened_at, visitor, amount, event_id"
    assert db.sql(f"SELECT {columns} FROM oso_events") == [
        (7, 10, "Add To Cart", 2, "31", 100.25, "c-é", 4.5, "9")
    ]


def test_an_insert_by_sql_needs_only_its_ids(db, shop):
    db.sql("INSERT INTO oso_events (user_id, item_id) VALUES (7, 10)")
    [(*rated, at)] = db.history()
    assert rated == [7, 10, 1]
    assert at > START


def test_an_event_id_is_stored_once_and_compared_exactly(db, shop):
    for item, name in enumerate(["a", "a", "A", "a ", None, None, 0, "0"]):
        shop.record(1, item, event_id=name)
    with site_engine(db).begin() as connection:
        for item, name in enumerate(["a", "b", "b"], 10):
            shop.record(1, item, event_id=name, connection=connection)
    assert list(ratings_of(db, 1)) == [0, 2, 3, 4, 5, 6, 11]


def test_guests_are_logged_but_are_no_user(db, shop):
    for guest in (None, "", 0, "0"):
        shop.record(guest, 10, basket=7, visitor="")
    assert db.sql("SELECT user_id, visitor, basket FROM oso_events") == [(None, None, "7")] * 4
    assert db.history() == []


def test_a_guest_gets_what_is_trending_and_nothing_to_buy_again(shop):
    for user, item in [(None, 5), (1, 5), (1, 6), (2, 6)]:
        shop.record(user, item, basket=user or 9)
    shop.build()
    for _ in range(30):  # enough to be answered from kept rows too
        assert shop.get_recommended_items_by_user(None) == shop.get_trending_items() != []
    assert shop.get_items_to_buy_again(None) == []


@pytest.mark.parametrize("table", ["oso_events", "actions"])
def test_each_sign_in_on_a_shared_computer_takes_what_came_before_it(db, table):
    create_site_table(db)
    oso = db.open(guest_id=0, **SITE_COLUMNS)
    oso.migrate()
    insert(
        db, [(None, "c-1", 10, START), (0, "c-1", 11, None), (3, "c-1", 12, START)], table, VISIT
    )
    insert(db, [(None, "C-1", 13, START)], table, VISIT)
    assert oso.sign_in("c-1", 1) == 2 * (table == "oso_events")
    [(signed_in_at,)] = db.sql("SELECT signed_in_at FROM oso_sign_ins")
    insert(db, [(None, "c-1", 14, signed_in_at + 1e-5)], table, VISIT)
    assert list(ratings_of(db, 1)) == [10, 11]

    oso.sign_in("c-1", 2)
    oso.import_ratings([{"user": None, "visitor": "c-1", "item": 15, "time": START}])
    assert [row[:2] for row in db.history()] == [(1, 10), (1, 11), (1, 15), (2, 14), (3, 12)]
    with pytest.raises(InputError, match="cannot sign in as the `guest_id`"):
        oso.sign_in("c-1", 0)


def test_plays_recorded_at_once_by_many_threads_all_count(db):
    oso = db.open(values="plays")
    oso.migrate()
    oso.rate(1, 0, 50)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda turn: oso.record(1, turn % 2, "play", 2), range(24)))
    assert ratings_of(db, 1) == {0: 74, 1: 24}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"kind": ""}, "`kind` must be text"),
        ({"kind": 5}, "`kind` must be text"),
        ({"quantity": "many"}, "The quantity 'many' is not a finite number"),
        ({"amount": float("nan")}, "The amount nan is not a finite number"),
        ({"at": 1.8e12}, "`at` must be a datetime or seconds"),
        ({"at": 10**400}, "`at` must be a datetime or seconds"),
        ({"at": "yesterday"}, "`at` must be a datetime or seconds"),
        ({"basket": 1.5}, "The basket id must be"),
        ({"visitor": "c" * 256}, "The visitor id must be"),
        ({"event_id": ""}, "The event id must be"),
    ],
)
def test_a_bad_event_stores_nothing(sqlite_db, arguments, cause):
    oso = sqlite_db.open(values="events")
    oso.migrate()
    with pytest.raises(InputError, match=cause):
        oso.record(1, 10, **arguments)
    assert sqlite_db.sql("SELECT * FROM oso_events") == sqlite_db.ratings() == []


def test_a_database_of_stars_takes_no_events(sqlite_db):
    with pytest.raises(ConfigError, match="holds ratings, so use `rate`"):
        sqlite_db.built("1: 10=4").record(1, 10)


def test_eight_digits_are_a_date():
    assert parse_moment("20240131") == datetime(2024, 1, 31)
    assert parse_moment("1700000000") == 1_700_000_000
