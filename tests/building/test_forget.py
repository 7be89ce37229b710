"""A forgotten user is in none of our tables, and the sums are as if they had never been."""

import subprocess
import sys

import pytest

from openslopeone import BuildRunningError, DatabaseError
from openslopeone.building import forget
from openslopeone.schema.runs import locked
from tests.support import reference
from tests.support.databases import B, parse
from tests.support.faults import before, recount

USER = 987654321
ROWS = [*parse(B), (USER, 10, 5), (USER, 20, 1)]


def tables_naming(db, user):
    return [name for name in db.tables() if str(user) in str(db.sql(f"SELECT * FROM {name}"))]


def exported(db, **settings):
    oso = db.built(ROWS, bipolar=True, **settings)
    oso.dismiss(USER, 20)
    for name in ("oso_top", "oso_mail", "oso_dropped"):
        oso.export(table=name)
    oso.export(table="oso_related", by="item")
    db.sql("DROP TABLE oso_dropped")
    assert {"oso_top", "oso_mail"} < set(tables_naming(db, USER))
    return oso


def test_nothing_of_theirs_is_left_and_nothing_heavy_is_loaded(db):
    exported(db)
    db.sql("CREATE TABLE oso_tmp_0123abcd_top (user_id BIGINT PRIMARY KEY)")  # of a killed export
    db.sql(f"INSERT INTO oso_tmp_0123abcd_top VALUES ({USER})")
    others = db.sql(f"SELECT * FROM oso_top WHERE user_id <> {USER}")
    program = (
        f"import sys, openslopeone; openslopeone.OpenSlopeOne({db.url!r}).forget_user({USER}); "
        "print(*{'alembic', 'numba', 'numpy', 'polars', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n"
    assert tables_naming(db, USER) == []
    assert db.sql("SELECT * FROM oso_top") == others != []
    assert db.pairs() == recount(db)


AFTER_A_BUILD = """
import os, sys, openslopeone
oso = openslopeone.OpenSlopeOne(sys.argv[1])
oso.build()
if os.fork() == 0:
    oso.forget_user(sys.argv[2])
    os._exit(0)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_worker_forked_after_a_build_forgets(db):
    exported(db)
    subprocess.run(
        [sys.executable, "-c", AFTER_A_BUILD, db.url, str(USER)], check=True, timeout=120
    )
    assert tables_naming(db, USER) == []
    assert db.pairs() == recount(db)


def test_during_a_build_only_the_sums_wait(db):
    oso = exported(db, lock_timeout=0)
    with locked(oso._store.database), pytest.raises(BuildRunningError, match="call again"):
        oso.forget_user(USER)
    assert tables_naming(db, USER) == ["oso_built_ratings"]
    oso.forget_user(USER)
    assert tables_naming(db, USER) == []


def test_an_export_that_ends_during_the_wait_is_cleaned_too(db):
    oso = exported(db)
    late = f"INSERT INTO oso_top VALUES ({USER}, 1, 30, 1, 'popular', NULL)"
    with before(oso, "INSERT INTO oso_builds", lambda _: db.sql(late) and None):
        oso.forget_user(USER)
    assert tables_naming(db, USER) == []


def test_an_export_with_the_earlier_id_type(db):
    db.built([*ROWS, (0, 10, 3)]).export(table="oso_top")
    oso = db.open(user_ids="text")
    oso.migrate()
    for user in ("ann", "03", str(USER)):  # a server would match the first two to 0 and 3
        oso.forget_user(user)
    assert db.sql("SELECT DISTINCT user_id FROM oso_top ORDER BY 1") == [(0,), (3,)]


def test_an_export_that_the_account_cannot_see_is_an_error(server_db):
    db = server_db
    exported(db)
    url = db.account("USAGE")
    account = url.split("//")[1].split(":")[0]
    for name in set(db.tables()) - {"oso_top"}:
        db.sql(f"GRANT SELECT, INSERT, UPDATE, DELETE ON {name} TO {account}")
    db.sql("DELETE FROM oso_exports WHERE name = 'oso_dropped'")
    with pytest.raises(DatabaseError, match=r"denied.*oso_top"):
        db.open(url).forget_user(USER)


@pytest.mark.parametrize("pairs", ["all", "strongest"])
def test_a_share_that_takes_many_statements(db, pairs, monkeypatch):
    monkeypatch.setattr(forget, "BYTES_AT_ONCE", 200)
    monkeypatch.setattr(forget, "ITEMS_AT_ONCE", 7)
    rows = reference.generated(3, users=12, items=30, density=0.4)
    theirs = [(USER, item, item * 37 % 50 / 8 - 2) for item in range(5, 35)]
    oso = db.built(rows + theirs, pairs=pairs, bipolar=pairs == "all")
    stored = db.pairs()
    oso.forget_user(USER)
    assert (
        db.pairs() == {pair: sums for pair, sums in recount(db).items() if pair in stored} != stored
    )
    assert db.bipolar() == (reference.bipolar(reference.by_user(rows)) if pairs == "all" else {})
