"""Builds on generated long-tailed ratings: python -m benchmarks.scale [SHAPE ...]"""

import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click
import numpy as np
import polars as pl
from tabulate import tabulate

from benchmarks import live
from benchmarks.serving import SAMPLE, in_turns
from tests.support.databases import new_database
from tests.support.processes import command
from tests.support.servers import LocalServer

# Ratings, users, items.
SHAPES = {
    "1m": (1_000_000, 7_000, 10_000),
    "10m": (10_000_000, 70_000, 10_000),
    "wide": (5_000_000, 500_000, 500_000),
    "crawler": (1_000_000, 50_000, 150_000),
    "20k-items": (1_000_000, 7_000, 20_000),
    "netflix": (100_000_000, 480_000, 17_770),
}
USERS_AT_ONCE, EVENTS = 20_000, 20_000_000


def generate(shape):
    """Frames of timed ratings. Users' counts are log-normal, and items' follow a power law."""
    ratings, users, items = SHAPES[shape]
    random = np.random.default_rng(1)
    counts = random.lognormal(0, 1.15, users)
    counts = np.clip(counts * ratings / counts.sum(), 1, items / 3).round().astype(int)
    appeal = np.cumsum(1 / (np.arange(items) + 100) ** (0.7 if items > 100_000 else 1.2))
    quality, names = random.normal(3.5, 0.5, items), random.permutation(items)
    for first in range(0, users, USERS_AT_ONCE):
        wanted = counts[first : first + USERS_AT_ONCE]
        user = np.repeat(np.arange(len(wanted)), wanted * 3)  # repeats are dropped below
        item = np.searchsorted(appeal, random.random(len(user)) * appeal[-1])
        stars = quality[item] + 0.7 * (item % 8 == user % 8) + random.normal(0, 0.9, len(user))
        drawn = {"user": user + first, "item": names[item], "rating": stars.round().clip(1, 5)}
        frame = pl.DataFrame(drawn | {"wanted": wanted[user]}).cast(pl.Int32)
        frame = frame.unique(["user", "item"], keep="first", maintain_order=True)
        turn = pl.int_range(pl.len()).over("user")
        joined = 10**9 + pl.col("user").cast(pl.Int64) * 7919 % 10**8
        yield (
            frame.filter(turn < pl.col("wanted"))
            .drop("wanted")
            .with_columns(time=joined + 3600 * turn)
        )
    if shape == "crawler":
        yield (
            pl.DataFrame({"user": users, "item": np.arange(100_000), "rating": 3})
            .cast(pl.Int32)
            .with_columns(time=pl.lit(10**9, pl.Int64))
        )


def measure(db, shape, folder, memory):
    """Imports go in files of ten million rows at most."""
    imports, work, held, path = [], 0, [], Path(folder) / "ratings.csv"

    def store():
        pl.concat(held).write_csv(path)
        held.clear()
        imports.append(command(db, "import", path))

    for frame in generate(shape):
        counts = frame["user"].value_counts()["count"].cast(pl.Int64)
        work += (counts.filter(counts <= 5000) ** 2).sum()
        if sum(map(len, held)) + len(frame) > 10_500_000:
            store()
        held.append(frame)
    store()
    limit = ("--memory", memory) if memory else ()
    built = command(db, "build", "--format", "json", "--pairs", "strongest", *limit)
    evaluated = command(db, "evaluate").seconds if shape == "20k-items" else None
    return {
        "shape": shape,
        **build_figures(built),
        "co-ratings": f"{work:.2g}",
        "import, s": round(sum(each.seconds for each in imports)),
        "import, MB": max(each.megabytes for each in imports),
        "evaluate, s": evaluated and round(evaluated, 1),
        **list_times(db, SHAPES[shape][1]),
    }


def measure_events(db, memory):
    """Views, carts and orders, half of them by visitors."""
    live.shop(db, EVENTS, is_linked=False)
    built = command(db, "build", "--format", "json", *(("--memory", memory) if memory else ()))
    return {"shape": "events", **build_figures(built)}


def build_figures(built):
    phases = ", ".join(f"{each:.0f}" for each in [*built.report["seconds"].values()][:3])
    sizes = {name: built.report[name] for name in ("ratings", "users", "items", "heavy_users")}
    return sizes | {
        "build, s": round(built.seconds, 1),
        "read, learn, write": phases,
        "build, MB": built.megabytes,
    }


def list_times(db, users):
    """With a fifth of the catalogue sold out, and an eighth of it in each category."""
    items = "SELECT item_id, {} FROM oso_trends"
    db.sql(f"INSERT INTO oso_items (item_id, available) {items.format('item_id % 5 > 0')}")
    db.sql(f"INSERT INTO oso_item_categories {items.format('item_id % 8')}")
    ask = db.open().get_recommended_items_by_user
    works = {"list, ms": ask, "in a category, ms": partial(ask, category="3")}
    taken = in_turns(works, range(0, users, users // SAMPLE))
    return {name: round(1000 * np.median(each), 1) for name, each in taken.items()}


@click.command(help=__doc__)
@click.argument("shapes", type=click.Choice([*SHAPES, "events"]), nargs=-1)
@click.option("--server", type=click.Choice(["mariadb", "mysql", "sqlite"]), default="mariadb")
@click.option("--memory", help="The build's `memory` setting.")
def main(shapes, server, memory):
    rows = []
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        url = None if server == "sqlite" else stack.enter_context(LocalServer(server)).url
        for shape in shapes or [name for name in SHAPES if name != "netflix"]:
            with new_database(server, url, folder) as db:
                is_log = shape == "events"
                rows.append(
                    measure_events(db, memory) if is_log else measure(db, shape, folder, memory)
                )
    click.echo(tabulate(rows, "keys", "github", intfmt=","))


if __name__ == "__main__":
    main()
