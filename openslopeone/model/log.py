"""Single events as a matrix: `Ratings` whose rows may hold an item several times, oldest first.

Ratings with one entry for each user and item are such a log too.
"""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.constants import HALF_INTEREST
from openslopeone.model.learn.steps import chunks
from openslopeone.model.ratings import Ratings, narrowest, positions


def log_of(events: pl.DataFrame, item_ids: pl.Series) -> Ratings:
    """From columns user (numbered from 0), item, rating and time, in any order."""
    events = events.with_columns(item=pl.Series(positions(events["item"], item_ids)))
    events = events.sort("user", "item", "time", "rating")
    starts = narrowest(np.concatenate([[0], np.bincount(events["user"].to_numpy()).cumsum()]))
    entries = narrowest(events["rating"].to_numpy()), events["item"].to_numpy(), starts
    matrix = csr_array(entries, shape=(len(starts) - 1, len(item_ids)))
    times = events["time"].cast(pl.Float64).to_numpy() if events["time"].count() else None
    return Ratings(matrix, pl.int_range(matrix.shape[0], eager=True), item_ids, times)


def is_first(log: Ratings) -> Array:
    """A mask of each user's first event on each item."""
    matrix = log.by_user
    first = np.ones(matrix.nnz + 1, bool)
    first[1:-1] = matrix.indices[1:] != matrix.indices[:-1]
    first[matrix.indptr] = True
    return first[:-1]


def first_events(log: Ratings) -> Ratings:
    first = is_first(log)
    return log if first.all() else log.where(first)


def first_times(log: Ratings) -> Array:
    """The time of each item's first event in whole seconds, or NaN if that is unknown."""
    first = np.full(log.by_user.shape[1], np.inf)
    for place, _, items in chunks(log.by_user):
        np.minimum.at(first, items, log.clock(place))
    return np.where(np.isfinite(first), np.floor(first), np.nan)


def last_times(log: Ratings) -> Array:
    """The time of each row's latest entry, or minus infinity."""
    edges, last = log.by_user.indptr, np.full(log.by_user.shape[0], -np.inf)
    filled = np.diff(edges) > 0
    last[filled] = np.maximum.reduceat(log.clock(), edges[:-1][filled])
    return last


def merged(log: Ratings) -> Ratings:
    """One entry for each user and item: the strongest, at the latest time."""
    first = is_first(log)
    if first.all():
        return log
    pairs = log.where(np.roll(first, -1))
    pairs.by_user.data[:] = np.maximum.reduceat(log.by_user.data, np.flatnonzero(first))
    return pairs


def with_interest(log: Ratings) -> Ratings:
    """As `merged`, with the `counts` that sql/parts/event_summary.sql calls `interest`."""
    latest = last_times(log).repeat(np.diff(log.by_user.indptr))
    age = latest.clip(min=-1e18) - log.clock().clip(min=-1e18)
    counts = np.bincount(is_first(log).cumsum() - 1, HALF_INTEREST / (HALF_INTEREST + age))
    return replace(merged(log), counts=counts)
