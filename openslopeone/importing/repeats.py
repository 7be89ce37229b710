"""From the rows of a file to one row for each user and item."""

import polars as pl

from openslopeone.errors import InputError
from openslopeone.history.summary import summarise, weighed
from openslopeone.importing.table import shown
from openslopeone.kinds import KindWeights
from openslopeone.limits import MAX_RATING
from openslopeone.values import UNIT, Meaning

SLICE_ROWS = 250_000
MOST_SLICES = 30  # each takes one pass over the rows
PAIR = ("user", "item")


def one_row_a_pair(
    rows: pl.DataFrame, meaning: Meaning, kinds: KindWeights, name: str
) -> pl.DataFrame:
    """Merge a slice of users at a time: one sort of all rows needs several times their memory."""
    users = rows["user"].value_counts().drop_nulls().sort("user")
    size = max(SLICE_ROWS, rows.height // MOST_SLICES)
    slices = users.group_by(pl.col("count").cum_sum() // size, maintain_order=True)
    bounds = slices.agg(low=pl.col("user").first(), high=pl.col("user").last())
    parts = (
        rows.filter(pl.col("user").is_between(pl.lit(low), pl.lit(high)))
        for _, low, high in bounds.rows() or [(0, None, None)]
    )
    if meaning.is_opinion:
        return pl.concat(_latest(part) for part in parts)
    return pl.concat(_summed(part, meaning, kinds, name) for part in parts)


def as_events(rows: pl.DataFrame) -> pl.DataFrame:
    """A file's rows with the columns that history/summary.py needs."""
    missing = {"kind": pl.lit(None, pl.String), "time": pl.lit(None, pl.Int64)}
    absent = {name: column for name, column in missing.items() if name not in rows}
    return rows.with_columns(quantity=pl.col("rating") / UNIT, **absent).drop("rating")


def _latest(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.sort(
        [role for role in (*PAIR, "time") if role in rows.columns], maintain_order=True
    )
    return rows.filter(pl.any_horizontal(pl.col(PAIR).ne_missing(pl.col(PAIR).shift(-1))))


def _summed(rows: pl.DataFrame, meaning: Meaning, kinds: KindWeights, name: str) -> pl.DataFrame:
    pairs = summarise(weighed(as_events(rows), kinds), meaning)
    for user, item, *_ in pairs.filter(pl.col("rating") >= MAX_RATING * UNIT).head(1).rows():
        raise InputError(
            f"{name}: the plays of item {shown(item)} by user {shown(user)} add up to "
            f"{MAX_RATING:,} or more"
        )
    if meaning.is_count:  # a total of zero can replace a stored one
        zeros = rows.filter(pl.col("rating") == 0).join(pairs, PAIR, "anti").unique(PAIR)
        pairs = pl.concat([pairs, zeros.select(*PAIR, "rating", "^time$")], how="diagonal")
    return pairs.sort(PAIR).drop([] if "time" in rows.columns else ["time"])
