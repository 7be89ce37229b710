"""Setting the latest actions aside, to choose a mix on and to measure it."""

from typing import NamedTuple

import numpy as np
import polars as pl

from openslopeone.model.arrays import Array
from openslopeone.model.constants import Scoring
from openslopeone.model.learn.fitting import HELD_OUT_SHARE, is_held_out
from openslopeone.model.learn.steps import chunks
from openslopeone.model.learn.trends import least_liked
from openslopeone.model.ratings import Ratings

MOST_RATINGS = 4_000_000  # larger data is tuned on a sample of its users
MOST_ACTIONS, ACTIONS_PER_USER = 8000, 10
MOST_HISTORY = 4_000_000  # ratings in all the held-out actions' histories together


class HeldOut(NamedTuple):
    """The ratings before a cut in time, and some of the liked actions after it.

    Each action has an entry in `items`, and a row in `histories` with all that its user did before
    it. `half` divides the actions in two, keeping each user's together.
    """

    earlier: Ratings
    histories: Ratings
    items: Array
    half: Array


def hold_out(ratings: Ratings, scoring: Scoring, fewest: float) -> HeldOut | None:
    """Hold out the latest tenth, or return None if that leaves under `fewest` actions to go by."""
    keys = user_keys(ratings)
    every = ratings.by_user.nnz // MOST_RATINGS + 1
    if every > 1:
        ratings = ratings.where(np.repeat(keys % every == 0, np.diff(ratings.by_user.indptr)))
    matrix, clock = ratings.by_user, ratings.clock()
    # Where few ratings have a time, half of those are left to learn their order from.
    late = is_held_out(clock, min(HELD_OUT_SHARE, np.isfinite(clock).mean() / 2))
    users = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    first_time = np.full(matrix.shape[0], np.inf)
    np.minimum.at(first_time, users, clock)
    liked = matrix.data >= least_liked(ratings, scoring)
    actions = np.flatnonzero(late & liked & (clock > first_time[users]))

    # Every user gives one action before any gives a second, so heavy users do not choose the mix.
    lots = scramble(keys[users[actions]] + matrix.indices[actions].astype(np.uint64))
    order = np.lexsort((lots, users[actions]))
    actions, lots = actions[order], lots[order]
    turn = np.arange(len(actions)) - np.searchsorted(users[actions], users[actions])
    order = np.lexsort((lots, turn))
    actions = actions[order[turn[order] < ACTIONS_PER_USER]][:MOST_ACTIONS]
    actions = actions[np.diff(matrix.indptr)[users[actions]].cumsum() <= MOST_HISTORY]
    if len(actions) < fewest:
        return None

    starts, stops = matrix.indptr[users[actions]], matrix.indptr[users[actions] + 1]
    before = [
        start + np.flatnonzero(clock[start:stop] < time)
        for start, stop, time in zip(starts, stops, clock[actions], strict=True)
    ]
    edges = np.cumsum([0, *map(len, before)])
    histories = ratings.take(np.concatenate(before), edges, pl.Series(range(len(actions))))
    half = keys[users[actions]] >= 2**63
    return HeldOut(ratings.where(~late), histories, matrix.indices[actions], half)


def user_keys(ratings: Ratings) -> Array:
    """A random-looking number for each user, made from their rows and so the same in any order."""
    matrix = ratings.by_user
    keys = np.zeros(matrix.shape[0], np.uint64)
    for place, users, items in chunks(matrix):
        rows = scramble(items.astype(np.uint64)) + ratings.clock(place).view(np.uint64)
        np.add.at(keys, users, scramble(scramble(rows) + matrix.data[place].astype(np.uint64)))
    return keys


def scramble(numbers: Array) -> Array:
    """Hash 64-bit numbers, by multiplying by a large odd number and folding the high bits down."""
    for _ in range(2):
        numbers = (numbers + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        numbers ^= numbers >> np.uint64(32)
    return numbers
