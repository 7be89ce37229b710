"""Each vendor's export is read with no options. The samples are made up."""

import json

import polars as pl
import pytest

from openslopeone import InputError
from openslopeone.importing.read_items import read_items
from openslopeone.importing.read_ratings import read_ratings
from tests.importing.reading import FILES, at, logged

LINE = ("user", "item", "basket", "quantity", "amount")
NO_PRODUCT = "it names no product, like a tip, a total or a page view"
SHOPIFY = "Name,Email,Financial Status,Lineitem quantity,Lineitem name,Lineitem sku,Tags"


def described(path, *fields):
    rows = read_items(path).frame.select("item", *fields).rows()
    return {item: rest[0] if len(rest) == 1 else tuple(rest) for item, *rest in rows}


def on_sale(path):
    return {
        item for item, available in described(path, "available").items() if available is not False
    }


def test_shopify_orders_that_were_cancelled_or_never_paid():
    path = FILES / "shopify-cancelled.csv"
    assert logged(path, *LINE) == [("ann@example.com", "FOX", "#1", 1, 6)]
    loaded = read_ratings(path)
    assert loaded.withdrawn["basket"].to_list() == ["#2", "#2", "#3", "#3", "#4"]
    assert loaded.report.warnings == ()


def test_shopify_lines_without_a_sku(file):
    path = FILES / "shopify-no-sku.csv"
    assert logged(path, "item") == [("Fox pin",), ("Owl pin",), ("Fox pin",)]
    assert described(path, "title") == {"Fox pin": "Fox pin", "Owl pin": "Owl pin"}
    path = file(
        SHOPIFY,
        *("#1,ann,pending,1,Tip,,rush", "#1,,,1,Fox pin,FOX,", "#1,,,1,Owl pin,OWL,"),
        *("#2,bo,refunded,1,Tip,,", "#2,,,1,Fox pin,FOX,", "#3,cy,paid,1,Engraving,,"),
        *(
            f"#{order},di,paid,1,{item},"
            for order in (4, 5)
            for item in ("Card,", "Bag,B", "Ink,I")
        ),
    )
    rows = logged(path, "user", "item")
    assert rows == [("ann", "FOX"), ("ann", "OWL"), *[("di", "Card"), ("di", "B"), ("di", "I")] * 2]
    assert read_ratings(path).report.left_out[NO_PRODUCT] == 3
    assert read_items(path).frame.columns == ["item", "title"]  # the tags are the order's
    assert ("ann", "Fox pin") in logged(path, "user", "item", item_column="Lineitem name")


NEW_SHOPIFY_HEADER = (
    "URL handle,Title,Vendor,Product category,Tags,Published on online store,SKU,Inventory tracker,"
    "Inventory quantity,Continue selling when out of stock,Price,Product image URL,Status"
)


@pytest.mark.parametrize("header", [None, NEW_SHOPIFY_HEADER])
def test_shopify_products(file, header):
    usual, *lines = (FILES / "shopify-stock.csv").read_text().splitlines()
    path = file(header or usual, *lines)
    assert described(path, "available", "categories", "parent", "price", "brand") == {
        "TEE-S": (True, ["men", "cotton"], "tee", 12, "Acme"),
        "TEE-M": (False, ["men", "cotton"], "tee", 12, "Acme"),
        "SALT": (True, ["Food, Beverages & Tobacco > Food Items"], None, 3, "Bolt"),
        "OLD": (False, None, None, 8, "Acme"),
        "CARD": (True, None, None, 25, "Acme"),
    }


def test_a_shopify_product_without_skus_is_on_sale_while_any_variant_is(file):
    path = file(
        "Handle,Title,Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,Status",
        *("tee,Tee,,shopify,3,active", "tee,,,shopify,0,", "cap,Cap,'0042,shopify,1,draft"),
    )
    assert described(path, "available") == {"tee": True, "0042": False}


