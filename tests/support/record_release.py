"""Records databases as a released version makes them, for the tests of later migrations.

    git archive COMMIT | tar -x -C RELEASE
    PYTHONPATH=RELEASE python tests/support/record_release.py SERVER_URL...

It writes tests/schema/released/SCHEMA-KIND-SITE.json: the statements that restore each database,
and the answers that the release gave from it. The ratings are generated.
"""

import json
import random
import sys
import tempfile
from dataclasses import astuple
from pathlib import Path

import sqlalchemy as sa

from openslopeone import OpenSlopeOne

FOLDER = Path(__file__).parents[1] / "schema" / "released"
CHANCE = random.Random(1)
ROWS = [(u, i, CHANCE.randint(1, 5)) for u in range(12) for i in range(9) if CHANCE.random() < 0.5]
DAY, START = 86400, 1_700_000_000
TIMED = [(*row, START + place * DAY) for place, row in enumerate(CHANCE.sample(ROWS, len(ROWS)))]
KINDS = dict(enumerate(["view", "Add to cart", "wishlist", None, "purchase"], 1))
INSERT = "INSERT INTO oso_user_ratings (user_id, item_id, rating) VALUES "


def stars(oso, run):
    oso().import_ratings(TIMED, scale=(1, 5))
    oso().import_items([(1, "One «1»", "a|b", False), (2, "Two", "b", True)])
    oso().set_item(3, image="3.jpg", available=False)
    oso().set_item(4, boost=2)
    oso().build(bipolar=True)
    oso().export(table="oso_top", limit=2)
    is_sqlite = run("SELECT 1").dialect.name == "sqlite"
    run(f"{INSERT if is_sqlite else 'INSERT INTO oso_user_ratings VALUES '}(12, 5, 5)")


def plays(oso, run):
    """Totals, a log of further plays, and counts that the site changed behind that log."""
    named = [(f"u{u}", f"é{i} ", *rest) for u, i, *rest in TIMED]
    oso().import_ratings([(u, i, n * n) for u, i, n, _ in named[::2]], values="plays")
    oso().import_ratings(named[::3], add=True)
    oso().record("u12", "é1 ", "play", 3, at=START)
    oso().record("u12", "é2 ", "play", 9, at=START + 1)
    oso().record("u12", "é3 ", quantity=4, at=START + 2)
    oso().record("u12", "é4 ", "listen", 2, at=START + 3)
    run("UPDATE oso_user_ratings SET rating = 2 WHERE user_id = 'u12' AND item_id = 'é2 '")
    run("UPDATE oso_user_ratings SET rating = 7 WHERE user_id = 'u12' AND item_id = 'é4 '")
    run("DELETE FROM oso_user_ratings WHERE user_id = 'u12' AND item_id = 'é3 '")
    oso().build(pairs="strongest")


def events(oso, run):
    """A log, and rows of its summary that the site wrote, moved and deleted."""
    header = ("user", "item", "kind", "time", "basket")
    oso().import_ratings([header, *((u or None, i, KINDS[n], at, u) for u, i, n, at in TIMED)])
    for item, kind in enumerate(["purchase", "view", "cart", "purchase", "view"]):
        oso().record(20, item, kind, at=START + item)
    oso().record(12, 1, at=START)
    oso().record(12, 5, "view", at=START + 9)
    oso().record(12, 6, "return", at=START + 9)
    oso().record(11, 8, quantity=2, at=START)
    oso().record(11, 8, "refund", at=START + 1)
    run("DELETE FROM oso_user_ratings WHERE user_id = 12 AND item_id = 1 OR user_id = 3")
    run("UPDATE oso_user_ratings SET user_id = 12 WHERE user_id = 20 AND item_id < 4")
    run(f"{INSERT.replace('INSERT', 'REPLACE')}(12, 5, 1)")
    oso().rate(12, 6, at=START + 5)
    oso().build()


def linked(oso, run):
    run("CREATE TABLE reviews (id INT PRIMARY KEY, user_id INT, item_id INT, rating INT, day DATE)")
    rows = [(n, *row, f"2020-01-{1 + n % 28:02}") for n, row in enumerate(ROWS)]
    run(f"INSERT INTO reviews VALUES {', '.join(map(str, rows))}")
    oso(table="reviews", time_column="day").migrate()
    oso().build()


