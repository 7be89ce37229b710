"""How every learner and every evaluation holds data out, measures lists and fits weights."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.score.lists import Batch

HELD_OUT_SHARE = 0.1
MEASURED_PLACES = 10
STANDARD_ERRORS, FEWEST_PEOPLE = 2, 10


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
