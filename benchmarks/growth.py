"""Every feature through every interface, on a shop and on one ten times its size.

    python -m benchmarks.growth [--events N]...

The shops are generated, with visitors, baskets, variants, named lists and a control group. A list
or a single write should take as long in each, and work on all the data at most ten times as long.
Each server is started here with its defaults, unless --url names one.
"""

import json
import tempfile
import time
from functools import partial
from statistics import median

import click
import polars as pl

from benchmarks.databases import server_options, servers, show
from benchmarks.live import EVENTS_EACH, traffic
from benchmarks.peers import seconds
from openslopeone.web import create_app
from tests.support.processes import command
from tests.support.servers import connect
from tests.support.web_server import served

EVENTS_PER_ITEM, SIZES, SAMPLE, YEAR = 20, 4, 60, 365 * 86400
RULES = {"limit": 10, "price": "10, 60", "max_per": "brand: 2"}
LISTS = {kind: RULES | {"kind": kind} for kind in ("user", "item", "basket", "again", "viewed")}
KEY = "a key of this benchmark"


def shop(count):
    """The events, and the items. Every second product comes in four sizes."""
    size, now, item = count // EVENTS_PER_ITEM, time.time(), pl.col("item_id")
    events = traffic(count, count // EVENTS_EACH, now - YEAR, now - 3600, 1, size)
    items = pl.select(item_id=pl.int_range(size)).with_columns(
        title=pl.format("Model{} Colour{}", item // SIZES, item % 17),
        category=pl.format("Shelf {} > Row {}", item // 500, item // 50),
        parent=pl.when(item // SIZES % 2 == 0).then(pl.format("P{}", item // SIZES)),
        price=item * 7 % 100,
        brand=pl.format("Brand {}", item % 20),
        stock=item % 19,
    )
    return events.rename({"happened_at": "time"}), items


def works_by_person(oso, connection, http):
    """Each takes a row with a user, another person's visitor id, an item and a cart."""

    def call(name, *values):
        marks = ", ".join(["%s"] * len(values))
        return connection.exec_driver_sql(f"CALL oso_{name}({marks})", values).all()

    def post(path, body):
        http.post(path, json=body).raise_for_status()

    subjects = {
        "user": ("user", ["user_id"]),
        "visitor": ("user", ["visitor"]),
        "item": ("item", ["user_id", "item_id"]),
        "cart": ("basket", ["user_id", "item_ids"]),
        "buy again": ("again", ["user_id"]),
        "viewed": ("viewed", ["visitor"]),
    }
    ways = {
        "Python": lambda name, given: oso.show(name, **given),
        "CALL": lambda name, given: call(f"show_{name}", json.dumps(given)),
        "HTTP": lambda name, given: post(f"/lists/{name}", given),
    }

    def shown(way, name, keys, row):
        way(name, {key: row[key] for key in keys})

    works = {
        (f"named list, {subject}", title): partial(shown, way, *named)
        for subject, named in subjects.items()
        for title, way in ways.items()
    }
    return works | {
        ("in a category", "Python"): lambda row: oso.get_recommended_items_by_user(
            row["user_id"], category="Shelf 1"
        ),
        ("in a category", "CALL"): lambda row: call(
            "recommend_by_user_in_category", row["user_id"], "Shelf 1", 20
        ),
        ("trending", "CALL"): lambda _: call("trending", 20),
        ("explain", "Python"): lambda row: oso.explain(row["user_id"], row["item_id"]),
        ("record", "Python"): lambda row: oso.record(row["user_id"], row["item_id"], "view"),
        ("record", "HTTP"): lambda row: post("/events", {"item_id": row["item_id"], "user_id": 2}),
        ("set_item", "Python"): lambda row: oso.set_item(row["item_id"], price=20),
        ("set_pair", "Python"): lambda row: oso.set_pair(row["item_id"], -1, "pin"),
        ("sign_in", "Python"): lambda row: oso.sign_in(row["visitor"], row["user_id"]),
    }


def timings(db, count):
    """Seconds, by feature and interface."""
    (events, items), oso = shop(count), db.open(lists=LISTS, control="10%", api_key=KEY)
    with tempfile.TemporaryDirectory() as folder:
        events.write_csv(f"{folder}/events.csv")
        items.write_csv(f"{folder}/items.csv")
        commands = [
            ("import", f"{folder}/events.csv"),
            ("import-items", f"{folder}/items.csv"),
            ("build",),
            ("refresh",),
            ("evaluate",),
            ("export", f"{folder}/lists.csv"),
            ("show", "item", "--item", 5, "--user", 2),
            ("status",),
        ]
        for name, *arguments in commands:
            yield (name, "command"), command(db, name, *arguments).seconds
            if name == "import":
                oso.migrate()
    bought = events.filter(kind="purchase").drop_nulls("user_id").sample(2 * SAMPLE, seed=1)
    visitors = events.filter(pl.col("user_id").is_null())["visitor"].sample(2 * SAMPLE, seed=1)
    rows = bought.select("user_id", "item_id", visitor=visitors).to_dicts()
    rows = [row | {"item_ids": [row["item_id"], row["item_id"] // 2]} for row in rows]
    headers = {"Authorization": f"Bearer {KEY}"}
    with connect(db.url) as connection, served(create_app(oso), headers) as http:
        for name, work in works_by_person(oso, connection, http).items():
            yield name, median([seconds(work, row) for row in rows][SAMPLE:])
    yield ("forget_user", "Python"), median(seconds(oso.forget_user, n) for n in (100, 200, 300))
    yield ("report", "command"), command(db, "report").seconds
    command(db, "build")
    yield ("rollback", "command"), command(db, "rollback").seconds


@click.command(help=__doc__)
@click.option("--events", "sizes", multiple=True, default=(100_000, 1_000_000))
@server_options
def main(sizes, kinds, url):
    for database in servers(kinds, url):
        taken = []
        for count in sizes:
            with database() as db:
                taken.append(dict(timings(db, count)))
        first, last = taken[0], taken[-1]
        rows = [
            (*key, 1000 * first[key], 1000 * last[key], last[key] / first[key]) for key in first
        ]
        show(rows, f"{db.kind}|way|{sizes[0]:,} events, ms|{sizes[-1]:,} events, ms|ratio")


if __name__ == "__main__":
    main()
