"""The name of an array's type, and cutting work into blocks. Only NumPy is loaded here."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def blocks(sizes: Array, rows: int) -> list[range]:
    """Cut the items into runs whose sizes add up to about `rows`."""
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // rows)) + 1
    edges = [0, *cuts.tolist(), len(sizes)]
    return [range(start, stop) for start, stop in pairwise(edges) if start < stop]
