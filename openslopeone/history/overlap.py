"""Telling which of an import's events are stored already, and which correct stored ones.

Both frames have user_id, visitor, item_id, kind, basket and amount, the quantity as `rating` in
ten-thousandths, and `time` in microseconds. The stored rows also have their `id`.
"""

from typing import NamedTuple

import polars as pl

from openslopeone.kinds import PURCHASE, KindWeights, find_kind, plain_kind

SECOND = 10**6
HOUR, DAY = 3600 * SECOND, 86_400 * SECOND
_TIME, _BASKET, _USER = pl.col("time"), pl.col("basket"), pl.col("user_id")
_IS_SALE = pl.col("meaning").is_in([PURCHASE, "return"])
_IS_LINE = _IS_SALE & _BASKET.is_not_null()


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
