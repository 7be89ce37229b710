"""The lists that the SQL serves, for many users or items at once, by compiling scorer.py.

`users` has the model's items as its first columns. Any further ones are items that it lacks.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numba.extending import register_jitable
from scipy.sparse import csr_array

from openslopeone.model import scorer
from openslopeone.model.arrays import Array, blocks
from openslopeone.model.constants import POPULAR, STRONG_ROWS, Scoring, source_of, trend_factor
from openslopeone.model.kernel import THREADS, in_threads, kernel
from openslopeone.model.pairs import most_pairs, pair_sums
from openslopeone.model.ratings import Ratings
from openslopeone.model.scorer import Catalogue, Priors, finish, own_scores, scored, seeds
from openslopeone.model.weights import ListModel, Neighbors
from openslopeone.options import Method

BATCH_PLACES, FEWEST_LISTS = 2**18, 100  # the most places in a batch, and lists worth a thread
RECENT_SHARE = 0.15  # about a seed's recent strength over its lasting one, ten positions back

BLOCK_PAIRS = 2**18


for _step in (scorer.shares, scorer.boosted, seeds, scored, source_of, finish):
    register_jitable(_step)


class Batch(NamedTuple):
    """Whole lists, by row and then best first. `source` is a place in the scorer's SOURCES."""

    row: Array
    item: Array
    score: Array
    source: Array

    @property
    def place(self) -> Array:
        """Each entry's place in its list, from 0."""
        return np.arange(len(self.row)) - np.searchsorted(self.row, self.row)


class Seeds(NamedTuple):
    """The items that lists are scored from. Those of list k are at starts[k]:starts[k + 1].

    `visit` has an entry for each list: the time of its user's latest action.
    """

    starts: Array
    item: Array
    strength: Array
    disliked: Array
    last_tier: Array
    own: Array
    value: Array
    interest: Array
    visit: Array

    @classmethod
    def of(cls, users: Ratings, scoring: Scoring, rows: slice = slice(None)) -> Self:
        matrix = users.by_user
        start, stop, _ = rows.indices(matrix.shape[0])
        edges = matrix.indptr[start : stop + 1].astype(np.int64)
        place = slice(edges[0], edges[-1])
        values, clock = matrix.data[place].astype(float), users.clock(place)
        constants, sums = Scoring(*map(float, scoring)), scorer.strength_sums(scoring)  # type: ignore[arg-type]
        edges, places, strength, disliked, last_tier, visit = _seeds(
            edges - edges[0], values, clock, constants, sums
        )
        values, own = values[places], np.zeros(len(places))
        counts = own + 1 if users.counts is None else users.counts[place][places]
        if scoring.has_open_items:
            own = own_scores(values, counts, strength, scoring)
        items = matrix.indices[place][places].astype(np.int64)
        counts = counts.astype(float)
        return cls(edges, items, strength, disliked, last_tier, own, values, counts, visit)

    @classmethod
    def plain(cls, given: csr_array) -> Self:
        """Each entry is a seed that counts once, through the last of the three weights."""
        strength = np.tile([0.0, 0.0, 1.0], (given.nnz, 1))
        nothing, never = np.zeros(given.nnz), np.full(given.shape[0], -np.inf)
        tier = nothing.astype(np.int8)
        return cls(*_wide(given), strength, nothing > 0, tier, nothing, nothing, nothing, never)


class Rows(NamedTuple):
    """Learned pairs by their first item, with a weight for each of a seed's three strengths."""

    starts: Array
    second: Array
    tier: Array
    last: Array
    recent: Array
    lasting: Array

    @classmethod
    def of(cls, first: Array, second: Array, weights: tuple[Array, ...], items: int) -> Self:
        columns = [np.require(column, float, ["C", "W"]) for column in weights]
        # Unsigned positions spare the compiled loop its check for negative indices.
        positions = starts(first, items).astype(np.uint64), second.astype(np.uint32)
        return cls(*positions, np.zeros(len(second), np.int8), *(columns * 3)[:3])


def catalogue_of(
    trend: Array, allowed: Array | None = None, boost: Array | None = None
) -> Catalogue:
    """For items with these trends, or other fallback scores. By default, all are allowed."""
    allowed = np.ones(len(trend), bool) if allowed is None else np.array(allowed, bool)
    boost = np.ones(len(trend)) if boost is None else np.array(boost, float)
    order = np.argsort(-scorer.boosted(trend, boost), kind="stable")
    return Catalogue(allowed, boost, np.array(trend, float), order[allowed[order]])


def hottest(trend: Array, count: int) -> Array:
    """The first items by trend, boosts aside, but none that has no trend at all."""
    order = np.argsort(-trend, kind="stable")[:count]
    return order[trend[order] > 0]


def find_tiers(rows: Neighbors) -> Array:
    """Each row's tier, by what it adds from an older seed, as those read only tier 0."""
    pull = np.abs(rows.lasting + RECENT_SHARE * rows.recent, dtype=np.float32)
    edges = np.flatnonzero(np.diff(rows.first, prepend=-1, append=-1))
    return _tiers(edges, pull, STRONG_ROWS)


