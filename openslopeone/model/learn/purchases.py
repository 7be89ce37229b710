"""What is bought together, and what is bought again. docs/shop-formulas.md has the formulas."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.constants import DECIMALS, RepeatScoring, Scoring
from openslopeone.model.learn.holdout import (
    MEASURED_PLACES,
    fit_softmax,
    is_held_out,
    list_ndcg,
    scramble,
    user_keys,
)
from openslopeone.model.learn.inner_products import GramMatrix
from openslopeone.model.learn.ridge import ridge_weights
from openslopeone.model.learn.trends import measure_activity
from openslopeone.model.lists import Rows, catalogue_of, plain_lists
from openslopeone.model.ratings import Ratings, last_times
from openslopeone.model.scale import Steps
from openslopeone.model.scorer import ages, repeat_terms
from openslopeone.model.selection import largest_per_row
from openslopeone.model.weights import Neighbors, Repeats, Together
from openslopeone.values import UNIT

CHARGE_SHARE = 0.05  # of its weights, that a charge keeps
FEWEST_BASKETS, LEAST_SHARE = 50, 0.005  # an item in fewer baskets is never called a charge
MOST_SHARE = 0.6  # an item in more of the baskets always is
LEAST_CONTRAST = 0.2  # with less, baskets are too alike in size to tell the two kinds apart
MOST_LEAN = 0.3  # where a charge leans 0 toward large baskets, and a typical product 1
MOST_PARTNER = 0.3  # no item is in this much more of a charge's baskets than of all baskets
STANDARD_ERRORS = 2
ALWAYS, MANY_LINES = 0.98, 10  # nearly always one, in orders of this many lines, is a charge too

ROWS = 100  # for each item, and as many candidates in its regression
SHRINKAGE, PAIR_PENALTY = 10, 30
MOST_VOTES = 2**14
LARGE_BASKET = 100  # beyond this many items, a basket counts for less and less
FULL_REPEATS = 3  # a person's further orders of the same items share the votes of this many
LARGEST_BASKET = 2000  # a larger one is a stock list, and its pairs would take too long to count
HORIZON, LEAST_FADE = 0.2, 0.3  # a vote falls by a factor of e over this share of baskets
RISE_POWER = 0.1
COUNT_SHARES = 0.3, 0.1, 1.0, 5.0  # to choose from; the first is the default
FEWEST_CARTS, MOST_CARTS, CARTS_PER_BASKET, CART_SIZE = 100, 6000, 3, 3
MOST_ENTRIES = 2_000_000  # larger data is tuned on a sample of its baskets

INTERVAL_DAMPING, RATE_DAMPING = 5, 10  # purchases' worth of "like any other item"
# The fast and slow counts fade by a factor of e over these shares of the span.
HORIZONS = 0.02, 0.15
# The powers of an item's lifetime, fast and slow counts and of its repeat rate, before tuning.
ITEM_POWERS = 0.0, 0.2, 0.0, 0.4
LARGEST_POWER = 3.0
POWER_PENALTY = 10.0  # on the squared distance from the default powers
MOST_PAIRS = 500_000  # more are tuned on a sample of the users
POWER_DECIMALS = 2  # so that the last bits, which differ between BLAS libraries, change nothing


def find_charges(baskets: Ratings) -> Array:
    """A mask of the items that behave like charges.

    A large basket has more chances to hold any product, even a staple. A charge is added once to
    an order, so the baskets that hold it are no larger than the rest. One that comes only with
    large orders shows by its quantity of one, in a shop whose products mostly sell in numbers.
    """
    matrix = baskets.by_user
    lengths = np.diff(matrix.indptr)
    held = csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), shape=matrix.shape).T
    # A basket of one item says nothing of what else comes with it.
    shared = lengths > 1
    counts, total = held @ shared, np.count_nonzero(lengths)
    common: Array = counts >= max(FEWEST_BASKETS, LEAST_SHARE * total)
    if not common.any():
        return common
    whole, rest = np.log(lengths.clip(min=1)), np.log((lengths - 1).clip(min=1))
    as_charge = (whole.sum() - held @ (whole - rest)) / total
    contrast = np.average(rest, weights=lengths * shared) - as_charge
    counts = counts.clip(min=1)
    lean = held @ rest / counts - as_charge + STANDARD_ERRORS * rest[shared].std() / np.sqrt(counts)
    flat = (contrast > LEAST_CONTRAST) & (lean < MOST_LEAN * contrast)
    everywhere = held.sum(axis=1) / total
    # Two products that are often bought as a pair, and alone, have small baskets too.
    for item in np.flatnonzero(common & flat):
        own = held.T @ (np.arange(len(flat)) == item)
        beyond_chance = held @ own / own.sum() - everywhere
        flat[item] = np.delete(beyond_chance, item).max() < MOST_PARTNER
    singles = np.bincount(matrix.indices[matrix.data == UNIT], minlength=len(counts))
    singly = singles / baskets.raters.clip(min=1)
    is_wholesale = np.median(singly[common]) < 0.5
    once = is_wholesale & (singly >= ALWAYS) & (held @ rest / counts >= np.log(MANY_LINES))
    charges: Array = common & (flat | once | (counts > MOST_SHARE * total))
    return charges


def hold_back_charges(rows: Neighbors, charges: Array) -> Neighbors:
    """The rows in which no charge is a reason for a personal list, and none leads any list."""
    if not charges.any():
        return rows
    share, is_reason = np.where(charges, CHARGE_SHARE, 1.0)[rows.second], ~charges[rows.first]
    weights = [
        rows.last * is_reason,
        rows.recent * is_reason,
        rows.lasting * is_reason,
        rows.related,
    ]
    weights = [(column * share).round(DECIMALS) for column in weights]
    kept = np.any(weights, axis=0)
    return Neighbors(*(column[kept] for column in (rows.first, rows.second, *weights)))


def learn_together(baskets: Ratings, *, memory: int = 512 * 2**20) -> Together:
    """Learn from rows that are baskets. Neither `memory` nor their order changes the result."""
    lengths = np.diff(baskets.by_user.indptr)
    factor = np.where(find_charges(baskets), CHARGE_SHARE, 1.0)
    baskets = baskets.rows(np.flatnonzero((lengths > 1) & (lengths <= LARGEST_BASKET)))
    if not baskets.by_user.nnz:
        return Together(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
    count_share = _choose(baskets, factor, memory)
    weights = _mix(_parts(baskets, factor, memory), count_share)
    weights.data = weights.data.astype(np.float64).round(DECIMALS)
    weights.eliminate_zeros()
    weights.sort_indices()
    rows = weights.tocoo()
    return Together(rows.row, rows.col, rows.data)


def _parts(baskets: Ratings, factor: Array, memory: int) -> tuple[csr_array, csr_array]:
    """The ridge weights, which find what belongs with an item, and the plain conditional shares."""
    lengths, times = np.diff(baskets.by_user.indptr), last_times(baskets)
    votes = MOST_VOTES / np.sqrt(lengths) * np.minimum(1, LARGE_BASKET / lengths) ** 2
    if baskets.counts is not None:
        repeats = np.add.reduceat(baskets.counts, baskets.by_user.indptr[:-1]) / lengths
        votes *= np.minimum(1, FULL_REPEATS / repeats)
    later = 1 - np.searchsorted(np.sort(times), times, "right") / len(times)
    votes *= LEAST_FADE + np.exp(-later / HORIZON)
    gram = GramMatrix(
        baskets, Steps(baskets), lambda steps, *_: np.ones(len(steps)), np.ceil(votes).astype(int)
    )
    size = gram.own + SHRINKAGE
    limits, no_chance = np.full(len(size), ROWS), np.zeros(len(size))
    ridge = gram.closest(limits, np.sqrt(size), no_chance)
    ridge.data = ridge_weights(gram, ridge, PAIR_PENALTY * np.sqrt(size), memory).clip(min=0)
    shares = gram.closest(limits, np.ones(len(size)), no_chance)
    shares.data /= np.repeat(size, np.diff(shares.indptr))
    lifetime, fast, _ = measure_activity(baskets, Scoring(ordered=1)).logs.T
    rise = np.exp(RISE_POWER * (fast - lifetime)) if times.min() < times.max() else 1
    parts = ridge.T.tocsr(), shares
    for part in parts:
        part.data *= (factor * rise)[part.indices] * np.repeat(factor, np.diff(part.indptr))
    return parts


def _mix(parts: tuple[csr_array, csr_array], count_share: float) -> csr_array:
    return largest_per_row((parts[0] + parts[1] * count_share) / (1 + count_share), ROWS)


def _choose(baskets: Ratings, factor: Array, memory: int) -> float:
    """The share of plain counts that best completes the latest baskets."""
    keys, times = user_keys(baskets), last_times(baskets)
    sampled = keys % np.uint64(baskets.by_user.nnz // MOST_ENTRIES + 1) == 0
    order = np.lexsort((keys, times))
    order = order[sampled[order]]
    # Their order stands in for the times, so that baskets without any can be held out too.
    cut = len(order) - min(int(is_held_out(np.arange(len(order))).sum()), MOST_CARTS)
    if len(order) - cut < FEWEST_CARTS:
        return COUNT_SHARES[0]
    late = np.tile(order[cut:], CARTS_PER_BASKET)[:MOST_CARTS]
    carts, rest = split_baskets(baskets.by_user[late])
    earlier = baskets.rows(np.sort(order[:cut]))
    parts = _parts(earlier, factor, memory)
    return max(COUNT_SHARES, key=lambda share: _quality(_mix(parts, share), carts, rest))


def split_baskets(baskets: csr_array, size: int = CART_SIZE) -> tuple[csr_array, csr_array]:
    """A cart of a few items from each basket, chosen at random, and the rest of it."""
    lengths = np.diff(baskets.indptr)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    order = np.lexsort((scramble(np.arange(baskets.nnz, dtype=np.uint64)), rows))
    in_cart = order - baskets.indptr[rows] < np.minimum(size, lengths // 2)[rows]
    carts, rest = (
        csr_array((np.ones(side.sum()), (rows[side], baskets.indices[side])), shape=baskets.shape)
        for side in (in_cart, ~in_cart)
    )
    return carts, rest


def _quality(weights: csr_array, carts: csr_array, rest: csr_array) -> float:
    """The nDCG of the carts' lists."""
    pairs, width = weights.tocoo(), weights.shape[1]
    rows = Rows.of(pairs.row, pairs.col, (pairs.data,), width)
    unfilled = catalogue_of(np.zeros(width))
    catalogue = unfilled._replace(fallback=unfilled.fallback[:0])
    return list_ndcg(plain_lists(carts, rows, catalogue, limit=MEASURED_PLACES), rest)


