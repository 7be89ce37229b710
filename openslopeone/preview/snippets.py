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
from openslopeone.results import Recommendation

SERVER = "http://127.0.0.1:8000"  # where `openslopeone serve` listens by default


@dataclass(frozen=True)
class ListCall:
    kind: ListKind
    subject: Any = None
    options: dict[str, Any] = field(default_factory=dict)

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
            words.append('-H "Authorization: Bearer $OPENSLOPEONE_API_KEY"')
        if self.arguments and "{" not in route:
            body = shlex.quote(json.dumps(self.arguments | self.options))
            words += [SERVER + route, "-H 'Content-Type: application/json'", f"-d {body}"]
        else:
            if self.subject in (".", ".."):
                words.append("--path-as-is")
            path = route.format_map(
                dict.fromkeys(self.arguments, quote(str(self.subject), safe=""))
            )
            words.append(shlex.quote(f"{SERVER}{path}?limit={self.options['limit']}"))
        return " ".join(words)


def _sql_literal(dialect: Dialect, value: Id | list[Id]) -> str:
    if isinstance(value, list):
        value = json.dumps(value, ensure_ascii=False)
    # What a backslash means depends on the server's mode, and a page cannot show every character.
    if isinstance(value, str) and value.isprintable() and "\\" not in value:
        return "'{}'".format(value.replace("'", "''"))
    return dialect.literal_sql(value)
