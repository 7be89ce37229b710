"""The default lists in arrays: from a history to seeds, and from their rows' sums to a list.

A busy process runs these functions as they are, and so may need no library but NumPy. lists.py
compiles the same functions for many lists at once, so they keep to the NumPy that Numba knows.
Between the two steps, each caller sums the seeds' rows from where it holds them.
"""

from typing import NamedTuple

import numpy as np

from openslopeone.model.arrays import Array
from openslopeone.model.constants import (
    LEAST_PERSONAL,
    MAX_SEEDS,
    SCORE_DECIMALS,
    RepeatScoring,
    Scoring,
)
from openslopeone.values import UNIT

SCORE_SCALE = 10.0**SCORE_DECIMALS
USED, DEMOTED = 1, 2  # what `finish` marks an item as


class Catalogue(NamedTuple):
    """An entry for each item, but `fallback` lists the allowed items by boost times trend."""

    allowed: Array
    boost: Array
    trend: Array
    fallback: Array


def shares(values: Array, scoring: Scoring) -> Array:
    """Where each rating in ten-thousandths stands, from 0 at the scale's bottom to 1 at its top.

    Events and plays have no scale, and one that counts against its item stands below 0.
    """
    low, high = scoring.low, scoring.high
    least = low if scoring.dislike_share else -np.inf
    share: Array = (np.minimum(np.maximum(values / UNIT, least), high) - low) / (high - low)
    return share


def dislikes(values: Array, scoring: Scoring) -> Array:
    """Whether each rating is a dislike."""
    return shares(values, scoring) < scoring.dislike_share


def strength_sums(scoring: Scoring) -> Array:
    """Row n less row 0 sums the last, recent and lasting strengths of the first n positions."""
    count = np.arange(MAX_SEEDS + 2)
    fading = [-(decay**count) for decay in (scoring.last_decay, scoring.recent_decay)]
    return np.column_stack([*fading, (count + 1.0) ** scoring.lasting_power])


def seeds(
    values: Array, clock: Array, scoring: Scoring, sums: Array
) -> tuple[Array, Array, Array, Array]:
    """Which ratings count, their three strengths, which are dislikes, and the last tier each reads.

    A rating with no time has minus infinity on the `clock`. Ratings at one instant have no order,
    so each gets the mean strength of the positions that they cover. A dislike takes no position.
    """
    places = np.arange(len(values))
    if len(places) > MAX_SEEDS:  # among equal times, the first ones
        places = np.argsort(-clock, kind="mergesort")[:MAX_SEEDS]
    share = shares(values[places], scoring)
    disliked = share < scoring.dislike_share
    ages = -clock[places] if scoring.ordered else np.zeros(len(places))
    likes, window = ages[~disliked], int(scoring.seed_window)
    if len(likes) > window:
        oldest = np.partition(likes, window - 1)[window - 1]
        likes, kept = likes[likes <= oldest], (ages <= oldest).nonzero()[0]
        places, share, disliked, ages = places[kept], share[kept], disliked[kept], ages[kept]
    likes = np.sort(likes)
    later = np.searchsorted(likes, ages)
    tied = np.maximum(np.searchsorted(likes, ages, "right") - later, 1)
    against = scoring.dislike_slope * (share - scoring.dislike_share)
    level = np.where(disliked, against, scoring.level_base + scoring.level_slope * share)
    weight = np.where(later < window, level / tied, 0.0)
    strength = (sums[later + tied] - sums[later]) * weight.reshape(-1, 1)
    return places, strength, disliked, 4 * later < window


def own_terms(values: Array, counts: Array, strength: Array) -> Array:
    """For each seed, what the `own` weights of `Scoring` multiply: nothing unless it is open."""
    terms = np.ones((len(values), 6))
    terms[:, 1], terms[:, 2] = np.log1p(counts), values / UNIT
    terms[:, 3:] = strength
    open_terms: Array = terms * ((values > 0) & (values < UNIT)).reshape(-1, 1)
    return open_terms


