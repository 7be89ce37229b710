"""Where a build or a refresh writes, and the rows of the pair tables, a block at a time."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import polars as pl
import sqlalchemy as sa
from scipy.sparse import csr_array

from openslopeone.database import bulk
from openslopeone.database.bulk import inserts, overwriting
from openslopeone.history.read import read_for_training
from openslopeone.history.summary import unknown_kinds, weighed
from openslopeone.model.arrays import Array
from openslopeone.model.pairs import ChosenSums, PairSums, pair_sums
from openslopeone.model.ratings import Ratings, positions
from openslopeone.model.weights import Neighbors
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.learned_pairs import read_pairs
from openslopeone.schema.shadow import Shadows
from openslopeone.schema.state import State
from openslopeone.schema.store import Store
from openslopeone.training import TrainingData


@dataclass(frozen=True)
class Workspace:
    """`connection` holds the build lock. `unknown_kinds` is filled in as the events are read."""

    store: Store
    connection: sa.Connection
    state: State
    shadows: Shadows
    unknown_kinds: list[str] = field(default_factory=list)

    @cached_property
    def events(self) -> pl.DataFrame:
        """Every event that counts, read once and weighed. Ratings have none."""
        layout = self.state.layout
        events = read_for_training(self.connection, layout)
        self.unknown_kinds.extend(unknown_kinds(events, layout.kinds))
        return weighed(events, layout.kinds)

    def release_events(self) -> None:
        """Make room for the learning."""
        del vars(self)["events"]

    def inserts(self, table: sa.TableClause, frame: pl.DataFrame) -> list[str]:
        """The statements that put the frame into a table's shadow."""
        return list(bulk.inserts(self.state.layout.dialect, self.shadows.name(table), frame))

    def writers(self) -> AbstractContextManager[bulk.Send]:
        """Gives a function that sends statements, on other connections where that is safe."""
        count = 0 if self.shadows.has_fixed_names else self.store.settings.connections
        return bulk.writers(self.store.database, self.connection, count)


class PairTables:
    """All pairs, or `only` some. The first `withdrawn` users count negatively."""

    def __init__(
        self, ratings: Ratings, bipolar: bool, only: csr_array | None, withdrawn: int = 0
    ) -> None:
        def summer(part: Ratings) -> Callable[[range], PairSums]:
            if only is not None:
                return ChosenSums(part, only, withdrawn).block
            _ = part.by_item  # made once here, before threads race to make it
            return partial(pair_sums, part, withdrawn=withdrawn)

        self._ids, self._sums = ratings.item_ids, summer(ratings)
        # The disliked (-1) and the liked (1) ratings.
        self._sides = {side: summer(ratings.side(side > 0)) for side in (-1, 1) if bipolar}

    def rows(self, block: range) -> Iterator[tuple[sa.Table, pl.DataFrame]]:
        """Each table with its rows in key order."""
        yield tables.slope_one, self._frame(self._sums(block))
        if self._sides:
            halves = (self._frame(s(block)).with_columns(side=n) for n, s in self._sides.items())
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

    def _frame(self, sums: PairSums) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "item_id1": self._ids.gather(sums.first),
                "item_id2": self._ids.gather(sums.second),
                "times": sums.times,
                "rating": sums.total,
            }
        )


def strongest_pairs(data: TrainingData, neighbors: Neighbors) -> csr_array:
    """The pairs behind the lists, in both directions, over the items that users rated."""
    places = positions(data.item_ids, data.ratings.item_ids)
    first, second = places[neighbors.first], places[neighbors.second]
    rated = (first >= 0) & (second >= 0)
    return both_ways(first[rated], second[rated], len(data.ratings.item_ids))


def stored_pairs(
    connection: sa.Connection, layout: Layout, table: sa.Table, item_ids: pl.Series
) -> csr_array:
    """The pairs among these items that a table of neighbours holds, in both directions."""
    first, second = rows_of_items(connection, layout, table, item_ids, item_ids, weights=False)
    return both_ways(first, second, len(item_ids))


def rows_of_items(
    connection: sa.Connection,
    layout: Layout,
    table: sa.Table,
    first: pl.Series,
    item_ids: pl.Series,
    *,
    weights: bool = True,
) -> list[Array]:
    """The columns of a pair table's rows that lead from `first` to `item_ids`.

    Items are given by their positions in `item_ids`.
    """
    rows = read_pairs(connection, layout, table, first, weights=weights)
    pairs = [positions(ids, item_ids) for ids in rows.get_columns()[:2]]
    return [
        column[pairs[1] >= 0]
        for column in (*pairs, *map(pl.Series.to_numpy, rows.get_columns()[2:]))
    ]


def both_ways(first: Array, second: Array, items: int) -> csr_array:
    one_way = csr_array((np.ones(len(first), bool), (first, second)), shape=(items, items))
    return one_way + one_way.T
