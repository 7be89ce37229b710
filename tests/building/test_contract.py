"""Every builder on every database, against the exact reference."""

from decimal import Decimal

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support import reference
from tests.support.databases import ids

INTEGERS = [0, 1, 2, -5, 10, 2**63 - 1, -(2**63)]
TEXTS = ["a", "A", "a ", "é", "e", "007", "7", "🎵", "x'); --\\", '"),(:%s']
RATINGS = st.one_of(
    st.integers(0, 5).map(Decimal), st.decimals(-1000, 1000, places=4), st.just(Decimal("0.0001"))
)


def rows_of(names, values=RATINGS):
    row = st.tuples(st.sampled_from(names[:5]), st.sampled_from(names), values)
    return st.lists(row, min_size=8, max_size=40, unique_by=lambda row: row[:2])


def store(db, rows):
    db.sql("DELETE FROM oso_user_ratings")
    db.sql(
        "INSERT INTO oso_user_ratings (user_id, item_id, rating) VALUES (:user, :item, :rating)",
        [{"user": user, "item": item, "rating": str(value)} for user, item, value in rows],
    )


def check_answers(oso, users, min_support):
    everything = [rating for rated in users.values() for rating in rated.values()]
    for user in list(users)[:2]:
        for method in ("weighted", "basic", "bipolar"):
            options = {"method": method, "min_support": min_support}
            expected = reference.estimates(users, user, method, min_support)
            scores = {item: found[0] for item, found in expected.items() if item not in users[user]}
            listed = oso.get_recommended_items_by_user(user, fallback=False, **options)
            assert ids(listed) == reference.ranked(scores)
            for found in listed:
                score, support, source = expected[found.item_id]
                assert (found.score, found.source) == (pytest.approx(score, abs=1e-9), source)
                predicted = oso.predict(user, found.item_id, **options)
                clipped = min(max(score, min(everything)), max(everything))
                assert predicted.rating == pytest.approx(clipped, abs=1e-9)
                assert (predicted.support, predicted.source) == (support, source)
                explained = oso.explain(user, found.item_id, **options)
                assert sum(r.contribution for r in explained.reasons) == pytest.approx(
                    found.score, abs=1e-8
                )

        item = next(iter(users[user]))
        higher = {
            two: -t / n for (one, two), (n, t) in reference.pairs(users).items() if one == item
        }
        listed = oso.get_recommended_items_by_id(item, method="weighted", fallback=False)
        assert ids(listed) == reference.ranked(higher)


@pytest.mark.parametrize("names", [INTEGERS, TEXTS], ids=["integer", "text"])
def test_tables_and_answers_equal_the_reference(db_and_builder, names):
    db, builder = db_and_builder
    kind = "integer" if names is INTEGERS else "text"
    oso = db.open(user_ids=kind, item_ids=kind, bipolar=True)
    oso.migrate()

    @settings(max_examples=8)
    @given(rows_of(names), st.integers(1, 2))
    @example(
        [(user, item, Decimal(i % 5)) for user in names[:2] for i, item in enumerate(names)], 1
    )
    def check(rows, min_support):
        store(db, rows)
        oso.build(builder, force=True)
        users = reference.by_user(rows)
        assert db.pairs() == reference.pairs(users)
        assert db.bipolar() == reference.bipolar(users)
        check_answers(oso, users, min_support)

    check()


def test_play_counts_equal_the_reference(db_and_builder):
    db, builder = db_and_builder
    oso = db.open(values="plays", bipolar=True)
    oso.migrate()

    @settings(max_examples=5)
    @given(rows_of(INTEGERS, st.sampled_from([1, 3, 32, 160, 20_000, 352_698])))
    def check(rows):
        store(db, [*rows, (99, 1, 0)])
        oso.build(builder, force=True)
        users = reference.as_shares(reference.by_user(rows))
        assert db.pairs() == reference.pairs(users)
        check_answers(oso, users, 1)

    check()


@pytest.mark.parametrize("pairs", ["all", "strongest"])
def test_same_data_same_model_everywhere(db_and_builder, sqlite_db, pairs):
    db, builder = db_and_builder
    rows = reference.generated(1, users=80, items=170, density=0.12)
    oso = db.built(rows, builder, pairs=pairs)
    baseline = sqlite_db.built(rows[::-1], pairs="all")

    expected = reference.pairs(reference.by_user(rows))
    if pairs == "strongest":
        behind = db.sql("SELECT item_id1, item_id2 FROM oso_neighbors")
        assert len(behind) < len(expected)
        expected = {key: expected[key] for pair in behind for key in (pair, pair[::-1])}
    assert db.pairs() == expected
    assert oso.status().rows == len(expected)

    def rounded(listed):
        return [(found.item_id, round(found.score, 9), found.source) for found in listed]

    for subject in range(0, 80, 8):
        for ask in ("get_recommended_items_by_user", "get_recommended_items_by_id"):
            assert rounded(getattr(oso, ask)(subject)) == rounded(getattr(baseline, ask)(subject))
        assert oso.predict(subject, 5).rating == pytest.approx(baseline.predict(subject, 5).rating)


def test_a_bare_call_publishes_what_python_does(server_db):
    db, rows = server_db, reference.generated(2)
    oso = db.open(bipolar=True)
    oso.import_ratings(rows)
    db.sql("CALL oso_build()")
    assert db.pairs() == reference.pairs(reference.by_user(rows))
    assert db.bipolar() == reference.bipolar(reference.by_user(rows))
    assert oso.refresh().users == 0

    def published():
        return [
            [
                pytest.approx(row, abs=1e-5)
                for row in db.sql("SELECT * FROM oso_item_stats ORDER BY 1")
            ],
            db.sql("SELECT * FROM oso_built_ratings ORDER BY 1"),
            db.sql(
                "SELECT ratings, users, items, pair_rows, ROUND(mean, 9), lowest FROM oso_model"
            ),
            [name for name in db.tables() if "previous" not in name],
        ]

    by_call = published()
    oso.build()
    assert db.sql("SELECT * FROM oso_item_stats ORDER BY 1") == by_call[0]
    assert published()[1:] == by_call[1:]

    learned = oso.get_recommended_items_by_user(1), oso.predict(1, 7)
    db.sql("CALL oso_build()")
    assert (oso.get_recommended_items_by_user(1), oso.predict(1, 7)) == learned

    oso.build(pairs="strongest", bipolar=False)
    strongest = db.pairs()
    db.sql("CALL oso_build()")
    assert db.pairs() == strongest
