"""Reading ratings, play counts and events."""

import re
from dataclasses import dataclass
from typing import Unpack

import polars as pl

from openslopeone.ids import Id
from openslopeone.importing.fields import names
from openslopeone.importing.fields.action_columns import IF_LINES, action_columns
from openslopeone.importing.fields.identifiers import (
    UNDECIDED,
    StoredIds,
    compact,
    id_checks,
    typed_ids,
)
from openslopeone.importing.fields.numbers import AmountReader, NumberReader, number_checks
from openslopeone.importing.fields.timeline import Timeline
from openslopeone.importing.file_options import RatingFileOptions, Source
from openslopeone.importing.formats.sources import open_table
from openslopeone.importing.import_report import ImportReport
from openslopeone.importing.orders import is_guest, log_cells, log_checks, usable_rows
from openslopeone.importing.repeats import PAIR, one_row_a_pair
from openslopeone.importing.table import Check
from openslopeone.kinds import KindWeights
from openslopeone.options import Choice, complete
from openslopeone.values import MEANINGS, UNIT, Meaning, Scale, Values

_OF_A_GUEST = "it is a guest's rating or play count"
_LAST = "(?i)last|latest|updated|modified"
_COLUMNS = (
    "user",
    "item",
    "rating",
    "time",
    "visitor",
    "basket",
    "kind",
    "amount",
    "status",
    "row",
)


@dataclass(frozen=True)
class LoadedRatings:
    """What a source holds.

    Attributes:
        frame: One row for each user and item, sorted by both, without guests and what
            comes to nothing. It has `user` and `item` (Int64 or String), `rating` (Int64
            ten-thousandths) and, if the source has times, `time` (Int64 microseconds, or null).
        log: For events and timed plays, every row in the source's order. `rating` is its count
            or quantity, and a guest's `user` is null. There may be a `basket`, a `kind`, a
            `visitor`, and an `amount` in ten-thousandths.
        withdrawn: Order lines that no longer count, in the columns of `log`.
        names_users: Whether the source has a column of users.
        clockless: The times are only an order: each history counts up to -1 second.
        values: What the rows are, as given or as the columns decided.
        report: The counts, and how the source was read.
    """

    frame: pl.DataFrame
    log: pl.DataFrame | None
    withdrawn: pl.DataFrame
    names_users: bool
    clockless: bool
    values: Values
    report: ImportReport


