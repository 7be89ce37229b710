"""The examples of each look-up page run as they are printed, and do what the page says."""

import json
import re
import subprocess
import time
from pathlib import Path
from unittest.mock import ANY, patch

import pytest
import sqlalchemy as sa
from distributed import LocalCluster

from openslopeone import web
from tests.support.commands import cli
from tests.support.databases import B, as_rows, ids
from tests.support.generated import journeys
from tests.support.manual import (
    POSTAGE,
    PRODUCTS,
    Reader,
    built_shop,
    follows,
    linked_shop,
    needs,
    write_csv,
    write_shop_files,
)
from tests.support.servers import SERVERS
from tests.support.web_server import served


def row_of(reader, first_cell):
    """The pieces of code in the rest of the table row whose first cell holds this text."""
    [rest] = re.findall(rf"^\| [^|]*{re.escape(first_cell)}[^|]*\|(.*)", reader.text, re.M)
    return re.findall("`(.*?)`", rest)


def described_shop(reader):
    """The shop in our own tables, with titles, categories and prices."""
    write_shop_files("orders.csv", "products.csv")
    oso = reader.names["oso"] = built_shop(reader.db)
    oso.import_items("products.csv")
    reader.ini("")
    return oso


@follows("your-data.md", "sqlite", "mariadb")
def test_your_data(reader, db):
    oso = db.built(B)
    reader.follow("Writing with SQL")
    times = db.sql("SELECT rated_at FROM oso_user_ratings WHERE user_id = 7 ORDER BY item_id")
    assert times == [(pytest.approx(time.time(), abs=600),), (1700000000,)]
    oso.refresh()
    assert [row.title for row in oso.get_trending_items(user_id=7)] == ["Kettle"]
    reader.ini("")
    reader.follow("Ids")
    assert ids(db.open().get_trending_items(user_id="7")) == ["40"]


@follows("linking.md", "sqlite", *SERVERS)
def test_linking(reader, db):
    reader.sql("""
        CREATE TABLE reviews (customer_id INT, product_id INT, stars INT, created_at DATETIME,
          PRIMARY KEY (customer_id, product_id));
        INSERT INTO reviews VALUES (1, 10, 5, '2025-01-01'), (1, 20, 5, '2025-01-02'),
          (1, 30, 5, '2025-01-03'), (1, 40, 5, '2025-01-04'), (2, 10, 5, '2025-01-05');
        CREATE TABLE products (id INT PRIMARY KEY, name TEXT, categories TEXT, stock INT);
        INSERT INTO products VALUES (20, 'Pot', 'A|B', 1), (30, 'Cup', 'B', 0);
    """)
    reader.ini(reader.take("Ratings, plays or events", "ini") + reader.take("Products", "ini"))
    cli("migrate")
    cli("build")
    assert [row.title for row in db.open().get_recommended_items_by_user(2, category="B")] == [
        "Pot"
    ]


@follows("files.md")
def test_importing_files(reader, db):
    write_shop_files("orders_export.csv", "products_export.csv")
    reader.ini("")
    reader.follow("Importing files")
    assert db.sql("SELECT title FROM oso_items WHERE item_id = 101") == [("tea",)]
    reader.start_afresh()
    rows = [(1, item, "n/a" if item == 7 else 4) for item in range(2, 9)]
    write_csv("ratings.csv", "user item rating", rows)
    assert reader.take("Bad rows", "text") in cli("import ratings.csv", 1).stderr


@follows("events.md")
def test_events(reader, db):
    oso = reader.names["oso"] = built_shop(db)
    reader.follow()
    assert ids(oso.get_items_to_buy_again(500)) == [104]
    reader.python(reader.examples[0][2])
    assert db.sql("SELECT quantity, amount FROM oso_events WHERE event_id > ''") == [(2, 9)]


@follows("guests.md")
def test_guests_and_visitors(reader, db):
    oso = reader.names["oso"] = built_shop(db)
    reader.follow()
    lists = [reader.names[name] for name in ("for_visitor", "for_user", "unstored")]
    assert lists == 3 * [oso.get_recommended_items_by_user(500, 4)]
    assert lists[0] != oso.get_trending_items(4) == oso.get_recommended_items_by_user(None, 4)


