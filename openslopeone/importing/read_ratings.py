"""Reading ratings, play counts and events, and merging the rows of each user and item."""

import re
from dataclasses import dataclass
from typing import Unpack

import polars as pl

from openslopeone.errors import InputError
from openslopeone.history.summary import summarise, weighed
from openslopeone.importing import action_columns as actions
from openslopeone.importing import cells
from openslopeone.importing.cells import UNDECIDED, StoredIds
from openslopeone.importing.columns import Roles, Wanted
from openslopeone.importing.interface import ImportReport, RatingFileOptions, Source
from openslopeone.importing.sources import open_table
from openslopeone.importing.table import Check, Table, shown
from openslopeone.inputs import MAX_KIND_LENGTH, MAX_RATING, Id
from openslopeone.options import Choice, complete
from openslopeone.values import (
    MEANINGS,
    PLAYING_KINDS,
    PURCHASE,
    SOLD,
    UNIT,
    UNSOLD,
    KindWeights,
    Meaning,
    Scale,
    Values,
    find_kind,
    plain_kind,
)

SLICE_ROWS = 250_000
MOST_SLICES = 30  # each takes one pass over the rows
PAIR = ("user", "item")
_COLUMNS = (*PAIR, "rating", "time", "visitor", "basket", "kind", "amount")
_NOTHING = ["NULL", "\\N", "NaN", "nan", "NA"]  # how databases, pandas and R write an empty cell
_OF_A_GUEST = "it is a guest's rating or play count"
_LAST = "(?i)last|latest|updated|modified"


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
    wanted = Wanted(actions.ACTIONS, options, width, actions.IF_LINES)
    with open_table(source, wanted) as table:
        roles = Roles(table, wanted)
        meaning = actions.action_columns(table, roles, meaning)
        rows = roles.drop_unwanted(_tidied(table, roles.read(actions.ACTIONS), meaning, guest))
    if "time" in rows:
        rows = cells.read_times(table, rows, "time", roles.vendor.dates)
    number = "value" if meaning.has_number else "quantity"
    if number in rows:
        units = cells.read_numbers(table, rows, number, thousands=not meaning.is_opinion)
        rows = rows.with_columns(units=units)
    checks = cells.id_checks(rows["user"], users.type, required=meaning.is_opinion)
    checks += cells.id_checks(rows["item"], items.type) + _checks(rows, number, meaning, scale)
    rating = pl.col("units").fill_null(UNIT) if number in rows else pl.lit(UNIT, pl.Int64)
    rows = table.screen(rows, checks).with_columns(rating=rating).drop(number, strict=False)
    table.require_rows(rows)
    rows = rows.with_columns(cells.typed_ids(table, rows["user"], users))
    rows = rows.with_columns(cells.typed_ids(table, rows["item"], items))
    if meaning.has_kinds and {"amount", "price"} & set(rows.columns):
        rows = rows.with_columns(amount=_amounts(table, rows, kinds))
    if "time" in rows:
        rows = _timed(table, rows, meaning)
    # Beside a time such as last_played, a count is a running total and not an entry in a log.
    is_timed = "time" in rows and rows["time"].count() > 0
    is_total = is_timed and "value" in roles and re.search(_LAST, table.label(roles["time"]))
    is_log = meaning.has_kinds or (meaning.is_count and is_timed and not is_total)
    if not is_log:
        rows = table.leave_out(rows, pl.col("user").is_null(), _OF_A_GUEST)
    rows, withdrawn = _counting(table, rows, meaning, kinds)
    table.require_rows(withdrawn if rows.is_empty() else rows)
    frame = _one_row_a_pair(rows, meaning, kinds, table.name)
    table.notes.append(f"values = {meaning.name}")
    guest_rows, clockless = rows["user"].null_count(), options["layout"] == "histories"
    pairs = frame.height if meaning.has_number else rows.select(PAIR).drop_nulls().n_unique()
    report = table.report(
        _readable(rows.head(3), meaning, clockless=clockless),
        stored=frame.height,
        repeats=rows.height - guest_rows - pairs,
        users=rows["user"].drop_nulls().n_unique(),
        items=rows["item"].n_unique(),
        values=meaning.name,
        guests=guest_rows,
    )
    log = rows if is_log else None
    return LoadedRatings(frame, log, withdrawn, "user" in roles, clockless, meaning.name, report)


