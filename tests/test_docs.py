"""The manual's links lead somewhere, it names everything, and no example escapes the tests."""

import re
from pathlib import Path

import click
import pytest

from openslopeone import OpenSlopeOne
from openslopeone.cli import main
from openslopeone.config import FIELDS, load_settings
from openslopeone.options import ListOptions
from openslopeone.values import find_kind
from tests import test_manual, test_recipes, test_walkthroughs
from tests.support.manual import DOCS, PAGES, README, ROOT, examples


def text_of(*pages):
    return "\n".join((DOCS / page).read_text() for page in pages)


def prose_of(path):
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.S | re.M)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose_of(path), re.M)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_every_page_with_an_example_has_a_test_that_follows_it():
    modules = test_manual, test_recipes, test_walkthroughs
    followed = {getattr(each, "page", None) for module in modules for each in vars(module).values()}
    assert [page for page in PAGES if examples(page) and page not in followed] == []


def test_only_formulas_are_indented_since_no_test_runs_an_indented_block():
    for page in set(PAGES) - {"neighbors.md", "shop-formulas.md", "architecture.md"}:
        assert "\n\n    " not in prose_of(DOCS / page), page


@pytest.mark.parametrize("page", [*PAGES, "../CHANGELOG.md"])
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = (DOCS / page).parent / path if path else DOCS / page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)


def test_the_readme_lists_every_page():
    assert [
        page for page in PAGES if page != README and f"docs/{page}" not in text_of(README)
    ] == []


def test_the_pages_that_the_source_names_exist():
    files = [ROOT / "config.ini", *ROOT.glob("openslopeone/**/*.py"), *ROOT.glob("sql/**/*.sql")]
    files += ROOT.glob("openslopeone/**/*.html")
    named = {page for file in files for page in re.findall(r"docs/([\w-]+\.md)", file.read_text())}
    assert named <= set(PAGES)


def test_every_command_option_setting_and_method_is_in_the_reference():
    wanted = {f"`{name}`" for name in FIELDS}
    wanted |= {f"`{name}" for name in vars(OpenSlopeOne) if not name.startswith("_")}
    list_options = {f"--{name.replace('_', '-')}" for name in ListOptions.__annotations__}
    for name, command in main.commands.items():
        wanted.add(f"`{name}")
        wanted |= {p.opts[0] for p in command.params if isinstance(p, click.Option)} - list_options
    reference = text_of("reference.md", "files.md")
    assert [word for word in sorted(wanted) if word not in reference] == []
    assert [
        name for name in ListOptions.__annotations__ if f"`{name}`" not in text_of("options.md")
    ] == []


def test_the_table_of_kinds():
    rows = re.findall(r"^\| `(\w+)` \| (-?\d*) ?\| (`.*`) \|$", text_of("events.md"), re.M)
    assert len(rows) == 13
    for kind, weight, others in rows:
        [found] = {find_kind(name) for name in (kind, *re.findall("`(.*?)`", others))}
        assert (found.strength, found.undoes) == (int(weight or 0) / 10, not weight)


def test_every_example_in_the_config_file_is_a_setting():
    text, count = re.subn(r"^; (?=\w+ =|\[list)", "", text_of("../config.ini"), flags=re.M)
    Path("all.ini").write_text(text)
    settings, defaults = load_settings("all.ini", {}), load_settings(None, {})
    changed = [name for name in FIELDS if getattr(settings, name) != getattr(defaults, name)]
    assert len(changed) == count - 4 > 15  # the API key is blank, and four lines make one list
