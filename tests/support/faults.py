"""Ways to stop the product at a chosen statement, from outside, and to see what it left."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
import sqlalchemy as sa

from openslopeone.database.dialects.base import LOCK_NAME
from openslopeone.schema.tables import MODEL
from tests.support import reference
from tests.support.servers import FOR_TESTS, LocalServer, NoServerError, connect, memory_folder

PATIENCE = 120  # seconds; only a test that is failing waits this long
RATINGS = reference.generated(1, users=12, items=8, density=0.6)
NO_SPACE = "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1114, MESSAGE_TEXT = 'The table is full'"
PRIVATE = pytest.StashKey[dict]()


def local_or_skip(kind, options=(), **keywords):
    try:
        return LocalServer(kind, options, memory_folder(), **keywords)
    except NoServerError as error:
        pytest.skip(str(error))


def private_server(config, kind):
    """A server that a test may kill or reconfigure, and must leave as it found it.

    Its system tablespace is capped, which matters once innodb_file_per_table is turned off.
    """
    started = config.stash.setdefault(PRIVATE, {})
    if kind not in started:
        options = [*FOR_TESTS[kind], "--innodb-data-file-path=ibdata1:12M:autoextend:max:24M"]
        if kind == "mariadb":  # which would keep its undo log in there too
            options += ["--innodb-undo-tablespaces=2", "--skip-ssl"]
        server = local_or_skip(kind, options)
        started[kind] = server.__enter__()
        config.add_cleanup(server.__exit__)
    return started[kind]


def site_engine(db, **options):
    """An engine as the site's own program would make it."""
    engine = sa.create_engine(db.url, **options)
    db.cleanup.callback(engine.dispose)
    return engine


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found


@contextmanager
def intercepted(oso, hook):
    """`hook(cursor, statement)` runs before each statement, and may return another to send."""

    def listener(_connection, cursor, statement, parameters, *_):
        other = hook(cursor, statement)
        return (other, ()) if other else (statement, parameters)

    engine = oso._store.database.engine
    sa.event.listen(engine, "before_cursor_execute", listener, retval=True)
    try:
        yield
    finally:
        sa.event.remove(engine, "before_cursor_execute", listener)


@contextmanager
def before(oso, pattern, action):
    """Run `action(cursor)` once, ahead of the first statement that starts with the pattern."""
    reached = threading.Lock()

    def hook(cursor, statement):
        if re.match(pattern, statement.lstrip()) and reached.acquire(blocking=False):
            return action(cursor)
        return None

    with intercepted(oso, hook):
        yield
    assert reached.locked(), f"no statement matched {pattern}"


@contextmanager
def in_background(work, *arguments):
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(work, *arguments)


@contextmanager
def holding(db, *statements):
    """Another client, which ran these statements and then went idle."""
    with connect(db.url) as connection:
        try:
            for statement in statements:
                connection.exec_driver_sql(statement).close()
            yield connection
        finally:
            connection.invalidate()  # with no goodbye, as the server may be gone


def blocked(db, pattern="%"):
    """The id of a connection whose statement is waiting for a table, once there is one."""
    sql = (
        "SELECT id FROM information_schema.processlist "
        "WHERE db = DATABASE() AND state LIKE 'Waiting for table%' AND info LIKE :pattern"
    )
    return wait_until(lambda: db.sql(sql, {"pattern": pattern}))[0][0]


def disconnect(db, thread):
    with suppress(sa.exc.OperationalError):  # it was closing already
        db.sql(f"KILL {thread}")
    listed = f"SELECT 1 FROM information_schema.processlist WHERE id = {thread}"
    wait_until(lambda: not db.sql(listed))


def wait_for_lock(db):
    """A server takes a moment to notice that the holder has gone."""
    if db.kind != "sqlite":
        wait_until(lambda: db.sql(f"SELECT IS_FREE_LOCK({LOCK_NAME})")[0][0])


def call_build(url, *statements):
    with connect(url) as connection:
        for statement in (*statements, "CALL oso_build()"):
            connection.exec_driver_sql(statement)


def model(db):
    """Every row of the model, less its dates."""
    columns = {t.name: ", ".join(c.name for c in t.c if not c.name.endswith("_at")) for t in MODEL}
    columns["oso_model"] = "ratings, users, items, pair_rows, mean, has_all_pairs, has_bipolar"
    return {name: sorted(db.sql(f"SELECT {each} FROM {name}")) for name, each in columns.items()}


def leftovers(db):
    return [name for name in db.tables() if "_tmp_" in name]


def recount(db):
    return reference.pairs(reference.by_user(db.ratings()))


def check_rebuilds_under_load(db, build, rounds=4):
    """Swap between two models while clients read, and allow them no answer but those two's.

    The writer's user has too many ratings to be counted, so it changes neither model.
    """
    oso, crawler, stop = db.open(max_user_ratings=10), 99, threading.Event()
    oso.migrate()
    oso.import_ratings((crawler, item, 3) for item in range(11))
    extra = [(user, item, 5 - item % 4) for user in range(20, 24) for item in range(user % 3, 10)]
    readers = [
        lambda: tuple(oso.get_recommended_items_by_user(1, method="weighted")),
        lambda: db.sql(
            "SELECT ratings, (SELECT SUM(times) FROM oso_slope_one), "
            "(SELECT SUM(times) FROM oso_item_stats) FROM oso_model"
        )[0],
    ]
    default_lists = [lambda: tuple(oso.get_recommended_items_by_user(1))]
    if db.kind != "sqlite":
        default_lists.append(lambda: tuple(db.sql("CALL oso_recommend_by_user(1, 20)")))
    readers += default_lists
    learned = set()  # a bare CALL learns nothing, so it leaves the default lists as they are

    def rebuild(turn):
        if turn % 2:
            db.sql("DELETE FROM oso_user_ratings WHERE user_id BETWEEN 20 AND 23")
        else:
            oso.import_ratings(extra)
        build()
        learned.update(db.sql("SELECT learned_at FROM oso_scoring"))
        return [read() for read in readers]

    def keep_reading(read):
        seen = {read()}
        while not stop.wait(0.002):
            seen.add(read())
        return seen

    def keep_writing():
        written = 0
        while not stop.wait(0.01):
            oso.rate(crawler, 100 + written, 4)
            written += 1
        return written

    with ThreadPoolExecutor(len(readers) + 1) as pool:
        answers = [rebuild(0)]
        reading = [pool.submit(keep_reading, read) for read in readers]
        writing = pool.submit(keep_writing)
        try:
            answers += [rebuild(turn) for turn in range(1, rounds + 1)]
        finally:
            stop.set()
    for read, seen, right in zip(readers, reading, zip(*answers, strict=True), strict=True):
        assert all(right)
        assert len(set(right)) == (1 if read in default_lists and len(learned) == 1 else 2)
        assert seen.result() <= set(right)
    assert sum(user == crawler for user, *_ in db.ratings()) == 11 + writing.result()
    assert not leftovers(db)
