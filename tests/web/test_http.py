"""The HTTP layer, through a real server on loopback."""

import json
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import asdict
from urllib.parse import quote

import pytest
import uvicorn
from click.testing import CliRunner

from openslopeone import ConfigError, web
from openslopeone.cli import main
from openslopeone.options import ListOptions
from openslopeone.schema.runs import locked
from openslopeone.web.inputs import MAX_BODY
from tests.support.databases import B, new_database, parse
from tests.support.servers import LocalServer, NoServerError
from tests.support.web_server import served

KEY = "open-sesame"
LIST, RATING = "/users/3/recommendations", "/users/3/ratings/20"
JSON = {"Content-Type": "application/json"}
SHOP = (
    "1: 10=5 20=4 30=2 40=5; 2: 10=4 20=5 50=3 60=1; 3: 10=5 30=1; "
    "4: 20=4 40=5 50=2 70=4; 5: 10=3 30=2 40=4 60=5; 6: 80=5"
)
OPTIONS = [
    *({"method": method} for method in ("weighted", "basic", "bipolar", "popular")),
    {"limit": 2},
    {"offset": 1},
    {"exclude": [20, 40]},
    {"only": [20, 80]},
    {"category": "books"},
    {"category": ["books", "films"]},
    {"include_rated": True},
    {"exclude_top": 3},
    {"min_support": 2},
    {"fallback": False},
]


@pytest.fixture
def client_of():
    """A function that serves an engine, and returns a client that sends its key."""
    with ExitStack() as stack:

        def start(oso):
            key = oso.settings.api_key
            headers = {"Authorization": f"Bearer {key}".encode()} if key else {}
            return stack.enter_context(served(web.create_app(oso), headers))

        yield start


@pytest.fixture
def client(sqlite_db, client_of):
    return client_of(sqlite_db.built(B, api_key=KEY, scale=(1, 5)))


def as_json(result):
    if isinstance(result, list):
        return {"items": [asdict(item) for item in result]}
    return json.loads(json.dumps(asdict(result)))


def assert_refused(response, status, cause):
    assert (response.status_code, cause in response.text) == (status, True), response.text


def data_routes(client):
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        if path != "/health":
            yield from (
                (method, path.format(user_id=1, item_id=10, visitor=1, name="top", other_id=20))
                for method in methods
            )


def test_answers_equal_the_python_api(db, client_of):
    oso = db.built(SHOP, bipolar=True, api_key=KEY)
    oso.set_item(20, categories=["films"])
    oso.set_item(40, title="Café ☕", categories=["books"])
    client, visitor = client_of(oso), {10: 5, 30: 1.5}
    elsewhere = "visitor", "exclude_viewed", "price", "max_age", "max_per"  # in the shop's tests
    assert {*elsewhere, *(name for options in OPTIONS for name in options)} == {
        "limit",
        *ListOptions.__annotations__,
    }
    default = client.get(LIST).json()
    assert list(default["items"][0]) == ["item_id", "score", "source", "title"]

    for options in [{}, *OPTIONS]:
        by_user = client.get(LIST, params=options).json()
        assert by_user == as_json(oso.get_recommended_items_by_user(3, **options))
        assert by_user != default or not options, f"{options} shows nothing on this data"
        by_item = client.get("/items/10/recommendations", params=options).json()
        assert by_item == as_json(oso.get_recommended_items_by_id(10, **options))
        by_ratings = client.post("/recommendations", json={"ratings": visitor, **options}).json()
        assert by_ratings == as_json(oso.get_recommended_items_by_ratings(visitor, **options))
    for options in ({}, {"method": "weighted", "min_support": 2}):
        predicted = client.get("/users/3/predictions/40", params=options).json()
        assert predicted == as_json(oso.predict(3, 40, **options))
        explained = client.get("/users/3/explanations/40", params=options).json()
        assert explained == as_json(oso.explain(3, 40, **options))
        assert explained["reasons"]


