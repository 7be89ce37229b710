"""What logging costs a list, what a large report takes, and how often its interval is right.

    python -m benchmarks.tracking [logging] [report] [interval]

The traffic is generated. Each server is started here with its defaults, unless --url names one.
"""

import json
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import click
import numpy as np
import polars as pl

from benchmarks.databases import server_options, servers, show
from benchmarks.serving import in_turns
from openslopeone import OpenSlopeOne
from openslopeone.database import bulk
from openslopeone.queries import named
from openslopeone.schema import tables
from tests.support.servers import connect
from tests.support.traffic import coverage
from tests.tracking.shop import LISTS, shop

ROUNDS, DAYS, LISTS_PER_PERSON, AT_ONCE = 1000, 27, 5, 250_000
ROW = "INSERT INTO oso_shown VALUES (NULL, 1, 'home', %s, NULL, '[1, 2, 3, 4]', 9, 0, 1)"


def logging_cost(db, control):
    """Against the same list unlogged, and that list followed by one bare INSERT of its row."""
    oso = shop(db, control=control)
    with connect(db.url) as connection:
        send = connection.exec_driver_sql
        text = send("SHOW CREATE PROCEDURE oso_show_home").one()[2]
        start, end = (
            text.index("BEGIN\n    DECLARE oso_callers_id"),
            text.index(
                "SELECT item_id, score, source, (SELECT title", text.index("oso_callers_id")
            ),
        )
        unlogged = (text[:start] + text[end:]).replace("oso_show_home", "unlogged")
        unlogged = unlogged.replace(
            "IF oso_viewer IS NOT NULL OR oso_visitor IS NOT NULL", "IF FALSE"
        )
        send(unlogged, execution_options={"no_parameters": True})

        def call(name, user):
            return send(f"CALL {name}(%s)", (json.dumps({"user_id": user}),)).all()

        users = [user for user in range(1, 91) if not oso.show("home", user).control]
        ways = {
            "Python": (
                lambda user: oso._lists.answer(named.question, "home", named.Showing(user)),
                partial(oso.show, "home"),
            ),
            "CALL": (partial(call, "unlogged"), partial(call, "oso_show_home")),
        }
        for way, works in ways.items():
            works = *works, lambda user, plain=works[0]: (plain(user), send(ROW, (user,)))
            taken = in_turns(dict(enumerate(works)), np.resize(users, ROUNDS).tolist())
            plain, logged, by_hand = (np.median(each) * 1000 for each in taken.values())
            insert = by_hand - plain
            yield db.kind, control, way, plain, logged, insert, (logged - plain) / insert


def add_traffic(db, count):
    """A third of the people are users. A twentieth of the lists are clicked, and lead to orders."""
    chance, now = np.random.default_rng(1), time.time()
    with connect(db.url) as connection:
        for start in range(0, count, AT_ONCE):
            row = np.arange(start, min(count, start + AT_ONCE))
            people = pl.Series(chance.integers(count // LISTS_PER_PERSON, size=len(row)))
            rows = pl.select(
                user_id=pl.when(people % 3 == 0).then(people),
                visitor=pl.format("{}{}", people.hash(1), people.hash(2)).str.slice(0, 32),
                id=row + 1,
                shown_at=(now - DAYS * 86400 * (1 - row / count)).astype(int),
                list=chance.choice(list(LISTS), len(row)),
                comparison=1,
                control=people % 10 == 1,
                built_at=now,
            )
            bulk.store(
                connection, tables.shown, rows.with_columns(items=pl.lit("[11, 22, 33, 44]"))
            )
            events = rows.select(
                "user_id", "visitor", happened_at="shown_at", item_id=pl.lit("tea"), shown_id="id"
            )
            clicks = events.sample(fraction=0.05, seed=1).with_columns(kind=pl.lit("click"))
            views = events.sample(fraction=0.35, seed=2).with_columns(
                kind=pl.lit("view"), shown_id=None
            )
            bought = pl.concat([clicks.head(len(row) // 200), views.head(len(row) // 70)])
            amounts = chance.lognormal(3, 1, len(bought)).round(2)
            bought = bought.with_columns(kind=pl.lit("purchase"), shown_id=None, amount=amounts)
            every = pl.concat([clicks, views, bought], how="diagonal_relaxed")
            bulk.store(connection, tables.events, every.sort("happened_at"))


def timed_report(url):
    """In a new process, whose peak memory is then the report's."""
    Path("/proc/self/clear_refs").write_text("5")
    started = time.perf_counter()
    report = OpenSlopeOne(url).report()
    seconds, peak = (
        time.perf_counter() - started,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    )
    return (
        sum(each.shown for each in report.lists.values()),
        report.lift.people,
        seconds,
        peak // 1024,
    )


def report_cost(db, count):
    oso = shop(db, control="10%")
    add_traffic(db, count)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        running, waits = pool.submit(timed_report, db.url), []
        while not running.done():
            started = time.perf_counter()
            oso.record(7, "tea", "click", shown=oso.show("home", 7).id)
            waits.append(time.perf_counter() - started)
            time.sleep(0.05)
    return db.kind, *running.result(), 1000 * max(waits[1:])


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["logging", "report", "interval"]))
@click.option("--lists", "count", default=5_000_000, help="How many shown lists to report on.")
@server_options
def main(parts, count, kinds, url):
    parts, costs, reports = parts or ("logging", "report", "interval"), [], []
    for database in servers(kinds, url) if set(parts) != {"interval"} else ():
        for control in ("none", "10%") * ("logging" in parts):
            with database() as db:
                costs += logging_cost(db, control)
        if "report" in parts:
            with database() as db:
                reports.append(report_cost(db, count))
    right = [
        (people, lift, coverage(lift, range(1000, 2000), people=people))
        for people in (5000, 20_000) * ("interval" in parts)
        for lift in (0, 0.1, 0.3)
    ]
    show(costs, "database|control|way|unlogged, ms|logged, ms|INSERT, ms|added, in INSERTs")
    show(reports, "database|lists|people|seconds|MB|slowest list and click meanwhile, ms")
    show(right, "people|true lift|share of 1,000 intervals that hold it")


if __name__ == "__main__":
    main()
