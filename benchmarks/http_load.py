"""Lists over HTTP: how many a second, and whether any fail while the model is rebuilt.

    python -m benchmarks.http_load URL

URL is a database that holds a built model, with its ratings in oso_user_ratings. With --rebuild
this runs one build on it. The exit code is 1 if a request or the build fails. To measure another
release, name its folder in OPENSLOPEONE_TEST_RELEASE, and give it a database of its own.
"""

import os
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from http.client import HTTPConnection, HTTPException
from itertools import cycle, islice
from random import Random
from typing import Any
from urllib.parse import quote

import click
import numpy as np
import sqlalchemy as sa

from openslopeone.config import PREFIX, Settings
from openslopeone.database.address import create_engine

WARM_SECONDS = 12
Sample = tuple[str, float]  # the status or the exception's name, and the seconds taken


@click.command(help=__doc__)
@click.argument("url")
@click.option("--clients", type=click.IntRange(1, 64), default=4, show_default=True)
@click.option("--workers", type=click.IntRange(1, 64), default=1, show_default=True)
@click.option("--rebuild", is_flag=True, help="Ask for as long as a build takes.")
@click.option("--max-seconds", type=click.IntRange(1), help="[default: 10, or 600 for a build]")
@click.option("--max-requests", type=click.IntRange(64), default=200_000, show_default=True)
def main(url, clients, workers, rebuild, max_seconds, max_requests):
    paths, max_seconds = list_paths(url), max_seconds or (600 if rebuild else 10)
    with serving(url, workers) as port:
        for _ in range(100):  # several workers name their port before they listen on it
            if (outcome := ask(port, paths[:1], 1, lambda: True)[0][0]) != "ConnectionRefusedError":
                break
            time.sleep(0.1)
        if outcome != "200":
            raise click.ClickException(f"The first request gave {outcome}. Is there a model?")

        def load(most_seconds, build=None):
            started = time.perf_counter()

            def goes_on():
                in_time = time.perf_counter() - started < most_seconds
                return in_time and (build is None or build.poll() is None)

            def client(_):
                shuffled = Random().sample(paths, len(paths))
                return ask(port, shuffled, max_requests // clients, goes_on)

            with ThreadPoolExecutor(clients) as pool:
                samples = [sample for some in pool.map(client, range(clients)) for sample in some]
            return samples, time.perf_counter() - started

        load(WARM_SECONDS)
        with running(url, "build", "--quiet") if rebuild else nullcontext() as build:
            samples, seconds = load(max_seconds, build)
            exit_code = build.poll() if build else 0

    failures = Counter(outcome for outcome, _ in samples if outcome != "200")
    median, p99 = np.percentile([1000 * taken for _, taken in samples], [50, 99])
    click.echo(
        f"clients   {clients}\n"
        f"seconds   {seconds:.1f}\n"
        f"requests  {len(samples):,}\n"
        f"errors    {failures.total():,}{f' {dict(failures)}' if failures else ''}\n"
        f"rate      {len(samples) / seconds:.0f} a second\n"
        f"median    {median:.1f} ms\n"
        f"p99       {p99:.1f} ms"
    )
    if exit_code is None:
        raise click.ClickException("A limit came first, so the build was stopped before its swap.")
    if exit_code or failures:
        raise click.ClickException("The build failed." if exit_code else "Some requests failed.")


def list_paths(url: str) -> list[str]:
    """As many lists by user as by item, for ids that have ratings."""
    engine, paths = create_engine(Settings(url=url)), []
    with engine.connect() as connection:
        for role in ("user", "item"):
            ids = connection.scalars(sa.text(f"SELECT DISTINCT {role}_id FROM oso_user_ratings"))
            if not (parts := sorted(quote(str(one), safe="") for one in ids)):
                raise click.ClickException("oso_user_ratings is empty.")
            paths += [
                f"/{role}s/{part}/recommendations" for part in Random(0).choices(parts, k=5000)
            ]
    engine.dispose()
    return paths


def ask(port: int, paths: list[str], most: int, wanted: Callable[[], bool]) -> list[Sample]:
    """One client on one connection. http.client leaves more of the CPU to the server than httpx."""
    connection, samples = HTTPConnection("127.0.0.1", port, timeout=30), []
    for path in islice(cycle(paths), most):
        started = time.perf_counter()
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            response.read()
            outcome = str(response.status)
        except (OSError, HTTPException) as error:
            outcome = type(error).__name__
            connection.close()
        samples.append((outcome, time.perf_counter() - started))
        if not wanted():
            break
    connection.close()
    return samples


@contextmanager
def serving(url: str, workers: int) -> Iterator[int]:
    """The port of a server of our own, which chooses a free one and logs it."""
    flags = [f"--workers={workers}"] * (workers > 1)
    with running(url, "serve", "--port=0", *flags, stderr=subprocess.PIPE) as server:
        assert server.stderr
        log = ""
        for line in server.stderr:
            log += line
            if found := re.search(r"http://127\.0\.0\.1:(\d+)", line):
                break
        else:
            raise click.ClickException(f"The server did not start:\n{log}")
        # A full pipe would stall the server.
        relay = threading.Thread(target=sys.stderr.writelines, args=(server.stderr,))
        relay.start()
        try:
            yield int(found[1])
        finally:
            server.terminate()
            relay.join()


@contextmanager
def running(url: str, *arguments: str, **options: Any) -> Iterator[subprocess.Popen[str]]:
    """A command with the default settings, and with the password kept off its command line."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
    command = [sys.executable, "-m", "openslopeone", "--config", os.devnull, *arguments]
    variables[f"{PREFIX}URL"], release = url, os.environ.get(f"{PREFIX}TEST_RELEASE")
    with subprocess.Popen(command, env=variables, cwd=release, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


if __name__ == "__main__":
    main()
