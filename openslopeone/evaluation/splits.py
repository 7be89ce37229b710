"""Dividing ratings into those to learn from, and questions whose answers are held out.

Frames have user, item, rating (in ten-thousandths) and time (in microseconds, or null).
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from openslopeone.errors import InputError
from openslopeone.model.learn import holdout
from openslopeone.model.learn.holdout import (
    HELD_OUT_SHARE,
    SHOP_HELD_OUT_SHARE,
    foretells_purchases,
    is_held_out,
)
from openslopeone.model.ratings import Ratings, positions
from openslopeone.values import UNIT, Meaning

PAIR = ["user", "item"]
COLUMNS = [*PAIR, "rating", "time"]
RANDOM_SHARE = 0.2

# By time, the sample is drawn as a build draws its own, so that their figures agree.
LIKES_PER_USER, ACTIONS_PER_USER = holdout.ACTIONS_PER_USER, 100
MOST_ACTIONS = {"time": holdout.MOST_ACTIONS, "last": 50_000}  # liked actions to score


class TrainTestSplit(NamedTuple):
    """`train` has a row for each user and item. `repeats` counts held-out rows that were dropped.

    In a split by time or of last actions, `past` has every action. The history of a `test` row is
    then the rows of `past` from its `start` up to its `stop`.
    """

    train: pl.DataFrame
    test: pl.DataFrame
    repeats: int = 0
    past: pl.DataFrame | None = None
    cut: int | None = None  # in a split by time, the first time that is held out


def actions(frame: pl.DataFrame, meaning: Meaning) -> pl.DataFrame:
    """A caller's frame in the form that the splits take."""
    if "time" not in frame.columns:
        frame = frame.with_columns(time=pl.lit(None, pl.Int64))
    if meaning.has_kinds:
        frame = frame.with_columns(pl.col("rating").clip(upper_bound=UNIT))
    else:  # someone may have rated several variants of one product
        frame = frame.group_by(PAIR, maintain_order=True).agg(pl.max("rating", "time"))
    return (frame if meaning.is_opinion else frame.filter(pl.col("rating") > 0)).select(COLUMNS)


def merged(frame: pl.DataFrame, meaning: Meaning) -> pl.DataFrame:
    """One row for each user and item. Of repeats, it takes the strongest and latest."""
    return frame.group_by(PAIR).max() if meaning.has_kinds else frame


def latest_share(frame: pl.DataFrame, meaning: Meaning) -> float:
    """The share that a build holds out."""
    return SHOP_HELD_OUT_SHARE if _is_shop(frame, meaning) else HELD_OUT_SHARE


def why_not_by_time(frame: pl.DataFrame, test_size: float) -> str | None:
    """The reason not to split these ratings by time by default, or None."""
    times = frame["time"]
    if reason := _no_order(times):
        return reason
    if times.count() < min(1, 1.5 * test_size) * len(times):
        return f"only {times.count():,} of the {len(times):,} rows have a time"
    is_late = _is_late(frame, test_size)
    if not test_size / 2 <= len(frame.filter(is_late)) / len(frame) <= (1 + test_size) / 2:
        return "the rows are too few, or too many have the same time"
    earliest = pl.col("time").fill_null(-(2**62)).min().over("user")
    if frame.filter(is_late, pl.col("time") > earliest).is_empty():
        return "none of the latest actions follows an earlier one by the same user"
    return None


def hold_out(
    frame: pl.DataFrame,
    meaning: Meaning,
    split: str,
    test_size: float,
    seed: int,
    guests: pl.Series | None = None,
) -> TrainTestSplit:
    """Hold out a "random" share, the latest share by "time", or each user's "last" action.

    The times of nameless `guests`' events count toward the share, as they do in a build.
    """
    if split == "random":
        pairs = shuffled(merged(frame, meaning).sort(PAIR), seed)
        pairs = pairs.with_columns(time=pl.lit(None, pl.Int64))
        kept = len(pairs) - round(len(pairs) * test_size)
        return TrainTestSplit(pairs[:kept], pairs[kept:])
    if reason := _no_order(frame["time"]):
        raise InputError(
            f"The {split} split needs to know what came first, but {reason}. "
            "Add a time column, or split at random."
        )
    past, at, is_new = _in_order(frame, meaning, seed), pl.col("at"), pl.col("is_new")
    if split == "time":
        is_hidden = is_held = pl.lit(_is_late(past, test_size, guests))
        stop = at.min().over("user", "time")  # actions at one instant do not see each other
    else:
        # As in research papers: the last two actions are not learned from, and the last is asked.
        last = at.filter(is_new).max().over("user")
        past = past.with_columns(last=last)
        is_held = (at == pl.col("last")) & (at > pl.col("start")) & pl.col("time").is_not_null()
        before_last = at.filter(is_new & (at < pl.col("last"))).max().over("user")
        is_hidden, stop = is_held.any().over("user") & (at >= before_last), at
    held = past.with_columns(stop=stop).filter(is_held)
    repeats = len(held.filter("is_wanted", ~is_new))
    test = held.filter(is_new).select(*COLUMNS, "start", "stop")
    cut = held.select(pl.col("time").min()).item() if split == "time" else None
    train = merged(past.filter(~is_hidden).select(COLUMNS), meaning)
    return TrainTestSplit(train, test, repeats, past.select(COLUMNS), cut)


