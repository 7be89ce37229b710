"""Small inputs with known answers, on every builder and database."""

import math
import re
from fractions import Fraction
from itertools import product

import pytest

from openslopeone import BuildError, InputError
from tests.support.databases import B, ids, parse
from tests.support.processes import command

# Each case has ids of its own, so that one build serves them all.
PREDICTIONS = {
    "textbook": (
        "1: A=5 B=3 C=4 D=4; 2: A=3 B=1 C=2 D=3 E=3; 3: A=4 B=3 C=4 D=3 E=5; "
        "4: A=3 B=3 C=1 D=5 E=4; 5: A=1 B=5 C=5 D=2 E=1",
        [(1, "E", "weighted", 4.25, "weighted")],
    ),
    "twice": ("1: 10=2 10=4 20=5; 2: 10=3", [(2, 20, "weighted", 4, "weighted")]),
    "clipped": (
        "1: 10=2 20=3 30=5 40=4; 2: 10=5",
        [(2, item, "weighted", 5, "weighted") for item in (20, 30, 40)],
    ),
    "halves": ("1: 10=3.5 20=4; 2: 10=2.5", [(2, 20, "weighted", 3, "weighted")]),
    "zero": ("1: 10=0 20=2; 2: 10=1", [(2, 20, "weighted", 3, "weighted")]),
    "case": ("1: ab=1 AB=5; 2: ab=1", [(2, "AB", "weighted", 5, "weighted")]),
    "formula": (
        "1: 10=2 30=3; 2: 10=2 30=3; 3: 20=4 30=3; 4: 10=1 20=5 40=5",
        [(4, 30, "weighted", 8 / 3, "weighted"), (4, 30, "basic", 3, "basic")],
    ),
    "tastes": (
        "1: 10=5 20=1 30=5 40=1; 2: 10=1 20=5 30=1 40=5; 3: 10=5 20=1; 4: 10=1 20=5",
        [(3, 30, "bipolar", 5, "bipolar"), (3, 40, "bipolar", 1, "bipolar")],
    ),
    "mean": (
        "1: 10=5 20=4 30=1 40=2; 2: 10=5 30=3 50=1",
        [(2, 20, "bipolar", 4, "bipolar"), (2, 40, "bipolar", 3, "weighted")],
    ),
    "rated": ("1: 10=5 20=5 30=1; 2: 10=4 20=4", []),
}


def scored(listed):
    return [(found.item_id, found.score) for found in listed]


def weighted(oso, user, limit=20, **options):
    return oso.get_recommended_items_by_user(user, limit, method="weighted", **options)


def test_known_predictions(db_and_builder):
    db, builder = db_and_builder
    rows = [
        (f"{name}{user}", f"{name}{item}", rating)
        for name, (text, _) in PREDICTIONS.items()
        for user, item, rating in parse(text)
    ]
    oso = db.built(rows, builder, scale=(0, 5), bipolar=True)
    for name, (_, expected) in PREDICTIONS.items():
        for user, item, method, rating, source in expected:
            found = oso.predict(f"{name}{user}", f"{name}{item}", method=method)
            assert (name, found.rating, found.source) == (name, pytest.approx(rating), source)

    pairs = db.pairs()
    assert pairs["textbookA", "textbookB"] == (5, 1)
    assert pairs["textbookE", "textbookA"] == (4, 2)
    assert pairs["twice10", "twice20"] == (1, -1)
    assert ids(weighted(oso, "rated2", fallback=False)) == ["rated30"]
    assert ids(weighted(oso, "clipped2", fallback=False)) == ["clipped30", "clipped40", "clipped20"]


def test_lists_of_the_small_example(db_and_builder):
    db, builder = db_and_builder
    oso = db.built(B, builder, scale=(1, 5))
    assert scored(weighted(oso, 3, 10)) == scored(weighted(oso, "3")) == [(20, 4), (30, 2)]
    with pytest.raises(InputError, match="'abc' is not a 64-bit integer"):
        weighted(oso, "abc")
    assert ids(oso.get_recommended_items_by_id(10, method="weighted")) == [20, 30]
    assert weighted(oso, 1) == []
    assert [(r.item_id, r.source) for r in weighted(oso, 99, 2)] == [
        (10, "popular"),
        (20, "popular"),
    ]

    oso.rate(9, 10, 2)
    assert scored(weighted(oso, 9)) == [(20, 3), (30, 1)]

    oso.set_item(20, hidden=True)
    assert ids(weighted(oso, 3, 1)) == ids(oso.get_recommended_items_by_user(3, 1)) == [30]
    assert ids(weighted(oso, 99)) == [10, 30]
    assert ids(oso.get_recommended_items_by_id(10)) == [30]


