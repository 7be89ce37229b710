"""What is particular to orders and logs: guests, baskets, kinds and cancelled orders."""

from collections.abc import Container

import polars as pl

from openslopeone.ids import Id
from openslopeone.importing.fields.action_columns import PLAYING_KINDS
from openslopeone.importing.fields.identifiers import THOUSANDS, as_whole, id_checks, is_blank
from openslopeone.importing.table import Check, Table, shown
from openslopeone.kinds import KindWeights, find_kind, plain_kind
from openslopeone.limits import MAX_KIND_LENGTH
from openslopeone.values import Meaning

_NOTHING = ["NULL", "\\N", "NaN", "nan"]  # how databases and pandas write an empty cell
_UNSOLD = r"(?i)^(wc-)?(cancell?ed|failed|refunded|voided|trash|(checkout-)?draft)$"


def is_guest(guest: Id | None, roles: Container[str]) -> pl.Expr:
    """Whether a row's user is the id that means nobody."""
    if guest is None and "basket" in roles and "status" in roles:
        guest = 0  # WooCommerce's customer id for a guest
    return pl.lit(False) if guest in (None, "none") else as_whole(pl.col("user")) == str(guest)


def log_cells(block: pl.DataFrame, guests: pl.Expr) -> pl.DataFrame:
    """Make empty cells and guests null. Baskets without users are all guests'."""
    if "user" not in block.columns:
        block = block.with_columns(user=pl.lit(None, pl.String))
    block = block.with_columns(pl.when(~guests).then("user"))
    for role in {"user", "visitor", "basket", "kind", "status", "time"} & set(block.columns):
        cell = pl.col(role)
        block = block.with_columns(pl.when(~is_blank(cell) & ~cell.is_in(_NOTHING)).then(cell))
    if "basket" in block.columns:  # an order number, however a spreadsheet formatted it
        cell = pl.col("basket")
        digits = pl.when(cell.str.contains(THOUSANDS)).then(cell.str.replace_all(r"\D", ""))
        block = block.with_columns(basket=digits.otherwise(as_whole(cell)))
    return block


def log_checks(roles: Container[str]) -> list[Check]:
    named = (role for role in ("basket", "visitor") if role in roles)
    checks = [check for role in named for check in id_checks(role, "text", required=False)]
    if "kind" in roles:
        kind = pl.col("kind")
        unfit = (kind.str.len_chars() > MAX_KIND_LENGTH) | kind.str.contains("\0")
        cause = f"the kind {{kind}} is over {MAX_KIND_LENGTH} characters or has a NUL"
        checks.append((unfit, cause))
    if "time" in roles:
        unread = pl.col("time").is_not_null() & pl.coalesce("day_first", "month_first").is_null()
        checks.append((unread, "the time {time} cannot be read (--time-column none ignores times)"))
    return checks


def usable_rows(
    table: Table, rows: pl.DataFrame, meaning: Meaning, kinds: KindWeights
) -> pl.DataFrame:
    """Leave out unpaid orders, quantities of zero and, among plays, other signs of interest."""
    has = set(rows.columns)
    if "basket" in has:  # some shops write an order's own fields on its first line only
        for role in (role for role in ("user", "visitor", "time", "status") if role in has):
            cell, basket = pl.col(role), pl.col("basket")
            if 0 < rows[role].null_count() < rows.height:
                filled = pl.when(basket.is_not_null()).then(cell.forward_fill().over(basket))
                rows = rows.with_columns(pl.coalesce(cell, filled))
    if "status" in has:
        unsold = pl.col("status").str.contains(_UNSOLD)
        rows = _withdrawn(table, rows, unsold, "the order was cancelled, refunded or not paid")
    if meaning.has_kinds:
        rows = _withdrawn(table, rows, pl.col("rating") == 0, "the quantity is 0")
    if "kind" in has:
        found = {name: find_kind(name, kinds) for name in rows["kind"].drop_nulls().unique().sort()}
        if meaning.is_count and any(plain_kind(name) in PLAYING_KINDS for name in found):
            others = [
                name
                for name, kind in found.items()
                if kind and kind.strength >= 0 and plain_kind(name) not in PLAYING_KINDS
            ]
            is_other = pl.col("kind").is_in(pl.Series(others, dtype=pl.String).implode())
            rows = table.leave_out(rows, is_other, "its kind is not a play")
        if unknown := [shown(name) for name, kind in found.items() if not kind]:
            table.warnings.append(
                f"Unknown kinds are kept, but count for nothing: {', '.join(unknown[:10])}. "
                "The `kinds` setting gives them weights."
            )
    return rows.drop("status", strict=False)


def _withdrawn(table: Table, rows: pl.DataFrame, unwanted: pl.Expr, reason: str) -> pl.DataFrame:
    """Count rows as left out, but keep those of an order as `withdrawn`, to correct stored ones."""
    is_marked = pl.col("withdrawn") if "withdrawn" in rows.columns else pl.lit(False)
    kept = table.leave_out(rows, unwanted & ~is_marked, reason)
    if "basket" not in rows.columns or len(kept) == len(rows):
        return kept
    rows = rows.with_columns(withdrawn=unwanted.fill_null(False) | is_marked)
    return rows.filter(~pl.col("withdrawn") | pl.col("basket").is_not_null())