@pytest.mark.parametrize("draft", ["-1", "'-1", "-1.0", "2", "\uff12", "0"])
def test_woocommerce_products(file, draft):
    text = (FILES / "woo-products.csv").read_text().replace("cap,-1", f"cap,{draft}")
    path = file(
        text,
        "8,variable,,Sock,1,hidden,1,,Socks,",
        "9,variation,SOCK-S,Sock - S,1,visible,1,,,id:8",
        "10,variation,,Tee - L,1,visible,1,,,id:4",
    )
    assert on_sale(path) == {"CAP", "TEE", "TEE-S", "SCARF", "10"}
    found = described(path, "parent", "categories")
    assert found["TEE-M"] == found["10"] == ("TEE", ["Clothing > Tops"])
    assert found["SOCK-S"] == ("8", ["Socks"])
    by_id = read_items(path, item_column="ID").frame
    assert by_id.filter(parent="4")["item"].to_list() == [5, 6, 10]


def test_woocommerce_orders_that_are_not_paid_or_not_known(file):
    statuses = ["Completed", "Pending payment", "On hold", "Processing", "Ready to collect"]
    path = file(
        "Order Number,Order Status,Email (Billing),Item #,SKU,Item Name,Quantity,Item Cost",
        *(f"{order},{status},ann,1,,Tea,2,4.5" for order, status in enumerate(statuses)),
    )
    assert logged(path, *LINE) == [("ann", "Tea", order, 2, 9) for order in "034"]
    assert "statuses were counted: 'Ready to collect'" in read_ratings(path).report.warnings[0]


def test_woocommerce_orders_with_several_items_in_a_row(file):
    assert logged(FILES / "woo-line-items.csv", *LINE) == [
        (3, "TEA-1", "501", 1, 4),
        (3, "POT-1", "501", 1, 19),
        (None, "TEA-1", "502", 2, 8),
    ]
    path = file(
        "order_id,status,customer_id,item_product_id,item_name,item_sku,item_quantity,item_total",
        *("1,completed,3,13,Tea,TEA-1,2,8", "1,completed,3,14,Pot,,1,19"),
    )
    assert logged(path, *LINE) == [(3, "TEA-1", "1", 2, 8), (3, "14", "1", 1, 19)]
    path = file(
        "Date,Order #,Status,Customer,Customer type,Product(s),Items sold,Net sales",
        '2024-03-14 10:00:00,7,completed,Ann Reed,new,"2\xd7 Tee - Red, S, 1\xd7 Cap",3,30',
    )
    assert logged(path, "item", "basket", "quantity") == [("Tee - Red, S", "7", 2), ("Cap", "7", 1)]
    assert "amount" not in read_ratings(path).log  # the sales are the whole order's


def test_magento_products(file):
    path = FILES / "magento-products.csv"
    assert on_sale(path) == {"CAP"}
    assert described(path, "title", "categories")["CAP"] == ("Cap", ["Hats"])
    path = file(
        "sku,store_view_code,name,categories,product_online,visibility,is_in_stock,created_at,"
        "additional_attributes,configurable_variations",
        'T-S,,Tee S,,1,Not Visible Individually,1,"1/2/24, 4:30 PM","manufacturer=Acme,size=S",',
        "T-M,,Tee M,,2,Not Visible Individually,1,,,",
        'T,,Tee,"Default Category,Default Category/Men/Tops",1,Catalog,1,,,"sku=T-S,a=S|sku=T-M"',
    )
    assert on_sale(path) == {"T", "T-S"}
    found = described(path, "parent", "brand", "added_at", "categories")
    assert found["T-S"] == ("T", "Acme", at("2024-01-02 16:30") / 1e6, ["Men > Tops"])


def test_magento_1_products(file):
    path = file(
        "sku,_store,_attribute_set,_category,image,name,status,visibility,is_in_stock",
        *("MUG,,Default,Gear/Mugs,no_selection,Mug,1,4,1", ",,,Sale,,,,,", ",french,,,,Tasse,,,"),
        *("OLD,,Default,,,Old,2,4,1", "PART,,Default,,,Part,1,1,1", "OUT,,Default,,,Out,1,4,0"),
    )
    assert on_sale(path) == {"MUG"}
    assert described(path, "title", "categories", "image")["MUG"] == (
        "Mug",
        ["Gear > Mugs", "Sale"],
        None,
    )