def given_parts(train: pl.DataFrame, test: pl.DataFrame, meaning: Meaning) -> TrainTestSplit:
    """The caller's own split. A test pair that training has is dropped, unless it is stronger."""
    train, test = merged(train, meaning), merged(test, meaning)
    # One file may have read its ids as integers and the other as text.
    keys = [pl.col(name).cast(pl.String) for name in PAIR]
    known = train.select(*keys, earlier="rating")
    is_stronger = (pl.col("rating") > pl.col("earlier")) & meaning.has_kinds
    both = test.with_columns(keys).join(known, PAIR, "left")
    fresh = both.filter(pl.col("earlier").is_null() | is_stronger).select(COLUMNS)
    return TrainTestSplit(train, fresh, len(test) - len(fresh))


def _is_shop(frame: pl.DataFrame, meaning: Meaning) -> bool:
    return meaning.has_kinds and foretells_purchases(frame["rating"].to_numpy())


def _no_order(times: pl.Series) -> str | None:
    if not times.count():
        return "there are no times"
    return "all the times are equal" if times.min() == times.max() else None


def _is_late(frame: pl.DataFrame, test_size: float, others: pl.Series | None = None) -> pl.Series:
    times = frame["time"] if others is None else pl.concat([frame["time"], others])
    return pl.Series(is_held_out(np.fmax(times.to_numpy(), -np.inf), test_size)[: len(frame)])


def shuffled(frame: pl.DataFrame, seed: int) -> pl.DataFrame:
    return frame[np.random.default_rng(seed).permutation(len(frame))]


def _in_order(frame: pl.DataFrame, meaning: Meaning, seed: int) -> pl.DataFrame:
    """The rows by user and time, numbered by `at`, with `start` at each user's first.

    An event `is_wanted` if it is a purchase, or if a build would not judge by those. It `is_new` if
    it is its user's first such event on the item. Ties are shuffled, as an order by id could be
    learned.
    """
    is_wanted = is_new = pl.lit(True)
    if meaning.has_kinds:
        is_wanted = pl.col("rating") >= UNIT * _is_shop(frame, meaning)
        is_new = is_wanted & pl.struct(*PAIR, is_wanted).is_first_distinct()
    rows = shuffled(
        frame.sort(*PAIR, "time", "rating").with_columns(is_wanted=is_wanted, is_new=is_new), seed
    )
    rows = rows.sort("user", "time", maintain_order=True).with_columns(at=pl.int_range(pl.len()))
    return rows.with_columns(start=pl.col("at").min().over("user"))


class Questions(NamedTuple):
    """`users` has the user of each question. In the frames, `user` is a question's number."""

    users: pl.Series
    histories: pl.DataFrame
    answers: pl.DataFrame


def for_each_user(parts: TrainTestSplit) -> Questions:
    """Ask once for all of a user's held-out items, from their training ratings."""
    users = parts.test["user"].unique().sort()
    numbers = users.to_frame().with_row_index("question")

    def numbered(rows: pl.DataFrame) -> pl.DataFrame:
        joined = rows.cast({"user": users.dtype}).join(numbers, "user")
        return joined.select("item", "rating", "time", user="question")

    return Questions(users, numbered(parts.train), numbered(parts.test).sort("user", "item"))


def for_each_action(test: pl.DataFrame, past: pl.DataFrame, threshold: int, most: int) -> Questions:
    """Ask for a sample of the held-out actions, each from all that its user did before it.

    An action with nothing before it is passed over, since no method could say anything personal.
    The sample has up to `most` likes. The other ratings in it count toward the rating errors.
    """
    length, is_liked = pl.col("stop") - pl.col("start"), pl.col("rating") >= threshold
    asked = sampled(test.filter(length > 0), is_liked, length, most)
    answers = asked.with_columns(user=pl.int_range(pl.len()))
    places = answers.select("user", at=pl.int_ranges("start", "stop")).explode("at")
    return Questions(asked["user"], past[places["at"]].with_columns(places["user"]), answers)


def sampled(actions: pl.DataFrame, is_liked: pl.Expr, length: pl.Expr, most: int) -> pl.DataFrame:
    """Up to `most` likes, and the other actions among them. They are taken in order of `key`.

    Every user gives one before any gives a second, so that heavy users do not decide the result.
    `length` is that of an action's history.
    """
    turn = is_liked.cum_sum().over("user")
    capped = actions.sort("key", "user", "item").filter(
        turn <= LIKES_PER_USER, pl.int_range(pl.len()).over("user") < ACTIONS_PER_USER
    )
    return capped.sort(turn, maintain_order=True).filter(
        is_liked.cum_sum() <= most, length.cum_sum() - length < holdout.MOST_HISTORY
    )


def with_sampling_keys(
    actions: pl.DataFrame, seconds: pl.Series, past: pl.DataFrame, log: Ratings, seed: int
) -> pl.DataFrame:
    """`past` has the rows of the actions' users, and `log` everyone's."""
    lowest = past.group_by("user").agg(pl.min("item"))
    lowest = actions.select("user").join(lowest, "user", "left", maintain_order="left")
    known = log.item_ids.filter(log.raters > 0)
    places = (positions(rows["item"], known) for rows in (actions, lowest))
    return actions.with_columns(
        key=pl.Series(holdout.sampling_keys(seconds.to_numpy(), *places, seed=seed))
    )
