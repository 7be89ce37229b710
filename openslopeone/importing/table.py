"""The one shape that every source is brought to, and how its bad rows are reported."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing.interface import ImportReport
from openslopeone.inputs import MAX_ID_LENGTH

MAX_COLUMNS = 2000
_BLANK = ["", "(not set)"]  # the second is GA4's
Check = tuple[pl.Expr, str]  # which rows are bad, and why; {user} in the text is that row's user


class Table:
    """A source whose format is decided. Only the columns that are asked for are held in memory.

    A block has columns "0", "1" and so on, then `place` and `line` to locate each row, and
    `problem` for rows of the wrong shape. Cells are text unless the source has types.

    Attributes:
        header: The names of the columns, or an empty list.
        options: The caller's.
        by_hand: Whether a person may have laid it out, as in a text file or a workbook.
        decimal_marks: "." if numbers are known to be written so, or else empty.
        top: The first well-formed rows as text, which show what each column holds.
        sample: Each column of `top`, less its empty cells.
    """

    def __init__(
        self,
        name: str,
        form: str,
        header: list[str],
        blocks: Iterable[pl.DataFrame | pl.LazyFrame],
        by_hand: bool = False,
        decimal_marks: str = ".",
    ) -> None:
        rest = (block.lazy() for block in blocks)
        for first in rest:
            if len(top := first.head(1000).collect()):
                break
        else:
            raise InputError(f"{name} has no data rows")
        self.name, self.form, self.by_hand = name, form, by_hand
        self.decimal_marks, self.blocks = decimal_marks, chain([first], rest)
        # pandas and Polars give numbers to columns that have no names.
        self.header = [] if all(re.fullmatch(r"(column_)?\d+", n) for n in header) else header
        self.top = top.filter(pl.col("problem").is_null()).select(r"^\d+$").cast(pl.String)
        self.sample = [column.filter(column != "") for column in self.top]
        self.rows = self.skipped = 0
        self.left_out: Counter[str] = Counter()
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.options: Mapping[str, Any] = {}
        self._first_bad = ""

    def read(self, columns: Mapping[str, int], footer: str | None = None) -> pl.DataFrame:
        """The chosen columns of all well-formed rows, named by their roles. Blank cells are null.

        `footer` is a pattern for the first two cells of rows that are no part of the table.
        """
        named, parts = {role: pl.col(str(index)) for role, index in columns.items()}, []
        text, start = pl.col(pl.String), pl.concat_str("0", "1", ignore_nulls=True)
        for lazy in self.blocks:
            lazy = lazy.filter(~start.str.contains(footer)) if footer else lazy
            block = lazy.select(
                "place", pl.col("line").cast(pl.UInt32), "problem", **named
            ).collect()
            self.rows += len(block)
            block = block.with_columns(pl.when(~text.str.strip_chars().is_in(_BLANK)).then(text))
            ids = [role for role in ("user", "item") if block.schema.get(role) == pl.String]
            checks = [(pl.col("problem").is_not_null(), "{problem}"), *map(length_check, ids)]
            block = self.screen(block, checks).drop("problem")
            parts.append(block.with_columns(compact(block[role]) for role in columns))
        return pl.concat(parts, how="vertical_relaxed")

    def screen(self, rows: pl.DataFrame, checks: list[Check]) -> pl.DataFrame:
        """Return the rows that pass every check, or raise for the first that fails."""
        if not checks or not rows.select(pl.any_horizontal(bad for bad, _ in checks).any()).item():
            return rows
        causes = (pl.when(bad).then(pl.lit(cause)) for bad, cause in checks)
        failed = rows.select(pl.coalesce(pl.col("^problem$"), *causes)).to_series()
        bad_rows = failed.is_not_null().arg_true()
        row = rows.row(bad_rows[0], named=True)
        cells = {role: shown(str(cell)) for role, cell in row.items()}
        error = located(row, row.get("problem") or failed[bad_rows[0]].format(**cells))
        if not self.options["skip_bad_rows"]:
            if len(bad_rows) > max(1, len(rows) / 2):  # to skip them would lose most of the file
                raise InputError(f"{error}; most rows are bad. It was read as {self.read_as}")
            raise InputError(f"{error}; correct it, or use --skip-bad-rows")
        self._first_bad = self._first_bad or error
        self.skipped += len(bad_rows)
        for cause, count in failed.drop_nulls().value_counts(sort=True).rows():
            self.left_out[re.sub(r"( in)? \{\w+\}", "", cause)] += count
        return rows.filter(failed.is_null())

    def require_rows(self, kept: pl.DataFrame) -> None:
        """Raise, with the reason, if nothing was kept."""
        if self.rows == self.skipped:
            raise InputError(f"{self._first_bad}; every other row is bad too")
        if kept.is_empty():
            raise InputError(f"{self.name}: every row was left out ({'; '.join(self.left_out)})")

    def leave_out(self, rows: pl.DataFrame, unwanted: pl.Expr, reason: str) -> pl.DataFrame:
        """Drop rows that are well formed but say nothing that we store."""
        is_unwanted = rows.with_columns(unwanted=unwanted.fill_null(False))["unwanted"]
        kept = rows.filter(~is_unwanted) if is_unwanted.any() else rows
        self.left_out += Counter({reason: rows.height - kept.height})
        return kept

    @property
    def read_as(self) -> str:
        return "; ".join([self.form, *self.notes])

    def report(self, first: pl.DataFrame, **counts: Any) -> ImportReport:
        """Make the report from the caller's counts, this table's own, and the first rows."""
        return ImportReport(
            rows=self.rows,
            skipped=self.skipped,
            read_as=self.read_as,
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
        place=pl.lit(place, pl.Categorical), problem=pl.lit(None, pl.String)
    )


def compact(cells: pl.Series) -> pl.Series:
    """Return integers, which are small and quick to check, if they say exactly the same."""
    if cells.dtype.is_temporal():
        return cells
    whole = cells.cast(pl.Int64, strict=False)
    if whole.null_count() == cells.null_count() and whole.cast(cells.dtype).equals(cells):
        return whole
    return cells.cast(pl.String) if cells.dtype.is_integer() else cells


def length_check(role: str) -> Check:
    too_long = pl.col(role).str.len_chars() > MAX_ID_LENGTH
    return too_long, f"the {role} id {{{role}}} is over {MAX_ID_LENGTH} characters"


def located(row: Mapping[str, Any], cause: str) -> str:
    return f"{row['place']} {row['line']}: {cause}"


def shown(value: object) -> str:
    """Quote a value for a message, with control characters escaped and long text cut."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:56]}...{text[-1]}"
