"""What the default method learns, against the formulas of docs/neighbors.md on dense arrays."""

import tracemalloc
from dataclasses import astuple
from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

from openslopeone.model import kernel
from openslopeone.model.kernel import TrainingResources
from openslopeone.model.learn import inner_products, rating_weights
from openslopeone.model.learn.list_model import learn
from openslopeone.model.learn.rating_weights import learn_rating_weights
from openslopeone.model.ratings import Ratings
from openslopeone.values import UNIT
from tests.model.tables import (
    NAN,
    assert_identical,
    best,
    dense,
    keep_largest,
    listed,
    ratings_of,
    stars,
    times_for,
)

SCALE = (1, 5)
with_and_without_times = pytest.mark.parametrize("timed", [False, True], ids=["untimed", "timed"])


def gram(levels, rated, votes):
    levels = np.where(rated, np.rint(levels.clip(-127, 127)), 0)
    sums = levels.T @ (levels * votes[:, None])
    return sums * (rated.sum() / np.trace(sums))


def expected_taste(table, values):
    rated = ~np.isnan(table)
    lengths, disliked = rated.sum(axis=1), np.zeros_like(rated)
    if values == "ratings":
        share = (table - 1) / 4
        mean, disliked = np.nanmean(share), share < 0.35
        pivot = min(mean - 2.5 * np.nanstd(share), 0.175)
        share = share - 0.75 * (np.nansum(share - mean, axis=1) / (lengths + 5))[:, None]
        levels = np.where(disliked, 0, np.maximum(32 * (share - pivot) / (mean - pivot), 3))
    else:
        levels = 16 + 16 * table
    g = gram(levels, rated, np.ceil(1024 / np.sqrt(lengths.clip(1))))
    size, totals = np.diag(g) + 10, g.sum(axis=1)
    closeness = (g - 0.7 * np.outer(totals, totals) / totals.sum()) / np.sqrt(size)
    weight, cosine = np.zeros_like(g), np.zeros_like(g)
    rows = (30 * rated.sum(axis=0)).clip(12, 120)
    for j, raters in enumerate(rated.sum(axis=0)):
        others = (g[j] > 0) & (np.arange(len(g)) != j)
        near = best(closeness[j], others, min(200, 2 * rows[j], int(60 + 6 * np.sqrt(raters))))
        system = g[np.ix_(near, near)] + np.diag(30 * np.sqrt(size[near]))
        weight[near, j] = np.linalg.solve(system, g[near, j]) / size[j] ** 0.125
        cosine[j, near] = g[j, near] / np.sqrt(size[j] * size[near])
    cosine = keep_largest(cosine, (rows * 11 // 24).clip(10))
    related = (weight.clip(0) + 0.12 * cosine) * size**0.07
    page = keep_largest(related, (rows // 3).clip(10))
    page += keep_largest((related - page) * (size < size[:, None] / 12), rows // 8)
    against = disliked.sum(axis=0)
    approval = np.minimum(1, (rated.sum(axis=0) - against + 1) / (against + 1)) ** 2
    return (keep_largest(weight, rows * 3 // 4) + 0.0005 * cosine) * approval, page * approval


def learn_both(ratings, **options):
    """Every number that is learned."""
    model, tuning = learn(ratings, "ratings", SCALE, **options)
    reported = np.array(
        [*model.scoring, *([*tuning.weights.values(), *astuple(tuning)[1:4]] if tuning else [])],
        float,
    )
    return *model.neighbors, *model.trends, reported, *learn_rating_weights(ratings)


@pytest.mark.parametrize("values", ["ratings", "plays", "events"])
def test_weights_without_order_follow_the_formulas(values):
    table = {"ratings": stars(), "plays": stars() / 5, "events": stars() * 0 + 1}[values]
    weight, related = expected_taste(table, values)
    weight *= (related > 0) | (abs(weight) >= 0.002 * abs(weight).max(axis=1, keepdims=True))
    model, tuning = learn(ratings_of(table), values, SCALE)
    rows = model.neighbors
    assert tuning is None
    for found, expected in zip(rows[2:], (0, 0, weight, related), strict=True):
        np.testing.assert_allclose(dense(rows, found, len(weight)), expected, atol=3e-6)


def test_rating_weights_follow_the_formulas():
    table = stars()
    rated, mean = ~np.isnan(table), np.nanmean(table)
    bias = np.zeros((len(table), 1))
    for _ in range(2):
        baseline = mean + np.nansum(table - bias - mean, axis=0) / (rated.sum(axis=0) + 5)
        bias = (np.nansum(table - baseline, axis=1) / (rated.sum(axis=1) + 10))[:, None]
    g = gram(32 * (table - baseline - bias) / np.nanstd(table), rated, np.ones(len(table)))
    size = np.diag(g) + 100
    np.fill_diagonal(g, 0)
    weight = keep_largest(g.clip(0) ** 2 / np.outer(size, size), rating_weights.NEIGHBORS)
    rows = learn_rating_weights(ratings_of(table))
    np.testing.assert_allclose(rows.baseline, baseline, atol=1e-5)
    np.testing.assert_allclose(dense(rows, rows.weight, len(g)), weight, atol=2e-4)


@with_and_without_times
def test_rows_are_in_key_order_rounded_and_useful(timed):
    table = stars(1, users=40, items=300)
    ratings = ratings_of(table, times_for(table) if timed else None)
    lists, weights = learn(ratings, "ratings", SCALE)[0].neighbors, learn_rating_weights(ratings)
    shared = ~np.isnan(table).T @ ~np.isnan(table)
    for rows in (lists, weights):
        assert (np.diff(rows.first * 300 + rows.second) > 0).all()
        assert (rows.first != rows.second).all()
        assert shared[rows.first, rows.second].all() or (timed and rows is lists)
        assert all((column == column.round(6)).all() for column in rows)
    assert np.any(lists[2:], axis=0).all()
    assert lists.related.min() >= 0
    assert np.bincount(lists.first[lists.related > 0]).max() >= 40
    assert np.bincount(lists.first).max() <= inner_products.ROWS


def test_the_long_tail_of_a_wide_catalogue_has_fewer_rows(monkeypatch):
    monkeypatch.setattr(inner_products, "ROWS_TIMES_RANK", 600)
    table = stars(1)
    ratings = ratings_of(table, times_for(table))
    rows = np.bincount(learn(ratings, "ratings", SCALE)[0].neighbors.first)
    by_raters = rows[np.argsort(-ratings.raters)]
    assert by_raters[0] > 60
    assert by_raters[60:].max() == inner_products.FEWEST_ROWS


@with_and_without_times
@pytest.mark.parametrize("most_pairs", [10**10, 10], ids=["whole", "over budget"])
@pytest.mark.parametrize("shape", [(200, 130), (12, 600)], ids=["dense", "full of ties"])
def test_the_order_of_users_changes_nothing(monkeypatch, shape, most_pairs, timed):
    monkeypatch.setattr(inner_products, "MOST_PAIRS", most_pairs)
    table = stars(2, *shape)
    times, order = times_for(table), np.random.default_rng(0).permutation(len(table))
    shuffled = ratings_of(table[order], times[order] if timed else None)
    assert_identical(learn_both(shuffled), learn_both(ratings_of(table, times if timed else None)))


@with_and_without_times
@pytest.mark.parametrize(("memory", "threads"), [(0, 1), (100_000, 5)])
def test_memory_and_threads_change_nothing(monkeypatch, memory, threads, timed):
    table = stars(3, items=70)
    ratings = ratings_of(table, times_for(table) if timed else None)
    expected = learn_both(ratings)
    monkeypatch.setattr(kernel, "in_threads", partial(kernel.in_threads, threads=threads))
    monkeypatch.setattr(kernel, "TASKS", threads)
    monkeypatch.setattr("openslopeone.model.ratings.CHUNK", 50)
    assert_identical(
        learn_both(ratings, resources=TrainingResources(memory, side_by_side=True)), expected
    )


def test_wide_and_unsorted_storage_changes_nothing():
    ratings = ratings_of(stars(4))
    matrix = ratings.by_user
    order = np.lexsort((-matrix.indices, matrix.tocoo().row))
    stored = matrix.data[order].astype(np.int64), matrix.indices[order], matrix.indptr
    other = Ratings(csr_array(stored, shape=matrix.shape), ratings.user_ids, ratings.item_ids)
    assert_identical(learn_both(other), learn_both(ratings))


@pytest.mark.parametrize(
    ("times", "plus"), [(25, -25), (5, -15), (0.25, -0.25), (0.0001, 0), (4e9, -11e9), (1, -9)]
)
def test_the_scale_changes_nothing(times, plus):
    table = stars(5)
    scaled = table * times + plus
    usual, _ = learn(ratings_of(table), "ratings", SCALE)
    model, _ = learn(ratings_of(scaled), "ratings", (times + plus, 5 * times + plus))
    assert_identical((*model.neighbors, *model.trends), (*usual.neighbors, *usual.trends))
    history = {0: 5, 1: 1, 2: 3, 3: 4}
    assert listed(model, {i: r * times + plus for i, r in history.items()}) == listed(
        usual, history
    )
    before, after = (learn_rating_weights(ratings_of(each)) for each in (table, scaled))
    assert_identical(after[1:], before[1:])
    np.testing.assert_allclose(
        after.baseline, before.baseline * times + plus, atol=1e-6 * (times + 1)
    )


@with_and_without_times
@pytest.mark.parametrize("dislike", [0.5, 2])
def test_a_dislike_never_lifts_look_alikes(dislike, timed):
    table = stars()
    model, _ = learn(ratings_of(table, times_for(table) if timed else None), "ratings", (0.5, 5))
    item = int(np.nansum(table, axis=0).argmax())
    no_prior = model.trends._replace(prior=model.trends.prior * 0)
    alike = listed(model._replace(trends=no_prior), {item: 5}, 5)
    untouched = table.shape[1] - 1 - np.count_nonzero(model.neighbors.first == item)
    assert untouched >= 5
    assert not set(alike) & set(listed(model, {item: dislike}, untouched))


def test_what_its_raters_hated_does_not_lead():
    table = [[5, 1, 5]] * 3 + [[5, 1, NAN]] * 7
    assert listed(learn(ratings_of(table), "ratings", SCALE)[0], {0: 5}) == [2, 1]


def test_the_better_liked_of_two_items_comes_first():
    table = [[4, 3, 5], [3, 3, 4], [3, NAN, NAN]]
    assert listed(learn(ratings_of(table), "ratings", SCALE)[0], {0: 3}) == [2, 1]


@pytest.mark.parametrize(("rating", "scale"), [(5, None), (0, None), (-2, None), (4, SCALE)])
def test_ratings_that_never_vary_rank_by_company(rating, scale):
    table = np.array([[1, NAN, 1], [1, NAN, 1], [1, 1, NAN], [1, NAN, NAN], *[[NAN, 1, NAN]] * 2])
    ratings = ratings_of(table * rating)
    assert listed(learn(ratings, "ratings", scale)[0], {0: rating}) == [2, 1]
    assert learn_rating_weights(ratings).baseline.tolist() == [rating] * 3


@with_and_without_times
@pytest.mark.parametrize("values", ["ratings", "plays", "events"])
@pytest.mark.parametrize(
    ("table", "pairs"),
    [
        (np.empty((0, 0)), 0),
        (np.empty((0, 2)), 0),
        ([[NAN, NAN]], 0),
        ([[1]], 0),
        ([[1], [0.5]], 0),
        ([[1, 0.4, 0.5]], 6),
        ([[NAN, NAN, NAN], [1, NAN, 0.5], [NAN, NAN, NAN]], 2),
        ([[1, 0.5, NAN, NAN], [NAN, NAN, 1, NAN], [0.5, 1, NAN, NAN]], 2),
    ],
)
def test_next_to_no_ratings(table, pairs, values, timed):
    ratings = ratings_of(
        table, np.arange(np.size(table)).reshape(np.shape(table)) if timed else None
    )
    (model, tuning), weights = learn(ratings, values, (0, 1)), learn_rating_weights(ratings)
    assert len(model.neighbors.first) == pairs
    assert len(weights.baseline) == len(model.trends.trend) == len(ratings.item_ids)
    assert all(np.isfinite(column).all() for column in (*model.neighbors, *model.trends, *weights))
    assert tuning is None or astuple(tuning)[1:4] == (0, None, None)


@with_and_without_times
def test_nothing_but_dislikes(timed):
    table = np.ones((30, 30))
    model, _ = learn(ratings_of(table, times_for(table) if timed else None), "ratings", SCALE)
    assert not len(model.neighbors.first)
    assert listed(model, {0: 1}, 2) == [1, 2]


@with_and_without_times
def test_a_wide_catalogue_needs_no_square(timed):
    items = np.arange(100_000, dtype=np.int32)
    frame = pl.DataFrame({"user": items // 2, "item": items, "rating": (3 + items % 2) * UNIT})
    frame = frame.with_columns(time="item") if timed else frame
    rows = learn(Ratings.from_frame(frame), "ratings", SCALE)[0].neighbors
    assert np.array_equal(rows.second, items ^ 1)
    assert (rows.lasting > 0).all()


def test_learning_keeps_to_its_memory():
    ratings = ratings_of(stars(6, users=60, items=2500))
    learn(ratings, "ratings", SCALE)  # so that compiling is not counted
    tracemalloc.start()
    try:
        model, _ = learn(ratings, "ratings", SCALE, resources=TrainingResources(4 * 2**20))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 4 * 2**20 + 2 * sum(column.nbytes for column in model.neighbors)
