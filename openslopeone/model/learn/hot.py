"""What is hot: each item's votes, at several time scales. docs/neighbors.md has the formulas."""

from typing import NamedTuple

import numpy as np

from openslopeone.model.arrays import Array
from openslopeone.model.constants import DAY, DECIMALS, Scoring
from openslopeone.model.kernel import kernel
from openslopeone.model.learn.holdout import fit_softmax
from openslopeone.model.learn.trends import (
    FAST_SHARE,
    FEWEST_VOTES,
    FULL_VOTES,
    SLOWER,
    WHOLE,
    fading,
    least_liked,
    measure_activity,
    period_edges,
)
from openslopeone.model.ratings import Ratings, chunks, first_events, merged
from openslopeone.model.scale import approval
from openslopeone.model.selection import arrays
from openslopeone.model.weights import HotWeights, Tally, Trends
from openslopeone.values import UNIT

TIME_SCALES = {
    "3 hours": DAY / 8,
    "12 hours": DAY / 2,
    "2 days": 2 * DAY,
    "8 days": 8 * DAY,
    "32 days": 32 * DAY,
}
TERMS = (
    "lifetime",
    "fast",
    "slow",
    *TIME_SCALES,
    "bought in 8 days",
    "bought in 32 days",
    "ever bought",
    "age",
)
FLOORS = np.array([1, 1, 1, *[0.2] * 8, 1])  # each term is the logarithm of its floor plus a count
# The time scales at which purchases are counted too, among the first eight TERMS.
BOUGHT = [-2, -1, 0]
LONGEST_GAP = 1.5 * DAY  # a longer silence counts as this much, or as USUAL_GAPS of the usual ones
USUAL_GAPS = 10
LAST_VOTES = 3  # the data's clock stops this many instants before its end, if they stand apart
FINE_EDGES = np.geomspace(600, 32 * DAY, 200)  # the ages at which the latest periods end
DEFAULT_TREND = np.array([0.1, 0.6, 0.3, *[0] * 9])
TREND_PENALTY, TREND_ITEMS, HIGHEST_TREND = 20.0, 2000, 1000
WEIGHT_DECIMALS = 3


