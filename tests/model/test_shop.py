"""The cart and buy-again lists on generated orders, against docs/shop-formulas.md."""

import math
from collections import defaultdict

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

from openslopeone.model.constants import DAY, RepeatScoring, Scoring
from openslopeone.model.learn import purchases
from openslopeone.model.learn.list_model import learn
from openslopeone.model.learn.purchases import (
    CHARGE_SHARE,
    find_charges,
    hold_back_charges,
    learn_repeats,
    learn_together,
    recent_end,
)
from openslopeone.model.learn.trends import measure_activity
from openslopeone.model.ratings import Ratings
from openslopeone.values import UNIT

ITEMS, STAPLE, PASTA, SAUCE, POSTAGE = 60, 0, 40, 41, 59
START = 1.7e9


def baskets_of(table, times=None):
    matrix = csr_array(np.asarray(table, np.int32) * UNIT)
    times = None if times is None else np.repeat(times, np.diff(matrix.indptr)).astype(float)
    return Ratings(matrix, *(pl.int_range(size, eager=True) for size in matrix.shape), times)


def groceries(count=3000, postage=0.0, seed=0):
    """Baskets of many sizes, with a staple, and with pasta and sauce that go together."""
    rng = np.random.default_rng(seed)
    appeal = 0.5 / np.arange(1, ITEMS + 1)
    table = rng.random((count, ITEMS)) < -np.expm1(
        -np.outer(rng.lognormal(0.2, 0.9, count), appeal)
    )
    table[:, SAUCE] |= table[:, PASTA] & (rng.random(count) < 0.8)
    table[:, POSTAGE] = False
    table = table[table.any(axis=1)]
    table[:, POSTAGE] = rng.random(len(table)) < postage
    return table


def dense(rows, size=ITEMS):
    weights = np.zeros((size, size))
    weights[rows.first, rows.second] = rows.weight
    return weights


def test_cart_weights_follow_the_formula():
    table = groceries(400)
    table = table[table.sum(axis=1) > 1]
    baskets = baskets_of(table, np.arange(len(table)))
    later = np.arange(len(table))[::-1] / len(table)
    votes = (0.3 + np.exp(-later / 0.2)) / np.sqrt(table.sum(axis=1))
    products = (table.T * votes) @ table
    products *= table.sum() / products.trace()
    size = products.diagonal() + 10
    ridge = np.zeros_like(products)
    for item in range(ITEMS):
        others = np.flatnonzero((products[item] > 0) & (np.arange(ITEMS) != item))
        system = (products + np.diag(30 * np.sqrt(size)))[np.ix_(others, others)]
        ridge[others, item] = np.linalg.solve(system, products[others, item])
    lifetime, fast, _ = measure_activity(baskets, Scoring(ordered=1)).logs.T
    expected = (ridge.clip(min=0) + 0.3 * products / size[:, None]) / 1.3
    share = np.where(find_charges(baskets), CHARGE_SHARE, 1)
    expected *= np.exp(0.1 * (fast - lifetime)) * np.outer(share, share)
    np.fill_diagonal(expected, 0)
    np.testing.assert_allclose(dense(learn_together(baskets)), expected, atol=2e-5)


@pytest.mark.parametrize("postage", [0.1, 0.4, 0.9, 1.0])
def test_postage_leads_no_cart_list_and_a_staple_does(postage):
    baskets = baskets_of(groceries(12000, postage))
    assert np.flatnonzero(find_charges(baskets)).tolist() == [POSTAGE]
    leaders = dense(learn_together(baskets)).argmax(axis=1)
    assert POSTAGE not in leaders
    assert leaders[PASTA] == SAUCE
    assert (leaders == STAPLE).sum() > ITEMS // 2


