"""Real database servers for the tests and benchmarks: given, in Docker, or from local binaries."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

SERVERS = ["mariadb", "mysql"]
IMAGES = {"mysql": "mysql:8.4", "mysql-8.0": "mysql:8.0.25", "mariadb": "mariadb:10.11"}
PROVISIONED = Path(__file__).parents[2] / ".servers"  # where tests/run installs MySQL
MYSQL = os.environ.get("OPENSLOPEONE_TEST_MYSQL", "mysql")  # the folder there to test against
CHARSET = {"charset": "utf8mb4"}
# As strict as a managed server, and quick because nothing waits for the disk.
STRICT = ["--log-bin=binlog", "--server-id=1", "--sync-binlog=0", "--max-connections=500"]
STRICT += ["--innodb-flush-log-at-trx-commit=2", "--innodb-flush-method=nosync"]
QUICK_MYSQL = ["--performance-schema=OFF", "--innodb-log-writer-threads=OFF"]
FOR_TESTS = {
    "mysql": [*STRICT, *QUICK_MYSQL, "--sql-require-primary-key=ON"],
    "mariadb": [*STRICT, "--debug-no-sync"],
}


class NoServerError(Exception):
    pass


def connect(url):
    return sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool).connect()


def memory_folder():
    """A folder that lives in memory, if there is one with room to spare."""
    folder = Path("/dev/shm")
    has_room = os.access(folder, os.W_OK) and shutil.disk_usage(folder).free > 8 * 2**30
    return folder if has_room else None


def find_binary(kind, release=MYSQL):
    folders = [PROVISIONED / release / "bin"]
    if kind == "mariadb" or release == "mysql":  # another release is never taken from elsewhere
        folders += [*os.get_exec_path(), "/usr/sbin"]
    for folder in folders:
        found = shutil.which("mariadbd" if kind == "mariadb" else "mysqld", path=folder)
        if found:
            version = subprocess.run([found, "--version"], capture_output=True, text=True).stdout
            if ("MariaDB" in version) == (kind == "mariadb"):
                return found
    name = release if kind == "mysql" else kind
    raise NoServerError(f"no {name} server: run tests/run, or set OPENSLOPEONE_TEST_URL")


class LocalServer:
    """A server of our own on loopback, which a test may kill and start again."""

    def __init__(self, kind, options=(), parent=None, release=MYSQL):
        self.kind, self.binary, self.options = kind, find_binary(kind, release), list(options)
        self.folder = Path(tempfile.mkdtemp(prefix="oso-", dir=parent))
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = sa.make_url(f"mysql+pymysql://root@127.0.0.1:{self.port}/?charset=utf8mb4")
        self.process = None
        # A server that starts deletes the temporary files in its tmpdir, whoever made them.
        self.common = ["--no-defaults", f"--datadir={self.folder}/data", f"--tmpdir={self.folder}"]
        if os.geteuid() == 0:
            self.common.append("--user=root")

    def __enter__(self):
        setup = [self.binary, *self.common, "--initialize-insecure"]
        if self.kind == "mariadb":
            setup = ["mariadb-install-db", *self.common, "--auth-root-authentication-method=normal"]
            setup += ["--skip-test-db", "--force"]
        setup += [option for option in self.options if option.startswith("--innodb")]
        subprocess.run(setup, check=True, capture_output=True)
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        log = self.folder / "log"
        command = [self.binary, *self.common, f"--socket={self.folder}/socket", *self.options]
        command += ["--bind-address=127.0.0.1", f"--port={self.port}", f"--log-error={log}"]
        if self.kind == "mysql":
            command.append("--loose-mysqlx=OFF")
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                return connect(self.url).close()
            except sa.exc.OperationalError:
                time.sleep(0.1)
        self.kill()
        raise RuntimeError(f"{self.kind} did not start:\n{log.with_suffix('.err').read_text()}")

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def server_url(kind):
    """An administrator's URL, from the first source that has a server of this kind."""
    for text in os.environ.get("OPENSLOPEONE_TEST_URL", "").split():
        url = sa.make_url(text).set(drivername="mysql+pymysql").update_query_dict(CHARSET)
        with connect(url) as connection:
            is_mariadb = connection.dialect.is_mariadb
        if is_mariadb == (kind == "mariadb"):
            yield url
            return
    if docker_runs():
        from testcontainers.community.mysql import MySqlContainer

        image = IMAGES[MYSQL if kind == "mysql" else kind]
        container = MySqlContainer(image, dialect="pymysql", username="root")
        # Both images hand a command that starts with a dash to the server.
        with container.with_command(FOR_TESTS[kind]):
            yield sa.make_url(container.get_connection_url()).update_query_dict(CHARSET)
        return
    with LocalServer(kind, FOR_TESTS[kind], memory_folder()) as server:
        yield server.url


def docker_runs():
    docker = shutil.which("docker")
    return bool(docker) and subprocess.run([docker, "info"], capture_output=True).returncode == 0
