"""The rows of the pair tables, a block of items at a time, for builds and for refresh."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import sqlalchemy as sa
from scipy.sparse import csr_array

from openslopeone.database.bulk import inserts, overwriting
from openslopeone.model.arrays import Array
from openslopeone.model.pairs import pair_sums
from openslopeone.model.ratings import Ratings, positions
from openslopeone.schema import tables
from openslopeone.schema.learned_pairs import read_pairs
from openslopeone.schema.shadow import Shadows


@dataclass(frozen=True)
class PairTables:
    """`sides` holds the liked (1) and disliked (-1) ratings, if bi-polar sums are wanted."""

    ratings: Ratings
    sides: dict[int, Ratings]
    only: csr_array | None

    @classmethod
    def of(cls, ratings: Ratings, bipolar: bool, only: csr_array | None) -> Self:
        sides = {-1: ratings.side(liked=False), 1: ratings.side(liked=True)} if bipolar else {}
        for part in (ratings, *sides.values()):
            _ = part.by_item  # made once here, before threads race to make it
        return cls(ratings, sides, only)

    def rows(self, block: range, withdrawn: int = 0) -> Iterator[tuple[sa.Table, pl.DataFrame]]:
        """Each table with its rows in key order. The first `withdrawn` users count negatively."""
        yield tables.slope_one, self._frame(self.ratings, block, withdrawn)
        if self.sides:
            halves = (
                self._frame(part, block, withdrawn).with_columns(side=side)
                for side, part in self.sides.items()
            )
            yield tables.bipolar, pl.concat(halves).sort(tables.bipolar.primary_key.columns.keys())

    def statements(
        self, shadows: Shadows, block: range, *, repeatable: bool = False
    ) -> tuple[int, list[str]]:
        """The number of pairs, and their INSERTs. `repeatable` ones can run a second time."""
        dialect, frames = shadows.layout.dialect, dict(self.rows(block))
        made: list[str] = []
        for table, frame in frames.items():
            tail = overwriting(dialect, table, ["times"]) if repeatable else ""
            made += inserts(dialect, shadows.name(table), frame, tail)
        return len(frames[tables.slope_one]), made

    def _frame(self, ratings: Ratings, block: range, withdrawn: int) -> pl.DataFrame:
        sums, ids = pair_sums(ratings, block, only=self.only, withdrawn=withdrawn), ratings.item_ids
        return pl.DataFrame(
            {
                "item_id1": ids.gather(sums.first),
                "item_id2": ids.gather(sums.second),
                "times": sums.times,
                "rating": sums.total,
            }
        )


def stored_pairs(connection: sa.Connection, table: sa.Table, item_ids: pl.Series) -> csr_array:
    """The pairs among these items that a table of neighbours holds, in both directions."""
    first, second = rows_of_items(connection, table, item_ids, item_ids, weights=False)
    return both_ways(first, second, len(item_ids))


def rows_of_items(
    connection: sa.Connection,
    table: sa.Table,
    first: pl.Series,
    item_ids: pl.Series,
    *,
    weights: bool = True,
) -> list[Array]:
    """The columns of a pair table's rows that lead from `first` to `item_ids`.

    Items are given by their positions in `item_ids`.
    """
    rows = read_pairs(connection, table, first, weights=weights)
    pairs = [positions(ids, item_ids) for ids in rows.get_columns()[:2]]
    return [
        column[pairs[1] >= 0]
        for column in (*pairs, *map(pl.Series.to_numpy, rows.get_columns()[2:]))
    ]


def both_ways(first: Array, second: Array, items: int) -> csr_array:
    one_way = csr_array((np.ones(len(first), bool), (first, second)), shape=(items, items))
    return one_way + one_way.T
