"""The call that gives a list, written out in Python, SQL and HTTP so that it runs as copied."""

import json
import re
import shlex
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from openslopeone.database.dialects import Dialect
from openslopeone.facade import OpenSlopeOne
from openslopeone.named_lists import ListKind
from openslopeone.options import list_request
from openslopeone.preview.lookups import Site
from openslopeone.queries import named
from openslopeone.queries.questions import Question, as_json, ask, visitor_history
from openslopeone.queries.statements import list_sql
from openslopeone.results import Recommendation, ShownList
from openslopeone.tracking.showing import Tracker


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
        return f"oso.{self.kind.call}({', '.join((*map(repr, self.arguments.values()), *options))})"

    def sql(self, site: Site, listed: list[Recommendation]) -> str | None:
        if site.can_call and self.kind.has_query and self.options.keys() == {"limit"}:
            given = (as_json(v) if isinstance(v, list) else v for v in self.arguments.values())
            values = (_literal(site.layout.dialect, v) for v in (*given, self.options["limit"]))
            return f"CALL oso_{self.kind.name}({', '.join(values)});"
        about = visitor_history(self.subject) if self.kind.about == "ratings" else self.subject
        user = self.arguments.get("user_id")
        return _whole_query(
            site, ask(site.state, self.kind, list_request(self.options), user, about)
        )

    def http(self) -> tuple[str, dict[str, Any] | None]:
        """The path, and any body."""
        route = self.kind.route
        if self.arguments and "{" not in route:
            return route, self.arguments | self.options
        path = route.removeprefix("/users/{user_id}") if self.subject is None else route
        path = path.format_map(dict.fromkeys(self.arguments, quote(str(self.subject), safe="")))
        query = (f"{name}={quote(str(value), safe='')}" for name, value in self.options.items())
        return f"{path}?{'&'.join(query)}", None


@dataclass(frozen=True)
class NamedCall:
    """The same for a named list. `given` has the keywords of `show`."""

    name: str
    kind: ListKind
    given: dict[str, Any]

    def answer(self, oso: OpenSlopeOne) -> list[Recommendation]:
        return Tracker(oso._lists, logs=False).show(self.name, named.Showing(**self.given))

    def python(self) -> str:
        keywords = "".join(f", {name}={value!r}" for name, value in self.given.items())
        return f"oso.show({self.name!r}{keywords})"

    def sql(self, site: Site, listed: list[Recommendation]) -> str | None:
        if site.can_call:
            return (
                f"CALL oso_show_{self.name}({_literal(site.layout.dialect, as_json(self.given))});"
            )
        question = named.question(site.state, self.name, named.Showing(**self.given))
        is_control = isinstance(listed, ShownList) and listed.control
        return _whole_query(site, named.for_control_group(question) if is_control else question)

    def http(self) -> tuple[str, dict[str, Any] | None]:
        return f"/lists/{self.name}", self.given


def python_program(oso: OpenSlopeOne, call: str) -> str:
    given = oso._store.arguments
    arguments = [repr(given["db"])] if "db" in given else []
    arguments += [f"config={given['config']!r}"] if "config" in given else []
    opening = f"oso = OpenSlopeOne({', '.join(arguments)})"
    return f"from openslopeone import OpenSlopeOne\n{opening}\nprint({call})"


def curl(server: str, key: str, path: str, body: dict[str, Any] | None) -> str:
    words = ["curl", *["--path-as-is"] * bool(re.search(r"/\.\.?/", path)), server + path]
    words += ["-H", f"Authorization: Bearer {key}"]
    if body is not None:
        words += ["-H", "Content-Type: application/json", "-d", json.dumps(body)]
    return shlex.join(words)


def _whole_query(site: Site, question: Question) -> str | None:
    """The statement with its values written in, unless its reader must count caps or skip rows."""
    if question.shape.caps or question.wanted.start:
        return None
    dialect, values = site.layout.dialect, question.parameters
    sql = list_sql(site.layout, question.subject, question.shape)
    return (
        re.sub(r"\\:|:(\w+)", lambda at: _literal(dialect, values[at[1]]) if at[1] else ":", sql)
        + ";"
    )


def _literal(dialect: Dialect, value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(_literal(dialect, each) for each in value)})"
    if not isinstance(value, str):
        return "NULL" if value is None else repr(value)
    # What a backslash means depends on the server's mode, and a page cannot show every character.
    if value.isprintable() and "\\" not in value:
        return "'{}'".format(value.replace("'", "''"))
    return "_utf8mb4 " * dialect.enforces_types + dialect.literal_sql(value)
