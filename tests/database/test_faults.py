"""Whatever stops a build, a refresh, an import or a migration, nothing is lost.

Each job names a point in each of its phases. A fault strikes at every point in turn, so each run
starts from the wreck of the one before, and a last run must then succeed and clean up.
"""

import multiprocessing
import os
import re
import resource
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext

import pytest
import sqlalchemy as sa

from openslopeone import DatabaseError, DatabaseUnavailableError, OpenSlopeOne
from tests.support.databases import new_database
from tests.support.faults import (
    NO_SPACE,
    PATIENCE,
    RATINGS,
    before,
    call_build,
    disconnect,
    in_background,
    intercepted,
    leftovers,
    model,
    recount,
)
from tests.support.jobs import (
    SWAP,
    Adopt,
    BareCall,
    Build,
    BuildByProcedure,
    Import,
    Migrate,
    Refresh,
    Retype,
)

# Children come from a process that has the libraries loaded, but has put none to work.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__, "tests.support.preloaded"])


JOBS = (Build, BuildByProcedure, BareCall, Refresh, Import, Migrate, Retype, Adopt)


def in_child(target, *arguments):
    child = PROCESSES.Process(target=target, args=arguments, daemon=True)
    child.start()
    return child


def ended(child):
    child.join(PATIENCE)
    child.kill()
    return child.exitcode


def die_at(point, job, url):
    oso = OpenSlopeOne(url, **job.settings)
    with before(oso, point, lambda _: os.kill(os.getpid(), signal.SIGKILL)):
        job.act(oso)


def kill_the_client(job, point):
    if isinstance(job, BareCall):
        with job.barred(point) as arrival:
            child = in_child(call_build, job.db.url)
            arrival()
            child.kill()
            assert ended(child) == -signal.SIGKILL
    else:
        assert ended(in_child(die_at, point, type(job), job.db.url)) == -signal.SIGKILL


def cut_the_connection(job, point):
    if isinstance(job, BareCall):
        with job.barred(point) as arrival, in_background(job.act, None) as call:
            disconnect(job.db, arrival())
        assert isinstance(call.exception(), sa.exc.DBAPIError)
        return

    def cut(cursor):
        disconnect(job.db, cursor.connection.thread_id())

    with before(job.oso, point, cut), pytest.raises(DatabaseUnavailableError, match="Cannot reach"):
        job.act(job.oso)


def run_out_of_room(point, job, url):
    def forbid(_):
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))

    with OpenSlopeOne(url, **job.settings) as oso:
        try:
            with before(oso, point, forbid), pytest.raises(DatabaseError, match="disk space"):
                job.act(oso)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


def fill_the_disk(job, point):
    """On SQLite the kernel refuses every write. On a server this is simulated: from the point on,
    each statement that writes is replaced by one that raises the server's "table is full".
    """
    if job.db.kind == "sqlite":
        assert ended(in_child(run_out_of_room, point, type(job), job.db.url)) == 0
        return
    full = threading.Event()

    def refuse(_, statement):
        writes = re.match("INSERT|UPDATE|CREATE|ALTER|CALL", statement.lstrip())
        if re.match(point, statement.lstrip()) or (full.is_set() and writes):
            full.set()
            return NO_SPACE
        return None

    with intercepted(job.oso, refuse), pytest.raises(DatabaseError, match="disk space"):
        job.act(job.oso)


def cases():
    for job in JOBS:
        for kind in job.kinds:
            faults = [kill_the_client]
            faults += [cut_the_connection] * (kind != "sqlite")
            faults += [fill_the_disk] * (job is not BareCall)  # which meets a real one, below
            yield pytest.param(kind, job, faults, id=f"{kind}-{job.__name__}")


@pytest.mark.parametrize(("db", "make", "faults"), list(cases()), indirect=["db"])
def test_a_fault_in_any_phase_loses_nothing(db, make, faults):
    job = make(db)
    for fault in faults:
        job.begin()
        for point in job.points:
            print(fault.__name__, "at", point)
            fault(job, point)
            job.look()
        job.finish()


@pytest.mark.parametrize(
    ("make", "point"), [(Build, SWAP), (Import, "COMMIT")], ids=["build", "import"]
)
def test_ctrl_c_frees_every_lock_though_the_process_lives_on(db, make, point):
    def interrupt(_):
        raise KeyboardInterrupt

    job = make(db)
    job.begin()
    with before(job.oso, point, interrupt), pytest.raises(KeyboardInterrupt) as kept:
        job.act(job.oso)
    job.look()
    job.finish()
    del kept  # until here, as a notebook keeps its last traceback


