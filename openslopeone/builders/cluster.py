"""Blocks of pairs on a Dask cluster. Each worker writes its own to the shadow tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa

from openslopeone.builders.blocks import PairTables
from openslopeone.config import Settings
from openslopeone.errors import BuildError, ConfigError
from openslopeone.storage.address import create_engine
from openslopeone.storage.bulk import send
from openslopeone.storage.database import Database
from openslopeone.storage.frames import wanted_pairs
from openslopeone.storage.layout import Layout
from openslopeone.storage.shadow import Shadows
from openslopeone.storage.snapshot import fetch_packed, unpack

try:
    import distributed
except ImportError:
    raise ConfigError('The dask builder needs its extra: pip install ".[dask]"') from None

WAIT_SECONDS = 30  # for the scheduler to answer, and for it to have a worker


@dataclass(frozen=True, repr=False)
class Job:
    settings: Settings
    layout: Layout
    shadows: Shadows
    bipolar: bool
    strongest: bool

    @contextmanager
    def session(self) -> Iterator[sa.Connection]:
        database = Database(create_engine(self.settings), owned=True)
        try:
            with database.session() as connection:
                yield connection
        finally:
            database.close()


def load(job: Job) -> PairTables:
    """From the build's own copy in the database, so that it can be redone if a worker dies."""
    with job.session() as connection:
        sql = f"SELECT user_id, times, ratings FROM {job.shadows['oso_built_ratings']}"
        ratings = unpack(job.layout, fetch_packed(connection, job.layout, sql))
        only = None
        if job.strongest:
            only = wanted_pairs(connection, job.shadows["oso_neighbors"], ratings.item_ids)
    return PairTables.of(ratings, job.bipolar, only)


def write_block(job: Job, tables: PairTables, block: range) -> None:
    statements = tables.statements(job.layout.server, job.shadows, block, repeatable=True)
    with job.session() as connection:
        send(connection, statements)


def write_on_cluster(scheduler: str, job: Job, todo: list[range]) -> Iterator[None]:
    """Yields once for each finished block."""
    try:
        with distributed.Client(scheduler, timeout=WAIT_SECONDS, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=WAIT_SECONDS)
            tables = client.submit(load, job, pure=False)
            tasks = [
                client.submit(write_block, job, tables, b, pure=False, retries=2) for b in todo
            ]
            while tasks:
                try:
                    done = distributed.as_completed(tasks, loop=client.loop, timeout=WAIT_SECONDS)
                    for task in done:
                        tasks.remove(task)
                        yield task.result()
                except TimeoutError:  # a cluster that lost every worker would wait for ever
                    client.wait_for_workers(1, timeout=WAIT_SECONDS)
    except (OSError, distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
        raise BuildError(f"The Dask cluster at {scheduler} failed: {error}") from None
