"""What the pages show, and to whom."""

import json
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from openslopeone import preview, web
from openslopeone.preview.snippets import SERVER
from tests.preview.shops import (
    ITEMS,
    MARKUP,
    TOKEN,
    USER,
    awkward_shop,
    opener,
    shelves,
    shown,
    snippet,
)
from tests.support.commands import cli
from tests.support.databases import B, ids, parse
from tests.support.faults import intercepted
from tests.support.web_server import served

PATHS = ["/", "/search", "/item", "/user", "/try"]


def test_every_route_needs_the_token_and_a_loopback_name(sqlite_db):
    app = preview.create_app(sqlite_db.built(B), TOKEN)
    client = sqlite_db.cleanup.enter_context(served(app))
    for path in [route.path for route in app.routes]:
        allowed = client.get(path, params={"id": 10, "token": TOKEN})
        assert allowed.status_code == 200
        assert allowed.headers["Referrer-Policy"] == "no-referrer"
        assert "default-src 'none'" in allowed.headers["Content-Security-Policy"]
        for query in ("", "?token=", "?token=é", f"?token={TOKEN}x"):
            assert client.get(path + query).status_code == 403
        with_token = f"{path}?token={TOKEN}"
        assert client.get(with_token, headers={"Host": "shop.example"}).status_code == 400
        assert client.post(with_token).status_code == 405


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot listen on port {port}" in cli(f"preview --port {port}", 1).stderr


def test_every_snippet_gives_the_list_beside_it(db):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    oso = awkward_shop(db, api_key="a-secret-key")
    fetch, client = opener(db, oso), db.cleanup.enter_context(served(web.create_app(oso)))
    pages = [
        fetch("/"),
        fetch("/user", id=USER),
        fetch("/try", like=ITEMS[1:3], dislike=ITEMS[3], cart=ITEMS[1:6]),
        *(fetch("/item", id=item) for item in ITEMS[:6]),
    ]
    lists = [shelf for page in pages for shelf in shelves(page)]
    assert len(lists) == 17
    assert "a-secret-key" not in "".join(pages)
    for shelf in lists:
        wanted = shown(shelf)
        assert wanted
        assert ids(eval(snippet(shelf, "Python"), {"oso": oso})) == wanted

        curl = snippet(shelf, "HTTP").replace(SERVER, str(client.base_url))
        environment = {
            "OPENSLOPEONE_API_KEY": "a-secret-key",
            "PATH": Path(shutil.which("curl")).parent,
        }
        answer = subprocess.run(curl, shell=True, env=environment, capture_output=True, check=True)
        assert [row["item_id"] for row in json.loads(answer.stdout)["items"]] == wanted

        sql = snippet(shelf, "SQL")
        if "by_ratings" in snippet(shelf, "Python"):
            assert sql is None
        elif db.kind == "sqlite":
            name, values = re.fullmatch(r"openslopeone sql (\w+)  # .*? with (.*)", sql).groups()
            literals = re.findall(r":(\w+) = (.*?)(?=, :limit|$)", values)
            given = {name: db.sql(as_written(f"SELECT {text}"))[0][0] for name, text in literals}
            assert [row[0] for row in db.sql(oso.sql(name), given)] == wanted
        else:
            assert [row[0] for row in db.sql(as_written(sql))] == wanted


def as_written(sql):
    return sql.replace(":", "\\:")


def test_text_stays_text_and_the_pages_only_read(db):
    oso = awkward_shop(db)
    if db.kind != "sqlite":
        oso = db.open(db.account("SELECT"))
    fetch, statements = opener(db, oso), []
    with intercepted(oso, lambda _, statement: statements.append(statement)):
        pages = [fetch(path, id=ITEMS[0], cart=ITEMS[0]) for path in PATHS]
        pages += [fetch(path, id=MARKUP, q=MARKUP, like=MARKUP) for path in PATHS]
        user = fetch("/user", id=USER)
        for text in ("éCLAIR script", "100%", "wool_", ITEMS[5], "%", "_o"):
            pages.append(fetch("/search", q=text))
    found = [ITEMS[:1], ITEMS[1:2], ITEMS[1:2], ITEMS[5:6], ITEMS[1:2], []]
    assert [shown(page) for page in pages[-6:]] == found
    assert "Because of <a" in user
    assert "Bought · 14 Nov 2023" in user
    everything = user + "".join(pages)
    assert "&lt;script&gt;" in everything
    assert 'src="https://images.example/a.png?&#34;onerror' in everything
    assert not re.search('<script|<img src=x|<b>&amp;|javascript:|"onerror', everything)
    assert {statement.split()[0] for statement in statements} <= {"SELECT", "WITH", "SET"}


