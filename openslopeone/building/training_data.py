"""All that the lists are learned from: users' ratings, single events and the catalogue."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from openslopeone.history.baskets import (
    IS_KNOWN,
    PERSON,
    guest_histories,
    purchase_baskets,
    with_guests,
)
from openslopeone.history.summary import IS_PURCHASE, standing
from openslopeone.model.arrays import Array
from openslopeone.model.combine import on_items, stacked
from openslopeone.model.learn.buying_again import learn_repeats
from openslopeone.model.learn.charges import CHARGE_SHARE, find_charges
from openslopeone.model.learn.likeness import item_features
from openslopeone.model.ratings import Ratings, positions
from openslopeone.model.weights import Repeats
from openslopeone.values import Meaning


@dataclass(frozen=True)
class TrainingData:
    """`ratings` are the users' own. The rest has a column or a row for every item, even unsold.

    Attributes:
        histories: A row for each user and visitor, and one for each basket of a nameless guest.
        baskets: A row for each basket.
        purchases: The person's number, the item and the time of each purchase by a user or visitor.
        descriptions: Each item's title and categories.
    """

    ratings: Ratings
    histories: Ratings
    baskets: Ratings
    purchases: pl.DataFrame
    descriptions: pl.DataFrame

    @classmethod
    def of(
        cls,
        ratings: Ratings,
        events: pl.DataFrame,
        descriptions: pl.DataFrame,
        meaning: Meaning,
        limit: int,
    ) -> Self:
        """From weighed events. A guest or a basket of over `limit` items is left out."""
        events = with_guests(events, meaning)
        guests = guest_histories(events, meaning, limit)
        # The events of a crawler teach nothing.
        is_counted = pl.col("user").is_in(ratings.user_ids.implode()) & pl.col("item").is_in(
            ratings.item_ids.implode()
        )
        is_counted |= pl.col("guest").is_in(guests.user_ids.implode())
        events = standing(events.filter(is_counted, meaning.has_kinds), meaning)
        baskets = purchase_baskets(events, limit)
        known = [ratings.item_ids, guests.item_ids, baskets.item_ids, descriptions["item_id"]]
        item_ids = pl.concat(known).unique().sort().alias("item_id")
        bought = events.filter(IS_PURCHASE, IS_KNOWN).with_columns(
            user=pl.struct(PERSON).rank("dense")
        )
        one_order = (
            pl.col("basket").is_null() | pl.struct("user", "item", "basket").is_last_distinct()
        )
        return cls(
            ratings,
            stacked(on_items(ratings, item_ids), on_items(guests, item_ids)),
            on_items(baskets, item_ids),
            bought.sort("time").filter(one_order).select("user", "item", "time"),
            item_ids.to_frame().join(descriptions, "item_id", "left", maintain_order="left"),
        )

    @property
    def item_ids(self) -> pl.Series:
        return self.descriptions["item_id"]

    @property
    def has_guests(self) -> bool:
        return bool(self.histories.by_user.nnz > self.ratings.by_user.nnz)

    @cached_property
    def sold(self) -> Array:
        """For each item, whether anyone has done anything with it."""
        sold = np.zeros(len(self.item_ids), bool)
        sold[self.histories.by_user.indices] = True
        return sold

    @cached_property
    def described(self) -> Array:
        """For each item, whether it has a title or a category."""
        details = self.descriptions["title", "categories"]
        return details.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()

    @cached_property
    def features(self) -> csr_array:
        return item_features(self.descriptions)

    @cached_property
    def charges(self) -> Array:
        """For each item, whether it is postage or the like."""
        return find_charges(self.baskets)

    @property
    def shares(self) -> Array:
        """What each item's learned numbers are multiplied by, so that no charge leads a list."""
        return np.where(self.charges, CHARGE_SHARE, 1.0)

    def repeats(self) -> Repeats:
        users, items, times = self.purchases
        columns = users.to_numpy(), positions(items, self.item_ids), times.to_numpy()
        return learn_repeats(*columns, len(self.item_ids), self.charges)
