"""How much of the catalogue people's lists show."""

import numpy as np

from openslopeone.model.learn.fitting import MEASURED_PLACES
from openslopeone.model.learn.tuning import settled
from openslopeone.model.score.lists import neighbor_lists
from openslopeone.model.sources import POPULAR
from openslopeone.results import Coverage
from openslopeone.training import TrainedModel, TrainingData

MOST_PEOPLE, MOST_ROWS = 20_000, 5_000_000  # past these, it would slow a build or double its rows
TOP_SHARE = 0.1  # of the items, which count as the most popular


def measure_coverage(data: TrainingData, trained: TrainedModel) -> Coverage:
    """From the list of every user, or on a site with no users, of every guest."""
    everyone = len(data.ratings.user_ids) or len(data.histories.user_ids)
    people = data.histories.rows(np.arange(0, everyone, everyone // (MOST_PEOPLE + 1) + 1))
    has_unsold = trained.neighbor_rows <= MOST_ROWS
    model, raters = trained.lists if has_unsold else trained.learned, data.histories.raters
    kinds = np.where(raters > 0, 1, 2)
    kinds[np.argsort(-raters, kind="stable")[: int(np.ceil(TOP_SHARE * data.sold.sum()))]] = 0
    is_listed, places = np.zeros(len(raters), bool), np.zeros(4)
    seen, by_trend = settled(people, model.scoring), 0.0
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
        shares=dict(zip(("popular", "others", "new", "filler"), shares, strict=True)),
        trend_share=round(by_trend / max(1, places.sum()), 4),
    )
