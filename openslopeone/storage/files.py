"""The sql/ and migrations/ folders that ship with the package."""

import re
from functools import cache
from pathlib import Path
from string import Template


def folder(name: str) -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def fill(name: str, /, **parts: object) -> str:
    """A template from sql/, less its opening comment. Each part takes its line's indent."""
    return "\n".join(
        line.substitute(
            {key: str(part).replace("\n", f"\n{indent}") for key, part in parts.items()}
        )
        for indent, line in _lines(name)
    )


@cache
def _lines(name: str) -> list[tuple[str, Template]]:
    text = (folder("sql") / f"{name}.sql").read_text(encoding="utf-8")
    lines = re.sub(r"\A(--.*\n)*", "", text).splitlines()
    return [(" " * (len(line) - len(line.lstrip())), Template(line)) for line in lines]
