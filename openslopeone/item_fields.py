"""What an item can have, declared once.

Our table, the settings of a linked one, `set_item`, imports, the command line and HTTP all derive
from this. A new field also needs a migration, for its column.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypedDict

from openslopeone.inputs import (
    MAX_BOOST,
    MAX_CATEGORY_LENGTH,
    MAX_ID_LENGTH,
    MAX_IMAGE_LENGTH,
    MAX_RATING,
    MAX_TITLE_LENGTH,
    Id,
    Moment,
)
from openslopeone.options import Category, Number, Option, Parent, Switch, Text, Time, declared

# What items are called in the header of a file.
ITEM_WORDS = (
    "item|movie|product|artist|book|song|track|film|game|anime|article|video|album|business|goods"
)
CATEGORY = r"[^|,\s](?:[^|,]*[^|,\s])?"  # one name in a linked cell, between bars or commas


@dataclass(frozen=True)
class Column:
    """Where a field is found.

    Attributes:
        headers: Patterns for its name in a file, best first, without case or punctuation.
        linked: What a linked table's column must hold, or None if the field is always ours.
        unset: Its value in an item that was never given one.
        indexed: Whether our table has an index on it.
    """

    headers: tuple[str, ...]
    linked: Literal["text", "names", "number", "time"] | None = None
    unset: Any = None
    indexed: bool = False


class ItemFields(TypedDict, total=False):
    """The keywords of `set_item`, in the order of a file that has no header."""

    title: Annotated[
        str | None,
        Text("What lists call it.", longest=MAX_TITLE_LENGTH),
        Column(
            (
                f"({ITEM_WORDS})?title",
                f"({ITEM_WORDS}|prod)?name",
                f"{ITEM_WORDS}|label",
                "description",
            ),
            linked="text",
        ),
    ]
    categories: Annotated[
        str | Iterable[str] | None,
        Category("All of its categories.", flag="category"),
        Column(
            (
                f"({ITEM_WORDS})?(categor(y|ies)|genres?)",
                "tags?",
                "maincategory|categoryl1",
                f"({ITEM_WORDS})?category(name|code)",
            ),
            linked="names",
        ),
    ]
    hidden: Annotated[
        bool | None,
        Switch("Whether to keep it out of every list."),
        Column(("(is)?hidden|hide",), unset=False),
    ]
    image: Annotated[
        str | None,
        Text("The address of its picture.", longest=MAX_IMAGE_LENGTH),
        Column(
            (f"({ITEM_WORDS})?(images?|picture|photo|thumbnail)(url|src|link)?|imurl",),
            linked="text",
        ),
    ]
    available: Annotated[
        bool | None,
        Switch("Whether it is in stock. It is listed only if it is."),
        Column(
            ("(is)?(available|instock)|availability|stockstatus", "stock(quantity|qty)?"),
            linked="number",
            unset=True,
            indexed=True,
        ),
    ]
    boost: Annotated[
        float | None,
        Number("What its scores are multiplied by; 1 is neutral.", most=MAX_BOOST),
        Column(("boost",), unset=1, indexed=True),
    ]
    parent: Annotated[
        Id | None,
        Parent(
            "The product that it is a variant of, from the next build on.", longest=MAX_ID_LENGTH
        ),
        Column((f"parent({ITEM_WORDS})?(id|sku|code)?|itemgroupid",), linked="names"),
    ]
    price: Annotated[
        float | None,
        Number("What it costs.", most=MAX_RATING - 1),
        Column(("price", f"({ITEM_WORDS}|unit|variant|regular)price"), linked="number"),
    ]
    brand: Annotated[
        str | None,
        Text("Who makes it.", longest=MAX_CATEGORY_LENGTH),
        Column(("brands?(name)?", "manufacturer|vendor"), linked="names"),
    ]
    added_at: Annotated[
        Moment | str | None,
        Time("When it was added. By default, it is as old as its first event.", flag="added"),
        Column(("(added|created|published)(at|on)|added|date(added|created)",), linked="time"),
    ]


@dataclass(frozen=True)
class ItemField:
    """`role` is its name in a setting or an option, such as `category` in `category_column`."""

    name: str
    role: str
    option: Option
    column: Column


ITEM_FIELDS = [
    ItemField(name, option.flag or name, option, ItemFields.__annotations__[name].__metadata__[1])
    for name, option in declared(ItemFields).items()
]
LINKED_FIELDS = [field for field in ITEM_FIELDS if field.column.linked]


def split_categories(cell: str | None) -> list[str]:
    """The names in a linked table's cell."""
    return re.findall(CATEGORY, cell or "")
