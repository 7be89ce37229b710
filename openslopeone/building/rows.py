"""The rows of the model's tables, and where a build or a refresh writes them."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial

import numpy as np
import polars as pl
import sqlalchemy as sa
from scipy.sparse import csr_array

from openslopeone.database import bulk
from openslopeone.database.bulk import inserts, overwriting
from openslopeone.history.read import read_for_training
from openslopeone.history.summary import unknown_kinds, weighed
from openslopeone.inputs import FEW_MEMBERS, MAX_CATEGORY_LENGTH
from openslopeone.model.arrays import Array
from openslopeone.model.learn import unsold
from openslopeone.model.learn.similar_items import find_families
from openslopeone.model.learn.trends import popularity
from openslopeone.model.lists import find_tiers
from openslopeone.model.pairs import ChosenSums, PairSums, pair_sums
from openslopeone.model.ratings import Ratings, positions
from openslopeone.model.weights import Neighbors, Repeats, Trends
from openslopeone.options import Pairs
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.learned_pairs import read_pairs
from openslopeone.schema.runs import Sizes
from openslopeone.schema.shadow import Shadows
from openslopeone.schema.state import Model, State
from openslopeone.schema.store import Store
from openslopeone.training import TrainedModel, TrainingData
from openslopeone.values import UNIT, Scale, Values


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
    """The pairs among these items that a table of neighbors holds, in both directions."""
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


def pair_rows(
    table: sa.TableClause, ids: pl.Series, columns: Sequence[Array], portion: int
) -> Iterator[pl.DataFrame]:
    """A table's columns, `portion` rows at a time, with ids for the two items' positions."""
    if isinstance(columns, Neighbors):
        tiers = find_tiers(columns)
        in_key_order = np.argsort(columns.first.astype(np.int64) << 1 | tiers, kind="stable")
        columns = [each[in_key_order] for each in (*columns[:2], tiers, *columns[2:])]
    for start in range(0, len(columns[0]), portion):
        first, second, *numbers = (column[start : start + portion] for column in columns)
        cells = ids.gather(first), ids.gather(second), *numbers
        yield pl.DataFrame(dict(zip(table.columns.keys(), cells, strict=True)))


def counted_rows(data: TrainingData, repeats: Repeats) -> pl.DataFrame:
    """The columns of the table of trends that come from counting a whole history."""
    first_at = pl.Series(data.first_at, nan_to_null=True).cast(pl.Int64, strict=False)
    again = {"again_factor": repeats.factor, "again_interval": repeats.interval}
    return pl.DataFrame({**again, "first_at": first_at, "people": data.histories.raters})


def trend_rows(
    data: TrainingData, trends: Trends, counted: pl.DataFrame, learned: Array, family: pl.Series
) -> pl.DataFrame:
    columns = {"item_id": data.item_ids, **trends._asdict(), "learned": learned, "family": family}
    frame = pl.DataFrame(columns | {"description_hash": data.description_hashes * ~learned})
    place = pl.col("trend").rank("ordinal", descending=True).cast(pl.Int64)
    return frame.hstack(counted).with_columns(place=place)


def category_rows(layout: Layout, described: pl.DataFrame) -> pl.DataFrame:
    """Enough of each linked category to show whether it is small. A small catalogue needs none."""
    is_needed = bool(layout.linked("category")) and len(described) > FEW_MEMBERS
    rows = described.head(len(described) * is_needed).explode("categories").drop_nulls("categories")
    rows = rows.select(
        category=pl.col("categories").str.slice(0, MAX_CATEGORY_LENGTH), item_id="item_id"
    )
    return (
        rows.unique().sort(pl.all()).filter(pl.int_range(pl.len()).over("category") <= FEW_MEMBERS)
    )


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


def learned_rows(
    data: TrainingData, model: TrainedModel, about: Mapping[str, object], portion: int
) -> Iterator[tuple[sa.Table, pl.DataFrame]]:
    """Each table with some of its rows, `portion` at a time. `about` has more cells, as JSON."""
    lists, weights = model.learned, model.weights
    scoring: dict[str, object] = {"id": 1, "learned_at": time.time()}
    scoring |= lists.scoring._asdict() | model.repeats.scoring._asdict()
    about = {"mix": model.mix and asdict(model.mix), "hot": lists.hot._asdict(), **about}
    scoring |= {name: json.dumps(value) for name, value in about.items() if value is not None}

    def merged(table: sa.Table, own: unsold.Rows, added: unsold.Rows) -> Iterator[pl.DataFrame]:
        for rows in unsold.merge_in_portions(own, added, len(data.item_ids), portion):
            yield from pair_rows(table, data.item_ids, rows, portion)

    counted = counted_rows(data, model.repeats)
    families = find_families(data.descriptions["title"])
    contents: dict[sa.Table, Iterable[pl.DataFrame]] = {
        tables.scoring: [pl.DataFrame([scoring])],
        tables.item_stats: [item_rows(data.ratings, data.meaning.name, weights.baseline)],
        tables.trends: [trend_rows(data, lists.trends, counted, data.sold, families)],
        tables.variants: data.variants.iter_slices(portion),
        tables.neighbors: merged(tables.neighbors, lists.neighbors, model.borrowed[0]),
        tables.together: merged(tables.together, model.learned_together, model.borrowed[1]),
        tables.rating_neighbors: pair_rows(
            tables.rating_neighbors, data.ratings.item_ids, weights[1:], portion
        ),
    }
    for table, frames in contents.items():
        yield from ((table, frame) for frame in frames)
