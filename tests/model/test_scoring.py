"""In-memory lists and predictions, against the formulas worked in exact fractions."""

import math
from collections import defaultdict
from dataclasses import replace
from fractions import Fraction
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

from openslopeone.model import lists
from openslopeone.model.constants import MAX_SEEDS, POPULAR, Scoring
from openslopeone.model.learn.trends import popularity
from openslopeone.model.ratings import Ratings
from openslopeone.model.slope_one import classic_lists, predict
from openslopeone.model.weights import ListModel, Neighbors, RatingWeights, Trends
from openslopeone.values import UNIT

ITEMS = 14
CLASSIC = ["weighted", "basic", "bipolar"]


def as_ratings(users, catalogue):
    rows = [(u, i, int(r * UNIT)) for u, own in enumerate(users) for i, r in own.items()]
    user, item, rating = np.array(rows).T
    matrix = csr_array((rating, (user, item)), shape=(len(users), catalogue))
    return Ratings(matrix, pl.Series(range(len(users))), pl.Series(range(catalogue)))


def as_lists(batches, count):
    found = [[] for _ in range(count)]
    for batch in batches:
        for row, *entry in zip(*(column.tolist() for column in batch), strict=True):
            found[row].append(tuple(entry))
    return found


def mean(numbers):
    return sum(numbers) / Fraction(len(numbers))


def side(own, sign):
    return {i: r for i, r in own.items() if sign * (r - mean(own.values())) > 0}


def slope_one(method, others, own, target):
    def estimates(people, ratings):
        return [
            [r + their[target] - their[i] for their in people if i in their and target in their]
            for i, r in ratings.items()
            if i != target
        ]

    groups = estimates(others, own)
    if method == "bipolar":
        halves = [estimates([side(their, s) for their in others], side(own, s)) for s in (1, -1)]
        groups = halves[0] + halves[1] if any(halves[0] + halves[1]) else groups
    if not any(groups):
        return None
    if method == "basic":
        return mean([mean(group) for group in groups if group])
    return mean([estimate for group in groups for estimate in group])


def evidence(history, pairs, m, max_seeds):
    """The formula of docs/neighbors.md. `history` holds item, rating and time."""
    latest = sorted(history, key=lambda row: (-row[2], row[0]))[:max_seeds]
    read = [
        (
            item,
            (min(max(rating, m.low), m.high) - m.low) / (m.high - m.low),
            time if m.ordered else 0,
        )
        for item, rating, time in latest
    ]
    likes = [time for _, share, time in read if share >= m.dislike_share]
    total, pushed = defaultdict(float), set()
    for item, share, time in read:
        a, n = sum(other > time for other in likes), max(1, likes.count(time))
        strengths = [(decay**a - decay ** (a + n)) / n for decay in (m.last_decay, m.recent_decay)]
        strengths.append(((a + n + 1) ** m.lasting_power - (a + 1) ** m.lasting_power) / n)
        for (first, second), weights in pairs.items():
            if first != item or a >= m.seed_window:
                continue
            pull = sum(s * weight for s, weight in zip(strengths, weights[:3], strict=True))
            if share >= m.dislike_share:
                total[second] += (m.level_base + m.level_slope * share) * pull
            elif pull > 0:
                total[second] += m.dislike_slope * (share - m.dislike_share) * pull
                pushed.add(second)
    return total, pushed


