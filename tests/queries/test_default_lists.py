"""The default lists: the formula, what they learn from order, trends and dislikes."""

import math
from collections import defaultdict
from pathlib import Path

import polars as pl
import pytest

from openslopeone.model.constants import MAX_SEEDS, Scoring
from tests.support import reference
from tests.support.databases import as_rows, ids
from tests.support.generated import DAY, START, journeys

ROWS = journeys(1)
FILES = Path(__file__).parent / "files"


def by_the_formula(db, history, boosts):
    """The whole list, worked out from the stored model as docs/neighbors.md describes it."""
    m = Scoring(*db.sql(f"SELECT {', '.join(Scoring._fields)} FROM oso_scoring")[0])
    trends = {item: rest for item, *rest in db.sql("SELECT item_id, trend, prior FROM oso_trends")}
    rows = db.sql(
        "SELECT item_id1, item_id2, tier, last_weight, recent_weight, lasting_weight "
        "FROM oso_neighbors"
    )
    timed = [(item, rating, -math.inf if at is None else at) for item, rating, at in history]
    seeds = [
        (item, (min(max(rating, m.low), m.high) - m.low) / (m.high - m.low), at if m.ordered else 0)
        for item, rating, at in sorted(timed, key=lambda row: (-row[2], row[0]))[:MAX_SEEDS]
    ]
    likes = [at for _, share, at in seeds if share >= m.dislike_share]
    evidence, pushed = defaultdict(float), set()
    for item, share, at in seeds:
        a, n = sum(other > at for other in likes), max(1, likes.count(at))
        strengths = [(decay**a - decay ** (a + n)) / n for decay in (m.last_decay, m.recent_decay)]
        strengths.append(((a + n + 1) ** m.lasting_power - (a + 1) ** m.lasting_power) / n)
        tiers = [0, 1] if a < m.seed_window / 4 else [0] if a < m.seed_window else []
        for _, other, _, *weights in (row for row in rows if row[0] == item and row[2] in tiers):
            pull = sum(s * w for s, w in zip(strengths, weights, strict=True))
            if share >= m.dislike_share:
                evidence[other] += (m.level_base + m.level_slope * share) * pull
            elif pull > 0:
                evidence[other] += m.dislike_slope * (share - m.dislike_share) * pull
                pushed.add(other)
    hottest = sorted(trends, key=lambda item: (-trends[item][0], item))[: int(m.hot_places)]
    hot, listed = {item for item in hottest if history and trends[item][0]}, []
    for item in trends.keys() - {item for item, _, _ in history}:
        (trend, prior), scored = trends[item], round(evidence[item], 10) > 0
        scored |= item in hot and evidence[item] >= 0
        source = "trending" if item in hot and evidence[item] <= prior / 4 else "neighbors"
        score = boosts.get(item, 1) * (evidence[item] + prior if scored else trend)
        listed.append((0 if scored else 1 + (item in pushed), -round(score, 10), item, source))
    return [
        (item, pytest.approx(-score, abs=1e-9), "popular" if tier else source, None)
        for tier, score, item, source in sorted(listed)
    ]


def test_every_way_of_asking_gives_the_formula(db):
    oso, boosts = db.built(ROWS), {3: 4.0, 17: 0.25, 30: 0.0}
    for item, boost in boosts.items():
        oso.set_item(item, boost=boost)
    extra = [(900, 5, 1, START), (901, 5, 1, START), (901, 20, 4, None), (901, 777, 5, START + 1)]
    oso.import_ratings(extra)
    db.sql("UPDATE oso_scoring SET seed_window = 6")
    db.sql("UPDATE oso_neighbors SET tier = item_id2 % 2")
    oso.export("all.jsonl", limit=50)
    exported = pl.read_ndjson("all.jsonl").partition_by("user_id", as_dict=True)
    for user in (*range(0, 40, 3), 900, 901, 999):
        history = [row[1:] for row in ROWS + extra if row[0] == user]
        expected = by_the_formula(db, history, boosts)
        assert as_rows(oso.get_recommended_items_by_user(user, 50)) == expected
        assert as_rows(oso.get_recommended_items_by_user(user, 4)) == expected[:4]
        assert db.sql(oso.sql("recommend_by_user"), {"user_id": user, "limit": 50}) == expected
        if history:
            assert exported[(user,)].drop("user_id", "position").rows() == expected
        if db.kind != "sqlite":
            assert db.sql(f"CALL oso_recommend_by_user({user}, 50)") == expected
        for item, score, source, _ in expected[::7]:
            explained = oso.explain(user, item)
            assert (explained.score, explained.source) == (score, source)
            if source == "neighbors":
                assert sum(reason.contribution for reason in explained.reasons) == score


