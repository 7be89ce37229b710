"""Ratings and events as sparse matrices, with the ids behind their rows and columns.

A log is `Ratings` whose rows may hold an item several times, oldest first.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.constants import HALF_INTEREST
from openslopeone.values import UNIT

CHUNK = 2**16  # ratings at a time, which keeps their squares' sum inside 64 bits


@dataclass(frozen=True)
class Ratings:
    """Users by items, in ten-thousandths. A stored zero is a rating.

    `item_ids` is in the database's order, so that a tie broken by column is broken by id.
    Users may come in any order: no result may depend on it.

    `times` holds epoch seconds for each entry of `by_user.data`, with NaN for a rating that has no
    time. With times, each row's columns must be sorted, or SciPy may reorder them in place.
    `counts` likewise counts the events behind each entry, where that matters.
    """

    by_user: csr_array
    user_ids: pl.Series
    item_ids: pl.Series
    times: Array | None = None
    counts: Array | None = None

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> Self:
        """From columns user, item, rating (in ten-thousandths) and perhaps time and count.

        Times are epoch seconds or null. No pair of user and item may be repeated.
        """
        user_ids, item_ids = frame["user"].unique().sort(), frame["item"].unique().sort()
        numbered = frame.with_columns(user=pl.Series(positions(frame["user"], user_ids)))
        return cls.from_numbered(numbered, user_ids, item_ids)

    @classmethod
    def from_numbered(cls, frame: pl.DataFrame, user_ids: pl.Series, item_ids: pl.Series) -> Self:
        """As `from_frame`, but `user` is a place in `user_ids`, and the columns are given."""
        cells = frame["user"].to_numpy(), positions(frame["item"].cast(item_ids.dtype), item_ids)
        shape = (len(user_ids), len(item_ids))
        matrix = csr_array((narrowest(frame["rating"].to_numpy()), cells), shape=shape)
        times, counts = (
            csr_array((frame[name].cast(pl.Float64).to_numpy(), cells), shape=shape).data
            if name in frame.columns and frame[name].count()
            else None
            for name in ("time", "count")
        )
        return cls(matrix, user_ids, item_ids, times, counts)

    @property
    def sizes(self) -> tuple[int, int, int]:
        """The numbers of ratings, users and items."""
        return int(self.by_user.nnz), len(self.user_ids), len(self.item_ids)

    @cached_property
    def by_item(self) -> csr_array:
        """Items by users."""
        return self.by_user.T.tocsr()

    @cached_property
    def raters(self) -> Array:
        """Each item's number of ratings."""
        counts = np.zeros(self.by_user.shape[1], np.int64)
        np.add.at(counts, self.by_user.indices, 1)  # np.bincount would copy them all to 64 bits
        return counts

    @cached_property
    def mean(self) -> float:
        return int(self.by_user.data.sum(dtype=np.int64)) / max(1, self.by_user.nnz) / UNIT

    def side(self, liked: bool) -> "Ratings":
        """The ratings strictly above their user's mean, or strictly below it."""
        matrix = self.by_user
        counts = np.diff(matrix.indptr)
        totals = matrix.sum(axis=1, dtype=np.int64)
        # Against the mean rounded away from the side asked for, whole numbers compare exactly.
        if liked:
            keep = matrix.data > np.repeat(totals // np.maximum(counts, 1), counts)
        else:
            keep = matrix.data < np.repeat(-(-totals // np.maximum(counts, 1)), counts)
        return self.where(keep)

    def where(self, keep: Array) -> "Ratings":
        """The ratings at which the mask `keep` is true, in the same rows and columns."""
        kept = np.flatnonzero(keep)
        starts = np.searchsorted(kept, self.by_user.indptr)
        return self.take(kept, starts, self.user_ids)

    def rows(self, chosen: Array) -> "Ratings":
        """Only the rows at these places."""
        edges = self.by_user.indptr
        lengths = edges[chosen + 1] - edges[chosen]
        starts = np.concatenate([[0], lengths.cumsum()])
        entries = (edges[chosen] - starts[:-1]).repeat(lengths) + np.arange(starts[-1])
        return self.take(entries, starts, self.user_ids.gather(chosen))

    def take(self, entries: Array, starts: Array, user_ids: pl.Series) -> "Ratings":
        """New rows made of `entries`, which are places in `by_user.data`, cut at `starts`."""
        matrix = self.by_user
        arrays = matrix.data[entries], matrix.indices[entries], starts.astype(matrix.indptr.dtype)
        part = csr_array(arrays, shape=(len(starts) - 1, matrix.shape[1]))
        return Ratings(part, user_ids, self.item_ids, *self.details(entries))

    def details(self, entries: Array | slice) -> list[Array | None]:
        """The `times` and the `counts` of some entries."""
        return [None if each is None else each[entries] for each in (self.times, self.counts)]

    def clock(self, place: slice = slice(None)) -> Array:
        """The times at a place in `by_user.data`. A rating with no time gets minus infinity."""
        if self.times is None:
            return np.full(len(self.by_user.data[place]), -np.inf)
        return np.fmax(self.times[place], -np.inf)


def positions(ids: pl.Series, known: pl.Series) -> Array:
    """Where each id stands in `known`, or -1."""
    places = pl.int_range(len(known), dtype=pl.Int32, eager=True)
    return ids.replace_strict(known, places, default=-1, return_dtype=pl.Int32).to_numpy()


def narrowest(values: Array) -> Array:
    """Four bytes a rating where that holds them, which halves a large build's memory."""
    fits = not len(values) or max(-int(values.min()), int(values.max())) < 2**31
    return values.astype(np.int32 if fits else np.int64, copy=False)


def chunks(matrix: csr_array) -> Iterator[tuple[slice, Array, Array]]:
    """Runs of whole rows' entries: their place in `matrix.data`, their rows and their columns."""
    firsts = np.searchsorted(matrix.indptr, np.arange(0, matrix.nnz, CHUNK), "right") - 1
    for start, stop in pairwise([*np.unique(firsts), matrix.shape[0]]):
        edges = matrix.indptr[start : stop + 1]
        place = slice(edges[0], edges[-1])
        owners = np.repeat(np.arange(start, stop), np.diff(edges))
        yield place, owners, matrix.indices[place].astype(np.intp)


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
