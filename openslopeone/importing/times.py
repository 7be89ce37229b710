"""Epoch numbers and dates, as microseconds since 1970. A time without a zone is taken as UTC.

A date such as 01/02/2024 has two readings, which are kept in the columns `day_first` and
`month_first`. Once the order is settled, the two are equal.
"""

from zoneinfo import available_timezones

import polars as pl

from openslopeone.importing.table import Table, located, shown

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