def test_the_first_tier_holds_each_items_strongest_rows(sqlite_db):
    sqlite_db.built(ROWS)
    tiers = defaultdict(lambda: ([], []))
    for item, tier, pull in sqlite_db.sql(
        "SELECT item_id1, tier, ABS(lasting_weight + 0.15 * recent_weight) FROM oso_neighbors"
    ):
        tiers[item][tier].append(pull)
    assert any(weak for _, weak in tiers.values())
    for strong, weak in tiers.values():
        assert len(strong) == min(20, len(strong) + len(weak))
        assert min(strong) >= max(weak, default=0) - 1e-6


def test_a_list_follows_the_latest_item_however_it_was_stored(db):
    oso = db.built(ROWS)
    oso.rate(901, 10, 5)
    oso.rate(901, 30, 5)
    oso.rate(902, 10, 5, at=START + 1)
    oso.rate(902, 30, 5, at=START)
    oso.rate(902, 10, 1, at=START - DAY)  # older than the stored rating, and so ignored
    columns = "(user_id, item_id, rating)"
    oso.rate(903, 30, 5, at=START)
    db.sql(f"INSERT INTO oso_user_ratings {columns} VALUES (903, 10, 5)")
    oso.refresh()
    oso.rate(904, 30, 5, at=START)
    db.sql(f"INSERT INTO oso_user_ratings {columns} VALUES (904, 10, 5)")
    assert [oso.get_recommended_items_by_user(u)[0].item_id for u in range(901, 905)] == [
        31,
        11,
        11,
        11,
    ]
    oso.rate(903, 20, 5)
    assert oso.get_recommended_items_by_user(903)[0].item_id == 21

    assert oso.get_recommended_items_by_ratings(
        {10: 5, 30: 5}
    ) == oso.get_recommended_items_by_user(901)
    as_pairs = [(10, 1), (30, 5), (10, 5)]
    assert oso.get_recommended_items_by_ratings(as_pairs) == oso.get_recommended_items_by_user(902)


@pytest.mark.parametrize("column", ["DATETIME", "TIMESTAMP NULL", "BIGINT", "VARCHAR(30)"])
def test_a_linked_tables_times_count_as_imported_ones_do(db_and_builder, sqlite_db, column):
    db, builder = db_and_builder
    rows = [
        (user, item, rating, at and int(at)) for user, item, rating, at in journeys(2, users=40)
    ]
    db.sql(
        "CREATE TABLE reviews "
        f"(id INT PRIMARY KEY, user_id INT, item_id INT, rating INT, at {column})"
    )
    as_text = "datetime(:at, 'unixepoch')" if db.kind == "sqlite" else "FROM_UNIXTIME(:at)"
    moment = ":at * 1000" if column == "BIGINT" else as_text
    db.sql(
        f"INSERT INTO reviews VALUES (:id, :u, :i, :r, {moment})",
        [{"id": n, "u": u, "i": i, "r": r, "at": at} for n, (u, i, r, at) in enumerate(rows)],
    )
    oso, imported = db.open(table="reviews", time_column="at"), sqlite_db.built(rows)
    oso.migrate()
    assert oso.build(builder).mix == imported.status().mix is not None
    for user in range(5):
        assert as_rows(oso.get_recommended_items_by_user(user)) == as_rows(
            imported.get_recommended_items_by_user(user)
        )


