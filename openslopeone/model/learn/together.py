"""What is bought together: the weights of the cart list. docs/shop-formulas.md has the formulas."""

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.constants import DECIMALS, Scoring
from openslopeone.model.learn.charges import CHARGE_SHARE, find_charges
from openslopeone.model.learn.fitting import MEASURED_PLACES, is_held_out, list_ndcg
from openslopeone.model.learn.holdout import scramble, user_keys
from openslopeone.model.learn.inner_products import Products
from openslopeone.model.learn.ridge import ridge_weights
from openslopeone.model.learn.steps import Steps
from openslopeone.model.learn.trends import measure_activity
from openslopeone.model.log import last_times
from openslopeone.model.ratings import Ratings
from openslopeone.model.score.lists import Rows, catalogue_of, plain_lists
from openslopeone.model.selection import largest_per_row
from openslopeone.model.weights import Together

ROWS = 100  # for each item, and as many candidates in its regression
SHRINKAGE, PENALTY = 10, 30
MOST_VOTES = 2**14
LARGE_BASKET = 100  # beyond this many items, a basket counts for less and less
FULL_REPEATS = 3  # a person's further orders of the same items share the votes of this many
LARGEST_BASKET = 2000  # a larger one is a stock list, and its pairs would take too long to count
HORIZON, LEAST_FADE = 0.2, 0.3  # a vote falls by a factor of e over this share of baskets
RISE_POWER = 0.1
COUNT_SHARES = 0.3, 0.1, 1.0, 5.0  # to choose from; the first is the default
FEWEST_CARTS, MOST_CARTS, CARTS_PER_BASKET, CART_SIZE = 100, 6000, 3, 3
MOST_ENTRIES = 2_000_000  # larger data is tuned on a sample of its baskets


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
    products = Products(
        baskets, Steps(baskets), lambda steps, *_: np.ones(len(steps)), np.ceil(votes).astype(int)
    )
    size = products.own + SHRINKAGE
    limits, no_chance = np.full(len(size), ROWS), np.zeros(len(size))
    ridge = products.closest(limits, np.sqrt(size), no_chance)
    ridge.data = ridge_weights(products, ridge, PENALTY * np.sqrt(size), memory).clip(min=0)
    shares = products.closest(limits, np.ones(len(size)), no_chance)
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
    """A cart of a few items from each basket, drawn by lot, and the rest of it."""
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
    rows, unfilled = (
        Rows.of(pairs.row, pairs.col, (pairs.data,), width),
        catalogue_of(np.zeros(width)),
    )
    catalogue = unfilled._replace(filler=unfilled.filler[:0])
    return list_ndcg(plain_lists(carts, rows, catalogue, limit=MEASURED_PLACES), rest)
