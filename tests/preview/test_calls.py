"""The calls under each list run as they are copied, and give that list."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.preview.shops import ITEMS, USER, awkward_shop, opener, shelves, shown, snippet
from tests.support.databases import ids

LISTS = {
    "page": {"kind": "item", "pin": "plain", "where": "price <= :most", "limit": 3},
    "cart": {"kind": "basket", "exclude": "plain"},
    "home": {"kind": "user"},
}


def linked_shop(db):
    """The same shop in a site's own tables, with a variant."""
    awkward_shop(db)
    text = "TEXT" if db.kind == "sqlite" else "VARCHAR(99) CHARACTER SET utf8mb4"
    db.sql(f"CREATE TABLE `the lines` (id INT PRIMARY KEY, who {text}, what {text}, n INT, at INT)")
    db.sql(
        "INSERT INTO `the lines` SELECT id, user_id, item_id, basket, happened_at FROM oso_events"
    )
    db.sql("DELETE FROM oso_events")
    db.sql(f"CREATE TABLE goods (id {text} PRIMARY KEY, price DECIMAL(9,2), parent {text})")
    rows = [{"id": item, "parent": None} for item in ITEMS] + [{"id": "xl", "parent": ITEMS[2]}]
    db.sql("INSERT INTO goods VALUES (:id, 4.5, :parent)", rows)
    roles = {"user": "who", "item": "what", "basket": "n", "time": "at"}
    columns = {f"{role}_column": name for role, name in roles.items()}
    columns |= {"price_column": "price", "parent_column": "parent"}
    oso = db.open(table="the lines", items_table="goods", lists=LISTS, control="50%", **columns)
    oso.migrate()
    oso.build()


def by_python(program):
    printed, names = [], {}
    exec(program, names | {"print": printed.append}, names)
    names["oso"].close()
    return ids(printed[0])


@pytest.mark.parametrize("is_linked", [False, True], ids=["our tables", "linked, and read only"])
def test_every_call_gives_the_list_beside_it(db, is_linked, monkeypatch):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    if is_linked:
        linked_shop(db)
    else:
        awkward_shop(db, lists=LISTS).import_items({"id": item, "price": 4.5} for item in ITEMS)
    url = db.account("SELECT", "hunter2") if is_linked and db.kind != "sqlite" else db.url
    db.open().record(None, ITEMS[3], "purchase", visitor="c'41")
    fetch, most = opener(db, db.open(url, api_key="a-secret-key")), {"param.most": 5}
    pages = [
        fetch("/"),
        fetch("/user", id=USER),
        fetch("/visitor", id="c'41"),
        fetch("/try", like=ITEMS[1:3], dislike=ITEMS[3], cart=ITEMS[4:6]),
        fetch("/lists", user="u3", item=ITEMS[1], cart=ITEMS[1:3], **most),
        *(fetch("/item", id=item, **most) for item in (ITEMS[2], *ITEMS[4:6])),
    ]
    lists = [shelf for page in pages for shelf in shelves(page)]
    assert len(lists) == 24
    assert not any(secret in "".join(pages) for secret in ("a-secret-key", "hunter2"))
    assert ("OPENSLOPEONE_PASSWORD" in pages[0]) == ("hunter2" in url)
    assert ("CALL oso_" in pages[0]) == (db.kind != "sqlite" and not is_linked)
    assert ("in the control group" in "".join(pages)) == is_linked
    monkeypatch.setenv("OPENSLOPEONE_PASSWORD", sa.make_url(url).password or "")
    for shelf in lists:
        environment = {"PATH": Path(shutil.which("curl")).parent}
        curl = snippet(shelf, "HTTP")
        answer = subprocess.run(curl, shell=True, env=environment, capture_output=True, check=True)
        assert [row["item_id"] for row in json.loads(answer.stdout)["items"]] == shown(shelf) != []
    assert db.sql("SELECT * FROM oso_shown") == []
    engine = db.open(url)._store.database.engine
    for shelf in lists:
        assert by_python(snippet(shelf, "Python")) == shown(shelf)
        with engine.connect() as connection:
            sql, options = snippet(shelf, "SQL"), {"no_parameters": True}
            rows = connection.exec_driver_sql(sql, execution_options=options)
            assert [row[0] for row in rows] == shown(shelf)
