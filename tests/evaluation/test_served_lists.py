"""`evaluate` scores the very lists that SQL serves."""

import math
import random
from statistics import fmean

import numpy as np
import polars as pl
import pytest

from openslopeone.evaluation import measure, splits
from openslopeone.evaluation.methods import choose_methods
from openslopeone.model.constants import Scoring
from openslopeone.model.learn import list_model
from openslopeone.model.learn.hot import Votes
from openslopeone.model.ratings import log_of
from openslopeone.values import UNIT
from tests.support import reference
from tests.support.databases import ids
from tests.support.generated import DAY, SETS, START, news, orders

ROWS = reference.generated(3)
KINDS = {1: "view", 2: "view", 3: "cart", 4: "purchase", 5: "purchase"}


def timed(rows):
    """The rows with a time each, none the same."""
    times = random.Random(0).sample(range(START, START + 10**6), len(rows))
    return [(*row, time) for row, time in zip(rows, times, strict=True)]


def table(rows, values):
    frame = pl.DataFrame(rows, ["user", "item", "rating", "time"][: len(rows[0])], orient="row")
    if values != "events":
        return frame
    return frame.with_columns(event=pl.col("rating").replace_strict(KINDS)).drop("rating")


def ndcg(oso, method, user, liked):
    if method == "trending":
        listed = ids(oso.get_trending_items(7, user_id=user))
    else:
        listed = ids(oso.get_recommended_items_by_user(user, 7, method=method))
    gain = sum(1 / math.log2(at + 2) for at, item in enumerate(listed) if item in liked)
    return gain / sum(1 / math.log2(at + 2) for at in range(min(7, len(liked))))


@pytest.mark.parametrize(
    ("values", "has_times", "methods"),
    [
        ("ratings", False, 5),
        ("plays", False, 5),
        ("ratings", True, 6),
        ("plays", True, 6),
        ("events", True, 3),
    ],
)
def test_evaluate_scores_what_sql_serves(db, values, has_times, methods):
    test = [*ROWS[::5], (777, 3, 5), (1, 777, 5)]
    train = [row for row in ROWS if row not in test]
    if values == "ratings":
        train.append((2, 888, 999))  # a stray
    if values == "events":
        test += [(user, item, 5) for user, item, kind in train[::4] if kind < 4]
    source = table(timed(train) if has_times else train, values)
    oso = db.built(source, bipolar=values != "events", values=values, exclude_top=2)
    tables = {name: db.sql(f"SELECT * FROM {name}") for name in db.tables()}
    evaluation = oso.evaluate(test=table(test, values), k=7)
    assert {name: db.sql(f"SELECT * FROM {name}") for name in db.tables()} == tables

    relevant = reference.by_user(row for row in test if values != "ratings" or row[2] >= 4)
    assert (len(evaluation.methods), evaluation.strays) == (methods, values == "ratings")
    for result in evaluation.methods:
        gains = {user: ndcg(oso, result.method, user, liked) for user, liked in relevant.items()}
        assert result.ndcg == pytest.approx(fmean(gains.values()), abs=1e-12)
        assert result.new_ndcg == pytest.approx(gains.pop(777), abs=1e-12)
        assert result.returning_ndcg == pytest.approx(fmean(gains.values()), abs=1e-12)
        if values == "ratings" and result.method not in ("popular", "trending"):
            errors = [(oso.predict(u, i, result.method).rating - r) ** 2 for u, i, r in test]
            assert result.rmse == pytest.approx(math.sqrt(fmean(errors)), abs=1e-9)


@pytest.mark.parametrize("values", ["ratings", "plays", "events"])
def test_a_time_split_scores_what_a_site_would_have_served(sqlite_db, values, monkeypatch):
    """Build at the cut and halfway, and for each action: refresh, ask for a list, and store it."""
    monkeypatch.setattr(splits, "LIKES_PER_USER", 50)
    monkeypatch.setattr(list_model, "FEWEST_HELD_OUT", 1000)  # a fitted trend is only close
    again = [(user, item, 5) for user, item, _ in ROWS[::3] if values == "events"]
    rows = sorted(timed(ROWS + again), key=lambda row: row[3])
    rows += [(777, 1, 5, rows[-1][3] + 1), (777, 4, 5, rows[-1][3] + 2)]
    cut, least = len(rows) - 40, 1 if values == "plays" else 4
    oso = sqlite_db.built(table(rows[:cut], values), values=values)
    gains = {"neighbors": [], "trending": []}
    for at, (user, item, rating, _) in enumerate(rows[cut:], cut):
        earlier = [row for row in rows[:at] if row[0] == user]
        is_repeat = any(row[1] == item and row[2] >= least for row in earlier)
        if at == cut + 20:
            oso.build()
        if earlier and not is_repeat and rating >= least:
            oso.refresh()
            for method, found in gains.items():
                found.append(ndcg(oso, method, user, [item]))
        oso.import_ratings(table([rows[at]], values))

    for source in None, table(rows, values):
        evaluation = oso.evaluate(source, k=7, test_size=40.5 / len(rows), methods=list(gains))
        assert (evaluation.split, evaluation.new_users) == ("time", 1)
        assert evaluation.scored_lists == len(gains["neighbors"])
        for result in evaluation.methods:
            assert result.ndcg == pytest.approx(fmean(gains[result.method]), abs=1e-12)


def test_votes_counted_at_many_moments_are_close_to_a_refresh_at_each():
    rows = pl.DataFrame(news(60)).with_columns(rating=UNIT, user=pl.col("user").rank("dense") - 1)
    log, starts = log_of(rows, rows["item"].unique().sort()), START + DAY * np.array([55.2, 58.7])
    scoring = Scoring(ordered=1)
    votes = Votes(log, scoring, starts)
    for start in starts:
        refreshed = Votes(log.where(log.clock() < start), scoring).terms()
        assert votes.terms(start) == pytest.approx(refreshed, abs=0.2)
        assert (votes.terms(start)[:, 0] == refreshed[:, 0]).all()


def test_evaluate_learns_what_a_build_would_have(sqlite_db, monkeypatch):
    """From titles, guests, a charge and an unsold item too."""
    lines = [line | {"user": None} if line["basket"] % 5 == 0 else line for line in orders(1)]
    lines += [
        line | {"item": "postage"} for line in {each["basket"]: each for each in lines}.values()
    ]
    oso, trials = sqlite_db.open(), []
    oso.import_ratings(lines)
    oso.import_items(
        [*((item, f"plain {item}") for each in SETS for item in each), ("quill", "pen")]
    )
    monkeypatch.setattr(
        measure, "choose_methods", lambda trial: trials.append(trial) or choose_methods(trial)
    )
    oso.evaluate(methods=["neighbors"], split="time")
    [trial] = trials
    data = trial.replay.builds[0].data
    sqlite_db.sql(f"DELETE FROM oso_events WHERE happened_at > {data.histories.times.max()}")
    assert oso.build().charges == ("postage",)
    first, second, *weights = trial.model.lists.neighbors
    names = data.item_ids
    learned = zip(
        names.gather(first), names.gather(second), *(each.round(6) for each in weights), strict=True
    )
    columns = "item_id1, item_id2, last_weight, recent_weight, lasting_weight, related"
    stored = sorted(sqlite_db.sql(f"SELECT {columns} FROM oso_neighbors"))
    assert stored == [pytest.approx(row, abs=1e-6) for row in learned]
    assert "quill" in {row[0] for row in stored}
