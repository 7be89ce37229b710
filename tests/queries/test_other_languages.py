"""Pasted SQL, the procedures and PHP all give the Python API's lists."""

import json
import re
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
import sqlalchemy as sa

from openslopeone.database.dialects import DIALECTS
from openslopeone.queries.standalone import NAMES, QUERIES, to_paste
from openslopeone.schema.layout import Layout
from tests.support import reference
from tests.support.databases import as_rows, from_api, ids
from tests.support.manual import PRODUCTS, Reader, add_orders, examples, fill_shop

ROOT = Path(__file__).parents[2]
ROWS = reference.generated(6)
PAGE = (ROOT / "docs/other-languages.md").read_text()
LISTED = {
    name: re.findall(r"\w+", parameters)
    for name, parameters in re.findall(r"^\| `(\w+)` \| (.*`limit`) \|", PAGE, re.M)
}
ARGUMENTS = {
    "user_id": 7,
    "item_id": 101,
    "item_ids": [101, 104],
    "category": "Kitchen",
    "limit": 5,
}
ALL_BUT_ROUTINES = "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER"
# After the page's own PHP: every list, called and pasted, and then all the results as JSON.
EVERY_LIST = """
$found = compact('add_ons', 'for_you', 'related', 'with_cart', 'affordable');
foreach (json_decode(file_get_contents('lists.json'), true) as $name => $given) {
    $given = array_map(fn($value) => is_array($value) ? json_encode($value) : $value, $given);
    $call = $db->prepare("CALL oso_$name(" . implode(',', array_fill(0, count($given), '?')) . ')');
    $call->execute(array_values($given));
    $found["called $name"] = $call->fetchAll(PDO::FETCH_ASSOC);
    $call->closeCursor();
    $found["pasted $name"] = fetch_list($db, file_get_contents("$name.sql"), $given);
}
echo json_encode(array_map(fn($rows) => array_map('array_values', $rows), $found));
"""


@pytest.mark.parametrize("name", QUERIES)
def test_the_committed_queries_are_current(name):
    written = (ROOT / "sql" / f"{name}.sql").read_text()
    assert written == to_paste(Layout(DIALECTS["mysql"]), name), (
        f"rewrite it with `openslopeone sql {name}`"
    )


@pytest.mark.parametrize("values", ["ratings", "plays"])
def test_pasted_and_called_sql_equals_the_api(db, values):
    named = str if values == "plays" else int
    oso = db.built([(named(u), named(i), r) for u, i, r in ROWS], values=values, exclude_top=1)
    oso.import_items([(named(3), "Three", "", False), (named(6), "Six", "", True)])
    for name in (name for name in QUERIES if name.endswith(("user", "item"))):
        pasted = oso.sql(name)
        if values == "ratings" and db.kind != "sqlite":
            pasted = (ROOT / "sql" / f"{name}.sql").read_text()
        for subject in map(named, (0, 9, 999)):
            expected = from_api(oso, name, subject, 35)
            assert db.sql(pasted, {"user_id": subject, "item_id": subject, "limit": 35}) == expected
            if db.kind != "sqlite":
                assert db.sql(f"CALL oso_{name}(:id, 35)", {"id": subject}) == expected


def test_the_manual_names_every_list():
    assert sorted(LISTED) == sorted(NAMES)


def php_of(page):
    return "".join(text for _, kind, text in examples(page) if kind == "php")


