"""Generated ratings as dense tables, and plain ways to read a model."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from openslopeone.model.lists import neighbor_lists
from openslopeone.model.ratings import Ratings, narrowest
from openslopeone.values import UNIT

NAN = np.nan


def ratings_of(table, times=None):
    """From users by items, with NaN for no rating. `times` has the same shape."""
    table = np.asarray(table, float)
    rows, columns = np.nonzero(~np.isnan(table))
    values = narrowest(np.rint(table[rows, columns] * UNIT).astype(np.int64))
    matrix = csr_array((values, (rows.astype("i4"), columns.astype("i4"))), shape=table.shape)
    ids = (pl.int_range(size, eager=True) for size in table.shape)
    return Ratings(matrix, *ids, None if times is None else np.asarray(times, float)[rows, columns])


def stars(seed=0, users=200, items=130):
    """Two tastes, with a long tail of both users and items."""
    random = np.random.default_rng(seed)
    taste = np.outer(random.choice([-1, 1], users), random.choice([-1, 1], items))
    table = np.rint(3.4 + taste + random.normal(size=taste.shape)).clip(1, 5)
    chance = np.outer(random.uniform(0.1, 1, users), random.uniform(0.1, 1, items) ** 2)
    return np.where(random.random(taste.shape) < chance * (0.7 + 0.2 * taste), table, NAN)


def dense(rows, column, items):
    table = np.zeros((items, items))
    table[rows.first, rows.second] = column
    return table


def best(row, among, limit):
    places = np.flatnonzero(among)
    return np.sort(places[np.argsort(-row[places], kind="stable")[:limit]])


def keep_largest(table, limit):
    kept = np.zeros_like(table)
    for row, values in enumerate(table):
        places = best(np.abs(values), values != 0, np.broadcast_to(limit, len(table))[row])
        kept[row, places] = values[places]
    return kept


def times_for(table, seed=0):
    """Times with ties and blanks."""
    random = np.random.default_rng(seed)
    times = random.integers(60, size=np.shape(table)).astype(float)
    return np.where(random.random(times.shape) < 0.1, NAN, times)


def listed(model, history, limit=10):
    """The list for a mapping from item to rating, oldest first."""
    table, times = np.full((2, 1, len(model.trends.trend)), NAN)
    table[0, list(history)], times[0, list(history)] = list(history.values()), range(len(history))
    return next(neighbor_lists(ratings_of(table, times), model, limit=limit)).item.tolist()


def assert_identical(found, expected):
    assert [column.tobytes() for column in found] == [column.tobytes() for column in expected]
