"""Each platform's views hold what its shop sold and sells, and lists reach them by index."""

import pytest
import sqlalchemy as sa

from openslopeone.item_fields import split_categories
from tests.platforms import magento, oscar, prestashop, woocommerce
from tests.platforms.orders import AWKWARD, ORDERS, PLACED, PRODUCTS, SHELF, shelf_of
from tests.support.commands import cli
from tests.support.databases import ids
from tests.support.servers import connect

CUSTOMER = 101
THEIRS = {product for order in ORDERS if order.customer == CUSTOMER for product in order.products}


def test_woocommerce(server_db):
    check_shop(server_db, "woocommerce", woocommerce)


def test_magento(server_db):
    check_shop(server_db, "magento", magento)


def test_prestashop(server_db):
    db = server_db
    check_shop(db, "prestashop", prestashop)

    def available_once(name, value):
        change = "UPDATE ps_configuration SET value = :value WHERE name = :name"
        db.sql(change, {"name": name, "value": value})
        return set(sum(db.sql("SELECT item_id FROM oso_shop_products WHERE available"), ()))

    assert available_once("PS_ORDER_OUT_OF_STOCK", "1") & prestashop.UNAVAILABLE == {3}
    assert available_once("PS_STOCK_MANAGEMENT", "0") & prestashop.UNAVAILABLE == {3, 9}
    available_once("PS_TIMEZONE", "Not/Loaded")
    assert {at for user, *_, at in db.history() if user == AWKWARD} == {PLACED + 7200}


def test_oscar(db):
    check_shop(db, "oscar", oscar)


def check_shop(db, platform, shop):
    """In one test, as making the shop takes most of the time."""
    shop.fill(db)
    theirs = db.tables()
    before = contents(db, theirs)
    for _ in range(2):
        assert "Now run `openslopeone build`" in cli(f"--db {db.url} link {platform}").stdout
    check_orders(db, shop)
    check_products(db, shop)
    oso = db.open()
    oso.build()
    assert contents(db, theirs) == before
    check_lists(db, oso, shop)
    if db.kind != "sqlite":
        check_indexes(db)


def contents(db, tables):
    if db.kind == "sqlite":
        return [db.sql(f"SELECT * FROM {table}") for table in tables]
    definitions = [db.sql(f"SHOW CREATE TABLE {table}") for table in tables]
    return definitions, db.sql(f"CHECKSUM TABLE {', '.join(tables)}")


def check_orders(db, shop):
    columns = "order_id, item_id, quantity, amount"
    rows = db.sql(f"SELECT {columns} FROM oso_shop_orders WHERE user_id = {AWKWARD}")
    assert sorted(tuple(round(float(cell), 2) for cell in row) for row in rows) == shop.BOUGHT
    assert db.sql("SELECT COUNT(*) FROM oso_shop_orders") == [(3 * len(ORDERS) + len(rows),)]

    history = {(user, item): at for user, item, _, at in db.history()}
    kept = {(AWKWARD, item) for _, item, quantity, _ in shop.BOUGHT if quantity}
    generated = {(o.customer, item) for o in ORDERS if o.customer for item in o.products}
    assert history.keys() == kept | generated
    assert [history[pair] for pair in kept] == [pytest.approx(PLACED, abs=0.01)] * len(kept)


def check_products(db, shop):
    columns = "item_id, parent_id, title, categories, available, image, price, brand"
    rows = db.sql(f"SELECT {columns} FROM oso_shop_products")
    assert sorted(row[0] for row in rows) == sorted({*PRODUCTS, *shop.AVAILABLE, *shop.UNAVAILABLE})
    assert {row[0] for row in rows if row[4] == 0} == shop.UNAVAILABLE
    described = {
        item: (parent, title, set(split_categories(categories)), *rest)
        for item, parent, title, categories, *rest in rows
        if item in shop.DESCRIBED
    }
    assert described == shop.DESCRIBED
    assert db.sql("SELECT added_at FROM oso_shop_products WHERE item_id = 1") != [(None,)]


def check_lists(db, oso, shop):
    related = oso.get_recommended_items_by_id(1000, 4)
    assert [shelf_of(item) for item in ids(related)] == [0] * 4
    assert related[0].title == f"Product {related[0].item_id}"
    db.sql(shop.SELL_OUT, {"id": related[0].item_id})
    assert ids(oso.get_recommended_items_by_id(1000, 3)) == ids(related)[1:]

    listed = ids(oso.get_recommended_items_by_user(CUSTOMER, 2))
    assert {shelf_of(item) for item in listed} == {shelf_of(min(THEIRS))}
    assert not THEIRS & set(listed)
    assert set(ids(oso.get_items_to_buy_again(CUSTOMER, 20))) == THEIRS
    assert set(ids(oso.get_trending_items(20, category="Shelf 2"))) == set(
        PRODUCTS[20 : 20 + SHELF]
    )
    assert ids(oso.get_recommended_items_by_user(CUSTOMER, 5, category="Wool")) == [1]
    if db.kind != "sqlite":
        called = db.sql(f"CALL oso_recommend_by_user({CUSTOMER}, 2)")
        assert [row[0] for row in called] == listed


def check_indexes(db):
    """One customer's orders, or one product, take fewer reads than a pass over them all."""
    with connect(db.url) as connection:

        def reads():
            counters = connection.exec_driver_sql("SHOW SESSION STATUS LIKE 'Handler_read%%'")
            return sum(int(count) for _, count in counters)

        for rows in (
            f"oso_shop_orders WHERE user_id = {AWKWARD}",
            f"oso_shop_orders WHERE user_id = {CUSTOMER}",
            "oso_shop_products WHERE item_id = 1",
            "oso_shop_products WHERE item_id = 11",
            "oso_shop_products WHERE parent_id = 10",
        ):
            before = reads()
            connection.execute(sa.text(f"SELECT * FROM {rows}")).all()
            assert reads() - before < len(ORDERS if "orders" in rows else PRODUCTS), rows
