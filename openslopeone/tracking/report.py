"""What the named lists earned: each one's totals by day, and the lift over the control group."""

import time
from collections.abc import Iterator

import polars as pl
import sqlalchemy as sa

from openslopeone.config import Settings
from openslopeone.inputs import as_datetime
from openslopeone.model.constants import DAY, ENOUGH_PURCHASES, are_sales
from openslopeone.options import ReportOptions, complete
from openslopeone.results import DayTotals, Lift, Measure, Report, Totals
from openslopeone.schema.layout import Layout
from openslopeone.schema.store import Store
from openslopeone.tracking.lift import conclusion, measure_lift
from openslopeone.tracking.reading import read_events, read_shown, read_sign_ins

TIME, ON_DAY = pl.col("time"), (pl.col("time") // DAY).alias("day")
SUMS = pl.col("shown", "clicks", "orders").sum(), pl.col("revenue").sum().round(4)

IS_CLICK = pl.col("list").is_not_null() & ~pl.col("is_against")
ORDERS, REVENUE = pl.col("order").n_unique(), pl.col("amount").sum()


def report(store: Store, days: int) -> Report:
    """Of today and the days before it, as far back as the log is kept."""
    days, now = complete(ReportOptions, {"days": days})["days"], time.time()
    with store.database.session() as connection:
        layout = store.state(connection, with_model=False).layout
        tracking = layout.tracking
        since = max((now // DAY - days + 1) * DAY, now - tracking.keep, 0)
        shown, viewers = read_shown(connection, layout, since)
        events = read_events(connection, layout, max(0, since - tracking.window))
        links = links_in(read_sign_ins(connection, layout), viewers, events)
        events = with_people(events, links)
        clicks, orders = events.filter(IS_CLICK), kept_orders(events).filter(since <= TIME)
        lift = None
        if tracking.control:
            measure, done = _outcomes(connection, layout, since, orders, links)
            lift = compare_groups(with_people(viewers, links), done, tracking.control, measure)
    credited = attributed(orders, clicks, tracking.window)
    by_day = _by_day(shown, clicks.filter(since <= TIME), credited)
    lists = {each.name: Totals(0, 0, 0, 0.0) for each in layout.lists}
    for row in by_day.group_by("list").agg(SUMS).sort("list").to_dicts():
        name = row.pop("list")
        lists[name] = Totals(**row)
    return Report(
        since=as_datetime(since).date(),
        lists=lists,
        days=tuple(DayTotals(**row) for row in by_day.to_dicts()),
        lift=lift,
        conclusion=conclusion(lift),
        notes=tuple(_notes(layout, store.settings, by_day, orders)),
    )


def _by_day(shown: pl.DataFrame, clicks: pl.DataFrame, credited: pl.DataFrame) -> pl.DataFrame:
    parts = (
        shown,
        clicks.group_by("list", ON_DAY).len("clicks"),
        credited.group_by("list", ON_DAY).agg(orders=ORDERS, revenue=REVENUE),
    )
    named = (part.with_columns(pl.col("list").cast(pl.String)) for part in parts)
    summed = pl.concat(named, how="diagonal").group_by("list", "day").agg(SUMS)
    return summed.sort("list", "day").with_columns(pl.col("day").cast(pl.Int32).cast(pl.Date))


def _outcomes(
    connection: sa.Connection,
    layout: Layout,
    since: float,
    orders: pl.DataFrame,
    links: pl.DataFrame,
) -> tuple[Measure, pl.DataFrame]:
    """What to compare the groups by, and the events that count toward it."""
    if layout.source.amount or 2 * orders["amount"].count() > len(orders):
        return "revenue", orders
    if len(orders) < ENOUGH_PURCHASES:  # so few may be strays among the views of a feed
        events = read_events(connection, layout, since, every_kind=True)
        if not are_sales(len(orders), len(events)):
            return "opened", with_people(events.filter(~pl.col("is_against")), links)
    return "orders", orders


def _notes(
    layout: Layout, settings: Settings, by_day: pl.DataFrame, orders: pl.DataFrame
) -> Iterator[str]:
    if layout.tracking.updated(settings) != layout.tracking:
        yield "The settings under [tracking] are not those recorded. Run `openslopeone migrate`."
    if not by_day["shown"].sum():
        yield "No list was logged. Only `show` and its procedures log, and they need INSERT."
    elif not by_day["clicks"].sum():
        yield "No click was recorded. Pass the list's id to `record` as `shown`."
    if layout.source.amount and orders.is_empty():
        yield f"{layout.source.name} has no order from this period."
    if not (layout.source.ours or layout.source.time):
        yield f"{layout.source.name} has no `time_column`, so none of its rows is counted."
    for column, lack in {
        "person": "with no user or visitor, which count for no list or group",
        "amount": "with no amount, which add no revenue",
    }.items():
        if count := orders[column].null_count():
            yield f"Order lines {lack}: {count:,} of {len(orders):,}."
    if count := len(orders.filter(time.time() + 600 < TIME)):
        yield f"Order lines that are dated in the future: {count:,}. Their times must be in UTC."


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
