"""Whose each event is, what is left of each order, and which list and group it counts for."""

import polars as pl

from openslopeone.results import Lift, Measure
from openslopeone.tracking.lift import measure_lift

IS_CLICK = pl.col("list").is_not_null() & ~pl.col("is_against")
ORDERS, REVENUE = pl.col("order").n_unique(), pl.col("amount").sum()


def links_in(*frames: pl.DataFrame) -> pl.DataFrame:
    """The times at which a visitor was seen to be a user."""
    named = (frame.select("visitor", "time", signed_in="user").drop_nulls() for frame in frames)
    return pl.concat(named).sort("time")


def with_people(rows: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """Adds the `person`. A visitor is the user whom they next signed in as, or else last did."""
    is_linked = pl.col("user").is_null() & pl.col("visitor").is_in(links["visitor"].implode())
    linked = rows.filter(is_linked).sort("time").with_columns(person="user")
    for way in ("forward", "backward"):
        linked = linked.join_asof(
            links, on="time", by="visitor", strategy=way, check_sortedness=False
        )
        linked = linked.with_columns(person=pl.coalesce("person", "signed_in")).drop("signed_in")
    others = rows.filter(~is_linked.fill_null(False))
    return pl.concat([others.with_columns(person=pl.coalesce("user", "visitor")), linked])


def kept_orders(events: pl.DataFrame) -> pl.DataFrame:
    """The order lines that were not wholly refunded, with what is left of each `amount`.

    A refund comes off its own order, or else off the person's latest purchases of the item.
    """
    lines = events.filter("is_order", ~pl.col("is_against"), pl.col("quantity") > 0)
    lines = lines.with_row_index("line")
    refunds = events.filter("is_order", "is_against").sort("time").with_row_index("refund")
    in_order = refunds.join(lines, ["basket", "item"], suffix="_bought")
    earlier = refunds.join(in_order, "refund", "anti").join(
        lines, ["person", "item"], suffix="_bought"
    )
    by_amount = (pl.col("amount") != 0) & (pl.col("amount_bought") > 0)
    of_amount = pl.when(by_amount).then(pl.col("amount") / pl.col("amount_bought"))
    size = of_amount.otherwise(pl.col("quantity") / pl.col("quantity_bought")).abs()
    matches = pl.concat(
        each.select("refund", "line", "time_bought", size=size)
        for each in (in_order, earlier.filter(pl.col("time_bought") <= pl.col("latest")))
    )
    matches = matches.filter(pl.col("size") > 0).sort("refund", -pl.col("time_bought"))
    kept, left = [1.0] * len(lines), [1.0] * len(refunds)  # the share of each line, and each refund
    for refund, line, _, share in matches.iter_rows():
        taken = min(kept[line], left[refund] * share)
        kept[line] -= taken
        left[refund] -= taken / share
    return (
        lines.with_columns(kept=pl.Series(kept, dtype=pl.Float64))
        .filter(pl.col("kept") > 1e-9)
        .with_columns(pl.col("amount") * pl.col("kept"), order=pl.coalesce("basket", "line"))
    )


def attributed(orders: pl.DataFrame, clicks: pl.DataFrame, window: float) -> pl.DataFrame:
    """The order lines that follow a click, each with the `list` of the last one on its product."""
    clicks = clicks.select("person", "product", "list", clicked_at="time").sort("clicked_at")
    lines = orders.drop("list").drop_nulls("person").sort("latest")
    return lines.join_asof(
        clicks.drop_nulls("person"),
        left_on="latest",
        right_on="clicked_at",
        by=["person", "product"],
        check_sortedness=False,
    ).filter(pl.col("time") - pl.col("clicked_at") <= window)


def compare_groups(
    viewers: pl.DataFrame, done: pl.DataFrame, share: float, measure: Measure
) -> Lift:
    """Each person counts once, with all that they did from their first list on."""
    # With two browsers, someone may have been in both groups. Their first list as a user decides,
    # or else their very first.
    order = (pl.col("user").is_null() * 2**40 + pl.col("time").floor()) * 2 + pl.col("control")
    people = viewers.group_by("person").agg(
        control=order.min() % 2 == 1, start=pl.col("time").min()
    )
    total = {"revenue": REVENUE, "orders": ORDERS, "opened": pl.col("product").n_unique()}[measure]
    later = done.join(people, "person").filter(pl.col("latest") >= pl.col("start"))
    totals = people.join(later.group_by("person").agg(total=total), "person", "left")
    treated, control = (
        totals.filter(control=side)["total"].cast(pl.Float64).fill_null(0).sort().to_numpy()
        for side in (False, True)
    )
    return measure_lift(treated, control, share, measure)
