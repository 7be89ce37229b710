"""From whole columns of cells to ids, numbers, times and yes or no. Typed cells are not parsed.

A time becomes microseconds since 1970, and one without a zone is taken as UTC. A date such as
01/02/2024 has two readings, which are kept in the columns `day_first` and `month_first`. Once the
order is settled, the two are equal.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple
from zoneinfo import available_timezones

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing.table import Check, Table, compact, length_check, located, shown
from openslopeone.inputs import MAX_RATING, WHOLE_WITH_POINT, IdType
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

DAY_FIRST, MONTH_FIRST = pl.col("day_first"), pl.col("month_first")
TIME = pl.coalesce(DAY_FIRST, MONTH_FIRST)
IS_AMBIGUOUS = DAY_FIRST.ne_missing(MONTH_FIRST)

_DATE_AND_CLOCK = (
    r"(?i)^(?<date>[^:]*?[0-9])"
    r"(?:(?:T|,? +(?:at )?)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9.]+))?"
    r" ?(?<half>[AP]M)? ?(?:Z|UTC|GMT)?(?:(?<sign>[-+])(?<zone>[0-9]{2}):?(?<offset>[0-9]{2})?)?)?$"
)
_WITH_MONTH_NAMES = ("%d %B %y", "%d %B %Y", "%B %d %y", "%B %d %Y", "%a %d %B %Y", "%a %B %d %Y")
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:T?([0-2]\d)([0-5]\d)([0-5]\d)?Z?)?(?:\.0)?$"
_SERIAL = r"^[3-5]\d{4}([.,]\d+)?$"
_SERIAL_OF_1970 = 25569
# Square names a zone by its city, apart from these.
_CITY_OF_ZONE = {"Eastern": "New_York", "Central": "Chicago", "Mountain": "Denver"}
_CITY_OF_ZONE |= {"Pacific": "Los_Angeles", "Atlantic": "Halifax", "Arizona": "Phoenix"}
_CITY_OF_ZONE |= {"Alaska": "Juneau", "Hawaii": "Honolulu", "Edinburgh": "London"}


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


def read_times(table: Table, rows: pl.DataFrame, role: str, usual: str | None) -> pl.DataFrame:
    """Add the two readings of a role's cells.

    The order is the caller's, or that of dates such as 31/01/2024, or else the `usual` one.
    """
    readings = parse_times(rows[role], serial=table.by_hand)
    one_way = readings.filter(DAY_FIRST.is_null() != MONTH_FIRST.is_null())
    seen = [column.name.replace("_", "-") for column in one_way if column.count()]
    if order := table.options["dates"] or (None if len(seen) == 2 else seen[0] if seen else usual):
        table.notes.append(f"dates are {order.replace('-', ' ')}")
        chosen = order.replace("-", "_")
        readings = readings.select(day_first=chosen, month_first=chosen)
    rows = rows.hstack(readings)
    for name in rows["zone"].cast(pl.String).drop_nulls().unique() if "zone" in rows else ():
        city = _CITY_OF_ZONE.get(name.split()[0], name.replace(" ", "_"))
        if zone := min((z for z in available_timezones() if z.endswith(f"/{city}")), default=None):
            local = pl.col(readings.columns).cast(pl.Datetime("us"))
            exact = local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
            is_there = pl.col("zone") == name
            rows = rows.with_columns(
                pl.when(is_there).then(exact.dt.epoch("us")).otherwise(pl.col(readings.columns))
            )
        else:
            table.warnings.append(f"The time zone {shown(name)} is unknown, and is taken as UTC.")
    return rows


def first_doubt(rows: pl.DataFrame, role: str) -> str:
    """Say what is wrong with the first of these rows, which have no sure time, and what to do."""
    one_way = rows.filter(DAY_FIRST.is_null() != MONTH_FIRST.is_null())
    misfits = one_way.filter(DAY_FIRST.is_null() != DAY_FIRST.is_null().first())
    row = (misfits if len(misfits) else rows).row(0, named=True)
    time, advice = shown(row[role]), "write times as 2024-01-31 18:30"
    if len(misfits):
        cause = f"{time} has day and month in another order than earlier dates"
    elif row["day_first"] is None or row["month_first"] is None:
        cause = "a time is missing" if row[role] is None else f"{time} is not a time"
    else:
        cause = f"{time} could be day first or month first"
        advice = "give --dates day-first or --dates month-first"
    return located(row, f"{cause}; {advice}")


def parse_times(cells: pl.Series, *, serial: bool = False) -> pl.DataFrame:
    """The two readings, each null where there is none. `serial` allows a spreadsheet's days."""
    sample = cells.drop_nulls().gather_every(1 + cells.count() // 2000).cast(pl.String)
    serial = serial and _numbers_match(sample, _SERIAL)
    is_compact = serial or _numbers_match(sample, _COMPACT)
    if cells.dtype.is_temporal() or (cells.dtype.is_numeric() and not is_compact):
        time = cells.dt.epoch("us") if cells.dtype.is_temporal() else _epoch(cells)
        return pl.DataFrame({"day_first": time, "month_first": time})
    written = cells.cast(pl.String).to_frame("cell")
    distinct = written.unique()
    text = distinct["cell"].str.replace_all(r"\s+", " ").str.strip_chars()
    text = text.str.replace(r"^(\d{4}-\d\d-\d\d[T ]\d\d)$", "$1:00")
    if serial:
        days = text.str.replace(",", ".").cast(pl.Float64, strict=False) - _SERIAL_OF_1970
        text = (days * 86400).round().cast(pl.String).zip_with(text.str.contains(_SERIAL), text)
    if is_compact:
        text = text.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6").str.strip_chars_end(" :")
    readings = distinct.hstack(_parse_text(text))
    return written.join(readings, "cell", "left", maintain_order="left").drop("cell")


def _parse_text(cells: pl.Series) -> pl.DataFrame:
    grouped = cells.str.contains(r"^[0-9]{1,3}([,.' ][0-9]{3}){2,}$")
    time = _epoch(cells.str.replace_all(r"[,.' ]", "").zip_with(grouped, cells))
    parts = cells.str.extract_groups(_DATE_AND_CLOCK).struct.unnest()
    dates = parts.select(pl.col("date").unique()).with_columns(
        day_first=_date("%d %m"), month_first=_date("%m %d")
    )
    parts = parts.join(dates, on="date", how="left", maintain_order="left")
    parts = parts.with_columns(clock=_clock(), number=time)
    return parts.select(
        pl.coalesce("number", pl.col(reading) + pl.col("clock")).alias(reading)
        for reading in ("day_first", "month_first")
    )


def _numbers_match(cells: pl.Series, pattern: str) -> bool:
    """Whether nine in ten of the numbers match. A word such as NULL, or a stray 0, has no say."""
    matches = cells.str.contains(pattern)
    if not matches.any():
        return False
    return matches.sum() >= 9 * cells.filter(~matches).str.contains(r"^-?\d+([.,]\d+)?$").sum()


def _epoch(cells: pl.Series) -> pl.Series:
    """The size of a number tells seconds from milli-, micro- and nanoseconds."""
    whole, number = pl.col("whole"), pl.col("number")
    size = number.abs()
    factor = pl.when(size < 1e11).then(10**6).when(size < 1e14).then(1000).otherwise(1)
    rounded = (number * factor).round().cast(pl.Int64, strict=False)
    scaled = rounded if cells.dtype.is_float() else pl.coalesce(whole * factor, rounded)
    numbers = pl.DataFrame(
        {"whole": cells.cast(pl.Int64, strict=False), "number": cells.cast(float, strict=False)}
    )
    return numbers.select(pl.when(size < 1e17).then(scaled).otherwise(scaled // 1000)).to_series()


def _date(order: str) -> pl.Expr:
    date = pl.col("date").str.replace_all(r"[-/., ]+", " ")
    # %Y also takes two digits, which would make 01/02/24 a day in the year 1.
    year_first = pl.when(date.str.contains(r"^\d{4} ")).then(date)
    forms = (f"{order} %y", f"{order} %Y", *_WITH_MONTH_NAMES)
    return pl.coalesce(
        year_first.str.to_date("%Y %m %d", strict=False),
        *(date.str.to_date(form, strict=False) for form in forms),
    ).dt.epoch("us")


def _clock() -> pl.Expr:
    hour, minute, second, zone, offset = (
        pl.col(part).fill_null("0").cast(pl.Float64, strict=False)
        for part in ("hour", "minute", "second", "zone", "offset")
    )
    valid = (hour <= 24) & (minute < 60) & (second < 61)
    half = pl.col("half").str.to_uppercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "PM"))
    ahead = (zone * 60 + offset) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    seconds = (hour * 60 + minute - ahead) * 60 + second
    return pl.when(valid).then((seconds * 1e6).round().cast(pl.Int64, strict=False))
