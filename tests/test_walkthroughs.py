"""The README and the walk-throughs work from start to end, as they are printed."""

import re
import time
from pathlib import Path

import pytest
import sqlalchemy as sa

from openslopeone import InputError
from tests.platforms import woocommerce
from tests.platforms.orders import AWKWARD, shelf_of
from tests.support.commands import cli
from tests.support.databases import ids
from tests.support.generated import journeys, news
from tests.support.manual import (
    POSTAGE,
    PRODUCTS,
    README,
    Reader,
    add_orders,
    fill_shop,
    follows,
    needs,
    write_csv,
    write_shop_files,
)
from tests.support.released import restore
from tests.support.servers import SERVERS

LISTS = ("related", "bought_together", "add_ons", "for_you", "trending", "gifts", "again", "ranked")
# What WordPress gives a template: a product's page, for someone who is not signed in.
WORDPRESS = """
const DB_HOST = '{0.host}:{0.port}', DB_NAME = '{0.database}';
const DB_USER = '{0.username}', DB_PASSWORD = '{0.password}';
function get_the_ID() {{ return 1000; }}
function get_current_user_id() {{ return 0; }}
function get_permalink($id) {{ return "/?p=$id"; }}
function esc_url($url) {{ return htmlspecialchars($url); }}
function esc_html($text) {{ return htmlspecialchars($text); }}
"""


@needs("php")
@follows(README, "mariadb")
def test_the_readme(reader, db):
    reader.follow("openslopeone")
    assert "Recommended for them" in reader.printed[".venv/bin/openslopeone demo"]

    woocommerce.fill(db)
    reader.script = WORDPRESS.format(reader.let_php_in("SELECT, INSERT, EXECUTE"))
    page = reader.follow("In a WooCommerce shop")
    linked = [int(item) for item in re.findall(r'<a href="/\?p=(\d+)">\w', page)]
    assert [shelf_of(item) for item in linked] == 4 * [shelf_of(1000)]
    assert db.sql("SELECT list, user_id FROM oso_shown") == [("product_page", None)]

    reader.start_afresh()
    ratings = [(user, 250 + item, stars, at or 1) for user, item, stars, at in journeys(1, 40)]
    movies = [
        (item, f"Film {item}", "Drama|Sci-Fi" if item % 2 else "Drama") for item in range(250, 290)
    ]
    write_csv("ml-latest-small/ratings.csv", "userId movieId rating timestamp", ratings)
    write_csv("ml-latest-small/movies.csv", "movieId title genres", movies)
    reader.follow("With other data")
    by_user, in_category = (
        re.findall(r"Film (\d+)", each) for each in list(reader.printed.values())[-2:]
    )
    assert len(by_user) == 5
    assert {int(item) % 2 for item in in_category} == {1}


def shop_lists(db):
    """The ids in each list that the shop's pages show now."""
    reader = Reader("shop.md", db)
    reader.follow("The lists")
    return {name: ids(reader.names[name]) for name in LISTS}


def check_first_lists(shown):
    """Customer 7 has bought 103, which sells with 101 and 102."""
    assert shown["related"][0] == shown["ranked"][0] == 102
    assert 103 not in shown["related"] + shown["for_you"]
    assert set(shown["bought_together"]) == {102, 103}
    assert shown["add_ons"][0] == 103
    assert set(shown["for_you"][:2]) == {101, 102}
    assert not set(shown["trending"]) & set(shown["for_you"])
    assert set(shown["gifts"]) == {104, 105, 106}
    assert shown["again"][0] == 103
    assert sorted(shown["ranked"]) == [102, 105, 108]


