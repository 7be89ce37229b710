"""What the pages show, and to whom."""

import random
import re
import socket
from pathlib import Path

from openslopeone import preview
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
from tests.support.databases import B, parse
from tests.support.faults import intercepted
from tests.support.generated import DAY, START, event, journeys, orders
from tests.support.web_server import served

PATHS = ["/", "/search", "/items", "/item", "/user", "/visitor", "/try", "/lists", "/results"]


def test_every_route_needs_the_token_and_a_loopback_name(sqlite_db):
    app = preview.create_app(sqlite_db.built(B), TOKEN)
    client = sqlite_db.cleanup.enter_context(served(app))
    for path in PATHS:
        allowed = client.get(path, params={"id": 10, "which": "untitled", "token": TOKEN})
        assert allowed.status_code == 200
        assert allowed.headers["Referrer-Policy"] == "no-referrer"
        assert "default-src 'none'" in allowed.headers["Content-Security-Policy"]
        for query in ("", "?token=", "?token=é", f"?token={TOKEN}x"):
            refused = client.get(path + query)
            assert (refused.status_code, "printed in your terminal" in refused.text) == (403, True)
            assert ("out of date" in refused.text) == (len(query) > 7)
            assert sqlite_db.name not in refused.text
        with_token = f"{path}?token={TOKEN}"
        assert client.get(with_token, headers={"Host": "shop.example"}).status_code == 400
        assert client.post(with_token).status_code == 405
    assert {route.path for route in app.routes} == {*PATHS, "/style.css", "/icon.svg"}
    assert "There is no such page" in client.get(f"/nothing?token={TOKEN}").text
    key = {"Authorization": f"Bearer {TOKEN}"}
    assert client.get("/trending", headers=key).status_code == 200
    assert client.get("/trending", headers={"Authorization": "Bearer x"}).status_code == 401
    assert client.delete("/users/1", headers=key).status_code == 404


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot listen on port {port}" in cli(f"preview --port {port}", 1).stderr


def test_text_stays_text_and_the_pages_only_read(db):
    oso = awkward_shop(db)
    if db.kind != "sqlite":
        oso = db.open(db.account("SELECT"))
    fetch, statements = opener(db, oso), []
    with intercepted(oso, lambda _, statement: statements.append(statement)):
        pages = [fetch(path, id=ITEMS[0], cart=ITEMS[0], which="untitled") for path in PATHS]
        pages += [
            fetch(path, id=MARKUP, q=MARKUP, like=MARKUP, user=MARKUP, which="unlisted")
            for path in PATHS
        ]
        user = fetch("/user", id=USER)
        for text in ("éCLAIR script", "100%", "wool_", ITEMS[5], "%", "_o"):
            pages.append(fetch("/search", q=text))
    found = [ITEMS[:1], ITEMS[1:2], ITEMS[1:2], ITEMS[5:6], ITEMS[1:2], []]
    assert [shown(page) for page in pages[-6:]] == found
    assert "Because of <bdi>" in user
    assert "Bought · 14 Nov 2023" in user
    everything = user + "".join(pages)
    assert "&lt;script&gt;" in everything
    assert 'src="https://images.example/a.png?&#34;onerror' in everything
    assert not re.search('<script|<img src=x|<b>&amp;|javascript:|"onerror', everything)
    assert {statement.split()[0] for statement in statements} <= {"SELECT", "WITH", "SET", "CALL"}
    assert {s for s in statements if s.startswith("CALL")} <= {"CALL oso_no_such_procedure()"}
    assert "Stored procedures" not in everything


def test_fallback_is_marked_and_nothing_else(sqlite_db):
    oso = awkward_shop(sqlite_db)
    fetch = opener(sqlite_db, oso)
    sources = [row.source for row in oso.get_recommended_items_by_id(ITEMS[0], 6)]
    marks = re.findall(r'<li class="card( fallback)?"', shelves(fetch("/item", id=ITEMS[0]))[0])
    assert set(sources) == {"neighbors", "popular"}
    assert [bool(mark) for mark in marks] == [source == "popular" for source in sources]
    assert "card fallback" not in fetch("/")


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
    assert "User <bdi>2</bdi>" in fetch("/search", q="2")
    assert "Played \u00d7 5" in fetch("/user", id=1)
    assert "It is never listed" in fetch("/item", id=20)
    item = fetch("/item", id=10)
    assert re.findall('<bdi class="tag">(.*?)<', item) == ["Hats", "Red"]
    assert 'src="http://a.example/1"' in item
    assert "1 of the 4 leading items are unavailable" in fetch("/")
    assert shown(fetch("/search").split("New items")[1]) == ["40"]


def test_stars_without_times_or_titles(sqlite_db):
    oso = sqlite_db.built(B, scale=(1, 5))
    fetch = opener(sqlite_db, oso)
    overview = fetch("/")
    assert "3 of the 3 leading items have no title" in overview
    assert "Without times" in overview
    assert not re.search(
        "days old|Trending|basket|cart", words(overview, fetch("/try"), fetch("/item", id=10))
    )
    user = fetch("/user", id=2)
    assert re.findall('"facts">(Rated.*?)<', user) == ["Rated 3", "Rated 2", "Rated 2"]
    assert "Buy again" not in user
    (visitor,) = shelves(fetch("/try", like=20, dislike=30))
    assert "([[30, 1.0], [20, 5.0]], limit=8)" in snippet(visitor, "Python")
    assert "is not a 64-bit integer" in fetch("/item", 400, id="abc")
    assert "at most 50 items" in fetch("/try", 400, like=list(range(51)))
    sqlite_db.sql("UPDATE oso_model SET built_at = built_at - 3 * 86400")
    assert re.search("The model is 3 days old.*3 days ago", fetch("/"), re.S)


