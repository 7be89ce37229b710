"""What `show` and its procedures log, and who is in the control group."""

import json
import logging
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from openslopeone import ConfigError, InputError
from openslopeone.history import erase
from tests.support.databases import ids
from tests.support.faults import call_build, holding, site_engine
from tests.support.servers import connect
from tests.support.ways import called, shown, warm
from tests.tracking.shop import LISTS, shop

LOGGED = "SELECT id, list, user_id, visitor, items, comparison, control, built_at FROM oso_shown"


def ways(db, oso):
    """Functions from a request for the home list to its id and its group."""

    def by_python(**request):
        listed = oso.show("home", **request)
        return listed.id, listed.control

    def by_procedure(**request):
        *_, row_id, control = called(db, "home", **request)[0]
        return row_id, bool(control)

    return [by_python, by_procedure][: 1 + (db.kind != "sqlite")]


def test_each_named_list_is_one_row_and_other_lists_write_nothing(db):
    oso = shop(db, LISTS | {"home": {"kind": "user", "limit": 3, "offset": 2}}, guest_id="0")
    oso.get_recommended_items_by_user(7), oso.get_trending_items(), oso.export("a.csv", list="home")
    assert db.sql(LOGGED) == []
    ((built_at,),) = db.sql("SELECT built_at FROM oso_model")
    for show in ways(db, oso):
        for user, stored in ((7, 7), (0, None)):
            row_id, control = show(user_id=user, visitor="ü'1")
            *row, items, comparison, group, model = db.sql(LOGGED)[-1]
            assert row == [row_id, "home", stored, "ü'1"]
            assert json.loads(items) == ids(oso.get_recommended_items_by_user(user, 3, offset=2))
            assert (comparison, group, model, control) == (None, None, built_at, False)
    assert len(db.sql(LOGGED)) == 2 * len(ways(db, oso))
    with pytest.raises(InputError):
        oso.show("page")
    assert oso.show("home", limit=0).id == len(db.sql(LOGGED)) == 2 * len(ways(db, oso)) + 1


def test_the_control_group_gets_trending_items_under_the_same_rules(db):
    rules = {"limit": 4, "exclude": "soap", "pin": "odd3"}
    kinds = ("user", "item", "basket", "again", "viewed", "trending")
    lists = {kind: {"kind": kind, "fallback": "no"} | rules for kind in kinds}
    oso = shop(db, lists, control="99.9%")
    trending = ids(oso.get_trending_items(user_id=7, exclude=["soap", "odd3"]))
    page, never, *rest = trending
    oso.set_pair(page, never, "never")
    for kind in kinds:
        request = {"item_ids": [page]} if kind == "basket" else {"item_id": page}
        listed = shown(db, oso, kind, user_id=7, **request)
        others = rest if kind in ("item", "basket") else [never, *rest]
        assert (listed.control, ids(listed)) == (True, ["odd3", *others[:3]])
    assert not shown(db, oso, "item", item_id=page).control  # nobody is in no group


def test_a_person_stays_in_one_group_in_every_language_and_across_signing_in(db):
    oso = warm(shop(db, control="50%"))
    first, *_, last = *ways(db, oso), ways(db, db.open())[0]
    groups = []
    for number in range(24):
        one, other = (ways(db, oso)[-1], first) if number % 2 else (last, ways(db, oso)[-1])
        user, phone, desk = 1000 + number, f"phone{number}", f"desk{number}"
        start = [{"visitor": phone}, {"user_id": user}, {"user_id": user, "visitor": phone}]
        groups.append(one(**start[number % 3])[1])
        oso.sign_in(phone, user)
        other(visitor=desk)  # nothing can tell yet whose this browser is
        oso.sign_in(desk, user)
        later = {"user_id": user, "visitor": desk}, {"visitor": desk}, *start
        assert [other(**request)[1] for request in later] == [groups[-1]] * 5
    assert 5 < sum(groups) < 19


def test_python_and_the_procedure_draw_the_same_lots(server_db):
    oso = shop(server_db, control="30%")
    people = [{"visitor": f"é{n}"} if n % 2 else {"user_id": n} for n in range(120)]
    drawn = []
    for show in ways(server_db, oso):
        server_db.sql("DELETE FROM oso_shown")
        drawn.append([show(**person)[1] for person in people])
    assert drawn[0] == drawn[1]
    assert 22 < sum(drawn[0]) < 50


def test_a_change_of_the_share_starts_a_new_comparison(sqlite_db, caplog):
    oso = warm(shop(sqlite_db, control="50%"))
    before = [oso.show("home", user).control for user in range(60)]
    with caplog.at_level(logging.INFO):
        sqlite_db.open(keep="30d").migrate()
    assert "Still recorded: control = 50%" in caplog.text
    assert oso.report().lift.people == 60
    sqlite_db.open(control=0.49).migrate()
    assert oso.report().lift.people == 0
    after = [oso.show("home", user).control for user in range(60)]
    assert sum(a != b for a, b in zip(before, after, strict=True)) > 15
    assert "not those recorded" in oso.report().notes[0]
    sqlite_db.open(control="none").migrate()
    assert not any(oso.show("home", user).control for user in range(20))
    assert oso.report().lift is None


