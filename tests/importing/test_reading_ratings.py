"""Ids, numbers, times and repeats mean the same from a file, a data frame or an iterable."""

from collections import namedtuple
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest

from openslopeone.errors import InputError
from openslopeone.importing import delimited, sources
from openslopeone.importing.cells import StoredIds
from openslopeone.importing.read_ratings import read_ratings

TUPLES = [(2, 10, 2), (1, 20, 3), (1, 10, 4.5)]
ROWS = [(1, 10, 45000), (1, 20, 30000), (2, 10, 20000)]
NAMES = ["user", "item", "rating"]


@pytest.fixture
def read(tmp_path):
    def read(*lines, head="user;item;value", **options):
        path = tmp_path / "ratings.csv"
        path.write_text("\n".join([head, *lines]), encoding="utf-8")
        return read_ratings(path, **options)

    return read


@pytest.fixture
def timed(read):
    return lambda *lines, **options: read(*lines, head="user;item;value;time", **options)


@pytest.mark.parametrize(
    "odd", ["007", "+7", "-0", "7.5", "034545104X", "NA", "null", str(2**63), "é" * 255]
)
def test_one_odd_id_makes_its_column_text(read, odd):
    frame = read("7;1;4", f"{odd};1;4").frame
    assert frame.select("user", "item").rows() == sorted([("7", 1), (odd, 1)])
    with pytest.raises(InputError, match=r"line 3: .* this database holds integer ids"):
        read("7;1;4", f"{odd};1;4", users=StoredIds("integer"))


def test_id_types_and_order(read):
    lines = ["10;1;4", "9;1;4", f"{-(2**63)};1;4", "0;1;4"]
    assert read(*lines).frame["user"].to_list() == [-(2**63), 0, 9, 10]
    assert read(*lines[:2], users=StoredIds("text")).frame["user"].to_list() == ["10", "9"]


def test_only_quoted_and_in_memory_ids_keep_their_spaces(read):
    assert read(" a ;1;4", '" a ";1;4', "A;1;4").frame["user"].to_list() == [" a ", "A", "a"]
    assert read_ratings([(" 1", 1, 4)]).frame["user"].to_list() == [" 1"]


@pytest.mark.parametrize(
    ("cell", "units"),
    [
        ("0", 0),
        ("4.", 40000),
        (".5", 5000),
        ("+4,5", 45000),
        ("\u22122", -20000),
        ("3.125", 31250),
        ("0,125", 1250),
        ("1.00005", 10001),
        ("-1.00025", -10003),
        ("1.000049999999999", 10000),
        ("2.5e-1", 2500),
        ("1e-300", 0),
        ("1,234.5", 12345000),
        ("1.234,5", 12345000),
        ("1\xa0234", 12340000),
        ("9999999999.9999", 10**14 - 1),
    ],
)
def test_numbers_are_exact(read, cell, units):
    assert read(f"1;1;{cell}").frame["rating"].to_list() == [units]


def test_the_column_decides_what_a_lone_separator_is(read):
    def numbers(*cells, **options):
        frame = read(*(f"1;{i};{cell}" for i, cell in enumerate(cells)), **options).frame
        return [units / 10_000 for units in frame["rating"]]

    assert numbers("3,125", "4,5") == [3.125, 4.5]
    assert numbers("1,234", "1,000,000", values="plays") == [1234, 1e6]
    assert numbers("1.234", "1.000.000", values="plays") == [1234, 1e6]
    for cell, values in [("1,234", "ratings"), ("1,234", "plays"), ("1.234", "plays")]:
        with pytest.raises(InputError, match=r"line 3: .* write it as 1234 or 1\.2340"):
            numbers("7", cell, values=values, skip_bad_rows=True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (";1;4", "the user id is missing"),
        (f"1;{'x' * 256};4", r"the item id 'x+\.\.\.' is over 255 characters"),
        ("1;a\0b;4", r"the item id 'a\\x00b' holds a NUL"),
        ("1;1;", "the rating is missing"),
        *(
            (f"1;1;{cell}", f"the rating '{cell}' is not a finite number")
            for cell in ["NaN", "inf", "{good}", "4 5", "1,2,3", "-", "."]
        ),
        ("1;1;1e10", "the rating '1e10' is not below 10,000,000,000"),
        ("1;1;-9999999999.99995", "the rating .* is not below"),
        ("1;1;5.5", "the rating '5.5' is outside the scale 1 to 5"),
    ],
)
def test_bad_rows_are_reported_or_skipped(read, line, cause):
    with pytest.raises(InputError, match=f"ratings.csv, line 3: {cause}.*--skip-bad-rows"):
        read("2;2;5", line, scale=(1, 5))
    loaded = read("2;2;5", line, scale=(1, 5), skip_bad_rows=True)
    assert (loaded.frame.rows(), loaded.report.rows, loaded.report.skipped) == (
        [(2, 2, 50000)],
        2,
        1,
    )