class Purchases(NamedTuple):
    """Sorted by user, item and time. A purchase with no time has minus infinity."""

    users: Array
    items: Array
    times: Array

    def where(self, keep: Array) -> "Purchases":
        return Purchases(*(column[keep] for column in self))

    def repeated(self) -> Array:
        """A mask of the purchases that are not a user's first of their item."""
        same = np.zeros(len(self.users), bool)
        same[1:] = (self.users[1:] == self.users[:-1]) & (self.items[1:] == self.items[:-1])
        return same


def learn_repeats(
    users: Array, items: Array, times: Array, catalogue: int, charges: Array | None = None
) -> Repeats:
    """Learn from every purchase by a known user, in any order. A missing time is NaN.

    Timed purchases of one item by one user at one instant count once. `charges` is a mask of the
    items that should not lead a list.
    """
    clock = np.fmax(times, -np.inf)
    bought = Purchases(users, items, clock).where(np.lexsort((clock, items, users)))
    again = bought.repeated() & (bought.times == np.roll(bought.times, 1))
    bought = bought.where(~again | np.isinf(bought.times))
    powers = _fit(bought, catalogue).round(POWER_DECIMALS)
    logs, interval, scoring = _describe(bought, catalogue)
    factor = np.exp((logs * powers[3:]).sum(axis=1))
    if charges is not None:
        factor[charges] *= CHARGE_SHARE
    count_power, recency_power, wait = powers[:3].tolist()
    scoring = scoring._replace(count_power=count_power, recency_power=recency_power, wait=wait)
    return Repeats(factor.round(DECIMALS).clip(min=10.0**-DECIMALS), interval.round(), scoring)