def neighbor_lists(
    users: Ratings,
    model: ListModel,
    *,
    limit: int,
    allowed: Array | None = None,
    boost: Array | None = None,
    seen: csr_array | None = None,
    fallback: bool = True,
) -> Iterator[Batch]:
    """The default list for each row of `users`.

    `seen` has the same shape, with an entry for each item to leave out. By default those are the
    items that the user rated.
    """
    seen, (first, second, *weights, _) = users.by_user if seen is None else seen, model.neighbors
    tiers = find_tiers(model.neighbors) if model.tiers is None else model.tiers
    rows = Rows.of(first, second, tuple(weights), seen.shape[1])._replace(tier=tiers)
    catalogue = catalogue_of(model.trends.trend, allowed, boost)
    given = partial(Seeds.of, users, model.scoring)
    priors = _no_priors(seen.shape[1])._replace(new_weight=float(model.scoring.new_weight))
    priors.prior[: len(catalogue.trend)] = model.trends.prior
    priors.is_hot[hottest(model.trends.trend, int(model.scoring.hot_places))] = True
    if model.first_at is not None:
        priors.first_at[: len(model.first_at)] = model.first_at
    return _summed_lists(given, rows, priors, seen, catalogue, limit, fallback)


def plain_lists(
    given: csr_array,
    rows: Rows,
    catalogue: Catalogue,
    *,
    limit: int,
    exclude: csr_array | None = None,
) -> Iterator[Batch]:
    """For item pages and carts: each row of `given` has the items whose rows are summed.

    `exclude` has the same shape, with an entry for every other item to leave out.
    """
    seen = pattern(given if exclude is None else given + pattern(exclude))
    priors = _no_priors(seen.shape[1])
    return _summed_lists(
        lambda some: Seeds.plain(given[some]), rows, priors, seen, catalogue, limit
    )


def item_lists(
    items: Array,
    width: int,
    model: ListModel,
    *,
    limit: int,
    allowed: Array | None = None,
    boost: Array | None = None,
    exclude: csr_array | None = None,
) -> Iterator[Batch]:
    """The default list for each of `items`, which are columns among `width`."""
    pairs, catalogue = model.neighbors, catalogue_of(model.trends.trend, allowed, boost)
    related = pairs.related * trend_factor(model.trends.trend, model.scoring)[pairs.second]
    rows = Rows.of(pairs.first, pairs.second, (related,), width)
    return plain_lists(one_each(items, width), rows, catalogue, limit=limit, exclude=exclude)


def filled_lists(
    seen: csr_array, catalogue: Catalogue, limit: int, scores: csr_array | None = None
) -> Batch:
    """For each row, the items that have `scores` and then the fallback, less those `seen`."""
    scores = csr_array(seen.shape) if scores is None else scores
    out = _empty_lists(seen, limit)
    if limit:
        _filled(
            (*_wide(scores), scores.data.astype(float)), _wide(seen), seen.shape[1], catalogue, out
        )
    return _batch(*out)


def _no_priors(width: int) -> Priors:
    return Priors(np.zeros(width), np.full(width, np.nan), np.zeros(width, bool), 0.0)