def test_skipping_every_row_is_an_error(read):
    with pytest.raises(InputError, match=r"line 2: the rating 'x' .* every other row is bad"):
        read("1;1;x", "1;2;y", skip_bad_rows=True)


def test_repeats(read, timed):
    loaded = read("1;10;2", "1;20;5", "1;10;4")
    assert (loaded.frame.rows(), loaded.report.repeats) == ([(1, 10, 40000), (1, 20, 50000)], 1)
    lines = ["1;10;2;200", "1;10;3;200", "1;10;4;100"]
    assert timed(*lines).frame.rows() == [(1, 10, 30000, 200 * 10**6)]
    assert timed(*lines, time_column="none").frame.rows() == [(1, 10, 40000)]
    assert timed(*lines, values="plays", scale=(0, 1)).frame["rating"].to_list() == [90000]
    assert read("1;10;x", "1;10;7", values="events").frame.rows() == [(1, 10, 10000)]


def test_plays(read):
    log = read("1;10;881250949", "1;10;881250950", head="", values="plays")
    assert log.frame.rows() == [(1, 10, 20000, 881250950 * 10**6)]
    assert read("1;10;77", head="user;item;session_id", values="plays").frame["rating"][0] == 10000
    assert read("1;10;7", head="user;item;rating", values="plays").frame["rating"][0] == 70000
    with pytest.raises(InputError, match="line 2: the count '-1' is negative"):
        read("1;10;-1", values="plays")
    with pytest.raises(InputError, match="item 10 by user 1 add up to"):
        read("1;10;6e9", "1;10;6e9", values="plays")


@pytest.mark.parametrize("values", ["ratings", "plays"])
def test_many_repeats_agree_with_a_dict(monkeypatch, values):
    monkeypatch.setattr("openslopeone.importing.read_ratings.SLICE_ROWS", 37)
    monkeypatch.setattr(sources, "BLOCK_ROWS", 150)
    rows = np.random.default_rng(0).integers(0, 12, (500, 4)).tolist()
    expected = {}
    for user, item, value, _ in sorted(rows, key=lambda row: row[3]):
        before = expected.get((user, item), 0) if values == "plays" else 0
        expected[user, item] = before + value * 10_000
    frame = read_ratings(rows, values=values).frame.drop("time")
    assert frame.rows() == sorted((*pair, value) for pair, value in expected.items())


@pytest.mark.parametrize(
    "cell",
    [
        "1706725800",
        "1706725800.0",
        "1706725800000",
        "1706725800000000000",
        "1,706,725,800",
        "20240131183000",
        "202401311830",
        "2024-01-31 18:30",
        "2024-01-31T18:30:00.000Z",
        "2024-02-01T00:00:00+05:30",
        "2024-01-31 13:30:00 -0500",
        "2024/1/31 18:30:00 UTC",
        "31.01.2024 18:30",
        "1/31/24 6:30 PM",
        "31-Jan-2024 18:30",
        "January 31, 2024 at 6:30 pm",
        "Wed, 31 Jan 2024 18:30:00 GMT",
    ],
)
def test_spellings_of_a_time(read, timed, cell):
    assert timed(f"1;1;4;{cell}").frame["time"].to_list() == [1706725800 * 10**6]
    assert read(f"1;1;4;{cell}", head="").frame["time"].to_list() == [1706725800 * 10**6]