def test_without_a_model_every_page_says_to_build(sqlite_db):
    oso = sqlite_db.open()
    oso.import_ratings(parse(B))
    fetch = opener(sqlite_db, oso)
    for path in ("/", "/search", "/item", "/user", "/try"):
        page = fetch(path, id=10)
        assert f"openslopeone --db {sqlite_db.url} build</code>" in page
        assert not re.search("last (build|refresh)|Nothing needs", page)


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
    assert ("Item 20" in shelf, "Item 30" in shelf, "5.00" in shelf) == (True, False, True)
    assert "oso.show(" in shelf
    assert 'id="top"' in client.get("/", params={"token": TOKEN}).text


def words(*pages):
    """What a reader sees, but for the calls."""
    return " ".join(re.sub("<pre.*?</pre>|<[^>]*>", " ", "".join(pages), flags=re.S).split())


def test_coverage_is_that_of_every_users_list(sqlite_db):
    oso = sqlite_db.built(journeys(1, items=300))
    lists = dict(oso.get_recommended_items_by_users(range(150), 10))
    listed, coverage = (
        {row.item_id for rows in lists.values() for row in rows},
        oso.status().coverage,
    )
    assert coverage.listed == len(listed) < coverage.items
    assert f"{len(listed)} items are in someone's top ten, among all 150 users" in words(
        opener(sqlite_db, oso)("/")
    )


def test_random_purchases_are_not_fit_to_launch(sqlite_db):
    chance = random.Random(1)
    times = (START + 90 * DAY * chance.random() for _ in range(4000))
    oso = sqlite_db.built(
        [event(chance.randrange(400), chance.randrange(99), "buy", t) for t in times]
    )
    assert oso.status().mix.beats_trending is not True
    page = words(opener(sqlite_db, oso)("/"))
    assert re.search("Not fit to launch .*Tried on .* (no better|worse) than the best plain", page)


def test_sales_to_guests_count(sqlite_db):
    oso = sqlite_db.built([line | {"user": None} for line in orders(1, baskets=90)])
    fetch = opener(sqlite_db, oso)
    sold = sum(line["item"] == "tea" for line in orders(1, baskets=90))
    assert f"Chosen by {sold} people" in fetch("/item", id="tea")
    browse, overview = words(fetch("/search")), words(fetch("/"))
    assert ("Popular items" in browse, "New" in browse, "build" in browse) == (True, False, False)
    assert "Guests 90" in overview
    assert "The newest data is from 29 Dec 2023" in overview


def test_a_history_has_each_event_with_its_own_date(db):
    oso = db.built(orders(1, baskets=30))
    oso.record(500, "tea", quantity=2, at=START)
    oso.record(500, "tea", "refund", quantity=2, at=START + DAY)
    fetch = opener(db, oso)
    assert "User <bdi>500" in fetch("/search", q=500)
    for day in range(12):
        oso.record(500, "tea", "view", at=START + (30 + day) * DAY)
    first, second = (
        re.findall('facts">(\\w+ .*202.)<', fetch("/user", id=500, page=n)) for n in (1, 2)
    )
    assert (len(first), first[0]) == (12, "Viewed · 25 Dec 2023")
    assert second == ["Returned \u00d7 2 · 15 Nov 2023", "Bought \u00d7 2 · 14 Nov 2023"]


def test_the_main_cause_comes_first(sqlite_db):
    oso = sqlite_db.built(orders(1))
    oso.record(500, "tea")
    sqlite_db.sql("UPDATE oso_trends SET prior = 1000 WHERE item_id = 'cup'")
    fetch = opener(sqlite_db, oso)

    def causes():
        page = shelves(fetch("/user", id=500))[0]
        return dict(
            zip(shown(page), map(words, re.findall('"why">(.*?)</ul>', page, re.S)), strict=True)
        )

    for item, text in causes().items():
        found = oso.explain(500, item)
        is_trend = not found.reasons or found.prior > found.score / 2
        assert text.startswith("Trending" if is_trend else "Because of item tea")
    assert {text.split()[0] for text in causes().values()} == {"Trending", "Because"}
    oso.set_item("pot", boost=5)
    assert causes()["pot"].startswith("Boosted \u00d7 5 80% Because of item tea")


def test_search_sets_accents_aside_and_puts_whole_titles_first(db):
    titles = ["The Godfather", "Misérables, Les (1995)", "All About Her", "Her (2013)", "Straße"]
    oso = db.built([(user, 0, 5) for user in range(3)])
    oso.import_items(enumerate([*titles, *["Heart"] * 30]))
    fetch = opener(db, oso)
    found = [shown(fetch("/search", q=text)) for text in ("miserables", "HER", "strasse")]
    assert found == [["1"], ["3", "2", "0"], ["4"]]
    first, second = (fetch("/search", q="heart", page=page) for page in (1, 2))
    assert shown(first) + shown(second) == list(map(str, range(5, 35)))
    assert all(text in words(second) for text in ("30 matches", "25 to 30 of 30", "Heart Id 34"))


def test_a_file_that_is_made_again_is_read_again(sqlite_db):
    sqlite_db.built(B).close()
    fetch = opener(sqlite_db, sqlite_db.open())
    assert shown(fetch("/")) == ["10", "20", "30"]
    Path(sqlite_db.name).unlink()
    sqlite_db.built("1: 7")
    assert shown(fetch("/")) == ["7"]
