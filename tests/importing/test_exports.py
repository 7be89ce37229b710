"""Files as shops and sites export them. Those in files/ are made up."""

import pytest

from openslopeone import InputError
from openslopeone.importing.read_items import read_items
from openslopeone.importing.read_ratings import read_ratings
from tests.importing.reading import FILES, at, logged
from tests.support.commands import cli

RETAIL = [
    (17001, "100A", "900001", 6, at("2010-12-01 08:26")),
    (17001, "200", "900001", 1, at("2010-12-01 08:26")),
    (17002, "100A", "900002", 2, at("2010-12-01 09:00")),
]
ORDERS = {
    "retail.csv": RETAIL,
    "retail.xlsx": RETAIL,
    "shopify-orders.csv": [
        ("ann@example.com", "TEA-1", "#1001", 1, at("2025-03-01 15:00")),
        ("ann@example.com", "POT-1", "#1001", 2, at("2025-03-01 15:00")),
        ("bob@example.com", "TEA-1", "#1002", 1, at("2025-03-02 16:00")),
    ],
    "woo-orders.csv": [
        ("ann@example.com", "TEA-1", "501", 1, at("2025-03-01 10:00")),
        ("ann@example.com", "POT-1", "501", 1, at("2025-03-01 10:00")),
        ("bob@example.com", "TEA-1", "502", 2, at("2025-03-02 11:00")),
    ],
}


@pytest.mark.parametrize("name", ORDERS)
def test_orders(name):
    assert logged(FILES / name, "user", "item", "basket", "quantity", "time") == ORDERS[name]
    titles = read_items(FILES / name).frame
    assert set(titles["item"]) == {row[1] for row in ORDERS[name]}
    assert sorted(titles["title"].str.to_uppercase()) == ["CLAY POT", "GREEN TEA"]


def test_order_lines_are_baskets_without_users():
    rows = logged(FILES / "order-lines.csv", "user", "item", "basket", "quantity")
    assert rows == [(None, 10, "1", 1), (None, 11, "1", 2), (None, 10, "2", 1)]
    assert read_ratings(FILES / "order-lines.csv").frame.is_empty()


def test_prices_are_not_stars():
    rows = logged(FILES / "personalize-price.csv", "user", "item", "kind", "quantity")
    assert rows == [(1, 10, "purchase", 1), (2, 10, "purchase", 1), (2, 11, "purchase", 1)]


def test_reviews_are_ratings_with_times():
    rows = read_ratings(FILES / "reviews.jsonl").frame.rows()
    assert rows == [
        ("U1", "B01", 40000, at("2020-03-09 00:00")),
        ("U2", "B01", 20000, at("2020-03-10 00:00")),
    ]


def test_reviews_and_products_meet_on_the_parent_asin(file):
    review = '{"rating": 5.0, "title": "Good", "asin": "B1", "parent_asin": "P1", "user_id": "A"}'
    assert read_ratings(file(review)).frame.rows() == [("A", "P1", 50000)]
    product = '{"title": "Hat", "categories": ["Shoes, Hats", "Men"], "parent_asin": "P1"}'
    assert read_items(file(product)).frame.rows() == [("P1", "Hat", ["Shoes, Hats", "Men"])]


def test_a_buyer_and_their_goods(file):
    path = file("order_id,buyer,goods,qty", "1\xa0001,ann,tea,2", "1001.0,ann,tea,2")
    assert logged(path, "user", "item", "basket", "quantity") == [("ann", "tea", "1001", 2)] * 2


def test_retailrocket(file):
    path = file(
        "timestamp,visitorid,event,itemid,transactionid",
        "1433221332117,2,view,3,",
        "1433221332118,2,transaction,3,40",
    )
    assert logged(path, "user", "item", "kind", "basket") == [
        (2, 3, "view", None),
        (2, 3, "transaction", "40"),
    ]
    path = file(
        "timestamp,itemid,property,value",
        "9,3,available,0",
        "5,3,available,1",
        "5,3,categoryid,13",
        "5,3,790,n1",
    )
    assert read_items(path).frame.rows() == [(3, ["13"], False)]