def test_text_ids_are_read_and_written_unchanged(db, client_of):
    names = ["007", "7", "a/b", "a%2Fb", "/", "x/ratings/y", "a b+c ", "é☕😀", "?#&", "a\nb", ".."]
    rows = [(name, item, 4) for name in names for item in (name, "shared")]
    oso = db.built(rows, api_key=KEY)
    client = client_of(oso)
    for name in names:
        part = quote(name, safe="").replace(".", "%2E")
        by_user = client.get(f"/users/{part}/recommendations").json()
        assert by_user == as_json(oso.get_recommended_items_by_user(name))
        by_item = client.get(f"/items/{part}/recommendations").json()
        assert by_item == as_json(oso.get_recommended_items_by_id(name))
        only = client.get("/users/new/recommendations", params={"only": name}).json()
        assert [item["item_id"] for item in only["items"]] == [name]

        assert client.put(f"/users/{part}/ratings/{part}", json={"rating": 2.5}).status_code == 204
        assert (name, name, 2.5) in db.ratings()
        assert client.delete(f"/users/{part}/ratings/{part}").status_code == 204
    assert client.delete("/users/007").status_code == 204
    assert db.ratings() == sorted((name, "shared", 4) for name in names[1:])
    assert ("007", "shared") not in db.pairs()


def test_events_need_no_values(sqlite_db, client_of):
    oso = sqlite_db.built(B, values="events", api_key=KEY)
    client = client_of(oso)
    listed = client.post("/recommendations", json={"ratings": [10, "20"]}).json()
    assert listed == as_json(oso.get_recommended_items_by_ratings([10, 20]))
    assert client.put(RATING).status_code == 204
    assert (3, 20, 1) in sqlite_db.ratings()


def test_bad_input_is_refused_with_its_cause(client, sqlite_db):
    before = sqlite_db.ratings()
    for path, cause in {
        "/users/abc/recommendations": "not a 64-bit integer",
        "/users/007/recommendations": "not a 64-bit integer",
        "/users/%00/recommendations": "NUL",
        "/users/%ED%A0%80/recommendations": "utf-8",
        f"/items/{'9' * 256}/recommendations": "255",
        "/users/3/predictions/20?method=popular": "predicts no rating",
        "/users/3/explanations/20?limit=1": "query.limit",
        f"{LIST}?limt=1": "query.limt",
        f"{LIST}?limit=1001": "1000",
        f"{LIST}?limit=-1": "query.limit",
        f"{LIST}?limit=NaN": "query.limit",
        f"{LIST}?offset=10001": "10000",
        f"{LIST}?method=magic": "neighbors",
        f"{LIST}?category=%FF": "UTF-8",
        f"{LIST}?only=": "item id",
        f"{LIST}?limit=1&limit=2": "query.limit: Given more than once",
        f"{LIST}?fallback=false&f%61llback=true": "query.fallback: Given more than once",
        "/users/3/predictions/20?method=basic&method=basic": "query.method: Given more than once",
        f"{LIST}?{'exclude=1&' * 1001}": "1000",
    }.items():
        assert_refused(client.get(path), 422, cause)
    for body, cause in {
        '{"ratings": {"10": NaN}}': "finite",
        '{"ratings": {"10": 6}}': "outside the scale",
        r'{"ratings": {"\ud800": 5}}': "item id",
        r'{"ratings": {"\ud800": "\ud800"}}': "item id",
        r'{"ratings": {}, "\ud800": 1}': "body",
        r'{"ratings": {}, "category": "\ud800"}': "category",
        '{"ratings": {}, "only": [true]}': "body.only",
        '{"ratings": {}, "limt": 1}': "body.limt",
        json.dumps({"ratings": {}, "only": [1] * 50_001}): "50000",
        '{"ratings": ': "JSON",
        '{"ratings": {}, "only": [10], "only": [20]}': "body.only: Given more than once",
        '{"ratings": {"10": 5, "10": 1}}': "body.10: Given more than once",
        r'{"ratings": {"\ud800": 5, "\ud800": 1}}': "Given more than once",
        '{"ratings": {}, "fallback": "false"}': "body.fallback",
    }.items():
        assert_refused(client.post("/recommendations", content=body, headers=JSON), 422, cause)
    for value in ("NaN", "Infinity", "1e999", "9" * 400, "true", '"4"', "null", "6"):
        response = client.put(RATING, content=f'{{"rating": {value}}}', headers=JSON)
        assert response.status_code == 422, value
    twice = client.put(RATING, content='{"rating": 1, "rating": 5}', headers=JSON)
    assert_refused(twice, 422, "body.rating: Given more than once")
    for body in (b"\xff\xfe\xff", b"[" * 100_000):
        assert client.put(RATING, content=body, headers=JSON).is_client_error
    assert client.put(RATING, content=b"\xff").status_code == 422
    assert_refused(client.post("/recommendations?limit=1", json={"ratings": {}}), 422, "limit")
    assert_refused(client.delete("/users/3?item_id=10"), 422, "item_id")
    assert client.delete("/users/3/ratings/").status_code == 404
    assert sqlite_db.ratings() == before


