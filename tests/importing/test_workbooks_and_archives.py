"""Workbooks, zip files and JSON Lines hold the same rows as text, under the same limits."""

import gzip
import io
import json
import sys
import zipfile
from datetime import datetime

import pytest
import xlsxwriter

from openslopeone import InputError
from openslopeone.importing import delimited, sources
from openslopeone.importing.read_ratings import read_ratings

HEADER = ["user", "item", "rating", "time"]
CELLS = [[17850.0, "007", 4.5, datetime(2024, 1, 31, 18, 30)], [9007199254, "tea", 3, None]]
ROWS = [(17850, "007", 45000, 1706725800 * 10**6), (9007199254, "tea", 30000, None)]
TEXT = "user,item,rating,time\n17850,007,4.5,2024-01-31 18:30\n9007199254,tea,3,\n"
JSON = "".join(json.dumps(dict(zip(HEADER, row, strict=True)), default=str) + "\n" for row in CELLS)


def workbook(rows, first_row=0, stray=None):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        book.add_worksheet("Notes").write_column(0, 0, ["Exported today"] * len(rows))
        sheet = book.add_worksheet("Orders")
        for number, row in enumerate(rows, first_row):
            sheet.write_row(number, 0, row)
        if stray:
            sheet.write(stray, "x")
    return data.getvalue()


def zipped(**files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {"__MACOSX/._a": "", **files}.items():
            archive.writestr(name, content)
    return data.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_ratings(tmp_path / "data", **options)

    return read


SAME = {
    "workbook": lambda: workbook([HEADER, *CELLS]),
    "workbook with a title": lambda: workbook([["Export"], [], HEADER, *CELLS], first_row=2),
    "zipped workbook": lambda: zipped(a=workbook([HEADER, *CELLS])),
    "zipped text": lambda: zipped(a=TEXT),
    "JSON Lines": lambda: JSON.replace("\n", "\r\n\n"),
    "zipped JSON Lines": lambda: zipped(a=JSON),
    "gzipped JSON Lines": lambda: gzip.compress(JSON.encode()),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_each_form_reads_the_same(read, monkeypatch, content):
    assert read(content()).frame.rows() == ROWS
    monkeypatch.setattr(
        sys,
        "stdin",
        io.TextIOWrapper(
            io.BytesIO(content() if isinstance(content(), bytes) else content().encode())
        ),
    )
    assert read_ratings("-").frame.rows() == ROWS


REFUSED = {
    r"line 5: the rating 'x'": lambda: workbook([HEADER, CELLS[0], [1, 2, "x"]], first_row=2),
    r"sheet 'Orders' \(the only one read, of 2\)": lambda: workbook([["a", "b"], [1, 2]]),
    "has no data rows": lambda: workbook([]),
    "more than 2000 columns": lambda: workbook([HEADER, *CELLS], stray="XFD1"),
    "50,000,000 cells": lambda: workbook([HEADER, *CELLS], stray="ZZ1048576"),
    "cannot read": lambda: zipped(**{"xl/workbook.xml": "broken"}),
    "a zip of 'a', 'b'; unpack it": lambda: zipped(a=TEXT, b=TEXT),
    "a zip of 'b'; unpack it": lambda: zipped(a=zipped(b=TEXT)),
    "line 4: over 1,048,576 characters": lambda: zipped(a=TEXT + "x" * 3 * 2**20),
    "line 3: over 1,048,576 characters": lambda: JSON + "[" * 3 * 2**20,
    "line 1: not a JSON object": lambda: "// an export\n" + JSON,
    "line 4: not a JSON object": lambda: JSON + '\n{"user": 1,\n',
    "line 3: not a JSON object": lambda: JSON + "[" * 100_000,
    "line 1: not JSON with one object a line": lambda: '{\n  "user": 1\n}\n',
    "more than 2000 keys": lambda: json.dumps(dict.fromkeys(range(2001))),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals(read, cause):
    with pytest.raises(InputError, match=cause):
        read(REFUSED[cause]())


@pytest.mark.parametrize("form", ["workbook", "zipped workbook"])
def test_the_unpacked_size_is_limited(read, monkeypatch, form):
    monkeypatch.setattr(sources, "MAX_BYTES_IN_MEMORY", 1000)
    with pytest.raises(InputError, match="unpacks to over 1,000 bytes"):
        read(SAME[form]())


def test_json_lines_in_many_blocks(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_LENGTH", 50)
    report = read(JSON * 3 + "\n" * 200 + "oops\n", skip_bad_rows=True).report
    assert (report.rows, report.stored, report.left_out) == (7, 2, {"not a JSON object": 1})


def test_a_hidden_sheet_is_passed_over_and_an_error_is_no_guest(read):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data) as book:
        for title, item in [("Old", "mug"), ("Orders", "tea")]:
            sheet = book.add_worksheet(title)
            for number, row in enumerate([["user", "item", "qty"], [1, item, 1.234], [2, item, 1]]):
                sheet.write_row(number, 0, row)
        sheet.write_formula("A3", "=NA()", None, "#N/A")
        sheet.activate()
        book.get_worksheet_by_name("Old").hide()
    with pytest.raises(InputError, match="line 3: the user id '#N/A' is a spreadsheet's error"):
        read(data.getvalue())
    assert read(data.getvalue(), skip_bad_rows=True).log.rows() == [(1, "tea", 12340)]
