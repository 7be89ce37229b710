"""One split, as the arrays that every method is measured on."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from openslopeone.errors import InputError
from openslopeone.evaluation.evaluation_options import EvaluationOptions
from openslopeone.evaluation.held_out import MOST_ACTIONS, for_each_action, for_each_user
from openslopeone.evaluation.relevance import Relevance, find_relevance
from openslopeone.evaluation.splits import PAIR, Division, merged
from openslopeone.history.summary import as_shares, summarise
from openslopeone.model.arrays import Array
from openslopeone.model.combine import on_items
from openslopeone.model.learn.popularity import Popularity, popularity
from openslopeone.model.ratings import Ratings, positions
from openslopeone.model.score.lists import Batch, catalogue_of, item_lists, neighbor_lists
from openslopeone.model.score.scorer import Catalogue
from openslopeone.training import TrainedModel, TrainingData, no_descriptions, no_events, train
from openslopeone.values import MEANINGS, UNIT, Meaning, Scale


@dataclass(frozen=True)
class Trial:
    """`users` has a row for each question, holding its history. A user may have several rows.

    Its columns are the items of `trained`, then those that training never saw. `rows`, `items`
    and `truth` (in ten-thousandths) are the held-out ratings that are asked for, in row order.
    `is_returning` marks the rows whose user has training ratings. With `by_action`, each question
    is one action, and its history goes on past the training ratings.
    """

    options: EvaluationOptions
    relevance: Relevance
    data: TrainingData
    users: Ratings
    by_action: bool
    is_returning: Array
    rows: Array
    items: Array
    truth: Array
    held_out: int
    heavy_users: int
    strays: int

    @classmethod
    def of(
        cls,
        parts: Division,
        split: str,
        options: EvaluationOptions,
        events: pl.DataFrame | None = None,
        descriptions: pl.DataFrame | None = None,
    ) -> Self:
        """`events` are all the weighed events, and `descriptions` the catalogue."""
        meaning = MEANINGS[options["values"]]
        relevance = find_relevance(parts.train, parts.test, meaning, options["scale"])
        kept, test = (rows.filter(relevance.is_accepted) for rows in (parts.train, parts.test))
        light = kept.filter(pl.len().over("user") <= options["max_user_ratings"])
        if light.is_empty():
            raise InputError(
                "No ratings are left to learn from. Give more ratings, a smaller test_size or a "
                "higher max_user_ratings."
            )
        if test.is_empty():
            raise InputError(
                "No ratings are held out. Give more ratings, a larger test_size, or a test set "
                "with pairs that the training set lacks."
            )
        user_type, item_type = light.select(PAIR).dtypes
        events = no_events(user_type, item_type) if events is None else events
        descriptions = no_descriptions(item_type) if descriptions is None else descriptions
        events, limit = _training_events(events, parts, split), options["max_user_ratings"]
        rated = _as_served(light, meaning)
        if meaning.has_kinds and len(events):  # as a build sums them, dislikes and returns included
            rated = summarise(events.drop_nulls("user"), meaning)
            rated = rated.filter(pl.len().over("user") <= limit)
        trained = Ratings.from_frame(rated)
        data = TrainingData.of(trained, events, descriptions, meaning, limit)
        # As on a live site, a stray rating teaches nothing but stays in its user's history.
        if parts.past is None:
            users, histories, answers = for_each_user(parts._replace(test=test))
        else:
            sampling = relevance.threshold, MOST_ACTIONS[split], options["seed"]
            users, histories, answers = for_each_action(test, parts.past, *sampling)
        if answers.filter(pl.col("rating") >= relevance.threshold).is_empty():
            raise InputError(
                "No held-out like follows an earlier action by the same user, so there is nothing "
                "to predict from. Give a larger test_size, or split at random."
            )
        histories = _as_served(merged(histories, meaning), meaning)
        named = pl.concat([answers["item"], data.item_ids.cast(answers["item"].dtype)])
        asked = _on_columns(histories, users, trained.item_ids, named)
        return cls(
            options=options,
            relevance=relevance,
            data=data,
            users=asked,
            by_action=parts.past is not None,
            is_returning=positions(users, parts.train["user"].unique().cast(users.dtype)) >= 0,
            rows=answers["user"].to_numpy().astype(np.int32),
            items=positions(answers["item"], asked.item_ids),
            truth=answers["rating"].to_numpy(),
            held_out=len(test),
            heavy_users=kept["user"].n_unique() - light["user"].n_unique(),
            strays=len(parts.train) + len(parts.test) - len(kept) - len(test),
        )

    @property
    def trained(self) -> Ratings:
        return self.data.ratings

    @property
    def meaning(self) -> Meaning:
        return MEANINGS[self.options["values"]]

    @property
    def k(self) -> int:
        return self.options["k"]

    @property
    def scale(self) -> Scale:
        """What a predicted rating is clipped to."""
        known = self.trained.by_user.data
        return self.options["scale"] or (int(known.min()) / UNIT, int(known.max()) / UNIT)

    @cached_property
    def seen(self) -> csr_array:
        """The entries of `users` that a list leaves out. An item that was only viewed may stay."""
        if self.meaning.has_kinds:
            return self.users.where(self.users.by_user.data == UNIT).by_user
        return self.users.by_user

    @cached_property
    def relevant(self) -> csr_array:
        """Shaped like `users`, with an entry for each held-out item that a list should find."""
        return self.relevant_among(np.ones(len(self.is_returning), bool))

    def relevant_among(self, chosen: Array) -> csr_array:
        """As `relevant`, but empty in the rows at which the mask `chosen` is false."""
        liked = (self.truth >= self.relevance.threshold) & chosen[self.rows]
        entries = liked[liked], (self.rows[liked], self.items[liked])
        return csr_array(entries, shape=self.users.by_user.shape)

    @cached_property
    def popularity(self) -> Popularity:
        return popularity(self.trained, self.meaning.name)

    @cached_property
    def allowed(self) -> Array:
        return self.popularity.times_rank > self.options["exclude_top"]

    @cached_property
    def most_liked(self) -> Catalogue:
        """For `popular` and the classic methods, which know only the items that users rated."""
        return catalogue_of(self.popularity.liked, self.allowed)

    @cached_property
    def model(self) -> TrainedModel:
        """What a build would have learned before the held-out ratings."""
        return train(self.data, self.relevance.scale)

    @cached_property
    def trending(self) -> Catalogue:
        catalogue = catalogue_of(self.model.lists.trends.trend, self._allowed_by_model)
        by_column = self._in_model_order.argsort()
        columns = (np.resize(each, len(by_column))[by_column] for each in catalogue[:3])
        allowed, boost, trend = columns
        return Catalogue(allowed, boost, trend, self._in_model_order[catalogue.filler])

    def lists_by_user(self) -> list[Batch]:
        order = self._in_model_order
        users = on_items(self.users, self.users.item_ids.gather(order))
        options: Any = {"allowed": self._allowed_by_model, "seen": self.seen[:, order]}
        return self._on_our_columns(
            neighbor_lists(users, self.model.lists, limit=self.k, **options)
        )

    def lists_by_item(self, items: Array, seen: csr_array) -> list[Batch]:
        order = self._in_model_order
        options: Any = {
            "limit": self.k,
            "allowed": self._allowed_by_model,
            "exclude": seen[:, order],
        }
        return self._on_our_columns(
            item_lists(order.argsort()[items], len(order), self.model.lists, **options)
        )

    @cached_property
    def _in_model_order(self) -> Array:
        """Our columns, the model's items first. It also knows those that only guests chose."""
        ours = self.users.item_ids
        known = positions(self.data.item_ids.cast(ours.dtype), ours)
        return np.concatenate([known, np.setdiff1d(np.arange(len(ours)), known)])

    @property
    def _allowed_by_model(self) -> Array:
        hits = np.flatnonzero(~self.allowed)
        return ~np.isin(self._in_model_order[: len(self.data.item_ids)], hits)

    def _on_our_columns(self, lists: Iterable[Batch]) -> list[Batch]:
        return [batch._replace(item=self._in_model_order[batch.item]) for batch in lists]