def run_php(db, *, emulated, rights="SELECT, EXECUTE", ending=None):
    url, script = sa.make_url(db.account(rights)), php_of("other-languages.md")
    for printed, ours in {
        "host=db;dbname=shop": f"host={url.host};port={url.port};dbname={url.database}",
        "'app'": f"'{url.username}'",
        "PREPARES => false": f"PREPARES => {emulated}",
    }.items():
        assert printed in script
        script = script.replace(printed, ours)
    Path("lists.php").write_text(script + (ending or EVERY_LIST))
    command = [shutil.which("php"), "lists.php"]
    ran = subprocess.run(command, env={"DB_PASSWORD": url.password}, text=True, capture_output=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return {name: [tuple(row[:4]) for row in rows] for name, rows in json.loads(ran.stdout).items()}


@pytest.mark.skipif(not shutil.which("php"), reason="no php: install php-cli and php-mysql")
def test_the_documented_php_equals_the_api(server_db):
    fill_shop(server_db)
    Reader("shop.md", server_db).follow("Describe your tables", "Build")
    oso, reader = server_db.open(), Reader("other-languages.md", server_db)
    blocks = {language: text for _, language, text in reader.examples}
    for item in PRODUCTS:
        oso.record(7, item, "view", at=1)
    assert reader.sql(blocks["sql"]) == as_rows(
        oso.get_recommended_items_by_basket([101, 102], 4, category="Kitchen")
    )
    command, file = blocks["sh"].split(" > ")
    Path(file.strip()).write_text(reader.sh(command))

    calls = {
        "recommend_by_user": oso.get_recommended_items_by_user,
        "recommend_by_item": oso.get_recommended_items_by_id,
        "recommend_by_basket": oso.get_recommended_items_by_basket,
        "buy_again": oso.get_items_to_buy_again,
        "recently_viewed": oso.get_recently_viewed_items,
        "trending": oso.get_trending_items,
    }
    cheap = [item for item in PRODUCTS if item % 4 < 2]
    assert not set(ids(calls["recommend_by_user"](7, 4))) <= set(cheap)  # so the filter matters
    viewer = {"user_id": 7, "visitor": "c-41"}
    oso.record(None, 102, visitor="c-41")
    affordable = oso.show("home", **viewer, params={"budget": 10})
    assert affordable == calls["recommend_by_user"](7, 4, only=cheap, visitor="c-41")
    related = oso.show("product_page", **viewer, item_id=101)
    assert 102 in set(ids(oso.show("product_page", 7, item_id=101))) - set(ids(related))
    expected = {
        "add_ons": as_rows(calls["recommend_by_basket"]([101, 102], 4)),
        "for_you": as_rows(calls["recommend_by_user"](7, 4)),
        "affordable": as_rows(affordable),
        "related": as_rows(related),
        "with_cart": as_rows(oso.show("cart", **viewer, item_ids=[101, 102])),
    }
    lists = {n: {p: ARGUMENTS[p] for p in LISTED[n]} for n in LISTED if "classic" not in n}
    for name, given in lists.items():
        rows = as_rows(calls[name.removesuffix("_in_category")](**given))
        expected |= {f"called {name}": rows, f"pasted {name}": rows}
        if name != "recommend_by_user":
            Path(f"{name}.sql").write_text(oso.sql(name))
    Path("lists.json").write_text(json.dumps(lists))
    assert len(affordable) == 4
    assert all(expected.values())
    assert run_php(server_db, emulated="false") == expected
    assert run_php(server_db, emulated="true") == expected

    # The page that the link opens reads its query, and the order then needs no code.
    showing, opened = php_of("results.md").split("// On the page")
    following = "parse_str(parse_url($links[0], PHP_URL_QUERY), $_GET);"
    ending = f"{showing}{following}//{opened} echo '{{}}';"
    run_php(server_db, emulated="false", rights="SELECT, INSERT, EXECUTE", ending=ending)
    add_orders(server_db, [(801, 7, related[0].item_id, datetime.now(UTC).replace(tzinfo=None))])
    totals = oso.report().lists["product_page"]
    assert (totals.clicks, totals.orders) == (1, 1)


def test_the_documented_errors_are_the_real_ones(server_db):
    oso, given = server_db.open(), {"user_id": 1, "limit": 3}
    oso.migrate()
    pasted = oso.sql("recommend_by_user")

    def check(statement, code, *phrases):
        with pytest.raises(sa.exc.DBAPIError) as caught:
            server_db.sql(statement, given)
        assert caught.value.orig.args[0] == code
        assert all(each in PAGE and each in caught.value.orig.args[1] for each in phrases)

    check("CALL oso_trending(3)", 1644, "No model to read")
    check(pasted, 1690, "BIGINT UNSIGNED value is out of range", "No model to read")
    server_db.open(server_db.account(ALL_BUT_ROUTINES), values="plays").migrate()
    check("CALL oso_recommend_by_user(1, 3)", 1644, "This procedure is out of date")
    check(pasted, 1690, "This query was made for other tables")
