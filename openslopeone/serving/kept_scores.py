"""The scores of one list, summed in NumPy from kept rows. Items go by their kept numbers."""

from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from openslopeone.model.again import repeat_terms
from openslopeone.model.arrays import Array
from openslopeone.model.constants import SCORE_DECIMALS
from openslopeone.model.shares import levels, strengths
from openslopeone.schema import tables
from openslopeone.schema.packs import MILLION
from openslopeone.serving.kept_rows import (
    AGAIN_FACTOR,
    AGAIN_INTERVAL,
    BOOST,
    PRIOR,
    TREND,
    KeptRows,
)
from openslopeone.values import UNIT

NO_ITEMS = np.empty(0, np.intp)


class History(NamedTuple):
    """Fields of a pack. For purchases, `values` counts them. A missing time is empty."""

    items: list[str]
    values: list[str]
    times: list[str]

    def clock(self) -> Array:
        return np.array([float(time or "-inf") for time in self.times])


class Scores(NamedTuple):
    """The items that have a score, in rising order, and those that a dislike counts against."""

    numbers: Array = NO_ITEMS
    values: Array = NO_ITEMS
    pushed: Array = NO_ITEMS


def score_history(connection: sa.Connection, kept: KeptRows, history: History) -> Scores:
    scoring = kept.snapshot.scoring
    level, disliked = levels((np.array(history.values, float) * UNIT).round(), scoring)
    ages = -history.clock() if scoring.ordered else np.zeros(len(level))
    likes = np.sort(ages[~disliked])  # a dislike takes no position
    later = likes.searchsorted(ages)
    (seeds,) = (later < scoring.seed_window).nonzero()
    later, disliked = later[seeds], disliked[seeds]
    tied = np.maximum(likes.searchsorted(ages[seeds], "right") - later, 1)
    strength = strengths(later, tied, scoring).T * (level[seeds] / MILLION)

    rows = kept.rows(connection, tables.neighbors, [history.items[at] for at in seeds.tolist()])
    pairs, counts = np.concatenate(rows, axis=1), np.array([each.shape[1] for each in rows])
    terms = strength.repeat(counts, axis=1)
    terms *= pairs[1:4]
    added, pushed = terms.sum(axis=0), NO_ITEMS
    if disliked.any():  # it only ever counts against
        against = disliked.repeat(counts)
        np.minimum(added, 0, out=added, where=against)
        pushed = pairs[0][against & (added < 0)]
    return _scored(kept, np.bincount(pairs[0], added), with_prior=True)._replace(pushed=pushed)


def score_items(
    connection: sa.Connection, kept: KeptRows, table: sa.Table, keys: list[str]
) -> Scores:
    """For an item's page or a cart. Either table has the weight to go by as its last column."""
    pairs = np.concatenate(kept.rows(connection, table, keys), axis=1)
    return _scored(kept, np.bincount(pairs[0], pairs[-1] / MILLION), with_prior=False)


def score_purchases(connection: sa.Connection, kept: KeptRows, bought: History) -> Scores:
    scoring, clock = kept.snapshot.repeat_scoring, bought.clock()
    numbers, owners = np.unique(kept.numbered(connection, bought.items), return_inverse=True)
    details = kept.details.take(numbers, axis=0).T
    scoring = scoring._replace(data_end=max(scoring.data_end, clock.max()))
    interval = np.where(details[AGAIN_INTERVAL] > 0, details[AGAIN_INTERVAL], scoring.gap)
    terms = repeat_terms(owners, np.array(bought.values, float), clock, interval, scoring)
    scores = details[BOOST] * details[AGAIN_FACTOR] * np.exp(terms @ scoring.powers)
    return Scores(numbers, scores.round(SCORE_DECIMALS))


def _scored(kept: KeptRows, evidence: Array, *, with_prior: bool) -> Scores:
    (numbers,) = (evidence > 0.5 / 10**SCORE_DECIMALS).nonzero()
    details = kept.details.take(numbers, axis=0).T
    scores = details[BOOST] * (evidence[numbers] + (details[PRIOR] if with_prior else 0))
    can_be_listed = details[TREND] >= 0
    return Scores(numbers[can_be_listed], scores[can_be_listed].round(SCORE_DECIMALS))
