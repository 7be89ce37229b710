"""The manual's examples run as they are printed, and do what their pages say."""

import asyncio
import csv
import json
import re
import shlex
import time
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import ANY

import httpx
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from openslopeone import InputError, web
from openslopeone.config import FIELDS, load_settings
from openslopeone.kinds import find_kind
from tests.support.commands import cli
from tests.support.databases import B, ids
from tests.support.generated import orders
from tests.support.manual import (
    CATEGORIES,
    DOCS,
    POSTAGE,
    PRODUCTS,
    Reader,
    add_orders,
    built_shop,
    examples,
    fill_shop,
    order_lines,
)
from tests.support.released import restore
from tests.support.servers import connect

PAGES = ("Product page", "Cart", "Home page", "Buy again", "Search results")
LISTS = ("related", "bought_together", "add_ons", "for_you", "trending", "gifts")


def shop_lists(reader):
    """The ids in each list that the shop's pages show now."""
    reader.unread |= set(PAGES)
    reader.follow(*PAGES)
    return {name: ids(reader.names[name]) for name in (*LISTS, "again", "ranked")}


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


def test_a_shop_from_its_orders_table(server_db):
    db, reader = server_db, Reader("shop.md", server_db)
    fill_shop(db)
    printed = reader.follow("Describe your tables", "Build")
    assert "pot" in printed
    reader.follow("The lists")
    oso, shown = reader.names["oso"], shop_lists(reader)
    check_first_lists(shown)
    assert not any(POSTAGE in listed for listed in shown.values())

    mailed = reader.follow("Mail")
    assert list(reader.names["mail"]) == [7, 8, 9]
    assert ids(reader.names["mail"][7]) == shown["for_you"]
    assert [row[2] for row in mailed if row[0] == 7] == [PRODUCTS[i] for i in shown["for_you"]]

    add_orders(db, [(801, 7, 101, "2025-01-01")])
    add_orders(db, [(802, 7, 102, "2025-01-01")], "cancelled")
    assert set(shop_lists(reader)["again"]) == {101, 103}
    db.sql("UPDATE order_lines SET refunded = 1 WHERE order_id = 801")
    assert shop_lists(reader) == shown

    for stock in ("0", "NULL"):
        db.sql(f"UPDATE products SET stock = {stock} WHERE id = 102")
        sold_out = shop_lists(reader)
        assert not any(102 in listed for listed in sold_out.values())
        assert len(sold_out["related"]) == len(sold_out["for_you"]) == 4
    db.sql("UPDATE products SET stock = 5")

    db.sql("INSERT INTO products VALUES (150, 'green tea', 'Kitchen', 10, 5, NULL, FALSE)")
    assert oso.get_recommended_items_by_id(150, fallback=False) == []
    cli("refresh")
    assert oso.get_recommended_items_by_id(150, fallback=False)[0].item_id in (101, 102, 103)
    assert 150 in ids(oso.get_recommended_items_by_id(101, fallback=False))

    before = {row.item_id: row.score for row in oso.get_trending_items(30, user_id=7)}
    reader.follow("Your own choices")
    after = {row.item_id: row.score for row in oso.get_trending_items(30, user_id=7)}
    assert before.keys() - after.keys() == {102, 109}
    assert round(after[106] / before[106], 6) == 2

    reader.follow("Views and visitors")
    assert reader.names["for_visitor"][0].item_id in (104, 105, 106)
    assert reader.names["for_visitor"] == reader.names["unstored"]
    assert reader.names["for_visitor"] == oso.get_recommended_items_by_user(500, 4)

    with pytest.raises(InputError, match="still has ratings in your table 'purchases'"):
        oso.forget_user(7)
    db.sql("UPDATE orders SET customer_id = NULL WHERE customer_id = 7")
    oso.forget_user(7)
    assert db.sql("SELECT * FROM oso_mail WHERE user_id = 7") == []
    assert reader.unread == {"With no orders table"}


