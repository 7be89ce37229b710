"""Numbers as people write them, read exactly into ten-thousandths."""

from collections.abc import Iterable

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing.table import Check, Table, row_error, shown
from openslopeone.limits import MAX_RATING
from openslopeone.values import UNIT, Rule


class NumberReader:
    """Reads 4.5, 4,5 and 1 234,5. Whether 1,234 has a decimal mark depends on the rest of the
    column, so the marks seen are remembered from block to block."""

    def __init__(self, *, counts: bool, from_text: bool) -> None:
        self._counts = counts
        self._marks: set[str] = set() if from_text else {"."}

    def read(self, block: pl.DataFrame, role: str) -> pl.DataFrame:
        """Add `units`, which is null where the role's cell is not a finite number."""
        block = block.with_columns(value=role)
        point, comma = pl.col("."), pl.col(",")
        # A column has few distinct values, and matching patterns is the slow part.
        cells = block.select(pl.col("value").unique().drop_nulls())
        cells = cells.with_columns(_units(".", ",").alias("."), _units(",", ".").alias(","))
        for mark, other in (".,", ",."):
            if (cells[mark].is_not_null() & cells[other].is_null()).any():
                self._marks.add(mark)
        unclear = cells.filter(point != comma, ~self._settled())["value"]
        if len(unclear):
            row = block.filter(pl.col("value").is_in(unclear.implode())).row(0, named=True)
            whole, fraction = row["value"].strip()[:-4], row["value"].strip()[-3:]
            raise row_error(
                row,
                f"{shown(row['value'])} may have a decimal mark or a thousands separator; "
                f"write it as {whole}{fraction} or {whole}.{fraction}0",
            )
        order = (comma, point) if self._marks == {","} else (point, comma)
        cells = cells.select("value", units=pl.coalesce(order))
        return block.join(cells, on="value", how="left", maintain_order="left")

    def _settled(self) -> pl.Expr:
        """Whether a cell such as 3,125 has one reading. Only a count can be in the thousands."""
        if self._counts:
            return pl.lit(len(self._marks) == 1)
        return pl.col("value").str.contains("," if self._marks == {","} else ".", literal=True)


class AmountReader:
    """Reads sums of money, with or without a currency. One that is no number is left empty."""

    def __init__(self, table: Table, role: str = "amount", rows: str = "events") -> None:
        self._table, self._role = table, role
        self._warning = f"Some {role}s are not numbers, so those {rows} have none."
        self._numbers = NumberReader(counts=False, from_text=table.from_text)

    def read(self, block: pl.DataFrame) -> pl.DataFrame:
        """Turn the role's cells into ten-thousandths, or null where one is no number."""
        role = self._role
        text = pl.col(role).str.replace_all(r"\p{Sc}|\b[A-Z]{3}\b", "").str.strip_chars()
        try:
            units = self._numbers.read(block.with_columns(text), role)["units"]
        except InputError as error:
            raise InputError(f"{error}, or give --{role}-column none") from None
        amount = pl.when(pl.lit(units).abs() < MAX_RATING * UNIT).then(units).cast(pl.Int64)
        read = block.with_columns(amount.alias(role), unread=amount.is_null() & (text != ""))
        if read["unread"].any() and self._warning not in self._table.warnings:
            self._table.warnings.append(self._warning)
        return read.drop("unread")


def number_checks(noun: str, rules: Iterable[Rule], *, required: bool) -> list[Check]:
    """Checks on a block that a NumberReader has read."""
    units, is_given, the_number = pl.col("units"), pl.col("value") != "", f"the {noun} {{value}}"
    missing = ~is_given.fill_null(False), f"the {noun} is missing or not a number"
    checks = [missing] if required else []
    checks.append((is_given & units.is_null(), f"{the_number} is not a finite number"))
    for low, high, fault in rules:
        outside = ~units.is_between(round(low * UNIT), round(high * UNIT))
        checks.append((outside, f"{the_number} {fault}"))
    return checks


def _units(decimal: str, group: str) -> pl.Expr:
    text = pl.col("value").str.normalize("NFKC").str.strip_chars().str.replace("\u2212", "-")
    whole = rf"([0-9]*|[1-9][0-9]{{0,2}}([{group}' \u2019][0-9]{{3}})+)"
    fits = text.str.contains(rf"^[-+]?{whole}([{decimal}][0-9]*)?([eE][-+]?[0-9]{{1,3}})?$")
    text = text.str.replace_all(rf"[{group}' \u2019]", "").str.replace(",", ".")
    size = text.cast(pl.Float64, strict=False).abs()
    exact = text.cast(pl.Decimal(38, 22), strict=False).round(4, "half_away_from_zero")
    units = (exact.cast(pl.Decimal(30, 4)) * UNIT).cast(pl.Int64, strict=False)
    # Polars 1 reads no exponent into a decimal.
    units = units.fill_null((text.cast(float, strict=False) * UNIT).round().cast(int, strict=False))
    capped = pl.when(size >= MAX_RATING).then(MAX_RATING * UNIT).when(size < 1e-5).then(0)
    return pl.when(fits & size.is_not_null()).then(capped.otherwise(units))
