"""Lists by one item that a user liked, scored against what else they went on to like."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from openslopeone.evaluation.methods import Answers
from openslopeone.evaluation.trial import Trial
from openslopeone.model.arrays import Array
from openslopeone.model.pairs import blocks, most_pairs
from openslopeone.model.score import lists
from openslopeone.model.selection import largest_per_row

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
    if method == "neighbors":
        return Answers(trial.lists_by_item(items, seen))
    scores = _cosines(trial, queries) if method == COSINE else None
    return Answers([lists.filled_lists(seen, trial.most_liked, trial.k, scores)])


def _cosines(trial: Trial, queries: Queries) -> csr_array:
    """Each query's best items by their co-raters, over the geometric mean of their own raters."""
    raters, trained = trial.popularity.times, trial.trained
    asked = lists.one_each(queries.items, queries.seen.shape[1])[:, : len(raters)]
    by_item, by_user = lists.pattern(trained.by_item), lists.pattern(trained.by_user)
    sources = np.unique(asked.indices)
    depth = trial.k + np.diff(queries.seen.indptr).max() + trial.options["exclude_top"]
    best = [csr_array((0, len(raters)))]
    for block in blocks(most_pairs(trained)[sources], COSINES_AT_ONCE):
        some = sources[block.start : block.stop]
        shared = (by_item[some] @ by_user).astype(float)
        shared.data /= np.sqrt(raters[some].repeat(np.diff(shared.indptr)) * raters[shared.indices])
        best.append(largest_per_row(shared, depth))
    return asked[:, sources] @ vstack(best, format="csr")
