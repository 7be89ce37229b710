"""What the default method learns from times: order, trend, and the mix."""

from itertools import pairwise, permutations, product

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

from openslopeone.model.constants import DAY, Scoring
from openslopeone.model.kernel import locally
from openslopeone.model.learn import inner_products, tuning
from openslopeone.model.learn.holdout import hold_out
from openslopeone.model.learn.hot import TERMS, TIME_SCALES, Votes, item_trends
from openslopeone.model.learn.list_model import learn
from openslopeone.model.learn.sequences import Sequences
from openslopeone.model.learn.taste import two_hop
from openslopeone.model.ratings import log_of
from openslopeone.model.selection import best_first
from openslopeone.model.weights import HotWeights
from openslopeone.values import UNIT
from tests.model.tables import (
    NAN,
    assert_identical,
    keep_largest,
    listed,
    ratings_of,
    stars,
    times_for,
)

SCALE, ORDERED = (1, 5), Scoring(ordered=1)


def walks(users=600, items=60, length=6, step=1):
    """Each user takes consecutive items around a ring, after the user before them."""
    table, times = np.full((2, users, items), NAN)
    for user, start in enumerate(np.random.default_rng(0).integers(items, size=users)):
        taken = (start + step * np.arange(length)) % items
        table[user, taken], times[user, taken] = 1, user * length + np.arange(length)
    return table, times


def learn_events(table, times, **options):
    return learn(ratings_of(table, times), "events", None, **options)


def test_the_best_come_first_and_ties_go_to_the_lower_column():
    random = np.random.default_rng(0)
    for count, limit in product((2, 7, 300), (1, 6, 299)):
        scores, columns = random.integers(4, size=count) / 2, random.permutation(count).astype("i4")
        expected = columns[np.lexsort((columns, -scores))][:limit]
        best_first(scores, columns, count, limit)
        assert set(columns[:limit]) == set(expected)
        assert limit >= count or columns[0] == expected[-1]


def test_pairs_count_their_mean_over_every_order_of_a_tie():
    random, decay = np.random.default_rng(0), 0.92
    table = np.where(random.random((12, 7)) < 0.7, random.integers(1, 6, (12, 7)), NAN)
    times = random.choice([NAN, 1, 2, 3], table.shape)
    counted = (table > 2) & ~np.isnan(times)
    sums = np.zeros((7, 7))
    for own, clock in zip(counted, times, strict=True):
        groups = [permutations(np.flatnonzero(own & (clock == time))) for time in (1, 2, 3)]
        orders = [sum(order, ()) for order in product(*groups)]
        for order in orders:
            for a, b in zip(*np.triu_indices(len(order), 1), strict=True):
                sums[order[a], order[b]] += decay ** (b - a - 1) / len(orders)
    size = counted.sum(axis=0) + 5
    scoring = ORDERED._replace(low=1, high=5, dislike_share=0.35)
    found = Sequences(ratings_of(table, times), scoring).following(decay, np.full(7, 7), locally)
    np.testing.assert_allclose(found.toarray(), sums / np.sqrt(np.outer(size, size)), atol=2e-4)


def test_the_circle_follows_the_formula():
    random, others = np.random.default_rng(0), 1 - np.eye(50)
    links = (random.random((50, 50)) ** 3 * (random.random((50, 50)) < 0.3) * others).astype("f4")
    found = two_hop(csr_array(links), np.full(50, 8)).toarray()
    links = np.maximum(keep_largest(links, 8), keep_largest(links, 8).T)
    degree = links.sum(axis=1) + 0.05
    links = keep_largest(links / np.sqrt(np.outer(degree, degree)), 8)
    two = keep_largest((links @ links + links / 2) * others, 8)
    np.testing.assert_allclose(found, keep_largest(two @ two * others, 8), rtol=1e-4)


@pytest.mark.parametrize("step", [1, -1])
def test_a_list_leads_with_what_follows_the_latest_item(step):
    model, report = learn_events(*walks(step=step))
    assert listed(model, {10: 1, 30: 1}, 1) == [30 + step]
    assert listed(model, {30: 1, 10: 1}, 1) == [10 + step]
    assert report.held_out == 300
    assert report.ndcg > 0.9 > 0.3 > report.trending_ndcg
    assert next(iter(report.weights)) == "what follows what"
    assert sum(report.weights.values()) == pytest.approx(1, abs=0.03)


def test_a_change_of_taste_shows_after_a_long_history():
    random = np.random.default_rng(0)
    own = (np.arange(400) % 2)[:, None] == (np.arange(200) >= 100)
    table = np.where(own & (random.random(own.shape) < 0.2), 1, NAN)
    model, _ = learn_events(table, random.random(table.shape))
    history = dict.fromkeys([*range(60), *range(100, 110)], 1)
    assert sum(item >= 100 for item in listed(model, history)) >= 3


def test_similarity_suggests_what_no_user_put_together():
    table, times = walks(length=2)
    similarity = csr_array(np.roll(np.eye(60, dtype=np.float32), 30, axis=1))
    model, report = learn_events(table, times, similarity=similarity)
    assert 40 in listed(model, {10: 1})
    assert 40 not in listed(learn_events(table, times)[0], {10: 1}, 5)
    assert "titles and categories" in report.weights
    assert (similarity.data == 1).all()


def test_weaker_events_count_for_less():
    table, _ = walks()
    model, _ = learn_events(table * np.random.default_rng(0).choice([0.1, 1], table.shape), None)
    assert abs(listed(model, {10: 1, 40: 0.1}, 1)[0] - 10) == 1
    assert abs(listed(model, {10: 0.1, 40: 1}, 1)[0] - 40) == 1


