"""Databases that an earlier release made open whole, and keep answering."""

import time

import pytest
import sqlalchemy as sa

from openslopeone import SchemaError
from tests.support.databases import as_rows, ids
from tests.support.faults import before
from tests.support.released import RECORDED, restore

KEPT = {
    "oso_user_ratings": "user_id, item_id, rating",
    "oso_items": "item_id, title, hidden",
    "oso_item_categories": "*",
    "oso_slope_one": "*",
    "oso_bipolar": "*",
    "oso_built_ratings": "*",
    "oso_settings": "scale_low, scale_high, pairs, bipolar, exclude_top, max_user_ratings",
}
INVISIBLE = (
    "SELECT column_name FROM information_schema.columns "
    "WHERE table_schema = DATABASE() AND extra LIKE '%INVISIBLE%'"
)
START = 1_700_000_000


def stored(db, but=()):
    return {
        table: sorted(db.sql(f"SELECT {columns} FROM {table}"))
        for table, columns in KEPT.items()
        if table not in but
    }


def close_to(rows):
    return [(item, pytest.approx(score, abs=1e-4), *rest) for item, score, *rest in rows]


def plain(listed):
    return [(found.item_id, found.score, found.source, found.title) for found in listed]


@pytest.mark.parametrize(("schema", "db", "site"), RECORDED, indirect=["db"])
def test_nothing_is_lost_and_the_old_model_answers_until_the_next_build(schema, db, site):
    recorded, oso = restore(db, site, schema), db.open()
    # What the release had summed from its log is now read from that log.
    summary = ["oso_user_ratings"] * (schema == "0002" and site in ("events", "plays", "orders"))
    kept = stored(db, summary)
    with pytest.raises(SchemaError, match=r"older.*migrate"):
        oso.get_recommended_items_by_user(1)
    oso.migrate()
    oso.migrate()
    assert stored(db, summary) == kept
    if schema == "0001" and site != "linked":
        assert {at for *_, at in db.history()} == {None}
    if db.kind != "sqlite":  # the tests' MySQL insists on a primary key
        assert db.sql(INVISIBLE) == [("oso_row",)] * (site == "adopted" and db.kind == "mysql")

    for user, rows in recorded["by_user"]:
        assert plain(oso.get_recommended_items_by_user(user)) == close_to(rows)
    for item, rows in recorded["by_item"]:
        assert plain(oso.get_recommended_items_by_id(item)) == close_to(rows)
    for user, rows in recorded.get("again", ()):
        assert ids(oso.get_items_to_buy_again(user)) == [item for item, *_ in rows]
    for user, item, rating in recorded["predicted"]:
        assert oso.predict(user, item).rating == pytest.approx(rating)
    user = recorded["by_user"][1][0]
    if db.kind != "sqlite":
        called = db.sql("CALL oso_recommend_by_user(:user, 20)", {"user": user})
        assert called == as_rows(oso.get_recommended_items_by_user(user))
    assert oso.status().learned_at is not None
    assert oso.refresh().users == ((schema, site) == ("0002", "stars"))  # one rated after the build
    has_times = site == "linked" or (schema == "0002" and site != "adopted")
    assert (oso.build().mix is not None) == has_times
    assert oso.get_recommended_items_by_user(user, fallback=False)


def test_rows_that_the_site_wrote_moved_or_deleted_keep_their_meaning(db):
    restore(db, "events", "0002")
    summary = "SELECT user_id, item_id, COALESCE(weight, 1), rated_at FROM oso_user_ratings"
    meant = [(*row, pytest.approx(at, abs=0.01)) for *row, at in sorted(db.sql(summary))]
    guests = db.sql("SELECT id, item_id, kind FROM oso_events WHERE user_id IS NULL")
    db.open().migrate()
    assert [row[:3] for row in db.history()] == [row[:3] for row in meant]
    # The one exception is a purchase that was written over a later return.
    assert [row[:2] for row in db.history() if row not in meant] == [(12, 6)]
    assert db.sql("SELECT id, item_id, kind FROM oso_events WHERE user_id IS NULL") == guests != []


def test_play_counts_stay_as_they_were_and_later_plays_add_to_them(db):
    restore(db, "plays", "0002")
    counts = sorted(db.sql("SELECT user_id, item_id, rating, rated_at FROM oso_user_ratings"))
    oso = db.open()
    oso.migrate()
    assert db.history() == counts
    for item in "1234":
        oso.record("u12", f"é{item} ", "play")
    assert [count for user, _, count, _ in db.history() if user == "u12"] == [4, 3, 1, 8]


def test_events_that_a_linked_table_replaced_count_again_only_without_it(db):
    restore(db, "orders", "0002")
    oso = db.open()
    oso.migrate()
    assert db.sql("SELECT * FROM oso_events") == []
    db.sql("DELETE FROM sales WHERE user_id = 1")
    assert oso.forget_user(1).events == 1
    db.open(table="oso_user_ratings").migrate()
    assert db.history() == [("ann", 5, 0.1, None)]
    assert "oso_set_aside_events" not in db.tables()