class Votes:
    """One vote for each person and item, cast when they first showed interest.

    Time is cut into periods, of which `starts` begin new ones. `clock` has the end of each period
    on the data's own clock, which does not run while nothing happens.
    """

    def __init__(
        self,
        log: Ratings,
        scoring: Scoring,
        starts: Array | None = None,
        earlier: Tally | None = None,
    ) -> None:
        """An `earlier` tally stands for all that happened by its end, which the log may lack."""
        if earlier:
            starts = np.nextafter([earlier.end], np.inf)
        cast, starts = first_events(log), np.empty(0) if starts is None else starts
        edges = period_edges(cast)
        more = edges[-min(LAST_VOTES * 2, len(edges))] - FINE_EDGES, np.nextafter(starts, -np.inf)
        self.edges = np.unique(np.concatenate([edges, *more]))
        self._least, self._approval = least_liked(log, scoring), approval(merged(log), scoring)
        lengths, periods = np.diff(cast.by_user.indptr), self._periods(cast)
        self._weights = np.rint(WHOLE * np.sqrt(FULL_VOTES / lengths.clip(min=FULL_VOTES)))
        self._totals, times = _per_period(
            cast.by_user.indptr, periods, cast.clock(), self._weights, len(self.edges) + 1
        )
        self._earlier = earlier
        if earlier:
            last = int(np.searchsorted(self.edges, earlier.end))
            self._totals[: last + 1], times[:last], times[last] = 0, np.nan, earlier.end
            self._totals[0], self._approval = earlier.votes, earlier.approval
        self.clock = _data_clock(times, is_whole=not earlier)

        # The votes before the first start are counted once, and from then on they only fade.
        self._fades = self._fades_before(starts.min(initial=np.inf))
        bought = (
            first_events(log.where(log.by_user.data == UNIT)) if scoring.has_open_items else None
        )
        self._early, self._late = [], []
        for votes in [cast] if bought is None else [cast, bought]:
            periods = periods if votes is cast else self._periods(votes)
            is_late = periods >= len(self._fades)
            self._early.append(self._count(votes, periods, self._fades[: 0 if earlier else None]))
            self._late.append((votes.where(is_late), periods[is_late]))

    def terms(self, before: float = np.inf) -> Array:
        """A row of TERMS for each item, as they stood before one of the `starts`, or at the end."""
        return terms_of(self.tally(before))

    def tally(self, before: float = np.inf) -> Tally:
        fades = self._fades_before(before)
        since, found = fades[len(self._fades) - 1] / self._fades[-1], []
        for (counts, earliest), late in zip(self._early, self._late, strict=True):
            more, first = self._count(*late, fades)
            found.append((counts * since + more, np.minimum(earliest, first)))
        (cast, earliest), *others = found
        bought = others[0][0][:, BOUGHT] if others else np.zeros((len(cast), 3))
        now = len(fades) - 1
        days = (self.clock[now] - self.clock[earliest.clip(max=now)]) / DAY
        counts = np.column_stack([cast, bought, days])
        if earlier := self._earlier:
            counts[:, :-1] += earlier.counts[:, :-1] * np.append(since, since[BOUGHT])
            age = earlier.counts[:, -1] + (self.clock[now] - self.clock[len(self._fades) - 1]) / DAY
            counts[:, -1] = np.where(earlier.counts[:, 0] > 0, age, days)
        return Tally(
            counts, self._approval, float(self._totals.sum()), earlier.end if earlier else 0
        )

    def _periods(self, votes: Ratings) -> Array:
        periods = np.empty(votes.by_user.nnz, np.int16)
        for place, _, _ in chunks(votes.by_user):  # all at once would take 16 bytes for each
            periods[place] = np.searchsorted(self.edges, votes.clock(place))
        return periods

    def _fades_before(self, before: float) -> Array:
        """For each period until then, what a vote counts for in each of the first eight TERMS."""
        count = int(np.searchsorted(self.edges, before)) + (before == np.inf)
        totals, age = self._totals[:count], self.clock[count - 1] - self.clock[:count]
        horizon = max(FAST_SHARE * self._totals.sum(), FEWEST_VOTES * WHOLE)
        by_votes = [fading(totals, horizon * slower) for slower in (1, SLOWER)]
        by_clock = [np.exp(-age / pace) for pace in TIME_SCALES.values()]
        return np.column_stack([np.ones(count), *by_votes, *by_clock])

    def _count(self, votes: Ratings, periods: Array, fades: Array) -> tuple[Array, Array]:
        given = arrays(votes.by_user), periods, float(self._least), self._weights
        counts, earliest = _count(*given, fades, votes.by_user.shape[1])
        return counts / WHOLE, earliest


def terms_of(tally: Tally) -> Array:
    counts = tally.counts.copy()
    counts[:, 1:8] *= tally.approval[:, None]
    terms: Array = np.log(FLOORS + counts)
    return terms


def item_trends(
    log: Ratings, scoring: Scoring, weights: HotWeights, earlier: Tally | None = None
) -> tuple[Trends, Tally | None]:
    """Each item's trend and prior, from what people did and a model's stored constants alone.

    Where they come from votes alone, it also gives the tally from which a later call can go on.
    """
    if not scoring.ordered:
        trend = measure_activity(merged(log), scoring).trend
        return Trends(trend.round(DECIMALS), np.zeros(len(trend))), None
    tally = Votes(log, scoring, earlier=earlier).tally()
    terms = terms_of(tally)
    if weights.trend is None:
        trend = measure_activity(merged(log), scoring).trend
        return Trends(trend.round(DECIMALS), prior_of(terms, weights)), None
    return trends_of(terms, weights), tally


def trends_of(terms: Array, weights: HotWeights) -> Trends:
    return Trends(trend_of(terms, weights.trend), prior_of(terms, weights))


