"""The interval is honest. benchmarks/tracking.py runs a thousand experiments of each kind."""

import numpy as np
import pytest

from openslopeone.tracking.lift import conclusion, measure_lift
from tests.support.traffic import coverage


@pytest.mark.parametrize("lift", [0, 0.3])
def test_the_interval_covers_the_true_lift(lift):
    assert 0.9 <= coverage(lift, range(100), people=3000) < 1


def spending(people, mean, seed):
    chance = np.random.default_rng(seed)
    return chance.exponential(mean, people) * (chance.random(people) < 0.2)


def test_the_people_that_it_asks_for_are_about_enough():
    first = measure_lift(spending(1000, 9.5, 0), spending(1000, 10, 1), 0.5, "revenue")
    assert f"About {first.more_people:,} more people are needed" in conclusion(first)
    half, size = (first.people + first.more_people) // 2, max(0.05, abs(first.estimate))
    later = (
        measure_lift(spending(half, 1 + size, 2 * n), spending(half, 1, 2 * n + 1), 0.5, "revenue")
        for n in range(40)
    )
    assert 25 <= sum(each.low > 0 for each in later) < 40  # four times in five


@pytest.mark.parametrize(
    ("people", "mean", "words"),
    [
        (5000, 15, "the lists raise revenue per person by"),
        (5000, 6, "the lists lower revenue per person by"),
        (400_000, 10, "the lists hardly change revenue per person"),
        (12, 10, "fewer than 5 in one group have bought anything"),
        (0, 10, "of 0 people"),
    ],
)
def test_the_conclusion_says_what_the_interval_allows(people, mean, words):
    lift = measure_lift(spending(people, mean, 2), spending(people, 10, 3), 0.5, "revenue")
    assert words in conclusion(lift)