@pytest.mark.parametrize("time", [NAN, 1_700_000_000])
def test_times_that_are_all_equal_are_no_times(time):
    table = stars()
    model, report = learn(ratings_of(table, np.full(table.shape, time)), "ratings", SCALE)
    untimed, _ = learn(ratings_of(table), "ratings", SCALE)
    assert (report, model.scoring) == (None, untimed.scoring)
    assert_identical((*model.neighbors, *model.trends), (*untimed.neighbors, *untimed.trends))


@pytest.mark.parametrize("old", [NAN, 0], ids=["untimed", "inserted at once"])
def test_a_few_times_among_many_rows_keep_the_lists(old):
    table, random = stars(users=1000), np.random.default_rng(0)
    times = np.where(random.random(table.shape) < 0.005, 1 + random.random(table.shape), old)
    model, untimed = (learn(ratings_of(table, t), "ratings", SCALE)[0] for t in (times, None))
    for own in table[:10]:
        history = {item: own[item] for item in np.flatnonzero(own > 0)}
        for order in (history, dict(reversed(history.items()))):
            assert len(set(listed(model, order)) & set(listed(untimed, order))) >= 8


def test_a_row_dated_2099_is_only_the_latest_row():
    table, times = walks()
    far = np.where(times == np.nanmax(times), 4_070_908_800, times)
    (usual, _), (model, _) = learn_events(table, times), learn_events(table, far)
    assert_identical(model.trends, item_trends(ratings_of(table, far), model.scoring, model.hot)[0])
    np.testing.assert_allclose(model.trends.trend, usual.trends.trend, rtol=0.01)
    assert listed(model, {10: 1}, 3) == listed(usual, {10: 1}, 3)


def test_trend_is_what_rises_and_not_one_users_burst():
    table, times = np.full((2, 321, 300), NAN)
    table[200:300, 0], times[200:300, 0] = 1, range(200, 300)
    table[:320, 1], times[:320, 1] = 1, 0
    table[300:320, 2], times[300:320, 2] = 1, range(300, 320)
    table[320, 3:], times[320, 3:] = 1, range(400, 697)
    trend = item_trends(ratings_of(table[:320], times[:320]), ORDERED, HotWeights({}))[0].trend
    assert trend[2] > trend[0] > trend[1] > trend[3] == 0
    trend = item_trends(ratings_of(table, times), ORDERED, HotWeights({}))[0].trend
    assert min(trend[0], trend[2]) > trend[3:].max()


def test_no_held_out_action_is_learned_from_or_in_its_own_history():
    table, times = walks()
    held = hold_out(ratings_of(table, times), ORDERED, 50)
    assert held.earlier.times.max() == 0.9 * 3600 - 1
    assert not held.histories.by_user.toarray()[np.arange(300), held.items].any()
    last = held.histories.by_user.indices[
        [a + held.histories.times[a:b].argmax() for a, b in pairwise(held.histories.by_user.indptr)]
    ]
    assert np.array_equal((last + 1) % 60, held.items)
    assert hold_out(ratings_of(table, times), ORDERED, 301) is None


def test_the_fit_finds_the_mix_that_chose_the_winners():
    random, truth = np.random.default_rng(0), np.array([[2.0, -1.0, 0.0]])
    features = random.normal(size=(3000, 10, 3))
    winner = (features @ truth[0] + random.gumbel(size=(3000, 10))).argmax(axis=1)
    target = (np.arange(10) == winner[:, None]).ravel()
    examples = tuning.RankingExamples(np.arange(3000).repeat(10), features.reshape(-1, 3), target)
    default = np.full(3, 5.0)
    np.testing.assert_allclose(examples.fit(default, np.ones(3), default), truth[0], atol=0.1)
    none = examples.where(np.zeros(len(target), bool))
    assert np.array_equal(none.fit(default, np.ones(3), truth[0]), default)


def test_very_large_data_keeps_each_users_latest(monkeypatch):
    table = stars(users=30, items=400)
    times = np.nan_to_num(times_for(table), nan=-1)
    ratings, lengths = ratings_of(table, times), (table > 0).sum(axis=1)
    assert inner_products.within_budget(ratings) is ratings
    monkeypatch.setattr(inner_products, "MOST_RATINGS", lengths.clip(max=60).sum())
    kept = inner_products.within_budget(ratings).by_user.toarray() > 0
    assert np.array_equal(kept.sum(axis=1), lengths.clip(max=60))
    oldest_kept = np.where(kept, times, np.inf).min(axis=1, keepdims=True)
    assert (times <= oldest_kept)[(table > 0) & ~kept].all()


def test_hot_counts_give_each_person_one_vote_and_fade_by_the_datas_clock():
    chance = np.random.default_rng(0)
    columns = {"user": np.arange(900) % 150, "item": chance.integers(8, size=900)}
    events = pl.DataFrame(columns | {"time": chance.random(900) * 20 * DAY})
    events = events.with_columns(rating=UNIT)
    votes = events.group_by("user", "item").agg(pl.col("time").min())
    age, ids = pl.col("time").max() - pl.col("time"), pl.Series(range(8))
    terms = Votes(log_of(events, ids), ORDERED).terms()
    for name, pace in TIME_SCALES.items():
        faded = votes.select("item", vote=(-age / pace).exp()).group_by("item").sum().sort("item")
        counts = np.exp(terms[:, TERMS.index(name)])
        np.testing.assert_allclose(counts, 0.2 + faded["vote"], rtol=0.03)
