"""Users' text stays text in a spreadsheet and on a terminal, and can be read back unchanged."""

import csv
import io
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import polars as pl
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from openslopeone.cli import main
from openslopeone.inputs import UNPRINTABLE, spreadsheet_text

CELLS = {
    **{text: text for text in ("+4479", "-5", "-0.5", "'-5", "'tis", "a=b", "a\r\nb", "a\nb")},
    **{text: f"'{text}" for text in ("=1+1", "'=1+1", "''=1+1", "-2+3", "+A1", "@SUM(1,\n2)")},
    **{text: f"'{text}" for text in (" =1", "\t1", "\r1", "-5\n", "\x1f=1", "\uff1d1", "-")},
}


def documented_inverse():
    page = (Path(__file__).parents[2] / "docs" / "export.md").read_text()
    found = {}
    exec(re.search(r"```python\n(import re\n.*?)```", page, re.S)[1], found)
    return found["original"]


original = documented_inverse()


@given(st.text("'=+-@ \t\r\n.15a\uff1d", max_size=6))
def test_the_documented_inverse_gives_every_text_back(text):
    cell = spreadsheet_text(text)
    assert original(cell) == text
    if cell.lstrip().startswith(("=", "+", "-", "@")):
        assert str(float(cell))


def test_both_csv_writers_spell_ids_and_titles_alike(db):
    oso = db.built([(text, text, 4) for text in CELLS])
    for text in CELLS:
        oso.set_item(text, title=text)
    oso.export("top.csv", limit=100)
    with Path("top.csv").open(newline="") as file:
        exported = list(csv.DictReader(file))
    line = ["--db", db.url, "recommend", "--user", "new", "--limit", "100", "--format", "csv"]
    shown = CliRunner().invoke(main, line).stdout_bytes.decode()
    listed = list(csv.DictReader(io.StringIO(shown, newline="")))
    assert {row["user_id"] for row in exported} == set(CELLS.values())
    for rows in (exported, listed):
        assert {(row["item_id"], row["title"]) for row in rows} == {(c, c) for c in CELLS.values()}
    oso.export("top.jsonl", limit=100)
    assert set(pl.read_ndjson("top.jsonl")["title"]) == set(CELLS)


def test_a_terminal_gets_no_control_characters(sqlite_db):
    oso = sqlite_db.built([("a\x1b[2J", "x", 4), ("b", "y\x9b", 4)])
    oso.set_item("x", title="\x1b]0;owned\x07\u202e")

    def on_terminal(form):
        ours, theirs = pty.openpty()
        command = [sys.executable, "-m", "openslopeone", "--db", sqlite_db.url, "export", "-"]
        subprocess.run([*command, "--format", form], stdout=theirs, stderr=theirs, timeout=120)
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how a terminal says that there is no more
            while part := os.read(ours, 4096):
                shown += part
        os.close(ours)
        return shown.decode().replace("\r\n", " ")

    for form, expected in (("csv", "owned"), ("jsonl", "owned"), ("parquet", "cannot show")):
        shown = on_terminal(form)
        assert expected in shown
        assert not UNPRINTABLE.search(shown)