def trend_of(terms: Array, weights: dict[str, float] | None) -> Array:
    """In proportion to each item's chance of being chosen next. One with no votes has none."""
    scores = (terms * (DEFAULT_TREND if weights is None else _in_order(weights))).sum(axis=1)
    scores[terms[:, 0] == 0] = -np.inf
    trend: Array = HIGHEST_TREND * np.exp(scores - max(scores.max(initial=-np.inf), -1e9))
    return trend.round(DECIMALS)


def prior_of(terms: Array, weights: HotWeights) -> Array:
    """The lowest is 0, so that no score is negative. An item with no votes has that."""
    prior, has_votes = (terms * _in_order(weights.prior)).sum(axis=1), terms[:, 0] > 0
    lowest = min(prior[has_votes].min(initial=np.inf), np.inf if "age" in weights.prior else 0)
    return np.where(has_votes, prior - lowest, 0).round(DECIMALS)


def named(weights: Array) -> dict[str, float]:
    return dict(zip(TERMS, weights.round(WEIGHT_DECIMALS).tolist(), strict=True))


class Stretch(NamedTuple):
    """A part of the held-out time: the `terms` of some `items` at its start, and their `votes`."""

    items: Array
    terms: Array
    votes: Array


def fit_trend(stretches: list[Stretch]) -> dict[str, float]:
    """The weights by which the terms best foretell each stretch's votes."""
    voted = [each for each in stretches if each.votes.any()]
    if not voted:
        return named(DEFAULT_TREND)
    groups = np.repeat(np.arange(len(voted)), [len(each.items) for each in voted])
    _, terms, votes = map(np.concatenate, zip(*voted, strict=True))
    return named(fit_softmax(terms, groups, votes, DEFAULT_TREND, TREND_PENALTY))


def _in_order(weights: dict[str, float]) -> Array:
    return np.array([weights.get(name, 0) for name in TERMS])


def _data_clock(times: Array, *, is_whole: bool) -> Array:
    """From each period's mean time, which is NaN if it is empty or has none."""
    known = np.flatnonzero(np.isfinite(times))
    gaps = np.diff(times[known])
    usual = float(np.quantile(gaps, 0.9)) if len(gaps) and is_whole else 0
    longest = max(LONGEST_GAP, USUAL_GAPS * usual)
    is_stray = (gaps > longest) & (np.arange(len(gaps)) >= len(gaps) - LAST_VOTES)
    steps = np.zeros(len(times))
    steps[known[1:]] = np.where(is_stray, 0, gaps.clip(max=longest))
    steps[known[:1]] = 365 * DAY  # since the votes that have no time
    return steps.cumsum()


@kernel
def _per_period(
    starts: Array, periods: Array, clock: Array, weights: Array, count: int
) -> tuple[Array, Array]:
    """Each period's votes, and the middle of their times."""
    totals, first, last = np.zeros(count), np.full(count, np.inf), np.full(count, -np.inf)
    for user in range(len(weights)):
        for at in range(starts[user], starts[user + 1]):
            period = periods[at]
            totals[period] += weights[user]
            first[period] = min(first[period], clock[at])
            last[period] = max(last[period], clock[at])
    return totals, (first + last) / 2


@kernel
def _count(
    votes: tuple[Array, Array, Array],
    periods: Array,
    least: float,
    weights: Array,
    fades: Array,
    items: int,
) -> tuple[Array, Array]:
    """Each item's sum of each column of `fades`, in whole numbers, and its first period.

    The fast and slow counts, in columns 1 and 2, go by the users' `weights`.
    """
    starts, columns, values = votes
    counts, earliest = np.zeros((items, fades.shape[1])), np.full(items, 2**15)
    for user in range(len(starts) - 1):
        for at in range(starts[user], starts[user + 1]):
            item, period = columns[at], periods[at]
            if period < len(fades) and values[at] >= least:
                earliest[item] = min(earliest[item], period)
                for k in range(fades.shape[1]):
                    counts[item, k] += np.rint(
                        (weights[user] if 1 <= k <= 2 else WHOLE) * fades[period, k]
                    )
    return counts, earliest
