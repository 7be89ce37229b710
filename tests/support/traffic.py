"""Generated experiments, with heavy spenders, repeat visits, second browsers and sign-ins."""

import numpy as np
import polars as pl

from openslopeone.tracking.report import compare_groups, kept_orders, links_in, with_people


def experiment(seed, lift, people=5000, share=0.1):
    """The `Lift` that a report finds. Half of the true `lift` is more orders, and half larger."""
    chance = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), chance.geometric(0.4, people))
    visits = pl.DataFrame({"person": person, "time": chance.uniform(0, 28 * 86400, len(person))})
    visits = visits.with_columns(
        visitor=pl.Series(2 * person + (chance.random(len(person)) < 0.15), dtype=pl.UInt64),
        signs_in=chance.random(len(person)) < 0.25,
    ).sort("time")
    visits = visits.with_columns(
        user=pl.when(pl.col("signs_in").cum_max().over("visitor")).then(pl.col("person") + 10**9)
    ).cast({"user": pl.UInt64})
    # A browser has its own lot until it signs in, and then that of the first one that did.
    first = pl.col("visitor").first().over("user")
    lots = visits.select(pl.when(pl.col("user").is_null()).then("visitor").otherwise(first))
    control = (chance.random(2 * people) < share)[lots.to_series().to_numpy()]
    person, effect = visits["person"].to_numpy(), np.where(control, 1, (1 + lift) ** 0.5)
    buys = chance.random(len(person)) < chance.beta(0.5, 8, people)[person] * effect
    amounts = chance.lognormal(3, 1, people)[person] * chance.lognormal(0, 0.8, len(person))
    viewers = visits.select("user", "visitor", "time", control=control)
    events = viewers.with_columns(amount=amounts * effect, time=pl.col("time") + 60).filter(buys)
    events = events.drop("control").with_columns(
        latest="time",
        item=1,
        basket=pl.lit(None, pl.UInt64),
        quantity=1.0,
        is_order=True,
        is_against=False,
    )
    links = links_in(viewers)
    orders = kept_orders(with_people(events, links))
    return compare_groups(with_people(viewers, links), orders, share, "revenue")


def coverage(lift, seeds, **size):
    found = [experiment(seed, lift, **size) for seed in seeds]
    return np.mean([each.low <= lift <= each.high for each in found if each.low is not None])
