"""Reading ratings from a site's own table or view."""

import polars as pl
import pytest
import sqlalchemy as sa

from openslopeone import ConfigError, InputError
from tests.support import reference
from tests.support.databases import B, ids, parse

BUILD_RIGHTS = "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, "
BUILD_RIGHTS += "CREATE ROUTINE, ALTER ROUTINE, EXECUTE"


@pytest.mark.parametrize("order", ["time", "key", "rows"])
def test_their_table_with_repeats_and_nulls(db_and_builder, order):
    db, builder = db_and_builder
    key = " PRIMARY KEY" if order == "key" else ""
    unsigned = "" if db.kind == "sqlite" else " UNSIGNED"
    db.keyless(
        f"CREATE TABLE `my ``odd`` \\:table%` (id INT{key}, `order` INT{unsigned}, "
        f"sku VARCHAR(20), stars TINYINT{unsigned}, seen DATE)"
    )
    rows = [(1, "a", 1), (1, "A", 5), (2, "a", 4), (2, "b", 2), (1, "a", 3), (1, "a", 2)]
    rows += [(1, "A", None), (None, "a", 1), (2, None, 1), (3, "a", 1)]
    db.sql(
        "INSERT INTO `my ``odd`` \\:table%` VALUES (:id, :user, :item, :stars, :seen)",
        [
            {
                "id": n,
                "user": u,
                "item": i,
                "stars": r,
                "seen": f"2020-01-{28 if n == 4 else 10 + n}",
            }
            for n, (u, i, r) in enumerate(rows)
        ],
    )
    columns = {"user_column": "order", "item_column": "SKU", "value_column": "stars"}
    timed = {"time_column": "seen"} if order == "time" else {}
    db.open(table="my `odd` :table%", **columns, **timed).migrate()

    oso = db.open()
    report = oso.build(builder)
    assert (report.ratings, report.repeats, report.skipped) == (5, 2, 3)
    latest = 3 if order == "time" else 2
    assert db.pairs() == reference.recount(
        [(1, "a", latest), (1, "A", 5), (2, "a", 4), (2, "b", 2)]
    )
    assert oso.explain(1, "b", "weighted").reasons[0].rating == latest
    assert oso.refresh().users == 0
    held_out = {"split": "time", "test_size": 0.6} if timed else {"test": [(1, "b", 5)]}
    evaluation = oso.evaluate(methods=["popular"], scale=(-3, 5), **held_out)
    assert (evaluation.train_ratings, evaluation.ranked_users) == (2 if timed else 5, 1)

    with pytest.raises(ConfigError, match="only reads"):
        oso.rate(1, "a", 1)
    with pytest.raises(InputError, match="Delete them there"):
        oso.forget_user(2)
    db.sql("DELETE FROM `my ``odd`` \\:table%` WHERE `order` = 2")
    assert oso.refresh().users == 1
    assert set(db.pairs()) == {("a", "A"), ("A", "a")}


@pytest.mark.parametrize("builder", ["python", "procedure"])
def test_a_read_only_view_with_text_ids_in_another_schema(server_db, builder):
    db, shop = server_db, f"{server_db.name}shop"
    db.sql(f"CREATE DATABASE {shop} CHARACTER SET latin1")
    db.cleanup.callback(db.sql, f"DROP DATABASE {shop}")
    db.sql(f"CREATE TABLE {shop}.log (id SERIAL PRIMARY KEY, who CHAR(9), song TEXT, KEY (who))")
    db.sql(f"CREATE VIEW {shop}.plays AS SELECT who AS user_id, song AS item_id FROM {shop}.log")
    log = [("zoë", "x"), ("zoë", "x"), ("zoë", "X"), ("ZOE", "x"), ("007", "x"), ("007", "é")]
    db.sql(
        f"INSERT INTO {shop}.log (who, song) VALUES (:u, :i)", [{"u": u, "i": i} for u, i in log]
    )
    url = db.account(BUILD_RIGHTS)
    db.sql(f"GRANT SELECT ON {shop}.plays TO {sa.make_url(url).username}")

    oso = db.open(url, table=f"{shop}.plays", values="plays")
    oso.migrate()
    assert oso.build(builder).repeats == 1
    assert db.pairs() == reference.recount([(1, "x", 1), (1, "X", 0.5), (2, "x", 1), (2, "é", 1)])
    assert ids(oso.get_recommended_items_by_user("zoë", method="weighted")) == ["é"]
    assert ids(oso.get_recommended_items_by_user("ZOE", method="weighted")) == ["é", "X"]
    assert len(oso.get_recommended_items_by_user("🎵")) == 3
    assert [row[0] for row in db.sql("CALL oso_classic_by_user('ZOE', 5)")] == ["é", "X"]
    assert oso.refresh().users == 0


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"table": "nowhere"}, "does not exist"),
        ({"table": "reviews"}, "no column 'rating'. Set `value_column`"),
        ({"table": "reviews", "value_column": "words"}, "Name a view"),
        (
            {"table": "reviews", "values": "events", "item_ids": "text"},
            "rules out the settings item_ids=text",
        ),
    ],
)
def test_a_table_that_cannot_be_read_says_why(db, settings, cause):
    db.sql("CREATE TABLE reviews (user_id INT PRIMARY KEY, item_id INT, words TEXT)")
    with pytest.raises(ConfigError, match=cause):
        db.open(**settings).migrate()


