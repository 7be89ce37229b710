"""Us and the peers, side by side: python -m benchmarks.speed --data DIR

DIR holds ml-100k/u.data and ml-1m/ratings.dat.gz. Each server is started here, with its defaults.
"""

import random
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import click
import polars as pl
from tabulate import tabulate

from benchmarks import peers, serving
from benchmarks.peers import row, seconds
from openslopeone.database.bulk import inserts
from openslopeone.database.dialects import DIALECTS
from openslopeone.importing.read_ratings import read_ratings
from openslopeone.model.arrays import blocks
from openslopeone.model.kernel import in_threads
from openslopeone.model.learn.list_model import learn
from openslopeone.model.lists import find_tiers, neighbor_lists
from openslopeone.model.pairs import most_pairs, pair_sums
from openslopeone.model.ratings import Ratings
from tests.support.databases import new_database
from tests.support.processes import command
from tests.support.servers import LocalServer

KINDS = ("mariadb", "mysql", "sqlite")
BUILD = ("build", "--format", "json")
LARGE = "ml-1m/ratings.dat.gz"


def in_memory(frame):
    ratings = Ratings.from_frame(frame.with_columns(pl.col("time") / 1e6))
    model, _ = learn(ratings, "ratings", (1, 5))
    model = model._replace(tiers=find_tiers(model.neighbors))  # as a build stores them

    def sums():
        todo = blocks(most_pairs(ratings), 100_000)
        return sum(len(part.first) for part in in_threads(lambda b: pair_sums(ratings, b), todo))

    def lists():
        return list(neighbor_lists(ratings, model, limit=20))

    sums(), lists()
    yield row("pair sums", seconds(sums), "Surprise's fit", peers.surprise_fit(frame))
    quickest = min(seconds(lists) for _ in range(3))
    yield row("lists for all users", quickest, "implicit", peers.implicit_lists(ratings.by_user))


def small(db, data):
    command(db, "import", data / "ml-100k/u.data")
    command(db, "build", "--pairs", "strongest")  # compiles, once for each installation
    original = None if db.kind == "sqlite" else peers.original_build(db, every=5)
    built = command(db, *BUILD, "--pairs", "all")
    yield row("build, ml-100k", built.seconds, "original", original, built.megabytes)
    if db.kind != "sqlite":
        called = seconds(db.sql, "CALL oso_build()")
        yield row("CALL oso_build(), ml-100k", called, "original", original)


def large(db, data, frame):
    db.open().migrate()
    rows = frame.select(
        user_id="user", item_id="item", rating="rating", rated_at=pl.col("time") // 10**6
    )
    bare = peers.bare_inserts(db, list(inserts(DIALECTS[db.kind], "oso_user_ratings", rows)))
    db.sql("DELETE FROM oso_user_ratings" if db.kind == "sqlite" else "TRUNCATE oso_user_ratings")
    imported = command(db, "import", data / LARGE)
    yield row("import", imported.seconds, "bare INSERTs", bare, imported.megabytes)

    original = None if db.kind == "sqlite" else peers.original_build(db, every=40)
    for pairs in ("strongest", "all"):
        runs = [command(db, *BUILD, "--pairs", pairs) for _ in range(1 if pairs == "all" else 3)]
        built = sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]
        yield row(f"build, {pairs}", built.seconds, "original", original, built.megabytes)
        click.echo(f"{db.kind}, {pairs}: {built.report['seconds']}", err=True)
        refreshed = median(refresh(db, frame, seed) for seed in range(len(runs)))
        yield row(f"refresh, {pairs}", refreshed, "our build", built.seconds)
    yield from serving.lists(db, frame)
    yield from serving.export(db)


def refresh(db, frame, seed):
    """After a new rating by each of 100 users, of items drawn by popularity."""
    chance, oso, added = random.Random(seed), db.open(), []
    for user in chance.sample(frame["user"].unique().sort().to_list(), 100):
        own = set(frame.filter(user=user)["item"])
        while (item := chance.choice(frame["item"])) in own:
            pass
        oso.rate(user, item, chance.randint(1, 5))
        added.append((user, item))
    taken = command(db, "refresh").seconds
    for pair in added:
        oso.unrate(*pair)
    oso.refresh()
    return taken


def show(title, rows):
    formats = ("", ".4g", "", ".4g", ".3g")
    click.echo(f"\n{title}\n\n{tabulate(list(rows), 'keys', 'github', floatfmt=formats)}")


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--only", type=click.Choice(["memory", *KINDS]), multiple=True)
def main(data, only):
    frame = read_ratings(data / LARGE).frame
    if not only or "memory" in only:
        show("In memory: ml-1m", in_memory(frame))
    for kind in KINDS:
        if only and kind not in only:
            continue
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            url = None if kind == "sqlite" else stack.enter_context(LocalServer(kind)).url
            with new_database(kind, url, folder) as db:
                rows = list(small(db, data))
            with new_database(kind, url, folder) as db:
                show(f"{kind}: ml-1m unless stated", [*rows, *large(db, data, frame)])


if __name__ == "__main__":
    main()
