"""Epoch numbers and dates, as microseconds since 1970. A time without a zone is taken as UTC."""

import polars as pl

_DATE_AND_CLOCK = (
    r"(?i)^(?<date>[^:]*?[0-9])"
    r"(?:(?:T|,? +(?:at )?)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9.]+))?"
    r" ?(?<half>[AP]M)? ?(?:Z|UTC|GMT)?(?:(?<sign>[-+])(?<zone>[0-9]{2}):?(?<offset>[0-9]{2})?)?)?$"
)
_WITH_MONTH_NAMES = ("%d %B %y", "%d %B %Y", "%B %d %y", "%B %d %Y", "%a %d %B %Y", "%a %B %d %Y")
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:T?([0-2]\d)([0-5]\d)([0-5]\d)?Z?)?(?:\.0)?$"
_SERIAL = r"^[3-5]\d{4}([.,]\d+)?$"
_SERIAL_OF_1970 = 25569


def is_serial(cells: pl.Series) -> bool:
    """Whether the numbers among these are a spreadsheet's day numbers, from 1982 to 2064."""
    return _numbers_match(cells, _SERIAL)


def parse_times(cells: pl.Series, *, serial: bool = False) -> pl.DataFrame:
    """Return `day_first` and `month_first` readings, each null where there is none.

    They differ only for dates such as 01/02/2024.
    """
    if serial:
        days = cells.str.replace(",", ".").cast(pl.Float64, strict=False) - _SERIAL_OF_1970
        cells = (days * 86400).round().cast(pl.String).zip_with(cells.str.contains(_SERIAL), cells)
    if serial or _numbers_match(cells, _COMPACT):
        cells = cells.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6").str.strip_chars_end(" :")
    time = _epoch(cells)
    if time.null_count() == cells.null_count():
        return pl.DataFrame({"day_first": time, "month_first": time})
    cells = cells.str.replace_all(r"\s", " ").str.strip_chars()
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
    scaled = pl.coalesce(whole * factor, (number * factor).round().cast(pl.Int64, strict=False))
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
