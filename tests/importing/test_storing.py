"""What an import stores, and what the first one decides, and how later ones meet stored data."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest

from openslopeone import ConfigError, InputError
from openslopeone.importing.read_ratings import read_ratings
from tests.support.databases import B, ids, parse
from tests.support.faults import before

FILES = Path(__file__).parent / "files"


def test_an_import_is_repeatable_and_all_or_nothing(db):
    oso = db.open(scale=(1, 5))
    report = oso.import_ratings([*parse(B), (1, 10, 4.5)])
    assert (report.rows, report.stored, report.repeats, report.users, report.items) == (
        8,
        7,
        1,
        3,
        3,
    )
    stored = db.ratings()
    oso.import_ratings([*parse(B), (1, 10, 4.5)])
    for bad, cause in [
        ((5, "007", 3), "'007' is not a plain integer"),
        ((5, 10, 9), "outside the scale 1 to 5"),
    ]:
        with pytest.raises(InputError, match=cause):
            db.open().import_ratings([(4, 10, 3), bad])
    assert db.ratings() == stored
    assert db.open().import_ratings([(4, 10, 3), (5, 10, 9)], skip_bad_rows=True).skipped == 1


def test_the_first_import_decides_the_id_types(db):
    oso = db.open()
    oso.import_items([(7, "Seven")])
    oso.import_ratings([(1, "007", 5), (1, "7", 4), (2, "007", 3)])
    oso.build()
    (found,) = oso.get_recommended_items_by_user("2")
    assert (found.item_id, found.title) == ("7", "Seven")
    assert db.sql("SELECT DISTINCT user_id FROM oso_user_ratings ORDER BY 1") == [(1,), (2,)]


def test_an_id_written_with_a_point_is_the_same_user(db):
    oso = db.open()
    oso.import_ratings(FILES / "float-ids.csv")
    oso.import_ratings([{"CustomerID": "17002", "sku": "MUG"}])
    oso.build()
    assert db.sql("SELECT DISTINCT user_id FROM oso_events WHERE user_id > 0 ORDER BY 1") == [
        (17001,),
        (17002,),
    ]
    for user in (17002, "17002", "17002.0"):
        assert ids(oso.get_recommended_items_by_user(user)) == ["POT"]


def test_ids_that_are_stored_with_a_point_keep_matching(db):
    oso = db.open(user_ids="text", item_ids="text")
    oso.migrate()
    for user in ("1.0", "2.0", "3", "3.0"):
        oso.rate(user, "7.0", 1, at=0)
    oso.import_ratings([("1.0", "7.0", 2), (2, 7, 3), (3, 7, 4), ("4.0", 7, 5)])
    assert [(user, int(rating)) for user, item, rating in db.ratings() if item == "7.0"] == [
        ("1.0", 2),
        ("2.0", 3),
        ("3", 4),
        ("3.0", 1),
        ("4", 5),
    ]
    oso.import_items([(7, "Seven")])
    assert db.sql("SELECT item_id, title FROM oso_items") == [("7.0", "Seven")]


@pytest.fixture(params=["created", "adopted"])
def oso(request, db):
    """An engine on an empty table of ratings: our own, or an old one that has no key."""
    if request.param == "adopted":
        db.keyless("CREATE TABLE oso_user_ratings (user_id INT, item_id INT, rating DECIMAL(14,4))")
    oso = db.open()
    oso.migrate()
    if request.param == "adopted" and db.kind != "sqlite":  # the site asks for times
        db.sql("ALTER TABLE oso_user_ratings ADD COLUMN rated_at DOUBLE")
        oso.migrate()
    return oso


def totals(db):
    return [row[:3] for row in db.history()]


def test_the_later_rating_wins_across_imports(db, oso):
    june = datetime(2026, 6, 1, tzinfo=UTC)
    oso.import_ratings([(1, 10, 1, june)])
    report = oso.import_ratings([(1, 10, 5, "2020-01-01"), (1, 20, 5, 100.5)])
    assert db.history() == [(1, 10, 1, june.timestamp()), (1, 20, 5, 100.5)]
    assert report.left_out == {"a later rating is stored": 1}
    oso.import_ratings([(1, 10, 2, 50)], replace=True)
    oso.import_ratings([(1, 20, 3, 100.5)])
    assert db.history() == [(1, 10, 2, 50), (1, 20, 3, 100.5)]


def test_where_either_has_no_time_the_import_wins(db, oso):
    oso.import_ratings([(1, 10, 1, 500), (1, 20, 1, None), (1, 30, 1, 600)])
    assert db.history() == [(1, 10, 1, 500), (1, 20, 1, None), (1, 30, 1, 600)]
    oso.import_ratings([(1, 10, 2, None), (1, 20, 2, 7)])
    assert db.history() == [(1, 10, 2, None), (1, 20, 2, 7), (1, 30, 1, 600)]


def test_a_direct_insert_is_later_than_an_old_file(db):
    oso = db.open()
    oso.migrate()
    db.sql("INSERT INTO oso_user_ratings (user_id, item_id, rating) VALUES (1, 10, 1)")
    oso.import_ratings([(1, 10, 5, "2020-01-01")])
    assert db.ratings() == [(1, 10, 1)]


def test_logs_of_plays_add_up_and_count_once(db, oso):
    first = [(1, 10, 1, 1000 + second // 2) for second in range(50)]
    second = [(1, 10, 1, 90000)]
    for log, total in [
        (first, 50),
        (second, 51),
        (first, 51),
        (second, 51),
        (first[40:] + second, 51),
    ]:
        oso.import_ratings(log, values="plays")
        assert totals(db) == [(1, 10, total)]
    assert oso.import_ratings(second * 2).logged == 1
    assert db.history() == [(1, 10, 52, 90000)]
    oso.import_ratings(first[:3], replace=True)
    assert (totals(db), db.sql("SELECT COUNT(*) FROM oso_events")) == ([(1, 10, 3)], [(3,)])


def test_counts_without_times_need_a_choice(db, oso):
    for _ in range(2):
        oso.import_ratings([(1, 10, 50)], values="plays")
    with pytest.raises(InputError, match=r"have 50, and the file has 1\. .*--add .*--replace"):
        oso.import_ratings([(1, 10, 1), (2, 10, 1)])
    assert totals(db) == [(1, 10, 50)]
    oso.import_ratings([(1, 10, 1), (2, 10, 1)], add=True)
    assert totals(db) == [(1, 10, 51), (2, 10, 1)]
    oso.import_ratings([(1, 10, 7)], replace=True)
    assert totals(db) == [(1, 10, 7), (2, 10, 1)]
    with pytest.raises(InputError, match="--add or --replace, not both"):
        oso.import_ratings([(1, 10, 7)], add=True, replace=True)
    with pytest.raises(InputError, match="would reach 10,000,000,000"):
        oso.import_ratings([(1, 10, 10**10 - 1)], add=True)


def test_running_totals_are_not_added_up(db):
    oso = db.open()
    oso.import_ratings([{"user": 1, "item": 10, "plays": 50, "last_played": "2024-01-01"}])
    with pytest.raises(InputError, match="--replace"):
        oso.import_ratings([{"user": 1, "item": 10, "plays": 55, "last_played": "2024-01-02"}])


def test_counts_from_before_the_log_are_neither_doubled_nor_lost(db):
    oso = db.open(values="plays")
    oso.import_ratings([(1, 10, 2), (2, 10, 5)])
    for _ in range(2):
        oso.import_ratings([(1, 10, 1, 100), (1, 10, 1, 200)])
    oso.import_ratings([(1, 10, 1, 300)])
    with pytest.raises(InputError, match=r"--add .*--replace"):
        oso.import_ratings([(1, 10, 1, 400), (2, 10, 1, 400)])
    assert totals(db) == [(1, 10, 3), (2, 10, 5)]
    for _ in range(2):
        oso.import_ratings([(2, 10, 1, 400)], add=True)
    oso.import_ratings([(2, 10, 1, 500)])
    assert totals(db) == [(1, 10, 3), (2, 10, 7)]


def test_a_column_of_plays_decides_but_not_against_stars(db):
    plays = [("user", "item", "plays"), (1, 10, 40), (1, 10, 2)]
    assert db.open().import_ratings(plays).values == "plays"
    assert (totals(db), db.open().status().values) == ([(1, 10, 42)], "plays")
    db.open(values="ratings").migrate()
    with pytest.raises(InputError, match=r"no rating column.*a database that holds no ratings"):
        db.open().import_ratings(plays)


def test_a_user_called_sum(db, tmp_path):
    (tmp_path / "a.csv").write_text("user,item,rating\n1,10,4\nSum,10,5\n")
    db.open().import_ratings("a.csv")
    assert totals(db) == [("1", 10, 4), ("Sum", 10, 5)]


ORDER = ("user", "item", "event", "quantity", "time")


def test_returns_cancel_purchases(db, oso):
    rows = [ORDER, (1, 10, "purchase", 5, 100), (1, 10, None, -5, 200), (1, 20, None, 2, 100)]
    rows += [(1, 20, "refund", 1, 200), (1, 30, "view", 1, 300), (1, 40, "Refund", 1, 200)]
    oso.import_ratings(rows)
    assert db.history() == [(1, 20, 1, 100), (1, 30, 0.1, 300)]
    assert read_ratings(rows).frame.rows() == [(1, 20, 10**4, 10**8), (1, 30, 10**3, 3 * 10**8)]
    oso.import_ratings([ORDER, (1, 20, "return", 1, 400)])
    oso.import_ratings(rows)
    assert db.history() == [(1, 30, 0.1, 300)]


def test_events_count_once_and_guests_are_kept(db):
    oso = db.open(guest_id="0")
    rows = [(1, "é", None, 0.5, 100.123456)] * 2 + [
        (0, "é", None, 1, 100),
        (None, "é", None, 1, None),
    ]
    assert [oso.import_ratings([ORDER, *log]).logged for log in (rows[1:], rows, rows)] == [3, 1, 0]
    assert db.sql("SELECT COUNT(*), COUNT(user_id) FROM oso_events") == [(4, 2)]
    assert oso.import_ratings([ORDER, *rows], add=True).logged == 1  # the one without a time
    assert totals(db) == [(1, "é", 1)]


def test_a_purchase_from_before_the_log_is_not_counted_again(db):
    db.open().import_ratings([(1, 10, 1), (1, 20, 1)])
    oso = db.open(values="events")
    oso.migrate()
    oso.import_ratings(
        [ORDER, (1, 10, None, 5, 100), (1, 10, None, -5, 200), (1, 20, "view", 1, 9)]
    )
    assert totals(db) == [(1, 20, 1)]


def test_two_imports_at_once_add_each_row_once(db):
    rows = [ORDER, *((user or None, 10, None, 1, at) for user in range(20) for at in range(50))]
    db.open().import_ratings([ORDER, (99, 10, None, 1, 1)])
    with ThreadPoolExecutor(3) as pool:
        reports = list(
            pool.map(lambda oso: oso.import_ratings(rows), [db.open() for _ in range(3)])
        )
    assert sorted(report.logged for report in reports) == [0, 0, 1000]
    assert db.sql("SELECT COUNT(*) FROM oso_events") == [(1001,)]


def test_an_import_that_fails_midway_stores_nothing(db):
    oso = db.open()
    oso.import_ratings([ORDER, (1, 10, None, 1, 1)])

    def interrupt(_):
        raise KeyboardInterrupt

    with before(oso, "COMMIT", interrupt), pytest.raises(KeyboardInterrupt):
        oso.import_ratings([ORDER, (None, 10, None, 1, 2), (2, 10, None, 1, 2)])
    assert (totals(db), db.sql("SELECT COUNT(*) FROM oso_events")) == ([(1, 10, 1)], [(1,)])


def test_histories_keep_their_order_without_a_clock(db, tmp_path):
    oso = db.open()
    for text in ("1 7 5 6\n2 5\n", "1 7 5 6\n2 5\n", "1 7 5 6 3\n"):
        (tmp_path / "a.txt").write_text(text)
        oso.import_ratings("a.txt", layout="histories")
    rows = db.sql("SELECT item_id, happened_at FROM oso_events WHERE user_id = 1 ORDER BY 2")
    assert [item for item, _ in rows] == [7, 5, 6, 3]
    assert len({at for _, at in rows if at < 100}) == 4
    assert db.sql("SELECT COUNT(*) FROM oso_events") == [(5,)]


def test_baskets_count_once_and_fix_the_item_ids(db):
    oso = db.open()
    logged = [oso.import_ratings(FILES / "baskets.csv", layout="baskets").logged for _ in range(2)]
    assert logged == [6, 0]
    assert db.sql("SELECT COUNT(DISTINCT basket), COUNT(user_id) FROM oso_events") == [(3, 0)]
    oso.import_ratings([{"user": "ann", "item": 7}])
    assert totals(db) == [("ann", "7", 1)]


def test_a_blank_cell_erases_nothing(db, tmp_path):
    oso, head = db.open(), "id,title,category,hidden,image,stock,boost\n"
    for rows in ("1,Tea,Hot,yes,a.jpg,0,2.5\n", "1,,,,,,\n2,,,,,3,\n"):
        (tmp_path / "a.csv").write_text(head + rows)
        oso.import_items("a.csv")
    columns = "item_id, title, hidden, image, available, boost"
    assert db.sql(f"SELECT {columns} FROM oso_items ORDER BY 1") == [
        (1, "Tea", 1, "a.jpg", 0, 2.5),
        (2, None, 0, None, 1, 1),
    ]
    assert db.sql("SELECT item_id, category FROM oso_item_categories") == [(1, "Hot")]
    with pytest.raises(InputError, match="the boost '-1' is not from 0 to"):
        oso.import_items([{"id": 1, "boost": -1}])


def test_dates_without_separators_and_a_missing_one_are_stored_as_such(db, tmp_path):
    rows = "1,10,2,20240131183000\n1,10,4,20240131\n1,20,3,\n"
    (tmp_path / "a.csv").write_text(f"user,item,rating,date\n{rows}")
    db.open().import_ratings("a.csv")
    assert db.history() == [(1, 10, 2, 1706725800), (1, 20, 3, None)]


def test_beside_a_products_table_the_fields_that_it_lacks_are_stored(db):
    db.sql("CREATE TABLE products (id INT PRIMARY KEY, name VARCHAR(20))")
    oso = db.open(items_table="products", id_column="id", title_column="name")
    with pytest.raises(ConfigError, match="described by your table 'products'"):
        oso.import_items([(1, "Tea")])
    oso.import_items([{"id": 1, "title": "Tea", "boost": 2, "categories": "Hot"}])
    assert db.sql("SELECT * FROM oso_item_categories") == [(1, "Hot")]
    assert db.sql("SELECT item_id, title, boost FROM oso_items") == [(1, None, 2)]


def test_a_guest_id_that_is_a_word_leaves_user_ids_integers(db):
    db.open(guest_id="guest").import_ratings([("guest", 10), (1, 10)])
    db.open().import_ratings([("guest", 20)])
    rows = db.sql("SELECT user_id, item_id FROM oso_events ORDER BY item_id, user_id")
    assert rows == [(None, 10), (1, 10), (None, 20)]
