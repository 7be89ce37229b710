"""One split as the arrays that every method is measured on, with the items a list should find."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from openslopeone.errors import InputError
from openslopeone.evaluation.interface import EvaluationOptions
from openslopeone.evaluation.replay import BUILDS, Build, Replay, Task
from openslopeone.evaluation.splits import (
    MOST_ACTIONS,
    PAIR,
    TrainTestSplit,
    for_each_action,
    for_each_user,
    merged,
    with_sampling_keys,
)
from openslopeone.evaluation.tasks import (
    again_task,
    basket_item_task,
    cart_task,
    home_task,
    item_task,
)
from openslopeone.history.summary import as_shares, interest, summarise
from openslopeone.model.arrays import Array
from openslopeone.model.learn.holdout import refresh_times, sells
from openslopeone.model.learn.trends import Popularity, popularity
from openslopeone.model.lists import Batch, catalogue_of
from openslopeone.model.ratings import Ratings, on_items, positions
from openslopeone.model.scale import Histogram, accepted_range, scale_in_use
from openslopeone.model.scorer import Catalogue
from openslopeone.training import TrainedModel, TrainingData, no_descriptions, no_events
from openslopeone.values import EVERY_RATING, MEANINGS, UNIT, Meaning, Scale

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


@dataclass(frozen=True)
class Trial:
    """`users` has a row for each question, holding its history. A user may have several rows.

    Its columns are the items of `trained`, then those that training never saw. `rows`, `items`
    and `truth` (in ten-thousandths) are the held-out ratings that are asked for, in row order.
    `is_returning` marks the rows whose user has training ratings. With `by_action`, each question
    is one action, and its history goes on past the training ratings. `times` says when each is
    asked, and `replay` has the builds that answer them.
    """

    options: EvaluationOptions
    split: str
    relevance: Relevance
    replay: Replay
    users: Ratings
    times: Array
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
        parts: TrainTestSplit,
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
        if parts.train.is_empty() and parts.test.is_empty():
            raise InputError(
                "No action has a user or a visitor and speaks for its item, so there is no history "
                "to predict from. Guests' baskets alone can be built from, but not evaluated."
            )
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
        if parts.cut is not None:  # every build gets the same columns
            named = pl.concat([events["item"], parts.train["item"], parts.test["item"]]).unique()
            descriptions = descriptions.join(
                named.to_frame("item_id"), "item_id", "full", coalesce=True
            )

        def data_of(earlier: TrainTestSplit) -> TrainingData:
            rated = earlier.train.filter(relevance.is_accepted)
            theirs = _training_events(events, earlier, split)
            return _training_data(rated, theirs, descriptions, meaning, options["max_user_ratings"])

        replay = _replay(parts, data_of, meaning, relevance.scale, options["exclude_top"])
        data = replay.builds[0].data
        # As on a live site, a stray rating teaches nothing but stays in its user's history.
        if parts.past is None:
            users, histories, answers = for_each_user(parts._replace(test=test))
        else:
            drawn = with_sampling_keys(
                test, test["time"] / 1e6, parts.past, replay.whole.log, options["seed"]
            )
            sampling = relevance.threshold, MOST_ACTIONS[split]
            users, histories, answers = for_each_action(drawn, parts.past, *sampling)
        if answers.filter(pl.col("rating") >= relevance.threshold).is_empty():
            raise InputError(
                "No held-out like follows an earlier action by the same user, so there is nothing "
                "to predict from. Give a larger test_size, or split at random."
            )
        counts = interest(histories.with_columns(pl.col("time") / 1e6))
        histories = _as_served(merged(histories, meaning), meaning).join(counts, PAIR)
        named = pl.concat([answers["item"], data.item_ids.cast(answers["item"].dtype)])
        asked = _on_columns(histories, users, data.ratings.item_ids, named)
        times = answers["time"].to_numpy() / 1e6 if split == "time" else np.zeros(len(users))
        return cls(
            options=options,
            split=split,
            relevance=relevance,
            replay=replay,
            users=asked,
            times=times,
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
        return self.replay.builds[0].data.ratings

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
        """The entries of `users` that a list leaves out. In a shop, what was only viewed stays."""
        is_shop = self.meaning.has_kinds and sells(self.replay.builds[0].data.log.by_user.data)
        if is_shop and self.split != "random":  # that hides whole pairs, so no view is a hit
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

    @property
    def model(self) -> TrainedModel:
        """What a build would have learned before the held-out ratings."""
        return self.replay.builds[0].model

    @cached_property
    def tasks(self) -> dict[str, Task]:
        """The kinds of list that this split can judge, with the model's items as first columns."""
        order, k, seed = self._in_model_order, self.k, self.options["seed"]
        users, seen = on_items(self.users, self.users.item_ids.gather(order)), self.seen[:, order]
        people = self.users.user_ids.rank("dense").to_numpy()
        home = Task(self.times, people, self.relevant[:, order], {})
        tasks: dict[str, Task | None] = {"home": home_task(home, users, seen, k)}
        if self.by_action:  # what one item says of a random share of likes rewards best sellers
            tasks["item"] = item_task(home, users, seen, k, self.relevance.threshold, seed)
        if self.replay.is_by_time:
            tasks["cart"] = cart_task(self.replay, k, seed)
            tasks["again"] = again_task(self.replay, k, seed)
            if tasks["cart"] and not self.model.lists.scoring.has_open_items:
                tasks["item"] = basket_item_task(self.replay, seen.shape[1], k, seed)
        return {name: task for name, task in tasks.items() if task and task.wanted.nnz}

    @cached_property
    def answers(self) -> dict[str, dict[str, list[Batch]]]:
        return self.replay.answers(self.tasks)

    def lists(self, task: str, ranker: str) -> list[Batch]:
        """Some of the `answers`, on the columns of `users`."""
        return [b._replace(item=self._in_model_order[b.item]) for b in self.answers[task][ranker]]

    def wanted(self, task: str) -> csr_array:
        return self.tasks[task].wanted[:, self._in_model_order.argsort()]

    @cached_property
    def _in_model_order(self) -> Array:
        """Our columns, the model's items first. It also knows those that only guests chose."""
        ours = self.users.item_ids
        known = positions(self.replay.whole.item_ids.cast(ours.dtype), ours)
        return np.concatenate([known, np.setdiff1d(np.arange(len(ours)), known)])