def test_a_shop_with_no_orders_table(db):
    for name, header, rows in (
        ("orders", "order_id customer_id product_id order_date", order_lines()),
        (
            "products",
            "id name categories price",
            [(i, n, CATEGORIES.get(i), i % 4 * 10) for i, n in PRODUCTS.items()],
        ),
    ):
        with Path(f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header.split(), *rows])
    reader = Reader("shop.md", db)
    (settings,) = (text for _, language, text in reader.examples if language == "ini")
    reader.ini(f"[database]\nurl = {db.url}\n{settings[settings.index('[list.') :]}")
    reader.follow("With no orders table", "The lists")
    oso = reader.names["oso"]
    assert ids(oso.get_items_to_buy_again(500)) == [104]
    assert set(PRODUCTS) - set(ids(oso.get_recommended_items_by_user(500, 30))) == {103, 104}
    oso.set_item(103, available=True)
    check_first_lists(shop_lists(reader))
    oso.refresh()
    assert oso.get_recommended_items_by_id(150, fallback=False)[0].item_id in (101, 102, 103)


def test_named_lists(server_db):
    fill_shop(server_db)
    Reader("shop.md", server_db).follow("Describe your tables", "Build")
    reader, settings = Reader("named-lists.md", server_db), Path("config.ini").read_text()
    reader.ini = lambda text: Path("config.ini").write_text(settings + text)
    printed = reader.follow("Named lists and a merchandiser's rules")
    oso = reader.names["oso"] = server_db.open()
    assert printed.splitlines()[2].split()[::2] == ["106", "pinned"]
    reader.follow("Pins and pairs")
    assert ids(oso.get_recommended_items_by_id(101))[0] == 108
    assert not reader.unread


def test_from_is_it_working_to_the_answer(db, capsys):
    oso, reader = built_shop(db), Reader("results.md", db)
    reader.names["oso"], reader.php = oso, lambda _: None
    reader.ini = lambda text: Path("config.ini").write_text(f"[database]\nurl = {db.url}\n{text}")
    reader.follow("1. Hold back a control group", "2. Show the list, and record its clicks")
    first = reader.names["shown"][0].item_id
    assert reader.names["links"][0] == f"/product?id={first}&shown=1"
    oso.record(7, first, amount=4.5)
    reader.follow("3. Read the report")
    assert capsys.readouterr().out.startswith("4.5 None It is too early to tell")
    assert not reader.unread


def test_your_data_in_our_tables(db):
    oso, reader = db.built(B), Reader("your-data.md", db)
    reader.names["oso"] = oso
    reader.follow("Titles, categories and stock")
    assert [row.title for row in oso.get_trending_items(category="Gifts")] == ["Teapot"]
    before = time.time()
    reader.follow("Writing with SQL")
    assert db.sql("SELECT rated_at FROM oso_user_ratings WHERE user_id = 7 ORDER BY item_id") == [
        (pytest.approx(before, abs=600),),
        (1700000000,),
    ]
    oso.refresh()
    assert [row.title for row in oso.get_recommended_items_by_user(7)] == ["Kettle"]

    reader.ini(f"[database]\nurl = {db.url}")
    reader.follow("Ids")
    assert ids(db.open().get_recommended_items_by_user("7")) == ["40"]


def test_your_data_in_your_tables(db):
    db.sql(
        "CREATE TABLE reviews (customer_id INT, product_id INT, stars INT, created_at DATETIME, "
        "PRIMARY KEY (customer_id, product_id))"
    )
    db.sql(
        "INSERT INTO reviews VALUES (1, 10, 5, '2025-01-01'), (1, 20, 5, '2025-01-02'), "
        "(1, 30, 5, '2025-01-03'), (1, 40, 5, '2025-01-04'), (2, 10, 5, '2025-01-05')"
    )
    db.sql(
        "CREATE TABLE products (id INT PRIMARY KEY, name TEXT, categories TEXT, stock INT, "
        "image_url TEXT)"
    )
    db.sql("INSERT INTO products VALUES (20, 'Pot', 'A|B', 1, NULL), (30, 'Cup', 'B', 0, NULL)")
    settings = (text for _, language, text in examples("your-data.md") if language == "ini")
    Path("config.ini").write_text(f"[database]\nurl = {db.url}\n{''.join(settings)}")
    cli("migrate")
    cli("build")
    assert [row.title for row in db.open().get_recommended_items_by_user(2, category="B")] == [
        "Pot"
    ]