def _tidied(table: Table, rows: pl.DataFrame, meaning: Meaning, guest: Id | None) -> pl.DataFrame:
    """Make ids integers or text, and in a log, make guests and words for nothing null."""
    if "user" not in rows:  # baskets without users are all guests'
        rows = rows.with_columns(user=pl.lit(None, pl.Int64))
    texts = {"visitor", "basket", "kind", "status"} & set(rows.columns)
    texts |= {role for role in PAIR if not rows[role].dtype.is_integer()}
    for role in texts:
        text = pl.col(role).cast(pl.String)
        rows = rows.with_columns(
            cells.as_whole(text).alias(role) if rows[role].dtype.is_float() else text
        )
    if "clock" in rows:
        with_clock = pl.concat_str("time", "clock", separator=" ")
        rows = rows.with_columns(time=pl.coalesce(with_clock, pl.col("time").cast(pl.String)))
    if guest is None and "basket" in rows and "status" in rows:
        guest = 0  # WooCommerce's customer id for a guest
    if guest not in (None, "none"):
        is_guest = cells.as_whole(pl.col("user").cast(pl.String)) == str(guest)
        if meaning.is_opinion:
            return table.leave_out(rows, is_guest, _OF_A_GUEST)
        rows = rows.with_columns(pl.when(~is_guest).then("user"))
    if meaning.is_opinion:
        return rows
    for role in ("user", "visitor", "basket", "kind", "status", "time"):
        if rows.schema.get(role) == pl.String:
            rows = rows.with_columns(pl.when(~pl.col(role).is_in(_NOTHING)).then(role))
    if "basket" not in rows:
        return rows
    basket = pl.col("basket")  # an order number, however a spreadsheet formatted it
    digits = pl.when(basket.str.contains(cells.THOUSANDS)).then(basket.str.replace_all(r"\D", ""))
    written = rows.select(basket.unique().drop_nulls())
    meant = written.select(digits.otherwise(cells.as_whole(basket)))
    rows = rows.with_columns(basket.replace(written.to_series(), meant.to_series()))
    for role in ("user", "visitor", "time", "status"):  # some shops write these on one line only
        if role in rows and 0 < rows[role].null_count() < len(rows):
            filled = pl.when(basket.is_not_null()).then(pl.col(role).forward_fill().over(basket))
            rows = rows.with_columns(pl.coalesce(role, filled))
    return rows


def _checks(rows: pl.DataFrame, number: str, meaning: Meaning, scale: Scale | None) -> list[Check]:
    """All but those of the user and the item."""
    named = (rows[role] for role in ("basket", "visitor") if role in rows)
    checks = [check for ids in named for check in cells.id_checks(ids, "text", required=False)]
    if "kind" in rows:
        kind = pl.col("kind")
        unfit = (kind.str.len_chars() > MAX_KIND_LENGTH) | kind.str.contains("\0")
        cause = f"the kind {{kind}} is over {MAX_KIND_LENGTH} characters or has a NUL"
        checks.append((unfit, cause))
    if "time" in rows and not meaning.is_opinion:
        unread = pl.col("time").is_not_null() & cells.TIME.is_null()
        advice = "write it as 2024-01-31 18:30; --time-column none ignores times"
        checks.append((unread, f"the time {{time}} cannot be read ({advice})"))
    if "value" in rows:
        checks.append((pl.col("value").is_null(), f"the {meaning.noun} is missing or not a number"))
    if number in rows:
        noun = meaning.noun if meaning.has_number else number
        checks += cells.number_checks(number, noun, meaning.rules(scale))
    return checks


