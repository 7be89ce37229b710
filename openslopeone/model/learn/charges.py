"""Telling charges, such as postage, from products. docs/shop-formulas.md has the formulas."""

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.constants import DECIMALS
from openslopeone.model.ratings import Ratings
from openslopeone.model.weights import Neighbors
from openslopeone.values import UNIT

CHARGE_SHARE = 0.05  # of its weights, that a charge keeps
FEWEST_BASKETS, LEAST_SHARE = 50, 0.005  # an item in fewer baskets is never called a charge
MOST_SHARE = 0.6  # an item in more of the baskets always is
LEAST_CONTRAST = 0.2  # with less, baskets are too alike in size to tell the two kinds apart
MOST_LEAN = 0.3  # where a charge leans 0 toward large baskets, and a typical product 1
MOST_PARTNER = 0.3  # no item is in this much more of a charge's baskets than of all baskets
STANDARD_ERRORS = 2
ALWAYS, MANY_LINES = 0.98, 10  # nearly always one, in orders of this many lines, is a charge too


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
