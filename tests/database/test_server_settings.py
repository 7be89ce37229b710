"""What a site's server may be like: limited, paused, crowded or old."""

import os
import signal
from contextlib import contextmanager, suppress

import pytest
import sqlalchemy as sa

from openslopeone import ConfigError, DatabaseUnavailableError
from openslopeone.database.bulk import writers
from tests.support.databases import new_database
from tests.support.faults import (
    PATIENCE,
    RATINGS,
    before,
    call_build,
    disconnect,
    holding,
    in_background,
    intercepted,
    local_or_skip,
    model,
    recount,
    site_engine,
    wait_until,
)

READS_RATINGS = r"(?s)SELECT.*GROUP_CONCAT"


@contextmanager
def globally(db, setting, value):
    """For the connections that are made during the block."""
    with holding(db) as administrator:
        administrator.exec_driver_sql(f"SET GLOBAL {setting} = {value}")
        try:
            yield
        finally:
            administrator.exec_driver_sql(f"SET GLOBAL {setting} = DEFAULT")


def test_a_limit_on_rows_cuts_nothing_short(private_db):
    db = private_db

    def answers(oso):
        return oso.explain(1, 2, "weighted"), oso.export("lists.csv"), oso.status().users

    right = answers(db.built(RATINGS)), model(db)
    assert len(right[0][0].reasons) > 2
    with globally(db, "sql_select_limit", 2), globally(db, "max_join_size", 10_000):
        engine = site_engine(db, pool_size=1)
        for oso, builder in ((db.open(), "python"), (db.open(engine), "procedure")):
            oso.migrate()
            oso.build(builder)
            assert (answers(oso), model(db)) == right
        call_build(db.url)
        assert db.pairs() == recount(db)
        with engine.connect() as theirs:
            assert theirs.exec_driver_sql("SELECT @@sql_select_limit").scalar() == 2


def test_a_short_sort_length_confuses_no_ids(private_db):
    db, ids = private_db, ["x" * 70 + "a", "x" * 70 + "b"]
    db.sql("CREATE TABLE log (id INT PRIMARY KEY, user_id INT, item_id VARCHAR(99), n INT)")
    db.sql(f"INSERT INTO log VALUES {', '.join(str((n, 1, ids[n % 2], 1)) for n in range(6))}")
    with globally(db, "max_sort_length", 64):
        oso = db.open(table="log", values="plays", value_column="n")
        oso.migrate()
        assert oso.build().ratings == 2
        built = db.pairs()
        with holding(db) as connection:
            connection.exec_driver_sql("CALL oso_build()")
        assert db.sql("SELECT SUM(times) FROM oso_built_ratings") == [(2,)]
        assert db.pairs() == built


def test_a_limit_on_time_does_not_stop_a_build(private_db):
    db, slow = private_db, "SELECT 1 FROM oso_settings WHERE SLEEP(1.2) = 0"
    db.open().import_ratings(RATINGS)
    limit = ("max_execution_time", 1000) if db.kind == "mysql" else ("max_statement_time", 1)

    def take_long(cursor):
        assert cursor.connection.cursor().execute(slow) == 1

    with globally(db, *limit):
        with holding(db) as other, pytest.raises(sa.exc.DBAPIError, match="time exceeded"):
            other.exec_driver_sql(slow)
        oso = db.open()
        with before(oso, READS_RATINGS, take_long):
            oso.build()
    assert db.pairs() == recount(db)


def test_too_many_connections_names_the_remedy(server_db):
    url = server_db.account("ALL")
    server_db.open().import_ratings(RATINGS)
    server_db.sql(f"ALTER USER {sa.make_url(url).username} WITH MAX_USER_CONNECTIONS 1")
    with pytest.raises(DatabaseUnavailableError, match=r"max_user_connections.*`connections`"):
        server_db.open(url).build()


@pytest.mark.parametrize("borrowed", [False, True], ids=["url", "engine"])
def test_a_paused_server_fails_a_call_instead_of_hanging_it(server, private_db, borrowed):
    listed = private_db.built(RATINGS).get_recommended_items_by_user(1)
    oso = private_db.open(site_engine(private_db) if borrowed else None, read_timeout=1)

    def ask():
        with suppress(DatabaseUnavailableError):  # a busy machine may take over a second too
            return oso.get_recommended_items_by_user(1)

    assert wait_until(ask) == listed
    server.process.send_signal(signal.SIGSTOP)
    os.waitpid(server.process.pid, os.WUNTRACED)
    with in_background(oso.get_recommended_items_by_user, 1) as call:
        try:
            with pytest.raises(DatabaseUnavailableError, match=r"timed out.*`read_timeout`"):
                call.result(PATIENCE)
        finally:
            server.process.send_signal(signal.SIGCONT)
    assert wait_until(ask) == listed


def test_only_short_calls_have_a_timeout(server_db):
    oso, timeouts = server_db.built(RATINGS), set()
    with intercepted(oso, lambda cursor, _: timeouts.add(cursor.connection._sock.gettimeout())):
        oso.get_recommended_items_by_user(1)
    assert timeouts == {10}

    def look(cursor):
        cursor.connection.query("DO 0")
        assert cursor.connection._sock.gettimeout() is None

    with before(oso, READS_RATINGS, look):
        oso.build()


def test_a_quote_stays_in_its_id_when_backslashes_mean_nothing(server_db):
    odd = ["o'neil", "back\\", "') OR 1 = 1 -- "]
    rows = [(user, item, 5) for user in range(3) for item in ("plain", *odd)]
    server_db.built(rows)
    mode = {"sql_mode": "NO_BACKSLASH_ESCAPES"}
    oso = server_db.open(site_engine(server_db, connect_args=mode))
    for option, wanted in (("exclude", ["plain"]), ("only", odd)):
        listed = oso.get_recommended_items_by_user(99, **{option: odd})
        assert sorted(found.item_id for found in listed) == sorted(wanted)
        assert oso.export("lists.csv", by="item", **{option: odd}) == 3 * len(wanted)


def test_batches_behind_a_lost_connection_do_not_hide_the_cause(server_db):
    oso = server_db.open()
    database = oso._store.database

    def write_batches():
        with database.session() as connection, writers(database, connection, 1) as send:
            for _ in range(3):
                send(["DO 1"])

    def cut(cursor):
        disconnect(server_db, cursor.connection.thread_id())

    for _ in range(10):  # the order in which the batches report is a matter of chance
        with (
            before(oso, "DO 1", cut),
            pytest.raises(DatabaseUnavailableError, match=r"MySQL server|killed"),
        ):
            write_batches()


def test_an_old_server_is_refused_before_anything_is_changed(tmp_path):
    with (
        local_or_skip("mysql", release="mysql-5.7") as server,
        new_database("mysql", server.url, tmp_path) as db,
    ):
        oso = db.open()
        for work in (oso.migrate, oso.build, lambda: oso.import_ratings(RATINGS)):
            with pytest.raises(ConfigError, match=r"MySQL 5\.7\.\d+ is too old.*8\.0\.23 or later"):
                work()
        assert db.tables() == []
