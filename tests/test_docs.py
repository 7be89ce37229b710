"""The manual says what the product does."""

import doctest
import re
from pathlib import Path

import click
import pytest

from openslopeone import OpenSlopeOne
from openslopeone.cli import main
from openslopeone.config import FIELDS
from openslopeone.options import ListOptions
from tests.support.commands import cli

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()
REFERENCE = (ROOT / "docs/reference.md").read_text()
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_readmes_python_gives_the_output_shown():
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", README, re.S))
    test = doctest.DocTestParser().get_doctest(examples, {}, "README", None, 0)
    results = doctest.DocTestRunner().run(test, clear_globs=False)
    test.globs["oso"].close()
    assert results.attempted >= 5
    assert not results.failed


def test_the_readmes_demo_output_is_real():
    (shown,) = re.findall(r"```text\n(A customer bought.*?)```", README, re.S)
    assert shown in cli("demo").stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_exist(page):
    text = page.read_text()
    assert page.name == "README.md" or f"docs/{page.name}" in README
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    for name, rest in re.findall(r"^(?:\$ )?openslopeone ([a-z][a-z-]+)([^#\n]*)", text, re.M):
        known = {flag for p in main.commands[name].params for flag in p.opts + p.secondary_opts}
        assert set(re.findall(r"--[a-z-]+", rest)) <= known


def test_every_command_option_setting_and_method_is_in_the_reference():
    wanted = {f"`{name}`" for name in (*FIELDS, *ListOptions.__annotations__)}
    wanted |= {f"`{name}" for name in vars(OpenSlopeOne) if not name.startswith("_")}
    for name, command in main.commands.items():
        wanted.add(f"`{name}")
        wanted |= {p.opts[0] for p in command.params if isinstance(p, click.Option)}
    assert [word for word in sorted(wanted) if word not in REFERENCE] == []
