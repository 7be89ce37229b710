"""Lists on a live site: what is hot, what a user has open, and what one person can move."""

import math
import random

import pytest

from tests.support.databases import as_rows, ids
from tests.support.generated import DAY, START, event, journeys, news, orders
from tests.support.ways import agreed

SHOP = [
    event(user, item, "purchase" if stars > 3 else "view", at)
    for user, item, stars, at in journeys(1, users=400)
]


def every_way(db, oso, user, limit):
    """The list by user, once each other way of asking has given the same."""
    listed = oso.get_recommended_items_by_user(user, limit)
    expected = [(*row[:1], pytest.approx(row[1], abs=1e-9), *row[2:]) for row in as_rows(listed)]
    assert db.sql(oso.sql("recommend_by_user"), {"user_id": user, "limit": limit}) == expected
    if db.kind != "sqlite":
        assert db.sql(f"CALL oso_recommend_by_user({user}, {limit})") == expected
    for _ in range(51):
        oso.get_trending_items(1)
    hits = oso.cache_info().hits
    assert as_rows(oso.get_recommended_items_by_user(user, limit)) == expected
    assert oso.cache_info().hits == hits + 1
    for row in listed:
        explained = oso.explain(user, row.item_id)
        assert (explained.score, explained.source) == (pytest.approx(row.score), row.source)
    return listed


def test_todays_articles_lead_and_read_ones_leave(db):
    oso = db.built(news(60))
    oso.record(500, 3, "view", at=START)
    oso.record(500, 178, "view", at=START + 60 * DAY)
    listed = every_way(db, oso, 500, 8)
    assert set(ids(listed)[:2]) == {177, 179}
    assert not {3, 178} & set(ids(oso.get_recommended_items_by_user(500, 200)))
    assert 178 in ids(oso.get_recommended_items_by_user(500, 8, exclude_viewed=False))


def test_a_new_hit_rises_at_the_next_refresh(db):
    oso = db.built(news(60))
    oso.record(500, 3, "view", at=START)
    oso.import_ratings([event(user, 999, "view", START + 60 * DAY + user) for user in range(40)])
    oso.refresh()
    first = every_way(db, oso, 500, 5)[0]
    assert (first.item_id, first.source) == (999, "trending")
    personal = oso.get_recommended_items_by_user(500, 200, fallback=False)
    whole = oso.get_recommended_items_by_user(500, 200)
    assert personal == [row for row in whole if row.source == "neighbors"]
    # So the ORDER BY that docs/other-languages.md puts after a join restores the list.
    assert whole == sorted(whole, key=lambda r: (r.source == "popular", -r.score, r.item_id))


def test_a_page_in_a_feed_leans_on_what_is_current(db):
    oso = db.built(news(60))
    before = agreed(db, oso, "item", 100, 10)
    assert {row.source for row in before} == {"neighbors"}
    assert min(ids(before)[:2]) >= 177  # today's
    last = before[-1].item_id
    oso.import_ratings([event(1000 + n, last, "view", START + 60 * DAY + n) for n in range(60)])
    oso.refresh()
    assert last in ids(agreed(db, oso, "item", 100, 10))[:7]


def test_a_long_history_does_not_slow_the_trend(sqlite_db):
    trending = ids(sqlite_db.built(news(365)).get_trending_items(6))
    assert set(trending[:3]) == {1092, 1093, 1094}
    assert min(trending) > 1080


def test_an_open_item_has_a_weight_of_its_own(db):
    oso = db.built(SHOP)
    db.sql("DELETE FROM oso_neighbors")
    db.sql(
        "UPDATE oso_scoring SET own_base = 9, own_count = 2, own_strength = 3, own_last = 4, "
        "own_recent = 5, own_lasting = 6"
    )
    for second, kind in enumerate(["view", "cart", "view"]):
        oso.record(500, 7, kind, at=START + second)
    oso.record(500, 9, "purchase", at=START + 10)
    strengths = 4 * 0.3 * 0.7 + 5 * 0.8 * 0.2 + 6 * (math.sqrt(3) - math.sqrt(2))
    ((prior,),) = db.sql("SELECT prior FROM oso_trends WHERE item_id = 7")
    interest = sum(2 * DAY / (2 * DAY + age) for age in (10, 9, 8))
    score = 9 + 2 * math.log(1 + interest) + 3 * 0.3 + (0.5 + 0.5 * 0.3) * strengths + prior
    listed = every_way(db, oso, 500, 3)
    assert as_rows(listed)[0] == (7, pytest.approx(score), "viewed", None)
    assert [reason.item_id for reason in oso.explain(500, 7).reasons] == [7]
    assert 7 not in ids(oso.get_recommended_items_by_user(500, 50, exclude_viewed=True))


def test_what_is_new_since_the_last_visit_gains_its_weight(db):
    oso = db.built(news(60))
    oso.record(500, 3, "view", at=START + 59 * DAY)
    db.sql("UPDATE oso_scoring SET new_weight = 0")
    before = {row.item_id: row.score for row in db.open().get_recommended_items_by_user(500, 9)}
    db.sql("UPDATE oso_scoring SET new_weight = 7")
    after = {row.item_id: row.score for row in every_way(db, db.open(), 500, 9)}
    assert after == pytest.approx({item: before[item] + 7 * (item >= 177) for item in before})
    assert {177, 178, 179} < set(after)
    [(_, exported)] = db.open().get_recommended_items_by_users([500], 9)
    assert {row.item_id: row.score for row in exported} == pytest.approx(after)
    undated = db.open().get_recommended_items_by_ratings([(3, "view")], 9)
    assert {row.item_id: row.score for row in undated} == pytest.approx(before)


