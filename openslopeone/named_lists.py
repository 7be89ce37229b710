"""The lists that a site names in its settings, each with a kind and fixed options."""

import configparser
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from openslopeone import options
from openslopeone.errors import ConfigError, InputError
from openslopeone.list_kinds import LIST_KINDS, ListKind
from openslopeone.options import ListRequest, declared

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
