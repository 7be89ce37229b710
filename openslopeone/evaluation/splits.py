"""Dividing ratings into those to learn from and those held out."""

import numpy as np
import polars as pl

from openslopeone.errors import InputError
from openslopeone.results import UNIT


def hold_out(
    frame: pl.DataFrame, split: str, test_size: float, seed: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The training and test rows: a random share, or the latest. Row order has no effect."""
    if split == "time":
        if "time" not in frame.columns or frame["time"].has_nulls():
            raise InputError(
                "A split by time needs a time on every rating. Add a time column, or split at "
                "random."
            )
        frame = frame.sort("time", "user", "item")
    else:
        frame = frame.sort("user", "item")[np.random.default_rng(seed).permutation(len(frame))]
    kept = len(frame) - round(len(frame) * test_size)
    return frame[:kept], frame[kept:]


def normalise_plays(frame: pl.DataFrame) -> pl.DataFrame:
    """Each count over its user's highest, rounded half up. A count of zero is no rating."""
    count = pl.col("rating")
    highest = count.max().over("user")
    share = (2 * UNIT * count + highest) // (2 * highest)
    return frame.filter(count > 0).with_columns(rating=share)