def _amounts(table: Table, rows: pl.DataFrame, kinds: KindWeights) -> pl.Expr:
    """What each row's whole quantity cost: as given, or for a sale, from the price of one."""
    if "amount" in rows:
        return pl.lit(cells.read_money(table, rows, "amount", "amount"))
    amount = (pl.col("rating") / UNIT * cells.read_money(table, rows, "price", "amount")).round()
    is_kept = amount.abs() < MAX_RATING * UNIT
    for name in rows["kind"].drop_nulls().unique() if "kind" in rows else ():
        if not (kind := find_kind(name, kinds)) or kind.family != PURCHASE:
            is_kept &= pl.col("kind").ne_missing(name)
    return pl.when(is_kept).then(amount).cast(pl.Int64)


def _timed(table: Table, rows: pl.DataFrame, meaning: Meaning) -> pl.DataFrame:
    """Make `time` a number, or null where it is in doubt. Raise if a doubt matters."""
    in_doubt = cells.IS_AMBIGUOUS | cells.TIME.is_null()
    doubts = rows.filter(in_doubt)
    if not meaning.is_opinion or doubts.is_empty():
        # By its time, the next import knows a row that it has already.
        if len(ambiguous := doubts.filter(cells.IS_AMBIGUOUS)):
            raise InputError(cells.first_doubt(ambiguous, "time"))
        table.warnings += [f"{len(doubts):,} rows have no time."] if len(doubts) else []
        return rows.with_columns(time=cells.DAY_FIRST)
    rating, readings = pl.col("rating"), pl.col("day_first", "month_first")
    repeated = rows.join(doubts, PAIR, "semi", maintain_order="left")
    repeated = repeated.filter((rating.min() != rating.max()).over(PAIR))
    latest = [rating.sort_by(each, "line").last() for each in ("day_first", "month_first")]
    is_unclear = pl.any_horizontal(readings.is_null()).any() | (latest[0] != latest[1])
    if len(unclear := repeated.filter(is_unclear.over(PAIR), in_doubt)):
        raise InputError(
            f"{cells.first_doubt(unclear, 'time')}. Otherwise the latest of a user's repeated "
            "ratings is unknown; --time-column none lets the last row win"
        )
    table.warnings.append(
        f"{len(doubts):,} rows have no time: {cells.first_doubt(doubts, 'time')}."
    )
    return rows.with_columns(time=pl.when(~in_doubt).then(cells.TIME), order=cells.TIME)


