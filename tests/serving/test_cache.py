"""A busy process answers from cached rows, and gives exactly the lists that SQL gives."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from openslopeone import CacheInfo, InputError, NotBuiltError
from openslopeone.schema import tables
from openslopeone.serving import cached_rows, list_server
from tests.support import reference
from tests.support.databases import as_rows, ids
from tests.support.faults import before, intercepted
from tests.support.generated import START, journeys, orders

OPTIONS = [
    {},
    {"limit": 3, "offset": 2},
    {"limit": 100},
    {"limit": 100, "fallback": False},
    {"include_rated": True, "exclude_top": 4},
    {"category": ["even"], "limit": 5},
]


@pytest.fixture
def busy(monkeypatch):
    """A function that makes an engine cache rows from now on. Other engines go by SQL."""
    monkeypatch.setattr(list_server, "LISTS_BEFORE_CACHING", 10**6)

    def start(oso):
        oso._lists.lists_before_caching = 0
        oso.get_trending_items()
        return oso

    return start


def every_list(oso, users, items, **options):
    for user, item in zip(users, items, strict=False):
        yield oso.get_recommended_items_by_user(user, **options)
        yield oso.get_recommended_items_by_id(item, user_id=user, **options)
        yield oso.get_recommended_items_by_basket([item, items[0]], **options)
        yield oso.get_trending_items(user_id=user, **options)
        yield oso.get_recommended_items_by_ratings({items[1]: 1, item: 4}, **options)
        yield oso.rank(user, items if user != 11 else [], **options)
        yield oso.get_items_to_buy_again(user, **options)


def statements_of(oso, work):
    sent = []
    with intercepted(oso, lambda _, statement: sent.append(statement)):
        return work(), sent


@pytest.mark.parametrize("data", ["timed stars", "untimed plays", "orders"])
def test_cached_rows_give_the_lists_of_the_sql(db, busy, data):
    if data == "orders":
        oso, items = db.built(orders(1), values="events"), ["tea", "ink", "odd3", "pot", "no,such"]
        oso.record(2, "ink", "view")
    elif data == "timed stars":
        oso, items = db.built(journeys(1)), [3, 4, 17, 30, 777]
    else:
        oso, items = db.built(reference.generated(3), values="plays"), [3, 4, 17, 30, 777]
    oso.set_item(items[0], title="Café, «☕»", categories=["even"], boost=3)
    oso.set_item(items[1], title="", categories=["even"], boost=0.1)
    oso.set_item(items[2], available=False)
    oso.dismiss(2, items[3])
    users, cached = [2, 10, 11, 999], busy(db.open())
    for options in OPTIONS:
        expected = list(map(as_rows, every_list(oso, users, items, **options)))
        found = every_list(cached, users, items, **options)
        assert [[tuple(vars(each).values()) for each in listed] for listed in found] == expected
    assert cached.cache_info() == CacheInfo(7 * len(users) * len(OPTIONS), 1, {"starting": 1})


def test_a_rating_a_dismissal_and_a_sold_out_item_show_at_once(db, busy):
    oso = db.built(journeys(1))
    oso.set_item(1, title="First")
    cached = busy(db.open())

    def listed():
        found = cached.get_recommended_items_by_user(900, 5)
        assert as_rows(found) == as_rows(oso.get_recommended_items_by_user(900, 5))
        return found

    oso.rate(900, 10, 5)
    assert listed()[0].item_id == 11
    oso.rate(900, 30, 5)
    first, second, third, *_ = ids(listed())
    assert first == 31
    oso.dismiss(900, first)
    db.sql(f"INSERT INTO oso_items (item_id, available) VALUES ({second}, 0)")
    oso.set_item(third, title="Renamed")
    assert listed()[0].title == "Renamed"
    assert len(statements_of(cached, listed)[1]) <= 3
    oso.set_item(5, boost=1000)
    assert ids(cached.get_trending_items(1)) == ids(cached.get_trending_items(1)) == [5]
    oso.import_ratings((user, 500, 5, START * 1.05 + user) for user in range(30))
    oso.refresh()
    assert ids(cached.get_trending_items(1, exclude=[5])) == [500]


def test_the_pairs_are_kept_over_a_refresh_that_leaves_them_alone(db, busy):
    oso = db.built(journeys(1))
    oso.import_items((item, f"Item number {item}") for item in range(40))
    cached = busy(db.open())

    def reads_pairs():
        cached.get_trending_items(1)  # which finds that the model has changed
        listed, statements = statements_of(cached, lambda: cached.get_recommended_items_by_user(3))
        assert as_rows(listed) == as_rows(db.open().get_recommended_items_by_user(3))
        return any("oso_neighbors" in statement for statement in statements)

    assert (reads_pairs(), reads_pairs()) == (True, False)
    before = cached.get_recommended_items_by_user(3)
    oso.import_ratings((user, before[-1].item_id, 5, START * 1.02) for user in range(200, 260))
    oso.refresh()
    assert not reads_pairs()
    assert cached.get_recommended_items_by_user(3) != before
    oso.set_item(77, title="Item number 77")
    oso.refresh()
    assert reads_pairs()


def test_a_build_between_any_two_statements_mixes_no_models(db, busy):
    oso, rows = db.built(journeys(1, users=40)), [journeys(seed, users=40) for seed in (1, 2)]
    oso.rate(900, 10, 5, at=START)
    oso.set_item(11, title="Tea")
    for turn, point in enumerate(
        ["(?s).*oso_user_ratings", "(?s).*oso_neighbors", "(?s).*prior", "(?s).*title"]
    ):
        cached, old = busy(db.open()), as_rows(oso.get_recommended_items_by_user(900))

        def rebuild(_, turn=turn):
            db.sql("DELETE FROM oso_user_ratings WHERE user_id < 900")
            oso.import_ratings(rows[1 - turn % 2])
            oso.build(force=True)

        with before(cached, point, rebuild):
            during = as_rows(cached.get_recommended_items_by_user(900))
        new = as_rows(oso.get_recommended_items_by_user(900))
        assert during == (old if "title" in point else new)  # by then, every score is known
        assert as_rows(cached.get_recommended_items_by_user(900)) == new != old


def test_a_changed_layout_is_noticed(db, busy):
    oso = db.built(journeys(1))
    cached = busy(db.open())
    with pytest.raises(InputError, match="'x' is not a 64-bit integer"):
        cached.get_recommended_items_by_id("x")
    db.open(item_ids="text").migrate()
    with pytest.raises(NotBuiltError, match="No model has been built"):
        cached.get_recommended_items_by_id(1)
    oso.build()
    assert cached.get_recommended_items_by_id("x") == oso.get_trending_items()


def test_threads_share_a_bounded_number_of_rows(sqlite_db, busy, monkeypatch):
    monkeypatch.setattr(cached_rows, "MOST_ROWS", 200)
    oso = sqlite_db.built(journeys(1))
    expected = [as_rows(oso.get_recommended_items_by_user(user)) for user in range(60)]
    cached, together = busy(sqlite_db.open()), threading.Barrier(3)

    def ask(_):
        together.wait()
        return [as_rows(cached.get_recommended_items_by_user(user)) for user in range(60)]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(ask, range(3))) == [expected] * 3
    held = cached._lists._cache.rows._rows[tables.neighbors].values()
    assert 0 < sum(rows.shape[1] for rows in held) <= 200


def test_a_pack_that_the_server_cuts_short_is_never_used(server_db, busy):
    oso = server_db.built(journeys(1))
    oso.import_ratings((900, item, 5, START + item) for item in range(30))
    setting = "init_command=SET SESSION group_concat_max_len = 300"
    cached = busy(server_db.open(f"{server_db.url}{'&' if '?' in server_db.url else '?'}{setting}"))
    assert as_rows(cached.get_recommended_items_by_user(900)) == as_rows(
        oso.get_recommended_items_by_user(900)
    )
    assert cached.cache_info().reasons.get("long answer", 0) == (server_db.kind == "mariadb")


def test_without_a_catalogue_a_list_is_one_statement_until_an_item_is_described(db, busy):
    oso = db.built(journeys(1))
    cached = busy(db.open())
    first, second, *_ = ids(cached.get_recommended_items_by_user(1))
    listed, sent = statements_of(cached, lambda: cached.get_recommended_items_by_user(1))
    assert (as_rows(listed), len(sent)) == (as_rows(oso.get_recommended_items_by_user(1)), 1)
    db.sql(f"INSERT INTO oso_items (item_id, hidden) VALUES ({first}, 1)")
    assert [ids(cached.get_recommended_items_by_user(1, 1)) for _ in range(2)] == [[second]] * 2


def test_a_catalogue_too_wide_to_cache_is_answered_by_sql(sqlite_db, busy, monkeypatch):
    monkeypatch.setattr(list_server, "MOST_ITEMS", 10)
    oso = sqlite_db.built(journeys(1))
    cached = busy(sqlite_db.open())
    assert cached.get_recommended_items_by_user(1, 3) == oso.get_recommended_items_by_user(1, 3)
    assert cached.cache_info() == CacheInfo(0, 2, {"large model": 2})


def test_a_table_whose_ids_are_padded_with_zeros(server_db, busy):
    server_db.built(journeys(1))
    server_db.sql(
        "CREATE TABLE stars (user_id INT, item_id INT(6) ZEROFILL, rating INT, "
        "PRIMARY KEY (user_id, item_id))"
    )
    server_db.sql("INSERT INTO stars SELECT user_id, item_id, rating FROM oso_user_ratings")
    oso = server_db.open(table="stars")
    oso.migrate()
    oso.build()
    found, expected = (list(every_list(o, [1, 2], [3, 4])) for o in (busy(server_db.open()), oso))
    assert list(map(as_rows, found)) == list(map(as_rows, expected))


def test_views_with_aggregates_in_their_subqueries(db, busy):
    """As a shop's views over tables of attributes have them."""
    db.sql("CREATE TABLE meta (id INT, name CHAR(1), text CHAR(20), PRIMARY KEY (id, name, text))")
    db.sql("CREATE TABLE posts (id INT PRIMARY KEY)")
    rows = reference.generated(3)
    db.sql(f"INSERT INTO posts VALUES {', '.join(f'({n})' for n in range(len(rows)))}")
    meta = [
        (n, name, str(value))
        for n, (user, item, _) in enumerate(rows)
        for name, value in zip(
            "abcd", (user, item, f"2024-01-{1 + n % 28:02}", f"kind {n % 2}"), strict=True
        )
    ]
    db.sql(f"INSERT INTO meta VALUES {', '.join(map(str, meta))}")
    cell = "(SELECT {}(text) FROM meta WHERE meta.id = posts.id AND name = '{}')".format
    db.sql(
        f"CREATE VIEW products AS SELECT id, {cell('MAX', 'd')} AS name, "
        f"{cell('GROUP_CONCAT', 'd')} AS tags, {cell('COUNT', 'a')} AS stock FROM posts"
    )
    db.sql(
        f"CREATE VIEW sales AS SELECT {cell('MAX', 'a')} AS user_id, {cell('MAX', 'b')} AS item_id,"
        f" {cell('MAX', 'c')} AS day, {cell('COUNT', 'a')} AS rating FROM posts"
    )
    products = {"title_column": "name", "category_column": "tags", "available_column": "stock"}
    for values in ("ratings", "events"):
        oso = db.open(
            table="sales", time_column="day", values=values, items_table="products", **products
        )
        oso.migrate()
        oso.build()
        cached = busy(db.open())
        for options in ({}, {"category": "kind 1"}):
            found, expected = (
                list(every_list(o, [1, 2], [3, 4], **options)) for o in (cached, oso)
            )
            assert list(map(as_rows, found)) == list(map(as_rows, expected))
        assert found[0][0].title == "kind 1"
        assert cached.cache_info().hits >= 27


