"""Each kind of list beside the best plain list for its job."""

import random

import numpy as np
import pytest
from scipy.sparse import csr_array

from openslopeone import OpenSlopeOne
from openslopeone.evaluation.presenting import judge
from openslopeone.evaluation.replay import Task
from openslopeone.model.lists import Batch
from tests.support.commands import cli
from tests.support.databases import ids
from tests.support.generated import DAY, START, event, journeys, news, orders


def verdict(ours, plain, people):
    """Of lists of one item, where item 1 is the wanted one."""
    rows, wanted = np.arange(len(ours)), csr_array(np.tile([0, 1], (len(ours), 1)))
    ways = {"neighbors": ours, "trending": [0] * len(ours), "popular": plain}
    answers = {way: [Batch(rows, np.array(items), None, None)] for way, items in ways.items()}
    return judge("home", Task(rows, np.array(people), wanted, {}), answers, 10)


def test_a_verdict_names_the_winner_unless_the_gap_could_be_chance():
    often, seldom = [1] * 30 + [0] * 10, [0] * 30 + [1] * 10
    assert verdict(often, seldom, range(40)).verdict == (
        'Home lists beat the best plain list, "most chosen ever": nDCG@10 is 0.7500 against '
        "0.2500, on 40 lists."
    )
    assert verdict(seldom, often, range(40)).wins is False
    assert verdict([1] * 22 + [0] * 18, [0] * 22 + [1] * 18, range(40)).wins is None
    assert verdict(often, seldom, [0] * 30 + list(range(1, 11))).wins is None  # one person's doing


def test_the_replay_refreshes_and_a_build_prints_the_same(sqlite_db):
    oso = sqlite_db.open()
    oso.import_ratings(news(60, readers=150))
    printed, result = oso.build().mix.ndcg, oso.evaluate()
    home, item = result.lists
    assert (home.kind, item.kind) == ("home", "item")
    assert home.ndcg > 0.5  # the held-out articles are newer than the first build
    assert home.ndcg == pytest.approx(printed, rel=0.05)
    assert home.plain in ("trending", "most chosen in 3 hours")


def test_a_shop_has_four_verdicts():
    result = OpenSlopeOne().evaluate(orders(0), k=3, test_size=0.3)
    lists = {each.kind: each for each in result.lists}
    assert list(lists) == ["home", "item", "cart", "again"]
    assert lists["cart"].plain == "most bought with them"
    assert lists["again"].plain == "bought most often"
    assert "A like is a first purchase." in " ".join(result.notes)


def test_the_buy_again_list_is_the_one_that_is_served(sqlite_db):
    lines, end = orders(0), START + 199.5 * DAY
    oso = sqlite_db.built(lines)
    again = ids(oso.get_items_to_buy_again(7, 10))
    last = [
        event(7, item, "purchase", end + 1, basket=999, quantity=1) for item in ("new", again[2])
    ]
    result = oso.evaluate(lines + last, test_size=2.5 / (len(lines) + 2), split="time")
    assert {each.kind: each.ndcg for each in result.lists}["again"] == pytest.approx(1 / 2)


def test_a_shop_is_judged_by_purchases_and_against_what_was_viewed(sqlite_db):
    chance, log = random.Random(0), []
    for visit in range(900):
        looks, at = chance.sample(range(300), 4), START + visit * 3600
        log += [event(visit % 300, item, "view", at + n) for n, item in enumerate(looks)]
        log.append(event(visit % 300, looks[chance.choice([3, 3, 2])], "purchase", at + 9))
    oso = sqlite_db.open()
    oso.import_ratings(log)
    printed, home = oso.build().mix.ndcg, oso.evaluate().lists[0]
    assert (home.plain, home.scored) == ("viewed lately", pytest.approx(225, abs=5))
    assert 0.7 < home.ndcg == pytest.approx(printed, rel=0.05)


@pytest.mark.parametrize(("purchases", "lists_viewed"), [(1, False), (20, True)])
def test_a_few_purchases_do_not_stop_a_build_from_learning_what_is_hot(
    sqlite_db, purchases, lists_viewed
):
    oso = sqlite_db.open()
    oso.import_ratings([*news(60), *(event(n, 0, "purchase", START) for n in range(purchases))])
    assert oso.build().mix.ndcg > 0.5
    assert oso.evaluate().lists[0].ndcg > 0.4
    oso.record(500, 179, "view")
    assert (179 in ids(oso.get_recommended_items_by_user(500))) == lists_viewed


def test_visitors_are_scored_as_users_are():
    rows = [event(user, item, "view", at) for user, item, _, at in journeys(0) if at]
    guests = [row | {"user": None, "visitor": f"{row['user']:03}"} for row in rows]
    by_user, by_visitor = (OpenSlopeOne().evaluate(each).lists[0] for each in (rows, guests))
    assert (by_visitor.scored, by_visitor.ndcg) == (by_user.scored, pytest.approx(by_user.ndcg))


def test_the_command_opens_with_the_verdicts(tmp_path):
    lines = (",".join(map(str, row)) for row in journeys(0, users=600) if row[3])
    (tmp_path / "ratings.csv").write_text("user,item,rating,time\n" + "\n".join(lines))
    assert cli("evaluate ratings.csv").stdout.startswith("Home lists beat the best plain list")
