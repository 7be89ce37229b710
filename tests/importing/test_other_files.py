"""In a file of no known vendor, no kind, date or status is lost, and an error's advice works."""

from datetime import UTC, date, datetime

import pandas as pd
import polars as pl
import pytest

from openslopeone import InputError
from openslopeone.importing.read_items import read_items
from openslopeone.importing.read_ratings import read_ratings
from tests.importing.reading import FILES, at, logged


def following(path, *steps, **options):
    """Give each option only once an error has advised it, and return all of them."""
    for step in steps:
        with pytest.raises(InputError) as error:
            read_ratings(path, **options)
        assert all(f"--{name.replace('_', '-')}" in str(error.value) for name in step)
        options |= step
    return options


@pytest.mark.parametrize("values", [None, "events"])
def test_kinds_and_dates_are_known_by_their_cells(values):
    path = FILES / "german-events.csv"
    options = following(path, {"user_column": "Kunde", "item_column": "Artikel"}, values=values)
    assert logged(path, "kind", "time", **options) == [
        ("view", at("2024-03-14 00:00")),
        ("purchase", at("2024-03-14 00:00")),
        ("view", at("2024-03-15 00:00")),
        ("refund", at("2024-03-16 00:00")),
    ]


def test_gorse_feedback():
    frame = read_ratings(FILES / "gorse-feedback.csv").frame
    assert frame["rating"].to_list() == [1000, 3000, -10000]


@pytest.mark.parametrize("values", [None, "events"])
@pytest.mark.parametrize(
    ("name", "look", "sale"), [("type", "0", "1"), ("btag", "0", "1"), ("Vorgang", "Blick", "Kauf")]
)
def test_kinds_in_an_unknown_code_never_all_become_purchases(file, values, name, look, sale):
    path = file(f"user,item,{name}", f"1,10,{look}", f"1,11,{look}", f"1,11,{sale}")
    options = following(path, {"kind_column": name}, values=values)
    assert "The `kinds` setting" in read_ratings(path, **options).report.warnings[0]
    kinds = ((look.lower(), 1), (sale.lower(), 10))
    assert read_ratings(path, kinds=kinds, **options).frame["rating"].to_list() == [1000, 10000]


@pytest.mark.parametrize(
    ("step", "values", "ratings"),
    [
        ({"value_column": "n"}, "ratings", [2, 3]),
        ({"value_column": "n", "values": "plays"}, "plays", [2, 6]),
        ({"values": "events", "kind_column": "none"}, "events", [1, 1]),
    ],
)
def test_each_remedy_for_unknown_numbers(file, step, values, ratings):
    path = file("user,item,n", "1,10,2", "1,11,3", "1,11,3")
    loaded = read_ratings(path, **following(path, step))
    assert (loaded.values, (loaded.frame["rating"] / 10_000).to_list()) == (values, ratings)


@pytest.mark.parametrize("values", [None, "events", "plays"])
def test_numbers_that_may_be_times(file, values):
    path = file("user,item,quando", "1,10,1710410400")
    options = following(path, {"time_column": "quando"}, values=values)
    assert read_ratings(path, **options).frame["time"].to_list() == [at("2024-03-14 10:00")]


def test_unreadable_dates_are_not_dropped_and_their_rows_not_skipped(file):
    path = file("user,item,visit_datetime", "1,10,4月15日", "1,11,4月16日")
    options = following(path, {"time_column": "visit_datetime"})
    with pytest.raises(InputError, match=r"--time-column none.*most rows are bad") as error:
        read_ratings(path, **options)
    assert "--skip-bad-rows" not in str(error.value)
    assert logged(path, "item", time_column="none") == [(10,), (11,)]


def test_the_advice_for_ambiguous_cells(file):
    path = file("user,item,date,price", '1,10,01/02/2024,"1,250"')
    options = following(path, {"amount_column": "none"}, {"dates": "day-first"})
    assert logged(path, "time", **options) == [(at("2024-02-01 00:00"),)]
    items = read_items(file("id,title,added", "1,Tea,01/02/2024"), dates="month-first").frame
    assert items["added_at"].to_list() == [at("2024-01-02 00:00") / 1e6]


@pytest.mark.parametrize("name", ["status", "Zustand"])
def test_a_status_is_read_under_any_name_and_with_no_order_number(file, name):
    path = file(f"user,item,{name}", "1,10,delivered", "1,11,Canceled", "1,12,paid")
    assert logged(path, "item") == [(10,), (12,)]
    assert len(logged(path, "item", status_column="none")) == 3


def test_columns_that_are_not_read_but_may_matter_are_named(file):
    path = file(
        "user,item,status,payment,is_refunded", "1,10,shipped,refunded,1", "1,11,shipped,,0"
    )
    warnings = read_ratings(path).report.warnings
    assert [each.split()[0] for each in warnings] == ["'payment'", "'is_refunded'"]
    assert logged(path, "item", status_column="payment") == [(11,)]
    report = read_ratings(file("user,item,event,score", "1,10,view,1")).report
    assert "'event' is not read for ratings" in report.warnings[0]


