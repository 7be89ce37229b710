"""A database of a test's own making, and the ways in which tests look into it."""

import secrets
from contextlib import ExitStack, contextmanager
from fractions import Fraction

import pytest
import sqlalchemy as sa

from openslopeone import OpenSlopeOne
from openslopeone.history.select import ratings_sql
from openslopeone.schema.state import read_layout
from tests.support.servers import connect


class Db:
    def __init__(self, kind, url):
        self.kind, self.name = kind, url.database
        self.url = url.render_as_string(hide_password=False)
        self.cleanup = ExitStack()
        self._engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", pool_pre_ping=True)
        self.cleanup.callback(self._engine.dispose)

    def sql(self, statement, parameters=None):
        """Run as the administrator, and return any rows."""
        with self._engine.connect() as connection:
            result = connection.execute(sa.text(statement), parameters)
            return [tuple(row) for row in result] if result.returns_rows else []

    def keyless(self, statement):
        """Create a table as an old site did, whatever the server now requires."""
        with connect(self.url) as connection:
            if self.kind == "mysql":
                connection.exec_driver_sql("SET SESSION sql_require_primary_key = OFF")
            connection.execute(sa.text(statement))

    def open(self, url=None, **settings):
        return self.cleanup.enter_context(OpenSlopeOne(url or self.url, **settings))

    def built(self, ratings, builder="python", **settings):
        """An engine with these ratings, as rows or in `parse`'s notation, imported and built."""
        oso = self.open(**settings)
        oso.import_ratings(parse(ratings) if isinstance(ratings, str) else ratings)
        oso.build(builder)
        return oso

    def account(self, rights, password="secret"):
        """The URL of a new account that has only these rights on this database."""
        name = f"oso_{secrets.token_hex(4)}"
        self.sql(f"CREATE USER {name} IDENTIFIED BY :password", {"password": password})
        self.cleanup.callback(self.sql, f"DROP USER {name}")
        self.sql(f"GRANT {rights} ON {self.name}.* TO {name}")
        url = sa.make_url(self.url).set(username=name, password=password)
        return url.render_as_string(hide_password=False)

    def tables(self):
        return sorted(sa.inspect(self._engine).get_table_names())

    def pairs(self):
        rows = self.sql("SELECT item_id1, item_id2, times, rating FROM oso_slope_one")
        return {(one, two): (times, exact(total)) for one, two, times, total in rows}

    def bipolar(self):
        rows = self.sql("SELECT item_id1, item_id2, side, times, rating FROM oso_bipolar")
        return {(one, two, side): (times, exact(total)) for one, two, side, times, total in rows}

    def ratings(self):
        rows = self.sql("SELECT user_id, item_id, rating FROM oso_user_ratings")
        return sorted((user, item, exact(rating)) for user, item, rating in rows)

    def history(self):
        """What every source adds up to, as rows of user, item, rating and time."""
        with self._engine.connect() as connection:
            rows = connection.execute(sa.text(ratings_sql(read_layout(connection), stored=True)))
            return sorted((user, item, float(rating), at) for user, item, rating, at, *_ in rows)


@contextmanager
def new_database(kind, server, folder):
    """`server` is an administrator's URL, or None for a SQLite file in `folder`."""
    name = f"osotest{secrets.token_hex(6)}"
    if server is None:
        db = Db(kind, sa.make_url(f"sqlite:///{folder}/{name}.db"))
        with db.cleanup:
            yield db
        return
    with connect(server) as connection:
        # The worst default there is, so that a table that relied on it would show.
        connection.exec_driver_sql(f"CREATE DATABASE {name} CHARACTER SET latin1")
    db = Db(kind, server.set(database=name))
    try:
        with db.cleanup:
            yield db
    finally:
        with connect(server) as connection:
            connection.exec_driver_sql("SET SESSION lock_wait_timeout = 30")
            connection.exec_driver_sql(f"DROP DATABASE {name}")


def exact(number):
    return Fraction(str(number))


def parse(text):
    """Rows from "1: 10=4 20=5; 2: 10=3", where user 1 rated item 10 with 4, and so on."""
    rows = []
    for entry in text.split(";"):
        user, rated = entry.split(":")
        for item, _, rating in (pair.partition("=") for pair in rated.split()):
            rows.append((int(user), int(item) if item.isdigit() else item, float(rating or 5)))
    return rows


B = "1: 10=4 20=5 30=2; 2: 10=2 20=3 30=2; 3: 10=3"


def ids(listed):
    return [recommendation.item_id for recommendation in listed]


def as_rows(listed):
    return [(r.item_id, pytest.approx(r.score, abs=1e-9), r.source, r.title) for r in listed]


def from_api(oso, name, subject, limit, **options):
    ask = oso.get_recommended_items_by_user if "user" in name else oso.get_recommended_items_by_id
    method = "weighted" if "classic" in name else "neighbors"
    return as_rows(ask(subject, limit, method=method, **options))