def test_an_upgrade_that_stopped_before_its_end_serves_nothing_wrong(db):
    recorded, oso = restore(db, "events", "0002"), db.open()

    def interrupt(_):
        raise KeyboardInterrupt

    for point in ("ALTER TABLE oso_user_ratings DROP COLUMN weight", "DELETE FROM oso_kinds"):
        with before(oso, point, interrupt), pytest.raises(KeyboardInterrupt):
            oso.migrate()
        with pytest.raises(SchemaError, match="Run `openslopeone migrate`"):
            oso.get_recommended_items_by_user(1)
    oso.migrate()
    for user, rows in recorded["by_user"]:
        assert plain(oso.get_recommended_items_by_user(user)) == close_to(rows)


@pytest.mark.parametrize("schema", ["0001", "0002"])
def test_an_adopted_table_has_the_originals_three_columns(server_db, schema):
    db, oso = server_db, server_db.open()
    restore(db, "adopted", schema)
    oso.migrate()
    for rating in (5, 1):
        db.sql(f"INSERT INTO oso_user_ratings VALUES (77, 2, {rating})")
    assert db.sql("SELECT * FROM oso_user_ratings WHERE user_id = 77") == [(77, 2, 5), (77, 2, 1)]
    assert db.history()[-1] == (77, 2, 1, None)
    saved = db.sql("SELECT user_id, item_id, kind, quantity, happened_at FROM oso_events")
    assert saved == [(12, 5, "rating", 4, START)] * (schema == "0002")


def test_an_adopted_table_keeps_the_times_that_the_site_made_visible(server_db):
    restore(server_db, "adopted", "0002")
    server_db.sql("ALTER TABLE oso_user_ratings MODIFY rated_at DOUBLE")
    server_db.open().migrate()
    assert server_db.history()[-1] == (12, 5, 4, START)


def test_a_row_with_no_time_given_is_from_the_present(db):
    restore(db, "stars", "0002")
    db.open().migrate()
    db.sql("INSERT INTO oso_user_ratings (user_id, item_id, rating) VALUES (77, 2, 5)")
    (_, _, _, waiting), (user, _, _, at) = db.history()[-2:]
    assert (user, at) == (77, pytest.approx(time.time(), abs=600))
    assert waiting > START + 365 * 86400  # on MySQL, the release had yet to give it one
    assert db.sql("SELECT * FROM oso_items WHERE item_id = 3") == [
        (3, None, 0, "3.jpg", 0, 1, *[None] * 4)
    ]


@pytest.mark.parametrize(
    ("schema", "site", "failing"),
    [
        ("0001", "stars", {"recommend_by_user": "slope"}),
        ("0002", "stars", dict.fromkeys(["recommend_by_user", "classic_by_user"], "awaits_time")),
        ("0002", "events", {"recommend_by_user": "weight"}),
        ("0002", "linked", {}),
        ("0002", "orders", {}),
    ],
)
def test_a_query_pasted_from_an_old_release_is_sound_or_fails(db, schema, site, failing):
    pasted, oso = restore(db, site, schema)["pasted"], db.open()
    oso.migrate()
    given = {"user_id": 1, "item_id": 1, "limit": 3}
    for _ in ("the converted model", "a new one"):
        for name, query in pasted.items():
            if name in failing:
                missing = rf"(Unknown|no such) column.*{failing[name]}"
                with pytest.raises(sa.exc.DBAPIError, match=missing):
                    db.sql(query, given)
            elif "classic" not in name or site in ("stars", "linked"):
                rows = [pytest.approx(row, abs=1e-12) for row in db.sql(oso.sql(name), given)]
                assert db.sql(query, given) == rows != []
        oso.build()


def test_on_sqlite_the_sites_indexes_triggers_and_views_survive(sqlite_db):
    db = sqlite_db
    restore(db)
    db.sql("CREATE INDEX mine ON oso_user_ratings (item_id)")
    db.sql("CREATE VIEW fives AS SELECT user_id FROM oso_user_ratings WHERE rating = 5")
    db.sql("CREATE TRIGGER told AFTER DELETE ON oso_user_ratings BEGIN DELETE FROM oso_items; END")
    fives = db.sql("SELECT * FROM fives")
    db.open().migrate()
    assert db.sql("SELECT * FROM fives") == fives
    assert len(db.sql("SELECT * FROM oso_items")) == 2
    assert len(db.sql("SELECT name FROM sqlite_master WHERE name IN ('mine', 'told')")) == 2


def test_a_column_of_the_sites_own_is_never_taken_over(db):
    restore(db)
    db.sql("ALTER TABLE oso_user_ratings ADD COLUMN rated_at VARCHAR(9) DEFAULT 'mine'")
    with pytest.raises(SchemaError, match=r"needs the name rated_at.*Rename your column"):
        db.open().migrate()
    assert db.sql("SELECT DISTINCT rated_at FROM oso_user_ratings") == [("mine",)]
