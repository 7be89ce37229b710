"""Splits, metrics, peers and charts, on generated ratings."""

import json
import math
import sys
from dataclasses import asdict, replace

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

from openslopeone import OpenSlopeOne, inputs
from openslopeone.errors import InputError
from openslopeone.evaluation import peers
from openslopeone.evaluation.measure import errors_by_rating, evaluate, list_quality
from openslopeone.evaluation.presenting import save_chart
from openslopeone.evaluation.splits import actions, hold_out
from openslopeone.history.summary import as_shares
from openslopeone.model.lists import Batch
from openslopeone.model.ratings import Ratings
from openslopeone.values import RATINGS, UNIT


def frame_of(*rows):
    rows = [(user, item, round(rating * UNIT)) for user, item, rating in rows]
    return pl.DataFrame(rows, schema=["user", "item", "rating"], orient="row")


def tastes(users=120, items=60):
    """Three groups of users, each of which mostly rates, and likes, its own third of the items."""
    rng = np.random.default_rng(0)
    own = np.arange(users)[:, None] % 3 == np.arange(items) % 3
    user, item = np.nonzero(rng.random(own.shape) < np.where(own, 0.7, 0.1))
    rating = (1 + 2 * own[user, item] + rng.integers(3, size=len(user))) * UNIT
    time = rng.integers(50, size=len(user))
    return pl.DataFrame({"user": user, "item": item, "rating": rating, "time": time})


def random_parts():
    parts = hold_out(actions(tastes(), RATINGS), RATINGS, "random", 0.2, 0)
    return parts.train.drop("time"), parts.test.drop("time")


def figures(evaluation):
    return [replace(row, seconds=0) for row in evaluation.methods + evaluation.item_lists]


def by_name(rows):
    return {row.method: row for row in rows}


def test_list_quality():
    relevant = csr_array(np.array([[0, 1, 1, 1, 0], [0, 0, 0, 0, 0], [1, 0, 0, 0, 0]], bool))
    lists = [
        Batch(np.array(rows, int), np.array(items, int), None, None)
        for rows, items in [([0, 0, 1, 1], [0, 2, 3, 4]), ([], []), ([2], [0])]
    ]
    second = 1 / math.log2(3)
    assert list_quality(lists, relevant, np.array([9, 1, 3, 1, 1]), 2) == pytest.approx(
        ((second / (1 + second) + 1) / 2, (1 / 3 + 1) / 2, 2 / 5, (9 + 3 + 9) / 3)
    )


def test_errors_by_rating():
    low, high = errors_by_rating(np.array([4.0, 2, 4]), np.array([1.0, 1, 5]))
    assert (low.low, low.high, low.count, low.mae, low.bias) == (1, 1, 2, 2, 2)
    assert (low.rmse, high.bias) == (math.sqrt(5), -1)
    buckets = errors_by_rating(np.zeros(100), np.arange(100.0))
    assert [(row.low, row.high) for row in buckets] == [(n, n + 9) for n in range(0, 100, 10)]


def test_a_worked_example_with_unknown_ids_and_a_repeat():
    train = frame_of((1, 10, 4), (1, 20, 5), (1, 30, 1), (2, 10, 2), (2, 20, 3), (3, 10, 3))
    test = frame_of(("3", "20", 5), ("3", "new", 4), ("2", "30", 2), ("1", "10", 1))
    result = evaluate(train, test=test, k=1, methods=["weighted"])
    assert (result.split, result.threshold, result.ranked_users) == ("given", 4, 1)
    assert (result.test_ratings, result.repeats, result.item_lists) == (3, 1, ())
    (row,) = result.methods
    # Predicted: 4, the user's mean of 3, and -1 clipped to 1.
    assert (row.ndcg, row.recall, row.popularity, row.rmse) == (1, 0.5, 2, 1)
    assert [(error.low, error.bias) for error in row.by_rating] == [(2, -1), (4, -1), (5, -1)]


@pytest.mark.parametrize("values", ["ratings", "plays", "events"])
def test_neighbors_beat_popularity(values):
    result = evaluate(tastes(), values=values, k=5, split="random")
    users, [home] = by_name(result.methods), result.lists
    classic, skipped = ["weighted", "basic", "bipolar"], by_name(result.skipped)
    if values == "events":
        assert (list(users), list(skipped)) == (["neighbors", "popular"], classic)
        assert "events have none" in skipped["basic"].reason
    else:
        assert (list(users), skipped) == (["neighbors", *classic, "popular"], {})
    assert home.ndcg == pytest.approx(users["neighbors"].ndcg)
    assert home.ndcg > 2 * users["popular"].ndcg
    assert (home.wins, result.item_lists) == (True, ())
    assert users["popular"].rmse is None
    assert (
        (users.get("weighted", users["neighbors"]).rmse is None)
        == (result.threshold is None)
        == (values != "ratings")
    )
    json.dumps(asdict(result), allow_nan=False)


