"""Accounts, passwords, and one OpenSlopeOne shared by threads and processes."""

import logging
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from openslopeone import BuildError, ConfigError, DatabaseError, OpenSlopeOne
from openslopeone.cli import main
from tests.support.faults import (
    PATIENCE,
    RATINGS,
    call_build,
    disconnect,
    leftovers,
    recount,
    site_engine,
)
from tests.support.servers import connect

TABLE_RIGHTS = "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER"
ROUTINE_RIGHTS = "CREATE ROUTINE, ALTER ROUTINE, EXECUTE"


def read_everything(oso):
    assert oso.get_recommended_items_by_user(1)
    assert oso.get_recommended_items_by_id(1, method="weighted")
    assert oso.get_recommended_items_by_ratings({1: 5})
    assert oso.predict(1, 2).rating
    assert oso.explain(1, 2).source
    assert oso.status().ratings
    assert oso.export("lists.csv")


def do_everything(db, oso, builder="python"):
    oso.migrate()
    oso.import_ratings(RATINGS)
    oso.set_item(1, title="One", categories=["first"])
    oso.build(builder)
    oso.rate(1, 50, 4)
    oso.unrate(*RATINGS[0][:2])
    assert oso.refresh().users == 2
    oso.forget_user(2)
    assert oso.export(table="oso_lists")
    read_everything(oso)
    assert (db.pairs(), leftovers(db)) == (recount(db), [])


def test_the_documented_grants_are_enough(server_db):
    db, url = server_db, server_db.account(f"{TABLE_RIGHTS}, {ROUTINE_RIGHTS}")
    db.keyless("CREATE TABLE oso_user_ratings (user_id INT, item_id INT, rating INT) ENGINE=MyISAM")
    do_everything(db, db.open(url), "procedure")
    retyped = db.open(url, item_ids="text")
    retyped.migrate()  # which alters tables and replaces procedures
    retyped.build()
    call_build(url)
    assert db.pairs() == recount(db)

    read_everything(db.open(db.account("SELECT")))
    with connect(db.account("SELECT, EXECUTE")) as reader:
        assert reader.exec_driver_sql("CALL oso_recommend_by_user(1, 5)").all()


def test_only_the_procedures_need_the_routine_grants(server_db, caplog):
    caplog.set_level(logging.WARNING, "openslopeone")
    oso = server_db.open(server_db.account(TABLE_RIGHTS))
    do_everything(server_db, oso)
    assert "needs CREATE ROUTINE" in caplog.text
    with pytest.raises(BuildError, match="CREATE ROUTINE"):
        oso.build("procedure")
    with pytest.raises(DatabaseError, match="Grant the account"):
        server_db.open(server_db.account("SELECT")).rate(1, 1, 1)


def test_the_python_builder_works_with_a_statement_binary_log(server_db):
    logged = {"init_command": "SET SESSION binlog_format = 'STATEMENT'"}
    oso = server_db.open(sa.make_url(server_db.url).update_query_dict(logged))
    do_everything(server_db, oso)
    if server_db.sql("SELECT @@log_bin") == [(1,)]:
        with pytest.raises(DatabaseError, match="the Python builder does not"):
            oso.build("procedure")


def test_threads_share_one_engine(db):
    oso = db.built(RATINGS)

    def visit(user):
        for item in range(3):
            oso.rate(user, item, 1 + (user + item) % 5)
            listed = {found.item_id for found in oso.get_recommended_items_by_user(user)}
            assert listed == set(range(item + 1, 8))

    with ThreadPoolExecutor(20) as pool:  # more than the pool has connections
        for done in [pool.submit(oso.build), *(pool.submit(visit, u) for u in range(100, 120))]:
            done.result()
    oso.refresh()
    assert len(db.ratings()) == len(RATINGS) + 60
    assert db.pairs() == recount(db)


def test_threads_migrate_different_databases():
    engines = [OpenSlopeOne(f"sqlite:///{number}.db") for number in range(4)]

    def migrate(oso):
        with oso:
            oso.migrate()
            return oso.status().schema_version

    with ThreadPoolExecutor(len(engines)) as pool:
        assert all(pool.map(migrate, engines))