def test_sql_answers_where_a_statement_of_the_cache_fails(db, busy, caplog):
    oso = db.built(journeys(1))
    cached = busy(db.open())
    with before(cached, "(?s).*AS packs", lambda _: "SELECT no_such_function()"):
        assert cached.get_recommended_items_by_user(1) == oso.get_recommended_items_by_user(1)
    assert "The cache failed, so SQL answers" in caplog.text
    cached.get_recommended_items_by_user(1)
    assert cached.cache_info() == CacheInfo(1, 2, {"starting": 1, "error": 1})


def test_a_boost_that_moves_between_new_items_shows_at_once(db, busy):
    oso = db.built(orders(1), values="events")
    for item, boost in (("new", 3), ("newer", 1)):
        oso.record(500, item, at=START)
        oso.set_item(item, boost=boost)
    cached = busy(db.open())
    assert ids(cached.get_items_to_buy_again(500)) == ["new", "newer"]
    db.sql("UPDATE oso_items SET boost = 4 - boost")
    assert [ids(cached.get_items_to_buy_again(500)) for _ in range(2)] == [["newer", "new"]] * 2
    assert cached.cache_info().hits == 2


def test_a_process_that_only_serves_loads_no_frames_and_no_compiler(sqlite_db):
    sqlite_db.built(orders(1), values="events")
    program = (
        f"import sys, openslopeone; oso = openslopeone.OpenSlopeOne({sqlite_db.url!r}); "
        "[oso.get_recommended_items_by_user(user) for user in range(60)]; oso.record(1, 'tea'); "
        "print(oso.cache_info().hits, *{'numba', 'polars', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "9\n"
