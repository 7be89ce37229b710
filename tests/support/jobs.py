"""The long jobs, each with what must still hold after a fault has stopped it."""

from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from openslopeone import NotBuiltError, SchemaError
from openslopeone.schema.tables import MODEL, of_parts
from tests.support import reference
from tests.support.faults import (
    RATINGS,
    blocked,
    call_build,
    holding,
    leftovers,
    model,
    recount,
    wait_for_lock,
)
from tests.support.released import restore
from tests.support.servers import SERVERS

SWAP = r"RENAME TABLE|ALTER TABLE oso_tmp_\w+_slope_one RENAME"  # on SQLite, half way through it
NEW_ROWS = [(user, item, 1 + (user + item) % 5) for user in range(8, 16) for item in range(4)]


class Job:
    """`act` is the work. What `state` returns may be as before it or as after it, and no other."""

    kinds = ("sqlite", *SERVERS)
    settings = {}  # noqa: RUF012

    def __init__(self, db):
        self.db, self.oso = db, db.open(**self.settings)

    def prepare(self):
        """Give the job something to do."""
        if not self.db.tables():
            self.db.built(RATINGS).build()  # twice, so that there is a previous model
        self.db.sql("DELETE FROM oso_user_ratings WHERE user_id >= 12")
        self.db.sql("UPDATE oso_user_ratings SET rating = 6 - rating WHERE item_id = 1")

    def state(self):
        assert self.oso.get_recommended_items_by_id(1)
        assert all(run.outcome != "running" for run in self.oso.status().runs)
        return self.db.ratings(), model(self.db)

    def check(self):
        assert self.db.pairs() == recount(self.db)

    def empty(self):
        for table in self.db.tables():
            self.db.sql(f"DROP TABLE {table}")
        if self.db.kind != "sqlite":
            for _, procedure, *_ in self.db.sql("SHOW PROCEDURE STATUS WHERE db = DATABASE()"):
                self.db.sql(f"DROP PROCEDURE {procedure}")

    def begin(self):
        self.prepare()
        self.seen = [self.state()]

    def look(self):
        wait_for_lock(self.db)
        self.seen.append(self.state())

    def finish(self):
        self.act(self.oso)
        self.check()
        assert not leftovers(self.db)
        allowed = self.allowed(self.seen[0], self.state())
        assert [state in allowed for state in self.seen] == [True] * len(self.seen)

    def allowed(self, first, last):
        return first, last


class Build(Job):
    points = (
        r"CREATE TABLE oso_tmp_\w+_item_stats",
        r"INSERT INTO oso_tmp_\w+_built_ratings",
        r"INSERT INTO oso_tmp_\w+_slope_one",
        SWAP,
        r"DROP TABLE oso_tmp_\w+_previous_slope_one_old",
    )

    @staticmethod
    def act(oso):
        oso.build()


class BuildByProcedure(Job):
    kinds = SERVERS
    points = (
        "CALL oso_copy_ratings",
        "INSERT INTO oso_tmp_call_neighbors",
        "CALL oso_sum_pairs",
        SWAP,
        "DROP TABLE oso_tmp_call_previous_slope_one_old",
    )

    @staticmethod
    def act(oso):
        oso.build("procedure")


class BareCall(Job):
    """No client sees the statements inside a CALL, so a lock held elsewhere stops it at each."""

    kinds = SERVERS
    points = (
        ("oso_builds READ", "UPDATE oso_builds%"),
        ("oso_user_ratings WRITE", "%INSERT %INTO oso_tmp_call_ratings%"),
        ("oso_item_stats WRITE", "INSERT INTO oso_tmp_call_item_stats%"),
        ("oso_slope_one READ", "RENAME TABLE%"),
        ("oso_settings READ", "UPDATE oso_settings%"),
    )

    def act(self, _):
        call_build(self.db.url)

    @contextmanager
    def barred(self, point):
        with holding(self.db, f"LOCK TABLES {point[0]}"):
            yield lambda: blocked(self.db, point[1])


class Refresh(Job):
    points = (
        "INSERT INTO oso_slope_one",
        "INSERT INTO oso_built_ratings",
        "COMMIT",
        "UPDATE oso_builds SET finished_at",
    )

    @staticmethod
    def act(oso):
        oso.refresh()

    def allowed(self, first, last):
        """One transaction updates the pair sums, and a second the default method's tables."""
        learned = {table.name: first[1][table.name] for table in of_parts("learned")}
        return first, (last[0], last[1] | learned), last


