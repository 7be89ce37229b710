"""What the `values` setting means: whether a stored number is stars, a play count or nothing.

Other modules ask a `Meaning` what to do, and never compare the setting's name.
"""

import math
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal, InvalidOperation
from typing import Literal, NamedTuple

from openslopeone.errors import InputError
from openslopeone.limits import MAX_RATING

Values = Literal["ratings", "plays", "events"]
Scale = tuple[float, float]
EVERY_RATING = (-float(MAX_RATING), float(MAX_RATING))

UNIT = 10_000  # values are summed as whole ten-thousandths, so that sums are exact
# A play count as a share of its user's highest, in ten-thousandths, rounded half up. The database
# and Polars both run this text.
SHARE_SQL = "FLOOR(rating * 1.0e4 / MAX(rating) OVER (PARTITION BY user_id) + 0.5)"


class Rule(NamedTuple):
    """A value must lie from `low` to `high`. `fault` completes a sentence about one outside."""

    low: float
    high: float
    fault: str


FITS = Rule(1 / UNIT - MAX_RATING, MAX_RATING - 1 / UNIT, f"is not below {MAX_RATING:,} in size")


@dataclass(frozen=True)
class Meaning:
    """How one kind of value is checked and read.

    Attributes:
        name: The `values` setting.
        noun: What a message calls one value.
        is_opinion: It lies on a scale from dislike to like. Every row needs one, and it can be
            predicted.
        is_count: It counts uses. A row without one is one use, zero is no use, and it is read as
            a share of the user's highest.
    """

    name: Values
    noun: str
    is_opinion: bool
    is_count: bool

    @property
    def has_number(self) -> bool:
        """If not, every row counts as 1."""
        return self.is_opinion or self.is_count

    @property
    def has_kinds(self) -> bool:
        """Whether a row is an event, which may be a view, a purchase or a return."""
        return not self.has_number

    def declared_scale(self, scale: Scale | None) -> Scale | None:
        """The `scale` setting, where it applies."""
        return scale if self.is_opinion else None

    def rules(self, scale: Scale | None) -> list[Rule]:
        """What a finite value must satisfy, whether it comes from a call or from a file."""
        rules = [FITS]
        if self.is_count:
            rules.append(Rule(0, FITS.high, "is negative"))
        if declared := self.declared_scale(scale):
            rules.append(Rule(*declared, "is outside the scale {:g} to {:g}".format(*declared)))
        return rules

    def checked(self, given: object, scale: Scale | None) -> float:
        """A caller's value as it is stored: to four decimals, or 1 where there is no number."""
        if not self.has_number:
            return 1.0
        return checked_number(given, self.noun, self.rules(scale))


def checked_number(given: object, noun: str, rules: Iterable[Rule] = (FITS,)) -> float:
    """The number to four decimals, or an InputError that names the rule that it breaks."""
    try:
        value = float(Decimal(str(given)).quantize(Decimal("0.0001"), ROUND_HALF_UP))
    except InvalidOperation:
        value = math.nan
    if math.isnan(value):
        raise InputError(
            f"The {noun} {reprlib.repr(given)} is not a finite number under {MAX_RATING:,}."
        )
    for low, high, fault in rules:
        if not low <= value <= high:
            raise InputError(f"The {noun} {value:g} {fault}.")
    return value


RATINGS = Meaning("ratings", "rating", is_opinion=True, is_count=False)
PLAYS = Meaning("plays", "count", is_opinion=False, is_count=True)
EVENTS = Meaning("events", "event", is_opinion=False, is_count=False)
MEANINGS: dict[Values, Meaning] = {meaning.name: meaning for meaning in (RATINGS, PLAYS, EVENTS)}
