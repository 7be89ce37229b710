"""What a live site pays as it grows: each refresh, and a small category in a large catalogue.

    python -m benchmarks.live [refresh] [category] [--events N]...

The shops are generated. Each server is started here with its defaults, unless --url names one.
"""

import time
from functools import partial
from statistics import median

import click
import numpy as np
import polars as pl

from benchmarks.databases import server_options, servers, show
from benchmarks.peers import seconds
from benchmarks.serving import in_turns
from openslopeone.database import bulk
from openslopeone.schema import tables
from tests.support.processes import command
from tests.support.servers import connect

ITEMS, EVENTS_EACH, DAYS, AT_ONCE, NEW = 10_000, 20, 365, 500_000, 1000
KINDS = {"view": 0.8, "cart": 0.08, "purchase": 0.12}
LINKED = {"table": "done", "time_column": "happened_at", "kind_column": "kind"}
LINKED |= {"visitor_column": "visitor", "basket_column": "basket"}


def traffic(count, people, start, end, seed, items=ITEMS):
    """Visits of five events. Half are by users and half by visitors, each near their own taste."""
    chance = np.random.default_rng(seed)
    visit = np.arange(count) // 5
    person = (people * chance.random(visit[-1] + 1) ** 1.5).astype(int)[visit]
    taste = items * (person * 0.618 % 1) ** 2
    kind = pl.Series(chance.choice(list(KINDS), count, p=list(KINDS.values())))
    return pl.select(
        user_id=pl.when(pl.Series(person % 2 == 0)).then(pl.Series(person)),
        visitor=pl.format("{}", pl.Series(person).hash()),
        item_id=(taste + chance.normal(0, 20, count)).astype(int) % items,
        kind=kind,
        basket=pl.when(kind == "purchase").then(pl.format("{}-{}", pl.lit(seed), pl.Series(visit))),
        happened_at=np.linspace(start, end, count).round(3),
    )


def shop(db, count, *, is_linked):
    """The indexes come after the rows, which is several times quicker."""
    oso = db.open(values="events")
    oso.migrate()
    table, indexes = (
        tables.events.name,
        {i.name: ", ".join(i.columns.keys()) for i in tables.events.indexes},
    )
    del indexes["oso_events_by_event_id"]
    if is_linked:
        table, indexes = "done", {name: name for name in ("user_id", "visitor", "happened_at")}
        db.sql(
            "CREATE TABLE done (id SERIAL PRIMARY KEY, user_id INT, visitor VARCHAR(32), "
            "item_id INT, kind VARCHAR(9), basket VARCHAR(20), happened_at DOUBLE)"
        )
    else:
        db.sql(f"ALTER TABLE {table} {', '.join(f'DROP INDEX {name}' for name in indexes)}")

    def add(*arguments):
        with connect(db.url) as connection:
            dialect = oso._store.state(connection).layout.dialect
            bulk.send(connection, bulk.inserts(dialect, table, traffic(*arguments)))

    ends = np.linspace(time.time() - DAYS * 86400, time.time() - 3600, -(-count // AT_ONCE) + 1)
    for part in range(len(ends) - 1):
        add(min(count, AT_ONCE), count // EVENTS_EACH, ends[part], ends[part + 1], part)
    db.sql(f"ALTER TABLE {table} " + ", ".join(f"ADD INDEX {n} ({c})" for n, c in indexes.items()))
    if is_linked:
        db.open(**LINKED).migrate()
    return add


def refreshes(db, count, is_linked):
    add = shop(db, count, is_linked=is_linked)
    oso, taken = db.open(), []
    command(db, "build")
    for turn in range(4):
        start = time.time() - 3000 + 600 * turn
        add(NEW, count // EVENTS_EACH, start, start + 500, 1000 + turn)
        taken.append(seconds(oso.refresh))
    return db.kind, "linked" if is_linked else "log", count, median(taken[1:])


def small_category(db, products=500_000):
    """Three of the products are in it, and none of those has sold."""
    shop(db, 100_000, is_linked=False)
    db.sql("CREATE TABLE goods (id INT PRIMARY KEY, tags VARCHAR(99))")
    rows = [
        f"({n}, 'Shelf {n % 300}{', Rare' * (n % 150_000 == 149_999)}')" for n in range(products)
    ]
    for start in range(0, products, 20_000):
        db.sql(f"INSERT INTO goods VALUES {', '.join(rows[start : start + 20_000])}")
    oso = db.open(items_table="goods", category_column="tags")
    oso.migrate()
    oso.build()
    asks = {
        name: partial(oso.get_recommended_items_by_user, category=name) for name in (None, "Rare")
    }
    assert len(asks["Rare"](2)) == 3
    indexed = in_turns(asks, range(0, 200, 2))
    db.sql("DELETE FROM oso_category_index")
    scanned = in_turns({"Rare": asks["Rare"]}, range(0, 6, 2))
    return db.kind, *(1000 * median(each) for each in (*indexed.values(), scanned["Rare"]))


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["refresh", "category"]))
@click.option("--events", "sizes", multiple=True, default=(100_000, 10_000_000))
@click.option("--source", "sources", multiple=True, default=("log", "linked"))
@server_options
def main(parts, sizes, sources, kinds, url):
    parts, refreshed, categories = parts or ("refresh", "category"), [], []
    for database in servers(kinds, url):
        for source in sources * ("refresh" in parts):
            for count in sizes:
                with database() as db:
                    refreshed.append(refreshes(db, count, source == "linked"))
                click.echo(refreshed[-1], err=True)
        if "category" in parts:
            with database() as db:
                categories.append(small_category(db))
    show(refreshed, "database|source|events|refresh, s")
    show(categories, "database|any category, ms|the small one, ms|without the index, ms")


if __name__ == "__main__":
    main()
