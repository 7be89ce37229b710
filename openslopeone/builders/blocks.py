"""The rows of the pair tables, a block of items at a time. Local threads and Dask both run this."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import polars as pl
from scipy.sparse import csr_array

from openslopeone.model.pairs import pair_sums
from openslopeone.model.ratings import Ratings
from openslopeone.storage.bulk import inserts
from openslopeone.storage.database import Server
from openslopeone.storage.shadow import Shadows
from openslopeone.storage.writes import replacing

KEYS = {"oso_slope_one": ["item_id1", "item_id2"], "oso_bipolar": ["item_id1", "item_id2", "side"]}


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
            _ = part.by_item  # once, before threads race to make it
        return cls(ratings, sides, only)

    def rows(self, block: range, withdrawn: int = 0) -> Iterator[tuple[str, pl.DataFrame]]:
        """Each table's name and its rows, in key order."""
        yield "oso_slope_one", self._frame(self.ratings, block, withdrawn)
        if self.sides:
            halves = (
                self._frame(part, block, withdrawn).with_columns(side=side)
                for side, part in self.sides.items()
            )
            yield "oso_bipolar", pl.concat(halves).sort(KEYS["oso_bipolar"])

    def statements(
        self, server: Server, shadows: Shadows, block: range, *, repeatable: bool = False
    ) -> list[str]:
        """`repeatable` ones can run again over the rows that a first attempt left."""
        made: list[str] = []
        for table, frame in self.rows(block):
            tail = replacing(server, ", ".join(KEYS[table]), ["times"]) if repeatable else ""
            made += inserts(server, shadows[table], frame, tail)
        return made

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
