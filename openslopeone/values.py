"""What stored values mean: stars, play counts, or kinds of event and statuses of orders.

Other modules ask a `Meaning` what to do, and never compare the setting's name.
"""

import logging
import math
import re
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal, InvalidOperation
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from openslopeone.errors import InputError
from openslopeone.inputs import MAX_KIND_LENGTH, MAX_RATING, is_storable

Values = Literal["ratings", "plays", "events"]
Scale = tuple[float, float]
EVERY_RATING = (-float(MAX_RATING), float(MAX_RATING))

UNIT = 10_000  # values are summed as whole ten-thousandths, so that sums are exact
# A play count as a share of its user's highest, in ten-thousandths, rounded half up. The database
# and Polars both run this text.
SHARE_SQL = "FLOOR(rating * 1.0e4 / MAX(rating) OVER (PARTITION BY user_id) + 0.5)"

# Weights given in the `kinds` setting, by name.
KindWeights = tuple[tuple[str, float], ...]

PURCHASE, VIEW, OTHER = "purchase", "view", "other"
ALMOST_OWNED = 0.9999  # a strength of 1 means that the user has the item
SEPARATORS = " _-"  # ignored in a name, as is case
log = logging.getLogger("openslopeone")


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


class Kind(NamedTuple):
    """What an event means.

    Attributes:
        family: One of "purchase", "cart", "wishlist", "view" and "other".
        strength: Its weight as a share of a purchase's. It is negative if it counts against.
        undoes: Whether it takes back earlier events of its family, as a return does.
    """

    family: str
    strength: float
    undoes: bool = False

    @property
    def matters(self) -> bool:
        return bool(self.strength) or self.undoes


# The default weight of each usual kind, and its synonyms. A weight for one is a weight for all.
USUAL = {
    VIEW: (1, "view viewed pageview productview detailview detail viewitem visit seen pv"),
    "click": (1, "click clicked productclick selectitem"),
    "wishlist": (3, "wishlist addtowishlist favorite favourite fav like save bookmark"),
    "cart": (3, "cart addtocart addedtocart basket addtobasket checkout begincheckout"),
    PURCHASE: (10, "purchase purchased buy bought order ordered transaction sale paid completed"),
}
FAMILIES = {VIEW: VIEW, "click": VIEW, "wishlist": "wishlist", "cart": "cart", PURCHASE: PURCHASE}
OTHER_WEIGHTS = {"play": 3, "share": 3, "skip": -1, "impression": 0}
# Names, GA4's and Segment's among them, that mean another kind unless they are given a weight.
MEANT_BY = {
    VIEW: "productviewed viewedproduct viewproduct viewcontent itemviewed read",
    "click": "productclicked clickedproduct",
    "wishlist": "productaddedtowishlist addedtowishlist liked saved star starred thumbsup upvote",
    "cart": "productadded addedproduct wishlistproductaddedtocart cartviewed viewcart "
    "checkoutstarted addshippinginfo addpaymentinfo",
    PURCHASE: "ordercompleted completedorder productpurchased",
    "play": "played listen stream watch",
    "share": "shared productshared",
    "skip": "skipped",
    "dislike": "disliked thumbsdown downvote notinterested",
    "impression": "viewitemlist productlistviewed viewpromotion promotionviewed",
}
UNDOING = {
    PURCHASE: "return returned refund refunded cancel cancelled canceled cancellation "
    "orderrefunded ordercancelled",
    "cart": "remove removefromcart removedfromcart removefrombasket productremoved removedproduct",
    "wishlist": "removefromwishlist productremovedfromwishlist unlike unsave unfavorite",
}
# The statuses of orders that do not count, and of those that do.
UNSOLD = (
    r"(?i)^(wc-)?(cancell?ed|(fully.|order.)?refunded|returned|failed|void(ed)?|expired|declined"
    r"|fraud|trash|(checkout.|auto.)?draft|unpaid|(pending|awaiting)(.payment)?|on.hold|holded"
    r"|rejected|storniert|annul(é|ée|lato)|remboursée?|cancelad[oa]|reembolsad[oa])$"
)
SOLD = (
    r"(?i)^(wc-)?(paid|completed?|processing|authori[sz]ed|confirmed|approved|invoiced|(un)?shipped"
    r"|dispatched|delivered|(un)?fulfilled|partially.(paid|refunded|shipped)|success(ful)?)$"
)
PLAYING_KINDS = ("play", "played", "listen", "stream", "watch")


def plain_kind(name: str) -> str:
    """The name as it is looked up, so that Add_To_Cart is addtocart."""
    return re.sub(f"[{SEPARATORS}]", "", name).lower()


def find_kind(name: str | None, given: KindWeights = ()) -> Kind | None:
    """What a name means, or None if it is unknown. An event with no name is a purchase."""
    return known_kinds(given).get(plain_kind(name or ""))


def checked_kind(name: str, given: KindWeights) -> str:
    """A caller's kind. An unknown one is allowed, and logged the first time."""
    if not name or not is_storable(name, MAX_KIND_LENGTH):
        raise InputError(f"`kind` must be text of 1 to {MAX_KIND_LENGTH} characters.")
    _warn_once_if_unknown(name, given)
    return name


@lru_cache(maxsize=1000)
def _warn_once_if_unknown(name: str, given: KindWeights) -> None:
    if not find_kind(name, given):
        log.warning("The kind %r counts for nothing until the `kinds` setting names it.", name)


@cache
def known_kinds(given: KindWeights = ()) -> dict[str, Kind]:
    """Each kind by its plain name."""
    usual_of = {name: usual for usual, (_, names) in USUAL.items() for name in names.split()}
    chosen = {usual_of.get(name, name): weight for name, weight in given}
    weights = {usual: chosen.get(usual, weight) for usual, (weight, _) in USUAL.items()}
    weights |= OTHER_WEIGHTS | {"dislike": -weights[PURCHASE]} | chosen

    meant_by = {name: meant for meant, names in MEANT_BY.items() for name in names.split()}

    def weighed(name: str) -> Kind:
        strength = max(-1.0, round(weights[name] / weights[PURCHASE], 4))
        if strength >= 1 and (name == PURCHASE or name in chosen.keys() - USUAL.keys()):
            return Kind(PURCHASE, 1.0)
        family = FAMILIES.get(meant_by.get(name, name), OTHER)
        family = family if strength > 0 and family != PURCHASE else OTHER
        return Kind(family, min(strength, ALMOST_OWNED))

    found = {name: weighed(meant) for name, meant in meant_by.items()}
    found |= {name: weighed(usual) for name, usual in (usual_of | {"": PURCHASE}).items()}
    found |= {name: weighed(name) for name in weights}
    for family, names in UNDOING.items():
        found |= {name: Kind(family, 0.0, True) for name in names.split() if name not in chosen}
    return found


def parse_kinds(given: object) -> KindWeights:
    """From "view:1, cart:3" or a mapping. Raises a ValueError that says what is allowed."""
    try:
        pairs = (part.split(":") for part in given.split(",")) if isinstance(given, str) else given
        weights = {plain_kind(str(name)): float(weight) for name, weight in dict(pairs).items()}  # type: ignore[call-overload]
    except (TypeError, ValueError):
        weights = {}
    owning = USUAL[PURCHASE][1].split()
    if not weights or not all(
        name.isalnum() and abs(weight) < 1e9 and (weight > 0 or name not in owning)
        for name, weight in weights.items()
    ):
        raise ValueError("names with their weights, such as view:1, cart:3, skip:-1")
    return tuple(sorted(weights.items()))