def _summed_lists(
    seeds_of: Callable[[slice], Seeds],
    rows: Rows,
    priors: Priors,
    seen: csr_array,
    catalogue: Catalogue,
    limit: int,
    with_hot: bool = True,
) -> Iterator[Batch]:
    """A list for each row of `seen`, with each thread at work on a batch of its own."""

    def work(some: slice) -> Batch:
        theirs = seen[some]
        out = _empty_lists(theirs, limit)
        if limit:
            _summed(seeds_of(some), rows, priors, with_hot, _wide(theirs), catalogue, out)
        return _batch(*out, some.start)

    count, places = seen.shape[0], max(1, min(limit, seen.shape[1]))
    size = max(1, min(BATCH_PLACES // places, max(FEWEST_LISTS, count // (4 * THREADS))))
    return in_threads(work, (slice(start, start + size) for start in range(0, count, size)))


def one_each(items: Array, width: int) -> csr_array:
    """A row for each of `items`, holding only that item."""
    rows = np.arange(len(items) + 1, dtype=np.int32)
    entries = np.ones(len(items), np.int32), np.asarray(items, np.int32), rows
    return csr_array(entries, shape=(len(items), width))


def pattern(matrix: csr_array) -> csr_array:
    """A one for every entry, stored zeros included."""
    ones = np.ones(matrix.nnz, np.int32)
    return csr_array((ones, matrix.indices, matrix.indptr), shape=matrix.shape)


def _wide(matrix: csr_array) -> tuple[Array, Array]:
    """In 64 bits, so that a kernel is not compiled again for each width."""
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)


def _empty_lists(seen: csr_array, limit: int) -> tuple[Array, Array, Array]:
    """Items, scores and sources, as rows by places."""
    shape = seen.shape[0], min(limit, seen.shape[1])
    return np.full(shape, -1), np.zeros(shape), np.zeros(shape, np.int8)


def _batch(items: Array, scores: Array, sources: Array, first_row: int = 0) -> Batch:
    taken = (items >= 0).nonzero()
    return Batch(taken[0] + first_row, items[taken], scores[taken], sources[taken])


@kernel
def _tiers(edges: Array, pull: Array, strong_rows: int) -> Array:
    tiers = np.zeros(len(pull), np.int8)
    for item in range(len(edges) - 1):
        start, stop = edges[item], edges[item + 1]
        for row in range(start, stop):
            place = 0  # counting is quicker than sorting so few
            for other in range(start, row):
                place += pull[other] >= pull[row]
            for other in range(row + 1, stop):
                place += pull[other] > pull[row]
            tiers[row] = place >= strong_rows
    return tiers


@kernel
def _seeds(
    edges: Array, values: Array, clock: Array, scoring: Scoring, sums: Array
) -> tuple[Array, Array, Array, Array, Array, Array]:
    ends, places = np.zeros(len(edges), np.int64), np.empty(len(values), np.int64)
    strength, disliked = np.empty((len(values), 3)), np.empty(len(values), np.bool_)
    end, visit, last_tier = 0, np.full(len(edges) - 1, -np.inf), np.empty(len(values), np.int8)
    for row in range(len(edges) - 1):
        start, stop = edges[row], edges[row + 1]
        own, strengths, dislikes, tiers = seeds(
            values[start:stop], clock[start:stop], scoring, sums
        )
        for k in range(len(own)):
            places[end], disliked[end], last_tier[end] = start + own[k], dislikes[k], tiers[k]
            for column in range(3):
                strength[end, column] = strengths[k, column]
            end += 1
        ends[row + 1] = end
        if stop > start:
            visit[row] = clock[start:stop].max()
    return ends, places[:end], strength[:end], disliked[:end], last_tier[:end], visit


@kernel
def _summed(
    given: Seeds,
    rows: Rows,
    priors: Priors,
    with_hot: bool,
    seen: tuple[Array, Array],
    catalogue: Catalogue,
    out: tuple[Array, Array, Array],
) -> None:
    width = len(rows.starts) - 1
    sums, marks = np.zeros(width), np.zeros(width, np.int8)
    reached, demoted = np.empty(width + 1, np.int64), np.empty(width, np.int64)
    # Each holds the last list that met the item, so none needs clearing between lists.
    reached_by, demoted_by, opened_by = np.full((3, width), -1)
    is_hot, hot = priors.is_hot, priors.is_hot.nonzero()[0]
    for row in range(len(given.starts) - 1):
        count = against = 0
        for item in hot if given.starts[row] < given.starts[row + 1] else hot[:0]:
            reached[count], reached_by[item] = item, row
            count += 1
        for seed in range(given.starts[row], given.starts[row + 1]):
            by_last, by_recent, by_lasting = given.strength[seed]
            first, is_dislike = given.item[seed], given.disliked[seed]
            if given.own[seed] and first < len(catalogue.allowed):
                reached[count] = first
                count += reached_by[first] != row
                reached_by[first] = opened_by[first] = row
                sums[first] += given.own[seed]
            for k in range(rows.starts[first], rows.starts[first + 1]):
                if rows.tier[k] > given.last_tier[seed]:
                    continue
                item = rows.second[k]
                term = (
                    by_last * rows.last[k]
                    + by_recent * rows.recent[k]
                    + by_lasting * rows.lasting[k]
                )
                if is_dislike:  # it only ever counts against
                    if term >= 0:
                        continue
                    if demoted_by[item] != row:
                        demoted_by[item], demoted[against] = row, item
                        against += 1
                reached[count] = item
                count += reached_by[item] != row
                reached_by[item] = row
                sums[item] += term
        items, scores = scored(
            reached[:count], sums[reached[:count]], priors, given.visit[row], with_hot
        )
        _finish_into(out, row, items, scores, demoted[:against], seen, catalogue, marks)
        for place, item in enumerate(out[0][row]):
            if out[2][row, place] != POPULAR:
                out[2][row, place] = source_of(
                    sums[item], priors.prior[item], is_hot[item], opened_by[item] == row
                )
        sums[reached[:count]] = 0


@kernel
def _filled(
    scores: tuple[Array, Array, Array],
    seen: tuple[Array, Array],
    width: int,
    catalogue: Catalogue,
    out: tuple[Array, Array, Array],
) -> None:
    marks, (edges, items, values) = np.zeros(width, np.int8), scores
    for row in range(len(edges) - 1):
        start, stop = edges[row], edges[row + 1]
        _finish_into(
            out, row, items[start:stop], values[start:stop], items[:0], seen, catalogue, marks
        )


@kernel
def _finish_into(
    out: tuple[Array, Array, Array],
    row: int,
    items: Array,
    scores: Array,
    demoted: Array,
    seen: tuple[Array, Array],
    catalogue: Catalogue,
    marks: Array,
) -> None:
    left_out, size = seen[1][seen[0][row] : seen[0][row + 1]], out[0].shape[1]
    items, scores, count = finish(items, scores, demoted, left_out, catalogue, marks, size)
    for place in range(min(size, len(items))):
        out[0][row, place], out[1][row, place] = items[place], scores[place]
    out[2][row, count:] = POPULAR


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
