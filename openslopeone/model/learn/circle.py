"""Neighbours of neighbours, which finds pairs that no one user has put together yet."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from openslopeone.model.arrays import Array
from openslopeone.model.kernel import kernel
from openslopeone.model.selection import (
    arrays,
    empty_slots,
    fill_slots,
    largest_per_row,
    rows_from_slots,
)
from openslopeone.model.spread import share

FIRST_HOPS, SECOND_HOPS = 40, 50  # the links that an item keeps, after one hop and after two
DIRECT_SHARE = 0.5  # of a direct link, beside the paths of two hops
DEGREE_DAMPING = 0.05


def circle(links: csr_array, limits: Array) -> csr_array:
    """Row i holds the `limits[i]` items that the most paths of two to four links lead to."""
    first_hops = np.minimum(limits, FIRST_HOPS)
    links = largest_per_row(links, first_hops)
    links = links.maximum(links.T)
    # Without this, every path would run through the items that are linked to everything.
    damping = diags_array((links.sum(axis=1) + DEGREE_DAMPING) ** -0.5, dtype=np.float32)
    links = largest_per_row((damping @ links @ damping).tocsr(), first_hops)
    stay = diags_array(np.full(len(limits), DIRECT_SHARE), dtype=np.float32)
    two_hops = _product(links, links + stay, np.minimum(limits, SECOND_HOPS))
    return _product(two_hops, two_hops, limits)


def _product(left: csr_array, right: csr_array, limits: Array) -> csr_array:
    """The largest `limits` of each row of left @ right, without the diagonal."""
    lengths = np.diff(left.indptr)
    out = empty_slots(limits * (lengths > 0))
    share(lambda rows: _multiply(arrays(left), arrays(right), rows.start, rows.stop, out), lengths)
    return rows_from_slots(*out)


@kernel
def _multiply(
    left: tuple[Array, Array, Array],
    right: tuple[Array, Array, Array],
    start: int,
    stop: int,
    out: tuple[Array, Array, Array],
) -> None:
    starts, columns, values = right
    sums, scores = np.zeros(len(starts)), np.empty(len(starts))
    touched = np.empty(len(starts), np.int32)
    for item in range(start, stop):
        count = np.int64(0)
        sums[item] = 1  # so that the item never looks new
        for at in range(left[0][item], left[0][item + 1]):
            middle, weight = left[1][at], np.float64(left[2][at])
            for k in range(np.uint64(starts[middle]), np.uint64(starts[middle + 1])):
                other = np.uint32(columns[k])
                touched[np.uint64(count)] = other
                count += sums[other] == 0
                sums[other] += weight * values[k]
        for k in range(count):
            other = np.uint32(touched[k])
            scores[k], sums[other] = sums[other], 0
        sums[item] = 0
        fill_slots(out, item, scores, touched, count)