def test_magento_order_items(file):
    path = file(
        "item_id,order_id,parent_item_id,product_id,sku,qty_ordered,row_total,customer_id",
        *("1,5,NULL,70,T-S,2.0000,24.0000,9", "2,5,1,68,T-S,2.0000,0.0000,9"),
    )
    assert logged(path, *LINE) == [(9, "T-S", "5", 2, 24)]
    path = file(
        "order_id,sku,qty_ordered,qty_canceled,qty_refunded",
        *("1,CAP,2,0,1", "1,MUG,2,1,1", "2,TEE,1,1,0"),
    )
    assert logged(path, "item") == [("CAP",)]


def test_prestashop_products(file):
    assert described(FILES / "presta-products.csv", "title", "categories", "available") == {
        1: ("Cap", ["Hats", "Home"], True),
        2: ("Retired cap", ["Hats"], False),
    }
    path = file(
        'Product ID;Image;Name;Reference;Category;"Price (tax excl.)";"Price (tax incl.)";'
        "Quantity;Status",
        *("1;a.jpg;Cap;c;Hats;10.000000;12,00 €;5;1", "2;;Mug;m;Home;5;6;0;1", "3;;Pot;;;5;6;5;0"),
    )
    assert described(path, "price", "available") == {1: (12, True), 2: (6, False), 3: (6, False)}


def test_etsy(file):
    path = FILES / "etsy-orders.csv"
    assert logged(path, *LINE)[2:4] == [
        ("Bo Lind (bol)", 501, "7002", 1, 6),
        ("Bo Lind (bol)", 502, "7002", 2, 12),
    ]
    assert described(path, "title") == {501: "Fox pin", 502: "Owl pin", 503: "Moth card"}
    path = file(path.read_text().splitlines()[0], "03/04/24,Fox pin,,1,6.00,1,501,,7001,,")
    assert logged(path, "user", "time") == [(None, at("2024-03-04 00:00"))]
    path = file(
        "TITLE,DESCRIPTION,PRICE,CURRENCY_CODE,QUANTITY,TAGS,MATERIALS,IMAGE1,SKU",
        *('Fox pin,"Small,\nred",6,USD,3,"fox,pin",,a.jpg,FOX', "Owl pin,,7,USD,0,owl,,b.jpg,"),
    )
    assert described(path, "categories", "image", "available", "price") == {
        "FOX": (["fox", "pin"], "a.jpg", True, 6),
        "Owl pin": (["owl"], "b.jpg", False, 7),
    }
    with pytest.raises(InputError, match="download Order Items"):
        read_ratings(file("Sale Date,Order ID,Buyer,Number of Items,SKU", '03/14/24,1,a,2,"A,B"'))


@pytest.mark.parametrize("above", ["", ",,,,,,,,,,,"])
def test_ebay_orders(file, above):
    path = file(above + (FILES / "ebay-orders.csv").read_text())
    assert logged(path, *LINE, "time") == [
        ("annr", 300100, "01-100-200", 1, 6, at("2024-03-14 00:00")),
        ("annr", 300200, "01-100-200", 1, 6, at("2024-03-14 00:00")),
        ("bol", 300100, "01-100-201", 1, 6, at("2024-03-15 00:00")),
    ]
    assert described(path, "title") == {300100: "Fox pin", 300200: "Owl pin"}


def test_ebay_listings(file):
    path = file(
        "Item number,Title,Variation details,Available quantity,Current price,eBay category 1 name",
        *('1,Pin,Size=S;M,4,6,"Pins, Badges"', "1,Pin,Size=M,0,6,", "2,Card,,0,3,Cards"),
    )
    assert described(path, "available", "price", "categories") == {
        1: (True, 6, ["Pins, Badges"]),
        2: (False, 3, ["Cards"]),
    }