@follows("items.md")
def test_items(reader, db):
    oso = described_shop(reader)
    before = {row.item_id: row.score for row in oso.get_trending_items(30)}
    reader.follow()
    after = {row.item_id: row.score for row in oso.get_trending_items(30)}
    assert before.keys() - after.keys() == {103, POSTAGE}
    assert round(after[106] / before[106], 6) == 2
    assert ids(oso.get_recommended_items_by_id(101, 2)) == [108, 102]
    oso.refresh()
    assert oso.get_recommended_items_by_id(150, fallback=False)


@follows("options.md")
def test_each_way_to_write_options_gives_the_same_list(reader, db):
    oso = described_shop(reader)
    for item in PRODUCTS:
        oso.set_item(item, brand=f"brand {item % 2}", added_at=1 if item == 105 else time.time())

    def written(way, separator):
        return separator.join(each for each in row_of(reader, way) if re.search(r"\d", each))

    reader.python(f"listed = oso.get_trending_items({written('Python', ', ')})")
    expected = ids(reader.names["listed"])
    assert len(expected) == 4
    printed = cli(f"recommend --trending --format json {written('A command', ' ')}").stdout
    assert [row["item_id"] for row in json.loads(printed)] == expected
    reader.ini("[list.written]\nkind = trending\n" + written("named list", "\n"))
    cli("migrate")
    assert ids(db.open().show("written")) == expected
    body = json.loads(f"{{{written('HTTP body', ', ')}}}") | {"item_ids": list(PRODUCTS)}
    with served(web.create_app(oso)) as client:
        answers = client.get(f"/trending?{written('query', '&')}"), client.post("/rank", json=body)
    for answer in answers:
        assert [row["item_id"] for row in answer.json()["items"]] == expected


@follows("named-lists.md", "mariadb")
def test_named_lists(reader, db):
    linked_shop(db)
    reader.ini(Path("config.ini").read_text() + reader.take("Named lists", "ini"))
    assert reader.follow().splitlines()[2].split()[::2] == ["106", "pinned"]

    reader.names["oso"] = db.open()
    reader.python(f"shown = {row_of(reader, 'Python')[0]}")
    [call] = row_of(reader, "SQL on")
    assert [row[:4] for row in db.sql(call)] == as_rows(reader.names["shown"])
    reader.sh(row_of(reader, "Export")[0])
    assert "101,1,106," in Path("related.csv").read_text()


@needs("php")
@follows("other-languages.md", "mariadb")
def test_php_and_sql(reader, db):
    """tests/queries/test_other_languages.py compares every one of these lists with Python's."""
    linked_shop(db)
    reader.let_php_in("SELECT, EXECUTE")
    reader.follow()
    for name in ("add_ons", "related", "with_cart", "affordable", "for_you"):
        assert len(reader.names[name]) == 4


@needs("php")
@follows("results.md", "mariadb")
def test_from_showing_a_list_to_the_report(reader, db):
    oso = reader.names["oso"] = linked_shop(db)
    before = Reader("other-languages.md", db)
    before.let_php_in("SELECT, INSERT, EXECUTE")
    before.follow("CALL a procedure", "Named lists")
    db.sql("DELETE FROM oso_shown")
    # The page that the link opens, in the same script.
    opening = "// On the page"
    reader.ours[opening] = f"parse_str(parse_url($links[0], PHP_URL_QUERY), $_GET); {opening}"
    reader.script, reader.variables = before.script, before.variables
    reader.follow("1. Hold back a control group")
    cli("migrate")
    reader.follow()
    totals = oso.report().lists["product_page"]
    assert (totals.clicks, totals.orders) == (2, 0)
    assert "It is too early to tell" in reader.printed["openslopeone report --days 28"]


