"""The lists that the SQL serves, for many users or items at once.

A list runs by score and then by column, and is completed with filler. `allowed` (a mask) and
`boost` have an entry for each of the model's items. `users` has the model's items as its first
columns; any further columns are items that the model does not know.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from openslopeone.limits import DEFAULT_MAX_USER_RATINGS
from openslopeone.model.arrays import Array
from openslopeone.model.ratings import Ratings
from openslopeone.model.score.evidence import Scorer
from openslopeone.model.score.seeds import history_seeds, single_seeds
from openslopeone.model.score.shortlists import Batch, Fill, Index, Shortlists
from openslopeone.model.score.terms import classic_terms
from openslopeone.model.weights import ListModel
from openslopeone.options import Method

BATCH_PLACES = 2**18


def neighbor_lists(
    users: Ratings,
    model: ListModel,
    *,
    limit: int,
    allowed: Array | None = None,
    boost: Array | None = None,
    seen: csr_array | None = None,
) -> Iterator[Batch]:
    """The default list for each row of `users`.

    `seen` has the same shape, with an entry for each item to leave out. By default those are the
    items that the user rated.
    """
    seen = users.by_user if seen is None else seen
    pairs = model.neighbors
    weights = pairs.last, pairs.recent, pairs.lasting
    scorer = Scorer(pairs, weights, model.trends, users.by_user.shape[1], allowed, boost)
    for rows in _batches(seen, limit):
        yield scorer.lists(history_seeds(users, model.scoring, rows), seen[rows], limit, rows.start)


def item_lists(
    items: Array,
    catalogue: int,
    model: ListModel,
    *,
    limit: int,
    allowed: Array | None = None,
    boost: Array | None = None,
    exclude: csr_array | None = None,
) -> Iterator[Batch]:
    """The default list for each of `items`. Rows are positions in `items`.

    `exclude` has a row for each, with an entry for every other item to leave out.
    """
    pairs = model.neighbors
    trends = model.trends._replace(prior=np.zeros_like(model.trends.prior))
    scorer = Scorer(pairs, (pairs.related,) * 3, trends, catalogue, allowed, boost)
    queries = one_each(items, catalogue)
    seen = queries if exclude is None else queries + pattern(exclude)
    for rows in _batches(seen, limit):
        yield scorer.lists(single_seeds(items[rows]), seen[rows], limit, rows.start)


def popular_lists(
    users: csr_array, fill: Fill, *, limit: int, allowed: Array | None = None
) -> Iterator[Batch]:
    """The fill alone, less each user's own items."""
    for rows in _batches(users, limit):
        yield Shortlists(users[rows], limit, allowed).filled(fill, rows.start)


def classic_lists(
    method: Method,
    trained: Ratings,
    users: Ratings,
    fill: Fill,
    *,
    limit: int,
    allowed: Array | None = None,
    max_user_ratings: int = DEFAULT_MAX_USER_RATINGS,
) -> Iterator[Batch]:
    """Lists by unclipped Slope One estimate, from the pairs of `trained`.

    They come as one batch, because the pairs are summed once and never held whole. A user with
    more than `max_user_ratings` gets only the filler.
    """
    catalogue = users.by_user.shape[1]
    lists = Shortlists(users.by_user, limit, allowed)
    for layers in classic_terms(method, trained, users):
        indexed = [(ratings, Index.of(terms, catalogue)) for ratings, terms in layers]
        lists.add(indexed, average=True, max_ratings=max_user_ratings)
    yield lists.filled(fill)


def one_each(items: Array, catalogue: int) -> csr_array:
    """A row for each of `items`, holding only that item."""
    rows = np.arange(len(items) + 1, dtype=np.int32)
    entries = np.ones(len(items), np.int32), np.asarray(items, np.int32), rows
    return csr_array(entries, shape=(len(items), catalogue))


def pattern(matrix: csr_array) -> csr_array:
    """A one for every entry, stored zeros included."""
    ones = np.ones(matrix.nnz, np.int32)
    return csr_array((ones, matrix.indices, matrix.indptr), shape=matrix.shape)


def _batches(matrix: csr_array, limit: int) -> Iterator[slice]:
    size = max(1, BATCH_PLACES // max(1, min(limit, matrix.shape[1])))
    return (slice(start, start + size) for start in range(0, matrix.shape[0], size))
