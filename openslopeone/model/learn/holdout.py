"""Setting the latest actions aside, to choose a mix on and to measure it."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.constants import ENOUGH_PURCHASES, Scoring, are_sales
from openslopeone.model.learn.fitting import HELD_OUT_SHARE, is_held_out
from openslopeone.model.learn.steps import chunks
from openslopeone.model.learn.trends import WHOLE, least_liked
from openslopeone.model.log import is_first, merged, with_interest
from openslopeone.model.ratings import Ratings
from openslopeone.values import UNIT

MOST_RATINGS = 4_000_000  # larger data is tuned on a sample of its users
MOST_ACTIONS, ACTIONS_PER_USER = 8000, 30
FULL_ACTIONS = 10  # a user's further actions share the weight of this many
SHOP_HELD_OUT_SHARE = 0.25  # only purchases are foretold, and they are few among the views
ENOUGH_BOUGHT_SHARE = 0.05
STRETCHES = 100  # of the held-out time. What is hot is counted afresh for each, as by a refresh.
MOST_HISTORY = 4_000_000  # ratings in all the held-out actions' histories together


class HeldOut(NamedTuple):
    """The log before a cut in time, and some of the actions after it that a list should foretell.

    Each action has `items`, `weights`, its user's number in `people`, a row in `histories` with all
    that they did before it, and a `stretch`. `half` divides the actions in two, keeping each user's
    together. `starts` has the first time of each stretch, and `chosen` has a row for each with the
    votes cast in it.
    """

    log: Ratings
    earlier: Ratings
    histories: Ratings
    items: Array
    weights: Array
    people: Array
    half: Array
    stretch: Array
    starts: Array
    chosen: csr_array


def sells(strengths: Array) -> bool:
    return are_sales(int(np.count_nonzero(strengths == UNIT)), len(strengths))


def foretells_purchases(strengths: Array) -> bool:
    """Whether events have both mere interest and enough purchases to judge the lists by those."""
    bought = int(np.count_nonzero(strengths == UNIT))
    has_interest = bool(((strengths > 0) & (strengths < UNIT)).any())
    return has_interest and bought >= min(ENOUGH_PURCHASES, ENOUGH_BOUGHT_SHARE * len(strengths))


def refresh_times(times: Array) -> Array:
    """The first time of each stretch of the held-out `times`."""
    return np.unique(np.sort(times)[:: len(times) // STRETCHES + 1])


def hold_out(log: Ratings, scoring: Scoring, fewest: float) -> HeldOut | None:
    """Hold out the latest actions, or return None if they are under `fewest`."""
    share = SHOP_HELD_OUT_SHARE if scoring.has_open_items else HELD_OUT_SHARE
    keys, places = user_keys(log), (log.raters > 0).cumsum() - 1
    every = log.by_user.nnz // MOST_RATINGS + 1
    if every > 1:
        log = log.where(np.repeat(keys % every == 0, np.diff(log.by_user.indptr)))
    matrix, clock = log.by_user, log.clock()
    # Where few ratings have a time, half of those are left to learn their order from.
    late = is_held_out(clock, min(share, np.isfinite(clock).mean() * max(share, 0.5)))
    users = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    first_time = np.full(matrix.shape[0], np.inf)
    np.minimum.at(first_time, users, clock)
    wanted = np.flatnonzero(
        matrix.data >= (UNIT if scoring.has_open_items else least_liked(log, scoring))
    )
    wanted = wanted[is_first(log.take(wanted, wanted.searchsorted(matrix.indptr), log.user_ids))]
    wanted = wanted[late[wanted]]
    actions = wanted[clock[wanted] > first_time[users[wanted]]]

    # Every user gives one action before any gives a second, so heavy users do not choose the mix.
    lowest = matrix.indices[matrix.indptr[users[actions]]]
    lots = draw_lots(clock[actions], places[matrix.indices[actions]], places[lowest])
    order = np.lexsort((lots, users[actions]))
    actions, lots = actions[order], lots[order]
    turn = np.arange(len(actions)) - np.searchsorted(users[actions], users[actions])
    order = np.lexsort((keys[users[actions]], lots, turn))
    actions = actions[order[turn[order] < ACTIONS_PER_USER]][:MOST_ACTIONS]
    actions = actions[np.diff(matrix.indptr)[users[actions]].cumsum() <= MOST_HISTORY]
    if len(actions) < fewest:
        return None

    starts = refresh_times(clock[late])
    stretch = np.searchsorted(starts, clock, "right") - 1
    edges = zip(
        matrix.indptr[users[actions]],
        matrix.indptr[users[actions] + 1],
        clock[actions],
        strict=True,
    )
    before = [start + np.flatnonzero(clock[start:stop] < time) for start, stop, time in edges]
    histories = log.take(
        np.concatenate(before), np.cumsum([0, *map(len, before)]), pl.Series(range(len(actions)))
    )
    votes = _shares(users[wanted])
    chosen = csr_array(
        (votes, (stretch[wanted], matrix.indices[wanted])), shape=(len(starts), matrix.shape[1])
    )
    half = keys[users[actions]] >= 2**63
    people = users[actions]
    given = matrix.indices[actions], _shares(people), people, half, stretch[actions], starts, chosen
    return HeldOut(
        log,
        merged(log.where(~late)),
        (with_interest if scoring.has_open_items else merged)(histories),
        *given,
    )


def _shares(users: Array) -> Array:
    """What each action counts for, in multiples of 1 / WHOLE, whose sums are exact in any order."""
    shares: Array = np.rint(WHOLE * (FULL_ACTIONS / np.bincount(users)[users]).clip(max=1)) / WHOLE
    return shares


def draw_lots(times: Array, items: Array, lowest: Array, *, seed: int = 0) -> Array:
    """A random-looking number for each action, by which builds and evaluations draw one sample.

    `items` are places among the items that the log has. The `lowest` such place in the history of
    the action's user stands for that user, whose id the result must not depend on.
    """
    seconds = np.floor(times).astype(np.int64).view(np.uint64)
    lots = scramble(seconds + np.uint64(seed << 32)) + items.astype(np.uint64)
    return scramble(scramble(lots) + lowest.astype(np.uint64))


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
