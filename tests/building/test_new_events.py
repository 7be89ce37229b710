"""On a large log, a refresh reads only what is new, and gives the trends of a whole read."""

import random
from datetime import UTC, datetime

import pytest

from openslopeone.building import new_events
from openslopeone.history import summary
from tests.support.databases import ids
from tests.support.faults import intercepted, model
from tests.support.generated import DAY, START
from tests.support.ways import agreed

COLUMNS = {"user": "who", "item": "what", "kind": "how", "time": "at"}


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr(new_events, "FEWEST_RATINGS", 0)


def traffic(first_day, days, each):
    """People look at and buy the items of the week. Some come back to the same ones."""
    chance = random.Random(first_day)
    times = sorted(int(START + (first_day + days * chance.random()) * DAY) for _ in range(each))
    return [
        {
            "who": (user := chance.randrange(300)),
            "what": int((at - START) / DAY + 25 * chance.random() ** 2) + user % 3,
            "how": chance.choice(["view", "view", "purchase"]),
            "at": at,
        }
        for at in times
    ]


def site(db, column):
    """An engine, and a function that adds events to our log, or a table with such a time."""
    if column is None:
        oso = db.open(values="events")
        insert = "oso_events (user_id, item_id, kind, happened_at)"
    else:
        db.keyless(f"CREATE TABLE done (who INT, what INT, how VARCHAR(9), at {column})")
        oso = db.open(table="done", **{f"{role}_column": name for role, name in COLUMNS.items()})
        insert = "done (who, what, how, at)"
    written = {
        "DATETIME": lambda at: f"{datetime.fromtimestamp(at, UTC):%F %T}",
        "BIGINT": lambda at: 1000 * at,
    }.get(column, int)

    def add(events):
        rows = [each | {"at": written(each["at"])} for each in events]
        db.sql(f"INSERT INTO {insert} VALUES (:who, :what, :how, :at)", rows)

    oso.migrate()
    return oso, add


def trends(db):
    return {
        row[0]: row[1:] for row in db.sql("SELECT item_id, trend, prior, people FROM oso_trends")
    }


@pytest.mark.parametrize(
    ("db", "column"),
    [("sqlite", "DATETIME"), ("mariadb", None), ("mariadb", "BIGINT"), ("mysql", "DATETIME")],
    indirect=["db"],
)
def test_the_trends_are_those_of_a_whole_read(db, column):
    oso, add = site(db, column)
    add(traffic(0, 40, 4000))
    oso.build()
    built = trends(db)
    assert oso.refresh().users == 0
    assert trends(db) == {
        item: pytest.approx(row, rel=1e-3, abs=1e-4) for item, row in built.items()
    }
    for day in (40, 41, 42):
        new = [
            *traffic(day, 1, 100),
            {"who": day, "what": 999, "how": "view", "at": START + day * DAY},
        ]
        add(new)
        assert oso.refresh().users == len({each["who"] for each in new})
    resumed = trends(db)
    agreed(db, oso, "user", 7)
    agreed(db, oso, "again", 7)
    db.sql("UPDATE oso_scoring SET last_read = NULL")
    oso.refresh()
    whole = trends(db)
    assert resumed == {item: pytest.approx(row, rel=0.05, abs=0.02) for item, row in whole.items()}
    assert whole[999][2] == 3
    assert max(abs(whole[item][0] - row[0]) for item, row in built.items()) > 100


def test_only_the_rows_of_people_with_new_events_are_read(sqlite_db):
    oso, add = site(sqlite_db, None)
    add(traffic(0, 40, 4000))
    oso.build()
    before, statements = trends(sqlite_db), []
    sqlite_db.sql("DELETE FROM oso_events WHERE user_id > 260")  # which waits for the build
    oso.set_item(500, title="New")
    oso.record(7, 30, "view", at=START + 40 * DAY + 1)
    oso.record(8, 31, "view", at=START + 9 * DAY)
    oso.record(None, 998, "view", at=4e9, visitor="from the future")
    with intercepted(oso, lambda _, statement: statements.append(statement)):
        assert oso.refresh().users == 2
    assert not any("oso_built_ratings" in statement for statement in statements)
    assert [
        item for item, row in trends(sqlite_db).items() if row[2] != before.get(item, row)[2]
    ] in ([], [30])
    assert trends(sqlite_db).keys() - before.keys() == {500}

    add(
        traffic(41, 1, 3000)
    )  # so many that everything is read, and the next refresh goes on from that
    assert oso.refresh().users > 200
    for user in range(40):
        oso.record(user, 500, at=START + 42 * DAY + user)
    assert oso.refresh().users == 40
    assert ids(oso.get_trending_items(1)) == [500]


@pytest.mark.parametrize("pairs", ["all", "strongest"])
def test_the_pair_sums_stay_exact(sqlite_db, pairs):
    oso, add = site(sqlite_db, None)
    add(traffic(0, 40, 2000))
    oso.build(pairs=pairs)
    add([*traffic(40, 1, 60), *traffic(3, 1, 20), {"who": 7, "what": 9, "how": "view", "at": 4e9}])
    returns = "SELECT user_id, item_id, 'return' FROM oso_events WHERE user_id = 8"
    sqlite_db.sql(f"INSERT INTO oso_events (user_id, item_id, kind) {returns}")
    assert oso.refresh().rows > 0
    sqlite_db.sql("UPDATE oso_scoring SET last_read = NULL")
    assert oso.refresh().rows == 0  # comparing every user finds nothing left to do


def test_events_that_are_summed_in_parts_give_the_same_model(sqlite_db, monkeypatch):
    oso, add = site(sqlite_db, None)
    add(traffic(0, 40, 4000))
    sqlite_db.sql("UPDATE oso_events SET visitor = user_id, user_id = NULL WHERE user_id < 99")
    sqlite_db.sql("UPDATE oso_events SET visitor = NULL WHERE visitor LIKE '1%'")
    sqlite_db.sql("UPDATE oso_events SET basket = id / 99 || COALESCE(user_id, visitor, '')")
    sqlite_db.sql("UPDATE oso_events SET kind = 'return' WHERE id % 31 = 0")
    oso.build()
    whole = model(sqlite_db)
    monkeypatch.setattr(summary, "EVENTS_AT_ONCE", 500)
    oso.build(force=True)
    assert model(sqlite_db) == whole
    assert whole["oso_together"]
