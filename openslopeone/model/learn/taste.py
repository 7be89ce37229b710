"""Which items the same people like, whatever the order. docs/neighbors.md has the formulas."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from openslopeone.model.arrays import Array
from openslopeone.model.constants import Scoring
from openslopeone.model.kernel import TaskRunner, TrainingResources, kernel, share
from openslopeone.model.learn.inner_products import GramMatrix
from openslopeone.model.learn.ridge import ridge_weights
from openslopeone.model.ratings import Ratings
from openslopeone.model.scale import Steps
from openslopeone.model.scorer import dislikes, shares
from openslopeone.model.selection import (
    arrays,
    empty_slots,
    fill_slots,
    largest_per_row,
    rows_from_slots,
)
from openslopeone.values import UNIT

USER_CENTERING = 0.75  # the share of a user's own generosity that learning discounts
CENTERING_DAMPING = 5
TYPICAL_LEVEL, LEAST_LEVEL = 32, 3  # in the one byte that holds a level
MOST_VOTES = 1024

SHRINKAGE = 10  # raters added to an item's size, so that one coincidence proves little
CHANCE = 0.7  # the share of what popularity alone explains that a candidate gets no credit for
FEWEST_CANDIDATES, CANDIDATES_PER_ROOT, MOST_CANDIDATES = 60, 6, 200
PENALTY = 30  # times the root of an item's size, as the noise in its products grows
HIT_DISCOUNT = 0.125  # the power of its size that an item's weights are divided by
TASTE_SHARE, RELATED_SHARE, NICHE_SHARE = 3 / 4, 1 / 3, 1 / 8  # of an item's rows
FEWEST_RELATED = 10  # however rare the item, its page is full
HIT_FAVOR = 0.07  # the power of its size that an item is multiplied by on a page
NICHE_RATIO = 12  # a hit's page ends with items this many times smaller, which few have seen
COSINE_IN_TASTE = 0.0005  # so that an item too rare to be anyone's candidate still gives a list
COSINE_IN_RELATED = 0.12  # the ridge weights alone find sequels, but little else that people want

FIRST_HOPS, SECOND_HOPS = 40, 50  # the links that an item keeps, after one hop and after two
DIRECT_SHARE = 0.5  # of a direct link, beside the paths of two hops
DEGREE_DAMPING = 0.05


class Taste(NamedTuple):
    """Two sparse matrices from the item that was rated to the item to recommend."""

    weights: csr_array
    related: csr_array


def learn_taste(
    ratings: Ratings, scoring: Scoring, rows: Array, resources: TrainingResources
) -> Taste:
    """The weights for lists by user and by item, for a model with at most `rows` for each item.

    This is EASE (Steck 2019) with each item regressed on its closest items, not on them all.
    """
    gram = _gram_matrix(ratings, scoring, resources.run_tasks)
    size = gram.own + SHRINKAGE
    limits = FEWEST_CANDIDATES + CANDIDATES_PER_ROOT * np.sqrt(gram.raters)
    limits = np.minimum(limits, np.minimum(2 * rows, MOST_CANDIDATES)).astype(int)
    chance = gram.with_all * math.sqrt(CHANCE / (gram.with_all.sum() or 1))
    closest = gram.closest(limits, np.sqrt(size), chance)

    def discount(power: float) -> Array:
        return np.asarray(size**-power, np.float32)

    def strongest(matrix: csr_array, share: float, fewest: int = 0) -> csr_array:
        return largest_per_row(matrix, (rows * share).astype(int).clip(min=fewest))

    counts = np.diff(closest.indptr)
    solved = ridge_weights(gram, closest, PENALTY * np.sqrt(size), resources.memory)
    solved *= np.repeat(discount(HIT_DISCOUNT), counts)
    weights = csr_array((solved, closest.indices, closest.indptr), shape=closest.shape).T.tocsr()
    del solved, gram

    closest.data *= np.repeat(discount(0.5), counts) * discount(0.5)[closest.indices]
    cosine = strongest(closest, RELATED_SHARE + NICHE_SHARE, FEWEST_RELATED)
    related = weights.maximum(0) + cosine * np.float32(COSINE_IN_RELATED)
    related.data *= discount(-HIT_FAVOR)[related.indices]
    page = strongest(related.copy(), RELATED_SHARE, FEWEST_RELATED)
    niche = related - page
    niche.data *= size[niche.indices] < np.repeat(size / NICHE_RATIO, np.diff(niche.indptr))
    # A query reads every row of each of the user's items, so the limit is on those.
    weights = strongest(weights, TASTE_SHARE) + cosine * np.float32(COSINE_IN_TASTE)
    return Taste(weights, page + strongest(niche, NICHE_SHARE))


def _gram_matrix(ratings: Ratings, scoring: Scoring, run_tasks: TaskRunner) -> GramMatrix:
    steps = Steps(ratings)
    lengths = np.diff(steps.matrix.indptr)
    generosity = (steps.user_totals - lengths * steps.mean) / (lengths + CENTERING_DAMPING)
    # Only stars are given more freely by some users than by others.
    centering = USER_CENTERING if scoring.dislike_share else 0
    discount = generosity * (centering * steps.size / (scoring.high - scoring.low))

    def level_of(rating: Array, users: Array, items: Array) -> Array:
        values = np.rint((steps.lowest + rating * steps.size) * UNIT)
        share = shares(values, scoring) - discount[users]
        level = TYPICAL_LEVEL * (scoring.level_base + scoring.level_slope * share)
        return np.where(dislikes(values, scoring), 0, level.clip(min=LEAST_LEVEL))

    # A user's pairs grow as the square of their ratings, but their list matters no more.
    votes = np.ceil(MOST_VOTES / np.sqrt(np.maximum(lengths, 1))).astype(np.int64)
    return GramMatrix(ratings, steps, level_of, votes, run_tasks)


def two_hop(links: csr_array, limits: Array) -> csr_array:
    """Row i holds the `limits[i]` items that the most paths of two to four links lead to.

    These neighbors of neighbors include pairs that no one user has put together yet.
    """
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
