"""From what people did and what items are, to a model. Builds and evaluations both train here."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from openslopeone.history.summary import (
    IS_KNOWN,
    IS_PURCHASE,
    PERSON,
    STRENGTH,
    by_person,
    guest_histories,
    purchase_baskets,
    standing,
    weighed,
    with_guests,
)
from openslopeone.model.arrays import Array
from openslopeone.model.constants import DAY, DECIMALS
from openslopeone.model.kernel import TrainingResources
from openslopeone.model.learn import unsold
from openslopeone.model.learn.list_model import learn
from openslopeone.model.learn.purchases import (
    CHARGE_SHARE,
    find_charges,
    hold_back_charges,
    learn_repeats,
    learn_together,
)
from openslopeone.model.learn.rating_weights import learn_rating_weights
from openslopeone.model.learn.similar_items import item_features, nearest_items
from openslopeone.model.lists import find_tiers
from openslopeone.model.ratings import Ratings, first_times, log_of, on_items, positions, stacked
from openslopeone.model.variants import (
    by_product,
    find_variants,
    product_descriptions,
    with_products,
)
from openslopeone.model.weights import (
    ListModel,
    Neighbors,
    RatingWeights,
    Repeats,
    Together,
    Trends,
)
from openslopeone.results import Mix
from openslopeone.values import UNIT, Meaning, Scale

SMALL_SITE = 100  # people. With so few, nearly every item has been chosen by only one.


@dataclass(frozen=True)
class TrainingData:
    """`ratings` are the users' own. The rest has a column or a row for every product, even unsold.

    Attributes:
        histories: A row for each user and visitor, and one for each basket of a nameless guest.
        log: The single events behind those rows, or for ratings and plays the same rows.
        baskets: A row for each basket.
        purchases: The person's number, the item and the time of each purchase by a user or visitor.
        descriptions: Each item's title and categories.
        variants: The items that are learned as their product.
    """

    meaning: Meaning
    ratings: Ratings
    histories: Ratings
    log: Ratings
    baskets: Ratings
    purchases: pl.DataFrame
    descriptions: pl.DataFrame
    variants: pl.DataFrame

    @classmethod
    def of(
        cls,
        ratings: Ratings,
        events: pl.DataFrame,
        descriptions: pl.DataFrame,
        meaning: Meaning,
        limit: int,
        variants: pl.DataFrame | None = None,
    ) -> Self:
        """From weighed events. A guest or a basket of over `limit` items is left out.

        The `variants` are by default those that the descriptions' parents give.
        """
        variants = find_variants(descriptions, ratings) if variants is None else variants
        own = by_product(ratings, variants)
        descriptions = product_descriptions(descriptions, variants)
        parts = [
            _Part.of(with_products(each, "item", variants), own, meaning, limit)
            for each in by_person(events)
        ]
        events = pl.concat(part.strongest for part in parts)
        baskets = purchase_baskets(events, limit)
        known = [own.item_ids, *(part.guests.item_ids for part in parts), baskets.item_ids]
        item_ids = pl.concat([*known, descriptions["item_id"]]).unique().sort().alias("item_id")
        bought = events.filter(IS_PURCHASE, IS_KNOWN).with_columns(
            user=pl.struct(PERSON).rank("dense")
        )
        one_order = (
            pl.col("basket").is_null() | pl.struct("user", "item", "basket").is_last_distinct()
        )
        histories = stacked(
            *(on_items(each, item_ids) for each in (own, *(p.guests for p in parts)))
        )
        log = (
            stacked(*(on_items(part.log, item_ids) for part in parts)) if len(events) else histories
        )
        return cls(
            meaning,
            ratings,
            histories,
            log,
            on_items(baskets, item_ids),
            bought.sort("time").filter(one_order).select("user", "item", "time"),
            item_ids.to_frame().join(descriptions, "item_id", "left", maintain_order="left"),
            variants,
        )

    @property
    def item_ids(self) -> pl.Series:
        return self.descriptions["item_id"]

    @property
    def guests(self) -> int:
        return int(self.histories.by_user.shape[0] - self.ratings.by_user.shape[0])

    @cached_property
    def sold(self) -> Array:
        """For each item, whether anyone has done anything with it."""
        sold = np.zeros(len(self.item_ids), bool)
        sold[self.histories.by_user.indices] = True
        return sold

    @cached_property
    def first_at(self) -> Array:
        return first_times(self.log)

    @property
    def newest_at(self) -> float | None:
        """The time of the latest rating or event. One that is dated after tomorrow is a mistake."""
        times = np.zeros(0) if self.log.times is None else self.log.times
        return float(np.max(times, where=times < time.time() + DAY, initial=0)) or None

    @cached_property
    def private(self) -> Array:
        """For each item, whether its own rows would show what one person in a crowd chose."""
        is_crowd = self.histories.by_user.shape[0] > SMALL_SITE
        private: Array = (self.histories.raters == 1) & is_crowd
        return private

    @property
    def description_hashes(self) -> pl.Series:
        """They may differ between releases of Polars, which only makes a refresh borrow anew."""
        return (
            self.descriptions["title", "categories"]
            .select(pl.col("title"), pl.col("categories").list.sort().list.join("|"))
            .hash_rows()
            .reinterpret(signed=True)
            // 2**12
        )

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

    def repeats(self) -> Repeats:
        users, items, times = self.purchases
        columns = users.to_numpy(), positions(items, self.item_ids), times.to_numpy()
        return learn_repeats(*columns, len(self.item_ids), self.charges)


class _Part(NamedTuple):
    """What some people's events give. The `strongest` of those that stand can form baskets."""

    guests: Ratings
    log: Ratings
    strongest: pl.DataFrame

    @classmethod
    def of(cls, events: pl.DataFrame, own: Ratings, meaning: Meaning, limit: int) -> Self:
        events = with_guests(events, meaning)
        guests = guest_histories(events, meaning, limit)
        # The events of a crawler teach nothing.
        is_counted = pl.col("user").is_in(own.user_ids.implode())
        is_counted &= pl.col("item").is_in(own.item_ids.implode())
        is_counted |= pl.col("guest").is_in(guests.user_ids.implode())
        events = events.filter(is_counted, meaning.has_kinds)
        against, events = events.filter(STRENGTH < 0), standing(events, meaning)
        item_ids = pl.concat([own.item_ids, guests.item_ids]).unique().sort()
        kept = *PERSON, "item", "basket", "time", "quantity", "strength", "family"
        strongest = events.filter(STRENGTH == STRENGTH.max()).select(kept)  # noqa: SIM300
        return cls(guests, _single_events(events, against, item_ids), strongest)


