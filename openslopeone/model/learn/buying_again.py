"""What a user buys again, and when. docs/shop-formulas.md has the formulas."""

from typing import NamedTuple

import numpy as np

from openslopeone.model.again import ages, repeat_terms
from openslopeone.model.arrays import Array
from openslopeone.model.constants import DECIMALS, RepeatScoring
from openslopeone.model.learn.charges import CHARGE_SHARE
from openslopeone.model.learn.fitting import fit_softmax, is_held_out
from openslopeone.model.weights import Repeats

INTERVAL_DAMPING, RATE_DAMPING = 5, 10  # purchases' worth of "like any other item"
# The fast and slow counts fade by a factor of e over these shares of the span.
HORIZONS = 0.02, 0.15
# The powers of an item's lifetime, fast and slow counts and of its repeat rate, before tuning.
ITEM_POWERS = 0.0, 0.2, 0.0, 0.4
LARGEST_POWER = 3.0
PENALTY = 10.0  # on the squared distance from the default powers
MOST_PAIRS = 500_000  # more are tuned on a sample of the users
POWER_DECIMALS = 2  # so that the last bits, which differ between BLAS libraries, change nothing


class Purchases(NamedTuple):
    """Sorted by user, item and time. A purchase with no time has minus infinity."""

    users: Array
    items: Array
    times: Array

    def where(self, keep: Array) -> "Purchases":
        return Purchases(*(column[keep] for column in self))

    def repeated(self) -> Array:
        """A mask of the purchases that are not a user's first of their item."""
        same = np.zeros(len(self.users), bool)
        same[1:] = (self.users[1:] == self.users[:-1]) & (self.items[1:] == self.items[:-1])
        return same


def learn_repeats(
    users: Array, items: Array, times: Array, catalogue: int, charges: Array | None = None
) -> Repeats:
    """Learn from every purchase by a known user, in any order. A missing time is NaN.

    Timed purchases of one item by one user at one instant count once. `charges` is a mask of the
    items that should not lead a list.
    """
    clock = np.fmax(times, -np.inf)
    bought = Purchases(users, items, clock).where(np.lexsort((clock, items, users)))
    again = bought.repeated() & (bought.times == np.roll(bought.times, 1))
    bought = bought.where(~again | np.isinf(bought.times))
    powers = _fit(bought, catalogue).round(POWER_DECIMALS)
    logs, interval, scoring = _describe(bought, catalogue)
    factor = np.exp((logs * powers[3:]).sum(axis=1))
    if charges is not None:
        factor[charges] *= CHARGE_SHARE
    count_power, recency_power, wait = powers[:3].tolist()
    scoring = scoring._replace(count_power=count_power, recency_power=recency_power, wait=wait)
    return Repeats(factor.round(DECIMALS).clip(min=10.0**-DECIMALS), interval.round(), scoring)


def recent_end(times: Array) -> float:
    """The latest time, leaving out a few that lie far beyond the others. 0 if there is none."""
    times = times[np.isfinite(times)]
    if not len(times):
        return 0.0
    middle, late = np.quantile(times, [0.5, 0.99], method="lower")
    return float(times[times <= late + (late - middle) / 2].max())


def _describe(bought: Purchases, catalogue: int) -> tuple[Array, Array, RepeatScoring]:
    """The logarithms of the terms of each item's factor, its interval, and the time constants."""
    items, times, repeated = bought.items, bought.times, bought.repeated()
    timed = np.isfinite(times)

    def per_item(keep: Array | slice, weights: Array | None = None) -> Array:
        return np.bincount(items[keep], weights, catalogue)

    follows = np.flatnonzero(repeated & np.roll(timed, 1))
    gaps = (times[follows] - times[follows - 1]).clip(min=1)
    scoring = RepeatScoring(data_end=recent_end(times))
    span = scoring.data_end - float(np.quantile(times[timed], 0.01)) if timed.any() else 0
    if len(gaps):
        gap = float(np.median(gaps))
        scoring = scoring._replace(
            gap=gap, untimed_age=scoring.data_end - float(times[timed].min()) + gap
        )
    longer = per_item(follows, np.log(gaps / scoring.gap)) / (per_item(follows) + INTERVAL_DAMPING)

    counts, age = per_item(slice(None)), ages(times[timed], scoring)
    faded = [per_item(timed, np.exp(-age / max(span * share, 1))) for share in HORIZONS]
    usual_rate = (repeated.sum() + 1) / (len(items) + 1)
    rate = (per_item(repeated) / usual_rate + RATE_DAMPING) / (counts + RATE_DAMPING)
    logs = np.column_stack([*np.log1p([counts, *faded]), np.log(rate)])
    return logs, scoring.gap * np.exp(longer), scoring


def _examples(bought: Purchases, catalogue: int) -> tuple[Array, Array, Array]:
    """An entry for each item that a user had bought before the latest tenth of the purchases.

    It holds the user, the logarithms of the terms of the score, and whether the item was in the
    user's next order.
    """
    late = is_held_out(bought.times, ties_stay=True)
    earlier = bought.where(~late)
    logs, interval, scoring = _describe(earlier, catalogue)
    owners = np.cumsum(np.r_[0, bought.users[1:] != bought.users[:-1]])
    next_order = np.full(owners[-1] + 1, np.inf)
    np.minimum.at(next_order, owners[late], bought.times[late])
    # The purchase that follows the last earlier one of a pair is that pair's first late one.
    won = np.roll(bought.repeated() & (bought.times == next_order[owners]), -1)[~late]

    is_first = ~earlier.repeated()
    ends = np.r_[np.flatnonzero(is_first)[1:], len(won)] - 1
    items, ones = earlier.items[ends], np.ones(len(won))
    own = repeat_terms(is_first.cumsum() - 1, ones, earlier.times, interval[items], scoring)
    terms = np.column_stack([own, logs[items]])
    return owners[~late][ends], terms, won[ends]


def _fit(bought: Purchases, catalogue: int) -> Array:
    """The powers that best pick each user's next order from the items that they had before."""
    default = np.array([*RepeatScoring().powers, *ITEM_POWERS])
    if not len(bought.times):
        return default
    users, terms, won = _examples(bought, catalogue)
    keep = np.bincount(users, won)[users] > 0
    keep &= users % (keep.sum() // MOST_PAIRS + 1) == 0
    users, terms, won = users[keep], terms[keep], won[keep]
    target = won / np.bincount(users, won)[users]
    return fit_softmax(terms, users, target, default, PENALTY).clip(-LARGEST_POWER, LARGEST_POWER)
