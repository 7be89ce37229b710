"""The times of one import, and what is done about those that are missing or ambiguous."""

from typing import Any

import polars as pl

from openslopeone.importing.fields.times import is_serial, parse_times
from openslopeone.importing.table import Table, row_error, shown

_DAY, _MONTH = pl.col("day_first"), pl.col("month_first")
_WRITE = "write times as 2024-01-31 18:30"


class Timeline:
    """Reads a time column block by block.

    One date such as 31/01/2024 settles the order of day and month for the whole file, so dates
    that depend on that order are kept as "doubts" until the end. So are missing and unreadable
    times. The "misfit" is the first date whose order contradicts that of an earlier one.
    """

    def __init__(self, table: Table, column: int, dates: str | None) -> None:
        self._table, self._serial = table, table.from_text and is_serial(table.sample[column])
        self._order = dates and dates.replace("-", "_")
        self._blocks: list[pl.DataFrame] = []
        self._count, self._doubts = 0, pl.DataFrame()
        self._misfit: dict[str, Any] | None = None

    def read(self, block: pl.DataFrame) -> pl.DataFrame:
        """Add the columns `day_first` and `month_first`, which are the two readings of `time`."""
        if "clock" in block.columns:
            with_clock = pl.concat_str("time", "clock", separator=" ")
            block = block.with_columns(time=pl.coalesce(with_clock, "time"))
        readings = parse_times(block["time"], serial=self._serial)
        if self._order:
            readings = readings.select(day_first=self._order, month_first=self._order)
        return block.hstack(readings)

    def note_doubts(self, block: pl.DataFrame) -> pl.DataFrame:
        """Keep the doubts of a block that has been read and checked, and make `time` a number."""
        block = block.with_row_index("row", self._count)
        self._count += block.height
        doubts = block.filter((_DAY != _MONTH).fill_null(True))
        self._blocks.append(doubts.select("row", "place", "line", "time", _DAY, _MONTH))
        return block.with_columns(time=pl.coalesce(_DAY, _MONTH))

    def settle(self, rows: pl.DataFrame, *, needs_exact: bool) -> pl.DataFrame:
        """After the last block, correct the times of all the rows. Raise if a doubt matters."""
        doubts = pl.concat(self._blocks)
        self._blocks.clear()
        one_way = doubts.filter(_DAY.is_null() != _MONTH.is_null())
        if len(one_way):
            order = "month_first" if one_way["day_first"][0] is None else "day_first"
            if len(misfits := one_way.filter(pl.col(order).is_null())):
                self._misfit = misfits.row(0, named=True)
            else:
                self._table.notes.append(f"dates are {order.replace('_', ' ')}")
                rows = rows.with_columns(rows["time"].scatter(doubts["row"], doubts[order]))
                doubts = doubts.filter(pl.col(order).is_null())
        self._doubts = doubts
        if needs_exact:
            self._refuse_ambiguous_dates()
        elif len(doubts):
            self._refuse_unclear_repeats(rows)
        return rows

    def _refuse_ambiguous_dates(self) -> None:
        """A log needs exact times, by which the next import recognises the rows it has already."""
        unclear = self._doubts.filter(pl.coalesce(_DAY, _MONTH).is_not_null())
        if len(unclear):
            row = self._misfit or unclear.row(0, named=True)
            advice = _WRITE if self._misfit else "give --dates day-first or --dates month-first"
            raise row_error(row, f"{self._cause(row)}; {advice}")

    def _refuse_unclear_repeats(self, rows: pl.DataFrame) -> None:
        """Raise if a doubt decides which of a user's ratings of one item is the latest."""
        pair, rating = ("user", "item"), pl.col("rating")
        rows = rows.join(rows[self._doubts["row"]], on=pair, how="semi")
        rows = rows.filter((rating.min() != rating.max()).over(pair))
        rows = rows.join(self._doubts.rename({"time": "text"}), on="row", how="left")
        other = pl.coalesce(_MONTH, "time")
        differs = rating.sort_by("time", "row").last() != rating.sort_by(other, "row").last()
        unclear = pl.col("time").has_nulls() | differs | (self._misfit is not None)
        rows = rows.filter(unclear.over(pair), pl.col("line").is_not_null()).sort("row")
        if len(rows):
            row = self._misfit or rows.with_columns(time="text").row(0, named=True)
            raise row_error(
                row,
                f"{self._cause(row)}, so the latest of a user's repeated ratings is unknown; "
                f"{_WRITE}, or give --time-column none to let the last row win",
            )

    def forget_doubts(self, *frames: pl.DataFrame) -> list[pl.DataFrame]:
        """Leave the rows in doubt without a time, and say so."""
        if self._doubts.is_empty():
            return list(frames)
        row = self._misfit or self._doubts.row(0, named=True)
        self._table.warnings.append(
            f"{len(self._doubts):,} rows have no time: {row_error(row, self._cause(row))}. "
            f"To keep them, {_WRITE}, or give --dates."
        )
        is_sure = ~pl.col("row").is_in(self._doubts["row"].to_list())
        return [rows.with_columns(time=pl.when(is_sure).then("time")) for rows in frames]

    def _cause(self, row: dict[str, Any]) -> str:
        time = shown(row["time"])
        if not row["time"]:
            return "a time is missing"
        if row is self._misfit:
            return f"{time} has day and month in another order than earlier dates"
        if row["day_first"] is None or row["month_first"] is None:
            return f"{time} is not a time"
        return f"{time} could be day first or month first"
