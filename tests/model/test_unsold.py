"""Likeness and the rows of unsold items on generated catalogues, against docs/shop-formulas.md."""

import numpy as np
import polars as pl
import pytest

from openslopeone.model.learn import similar_items, unsold
from openslopeone.model.learn.similar_items import item_features, nearest_items
from openslopeone.model.learn.unsold import (
    borrow_neighbors,
    borrow_together,
    borrow_trends,
    find_similar,
    merge_in_portions,
    merge_rows,
)
from openslopeone.model.weights import Neighbors, Together, Trends

SIZE = 80
SOLD = np.arange(SIZE) % 4 > 0
TREND = np.random.default_rng(0).exponential(size=SIZE) * SOLD


def features_of(titles, categories=None):
    columns = {"title": titles, "categories": categories or [None] * len(titles)}
    return item_features(
        pl.DataFrame(columns, {"title": pl.String, "categories": pl.List(pl.String)})
    )


def catalogue():
    rng = np.random.default_rng(0)
    titles = [" ".join(f"w{word}" for word in rng.integers(40, size=5)) for _ in range(SIZE)]
    return titles, [[f"w{number}"] for number in rng.integers(5, size=SIZE)]


def stored_rows():
    rng = np.random.default_rng(1)
    first, second = np.nonzero(
        np.outer(SOLD, SOLD) & (rng.random((SIZE, SIZE)) < 0.3 - np.eye(SIZE))
    )
    return Neighbors(first, second, *rng.normal(size=(3, len(first))), rng.random(len(first)))


def dense(rows, column=-1):
    weights = np.zeros((SIZE, SIZE))
    weights[rows.first, rows.second] = rows[column]
    return weights


def test_the_nearest_items_have_the_highest_tf_idf_cosines():
    titles, categories = catalogue()
    terms = [
        {*title.split(), f"in {own[0]}"} for title, own in zip(titles, categories, strict=True)
    ]
    held = np.array([[name in own for name in sorted(set().union(*terms))] for own in terms])
    vectors = held * np.log((SIZE + 1) / held.sum(axis=0))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = vectors @ vectors.T * (1 - np.eye(SIZE)) * SOLD
    wanted = np.arange(SIZE) < 50
    found = nearest_items(features_of(titles, categories), wanted, SOLD, 5).toarray()
    np.testing.assert_allclose(found, cosines * (found > 0), atol=1e-6)
    np.testing.assert_allclose(
        np.sort(found)[:, -5:], np.sort(cosines)[:, -5:] * wanted[:, None], atol=1e-6
    )


@pytest.mark.parametrize(
    "titles",
    [
        ("Red TEA-pot", "tea cup", "coffee"),
        ("Зелёный ЧАЙ", "чай, чёрный", "кофе"),
        ("有机绿茶", "红茶", "咖啡"),
        ("コーヒーのカップ", "白いｶｯﾌﾟ", "ビール"),
        ("हरी चाय", "काली चाय", "यह चीनी"),
    ],
)
def test_titles_share_words_in_any_script(titles):
    found = nearest_items(features_of(list(titles)), np.ones(3, bool), np.ones(3, bool))
    assert np.transpose(found.nonzero()).tolist() == [[0, 1], [1, 0]]


def test_a_category_too_large_to_read_gives_its_best_sellers_and_rare_words_still_count():
    size = 3 * similar_items.MOST_READ
    features = features_of(["rare", "rare", *[None] * (size - 2)], [["all"]] * size)
    found = nearest_items(features, np.arange(size) < 3, np.arange(size) + 1, 2)
    assert found[[0]].indices.tolist() == [1, size - 1]
    assert found[0, 1] == pytest.approx(1)
    assert found[[2]].indices.tolist() == [size - 2, size - 1]


