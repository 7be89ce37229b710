"""For each item, a ridge regression of its levels on those of its candidates."""

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array, blocks
from openslopeone.model.kernel import even_runs, kernel, share
from openslopeone.model.learn.inner_products import Columns, GramMatrix, add_row, new_row

TOLERANCE = 1e-5  # of the residual's length, as a share of its length at the start
Uses = tuple[Array, Array, Array, Array]


def ridge_weights(gram: GramMatrix, candidates: csr_array, penalty: Array, memory: int) -> Array:
    """A weight for each entry of `candidates`, which holds each item's products with its own."""
    weights = np.zeros(candidates.nnz, np.float32)
    counts = np.diff(candidates.indptr).astype(np.int64)
    # The levels take a byte a rating, and an eighth is left for the threads. The candidates fit
    # in the space that the result will need.
    room = max(memory * 7 // 8 - int(gram.raters.sum()), memory // 4, 1)
    # In bytes: half a square of products, and the index from candidates back to their items.
    for block in blocks(2 * counts**2 + 48 * counts, room):
        edges = candidates.indptr[block.start : block.stop + 1].astype(np.int64)
        place = slice(edges[0], edges[-1])
        systems = edges - edges[0], candidates.indices[place], candidates.data[place]
        _solve_block(gram, systems, gram.own + penalty, weights[place])
    return weights


def _solve_block(
    gram: GramMatrix, systems: tuple[Array, Array, Array], diagonal: Array, weights: Array
) -> None:
    starts, members, _ = systems
    counts = np.diff(starts)
    # One row of products serves every system that the item is a member of. Each such use takes a
    # line of that system's lower triangle: the item's products with the members before it.
    shape = len(counts), len(diagonal)
    uses = csr_array((np.arange(len(members)), members, starts), shape=shape).tocsc()
    firsts = starts[uses.indices]
    edges = np.concatenate(([0], np.cumsum(uses.data - firsts)))
    cells, lines = np.empty(edges[-1], np.float32), np.empty(len(members), np.int64)
    lines[uses.data] = edges[:-1]
    shared = gram.columns, gram.unit, (uses.indptr, firsts, edges, members)
    runs = even_runs(gram.raters * (np.diff(uses.indptr) > 0))
    for run, found in zip(runs, gram.run_tasks(_gather_run, shared, runs), strict=True):
        cells[edges[uses.indptr[run.start]] : edges[uses.indptr[run.stop]]] = found

    def solve(rows: range) -> None:
        _solve(rows.start, rows.stop, systems, (cells, lines), diagonal, weights)

    share(solve, counts**2)


def _gather_run(columns: Columns, unit: float, uses: Uses, run: range) -> Array:
    use_starts, _, edges, _ = uses
    cells = np.empty(edges[use_starts[run.stop]] - edges[use_starts[run.start]], np.float32)
    _gather(columns, unit, run.start, run.stop, uses, cells)
    return cells


@kernel
def _gather(columns: Columns, unit: float, start: int, stop: int, uses: Uses, cells: Array) -> None:
    use_starts, firsts, edges, members = uses
    scratch = new_row(columns)
    sums, touched, _ = scratch
    for item in range(start, stop):
        if use_starts[item] == use_starts[item + 1]:
            continue
        reached = add_row(columns, item, np.bool_(True), scratch)
        for use in range(use_starts[item], use_starts[item + 1]):
            earlier, line = members[firsts[use] :], cells[edges[use] - edges[use_starts[start]] :]
            for k in range(edges[use + 1] - edges[use]):
                line[k] = sums[np.uint32(earlier[k])] * unit
        for k in range(reached):
            sums[np.uint32(touched[k])] = 0


@kernel
def _solve(
    start: int,
    stop: int,
    systems: tuple[Array, Array, Array],
    triangles: tuple[Array, Array],
    diagonal: Array,
    weights: Array,
) -> None:
    """Conjugate gradients: the penalty makes them quick, and no BLAS can change the last bit."""
    starts, members, targets = systems
    cells, lines = triangles
    for row in range(start, stop):
        first, count = starts[row], starts[row + 1] - starts[row]
        square = np.empty((count, count), np.float32)
        work = np.empty((5, count), np.float64)
        solution, residual, direction, image, inverse = work[0], work[1], work[2], work[3], work[4]
        error = 0.0
        for a in range(count):
            line = cells[lines[first + a] :]
            for b in range(a):
                square[a, b] = square[b, a] = line[b]
            square[a, a] = diagonal[members[first + a]]
            solution[a], residual[a], inverse[a] = 0, targets[first + a], 1 / square[a, a]
            direction[a] = residual[a] * inverse[a]
            error += residual[a] * direction[a]
        enough = error * TOLERANCE**2
        for _ in range(count):
            for a in range(count):
                image[a] = 0
            for a in range(count):
                along = direction[a]
                for b in range(count):
                    image[b] += along * square[a, b]
            curve = 0.0
            for a in range(count):
                curve += direction[a] * image[a]
            step, previous, error = error / curve, error, 0.0
            for a in range(count):
                solution[a] += step * direction[a]
                residual[a] -= step * image[a]
                error += residual[a] * residual[a] * inverse[a]
            if error <= enough:
                break
            for a in range(count):
                direction[a] = residual[a] * inverse[a] + error / previous * direction[a]
        for a in range(count):
            weights[first + a] = solution[a]
