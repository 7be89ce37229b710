"""A write that is given the caller's connection stands or falls with the caller's transaction."""

from contextlib import nullcontext

import pytest
import sqlalchemy as sa
from sqlalchemy.orm import Session

from openslopeone import ConfigError, DatabaseError, DatabaseUnavailableError, InputError
from tests.support.databases import new_database
from tests.support.faults import RATINGS, before, disconnect, site_engine

ORDER = sa.text("INSERT INTO orders VALUES (1)")


@pytest.fixture
def shop(db):
    """A database of events, which has the site's orders too."""
    db.sql("CREATE TABLE orders (id INT PRIMARY KEY)")
    return db.built([row[:2] for row in RATINGS], values="events")


def stored(db):
    """How many rows the order and its event have."""
    tables = ("orders", "oso_events WHERE user_id = 100")
    return [len(db.sql(f"SELECT 1 FROM {table}")) for table in tables]


@pytest.mark.parametrize("through", ["connection", "session"])
def test_an_event_is_committed_or_rolled_back_with_the_order(db, shop, through):
    engine = site_engine(db)
    for ending, rows in (("rollback", 0), ("commit", 1)):
        with engine.connect() if through == "connection" else Session(engine) as theirs:
            connection = theirs if through == "connection" else theirs.connection()
            shop.record(100, 1, connection=connection)  # first, when nothing has begun
            theirs.execute(ORDER)
            assert stored(db) == [0, 0]
            getattr(theirs, ending)()
        assert stored(db) == [rows] * 2


def test_every_write_of_one_user_can_be_rolled_back(db):
    oso = db.built(RATINGS)
    with site_engine(db).connect() as connection:
        oso.rate(100, 1, 5, connection=connection)
        oso.unrate(*RATINGS[0][:2], connection=connection)
        oso.dismiss(1, 1, connection=connection)
        theirs = connection.execute(sa.text("SELECT user_id, item_id FROM oso_user_ratings")).all()
        assert sorted(theirs) == [*(row[:2] for row in RATINGS[1:]), (100, 1)]
        connection.rollback()
    assert (db.ratings(), db.sql("SELECT 1 FROM oso_dismissals")) == (RATINGS, [])


def test_a_connection_in_autocommit_stores_at_once_unless_it_has_begun(db, shop):
    with site_engine(db, isolation_level="AUTOCOMMIT").connect() as connection:
        connection.exec_driver_sql("BEGIN")
        shop.record(100, 1, connection=connection)
        connection.exec_driver_sql("ROLLBACK")
        assert stored(db) == [0, 0]
        shop.record(100, 1, connection=connection)
        assert stored(db) == [0, 1]


def test_a_write_that_fails_halfway_leaves_the_order_and_nothing_of_ours(db, shop):
    shop.rate(*RATINGS[0][:2])
    db.sql("DROP TABLE oso_events")
    with site_engine(db).begin() as connection:
        connection.execute(ORDER)
        with pytest.raises(DatabaseError, match="oso_events"):
            shop.unrate(*RATINGS[0][:2], connection=connection)
    assert (db.sql("SELECT * FROM orders"), len(db.ratings())) == ([(1,)], 1)


def test_an_open_order_neither_holds_up_a_build_nor_fails_after_it(server_db):
    oso = server_db.built(RATINGS, lock_timeout=0)
    with site_engine(server_db).begin() as connection:
        oso.rate(100, 1, 5, connection=connection)
        oso.build()
        oso.rate(100, 2, 4, connection=connection)
    assert server_db.ratings() == [*RATINGS, (100, 1, 5), (100, 2, 4)]


def test_a_lost_connection_is_reported_and_not_replaced(server_db):
    oso = server_db.built(RATINGS)
    with site_engine(server_db).connect() as connection:
        disconnect(server_db, connection.scalar(sa.text("SELECT CONNECTION_ID()")))
        for _ in range(2):
            with pytest.raises(DatabaseUnavailableError, match="Cannot reach"):
                oso.rate(100, 1, 5, connection=connection)
    assert server_db.ratings() == RATINGS


@pytest.mark.parametrize("event_id", [None, "line-1"])
def test_an_event_is_not_repeated_when_the_answer_to_its_insert_is_lost(server_db, event_id):
    oso = server_db.built([row[:2] for row in RATINGS], values="events")

    def store_and_vanish(cursor):
        insert = "INSERT INTO oso_events (user_id, item_id, event_id) VALUES (100, 1, %s)"
        cursor.execute(insert, [event_id])
        disconnect(server_db, cursor.connection.thread_id())

    outcome = pytest.raises(DatabaseUnavailableError, match="Cannot reach")
    with before(oso, "INSERT", store_and_vanish), nullcontext() if event_id else outcome:
        oso.record(100, 1, event_id=event_id)
    assert server_db.sql("SELECT COUNT(*) FROM oso_events WHERE user_id = 100") == [(1,)]


def test_a_connection_that_leads_elsewhere_is_refused(db, servers, tmp_path):
    oso = db.built(RATINGS)
    for kind in (db.kind, "mariadb" if db.kind == "sqlite" else "sqlite"):
        with new_database(kind, servers(kind), tmp_path) as other:
            other.open().migrate()
            with (
                site_engine(other).begin() as connection,
                pytest.raises(ConfigError, match="another database or driver"),
            ):
                oso.rate(100, 1, 5, connection=connection)
            assert other.ratings() == []
    for wrong in (site_engine(db), Session(), connection):  # which is closed by now
        with pytest.raises(InputError, match=r"open SQLAlchemy Connection.*session.connection"):
            oso.rate(100, 1, 5, connection=wrong)
