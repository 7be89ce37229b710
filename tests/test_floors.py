"""The oldest versions that the package accepts are the ones that CI runs."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]


def versions(lines):
    return {
        requirement.name.lower(): Version(bound.version)
        for requirement in map(Requirement, lines)
        for bound in requirement.specifier
        if bound.operator != "<"
    }


def test_every_floor_is_pinned_in_the_lowest_constraints():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [each for name, each in project["optional-dependencies"].items() if name != "dev"]
    required = [line for lines in (project["dependencies"], *extras) for line in lines]
    floors = versions(required)
    lines = (ROOT / "constraints-lowest.txt").read_text().splitlines()
    pinned = versions(line for line in lines if not line.startswith("#"))
    assert len(floors) == len(required)
    assert {name: pinned.get(name) for name in floors} == floors


def test_each_library_whose_private_parts_we_use_stops_at_the_newest_tested_series():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    tested = versions(line for line in lines if not line.startswith("#"))
    allowed = {
        each.name.lower(): each.specifier for each in map(Requirement, project["dependencies"])
    }
    for name in ("alembic", "numba", "pymysql"):
        assert tested[name] in allowed[name]
        assert f"{tested[name].major}.{tested[name].minor + 1}" not in allowed[name]
