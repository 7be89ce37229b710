import gc
import os
from collections import defaultdict
from contextlib import ExitStack, suppress

import pytest
from hypothesis import HealthCheck, settings

from tests.support.databases import new_database
from tests.support.faults import private_server
from tests.support.servers import SERVERS, NoServerError, memory_folder, server_url

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

if folder := memory_folder():  # for tmp_path, where SQLite would wait for the disk
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(folder))


def pytest_addoption(parser):
    parser.addoption(
        "--full-sweep",
        action="store_true",
        help="cut the connection before every statement of each job, not a seeded sample",
    )
    parser.addoption(
        "--both-servers",
        action="store_true",
        help="run every test on MariaDB and on MySQL, not on one of them",
    )


def pytest_collection_modifyitems(config, items):
    """The two servers share each file's cases. MySQL is slower, and has a third.

    Stored data must open on both, so the upgrades are not shared.
    """
    files = defaultdict(lambda: defaultdict(dict))
    for item in [] if config.getoption("--both-servers") else items:
        test, _, variant = item.nodeid.partition("[")
        for kind in (kind for kind in SERVERS if kind in variant):
            files[item.path.name][test, variant.replace(kind, "")][kind] = item
    files.pop("test_upgrades.py", None)
    spare = {
        case["mysql" if place % 3 else "mariadb"]
        for cases in files.values()
        for place, case in enumerate(cases.values())
        if len(cases) > 1 and len(case) == len(SERVERS)
    }
    config.hook.pytest_deselected(items=list(spare))
    items[:] = [item for item in items if item not in spare]


def pytest_collection_finish():
    gc.freeze()  # or each search for garbage would go through every library again


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    """Start one server of each kind for all the workers, which inherit the variable."""
    stack, urls = ExitStack(), []
    config.add_cleanup(stack.close)
    for kind in SERVERS:
        with suppress(NoServerError):  # the tests that need it will say so
            urls.append(stack.enter_context(server_url(kind)).render_as_string(hide_password=False))
    os.environ["OPENSLOPEONE_TEST_URL"] = " ".join(urls)


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch, tmp_path):
    """A developer's own variables and config.ini must never point a test at their database."""
    for name in os.environ:
        if name.startswith("OPENSLOPEONE_") and not name.startswith("OPENSLOPEONE_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def quick_connections(monkeypatch):
    """PyMySQL parses the system's certificates for each connection, which takes most of a test."""
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)


@pytest.fixture(scope="session")
def servers():
    """A function from a kind of server to its URL. Each starts when first asked for."""
    urls = {"sqlite": None}
    with ExitStack() as stack:

        def find(kind):
            if kind not in urls:
                try:
                    urls[kind] = stack.enter_context(server_url(kind))
                except NoServerError as error:
                    urls[kind] = error
            if isinstance(urls[kind], NoServerError):
                pytest.skip(str(urls[kind]))
            return urls[kind]

        yield find


@pytest.fixture(params=["sqlite", *SERVERS])
def db(request, servers, tmp_path):
    """An empty database of each kind."""
    with new_database(request.param, servers(request.param), tmp_path) as made:
        yield made


@pytest.fixture(params=SERVERS)
def server_db(request, servers, tmp_path):
    """An empty database on MariaDB, and one on MySQL."""
    with new_database(request.param, servers(request.param), tmp_path) as made:
        yield made


@pytest.fixture(params=SERVERS)
def server(request):
    """A MariaDB and a MySQL that the test may kill or reconfigure."""
    return private_server(request.config, request.param)


@pytest.fixture
def private_db(server, tmp_path):
    """An empty database on that server."""
    with new_database(server.kind, server.url, tmp_path) as made:
        yield made


@pytest.fixture
def sqlite_db(tmp_path):
    with new_database("sqlite", None, tmp_path) as made:
        yield made


@pytest.fixture(
    params=[
        "sqlite-python",
        *(f"{kind}-{way}" for kind in SERVERS for way in ("python", "procedure")),
    ]
)
def db_and_builder(request, servers, tmp_path):
    """Every builder on every database that has it."""
    kind, builder = request.param.split("-")
    with new_database(kind, servers(kind), tmp_path) as made:
        yield made, builder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI: {report.longrepr}"
    return report


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    if skipped:
        terminalreporter.section(f"{len(skipped)} TESTS DID NOT RUN", "!", red=True, bold=True)
        for reason in sorted({report.longrepr[2] for report in skipped}):
            terminalreporter.line(reason, red=True)
