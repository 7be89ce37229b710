"""Measures of lists and of predicted ratings."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from openslopeone.evaluation.report import RatingError
from openslopeone.model.arrays import Array
from openslopeone.model.score.shortlists import Batch

MAX_BUCKETS = 11  # half stars from 0 to 5, or whole marks from 0 to 10, stay apart


class ListQuality(NamedTuple):
    ndcg: float
    recall: float
    coverage: float
    popularity: float


def list_quality(lists: Iterable[Batch], relevant: csr_array, times: Array, k: int) -> ListQuality:
    """Over the rows with a relevant item. `times` counts each known item's training ratings.

    nDCG has binary gains: a hit in place p is worth 1 / log2(p + 1), and a row's sum is divided
    by the most that its relevant items could earn in k places.
    """
    wanted = np.diff(relevant.indptr)
    discounts = 1 / np.log2(np.arange(min(k, relevant.shape[1])) + 2)
    ideal = np.concatenate([[0], discounts.cumsum()])[np.minimum(wanted, len(discounts))]
    ndcg = recall = 0.0
    listed = np.zeros(len(times), np.int64)
    for batch in lists:
        row, item = batch.row, batch.item
        if len(row):
            hit = relevant[row, item]
            ndcg += float((discounts[batch.place[hit]] / ideal[row[hit]]).sum())
            recall += float((1 / wanted[row[hit]]).sum())
            listed += np.bincount(item[wanted[row] > 0], minlength=len(times))
    users = max(1, int(np.count_nonzero(wanted)))
    popularity = int(listed @ times) / max(1, int(listed.sum()))
    return ListQuality(ndcg / users, recall / users, float(np.mean(listed > 0)), popularity)


def rating_error(predicted: Array, truth: Array) -> RatingError:
    error = predicted - truth
    return RatingError(
        low=float(truth.min()),
        high=float(truth.max()),
        count=len(truth),
        rmse=float(np.sqrt(np.mean(error**2))),
        mae=float(np.abs(error).mean()),
        bias=float(error.mean()),
    )


def errors_by_rating(predicted: Array, truth: Array) -> tuple[RatingError, ...]:
    """For each true rating, or for each tenth of their range if there are many."""
    edges = np.unique(truth)
    if len(edges) > MAX_BUCKETS:
        edges = np.linspace(edges[0], edges[-1], 10, endpoint=False)
    bucket = np.digitize(truth, edges)
    return tuple(
        rating_error(predicted[bucket == b], truth[bucket == b]) for b in np.unique(bucket)
    )
