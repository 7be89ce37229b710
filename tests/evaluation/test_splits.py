"""What is held out, what each question may see, and which split is chosen."""

import csv

import polars as pl
import pytest

from openslopeone import InputError
from openslopeone.evaluation import splits
from openslopeone.evaluation.measure import checked_options, evaluate
from openslopeone.evaluation.splits import COLUMNS, actions, hold_out
from openslopeone.evaluation.trial import Trial
from openslopeone.values import MEANINGS, RATINGS, UNIT
from tests.evaluation.test_evaluation import by_name, figures, tastes
from tests.support.commands import cli


def asked(rows, split, values="ratings", test_size=0.5):
    """The trained items, and each question as its user, history, hidden items and answer."""
    rows = [(user, item, round(rating * UNIT), time) for user, item, rating, time in rows]
    frame = pl.DataFrame(rows, COLUMNS, orient="row")
    parts = hold_out(frame, MEANINGS[values], split, test_size, 0)
    trial = Trial.of(parts, split, checked_options({"values": values}))
    users, names = trial.users, trial.users.item_ids

    def spelled(matrix, row):
        return "".join(sorted(names.gather(matrix[[row]].indices)))

    return "".join(trial.trained.item_ids), sorted(
        (users.user_ids[row], spelled(users.by_user, row), spelled(trial.seen, row), names[item])
        for row, item in zip(trial.rows.tolist(), trial.items.tolist(), strict=True)
    )


def test_random_and_time_splits():
    frame = actions(tastes(), RATINGS)
    train, test, *_ = hold_out(frame, RATINGS, "time", 0.25, 0)
    assert train["time"].max() < test["time"].min()
    assert len(test) == pytest.approx(len(frame) / 4, abs=len(frame) / 50)  # one instant
    train, test, *_ = hold_out(frame, RATINGS, "random", 0.25, 0)
    assert pl.concat([train, test]).sort("user", "item").drop("time").equals(frame.drop("time"))
    assert len(test) == round(len(frame) / 4)
    assert not test.equals(hold_out(frame, RATINGS, "random", 0.25, 1).test)


def test_a_random_split_ignores_times():
    assert figures(evaluate(tastes(), split="random")) == figures(evaluate(tastes().drop("time")))


def test_by_time_an_action_sees_only_what_came_strictly_before_it():
    rows = [(1, "a", 5, None), (1, "b", 5, 1), (3, "a", 5, 2), (3, "b", 5, 3), (3, "c", 5, 4)]
    rows += [(1, "c", 5, 5), (1, "d", 5, 6), (1, "e", 5, 6), (2, "a", 5, 7), (2, "f", 5, 8)]
    assert asked(rows, "time") == (
        "abc",
        [(1, "ab", "ab", "c"), (1, "abc", "abc", "d"), (1, "abc", "abc", "e"), (2, "a", "a", "f")],
    )


def test_a_purchase_after_a_view_is_asked_for_and_a_second_purchase_is_not():
    rows = [(1, "a", 0.1, 1), (1, "b", 1, 2), (1, "b", 1, 3), (1, "a", 1, 4)]
    assert asked(rows, "time", "events") == ("ab", [(1, "ab", "b", "a")])


def test_the_last_action_is_asked_for_and_the_one_before_is_only_stored():
    rows = [(1, "d", 5, 1), (1, "c", 5, 2), (1, "b", 5, 3), (1, "a", 5, 4), (2, "e", 5, 9)]
    rows += [(3, "f", 5, None), (3, "g", 5, None)]
    assert asked(rows, "last") == ("cdefg", [(1, "bcd", "bcd", "a")])


@pytest.mark.parametrize("spelling", ["last", "last_action", "last-action"])
def test_spellings_of_the_last_action_split(spelling):
    result = evaluate(tastes(), split=spelling, values="events", methods=["popular"])
    assert (result.split, result.scored_lists, result.ranked_users) == ("last", 120, 120)
    assert result.train_ratings == len(tastes()) - 2 * 120


def test_the_sample_is_bounded_and_caps_heavy_users(monkeypatch):
    rows = [(1, f"item {n}", 5, n) for n in range(200)]
    assert len(asked(rows, "time")[1]) == splits.LIKES_PER_USER
    monkeypatch.setitem(splits.MOST_ACTIONS, "time", 70)
    assert evaluate(tastes(), methods=["popular"]).scored_lists == 70


def test_times_are_split_by_default_and_new_users_are_reported_apart():
    late = tastes(30).with_columns(pl.col("user") + 500, pl.col("time") + 100)
    result = evaluate(pl.concat([tastes(), late]), test_size=0.3)
    assert (result.split, result.new_users) == ("time", 30)
    assert result.returning_users == result.ranked_users - 30 > 50
    assert f"{result.returning_users} returning, and 30 new" in " ".join(result.notes)
    ours, trending = (by_name(result.methods)[name] for name in ("neighbors", "trending"))
    assert ours.new_ndcg > 1.5 * trending.new_ndcg
    low, high = sorted((ours.new_ndcg, ours.returning_ndcg))
    assert low < ours.ndcg < high


@pytest.mark.parametrize(
    ("time", "reason"),
    [
        (pl.lit(None, pl.Int64), "there are no times"),
        (pl.lit(7), "all the times are equal"),
        (pl.when(pl.col("user") < 5).then("time"), "rows have a time"),
        (pl.when(pl.col("user") < 2).then("time").otherwise(0), "have the same time"),
        (pl.col("user"), "follows an earlier one"),
    ],
)
def test_times_that_say_too_little_fall_back_on_random(time, reason):
    result = evaluate(tastes().with_columns(time=time), methods=["popular"])
    assert result.split == "random"
    assert reason in result.notes[0]


def test_a_time_split_with_nothing_to_predict_from_is_refused():
    with pytest.raises(InputError, match="follows an earlier action"):
        evaluate(tastes().with_columns(time="user"), split="time")


def test_the_command_says_what_it_scored(tmp_path):
    late = tastes(30).with_columns(pl.col("user") + 500, pl.col("time") + 100)
    frame = pl.concat([tastes(), late]).with_columns(pl.col("time") + 1_700_000_000)
    frame.with_columns(pl.col("rating") // UNIT).write_csv(tmp_path / "ratings.csv")
    line = "evaluate ratings.csv --test-size 0.3 --method popular"
    shown = cli(line).stdout
    assert all(words in shown for words in ("Split by time", "30 new", "nDCG by kind of user"))
    (row,) = csv.DictReader(cli(f"{line} --format csv").stdout.splitlines())
    assert (row["method"], row["split"], row["new_users"]) == ("popular", "time", "30")
