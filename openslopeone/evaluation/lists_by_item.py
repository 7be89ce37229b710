"""Lists by one item that a user liked, scored against what else they went on to like."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from openslopeone.evaluation.methods import Answers
from openslopeone.evaluation.trial import Trial
from openslopeone.model.arrays import Array
from openslopeone.model.pairs import blocks, most_pairs
from openslopeone.model.score import lists
from openslopeone.model.score.shortlists import Batch, Index, Shortlists
from openslopeone.model.score.terms import Terms
from openslopeone.values import UNIT

COSINE = "cosine item-kNN"
ITEM_METHODS = ("neighbors", "popular", COSINE)
MOST_QUERIES = 10_000
COSINES_AT_ONCE = 2**21


class Queries(NamedTuple):
    """For each history with a like: one liked item, the items to leave out, and what to find."""

    items: Array
    seen: csr_array
    relevant: csr_array


def choose_queries(trial: Trial) -> Queries:
    """For a seeded sample of the histories, the latest like before an action, or else any like."""
    users, chance = trial.users.by_user, np.random.default_rng(trial.options["seed"])
    liked = np.flatnonzero(users.data >= trial.relevance.threshold)
    edges = np.searchsorted(liked, users.indptr)
    rows = np.flatnonzero(np.diff(edges) * np.diff(trial.relevant.indptr))
    rows = np.sort(chance.permutation(rows)[:MOST_QUERIES])
    keys = [chance.random(len(liked))]
    if trial.by_action:
        keys.append(trial.users.clock()[liked])
    order = np.lexsort([*keys, np.repeat(np.arange(users.shape[0]), np.diff(edges))])
    items = users.indices[liked[order[edges[rows + 1] - 1]]]
    seen = lists.pattern(trial.seen[rows]) + lists.one_each(items, users.shape[1])
    return Queries(items, seen, trial.relevant[rows])


def by_item(trial: Trial, method: str, queries: Queries) -> Answers:
    """A list for each query. The user's own items are left out, since they could never hit."""
    items, seen, _ = queries
    k, allowed = trial.k, trial.allowed
    if method == COSINE:
        return Answers([_cosine_lists(trial, queries)])
    if method == "popular":
        return Answers(list(lists.popular_lists(seen, trial.fill, limit=k, allowed=allowed)))
    model, catalogue = trial.neighbors, seen.shape[1]
    return Answers(
        list(lists.item_lists(items, catalogue, model, limit=k, allowed=allowed, exclude=seen))
    )


def _cosine_lists(trial: Trial, queries: Queries) -> Batch:
    """Items by their co-raters with the query, over the geometric mean of their own raters."""
    catalogue, raters, trained = queries.seen.shape[1], trial.popularity.times, trial.trained
    asked = lists.one_each(queries.items, catalogue)
    sources = np.unique(queries.items[queries.items < len(raters)])
    by_source, by_user = lists.pattern(trained.by_item)[sources], lists.pattern(trained.by_user)
    best = Shortlists(queries.seen, trial.k, trial.allowed)
    for block in blocks(most_pairs(trained)[sources], COSINES_AT_ONCE):
        shared = (by_source[block.start : block.stop] @ by_user).tocoo()
        first, second = sources[block.start + shared.row], shared.col
        cosine = shared.data / np.sqrt(raters[first] * raters[second])
        terms = Terms(first, second, np.zeros(len(first)), cosine * UNIT)
        best.add([(asked, Index.of(terms, catalogue))])
    return best.filled(trial.fill)
