"""Ratings as a sparse matrix, with the ids behind its rows and columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.values import UNIT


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
