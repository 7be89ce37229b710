"""The call that gives a list, written out in Python, SQL and HTTP."""

import json
import shlex
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote

from openslopeone.database.dialects import Dialect
from openslopeone.facade import OpenSlopeOne
from openslopeone.ids import Id
from openslopeone.results import Recommendation

SERVER = "http://127.0.0.1:8000"  # where `openslopeone serve` listens by default


class ListNames(NamedTuple):
    """What one list is called in each language. A route without {} takes a POST of the subject."""

    method: str
    query: str | None
    route: str
    subject: str | None = None
    always_needs_key: bool = False


BY_USER = ListNames(
    "get_recommended_items_by_user", "recommend_by_user", "/users/{}/recommendations", "user_id"
)
BY_ITEM = ListNames(
    "get_recommended_items_by_id", "recommend_by_item", "/items/{}/recommendations", "item_id"
)
BY_BASKET = ListNames(
    "get_recommended_items_by_basket", "recommend_by_basket", "/basket/recommendations", "item_ids"
)
BY_RATINGS = ListNames("get_recommended_items_by_ratings", None, "/recommendations", "ratings")
AGAIN = ListNames("get_items_to_buy_again", "buy_again", "/users/{}/again", "user_id", True)
TRENDING = ListNames("get_trending_items", "trending", "/trending")


@dataclass(frozen=True)
class ListCall:
    names: ListNames
    subject: Any = None
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def arguments(self) -> dict[str, Any]:
        return {self.names.subject: self.subject} if self.names.subject else {}

    def answer(self, oso: OpenSlopeOne) -> list[Recommendation]:
        return list(getattr(oso, self.names.method)(**self.arguments, **self.options))

    def python(self) -> str:
        options = (f"{name}={value!r}" for name, value in self.options.items())
        listed = ", ".join((*map(repr, self.arguments.values()), *options))
        return f"oso.{self.names.method}({listed})"

    def sql(self, dialect: Dialect) -> str | None:
        """A CALL, or where there are no procedures, the command that prints the query."""
        if self.names.query is None:
            return None
        given = {
            name: _sql_literal(dialect, value)
            for name, value in (self.arguments | self.options).items()
        }
        if dialect.has_procedures:
            return f"CALL oso_{self.names.query}({', '.join(given.values())});"
        values = ", ".join(f":{name} = {value}" for name, value in given.items())
        return f"openslopeone sql {self.names.query}  # run what it prints with {values}"

    def curl(self, *, has_key: bool) -> str:
        route, words = self.names.route, ["curl"]
        if has_key or self.names.always_needs_key:
            words.append('-H "Authorization: Bearer $OPENSLOPEONE_API_KEY"')
        if self.arguments and "{}" not in route:
            body = shlex.quote(json.dumps(self.arguments | self.options))
            words += [SERVER + route, "-H 'Content-Type: application/json'", f"-d {body}"]
        else:
            if self.subject in (".", ".."):
                words.append("--path-as-is")
            path = route.format(quote(str(self.subject), safe=""))
            words.append(shlex.quote(f"{SERVER}{path}?limit={self.options['limit']}"))
        return " ".join(words)


def _sql_literal(dialect: Dialect, value: Id | list[Id]) -> str:
    if isinstance(value, list):
        value = json.dumps(value, ensure_ascii=False)
    # What a backslash means depends on the server's mode, and a page cannot show every character.
    if isinstance(value, str) and value.isprintable() and "\\" not in value:
        return "'{}'".format(value.replace("'", "''"))
    return dialect.literal_sql(value)
