"""How every learner and every evaluation holds data out, measures lists and fits weights."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.constants import ENOUGH_PURCHASES, Scoring, are_sales
from openslopeone.model.learn.trends import WHOLE, least_liked
from openslopeone.model.lists import Batch
from openslopeone.model.ratings import Ratings, chunks, is_first, merged, with_interest
from openslopeone.values import UNIT

MOST_RATINGS = 4_000_000  # larger data is tuned on a sample of its users
MOST_ACTIONS, ACTIONS_PER_USER = 8000, 30
FULL_ACTIONS = 10  # a user's further actions share the weight of this many
SHOP_HELD_OUT_SHARE = 0.25  # only purchases are foretold, and they are few among the views
ENOUGH_BOUGHT_SHARE = 0.05
STRETCHES = 100  # of the held-out time. What is hot is counted afresh for each, as by a refresh.
MOST_HISTORY = 4_000_000  # ratings in all the held-out actions' histories together

HELD_OUT_SHARE = 0.1
MEASURED_PLACES = 10
STANDARD_ERRORS, FEWEST_PEOPLE = 2, 10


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
    draws = sampling_keys(clock[actions], places[matrix.indices[actions]], places[lowest])
    order = np.lexsort((draws, users[actions]))
    actions, draws = actions[order], draws[order]
    turn = np.arange(len(actions)) - np.searchsorted(users[actions], users[actions])
    order = np.lexsort((keys[users[actions]], draws, turn))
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


def sampling_keys(times: Array, items: Array, lowest: Array, *, seed: int = 0) -> Array:
    """A random-looking number for each action, by which builds and evaluations draw one sample.

    `items` are places among the items that the log has. The `lowest` such place in the history of
    the action's user stands for that user, whose id the result must not depend on.
    """
    seconds = np.floor(times).astype(np.int64).view(np.uint64)
    draws = scramble(seconds + np.uint64(seed << 32)) + items.astype(np.uint64)
    return scramble(scramble(draws) + lowest.astype(np.uint64))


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


def is_held_out(clock: Array, share: float = HELD_OUT_SHARE, *, ties_stay: bool = False) -> Array:
    """A mask of about the latest `share` of the times. An unknown one, minus infinity, never is.

    The instant at the cut is held out whole, unless `ties_stay` or most of the rest would go too.
    """
    ordered, count = np.sort(clock), int(len(clock) * share)
    if not count:
        return np.zeros(len(clock), bool)
    cut = ordered[-count - ties_stay]
    stays = ties_stay or cut == -np.inf or cut == ordered[(len(clock) - count) * 5 // 9]
    late: Array = clock > cut if stays else clock >= cut
    return late


def gains(rows: Array, places: Array, wanted: Array, k: int = MEASURED_PLACES) -> Array:
    """The nDCG of each list, given the `rows` and `places`, from 0, where a wanted item was found.

    `wanted` counts each list's wanted items. A hit in place p is worth 1 / log2(p + 2), and a
    list's sum is divided by the most that k places could earn.
    """
    rows, places = rows[places < k], places[places < k]
    best = (1 / np.log2(np.arange(min(k, wanted.max(initial=0))) + 2)).cumsum()
    worth = 1 / np.log2(places + 2) / best[np.minimum(wanted[rows], k) - 1]
    return np.bincount(rows, worth, len(wanted))


def ndcg(rows: Array, places: Array, wanted: Array, k: int = MEASURED_PLACES) -> float:
    """The mean of the `gains` of the lists that have a wanted item."""
    return float(gains(rows, places, wanted, k).sum()) / max(1, int(np.count_nonzero(wanted)))


def list_ndcg(lists: Iterable[Batch], wanted: csr_array, k: int = MEASURED_PLACES) -> float:
    """The same for whole lists. `wanted` has an entry for each item that a row should find."""
    return ndcg(*hits(lists, wanted), np.diff(wanted.indptr), k)


def is_better(gaps: Array, people: Array) -> bool | None:
    """Whether the `gaps` between two ways' gains favour the first, or None if chance could do that.

    One person's lists count as one piece of evidence.
    """
    names, owners = np.unique(people, return_inverse=True)
    error = np.linalg.norm(np.bincount(owners, gaps - gaps.mean()))
    is_clear = len(names) >= FEWEST_PEOPLE and abs(gaps.sum()) > STANDARD_ERRORS * error
    return bool(gaps.sum() > 0) if is_clear else None


def hits(lists: Iterable[Batch], wanted: csr_array) -> tuple[Array, Array]:
    """The row and the place of each wanted item that was listed."""
    found = [np.empty((2, 0), int)]
    for batch in (batch for batch in lists if len(batch.row)):
        found.append(np.stack([batch.row, batch.place])[:, wanted[batch.row, batch.item] != 0])
    rows, places = np.concatenate(found, axis=1)
    return rows, places


def fit_softmax(
    features: Array,
    groups: Array,
    target: Array,
    default: Array,
    penalty: Array | float,
    guess: Array | None = None,
) -> Array:
    """The weights whose scores best pick the wanted rows of `features` out of each group.

    `groups` is sorted, and each group's `target` adds up to its weight. The loss grows with the
    groups and the L2 `penalty` on the distance from the `default` does not, so a few groups move
    the weights only a little. There is one optimum, so a `guess` changes only how soon it is found.
    """
    if not len(groups):
        return default
    from scipy.optimize import minimize  # slow to load, and small data never needs it

    edges = np.flatnonzero(np.diff(groups, prepend=groups[0] - 1, append=groups[-1] + 1))
    sizes, weights = np.diff(edges), np.add.reduceat(target, edges[:-1])
    wanted, penalties = target @ features, np.broadcast_to(penalty, default.shape)

    @lru_cache(maxsize=1)  # the loss and its curvature are asked for at the same point
    def chances(*at: float) -> tuple[Array, float]:
        scores = features @ at
        highest = np.maximum.reduceat(scores, edges[:-1])
        odds = np.exp(scores - highest.repeat(sizes))
        totals = np.add.reduceat(odds, edges[:-1])
        return odds * (weights / totals).repeat(sizes), weights @ (np.log(totals) + highest)

    def loss(at: Array) -> tuple[float, Array]:
        (chance, spread), shift = chances(*at), at - default
        value = spread - wanted @ at + penalties @ shift**2 / 2
        return value, chance @ features - wanted + penalties * shift

    def curvature(at: Array) -> Array:
        chance, _ = chances(*at)
        means = csr_array((chance, np.arange(len(chance)), edges)) @ features
        # Single precision is quicker, and an error here changes only the way to the optimum.
        rooted = np.multiply(features, np.sqrt(chance)[:, None], dtype=np.float32)
        found: Array = rooted.T @ rooted - (means.T / weights) @ means + np.diag(penalties)
        return found

    start, options = default if guess is None else guess, {"gtol": 1e-3, "initial_trust_radius": 9}
    best: Array = minimize(
        loss, start, jac=True, hess=curvature, method="trust-exact", options=options
    ).x
    return best
