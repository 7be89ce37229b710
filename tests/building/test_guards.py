"""Stray values, half-loaded ratings and runaway tables do not reach the published model."""

import random

import numpy as np
import pytest
import sqlalchemy as sa

from openslopeone import BuildError, inputs
from openslopeone.model.scale import Histogram, accepted_range, scale_in_use
from openslopeone.values import EVERY_RATING
from tests.support import reference
from tests.support.databases import B, parse
from tests.support.faults import call_build, model

ROWS = reference.generated(8)
INSERT = "INSERT INTO oso_user_ratings (user_id, item_id, rating) VALUES "


def histogram(counts):
    return Histogram(np.array(sorted(counts), float), np.array([counts[v] for v in sorted(counts)]))


def answers(oso):
    asked = [(user, method) for user in range(0, 60, 9) for method in ("neighbors", "weighted")]
    return [
        (oso.get_recommended_items_by_user(user, method=method), oso.predict(user, 1, method))
        for user, method in asked
    ]


def test_stray_values_change_nobody_elses_answers_and_are_named(db_and_builder, caplog):
    db, builder = db_and_builder
    oso = db.built(ROWS, builder)
    clean, pairs = answers(oso), db.pairs()
    for item, wild in enumerate((1000, 1_700_000_000, -999, 10)):
        oso.rate(9999, item, wild)
    assert oso.refresh().users == 0
    report = oso.build(builder)
    assert (report.strays, report.stray_values) == (4, (1_700_000_000, 1000, -999, 10))
    assert "4 stray ratings, such as 1700000000, 1000, -999, 10" in caplog.text
    assert (answers(oso), db.pairs()) == (clean, pairs)
    assert 1 <= oso.predict(9999, 7).rating <= 5
    if db.kind != "sqlite":
        db.sql("CALL oso_build()")
        assert (answers(oso), db.pairs()) == (clean, pairs)


def test_strays_do_not_count_toward_the_limit_of_a_users_ratings(db_and_builder):
    db, builder = db_and_builder
    rows = [*ROWS, *((9999, item, 1000 if item < 2 else 3) for item in range(101))]
    oso = db.open(max_user_ratings=100)
    oso.import_ratings(rows)
    report = oso.build(builder)
    assert (report.strays, report.heavy_users, report.ratings) == (2, 0, len(rows) - 2)
    assert oso.refresh().users == 0


def test_a_declared_scale_decides_what_is_stray(db):
    oso = db.built(B, scale=(1, 5))
    db.sql(f"{INSERT} (3, 20, 6)")
    assert oso.build().stray_values == (6,)
    assert db.pairs() == reference.recount(parse(B))
    db.open(scale=(1, 6)).build()
    assert db.pairs() == reference.recount([*parse(B), (3, 20, 6)])


