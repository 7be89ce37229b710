"""What the changelog says of a released version that is still running during `migrate`."""

import re

import pytest
import sqlalchemy as sa

from openslopeone import ConfigError, SchemaError
from tests.schema.worker import ITEM, LIMIT, USER, outcome
from tests.support.databases import new_database
from tests.support.faults import intercepted
from tests.support.record_release import dump
from tests.support.released import restore, running
from tests.support.servers import connect

CHANGES = "ALTER|DROP TABLE|INSERT|UPDATE|DELETE|COMMIT"
CALL = f"oso_recommend_by_user({USER}, {LIMIT})"
VIEWER = 99


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    with (
        running("0.1.0", tmp_path_factory.mktemp("first")) as first,
        running("0.2.0", tmp_path_factory.mktemp("second")) as second,
    ):
        yield {"0001": first, "0002": second}


def by_sql(db, query):
    try:
        rows = db.sql(query, {"user_id": USER, "item_id": ITEM, "limit": LIMIT})
    except sa.exc.DBAPIError:
        return "error"
    return [[item, round(score, 6)] for item, score, *_ in rows]


def by_this_release(oso):
    return outcome(oso.get_recommended_items_by_user, USER, LIMIT)


def migrate_watched(oso, look, changes=CHANGES):
    """Each change that `migrate` makes, with what `look` saw just before it."""
    seen = []

    def hook(_, statement):
        if re.match(changes, statement.lstrip()):
            seen.append((statement, look()))

    with intercepted(oso, hook):
        oso.migrate()
    return seen


def test_old_lists_answer_until_the_rows_are_converted_and_are_never_wrong(db, workers):
    old, pasted = workers["0002"], restore(db, "events", "0002")["pasted"]
    assert old("command", db.url, "migrate")[0] == 0  # for its procedures
    queries = {name: pasted[name] for name in ("recommend_by_user", "recommend_by_item")}
    queries |= {} if db.kind == "sqlite" else {"call": f"CALL {CALL}"}
    new, views = db.open(), []

    def lists():
        return old("lists", db.url) | {name: by_sql(db, sql) for name, sql in queries.items()}

    def look():
        if db.kind != "sqlite":  # where it would wait for the migration's transaction
            views.append(old("view", db.url, VIEWER, len(views)))
        return lists()

    right = lists()
    assert all(isinstance(rows, list) and rows for rows in right.values())
    assert by_this_release(new) == "SchemaError"
    seen = migrate_watched(new, look)

    last = next(place for place, (sql, _) in enumerate(seen) if "SET layout =" in sql) + 1
    assert seen[last][0] == "COMMIT"
    assert [sql for sql, found in seen[: last + 1] if found != right] == []
    for sql, found in seen[last + 1 :]:
        assert all(rows == right[way] or isinstance(rows, str) for way, rows in found.items()), sql
        assert found["recommend_by_item"] == right["recommend_by_item"]
    assert lists() == right | {
        **dict.fromkeys(["fresh", "busy", "by item"], "SchemaError"),
        "http": "503",
        "recommend_by_user": "error",
    }
    assert by_this_release(new) == right["fresh"]
    # Each view was either refused, or is there once and is still a view.
    stored = [(item, 0.1) for item, answer in enumerate(views) if answer == "stored"]
    assert [row[1:3] for row in db.history() if row[0] == VIEWER] == stored
    assert db.kind == "sqlite" or 0 < len(stored) < last
    assert old("view", db.url, VIEWER, 1) == "SchemaError"
    for job in ("build", "refresh", "migrate"):
        code, said = old("command", db.url, job)
        assert (code, "Upgrade the openslopeone package" in said) == (1, True)


@pytest.mark.parametrize(("schema", "site"), [("0001", "stars"), ("0002", "events")])
def test_lists_that_are_sent_to_a_copy_have_no_gap(server_db, servers, workers, schema, site):
    db, old = server_db, workers[schema]
    pasted = restore(db, site, schema)["pasted"]["recommend_by_user"]
    assert old("command", db.url, "migrate")[0] == 0
    with new_database(db.kind, servers(db.kind), None) as copy:
        copy_database(db, copy)

        def lists():
            called = by_sql(db, f"CALL {copy.name}.{CALL}")  # on the site's usual connection
            return old("lists", copy.url) | {"call": called, "pasted": by_sql(copy, pasted)}

        right, new = lists(), db.open()
        assert all(isinstance(rows, list) and rows for rows in right.values())
        seen = migrate_watched(new, lists, "COMMIT|UPDATE oso_version")
        assert [sql for sql, found in seen if found != right] == []
        assert lists() == right
    same = [[item, pytest.approx(score, abs=1e-4)] for item, score in right["fresh"]]
    assert by_this_release(new) == by_sql(db, f"CALL {CALL}") == same
    assert by_sql(db, new.sql("recommend_by_user")) == same


def copy_database(db, copy):
    plain = {"no_parameters": True}
    with connect(db.url) as source, connect(copy.url) as target:
        for statement in dump(source, lambda sql: source.exec_driver_sql(sql, None, plain), True):
            target.exec_driver_sql(statement, None, plain)


def test_a_refused_upgrade_leaves_old_workers_answering(sqlite_db, workers):
    db, old = sqlite_db, workers["0002"]
    restore(db, "linked", "0002")
    db.sql("ALTER TABLE reviews ADD COLUMN written TEXT DEFAULT '31/01/2020'")
    right = old("lists", db.url)
    with pytest.raises(ConfigError, match="would be misread"):
        db.open(table="reviews", time_column="written").migrate()
    db.sql("ALTER TABLE oso_items ADD COLUMN price TEXT")
    with pytest.raises(SchemaError, match="needs the name price"):
        db.open().migrate()
    assert old("lists", db.url) == right
    assert all(isinstance(rows, list) and rows for rows in right.values())