def test_amazon_seller_orders(file):
    path = file(
        "amazon-order-id,order-status,sku,asin,quantity,item-price",
        *("1-1,Shipped,BAG,B01,2,30.00", "1-2,Cancelled,BAG,B01,1,15.00"),
    )
    assert logged(path, *LINE) == [(None, "BAG", "1-1", 2, 30)]


def test_square(file):
    path = FILES / "square-items.csv"
    assert logged(path, *LINE, "kind", "time") == [
        ("C1", "MO-1", "tA", 1, 4, "purchase", at("2024-03-14 16:10")),
        ("C1", "SC-1", "tA", 2, 6, "purchase", at("2024-03-14 16:10")),
        (None, "MO-1", "tB", 1, 4, "purchase", at("2024-03-14 16:30")),
        ("C1", "SC-1", "tA", -2, -6, "refund", at("2024-03-15 16:00")),
    ]
    assert read_ratings(path).frame["item"].to_list() == ["MO-1"]
    path = file(
        "Token,Item Name,Variation Name,SKU,Categories,Price,Archived,Current Quantity North,"
        "Current Quantity South",
        *("a,Mocha,Regular,MO-1,Drinks,4.00,N,0,2", "b,Mocha,Large,,Drinks,5.00,N,0,0"),
        *("c,Scone,Regular Price,,Food,3.00,N,,", "d,Bun,Regular,BU-1,Food,variable,Y,4,"),
    )
    assert described(path, "parent", "available") == {
        "MO-1": ("Mocha", True),
        "Mocha - Large": ("Mocha", False),
        "Scone": (None, None),
        "BU-1": (None, False),
    }


def test_ga4_as_a_query_flattens_it():
    path = FILES / "ga4.csv"
    rows = logged(path, "user", "visitor", "item", "kind", "basket", "time")
    assert rows[1] == (None, "111.222", "A1", "view_item", None, at("2024-03-14 10:00:01"))
    assert rows[-1] == ("u9", "333.444", "B1", "purchase", "T1", at("2024-03-14 10:00:06"))
    assert (len(rows), read_ratings(path).report.warnings) == (9, ())
    assert logged(FILES / "not-set-basket.csv", "basket") == [(None,)] * 12 + [("T1",)] * 2


def test_ga4_as_bigquery_nests_it(file):
    event = {"event_date": "20240314", "event_timestamp": "1710410400000000"}
    event |= {"user_pseudo_id": "1.20", "event_params": [{"key": "page", "value": {"int": 1}}]}
    items = [{"item_id": "A1", "quantity": 2, "item_revenue": 9.5, "item_params": []}]
    events = [
        event | {"event_name": "page_view", "items": []},
        event | {"event_name": "view_item", "items": [{"item_id": "B1"}]},
        event
        | {"event_name": "purchase", "user_id": "7", "ecommerce": {"transaction_id": "T1"}}
        | {"items": [*items, {"item_id": "B1", "quantity": 1}]},
    ]
    path = file(*map(json.dumps, events))
    for source in (path, events, pl.read_ndjson(path)):
        assert logged(source, *LINE, "visitor") == [
            (None, "B1", None, 1, None, "1.20"),
            (7, "A1", "T1", 2, 9.5, "1.20"),
            (7, "B1", "T1", 1, None, "1.20"),
        ]
    assert read_ratings(path).report.left_out == {NO_PRODUCT: 1}


