"""A site's long-lived process, run on a released version. Each line of input is one request."""

import json
import logging
import os
import sys
from contextlib import ExitStack
from functools import cache

from click.testing import CliRunner

import openslopeone
from openslopeone.cli import main
from openslopeone.web import create_app
from tests.support.web_server import served

USER, ITEM, LIMIT = 1, 1, 3
services = ExitStack()


@cache
def engine(url, _job):
    return openslopeone.OpenSlopeOne(url)


@cache
def busy_engine(url):
    """One that has answered enough lists to keep the model's rows."""
    for _ in range(60):
        engine(url, "busy").get_recommended_items_by_user(USER, LIMIT)
    return engine(url, "busy")


@cache
def service(url):
    return services.enter_context(served(create_app(engine(url, "http")), {"Connection": "close"}))


def outcome(work, *arguments):
    """A list's ids and scores, or the name of the error."""
    try:
        return [[row.item_id, round(row.score, 6)] for row in work(*arguments) or ()]
    except Exception as error:
        return type(error).__name__


def lists(url):
    response = service(url).get(f"/users/{USER}/recommendations?limit={LIMIT}")
    rows = response.json()["items"] if response.is_success else None
    with openslopeone.OpenSlopeOne(url) as fresh:
        return {
            "fresh": outcome(fresh.get_recommended_items_by_user, USER, LIMIT),
            "busy": outcome(busy_engine(url).get_recommended_items_by_user, USER, LIMIT),
            "by item": outcome(busy_engine(url).get_recommended_items_by_id, ITEM, LIMIT),
            "http": [[row["item_id"], round(row["score"], 6)] for row in rows]
            if rows is not None
            else str(response.status_code),
        }


def view(url, user, item):
    return outcome(engine(url, "writes").record, user, item, "view") or "stored"


def command(url, name):
    done = CliRunner().invoke(main, ["--db", url, name])
    return done.exit_code, done.output


if __name__ == "__main__":
    logging.disable()
    print(openslopeone.__file__, flush=True)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(globals()[name](*arguments)), flush=True)
    os._exit(0)  # its databases are gone, so there is nothing to close
