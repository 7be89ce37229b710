"""Adding an import's rows to the log of events and timed plays, so that each counts once.

These functions run inside the import's transaction. A log has user_id, visitor, item_id, kind,
basket and amount, the quantity as `rating` in ten-thousandths, and `time` in microseconds. Stored
rows also have their `id`.
"""

import secrets
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sa

from openslopeone.database import bulk
from openslopeone.database.bulk import read_frame
from openslopeone.history.load_ratings import (
    KEY,
    SECONDS,
    Merge,
    check_fits,
    refuse_to_guess,
    whole,
    with_plays,
)
from openslopeone.history.summary import IS_PURCHASE, STRENGTH, weighed
from openslopeone.schema.layout import Layout
from openslopeone.schema.tables import events, ratings, sign_ins
from openslopeone.values import PURCHASE, UNIT, KindWeights, find_kind, plain_kind

# Histories have an order but no clock. Their times count up from 0, far below any real time.
END_OF_CLOCKLESS = 10**8

_AT, _TIME = events.c.happened_at, pl.col("time")

SECOND = 10**6
HOUR, DAY = 3600 * SECOND, 86_400 * SECOND
_BASKET, _USER = pl.col("basket"), pl.col("user_id")
_IS_SALE = pl.col("meaning").is_in([PURCHASE, "return"])
_IS_LINE = _IS_SALE & _BASKET.is_not_null()