def recent_end(times: Array) -> float:
    """The latest time, leaving out a few that lie far beyond the others. 0 if there is none."""
    times = times[np.isfinite(times)]
    if not len(times):
        return 0.0
    middle, late = np.quantile(times, [0.5, 0.99], method="lower")
    return float(times[times <= late + (late - middle) / 2].max())


def _describe(bought: Purchases, catalogue: int) -> tuple[Array, Array, RepeatScoring]:
    """The logarithms of the terms of each item's factor, its interval, and the time constants."""
    items, times, repeated = bought.items, bought.times, bought.repeated()
    timed = np.isfinite(times)

    def per_item(keep: Array | slice, weights: Array | None = None) -> Array:
        return np.bincount(items[keep], weights, catalogue)

    follows = np.flatnonzero(repeated & np.roll(timed, 1))
    gaps = (times[follows] - times[follows - 1]).clip(min=1)
    scoring = RepeatScoring(data_end=recent_end(times))
    span = scoring.data_end - float(np.quantile(times[timed], 0.01)) if timed.any() else 0
    if len(gaps):
        gap = float(np.median(gaps))
        scoring = scoring._replace(
            gap=gap, untimed_age=scoring.data_end - float(times[timed].min()) + gap
        )
    longer = per_item(follows, np.log(gaps / scoring.gap)) / (per_item(follows) + INTERVAL_DAMPING)

    counts, age = per_item(slice(None)), ages(times[timed], scoring)
    faded = [per_item(timed, np.exp(-age / max(span * share, 1))) for share in HORIZONS]
    usual_rate = (repeated.sum() + 1) / (len(items) + 1)
    rate = (per_item(repeated) / usual_rate + RATE_DAMPING) / (counts + RATE_DAMPING)
    logs = np.column_stack([*np.log1p([counts, *faded]), np.log(rate)])
    return logs, scoring.gap * np.exp(longer), scoring