def test_events_and_visitors(db):
    oso, reader = db.built(orders(1), values="events"), Reader("events.md", db)
    reader.names["oso"] = oso
    for user in (7, 8):
        oso.forget_user(user)
    for _ in range(2):
        reader.unread.add("Recording")
        reader.follow("Recording")
    assert db.sql("SELECT quantity, amount FROM oso_events WHERE event_id > ''") == [(2, 9)]
    reader.follow("Visitors")
    assert reader.names["for_visitor"] == reader.names["for_user"] != oso.get_trending_items()
    assert not reader.unread


def test_adding_times_to_an_adopted_table(server_db):
    restore(server_db, "adopted", "0002")
    server_db.open().migrate()
    Reader("from-openslopeone.md", server_db).follow("Adding times")
    server_db.open().migrate()
    server_db.sql("INSERT INTO oso_user_ratings (user_id, item_id, rating) VALUES (77, 1, 5)")
    times = [(user, at) for user, _, _, at in server_db.history() if at]
    assert times == [(12, 1_700_000_000), (77, pytest.approx(time.time(), abs=600))]


def test_the_table_of_kinds():
    rows = re.findall(
        r"^\| `(\w+)` \| (-?\d*) ?\| (`.*`) \|$", (DOCS / "events.md").read_text(), re.M
    )
    assert len(rows) == 13
    for kind, weight, others in rows:
        [found] = {find_kind(name) for name in (kind, *re.findall("`(.*?)`", others))}
        assert (found.strength, found.undoes) == (int(weight or 0) / 10, not weight)


def test_alembic_leaves_our_tables_alone(sqlite_db):
    sqlite_db.open().migrate()
    sqlite_db.sql("CREATE TABLE theirs (id INT)")
    reader, options = Reader("your-data.md", sqlite_db), {}
    with connect(sqlite_db.url) as connection:
        reader.names |= {
            "connection": connection,
            "context": SimpleNamespace(configure=options.update),
        }
        reader.follow("If your application uses Alembic")
        context = MigrationContext.configure(options.pop("connection"), opts=options)
        changes = compare_metadata(context, sa.MetaData())
    assert [(change, table.name) for change, table in changes] == [("remove_table", "theirs")]


def test_every_example_in_the_config_file_is_a_setting():
    text = (DOCS.parent / "config.ini").read_text()
    text, count = re.subn(r"^; (?=\w+ =|\[list)", "", text, flags=re.M)
    Path("all.ini").write_text(text)
    settings, defaults = load_settings("all.ini", {}), load_settings(None, {})
    changed = [name for name in FIELDS if getattr(settings, name) != getattr(defaults, name)]
    assert len(changed) == count - 4 > 15  # the API key is blank, and four lines make one list


def test_the_scheduled_commands_print_nothing(sqlite_db):
    sqlite_db.built(B)
    Reader("production.md", sqlite_db).ini(f"[database]\nurl = {sqlite_db.url}")
    page = (DOCS / "production.md").read_text()
    *jobs, check, service = re.findall(r"bin/openslopeone ([\w -]+)", page)
    assert [cli(line).output for line in (*jobs, service)] == ["", "", ""]
    assert cli(check).stderr == ""


def test_the_http_page(sqlite_db):
    built_shop(sqlite_db).import_items(PRODUCTS.items())
    app, page = web.create_app(sqlite_db.open(api_key="secret")), (DOCS / "http.md").read_text()
    routes = {
        f"{method.upper()} {path}"
        for path, each in app.openapi()["paths"].items()
        for method in each
    }
    assert set(re.findall(r"^\| `([A-Z]+ /.*?)`", page, re.M)) == routes | {"GET /openapi.json"}

    calls = re.findall(r"^\$ curl (.*)\n(\{.*)?", page, re.M)
    assert len(calls) == 4

    async def ask(address, *options):
        body = json.loads(options[-1]) if "--json" in options else None
        headers = {"Authorization": "Bearer secret"}
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), headers=headers) as client:
            return await client.request("POST" if body else "GET", f"http://{address}", json=body)

    for command, shown in calls:
        answer = asyncio.run(ask(*shlex.split(command)))
        if shown:  # the scores move with every change to the model
            assert answer.json() == json.loads(shown, parse_float=lambda _: ANY)
        else:
            assert answer.status_code == 204