class World:
    """Sparse half stars with zeros, made-up weights with many ties, and two late users."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.others = [
            {int(i): Fraction(int(rng.integers(11)), 2) for i in rng.permutation(ITEMS)[:count]}
            for count in rng.integers(1, 7, 16)
        ]
        self.people = [*self.others, {}, {0: Fraction(4), 1: Fraction(3), ITEMS: Fraction(1)}]
        self.trained = as_ratings(self.others, ITEMS)
        self.users = as_ratings(self.people, ITEMS + 1)
        self.allowed = rng.random(ITEMS) < 0.8
        self.most_liked = lists.catalogue_of(
            popularity(self.trained, "ratings").liked, self.allowed
        )
        self.pairs = {
            pair: [Fraction(int(n), 10) for n in rng.integers(-2, 4, 4)]
            for pair in permutations(range(ITEMS), 2)
            if rng.random() < 0.3
        }
        keys, numbers = np.array(list(self.pairs)).T, np.array(list(self.pairs.values()), float).T
        self.neighbors = Neighbors(*keys, *numbers)
        self.baseline = [Fraction(int(n), 10) for n in rng.integers(10, 50, ITEMS)]
        self.weights = RatingWeights(np.array(self.baseline, float), *keys, abs(numbers[0]))
        self.mean = mean([r for own in self.others for r in own.values()])
        self.trends = Trends(rng.integers(4, size=ITEMS) / 2, rng.integers(3, size=ITEMS) / 10)
        self.boost = rng.choice([1, 1, 0.5, 2], ITEMS)
        self.times = rng.choice([np.nan, 1, 2, 3, 4], self.users.by_user.nnz)

    def tiers(self, scores, pushed, seen, limit):
        """The default method's list: positive scores, then fallback, then what was pushed down."""
        fill = self.trends.trend
        ranked = sorted(
            (0 if i in scores else 1 + (i in pushed), -round(b * scores.get(i, fill[i]), 10), i)
            for i, b in enumerate(self.boost.tolist())
            if self.allowed[i] and i not in seen
        )
        return [(i, pytest.approx(-s, abs=2e-10), tier > 0) for tier, s, i in ranked[:limit]]

    def expected(self, scores, seen, limit):
        liked = [sum(own.get(i, -1) >= self.mean for own in self.others) for i in range(ITEMS)]
        ranked = sorted(
            (i not in scores, -round(scores.get(i, liked[i]), 10), i)
            for i in range(ITEMS)
            if self.allowed[i] and i not in seen
        )
        return [(i, pytest.approx(-score, abs=2e-10), late) for late, score, i in ranked[:limit]]


@pytest.fixture(params=range(4))
def world(request, monkeypatch):
    monkeypatch.setattr(lists, "BATCH_PLACES", 20)
    monkeypatch.setattr(lists, "BLOCK_PAIRS", 1)
    return World(request.param)


STARS = Scoring(
    low=0.5, high=4.5, level_base=0.2, level_slope=1.1, dislike_share=0.35, dislike_slope=0.7
)


@pytest.mark.parametrize("limit", [0, 3, 10**9])
@pytest.mark.parametrize(
    "scoring",
    [Scoring(), STARS, STARS._replace(ordered=1, seed_window=2, lasting_power=0.5)],
    ids=["events", "stars", "stars in order"],
)
def test_neighbor_lists(world, scoring, limit):
    matrix = world.users.by_user
    times = iter(-math.inf if math.isnan(time) else time for time in world.times.tolist())

    def expected(own):
        history = [(item, own[item], next(times)) for item in sorted(own)]
        total, pushed = evidence(history, world.pairs, scoring, MAX_SEEDS)
        scores = {i: s + world.trends.prior[i] for i, s in total.items() if round(s, 10) > 0}
        return world.tiers(scores, pushed, own, limit)

    users = Ratings(matrix, world.users.user_ids, world.users.item_ids, world.times)
    model = ListModel(world.neighbors, world.trends, scoring)
    found = lists.neighbor_lists(
        users, model, limit=limit, allowed=world.allowed, boost=world.boost
    )
    assert as_lists(found, len(world.people)) == [expected(own) for own in world.people]


@pytest.mark.parametrize("scoring", [STARS, STARS._replace(ordered=1, seed_window=1500)])
def test_only_the_latest_of_very_many_ratings_are_seeds(scoring):
    """Each item leads to one other, and the cut falls among equal times."""
    count, chance = MAX_SEEDS + 100, np.random.default_rng(1)
    items, ones = np.arange(count), np.ones(2 * count)
    stars, times = chance.integers(1, 6, count), chance.integers(7, size=count) * 1.0
    users = replace(as_ratings([dict(zip(items, stars, strict=True))], 2 * count), times=times)
    model = ListModel(
        Neighbors(items, items + count, *[ones[:count]] * 4), Trends(ones, 0 * ones), scoring
    )
    (found,) = as_lists(lists.neighbor_lists(users, model, limit=count), 1)
    latest = sorted(items, key=lambda item: (-times[item], item))[:MAX_SEEDS]
    likes = [item for item in latest if stars[item] > 1]
    later = {time: sum(times[likes] > time) * scoring.ordered for time in range(7)}
    seeds = {item + count for item in likes if later[times[item]] < scoring.seed_window}
    assert {item for item, _, is_fallback in found if not is_fallback} == seeds


