"""A list reads a bounded part of a long log. The databases count the rows, so nothing is timed."""

from itertools import count

import pytest
import sqlalchemy as sa

from tests.history.logs import as_dicts, insert
from tests.support.databases import as_rows, ids
from tests.support.faults import site_engine
from tests.support.generated import START, journeys

LONG, LONGER = 400, 6000  # events, of the users with these ids


def rows_read(engine, work):
    """On the engine's only connection. SQLite counts steps, of which a row takes about eight."""
    if engine.name == "sqlite":
        steps = count()
        with engine.connect() as connection:
            connection.connection.set_progress_handler(lambda: next(steps) < 0, 8)
        work()
        return next(steps)

    def counted():
        with engine.connect() as connection:
            counters = connection.exec_driver_sql("SHOW SESSION STATUS LIKE 'Handler_read%%'")
            return sum(int(times) for _, times in counters)

    before = counted()
    work()
    return counted() - before


@pytest.mark.parametrize("kinds", [["view"], ["view", "cart", "Product Viewed", "purchase"]])
def test_more_events_cost_no_more_rows(db, kinds):
    db.built(as_dicts((user, item, "purchase", 1, at) for user, item, _, at in journeys(1)))
    for length in (LONG, LONGER):
        log = [(100 + age % 500, kinds[age % len(kinds)], START - age) for age in range(length)]
        log += [(10, "view", START + 1), (11, "purchase", 1)]
        insert(db, [(length, item, kind, 1, at) for item, kind, at in log])
    engine = site_engine(db, pool_size=1, max_overflow=0)
    oso = db.open(engine)

    def from_python(user):
        listed = oso.get_recommended_items_by_user(user, 2)
        assert ids(listed)[0] == 12
        return as_rows(listed)

    def called(user):
        with engine.connect() as connection:
            return connection.execute(sa.text(f"CALL oso_recommend_by_user({user}, 2)")).all()

    def check(ask):
        assert ask(LONGER) == from_python(LONG)
        extra = rows_read(engine, lambda: ask(LONGER)) - rows_read(engine, lambda: ask(LONG))
        assert extra < (LONGER - LONG) / 10

    check(from_python)
    if db.kind != "sqlite":
        check(called)
    for _ in range(51):
        oso.get_trending_items(1)
    check(from_python)


def test_a_return_before_the_latest_events_still_frees_an_untimed_purchase(db):
    oso = db.built(as_dicts((user, item, "purchase", 1, at) for user, item, _, at in journeys(1)))
    log = [(100 + age, "view", START - age) for age in range(LONG)]
    log += [(10, "view", START + 1), (11, "purchase", None), (11, "return", 1)]
    insert(db, [(LONG, item, kind, 1, at) for item, kind, at in log])
    assert 11 in ids(oso.get_recommended_items_by_user(LONG, 3))