@dataclass
class LogWriter:
    """It counts the rows `logged` as new, and the stored ones `corrected` or `withdrawn`.

    `clockless` says that the times are only an order, and `names_users` that there is a column of
    users, though it may be empty.
    """

    connection: sa.Connection
    layout: Layout
    merge: Merge
    clockless: bool
    names_users: bool
    logged: int = 0
    corrected: int = 0
    withdrawn: int = 0

    def store_events(self, log: pl.DataFrame) -> None:
        connection, source = self.connection, self.layout.source
        # A purchase that has no time is taken to be this same one, not an earlier one.
        untimed = [ratings.c.rated_at.is_(None)] if source.stores_times else []
        any_untimed = sa.select(sa.select(ratings.c.user_id).where(*untimed).exists())
        if source.ours and connection.scalar(any_untimed):
            bought = self._counting(log).filter(IS_PURCHASE).select(KEY)
            bulk.delete(connection, ratings, bought.unique(), *untimed)
        self._add(self._new(log))

    def store_plays(self, log: pl.DataFrame) -> bool:
        """Return whether the stored counts, which had no log, were found to be these same plays."""
        new = self._new(log)
        totals = pl.col("rating").cast(pl.Float64).sum(), _TIME.min()
        plays = self._counting(new).group_by(KEY).agg(totals).sort(KEY)
        pairs = with_plays(self.connection, self.layout, plays)
        is_later = (pl.coalesce("unlogged_time", "stored_time") < _TIME).fill_null(False)
        unclear = pairs.filter(pl.col("unlogged") > 0, ~is_later, self.merge is None)
        is_same = 0 < unclear.filter(pl.col("unlogged") == pl.col("rating")).height == pairs.height
        if is_same:
            bulk.delete(self.connection, ratings, pairs.select(KEY))
        else:
            refuse_to_guess(unclear)
            check_fits(pairs)
        self._add(new)
        return is_same

    def _counting(self, log: pl.DataFrame) -> pl.DataFrame:
        """The users' rows that speak for an item."""
        counted = weighed(log.drop_nulls("user_id"), self.layout.kinds)
        return counted.filter(STRENGTH > 0, pl.col("rating") > 0)

    def _new(self, log: pl.DataFrame) -> pl.DataFrame:
        """The rows that are not stored yet, once the others have corrected what is."""
        connection, has_orders = self.connection, self.layout.meaning.has_kinds
        log = self._signed_in(log)
        if self.merge == "replace":
            for table in (events, ratings) if self.layout.source.ours else (events,):
                bulk.delete(connection, table, log.select(KEY).drop_nulls().unique())
        stored = self._stored(log)
        if self.merge == "add":  # nothing shows that a row without a time is a stored one
            stored = stored.drop_nulls("time")
            if not self.names_users:  # a basket that is named after its items needs a new name
                renamed = pl.format(f"{{}}-{secrets.token_hex(4)}", pl.col("basket").str.head(240))
                log = log.with_columns(
                    basket=pl.when(_TIME.is_null()).then(renamed).otherwise("basket")
                )
        if self.clockless:  # they come after the histories of earlier imports
            last = connection.scalar(sa.select(sa.func.max(_AT)).where(_AT < END_OF_CLOCKLESS))
            order = _TIME - _TIME.min() + round(max(last or 0, 0) + 1) * 10**6
            log, stored = log.with_columns(order=order, time=0), stored.with_columns(time=0)
        new = log.filter((pl.col("rating") != 0) | (not has_orders))
        if len(stored):
            is_named = self.names_users or log["user_id"].count()
            offered = log if is_named else log.drop("user_id")
            found = find_overlap(offered, stored, self.layout.kinds, has_orders=has_orders)
            changing = ["user_id", "visitor", "quantity", "amount", "happened_at"]
            tail = bulk.overwriting(self.layout.dialect, events, changing)
            bulk.store(connection, events, _as_rows(found.corrected, "id"), tail)
            bulk.delete(connection, events, found.withdrawn)
            new = found.new
            self.corrected, self.withdrawn = len(found.corrected), len(found.withdrawn)
        return new.with_columns(time="order") if self.clockless else new

    def _signed_in(self, log: pl.DataFrame) -> pl.DataFrame:
        """A visitor's rows belong to the user whom they next signed in as."""
        if not log["visitor"].count():
            return log
        schema: Any = {"visitor": pl.String, "at": pl.Float64, "signed": log["user_id"].dtype}
        known = read_frame(self.connection, sign_ins.select(), schema)
        at, earliest = whole(pl.col("at"), 10**6), _TIME.fill_null(-(2**62))
        rows = log.with_columns(at=earliest).with_row_index("row").sort("at")
        rows = rows.join_asof(
            known.with_columns(at).sort("at"),
            on="at",
            by="visitor",
            strategy="forward",
            check_sortedness=False,
        )
        return rows.sort("row").with_columns(pl.coalesce("user_id", "signed")).select(log.columns)

    def _stored(self, log: pl.DataFrame) -> pl.DataFrame:
        """The stored rows that the log's could be: those of the same days."""
        first, last = log.select(
            first=(_TIME.min() - DAY) / 1e6, last=(_TIME.max() + DAY) / 1e6
        ).row(0)
        during: list[Any] = [_AT.is_(None)] * log["time"].has_nulls()
        if first is not None:
            during.append(_AT < END_OF_CLOCKLESS if self.clockless else _AT.between(first, last))
        schema = {"id": pl.Int64, **log.select(*KEY, "visitor", "kind", "basket").schema}
        numbers = {"rating": events.c.quantity, "amount": events.c.amount, "time": _AT}
        rows = sa.select(
            *events.c[tuple(schema)], *(n * sa.literal_column("1e0") for n in numbers.values())
        )
        rows = rows.where(sa.or_(sa.false(), *during))
        if len(items := log["item_id"].unique()) <= bulk.KEYS_AT_ONCE:
            rows = rows.where(events.c.item_id.in_(items.to_list()))
        stored = read_frame(self.connection, rows, schema | dict.fromkeys(numbers, pl.Float64))
        return stored.with_columns(whole(pl.col("rating", "amount"), UNIT), whole(_TIME, 10**6))

    def _add(self, log: pl.DataFrame) -> None:
        rows = _as_rows(log.sort("user_id", maintain_order=True))  # as the indexes run
        unused = [
            name for name in ("visitor", "kind", "basket", "amount") if not rows[name].count()
        ]
        bulk.store(self.connection, events, rows.drop(unused))
        self.logged += log.height


def _as_rows(log: pl.DataFrame, *more: str) -> pl.DataFrame:
    return log.select(
        *more,
        *KEY,
        "visitor",
        "kind",
        "basket",
        quantity=bulk.from_units(log["rating"]),
        amount=bulk.from_units(log["amount"]),
        happened_at=SECONDS,
    )


class Overlap(NamedTuple):
    """The `new` rows, stored rows as `corrected` by the import, and the ids of `withdrawn` ones."""

    new: pl.DataFrame
    corrected: pl.DataFrame
    withdrawn: pl.DataFrame


