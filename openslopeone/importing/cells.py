"""From whole columns of cells to ids, numbers and yes or no. Typed cells are not parsed."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import polars as pl

from openslopeone.errors import InputError
from openslopeone.ids import WHOLE_WITH_POINT, IdType
from openslopeone.importing.table import Check, Table, compact, length_check, located, shown
from openslopeone.limits import MAX_RATING
from openslopeone.values import UNIT, Rule

_FRACTION = r"^-?\d+\.\d*[1-9]\d*$"
_EXPONENT = r"^[1-9](\.\d+)?[eE]\+\d\d$"
_FIRST_ROUNDED = 1e11  # from here on, a spreadsheet writes only an id's first six digits
THOUSANDS = r"^[1-9]\d{0,2}([,.' \xa0\u202f]\d{3})*$"
_SPREADSHEET_ERROR = r"^#(N/A|NAME\?|(REF|VALUE|NUM|NULL|DIV/0|SPILL|CALC)!)$"
_CURRENCY = r"\p{Sc}|\b[A-Z]{1,3}\b|\b(kr|zł|Kč|Rs)\b\.?"
_YES = "true t yes y instock backorder onbackorder preorder availablefororder active enabled"
_NO = "false f no n outofstock soldout discontinued draft archived disabled inactive unlisted"
_FLAGS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)


class StoredIds(NamedTuple):
    """How a database holds the ids of one role. A `type` of None is for the file to decide.

    `spellings` is called for text ids, and maps ids such as 17850 to a stored "17850.0".
    """

    type: IdType | None = None
    spellings: Callable[[], Mapping[str, str]] = dict


UNDECIDED = StoredIds()


def id_checks(ids: pl.Series, kind: IdType | None, *, required: bool = True) -> list[Check]:
    """What is checked in a column of integers or of text."""
    cell, the_id = pl.col(ids.name), f"the {ids.name} id {{{ids.name}}}"
    checks = [(cell.is_null(), f"the {ids.name} id is missing")] if required else []
    if ids.dtype.is_integer():
        return checks
    checks += [
        length_check(ids.name),
        (cell.str.contains("\0", literal=True), f"{the_id} holds a NUL character"),
        (cell.str.contains(r'^"[^"]*$'), f"{the_id} opens a quote that is never closed"),
        (cell.str.contains(_SPREADSHEET_ERROR), f"{the_id} is a spreadsheet's error"),
    ]
    if kind != "text":
        rounded = cell.str.contains(r"^[1-9]\.\d{1,5}E\+(1[1-9]|2\d)$")
        checks.append((rounded, f"{the_id} was rounded by a spreadsheet"))
    if kind == "integer":
        cause = f"{the_id} is not a plain integer, and this database holds integer ids"
        checks.append((~_is_integer(as_whole(cell)), cause))
    return checks


def as_whole(cell: pl.Expr) -> pl.Expr:
    """Turn 17850.0, as pandas writes it, into 17850, and 1e+05, as R writes it, into 100000."""
    number = pl.when(cell.str.contains(_EXPONENT)).then(cell).cast(pl.Float64, strict=False)
    whole = pl.when(number % 1 == 0, number < _FIRST_ROUNDED).then(number).cast(pl.Int64)
    return pl.coalesce(whole.cast(pl.String), cell.str.replace(WHOLE_WITH_POINT, "${1}"))


def typed_ids(table: Table, ids: pl.Series, stored: StoredIds) -> pl.Series:
    """Return a whole column of ids as they are to be stored."""
    if ids.dtype.is_integer() and stored.type != "text":
        return ids
    ids, role = ids.cast(pl.String), ids.name
    written = ids.unique().drop_nulls()
    has_fractions = written.str.contains(_FRACTION).any()  # beside 1.5, the id 1.0 is not 1
    meant = written if has_fractions else pl.select(as_whole(pl.lit(written))).to_series()
    meant = meant if stored.type == "text" else compact(meant)
    if meant.dtype == pl.String:
        if stored.type is None and meant.str.contains(THOUSANDS).all():
            raise InputError(
                f"{table.name}: {role} ids such as {shown(meant.max())} look like numbers with "
                f"thousands separators; save them without, or set {role}_ids=text to keep them"
            )
        if meant.str.contains(r"^-?\d+$").any() and (spellings := stored.spellings()):
            meant = written.replace_strict(spellings, default=meant.replace(spellings))
        if stored.type is None:
            others = meant.filter(~pl.select(_is_integer(pl.lit(meant))).to_series())
            table.notes.append(f"{role} ids are text, such as {shown(others.min())}")
    if meant.equals(written):
        return ids
    return ids.replace_strict(written, meant, default=None, return_dtype=meant.dtype)


def _is_integer(cell: pl.Expr) -> pl.Expr:
    """Whether an id would come back from an integer column as it was typed. 007 would not."""
    return cell.cast(pl.Int64, strict=False).cast(pl.String).eq_missing(cell)


def as_flag(role: str) -> pl.Expr:
    """A word for yes or no, or a number that is true above zero. Anything else is null."""
    text = pl.col(role).cast(pl.String).str.normalize("NFKC")
    word = text.str.to_lowercase().str.replace_all(r"[\s_,']", "")
    number = word.cast(pl.Float64, strict=False).fill_nan(None)
    return pl.coalesce(word.replace_strict(_FLAGS, default=None), number > 0)


def read_numbers(table: Table, rows: pl.DataFrame, role: str, *, thousands: bool) -> pl.Series:
    """Read 4.5, 4,5 and 1 234,5 into ten-thousandths, or null where a cell is no finite number.

    The rest of the column shows what the mark in 1,234 means. `thousands` says whether a number
    may be that large.
    """
    if rows[role].dtype.is_numeric():
        return rows.select(_as_units(pl.col(role).cast(pl.Float64))).to_series()
    # A column has few distinct values, and matching patterns is the slow part.
    written, cell = rows[role].cast(pl.String), pl.col("cell")
    cells = written.unique().drop_nulls().to_frame("cell")
    cells = cells.with_columns(_number(".", ",").alias("."), _number(",", ".").alias(","))
    marks = set(table.decimal_marks)
    marks |= {a for a, b in (".,", ",.") if (cells[a].is_not_null() & cells[b].is_null()).any()}
    mark, other = ",." if marks == {","} else ".,"
    is_settled = pl.lit(len(marks) == 1) if thousands else cell.str.contains(mark, literal=True)
    if len(unclear := cells.filter(pl.col(mark) != pl.col(other), ~is_settled)):
        row = rows.filter(written.is_in(unclear["cell"].implode())).row(0, named=True)
        whole, fraction = row[role].strip()[:-4], row[role].strip()[-3:]
        cause = f"{shown(row[role])} may have a decimal mark or a thousands separator"
        advice = f"write it as {whole}{fraction} or {whole}.{fraction}0"
        raise InputError(located(row, f"{cause}; {advice}"))
    units = cells.select(_as_units(pl.coalesce(mark, other))).to_series()
    parts = written.get_chunks()  # all at once would take several times the memory
    return pl.concat(part.replace_strict(cells["cell"], units, default=None) for part in parts)


def read_money(table: Table, rows: pl.DataFrame, role: str, option: str) -> pl.Series:
    """Read sums with or without a currency. One that is no number is null, with a warning."""
    if rows[role].dtype == pl.String:
        bare = pl.col(role).str.replace_all(_CURRENCY, "")
        rows = rows.with_columns(bare.str.replace(r"^\((.*)\)$", "-$1"))  # as accountants write
    try:
        units = read_numbers(table, rows, role, thousands=True)
    except InputError as error:
        raise InputError(f"{error}, or give --{option}-column none") from None
    units = units.set((units.abs() >= MAX_RATING * UNIT).fill_null(False), None)
    if unread := rows[role].count() - units.count():
        table.warnings.append(f"The {role} is no number in {unread:,} rows, and is left empty.")
    return units


def number_checks(role: str, noun: str, rules: Iterable[Rule]) -> list[Check]:
    """Checks on a role's cells, whose numbers are in the column `units`."""
    units, the_number = pl.col("units"), f"the {noun} {{{role}}}"
    checks = [
        (pl.col(role).is_not_null() & units.is_null(), f"{the_number} is not a finite number")
    ]
    for low, high, fault in rules:
        outside = ~units.is_between(round(low * UNIT), round(high * UNIT))
        checks.append((outside, f"{the_number} {fault}"))
    return checks


def _number(decimal: str, group: str) -> pl.Expr:
    text = pl.col("cell").str.normalize("NFKC").str.strip_chars().str.replace("\u2212", "-")
    whole = rf"([0-9]*|[1-9][0-9]{{0,2}}([{group}' \u2019][0-9]{{3}})+)"
    fits = text.str.contains(rf"^[-+]?{whole}([{decimal}][0-9]*)?([eE][-+]?[0-9]{{1,3}})?$")
    text = text.str.replace_all(rf"[{group}' \u2019]", "").str.replace(",", ".")
    return pl.when(fits).then(text).cast(pl.Float64, strict=False)


def _as_units(number: pl.Expr) -> pl.Expr:
    # The nudge makes up for a binary fraction that falls just short of a half, as 1.00005 may.
    scaled = number.clip(-MAX_RATING, MAX_RATING) * UNIT * (1 + 2**-51)
    return pl.when(number.is_finite()).then(scaled.round(0, "half_away_from_zero")).cast(pl.Int64)
