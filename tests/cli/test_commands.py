"""The command line, as a person or a cron job uses it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import reference
from tests.support.commands import as_text, cli
from tests.support.databases import B, parse


@pytest.fixture
def empty(db, monkeypatch):
    """The commands use this database. The current folder holds ratings and items to import."""
    monkeypatch.setenv("OPENSLOPEONE_URL", db.url)
    Path("ratings.tsv").write_text(as_text(parse(B)))
    Path("items.csv").write_text("id,title\n20,=1+1\n30,\x1b[2JClear\n")
    return db


@pytest.fixture
def imported(empty):
    cli("import ratings.tsv --scale 1 5")
    cli("import-items items.csv")
    return empty


@pytest.fixture
def built(imported):
    cli("build")
    return imported


def test_import_sets_up_an_empty_database(empty):
    assert "Run `openslopeone migrate`" in cli("recommend --user 3", 1).stderr
    imported = cli("import ratings.tsv --scale 1 5")
    assert "7 ratings by 3 users of 3 items" in imported.stdout
    assert "tab-separated" in imported.stderr
    assert "Stored 2 items" in cli("import-items items.csv").stdout


def test_build_reports_its_choice_and_its_phases(imported):
    built = cli("build --format json")
    assert "Chose pairs=all: writing 6 rows" in built.stderr
    assert list(json.loads(built.stdout)["seconds"]) == ["read", "learn", "write", "publish"]


def test_status_shows_the_runs_and_checks_the_age(imported):
    assert "No build in the last" in cli("status --max-age 1d", 1).stderr
    cli("build")
    assert cli("build --quiet").output == cli("refresh --quiet").output == ""
    assert "need pairs=all" in cli("build --pairs strongest --bipolar", 1).stderr
    status = json.loads(cli("status --format json --max-age 1h").stdout)
    assert (status["rows"], status["schema_version"]) == (6, "0003")
    assert [run["outcome"] for run in status["runs"]] == ["failed", "ok", "ok", "ok"]
    assert "pairs=all" in cli("status --max-age 0", 1).stdout


def test_recommend_keeps_titles_as_text_in_each_format(built):
    assert cli("recommend --user 3 --method weighted").stdout.splitlines()[2:] == [
        "       20   4.0000  weighted  =1+1",
        "       30   2.0000  weighted  \\x1b[2JClear",
    ]
    listed = cli("recommend --item 10 --method basic --limit 1 --format csv").stdout
    assert listed == "item_id,score,source,title\n20,1.0,basic,'=1+1\n"
    assert json.loads(cli("recommend --user 1 --format json").stdout) == []


def test_predict_and_explain(built):
    predicted = cli("predict --user 3 --item 20 --method weighted --format json").stdout
    assert json.loads(predicted) == {"rating": 4, "support": 2, "source": "weighted"}
    explained = cli("explain --user 3 --item 20 --format csv").stdout
    assert explained.splitlines()[1].startswith("10,3.0,")


def test_export_takes_the_filters(built):
    assert cli("export -").stdout.splitlines()[1].startswith("3,1,20,")
    for flags in ("--exclude 20", "--only 30"):
        assert [row[:7] for row in cli(f"export - {flags}").stdout.splitlines()[1:]] == ["3,1,30,"]


def test_sql_prints_a_query(imported):
    assert ":user_id" in cli("sql recommend_by_user").stdout


@pytest.mark.parametrize(
    "line", ["recommend", "recommend --again --item 2", "export", "status --max-age soon", "nope"]
)
def test_misuse_exits_2(line):
    assert "Usage:" in cli(line, 2).stderr


def test_evaluating_a_file_needs_no_database(tmp_path):
    Path("ratings.tsv").write_text(as_text(reference.generated(7)))
    shown = cli("evaluate ratings.tsv --chart chart.png").stdout
    assert all(word in shown for word in ("neighbors", "bipolar", "popular", "ndcg", "bias"))
    report = json.loads(cli("evaluate ratings.tsv --method basic --limit 3 --format json").stdout)
    assert (report["k"], [row["method"] for row in report["methods"]]) == (3, ["basic"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["chart.png", "ratings.tsv"]


def test_a_build_refuses_too_little_memory():
    cli("import -", input=as_text(parse(B)))
    assert "needs at least" in cli("build --memory 100MB", 1).stderr


def test_serving_lists_loads_nothing_heavy(sqlite_db):
    sqlite_db.built(B)
    program = (
        f"import sys, openslopeone; oso = openslopeone.OpenSlopeOne({sqlite_db.url!r}); "
        "oso.rate(9, 10, 4); oso.get_recommended_items_by_user(9); oso.predict(9, 20); "
        "print(*{'alembic', 'numba', 'numpy', 'polars', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n"
