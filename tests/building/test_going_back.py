"""A build whose quality collapses is refused, and the model before a bad one can be restored."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from openslopeone import BuildError, NotBuiltError
from tests.support import reference
from tests.support.commands import cli
from tests.support.databases import ids
from tests.support.faults import RATINGS, call_build, leftovers, model, recount
from tests.support.generated import DAY, START, event
from tests.support.ways import warm

ITEMS = 300


def walks(users=500):
    """People who go from each item to the next, and at the end back to their first."""
    chance = random.Random(3)
    return [
        event(user, (first + step % 5) % ITEMS, "purchase", start + step * DAY / 3)
        for user in range(users)
        for first, start in [(chance.randrange(ITEMS), START + chance.random() * 60 * DAY)]
        for step in range(8)
    ]


def set_items(db, rows):
    db.sql("UPDATE oso_events SET item_id = :b WHERE id = :a", [{"a": a, "b": b} for a, b in rows])


def scramble(db):
    chance = random.Random(0)
    set_items(db, [(at, chance.randrange(ITEMS)) for (at,) in db.sql("SELECT id FROM oso_events")])


@pytest.mark.parametrize("db", ["mariadb"], indirect=True)
def test_scrambled_ids_are_refused_until_forced_and_a_rollback_lets_the_good_data_back(db):
    oso = db.built(walks())
    good, sound = model(db), db.sql("SELECT id, item_id FROM oso_events")
    listed = oso.get_recommended_items_by_id(5)
    scramble(db)
    with pytest.raises(BuildError, match="now has another item's id"):
        oso.refresh()
    with pytest.raises(BuildError, match=r"far worse .* --force"):
        oso.build()
    assert model(db) == good
    refused, _, first = oso.status().runs
    assert (refused.outcome, first.outcome) == ("failed", "ok")
    assert refused.ndcg < first.ndcg / 5

    oso.build(force=True)
    assert oso.get_recommended_items_by_id(5) != listed
    oso.rollback()
    assert oso.get_recommended_items_by_id(5) == listed
    with pytest.raises(BuildError, match="far worse"):
        oso.build()
    set_items(db, sound)
    oso.build()  # though it has far fewer pairs than the scrambled data had


def test_ids_that_are_shuffled_one_to_one_are_refused_though_quality_holds(sqlite_db):
    oso = sqlite_db.built(walks())
    before = oso.status().mix.ndcg
    sqlite_db.sql(f"UPDATE oso_events SET item_id = item_id * 77 % {ITEMS}")
    with pytest.raises(BuildError, match=r"9\d% of what people chose now has another item's id"):
        oso.build()
    assert oso.build(force=True).mix.ndcg > 0.9 * before
    later = [
        each | {"time": each["time"] + 99 * DAY} for each in walks()
    ]  # as a moving window gives
    sqlite_db.sql("DELETE FROM oso_events")
    oso.import_ratings(later)
    oso.build()


def test_a_forced_build_sets_the_new_standard(sqlite_db):
    oso = sqlite_db.built(walks())
    before = oso.status().mix.ndcg
    scramble(sqlite_db)
    oso.build(force=True)
    assert oso.build().mix.ndcg < before / 5


@pytest.mark.parametrize("days_since", [0, 3])
def test_a_sale_day_is_no_collapse(sqlite_db, days_since):
    history, chance = walks(), random.Random(5)
    oso = sqlite_db.built(history)
    before, day = oso.status().mix.ndcg, max(each["time"] for each in history) + DAY
    sale = [
        event(
            chance.randrange(500), chance.randrange(ITEMS), "purchase", day + chance.random() * DAY
        )
        for _ in range(1500)
    ]
    oso.import_ratings([*sale, event(1, 1, "purchase", day + (1 + days_since) * DAY)], add=True)
    assert oso.build().mix.ndcg < before / 5


def test_a_feed_that_has_been_broken_for_weeks_is_a_collapse(sqlite_db):
    oso, chance = sqlite_db.built(walks()), random.Random(5)
    times = (START + (63 + 20 * chance.random()) * DAY for _ in range(1200))
    junk = [event(chance.randrange(500), chance.randrange(ITEMS), "purchase", at) for at in times]
    oso.import_ratings(junk, add=True)
    with pytest.raises(BuildError, match="far worse"):
        oso.build()


def test_few_held_out_actions_prove_no_collapse(sqlite_db):
    oso = sqlite_db.built(walks())
    scramble(sqlite_db)
    sqlite_db.sql("UPDATE oso_scoring SET recent_quality = '[[0.2, 2000]]'")
    with pytest.raises(BuildError, match="far worse"):
        oso.build()
    sqlite_db.sql("DELETE FROM oso_events WHERE user_id >= 90")
    sqlite_db.sql("UPDATE oso_model SET peak_ratings = 0, ratings = 0")
    sqlite_db.sql("UPDATE oso_scoring SET recent_quality = '[[0.1, 2000]]'")
    assert oso.build().mix.ndcg < 0.05


def test_a_rollback_restores_the_model_and_nothing_else(db_and_builder):
    db, builder = db_and_builder
    oso = warm(db.built(RATINGS, builder, bipolar=True))
    with pytest.raises(NotBuiltError, match="no earlier model"):
        oso.rollback()
    first, built_at = oso.get_recommended_items_by_id(1), oso.status().built_at
    db.sql("UPDATE oso_user_ratings SET rating = 6 - rating WHERE item_id < 4")
    oso.build(builder)
    assert oso.get_recommended_items_by_id(1) != first
    assert oso.status().previous_built_at == built_at
    oso.rate(50, 1, 5), oso.dismiss(50, 2), oso.set_item(first[0].item_id, hidden=True)
    oso.forget_user(3)
    data = db.ratings()

    oso.rollback()
    others = reference.by_user([row for row in RATINGS if row[0] != 3])
    assert db.pairs() == reference.pairs(others)
    assert db.bipolar() == reference.bipolar(others)
    assert not db.sql("SELECT 1 FROM oso_built_ratings WHERE user_id = 3")
    assert oso.get_recommended_items_by_id(1) == first[1:]
    assert db.ratings() == data
    assert 2 not in ids(oso.get_recommended_items_by_user(50))
    assert not leftovers(db)
    with pytest.raises(NotBuiltError):  # a retry must not bring the bad model back
        oso.rollback()
    oso.refresh()
    assert db.pairs() == recount(db)


def test_a_bare_call_keeps_the_model_before_it(server_db):
    oso = server_db.built(RATINGS)
    for build in (oso.build, lambda: call_build(server_db.url)):
        server_db.sql("UPDATE oso_user_ratings SET rating = 6 - rating WHERE item_id = 1")
        build()
        before = model(server_db)
        server_db.sql("UPDATE oso_user_ratings SET rating = 6 - rating WHERE item_id = 2")
        call_build(server_db.url)
        assert model(server_db) != before
        assert "live again" in cli(f"--db {server_db.url} rollback").stdout
        assert model(server_db) == before


@pytest.mark.parametrize("change", [{"item_ids": "text"}, {"values": "plays"}])
def test_a_model_of_other_ids_or_values_is_not_restored(db, change):
    db.built(RATINGS).build()
    oso = db.open(**change)
    oso.migrate()
    for _ in range(2):
        with pytest.raises(NotBuiltError, match="no earlier model"):
            oso.rollback()
        oso.build()


def test_readers_get_a_whole_model_throughout_rollbacks(db):
    oso, cached, stop = db.built(RATINGS), warm(db.open()), threading.Event()
    cached.get_recommended_items_by_id(1)
    readers = [
        lambda: tuple(cached.get_recommended_items_by_id(1)),
        lambda: tuple(oso.get_recommended_items_by_id(1, method="weighted")),
        lambda: db.sql("SELECT ratings, (SELECT SUM(times) FROM oso_slope_one) FROM oso_model")[0],
    ]
    if db.kind != "sqlite":
        readers.append(lambda: tuple(db.sql("CALL oso_recommend_by_item(1, 20)")))
    oso.import_ratings([(user, item, 5 - item % 4) for user in range(20, 24) for item in range(9)])

    def keep_reading(read):
        seen = {read()}
        while not stop.wait(0.002):
            seen.add(read())
        return seen

    with ThreadPoolExecutor(len(readers)) as pool:
        reading, answers = [pool.submit(keep_reading, read) for read in readers], []
        try:
            for step in (oso.build, oso.rollback) * 2:
                step()
                answers.append([read() for read in readers])
        finally:
            stop.set()
    for seen, right in zip(reading, zip(*answers, strict=True), strict=True):
        assert len(set(right)) == 2
        assert seen.result() <= set(right)


def test_status_shows_a_dead_feed(db, monkeypatch):
    oso = db.built([*walks(20), event(1, 1, "view", time.time() + 900 * DAY)])
    newest = max(each["time"] for each in walks(20))
    assert oso.status().newest_data_at.timestamp() == int(newest)
    cli(f"--db {db.url} status --max-data-age 2d", code=1)
    oso.record(1, 2, "view")
    assert oso.status().data_age_seconds < 600
    cli(f"--db {db.url} status --max-data-age 2d")
    monkeypatch.setattr("openslopeone.status.LATEST_ROWS", 0)  # as if the search had failed
    assert oso.status().newest_data_at.timestamp() == int(newest)
    oso.refresh()
    assert oso.status().data_age_seconds < 600
