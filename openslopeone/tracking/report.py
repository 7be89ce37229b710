"""What the named lists earned: each one's totals by day, and the lift over the control group."""

import time
from collections.abc import Iterator

import polars as pl
import sqlalchemy as sa

from openslopeone.config import Settings
from openslopeone.model.constants import DAY, ENOUGH_PURCHASES, are_sales
from openslopeone.moments import as_datetime
from openslopeone.options import ReportOptions, complete
from openslopeone.results import DayTotals, Measure, Report, Totals
from openslopeone.schema.layout import Layout
from openslopeone.schema.store import Store
from openslopeone.tracking.attribution import (
    IS_CLICK,
    ORDERS,
    REVENUE,
    attributed,
    compare_groups,
    kept_orders,
    links_in,
    with_people,
)
from openslopeone.tracking.lift import conclusion
from openslopeone.tracking.reading import read_events, read_shown, read_sign_ins

TIME, ON_DAY = pl.col("time"), (pl.col("time") // DAY).alias("day")
SUMS = pl.col("shown", "clicks", "orders").sum(), pl.col("revenue").sum().round(4)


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