def _examples(bought: Purchases, catalogue: int) -> tuple[Array, Array, Array]:
    """An entry for each item that a user had bought before the latest tenth of the purchases.

    It holds the user, the logarithms of the terms of the score, and whether the item was in the
    user's next order.
    """
    late = is_held_out(bought.times, ties_stay=True)
    earlier = bought.where(~late)
    logs, interval, scoring = _describe(earlier, catalogue)
    owners = np.cumsum(np.r_[0, bought.users[1:] != bought.users[:-1]])
    next_order = np.full(owners[-1] + 1, np.inf)
    np.minimum.at(next_order, owners[late], bought.times[late])
    # The purchase that follows the last earlier one of a pair is that pair's first late one.
    won = np.roll(bought.repeated() & (bought.times == next_order[owners]), -1)[~late]

    is_first = ~earlier.repeated()
    ends = np.r_[np.flatnonzero(is_first)[1:], len(won)] - 1
    items, ones = earlier.items[ends], np.ones(len(won))
    own = repeat_terms(is_first.cumsum() - 1, ones, earlier.times, interval[items], scoring)
    terms = np.column_stack([own, logs[items]])
    return owners[~late][ends], terms, won[ends]


def _fit(bought: Purchases, catalogue: int) -> Array:
    """The powers that best pick each user's next order from the items that they had before."""
    default = np.array([*RepeatScoring().powers, *ITEM_POWERS])
    if not len(bought.times):
        return default
    users, terms, won = _examples(bought, catalogue)
    keep = np.bincount(users, won)[users] > 0
    keep &= users % (keep.sum() // MOST_PAIRS + 1) == 0
    users, terms, won = users[keep], terms[keep], won[keep]
    target = won / np.bincount(users, won)[users]
    return fit_softmax(terms, users, target, default, POWER_PENALTY).clip(
        -LARGEST_POWER, LARGEST_POWER
    )
