"""SQL that runs without Python gives the right list or an error, never another list."""

from itertools import product
from pathlib import Path

import polars as pl
import pytest
import sqlalchemy as sa

from tests.support import reference
from tests.support.commands import cli
from tests.support.databases import as_rows, from_api
from tests.support.faults import before, holding
from tests.support.generated import journeys
from tests.support.servers import connect

ROWS = reference.generated(6)
SHIPPED = Path(__file__).parents[2] / "sql"
GIVEN = {"user_id": 1, "item_id": 1, "item_ids": "[1]", "limit": 5}
NO_MODEL = "No model to read. Run `openslopeone build`"


def test_a_pasted_query_fails_if_the_model_lacks_what_it_needs(db):
    oso = db.open()
    oso.import_ratings(ROWS)
    for name in ("recommend_by_user", "recommend_by_item", "trending", "classic_by_item"):
        with pytest.raises(sa.exc.DBAPIError) as refused:
            db.sql(oso.sql(name), GIVEN)
        assert NO_MODEL in str(refused.value.orig)
    oso.build(pairs="strongest")
    assert len(db.sql(oso.sql("recommend_by_user"), GIVEN)) == 5
    for name in ("classic_by_user", "classic_by_item"):
        with pytest.raises(sa.exc.DBAPIError) as refused:
            db.sql(oso.sql(name), GIVEN)
        assert f"{NO_MODEL} with pairs=all" in str(refused.value.orig)


@pytest.mark.parametrize("change", ["plays", "linked ratings", "linked products", "text ids"])
def test_a_shipped_query_is_right_or_fails_on_other_tables(server_db, change):
    db = server_db
    db.built(ROWS)
    db.sql(
        "CREATE VIEW reviews AS SELECT user_id, item_id, 6 - rating AS rating FROM oso_user_ratings"
    )
    db.sql(
        "CREATE VIEW products AS SELECT DISTINCT item_id AS id, item_id % 2 AS stock FROM reviews"
    )
    settings, outdated = {
        "plays": ({"values": "plays"}, {"recommend_by_user", "classic_by_user"}),
        "linked ratings": ({"table": "reviews"}, {"recommend_by_user", "classic_by_user"}),
        "linked products": ({"items_table": "products", "available_column": "stock"}, None),
        "text ids": ({"user_ids": "text"}, set()),
    }[change]
    oso = db.open(**settings)
    oso.migrate()
    oso.build()
    for name in ("recommend_by_user", "recommend_by_item", "classic_by_user", "classic_by_item"):
        shipped = (SHIPPED / f"{name}.sql").read_text()
        assert db.sql(oso.sql(name), GIVEN) == from_api(oso, name, 1, 5)
        if outdated is None or name in outdated:
            with pytest.raises(sa.exc.DBAPIError) as refused:
                db.sql(shipped, GIVEN)
            assert "made for other tables" in str(refused.value.orig)
        else:
            assert db.sql(shipped, GIVEN) == from_api(oso, name, 1, 5)


@pytest.mark.parametrize(
    "point",
    [r"INSERT INTO oso_tmp_\w+_built_ratings", r"INSERT INTO oso_tmp_\w+_model", "RENAME TABLE"],
    ids=["empty", "nearly full", "full"],
)
def test_a_snapshot_taken_during_a_build_gets_a_whole_list_or_an_error(server_db, point):
    db, oso = server_db, server_db.built(ROWS)
    pasted, expected = sa.text(oso.sql("recommend_by_user")), from_api(oso, "user", 1, 5)
    with holding(db, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ") as site:

        def begin(_):
            site.exec_driver_sql("START TRANSACTION WITH CONSISTENT SNAPSHOT")

        with before(oso, point, begin):
            oso.build()
        for statement in (sa.text("CALL oso_recommend_by_user(1, 5)"), pasted):
            if point == "RENAME TABLE":
                assert [tuple(row) for row in site.execute(statement, GIVEN)] == expected
                continue
            with pytest.raises(sa.exc.DBAPIError) as refused:
                site.execute(statement, GIVEN).all()
            assert "retry in a new transaction" in str(refused.value.orig)


def test_a_bare_call_neither_hides_the_weights_age_nor_parts_export_from_the_api(server_db):
    db, oso = server_db, server_db.built(ROWS)
    db.sql("UPDATE oso_scoring SET learned_at = learned_at - 30 * 86400")
    db.sql("DELETE FROM oso_user_ratings WHERE item_id = 3")
    db.sql("CALL oso_build()")
    assert oso.status().age_seconds > 29 * 86400
    assert "has learned the model" in cli(f"--db {db.url} status --max-age 26h", 1).stderr
    for _ in range(2):
        oso.export("top.jsonl", limit=40)
        exported = pl.read_ndjson("top.jsonl").partition_by("user_id", as_dict=True)
        for user in range(0, 60, 7):
            listed = as_rows(oso.get_recommended_items_by_user(user, 40))
            assert exported[(user,)].drop("user_id", "position").rows() == listed
        oso.refresh()


def test_procedures_that_a_restore_left_behind_are_noticed_and_put_back(server_db):
    db, oso = server_db, server_db.built(ROWS)
    assert oso.status().procedures == "current"
    db.sql("DROP PROCEDURE oso_recommend_by_user")
    assert oso.status().procedures == "missing or outdated"
    assert "procedures are missing" in cli(f"--db {db.url} status").stdout
    oso.build()
    assert db.sql("CALL oso_recommend_by_user(1, 5)") == from_api(oso, "user", 1, 5)


@pytest.mark.parametrize("cart", ['{"0": 1, "2": 2}', "1"])
def test_a_cart_that_is_no_array_is_refused(db, cart):
    calls = [db.built(ROWS).sql("recommend_by_basket")]
    calls += ["CALL oso_recommend_by_basket(:item_ids, :limit)"] * (db.kind != "sqlite")
    for call in calls:
        assert len(db.sql(call, GIVEN)) == 5
        with pytest.raises(sa.exc.DBAPIError) as refused:
            db.sql(call, GIVEN | {"item_ids": cart})
        assert "must be a JSON array" in str(refused.value.orig)


@pytest.mark.parametrize("longest", [1024, 201])
def test_a_procedure_gives_the_same_list_whether_or_not_it_needs_fallback(server_db, longest):
    def name(item):
        return f'«{item}», "a\\b" ☕ and so on' + " " * (item % 2)

    oso = server_db.built((user, name(item), *rest) for user, item, *rest in journeys(1))
    oso.set_item(name(11), title="Café")
    oso.rate(900, name(10), 5)
    sources = set()
    with connect(server_db.url) as connection:
        connection.exec_driver_sql(f"SET group_concat_max_len = {longest}")  # 201 cuts five short
        for user, limit in product((1, 900, 999), (0, 1, 5, 100)):
            called = connection.exec_driver_sql(
                f"CALL oso_recommend_by_user({user}, {limit})"
            ).all()
            assert called == as_rows(oso.get_recommended_items_by_user(user, limit))
            sources.add(frozenset(row.source for row in called))
    assert sources >= {frozenset({"neighbors"}), frozenset({"popular"})}
