"""What an id may be, and whether a column of them is integers or text."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import polars as pl

from openslopeone.errors import InputError
from openslopeone.ids import WHOLE_WITH_POINT, IdType
from openslopeone.importing.table import Check, Table, shown
from openslopeone.limits import MAX_ID_LENGTH

_FRACTION = r"^-?\d+\.\d*[1-9]\d*$"
_EXPONENT = r"^[1-9](\.\d+)?[eE]\+\d\d$"
_FIRST_ROUNDED = 1e11  # from here on, a spreadsheet writes only an id's first six digits
THOUSANDS = r"^[1-9]\d{0,2}([,.' \xa0\u202f]\d{3})*$"


class StoredIds(NamedTuple):
    """How a database holds the ids of one role. A `type` of None is for the file to decide.

    `spellings` is called for text ids, and maps ids such as 17850 to a stored "17850.0".
    """

    type: IdType | None = None
    spellings: Callable[[], Mapping[str, str]] = dict


UNDECIDED = StoredIds()


def id_checks(role: str, kind: IdType | None, *, required: bool = True) -> list[Check]:
    cell, the_id = pl.col(role), f"the {role} id {{{role}}}"
    checks = [(is_blank(cell), f"the {role} id is missing")] if required else []
    checks += [
        (cell.str.len_chars() > MAX_ID_LENGTH, f"{the_id} is over {MAX_ID_LENGTH} characters"),
        (cell.str.contains("\0", literal=True), f"{the_id} holds a NUL character"),
        (cell.str.contains(r'^"[^"]*$'), f"{the_id} opens a quote that is never closed"),
    ]
    if kind != "text":
        rounded = cell.str.contains(r"^[1-9]\.\d{1,5}E\+(1[1-9]|2\d)$")
        checks.append((rounded, f"{the_id} was rounded by a spreadsheet"))
    if kind == "integer":
        cause = f"{the_id} is not a plain integer, and this database holds integer ids"
        checks.append((~_is_integer(as_whole(cell)), cause))
    return checks


def is_blank(cell: pl.Expr) -> pl.Expr:
    return cell.is_null() | (cell.str.strip_chars() == "")


def as_whole(cell: pl.Expr) -> pl.Expr:
    """Turn 17850.0, as pandas writes it, into 17850, and 1e+05, as R writes it, into 100000."""
    number = pl.when(cell.str.contains(_EXPONENT)).then(cell).cast(pl.Float64, strict=False)
    whole = pl.when(number % 1 == 0, number < _FIRST_ROUNDED).then(number).cast(pl.Int64)
    return pl.coalesce(whole.cast(pl.String), cell.str.replace(WHOLE_WITH_POINT, "${1}"))


def compact(ids: pl.Series) -> pl.Series:
    """Return integers, which take less memory than text, if they would read back the same."""
    numbers = ids.cast(pl.Int64, strict=False)
    return numbers if numbers.cast(pl.String).equals(ids) else ids


def typed_ids(table: Table, ids: pl.Series, stored: StoredIds) -> pl.Series:
    """Return a whole column of ids as they are to be stored."""
    if ids.dtype.is_integer() and stored.type != "text":
        return ids
    ids, role = ids.cast(pl.String), ids.name
    written = ids.unique().drop_nulls()
    meant = written
    if not written.str.contains(_FRACTION).any():  # beside 1.5, the id 1.0 is not 1
        meant = pl.select(as_whole(pl.lit(written))).to_series()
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