def read_ratings(
    source: Source,
    *,
    values: Values | None = None,
    scale: Scale | None = None,
    users: StoredIds = UNDECIDED,
    items: StoredIds = UNDECIDED,
    guest: Id | None = None,
    kinds: KindWeights = (),
    **given: Unpack[RatingFileOptions],
) -> LoadedRatings:
    """Read a source. With no `values`, its columns decide between ratings, plays and events.

    Of repeated ratings the latest wins, and repeated plays add up. `scale` applies to ratings
    only. Raises InputError, naming the line, for the first bad row unless `skip_bad_rows`.
    """
    meaning = values and MEANINGS[Choice("", choices=tuple(MEANINGS)).checked("values", values)]
    options = complete(RatingFileOptions, given)
    width = 2 if meaning and not meaning.is_opinion else 3
    wanted = names.Wanted(names.ACTIONS, names.ACTION_EXPORTS, options, width, IF_LINES)
    with open_table(source, wanted) as table:
        columns, meaning = action_columns(table, wanted, meaning)
        timeline = Timeline(table, columns["time"], options["dates"]) if "time" in columns else None
        checks = id_checks("user", users.type, required=meaning.is_opinion)
        checks += id_checks("item", items.type) + _checks(columns, meaning, scale)
        numbers = NumberReader(counts=not meaning.is_opinion, from_text=table.from_text)
        amounts = AmountReader(table)
        number = "value" if "value" in columns else "quantity"
        guests, blocks = is_guest(guest, columns), []
        for block in table.cells(columns):
            if meaning.is_opinion:
                block = table.leave_out(block, guests, _OF_A_GUEST)
            else:
                block = log_cells(block, guests)
            block = timeline.read(block) if timeline else block
            block = amounts.read(block) if "amount" in columns else block
            block = numbers.read(block, number) if number in columns else block
            block = table.screen(block, checks, options["skip_bad_rows"])
            blocks.append(_compact(timeline.note_doubts(block) if timeline else block))
    rows = pl.concat(blocks, how="vertical_relaxed")
    del blocks  # or the rows would be held twice
    rows = rows.with_columns(typed_ids(table, rows["user"], users))
    rows = rows.with_columns(typed_ids(table, rows["item"], items))
    if timeline:
        rows = timeline.settle(rows, needs_exact=not meaning.is_opinion)
    # Beside a time such as last_played, a count is a running total and not an entry in a log.
    is_timed = "time" in columns and rows["time"].count() > 0
    is_total = is_timed and "value" in columns and re.search(_LAST, table.label(columns["time"]))
    is_log = meaning.has_kinds or (meaning.is_count and is_timed and not is_total)
    rows = usable_rows(table, rows, meaning, kinds)
    if not is_log:
        rows = table.leave_out(rows, pl.col("user").is_null(), _OF_A_GUEST)
    table.require_rows(rows)
    is_withdrawn = pl.col("withdrawn") if "withdrawn" in rows.columns else pl.lit(False)
    withdrawn, rows = (
        rows.filter(is_withdrawn == each).drop("withdrawn", strict=False) for each in (True, False)
    )
    frame = one_row_a_pair(rows, meaning, kinds, table.name)
    first = rows.head(3)
    if timeline and meaning.is_opinion:
        frame, first = timeline.forget_doubts(frame, first)
    elif timeline and (untimed := rows["time"].null_count()):
        table.warnings.append(f"{untimed:,} rows have no time.")
    table.notes.append(f"values = {meaning.name}")
    guest_rows, clockless = rows["user"].null_count(), options["layout"] == "histories"
    pairs = frame.height if meaning.has_number else rows.select(PAIR).drop_nulls().n_unique()
    report = table.report(
        _readable(first, meaning, clockless=clockless),
        stored=frame.height,
        repeats=rows.height - guest_rows - pairs,
        users=rows["user"].drop_nulls().n_unique(),
        items=rows["item"].n_unique(),
        values=meaning.name,
        guests=guest_rows,
    )
    log = rows.drop("row", strict=False) if is_log else None
    frame, withdrawn = (each.drop("row", strict=False) for each in (frame, withdrawn))
    return LoadedRatings(frame, log, withdrawn, "user" in columns, clockless, meaning.name, report)


def _checks(columns: dict[str, int], meaning: Meaning, scale: Scale | None) -> list[Check]:
    checks = [] if meaning.is_opinion else log_checks(columns)
    if "value" in columns:
        checks += number_checks(meaning.noun, meaning.rules(scale), required=True)
    if "quantity" in columns:
        checks += number_checks("quantity", meaning.rules(scale), required=False)
    return checks


def _compact(block: pl.DataFrame) -> pl.DataFrame:
    """Keep only what is needed of a checked block. A row without a number counts as 1."""
    units = pl.col("units") if "units" in block.columns else pl.lit(None)
    rating = units.cast(pl.Int64).fill_null(UNIT)
    block = block.with_columns(compact(block["user"]), compact(block["item"]), rating=rating)
    return block.select(role for role in _COLUMNS if role in block.columns)


def _readable(rows: pl.DataFrame, meaning: Meaning, *, clockless: bool) -> pl.DataFrame:
    """The rows as the report shows them."""
    rows = rows.drop(["row", "time"] if clockless else ["row"], strict=False).with_columns(
        pl.col("rating", "^amount$") / UNIT,
        pl.col("^time$").cast(pl.Datetime("us")).dt.to_string("%Y-%m-%d %H:%M:%S"),
    )
    return rows.rename({"rating": meaning.noun if meaning.has_number else "quantity"})
