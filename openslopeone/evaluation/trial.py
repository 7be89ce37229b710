"""One split, as the arrays that every method is measured on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from openslopeone.errors import InputError
from openslopeone.evaluation.evaluation_options import EvaluationOptions
from openslopeone.evaluation.held_out import MOST_ACTIONS, for_each_action, for_each_user
from openslopeone.evaluation.relevance import Relevance, find_relevance
from openslopeone.evaluation.splits import Division, merged
from openslopeone.history.summary import as_shares
from openslopeone.model.arrays import Array
from openslopeone.model.learn.list_model import learn
from openslopeone.model.learn.popularity import Popularity, popularity
from openslopeone.model.learn.rating_weights import learn_rating_weights
from openslopeone.model.ratings import Ratings, positions
from openslopeone.model.score.shortlists import Fill
from openslopeone.model.weights import ListModel, RatingWeights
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
    trained: Ratings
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
    def of(cls, parts: Division, split: str, options: EvaluationOptions) -> Self:
        meaning = MEANINGS[options["values"]]
        relevance = find_relevance(parts.train, parts.test, meaning, options["scale"])
        train, test = (rows.filter(relevance.is_accepted) for rows in (parts.train, parts.test))
        light = train.filter(pl.len().over("user") <= options["max_user_ratings"])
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
        trained = Ratings.from_frame(_as_served(light, meaning))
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
        asked = _on_columns(histories, users, trained.item_ids, answers["item"])
        return cls(
            options=options,
            relevance=relevance,
            trained=trained,
            users=asked,
            by_action=parts.past is not None,
            is_returning=positions(users, parts.train["user"].unique().cast(users.dtype)) >= 0,
            rows=answers["user"].to_numpy().astype(np.int32),
            items=positions(answers["item"], asked.item_ids),
            truth=answers["rating"].to_numpy(),
            held_out=len(test),
            heavy_users=train["user"].n_unique() - len(trained.user_ids),
            strays=len(parts.train) + len(parts.test) - len(train) - len(test),
        )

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
    def fill(self) -> Fill:
        """The filler of `popular` and the classic methods. The default's is in its model."""
        return Fill.of(self.popularity.liked)

    @cached_property
    def allowed(self) -> Array:
        return self.popularity.times_rank > self.options["exclude_top"]

    @cached_property
    def neighbors(self) -> ListModel:
        return learn(self.trained, self.meaning.name, self.relevance.scale)[0]

    @cached_property
    def rating_weights(self) -> RatingWeights:
        return learn_rating_weights(self.trained)


def _as_served(rows: pl.DataFrame, meaning: Meaning) -> pl.DataFrame:
    """The rows as the model reads them: times in seconds, and play counts as shares."""
    rows = rows.with_columns(pl.col("time") / 1e6)
    return as_shares(rows) if meaning.is_count else rows


def _on_columns(rows: pl.DataFrame, users: pl.Series, known: pl.Series, more: pl.Series) -> Ratings:
    """Numbered histories over the `known` items, and then any others that they or `more` name."""
    others = pl.concat([rows["item"].cast(more.dtype), more]).unique().sort()
    item_ids = pl.concat([known.cast(more.dtype), others]).unique(maintain_order=True)
    return Ratings.from_numbered(rows, users, item_ids)