@pytest.mark.parametrize("split", ["random", "time", "last"])
def test_row_order_has_no_effect(split):
    frame = tastes()
    assert figures(evaluate(frame, split=split)) == figures(evaluate(frame.reverse(), split=split))


def test_plays_are_a_share_of_the_highest_count():
    plays = frame_of((1, 1, 23), (1, 2, 56), (1, 3, 0), (2, 1, 1), (2, 2, 20_000), (3, 1, 0))
    assert as_shares(plays.filter(pl.col("rating") > 0))["rating"].to_list() == [
        4107,
        UNIT,
        1,
        UNIT,
    ]


def test_half_stars_are_relevant_from_four():
    frame = tastes().with_columns(pl.col("rating").replace({UNIT: 5000, 3 * UNIT: 35_000}))
    assert evaluate(frame, methods=["popular"]).threshold == 4
    assert evaluate(frame, methods=["popular"], scale=(0, 4)).threshold == 3.5


def long_tailed_counts():
    frame = tastes().drop("time")
    counts = np.random.default_rng(0).lognormal(4, 1.5, len(frame)).astype(int) + 1
    return frame.with_columns(rating=counts).rows()


def test_counts_read_as_stars_are_refused():
    oso = OpenSlopeOne()
    with pytest.raises(InputError, match="give values=plays"):
        oso.evaluate(long_tailed_counts())
    result = oso.evaluate(long_tailed_counts(), values="plays", methods=["popular"])
    assert (result.values, result.threshold, result.warnings) == ("plays", None, ())
    assert result.ranked_users > 100


def test_figures_from_a_few_users_come_with_a_warning(caplog):
    result = OpenSlopeOne().evaluate(tastes(30).rows(), methods=["popular"])
    (warning,) = result.warnings
    assert f"only {result.ranked_users} of the users" in warning
    assert warning in caplog.text


def test_a_source_is_read_as_an_import_reads_it():
    oso, pairs = OpenSlopeOne(), tastes().select("user", "item")
    assert oso.evaluate(pairs, methods=["popular"]).values == "events"
    assert oso.evaluate(pairs.with_columns(plays=3), methods=["popular"]).values == "plays"
    with pytest.raises(InputError, match="outside the scale 1 to 5"):
        oso.evaluate(pairs.with_columns(rating=7), scale=(1, 5))


def test_guests_and_returned_purchases_are_left_out_of_a_log():
    orders = tastes().select("user", "item", quantity=2)
    returns = orders.head(40).with_columns(quantity=-2)
    guests = orders.head(9).with_columns(user=pl.lit(None, pl.Int64))
    result = OpenSlopeOne().evaluate(
        pl.concat([orders, guests, returns]), values="events", methods=["popular"]
    )
    assert result.train_ratings + result.test_ratings == len(orders) - 40


def test_strays_are_neither_learned_nor_scored():
    train, test = random_parts()
    result = evaluate(
        pl.concat([train, frame_of((500, 1, 999))]), test=pl.concat([test, frame_of((1, 500, 999))])
    )
    assert (result.strays, result.threshold) == (2, 4)
    assert figures(result) == figures(evaluate(train, test=test))


def test_classic_methods_past_the_pair_limit_run_only_by_name(monkeypatch):
    monkeypatch.setattr(inputs, "MAX_AUTOMATIC_PAIRS", 3000)
    frame = tastes().drop("time")
    result = evaluate(frame)
    assert list(by_name(result.methods)) == ["neighbors", "popular"]
    assert "over 3,000 pairs" in by_name(result.skipped)["weighted"].reason
    assert list(by_name(evaluate(frame, methods=["basic"]).methods)) == ["basic"]


def test_heavy_users_teach_nothing():
    train, test = random_parts()
    robot = frame_of(*((999, item, 5) for item in range(100)))
    result = evaluate(pl.concat([train, robot]), test=test, max_user_ratings=99)
    assert result.heavy_users == 1
    assert figures(result) == figures(evaluate(train, test=test))


