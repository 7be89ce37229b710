"""Imports, a site's own table or view, and an install of the original OpenSlopeOne."""

from pathlib import Path

import pytest
import sqlalchemy as sa

from openslopeone import ConfigError, InputError, NotBuiltError, OpenSlopeOne, SchemaError
from tests import reference
from tests.databases import B, ids, parse

BUILD_RIGHTS = "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, "
BUILD_RIGHTS += "CREATE ROUTINE, ALTER ROUTINE, EXECUTE"


def recount(rows):
    return reference.pairs(reference.by_user(rows))


def test_an_import_is_repeatable_and_all_or_nothing(db):
    oso = db.open(scale=(1, 5))
    report = oso.import_ratings([*parse(B), (1, 10, 4.5)])
    assert (report.rows, report.stored, report.repeats, report.users, report.items) == (
        8,
        7,
        1,
        3,
        3,
    )
    stored = db.ratings()
    oso.import_ratings([*parse(B), (1, 10, 4.5)])
    for bad, cause in [((5, "007", 3), "integer"), ((5, 10, 9), "scale")]:
        with pytest.raises(InputError, match=cause):
            db.open().import_ratings([(4, 10, 3), bad])
    assert db.ratings() == stored
    assert db.open().import_ratings([(4, 10, 3), (5, 10, 9)], skip_bad_rows=True).skipped == 1


def test_the_first_import_decides_the_id_types(db):
    oso = db.open()
    oso.import_items([(7, "Seven")])
    oso.import_ratings([(1, "007", 5), (1, "7", 4), (2, "007", 3)])
    oso.build()
    (found,) = oso.get_recommended_items_by_user("2")
    assert (found.item_id, found.title) == ("7", "Seven")
    assert db.sql("SELECT DISTINCT user_id FROM oso_user_ratings ORDER BY 1") == [(1,), (2,)]


def test_migrate_changes_id_types_only_without_loss(db):
    db.built(B)
    db.open(item_ids="text").migrate()
    oso = db.open()
    assert db.ratings() == [(user, str(item), rating) for user, item, rating in parse(B)]
    with pytest.raises(NotBuiltError):
        oso.predict(1, 10)
    oso.rate(1, "new", 3)
    with pytest.raises(ConfigError, match="cannot become integers"):
        db.open(item_ids="integer").migrate()
    assert oso.build().items == 4


def test_import_items_changes_only_what_it_has(db):
    oso = db.built(B)
    oso.import_items([(20, "It's \\ «20»", "a|b"), (30, "Thirty", "b")])
    oso.import_items([{"id": 30, "hidden": True}])
    oso.set_item(20, categories="c")
    listed = oso.get_recommended_items_by_user(3, category="c")
    assert [found.title for found in listed] == ["It's \\ «20»"]
    assert oso.get_recommended_items_by_user(3, category="b") == []
    assert db.sql("SELECT title FROM oso_items WHERE hidden") == [("Thirty",)]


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
    assert db.pairs() == recount([(1, "a", latest), (1, "A", 5), (2, "a", 4), (2, "b", 2)])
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
    assert db.pairs() == recount([(1, "x", 1), (1, "X", 0.5), (2, "x", 1), (2, "é", 1)])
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


@pytest.mark.parametrize("builder", ["python", "procedure"])
def test_adopting_an_original_install(server_db, builder):
    db, url = server_db, sa.make_url(server_db.url)
    db.keyless(
        "CREATE TABLE oso_user_ratings (user_id INT NOT NULL, item_id INT NOT NULL, "
        "rating DECIMAL(14,4) NOT NULL DEFAULT 0, KEY (item_id), KEY (user_id, item_id)) "
        "ENGINE=MyISAM"
    )
    db.keyless(
        "CREATE TABLE oso_slope_one (item_id1 INT NOT NULL, item_id2 INT NOT NULL, "
        "times INT NOT NULL, rating DECIMAL(14,4) NOT NULL) ENGINE=MyISAM"
    )
    db.sql("CREATE PROCEDURE slope_one() SELECT 'theirs'")
    db.sql("INSERT INTO oso_slope_one VALUES (10, 20, 2, -2), (10, 20, 2, -2)")
    rows = [(1, 10, 5), (2, 20, 1), *parse(B), (3, 10, 3)]
    insert = "INSERT INTO oso_user_ratings VALUES (:u, :i, :r)"
    db.sql(insert, [{"u": u, "i": i, "r": r} for u, i, r in rows])
    Path("config.ini.php").write_text(
        f"; <?php exit; ?>\n[database]\nhost = {url.host} ; where\nusername = {url.username}\n"
        f'password = "{url.password or ""}"\ndbname = {db.name}\nport = {url.port}\n'
        "adapter = PDO_MYSQL ; or MYSQLI"
    )

    with OpenSlopeOne.from_config("config.ini.php") as oso:
        with pytest.raises(SchemaError, match="migrate"):
            oso.import_ratings([(1, 1, 1)])
        oso.migrate()
        oso.migrate()
        assert db.sql("SELECT * FROM oso_user_ratings") == rows
        assert db.sql("SELECT * FROM oso_slope_one") == [(10, 20, 2, -2)] * 2
        assert db.sql("SELECT pairs FROM oso_settings") == [("all",)]
        assert oso.build(builder).repeats == 3
        assert db.pairs() == recount(rows)

        db.sql(insert, {"u": 3, "i": 10, "r": 1})
        Path("more.tsv").write_text("4\t10\t2\n4\t30\t1\n4\t30\t5\n")
        loader = sa.create_engine(f"{db.url}&local_infile=1", poolclass=sa.NullPool)
        with loader.begin() as connection:
            connection.exec_driver_sql("SET GLOBAL local_infile = ON")
            connection.exec_driver_sql(
                "LOAD DATA LOCAL INFILE 'more.tsv' INTO TABLE oso_user_ratings"
            )
        assert oso.predict(3, 20, method="weighted").rating == 2
        oso.rate(2, 20, 4)
        for _ in range(2):
            oso.import_ratings([(1, 10, 2)])
            assert len(db.ratings()) == len(rows) + 2
        oso.refresh()
    later = [(3, 10, 1), (4, 10, 2), (4, 30, 5), (2, 20, 4), (1, 10, 2)]
    assert db.pairs() == recount(rows + later)
    db.sql("INSERT INTO oso_slope_one VALUES (77, 78, 1, 0.5)")
    assert db.sql("SELECT * FROM oso_slope_one WHERE item_id1 = 77") == [(77, 78, 1, 0.5)]
    assert db.sql("CALL slope_one()") == [("theirs",)]


def test_moving_to_their_table_and_back_loses_and_leaks_nothing(db):
    db.built(B).set_item(20, title="Twenty")
    db.sql("CREATE TABLE history (user_id VARCHAR(9) PRIMARY KEY, item_id VARCHAR(9), rating INT)")
    db.sql("INSERT INTO history VALUES ('guest', 'x', 3)")
    db.open(table="history").migrate()
    oso = db.open()
    oso.build()
    assert ids(oso.get_recommended_items_by_user("1")) == ["x"]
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
    assert db.pairs() == recount([(1, 10, 0.75), (1, 20, 1)])


def test_sqlite_rows_of_the_wrong_type_are_skipped(sqlite_db):
    oso = sqlite_db.built(B)
    sqlite_db.sql("INSERT INTO oso_user_ratings VALUES ('guest', 10, 3), (3, 20, 'good')")
    assert oso.refresh().users == 0
    assert oso.build().skipped == 2
