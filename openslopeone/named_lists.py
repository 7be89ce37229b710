"""Each kind of list, declared once, and the lists that a site names in its settings.

The SQL and the procedures, HTTP, the command line and the preview all derive from this.
"""

import configparser
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from openslopeone import options
from openslopeone.errors import ConfigError, InputError
from openslopeone.options import ListRequest, declared

# Where a list's scores come from. With "nothing", it is all fallback.
Seeds = Literal["history", "item", "cart", "purchases", "views", "nothing"]
OWN_ITEMS = ("purchases", "views")  # these list only what the person has chosen before


class ListKind(NamedTuple):
    """One kind of list, and what it is called in each interface.

    Attributes:
        purpose: What it lists.
        seeds: Where its scores come from.
        about: The argument that it is about, if any. Most lists also take a `user_id`.
        call: The method of `OpenSlopeOne`.
        name: Its query, its procedure after `oso_`, and its operation in the OpenAPI description.
        route: Its path. One that is about a value and has no place for it takes a POST.
        flag: The option of the `recommend` command that asks for it.
        classic: Its query by weighted Slope One, if it has one.
        has_query: Whether there is a query to paste, and a procedure.
    """

    purpose: str
    seeds: Seeds
    about: Literal["user_id", "item_id", "item_ids", "ratings"] | None
    call: str
    name: str
    route: str
    flag: str | None = None
    classic: str | None = None
    has_query: bool = True

    @property
    def always_needs_key(self) -> bool:
        """Over HTTP, because it shows what the person did."""
        return self.seeds in OWN_ITEMS


BY_USER = ListKind(
    "What a user is likely to want next",
    "history",
    "user_id",
    call="get_recommended_items_by_user",
    name="recommend_by_user",
    route="/users/{user_id}/recommendations",
    classic="classic_by_user",
)
BY_ITEM = ListKind(
    "What is related to an item",
    "item",
    "item_id",
    call="get_recommended_items_by_id",
    name="recommend_by_item",
    route="/items/{item_id}/recommendations",
    flag="item",
    classic="classic_by_item",
)
BY_RATINGS = ListKind(
    "What someone with this history is likely to want next",
    "history",
    "ratings",
    call="get_recommended_items_by_ratings",
    name="recommend_by_ratings",
    route="/recommendations",
    has_query=False,
)
BY_BASKET = ListKind(
    "What is bought with the items in a cart",
    "cart",
    "item_ids",
    call="get_recommended_items_by_basket",
    name="recommend_by_basket",
    route="/basket/recommendations",
    flag="basket",
)
AGAIN = ListKind(
    "What a user may want to buy again",
    "purchases",
    "user_id",
    call="get_items_to_buy_again",
    name="buy_again",
    route="/users/{user_id}/again",
    flag="again",
)
VIEWED = ListKind(
    "What a user has viewed lately",
    "views",
    "user_id",
    call="get_recently_viewed_items",
    name="recently_viewed",
    route="/users/{user_id}/viewed",
    flag="viewed",
)
TRENDING = ListKind(
    "What is rising",
    "nothing",
    None,
    call="get_trending_items",
    name="trending",
    route="/trending",
    flag="trending",
)
LIST_KINDS = (BY_USER, BY_ITEM, BY_RATINGS, BY_BASKET, AGAIN, VIEWED, TRENDING)


KINDS = {kind.flag or "user": kind for kind in LIST_KINDS if kind.has_query}
OPTIONS = {name: option for name, option in declared(ListRequest).items() if name != "visitor"}
SETTINGS = ("kind", "where", "pin", *OPTIONS)
NAME, REMOVED = "[a-z][a-z0-9_]{0,49}", "none"  # a procedure's name ignores case, and is short
# In a `where`: a quoted text or name, which may hold a colon, or else a parameter.
TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|:([A-Za-z_]\w{0,49})""", re.A)


@dataclass(frozen=True)
class NamedList:
    """`settings` are as they were written. `places` says where each was, for an error."""

    name: str
    settings: tuple[tuple[str, str], ...]
    places: Mapping[str, str] = field(default_factory=dict, compare=False)

    def text(self, setting: str) -> str:
        return dict(self.settings).get(setting, "")

    @cached_property
    def kind(self) -> ListKind:
        with self.blaming("kind"):
            if not self.text("kind"):
                raise InputError(f"It needs a `kind`: one of {', '.join(KINDS)}.")
            return KINDS[
                options.Choice("", choices=tuple(KINDS)).checked("kind", self.text("kind"))
            ]

    @cached_property
    def request(self) -> ListRequest:
        request: Any = options.list_request({})
        for name, text in self.settings:
            with self.blaming(name):
                options.Choice("", choices=SETTINGS).checked("setting", name)
                if option := OPTIONS.get(name):
                    request[name] = option.checked(name, _from_text(option, text))
        checked: ListRequest = request
        return checked

    @property
    def pins(self) -> list[str]:
        return _split(self.text("pin"))

    @property
    def item_ids(self) -> list[str]:
        """Every id that its settings name."""
        return [item for name in ("pin", "only", "exclude") for item in _split(self.text(name))]

    @cached_property
    def parameters(self) -> list[str]:
        """The names that a caller must give a value for."""
        return sorted({name for name in TOKEN.findall(self.text("where")) if name})

    @contextmanager
    def blaming(self, setting: str) -> Iterator[None]:
        """Turn an InputError into one that names the line at fault."""
        try:
            yield
        except InputError as error:
            place = self.places.get(setting) or self.places.get("")
            raise ConfigError(
                f"{place + ': ' if place else ''}[list.{self.name}]: {error}"
            ) from None


def parse_lists(given: Any) -> tuple[NamedList, ...]:
    """From a mapping of each name to its settings. They are checked by `migrate`."""
    if isinstance(given, tuple):
        return given
    if not isinstance(given, Mapping) or not all(isinstance(v, Mapping) for v in given.values()):
        raise ValueError("a mapping from each list's name to its settings")
    return tuple(named_list(name, settings) for name, settings in given.items())


def named_list(
    name: str, settings: Mapping[str, Any], places: Mapping[str, str] | None = None
) -> NamedList:
    given = ((key, str(value)) for key, value in settings.items() if value not in (None, ""))
    return NamedList(name, tuple(sorted(given)), places or {})


def _from_text(option: options.Option, text: str) -> Any:
    if isinstance(option, options.Switch):
        return configparser.ConfigParser.BOOLEAN_STATES.get(text.lower(), text)
    if isinstance(option, options.Count):
        return int(text) if re.fullmatch("[0-9]{1,10}", text) else text
    return _split(text) if option.takes_several else text


def _split(text: str) -> list[str]:
    """At commas. One after a backslash is part of a name."""
    parts = (part.strip().replace("\\,", ",") for part in re.split(r"(?<!\\),", text))
    return [part for part in parts if part]
