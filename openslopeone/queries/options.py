"""What a caller may ask of a list, checked."""

import numbers
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypedDict, get_args

from openslopeone.errors import InputError
from openslopeone.results import MAX_CATEGORY_LENGTH, Id, Method
from openslopeone.storage.layout import is_text

MAX_IDS = 50_000  # in `exclude`, and in `only`
MAX_COUNT = 2**31 - 1


class ListOptions(TypedDict, total=False):
    """The keywords of every list. Filters apply before `offset` and the limit."""

    method: Method
    offset: int
    exclude: Iterable[Id] | None
    only: Iterable[Id] | None
    category: str | None
    include_rated: bool
    exclude_top: int | None
    min_support: int
    fallback: bool


@dataclass
class Request:
    limit: int = 20
    method: Method = "neighbors"
    offset: int = 0
    exclude: Iterable[Id] | None = None
    only: Iterable[Id] | None = None
    category: str | None = None
    include_rated: bool = False
    exclude_top: int | None = None
    min_support: int = 1
    fallback: bool = True

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise InputError(
                f"Unknown method {reprlib.repr(self.method)}. "
                f"Use one of {', '.join(get_args(Method))}."
            )
        for name in ("limit", "offset", "min_support", "exclude_top"):
            value = getattr(self, name)
            if name == "exclude_top" and value is None:
                continue
            if not isinstance(value, numbers.Integral) or not 0 <= int(value) <= MAX_COUNT:
                raise InputError(f"`{name}` must be a whole number from 0 to {MAX_COUNT}.")
            setattr(self, name, int(value))
        if self.category is not None and not is_text(self.category, MAX_CATEGORY_LENGTH):
            raise InputError(f"`category` must be text of up to {MAX_CATEGORY_LENGTH} characters.")
        self.exclude, self.only = _ids("exclude", self.exclude), _ids("only", self.only)


def _ids(name: str, given: Iterable[Id] | None) -> list[Id] | None:
    """As a list, since a retry must be able to read it again."""
    if given is None:
        return None
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InputError(f"`{name}` must be a collection of ids, such as [7].")
    ids = [item for item, _ in zip(given, range(MAX_IDS + 1), strict=False)]
    if len(ids) > MAX_IDS:
        raise InputError(f"`{name}` takes at most {MAX_IDS:,} ids.")
    return ids