def held_back(trends: Trends, charges: Array) -> Trends:
    """So that no charge leads a list."""
    return Trends(*((each * np.where(charges, CHARGE_SHARE, 1)).round(DECIMALS) for each in trends))


def refreshed(counted: Trends, borrowed: Trends, sold: Array, charges: Array) -> Trends:
    """The newly `counted` trends of the `sold` items, and the others' as they were."""
    return Trends(*np.where(sold, held_back(counted, charges), borrowed))


def _single_events(chosen: pl.DataFrame, against: pl.DataFrame, item_ids: pl.Series) -> Ratings:
    """The events that stand, and those against an item that none of them speaks for."""
    against = against.join(chosen, ["user", "guest", "item"], "anti", nulls_equal=True)
    events = pl.concat([chosen, against], how="diagonal").select(
        "item",
        "time",
        user=pl.struct("user", "guest").rank("dense") - 1,
        rating=(STRENGTH * UNIT).round().cast(pl.Int64),
    )
    return log_of(events.filter(pl.col("item").is_in(item_ids.implode())), item_ids)


@dataclass(frozen=True)
class TrainedModel:
    """The rating `weights` are over the items that users rated, and the rest over every item.

    Unsold items add `borrowed` rows to the `learned` ones and to `learned_together`. A build merges
    them a portion at a time, as a large catalogue has no room for a second copy.
    """

    learned: ListModel
    learned_together: Together
    borrowed: tuple[Neighbors, Together]
    repeats: Repeats
    weights: RatingWeights
    mix: Mix | None

    @cached_property
    def lists(self) -> ListModel:
        neighbors = unsold.merge_rows(self.learned.neighbors, self.borrowed[0])
        return self.learned._replace(neighbors=neighbors, tiers=find_tiers(neighbors))

    @property
    def neighbor_rows(self) -> int:
        return len(self.learned.neighbors.first) + len(self.borrowed[0].first)

    @property
    def pair_rows(self) -> int:
        others = self.learned_together, self.borrowed[1], self.weights
        return self.neighbor_rows + sum(len(rows.first) for rows in others)


def train(
    data: TrainingData,
    scale: Scale | None,
    resources: TrainingResources = TrainingResources(),  # noqa: B008 (it cannot change)
) -> TrainedModel:
    """`scale` is the lowest and the highest rating, or None if no rating can be a dislike."""
    features, sold, values = data.features, data.sold, data.meaning.name
    similarity = nearest_items(features, wanted=sold, among=sold)
    learned, weights = resources.both(
        lambda: learn(
            data.histories, values, scale, log=data.log, similarity=similarity, resources=resources
        ),
        lambda: learn_rating_weights(data.ratings, resources.run_tasks),
    )
    lists, mix = learned
    neighbors = hold_back_charges(lists.neighbors, data.charges)
    together = learn_together(data.baskets, memory=resources.memory)
    trends = held_back(lists.trends, data.charges)

    if (private := data.private).any():
        similar = unsold.find_similar(features, sold & ~private, trends.trend, private)
        neighbors = unsold.replace_rows(
            neighbors, unsold.borrow_neighbors(similar, neighbors), private
        )
        together = unsold.replace_rows(together, unsold.borrow_together(similar, together), private)

    similar = unsold.find_similar(features, sold, trends.trend)
    lists = lists._replace(
        neighbors=neighbors, trends=unsold.borrow_trends(similar, trends), first_at=data.first_at
    )
    borrowed = (
        unsold.borrow_neighbors(similar, neighbors),
        unsold.borrow_together(similar, together),
    )
    return TrainedModel(lists, together, borrowed, data.repeats(), weights, mix)


def no_events(user: pl.DataType, item: pl.DataType) -> pl.DataFrame:
    """The weighed events of data that has none, with ids of these types."""
    texts = dict.fromkeys(("visitor", "kind", "basket"), pl.String())
    schema = {"user": user, "item": item, "quantity": pl.Float64(), "time": pl.Float64()}
    return weighed(pl.DataFrame(schema=schema | texts), ())


def no_descriptions(item: pl.DataType) -> pl.DataFrame:
    return pl.DataFrame(
        schema={"item_id": item, "title": pl.String, "categories": pl.List(pl.String)}
    )
