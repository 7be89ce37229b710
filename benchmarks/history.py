"""What a long history costs a list, and what `record` costs: python -m benchmarks.history

The shop is generated. Each server is started here with its defaults, unless --url names one.
"""

from functools import partial
from itertools import cycle

import click
import numpy as np
import polars as pl
import sqlalchemy as sa
from tabulate import tabulate

from benchmarks.databases import server_options, servers
from benchmarks.serving import in_turns
from tests.support.servers import connect

ITEMS, SHORT, LONG = 10_000, 50, 50_000
KINDS = {"view": 0.9, "cart": 0.05, "purchase": 0.04, "return": 0.01}
ROUNDS = range(50)


def events(chance, users, each):
    """Every user browses around a taste of their own."""
    user = np.repeat(users, each)
    wandering = chance.normal(0, 30 + each / 50, len(user)).astype(int)
    columns = {
        "user": user,
        "item": (user * 7919 + wandering) % ITEMS,
        "kind": chance.choice(list(KINDS), len(user), p=list(KINDS.values())),
        "time": 1_700_000_000 + chance.integers(0, 10**7, len(user)),
    }
    return pl.DataFrame(columns)


def lists(db):
    chance, oso = np.random.default_rng(1), db.open()
    oso.import_ratings(events(chance, np.arange(10, 4010), SHORT))
    oso.build()
    people = {SHORT: [1, 2, 3], LONG: [4, 5, 6]}
    for each, users in people.items():
        oso.import_ratings(events(chance, np.array(users), each))
    for user in range(10, 300):  # so that it is a busy process
        oso.get_recommended_items_by_user(user)
    fresh = cycle([db.open() for _ in range(5)])  # none is asked often enough to keep any rows
    with connect(db.url) as connection:
        pasted = partial(connection.execute, sa.text(oso.sql("recommend_by_user")))
        ways = {
            "Python, a busy process": oso.get_recommended_items_by_user,
            "Python, an item's page": lambda user: oso.get_recommended_items_by_id(7, user_id=user),
            "Python, a new process": lambda user: next(fresh).get_recommended_items_by_user(user),
            "pasted query": lambda user: pasted({"user_id": user, "limit": 20}).all(),
        }
        if db.kind != "sqlite":
            call = "CALL oso_recommend_by_user(%s, 20)"
            ways["CALL"] = lambda user: connection.exec_driver_sql(call, (user,)).all()
        for name, ask in ways.items():

            def work(users, turn, ask=ask):
                ask(users[turn % 3])

            taken = in_turns({n: partial(work, users) for n, users in people.items()}, ROUNDS)
            short, long = (np.median(taken[each]) * 1000 for each in people)
            yield db.kind, name, short, long, long / short

        insert = sa.text("INSERT INTO oso_events (user_id, item_id, kind) VALUES (1, :n, 'view')")
        works = {
            "bare": lambda item: connection.execute(insert, {"n": item}),
            "ours": lambda item: oso.record(1, item, "view"),
        }
        bare, ours = (np.median(each) * 1000 for each in in_turns(works, range(500)).values())
        yield db.kind, "a bare INSERT, then `record`", bare, ours, ours / bare


@click.command(help=__doc__)
@server_options
def main(kinds, url):
    rows = []
    for database in servers(kinds, url):
        with database() as db:
            rows += lists(db)
    headers = ("database", "way", f"{SHORT} events, ms", f"{LONG:,} events, ms", "ratio")
    click.echo(tabulate(rows, headers, "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
