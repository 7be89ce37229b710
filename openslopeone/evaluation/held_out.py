"""What the methods are asked: each question is a history, and held-out items that followed it."""

from typing import NamedTuple

import polars as pl

from openslopeone.evaluation.splits import Division
from openslopeone.model.learn import holdout
from openslopeone.model.ratings import Ratings, positions

# By time, the sample is drawn as a build draws its own, so that their figures agree.
LIKES_PER_USER, ACTIONS_PER_USER = holdout.ACTIONS_PER_USER, 100
MOST_ACTIONS = {"time": holdout.MOST_ACTIONS, "last": 50_000}  # liked actions to score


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
    """Up to `most` likes, and the other actions among them. They are drawn by their `lot`.

    Every user gives one before any gives a second, so that heavy users do not decide the result.
    `length` is that of an action's history.
    """
    turn = is_liked.cum_sum().over("user")
    capped = actions.sort("lot", "user", "item").filter(
        turn <= LIKES_PER_USER, pl.int_range(pl.len()).over("user") < ACTIONS_PER_USER
    )
    return capped.sort(turn, maintain_order=True).filter(
        is_liked.cum_sum() <= most, length.cum_sum() - length < holdout.MOST_HISTORY
    )


def with_lots(
    actions: pl.DataFrame, seconds: pl.Series, past: pl.DataFrame, log: Ratings, seed: int
) -> pl.DataFrame:
    """`past` has the rows of the actions' users, and `log` everyone's."""
    lowest = past.group_by("user").agg(pl.min("item"))
    lowest = actions.select("user").join(lowest, "user", "left", maintain_order="left")
    known = log.item_ids.filter(log.raters > 0)
    places = (positions(rows["item"], known) for rows in (actions, lowest))
    return actions.with_columns(
        lot=pl.Series(holdout.draw_lots(seconds.to_numpy(), *places, seed=seed))
    )
