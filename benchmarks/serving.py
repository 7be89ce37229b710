"""Every kind of list through every interface, on a database that holds a model with every pair."""

import random
import tempfile
from functools import partial

import numpy as np
import sqlalchemy as sa

from benchmarks import peers
from benchmarks.peers import row, seconds
from tests.support.processes import command, program
from tests.support.servers import connect

SAMPLE, TURN = 200, 25


def in_turns(works, subjects):
    """Each work's seconds for each subject. Turns let a slow minute of the machine fall on all."""
    taken = {name: [] for name in works}
    for start in range(0, len(subjects), TURN):
        for name, work in works.items():
            taken[name] += [seconds(work, subject) for subject in subjects[start : start + TURN]]
    return taken


def lists(db, frame):
    chance, oso = random.Random(1), db.open()
    everyone = sorted(frame["user"].unique())
    users = chance.sample(everyone, SAMPLE)
    theirs = [seconds(db.sql, peers.CLASSIC_LIST, {"user": user}) for user in users]
    taken = in_turns({"list by user, new process": db.open().get_recommended_items_by_user}, users)
    others, refreshed = set(everyone[::3]) - set(users), db.open()
    for user in others:  # busy processes, which have not seen the timed users
        refreshed.get_recommended_items_by_user(user)
    oso.rate(min(others), frame["item"].max(), 5)
    oso.refresh()
    taken |= in_turns({"list after a refresh": refreshed.get_recommended_items_by_user}, users)
    for user in others:
        oso.get_recommended_items_by_user(user)
    with connect(db.url) as connection:
        pasted = partial(connection.execute, sa.text(oso.sql("recommend_by_user")))
        works = {
            "list by user": oso.get_recommended_items_by_user,
            "pasted query": lambda user: pasted({"user_id": user, "limit": 20}).all(),
        }
        if db.kind != "sqlite":
            call = "CALL oso_recommend_by_user(%s, 20)"
            works["CALL"] = lambda user: connection.exec_driver_sql(call, (user,)).all()
        taken |= in_turns(works, users)
    for name, ours in taken.items():
        yield row(f"{name}, median", np.median(ours), "classic query", np.median(theirs))
    slowest = [np.percentile(each, 95) for each in (taken["list by user"], theirs)]
    yield row("list by user, p95", slowest[0], "classic query", slowest[1])

    many = min(seconds(list, oso.get_recommended_items_by_users(everyone)) for _ in range(2))
    yield row(
        "lists for every user",
        many,
        "one call each",
        len(everyone) * np.mean(taken["list by user"]),
    )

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
    in_turns(asks, range(SAMPLE))  # a site that is serving has asked for such lists before
    medians = {name: np.median(each) for name, each in in_turns(asks, range(SAMPLE)).items()}
    for name, median in medians.items():
        yield row(f"{name}{note}", median, "our list by user", medians["user"])


def export(db):
    with tempfile.TemporaryDirectory() as folder:
        command(db, "export", f"{folder}/top.csv", "--limit", 1)  # compiles
        exported = command(db, "export", f"{folder}/top.csv")
    yield row("export", exported.seconds, megabytes=exported.megabytes)
