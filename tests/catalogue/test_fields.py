"""Each field of an item reaches every interface, and a linked one is read as people write it."""

import logging

import polars as pl
import pytest

from openslopeone import InputError, NotBuiltError
from openslopeone.item_fields import ITEM_FIELDS
from tests.support.commands import cli
from tests.support.databases import B, ids

VALUES = {"title": "Tea", "categories": ["Hot"], "hidden": True, "image": "a.jpg"}
VALUES |= {"available": False, "boost": 2.5, "parent": "teas", "price": 4.5, "brand": "Leaf"}
VALUES |= {"added_at": "2024-01-31"}
STORED = "SELECT title, category, hidden, image, available, boost, parent, price, brand, added_at "
STORED += "FROM oso_items JOIN oso_item_categories USING (item_id)"


def test_a_call_a_file_and_a_command_store_the_same(sqlite_db):
    assert list(VALUES) == [field.name for field in ITEM_FIELDS]
    oso = sqlite_db.built(B)
    oso.set_item(1, **VALUES)
    oso.import_items([{"id": 2} | VALUES])
    flags = "--title Tea --category Hot --hidden --image a.jpg --no-available --boost 2.5"
    flags += " --parent teas --price 4.5 --brand Leaf --added 2024-01-31"
    cli(f"--db {sqlite_db.url} set-item --item 3 {flags}")
    assert (
        sqlite_db.sql(STORED)
        == [("Tea", "Hot", 1, "a.jpg", 0, 2.5, "teas", 4.5, "Leaf", 1706659200)] * 3
    )


@pytest.mark.parametrize("name", VALUES)
@pytest.mark.parametrize("wrong", [-5e20, object(), [None], b"tea"])
def test_a_value_of_the_wrong_type_names_its_field(sqlite_db, name, wrong):
    with pytest.raises(InputError, match=name):
        sqlite_db.open().set_item(1, **{name: wrong})


def link_products(db, cells):
    db.sql("CREATE TABLE products (id INT PRIMARY KEY, tags VARCHAR(99), stock INT)")
    rows = [{"id": item, "tags": cell} for item, cell in cells.items()]
    db.sql("INSERT INTO products VALUES (:id, :tags, 1)", rows)
    db.open(items_table="products", category_column="tags", available_column="stock").migrate()


def test_any_space_around_a_linked_category_is_ignored(db):
    cells = [
        "Kitchen,  Gift Cards",
        "Gift Cards   |Kitchen",
        "\tGift Cards\r\n",
        "a,\xa0Gift Cards",
    ]
    others = ["GiftCards", "Gift Cards Plus", "Gift,Cards", "gift cards"]
    oso = db.built([(1, item, 5) for item in range(8)])
    link_products(db, dict(enumerate(cells + others)))
    for name in ("Gift Cards", " Gift Cards "):
        assert ids(oso.get_trending_items(category=name)) == [0, 1, 2, 3]
    assert (
        db.sql(
            oso.sql("recommend_by_user_in_category"), {"user_id": 2, "category": "a", "limit": 5}
        )[0][0]
        == 3
    )


def test_an_item_that_is_sold_out_has_an_exported_page(db):
    oso = db.built(B)
    oso.set_item(10, available=False)
    oso.set_item(30, hidden=True)
    oso.export("pages.csv", by="item")
    pages = pl.read_csv("pages.csv")["for_item_id", "item_id"].rows()
    assert pages == [(10, item) for item in ids(oso.get_recommended_items_by_id(10))] == [(10, 20)]


def test_migrate_says_what_is_recorded_and_how_to_unset_it(sqlite_db, caplog):
    oso = sqlite_db.built(B)
    link_products(sqlite_db, {10: "Hot"})
    with caplog.at_level(logging.INFO, "openslopeone"):
        caplog.clear()
        sqlite_db.open(items_table="products", available_column="stock").migrate()
    assert caplog.messages == [
        "Still recorded: category_column = tags. To unset it, set it to none."
    ]
    sqlite_db.open(items_table="products", category_column="none").migrate()
    oso.set_item(10, categories="Cold")
    assert ids(oso.get_trending_items(category="Cold")) == [10]


def test_the_remedy_for_min_support_on_events_works(sqlite_db):
    oso = sqlite_db.built([(user, item) for user in range(4) for item in range(user + 1)])
    with pytest.raises(NotBuiltError, match="only if you set `pairs` yourself") as refusal:
        oso.get_recommended_items_by_user(0, min_support=3)
    cli(f"--db {sqlite_db.url} {str(refusal.value).split('`')[-2].removeprefix('openslopeone ')}")
    assert ids(oso.get_recommended_items_by_user(0, min_support=3, fallback=False)) == [1]
