"""The databases that a benchmark runs on, and its tables of results."""

import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click
import sqlalchemy as sa
from tabulate import tabulate

from tests.support.databases import new_database
from tests.support.servers import LocalServer


def server_options(command):
    url = click.option("--url", help="An administrator's URL on a server of that kind.")
    return click.option("--kind", "kinds", multiple=True, default=("mariadb", "mysql"))(
        url(command)
    )


def servers(kinds, url):
    """For each kind, a function that opens a new database. Without a URL, a server is started."""
    for kind in kinds:
        with ExitStack() as stack:
            folder, server = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
            if kind != "sqlite":
                server = sa.make_url(url) if url else stack.enter_context(LocalServer(kind)).url
            yield partial(new_database, kind, server, folder)


def show(rows, headers):
    if rows:
        click.echo(tabulate(rows, headers.split("|"), "github", floatfmt=",.2f") + "\n")
