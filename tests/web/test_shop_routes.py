"""The shop's lists and writes over HTTP, and several workers."""

import re
import socket
import subprocess
import sys

import httpx

from tests.support.databases import ids
from tests.support.faults import wait_until
from tests.support.generated import orders
from tests.web.test_http import KEY, as_json, assert_refused, client_of  # noqa: F401


def test_named_lists_and_rules(sqlite_db, client_of):  # noqa: F811
    lists = {"page": {"kind": "item", "where": "price < :most"}, "again": {"kind": "again"}}
    oso = sqlite_db.built(orders(1), values="events", api_key=KEY, lists=lists)
    client = client_of(oso)
    for price, item in enumerate(("pot", "cup", "odd1", "pen")):
        fields = {"price": price, "brand": "Acme", "added_at": "2999-01-01", "parent": 7 + price}
        assert client.patch(f"/items/{item}", json=fields).status_code == 204
    assert client.put("/items/tea/pairs/odd1", json={"rule": "pin"}).status_code == 204
    request = {"item_id": "tea", "params": {"most": 3}}
    listed = oso.show("page", **request)
    assert (ids(listed)[0], len(listed)) == ("odd1", 3)
    logged = {"id": listed.id + 1, "control": False}
    assert client.post("/lists/page", json=request).json() == as_json(listed) | logged
    click = {"item_id": "odd1", "amount": 3, "shown": logged["id"]}
    assert client.post("/events", json=click).status_code == 204
    earned = {"shown": 2, "clicks": 1, "orders": 1, "revenue": 3}
    assert client.get("/report?days=2").json()["lists"]["page"] == earned
    assert client.get("/report?days=0").status_code == 422
    assert client_of(sqlite_db.open()).get("/report").status_code == 403
    sqlite_db.sql("DROP TABLE oso_shown")
    assert client.post("/lists/page", json=request).json()["id"] is None
    assert "openslopeone_unlogged_lists_total 1.0" in client.get("/metrics").text
    assert client.delete("/items/tea/pairs/odd1").status_code == 204
    listed = oso.get_recommended_items_by_basket(["tea"], price=(1, None), max_per={"brand": 2})
    assert (ids(listed)[0], len(listed)) == ("cup", 2)
    body = {"item_ids": ["tea"], "price": [1, None], "max_per": {"brand": 2}, "max_age": "1d"}
    assert client.post("/basket/recommendations", json=body).json() == as_json(listed)
    assert len(client.get("/trending?price=1,&max_per=brand:2&max_age=1d").json()["items"]) == 2
    assert client.post("/lists/page", json={"item_id": "tea"}).status_code == 422
    assert client.post("/lists/again", json={"user_id": 2}).json()["items"]
    assert client_of(sqlite_db.open()).post("/lists/again").status_code == 403


def test_each_list_equals_the_python_api(sqlite_db, client_of):  # noqa: F811
    oso = sqlite_db.built(orders(1), values="events", api_key=KEY)
    client, many = client_of(oso), [*(f"new{number}" for number in range(25)), "tea"]
    cart = {"item_ids": ["tea"], "user_id": 2, "limit": 3}
    oso.record(500, "tea", "view")
    for answer, listed in [
        (client.get("/users/500/viewed"), oso.get_recently_viewed_items(500)),
        (
            client.get("/users/500/recommendations?exclude_viewed=true"),
            oso.get_recommended_items_by_user(500, exclude=["tea"]),
        ),
        (
            client.get("/items/tea/recommendations?user_id=2"),
            oso.get_recommended_items_by_id("tea", user_id=2),
        ),
        (
            client.post("/basket/recommendations", json=cart),
            oso.get_recommended_items_by_basket(**cart),
        ),
        (client.get("/users/2/again"), oso.get_items_to_buy_again(2)),
        (client.get("/trending?user_id=2&limit=4"), oso.get_trending_items(4, 2)),
        (client.post("/rank", json={"item_ids": many, "user_id": 2}), oso.rank(2, many)),
        (client.post("/rank", json={"item_ids": many, "limit": 2}), oso.rank(None, many, 2)),
        (
            client.post("/recommendations", json={"ratings": {"tea": "view"}}),
            oso.get_recommended_items_by_ratings({"tea": "view"}),
        ),
        (
            client.post("/recommendations", json={"ratings": [["tea", "view"], "pen"]}),
            oso.get_recommended_items_by_ratings([("tea", "view"), "pen"]),
        ),
    ]:
        assert listed
        assert answer.json() == as_json(listed)
    several = client.post("/users/recommendations", json={"user_ids": [2, "7"], "limit": 2}).json()
    assert several["users"] == [
        {"user_id": user} | as_json(oso.get_recommended_items_by_user(user, 2)) for user in (2, "7")
    ]


