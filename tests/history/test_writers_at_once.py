"""Events that are recorded beside other writers are neither lost nor invented, and do not wait."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from tests.history.logs import as_dicts, ratings_of
from tests.support.databases import new_database
from tests.support.faults import PATIENCE, before, in_background, intercepted, wait_until
from tests.support.generated import START, journeys

THREADS, ORDERS = 12, 12
PAST = [(user, item, "purchase", 1, at) for user, item, _, at in journeys(1, users=40)]
READ = sa.text("SELECT COUNT(*) FROM oso_events")


@pytest.fixture(params=["mysql", "mariadb", "mariadb with snapshot isolation"])
def db(request, servers, tmp_path):
    """Every connection to it, the site's and ours, has these settings."""
    kind = request.param.split()[0]
    settings = "SET innodb_lock_wait_timeout = 20"
    if kind == "mariadb":
        settings += f", innodb_snapshot_isolation = {'snapshot' in request.param}"
    server = servers(kind).update_query_dict({"init_command": settings})
    with new_database(kind, server, tmp_path) as made:
        made.sql("CREATE TABLE orders (id INT PRIMARY KEY)")
        yield made


@pytest.fixture
def shop(db):
    oso = db.open()
    oso.import_ratings(as_dicts(PAST))
    return oso


@contextmanager
def ordering(db, number):
    """The site's own transaction. It reads first, so its snapshot is older than what follows."""
    engine = sa.create_engine(db.url, poolclass=sa.NullPool)
    with engine.begin() as connection:
        connection.execute(READ)
        connection.execute(sa.text(f"INSERT INTO orders VALUES ({number})"))
        yield connection


def wait_for_a_row_lock(db):
    wait_until(
        lambda: db.sql(
            "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() "
            "AND (info LIKE 'UPDATE oso_events%' OR info LIKE 'DELETE FROM oso_events%') "
            "AND time >= 1"
        )
    )


def test_twelve_threads_beside_an_import_a_build_and_forgetting(db, shop):
    done, forgotten = threading.Event(), range(30, 40)
    imported = [(user, item, "cart", 1, START + user) for user in range(20) for item in range(40)]
    for number in range(THREADS):
        shop.record(0, 1, "share", event_id=f"retried {number}")

    def order(thread):
        chance, kept = random.Random(thread), []
        for number in range(thread * ORDERS, (thread + 1) * ORDERS):
            with ordering(db, number) as connection:
                lines = []
                for line in range(3):
                    user, item = chance.randrange(4), chance.randrange(4)
                    kind = chance.choice(["view", "purchase", "return"])
                    is_visitor = chance.random() < 0.3
                    person = {"user_id": None, "visitor": f"c-{user}"} if is_visitor else {}
                    event = {"user_id": user, "item_id": item, "kind": kind} | person
                    name = chance.choice([None, f"{number}/{line}"])
                    for _ in range(1 + bool(name)):
                        shop.record(**event, event_id=name, connection=connection)
                    retried = f"retried {chance.randrange(THREADS)}"
                    shop.record(0, 1, "share", event_id=retried, connection=connection)
                    lines.append((user, item, kind))
                if number % 5:
                    kept += lines
                else:
                    connection.rollback()
        return kept

    def sign_in():
        while not done.wait(0.01):
            for user in range(4):
                shop.sign_in(f"c-{user}", user)

    with ThreadPoolExecutor(THREADS + 4) as pool:
        others = [
            pool.submit(shop.import_ratings, as_dicts(imported)),
            pool.submit(lambda: shop.build(force=True)),
            pool.submit(lambda: [shop.forget_user(user) for user in forgotten]),
            pool.submit(sign_in),
        ]
        try:
            recorded = [line for lines in pool.map(order, range(THREADS)) for line in lines]
        finally:
            done.set()
    for other in others:
        other.result()
    for user in range(4):
        shop.sign_in(f"c-{user}", user)

    expected = recorded + [(0, 1, "share")] * THREADS
    expected += [row[:3] for row in PAST + imported if row[0] not in forgotten]
    assert Counter(db.sql("SELECT user_id, item_id, kind FROM oso_events")) == Counter(expected)
    numbers = [(number,) for number in range(THREADS * ORDERS) if number % 5]
    assert db.sql("SELECT id FROM orders ORDER BY id") == numbers