@pytest.mark.parametrize("column", ["quantity_column", "value_column"])
def test_chosen_users_are_exported_from_a_table_with_repeats(db, column):
    db.sql("CREATE TABLE log (id INT PRIMARY KEY, who VARCHAR(9), what INT, amount INT)")
    rows = [(f"u{u}" if u % 2 else f"U{u + 1}", i, 2) for u, i, _ in reference.generated(3)] * 2
    db.sql(f"INSERT INTO log VALUES {', '.join(str((n, *row)) for n, row in enumerate(rows))}")
    values = "plays" if column == "value_column" else "events"
    columns = {"user_column": "who", "item_column": "what", column: "amount"}
    oso = db.open(table="log", values=values, **columns)
    oso.migrate()
    oso.build()
    oso.export("some.csv", users=["U3", "u1"], limit=5)
    exported = pl.read_csv("some.csv")["user_id", "item_id"].rows()
    lists = {user: ids(oso.get_recommended_items_by_user(user, 5)) for user in ("U3", "u1")}
    assert exported == [(user, item) for user, items in lists.items() for item in items]


def test_moving_to_their_table_and_back_loses_and_leaks_nothing(db):
    db.built(B).set_item(20, title="Twenty")
    db.sql("CREATE TABLE history (user_id VARCHAR(9) PRIMARY KEY, item_id VARCHAR(9), rating INT)")
    db.sql("INSERT INTO history VALUES ('guest', 'x', 3)")
    db.open(table="history").migrate()
    oso = db.open()
    oso.build()
    assert ids(oso.get_recommended_items_by_user("1")) == ["x", "20"]  # the second has a title
    oso.forget_user("2")
    oso.forget_user("nobody")

    db.open(table="oso_user_ratings").migrate()
    oso.build()
    assert db.ratings() == [row for row in parse(B) if row[0] != 2]
    assert oso.get_recommended_items_by_user(3, 1)[0].title == "Twenty"


def test_recorded_columns_stay_and_a_changed_key_is_noticed(db):
    columns = "user_id INT, item_id INT, n INT"
    db.sql(f"CREATE TABLE plays ({columns}, PRIMARY KEY (user_id, item_id))")
    db.open(table="plays", values="plays", value_column="n").migrate()
    db.open(table="plays").migrate()
    db.sql("DROP TABLE plays")
    db.sql(f"CREATE TABLE plays (id INT PRIMARY KEY, {columns})")
    db.sql("INSERT INTO plays VALUES (1, 1, 10, 2), (2, 1, 20, 4), (3, 1, 10, 1)")
    assert db.open().build().repeats == 1
    assert db.pairs() == reference.recount([(1, 10, 0.75), (1, 20, 1)])


def test_sqlite_rows_of_the_wrong_type_are_skipped(sqlite_db):
    oso = sqlite_db.built(B)
    sqlite_db.sql(
        "INSERT INTO oso_user_ratings (user_id, item_id, rating) "
        "VALUES ('guest', 10, 3), (3, 20, 'good')"
    )
    assert oso.refresh().users == 0
    assert oso.build().skipped == 2