def _counting(
    table: Table, rows: pl.DataFrame, meaning: Meaning, kinds: KindWeights
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows that count, and the order lines that do not, which may take back stored ones."""
    reasons = {}
    if "status" in rows:
        statuses = rows["status"].drop_nulls().unique().sort()
        unknown = statuses.filter(~statuses.str.contains(f"{SOLD}|{UNSOLD}"))
        advice = "If they should not count, remove those rows or write `cancelled`."
        _name_unknown(table, "Orders with unknown statuses were counted", list(unknown), advice)
        is_unsold = pl.col("status").str.contains(UNSOLD)
        reasons["the order was cancelled, refunded or not paid"] = is_unsold
    if meaning.has_kinds:
        reasons["the quantity is 0"] = pl.col("rating") == 0
    withdrawn = rows.clear()
    if reasons and "basket" in rows:
        withdrawn = rows.filter(pl.any_horizontal(reasons.values()), pl.col("basket").is_not_null())
    if "kind" in rows:
        found = {name: find_kind(name, kinds) for name in rows["kind"].drop_nulls().unique().sort()}
        plays = [name for name in found if plain_kind(name) in PLAYING_KINDS]
        if meaning.is_count and plays:
            others = [n for n, kind in found.items() if kind and kind.strength >= 0]
            reasons["its kind is not a play"] = pl.col("kind").is_in(set(others) - set(plays))
        advice = "The `kinds` setting gives them weights, as in `kinds = look:1, sold:10`."
        strange = [name for name, kind in found.items() if not kind]
        _name_unknown(table, "Unknown kinds are kept, but count for nothing", strange, advice)
    for reason, unwanted in reasons.items():
        rows = table.leave_out(rows, unwanted, reason)
    kept = [role for role in (*_COLUMNS, "order") if role in rows]
    return rows.select(kept), withdrawn.select(kept)


def _name_unknown(table: Table, outcome: str, names: list[str], advice: str) -> None:
    if names:
        table.warnings.append(f"{outcome}: {', '.join(map(shown, names[:10]))}. {advice}")


def _one_row_a_pair(
    rows: pl.DataFrame, meaning: Meaning, kinds: KindWeights, name: str
) -> pl.DataFrame:
    """Merge a slice of users at a time: one sort of all rows needs several times their memory."""
    users = rows["user"].value_counts().drop_nulls().sort("user")
    size = max(SLICE_ROWS, rows.height // MOST_SLICES)
    slices = users.group_by(pl.col("count").cum_sum() // size, maintain_order=True)
    bounds = slices.agg(low=pl.col("user").first(), high=pl.col("user").last())
    parts = (
        rows.filter(pl.col("user").is_between(pl.lit(low), pl.lit(high)))
        for _, low, high in bounds.rows() or [(0, None, None)]
    )
    if meaning.is_opinion:
        return pl.concat(_latest(part) for part in parts)
    return pl.concat(_summed(part, meaning, kinds, name) for part in parts)


def as_events(rows: pl.DataFrame) -> pl.DataFrame:
    """A file's rows with the columns that history/summary.py needs."""
    missing = {"kind": pl.lit(None, pl.String), "time": pl.lit(None, pl.Int64)}
    absent = {name: column for name, column in missing.items() if name not in rows}
    return rows.with_columns(quantity=pl.col("rating") / UNIT, **absent).drop("rating")


def _latest(rows: pl.DataFrame) -> pl.DataFrame:
    """`order` stands in for times that are ambiguous, but in the same order either way."""
    keys = [role for role in (*PAIR, "order", "time") if role in rows]
    rows = rows.sort(keys, maintain_order=True).drop("order", strict=False)
    return rows.filter(pl.any_horizontal(pl.col(PAIR).ne_missing(pl.col(PAIR).shift(-1))))


def _summed(rows: pl.DataFrame, meaning: Meaning, kinds: KindWeights, name: str) -> pl.DataFrame:
    pairs = summarise(weighed(as_events(rows), kinds), meaning)
    for user, item, *_ in pairs.filter(pl.col("rating") >= MAX_RATING * UNIT).head(1).rows():
        raise InputError(
            f"{name}: the plays of item {shown(item)} by user {shown(user)} add up to "
            f"{MAX_RATING:,} or more"
        )
    if meaning.is_count:  # a total of zero can replace a stored one
        zeros = rows.filter(pl.col("rating") == 0).join(pairs, PAIR, "anti").unique(PAIR)
        pairs = pl.concat([pairs, zeros.select(*PAIR, "rating", "^time$")], how="diagonal")
    return pairs.sort(PAIR).drop([] if "time" in rows.columns else ["time"])


def _readable(rows: pl.DataFrame, meaning: Meaning, *, clockless: bool) -> pl.DataFrame:
    """The rows as the report shows them."""
    rows = rows.drop(["order", "time"] if clockless else ["order"], strict=False).with_columns(
        pl.col("rating", "^amount$") / UNIT,
        pl.col("^time$").cast(pl.Datetime("us")).dt.to_string("%Y-%m-%d %H:%M:%S"),
    )
    return rows.rename({"rating": meaning.noun if meaning.has_number else "quantity"})