@pytest.mark.parametrize(("witness", "rating"), [("31/01/2024", 20000), ("01/31/2024", 40000)])
def test_a_later_date_settles_day_and_month(timed, monkeypatch, witness, rating):
    monkeypatch.setattr(delimited, "BLOCK_LENGTH", 30)
    frame = timed("1;1;2;01/02/2024", "1;1;4;02/01/2024", f"2;1;3;{witness}").frame
    assert (frame["rating"][0], frame["time"][0]) == (rating, 1706745600 * 10**6)


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("01/02/2024", "02/01/2024", "line 2: '01/02/2024' could be day first or month first"),
        ("31/01/2024", "01/31/2024", "line 3: '01/31/2024' has day and month in another order"),
        ("2024-01-01", "yesterday", "line 3: 'yesterday' is not a time"),
        ("2024-01-01", "", "line 3: a time is missing"),
    ],
)
def test_a_doubtful_time_is_an_error_only_where_it_matters(timed, first, second, cause):
    with pytest.raises(InputError, match=f"{cause}.*--time-column none"):
        timed(f"1;1;2;{first}", f"1;1;4;{second}")
    loaded = timed(f"1;1;2;{first}", f"1;1;2;{second}", f"1;2;4;{second}")
    assert loaded.frame.drop("time").rows() == [(1, 1, 20000), (1, 2, 40000)]
    assert loaded.frame["time"][1] is None
    assert cause.partition(": ")[2] in loaded.report.warnings[0]


def test_dates_without_separators_are_not_epoch_numbers(timed):
    rows = timed("1;1;2;20240131183000", "1;1;4;20240131", "1;2;4;20240131").frame.rows()
    assert rows == [(1, 1, 20000, 1706725800 * 10**6), (1, 2, 40000, 1706659200 * 10**6)]


def test_a_spreadsheets_day_numbers_are_dates(timed):
    assert timed("1;1;2;45322.7708333").frame["time"].to_list() == [1706725800 * 10**6]


