"""How much more the people who get our lists buy than the control group, and how sure that is."""

import math

import numpy as np

from openslopeone.model.arrays import Array
from openslopeone.results import Lift, Measure

FEWEST_BUYERS = 5  # in each group
DRAWS, LARGEST = 4000, 200  # all but the largest spenders are drawn together, from a normal curve
SMALLEST_LIFT = 0.05  # that a site is taken to care about
POWER = (1.96 + 0.84) / 1.96  # this much narrower, an interval shows a true lift four times in five
UNEVEN = 3.29  # standard deviations, which chance exceeds once in a thousand times
PER_PERSON = {"revenue": "revenue", "orders": "orders", "opened": "items opened"}


def measure_lift(treated: Array, control: Array, share: float, measure: Measure) -> Lift:
    """From each person's total. `share` is the control group's, as it was set."""
    people = len(treated) + len(control)
    is_even = abs(len(control) - share * people) <= 1 + UNEVEN * math.sqrt(
        people * share * (1 - share)
    )
    mean, control_mean = (float(each.mean()) if len(each) else 0.0 for each in (treated, control))
    known = people, len(control), share, is_even, measure, mean, control_mean
    buyers = min(np.count_nonzero(treated), np.count_nonzero(control))
    if buyers < FEWEST_BUYERS:
        return Lift(None, None, None, *known, _needed_at_first(treated, control, share))
    ratio, (low, high) = mean / control_mean, interval(treated, control)
    more = None
    if low <= 1 <= high:
        narrower = math.log(high / low) / 2 / max(abs(math.log(ratio)), math.log1p(SMALLEST_LIFT))
        more = _roughly(people * ((POWER * narrower) ** 2 - 1))
    return Lift(ratio - 1, low - 1, high - 1, *known, more)


def interval(treated: Array, control: Array) -> tuple[float, float]:
    """A 95% interval for the ratio of the means, by inverting a permutation test (Tritchler 1984).

    Its ends are quantiles of that ratio among the people whom a new draw of the groups would swap.
    A normal interval would be too narrow whenever the smaller group missed its heavy spenders.
    """
    chance, share = np.random.default_rng(0), len(control) / (len(treated) + len(control))
    ratios = _drawn_means(treated, control, share, chance)
    ratios /= _drawn_means(control, treated, 1 - share, chance)
    low, high = np.quantile(ratios, [0.025, 0.975]).tolist()
    return low, high


def _drawn_means(group: Array, other: Array, share: float, chance: np.random.Generator) -> Array:
    """The means of random parts of the group, each the given share of it.

    They stand in for the chance in the `other` group, and so vary more if fewer people buy there.
    """
    mean, deviations = group.mean(), np.sort(group) - group.mean()
    largest, rest = deviations[-LARGEST:], deviations[:-LARGEST]
    sums = ((chance.random((DRAWS, len(largest))) < share) - share) @ largest
    sums += chance.normal(0, math.sqrt(share * (1 - share) * (rest @ rest)), DRAWS)
    own = group.var() / mean**2
    theirs = (own + 1) * np.mean(group > 0) / np.mean(other > 0) - 1
    spread = math.sqrt(theirs / own) if min(own, theirs) > 0 else 1
    means: Array = mean * (1 + sums / (share * group.sum())).clip(min=0.01) ** spread
    return means


def _needed_at_first(treated: Array, control: Array, share: float) -> int | None:
    """By the usual formula for a sample's size, from whatever has been bought so far."""
    everyone = np.concatenate([treated, control])
    if np.count_nonzero(everyone) < FEWEST_BUYERS:
        return None
    spread = everyone.var() / everyone.mean() ** 2 / (share * (1 - share))
    return _roughly(spread * (1.96 * POWER / SMALLEST_LIFT) ** 2 - len(everyone))


def _roughly(people: float) -> int | None:
    return int(float(f"{people:.2g}")) if people >= 1 else None


def conclusion(lift: Lift | None) -> str:
    """What the figures allow one to say, in a sentence or two."""
    if lift is None:
        return (
            "There is no control group, so attributed revenue is not extra revenue: some of it "
            "would have come anyway. To measure that, set `control = 10%` under [tracking]."
        )
    if not lift.groups_fit:
        return (
            f"Nothing can be concluded: the control group has {lift.control_people:,} of "
            f"{lift.people:,} people, which does not fit its share of {100 * lift.share:g}%. "
            "Look for a cache in front of the lists, or a group whose lists are not logged."
        )
    what, more = f"{PER_PERSON[lift.measure]} per person", lift.more_people
    if lift.estimate is None or lift.low is None or lift.high is None:
        did = "opened" if lift.measure == "opened" else "bought"
        needed = f"About {more:,} more people are needed to detect a lift of 5%." if more else ""
        return (
            f"It is too early to tell: of {lift.people:,} people, fewer than {FEWEST_BUYERS} in "
            f"one group have {did} anything. {needed or 'More people are needed.'}"
        )
    ends = f"95% interval {lift.low:+.1%} to {lift.high:+.1%}, from {lift.people:,} people"
    if lift.low > 0 or lift.high < 0:
        change = f"{'raise' if lift.low > 0 else 'lower'} {what} by {abs(lift.estimate):.1%}"
        return f"Compared with trending items, the lists {change} ({ends})."
    if not more:
        return f"Compared with trending items, the lists hardly change {what} ({ends})."
    return (
        f"It is too early to tell: the lift in {what} is {lift.estimate:+.1%} so far ({ends}). "
        f"About {more:,} more people are needed to detect a difference of "
        f"{max(abs(lift.estimate), SMALLEST_LIFT):.0%}."
    )