@follows("shop.md", *SERVERS)
def test_a_shop(reader, db):
    fill_shop(db)
    assert "pot" in reader.follow("Describe your tables", "Build")
    reader.follow("The lists")
    oso, shown = reader.names["oso"], shop_lists(db)
    check_first_lists(shown)
    assert not any(POSTAGE in listed for listed in shown.values())
    mailed = [name for user, _, name, _ in reader.follow("Mail") if user == 7]
    assert mailed == [PRODUCTS[item] for item in shown["for_you"]]

    add_orders(db, [(801, 7, 101, "2025-01-01")])
    add_orders(db, [(802, 7, 102, "2025-01-01")], "cancelled")
    assert set(shop_lists(db)["again"]) == {101, 103}
    db.sql("UPDATE order_lines SET refunded = 1 WHERE order_id = 801")
    assert shop_lists(db) == shown

    for stock in ("0", "NULL"):
        db.sql(f"UPDATE products SET stock = {stock} WHERE id = 102")
        sold_out = shop_lists(db)
        assert not any(102 in listed for listed in sold_out.values())
        assert len(sold_out["related"]) == len(sold_out["for_you"]) == 4
    db.sql("UPDATE products SET stock = 5")

    db.sql("INSERT INTO products VALUES (150, 'green tea', 'Kitchen', 10, 5, NULL)")
    assert oso.get_recommended_items_by_id(150, fallback=False) == []
    cli("refresh")
    assert oso.get_recommended_items_by_id(150, fallback=False)[0].item_id in (101, 102, 103)
    assert 150 in ids(oso.get_recommended_items_by_id(101, fallback=False))

    with pytest.raises(InputError, match="still has ratings in your table 'purchases'"):
        oso.forget_user(7)
    db.sql("UPDATE orders SET customer_id = NULL WHERE customer_id = 7")
    oso.forget_user(7)
    assert db.sql("SELECT * FROM oso_mail WHERE user_id = 7") == []

    settings = Path("config.ini").read_text()
    reader.start_afresh()
    reader.ini(settings[settings.index("[list.") :])
    write_shop_files("orders.csv", "products.csv")
    reader.follow("With no orders table")
    check_first_lists(shop_lists(reader.db))


@follows("platforms.md", "mariadb")
def test_a_shop_platform(reader, db):
    woocommerce.fill(db)
    builder = db.account("SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER")
    reader.ours["shop.* TO builder"] = f"{db.name}.* TO {sa.make_url(builder).username}"
    reader.ini(f"[database]\nurl = {builder}")
    reader.follow("Grants")
    reader.follow()
    assert 1 in ids(db.open().get_items_to_buy_again(AWKWARD))


@follows("articles-and-music.md")
def test_articles_and_music(reader, db):
    reads = [(1000 + e["user"], e["item"], e["kind"], e["time"]) for e in news(30)]
    write_csv("reads.csv", "user_id article_id event timestamp", reads)
    articles = [(item, f"Story {item}", "City" if item > 86 else "Sport") for item in range(90)]
    write_csv("articles.csv", "id title categories", articles)
    reader.ini("")
    reader.follow("Articles")
    oso, names = reader.names["oso"], reader.names
    assert set(ids(names["read_next"][:2])) == set(ids(names["front_page"][:2])) == {87, 89}
    assert 88 not in ids(names["front_page"])
    oso.refresh()
    assert 500 in ids(oso.get_recommended_items_by_id(88, 100, fallback=False))

    reader.start_afresh()
    plays = [(1000 + user, item, at) for user, item, _, at in journeys(1) if at]
    write_csv("plays.csv", "user_id track_id timestamp", plays)
    reader.follow("Music")
    assert names["up_next"][0].item_id == 13
    assert ids(names["played_lately"]) == [12]
    assert not {12, 30} & set(ids(names["discover"]))


@follows("from-openslopeone.md", *SERVERS)
def test_adopting_the_originals_database(reader, db):
    restore(db, "adopted", "0002")
    url = sa.make_url(db.url)
    Path("config.ini.php").write_text(
        f"; <?php exit; ?>\n[database]\nhost = {url.host}\nport = {url.port}\ndbname = {db.name}\n"
        f'username = {url.username}\npassword = "{url.password or ""}"\nadapter = PDO_MYSQL'
    )
    reader.follow()
    db.open().migrate()
    db.sql("INSERT INTO oso_user_ratings (user_id, item_id, rating) VALUES (77, 1, 5)")
    times = [(user, at) for user, _, _, at in db.history() if at]
    assert times == [(12, 1_700_000_000), (77, pytest.approx(time.time(), abs=600))]
