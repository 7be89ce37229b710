"""The released versions, and databases that they really made. record_release.py records those."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.servers import connect

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "tests" / "schema" / "released"
COMMITS = {"0.1.0": "e073b4470c08", "0.2.0": "e62794bfa967"}
RECORDED = sorted(tuple(path.stem.split("-")) for path in FOLDER.glob("*.json"))


def restore(db, site="stars", schema="0001"):
    """Fill an empty database, and return what the release answered from it."""
    recorded = json.loads((FOLDER / f"{schema}-{db.kind}-{site}.json").read_text())
    with connect(db.url) as connection:
        if db.kind == "sqlite":
            connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()
        for statement in recorded["statements"]:
            connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
    return recorded


def unpack(release, folder):
    """Take a release's source from the repository's history."""
    archive = ["git", "-C", ROOT, "archive", COMMITS[release]]
    done = subprocess.run([*archive, "openslopeone", "migrations", "sql"], capture_output=True)
    assert done.stdout, f"This test needs a clone with its whole history: {done.stderr.decode()}"
    subprocess.run(["tar", "-x", "-C", folder], input=done.stdout, check=True)


@contextmanager
def running(release, folder):
    """A function that puts a request to a process of that release. See tests/schema/worker.py."""
    unpack(release, folder)
    with subprocess.Popen(
        [sys.executable, "-m", "tests.schema.worker"],
        env=os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{ROOT}", "SSL_CERT_FILE": os.devnull},
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stdout.readline().startswith(str(folder))

        def ask(*request):
            print(json.dumps(request), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask
