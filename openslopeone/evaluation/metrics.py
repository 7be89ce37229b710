"""Measures of lists and of predicted ratings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from openslopeone.evaluation.report import RatingError
from openslopeone.model.arrays import Array
from openslopeone.model.learn.fitting import hits, ndcg
from openslopeone.model.score.lists import Batch

MAX_BUCKETS = 11  # half stars from 0 to 5, or whole marks from 0 to 10, stay apart


class ListQuality(NamedTuple):
    ndcg: float
    recall: float
    coverage: float
    popularity: float


def list_quality(lists: Sequence[Batch], relevant: csr_array, times: Array, k: int) -> ListQuality:
    """Over the rows with a relevant item. `times` counts each known item's training ratings."""
    wanted, (rows, places) = np.diff(relevant.indptr), hits(lists, relevant)
    recall = float((1 / wanted[rows]).sum()) / max(1, int(np.count_nonzero(wanted)))
    shown = np.concatenate([[], *(batch.item[wanted[batch.row] > 0] for batch in lists)])
    listed = np.bincount(shown.astype(int), minlength=len(times))[: len(times)]
    popularity = int(listed @ times) / max(1, len(shown))
    return ListQuality(
        ndcg(rows, places, wanted, k), recall, float(np.mean(listed > 0)), popularity
    )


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
