"""Pasted SQL, the procedures, PHP and exports all give the Python API's lists."""

import csv
import json
import re
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest
import sqlalchemy as sa

from openslopeone import InputError
from openslopeone.queries.plain import QUERIES, to_paste
from openslopeone.storage.layout import Layout
from tests import reference
from tests.databases import B

ROOT = Path(__file__).parents[1]
ROWS = reference.generated(6)


def as_rows(listed):
    return [(r.item_id, pytest.approx(r.score, abs=1e-9), r.source, r.title) for r in listed]


def from_api(oso, name, subject, limit, **options):
    ask = oso.get_recommended_items_by_user if "user" in name else oso.get_recommended_items_by_id
    method = "weighted" if "classic" in name else "neighbors"
    return as_rows(ask(subject, limit, method=method, **options))


@pytest.mark.parametrize("name", QUERIES)
def test_the_committed_queries_are_current(name):
    written = (ROOT / "sql" / f"{name}.sql").read_text()
    assert written == to_paste(Layout("mysql"), name), f"rewrite it with `openslopeone sql {name}`"


@pytest.mark.parametrize("values", ["ratings", "plays"])
def test_pasted_and_called_sql_equals_the_api(db, values):
    named = str if values == "plays" else int
    oso = db.built([(named(u), named(i), r) for u, i, r in ROWS], values=values, exclude_top=1)
    oso.import_items([(named(3), "Three", "", False), (named(6), "Six", "", True)])
    for name in QUERIES:
        pasted = oso.sql(name)
        if values == "ratings" and db.kind != "sqlite":
            pasted = (ROOT / "sql" / f"{name}.sql").read_text()
        for subject in map(named, (0, 9, 999)):
            expected = from_api(oso, name, subject, 35)
            assert db.sql(pasted, {"user_id": subject, "item_id": subject, "limit": 35}) == expected
            if db.kind != "sqlite":
                assert db.sql(f"CALL oso_{name}(:id, 35)", {"id": subject}) == expected


@pytest.mark.skipif(not shutil.which("php"), reason="no php: install php-cli and php-mysql")
def test_the_documented_php_equals_the_api(server_db):
    oso = server_db.built([(user + 30000, item, rating) for user, item, rating in ROWS])
    url = sa.make_url(server_db.account("SELECT, EXECUTE"))
    examples = re.findall(r"```php\n(.*?)```", (ROOT / "docs/other-languages.md").read_text(), re.S)
    script = "".join(examples).replace("'sql/", f"'{ROOT}/sql/")
    script = script.replace(
        "host=db;dbname=shop", f"host={url.host};port={url.port};dbname={url.database}"
    )
    Path("lists.php").write_text(script.replace("'app'", f"'{url.username}'"))
    printed = subprocess.check_output(
        [shutil.which("php"), "lists.php"], env={"DB_PASSWORD": url.password}, text=True
    )
    expected = [f"{r.item_id} {r.source}" for r in oso.get_recommended_items_by_user(30002, 3)]
    assert printed.splitlines() == expected * 2


@pytest.mark.parametrize("by", ["user", "item"])
def test_exports_equal_the_api(db, by):
    oso = db.built(ROWS, exclude_top=2, max_user_ratings=30)
    oso.import_items((item, f"#{item} «'»", "ab"[item % 2], item == 6) for item in range(0, 40, 3))
    oso.import_ratings([(70, 5, 5), (70, 1000, 4), *((71, item, 4) for item in range(5, 50))])
    subjects = sorted({row[0] for row in db.ratings()} if by == "user" else set(range(40)) - {6})

    def expected(**options):
        return [
            (subject, place + 1, *row)
            for subject in subjects
            for place, row in enumerate(from_api(oso, by, subject, 30, **options))
        ]

    whole = expected()
    readers = {"csv": pl.read_csv, "jsonl": pl.read_ndjson, "parquet": pl.read_parquet}
    for form, read in readers.items():
        assert oso.export(f"top.{form}", by=by, limit=30) == len(whole)
        assert read(f"top.{form}").rows() == whole
    filters = {"category": "a", "exclude": [12], "fallback": False}
    for options, rows in (({}, whole), (filters, expected(**filters))):
        oso.export(table="oso_top", by=by, limit=30, **options)
        assert db.sql("SELECT * FROM oso_top ORDER BY 1, 2") == rows


def test_a_formula_stays_text_in_a_spreadsheet(sqlite_db):
    oso = sqlite_db.built(B)
    oso.import_items([(20, "=1+1"), (30, "@SUM(1,\n2)")])
    oso.export("top.csv")
    with Path("top.csv").open(newline="") as file:
        assert [row["title"] for row in csv.DictReader(file)] == ["'=1+1", "'@SUM(1,\n2)"]
    oso.export("top.jsonl")
    assert json.loads(Path("top.jsonl").read_text().splitlines()[0])["title"] == "=1+1"


def test_an_export_replaces_only_an_export(db):
    oso = db.built(B)
    db.sql("CREATE TABLE oso_mine (id INT PRIMARY KEY)")
    for table in (
        "oso_user_ratings",
        "oso_version",
        "oso_mine",
        "orders",
        "oso_a; --",
        "oso_tmp_a",
    ):
        with pytest.raises(InputError):
            oso.export(table=table)
    assert len(db.ratings()) == 7
    Path("top.csv").write_text("yesterday")
    with pytest.raises(InputError, match="64-bit"):
        oso.export("top.csv", only=["x"])
    assert Path("top.csv").read_text() == "yesterday"

    Path("top.csv").chmod(0o600)
    Path("link.csv").symlink_to("top.csv")
    oso.export("link.csv")
    assert Path("top.csv").read_text().startswith("user_id,")
    assert Path("top.csv").stat().st_mode & 0o777 == 0o600
