"""A Magento shop in recreated tables, and what its views should hold."""

from itertools import count

from tests.platforms.orders import AWKWARD, DAY, ORDERS, PRICE, PRODUCTS, SHELVES, shelf_of
from tests.platforms.tables import Tables

SELL_OUT = "UPDATE cataloginventory_stock_status SET stock_status = 0 WHERE product_id = :id"
# Order, item, quantity and amount.
BOUGHT = [(1, 1, 1, 8), (1, 11, 2, 50), (1, 12, 0, 0), (2, 2, 1, 40), (2, 10, 1, 25), (3, 7, 0, 0)]
# Parent, title, categories, available, image, price and brand.
HOODIE = "/media/catalog/product/h/o/hoodie.jpg"
DESCRIBED = {
    1: (None, "Cap ☂", {"Clothing", "Hats", "Wool", "Sale"}, 1, None, 9.5, "Acme"),
    10: (None, "Hoodie", {"Clothing"}, 1, HOODIE, None, None),
    11: (10, "Hoodie-Blue", set(), 1, "/media/catalog/product/b/l/blue.jpg", 25, None),
    12: (10, "Hoodie-Red", set(), 0, HOODIE, 30, None),
}
AVAILABLE = {1, 2, 7, 10, 11, 14, 24}
UNAVAILABLE = {3, 4, 5, 6, 8, 12, 13, 20, 21, 22, 23, 25, 26, 27, 28}
ATTRIBUTES = {
    "name": (73, "varchar"),
    "price": (77, "decimal"),
    "manufacturer": (83, "int"),
    "small_image": (88, "varchar"),
    "status": (97, "int"),
    "visibility": (99, "int"),
}


def fill(db, prefix=""):
    tables, line_ids = Tables(), count(1)

    def value(table, entity, attribute, given, store=0):
        tables.add(table, entity_id=entity, attribute_id=attribute, store_id=store, value=given)

    def category(path, name):
        number = int(path.split("/")[-1])
        tables.add("catalog_category_entity", entity_id=number, path=path, level=path.count("/"))
        value("catalog_category_entity_varchar", number, 45, name)
        value("catalog_category_entity_varchar", number, 45, "Translated", store=2)

    def product(number, name, categories=(), parents=(), stock=1, websites=(1,), **given):
        tables.add("catalog_product_entity", entity_id=number, created_at=DAY)
        usual = {"name": name, "price": PRICE, "status": 1, "visibility": 1 if parents else 4}
        for code, each in (usual | {"small_image": "no_selection"} | given).items():
            attribute, kind = ATTRIBUTES[code]
            value(f"catalog_product_entity_{kind}", number, attribute, each)
        value("catalog_product_entity_varchar", number, 73, "Translated", store=2)
        row = {"website_id": 0, "stock_id": 1, "stock_status": stock}
        tables.add("cataloginventory_stock_status", product_id=number, **row)
        for each in categories:
            tables.add("catalog_category_product", product_id=number, category_id=each)
        for each in parents:
            tables.add("catalog_product_super_link", product_id=number, parent_id=each)
        for each in websites:
            tables.add("catalog_product_website", product_id=number, website_id=each)

    def order(number, customer, state="complete", at=DAY, before=None):
        row = {"state": state, "created_at": at, "hold_before_state": before}
        tables.add("sales_order", entity_id=number, customer_id=customer, **row)

    def line(order_id, product_id, quantity=1, total=PRICE, kind="simple", **more):
        row = {"item_id": next(line_ids), "order_id": order_id, "product_id": product_id}
        row |= {"qty_ordered": quantity, "base_row_total": total, "product_type": kind}
        tables.add("sales_order_item", **row, **more)
        return row["item_id"]

    tables.add("eav_attribute", attribute_id=45, entity_type_id=3, attribute_code="name")
    for code, (number, _) in ATTRIBUTES.items():
        tables.add("eav_attribute", attribute_id=number, entity_type_id=4, attribute_code=code)
    for number in range(200, 350):
        tables.add("eav_attribute", attribute_id=number, entity_type_id=4, attribute_code=number)
    category("1", "Root Catalog")
    category("1/2", "Default Category")
    for shelf in SHELVES:
        category(f"1/2/{100 + shelf}", f"Shelf {shelf}")
    for number in PRODUCTS:
        product(number, f"Product {number}", [100 + shelf_of(number)])
    for each in ORDERS:
        order(each.id, each.customer, at=each.at)
        for number in each.products:
            line(each.id, number)

    category("1/2/3", "Clothing")
    category("1/2/3/4", "Hats")
    category("1/2/3/4/5", "Wool")
    category("1/2/6", "Sale")
    tables.add("eav_attribute_option_value", option_id=5, store_id=0, value="Acme")
    tables.add("eav_attribute_option_value", option_id=5, store_id=2, value="A translation")
    product(1, "Cap ☂", [2, 5, 6], websites=[1, 2], price=9.5, manufacturer=5)
    product(2, "A bundle")
    product(3, "Sold out", stock=0)
    product(4, "Disabled", status=2)
    product(5, "Not visible individually", visibility=1)
    product(6, "Only in search", visibility=3)
    product(7, "Only in the catalogue", visibility=2)
    product(8, "On no website", websites=[])
    product(10, "Hoodie", [3], price=None, small_image="/h/o/hoodie.jpg")
    product(11, "Hoodie-Blue", parents=[14, 10], price=25, small_image="/b/l/blue.jpg")
    product(12, "Hoodie-Red", parents=[10], price=30, stock=0)
    product(13, "Hoodie-Disabled", parents=[10], status=2)
    product(14, "Another configurable product")
    product(20, "Disabled parent", status=2)
    product(21, "Its variant", parents=[20])
    product(22, "Hidden parent", visibility=1)
    product(23, "Its variant", parents=[22])
    product(24, "Its variant with a page of its own", parents=[22], visibility=4)
    product(25, "Parent on no website", websites=[])
    product(26, "Its variant", parents=[25])
    product(27, "Parent that is set to out of stock", stock=0)
    product(28, "Its variant", parents=[27])

    order(1, AWKWARD)
    discount = {"base_discount_amount": 7.2, "base_discount_tax_compensation_amount": 1.2}
    line(1, 1, 3, 30, qty_refunded=1, qty_canceled=1, **discount)
    line(1, 11, 2, 0, parent_item_id=line(1, 10, 2, 50, "configurable"))
    line(1, 12, 1, 0, parent_item_id=line(1, 10, 1, 30, "configurable", qty_refunded=1))
    order(2, AWKWARD, "holded", before="processing")
    line(2, 98, 1, 0, parent_item_id=line(2, 10, 1, 25, "configurable"))  # a deleted variant
    line(2, 5, 2, 40, parent_item_id=line(2, 2, 1, 40, "bundle"))
    order(3, AWKWARD, "closed")
    line(3, 7, qty_refunded=1)
    unpaid = ["new", "pending_payment", "payment_review", "canceled", "holded"]
    for number, state in enumerate(unpaid, 10):
        order(number, AWKWARD, state, before="new" if state == "holded" else None)
        line(number, 3)
    db.sql("SET time_zone = '+00:00'")  # as Magento does
    tables.store(db, "magento", prefix, "CHARSET utf8 COLLATE utf8_general_ci")
