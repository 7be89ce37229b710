"""The second phase of a build: from what users did to the rows of the learned tables."""

import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Self

import polars as pl
import sqlalchemy as sa
from scipy.sparse import csr_array

from openslopeone.building.pair_tables import both_ways
from openslopeone.building.rows import item_rows, pair_rows, trend_rows
from openslopeone.building.training_data import TrainingData
from openslopeone.model.constants import DECIMALS
from openslopeone.model.learn import unsold
from openslopeone.model.learn.charges import hold_back_charges
from openslopeone.model.learn.likeness import nearest_items
from openslopeone.model.learn.list_model import learn
from openslopeone.model.learn.rating_weights import learn_rating_weights
from openslopeone.model.learn.together import learn_together
from openslopeone.model.ratings import positions
from openslopeone.model.spread import Means
from openslopeone.model.weights import (
    ListModel,
    Neighbors,
    RatingWeights,
    Repeats,
    Together,
    Trends,
)
from openslopeone.results import Mix
from openslopeone.schema import tables
from openslopeone.values import Scale, Values


@dataclass(frozen=True)
class Learned:
    """The rating `weights` are over the items that users rated, and the rest over every item.

    `borrowed` holds the rows that unsold items add to those of the `lists` and of `together`.
    """

    data: TrainingData
    values: Values
    lists: ListModel
    together: Together
    borrowed: tuple[Neighbors, Together]
    repeats: Repeats
    weights: RatingWeights
    mix: Mix | None

    @classmethod
    def of(cls, data: TrainingData, values: Values, scale: Scale | None, means: Means) -> Self:
        features, sold, shares = data.features, data.sold, data.shares
        likeness = nearest_items(features, wanted=sold, among=sold)
        learned, weights = means.both(
            lambda: learn(data.histories, values, scale, likeness=likeness, means=means),
            lambda: learn_rating_weights(data.ratings, means.spread),
        )
        lists, tuning = learned
        neighbors = hold_back_charges(lists.neighbors, data.charges)
        together = learn_together(data.baskets, memory=means.memory)
        trends = Trends(*((column * shares).round(DECIMALS) for column in lists.trends))

        kin = unsold.find_kin(features, sold, trends.trend)
        lists = lists._replace(neighbors=neighbors, trends=unsold.borrow_trends(kin, trends))
        borrowed = unsold.borrow_neighbors(kin, neighbors), unsold.borrow_together(kin, together)
        mix = Mix(*tuning) if tuning else None
        return cls(data, values, lists, together, borrowed, data.repeats(), weights, mix)

    @property
    def neighbors(self) -> int:
        return len(self.lists.neighbors.first) + len(self.borrowed[0].first)

    @property
    def pairs(self) -> int:
        others = self.together, self.borrowed[1], self.weights
        return self.neighbors + sum(len(rows.first) for rows in others)

    def strongest(self) -> csr_array:
        """The pairs behind the lists, in both directions, over the items that users rated."""
        rated_ids, neighbors = self.data.ratings.item_ids, self.lists.neighbors
        places = positions(self.data.item_ids, rated_ids)
        first, second = places[neighbors.first], places[neighbors.second]
        rated = (first >= 0) & (second >= 0)
        return both_ways(first[rated], second[rated], len(rated_ids))

    def rows(self, portion: int) -> Iterator[tuple[sa.Table, pl.DataFrame]]:
        """Each table with some of its rows, `portion` at a time."""
        data, lists, weights = self.data, self.lists, self.weights
        scoring: dict[str, object] = {
            "id": 1,
            "learned_at": time.time(),
            **lists.scoring._asdict(),
            **self.repeats.scoring._asdict(),
        }
        scoring["mix"] = json.dumps(asdict(self.mix) if self.mix else None)

        def merged(table: sa.Table, own: unsold.Rows, added: unsold.Rows) -> Iterator[pl.DataFrame]:
            for rows in unsold.merge_in_portions(own, added, len(data.item_ids), portion):
                yield from pair_rows(table, data.item_ids, rows, portion)

        contents: dict[sa.Table, Iterable[pl.DataFrame]] = {
            tables.scoring: [pl.DataFrame([scoring])],
            tables.item_stats: [item_rows(data.ratings, self.values, weights.baseline)],
            tables.trends: [trend_rows(data.item_ids, lists.trends, self.repeats, data.sold)],
            tables.neighbors: merged(tables.neighbors, lists.neighbors, self.borrowed[0]),
            tables.together: merged(tables.together, self.together, self.borrowed[1]),
            tables.rating_neighbors: pair_rows(
                tables.rating_neighbors, data.ratings.item_ids, weights[1:], portion
            ),
        }
        for table, frames in contents.items():
            yield from ((table, frame) for frame in frames)
