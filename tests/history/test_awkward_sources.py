"""Dumps, times, ids and crawlers that once spoiled a history or stopped its builds."""

import pytest

from openslopeone import BuildError, ConfigError
from tests.history.logs import as_dicts, insert
from tests.support.databases import ids
from tests.support.faults import call_build
from tests.support.generated import START, journeys, orders
from tests.support.servers import connect


def test_a_dump_made_with_select_star_is_whole(db):
    oso = db.built(orders(1, 30))
    oso.record(500, "tea", "view", at=START, visitor="c-1", amount=2, event_id="e")
    oso.rate(500, "pen", at=START)
    oso.set_item("pot", available=False, boost=2, image="pot.png")
    expected = db.history(), oso.get_recommended_items_by_user(500)
    assert "pot" not in ids(expected[1])
    with connect(db.url) as connection:
        for table in db.tables():
            dumped = connection.exec_driver_sql(f"SELECT * FROM {table}")
            columns, rows = list(dumped.keys()), dumped.all()
            db.sql(f"DELETE FROM {table}")
            named = f"`{'`, `'.join(columns)}`) VALUES (:{', :'.join(columns)}"
            if rows:
                db.sql(f"INSERT INTO {table} ({named})", [row._asdict() for row in rows])
    assert (db.history(), db.open().get_recommended_items_by_user(500)) == expected


def link_times(db, column_type, times):
    db.sql("DROP TABLE IF EXISTS sales")
    db.sql(f"CREATE TABLE sales (id INT PRIMARY KEY, user_id INT, item_id INT, at {column_type})")
    rows = [(item, 1, item, at) for item, at in enumerate(times)]
    insert(db, rows, "sales", ("id", "user_id", "item_id", "at"))
    db.open(table="sales", values="events", time_column="at").migrate()


def test_times_that_would_be_misread_are_refused(db):
    for odd in ("31/01/2024", "01/02/2024", "31.01.24", "Jan 31 2024", "24-01-31", "2024-31-01"):
        with pytest.raises(ConfigError, match=f"holds '{odd}', which would be misread"):
            link_times(db, "VARCHAR(30)", ["2024-01-30", odd, None])
    for number in (20240131, 20240131183000):
        with pytest.raises(ConfigError, match="would be misread"):
            link_times(db, "BIGINT", [number, 0, None])


def test_times_that_can_be_read_are_read_rightly(db):
    link_times(
        db, "VARCHAR(30)", ["2024-01-31", "2024-01-31 18:30", "2024-01-31T18:30:00", "", None]
    )
    times = [at and pytest.approx(at, abs=0.001) for *_, at in db.history()]
    assert times == [1706659200, 1706725800, 1706725800, None, None]
    link_times(db, "BIGINT", [START, None])
    assert [at for *_, at in db.history()] == [START, None]


@pytest.mark.parametrize("spelling", ["SKU-{}", " sku-{}", "item {}"])
def test_a_build_stops_if_the_products_spell_their_ids_otherwise(db, spelling):
    db.sql("CREATE TABLE sales (id INT PRIMARY KEY, user_id INT, item_id VARCHAR(9))")
    db.sql("CREATE TABLE products (id VARCHAR(9) PRIMARY KEY)")
    sales = [(number, number // 3, f"sku-{number % 5}") for number in range(30)]
    insert(db, sales, "sales", ("id", "user_id", "item_id"))
    insert(db, [(spelling.format(number),) for number in range(5)], "products", ("id",))
    oso = db.open(table="sales", values="events", items_table="products")
    oso.migrate()
    with pytest.raises(BuildError, match=f"'sku-0' where 'products' has '{spelling.format(0)}'"):
        oso.build()
    assert oso.build(force=True).items == 5


@pytest.mark.parametrize("way", ["build", "refresh"])
def test_a_crawler_that_passes_the_limit_is_left_out(db, way):
    check_crawler_is_left_out(db, way)


def test_a_bare_call_leaves_a_crawler_out_too(server_db):
    check_crawler_is_left_out(server_db, "call")


def check_crawler_is_left_out(db, way):
    people = [(user, item, "purchase", 1, at) for user, item, _, at in journeys(1, users=30)]
    oso = db.built(as_dicts(people), max_user_ratings=300)
    sizes = "SELECT ratings, users, items FROM oso_model"
    expected = db.sql(sizes)
    update = {"build": oso.build, "refresh": oso.refresh, "call": lambda: call_build(db.url)}[way]

    insert(db, [(99, item, "view", 1, START + item) for item in range(300)])
    update()
    assert db.sql(sizes)[0][2] == 300
    oso.record(99, 300, "view")
    for _ in range(2):
        update()
        assert db.sql(sizes) == expected
    assert oso.build().heavy_users == 1
    assert max(ids(oso.get_trending_items(500))) < 40


@pytest.mark.parametrize("values", ["ratings", "events"])
@pytest.mark.parametrize("builder", ["python", "procedure"])
def test_an_unsigned_id_that_does_not_fit_is_skipped_and_counted(server_db, builder, values):
    db, columns = server_db, ("id", "user_id", "item_id")
    db.sql(
        "CREATE TABLE sales (id INT PRIMARY KEY, user_id BIGINT UNSIGNED, "
        "item_id BIGINT UNSIGNED, rating INT DEFAULT 4)"
    )
    largest = 2**63 - 1
    pairs = [(1, 10), (1, largest), (largest, 10), (1, largest + 1), (2**64 - 1, 10)]
    insert(db, [(number, *pair) for number, pair in enumerate(pairs)], "sales", columns)
    oso = db.open(table="sales", values=values)
    oso.migrate()
    report = oso.build(builder)
    assert (report.ratings, report.skipped) == (3, 2)
    assert ids(oso.get_recommended_items_by_user(largest)) == [largest]
    assert oso.get_recommended_items_by_user(1) == []
    assert oso.refresh().users == 0
