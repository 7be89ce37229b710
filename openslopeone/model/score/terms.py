"""The one shape that every method's score has: a sum of slope * rating + intercept over pairs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.pairs import blocks, most_pairs, pair_sums
from openslopeone.model.ratings import Ratings
from openslopeone.options import Method

BLOCK_PAIRS = 2**18


class Terms(NamedTuple):
    """A rating r of `source` adds `slope * r + intercept` to `target`, in ten-thousandths."""

    source: Array
    target: Array
    slope: Array
    intercept: Array


def classic_terms(
    method: Method, trained: Ratings, users: Ratings
) -> Iterator[list[tuple[csr_array, Terms]]]:
    """For a block of targets at a time, the ratings to apply and their terms, in target order.

    A Slope One estimate (Lemire and Maclachlan 2005) is the sum of the terms over the sum of
    their slopes. Bi-polar has two more layers, whose joint estimate wins wherever there is one.
    """
    layers = [(users, trained)]
    if method == "bipolar":
        layers += [(users.side(liked), trained.side(liked)) for liked in (True, False)]
    # Each block costs a pass over the ratings, so a smaller one would be mostly overhead.
    for block in blocks(most_pairs(trained), max(BLOCK_PAIRS, users.by_user.nnz)):
        yield [(own.by_user, _terms(method, theirs, block)) for own, theirs in layers]


def _terms(method: Method, ratings: Ratings, block: range) -> Terms:
    target, source, times, total = pair_sums(ratings, block)
    if method == "basic":
        return Terms(source, target, np.ones(len(times)), total / times)
    return Terms(source, target, times.astype(float), total.astype(float))


def starts(keys: Array, count: int) -> Array:
    """Where each key from 0 to `count` begins once `keys` is sorted."""
    return np.concatenate([[0], np.bincount(keys, minlength=count).cumsum()])