# A process of its own, as a pre-fork server is: a child of pytest would inherit every fixture.
PRE_FORK = """
import os, signal, sys, traceback
from openslopeone import BuildError, OpenSlopeOne

oso = OpenSlopeOne(sys.argv[1])
exec(sys.argv[3])
listed = oso.get_recommended_items_by_user(1)
(from_child, to_parent), (from_parent, to_child) = os.pipe(), os.pipe()
if os.fork() == 0:
    signal.alarm(int(sys.argv[2]))
    try:
        for _ in range(20):
            assert oso.get_recommended_items_by_user(1) == listed
        oso.rate(100, 1, 5)
        os.write(to_parent, b".")
        os.read(from_parent, 1)
        oso.rate(100, 2, 4)
        oso.forget_user(0)
        try:
            if sys.argv[3]:
                oso.refresh()
        except BuildError as error:
            print(error, flush=True)
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
os.close(to_parent)
for _ in range(20):
    assert oso.get_recommended_items_by_user(1) == listed
os.read(from_child, 1)
oso.close()  # the child must not depend on anything that the parent holds
os.write(to_child, b".")
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def run_forked(db, first_step):
    with OpenSlopeOne(db.url) as oso:
        oso.import_ratings(RATINGS)
        oso.build()
    command = [sys.executable, "-c", PRE_FORK, db.url, str(PATIENCE), first_step]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert db.ratings() == [*(row for row in RATINGS if row[0] != 0), (100, 1, 5), (100, 2, 4)]
    return result.stdout


def test_a_forked_child_reads_writes_and_forgets(db):
    assert run_forked(db, "") == ""
    assert not db.sql("SELECT 1 FROM oso_built_ratings WHERE user_id = 0")


def test_the_child_of_a_process_that_built_refuses_what_would_hang(db):
    assert "forked from one that had used Polars" in run_forked(db, "oso.build()")
    db.open().refresh()
    assert db.pairs() == recount(db)


def test_a_callers_engine_may_have_lost_its_idle_connection(server_db):
    listed = server_db.built(RATINGS).get_recommended_items_by_user(1)
    engine = site_engine(server_db)
    with engine.connect() as connection:
        thread = connection.scalar(sa.text("SELECT CONNECTION_ID()"))
    disconnect(server_db, thread)
    assert server_db.open(engine).get_recommended_items_by_user(1) == listed


def test_idle_connections_may_be_dropped(server_db):
    db, url = server_db, server_db.account(TABLE_RIGHTS)
    oso = db.built(RATINGS, url=url)
    for work in (
        lambda: oso.get_recommended_items_by_user(1),
        lambda: oso.rate(1, 50, 3),
        lambda: oso.import_ratings([(2, 50, 1)]),
        oso.refresh,
        oso.build,
    ):
        oso.status()
        idle = "SELECT id FROM information_schema.processlist WHERE user = :user"
        for (thread,) in db.sql(idle, {"user": sa.make_url(url).username}):
            disconnect(db, thread)
        work()
    assert db.pairs() == recount(db)


def test_an_event_is_recorded_once_on_a_connection_that_was_only_just_dropped(server_db):
    db, url = server_db, server_db.account(TABLE_RIGHTS)
    oso = db.built(RATINGS, url=url, values="events")
    idle = "SELECT id FROM information_schema.processlist WHERE user = :user"
    for item in (50, 51, 52):
        for (thread,) in db.sql(idle, {"user": sa.make_url(url).username}):
            disconnect(db, thread)
        oso.record(1, item)
    assert db.sql("SELECT item_id FROM oso_events WHERE item_id >= 50") == [(50,), (51,), (52,)]


def test_a_callers_engine_is_left_as_it_was(db):
    url = sa.make_url(db.url)
    if db.kind == "mariadb":
        url = url.set(drivername="mariadb+pymysql")
    engine = sa.create_engine(url, pool_size=1)
    db.cleanup.callback(engine.dispose)
    session = "SELECT @@autocommit, @@sql_mode, @@lock_wait_timeout, @@wait_timeout"
    if db.kind == "sqlite":
        session = "PRAGMA legacy_alter_table"

    def describe():
        with engine.connect() as connection:
            return connection.get_isolation_level(), connection.exec_driver_sql(session).one()

    found, pool = describe(), engine.pool
    with OpenSlopeOne(engine) as oso:
        do_everything(db, oso, "python" if db.kind == "sqlite" else "procedure")
        oso.rate(1, 1, 1)
    assert (describe(), engine.pool, pool.checkedout()) == (found, pool, 0)
    with engine.connect() as connection:
        connection.exec_driver_sql("DELETE FROM oso_user_ratings")
        connection.rollback()
    assert db.ratings()


@pytest.mark.parametrize("password", ["pässwörd-密码-xyzzy", "p@ss:w/rd%40#@xyzzy"])
def test_any_password_works_and_is_never_shown(server_db, password, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "openslopeone")
    db, url = server_db, sa.make_url(server_db.account(TABLE_RIGHTS, password))
    bare = url._replace(password=None)
    oso = db.built(RATINGS, url=url)
    Path("config.ini").write_text(f'[database]\nurl = {bare}\npassword = "{password}"\n', "utf-8")
    shown = [repr(oso), repr(oso.settings), repr(db.open(bare, password=password).status())]
    result = CliRunner().invoke(main, ["status"])
    assert result.exit_code == 0

    raw = str(url).replace("***", f"@{password}")
    for wrong in (url.set(password=f"{password}!"), url.set(database="absent"), raw):
        with pytest.raises(ConfigError if wrong is raw else DatabaseError) as caught:
            db.open(wrong).status()
        shown += traceback.format_exception(caught.value)
    assert "xyzzy" not in "".join([*shown, result.output, caplog.text])
