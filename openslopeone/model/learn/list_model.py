"""Learning the default lists, from start to finish. docs/neighbors.md has the formulas."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.constants import DECIMALS, MAX_SEEDS, Scoring
from openslopeone.model.kernel import TrainingResources, locally
from openslopeone.model.learn.holdout import foretells_purchases, hold_out, sells
from openslopeone.model.learn.hot import item_trends, named
from openslopeone.model.learn.mix import default_mix, describe, fold, learn_parts
from openslopeone.model.learn.sequences import items_per_instant
from openslopeone.model.learn.tuning import HOT_PLACES, ChosenMix, choose_mix
from openslopeone.model.ratings import Ratings
from openslopeone.model.scale import Steps, level_scoring
from openslopeone.model.scorer import strength_sums
from openslopeone.model.weights import HotWeights, ListModel, Neighbors
from openslopeone.results import Mix
from openslopeone.values import MEANINGS, UNIT, Values

SEED_WINDOW = 40
LASTING_POWER = 0.5  # with order, the lasting strength fades as one over the root of the position
SMALL_ORDER, MOST_STRETCH = 6, 2.5  # larger orders stretch the window of seeds, up to this much
ENOUGH_TIMED = 0.25  # order counts in full once this share of the ratings has it
FEWEST_HELD_OUT = 50
PAGE_POWER = 0.5  # where nothing is bought, as in a news feed

PRIOR_SHARE = 0.1  # in full, it would put hits on pages that they have little to do with


def learn(
    ratings: Ratings,
    values: Values,
    scale: tuple[float, float] | None,
    *,
    log: Ratings | None = None,
    similarity: csr_array | None = None,
    resources: TrainingResources = TrainingResources(),  # noqa: B008 (it cannot change)
) -> tuple[ListModel, Mix | None]:
    """Learn the model, and report the mix that was chosen. Data without order has no mix.

    `scale` is the lowest and highest rating, or None if no rating can be a dislike. Row i of
    `similarity` holds the items that are described most like i. The order of users does not change
    the result.
    """
    log = ratings if log is None else log
    scoring = level_scoring(Steps(ratings), values, scale)
    if MEANINGS[values].has_kinds:
        strengths = log.by_user.data
        is_shop, has_interest = sells(strengths), ((strengths > 0) & (strengths < UNIT)).any()
        scoring = scoring._replace(
            exclude_viewed=int(not is_shop), has_open_items=int(is_shop and has_interest)
        )
    trust = min(1, _later_share(ratings) / ENOUGH_TIMED)
    if not trust:
        parts, hot = learn_parts(ratings, scoring, None, resources), HotWeights({})
        neighbors = fold(parts, np.array([[0.0, 0.0, 1.0]]), scoring)
        scoring = default_mix(parts, scoring, trust).scoring(scoring)
        return ListModel(neighbors, item_trends(log, scoring, hot)[0], scoring, hot), None
    # A site that has only begun to store times keeps the lists that it had, and moves on gradually.
    # Where one order fills many positions, a position says less of an item's age.
    sharpness = trust / min(max(1, items_per_instant(ratings) / SMALL_ORDER), MOST_STRETCH)
    scoring = scoring._replace(
        ordered=1,
        seed_window=min(MAX_SEEDS, round(SEED_WINDOW / sharpness)),
        lasting_power=1 - sharpness * (1 - LASTING_POWER),
    )
    here = resources._replace(run_tasks=locally)  # tuning reads only a sample
    tuned, parts = resources.both(
        lambda: _tune(log, scoring, trust, similarity, here),
        lambda: learn_parts(ratings, scoring, similarity, resources),
    )
    (held_out, choice), default = tuned, default_mix(parts, scoring, trust)
    mix, trend, figures = choice or (default, None, Mix({}, held_out, None, None))
    scoring = mix.scoring(default.scoring(scoring))
    if choice:
        scoring = scoring._replace(
            hot_places=HOT_PLACES, page_power=PAGE_POWER * scoring.exclude_viewed
        )
    hot = HotWeights(named(mix.hot), trend)
    trends, tally = item_trends(log, scoring, hot)
    model = ListModel(fold(parts, mix.pairs, scoring), trends, scoring, hot, tally=tally)
    model = model._replace(neighbors=with_pages(model, similarity))
    return model, replace(figures, weights=describe(parts, mix.pairs, model))


def _later_share(ratings: Ratings) -> float:
    """The share of the ratings that are later than the oldest. One without a time is the oldest."""
    if ratings.times is None or not len(ratings.times):
        return 0.0
    oldest = np.fmax(ratings.times.min(), -np.inf)  # the minimum is NaN if any time is
    return np.count_nonzero(ratings.times > oldest) / len(ratings.times)


def _tune(
    ratings: Ratings,
    scoring: Scoring,
    trust: float,
    similarity: csr_array | None,
    resources: TrainingResources,
) -> tuple[int, ChosenMix | None]:
    """How many actions were held out, and the mix that they chose."""
    if not foretells_purchases(ratings.by_user.data):  # own items then keep their default weights
        scoring = scoring._replace(has_open_items=0)
    held = hold_out(ratings, scoring, FEWEST_HELD_OUT / trust)
    if held is None:
        return 0, None
    parts = learn_parts(held.earlier, scoring, similarity, resources)
    return len(held.items), choose_mix(parts, held, scoring, trust)


def with_pages(model: ListModel, similarity: csr_array | None) -> Neighbors:
    """Adds to `related` the score of a list whose only seed is the page's item."""
    rows, sums = model.neighbors, strength_sums(model.scoring)
    if not len(rows.first):
        return rows
    last, recent, lasting = sums[1] - sums[0]
    pull = last * rows.last + recent * rows.recent + lasting * rows.lasting
    scores = pull + PRIOR_SHARE * model.trends.prior[rows.second]
    follows = np.where(pull > 0, scores, 0).astype(np.float32)
    related = _share_of_largest(rows.first, rows.related) + _share_of_largest(rows.first, follows)
    if similarity is not None:  # a stronger lift harms the rows that unsold items borrow
        related *= 1 + similarity[rows.first, rows.second]
    return rows._replace(related=related.astype(float).round(DECIMALS))


def _share_of_largest(first: Array, values: Array) -> Array:
    starts = np.flatnonzero(np.diff(first, prepend=-1))
    largest = np.maximum.reduceat(values, starts).clip(min=10.0**-DECIMALS)
    shares: Array = values / largest.repeat(np.diff(starts, append=len(first)))
    return shares
