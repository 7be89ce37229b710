"""The generated shop."""

import html
import re
import subprocess

import httpx

from openslopeone import OpenSlopeOne
from openslopeone.demo import CATEGORIES, POSTAGE, RISING
from tests.preview.shops import started
from tests.support.commands import cli


def columns(table):
    """Each column's cells, by its heading."""
    heading, rule, *rows = table.splitlines()
    spans = [slice(*dashes.span()) for dashes in re.finditer("-+", rule)]
    return {heading[s].strip(): [row[s].strip() for row in rows if row[s].strip()] for s in spans}


def test_the_demo_makes_sense_and_ignores_what_is_configured(monkeypatch, tmp_path):
    monkeypatch.setenv("OPENSLOPEONE_URL", "sqlite:///live.db")
    monkeypatch.setenv("OPENSLOPEONE_TABLE", "reviews")
    printed = cli("demo").stdout
    lists = [each for table in printed.split("\n\n")[1:-1] for each in columns(table).values()]
    bought, recommended, again, related, cart, trending, unsold = lists

    def categories(titles):
        return {CATEGORIES[title] for title in titles}

    assert categories(recommended) <= categories(bought)
    assert set(again) == {"Ethiopia coffee beans", "Bread flour"}
    assert (categories(related), categories(cart)) == ({"Stationery"}, {"Camping"})
    assert trending[0] == RISING
    assert categories(unsold) == {"Coffee"}
    assert POSTAGE not in printed
    assert list(tmp_path.iterdir()) == []


def test_the_demo_serves_its_preview_from_a_file_that_stays(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with started("demo", "--preview") as address, httpx.Client(trust_env=False, timeout=60) as web:
        overview, results = (web.get(address.replace("/?", p)).text for p in ("/?", "/results?"))
    assert "<h1>Fit to launch" in overview
    assert f"{POSTAGE} (161) looks like postage" in overview
    assert "This traffic is generated" in results
    assert "the lists raise revenue per person" in results
    assert results.count(" by day") == 12
    hiding = html.unescape(re.search("<pre><code>(.*?)<", overview)[1])
    subprocess.run(hiding, shell=True, check=True, cwd="/")
    [file] = tmp_path.glob("*/demo.db")
    with OpenSlopeOne(f"sqlite:///{file}") as oso:
        assert oso.status().notes == ()