@pytest.mark.parametrize("day", ["20240131", "45322"])
@pytest.mark.parametrize(
    ("other", "seconds"), [("NULL", None), ("\\N", None), ("n/a", None), ("2024-01-01", 1704067200)]
)
@pytest.mark.parametrize("values", ["ratings", "events"])
def test_another_spelling_does_not_turn_dates_into_epoch_numbers(
    timed, day, other, seconds, values
):
    options = {"values": values, "skip_bad_rows": True}
    times = timed(f"1;1;4;{day}", f"1;2;4;{other}", **options).frame["time"].drop_nulls()
    assert (times // 10**6).to_list() == ([1706659200, seconds] if seconds else [1706659200])


@pytest.mark.parametrize("day", ["20240131", "45322"])
def test_a_stray_zero_does_not_turn_dates_into_epoch_numbers(timed, day):
    frame = timed(*(f"1;{item};4;{day}" for item in range(30)), "1;30;4;0").frame
    assert frame["time"][:30].to_list() == [1706659200 * 10**6] * 30


def test_other_numbers_among_day_numbers_are_not_read_as_days(timed):
    frame = timed(*(f"1;{item};4;45322" for item in range(30)), "1;30;4;20240131", "1;31;4;0").frame
    assert (frame["time"][29:] // 10**6).to_list() == [1706659200, 1706659200, 0]


def test_dates_without_separators_may_follow_many_missing_ones(timed):
    frame = timed(*(f"1;{item};4;" for item in range(30)), "1;30;4;20240131").frame
    assert frame["time"].drop_nulls().to_list() == [1706659200 * 10**6]


def test_a_log_refuses_times_that_are_in_doubt(timed):
    with pytest.raises(InputError, match=r"line 2: .* month first; give --dates day-first"):
        timed("1;1;1;01/02/2024", values="events")
    for dates, seconds in [("day-first", 1706745600), ("month-first", 1704153600)]:
        assert (
            timed("1;1;1;01/02/2024", values="events", dates=dates).log["time"][0]
            == seconds * 10**6
        )
    with pytest.raises(InputError, match="line 3: the time 'soon' cannot be read"):
        timed("1;1;1;2024-01-31", "1;1;1;soon", values="plays")


def test_an_id_keeps_its_point_beside_fractions(read):
    assert read("1;1.0;4", "1;1.5;4").frame["item"].to_list() == ["1.0", "1.5"]
    assert read("1;1.0;4", "1;1A;4").frame["item"].to_list() == ["1", "1A"]


def test_date_and_clock_in_two_columns(read):
    lines = ["1;1;2;2024-01-31;18:30", "1;1;4;2024-01-31;9:00"]
    for head in ("user;item;rating;date;time", ""):
        assert read(*lines, head=head).frame.rows() == [(1, 1, 20000, 1706725800 * 10**6)]


def test_a_date_without_its_clock_is_kept(read):
    lines = ["1;1;2;2024-01-31;18:30", "1;2;2;2024-01-31;18:30", "1;3;4;2024-01-31;"]
    assert read(*lines, head="user;item;rating;date;time").frame["time"][2] == 1706659200 * 10**6


def test_dates_that_agree_either_way_choose_the_latest(timed):
    assert timed("1;1;2;03/04/2024", "1;1;4;01/02/2024").frame.rows() == [(1, 1, 20000, None)]


Row = namedtuple("Row", ["rating", "item_id", "user_id"])
SOURCES = {
    "tuples": lambda: TUPLES,
    "generator": lambda: (list(row) for row in TUPLES),
    "header row": lambda: [NAMES, *TUPLES],
    "dicts": lambda: [dict(zip(NAMES, row, strict=True)) for row in TUPLES],
    "named tuples": lambda: [Row(*reversed(row)) for row in TUPLES],
    "decimals": lambda: [(str(u), float(i), Decimal(r)) for u, i, r in TUPLES],
    "array": lambda: np.array(TUPLES),
    "Polars": lambda: pl.DataFrame(TUPLES, dict.fromkeys(NAMES, pl.Float64), orient="row"),
    "pandas": lambda: pd.DataFrame(TUPLES),
    "pandas index": lambda: pd.DataFrame(TUPLES, columns=NAMES).set_index(["item", "user"]),
    "pandas types": lambda: pd.DataFrame(TUPLES, columns=NAMES).astype(
        {"user": "category", "item": "string", "rating": "Float64"}
    ),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_in_memory_sources(source):
    frame = read_ratings(source()).frame
    assert frame.rows() == ROWS
    assert frame.schema == dict.fromkeys(NAMES, pl.Int64)


def test_in_memory_times_and_uuids():
    user, noon = str(UUID(int=7)), datetime(2024, 1, 31, 12, tzinfo=UTC)
    rows = [(user, 1, 1.234, noon), (user, 1, 5.0, noon.replace(hour=11))]
    polars = pl.DataFrame(rows, orient="row")
    for source in ([(UUID(u), *rest) for u, *rest in rows], pd.DataFrame(rows), polars):
        assert read_ratings(source).frame.rows() == [(user, 1, 12340, 1706702400 * 10**6)]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ([], "no data rows"),
        (pl.DataFrame(schema=NAMES), "no data rows"),
        ([()], "no item column"),
        (42, "not a path"),
        ([1, 10, 4], "row 1: 1 is not a tuple"),
        ([(1, 10, 4), "abc"], "row 2: 'abc' is not a tuple"),
        ([(1, 10, 4), (1, 20)], "row 2: the rating is missing"),
        ([(1, 10, 4), (1, 20, float("nan"))], "row 2: the rating is missing or not a number"),
        ([(1, 10, 4), ("\ud800", 20, 1)], "not valid Unicode"),
        (pd.DataFrame([(1, 10, 4), (None, 20, 3)]), "row 2: the user id is missing"),
    ],
)
def test_bad_in_memory_sources(source, cause):
    with pytest.raises(InputError, match=cause):
        read_ratings(source)
