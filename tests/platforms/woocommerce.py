"""A WooCommerce shop in recreated tables, and what its views should hold."""

from itertools import count

from tests.platforms.orders import AWKWARD, DAY, ORDERS, PRICE, PRODUCTS, SHELVES, shelf_of
from tests.platforms.tables import Tables

HPOS = "woocommerce_custom_orders_table_enabled"
SELL_OUT = """UPDATE wp_postmeta SET meta_value = 'outofstock'
    WHERE post_id = :id AND meta_key = '_stock_status'"""
# Order, item, quantity and amount.
BOUGHT = [(1, 1, 1, 8), (1, 11, 2, 50), (1, 12, 0, 0), (2, 2, 1, 6), (2, 10, 1, 25)]
# Parent, title, categories, available, image, price and brand.
HOODIE = "https://shop.example/hoodie.jpg"
DESCRIBED = {
    1: (None, "Cap & scarf ☂", {"Clothing", "Hats & caps", "Wool", "Sale"}, 1, None, 9.5, "Acme"),
    10: (None, "Hoodie", {"Clothing"}, 1, HOODIE, 25, None),
    11: (10, "Hoodie - Blue", set(), 1, "https://shop.example/blue.jpg", 25, None),
    12: (10, "Hoodie - Red", set(), 0, HOODIE, 30, None),
}
AVAILABLE = {1, 2, 7, 10, 11}
UNAVAILABLE = {3, 4, 5, 6, 8, 12, 13, 20, 21, 22, 23, 24}


def fill(db, prefix="wp_"):
    tables, line_ids = Tables(), count(1)

    def term(number, name, taxonomy="product_cat", parent=0):
        tables.add("terms", term_id=number, name=name, slug=name.lower())
        row = {"term_id": number, "taxonomy": taxonomy, "parent": parent}
        tables.add("term_taxonomy", term_taxonomy_id=number + 500, **row)

    def post(number, title, kind, **columns):
        dates = {"post_date": DAY, "post_date_gmt": DAY}
        tables.add("posts", ID=number, post_title=title, post_type=kind, **dates, **columns)

    def product(number, title, terms=(), prices=(PRICE,), stock="instock", image=0, **columns):
        post(
            number, title, "product_variation" if "post_parent" in columns else "product", **columns
        )
        meta = [("_stock_status", stock), ("_thumbnail_id", image), ("_sku", None)]
        for key, value in meta + [("_price", price) for price in prices]:
            tables.add("postmeta", post_id=number, meta_key=key, meta_value=value)
        for each in terms:
            tables.add("term_relationships", object_id=number, term_taxonomy_id=each + 500)

    def order(number, customer, status="wc-completed", kind="shop_order", at=DAY, parent=0):
        row = {"status": status, "type": kind, "date_created_gmt": at, "parent_order_id": parent}
        tables.add("wc_orders", id=number, customer_id=customer, **row)

    def line(order_id, product_id, quantity=1, total=PRICE, kind="line_item", **more):
        number = next(line_ids)
        row = {"order_item_id": number, "order_item_type": kind, "order_id": order_id}
        tables.add("woocommerce_order_items", **row)
        meta = {"_product_id": product_id, "_variation_id": 0, "_qty": quantity, "_tax_class": ""}
        for key, value in (meta | {"_line_total": total} | more).items():
            row = {"order_item_id": number, "meta_key": key, "meta_value": str(value)}
            tables.add("woocommerce_order_itemmeta", **row)
        return number

    tables.add("options", option_name=HPOS, option_value="yes")
    for number in range(200):
        tables.add("options", option_name=f"option_{number}", option_value="yes")
    for shelf in SHELVES:
        term(100 + shelf, f"Shelf {shelf}")
    for number in PRODUCTS:
        product(number, f"Product {number}", [100 + shelf_of(number)])
    for each in ORDERS:
        order(each.id, each.customer or 0, at=each.at)
        for number in each.products:
            line(each.id, number)

    term(1, "Clothing")
    term(2, "Hats &amp; caps", parent=1)
    term(3, "Wool", parent=2)
    term(4, "Sale")
    term(5, "Acme", "product_brand")
    term(6, "exclude-from-catalog", "product_visibility")
    term(7, "exclude-from-search", "product_visibility")
    term(8, "Winter", "product_tag")
    post(90, "Hoodie", "attachment", guid=HOODIE, post_status="inherit")
    post(91, "Blue", "attachment", guid="https://shop.example/blue.jpg", post_status="inherit")
    post(92, "Auto draft", "product", post_status="auto-draft")
    product(1, "Cap &amp; scarf ☂", [3, 4, 5, 8], ["9.50"])
    product(2, "On backorder", stock="onbackorder")
    product(3, "Sold out", stock="outofstock")
    product(4, "Draft", post_status="draft")
    product(5, "Hidden", [6, 7])
    product(6, "Behind a password", post_password="secret")
    product(7, "Only left out of search", [7])
    product(8, "Without a price", prices=[""])
    product(10, "Hoodie", [1], [30, 25], image=90)
    product(11, "Hoodie - Blue", prices=[25], image=91, post_parent=10)
    product(12, "Hoodie - Red", prices=[30], stock="outofstock", image="", post_parent=10)
    product(13, "Hoodie - Disabled", post_parent=10, post_status="private")
    product(20, "Private parent", post_status="private")
    product(21, "Its variation", post_parent=20)
    product(22, "Hidden parent", [6])
    product(23, "Its variation", post_parent=22)
    product(24, "An orphaned variation", post_parent=99)

    order(1, AWKWARD)
    caps, red = line(1, 1, 3, 24), line(1, 10, 1, 30, _variation_id=12)
    line(1, 10, 2, 50, _variation_id=11)
    line(1, 7, kind="shipping")
    line(1, 0)  # its product was deleted
    for refund in (50, 51):
        order(refund, None, kind="shop_order_refund", parent=1)
        line(refund, 1, -1, -8, _refunded_item_id=caps)
    line(51, 10, -1, -30, _variation_id=12, _refunded_item_id=red)
    order(2, AWKWARD, "wc-processing")
    line(2, 10, 1, 25, _variation_id=98)  # a variation that was deleted
    discounted = line(2, 2, 1, 10, _variation_id="")
    order(52, None, kind="shop_order_refund", parent=2)
    line(52, 2, 0, -4, _refunded_item_id=discounted)  # money back, and the goods kept
    unpaid = "wc-pending wc-on-hold wc-cancelled wc-refunded wc-failed wc-checkout-draft trash"
    for number, status in enumerate(unpaid.split(), 10):
        order(number, AWKWARD, status)
        line(number, 3)
    tables.store(db, "woocommerce", prefix, "CHARSET utf8mb4 COLLATE utf8mb4_unicode_520_ci")
    # WordPress turns the strict modes off, and dates a draft with zeros.
    db.sql(f"UPDATE IGNORE `{prefix}posts` SET post_date_gmt = '0000-00-00' WHERE ID = 4")