@pytest.fixture
def databases(server, tmp_path):
    """A function that makes a database on the private server."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(new_database(server.kind, server.url, tmp_path))


def test_a_server_crash_in_any_phase_loses_nothing(server, databases):
    """A restart is slow, so the jobs wait at their points, each in its database, and share one."""
    # A process runs one migration at a time, and an adoption takes every step of a plain one.
    jobs = [make(databases()) for make in JOBS if make is not Migrate]
    for job in jobs:
        job.begin()
    for turn in range(max(len(job.points) for job in jobs)):
        struck = [job for job in jobs if turn < len(job.points)]
        crash(server, {job: job.points[turn] for job in struck})
        for job in struck:
            job.look()
    for job in jobs:
        job.finish()


def crash(server, points):
    arrived, down, runs = threading.Semaphore(0), threading.Event(), {}

    def pause(_):
        arrived.release()
        down.wait(PATIENCE)

    def run(job, point):
        with nullcontext() if isinstance(job, BareCall) else before(job.oso, point, pause):
            job.act(job.oso)

    with ThreadPoolExecutor(len(points)) as pool, ExitStack() as stack:
        stack.callback(down.set)
        for job, point in points.items():
            if isinstance(job, BareCall):
                arrival = stack.enter_context(job.barred(point))
            runs[job] = pool.submit(run, job, point)
            assert arrival() if isinstance(job, BareCall) else arrived.acquire(timeout=PATIENCE)
        server.kill()
    server.start()
    for job, outcome in runs.items():
        with pytest.raises(
            sa.exc.DBAPIError if isinstance(job, BareCall) else DatabaseUnavailableError
        ):
            outcome.result()


def test_a_tablespace_that_is_really_full(server, databases):
    """Every table is in the capped system tablespace, and ballast takes what room is left."""
    db, old = databases(), databases()
    db.sql("SET GLOBAL innodb_file_per_table = OFF")
    db.cleanup.callback(db.sql, "SET GLOBAL innodb_file_per_table = ON")
    oso, adoption = db.built(RATINGS), Adopt(old)
    adoption.begin()
    oso.import_ratings((99, item, 1 + item % 5) for item in range(150))
    many = [(user, item, 3) for user in range(100, 2100) for item in range(10)]
    kept = db.ratings(), model(db)

    db.sql("CREATE TABLE ballast (id INT AUTO_INCREMENT PRIMARY KEY, dead LONGBLOB)")
    # A value too long for its row may take the room that is kept for a rollback: MariaDB aborts.
    for size in (7000,) if server.kind == "mariadb" else (2**20, 2**16, 2**12):
        with pytest.raises(sa.exc.DBAPIError, match="is full"):  # noqa: PT012
            for _ in range(4000):
                db.sql(f"INSERT INTO ballast (dead) VALUES (REPEAT('x', {size}))")

    for work in (
        oso.build,
        lambda: oso.build("procedure"),
        oso.refresh,
        lambda: oso.import_ratings(many),
        adoption.oso.migrate,
    ):
        with pytest.raises(DatabaseError, match="disk space"):
            work()
        assert (db.ratings(), model(db)) == kept
    with pytest.raises(sa.exc.DBAPIError, match=r"is full|No more room"):
        call_build(db.url)
    assert (db.ratings(), model(db)) == kept
    assert oso.get_recommended_items_by_user(1)
    adoption.look()

    if server.kind == "mariadb":  # which frees a dropped table's pages only some time later
        server.kill()
        server.options.append("--innodb-data-file-path=ibdata1:12M:autoextend")
        server.start()
    db.sql("DROP TABLE ballast")
    adoption.finish()
    oso.build()
    assert db.pairs() == recount(db)
    assert not leftovers(db)


def test_an_interrupted_first_import_runs_again(db):
    def interrupt(_):
        raise KeyboardInterrupt

    oso = db.open()
    with before(oso, "UPDATE oso_settings SET layout", interrupt), pytest.raises(KeyboardInterrupt):
        oso.import_ratings(RATINGS)
    oso.import_ratings(RATINGS)
    assert db.ratings() == RATINGS
