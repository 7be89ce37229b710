"""Choosing the mix that best predicts the held-out actions."""

from typing import NamedTuple

import numpy as np

from openslopeone.model.arrays import Array
from openslopeone.model.constants import SCORE_DECIMALS, Scoring
from openslopeone.model.kernel import in_threads, kernel
from openslopeone.model.learn.fitting import MEASURED_PLACES, fit_softmax, ndcg
from openslopeone.model.learn.holdout import HeldOut
from openslopeone.model.learn.mix import default_mix, fold, l2_penalty
from openslopeone.model.learn.parts import Parts
from openslopeone.model.score.lists import Batch, Seeds, catalogue_of, filled_lists, neighbor_lists
from openslopeone.model.selection import arrays

CANDIDATES = 100  # the mix is fitted to order the top of each list, which is all that people see
MIX_DECIMALS = 3  # so that the last bits, which differ between BLAS libraries, change nothing


class ChosenMix(NamedTuple):
    """A mix, its held-out nDCG@10, and that of the trending list."""

    mix: Array
    ndcg: float
    trending_ndcg: float


class RankingExamples(NamedTuple):
    """A row for each candidate of each held-out action whose item is among its candidates.

    A candidate's score is its `features` times the mix, and `target` marks the action's item.
    """

    action: Array
    features: Array
    target: Array

    def where(self, keep: Array) -> "RankingExamples":
        return RankingExamples(*(column[keep] for column in self))

    def fit(self, default: Array, penalty: Array, guess: Array) -> Array:
        given = self.features, self.action, self.target * 1.0
        mix = fit_softmax(*given, default.ravel(), penalty.ravel(), guess.ravel())
        return mix.reshape(default.shape).round(MIX_DECIMALS)

    def places(self, mix: Array) -> Array:
        """The place that the mix gives each action's item."""
        order = np.lexsort((-(self.features @ mix.ravel()).round(SCORE_DECIMALS), self.action))
        found = np.flatnonzero(self.target[order])
        return found - np.searchsorted(self.action, self.action[found])


def choose_mix(parts: Parts, held: HeldOut, scoring: Scoring, trust: float) -> ChosenMix:
    """Fit the mix to all the held-out actions. `parts` were learned from the earlier ratings.

    The default mix picks each action's candidates from the whole catalogue, and a miss there scores
    nothing. Each half of the users is scored with a mix that was fitted to the other half, so that
    choosing does not inflate the score.
    """
    default, penalty = default_mix(parts, trust), l2_penalty(parts, trust)
    seen, seeds = held.histories.by_user, Seeds.of(held.histories, scoring)
    model = fold(parts, default, scoring)
    batches = neighbor_lists(held.histories, model, limit=CANDIDATES)
    lists = Batch(*map(np.concatenate, zip(*batches, strict=True)))
    candidates = np.full((len(held.items), CANDIDATES), -1)
    candidates[lists.row, lists.place] = np.where(lists.is_filler, -1, lists.item)
    examples = _examples(parts, seeds, candidates, held.items)

    mix = examples.fit(default, penalty, default)
    places = [lists.place[lists.is_filler & (lists.item == held.items[lists.row])]]
    halves = [examples.where(held.half[examples.action] == side) for side in (True, False)]
    for scored, fitted in (halves, halves[::-1]):
        places.append(scored.places(fitted.fit(default, penalty, mix)))
    trending = filled_lists(seen, catalogue_of(model.trends.trend), MEASURED_PLACES)
    found = np.concatenate(places), trending.place[trending.item == held.items[trending.row]]
    ones = np.ones(len(held.items), int)
    return ChosenMix(mix, *(ndcg(np.arange(len(each)), each, ones) for each in found))


def _examples(parts: Parts, seeds: Seeds, candidates: Array, wanted: Array) -> RankingExamples:
    actions = np.flatnonzero((candidates == wanted[:, None]).any(axis=1))
    candidates = candidates[actions]
    liked = seeds.starts, seeds.item, seeds.strength * ~seeds.disliked[:, None]
    evidence = in_threads(
        lambda part: _evidence(actions, candidates, liked, arrays(part)), parts.pairs.values()
    )
    features = np.concatenate([*evidence, parts.activity.logs[candidates]], axis=2)
    present = candidates >= 0
    action = actions[present.nonzero()[0]]
    return RankingExamples(action, features[present], candidates[present] == wanted[action])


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
