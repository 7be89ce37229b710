"""The sql/ and migrations/ folders that ship with the package."""

import re
from functools import cache
from pathlib import Path
from string import Template


def shipped_folder(name: str) -> Path:
    """The folder is inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def fill(name: str, /, **parts: object) -> str:
    """A template from sql/ with each $name filled in, and without its opening comment."""
    return "\n".join(
        line.substitute({key: str(parts[key]).replace("\n", f"\n{indent}") for key in keys})
        for indent, line, keys in _lines(name)
    )


@cache
def _lines(name: str) -> list[tuple[str, Template, list[str]]]:
    text = (shipped_folder("sql") / f"{name}.sql").read_text(encoding="utf-8")
    lines = re.sub(r"\A(--.*\n)*", "", text).splitlines()
    indented = ((" " * (len(line) - len(line.lstrip())), Template(line)) for line in lines)
    return [(indent, line, line.get_identifiers()) for indent, line in indented]
