"""Epoch numbers and dates, as microseconds since 1970. A time without a zone is taken as UTC."""

import polars as pl

_CLOCK = (
    r"(?:(?:T|,? +(?:at )?)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))?"
    r" ?(?<half>[AP]M)? ?(?:Z|UTC|GMT)?(?:(?<sign>[-+])(?<zone>\d\d):?(?<zone_minute>\d\d)?)?)?"
)
_DATE_AND_CLOCK = rf"(?i)^(?<date>.*?\d){_CLOCK}$"
_PLAIN = ("%Y %m %d", "%d %B %y", "%d %B %Y", "%B %d %y", "%B %d %Y", "%a %d %B %Y")


def parse_times(cells: pl.Series) -> pl.DataFrame:
    """Return `day_first` and `month_first` readings, each null where there is none.

    They differ only for dates such as 01/02/2024.
    """
    whole = cells.cast(pl.Int64, strict=False)
    numbers = pl.select(_epoch(pl.lit(whole), pl.lit(cells.cast(pl.Float64, strict=False))))
    time = numbers.to_series()
    if time.null_count() == cells.null_count():
        return pl.DataFrame({"day_first": time, "month_first": time})
    parts = cells.str.strip_chars().str.extract_groups(_DATE_AND_CLOCK).struct.unnest()
    parts = parts.with_columns(
        pl.col("date").str.replace_all(r"[-/., ]+", " "),
        pl.col("hour", "minute", "second", "zone", "zone_minute")
        .cast(pl.Float64, strict=False)
        .fill_null(0),
        number=time,
    )
    return parts.select(
        day_first=pl.coalesce("number", _date("%d %m") + _clock()),
        month_first=pl.coalesce("number", _date("%m %d") + _clock()),
    )


def _epoch(whole: pl.Expr, number: pl.Expr) -> pl.Expr:
    """The size of a number tells seconds from milli-, micro- and nanoseconds."""
    size = number.abs()
    factor = pl.when(size < 1e11).then(10**6).when(size < 1e14).then(1000).otherwise(1)
    scaled = pl.coalesce(whole * factor, (number * factor).round().cast(pl.Int64, strict=False))
    return pl.when(size < 1e17).then(scaled).otherwise(scaled // 1000)


def _date(order: str) -> pl.Expr:
    date = pl.col("date")
    # %Y also takes two digits, which would make 01/02/24 a day in the year 1.
    year_first = pl.when(date.str.contains(r"^\d{4} ")).then(date)
    readings = [year_first.str.to_date(_PLAIN[0], strict=False)]
    readings += [
        date.str.to_date(f, strict=False) for f in (f"{order} %y", f"{order} %Y", *_PLAIN[1:])
    ]
    return pl.coalesce(readings).dt.epoch("us")


def _clock() -> pl.Expr:
    hour, half = pl.col("hour"), pl.col("half").str.to_uppercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "PM"))
    zone = pl.col("zone") * 60 + pl.col("zone_minute")
    minutes = (
        hour * 60 + pl.col("minute") + pl.when(pl.col("sign") == "-").then(zone).otherwise(-zone)
    )
    valid = (pl.col("hour") <= 24) & (pl.col("minute") < 60) & (pl.col("second") < 61)
    return pl.when(valid).then(
        ((minutes * 60 + pl.col("second")) * 1e6).round().cast(pl.Int64, strict=False)
    )
