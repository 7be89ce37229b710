"""The link command: prefixes, grants, adapting, and what it refuses."""

import re
from pathlib import Path

import pytest
import sqlalchemy as sa

from openslopeone import DatabaseError
from openslopeone.platforms import PLATFORMS
from tests.platforms import magento, woocommerce
from tests.platforms.orders import AWKWARD
from tests.support.commands import cli
from tests.support.databases import ids, new_database
from tests.support.servers import connect

BUILDER = "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER"


def ours(db):
    return [name for (name,) in db.sql("SHOW TABLES") if name.startswith("oso_")]


@pytest.mark.parametrize("platform", PLATFORMS)
def test_printing_fills_the_prefix_in_and_touches_no_database(platform):
    printed = cli(f"link {platform} --prefix my-shop.x_ --print").stdout
    assert re.findall(r"VIEW (\w+) AS", printed) == ["oso_shop_orders", "oso_shop_products"]
    assert "FROM `my-shop`.`x_" in printed
    assert "$" not in printed
    assert not list(Path().iterdir())


@pytest.mark.parametrize("prefix", ["wp`", "wp_;", "a.b.c_", ".wp_", "é_", "$x", "w" * 41])
def test_a_prefix_must_be_a_plain_name(prefix):
    for option in ("", "--print"):
        assert "A prefix is" in cli(f"link woocommerce --prefix {prefix} {option}", 1).stderr


def test_sqlite_is_only_for_oscar():
    assert "keeps its tables in MySQL or MariaDB" in cli("link magento", 1).stderr
    assert "the table order_line does not exist" in cli("link oscar", 1).stderr


def test_settings_that_contradict_the_link_are_refused():
    Path("config.ini").write_text("[ratings]\ntable = reviews\nvalues = events\nkind_column = kind")
    assert "say table=reviews, kind_column=kind, which" in cli("link oscar", 1).stderr


def test_what_is_wrong_is_named_before_anything_is_made(server_db):
    db = server_db
    woocommerce.fill(db, "1e3_")

    def refusal(url=db.url, arguments="woocommerce --prefix 1e3_"):
        problem = cli(f"--db {url} link {arguments}", 1).stderr
        assert not ours(db)
        return problem

    assert "Try --prefix '1e3_'" in refusal(arguments="woocommerce")
    assert "Found no PrestaShop shop: the table ps_order_detail" in refusal(arguments="prestashop")
    assert re.search("CREATE VIEW command denied.*Grant", refusal(db.account(BUILDER)))
    db.sql("ALTER TABLE `1e3_postmeta` RENAME COLUMN meta_value TO other")
    assert re.search("other columns.*meta_value.*--print", refusal())
    db.sql("DROP TABLE `1e3_wc_orders`")
    assert "may not read them: 1e3_wc_orders." in refusal()
    db.sql("UPDATE `1e3_options` SET option_value = 'no'")
    assert "Choose High-performance order storage" in refusal()


def test_the_documented_grants_and_adapted_views_and_a_shop_that_leaves_hpos(server_db):
    db = server_db
    woocommerce.fill(db)
    builder = db.account(f"{BUILDER}, CREATE VIEW")
    cli(f"--db {builder} link woocommerce")
    db.open(builder).build()
    db.sql(f"RENAME USER {(name := sa.make_url(builder).username)} TO {name}_gone")
    try:  # the views outlive their maker
        reader = db.open(db.account("SELECT"))
        assert 1 in ids(reader.get_items_to_buy_again(AWKWARD))
    finally:
        db.sql(f"RENAME USER {name}_gone TO {name}")

    printed = cli("link woocommerce --print").stdout
    with connect(db.url) as connection:
        for statement in printed.replace("'wc-processing'", "'wc-on-hold'").split(";\n")[:-1]:
            connection.execute(sa.text(statement))
    cli(f"--db {db.url} migrate")
    assert (AWKWARD, 3) in [row[:2] for row in db.history()]

    db.sql("UPDATE wp_options SET option_value = 'no'")
    with pytest.raises(DatabaseError, match="WooCommerce has turned High-Performance"):
        reader.get_items_to_buy_again(AWKWARD)
    with pytest.raises(DatabaseError, match="WooCommerce has turned High-Performance"):
        db.open().build()
    syncing = "woocommerce_custom_orders_table_data_sync_enabled"
    db.sql(f"INSERT INTO wp_options (option_name, option_value) VALUES ('{syncing}', 'yes')")
    assert 1 in ids(reader.get_items_to_buy_again(AWKWARD))


def test_a_shop_in_another_database_replaces_an_earlier_link(server_db, servers, tmp_path):
    db = server_db
    db.sql("CREATE TABLE seen (id INT PRIMARY KEY, user_id INT, item_id INT, kind TEXT, tag INT)")
    db.open(table="seen", kind_column="kind", visitor_column="tag").migrate()
    with new_database(db.kind, servers(db.kind), tmp_path) as shop:
        magento.fill(shop, "m2_")
        cli(f"--db {db.url} link magento --prefix {shop.name}.m2_")
        assert (AWKWARD, 11) in [row[:2] for row in db.history()]
        assert not ours(shop)