@pytest.mark.parametrize("method", CLASSIC)
@pytest.mark.parametrize("limit", [3, 100])
def test_classic_lists(world, method, limit):
    def expected(own):
        scores = {i: slope_one(method, world.others, own, i) for i in range(ITEMS) if len(own) <= 5}
        return world.expected({i: s for i, s in scores.items() if s is not None}, own, limit)

    options = {"limit": limit, "max_user_ratings": 5}
    found = [classic_lists(method, world.trained, world.users, world.most_liked, **options)]
    assert as_lists(found, len(world.people)) == [expected(own) for own in world.people]


def test_popular_lists(world):
    found = [lists.filled_lists(world.users.by_user, world.most_liked, 9)]
    assert as_lists(found, len(world.people)) == [world.expected({}, p, 9) for p in world.people]


@pytest.mark.parametrize("exclude", [False, True])
def test_item_lists(world, exclude):
    def expected(item, own):
        scores = {j: w[3] for (i, j), w in world.pairs.items() if i == item and w[3] > 0}
        return world.tiers(scores, (), {item, *(own if exclude else ())}, 8)

    items = np.arange(len(world.people))[::-1] % (ITEMS + 1)
    seen = world.users.by_user if exclude else None
    model = ListModel(world.neighbors, world.trends, Scoring())
    options = {"allowed": world.allowed, "boost": world.boost, "exclude": seen}
    found = lists.item_lists(items, ITEMS + 1, model, limit=8, **options)
    assert as_lists(found, len(items)) == list(map(expected, items, world.people))


@pytest.mark.parametrize("method", [*CLASSIC, "neighbors"])
def test_predictions(world, method):
    baseline = [*world.baseline, world.mean]

    def expected(own, item):
        if method != "neighbors" and own:
            estimate = slope_one(method, world.others, own, item)
            return mean(own.values()) if estimate is None else estimate
        residuals = {i: r - baseline[i] for i, r in own.items() if i < ITEMS}
        bias = Fraction(sum(residuals.values()), len(residuals) + 10)
        near = {i: abs(world.pairs[item, i][0]) for i in residuals if (item, i) in world.pairs}
        total = sum(weight * (residuals[i] - bias) for i, weight in near.items())
        return baseline[item] + bias + total / (sum(near.values()) + Fraction(2, 100))

    rows, items = np.indices(world.users.by_user.shape).reshape(2, -1)
    found = predict(method, world.trained, world.weights, world.users, rows, items, scale=(1, 4))
    exact = [expected(world.people[row], item) for row, item in zip(rows, items, strict=True)]
    assert found == pytest.approx([float(min(4, max(1, rating))) for rating in exact])


def test_a_wide_sparse_catalogue_is_never_made_dense():
    items = np.arange(200_000)
    frame = pl.DataFrame({"user": items // 2, "item": items, "rating": (3 + items % 2) * UNIT})
    trained = Ratings.from_frame(frame)
    users = Ratings.from_frame(frame.with_columns(user="item"))
    fill, ones = lists.catalogue_of(popularity(trained, "ratings").liked), np.ones(len(items))
    model = ListModel(Neighbors(items, items ^ 1, *[ones] * 4), Trends(ones, ones), Scoring())
    for batches in [
        lists.neighbor_lists(users, model, limit=2),
        lists.item_lists(items, len(items), model, limit=2),
        [classic_lists("bipolar", trained, users, fill, limit=2)],
    ]:
        scored = np.concatenate([batch.item[batch.source != POPULAR] for batch in batches])
        assert np.array_equal(scored, items ^ 1)
