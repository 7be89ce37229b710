"""What a named list with a filter and a cap costs beside the plain list, its logging included.

    python -m benchmarks.named_lists [--products N]...

The shop is generated, and its products are a linked table. Each server is started here with its
defaults, unless --url names one.
"""

import json
from functools import partial

import click
import numpy as np
import polars as pl
from tabulate import tabulate

from benchmarks.databases import server_options, servers
from benchmarks.serving import in_turns
from tests.support.servers import connect

USERS, EACH, LIMIT, LISTS = 20_000, 15, 10, 200
RULES = {"limit": LIMIT, "price": "10, 60", "max_per": "brand: 2"}  # half pass; there are 20 brands


def shop(db, products):
    """Each user buys around one of the popular products. Most of a large catalogue never sells."""
    chance, user = np.random.default_rng(1), np.arange(USERS).repeat(EACH)
    centre = (min(products, 50_000) * chance.random(USERS) ** 3).astype(int)[user]
    item = (centre + chance.normal(0, 40, len(user)).astype(int)) % products
    times = 1_700_000_000 + chance.integers(0, 10**7, len(user))
    db.sql("CREATE TABLE goods (id INT PRIMARY KEY, price INT, brand VARCHAR(20), stock INT)")
    prices, brands = chance.integers(100, size=products), chance.integers(20, size=products)
    rows = [f"({n}, {prices[n]}, 'brand {brands[n]}', {n % 20})" for n in range(products)]
    for start in range(0, products, 20_000):
        db.sql(f"INSERT INTO goods VALUES {', '.join(rows[start : start + 20_000])}")
    columns = {"price_column": "price", "brand_column": "brand", "available_column": "stock"}
    lists = {kind: RULES | {"kind": kind} for kind in ("user", "item")}
    oso = db.open(items_table="goods", lists=lists, **columns)
    oso.import_ratings(pl.DataFrame({"user": user, "item": item, "time": times}))
    oso.build()
    return oso, {"user": chance.choice(USERS, 2 * LISTS), "item": chance.choice(item, 2 * LISTS)}


def timings(db, products):
    oso, subjects = shop(db, products)
    plain = {"user": oso.get_recommended_items_by_user, "item": oso.get_recommended_items_by_id}
    with connect(db.url) as connection:

        def call(sql, *values):
            return connection.exec_driver_sql(f"CALL {sql}", values).all()

        for kind, key in (("user", "user_id"), ("item", "item_id")):
            ways = {
                "Python": (
                    partial(plain[kind], limit=LIMIT),
                    lambda each, kind=kind, key=key: oso.show(kind, **{key: each}),
                ),
                "CALL": (
                    partial(call, f"oso_recommend_by_{kind}(%s, {LIMIT})"),
                    lambda each, kind=kind, key=key: call(
                        f"oso_show_{kind}(%s)", json.dumps({key: each})
                    ),
                ),
            }
            for way, works in list(ways.items())[: 1 if db.kind == "sqlite" else 2]:
                asked = subjects[kind].tolist()
                list(map(works[0], asked))  # so that neither pays for reading the rows first
                taken = in_turns(dict(enumerate(works)), asked[:LISTS])
                usual, named = (np.median(each) * 1000 for each in taken.values())
                yield db.kind, products, kind, way, usual, named, named / usual


@click.command(help=__doc__)
@click.option("--products", "sizes", multiple=True, default=(5_000, 500_000))
@server_options
def main(sizes, kinds, url):
    rows = []
    for database in servers(kinds, url):
        for products in sizes:
            with database() as db:
                rows += timings(db, products)
    headers = ("database", "products", "list", "way", "plain, ms", "named, ms", "ratio")
    click.echo(tabulate(rows, headers, "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