def _training_events(events: pl.DataFrame, parts: Division, split: str) -> pl.DataFrame:
    """The weighed events behind the training ratings, and guests', with times in seconds."""
    time, is_guest = pl.col("time"), pl.col("user").is_null()
    if parts.cut is not None:
        events = events.filter(time.is_null() | (time < parts.cut))
    else:
        trained = parts.train.select(*PAIR, last="time").cast(events.select(PAIR).schema)
        events = events.join(
            trained.with_columns(is_trained=True), PAIR, "left", maintain_order="left"
        )
        is_earlier = (time <= pl.col("last")).fill_null(True)
        events = events.filter(is_guest | (pl.col("is_trained") & is_earlier)).drop(
            "last", "is_trained"
        )
    return events.with_columns(time=pl.lit(None, pl.Float64) if split == "random" else time / 1e6)


def _as_served(rows: pl.DataFrame, meaning: Meaning) -> pl.DataFrame:
    """The rows as the model reads them: times in seconds, and play counts as shares."""
    rows = rows.with_columns(pl.col("time") / 1e6)
    return as_shares(rows) if meaning.is_count else rows


def _on_columns(rows: pl.DataFrame, users: pl.Series, known: pl.Series, more: pl.Series) -> Ratings:
    """Numbered histories over the `known` items, and then any others that they or `more` name."""
    others = pl.concat([rows["item"].cast(more.dtype), more]).unique().sort()
    item_ids = pl.concat([known.cast(more.dtype), others]).unique(maintain_order=True)
    return Ratings.from_numbered(rows, users, item_ids)