def test_a_view_from_an_older_snapshot_leaves_a_purchase_as_it_is(db, shop):
    with ordering(db, 1) as connection:
        shop.record(100, 1)
        shop.record(100, 1, "view", connection=connection)
    assert ratings_of(db, 100) == {1: 1}
    assert db.sql("SELECT kind FROM oso_events WHERE user_id = 100 ORDER BY id") == [
        ("purchase",),
        ("view",),
    ]


def test_a_retried_event_never_rolls_back_the_order(db, shop):
    with ordering(db, 1) as first, ordering(db, 2) as second:
        shop.record(100, 1, event_id="line")  # after both snapshots
        for connection in (first, second):
            shop.record(100, 1, event_id="line", connection=connection)
        for connection in (first, second):  # these would go in the gap before the retried id
            shop.record(100, 2, "view", connection=connection)
    assert db.sql("SELECT id FROM orders ORDER BY id") == [(1,), (2,)]
    assert db.sql("SELECT item_id FROM oso_events WHERE user_id = 100 ORDER BY id") == [
        (1,),
        (2,),
        (2,),
    ]


@pytest.mark.parametrize("call", ["sign_in", "forget_user"])
def test_a_call_that_waits_for_an_order_does_not_roll_it_back(db, shop, call):
    user = None if call == "sign_in" else 100
    work = (lambda: shop.sign_in("c-1", 100)) if user is None else lambda: shop.forget_user(100)
    for item in range(20):  # a server ends a deadlock by undoing the smaller transaction
        shop.record(user, item, at=item, visitor="c-1")
    with ThreadPoolExecutor(1) as pool, ordering(db, 1) as connection:
        shop.record(user, 50, at=50, visitor="c-1", connection=connection)
        waiting = pool.submit(work)
        wait_for_a_row_lock(db)
        shop.record(user, 40, at=40, visitor="c-1", connection=connection)
    assert waiting.result()
    assert db.sql("SELECT id FROM orders") == [(1,)]


def test_record_does_not_wait_for_an_import(db, shop):
    line = {"user": 100, "basket": "A", "time": START, "status": "paid"}
    for item in (1, 2):
        shop.record(100, item, basket="A", at=START, event_id=f"A/{item}")
    export = [line | {"item": 1, "quantity": 3}, line | {"item": 2, "quantity": 0}]
    export += [line | {"item": 3, "quantity": 1}]
    site, reached, resume = db.open(), threading.Event(), threading.Event()

    def hold(_cursor):
        reached.set()
        resume.wait(PATIENCE)

    with before(shop, "COMMIT", hold), in_background(shop.import_ratings, export) as importing:
        try:
            assert reached.wait(PATIENCE)
            for item, name in enumerate([None, "A/0", "A/1", "A/1a", "A/3"], 10):
                site.record(100, item, "view", event_id=name)
            with ordering(db, 1) as connection:
                site.record(100, 3, "view", connection=connection)
            assert ratings_of(db, 100) == {1: 1, 2: 1} | dict.fromkeys([3, 10, 11, 13, 14], 0.1)
        finally:
            resume.set()
    assert importing.result().corrected == 2
    assert ratings_of(db, 100) == {1: 1, 3: 1} | dict.fromkeys([10, 11, 13, 14], 0.1)


def test_record_is_one_statement(db, shop):
    shop.record(100, 1)
    sent = []
    with intercepted(shop, lambda _, statement: sent.append(statement.split(" (")[0])):
        shop.record(100, 2, "view", visitor="c-1", amount=2.5, event_id="line")
    assert sent == ["INSERT INTO oso_events"]


def test_nothing_older_than_forgetting_stays(db, shop):
    with ThreadPoolExecutor(2) as pool:
        for user in range(100, 110):
            shop.record(user, 1)
            calls = [pool.submit(shop.forget_user, user), pool.submit(shop.record, user, 1, "view")]
            report, _ = (call.result() for call in calls)
            assert report.events
            assert ratings_of(db, user) in ({}, {1: 0.1})


def test_the_later_of_two_ratings_at_once_wins(db):
    oso = db.open()
    oso.migrate()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda turn: oso.rate(1, turn // 4, 4 - turn % 4, 9 - turn % 4), range(120)))
    assert db.history() == [(1, item, 4, 9) for item in range(30)]
