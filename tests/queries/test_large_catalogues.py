"""A list reads a few rows of a large catalogue. The databases count them, so nothing is timed."""

from itertools import count

import pytest
import sqlalchemy as sa

from openslopeone.inputs import FEW_MEMBERS
from tests.support import reference
from tests.support.databases import as_rows, ids
from tests.support.servers import connect

ITEMS = range(1000, 31_000)  # in falling order of trend, and after every rated item
TINY, LARGE = "shelf 1", "shelf 10"  # one name starts with the other
SIZES = {TINY: 10, "small": FEW_MEMBERS, "just large": FEW_MEMBERS + 1, LARGE: 15_000}
HIDDEN, BOOSTED = {1000, 1001, 1020}, 1600


def members(category):
    return list(ITEMS[:: len(ITEMS) // SIZES[category]][: SIZES[category]])


def is_sold_out(item):
    return item % 3 == 0


@pytest.fixture
def oso(db):
    built = db.built(reference.generated(6))
    rows = ", ".join(f"({item}, {item}, {1 - item / 10**5}e-6, 0, 0)" for item in ITEMS)
    db.sql(f"INSERT INTO oso_trends (item_id, place, trend, prior, learned) VALUES {rows}")
    return built


def describe(db, oso):
    rows = ", ".join(f"({item}, {item in HIDDEN}, {not is_sold_out(item)})" for item in ITEMS)
    db.sql(f"INSERT INTO oso_items (item_id, hidden, available) VALUES {rows}")
    rows = ", ".join(f"({item}, '{name}')" for name in SIZES for item in members(name))
    db.sql(f"INSERT INTO oso_item_categories VALUES {rows}")
    oso.set_item(BOOSTED, boost=2)
    if db.kind != "sqlite":
        db.sql("ANALYZE TABLE oso_items, oso_item_categories, oso_trends")


def rows_read(db, sql, **given):
    """SQLite counts steps of its program instead, of which a row takes about eight."""
    statement, given = sa.text(sql), {"user_id": 1, "item_id": 1, "limit": 20} | given
    with connect(db.url) as connection:
        if db.kind == "sqlite":
            steps = count()
            connection.connection.set_progress_handler(lambda: next(steps) < 0, 8)
            connection.execute(statement, given).all()
            return next(steps)
        connection.execute(statement, given).all()
        counters = connection.exec_driver_sql("SHOW SESSION STATUS LIKE 'Handler_read%%'")
        return sum(int(times) for _, times in counters)


def test_a_list_reads_a_small_part_of_the_catalogue(db, oso):
    for is_described in (False, True):
        if is_described:
            describe(db, oso)
        for name in ("recommend_by_user", "recommend_by_item", "trending"):
            assert rows_read(db, oso.sql(name)) < len(ITEMS) / 2, (name, is_described)
            for category in (TINY, LARGE, "none such"):
                read = rows_read(db, oso.sql(f"{name}_in_category"), category=category)
                assert read < len(ITEMS) * (0.9 if db.kind == "sqlite" else 0.5), (
                    name,
                    category,
                    is_described,
                )


def test_a_category_is_not_read_for_each_item_when_statistics_are_stale(server_db):
    oso = server_db.built(reference.generated(6))
    server_db.sql("ALTER TABLE oso_item_categories STATS_AUTO_RECALC = 0")
    rows = ", ".join(f"({item}, '{item % 8}')" for item in range(20_000))
    server_db.sql(f"INSERT INTO oso_item_categories VALUES {rows}")
    assert rows_read(server_db, oso.sql("trending_in_category"), category="3") < 10_000


def test_the_most_liked_of_a_category_of_any_size(db, oso):
    rows = ", ".join(f"({item}, {item}, {item}, 1, {-item}, 3)" for item in ITEMS)
    db.sql(f"INSERT INTO oso_item_stats VALUES {rows}")
    describe(db, oso)
    for name in SIZES:
        expected = [item for item in members(name) if item not in HIDDEN and not is_sold_out(item)]
        assert ids(oso.get_trending_items(30, method="popular", category=name)) == expected[:30]


def test_a_category_of_any_size_is_listed_by_trend(db, oso):
    describe(db, oso)
    for asked in [*([name] for name in SIZES), [TINY, "small"], ["small", "just large"]]:
        filed = {item for name in asked for item in members(name)} - HIDDEN
        expected = sorted(filed, key=lambda item: (item != BOOSTED, item))
        expected = [item for item in expected if not is_sold_out(item)][:30]
        listed = oso.get_trending_items(30, category=asked)
        assert ids(listed) == expected
        assert ids(oso.get_recommended_items_by_user(1, 30, category=asked)) == expected
        if db.kind != "sqlite" and len(asked) == 1:
            called = db.sql("CALL oso_trending_in_category(:name, 30)", {"name": asked[0]})
            assert called == as_rows(listed)


def test_a_small_linked_category_is_found_by_an_index_and_checked_live(db):
    oso = db.built(reference.generated(6))
    db.sql("CREATE TABLE goods (id INT PRIMARY KEY, tags VARCHAR(99))")
    tags = dict.fromkeys(range(6000), "Common") | {7: "Rare", 5000: "Common,  Rare > Old"}
    db.sql(f"INSERT INTO goods VALUES {', '.join(map(str, tags.items()))}")
    oso = db.open(items_table="goods", category_column="tags")
    oso.migrate()

    def rare():
        return set(ids(oso.get_recommended_items_by_user(999, category="Rare")))

    assert rare() == {7}  # there is no index yet
    oso.build()
    assert rare() == {7, 5000}
    assert len(oso.get_trending_items(50, category="Common")) == 50
    for category in (" Rare", "Common", "none such"):
        assert rows_read(db, oso.sql("trending_in_category"), category=category) < 10_000
    db.sql("UPDATE goods SET tags = CASE WHEN id = 7 THEN NULL ELSE 'Rare' END WHERE id IN (7, 8)")
    assert rare() == {5000}
    oso.refresh()
    assert rare() == {8, 5000}
