"""How much of the catalogue a build's lists show, and the guard against far worse lists."""

import json
import math
from collections.abc import Callable, Sequence
from statistics import median_low

import numpy as np
import sqlalchemy as sa

from openslopeone.errors import BuildError
from openslopeone.model.constants import DAY, POPULAR
from openslopeone.model.learn.holdout import MEASURED_PLACES
from openslopeone.model.learn.list_model import learn
from openslopeone.model.learn.tuning import ruled_out
from openslopeone.model.lists import neighbor_lists
from openslopeone.model.ratings import Ratings, merged
from openslopeone.results import Coverage, Mix
from openslopeone.schema import tables
from openslopeone.schema.state import State
from openslopeone.training import TrainedModel, TrainingData
from openslopeone.values import Scale, Values

MOST_PEOPLE, MOST_ROWS = 20_000, 5_000_000  # past these, it would slow a build or double its rows
TOP_SHARE = 0.1  # of the items, which count as the most popular

RECENT_BUILDS, LEAST_SHARE, STANDARD_ERRORS = 7, 0.5, 3
RECENT_DAYS, RUSH = 60, 2  # a day with this many times the usual events may be a sale
Quality = tuple[float, int]  # an nDCG, and the number of held-out actions behind it


def measure_coverage(data: TrainingData, trained: TrainedModel) -> Coverage:
    """From the list of every user, or on a site with no users, of every guest."""
    everyone = len(data.ratings.user_ids) or len(data.histories.user_ids)
    people = data.histories.rows(np.arange(0, everyone, everyone // (MOST_PEOPLE + 1) + 1))
    has_unsold = trained.neighbor_rows <= MOST_ROWS
    model, raters = trained.lists if has_unsold else trained.learned, data.histories.raters
    kinds = np.where(raters > 0, 1, 2)
    kinds[np.argsort(-raters, kind="stable")[: int(np.ceil(TOP_SHARE * data.sold.sum()))]] = 0
    is_listed, places = np.zeros(len(raters), bool), np.zeros(4)
    seen, by_trend = ruled_out(people, model.scoring), 0.0
    for batch in (
        neighbor_lists(people, model, limit=MEASURED_PLACES, seen=seen) if everyone else ()
    ):
        is_listed[batch.item] = True
        share = model.trends.prior[batch.item] / batch.score.clip(min=1e-9)
        by_trend += np.where(batch.source == POPULAR, 1, share.clip(max=1)).sum()
        places += np.bincount(np.where(batch.source == POPULAR, 3, kinds[batch.item]), minlength=4)
    shares = (places / max(1, places.sum())).round(4).tolist()
    return Coverage(
        items=len(raters),
        listed=int(is_listed.sum()),
        people=len(people.user_ids),
        is_whole=has_unsold and len(people.user_ids) == everyone,
        shares=dict(zip(("popular", "others", "new", "fallback"), shares, strict=True)),
        trend_share=round(by_trend / max(1, places.sum()), 4),
    )


def recent_quality(connection: sa.Connection, state: State) -> list[Quality]:
    """Of the builds that led to the model. It is stored there, so a rollback restores it too."""
    stored = state.serving_model and connection.scalar(sa.select(tables.scoring.c.recent_quality))
    return [(ndcg, actions) for ndcg, actions in json.loads(stored or "[]")]


def with_latest(recent: Sequence[Quality], mix: Mix | None) -> list[Quality]:
    latest = [(mix.ndcg, mix.held_out)] if mix and mix.ndcg is not None else []
    return [*recent, *latest][-RECENT_BUILDS:]


def check_not_collapsed(
    recent: Sequence[Quality], mix: Mix | None, second_opinion: Callable[[], Mix | None]
) -> None:
    """A sale changes a few days, and broken data all of them. The `second_opinion` tells which."""
    if not recent or mix is None or not _has_collapsed(usual := median_low(recent), mix):
        return
    other = second_opinion()
    if other is None or other.ndcg is None or _has_collapsed(usual, other):
        raise BuildError(
            f"The new lists predict far worse than those of recent builds (nDCG@10 of "
            f"{mix.ndcg:.4f} against {usual[0]:.4f}), so the model was kept. Check the ids and "
            "times in your data. If the change is meant, run `openslopeone build --force`."
        )


def _has_collapsed(usual: Quality, now: Mix) -> bool:
    ndcg, actions = usual
    if now.ndcg is None:
        return False
    # An action scores from 0 to 1, which bounds its variance.
    error = math.sqrt(ndcg * (1 - ndcg) * (1 / actions + 1 / now.held_out))
    return now.ndcg < min(LEAST_SHARE * ndcg, ndcg - STANDARD_ERRORS * error)


def on_ordinary_days(log: Ratings, values: Values, scale: Scale | None) -> Mix | None:
    """What a build would measure without the latest day, and without recent days of a rush."""
    clock = log.clock()
    age = ((clock.max() - clock).clip(max=RECENT_DAYS * DAY) // DAY).astype(np.intp)
    counts = np.bincount(age, minlength=RECENT_DAYS + 1)[:RECENT_DAYS]
    is_unusual = np.append(counts > RUSH * np.median(counts[counts > 0]), False)
    is_unusual[0] = True
    ordinary = log.where(~is_unusual[age])
    return learn(merged(ordinary), values, scale, log=ordinary)[1] if ordinary.sizes[0] else None
