"""The options of a list, declared once, and the means by which any set of options is declared.

A set of options is a TypedDict whose fields carry an `Option`. The facade unpacks it as typed
keywords, `complete` checks it, and the command line and HTTP derive their parameters from it.
"""

import math
import numbers
import re
import reprlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from itertools import islice
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    TypedDict,
    TypeVar,
    cast,
    get_args,
    get_type_hints,
)

from openslopeone.errors import InputError
from openslopeone.inputs import (
    MAX_CATEGORY_LENGTH,
    MAX_COUNT,
    MAX_IDS,
    MAX_RATING,
    Id,
    convert_id,
    epoch_seconds,
    is_storable,
    parse_moment,
    visitor_id,
)
from openslopeone.values import Rule, checked_number

Method = Literal["neighbors", "weighted", "basic", "bipolar", "popular"]
Pairs = Literal["all", "strongest"]
Builder = Literal["python", "procedure", "dask"]

GROUPS = ("brand", "category", "family")  # what `max_per` can count by
CAP, DURATION = r"\s*(\w+)\s*:\s*([0-9]{1,10})\s*", r"([0-9]{1,7}(?:\.[0-9]+)?) ?([smhdw])"
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}

Options = TypeVar("Options", bound=Mapping[str, Any])


@dataclass(frozen=True)
class Option:
    """An option's description and default. Each subclass is one kind of value.

    `flag` is its name on the command line, where that is not the keyword's.
    """

    help: str
    default: Any = None
    flag: str | None = None
    takes_several: ClassVar[bool] = False

    def checked(self, name: str, given: Any) -> Any:
        """The value to use, or an InputError that says what is allowed."""
        return given


@dataclass(frozen=True)
class Switch(Option):
    """True or false."""

    def checked(self, name: str, given: Any) -> bool:
        # NumPy's booleans are no `bool`. Their type is named so, or `bool_` before NumPy 2.
        is_boolean = type(given).__name__ in ("bool", "bool_")
        if not is_boolean and not (isinstance(given, numbers.Integral) and int(given) in (0, 1)):
            raise InputError(f"`{name}` must be True or False, not {reprlib.repr(given)}.")
        return bool(given)


@dataclass(frozen=True)
class Count(Option):
    """A whole number. Over HTTP, where a stranger chooses it, the maximum can be lower."""

    least: int = 0
    most_over_http: int = MAX_COUNT

    def checked(self, name: str, given: Any) -> int:
        if not isinstance(given, numbers.Integral) or not self.least <= int(given) <= MAX_COUNT:
            raise InputError(f"`{name}` must be a whole number from {self.least} to {MAX_COUNT}.")
        return int(given)


@dataclass(frozen=True)
class Share(Option):
    """A number between 0 and 1."""

    def checked(self, name: str, given: Any) -> float:
        if not isinstance(given, float) or not 0 < given < 1:
            raise InputError(f"`{name}` must be a share between 0 and 1, not {given!r}.")
        return given


@dataclass(frozen=True)
class Number(Option):
    """A number from 0 up, to four decimals."""

    most: float = 0

    @property
    def rule(self) -> Rule:
        return Rule(0, self.most, f"is not from 0 to {self.most:,}")

    def checked(self, name: str, given: Any) -> float:
        return checked_number(given, name, [self.rule])


@dataclass(frozen=True)
class Text(Option):
    """Text that every database stores unchanged."""

    longest: int = 0

    def checked(self, name: str, given: Any) -> str:
        if not is_storable(given, self.longest):
            raise InputError(f"The {name} must be text of up to {self.longest} characters.")
        return str(given)


@dataclass(frozen=True)
class Choice(Option):
    """One of a few words."""

    choices: tuple[str, ...] = ()

    def checked(self, name: str, given: Any) -> Any:
        if given not in self.choices:
            raise InputError(
                f"Unknown {self.flag or name} {reprlib.repr(given)}. "
                f"Use one of {', '.join(self.choices)}."
            )
        return given


@dataclass(frozen=True)
class Choices(Choice):
    """One or more of a few words."""

    takes_several = True

    def checked(self, name: str, given: Any) -> list[str]:
        if isinstance(given, str) or not isinstance(given, Iterable) or not given:
            raise InputError(f"`{name}` must be a list of one or more names, not {given!r}.")
        return [Choice.checked(self, name, word) for word in dict.fromkeys(given)]


@dataclass(frozen=True)
class Category(Option):
    """The name of a category, or several names."""

    takes_several = True

    def checked(self, name: str, given: Any) -> list[str]:
        is_one = isinstance(given, str | bytes) or not isinstance(given, Iterable)
        names = [given] if is_one else list(islice(given, MAX_IDS + 1))
        if len(names) > MAX_IDS:
            raise InputError(f"`{name}` takes at most {MAX_IDS:,} names.")
        if not all(is_storable(each, MAX_CATEGORY_LENGTH) for each in names):
            raise InputError(
                f"`{name}` must be text of up to {MAX_CATEGORY_LENGTH} characters, "
                "or a list of such names."
            )
        return names


@dataclass(frozen=True)
class Ids(Option):
    """Several ids."""

    takes_several = True

    def checked(self, name: str, given: Any) -> list[Id]:
        return listed_ids(name, given)


@dataclass(frozen=True)
class VisitorId(Option):
    """The id of a visitor."""

    def checked(self, name: str, given: Any) -> str | None:
        return visitor_id(given)


@dataclass(frozen=True)
class Parent(Text):
    """The id of a product. Empty text is none."""

    def checked(self, name: str, given: Any) -> str:
        return given if given == "" else str(convert_id(given, "text", name))