def test_segment(file):
    loaded = read_ratings(FILES / "segment.csv")
    assert loaded.log["visitor"].to_list() == ["a1"] * 4 + ["a2"] * 2
    assert loaded.frame.drop("time").rows() == [(7, "A1", 1000), (7, "B1", 1000)]
    products = [{"product_id": 5, "price": 4.5, "quantity": 2}, {"product_id": "6"}]
    message = {"type": "track", "anonymousId": "a1", "timestamp": "2024-03-14T10:00:00.000Z"}
    order = {"order_id": "T1", "revenue": 20, "products": products}
    messages = [
        message | {"type": "identify", "traits": {"name": "Ann"}},
        message | {"event": "Product Viewed", "properties": {"product_id": "5", "price": 4.5}},
        message | {"event": "Order Completed", "userId": "7", "properties": order},
    ]
    bought = [(7, 5, "T1", 2, 9), (7, 6, "T1", 1, None)]
    assert logged(file(*map(json.dumps, messages)), *LINE) == [(None, 5, None, 1, None), *bought]
    table = {"anonymous_id": "a1", "user_id": 7, "event": "order_completed"}
    assert logged([table | order | {"products": json.dumps(products)}], *LINE) == bought


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_a_merchant_feed(file, delimiter):
    text = (FILES / "merchant-feed.csv").read_text() + "A5,Mitt,,in stock,1.50 EUR,Bolt,,G"
    path = file(text.replace(",", delimiter))
    assert on_sale(path) == {"A1", "A3", "A4", "A5"}
    found = described(path, "brand", "price", "categories", "parent")
    assert found["A3"] == ("Bolt", 9, ["Clothing > Gloves"], None)
    assert found["A5"] == ("Bolt", 1.5, None, "G")


def test_retailrockets_two_files_are_read_as_one(sqlite_db, tmp_path):
    parts = {1: "9,3,categoryid,13\n5,3,available,1", 2: "5,3,categoryid,12\n9,3,available,0"}
    for number, rows in parts.items():
        (tmp_path / f"part{number}.csv").write_text(f"timestamp,itemid,property,value\n{rows}\n")
    for number in parts:
        report = sqlite_db.open().import_items(tmp_path / f"part{number}.csv")
    assert "together with 'part1.csv'" in report.read_as
    assert sqlite_db.sql("SELECT category FROM oso_item_categories") == [("13",)]
    assert sqlite_db.sql("SELECT available FROM oso_items") == [(0,)]


@pytest.mark.parametrize(
    "lines", [("Handle,Title,Published", "tee,Tee,true"), ("id,title,active", "tee,Tee,1")]
)
def test_a_file_with_no_stock_leaves_a_sold_out_item_so(sqlite_db, file, lines):
    oso = sqlite_db.open()
    oso.import_items(file(*lines))
    oso.set_item("tee", available=False)
    oso.import_items(file(*lines))
    assert sqlite_db.sql("SELECT available FROM oso_items") == [(0,)]


@pytest.mark.parametrize(
    "header",
    [
        "ID,Type,UGS,Nom,Publié,Visibilité dans le catalogue,En stock ?,Stock,Catégories,Parent",
        "ID,Tipo,COD,Nome,Pubblicato,Visibilità nel catalogo,In stock?,Scorte,Categorie,Genitore",
        "ID,Typ,Artikelnummer,Name,Veröffentlicht,Sichtbarkeit im Katalog,Vorrätig?,Lager,"
        "Kategorien,Übergeordnetes Produkt",
    ],
)
def test_woocommerce_products_in_another_language(file, header):
    path = FILES / "woo-products.csv"
    translated = file(header, *path.read_text().splitlines()[1:])
    assert read_items(translated).frame.equals(read_items(path).frame)


def test_keys_that_first_come_late_in_a_log_are_read(file, monkeypatch):
    monkeypatch.setattr("openslopeone.importing.delimited.BLOCK_LENGTH", 10)
    view = {"event_name": "page_view", "user_pseudo_id": "1.2"}
    sale = {"event_name": "purchase", "user_id": 7, "ecommerce": {"transaction_id": "T1"}}
    path = file(*map(json.dumps, [view, view | sale | {"items": [{"item_id": "A1"}]}]))
    assert logged(path, "user", "item", "basket") == [(7, "A1", "T1")]


def test_products_that_meet_no_order_are_reported(sqlite_db, file):
    oso, products = sqlite_db.open(), file("Handle,Title,Variant SKU", "fox-pin,Fox pin,")
    oso.import_ratings(FILES / "shopify-no-sku.csv")
    assert "--item-column" in oso.import_items(products).warnings[0]
    assert oso.import_items(products, item_column="Title").warnings == ()
    assert ("Fox pin", "Fox pin") in sqlite_db.sql("SELECT item_id, title FROM oso_items")