def test_a_body_is_limited_even_in_chunks(client):
    full = b'{"ratings": {}}'.ljust(MAX_BODY)
    for body, status in ((full, 200), (full + b" ", 413), (iter([full, b" "]), 413)):
        assert client.post("/recommendations", content=body, headers=JSON).status_code == status


def test_with_no_key_only_local_names_read_and_nobody_writes_or_explains(sqlite_db, client_of):
    client = client_of(sqlite_db.built(B))
    for host in ("localhost", "127.0.0.1:8000", "[::1]:8000"):
        assert client.get(LIST, headers={"Host": host}).status_code == 200
    for host in ("shop.example", "localhost.shop.example", "127.0.0.1.shop.example:8000"):
        assert_refused(client.get(LIST, headers={"Host": host}), 400, "host")
    for method, path in data_routes(client):
        if method in ("put", "delete") or "/explanations/" in path:
            response = client.request(method, path, headers={"Authorization": "Bearer None"})
            assert_refused(response, 403, "api_key")
    assert len(sqlite_db.ratings()) == len(parse(B))
    assert client.get("/docs").status_code == client.get("/redoc").status_code == 404


def test_a_key_guards_every_data_route(sqlite_db, client_of, caplog):
    caplog.set_level("DEBUG", "openslopeone")
    client = client_of(sqlite_db.built(B, api_key=f"{KEY}-é"))
    assert client.get(LIST, headers={"Host": "shop.example"}).status_code == 200
    del client.headers["Authorization"]
    for method, path in data_routes(client):
        for wrong in (None, b"Bearer", b"Bearer \xff", f"Bearer {KEY}", f"Basic {KEY}-é".encode()):
            response = client.request(method, path, headers=wrong and {"Authorization": wrong})
            assert_refused(response, 401, "API key")
            assert KEY not in response.text
    assert client.get("/health").json() == {"status": "ok"}
    assert len(sqlite_db.ratings()) == len(parse(B))
    assert KEY not in caplog.text


def test_another_address_needs_a_key(sqlite_db, monkeypatch):
    started = []
    monkeypatch.setattr(uvicorn, "run", lambda _, host, **__: started.append(host))
    for host in ("0.0.0.0", "::", "", "shop.example"):
        with pytest.raises(ConfigError, match="needs an API key"):
            web.serve(sqlite_db.open(), host, 0)
    assert CliRunner().invoke(main, ["--db", sqlite_db.url, "serve"]).exit_code == 0
    web.serve(sqlite_db.open(api_key=KEY), "0.0.0.0", 0)
    assert started == ["127.0.0.1", "0.0.0.0"]