def test_exclude_top_applies_to_every_method():
    result = evaluate(tastes(), exclude_top=57, compare=True, k=5)
    assert {row.coverage for row in figures(result)} == {3 / 60}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "time"}, "time column"),
        ({"split": "last"}, "there are no times"),
        ({"split": "latest"}, "random, time"),
        ({"values": "stars"}, "ratings, plays, events"),
        ({"methods": ["best"]}, "neighbors, weighted"),
        ({"methods": "basic"}, "a list"),
        ({"methods": ["basic"], "values": "events"}, "events have none"),
        ({"methods": []}, "a list"),
        ({"k": 0}, "`k` must be a whole number from 1"),
        ({"seed": -1}, "`seed` must be a whole number"),
        ({"exclude_top": 1.5}, "`exclude_top` must be a whole number"),
        ({"test_size": math.nan}, "`test_size` must be a share"),
        ({"test_size": 1e-9}, "No ratings are held out"),
        ({"max_user_ratings": 1}, "No ratings are left"),
        ({"scale": (5, 1)}, "scale must"),
        ({"scale": (1, 100)}, "nothing to find"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(tastes().drop("time"), **options)


def test_peers_are_measured_alike(monkeypatch):
    monkeypatch.setattr(peers, "BATCH_SCORES", 1000)
    train, test = random_parts()
    test = pl.concat([test, frame_of((500, 1, 5), (1, 500, 5))])
    result = evaluate(train, test=test, methods=["popular"], compare=True, k=5)
    popular, *others = result.methods
    assert len(others) == 5
    assert all(row.ndcg > popular.ndcg for row in others if "ItemCF" not in row.method)

    from surprise import KNNWithMeans

    model = KNNWithMeans(verbose=False).fit(peers._trainset(Ratings.from_frame(train)))
    errors = [np.clip(model.predict(u, i).est, 1, 5) - r / UNIT for u, i, r in test.rows()]
    assert others[0].mae == pytest.approx(np.abs(errors).mean())


@pytest.mark.parametrize("user_based", [True, False])
def test_vectorised_knn_equals_surprise(user_based):
    peer = peers.knn(Ratings.from_frame(tastes(150, 150)), user_based=user_based)
    theirs = [[peer.cold(user, item) for item in range(150)] for user in range(3)]
    assert peer.scores(np.arange(3)) == pytest.approx(np.array(theirs))


@pytest.mark.parametrize("shape", [(40, 20), (20, 40)])
def test_ease_equals_the_closed_form(shape):
    ratings = Ratings.from_frame(tastes(*shape))
    x = ratings.by_user.toarray() / (5 * UNIT)
    inverse = np.linalg.inv(x.T @ x + 100 * np.eye(x.shape[1]))
    expected = x @ (np.eye(x.shape[1]) - inverse / inverse.diagonal())
    peer = peers.ease(ratings, binary=False, penalty=100)
    for scores in peer.scores(np.arange(len(x))), peer.from_histories(ratings.by_user):
        assert scores[x == 0] == pytest.approx(expected[x == 0])


def test_by_time_als_and_ease_see_what_a_new_user_did():
    late = tastes(30).with_columns(pl.col("user") + 500, pl.col("time") + 100)
    result = evaluate(pl.concat([tastes(), late]), methods=["popular"], compare=True, test_size=0.2)
    rows = by_name(result.methods)
    for name in peers.ALS, peers.EASE:
        assert rows[name].new_ndcg > 1.5 * rows["popular"].new_ndcg


def test_a_peer_too_large_is_skipped_with_its_reason(monkeypatch):
    monkeypatch.setattr(peers, "MAX_BYTES", 300_000)
    (skipped,) = evaluate(tastes(), methods=["popular"], compare=True).skipped
    assert skipped.method == "UserCF (Surprise)"
    assert "GB" in skipped.reason


def test_a_peer_that_diverges_is_skipped():
    result = evaluate(tastes().with_columns(pl.col("rating") * 1000), compare=True)
    assert [row.method for row in result.skipped] == ["SVD (Surprise)"]
    json.dumps(asdict(result), allow_nan=False)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "implicit", None)
    with pytest.raises(InputError, match=r"\.\[compare\]"):
        evaluate(tastes(), compare=True)


def test_charts(tmp_path):
    stars, events = evaluate(tastes()), evaluate(tastes(), values="events", methods=["popular"])
    save_chart(events, tmp_path / "one.png")
    assert (tmp_path / "one.png").read_bytes().startswith(b"\x89PNG")
    save_chart({"films": stars, "sales": events}, tmp_path / "two.svg")
    assert all(name in (tmp_path / "two.svg").read_text() for name in ("films", "sales"))
    with pytest.raises(InputError, match="Cannot write"):
        save_chart(stars, tmp_path / "missing" / "chart.png")
