"""A shop whose every text is awkward, and the ways in which the tests open its pages."""

import html
import re
import shlex
import signal
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

from click.testing import CliRunner

from openslopeone import preview
from openslopeone.cli import main
from tests.support.web_server import served

TOKEN = "the-token"
MARKUP = '<script>alert(1)</script>"><img src=x>'
USER = "o'neil/$(id) \\ `x`"
ITEMS = ["a/b c", 'it\'s "q"', "back\\slash", "<b>&amp;:x%", "..", "é😀\nline", "plain"]
IMAGE = 'https://images.example/a.png?"onerror="alert(1)'


def awkward_shop(db, **settings):
    """Everyone buys the first item with the second. Nobody buys the last with anything."""
    baskets = [ITEMS[:2], ITEMS[:3], ITEMS[:2], ITEMS[2:5], ITEMS[3:6], ITEMS[6:]] * 4
    rows = [
        {"user": f"u{order}", "item": item, "order_id": order, "time": 1_700_000_000 + order}
        for order, basket in enumerate(baskets)
        for item in basket
    ]
    oso = db.open(**settings)
    oso.import_ratings(rows)
    oso.record(USER, ITEMS[0], at=1_700_000_100)
    oso.set_item(ITEMS[0], title=f"Éclair {MARKUP}", categories=[MARKUP], image=IMAGE)
    oso.set_item(ITEMS[1], title="100% wool_socks", image="javascript:alert(1)")
    oso.build()
    return oso


def opener(db, oso):
    """A function that fetches one of the engine's pages, checks its status, and returns it."""
    client = db.cleanup.enter_context(served(preview.create_app(oso, TOKEN)))

    def fetch(path, status=200, **query):
        response = client.get(path, params={**query, "token": TOKEN})
        assert response.status_code == status, response.text
        return response.text

    return fetch


def shown(page):
    """The ids on the cards, in order."""
    links = re.findall(r'class="face" href="([^"]*)"', page)
    return [parse_qs(urlsplit(html.unescape(link)).query)["id"][0] for link in links]


def shelves(page):
    return re.findall(r'<section class="shelf".*?</section>', page, re.S)


def snippet(shelf, language):
    found = re.search(rf'data-language="{language}"><code>(.*?)</code>', shelf, re.S)
    return found and html.unescape(found[1])


def run_copied(command):
    """In this process, which is far quicker than a shell."""
    words = shlex.split(command)
    result = CliRunner().invoke(main, words[words.index("openslopeone") + 1 :])
    assert result.exit_code == 0, result.output


@contextmanager
def started(*arguments):
    """Run the command until the block ends, and give the address that it prints."""
    command = [sys.executable, "-m", "openslopeone", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait() == 0
