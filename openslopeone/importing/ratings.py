"""Reading ratings, play counts and events."""

from typing import get_args

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing import names
from openslopeone.importing.columns import rating_columns
from openslopeone.importing.ids import id_checks
from openslopeone.importing.numbers import NumberReader
from openslopeone.importing.repeats import Ratings
from openslopeone.importing.sources import Source, open_table
from openslopeone.importing.table import Check, Column, Loaded, shown
from openslopeone.results import MAX_RATING, UNIT, IdType, Values


def read_ratings(
    source: Source,
    *,
    values: Values = "ratings",
    scale: tuple[float, float] | None = None,
    user_ids: IdType | None = None,
    item_ids: IdType | None = None,
    user_column: Column | None = None,
    item_column: Column | None = None,
    value_column: Column | None = None,
    time_column: Column | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
    skip_bad_rows: bool = False,
) -> Loaded:
    """Read a source into one row per user and item, sorted by both.

    The frame has `user` and `item` (Int64 or String), `rating` (Int64 ten-thousandths) and,
    if every row has a clear time, `time` (Int64 microseconds since 1970). Of repeated ratings
    the latest wins; repeated plays add up; an event is always 1. `scale` applies to ratings
    only. Raises InputError, naming the line, for the first bad row unless `skip_bad_rows`.
    """
    if values not in get_args(Values):
        raise InputError(f"values must be ratings, plays or events, not {shown(values)}")
    value_names = {"ratings": names.RATING, "plays": names.PLAYS, "events": names.RATING}[values]
    wanted = names.Wanted(
        {"user": names.USER, "item": names.ITEM, "value": value_names, "time": names.TIME},
        {"user": user_column, "item": item_column, "value": value_column, "time": time_column},
        width=3 if values == "ratings" else 2,
    )
    with open_table(source, wanted, delimiter, header, encoding) as table:
        columns = rating_columns(table, wanted, values)
        checks = id_checks("user", user_ids) + id_checks("item", item_ids)
        if "value" in columns:
            checks += _value_checks(values, scale)
        numbers = NumberReader(counts=values == "plays", from_text=table.from_text)
        ratings = Ratings(table.name, values, timed="time" in columns)
        for cells in table.cells(columns):
            if "clock" in columns:
                cells = cells.with_columns(time=pl.format("{} {}", "time", "clock"))
            block = numbers.read(cells) if "value" in columns else cells.with_columns(rating=UNIT)
            ratings.add(table.screen(block, checks, skip_bad_rows))
    frame = ratings.finish(user_ids, item_ids)
    each = "" if "value" in columns else "each row counts as 1"
    return table.loaded(frame, columns, each, *ratings.notes)


def _value_checks(values: Values, scale: tuple[float, float] | None) -> list[Check]:
    rating, noun = pl.col("rating"), "count" if values == "plays" else "rating"
    checks = [
        (pl.col("value").fill_null("") == "", f"the {noun} is missing or not a number"),
        (rating.is_null(), f"the {noun} {{value}} is not a finite number"),
        (
            rating.abs() >= MAX_RATING * UNIT,
            f"the {noun} {{value}} is not below {MAX_RATING:,} in size",
        ),
    ]
    if values == "plays":
        checks.append((rating < 0, "the count {value} is negative"))
    elif scale:
        low, high = scale
        outside = ~rating.is_between(round(low * UNIT), round(high * UNIT))
        checks.append((outside, f"the rating {{value}} is outside the scale {low:g} to {high:g}"))
    return checks