def test_postage_on_large_orders_is_taken_for_a_charge(sqlite_db):
    chance, lines = random.Random(0), []
    for basket in range(300):
        size = chance.choice([2, 3, 20])
        held = {str(item): chance.choice([1, 6, 12]) for item in chance.sample(range(40), size)}
        for item, quantity in (held | {"postage": 1} if size == 20 else held).items():
            lines.append(event(basket, item, "purchase", START, basket=basket, quantity=quantity))
    oso = sqlite_db.open()
    oso.import_ratings(lines)
    assert oso.build().charges == ("postage",)


def test_what_was_viewed_and_not_bought_leads_in_a_small_shop(sqlite_db):
    oso = sqlite_db.built(orders(0, baskets=20))
    for kind in ("view", "view", "wishlist"):
        oso.record(500, "odd1", kind)
    oso.build()
    assert ids(oso.get_recommended_items_by_user(500, 1)) == ["odd1"]


def test_recently_viewed_items(db):
    oso = db.built(SHOP)
    story = [(1, "view"), (2, "cart"), (3, "view"), (4, "purchase"), (5, "view"), (1, "view")]
    for second, (item, kind) in enumerate([*story, (6, "dislike"), (7, "view")]):
        oso.record(500, item, kind, at=START + second)
    oso.set_item(5, available=False)
    oso.set_item(2, boost=9)
    oso.dismiss(500, 7)
    expected = [(item, START + at, "viewed", None) for item, at in [(1, 5), (3, 2), (2, 1)]]
    assert as_rows(oso.get_recently_viewed_items(500)) == expected
    assert db.sql(oso.sql("recently_viewed"), {"user_id": 500, "limit": 9}) == expected
    if db.kind != "sqlite":
        assert db.sql("CALL oso_recently_viewed(500, 2)") == expected[:2]
    assert ids(oso.get_recently_viewed_items(500, 2, include_rated=True)) == [1, 4]
    oso.record(None, 8, "view", visitor="abc")
    assert ids(oso.get_recently_viewed_items(None, visitor="abc")) == [8]
    assert oso.get_recently_viewed_items(None) == []


def test_nameless_views_are_not_a_crowd(sqlite_db):
    oso = sqlite_db.built(news(60))
    for second in range(30):
        oso.record(None, 5, "view", at=START + 60 * DAY + second)
    oso.refresh()
    assert 5 not in ids(oso.get_trending_items(3))


def test_one_customers_repeated_order_is_not_a_pattern(sqlite_db):
    again = [
        event(500, item, "purchase", START + 200 * DAY + order, basket=1000 + order, quantity=1)
        for order in range(200)
        for item in ("tea", "sponge")
    ]
    oso = sqlite_db.built(orders(0) + again)
    assert set(ids(oso.get_recommended_items_by_basket(["tea"], 2))) == {"pot", "cup"}


def test_an_item_with_one_buyer_does_not_show_what_else_they_bought(sqlite_db):
    theirs = [
        event(500, item, "purchase", START, basket=1000, quantity=1) for item in ("rare", "odd3")
    ]
    oso = sqlite_db.built(orders(0) + theirs)
    assert oso.get_recommended_items_by_id("rare", fallback=False) == []
    oso.import_items([("rare", "green teapot"), ("pot", "brown teapot"), ("pen", "fountain pen")])
    oso.build()
    for listed in (
        oso.get_recommended_items_by_id("rare", 3),
        oso.get_recommended_items_by_basket(["rare"], 3),
        oso.get_recommended_items_by_ratings(["rare"], 3, fallback=False),
    ):
        assert set(ids(listed)) == {"tea", "pot", "cup"}


def test_a_tracks_page_leads_with_the_next_track(sqlite_db):
    chance = random.Random(0)
    plays = [
        (user, 10 * album + track, 1, START + (user * 4 + turn) * DAY + track * 200)
        for user in range(200)
        for turn, album in enumerate(chance.sample(range(10), 3))
        for track in range(chance.randint(4, 10))
    ]
    oso = sqlite_db.built(plays, values="plays")
    tracks = [track for track in range(100) if track % 10 < 9]
    pages = [ids(oso.get_recommended_items_by_id(track, 1)) == [track + 1] for track in tracks]
    assert sum(pages) >= 0.9 * len(tracks)


def test_a_corrected_title_finds_new_similar_items_at_the_next_refresh(db):
    oso = db.built(orders(0))
    oso.import_items([("new", "green teapot"), ("pot", "brown teapot"), ("pen", "fountain pen")])
    oso.build()
    assert ids(oso.get_recommended_items_by_id("new", 1)) == ["pot"]
    oso.set_item("new", title="ballpoint pen")
    oso.refresh()
    assert set(ids(oso.get_recommended_items_by_id("new", 3))) == {"pen", "ink", "pad"}
    assert "new" not in ids(oso.get_recommended_items_by_id("pot", 50, fallback=False))
    assert "new" in ids(oso.get_recommended_items_by_id("pen", 50, fallback=False))