def test_postage_is_no_reason_for_a_list():
    baskets = baskets_of(groceries(12000, 0.4))
    learned = learn(baskets, "events", None)[0].neighbors
    rows = hold_back_charges(learned, find_charges(baskets))
    assert learned.lasting[learned.first == POSTAGE].any()
    assert not np.any(rows[2:5], axis=0)[rows.first == POSTAGE].any()
    assert rows.related[rows.first == POSTAGE].all()
    sold = rows.lasting[(rows.first == PASTA) & (rows.second == SAUCE)]
    assert sold == learned.lasting[(learned.first == PASTA) & (learned.second == SAUCE)]
    assert rows.lasting[rows.second == POSTAGE].max() < 0.1 * sold
    cart = dense(learn_together(baskets))
    assert cart[POSTAGE].max() < 0.1 * cart[PASTA].max()


def test_two_products_that_are_bought_as_a_pair_and_alone_are_not_charges():
    pairs = np.tile(np.isin(np.arange(ITEMS), [PASTA, SAUCE]), (600, 1))
    assert not find_charges(baskets_of(np.vstack([groceries(), pairs]))).any()


def test_no_item_is_a_charge_where_the_sizes_of_baskets_cannot_tell():
    rng = np.random.default_rng(0)
    assert not find_charges(
        baskets_of(rng.random((3000, ITEMS)) < np.linspace(0.4, 0, ITEMS) ** 2)
    ).any()


