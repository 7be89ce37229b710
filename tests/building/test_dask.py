"""The Dask builder, on a real scheduler and worker processes on loopback."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from openslopeone import BuildError, DatabaseError
from openslopeone.building import dask_builder, planning
from tests.support import reference
from tests.support.faults import (
    NO_SPACE,
    RATINGS,
    check_rebuilds_under_load,
    leftovers,
    model,
    recount,
    wait_until,
)

MANY = reference.generated(2, users=30, items=16)
LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]

# Workers load this. A file in their folder orders a fault, between a block's two tables.
FAULTS = f"""
import os, re, signal, socket
from pathlib import Path
import sqlalchemy as sa

def claim(order):
    try:
        Path(order).unlink()
    except FileNotFoundError:
        return False
    return True

@sa.event.listens_for(sa.Engine, "before_cursor_execute", retval=True)
def strike(connection, cursor, statement, parameters, *_):
    if re.match("INSERT INTO oso_tmp_[0-9a-f]+_bipolar", statement):
        if claim("die"):
            os.kill(os.getpid(), signal.SIGKILL)
        if claim("disconnect"):
            cursor.execute("KILL CONNECTION_ID()")
        if Path("full").exists():
            statement = {NO_SPACE!r}
        if claim("kill-scheduler"):
            os.kill(int(Path("scheduler.pid").read_text()), signal.SIGKILL)
    return statement, parameters

# The same, at the start of a task of one of the learning's passes.
from openslopeone.model.learn import inner_products, ridge, sequences

def doom(module, name):
    kernel = getattr(module, name)
    def run(*arguments):
        if claim("die" + name):
            os.kill(os.getpid(), signal.SIGKILL)
        kernel(*arguments)
    setattr(module, name, run)

doom(inner_products, "_closest"), doom(ridge, "_gather"), doom(sequences, "_following")
"""


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.workers = folder, stack, []
        (folder / "worker_faults.py").write_text(FAULTS)
        found = folder / "scheduler.json"
        self.scheduler = self.start("dask_scheduler", "--port=0", f"--scheduler-file={found}")
        (folder / "scheduler.pid").write_text(str(self.scheduler.pid))
        wait_until(lambda: found.exists() and found.read_text().rstrip().endswith("\n}"))
        self.address = json.loads(found.read_text())["address"]

    def start(self, program, *options):
        command = [sys.executable, "-m", f"distributed.cli.{program}", *LOOPBACK, *options]
        process = self.stack.enter_context(subprocess.Popen(command, cwd=self.folder))
        self.stack.callback(process.kill)
        return process

    def staff(self, count):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        options = ["--no-nanny", "--nthreads=1", "--preload=worker_faults.py"]
        options.append(f"--local-directory={self.folder}")
        while len(self.workers) < count:
            self.workers.append(self.start("dask_worker", self.address, *options))

    def order(self, fault):
        path = Path(self.folder / fault)
        path.touch()
        return path


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.fixture
def cluster(running):
    running.staff(2)
    return running


@pytest.fixture
def several_blocks(monkeypatch):
    monkeypatch.setattr(planning, "block_rows", lambda *_: 60)


@pytest.mark.usefixtures("several_blocks")
def test_the_result_equals_the_local_builders(db, cluster):
    oso = db.open()
    oso.import_ratings((user, f"é {item}", rating) for user, item, rating in MANY)
    for pairs, bipolar in (("all", True), ("strongest", False)):
        report = oso.build("dask", pairs, bipolar=bipolar, scheduler=cluster.address)
        made = model(db)
        assert len(made["oso_slope_one"]) == report.rows > 60
        assert bool(made["oso_bipolar"]) == bipolar
        oso.build()
        assert model(db) == made


def test_readers_see_one_whole_model_or_the_other(server_db, cluster):
    oso = server_db.built(RATINGS)
    check_rebuilds_under_load(server_db, lambda: oso.build("dask", scheduler=cluster.address), 2)


@pytest.mark.usefixtures("several_blocks")
def test_a_block_that_was_cut_short_is_written_again(server_db, cluster):
    oso = server_db.built(MANY, bipolar=True)
    local = model(server_db)
    for fault in ("disconnect", "die"):
        order = cluster.order(fault)
        oso.build("dask", scheduler=cluster.address)
        assert not order.exists()
        assert (model(server_db), leftovers(server_db)) == (local, [])
    wait_until(lambda: any(worker.poll() for worker in cluster.workers))


def test_learning_survives_a_worker_killed_in_each_pass(sqlite_db, cluster):
    oso = sqlite_db.open()
    oso.import_ratings((*row, 1_700_000_000 + at * 7 % 101) for at, row in enumerate(MANY))
    oso.build()
    local = model(sqlite_db)
    cluster.staff(4)
    orders = [cluster.order(f"die_{name}") for name in ("following", "closest", "gather")]
    oso.build("dask", scheduler=cluster.address)
    assert not any(order.exists() for order in orders)
    assert model(sqlite_db) == local
    assert local["oso_neighbors"]


def test_a_full_disk_on_a_worker_keeps_the_old_model(server_db, cluster):
    """Simulated: the workers' INSERTs are replaced by the server's "table is full"."""
    db, oso = server_db, server_db.built(RATINGS, bipolar=True)
    old, order = model(db), cluster.order("full")
    oso.rate(1, 50, 3)
    try:
        with pytest.raises(DatabaseError, match="disk space"):
            oso.build("dask", scheduler=cluster.address)
    finally:
        order.unlink()
    assert (model(db), leftovers(db)) == (old, [])
    oso.build("dask", scheduler=cluster.address)
    assert db.pairs() == recount(db)


def check_gives_up(db, oso, address):
    old = model(db)
    oso.rate(1, 50, 3)
    with pytest.raises(BuildError, match=f"Dask cluster at {address}"):
        oso.build("dask", scheduler=address)
    assert (model(db), leftovers(db)) == (old, [])
    assert oso.status().runs[0].outcome == "failed"


def test_an_unreachable_scheduler_is_named(sqlite_db, monkeypatch):
    monkeypatch.setattr(dask_builder, "WAIT_SECONDS", 1)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    check_gives_up(sqlite_db, sqlite_db.built(RATINGS), address)


def test_a_cluster_with_no_workers_or_whose_scheduler_dies(sqlite_db, tmp_path, monkeypatch):
    oso = sqlite_db.built(RATINGS, bipolar=True)
    with ExitStack() as stack:
        doomed = Cluster(tmp_path, stack)
        with monkeypatch.context() as patch:
            patch.setattr(dask_builder, "WAIT_SECONDS", 1)
            check_gives_up(sqlite_db, oso, doomed.address)
        doomed.staff(1)
        order = doomed.order("kill-scheduler")
        check_gives_up(sqlite_db, oso, doomed.address)
        assert not order.exists()
