"""What events amount to: the rule in SQL and the rule for frames both equal the reference."""

import random
from datetime import UTC, datetime

import polars as pl
import pytest

from openslopeone.history.summary import summarise, weighed
from openslopeone.values import MEANINGS, UNIT
from tests.history.logs import insert, ratings_of, untidy_events
from tests.support import reference

SPELLINGS = {
    "view": ["view", "Product Viewed", "view_item", "PAGE-VIEW"],
    "cart": ["cart", "add_to_cart", "Product Added"],
    "purchase": ["purchase", "Order Completed", "buy", None, ""],
    "return": ["return", "Order Refunded", "cancel"],
    "remove": ["remove", "remove_from_cart"],
    "dislike": ["dislike", "thumbs_down"],
}
# One person's events for one item, oldest first, and what they come to among events and plays.
STORIES = {
    "view cart view": (0.3, 3),
    "cart remove": (0, 1),
    "cart cart remove view": (0.1, 3),
    "remove cart": (0.3, 1),
    "wishlist cart remove": (0.3, 2),
    "wishlist unlike": (0, 1),
    "purchase return": (0, 1),
    "purchase purchase return": (1, 2),
    "return purchase": (1, 1),
    "purchase return return purchase": (1, 2),
    "skip": (-0.1, -0.1),
    "play skip": (-0.1, 1),
    "purchase skip": (1, 1),
    "purchase dislike": (-1, -1),
    "dislike view click": (-1, -1),
    "dislike cart": (0.3, 1),
    "dislike purchase skip": (1, 1),
    "dislike cart skip": (-0.1, 1),
    "searched impression": (0, 0),
}


def by_frames(log, values):
    schema = {"user": pl.Int64, "item": pl.Int64, "kind": pl.String}
    schema |= {"quantity": pl.Float64, "time": pl.Float64}
    rated = summarise(weighed(pl.DataFrame(log, schema, orient="row"), ()), MEANINGS[values])
    return sorted((user, item, rating / UNIT, at) for user, item, rating, at in rated.rows())


@pytest.fixture
def shop(db):
    oso = db.open(values="events")
    oso.migrate()
    return oso


@pytest.mark.parametrize(("story", "ratings"), STORIES.items())
def test_the_reference_reads_as_the_manual_does(story, ratings):
    events = [(kind, 1, at) for at, kind in enumerate(story.split())]
    found = [reference.amounts_to(events, values) for values in ("events", "plays")]
    assert tuple(map(float, found)) == ratings


@pytest.mark.parametrize("values", ["events", "plays"])
def test_both_rules_equal_the_reference(db, values):
    chance, quantities = random.Random(1), (1, 1, 1, 2, 0.1, 0.2, -0.3, -1, 0)
    log = [
        (user, *event)
        for user in range(600)
        for event in untidy_events(chance, [1, 2], chance.randint(1, 16), quantities)
    ]
    for item, story in enumerate(STORIES):
        log += [(-1, item, kind, 1, at) for at, kind in enumerate(story.split())]
    spelled = [
        (user, item, chance.choice(SPELLINGS.get(kind, [kind])), quantity, at)
        for user, item, kind, quantity, at in log
    ]
    db.open(values=values).migrate()
    insert(db, spelled)

    expected = {pair: float(rating) for pair, rating in reference.summary(log, values).items()}
    in_sql = db.history()
    assert {(user, item): rating for user, item, rating, _ in in_sql} == expected
    assert by_frames(spelled, values) == in_sql


def test_a_pair_has_the_time_of_its_latest_event_that_counts(db, shop):
    shop.record(1, 10, "Product View", at=100)
    assert db.history() == [(1, 10, 0.1, 100)]
    shop.record(1, 10, "add_to_cart", at=datetime.fromtimestamp(200, UTC))
    shop.record(1, 10, "view", at=150)
    assert db.history() == [(1, 10, 0.3, 200)]
    shop.record(1, 10, quantity=5, at=300)
    shop.record(1, 10, "refund", quantity=2, at=400)
    shop.record(1, 10, "searched", at=450)
    assert db.history() == [(1, 10, 1, 300)]
    shop.record(1, 10, quantity=-3, at=500)
    assert ratings_of(db, 1) == {10: 0.3}


def test_a_row_in_the_ratings_table_is_a_purchase_that_a_view_does_not_undo(db, shop):
    shop.rate(1, 10, at=100)
    shop.record(1, 10, "view", at=200)
    assert db.history() == [(1, 10, 1, 200)]
    shop.record(1, 10, "return")
    assert ratings_of(db, 1) == {10: 0.1}
    shop.unrate(1, 10)
    assert db.ratings() == db.sql("SELECT * FROM oso_events") == []


def test_rows_that_the_site_moves_or_deletes_stay_so(db, shop):
    for item, kind in [(10, "purchase"), (11, "view"), (12, "purchase"), (13, "cart")]:
        shop.record(1, item, kind, at=100)
    db.sql("UPDATE oso_events SET user_id = 2")
    db.sql("DELETE FROM oso_events WHERE item_id = 12")
    shop.record(2, 12, "view", at=200)
    shop.record(2, 13, "view", at=200)
    shop.import_ratings([(2, 14)])
    assert ratings_of(db, 1) == {}
    assert ratings_of(db, 2) == {10: 1, 11: 0.1, 12: 0.1, 13: 0.3, 14: 1}
