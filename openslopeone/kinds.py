"""The kinds of event and what each says about a user's taste, and the statuses of orders."""

import logging
import re
from functools import cache, lru_cache
from typing import NamedTuple

from openslopeone.errors import InputError
from openslopeone.limits import MAX_KIND_LENGTH
from openslopeone.text import is_storable

# Weights given in the `kinds` setting, by name.
KindWeights = tuple[tuple[str, float], ...]

PURCHASE, VIEW, OTHER = "purchase", "view", "other"
ALMOST_OWNED = 0.9999  # a strength of 1 means that the user has the item
SEPARATORS = " _-"  # ignored in a name, as is case
log = logging.getLogger("openslopeone")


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