@pytest.mark.parametrize(
    ("counts", "scale"),
    [
        ({4: 500, 5: 500}, (1, 5)),
        ({1: 2, 4: 500, 5: 500}, (1, 5)),
        ({-1: 1, 1: 999}, (-1, 1)),
        ({0: 30, 1: 970}, (0, 1)),
        ({0.6: 50, 0.9: 50}, (0, 0.9)),
        ({1: 200, 3: 300, 5: 500, 8: 1}, (1, 5)),
        ({1: 97_000, 3: 2000, 10: 1000}, (1, 10)),
        ({round(1.3**power): 1000 // power for power in range(1, 40)}, None),
        ({5: 100}, None),
    ],
)
def test_rare_but_real_values_are_kept(counts, scale):
    least, most = accepted_range(histogram(counts), None)
    assert least <= min(counts) <= max(counts) <= most
    if scale or len(counts) == 1:
        assert scale_in_use(histogram(counts), None) == scale


def test_the_procedure_finds_the_same_strays_as_python(server_db):
    oso, chance, with_strays = server_db.open(), random.Random(2), 0
    oso.migrate()
    for size in (30, 60, 60, 200, 200, 200):
        usual = chance.choice([(1, 2, 3, 4, 5), (4, 5), (-1, 1), (0, 0.5, 1)])
        odd = chance.sample([-500, -7, -3.5, 7.5, 11, 40, 10**9], 3)
        given = [chance.choice(odd if chance.random() < 0.02 else usual) for _ in range(size)]
        server_db.sql("DELETE FROM oso_user_ratings")
        server_db.sql(INSERT + ", ".join(str((at // 4, at % 4, r)) for at, r in enumerate(given)))
        call_build(server_db.url, "SET @oso_force = TRUE")
        accepted = accepted_range(histogram({r: given.count(r) for r in given}), None)
        assert server_db.sql("SELECT least_accepted, most_accepted FROM oso_model") == [accepted]
        assert (accepted == EVERY_RATING) == (size == 30)
        with_strays += oso.status().ratings < size
    assert with_strays >= 2


@pytest.fixture(params=["python", "call"])
def build(request, server_db):
    """A function that builds, and the error with which it refuses."""
    if request.param == "call":
        return lambda: call_build(server_db.url), sa.exc.DBAPIError
    return lambda: server_db.open().build(), BuildError


@pytest.mark.parametrize("lost", ["item_id >= 20", "user_id >= 36"])
def test_half_loaded_ratings_are_refused(server_db, build, lost):
    server_db.built(ROWS)
    kept = model(server_db)
    server_db.sql(f"DELETE FROM oso_user_ratings WHERE {lost}")
    assert len(server_db.ratings()) > len(ROWS) / 2
    with pytest.raises(build[1], match=r"--force|SET @oso_force"):
        build[0]()
    with pytest.raises(BuildError, match="--force"):
        server_db.open().refresh()
    assert model(server_db) == kept


def test_losses_add_up_until_they_are_old_or_accepted(server_db, build):
    oso, (rebuild, refusal) = server_db.built(ROWS), build
    server_db.sql("DELETE FROM oso_user_ratings WHERE user_id >= 50")
    rebuild()
    server_db.sql("DELETE FROM oso_user_ratings WHERE user_id >= 41")
    with pytest.raises(refusal, match=r"--force|SET @oso_force"):
        rebuild()
    server_db.sql("UPDATE oso_model SET built_at = built_at - 30 * 86400")
    rebuild()
    server_db.sql("DELETE FROM oso_user_ratings WHERE user_id >= 15")
    oso.build(force=True)
    rebuild()
    assert oso.status().users == 15


def test_an_automatic_choice_of_every_pair_stops_when_it_outgrows_its_limit(db, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_AUTOMATIC_PAIRS", 100)
    oso = db.built(B)
    assert oso.build().pairs == "all"
    oso.import_ratings(ROWS)
    for work in (oso.build, oso.refresh):
        with pytest.raises(BuildError, match=r"pairs=strongest.* or with pairs=all"):
            work()
    if db.kind != "sqlite":
        with pytest.raises(sa.exc.DBAPIError, match="pairs=strongest, or with pairs=all"):
            db.sql("CALL oso_build()")
    assert oso.status().rows == 6
    oso.build(pairs="all")
    assert db.open().build().rows > 100


def test_events_get_no_table_of_zeros_unless_it_is_asked_for(sqlite_db):
    oso = sqlite_db.open(values="events")
    oso.import_ratings([row[:2] for row in ROWS])
    assert oso.build().pairs == "strongest"
    assert oso.build(pairs="all").pairs == oso.build().pairs == "all"


def test_only_our_own_shadow_tables_are_dropped(db):
    oso = db.built(B)
    for name in ("oso_tmp_backup", "oso_tmp_0123abcd_slope_one", "oso_tmp_called_off"):
        db.sql(f"CREATE TABLE {name} (id INT PRIMARY KEY)")
    oso.build() if db.kind == "sqlite" else db.sql("CALL oso_build()")
    assert [t for t in db.tables() if "_tmp_" in t] == ["oso_tmp_backup", "oso_tmp_called_off"]
    oso.build()
    assert [t for t in db.tables() if "_tmp_" in t] == ["oso_tmp_backup", "oso_tmp_called_off"]