def test_the_build_reports_its_mix_and_beats_trending(sqlite_db):
    oso = sqlite_db.open()
    oso.import_ratings(journeys(3, users=900))
    mix = oso.build().mix
    assert mix.held_out > 100
    assert mix.ndcg > 2 * mix.trending_ndcg
    assert oso.status().mix == mix


def test_what_is_rising_fills_lists_and_a_refresh_keeps_it_current(db):
    oso = db.built(ROWS)
    assert oso.get_trending_items(50) == oso.get_recommended_items_by_user(999, 50)
    oso.import_ratings((user, 500, 5, START + 300 * DAY + user) for user in range(20))
    oso.import_ratings([(1, 501, 5, 4_100_000_000)])  # one row dated 2099
    assert 500 not in ids(oso.get_trending_items(50))
    oso.refresh()
    assert ids(oso.get_trending_items(1)) == ids(oso.get_recommended_items_by_user(999, 1)) == [500]
    assert 500 not in ids(oso.get_trending_items(50, user_id=3))
    assert ids(oso.get_trending_items(1, method="popular")) != [500]
    if db.kind != "sqlite":
        assert db.sql("CALL oso_trending(5)") == as_rows(oso.get_trending_items(5))


def test_what_its_raters_hated_does_not_lead(db):
    oso = db.open()
    oso.import_ratings(FILES / "hated-first.csv")
    oso.build()
    assert oso.get_recommended_items_by_user(99)[0].item_id == "loved"
    assert oso.get_recommended_items_by_id("A")[0].item_id == "loved"


def test_a_thumbs_down_pushes_look_alikes_last(db):
    oso = db.open()
    oso.import_ratings(FILES / "thumbs-down.csv")
    oso.build()
    listed = ids(oso.get_recommended_items_by_user(99))
    assert listed[0].startswith("comedy")
    assert listed[-1] == "horror2"


def test_a_low_rating_lifts_nothing_and_the_lowest_pushes_down(sqlite_db):
    oso = sqlite_db.built(ROWS)

    def scores(**more):
        listed = oso.get_recommended_items_by_ratings(
            {9: 5, 10: 4} | {int(k[1:]): v for k, v in more.items()}, 50
        )
        return {found.item_id: found.score * (found.source == "neighbors") for found in listed}

    assert scores(_11=5)[12] > scores()[12] >= scores(_11=2)[12] > scores(_11=1)[12]
    assert all(score <= scores()[item] for item, score in scores(_11=2).items())


def test_fours_among_fives_are_no_dislikes(sqlite_db):
    oso = sqlite_db.built([(user, item, max(4, rating), at) for user, item, rating, at in ROWS])
    assert ids(oso.get_recommended_items_by_ratings({10: 4}, 1, fallback=False)) == [11]


def test_a_heavy_user_is_served_from_their_latest_items(db):
    oso = db.open(max_user_ratings=30)
    crawled = [(500, item, 5, START + item) for item in range(1000, 1100 + MAX_SEEDS)]
    oso.import_ratings([*ROWS, *crawled, (500, 10, 5, START + DAY)])
    assert oso.build().heavy_users == 1
    assert ids(oso.get_recommended_items_by_user(500, 1, fallback=False)) == [11]
    assert max(ids(oso.get_trending_items(100))) < 1000


def test_an_items_page_leaves_out_what_the_viewer_has(db):
    oso, rated = db.built(ROWS), reference.by_user(row[:3] for row in ROWS)[7]
    page = oso.get_recommended_items_by_id(min(rated), 50)
    oso.dismiss(7, next(item for item in ids(page) if item not in rated))
    left = [found for found in page if found.item_id not in rated][1:]
    assert oso.get_recommended_items_by_id(min(rated), 50, user_id=7) == left
