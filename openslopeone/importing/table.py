"""The one shape that every source is brought to, and how its bad rows are reported."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing.import_report import ImportReport

Check = tuple[pl.Expr, str]  # which rows are bad, and why; {user} in the text is that row's user


class Table:
    """Cells as text, a block at a time, so that memory does not grow with the raw input.

    A block has columns "0", "1" and so on, then `place` and `line` to locate each row, and
    `problem` for rows of the wrong shape.

    Attributes:
        header: The names of the columns, or an empty list.
        from_text: False where a program set the numbers and the order of the columns.
        top: The first well-formed rows, which show what each column holds.
        sample: Each column of `top`, less its empty cells.
        skipped: The number of bad rows so far.
        left_out: The number of unused rows so far, bad or not, by reason.
    """

    def __init__(
        self,
        name: str,
        form: str,
        header: list[str],
        blocks: Iterator[pl.DataFrame],
        from_text: bool = False,
    ) -> None:
        first = next((block for block in blocks if block.height), None)
        if first is None:
            raise InputError(f"{name} has no data rows")
        self.name, self.form, self.from_text = name, form, from_text
        # pandas and Polars give numbers to columns that have no names.
        self.header = [] if all(re.fullmatch(r"(column_)?\d+", n) for n in header) else header
        self.top = first.head(1000).filter(pl.col("problem").is_null()).select(r"^\d+$")
        self.sample = [column.filter(column != "") for column in self.top]
        self.rows = self.skipped = 0
        self.left_out: Counter[str] = Counter()
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self._blocks, self._first_bad = chain([first], blocks), ""

    def cells(self, columns: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        """Yield the chosen columns of each block, named by their roles."""
        roles = ", ".join(f"{role} = {self.label(index)}" for role, index in columns.items())
        self.notes.append(roles)
        named = {role: pl.col(str(index)) for role, index in columns.items()}
        for block in self._blocks:
            self.rows += block.height
            yield block.select("place", "line", "problem", **named)

    def require_rows(self, kept: pl.DataFrame) -> None:
        """Raise, with the reason, if nothing was kept."""
        if self.rows == self.skipped:
            raise InputError(f"{self._first_bad}; every other row is bad too")
        if kept.is_empty():
            raise InputError(f"{self.name}: every row was left out ({'; '.join(self.left_out)})")

    def screen(self, block: pl.DataFrame, checks: list[Check], skip: bool) -> pl.DataFrame:
        """Return the rows that pass every check; unless `skip`, raise for the first that fails."""
        causes = (pl.when(bad).then(pl.lit(cause)) for bad, cause in checks)
        failed = block.select(pl.coalesce("problem", *causes)).to_series()
        bad_rows = failed.is_not_null().arg_true()
        if bad_rows.is_empty():
            return block
        row = block.row(bad_rows[0], named=True)
        cells = {role: shown(cell) for role, cell in row.items()}
        error = row_error(row, row["problem"] or failed[bad_rows[0]].format(**cells))
        if not skip:
            raise InputError(f"{error}; correct it, or use --skip-bad-rows")
        self._first_bad = self._first_bad or str(error)
        self.skipped += len(bad_rows)
        for cause, count in failed.drop_nulls().value_counts(sort=True).rows():
            self.left_out[re.sub(r"( in)? \{\w+\}", "", cause)] += count
        return block.filter(failed.is_null())

    def leave_out(self, rows: pl.DataFrame, unwanted: pl.Expr, reason: str) -> pl.DataFrame:
        """Drop rows that are well formed but say nothing that we store."""
        is_unwanted = rows.with_columns(unwanted=unwanted.fill_null(False))["unwanted"]
        kept = rows.filter(~is_unwanted) if is_unwanted.any() else rows
        self.left_out += Counter({reason: rows.height - kept.height})
        return kept

    def report(self, first: pl.DataFrame, **counts: Any) -> ImportReport:
        """Make the report from the caller's counts, this table's own, and the first rows."""
        return ImportReport(
            rows=self.rows,
            skipped=self.skipped,
            read_as="; ".join([self.form, *self.notes]),
            left_out=dict(self.left_out),
            first_rows=tuple(first.head(3).to_dicts()),
            warnings=tuple(self.warnings),
            **counts,
        )

    def label(self, index: int) -> str:
        """Name a column as its user knows it."""
        return shown(self.header[index]) if self.header else f"column {index + 1}"


def block_of(columns: Iterable[pl.Series], place: str, lines: Iterable[int]) -> pl.DataFrame:
    """Make a table's block. `place` comes before a row's number in a message."""
    cells = {str(index): column for index, column in enumerate(columns)}
    return pl.DataFrame({**cells, "line": pl.Series(lines, dtype=pl.Int64)}).with_columns(
        place=pl.lit(place), problem=pl.lit(None, pl.String)
    )


def row_error(row: Mapping[str, Any], cause: str) -> InputError:
    return InputError(f"{row['place']} {row['line']}: {cause}")


def shown(value: object) -> str:
    """Quote a value for a message, with control characters escaped and long text cut."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:56]}...{text[-1]}"