def test_zero_is_an_id(db_and_builder):
    db, builder = db_and_builder
    assert db.built("0: 0=5 1=3; 1: 1=2", builder).predict(1, 0, method="weighted").rating == 4


@pytest.mark.parametrize("value", [math.nan, math.inf, "text"])
def test_not_a_number_stores_nothing(db, value):
    oso = db.open()
    with pytest.raises(
        InputError, match=r"row 8: the rating .*(not a finite number|missing or not a number)"
    ):
        oso.import_ratings([*parse(B), (2, 40, value)])
    with pytest.raises(InputError, match=r"The rating .* is not a finite number"):
        oso.rate(2, 40, value)
    assert db.ratings() == []


def test_ratings_that_never_vary(db):
    listed = db.built("1: 10 20; 2: 10 20; 3: 10 30; 4: 10").get_recommended_items_by_user(4)
    assert ids(listed) == [20, 30]
    assert all(math.isfinite(found.score) and found.source == "neighbors" for found in listed)


def test_play_counts_are_stored_whole_and_read_as_shares(db_and_builder):
    db, builder = db_and_builder
    db.built("3389: 9527=23 9528=56; 3306: 1211=78 9527=45", builder, values="plays")
    assert [count for _, _, count in db.ratings()] == [78, 45, 23, 56]
    assert db.pairs()[9528, 9527] == (1, 1 - Fraction("0.4107"))
    assert db.pairs()[1211, 9527] == (1, 1 - Fraction("0.5769"))
    only_the_url = db.open()
    assert only_the_url.explain(3389, 1211, "weighted").reasons[0].rating == 0.4107


def test_a_changed_rating(db_and_builder):
    db, builder = db_and_builder
    oso = db.built("1: 10=3 20=4; 2: 10=3 30=4; 3: 30=4", builder)
    oso.rate(1, 10, 5)
    assert oso.refresh().users == 1
    assert oso.predict(3, 10, method="weighted").rating == 3
    assert db.pairs()[10, 20] == (1, 1)


def test_a_forgotten_user(db_and_builder):
    db, builder = db_and_builder
    oso = db.built("1: 10=1 20=5; 2: 10=3 20=3; 3: 10=2", builder)
    assert oso.predict(3, 20, method="weighted").rating == 4
    oso.forget_user(1)
    assert oso.predict(3, 20, method="weighted").rating == 2
    for table in ("oso_user_ratings", "oso_built_ratings"):
        assert db.sql(f"SELECT DISTINCT user_id FROM {table} ORDER BY 1") == [(2,), (3,)]


def test_a_wide_sparse_catalogue(sqlite_db):
    rows = [(user, 2 * user + odd, 3 + odd) for user in range(100_000) for odd in (0, 1)]
    sqlite_db.built(rows, memory="1GB")
    summed = "SELECT COUNT(*), SUM(times), SUM(ABS(rating)) FROM oso_slope_one"
    assert sqlite_db.sql(summed) == [(200_000,) * 3]


def test_a_build_keeps_to_the_least_memory_that_it_accepts(sqlite_db):
    oso = sqlite_db.open()
    steps = product(range(5000), range(20))
    oso.import_ratings([(user, (user + step) % 500, 4, 1e9 + step) for user, step in steps])
    oso.import_items([(item, f"size {item % 500} shoe") for item in range(20_000)])
    with pytest.raises(BuildError) as refused:
        sqlite_db.open(memory="600MB").build()
    least = int(re.search(r"at least (\d+) MB", str(refused.value))[1]) + 1
    assert command(sqlite_db, "build", "--memory", f"{least}MB").megabytes <= least


def test_repeated_builds_and_exports_do_not_grow(db):
    def sizes():
        return {name: db.sql(f"SELECT COUNT(*) FROM {name}")[0][0] for name in db.tables()}

    oso = db.built(B)
    oso.build()
    oso.export(table="oso_top")
    first = sizes()
    for _ in range(10):
        oso.build()
        oso.export(table="oso_top")
    assert sizes() == first | {"oso_builds": 20}
