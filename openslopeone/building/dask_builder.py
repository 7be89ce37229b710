"""The builder that learns and sums pairs on a Dask cluster. Workers write the pairs themselves."""

import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import sqlalchemy as sa

from openslopeone.building.builders import LocalBuilder, PairPlan
from openslopeone.building.rows import PairTables, Workspace, stored_pairs
from openslopeone.config import Settings
from openslopeone.database.bulk import send
from openslopeone.database.connection import Database
from openslopeone.errors import BuildError, ConfigError
from openslopeone.history.read import fetch_packed, unpack
from openslopeone.model.kernel import TaskRunner
from openslopeone.options import Builder
from openslopeone.schema import tables
from openslopeone.schema.shadow import Shadows

try:
    import distributed
except ImportError:
    raise ConfigError('The dask builder needs its extra: pip install ".[dask]"') from None

R = TypeVar("R")

WAIT_SECONDS = 30  # for the scheduler to answer, and for it to have a worker


class DaskBuilder(LocalBuilder):
    name: Builder = "dask"

    def __init__(self, scheduler: str) -> None:
        self._scheduler = scheduler

    @contextmanager
    def task_runner(self) -> Iterator[TaskRunner]:
        with self._client() as client:
            yield ClusterRunner(client)

    def write_pairs(self, workspace: Workspace, plan: PairPlan) -> Generator[int]:
        url = workspace.store.database.engine.url.render_as_string(hide_password=False)
        settings = replace(workspace.store.settings, url=url, api_key=None)
        job = Job(settings, workspace.shadows, workspace.state.bipolar, plan.only is not None)
        with self._client() as client:
            pairs = client.submit(load, job, pure=False)
            yield from _results(client, write_block, (job, pairs), plan.blocks)

    @contextmanager
    def _client(self) -> Iterator[distributed.Client]:
        failures = (OSError, distributed.KilledWorker, distributed.client.FutureCancelledError)
        try:
            with distributed.Client(
                self._scheduler, timeout=WAIT_SECONDS, set_as_default=False
            ) as client:
                client.wait_for_workers(1, timeout=WAIT_SECONDS)
                yield client
        except failures as error:
            raise BuildError(f"The Dask cluster at {self._scheduler} failed: {error}") from None


class ClusterRunner:
    """The `TaskRunner` that uses a cluster. What two passes in a row share is sent only once."""

    def __init__(self, client: distributed.Client) -> None:
        self._client = client
        self._sent: dict[int, tuple[object, distributed.Future[Any]]] = {}

    def __call__(
        self, task: Callable[..., R], shared: tuple[Any, ...], runs: list[range]
    ) -> Iterator[R]:
        sent = {id(one): self._sent.get(id(one)) or (one, self._send(one)) for one in shared}
        self._sent = sent
        return _results(self._client, task, tuple(sent[id(one)][1] for one in shared), runs)

    def _send(self, value: object) -> "distributed.Future[Any]":
        # Scattered data dies with its workers, but the scheduler can run a task again.
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a large graph
            return self._client.submit(_itself, value, pure=False)


def _itself(value: R) -> R:
    return value


@dataclass(frozen=True, repr=False)
class Job:
    """What a worker needs to know. The settings hold the password, so it has no repr."""

    settings: Settings
    shadows: Shadows
    bipolar: bool
    strongest: bool

    @contextmanager
    def session(self) -> Iterator[sa.Connection]:
        with closing(Database.open(self.settings)) as database, database.session() as connection:
            yield connection


def load(job: Job) -> PairTables:
    """Read the build's own copy of the ratings, which can be done again if a worker dies."""
    shadows, layout = job.shadows, job.shadows.layout
    with job.session() as connection:
        packed = fetch_packed(connection, layout, shadows.table(tables.built_ratings).select())
        ratings, only = unpack(layout, packed), None
        if job.strongest:
            only = stored_pairs(
                connection, layout, shadows.table(tables.neighbors), ratings.item_ids
            )
    return PairTables(ratings, job.bipolar, only)


def write_block(job: Job, pairs: PairTables, block: range) -> int:
    rows, statements = pairs.statements(job.shadows, block, repeatable=True)
    with job.session() as connection:
        send(connection, statements)
    return rows


def _results(
    client: distributed.Client, task: Callable[..., R], shared: tuple[Any, ...], runs: list[range]
) -> Iterator[R]:
    futures = [client.submit(task, *shared, run, pure=False, retries=2) for run in runs]
    while futures:
        try:
            result = futures[0].result(timeout=WAIT_SECONDS)
        except TimeoutError:  # a cluster that lost every worker would wait for ever
            if futures[0].status == "error":
                raise
            client.wait_for_workers(1, timeout=WAIT_SECONDS)
        else:
            del futures[0]
            yield result