class Rollback(Job):
    def prepare(self):
        super().prepare()
        self.oso.build()
        self.kept = model(self.db)
        super().prepare()
        self.oso.build()

    @staticmethod
    def act(oso):
        with suppress(NotBuiltError):  # the first call got that far
            oso.rollback()

    def check(self):
        assert model(self.db) == self.kept != self.seen[0][1]


class Import(Job):
    points = ("INSERT INTO oso_user_ratings", "COMMIT", "UPDATE oso_settings")

    @staticmethod
    def act(oso):
        oso.import_ratings(NEW_ROWS, scale=(0, 100))

    def prepare(self):
        super().prepare()
        self.db.sql("UPDATE oso_settings SET scale_low = NULL, scale_high = NULL")

    def check(self):
        assert set(NEW_ROWS) < set(self.db.ratings())


class Migrate(Job):
    """From an empty database."""

    points = (
        "CREATE TABLE IF NOT EXISTS oso_slope_one",
        "INSERT INTO oso_version",
        "UPDATE oso_settings SET layout",
    )
    prepare = Job.empty

    @staticmethod
    def act(oso):
        oso.migrate()

    def state(self):
        return self.db.ratings() if "oso_user_ratings" in self.db.tables() else []

    def check(self):
        assert {table.name for table in MODEL} < set(self.db.tables())
        assert self.db.sql("SELECT COUNT(*) FROM oso_settings") == [(1,)]
        assert self.oso.status().built_at is None


class Retype(Migrate):
    """Integer ids become text, which rewrites the ratings table and discards the model."""

    settings = {"item_ids": "text"}  # noqa: RUF012
    points = (
        SWAP,
        r"DROP TABLE oso_tmp_\w+_slope_one_old",
        "ALTER TABLE (_alembic_tmp_)?oso_user_ratings",  # SQLite has dropped the old one by then
        "UPDATE oso_settings SET layout",
    )

    def prepare(self):
        self.empty()
        self.db.open().import_ratings(RATINGS)

    def state(self):
        return sorted((user, int(item), rating) for user, item, rating in self.db.ratings())

    def check(self):
        assert self.state() == RATINGS
        self.oso.rate(1, "some text", 3)
        self.oso.unrate(1, "some text")


class Adopt(Migrate):
    """The original's tables: MyISAM, with no key, and with a rating given twice."""

    kinds = SERVERS
    points = (
        "CREATE TABLE IF NOT EXISTS oso_model",
        "ALTER TABLE oso_user_ratings",
        "UPDATE oso_settings SET pairs = 'all'",
        "UPDATE oso_settings SET layout",
        r"(?s).*CREATE PROCEDURE oso_build",
    )
    rows = (*RATINGS, (*RATINGS[0][:2], 0.5))

    def prepare(self):
        self.empty()
        self.db.keyless(
            "CREATE TABLE oso_user_ratings (user_id INT NOT NULL, item_id INT NOT NULL, "
            "rating DECIMAL(14,4) NOT NULL, KEY (item_id), KEY (user_id, item_id)) ENGINE = MyISAM"
        )
        self.db.keyless(
            "CREATE TABLE oso_slope_one (item_id1 INT NOT NULL, item_id2 INT NOT NULL, "
            "times INT NOT NULL, rating DECIMAL(14,4) NOT NULL) ENGINE = MyISAM"
        )
        self.db.sql(f"INSERT INTO oso_user_ratings VALUES {', '.join(map(str, self.rows))}")
        self.db.sql("INSERT INTO oso_slope_one VALUES (1, 2, 3, 4)")
        self.db.sql("FLUSH TABLES oso_user_ratings, oso_slope_one")  # or a crash marks them

    def state(self):
        return self.db.ratings(), self.db.pairs()

    def finish(self):
        super().finish()
        assert self.state() == self.seen[0]
        call_build(self.db.url)
        assert self.db.pairs() == reference.pairs(reference.by_user(self.rows))


class Upgrade(Migrate):
    """From schema 0001. The queries pasted from that release, bar one, go on answering."""

    def prepare(self):
        self.empty()
        self.pasted = restore(self.db)["pasted"]
        del self.pasted["recommend_by_user"]  # the changelog says to paste it again

    def state(self):
        asked = {"user_id": 1, "item_id": 1, "limit": 5}
        lists = [self.db.sql(query, asked) for query in self.pasted.values()]
        assert all(lists)
        return self.db.ratings(), self.db.pairs(), lists

    def check(self):
        assert self.state() == self.seen[0]
        assert self.oso.get_recommended_items_by_user(1)