def find_overlap(
    offered: pl.DataFrame, stored: pl.DataFrame, kinds: KindWeights, *, has_orders: bool
) -> Overlap:
    """An offered row with a quantity of 0 is an order line that no longer counts.

    Only events have order lines. An `offered` frame without `user_id` says nothing of customers.
    """
    names_users = "user_id" in offered.columns
    if not names_users:
        offered = offered.with_columns(user_id=pl.lit(None, stored["user_id"].dtype))
    offered, stored = (_with_meaning(rows, kinds) for rows in (offered.with_row_index(), stored))
    is_line = _IS_LINE & has_orders
    lines, withdrawn = _match_lines(offered.filter(is_line), stored.filter(is_line))
    # A file may lack what `record` was told, and a visitor may have signed in since.
    is_theirs = pl.col("visitor_stored").is_not_null() | (not names_users)
    lines = lines.with_columns(
        pl.coalesce(_USER, pl.when(is_theirs).then("user_id_stored")),
        *(pl.coalesce(name, f"{name}_stored") for name in ("visitor", "amount")),
    )
    fields = ("user_id", "visitor", "rating", "amount")
    differs = pl.any_horizontal(pl.col(n).ne_missing(pl.col(f"{n}_stored")) for n in fields)
    unmatched = stored.join(lines, "id", "anti").join(withdrawn, "id", "anti")
    unseen = _unseen(offered.join(lines, "index", "anti"), unmatched, has_orders)
    return Overlap(unseen.sort("index"), lines.filter(differs), withdrawn)


def _match_lines(offered: pl.DataFrame, stored: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The offered lines beside the stored ones that they replace, and the ids that none does.

    A line is known by its order, item and day, since order numbers can start again. With no time,
    the customer must agree instead. A second try is for clocks that differ around midnight.
    """
    line, matched, withdrawn = ["basket", "item_id", "meaning", "when", "who"], [], []
    for when in (_TIME // DAY, (_TIME + HOUR // 2) // HOUR):
        offered, stored = (
            rows.with_columns(when=when, who=pl.when(_TIME.is_null()).then(_USER))
            for rows in (offered, stored)
        )
        replaced = stored.join(offered, line, "semi", nulls_equal=True)
        # Of several lines for one item, equal quantities meet each other.
        counting = offered.filter(pl.col("rating") != 0).sort("rating", "amount")
        pairs = _paired(counting, replaced.sort("rating", "amount"), line)
        matched.append(pairs)
        withdrawn.append(replaced.join(pairs, "id", "anti").select("id"))
        offered = offered.join(replaced, line, "anti", nulls_equal=True)
        stored = stored.join(replaced, "id", "anti")
    return pl.concat(matched), pl.concat(withdrawn)


def _unseen(offered: pl.DataFrame, stored: pl.DataFrame, has_orders: bool) -> pl.DataFrame:
    """Of three equal rows with two stored, that is one.

    An export may round a recorded time to the second, and either side may lack the basket.
    """
    offered = offered.filter((pl.col("rating") != 0) | (not has_orders))
    event = ["user_id", "who", "item_id", "meaning", "rating", "when"]
    is_rough = _IS_SALE | (_TIME % SECOND == 0)
    every, is_loose = pl.lit(True), _BASKET.is_null() & _USER.is_not_null()
    for same_basket, of_offered, of_stored in (
        (["basket"], every, every),
        ([], every, is_loose),
        ([], is_loose, every),
    ):
        for step, shift in ((1, 0), (SECOND, 0), (SECOND, SECOND // 2)):
            if offered.is_empty() or stored.is_empty():
                return offered
            rows = offered.filter(of_offered, every if step == 1 else is_rough)
            known = stored.filter(of_stored)
            keys = {
                "when": (_TIME + shift) // step,
                "who": pl.when(_USER.is_null()).then("visitor"),
            }
            pairs = _paired(
                rows.with_columns(**keys), known.with_columns(**keys), event + same_basket
            )
            offered, stored = offered.join(pairs, "index", "anti"), stored.join(pairs, "id", "anti")
    return offered


def _paired(offered: pl.DataFrame, stored: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """The first row of each side with a key meets the other's first, and so on."""
    offered, stored = (
        rows.with_columns(place=pl.col("item_id").cum_count().over(key))
        for rows in (offered, stored)
    )
    return offered.join(stored, [*key, "place"], suffix="_stored", nulls_equal=True)


def _with_meaning(rows: pl.DataFrame, kinds: KindWeights) -> pl.DataFrame:
    """Adds `meaning`, which is the same for every name of a purchase, and for every return."""

    def meaning(name: str) -> str:
        kind = find_kind(name, kinds)
        if kind and kind.family == PURCHASE:
            return "return" if kind.undoes else PURCHASE
        return plain_kind(name)

    spelled = pl.col("kind").fill_null("")
    found = {name: meaning(name) for name in rows["kind"].fill_null("").unique()}
    named = spelled.replace_strict(found, return_dtype=pl.String)
    is_return = (named == PURCHASE) & (pl.col("rating") < 0)
    return rows.with_columns(meaning=pl.when(is_return).then(pl.lit("return")).otherwise(named))