def test_guests_and_orders_that_were_not_paid(file):
    path = file(
        "order_id,status,customer_id,sku,quantity",
        *("1,completed,7,tea,1", "1,,,pot,1", "1,,,lid,0"),
        *("2,wc-cancelled,8,tea,1", "2,,,pot,1"),
        *("3,completed,0,tea,1", "4,completed,NULL,tea,1"),
    )
    assert logged(path, "user", "item") == [(7, "tea"), (7, "pot"), (None, "tea"), (None, "tea")]
    assert read_ratings(path).report.left_out == {
        "the order was cancelled, refunded or not paid": 2,
        "the quantity is 0": 1,
    }


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("letterboxd.csv", "found no user column.*'Letterboxd URI'"),
        ("imdb.csv", "found no user column.*'Your Rating'"),
        ("baskets.csv", "--layout baskets"),
        ("wide-matrix.csv", "each item has a column of its own.*one row for each user and item"),
    ],
)
@pytest.mark.parametrize("skip", [False, True])
def test_layouts_that_are_refused(name, cause, skip):
    with pytest.raises(InputError, match=cause) as error:
        read_ratings(FILES / name, skip_bad_rows=skip)
    assert "--skip-bad-rows" not in str(error.value)


def test_swapped_columns_get_a_hint():
    loaded = read_ratings(FILES / "item-first.csv")
    assert loaded.frame["user"].to_list() == ["B01"] * 3
    assert "look swapped" in loaded.report.warnings[0]
    mended = read_ratings(FILES / "item-first.csv", user_column=2, item_column=1)
    assert (mended.frame["item"].to_list(), mended.report.warnings) == (["B01"] * 3, ())


def test_one_basket_a_line(file):
    log = read_ratings(FILES / "baskets.csv", layout="baskets").log
    baskets = log.group_by("basket", maintain_order=True).agg("item")["item"].to_list()
    assert baskets == [["tea", "pot", "mug"], ["tea"], ["pot", "mug"]]
    rows = logged(
        file('green tea, "pot, large",,', 'green tea,"pot, large"'),
        "item",
        "basket",
        layout="baskets",
    )
    assert [item for item, _ in rows] == ["green tea", "pot, large"] * 2
    assert len({basket for _, basket in rows}) == 2


@pytest.mark.parametrize(
    "lines", [["1 5 6 7"], ["1 5 6 7", "2 5"], ["1 5 6 7", "2 5 7 8", "3 5 6 9"]]
)
def test_one_history_a_line(file, lines):
    with pytest.raises(InputError, match="--layout histories"):
        read_ratings(file(*lines))
    frame = read_ratings(file(*lines), layout="histories").frame
    assert frame.filter(user=1).sort("time", descending=True)["item"].to_list() == [7, 6, 5]


@pytest.mark.parametrize(
    "options", [{}, {"values": "plays"}, {"values": "plays", "value_column": 4}]
)
def test_purchases_do_not_add_to_hours_played(options):
    loaded = read_ratings(FILES / "steam-raw.csv", **options)
    assert loaded.frame.rows() == [(101, "Space Farm", 275000)]
    assert loaded.report.left_out == {"its kind is not a play": 2}


def test_a_variants_blank_cells_erase_nothing():
    rows = read_items(FILES / "shopify-products.csv").frame.rows()
    assert rows == [("tee", "Plain Tee", ["men", "cotton"])]


