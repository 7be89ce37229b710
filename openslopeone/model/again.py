"""The terms of a buy-again score that come from the user's own purchases."""

import numpy as np

from openslopeone.model.arrays import Array
from openslopeone.model.constants import RepeatScoring


def ages(clock: Array, scoring: RepeatScoring) -> Array:
    """The age of each purchase. One without a time has minus infinity on the `clock`."""
    return np.where(np.isinf(clock), scoring.untimed_age, (scoring.data_end - clock).clip(min=0))


def repeat_terms(
    owners: Array, counts: Array, clock: Array, interval: Array, scoring: RepeatScoring
) -> Array:
    """For each item that a user bought, the logarithms that `scoring.powers` multiplies.

    `interval` has an entry for each such item, and `owners` says to which each purchase belongs.
    """
    age, youngest = ages(clock, scoring), np.full(len(interval), np.inf)
    np.minimum.at(youngest, owners, age)
    sums = (np.bincount(owners, counts * each) for each in (1, scoring.gap / (scoring.gap + age)))
    return np.column_stack([*map(np.log, sums), -np.exp(-2 * youngest / interval)])
