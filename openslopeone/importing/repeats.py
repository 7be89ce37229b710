"""Collecting checked rows, then leaving one for each user and item.

The work is done on NumPy arrays with ids as codes: a Polars sort and group-by of the same
rows needs several times the memory.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from openslopeone.errors import InputError
from openslopeone.importing.ids import typed_ids
from openslopeone.importing.table import row_error, shown
from openslopeone.importing.times import parse_times
from openslopeone.results import MAX_RATING, UNIT, IdType, Values

Array = NDArray[np.int64]
_UNKNOWN = np.iinfo(np.int64).min


class _Numbers:
    """A growing array. A bytearray grows in place, where joining blocks would double the peak."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def add(self, numbers: pl.Series) -> None:
        self._bytes += numbers.cast(pl.Int64).to_numpy().tobytes()

    def take(self) -> Array:
        numbers, self._bytes = np.frombuffer(self._bytes, np.int64), bytearray()
        return numbers


class Ratings:
    """The rows of one import. `notes` gathers what its report should say about them."""

    def __init__(self, name: str, values: Values) -> None:
        self.notes: list[str] = []
        self._name, self._values, self._count = name, values, 0
        self._ids = {role: pl.Categories.random() for role in ("user", "item")}
        self._seen: list[pl.DataFrame] = []
        self._pairs, self._ratings, self._times = _Numbers(), _Numbers(), _Numbers()
        self._doubts: list[pl.DataFrame] = []

    def add(self, block: pl.DataFrame) -> None:
        coded = block.select(pl.col(r).cast(pl.Categorical(c)) for r, c in self._ids.items())
        self._seen[:] = [coded.head(1)]  # Polars forgets the codes when no column uses them
        user, item = (column.to_physical().cast(pl.Int64) for column in coded)
        self._pairs.add(user * 2**32 + item)
        self._ratings.add(block["rating"])
        if "time" in block.columns:
            times = parse_times(block["time"]).fill_null(_UNKNOWN)
            self._times.add(times["day_first"])
            rows = (
                block.select("place", "line", "time")
                .hstack(times)
                .with_row_index("row", self._count)
            )
            day_first = pl.col("day_first")
            self._doubts.append(
                rows.filter((day_first != pl.col("month_first")) | (day_first == _UNKNOWN))
            )
        self._count += block.height

    def finish(self, user_ids: IdType | None, item_ids: IdType | None) -> pl.DataFrame:
        """Return one row per user and item, in that order."""
        users, user_rank = self._ranked("user", user_ids)
        items, item_rank = self._ranked("item", item_ids)
        pairs = self._pairs.take()
        for part in np.array_split(pairs, 16):
            part[:] = user_rank[part >> 32] << 32 | item_rank[part & 0xFFFFFFFF]
        del part
        order = np.argsort(pairs, kind="stable")
        pairs.sort()
        last = np.append(pairs[1:] != pairs[:-1], True)
        pairs = pairs[last]
        ratings = self._ratings.take()[order]
        columns = {"rating": ratings, **self._timed(order, last, ratings)}
        del order
        if self._values == "plays":
            columns["rating"] = self._added(ratings, last)
        else:
            columns["rating"] = ratings[last]
        del ratings
        codes = pairs.view(np.uint32).reshape(-1, 2)
        item, user = (0, 1) if np.little_endian else (1, 0)
        return pl.DataFrame(
            {"user": users.gather(codes[:, user]), "item": items.gather(codes[:, item]), **columns}
        )

    def _ranked(self, role: str, kind: IdType | None) -> tuple[pl.Series, Array]:
        """Return the sorted ids, and each code's place among them."""
        ids, note = typed_ids(self._ids[role].to_series().alias(role), kind)
        self.notes.append(note)
        return ids.sort(), ids.rank("ordinal").cast(pl.Int64).to_numpy() - 1

    def _added(self, counts: Array, last: NDArray[np.bool_]) -> Array:
        starts = np.flatnonzero(np.append(True, last[:-1]))
        # Floats cannot wrap around, and are exact up to the limit.
        sums = np.add.reduceat(counts, starts, dtype=np.float64)
        if sums.max() >= MAX_RATING * UNIT:
            raise InputError(
                f"{self._name}: one user's plays of an item add up to {MAX_RATING:,} or more"
            )
        return sums.astype(np.int64)

    def _timed(self, order: Array, last: NDArray[np.bool_], ratings: Array) -> dict[str, Array]:
        """Move each pair's latest rating to its last place; return the times if all are sure."""
        if not self._doubts:
            return {}
        times, doubts = self._times.take(), pl.concat(self._doubts)
        self._doubts.clear()
        day, month = pl.col("day_first") != _UNKNOWN, pl.col("month_first") != _UNKNOWN
        day_only, month_only = (doubts.select(e.any()).item() for e in (day & ~month, month & ~day))
        if day_only != month_only:
            reading = "day_first" if day_only else "month_first"
            self.notes.append(f"dates are {reading.replace('_', ' ')}")
            times[doubts["row"].to_numpy()] = doubts[reading].to_numpy()
            doubts = doubts.filter(~day, ~month)

        repeated = np.flatnonzero(~last | np.append(False, ~last[:-1]))
        rows = pl.DataFrame(
            {
                "pair": np.cumsum(last[repeated]) - last[repeated],
                "row": order[repeated],
                "rating": ratings[repeated],
                "at": times[order[repeated]],
            }
        )
        if len(doubts):
            if self._values == "ratings":
                _refuse_unclear_order(rows, doubts)
            row = doubts.row(0, named=True)
            self.notes.append(f"times not kept, as {_doubt(row)} ({row['place']} {row['line']})")
        rows = rows.sort("pair", "at", "row")
        ratings[repeated], order[repeated] = rows["rating"].to_numpy(), rows["row"].to_numpy()
        return {} if len(doubts) else {"time": times[order[last]]}


def _refuse_unclear_order(rows: pl.DataFrame, doubts: pl.DataFrame) -> None:
    """Raise if a doubtful time decides which of a pair's ratings is kept."""
    rows = rows.join(doubts.cast({"row": pl.Int64}), on="row", how="left", maintain_order="left")
    rating, other = pl.col("rating"), pl.coalesce("month_first", "at")
    unknown = (pl.min_horizontal("at", other) == _UNKNOWN).any() & (rating.n_unique() > 1)
    differs = rating.sort_by("at", "row").last() != rating.sort_by(other, "row").last()
    unclear = rows.filter((unknown | differs).over("pair"), pl.col("line").is_not_null())
    if len(unclear):
        row = unclear.sort("row").row(0, named=True)
        raise row_error(
            row,
            f"this user rated this item more than once, and {_doubt(row)}; write times as "
            "2024-01-31 18:30, or give --time-column none to let the last row win",
        )


def _doubt(row: dict[str, object]) -> str:
    if not row["time"]:
        return "a time is missing"
    if row["day_first"] == row["month_first"]:
        return f"{shown(row['time'])} is not a time"
    return f"the order of day and month in {shown(row['time'])} is unclear"
