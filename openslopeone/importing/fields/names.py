"""The names that people and shops give their columns, as patterns for the result of `plain`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from openslopeone.item_fields import ITEM_FIELDS, ITEM_WORDS

Names = Mapping[str, Sequence[str]]  # each role's patterns, in order of preference

_USER = "user|customer|member|reviewer|client|account|person|profile|listener|reader|buyer|shopper"
_ITEM_ID = (
    f"({ITEM_WORDS})(id|no|number|key|code)|iid|(item|product)?sku|stockcode|asin|isbn(1[03])?"
)
_BASKET = "invoice|basket|transaction|cart|receipt"

ACTIONS: Names = {
    "user": (
        f"({_USER})(user|unique)?(id|no|number|key)|uid",
        f"({_USER})s?",
        "visitor((user|unique)?(id|no|number|key)|s|name)?",
        f"({_USER}|billing)?e?mail(address)?",
        f"({_USER})name",
        "(session|visit)(id)?",
    ),
    "item": (_ITEM_ID, f"({ITEM_WORDS})s?", f"({ITEM_WORDS})(name|title|description)"),
    "rating": (
        "(user|book|movie|item|product|review|star)?(ratings?|scores?)|stars?|overall|rate",
    ),
    "plays": ("(play|listen|view|click)(s|counts?)|counts?|weight|hours(played)?|playtime",),
    "value": ("value|preference|vote|grade",),
    "basket": (f"(order|{_BASKET})id", f"(order|{_BASKET})(no|number)", _BASKET),
    "kind": ("(event|action|interaction|behaviou?r)(type|name|kind)?|kind",),
    "quantity": ("(item|product|order)?(quantity|qty)(ordered|purchased)?|units",),
    "time": (
        "timestamp|datetime|ts|(rated|played|updated|modified)(at|on)|(unix)?(review|rating)time",
        "(rating|review|event|order|invoice|purchase)?date|(created|ordered|happened)(at|on)?",
        "(event|order)?time",
    ),
    "status": ("orderstatus", "status"),
    "visitor": ("(visitor|anonymous|cookie|userpseudo)(id)?", "(session|visit)(id)?"),
    "amount": ("(line|item)(total|amount|revenue)|amount|revenue",),
}
CATALOGUE: Names = {
    "item": (_ITEM_ID, "id", f"({ITEM_WORDS})s?"),
    **{field.role: field.column.headers for field in ITEM_FIELDS},
}
# Columns that hold numbers, but neither a rating nor a count.
OTHER_NUMBERS = ".*(price|cost|total|amount|tax|discount|eventvalue).*|.*id|id.*|index|unnamed0|"


class Export(NamedTuple):
    """A program's export, for the columns that the usual names above would miss or mistake.

    It is recognised by the columns in `marks`. Roles that have no usual names are explained
    where they are read.
    """

    name: str
    marks: tuple[str, ...]
    columns: Mapping[str, str]


_SHOPIFY_ORDERS = ("Name", "Lineitem quantity")
_WOO_ORDERS = ("Order Number", "Item #", "Item Name", "Item Cost")
ACTION_EXPORTS = (
    Export(
        "Shopify orders",
        _SHOPIFY_ORDERS,
        {"user": "Email", "item": "Lineitem sku", "basket": "Name"}
        | {"quantity": "Lineitem quantity", "time": "Created at", "status": "Financial Status"},
    ),
    Export(
        "WooCommerce orders",
        _WOO_ORDERS,
        {"item": "SKU", "basket": "Order Number", "time": "Order Date", "unused": "Item #"},
    ),
    Export("Amazon reviews", ("reviewerID", "asin"), {"time": "unixReviewTime"}),
    Export("Amazon reviews", ("user_id", "parent_asin"), {"item": "parent_asin"}),
)
CATALOGUE_EXPORTS = (
    Export(
        "Shopify products",
        ("Handle", "Title"),
        {"item": "Variant SKU", "product": "Handle", "published": "Published"},
    ),
    Export(
        "Shopify orders",
        _SHOPIFY_ORDERS,
        {"item": "Lineitem sku", "title": "Lineitem name", "unused": "Created at"},
    ),
    Export("WooCommerce products", ("Published", "In stock?"), {"published": "Published"}),
    Export("WooCommerce orders", _WOO_ORDERS, {"item": "SKU", "unused": "Item #"}),
    Export(
        "Amazon products", ("parent_asin", "title"), {"item": "parent_asin", "unused": "images"}
    ),
    Export(
        "RetailRocket properties",
        ("itemid", "property", "value"),
        {"property": "property", "setting": "value", "since": "timestamp"},
    ),
    Export(
        "Online Retail", ("StockCode", "UnitPrice"), {"price": "UnitPrice", "buyer": "CustomerID"}
    ),
    Export("Online Retail II", ("StockCode", "Price"), {"price": "Price", "buyer": "Customer ID"}),
)


def plain(name: str) -> str:
    """Reduce a name so that userId, User-ID, "user id" and `user_id (int)` are all the same."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name).casefold()


@dataclass(frozen=True)
class Wanted:
    """What a reader looks for.

    `options` are the caller's, `width` is the usual number of columns, and `if_uneven` is the
    advice for a file whose lines differ in length.
    """

    names: Names
    exports: Sequence[Export]
    options: Mapping[str, Any]
    width: int
    if_uneven: str

    @property
    def given(self) -> dict[str, str | int]:
        """The columns that the caller named, with options such as `user_column`."""
        chosen = {role: self.options.get(f"{role}_column") for role in self.names}
        return {role: column for role, column in chosen.items() if column is not None}

    def recognised(self, cells: Sequence[str]) -> int:
        """Count the cells that name a wanted column."""
        known = "|".join(pattern for role in self.names.values() for pattern in role)
        exact = [name for name in self.given.values() if isinstance(name, str)]
        exact += [mark for export in self.exports for mark in export.marks]
        names = {name for name in map(plain, exact) if not name.isdigit()} - {"", "none"}
        return sum(name in names or bool(re.fullmatch(known, name)) for name in map(plain, cells))
