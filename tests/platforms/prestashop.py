"""A PrestaShop shop in recreated tables, and what its views should hold."""

from datetime import timedelta

from tests.platforms.orders import AWKWARD, DAY, ORDERS, PRICE, PRODUCTS, SHELVES, shelf_of
from tests.platforms.tables import Tables

SELL_OUT = "UPDATE ps_stock_available SET quantity = 0 WHERE id_product = :id"
# Order, item, quantity and amount.
BOUGHT = [(1, 1, 1, 8), (1, 7, 0, 0), (1, 10, 1, 30), (1, 10, 2, 50), (2, 2, 1, 6)]
# Parent, title, categories, available, image, price and brand.
DESCRIBED = {
    1: (None, "Cap ☂", {"Clothing", "Hats", "Wool", "Sale"}, 1, "/img/p/7/7.jpg", 9.5, "Acme"),
    10: (None, "Hoodie", {"Clothing"}, 1, "/img/p/1/2/3/123.jpg", 25, None),
}
AVAILABLE = {1, 2, 7, 10, 11}
UNAVAILABLE = {3, 4, 5, 6, 8, 9}
# An offset, as a server need not have its time zone tables.
CONFIGURATION = {
    "PS_LANG_DEFAULT": "2",
    "PS_TIMEZONE": "+02:00",
    "PS_STOCK_MANAGEMENT": "1",
    "PS_ORDER_OUT_OF_STOCK": "0",
}


def fill(db, prefix="ps_"):
    tables = Tables()

    def named(table, name, **key):
        for shop, language in ((1, 1), (1, 2), (2, 2)):
            text = name if (shop, language) == (1, 2) else "Another shop's or language's"
            tables.add(table, id_shop=shop, id_lang=language, name=text, **key)

    def category(number, name, parent=2, depth=2):
        tables.add("category", id_category=number, id_parent=parent, level_depth=depth)
        named("category_lang", name, id_category=number)

    def stock(number, quantity, combination=0, when_out=2, shop=1):
        row = {"id_product_attribute": combination, "id_shop": shop, "id_shop_group": int(not shop)}
        row |= {"quantity": quantity, "out_of_stock": when_out}
        tables.add("stock_available", id_product=number, **row)

    def product(number, name, categories=(), quantity=3, brand=0, state=1, **offer):
        row = {"id_manufacturer": brand, "date_add": DAY, "date_upd": DAY, "state": state}
        tables.add("product", id_product=number, **row)
        usual = {"id_product": number, "price": PRICE, "active": 1}
        tables.add("product_shop", id_shop=1, **usual | offer)
        tables.add("product_shop", id_shop=2, **usual)
        named("product_lang", name, id_product=number)
        stock(number, 5, shop=2)
        if quantity is not None:
            stock(number, quantity)
        for each in categories:
            tables.add("category_product", id_product=number, id_category=each)

    def order(number, customer, valid=1, at=DAY, rate=1):
        row = {"valid": valid, "date_add": at + timedelta(hours=2), "conversion_rate": rate}
        tables.add("orders", id_order=number, id_customer=customer, **row)

    def line(order_id, product_id, quantity=1, price=PRICE, **more):
        row = {"product_quantity": quantity, "unit_price_tax_excl": price}
        tables.add("order_detail", id_order=order_id, product_id=product_id, **row, **more)

    tables.add("configuration", name="PS_LANG_DEFAULT", value="1", id_shop=2, id_shop_group=1)
    for name, value in (CONFIGURATION | {f"PS_{number}": "1" for number in range(300)}).items():
        tables.add("configuration", name=name, value=value)
    category(1, "Root", 0, 0)
    category(2, "Home", 1, 1)
    for shelf in SHELVES:
        category(100 + shelf, f"Shelf {shelf}")
    for number in PRODUCTS:
        product(number, f"Product {number}", [2, 100 + shelf_of(number)])
    for each in ORDERS:
        order(each.id, each.customer or 0, at=each.at)
        for number in each.products:
            line(each.id, number)

    category(3, "Clothing")
    category(4, "Hats", 3, 3)
    category(5, "Wool", 4, 4)
    category(6, "Sale")
    tables.add("manufacturer", id_manufacturer=5, name="Acme")
    for number, owner, cover in ((7, 1, 1), (122, 10, None), (123, 10, 1)):
        tables.add("image", id_image=number, id_product=owner, cover=cover)
    product(1, "Cap ☂", [2, 5, 6], brand=5, price=9.5)
    product(2, "On backorder", quantity=None)
    stock(2, -1, when_out=1)
    product(3, "Sold out", quantity=0)
    product(4, "Disabled", active=0)
    product(5, "Hidden", visibility="none")
    product(6, "Only in search", visibility="search")
    product(7, "Only in the catalogue", visibility="catalog")
    product(8, "Not for sale", available_for_order=0)
    product(9, "Sold out, and never on backorder", quantity=None)
    stock(9, 0, when_out=0)
    product(10, "Hoodie", [3], quantity=0, price=20)  # the sum of its combinations
    for combination, quantity, impact, default in ((1, -2, 5, 1), (2, 2, 10, None)):
        stock(10, quantity, combination)
        row = {"id_product_attribute": combination, "price": impact, "default_on": default}
        tables.add("product_attribute_shop", id_product=10, id_shop=1, **row)
    product(11, "With shared stock", quantity=None)
    stock(11, 4, shop=0)
    product(12, "Never saved", state=0)

    order(1, AWKWARD)
    line(1, 1, 3, 8, product_quantity_refunded=1, product_quantity_return=1)
    line(1, 7, 1, product_quantity_refunded=1, product_quantity_return=1)
    line(1, 10, 2, 25, product_attribute_id=1)
    line(1, 10, 1, 30, product_attribute_id=2)
    order(2, AWKWARD, rate=1.5)
    line(2, 2, 1, 9)
    order(10, AWKWARD, valid=0)
    line(10, 3)
    tables.store(db, "prestashop", prefix, "CHARSET utf8mb4 COLLATE utf8mb4_general_ci")
