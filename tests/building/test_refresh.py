"""However the ratings change, a refresh ends where a recount would."""

from collections import Counter
from decimal import Decimal

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    precondition,
    rule,
    run_state_machine_as_test,
)

from openslopeone import BuildError
from tests.support import reference

USERS, ITEMS = st.integers(0, 3), st.sampled_from(["a", "A", "a ", "b", "é"])
VALUES = st.sampled_from([Decimal(text) for text in ("1", "2", "3.5", "5", "0.0001", "4.3333")])
COLUMNS = "user_id, item_id, rating"
WHERE = "WHERE user_id = :user AND item_id = :item"


@pytest.mark.parametrize("values", ["ratings", "plays"])
def test_any_history_of_changes_equals_a_recount(db, values):
    oso = db.open(values=values, item_ids="text", bipolar=True, max_user_ratings=4)
    oso.migrate()

    class Site(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            db.sql("DELETE FROM oso_user_ratings")
            db.sql("DELETE FROM oso_forgotten")
            self.current = {(user, item): 2 + user for user in (0, 1) for item in "aAbé"}
            oso.import_ratings((*key, value) for key, value in self.current.items())
            self.build()

        def check(self):
            users = reference.by_user((*key, value) for key, value in self.summed.items())
            users = {user: rated for user, rated in users.items() if len(rated) <= 4}
            users = reference.as_shares(users) if values == "plays" else users
            assert db.pairs() == reference.pairs(users)
            assert db.bipolar() == reference.bipolar(users)
            status = oso.status()
            assert status.rows == len(db.pairs())
            assert (status.users, status.ratings) == (len(users), sum(map(len, users.values())))

        @rule(user=USERS, item=ITEMS, value=VALUES)
        def rate(self, user, item, value):
            oso.rate(user, item, value)
            self.current[user, item] = value

        @rule(user=USERS, item=ITEMS)
        def unrate(self, user, item):
            oso.unrate(user, item)
            self.current.pop((user, item), None)

        @rule(user=USERS, item=ITEMS, value=st.none() | VALUES)
        def write_in_sql(self, user, item, value):
            row = {"user": user, "item": item, "value": str(value)}
            if value is None:
                db.sql(f"DELETE FROM oso_user_ratings {WHERE}", row)
                self.current.pop((user, item), None)
                return
            if (user, item) in self.current:
                db.sql(f"UPDATE oso_user_ratings SET rating = :value {WHERE}", row)
            else:
                db.sql(
                    f"INSERT INTO oso_user_ratings ({COLUMNS}) VALUES (:user, :item, :value)", row
                )
            self.current[user, item] = value

        @rule(user=USERS)
        def forget(self, user):
            oso.forget_user(user)
            self.current = {key: value for key, value in self.current.items() if key[0] != user}
            self.summed = {key: value for key, value in self.summed.items() if key[0] != user}
            self.check()

        @rule()
        def refresh(self):
            oso.refresh()
            self.summed = dict(self.current)
            self.check()
            counted = Counter(user for user, _ in self.current)
            assert oso.status().items == len({i for u, i in self.current if counted[u] <= 4})
            assert oso.refresh().users == 0

        @rule()
        def build(self):
            oso.build(force=True)
            self.summed = dict(self.current)
            self.check()

        @precondition(lambda _: db.kind != "sqlite")
        @rule()
        def call(self):
            db.sql("SET @oso_force = TRUE")
            db.sql("CALL oso_build()")
            self.summed = dict(self.current)
            self.check()

        def teardown(self):
            self.refresh()

    run_state_machine_as_test(Site, settings=settings(max_examples=3, stateful_step_count=20))


def test_with_the_strongest_pairs_it_updates_those_alone(db):
    rows = reference.generated(4, users=50, items=170, density=0.12)
    oso = db.built(rows, pairs="strongest")
    kept = db.pairs().keys()
    added = [(user, item, 2.5) for user in (1, 99) for item in range(100, 180, 3)]
    oso.import_ratings(added)
    oso.forget_user(2)
    oso.refresh()
    recount = reference.pairs(reference.by_user(row for row in rows + added if row[0] != 2))
    assert db.pairs() == {pair: sums for pair, sums in recount.items() if pair in kept} != recount


def test_it_keeps_the_sums_when_the_ratings_vanish(db):
    oso = db.built(reference.generated(5))
    before = db.pairs()
    db.sql("DELETE FROM oso_user_ratings WHERE user_id > 3")
    with pytest.raises(BuildError, match="--force"):
        oso.refresh()
    assert db.pairs() == before


def test_ratings_that_are_packed_in_another_order_have_not_changed(db):
    oso = db.built("1: 10=4 20=5 30=1; 2: 10=3 20=2")
    for packed, users in (
        ("30,1.0000,10,4.0000,20,5.0000", 0),
        ("10,4.0000,20,1.0000,30,5.0000", 1),
    ):
        packed = packed.replace(".0000", ".0") if db.kind == "sqlite" else packed
        db.sql(
            "UPDATE oso_built_ratings SET ratings = :packed WHERE user_id = 1", {"packed": packed}
        )
        assert oso.refresh().users == users