class UpgradeEvents(Migrate):
    """From schema 0002, whose summary of the log is converted. That must happen exactly once."""

    site = "events"

    def prepare(self):
        self.empty()
        self.recorded = restore(self.db, self.site, "0002")

    def state(self):
        """Until the end there is no history to compare, but no list either."""
        with suppress(SchemaError):
            self.check()

    def check(self):
        for user, rows in self.recorded["by_user"]:
            listed = self.oso.get_recommended_items_by_user(user)
            assert [(r.item_id, r.score) for r in listed] == [
                (i, pytest.approx(s)) for i, s, *_ in rows
            ]


class UpgradePlays(UpgradeEvents):
    site = "plays"


class UpgradeLinked(UpgradeEvents):
    site = "orders"


class CorrectOrders(Job):
    """A later export changes one order line, takes one back and adds one."""

    header = ("order_id", "user", "item", "quantity", "time", "status")

    def prepare(self):
        self.empty()
        lines = [(order, 1, order, 1, 1_700_000_000, "paid") for order in (1, 2)]
        self.oso.import_ratings([self.header, *lines])
        self.oso.record(None, 9, "view", visitor="c-41")
        self.oso.sign_in("c-40", 1)
        self.oso.dismiss(1, 5)

    def act(self, oso):
        lines = [(1, 2, 1, 3, "paid"), (2, 1, 2, 1, "refunded"), (3, 1, 3, 1, "paid")]
        oso.import_ratings([self.header, *((*row[:4], 1_700_000_000, row[4]) for row in lines)])

    def state(self):
        selects = (
            "user_id, item_id, quantity FROM oso_events ORDER BY item_id",
            "DISTINCT visitor, user_id FROM oso_sign_ins ORDER BY visitor",
            "* FROM oso_dismissals",
            "COUNT(*) FROM oso_forgotten",
        )
        return [self.db.sql(f"SELECT {select}") for select in selects]

    def check(self):
        assert self.state()[0] == [(2, 1, 3), (1, 3, 1), (None, 9, 1)]


class RecordWithAnId(CorrectOrders):
    def act(self, oso):
        oso.record(1, 5, event_id="line-5")

    def check(self):
        assert self.state()[0] == [(1, 1, 1), (1, 2, 1), (1, 5, 1), (None, 9, 1)]


class SetPair(CorrectOrders):
    def act(self, oso):
        oso.set_pair(1, 2, "pin")

    def state(self):
        return self.db.sql("SELECT item_id1, item_id2, rule FROM oso_pair_rules")

    def check(self):
        assert self.state() == [(1, 2, "pin")]


class SignIn(CorrectOrders):
    def act(self, oso):
        oso.sign_in("c-41", 2)

    def check(self):
        assert (self.state()[0][-1], self.state()[1]) == ((2, 9, 1), [("c-40", 1), ("c-41", 2)])


class ForgetEvents(CorrectOrders):
    def act(self, oso):
        oso.forget_user(1)

    def check(self):
        assert self.state() == [[(None, 9, 1)], [], [], [(2,)]]


class ExportToTable(Job):
    def prepare(self):
        if not self.db.tables():
            self.db.built(RATINGS)
        self.act(self.oso, limit=1)

    @staticmethod
    def act(oso, limit=3):
        oso.export(table="oso_lists", limit=limit)

    def exported(self):
        return sorted(self.db.sql("SELECT * FROM oso_lists"))

    def state(self):
        return super().state(), self.exported()

    def check(self):
        assert len(self.exported()) > len(self.seen[0][1]) > 0


class ExportToFile(ExportToTable):
    @staticmethod
    def act(oso, limit=3):
        oso.export("lists.csv", limit=limit)

    def exported(self):
        assert [path.name for path in Path().iterdir()] == ["lists.csv"]
        return Path("lists.csv").read_text().splitlines()


class Forget(Job):
    user = 1

    def prepare(self):
        if self.db.tables():
            self.db.sql("DELETE FROM oso_forgotten")
        self.oso.import_ratings(RATINGS)
        self.oso.build()
        ExportToTable.act(self.oso)

    def act(self, oso):
        oso.forget_user(self.user)

    def allowed(self, first, last):
        """The ratings go first, and then their share of the model."""
        return first, (last[0], first[1]), last

    def check(self):
        super().check()
        assert self.db.ratings() == [row for row in RATINGS if row[0] != self.user]
        assert not self.db.sql(f"SELECT 1 FROM oso_built_ratings WHERE user_id = {self.user}")
