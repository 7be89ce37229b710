"""Choosing the mix that best predicts the held-out actions."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, identity

from openslopeone.model.arrays import Array
from openslopeone.model.constants import POPULAR, SCORE_DECIMALS, Scoring
from openslopeone.model.kernel import in_threads, kernel
from openslopeone.model.learn.holdout import MEASURED_PLACES, HeldOut, fit_softmax, gains, is_better
from openslopeone.model.learn.hot import (
    TERMS,
    TREND_ITEMS,
    Stretch,
    Votes,
    fit_trend,
    named,
    prior_of,
    trend_of,
)
from openslopeone.model.learn.mix import MixWeights, Parts, default_mix, fold, l2_penalty
from openslopeone.model.lists import (
    Seeds,
    catalogue_of,
    filled_lists,
    hottest,
    neighbor_lists,
    pattern,
)
from openslopeone.model.ratings import Ratings, first_times
from openslopeone.model.scorer import Catalogue, own_terms
from openslopeone.model.selection import arrays
from openslopeone.model.weights import HotWeights, ListModel, Trends
from openslopeone.results import Mix
from openslopeone.values import UNIT

CANDIDATES = 100  # the mix is fitted to order the top of each list, which is all that people see
HOT_PLACES = 50
TRENDING, VIEWED = "trending", "viewed lately"
MIX_DECIMALS = 3  # so that the last bits, which differ between BLAS libraries, change nothing


class ChosenMix(NamedTuple):
    """A mix, the weights of the trend, and how well they did on the held-out actions."""

    mix: MixWeights
    trend: dict[str, float]
    figures: Mix


class RankingExamples(NamedTuple):
    """A row for each candidate of each held-out action whose item is among its candidates.

    A candidate's score is its `features` times the mix. `target` is the action's weight at its
    item, and otherwise 0.
    """

    action: Array
    features: Array
    target: Array

    def where(self, keep: Array) -> "RankingExamples":
        return RankingExamples(*(column[keep] for column in self))

    def fit(self, default: Array, penalty: Array, guess: Array) -> Array:
        given = self.features, self.action, self.target
        return fit_softmax(*given, default, penalty, guess).round(MIX_DECIMALS)

    def places(self, mix: Array) -> tuple[Array, Array]:
        """Each action, and the place that the mix gives its item."""
        order = np.lexsort((-(self.features @ mix).round(SCORE_DECIMALS), self.action))
        found = np.flatnonzero(self.target[order])
        return self.action[found], found - np.searchsorted(self.action, self.action[found])


def choose_mix(parts: Parts, held: HeldOut, scoring: Scoring, trust: float) -> ChosenMix:
    """Fit the mix to the held-out actions, with what is hot counted as it stood before each.

    `parts` were learned from the earlier ratings. An action's candidates are the best by the
    default mix, and the hottest; a miss there scores nothing. Each half of the users is scored with
    a mix that was fitted to the other half, so that choosing does not inflate the score.
    """
    default, penalty = default_mix(parts, scoring, trust), l2_penalty(parts, scoring, trust).flat
    votes, seen = Votes(held.log, scoring, held.starts), ruled_out(held.histories, scoring)
    candidates = np.full((len(held.items), CANDIDATES + HOT_PLACES), -1)
    prior = prior_of(votes.terms(held.starts[0]), HotWeights(named(default.hot)))
    model = ListModel(
        fold(parts, default.pairs, scoring), Trends(prior, prior), default.scoring(scoring)
    )
    for lists in neighbor_lists(held.histories, model, limit=CANDIDATES, seen=seen):
        candidates[lists.row, lists.place] = np.where(lists.source == POPULAR, -1, lists.item)

    stretches, terms = [], np.zeros((*candidates.shape, len(TERMS)), np.float32)
    for number, start in enumerate(held.starts):
        now, rows = votes.terms(start), np.flatnonzero(held.stretch == number)
        items = np.union1d(*(hottest(now[:, k] * (now[:, 0] > 0), TREND_ITEMS) for k in (1, 2)))
        stretches.append(Stretch(items, now[items], held.chosen[[number]].toarray()[0, items]))
        terms[rows] = now[candidates[rows]]
    trend, plain = fit_trend(stretches), _PlainLists(held, seen, scoring)
    for number, (items, now, _) in enumerate(stretches):
        rows = np.flatnonzero(held.stretch == number)
        best = hottest(trend_of(now, trend), len(items))
        hot = items[best[:HOT_PLACES]]
        is_new = (seen[rows][:, hot].toarray() == 0) & (
            candidates[rows, :CANDIDATES, None] != hot
        ).all(axis=1)
        candidates[rows, CANDIDATES : CANDIDATES + len(hot)] = np.where(is_new, hot, -1)
        terms[rows, CANDIDATES : CANDIDATES + len(hot)] = now[best[:HOT_PLACES]]
        plain.try_on(rows, items[best])
    examples = _examples(parts, held, scoring, candidates, terms)

    mix, places = examples.fit(default.flat, penalty, default.flat), []
    halves = [examples.where(held.half[examples.action] == side) for side in (True, False)]
    for scored, fitted in (halves, halves[::-1]):
        places.append(scored.places(fitted.fit(default.flat, penalty, mix)))
    actions, found = np.concatenate(places, axis=1)
    ours = gains(actions, found, np.ones(len(held.items), int))
    return ChosenMix(default.like(mix), trend, plain.compared_with(ours))


class _PlainLists:
    """What each list that needs no model scores on each held-out action."""

    def __init__(self, held: HeldOut, seen: csr_array, scoring: Scoring) -> None:
        self.held, self.seen = held, seen
        self.catalogue = catalogue_of(held.earlier.raters)
        self.scores = {TRENDING: np.zeros(len(held.items))}
        self.scores["most chosen ever"] = self._gains(np.arange(len(held.items)), self.catalogue)
        if scoring.has_open_items:
            self.scores[VIEWED] = np.zeros(len(held.items))

    def try_on(self, rows: Array, trending: Array) -> None:
        """For the actions of one stretch, given its trending items."""
        catalogue = self.catalogue._replace(fallback=trending)
        self.scores[TRENDING][rows] = self._gains(rows, catalogue)
        if VIEWED in self.scores:
            theirs = self.held.histories.rows(rows)
            cells = theirs.counts, theirs.by_user.indices, theirs.by_user.indptr
            interest = csr_array(cells, theirs.by_user.shape)
            self.scores[VIEWED][rows] = self._gains(rows, catalogue, interest)

    def compared_with(self, ours: Array) -> Mix:
        means = {name: float(each.mean()) for name, each in self.scores.items()}
        best, common = (max(each, key=means.__getitem__) for each in (means, list(means)[:2]))
        wins = (is_better(ours - self.scores[name], self.held.people) for name in (best, common))
        return Mix({}, len(ours), float(ours.mean()), means[TRENDING], best, means[best], *wins)

    def _gains(self, rows: Array, catalogue: Catalogue, scores: csr_array | None = None) -> Array:
        lists = filled_lists(self.seen[rows], catalogue, MEASURED_PLACES, scores)
        found = lists.item == self.held.items[rows[lists.row]]
        return gains(lists.row[found], lists.place[found], np.ones(len(rows), int))


def ruled_out(histories: Ratings, scoring: Scoring) -> csr_array:
    """An entry for each item that a history keeps out of its list."""
    values = histories.by_user.data
    is_open = (values > 0) & (values < UNIT) & bool(scoring.has_open_items)
    return pattern(histories.where(~is_open).by_user)


def _examples(
    parts: Parts, held: HeldOut, scoring: Scoring, candidates: Array, hot: Array
) -> RankingExamples:
    seeds = Seeds.of(held.histories, scoring)
    actions = np.flatnonzero((candidates == held.items[:, None]).any(axis=1))
    candidates = candidates[actions]
    present = candidates >= 0
    action, item = actions[present.nonzero()[0]], candidates[present]

    def evidence(strength: Array, part: csr_array) -> Array:
        given = seeds.starts, seeds.item, np.array(strength)
        return _evidence(actions, candidates, given, arrays(part))[present].astype(np.float32)

    liked = seeds.strength * ~seeds.disliked[:, None]
    first_at, visit = first_times(held.log)[item], seeds.visit[action]
    is_new = (visit > -np.inf) & (visit < first_at) & (first_at < held.starts[held.stretch[action]])
    features = [*in_threads(partial(evidence, liked), parts.pairs.values())]
    features += [hot[actions][present], is_new[:, None]]
    if scoring.has_open_items:
        itself = csr_array(identity(len(parts.raters), np.float32, "csr"))
        own = own_terms(seeds.value, seeds.interest, seeds.strength)
        features += [evidence(three, itself) for three in np.split(own, 2, axis=1)]
    return RankingExamples(
        action,
        np.concatenate(features, axis=1, dtype=float),
        (item == held.items[action]) * held.weights[action],
    )


@kernel
def _evidence(
    actions: Array,
    candidates: Array,
    seeds: tuple[Array, Array, Array],
    part: tuple[Array, Array, Array],
) -> Array:
    """What one part adds to each action's candidates, through each of the three strengths."""
    seed_starts, seed_items, strength = seeds
    starts, columns, values = part
    sums = np.zeros((len(actions), candidates.shape[1], 3))
    place_of = np.full(len(starts), -1, np.int32)  # the last entry takes the empty places
    for row in range(len(actions)):
        for place in range(candidates.shape[1]):
            place_of[candidates[row, place]] = place
        for seed in range(seed_starts[actions[row]], seed_starts[actions[row] + 1]):
            for at in range(starts[seed_items[seed]], starts[seed_items[seed] + 1]):
                place = place_of[np.uint32(columns[at])]
                if place >= 0:
                    for k in range(3):
                        sums[row, place, k] += strength[seed, k] * values[at]
        for item in candidates[row]:
            place_of[item] = -1
    return sums