def test_a_port_in_use_is_a_plain_failure(sqlite_db):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [sys.executable, "-m", "openslopeone", "--db", sqlite_db.url, "serve", "--port"]
        port = str(taken.getsockname()[1])
        done = subprocess.run([*command, port], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "Cannot serve on 127.0.0.1" in done.stderr


def test_an_empty_database_heals_once_built(sqlite_db, client_of):
    oso = sqlite_db.open()
    client = client_of(oso)
    for path in (LIST, "/health"):
        assert_refused(client.get(path), 503, "migrate")
    oso.import_ratings(parse(B))
    for path in (LIST, f"{LIST}?method=weighted", "/health"):
        assert_refused(client.get(path), 503, "build")
    oso.build(pairs="strongest")
    assert client.get(LIST).status_code == client.get("/health").status_code == 200
    assert_refused(client.get(f"{LIST}?method=weighted"), 409, "pairs=all")


def test_a_linked_table_is_never_written(sqlite_db, client_of):
    sqlite_db.sql("CREATE TABLE reviews (user_id INTEGER, item_id INTEGER, rating REAL)")
    sqlite_db.sql("INSERT INTO reviews VALUES (1, 10, 4), (1, 20, 5)")
    oso = sqlite_db.open(table="reviews", value_column="rating", api_key=KEY)
    oso.migrate()
    oso.build()
    client = client_of(oso)
    assert_refused(client.put(RATING, json={"rating": 4}), 409, "only reads")


def test_forgetting_during_a_build_asks_for_another_call(sqlite_db, client_of):
    oso = sqlite_db.built(B, api_key=KEY, lock_timeout=0)
    client = client_of(oso)
    with locked(oso._store.database):
        assert_refused(client.delete("/users/1"), 503, "Call again")
    assert client.delete("/users/1").status_code == 204


def test_a_refusal_by_the_database_is_explained_only_in_the_log(server_db, client_of, caplog):
    response = client_of(server_db.open(server_db.account("INSERT"))).get(LIST)
    assert response.status_code == 503
    assert not re.search(f"127.0.0.1|oso_|{server_db.name}", response.text)
    assert server_db.name in caplog.text


def test_an_outage_heals(client_of, tmp_path):
    try:
        server = LocalServer("mariadb")
    except NoServerError as error:
        pytest.skip(str(error))
    with server, new_database("mariadb", server.url, tmp_path) as db:
        client = client_of(db.built(B, api_key=KEY))
        before = client.get(LIST).json()
        server.kill()
        try:
            during = [client.get(LIST), client.get("/health"), client.delete(RATING)]
            assert client.get("/metrics").status_code == 200
        finally:
            server.start()
        for response in during:
            assert_refused(response, 503, "unreachable")
            assert "Retry-After" in response.headers
            assert not re.search(f"127.0.0.1|root|{server.port}|{db.name}", response.text)
        assert client.get(LIST).json() == before
        assert client.get("/health").status_code == 200


def test_metrics_are_labelled_by_template(client):
    for path in ("/users/1/recommendations", "/users/2/recommendations", "/private"):
        client.get(path)
    client.request("PROPFIND", "/users/private")
    text = client.get("/metrics").text
    assert dict(re.findall(r"duration_seconds_count\{(.*)\} (.*)", text)) == {
        'method="GET",route="/users/{user_id}/recommendations",status="200"': "2.0",
        'method="GET",route="other",status="404"': "1.0",
        'method="other",route="/users/{user_id}",status="405"': "1.0",
    }


def test_schemathesis_finds_nothing(sqlite_db, client_of):
    # With text ids, generated ids are valid and reach the SQL.
    oso = sqlite_db.built(B, api_key=KEY, user_ids="text", item_ids="text")
    command = [sys.executable, "-m", "schemathesis.cli", "run", "--seed=1", "--max-examples=8"]
    command += ["--phases=fuzzing", "--generation-database=none", f"-HAuthorization: Bearer {KEY}"]
    # A schema cannot say which ratings and methods this database accepts.
    command += ["--exclude-checks=positive_data_acceptance"]
    url = str(client_of(oso).base_url.join("/openapi.json"))
    done = subprocess.run([*command, url], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr


def test_health_goes_through_the_cache_and_metrics_count_its_misses(client):
    for _ in range(3):
        assert client.get("/health").json() == {"status": "ok"}
    client.get(LIST, params={"min_support": 2})
    counts = dict(
        re.findall(r"^openslopeone_cache_(\w+_total\S*) (.*)", client.get("/metrics").text, re.M)
    )
    assert counts == {
        "hits_total": "2.0",
        'misses_total{reason="starting"}': "1.0",
        'misses_total{reason="min_support"}': "1.0",
    }
