"""Choosing the few best of many. Ties go to the lower column, whatever the order of arrival."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.kernel import kernel


def largest_per_row(matrix: csr_array, limit: int | Array) -> csr_array:
    """Cut each row down to the `limit` entries furthest from zero, in place.

    `limit` is one number, or one for each row.
    """
    limits = np.full(matrix.shape[0], limit, np.int64)
    _clear_smaller(matrix.indptr, matrix.indices, matrix.data, limits, matrix.shape[1])
    matrix.eliminate_zeros()
    return matrix


def arrays(matrix: csr_array) -> tuple[Array, Array, Array]:
    """A sparse matrix as kernels take it."""
    return matrix.indptr, matrix.indices, matrix.data


def empty_slots(limits: Array) -> tuple[Array, Array, Array]:
    """Where each row starts, and zeroed columns and values, for rows of at most `limits`."""
    starts = np.concatenate(([0], np.cumsum(limits)))
    return starts, np.zeros(starts[-1], np.int32), np.zeros(starts[-1], np.float32)


def rows_from_slots(starts: Array, columns: Array, values: Array) -> csr_array:
    """A square matrix from rows that had a fixed number of slots, the unused ones left at zero."""
    if starts[-1] < 2**31:  # or SciPy would widen the columns to match
        starts = starts.astype(np.int32)
    matrix = csr_array((values, columns, starts), shape=(len(starts) - 1,) * 2)
    matrix.eliminate_zeros()
    return matrix


def rows_from_runs(limits: Array, runs: Iterable[tuple[Array, Array, Array]]) -> csr_array:
    """A square matrix with sorted rows, from the slots of one run of its rows after another."""
    starts, columns, values = empty_slots(limits)
    end = 0
    for _, run_columns, run_values in runs:
        start, end = end, end + len(run_columns)
        columns[start:end], values[start:end] = run_columns, run_values
    matrix = rows_from_slots(starts, columns, values)
    matrix.sort_indices()  # or later sums of floats would depend on the order of the users
    return matrix


@kernel
def fill_slots(
    out: tuple[Array, Array, Array], row: int, scores: Array, columns: Array, count: np.int64
) -> None:
    """Fill a row's slots with the best of the first `count` entries."""
    start, limit = out[0][row], out[0][row + 1] - out[0][row]
    best_first(scores, columns, count, limit)
    for k in range(min(count, limit)):
        out[1][start + k], out[2][start + k] = columns[k], scores[k]


@kernel
def best_first(scores: Array, columns: Array, count: np.int64, limit: int | np.int64) -> None:
    """If `count` entries exceed `limit`, leave the best `limit` in front, the worst of them at 0.

    This is quickselect. Its inner loop swaps whatever it finds, since a branch would be slower.
    """
    if not 0 < limit < count:
        return
    low, high, draw = np.int64(0), count - 1, np.int64(1)
    while low < high:
        draw = draw * 48271 % 2147483647  # a random pivot, so that no order of input is slow
        pivot = low + draw % (high - low + 1)
        score, column = scores[pivot], columns[pivot]
        scores[pivot], columns[pivot] = scores[high], columns[high]
        edge = np.uint64(low)
        for k in range(np.uint64(low), np.uint64(high)):
            other_score, other_column = scores[k], columns[k]
            scores[k], columns[k] = scores[edge], columns[edge]
            scores[edge], columns[edge] = other_score, other_column
            edge += np.uint64(worse(score, column, other_score, other_column))
        scores[high], columns[high] = scores[edge], columns[edge]
        scores[edge], columns[edge] = score, column
        if np.int64(edge) >= limit - 1:
            high = np.int64(edge) - 1
        if np.int64(edge) <= limit - 1:
            low = np.int64(edge) + 1
    scores[0], scores[limit - 1] = scores[limit - 1], scores[0]
    columns[0], columns[limit - 1] = columns[limit - 1], columns[0]


@kernel
def worse(score: float, column: int, other_score: float, other_column: int) -> bool:
    """Whether the first entry ranks below the second."""
    return (score < other_score) | ((score == other_score) & (column > other_column))


@kernel
def _clear_smaller(starts: Array, columns: Array, values: Array, limits: Array, width: int) -> None:
    scores, kept = np.empty(width, np.float64), np.empty(width, np.int32)
    for row in range(len(starts) - 1):
        start, count, limit = starts[row], np.int64(starts[row + 1] - starts[row]), limits[row]
        if count <= limit:
            continue
        for k in range(count):
            scores[k], kept[k] = abs(values[start + k]), columns[start + k]
        best_first(scores, kept, count, limit)
        for at in range(start, start + count):
            if worse(np.float64(abs(values[at])), columns[at], scores[0], kept[0]):
                values[at] = 0