@dataclass(frozen=True)
class Time(Option):
    """A datetime, or seconds since 1970, or either as text."""

    def checked(self, name: str, given: Any) -> float:
        with suppress(ValueError):
            given = parse_moment(given) if isinstance(given, str) else given
        return epoch_seconds(given, name)


@dataclass(frozen=True)
class Duration(Option):
    """A timedelta, or text such as 30d."""

    def checked(self, name: str, given: Any) -> timedelta:
        if isinstance(given, timedelta) and given >= timedelta(0):
            return given
        if isinstance(given, str) and (found := re.fullmatch(DURATION, given.strip().lower())):
            return timedelta(seconds=float(found[1]) * SECONDS[found[2]])
        raise InputError(
            f"`{name}` must be a timedelta, or text such as 30d or 12h, not {reprlib.repr(given)}."
        )


@dataclass(frozen=True)
class Range(Option):
    """The lowest and the highest number, as a pair or as text. Either may be left open."""

    def checked(self, name: str, given: Any) -> tuple[float, float]:
        with suppress(TypeError, ValueError, OverflowError):
            ends = [end.strip() for end in given.split(",")] if isinstance(given, str) else given
            low, high = (
                usual if end in (None, "") else float(end)
                for end, usual in zip(islice(ends, 3), (-math.inf, math.inf), strict=True)
            )
            if low <= high:
                return max(low, -MAX_RATING), min(high, MAX_RATING)
        raise InputError(
            f"`{name}` must be the lowest and the highest, such as (10, 25) or the text 10, 25, "
            f"not {reprlib.repr(given)}. Either may be None or blank."
        )


@dataclass(frozen=True)
class Caps(Option):
    """The most items for each of GROUPS, as a mapping or as text such as brand: 2, family: 1."""

    def checked(self, name: str, given: Any) -> dict[str, int]:
        caps = given
        if isinstance(given, str) and re.fullmatch(rf"{CAP}(,{CAP})*", given):
            caps = {group: int(most) for group, most in re.findall(CAP, given)}
        if not isinstance(caps, Mapping) or not caps.keys() <= set(GROUPS):
            raise InputError(
                f"`{name}` must give a number for any of {', '.join(GROUPS)}, such as "
                f"{{'brand': 2}} or the text brand: 2, not {reprlib.repr(given)}."
            )
        return {group: Count("", least=1).checked(name, caps[group]) for group in sorted(caps)}


class ScoreOptions(TypedDict, total=False):
    """How items are scored, in a list, a prediction or an explanation."""

    method: Annotated[Method, Choice("How to score items.", "neighbors", choices=get_args(Method))]
    min_support: Annotated[int, Count("Ignore pairs with fewer co-raters.", 1)]


class FilterOptions(TypedDict, total=False):
    """Which items may be listed. An export takes these too."""

    exclude: Annotated[Iterable[Id] | None, Ids("Never these items.")]
    only: Annotated[Iterable[Id] | None, Ids("Only these items.")]
    category: Annotated[
        str | Iterable[str] | None, Category("Only items in or below these categories.")
    ]
    price: Annotated[
        tuple[float | None, float | None] | str | None, Range("Only prices from LOW to HIGH.")
    ]
    max_age: Annotated[timedelta | str | None, Duration("Only items this new, such as 30d.")]
    max_per: Annotated[
        Mapping[str, int] | str | None, Caps("The most items of one brand, category or family.")
    ]
    exclude_top: Annotated[int | None, Count("Leave out this many of the most rated items.")]
    fallback: Annotated[bool, Switch("Fill a short list with popular items.", True)]


class ListOptions(ScoreOptions, FilterOptions, total=False):
    """The keywords of every list. Filters apply before `offset` and the limit."""

    offset: Annotated[int, Count("Skip this many items, for paging.", 0, most_over_http=10_000)]
    include_rated: Annotated[bool, Switch("Allow items that the user has already.", False)]
    exclude_viewed: Annotated[
        bool | None,
        Switch("Leave out what the user has viewed. The default where nothing is bought."),
    ]
    visitor: Annotated[Id | None, VisitorId("A visitor whose events count as the user's.")]


class Limit(TypedDict, total=False):
    """The length of a list, which Python callers may also give by position."""

    limit: Annotated[int, Count("The most items to list.", 20, most_over_http=1000)]


class ListRequest(Limit, ListOptions, total=False):
    """All that a caller asks of one list."""


class ReportOptions(TypedDict, total=False):
    """What a report covers."""

    days: Annotated[int, Count("How many days to cover, today included.", 28, least=1)]


@cache
def declared(options: type) -> dict[str, Option]:
    """Each option in a set, by its keyword."""
    hints = get_type_hints(options, include_extras=True)
    return {name: hint.__metadata__[0] for name, hint in hints.items()}


def complete(options: type[Options], given: Mapping[str, Any]) -> Options:
    """Every option in a set: those given, checked, and the defaults of the others."""
    known = declared(options)
    completed = {name: option.default for name, option in known.items()}
    for name, value in given.items():
        if name not in known:
            raise TypeError(f"Unexpected keyword {name!r}. The options are {', '.join(known)}.")
        if value is not None or known[name].default is not None:
            completed[name] = known[name].checked(name, value)
    return cast(Options, completed)


def list_request(given: Mapping[str, Any], **positional: Any) -> ListRequest:
    """The checked options of one list, with its defaults."""
    return complete(ListRequest, {**given, **positional})


def listed_ids(name: str, given: Any) -> list[Id]:
    """The ids as a list, which a retry can read again. An endless iterator is refused quickly."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InputError(f"`{name}` must be a collection of ids, such as [7].")
    ids = list(islice(given, MAX_IDS + 1))
    if len(ids) > MAX_IDS:
        raise InputError(f"`{name}` takes at most {MAX_IDS:,} ids.")
    return ids