def test_the_cart_list_beats_pair_counts_on_groceries():
    table, later = groceries(), groceries(seed=1)
    later = later[later.sum(axis=1) > 1]
    lots = np.random.default_rng(0).random(later.shape) * later
    carts = lots >= np.sort(lots)[np.arange(len(later)), -np.minimum(3, later.sum(1) // 2)][:, None]

    def hits(weights):
        best = np.argsort(np.where(carts, 1, -(carts @ weights)))[:, :10]
        return (np.take_along_axis(later, best, 1) / np.log2(np.arange(2, 12))).sum()

    assert hits(dense(learn_together(baskets_of(table)))) > hits(table.T.astype(int) @ table)


def test_held_out_carts_are_scored_by_ndcg():
    weights = csr_array([[0.0, 1, 3, 2], [0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]])
    carts = csr_array([[1.0, 0, 0, 0], [0, 0, 0, 1]])
    rest = csr_array([[0.0, 1, 1, 0], [0, 1, 0, 0]])
    assert purchases._quality(weights, carts, rest) == pytest.approx(
        1.5 / (1 + 1 / math.log2(3)) / 2
    )


@pytest.mark.parametrize("timed", [True, False])
def test_cart_rows_do_not_depend_on_memory_or_the_order_of_baskets(timed, monkeypatch):
    monkeypatch.setattr(purchases, "ROWS", 7)
    table = groceries()
    order = np.random.default_rng(0).permutation(len(table))
    times = np.where(np.arange(len(table)) < 99, np.nan, np.arange(len(table)) // 50)
    rows = learn_together(baskets_of(table, times if timed else None))
    again = learn_together(baskets_of(table[order], times[order] if timed else None), memory=1)
    np.testing.assert_array_equal(rows, again)
    assert np.bincount(rows.first).max() == 7
    assert (np.diff(rows.first * ITEMS + rows.second) > 0).all()


@pytest.mark.parametrize(
    "table", [np.zeros((0, 0)), np.zeros((2, 3)), np.eye(3), np.ones((1, 2001))]
)
def test_empty_baskets_lone_items_and_stock_lists_give_no_rows(table):
    assert len(learn_together(baskets_of(table)).first) == 0


def again_scores(purchases, model):
    scoring, ages = model.scoring, defaultdict(list)
    now = max([scoring.data_end, *(time for _, time in purchases if time is not None)])
    for item, time in purchases:
        ages[item].append(scoring.untimed_age if time is None else now - time)
    return {
        item: model.factor[item]
        * len(own) ** scoring.count_power
        * sum(scoring.gap / (scoring.gap + age) for age in own) ** scoring.recency_power
        * math.exp(-scoring.wait * math.exp(-2 * min(own) / model.interval[item]))
        for item, own in ages.items()
    }


def restocking(users=300):
    """Users who shop every other day. Item i runs out after about 4 + 4 * i days."""
    rng, rows = np.random.default_rng(0), []
    for user in range(users):
        for item in range(6):
            visits = np.cumsum(2 + 2 * item + rng.integers(-1, 2, 90)) - rng.integers(20)
            rows += [(user, item, START + 2 * DAY * visit) for visit in visits if 0 <= visit < 60]
    return [np.array(column) for column in zip(*rows, strict=True)]


def test_an_item_that_is_due_comes_before_one_that_was_just_bought():
    model = learn_repeats(*restocking(), 7)
    np.testing.assert_allclose(model.interval[:6] / DAY, 4 + 4 * np.arange(6), rtol=0.1)
    assert (model.factor[6], model.interval[6]) == (1, model.scoring.gap)
    due, just = (
        again_scores([(3, model.scoring.data_end - age * DAY)], model)[3] for age in (16, 0)
    )
    assert due > 2 * just


def test_the_latest_item_comes_first_where_users_repeat_in_bursts():
    rng = np.random.default_rng(0)
    users, items = np.repeat(np.arange(300), 100), np.tile(np.repeat(np.arange(20), 5), 300)
    days = np.repeat(rng.random(6000) * 100, 5) + rng.exponential(3, 30000)
    model = learn_repeats(users, items, START + days * DAY, 20)
    now = model.scoring.data_end
    scores = again_scores([(0, now - DAY), *[(1, now - age * DAY) for age in (40, 41, 42)]], model)
    assert scores[0] > scores[1]


def test_tuning_scores_the_formula_that_is_served():
    users, items, times = restocking(20)
    times[(users == 0) & (times < START + 30 * DAY)] = np.nan
    early = ~(times > np.quantile(np.fmax(times, 0), 0.9, method="lower"))
    model = learn_repeats(users[early], items[early], times[early], 6)
    model = model._replace(factor=np.ones(6))
    owners, terms, won = purchases._examples(
        purchases.Purchases(users, items, np.fmax(times, -np.inf)), 6
    )
    for user in range(20):
        own, later = early & (users == user), ~early & (users == user)
        past = [
            (i, None if np.isnan(t) else t) for i, t in zip(items[own], times[own], strict=True)
        ]
        scores = np.exp(terms[owners == user, :3] @ model.scoring[-3:])
        np.testing.assert_allclose(scores, list(again_scores(past, model).values()), rtol=1e-4)
        next_order = items[later & (times == times[later].min())]
        assert np.flatnonzero(won[owners == user]).tolist() == next_order.tolist()


def test_repeats_ignore_order_and_duplicate_lines_and_hold_charges_back():
    columns = restocking(50)
    order = np.random.default_rng(0).permutation(2 * len(columns[0])) // 2
    model = learn_repeats(*columns, 6)
    again = learn_repeats(*(column[order] for column in columns), 6, np.arange(6) == 0)
    assert again.scoring == model.scoring
    np.testing.assert_allclose(again.factor, model.factor * [CHARGE_SHARE, *[1] * 5], atol=1e-6)


@pytest.mark.parametrize("times", [[], [np.nan], [START], [np.nan] * 3, [START, np.nan, START]])
def test_a_few_purchases_leave_the_default_powers(times):
    zeros = np.zeros(len(times), int)
    model = learn_repeats(zeros, zeros, np.array(times), 2)
    assert model.scoring[1:] == RepeatScoring()[1:]
    assert (model.factor > 0).all()
    assert (model.interval == model.scoring.gap).all()


@pytest.mark.parametrize("count", [10, 1000])
def test_a_row_dated_far_ahead_does_not_move_the_recent_end(count):
    times = START + DAY * np.arange(count)
    assert recent_end(times) == recent_end(np.r_[times, np.nan, 4e9]) == times[-1]
