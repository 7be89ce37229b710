"""Cut the connection before each statement of each job in turn. Nothing may be lost.

The statements are found by running the job. A seeded sample is cut, or with --full-sweep all.
"""

import itertools
import random
from contextlib import suppress

import pytest

from openslopeone import DatabaseUnavailableError, OpenSlopeOne
from tests.support import jobs
from tests.support.faults import disconnect, intercepted

SAMPLE = 3
JOBS = (
    jobs.Import,
    jobs.Build,
    jobs.BuildByProcedure,
    jobs.Refresh,
    jobs.Rollback,
    jobs.ExportToTable,
    jobs.ExportToFile,
    jobs.Forget,
    jobs.Migrate,
    jobs.Upgrade,
    jobs.UpgradeEvents,
    jobs.UpgradePlays,
    jobs.UpgradeLinked,
    jobs.CorrectOrders,
    jobs.RecordWithAnId,
    jobs.SetPair,
    jobs.SignIn,
    jobs.ForgetEvents,
)


def run_with_cut(job, place):
    """Returns the statements that the job tried. With no `place`, nothing is cut."""
    tried, numbers = [], itertools.count()

    def cut(cursor, statement):
        tried.append(statement)
        if next(numbers) == place:
            print("cut before statement", place, " ".join(statement.split())[:100])
            disconnect(job.db, cursor.connection.thread_id())

    # It may also succeed, by a retry or because it was only tidying up.
    allowed = () if place is None else (DatabaseUnavailableError,)
    with OpenSlopeOne(job.db.url) as oso, intercepted(oso, cut), suppress(*allowed):
        job.act(oso)
        job.check()
    return tried


@pytest.mark.parametrize("make", JOBS, ids=lambda job: job.__name__)
def test_a_cut_before_any_statement_loses_nothing(server_db, make, request):
    job = make(server_db)
    job.begin()
    places = range(len(run_with_cut(job, None)))
    assert len(places) >= 2
    if len(places) > SAMPLE and not request.config.getoption("--full-sweep"):
        places = random.Random(f"{make.__name__} {server_db.kind}").sample(places, SAMPLE)
    for place in places:
        job.begin()
        assert len(run_with_cut(job, place)) > place
        job.look()
        job.finish()
