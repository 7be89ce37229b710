"""Which ratings a build would accept, and which held-out ones a list should find."""

from typing import NamedTuple

import numpy as np
import polars as pl

from openslopeone.errors import InputError
from openslopeone.model.strays import Histogram, accepted_range, scale_in_use
from openslopeone.values import EVERY_RATING, UNIT, Meaning, Scale

RELEVANT_FROM = 0.75  # of the way up the scale
RAREST_LIKES = 0.03  # with a smaller share in the top quarter, the numbers are hardly ratings


class Relevance(NamedTuple):
    """A held-out rating of `threshold` ten-thousandths or more is one that a list should find."""

    accepted: Scale = EVERY_RATING
    scale: Scale | None = None
    threshold: int = 0

    @property
    def is_accepted(self) -> pl.Expr:
        low, high = (round(end * UNIT) for end in self.accepted)
        return pl.col("rating").is_between(low, high)


def find_relevance(
    train: pl.DataFrame, test: pl.DataFrame, meaning: Meaning, declared: Scale | None
) -> Relevance:
    """The threshold is the lowest rating in use in the scale's top quarter: 4 for half stars."""
    if not meaning.is_opinion or train.is_empty() or test.is_empty():
        return Relevance()
    units, counts = np.unique(train["rating"].to_numpy(), return_counts=True)
    histogram = Histogram(units / UNIT, counts)
    accepted = accepted_range(histogram, declared)
    kept = histogram.within(accepted)
    found = Relevance(accepted, scale_in_use(kept, declared))
    low, high = found.scale or (kept.values[0], kept.values[0])
    cut = round((low + RELEVANT_FROM * (high - low)) * UNIT)
    ratings = pl.concat([rows.filter(found.is_accepted)["rating"] for rows in (train, test)])
    liked = ratings.to_numpy()[ratings.to_numpy() >= cut]
    if not declared and len(liked) < RAREST_LIKES * len(ratings):
        raise InputError(
            f"Only {len(liked):,} of the {len(ratings):,} ratings are in the top quarter of the "
            f"scale {low:g} to {high:g}, so the figures would rest on a few users. If the numbers "
            "are counts, give values=plays (--values plays). If they are ratings, give the `scale`."
        )
    if test.filter(found.is_accepted, pl.col("rating") >= cut).is_empty():
        raise InputError(
            f"No held-out rating is {cut / UNIT:g} or more, so the lists have nothing to find. "
            f"Hold out more ratings, or check that the scale is {low:g} to {high:g}."
        )
    return found._replace(threshold=int(liked.min()))
