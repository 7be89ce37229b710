"""Every kind of list through every interface, on a database that holds a model with every pair."""

import random
import tempfile
from functools import partial

import numpy as np
import sqlalchemy as sa

from benchmarks import peers
from benchmarks.peers import row, seconds
from benchmarks.processes import command, program
from tests.support.servers import connect

SAMPLE = 200


def timings(work, subjects, *, warm=True):
    """Each call's seconds. A site that is serving has asked for such lists before."""
    for subject in subjects * warm:
        work(subject)
    return [seconds(work, subject) for subject in subjects]


def lists(db, frame):
    chance, oso = random.Random(1), db.open()
    everyone = sorted(frame["user"].unique())
    users = chance.sample(everyone, SAMPLE)
    theirs = timings(lambda user: db.sql(peers.CLASSIC_LIST, {"user": user}), users, warm=False)

    def against_classic(work, ours, shares=(50,)):
        for share in shares:
            name = f"{work}, {'median' if share == 50 else f'p{share}'}"
            yield row(
                name, np.percentile(ours, share), "classic query", np.percentile(theirs, share)
            )

    by_user = oso.get_recommended_items_by_user
    yield from against_classic("list by user, new process", timings(by_user, users, warm=False))
    for user in set(everyone[::3]) - set(users):  # so that it has not seen the timed users twice
        by_user(user)
    yield from against_classic("list by user", timings(by_user, users, warm=False), (50, 95))
    with connect(db.url) as connection:
        pasted = partial(connection.execute, sa.text(oso.sql("recommend_by_user")))
        yield from against_classic(
            "pasted query", timings(lambda u: pasted({"user_id": u, "limit": 20}).all(), users)
        )
        if db.kind != "sqlite":
            called = timings(
                lambda u: connection.exec_driver_sql(f"CALL oso_recommend_by_user({u}, 20)").all(),
                users,
            )
            yield from against_classic("CALL oso_recommend_by_user", called)

    items = [chance.choice(frame["item"]) for _ in range(SAMPLE + 20)]
    yield from other_lists(oso, users, items, ", no catalogue")
    catalogue = "SELECT item_id, 'A title of an ordinary length', item_id % 20 > 0 FROM oso_trends"
    db.sql(f"INSERT INTO oso_items (item_id, title, available) {catalogue}")
    yield from other_lists(oso, users, items, ", our items table")
    db.sql("DELETE FROM oso_items")
    db.sql("CREATE TABLE products (id INT PRIMARY KEY, name VARCHAR(200), stock INT)")
    db.sql(f"INSERT INTO products {catalogue}")
    db.open(items_table="products", title_column="name", available_column="stock").migrate()
    yield from other_lists(oso, users, items, ", linked products")
    db.open(items_table="oso_items").migrate()

    first = f"import openslopeone as o; o.OpenSlopeOne({db.url!r}).get_recommended_items_by_user(1)"
    bare = f"import sqlalchemy; sqlalchemy.create_engine({db.url!r}).connect()"
    yield row("import and a first list", program(first), "SQLAlchemy alone", program(bare))
    yield row(
        "`recommend` command", min(command(db, "recommend", "--user", 1).seconds for _ in range(3))
    )


def other_lists(oso, users, items, note):
    asks = {
        "user": lambda at: oso.get_recommended_items_by_user(users[at]),
        "item": lambda at: oso.get_recommended_items_by_id(items[at]),
        "basket": lambda at: oso.get_recommended_items_by_basket(items[at : at + 3]),
        "trending": lambda _: oso.get_trending_items(),
        "buy again": lambda at: oso.get_items_to_buy_again(users[at]),
        "rank": lambda at: oso.rank(users[at], items[at : at + 20]),
    }
    for ask in asks.values():  # a site that is serving has asked for such lists before
        timings(ask, range(SAMPLE), warm=False)
    # They take turns, so that a slow moment of the machine falls on all alike.
    turns = [[seconds(ask, at) for ask in asks.values()] for at in range(SAMPLE)]
    medians = dict(zip(asks, np.median(turns, axis=0), strict=True))
    for name, median in medians.items():
        yield row(f"{name}{note}", median, "our list by user", medians["user"])


def export(db):
    with tempfile.TemporaryDirectory() as folder:
        command(db, "export", f"{folder}/top.csv", "--limit", 1)  # compiles
        exported = command(db, "export", f"{folder}/top.csv")
    yield row("export", exported.seconds, megabytes=exported.megabytes)
