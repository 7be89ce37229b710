"""Bringing sets of ratings onto the same columns."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.ratings import Ratings, narrowest, positions


def on_items(ratings: Ratings, item_ids: pl.Series) -> Ratings:
    """The same rows over other columns, which include all of their own."""
    if ratings.item_ids.equals(item_ids):
        return ratings
    matrix = ratings.by_user
    columns = positions(ratings.item_ids, item_ids)[matrix.indices]
    order = row_order(matrix.indptr, columns)
    entries = matrix.data[order], columns[order], matrix.indptr
    moved = csr_array(entries, shape=(matrix.shape[0], len(item_ids)))
    return Ratings(moved, ratings.user_ids, item_ids, *ratings.details(order))


def stacked(top: Ratings, *others: Ratings) -> Ratings:
    """The rows of all, which have the same columns. The rows are numbered, as ids may clash."""
    if not any(each.by_user.nnz for each in others):
        return top
    parts = [each.by_user for each in (top, *others)]
    starts = narrowest(np.concatenate([[0], *(np.diff(part.indptr) for part in parts)]).cumsum())
    entries = (np.concatenate([getattr(p, name) for p in parts]) for name in ("data", "indices"))
    matrix = csr_array((*entries, starts), shape=(len(starts) - 1, top.by_user.shape[1]))
    times = None
    if any(each.times is not None for each in (top, *others)):
        times = np.concatenate(
            [np.full(p.by_user.nnz, np.nan) if p.times is None else p.times for p in (top, *others)]
        )
    return Ratings(matrix, pl.int_range(matrix.shape[0], eager=True), top.item_ids, times)


def row_order(starts: Array, columns: Array) -> Array | slice:
    """What sorts each row's entries by column: a plain slice if they are sorted already."""
    falls = np.flatnonzero(np.diff(columns) < 0) + 1
    if np.isin(falls, starts).all():
        return slice(None)
    return np.lexsort((columns, np.repeat(np.arange(len(starts) - 1), np.diff(starts))))
