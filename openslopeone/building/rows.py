"""The rows of the model tables, other than the pair sums."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np
import polars as pl
import sqlalchemy as sa

from openslopeone.model.arrays import Array
from openslopeone.model.learn.popularity import popularity
from openslopeone.model.ratings import Ratings
from openslopeone.model.weights import Repeats, Trends
from openslopeone.options import Pairs
from openslopeone.schema.sizes import Sizes
from openslopeone.schema.state import Model, State
from openslopeone.values import UNIT, Scale, Values


def pair_rows(
    table: sa.TableClause, ids: pl.Series, columns: Sequence[Array], portion: int
) -> Iterator[pl.DataFrame]:
    """A table's columns, `portion` rows at a time, with ids for the two items' positions."""
    for start in range(0, len(columns[0]), portion):
        first, second, *numbers = (column[start : start + portion] for column in columns)
        cells = ids.gather(first), ids.gather(second), *numbers
        yield pl.DataFrame(dict(zip(table.columns.keys(), cells, strict=True)))


def trend_rows(
    item_ids: pl.Series, trends: Trends, repeats: Repeats, learned: Array
) -> pl.DataFrame:
    again = {"again_factor": repeats.factor, "again_interval": repeats.interval}
    frame = pl.DataFrame({"item_id": item_ids, **trends._asdict(), **again, "learned": learned})
    return frame.with_columns(place=pl.col("trend").rank("ordinal", descending=True).cast(pl.Int64))


def item_rows(ratings: Ratings, values: Values, baseline: Array) -> pl.DataFrame:
    counts = popularity(ratings, values)._asdict()
    frame = pl.DataFrame({"item_id": ratings.item_ids, **counts, "baseline": baseline})
    return frame.sort("liked_rank")


def model_row(
    state: State, ratings: Ratings, pairs: Pairs, rows: int, accepted: Scale, peak: Sizes
) -> pl.DataFrame:
    """`peak` is how large recent models were."""
    count, users, items = ratings.sizes
    values, now = ratings.by_user.data if count else np.zeros(1), time.time()
    model = Model(
        built_at=now,
        refreshed_at=now,
        built_values=state.layout.values,
        has_all_pairs=pairs == "all",
        has_bipolar=bool(state.bipolar),
        has_neighbors=True,
        user_limit=state.max_user_ratings,
        ratings=count,
        users=users,
        items=items,
        pair_rows=rows,
        mean=ratings.mean,
        lowest=int(values.min()) / UNIT,
        highest=int(values.max()) / UNIT,
        peak_ratings=max(peak.ratings, count),
        peak_users=max(peak.users, users),
        peak_items=max(peak.items, items),
        least_accepted=accepted[0],
        most_accepted=accepted[1],
    )
    return pl.DataFrame([{"id": 1} | asdict(model)])