def own_scores(values: Array, counts: Array, strength: Array, scoring: Scoring) -> Array:
    """What a user's interest in each seed adds to that item's own score."""
    weights = (
        scoring.own_base,
        scoring.own_count,
        scoring.own_strength,
        scoring.own_last,
        scoring.own_recent,
        scoring.own_lasting,
    )
    own: Array = np.maximum(
        (own_terms(values, counts, strength) * np.array(weights)).sum(axis=1), 0.0
    )
    return own


class Priors(NamedTuple):
    """An entry for each item. One that first appeared after a user's visit gains `new_weight`."""

    prior: Array
    first_at: Array
    is_hot: Array
    new_weight: float


def scored(
    items: Array, personal: Array, priors: Priors, visit: float, with_hot: bool
) -> tuple[Array, Array]:
    """Those of the items that compete for a place, and their scores before any boost.

    `personal` is what the user's history says for each. A hot item needs none of that, unless a
    dislike counts against it; and without `with_hot`, it needs enough not to be called trending.
    `visit` is the time of the user's latest action, or minus infinity.
    """
    if_hot = -1e-11 + (not with_hot) * (LEAST_PERSONAL * priors.prior[items] + 6e-11)
    least = np.where(priors.is_hot[items], if_hot, 0.5 / SCORE_SCALE)
    found = (personal > least).nonzero()[0]
    items = items[found]
    is_new = (priors.first_at[items] > visit) & (visit > -np.inf)
    return items, personal[found] + (priors.prior[items] + priors.new_weight * is_new)


def finish(
    items: Array,
    scores: Array,
    demoted: Array,
    left_out: Array,
    catalogue: Catalogue,
    marks: Array,
    size: int,
) -> tuple[Array, Array, int]:
    """Filter, boost and order the scored items, and fill the list up to `size`.

    Fallback items that a dislike `demoted` come last. Returns the items, their scores, and how
    many precede the fallback. Ties go to the lower number, and all that tie for the last place
    are kept. `marks` is a zero for each item, and is left so.
    """
    marks[left_out] = USED
    kept = (catalogue.allowed[items] & (marks[items] == 0)).nonzero()[0]
    items = items[kept]
    scores = boosted(scores[kept], catalogue.boost[items])
    if len(items) > size:
        kept = (scores >= -np.partition(-scores, size - 1)[size - 1]).nonzero()[0]
        items, scores = items[kept], scores[kept]
    order = (items * 1.0).argsort(kind="mergesort")
    order = order[(-scores[order]).argsort(kind="mergesort")]
    items, scores, count = items[order], scores[order], len(order)
    if count < size:
        marks[demoted] = DEMOTED
        marks[left_out] = marks[items] = USED
        first = catalogue.fallback[: size + len(left_out) + len(demoted)]
        fallback = np.concatenate((first[marks[first] == 0], first[marks[first] == DEMOTED]))
        fallback = fallback[: size - count]
        marks[demoted] = marks[items] = 0
        items = np.concatenate((items, fallback))
        scores = np.concatenate(
            (scores, boosted(catalogue.trend[fallback], catalogue.boost[fallback]))
        )
    marks[left_out] = 0
    return items, scores, count


def boosted(scores: Array, boost: Array) -> Array:
    """Rounded, so that the order of summing cannot break a tie."""
    rounded: Array = np.rint(scores * boost * SCORE_SCALE) / SCORE_SCALE
    return rounded


def ages(clock: Array, scoring: RepeatScoring) -> Array:
    """The age of each purchase. One without a time has minus infinity on the `clock`."""
    return np.where(np.isinf(clock), scoring.untimed_age, (scoring.data_end - clock).clip(min=0))


def repeat_terms(
    owners: Array, counts: Array, clock: Array, interval: Array, scoring: RepeatScoring
) -> Array:
    """For each item that a user bought, the logarithms that `scoring.powers` multiplies.

    `interval` has an entry for each such item, and `owners` says to which each purchase belongs.
    """
    age, youngest = ages(clock, scoring), np.full(len(interval), np.inf)
    np.minimum.at(youngest, owners, age)
    sums = (np.bincount(owners, counts * each) for each in (1, scoring.gap / (scoring.gap + age)))
    return np.column_stack([*map(np.log, sums), -np.exp(-2 * youngest / interval)])