@pytest.mark.parametrize("titles", [[], [None, None], ["", "?"], ["tea", "pot"]])
def test_items_with_nothing_in_common_get_nothing(titles):
    features = features_of(titles, [[], [None]][: len(titles)])
    sold = np.arange(len(titles)) > 0
    assert nearest_items(features, ~sold, sold) is None
    similar = find_similar(features, sold, sold * 1.0)
    rows = Together(np.empty(0, int), np.empty(0, int), np.empty(0))
    assert len(borrow_together(similar, rows).first) == 0
    np.testing.assert_array_equal(
        borrow_trends(similar, Trends(sold * 1.0, sold * 1.0)), [sold, sold]
    )


def test_an_unsold_item_borrows_the_weighted_mean_of_its_similar_items_rows(monkeypatch):
    monkeypatch.setattr(unsold, "ROWS", SIZE)
    monkeypatch.setattr(unsold, "BLOCK", 7)
    similar, rows = find_similar(features_of(*catalogue()), SOLD, TREND), stored_rows()
    cosines = similar.similarity.toarray()[~SOLD].astype(float)
    shares = cosines**3 * (cosines.max(axis=1) / (cosines**3).sum(axis=1))[:, None]
    borrowed = borrow_neighbors(similar, rows)
    for column in range(2, 6):
        lent = dense(rows, column)
        expected = shares @ (lent + np.diag(1.5 * lent.max(axis=1)))
        if column == 5:
            expected *= (TREND / np.average(TREND, weights=TREND) + 0.1) ** 0.6
        np.testing.assert_allclose(dense(borrowed, column)[~SOLD], expected, atol=1e-6)
    trend = borrow_trends(similar, Trends(TREND, TREND)).trend
    np.testing.assert_allclose(trend[~SOLD], 0.1 * shares @ TREND, atol=1e-6)
    np.testing.assert_array_equal(trend[SOLD], TREND[SOLD])


def test_refreshes_read_only_similar_items_rows_and_never_crowd_a_page():
    features, rows = features_of(*catalogue()), stored_rows()
    fifth = np.sort(dense(rows))[:, -5]
    for item in np.flatnonzero(~SOLD):
        similar = find_similar(features, SOLD, TREND, np.arange(SIZE) == item)
        read = np.flatnonzero(np.isin(rows.first, similar.sources))[::-1]
        added = borrow_neighbors(similar, Neighbors(*(column[read] for column in rows)))
        np.testing.assert_array_equal(added, borrow_neighbors(similar, rows))
        assert ((added.first == item) != (added.second == item)).all()
        assert 10 < (added.first == item).sum() <= 60
        rows = merge_rows(rows, added)
    assert (np.diff(rows.first * SIZE + rows.second) > 0).all()
    guests = dense(rows)[:, ~SOLD]
    assert guests.any(axis=0).all()
    assert (guests > 0).sum(axis=1).max() == 2
    assert (guests.max(axis=1) <= fifth).all()


@pytest.mark.parametrize("portion", [1, 70, 10**6])
def test_merging_in_portions_gives_the_same_rows(portion):
    rows = stored_rows()
    added = borrow_neighbors(find_similar(features_of(*catalogue()), SOLD, TREND), rows)
    parts = list(merge_in_portions(rows, added, SIZE, portion))
    np.testing.assert_array_equal(np.concatenate(parts, axis=1), merge_rows(rows, added))


def test_a_similar_item_with_no_rows_is_still_offered_but_an_empty_cart_table_stays_empty():
    sold = np.array([False, True])
    similar = find_similar(features_of(["green tea", "black tea"]), sold, sold * 1.0)
    no_items, no_weights = np.empty((2, 0), int), np.empty((4, 0))
    rows = borrow_neighbors(similar, Neighbors(*no_items, *no_weights))
    assert (rows.first.tolist(), rows.second.tolist()) == ([0, 1], [1, 0])
    assert (rows.related > 0).all()
    assert len(borrow_together(similar, Together(*no_items, no_weights[0])).first) == 0