def test_events_dismissals_and_items_can_be_written(sqlite_db, client_of):  # noqa: F811
    oso = sqlite_db.built(orders(1), values="events", api_key=KEY)
    client = client_of(oso)
    event = {"user_id": 500, "item_id": "tea", "basket": "A-1", "at": "2024-06-01T12:00:00Z"}
    assert client.post("/events", json=event).status_code == 204
    assert (
        client.post("/events", json={"item_id": "pot", "kind": "view", "at": 5}).status_code == 204
    )
    logged = sqlite_db.sql("SELECT user_id, basket, happened_at FROM oso_events ORDER BY id")[-2:]
    assert logged == [(500, "A-1", 1717243200), (None, None, 5)]

    assert client.patch("/items/tea", json={"title": "Tea", "boost": 2}).status_code == 204
    assert oso.get_items_to_buy_again(500)[0].title == "Tea"
    assert client.put("/users/500/dismissals/tea").status_code == 204
    assert oso.get_items_to_buy_again(500) == []
    assert client.delete("/users/500/dismissals/tea").status_code == 204
    assert ids(oso.get_items_to_buy_again(500)) == ["tea"]
    assert_refused(
        client.patch("/items/tea", json={"boost": -1}), 422, "The boost -1 is not from 0"
    )

    keyless = client_of(sqlite_db.open())
    for answer in (keyless.get("/users/500/again"), keyless.post("/events", json=event)):
        assert_refused(answer, 403, "until the server has an API key")


def test_a_visitor_is_recorded_listed_signed_in_and_forgotten(sqlite_db, client_of):  # noqa: F811
    oso = sqlite_db.built(orders(1), values="events", api_key=KEY)
    client, visitor = client_of(oso), {"visitor": "c/1"}
    event = {"item_id": "tea", "amount": 4.5, "event_id": "line-1"} | visitor
    assert [client.post("/events", json=event).status_code for _ in range(2)] == [204, 204]
    stored = "SELECT user_id, amount, event_id FROM oso_events WHERE visitor = 'c/1'"
    assert sqlite_db.sql(stored) == [(None, 4.5, "line-1")]
    listed, cart = oso.get_recommended_items_by_ratings(["tea"]), {"item_ids": ["pen", "pot"]}
    for answer, expected in [
        (client.get("/recommendations", params=visitor), listed),
        (client.get("/again", params=visitor), oso.get_items_to_buy_again(None, **visitor)),
        (client.get("/trending", params=visitor), oso.get_trending_items(exclude=["tea"])),
        (client.post("/rank", json=cart | visitor), oso.rank(None, **cart, **visitor)),
    ]:
        assert expected
        assert answer.json() == as_json(expected)

    keyless = client_of(sqlite_db.open())
    for answer in (
        keyless.get("/again", params=visitor),
        keyless.put("/users/500/visitors/c%2F1"),
        keyless.delete("/visitors/c%2F1"),
    ):
        assert_refused(answer, 403, "until the server has an API key")

    assert client.put("/users/500/visitors/c%2F1").status_code == 204
    assert client.get("/users/500/recommendations").json() == as_json(listed)
    assert client.delete("/users/500").headers["Forgotten"] == "events=1, sign_ins=1"
    assert sqlite_db.sql(stored) == []
    client.post("/events", json={"item_id": "tea", "visitor": 7})
    found = [client.delete("/visitors/7").headers["Forgotten"] for _ in range(2)]
    assert found == ["events=1", "nothing"]


def test_several_workers_share_the_settings_and_the_metrics(sqlite_db, monkeypatch):
    oso = sqlite_db.built(orders(1), values="events")
    monkeypatch.setenv("OPENSLOPEONE_API_KEY", KEY)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "openslopeone", "--db", sqlite_db.url, "serve", "--workers=2"]
    with subprocess.Popen(
        [*command, f"--port={port}"], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            started = (line for line in server.stderr if "Application startup complete" in line)
            assert next(started) and next(started)  # noqa: PT018

            def get(path, key=KEY):
                headers = {"Authorization": f"Bearer {key}"}
                return httpx.get(
                    f"http://127.0.0.1:{port}{path}", headers=headers, timeout=60, trust_env=False
                )

            for _ in range(6):
                assert get("/trending").json() == as_json(oso.get_trending_items())
            assert get("/trending", "wrong").status_code == 401
            counted = r'_count\{.*/trending",status="200"\} 6.0'
            assert wait_until(lambda: re.search(counted, get("/metrics").text))
        finally:
            server.terminate()


def test_many_events_are_stored_together_or_not_at_all(db, client_of):  # noqa: F811
    oso = db.open(values="events", api_key=KEY)
    oso.migrate()
    client = client_of(oso)
    events = [{"user_id": 7, "item_id": item, "event_id": f"line {item % 2}"} for item in (1, 2, 3)]
    events.append({"item_id": 4, "kind": "view", "visitor": "100%", "at": "2024-01-31"})
    for bad, cause in (({"item_id": "tea"}, "Event 4: The item id"), ({"item": 5}, "4.item")):
        answer = client.post("/events", json=[*events, bad])
        assert (answer.status_code, cause in answer.json()["detail"]) == (422, True)
    assert client.post("/events", json=events * 251).status_code == 422
    assert db.sql("SELECT * FROM oso_events") == []
    for body in (events, events[:3], []):
        assert client.post("/events", json=body).status_code == 204
    rows = db.sql("SELECT user_id, item_id, visitor FROM oso_events ORDER BY id")
    assert rows == [(7, 1, None), (7, 2, None), (None, 4, "100%")]
