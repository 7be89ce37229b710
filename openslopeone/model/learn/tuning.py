"""Choosing the mix that best predicts the held-out actions."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from openslopeone.model.arrays import Array
from openslopeone.model.constants import SCORE_DECIMALS, Scoring
from openslopeone.model.kernel import in_threads, kernel
from openslopeone.model.learn.holdout import HeldOut
from openslopeone.model.learn.mix import default_mix, fold, stiffness
from openslopeone.model.learn.parts import Parts
from openslopeone.model.score.evidence import Scorer
from openslopeone.model.score.lists import popular_lists
from openslopeone.model.score.seeds import Seeds, history_seeds
from openslopeone.model.score.shortlists import Fill
from openslopeone.model.selection import arrays

CANDIDATES = 100  # the mix is fitted to order the top of each list, which is all that people see
MOST_STEPS, TOLERANCE = 30, 0.01
MIX_DECIMALS = 3  # so that the last bits, which differ between BLAS libraries, change nothing
MEASURED_PLACES = 10


class ChosenMix(NamedTuple):
    """A mix, its held-out nDCG@10, and that of the trending list."""

    mix: Array
    ndcg: float
    trending_ndcg: float


class Contests(NamedTuple):
    """The held-out actions whose item is among the default mix's candidates.

    `features` is actions by candidates by entries of the mix: a candidate's score is its features
    times the mix. `present` is false at the empty places of a short list.
    """

    actions: Array
    features: Array
    present: Array
    winner: Array

    def where(self, keep: Array) -> "Contests":
        return Contests(*(column[keep] for column in self))


def choose_mix(parts: Parts, held: HeldOut, scoring: Scoring, trust: float) -> ChosenMix:
    """Fit the mix to all the held-out actions. `parts` were learned from the earlier ratings.

    The default mix picks each action's candidates from the whole catalogue, and a miss there scores
    nothing. Each half of the users is scored with a mix that was fitted to the other half, so that
    choosing does not inflate the score.
    """
    default, penalty = default_mix(parts, trust), stiffness(parts, trust).ravel()
    seen, seeds = held.histories.by_user, history_seeds(held.histories, scoring)
    pairs, trends, _ = fold(parts, default, scoring)
    scorer = Scorer(pairs, (pairs.last, pairs.recent, pairs.lasting), trends, seen.shape[1])
    lists = scorer.lists(seeds, seen, CANDIDATES, 0)
    candidates = np.full((len(held.items), CANDIDATES), -1)
    candidates[lists.row, lists.place] = np.where(lists.is_filler, -1, lists.item)
    contests = _contests(parts, seeds, candidates, held.items)

    mix = _fit(contests, default, penalty, default)
    gain = _gain(lists.place[lists.is_filler & (lists.item == held.items[lists.row])])
    halves = (
        contests.where(held.half[contests.actions]),
        contests.where(~held.half[contests.actions]),
    )
    for scored, fitted in (halves, halves[::-1]):
        gain += _gain(_places(scored, _fit(fitted, default, penalty, mix)))
    trending = sum(
        _gain(batch.place[batch.item == held.items[batch.row]])
        for batch in popular_lists(seen, Fill.of(trends.trend), limit=MEASURED_PLACES)
    )
    return ChosenMix(mix, gain / len(held.items), trending / len(held.items))


def _gain(places: Array) -> float:
    """The sum of the nDCG of lists whose one wanted item is at these places, counted from 0."""
    return float((1 / np.log2(places[places < MEASURED_PLACES] + 2)).sum())


def _places(contests: Contests, mix: Array) -> Array:
    """The place that the mix gives each winner."""
    scores = np.where(contests.present, contests.features @ mix.ravel(), -np.inf)
    order = np.argsort(-scores.round(SCORE_DECIMALS), axis=1, kind="stable")
    return np.nonzero(order == contests.winner[:, None])[1]


def _contests(parts: Parts, seeds: Seeds, candidates: Array, wanted: Array) -> Contests:
    actions, winner = np.nonzero(candidates == wanted[:, None])
    actions, candidates = actions.copy(), candidates[actions]
    liked = seeds.starts, seeds.item, seeds.strength * (seeds.level * ~seeds.disliked)[:, None]
    evidence = in_threads(
        lambda part: _evidence(actions, candidates, liked, arrays(part)), parts.pairs.values()
    )
    features = np.concatenate([*evidence, parts.activity.logs[candidates]], axis=2)
    return Contests(actions, features, candidates >= 0, winner)


def _fit(contests: Contests, default: Array, penalty: Array, guess: Array) -> Array:
    """Newton's method on the softmax loss of the winners, with a pull toward the default mix.

    The pull is fixed while the loss grows with the contests, so few of them move the mix little.
    There is one optimum, so the `guess` changes only how soon it is found.
    """
    _, features, present, winner = contests
    flat, rows = features.reshape(-1, default.size), np.arange(len(winner))
    usual = default.ravel()

    def evaluate(mix: Array) -> tuple[float, Array]:
        logs = log_softmax(np.where(present, (flat @ mix).reshape(present.shape), -np.inf), axis=1)
        return penalty @ (mix - usual) ** 2 / 2 - logs[rows, winner].sum(), np.exp(logs)

    mix = guess.ravel()
    loss, chance = evaluate(mix)
    for _ in range(MOST_STEPS):
        weighted = features * chance[:, :, None]
        expected = weighted.sum(axis=1)
        slope = (expected - features[rows, winner]).sum(axis=0) + penalty * (mix - usual)
        curve = weighted.reshape(flat.shape).T @ flat - expected.T @ expected + np.diag(penalty)
        step = np.linalg.solve(curve, slope)
        # Far from the optimum, a whole step can overshoot.
        while (trial := evaluate(mix - step))[0] > loss and np.abs(step).max() > TOLERANCE:
            step /= 2
        mix, (loss, chance) = mix - step, trial
        if np.abs(step).max() <= TOLERANCE:
            break
    return mix.reshape(default.shape).round(MIX_DECIMALS)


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
