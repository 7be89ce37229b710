"""Lets a refresh of a large log read only what is new: the votes so far, and where they end."""

import json
import time
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
import sqlalchemy as sa

from openslopeone.database.bulk import KEYS_AT_ONCE, split_packs
from openslopeone.history.read import read_rows
from openslopeone.history.source_rows import OUR_LOG, sources
from openslopeone.model.learn.hot import TERMS
from openslopeone.model.ratings import positions
from openslopeone.model.weights import Tally
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.learned_pairs import read_table
from openslopeone.training import TrainingData

FEWEST_RATINGS = 100_000  # with fewer, reading everything is quick, and misses no edit
MOST_NEW = 0.2  # as a share of the ratings. More than that is an import.


@dataclass(frozen=True)
class Bookmark:
    """How far a read went: to this row of our log, and to this time in any other table."""

    row: int
    time: float

    @classmethod
    def before_reading(cls, connection: sa.Connection) -> Self:
        return cls(connection.scalar(sa.select(sa.func.max(tables.events.c.id))) or 0, time.time())


def can_resume(layout: Layout, ratings: int, pair_rows: int) -> bool:
    """Pair sums need a user's whole history, and no index finds their rows as a linked visitor."""
    source = layout.source
    is_findable = source.time and source.time_type != "date" and not (pair_rows and source.visitor)
    return bool(ratings >= FEWEST_RATINGS and layout.meaning.has_kinds and is_findable)


def saved_rows(
    data: TrainingData, tally: Tally, read: Bookmark
) -> tuple[dict[str, Any], pl.DataFrame]:
    """The model's `last_read`, and the rows of its table of votes."""
    numbers = pl.DataFrame(np.column_stack([tally.counts, tally.approval]).astype(np.float32))
    counts = numbers.select(pl.concat_str(pl.all().cast(pl.String), separator=",")).to_series()
    rows = pl.DataFrame({"item_id": data.item_ids, "counts": counts}).filter(tally.counts[:, 0] > 0)
    end = min(read.time, max(tally.end, data.newest_at or 0))
    return {"row": read.row, "end": end, "votes": tally.votes}, rows


@dataclass(frozen=True)
class LastRead:
    """`votes` has the `counts` of each item that had any by the time `end`."""

    row: int
    end: float
    total: float
    votes: pl.DataFrame

    @classmethod
    def read(cls, connection: sa.Connection, layout: Layout) -> Self | None:
        if not (text := connection.scalar(sa.select(tables.scoring.c.last_read))):
            return None
        votes, stored = read_table(connection, layout, tables.votes), json.loads(text)
        return cls(stored["row"], stored["end"], stored["votes"], votes)

    def tally(self, item_ids: pl.Series) -> Tally:
        """With a row for each of these items, which must include all that have votes."""
        numbers = np.tile([*[0.0] * len(TERMS), 1.0], (len(item_ids), 1))
        columns = split_packs(self.votes["counts"], len(self.votes), len(TERMS) + 1)
        stored = np.column_stack([column.cast(pl.Float64) for column in columns])
        numbers[positions(self.votes["item_id"], item_ids)] = stored
        return Tally(numbers[:, :-1], numbers[:, -1], self.total, self.end)

    def events(
        self, connection: sa.Connection, layout: Layout, now: Bookmark, ratings: int
    ) -> pl.DataFrame | None:
        """The guests' new events, and all those of users with new ones. None if they are too many.

        The earlier ones show which of the new ones are a user's first on their item.
        """
        if now.row - self.row > MOST_NEW * ratings:
            return None
        recent = (
            rows.narrowed(f"origin.id > {self.row}")
            if rows.source is OUR_LOG
            else rows.after(self.end)
            for rows in sources(layout)
        )
        new = read_rows(connection, layout, recent)
        if len(new) > MOST_NEW * ratings:
            return None
        users, parts = new["user"].drop_nulls().unique(), [new.filter(pl.col("user").is_null())]
        for start in range(0, len(users), KEYS_AT_ONCE):
            listed, some = layout.dialect.id_list(
                "users", users[start : start + KEYS_AT_ONCE].to_list()
            )
            theirs = (rows.of_named_users(listed) for rows in sources(layout))
            parts.append(read_rows(connection, layout, theirs, users=some))
        return pl.concat(parts)