def _replay(
    parts: TrainTestSplit,
    data_of: Callable[[TrainTestSplit], TrainingData],
    meaning: Meaning,
    scale: Scale | None,
    exclude_top: int,
) -> Replay:
    first, past, time = data_of(parts), parts.past, pl.col("time")
    is_hit = popularity(first.ratings, meaning.name).times_rank <= exclude_top
    allowed = positions(first.item_ids, first.ratings.item_ids.filter(is_hit)) < 0
    if past is None or parts.cut is None:
        return Replay([Build(-np.inf, first, scale)], np.array([-np.inf]), first, allowed)

    def before(cut: int) -> TrainingData:
        earlier = merged(past.filter((time < cut).fill_null(True)), meaning)
        return data_of(parts._replace(train=earlier, cut=cut))

    starts = refresh_times(past.filter(time >= parts.cut)["time"].to_numpy())
    cuts = np.unique(starts[np.arange(BUILDS) * len(starts) // BUILDS])
    later = (Build(cut / 1e6, before(int(cut)), scale) for cut in cuts[1:])
    builds = [Build(parts.cut / 1e6, first, scale), *later]
    return Replay(builds, starts / 1e6, before(2**63 - 1), allowed)


def _training_data(
    rated: pl.DataFrame,
    events: pl.DataFrame,
    descriptions: pl.DataFrame,
    meaning: Meaning,
    limit: int,
) -> TrainingData:
    if meaning.has_kinds and len(events):  # as a build sums them, dislikes and returns included
        rated = summarise(events.drop_nulls("user"), meaning)
    else:
        rated = _as_served(rated, meaning)
    trained = Ratings.from_frame(rated.filter(pl.len().over("user") <= limit))
    return TrainingData.of(trained, events, descriptions, meaning, limit)


def _training_events(events: pl.DataFrame, parts: TrainTestSplit, split: str) -> pl.DataFrame:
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
