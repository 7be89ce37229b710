"""What the methods are asked: each question is a history, and held-out items that followed it."""

from typing import NamedTuple

import polars as pl

from openslopeone.evaluation.splits import Division, shuffled

LIKES_PER_USER, ACTIONS_PER_USER = 10, 50  # so that heavy users do not decide the result
MOST_ACTIONS = {"time": 6_000, "last": 50_000}  # liked actions to score
MOST_HISTORY = 2_000_000  # rows in all the sampled actions' histories together


class Questions(NamedTuple):
    """`users` has the user of each question. In the frames, `user` is a question's number."""

    users: pl.Series
    histories: pl.DataFrame
    answers: pl.DataFrame


def for_each_user(parts: Division) -> Questions:
    """Ask once for all of a user's held-out items, from their training ratings."""
    users = parts.test["user"].unique().sort()
    numbers = users.to_frame().with_row_index("question")

    def numbered(rows: pl.DataFrame) -> pl.DataFrame:
        joined = rows.cast({"user": users.dtype}).join(numbers, "user")
        return joined.select("item", "rating", "time", user="question")

    return Questions(users, numbered(parts.train), numbered(parts.test).sort("user", "item"))


def for_each_action(
    test: pl.DataFrame, past: pl.DataFrame, threshold: int, most: int, seed: int
) -> Questions:
    """Ask for a sample of the held-out actions, each from all that its user did before it.

    An action with nothing before it is passed over, since no method could say anything personal.
    The sample has up to `most` likes. The other ratings in it count toward the rating errors.
    """
    length, is_liked = pl.col("stop") - pl.col("start"), pl.col("rating") >= threshold
    capped = shuffled(test.filter(length > 0), seed).filter(
        is_liked.cum_sum().over("user") <= LIKES_PER_USER,
        pl.int_range(pl.len()).over("user") < ACTIONS_PER_USER,
    )
    asked = capped.filter(is_liked.cum_sum() <= most, length.cum_sum() - length < MOST_HISTORY)
    answers = asked.with_columns(user=pl.int_range(pl.len()))
    places = answers.select("user", at=pl.int_ranges("start", "stop")).explode("at")
    return Questions(asked["user"], past[places["at"]].with_columns(places["user"]), answers)