def test_columns_that_describe_the_user_or_the_item_are_no_kinds(file):
    path = file("user,item,country,category", "1,10,FR,a", "1,11,FR,b", "2,10,DE,a")
    assert len(logged(path, "item")) == 3


def test_an_amount_is_given_or_comes_from_the_price_of_a_sale(file):
    path = file("user,item,event,qty,price", "1,10,view,,$4.50", '1,10,purchase,2,"$1,250"')
    assert logged(path, "amount") == [(None,), (2500,)]
    assert logged(file("user,item,qty,price,amount", "1,10,2,5,9"), "amount") == [(9,)]


@pytest.mark.parametrize("header", ["Date of birth,Quantity", "Sent,Paid"])
def test_a_date_that_may_not_be_the_events_is_not_guessed(file, header):
    path = file(f"user,item,{header}", f"1,10,1980-03-20,{'2024-03-14' if 'Paid' in header else 1}")
    assert logged(path, "item", **following(path, {"time_column": "none"})) == [(10,)]


def test_an_orders_weight_is_no_play_count(file):
    path = file(
        "BillNo,customer,Signup date,item,transaction_qty,weight,transaction_date",
        "5,1,2020-01-01,10,2,0.4,2024-03-14",
    )
    assert logged(path, "basket", "quantity", "time") == [("5", 2, at("2024-03-14 00:00"))]


def test_orders_of_guests_under_an_unknown_name(file):
    path = file("ticket,sku", "1,10", "1,11")
    assert logged(path, "basket", **following(path, {"basket_column": "ticket"})) == [("1",)] * 2


def test_clicks_whose_time_comes_before_the_item(file):
    path = file("1,2014-04-07T10:51:00Z,502,0", "1,2014-04-07T10:54:00Z,500,0")
    options = following(path, {"item_column": 3, "value_column": "none"})
    assert logged(path, "item", "time", **options)[0] == (502, at("2014-04-07 10:51"))


def test_a_no_break_space_in_an_id_is_a_space():
    assert read_ratings(FILES / "nbsp-id.csv").frame["item"].unique().sort().to_list() == [
        "Green tea",
        "Mug",
        "Teapot",
    ]


def test_more_names_of_columns(file):
    assert read_items(file("sku_id,product_category_name", "a1,toys")).frame.rows() == [
        ("a1", ["toys"])
    ]
    assert logged(file("id_order,id_customer,sku_id", "1,7,a1"), "user", "item") == [(7, "a1")]
    frame = read_items(file("id,name,status", "1,Tea,active", "2,Pot,draft")).frame
    assert frame["available"].to_list() == [None, False]


@pytest.mark.parametrize("read", [read_items, read_ratings])
def test_python_literals_are_refused(file, read):
    line = "{'asin': '0001', 'title': 'Tea', 'categories': [['Food']]}"
    with pytest.raises(InputError, match="Python literals"):
        read(file(line, line), skip_bad_rows=True)


def test_typed_columns_keep_their_meaning(tmp_path):
    noon = datetime(2024, 1, 31, 12, tzinfo=UTC)
    columns = {"user": [2**63 - 1, 7], "item": [10.0, 11.0], "plays": [1.234, 1.00005]}
    frame = pl.DataFrame(columns | {"time": [noon, None], "note": [{"a": 1}, None]})
    frame = frame.with_columns(pl.col("time").dt.convert_time_zone("Asia/Tokyo"))
    frame.write_parquet(tmp_path / "a")
    tokyo = pd.to_datetime([noon, None], utc=True).tz_convert("Asia/Tokyo")
    for source in (frame, tmp_path / "a", pd.DataFrame(columns | {"time": tokyo})):
        assert read_ratings(source).frame.rows() == [
            (7, 11, 10001, None),
            (2**63 - 1, 10, 12340, at("2024-01-31 12:00")),
        ]
    items = pl.DataFrame({"id": [2**63], "price": [1.234], "added": [date(2024, 1, 31)]})
    assert read_items(items).frame.rows() == [(str(2**63), 1.234, at("2024-01-31 00:00") / 1e6)]


def test_a_missing_user_an_hour_alone_and_a_loss_in_brackets(file):
    path = file("user,item,time,amount", "NA,10,2024-03-14 09,($6.00)")
    assert logged(path, "user", "time", "amount") == [(None, at("2024-03-14 09:00"), -6)]


def test_fractions_in_a_frames_ids_and_times():
    frame = pl.DataFrame({"user": 1, "item": [1.0, 1.5], "time": [1.7e9 + 0.5, 1.7e9]})
    assert logged(frame, "item", "time") == [("1", 17 * 10**14 + 500_000), ("1.5", 17 * 10**14)]
