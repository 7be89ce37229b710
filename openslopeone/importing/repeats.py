"""From the rows of a file to one row for each user and item."""

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing.table import shown
from openslopeone.kinds import KindWeights, plain_kind, strengths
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
    if meaning.is_count:
        return pl.concat(_totals(part, name) for part in parts)
    return pl.concat(_not_returned(part, kinds) for part in parts)


def strength(rows: pl.DataFrame, kinds: KindWeights) -> pl.Expr:
    """The strength of each row's kind, as in kinds.py."""
    if "kind" not in rows.columns:
        return pl.lit(1.0)
    found = {
        kind: strengths(kinds).get(plain_kind(kind), 1) * 1.0
        for kind in rows["kind"].drop_nulls().unique()
    }
    return pl.col("kind").replace_strict(found, default=1.0, return_dtype=pl.Float64)


def _latest(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.sort(
        [role for role in (*PAIR, "time") if role in rows.columns], maintain_order=True
    )
    return rows.filter(pl.any_horizontal(pl.col(PAIR).ne_missing(pl.col(PAIR).shift(-1))))


def _totals(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    # Floats cannot wrap around, and are exact up to the limit.
    total = pl.col("rating").cast(pl.Float64).sum()
    pairs = rows.group_by(PAIR).agg(total, pl.col("^time$").max()).sort(PAIR)
    for user, item, *_ in pairs.filter(pl.col("rating") >= MAX_RATING * UNIT).head(1).rows():
        raise InputError(
            f"{name}: the plays of item {shown(item)} by user {shown(user)} add up to "
            f"{MAX_RATING:,} or more"
        )
    return pairs.cast({"rating": pl.Int64})


def _not_returned(rows: pl.DataFrame, kinds: KindWeights) -> pl.DataFrame:
    """The pairs that `event_log.summary_sql` would keep, each as a rating of 1."""
    power, quantity = pl.col("strength"), pl.col("rating").cast(pl.Float64)
    counts = (power > 0) & (quantity >= 0)
    rows = rows.with_columns(strength=strength(rows, kinds)).with_columns(
        pl.when(counts).then(pl.col("^time$")).name.keep(),
        owned=pl.when(power == 1).then(quantity).when(power < 0).then(-quantity.abs()),
        looked=counts & (power < 1),
    )
    pairs = rows.group_by(PAIR).agg(
        pl.col("owned").sum(), pl.col("looked").any(), pl.col("^time$").max()
    )
    pairs = pairs.filter((pl.col("owned") > 0) | pl.col("looked")).sort(PAIR)
    return pairs.select(*PAIR, pl.lit(UNIT, pl.Int64).alias("rating"), pl.col("^time$"))