@pytest.mark.parametrize(
    "given",
    [{"control": "10"}, {"control": "100%"}, {"control": "nan"}, {"keep": 90}, {"window": "0d"}],
)
def test_an_ambiguous_setting_is_refused(sqlite_db, given):
    with pytest.raises(ConfigError, match=f"`{next(iter(given))}`.* must be a"):
        sqlite_db.open(**given)


def test_an_account_that_may_only_read_still_gets_its_lists(server_db, caplog):
    oso = shop(server_db, control="50%")
    expected, url = oso.show("home", 7), server_db.account("SELECT, EXECUTE")
    reader = server_db.open(url)
    for _ in range(5):
        listed = reader.show("home", 7)
        assert (listed, listed.id, listed.control) == (expected, None, expected.control)
    assert reader.unlogged_lists == 5
    assert caplog.text.count("could not be logged") == 3
    with connect(url) as connection:
        cursor = connection.connection.cursor()
        cursor.execute("""CALL oso_show_home('{"user_id": 7}')""")
        assert [(row[0], row[4]) for row in cursor] == [(item, None) for item in ids(expected)]
        cursor.execute("SHOW WARNINGS")
        assert "not logged: INSERT command denied" in cursor.fetchall()[-1][2]
        cursor.execute("SELECT @oso_unlogged_lists")
        assert cursor.fetchone() == (1,)
    assert len(server_db.sql(LOGGED)) == 1


def test_a_list_comes_back_while_the_log_is_locked_or_missing(db):
    oso = shop(db, control="50%")
    groups = [(None, oso.show("home", 7).control)] * len(ways(db, oso))
    # A dump or a restore locks every table.
    with holding(db, "BEGIN IMMEDIATE" if db.kind == "sqlite" else "LOCK TABLES oso_shown WRITE"):
        assert [show(user_id=7) for show in ways(db, oso)] == groups
    assert all(show(user_id=7)[0] for show in ways(db, oso))
    db.sql("DROP TABLE oso_shown")
    assert [show(user_id=7) for show in ways(db, oso)] == groups
    assert oso.unlogged_lists == 2


def test_a_file_that_may_only_be_read_still_gives_its_lists(sqlite_db):
    expected = shop(sqlite_db).show("home", 7)
    engine = site_engine(
        sqlite_db, creator=lambda: sqlite3.connect(f"file:{sqlite_db.name}?mode=ro", uri=True)
    )
    listed = sqlite_db.open(engine).show("home", 7)
    assert (listed, listed.id) == (expected, None)


def test_phps_false_is_nobody(server_db):
    shop(server_db)
    called(server_db, "home", user_id=False, visitor=False)
    assert server_db.sql("SELECT user_id, visitor FROM oso_shown") == [(None, None)]


def test_a_procedure_leaves_the_callers_last_insert_id_alone(server_db):
    shop(server_db)
    with connect(server_db.url) as connection:
        connection.execute(sa.text("DO LAST_INSERT_ID(4242)"))
        assert connection.execute(sa.text("CALL oso_show_home('{}')")).all()[0].shown_id == 1
        assert connection.scalar(sa.text("SELECT LAST_INSERT_ID()")) == 4242


def test_several_writers_each_get_their_own_row_while_reports_run(db):
    oso = warm(shop(db, control="50%"))

    def visit(number):
        show = ways(db, oso)[-(number % 2)]
        row_id, _ = show(visitor=f"v{number}")
        oso.record(None, "tea", "click", visitor=f"v{number}", shown=row_id)
        return row_id, f"v{number}", number % 40 or oso.report()

    with ThreadPoolExecutor(6) as pool:
        visits = [each[:2] for each in pool.map(visit, range(120))]
    assert sorted(visits) == sorted(db.sql("SELECT id, visitor FROM oso_shown"))
    report = oso.report()
    assert (report.lists["home"].shown, report.lists["home"].clicks, report.lift.people) == (
        120,
    ) * 3


def test_old_rows_go_in_small_batches(db, monkeypatch):
    monkeypatch.setattr(erase, "ROWS_AT_ONCE", 3)
    oso = shop(db, keep="10d")
    cleaners = [oso.refresh, oso.build, lambda: call_build(db.url)][: 2 + (db.kind != "sqlite")]
    for clean in cleaners:
        db.sql("DELETE FROM oso_shown")
        row_ids = [oso.show("home").id for _ in range(10)]
        for row_id, days in zip(row_ids, (30, 20, 11, 11, 11, 9, 11, 9, 1, 0), strict=True):
            db.sql(
                f"UPDATE oso_shown SET shown_at = {time.time() - days * 86400} WHERE id = {row_id}"
            )
        clean()
        assert [row[0] for row in db.sql(LOGGED)] == [row_ids[5], *row_ids[7:]]


def test_forgetting_covers_the_shown_lists(db):
    oso = shop(db)
    oso.show("home", visitor="phone"), oso.show("home", visitor="desk")
    oso.sign_in("phone", 7)
    oso.show("home", 7, visitor="desk"), oso.show("home", 7)
    oso.show("home", 8, visitor="desk"), oso.show("home", visitor="other")
    assert oso.forget_user(7).shown_lists == 4
    assert oso.forget_user(None, visitor="other").shown_lists == 1
    assert db.sql("SELECT user_id, visitor FROM oso_shown") == [(8, "desk")]