def test_shopify_variants_are_listed_by_the_sku_that_orders_use(file):
    path = file(
        "Handle,Title,Product Category,Tags,Published,Variant SKU,Image Src",
        *(
            "tee,Tee,,men,TRUE,T-S,a.jpg",
            "tee,,,,,T-L,b.jpg",
            "tee,,,,,,c.jpg",
            "cap,Cap,,,FALSE,,",
        ),
    )
    assert read_items(path).frame.rows() == [
        ("T-L", "Tee", ["men"], "a.jpg", None, "tee"),
        ("T-S", "Tee", ["men"], "a.jpg", None, "tee"),
        ("cap", "Cap", None, None, False, None),
    ]


def test_woocommerce_products(file):
    path = file(
        "ID,Type,SKU,Name,Published,Description,In stock?,Stock,Categories,Tags,Images",
        '1,simple,TEA,Tea,1,Long,1,,"Hot\\, sweet, Gifts",new,"a.jpg, b.jpg"',
        "2,simple,POT,Pot,1,Long,0,0,,,",
        "3,simple,MUG,Mug,-1,Long,1,5,,,",
    )
    assert read_items(path).frame.rows() == [
        ("MUG", "Mug", None, None, False),
        ("POT", "Pot", None, None, False),
        ("TEA", "Tea", ["Hot, sweet", "Gifts"], "a.jpg", True),
    ]


def test_prices_and_dates_are_read_as_people_write_them(file):
    lines = ["1,a,$12.50,31/01/2024,7.0", '2,b,"1,200.00 USD",01/02/2024,', "3,c,ask us,soon, 7"]
    loaded = read_items(file("id,title,Price,Date added,Parent", *lines))
    assert loaded.frame.select("parent", "price", "added_at").rows() == [
        ("7", 12.5, 1706659200),
        (None, 1200, 1706745600),
        ("7", None, None),
    ]
    assert len(loaded.report.warnings) == 2
    with pytest.raises(InputError, match="day first or month first; give --dates"):
        read_items(file("id,title,Date added", "1,a,01/02/2024"))


def test_categories_split_on_commas():
    assert read_items(FILES / "comma-categories.csv").frame.rows() == [
        (1, "Blue Harbour", ["Drama", "Thriller"])
    ]


def test_remarks_in_order_lines_are_not_titles(file):
    lines = ["1,TEA,2,7", "1,TEA,2,", "1,TEA BAGS,2,7", *["1,damaged,0.0,"] * 3, "2,lost,0,"]
    path = file("StockCode,Description,UnitPrice,CustomerID", *lines)
    assert read_items(path).frame.rows() == [(1, "TEA", 2)]


def test_an_items_header_is_not_read_by_position(file):
    with pytest.raises(InputError, match=r"no item column.*'nummer', 'title'.*--item-column"):
        read_items(file("nummer,title", "1,Tea"))
    with pytest.raises(InputError, match=r"no title or category column.*--title-column"):
        read_items(file("sku,bezeichnung", "1,Tee"))


def test_an_unquoted_comma_in_a_title_is_named(file):
    with pytest.raises(InputError, match="unquoted comma"):
        read_items(FILES / "netflix-titles.txt")
    path = file("1,2003,Red", "2,2004,Blue", "3,2004,Green", "4,2004,Up, Down")
    with pytest.raises(InputError, match=r"line 4: .* unquoted comma"):
        read_items(path, title_column=3)


def test_the_command_shows_how_it_read_the_file(file):
    file(
        "user,item,event,time",
        "1,tea,Peek,2024-01-31",
        ",tea,view,2024-01-31",
        "1,,view,",
        "2,,view,",
    )
    output = cli("import export.csv --skip-bad-rows").output
    for line in [
        "user = 'user', item = 'item', kind = 'event', time = 'time'",
        "2024-01-31 00:00:00  Peek",
        "Stored 2 new events by 1 users of 1 items, with 1 rows by guests.",
        "Left out 2: the item id is missing.",
        "Unknown kinds are kept, but count for nothing: 'Peek'.",
    ]:
        assert line in output
    assert "Left out 2: it is stored already." in cli("import export.csv --skip-bad-rows").output