def orders(oso, run):
    """A table of orders, linked after a trial import whose ids were text."""
    oso().import_ratings([("user", "item", "kind"), ("ann", "5", "view"), ("1", "7", "purchase")])
    run("CREATE TABLE sales (id INT PRIMARY KEY, user_id INT, item_id INT, n INT, sold_at BIGINT)")
    run(f"INSERT INTO sales VALUES {', '.join(str((n, *row)) for n, row in enumerate(TIMED))}")
    oso(table="sales", quantity_column="n", time_column="sold_at").migrate()
    oso().build()


def adopted(oso, run):
    if "MariaDB" not in run("SELECT VERSION()").scalar():
        run("SET SESSION sql_require_primary_key = OFF")
    for table in (
        "oso_user_ratings (user_id INT NOT NULL, item_id INT NOT NULL, KEY (user_id, item_id)",
        "oso_slope_one (item_id1 INT NOT NULL, item_id2 INT NOT NULL, times INT NOT NULL",
    ):
        run(f"CREATE TABLE {table}, rating DECIMAL(14,4) NOT NULL) ENGINE=MyISAM")
    run(f"INSERT INTO oso_user_ratings VALUES {', '.join(map(str, [(*ROWS[0][:2], 2.5), *ROWS]))}")
    oso().migrate()
    oso().rate(12, 5, 4, at=START)
    oso().build()


def dump(connection, run, with_procedures):
    sqlite = connection.dialect.name == "sqlite"
    if sqlite:
        yield from connection.connection.iterdump()
        return
    for (table,) in run("SHOW TABLES").all():
        yield run(f"SHOW CREATE TABLE {table}").one()[1]
        columns = [row[0] for row in run(f"SHOW COLUMNS FROM {table}")]
        listed = ", ".join(f"`{name}`" for name in columns)
        quoted = ", ".join(f"CONVERT(QUOTE(`{name}`) USING utf8mb4)" for name in columns)
        if rows := [f"({','.join(row)})" for row in run(f"SELECT {quoted} FROM {table}")]:
            yield f"INSERT INTO {table} ({listed}) VALUES {','.join(rows)}"
    if with_procedures:
        for row in run("SHOW PROCEDURE STATUS WHERE db = DATABASE()").all():
            made = run(f"SHOW CREATE PROCEDURE {row[1]}").one()[2]
            yield "CREATE " + made[made.index("PROCEDURE") :]


def record(url, kind, site):
    with sa.create_engine(url, isolation_level="AUTOCOMMIT").connect() as connection:

        def run(sql):
            return connection.exec_driver_sql(sql, execution_options={"no_parameters": True})

        site(lambda **settings: OpenSlopeOne(url, **settings), run)
        oso = OpenSlopeOne(url)
        users, items = (range(13), range(10))
        if site is plays:
            users, items = [f"u{user}" for user in users], [f"é{item} " for item in items]
        recorded = {
            "statements": list(dump(connection, run, with_procedures=site is stars)),
            "by_user": [
                [u, list(map(astuple, oso.get_recommended_items_by_user(u)))] for u in users
            ],
            "by_item": [[i, list(map(astuple, oso.get_recommended_items_by_id(i)))] for i in items],
            "again": [[u, list(map(astuple, oso.get_items_to_buy_again(u)))] for u in users],
            "predicted": [[u, items[3], oso.predict(u, items[3]).rating] for u in users],
            "pasted": {name: oso.sql(name) for name in QUERIES} if site in PASTED else {},
        }
    name = f"{oso.status().schema_version}-{kind}-{site.__name__}.json"
    parts = (f"{json.dumps(key)}: {json.dumps(part)}" for key, part in recorded.items())
    (FOLDER / name).write_text("{\n" + ",\n".join(parts) + "\n}\n")


QUERIES = ("recommend_by_user", "recommend_by_item", "classic_by_user", "classic_by_item")
PASTED = (stars, events, linked, orders)

if __name__ == "__main__":
    for site in (stars, plays, events, linked, orders):
        with tempfile.TemporaryDirectory() as folder:
            record(f"sqlite:///{folder}/site.db", "sqlite", site)
    for server in map(sa.make_url, sys.argv[1:]):
        with sa.create_engine(server, isolation_level="AUTOCOMMIT").connect() as admin:
            kind = "mariadb" if admin.dialect.is_mariadb else "mysql"
            for site in (stars, plays, events, linked, orders, adopted):
                admin.exec_driver_sql("CREATE DATABASE osorecorded")
                try:
                    record(server.set(database="osorecorded"), kind, site)
                finally:
                    admin.exec_driver_sql("DROP DATABASE osorecorded")