@needs("curl")
@follows("http.md")
def test_http(reader, db):
    described_shop(reader)
    reader.variables["OPENSLOPEONE_API_KEY"] = ""
    with patch("uvicorn.run") as run:
        reader.sh(reader.take("HTTP", "sh"))
    keyless, with_key = run.call_args.args[0], web.create_app(db.open(api_key="secret"))
    paths = keyless.openapi()["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert set(re.findall("`([A-Z]+ /.*?)`", reader.text)) == routes | {"GET /openapi.json"}

    for heading, app in (("HTTP", keyless), ("Writes", with_key)):
        with served(app) as client:
            reader.ours["localhost:8000"] = f"127.0.0.1:{client.base_url.port}"
            for example in reader.take(heading, "console").split("$ ")[1:]:
                command, _, shown = example.partition("\n")
                line = f"KEY=secret; {command} --silent --noproxy '*'"
                answer = subprocess.check_output(line, shell=True, text=True)
                # The scores move with every change to the model.
                expected = json.loads(shown or "null", parse_float=lambda _: ANY)
                assert json.loads(answer or "null") == expected
    assert db.sql("SELECT user_id, item_id FROM oso_events WHERE kind = 'cart'") == [(7, 104)]


@follows("export.md")
def test_export(reader, db):
    oso = described_shop(reader)
    reader.follow()
    assert Path("top.csv").read_text().startswith("user_id,position,item_id,score,source,title\n")
    related = db.sql("SELECT item_id FROM oso_related WHERE for_item_id = 101 ORDER BY position")
    assert [item for (item,) in related] == ids(oso.get_recommended_items_by_id(101))
    for text, cell in re.findall("`([^`]*)` becomes `(.*?)`", reader.text):
        assert reader.names["original"](cell) == text


@follows("preview.md")
def test_the_preview(reader, db):
    described_shop(reader)
    with patch("uvicorn.Server.run") as run:
        assert "The preview is at http://127.0.0.1:" in reader.follow()
    run.assert_called_once()


@follows("evaluate.md")
def test_evaluating(reader, db):
    described_shop(reader)
    rows = [row for row in journeys(1, 30) if row[3]]
    for name, part in (("ratings", rows), ("train", rows[::2]), ("test", rows[1::2])):
        write_csv(f"{name}.csv", "user item rating time", part)
    write_csv("plays.csv", "user item plays time", rows)
    verdicts = reader.take("Measure the lists on your data", "text")
    reader.follow()
    assert Path("chart.png").exists()

    def wording(text):
        particulars = r'beat|lose to|cannot be told apart from|".*?"|\d[\d.,]*'
        return re.sub(particulars, "_", " ".join(text.split())).split(" lists.")[:4]

    assert wording(reader.printed["openslopeone evaluate"]) == wording(verdicts)


@follows("production.md", "mariadb")
def test_production(reader, db):
    db.built(B)
    reader.ini("")
    scheduled = reader.take("Schedule", "crontab") + reader.take("Schedule", "systemd")
    *jobs, check, service = re.findall(r"bin/openslopeone ([\w -]+)", scheduled)
    assert [cli(line).output for line in (*jobs, service)] == ["", "", ""]
    assert cli(check).stderr == ""
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, **local) as cluster:
        reader.ours["tcp://scheduler:8786"] = cluster.scheduler_address
        reader.follow()
    assert ids(db.open().get_recommended_items_by_user(3)) == [20, 30]


@follows("servers.md", *SERVERS)
def test_grants_and_a_callers_transaction(reader, db):
    site, builder = db.account("USAGE"), db.account("USAGE")
    for name, url in (("site", site), ("builder", builder)):
        reader.ours[f"shop.* TO {name}"] = f"{db.name}.* TO {sa.make_url(url).username}"
    reader.follow("Grants")
    oso = db.open(builder)
    oso.import_ratings([(1, 10), (1, 20)])
    oso.build()

    db.sql("CREATE TABLE orders (id INT PRIMARY KEY)")
    engine, oso = sa.create_engine(site, poolclass=sa.NullPool), db.open(site)
    reader.names |= {"engine": engine, "oso": oso, "user_id": 2, "item_id": 10}
    reader.names["insert_order"] = sa.text("INSERT INTO orders VALUES (1)")
    reader.follow("Your own transaction")
    oso.refresh()
    with engine.connect() as connection:
        assert connection.scalar(sa.text("CALL oso_recommend_by_user(2, 1)")) == 20
    reader.take("Replicas", "ini")  # tests/database/test_replica.py starts its replicas with this


@follows("reference.md")
def test_opening_a_database(reader, db):
    db.built(B)
    reader.ini("")
    reader.follow()
    assert ids(reader.names["oso"].get_recommended_items_by_user(3)) == [20, 30]


@follows("benchmarks.md")
def test_the_benchmarks_take_these_arguments(reader, db):
    reader.follow()


@follows("methods.md")
def test_the_quality_benchmarks_take_these_arguments(reader, db):
    reader.follow()


@follows("architecture.md")
def test_the_contributors_scripts_exist(reader, db):
    reader.follow()
