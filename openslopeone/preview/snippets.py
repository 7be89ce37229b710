"""The call that gives a list, written out in Python, SQL and HTTP."""

import json
import shlex
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from openslopeone.database.dialects import Dialect
from openslopeone.facade import OpenSlopeOne
from openslopeone.ids import Id
from openslopeone.list_kinds import ListKind
from openslopeone.queries import named
from openslopeone.results import Recommendation

SERVER = "http://127.0.0.1:8000"  # where `openslopeone serve` listens by default
KEY_HEADER = '-H "Authorization: Bearer $OPENSLOPEONE_API_KEY"'
JSON_HEADER = "-H 'Content-Type: application/json'"


@dataclass(frozen=True)
class ListCall:
    kind: ListKind
    subject: Any = None
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.kind.call

    @property
    def arguments(self) -> dict[str, Any]:
        return {self.kind.about: self.subject} if self.kind.about else {}

    def answer(self, oso: OpenSlopeOne) -> list[Recommendation]:
        return list(getattr(oso, self.kind.call)(**self.arguments, **self.options))

    def python(self) -> str:
        options = (f"{name}={value!r}" for name, value in self.options.items())
        listed = ", ".join((*map(repr, self.arguments.values()), *options))
        return f"oso.{self.kind.call}({listed})"

    def sql(self, dialect: Dialect) -> str | None:
        """A CALL, or where there are no procedures, the command that prints the query."""
        if not self.kind.has_query:
            return None
        given = {
            name: _sql_literal(dialect, value)
            for name, value in (self.arguments | self.options).items()
        }
        if dialect.has_procedures:
            return f"CALL oso_{self.kind.name}({', '.join(given.values())});"
        values = ", ".join(f":{name} = {value}" for name, value in given.items())
        return f"openslopeone sql {self.kind.name}  # run what it prints with {values}"

    def curl(self, *, has_key: bool) -> str:
        route, words = self.kind.route, ["curl"]
        if has_key or self.kind.always_needs_key:
            words.append(KEY_HEADER)
        if self.arguments and "{" not in route:
            body = shlex.quote(json.dumps(self.arguments | self.options))
            words += [SERVER + route, JSON_HEADER, f"-d {body}"]
        else:
            if self.subject in (".", ".."):
                words.append("--path-as-is")
            path = route.format_map(
                dict.fromkeys(self.arguments, quote(str(self.subject), safe=""))
            )
            words.append(shlex.quote(f"{SERVER}{path}?limit={self.options['limit']}"))
        return " ".join(words)


@dataclass(frozen=True)
class NamedCall:
    """The same for a named list. `given` has the keywords of `show`."""

    name: str
    kind: ListKind
    given: dict[str, Any]

    def answer(self, oso: OpenSlopeOne) -> list[Recommendation]:
        """Not by `show`, which would log it."""
        return oso._lists.answer(named.question, self.name, named.Showing(**self.given))

    def python(self) -> str:
        keywords = "".join(f", {name}={value!r}" for name, value in self.given.items())
        return f"oso.show({self.name!r}{keywords})"

    def sql(self, dialect: Dialect) -> str | None:
        request = _sql_literal(dialect, json.dumps(self.given, ensure_ascii=False))
        return f"CALL oso_show_{self.name}({request});" if dialect.has_procedures else None

    def curl(self, *, has_key: bool) -> str:
        words = ["curl", *[KEY_HEADER] * (has_key or self.kind.always_needs_key)]
        body = shlex.quote(json.dumps(self.given))
        return " ".join([*words, f"{SERVER}/lists/{self.name}", JSON_HEADER, f"-d {body}"])


def _sql_literal(dialect: Dialect, value: Id | list[Id]) -> str:
    if isinstance(value, list):
        value = json.dumps(value, ensure_ascii=False)
    # What a backslash means depends on the server's mode, and a page cannot show every character.
    if isinstance(value, str) and value.isprintable() and "\\" not in value:
        return "'{}'".format(value.replace("'", "''"))
    return dialect.literal_sql(value)