def test_filler_is_marked_and_nothing_else(sqlite_db):
    oso = awkward_shop(sqlite_db)
    fetch = opener(sqlite_db, oso)
    sources = [row.source for row in oso.get_recommended_items_by_id(ITEMS[0], 6)]
    marks = re.findall(r'<li class="card( filler)?"', shelves(fetch("/item", id=ITEMS[0]))[0])
    assert set(sources) == {"neighbors", "popular"}
    assert [bool(mark) for mark in marks] == [source == "popular" for source in sources]
    assert "card filler" not in fetch("/")


def test_a_sites_own_tables_are_searched_and_shown(db):
    db.sql("CREATE TABLE plays (id INT PRIMARY KEY, who INT, what INT, n INT)")
    db.sql(
        "CREATE TABLE `the goods` (sku VARCHAR(9) PRIMARY KEY, name TEXT, tags TEXT, stock INT, "
        "photo TEXT)"
    )
    for row in enumerate(parse(B)):
        db.sql("INSERT INTO plays VALUES ({}, {}, {}, {})".format(row[0], *row[1]))
    db.sql(
        "INSERT INTO `the goods` VALUES ('10', 'Red hat', 'Hats, Red', 1, 'http://a.example/1'), "
        "('20', 'Red scarf', NULL, 0, NULL), ('30', 'Blue hat', 'Hats', 1, NULL), "
        "('40', 'Green HAT', 'Hats', 1, NULL), ('x', 'Odd hat', NULL, 1, NULL)"
    )
    columns = {"user": "who", "item": "what", "value": "n", "id": "sku", "title": "name"}
    columns |= {"category": "tags", "available": "stock", "image": "photo"}
    settings = {f"{role}_column": name for role, name in columns.items()}
    oso = db.open(table="plays", values="plays", items_table="the goods", **settings)
    oso.migrate()
    oso.build()
    fetch = opener(db, oso)
    assert shown(fetch("/search", q="hat")) == ["10", "30", "40"]
    assert shown(fetch("/search", q="😀")) == []
    assert "User <bdi>2</bdi></b><span>3 items" in fetch("/search", q="2")
    assert "5 plays" in fetch("/user", id=1)
    assert "Never listed" in fetch("/item", id=20)
    item = fetch("/item", id=10)
    assert re.findall('<bdi class="tag">(.*?)<', item) == ["Hats", "Red"]
    assert 'src="http://a.example/1"' in item
    assert "About 25% of items are hidden or unavailable" in fetch("/")
    assert shown(fetch("/search").split("New items")[1]) == ["40"]


def test_stars_without_times_or_titles(sqlite_db):
    oso = sqlite_db.built(B, scale=(1, 5))
    fetch = opener(sqlite_db, oso)
    overview = fetch("/")
    assert "About 100% of items have no title" in overview
    assert "Without times" in overview
    assert "more than two days old" not in overview
    user = fetch("/user", id=2)
    assert re.findall('"facts">(Rated.*?)<', user) == ["Rated 3", "Rated 2", "Rated 2"]
    assert "Buy again" not in user
    (visitor,) = shelves(fetch("/try", like=20, dislike=30))
    assert "({30: 1.0, 20: 5.0}, limit=8)" in snippet(visitor, "Python")
    assert "is not a 64-bit integer" in fetch("/item", 400, id="abc")
    assert "at most 50 items" in fetch("/try", 400, like=list(range(51)))
    sqlite_db.sql("UPDATE oso_model SET built_at = built_at - 3 * 86400")
    assert re.search("3 days ago.*more than two days old", fetch("/"), re.S)


def test_without_a_model_every_page_says_to_build(sqlite_db):
    oso = sqlite_db.open()
    oso.import_ratings(parse(B))
    fetch = opener(sqlite_db, oso)
    for path in PATHS:
        assert "<code>openslopeone build</code>" in fetch(path, id=1)


def test_without_a_database_none_is_made(sqlite_db, tmp_path):
    fetch = opener(sqlite_db, sqlite_db.open())
    for path in PATHS:
        assert "There is no database at" in fetch(path)
    assert list(tmp_path.iterdir()) == []


def test_a_server_that_is_down_is_named_without_its_password(sqlite_db):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        oso = sqlite_db.open(f"mysql://app:hunter2@127.0.0.1:{closed.getsockname()[1]}/shop")
        page = opener(sqlite_db, oso)("/", 503)
    assert "Cannot reach" in page
    assert "hunter2" not in page


def test_named_lists_are_shown_with_their_parameters(sqlite_db):
    lists = {"cheap": {"kind": "item", "where": "price < :most"}, "top": {"kind": "trending"}}
    oso = sqlite_db.built(B, lists=lists)
    oso.import_items([{"id": 20, "price": 5}, {"id": 30, "price": 50}])
    client = sqlite_db.cleanup.enter_context(served(preview.create_app(oso, TOKEN)))
    page = client.get("/item", params={"id": 10, "param.most": 9, "token": TOKEN}).text
    shelf = page[page.index('id="cheap"') :]
    assert ("Item 20" in shelf, "Item 30" in shelf) == (True, False)
    assert "oso.show(" in shelf
    assert 'id="top"' in client.get("/", params={"token": TOKEN}).text
