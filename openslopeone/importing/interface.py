"""What an import takes and what it returns. Nothing heavy is loaded here."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Protocol, TypedDict

from openslopeone.item_fields import ITEM_FIELDS
from openslopeone.options import Choice, Option, Switch
from openslopeone.values import Values


class Frame(Protocol):
    """A Polars or pandas data frame."""

    @property
    def columns(self) -> Any: ...


Source = str | os.PathLike[str] | Frame | Iterable[Any]
Column = str | int  # a header name, or a position counted from 1

_COLUMN = Option("Its name, or its position from 1.")


class FileOptions(TypedDict, total=False):
    """How to read any file."""

    item_column: Annotated[Column | None, _COLUMN]
    dates: Annotated[
        Literal["day-first", "month-first"] | None,
        Choice("How to read 01/02/2024. [default: found]", choices=("day-first", "month-first")),
    ]
    delimiter: Annotated[str | None, Option("What separates the columns. [default: found]")]
    header: Annotated[bool | None, Switch("Whether the first row names them. [default: found]")]
    encoding: Annotated[str, Option("Such as latin-1 or utf-16.", "utf-8")]
    skip_bad_rows: Annotated[bool, Switch("Count bad rows instead of stopping.", False)]


class RatingFileOptions(FileOptions, total=False):
    """How to read a file of ratings, play counts or events."""

    user_column: Annotated[Column | None, _COLUMN]
    value_column: Annotated[Column | None, _COLUMN]
    time_column: Annotated[Column | None, _COLUMN]
    basket_column: Annotated[Column | None, _COLUMN]
    kind_column: Annotated[Column | None, _COLUMN]
    quantity_column: Annotated[Column | None, _COLUMN]
    visitor_column: Annotated[Column | None, _COLUMN]
    amount_column: Annotated[Column | None, _COLUMN]
    status_column: Annotated[Column | None, _COLUMN]
    layout: Annotated[
        Literal["baskets", "histories"] | None,
        Choice("A line is a basket, or a user and their items.", choices=("baskets", "histories")),
    ]


class ImportOptions(RatingFileOptions, total=False):
    """How to read such a file, and what to do where its play counts differ from stored ones."""

    add: Annotated[
        bool, Switch("Add play counts, and events with no time, to the stored ones.", False)
    ]
    replace: Annotated[bool, Switch("Replace the stored play counts.", False)]


# How to read a file of items: `title_column` and the like, one for each field.
ItemFileOptions: Any = TypedDict(  # type: ignore[misc]
    "ItemFileOptions",
    FileOptions.__annotations__
    | {f"{each.role}_column": Annotated[Column | None, _COLUMN] for each in ITEM_FIELDS},
    total=False,
)


@dataclass(frozen=True)
class ImportReport:
    """What an import did.

    Attributes:
        rows: The rows read.
        stored: The items, or the pairs of a user and an item, that the source gave.
        repeats: The rows that were merged into another for the same item or pair.
        skipped: The bad rows that `skip_bad_rows` passed over.
        users: The users in the source, guests aside.
        items: The items in the source.
        read_as: The format and the columns that were found.
        values: Whether the rows were ratings, plays or events. None for items.
        logged: The rows added to the log of events and timed plays, guests' among them.
        corrected: The stored order lines that the source changed or took back.
        guests: The rows without a user.
        left_out: How many rows were not stored, by reason.
        first_rows: The first few rows, as they were understood.
        warnings: What deserves a second look.
    """

    rows: int
    stored: int
    repeats: int
    skipped: int
    users: int
    items: int
    read_as: str
    values: Values | None = None
    logged: int = 0
    guests: int = 0
    left_out: dict[str, int] = field(default_factory=dict)
    first_rows: tuple[dict[str, Any], ...] = ()
    warnings: tuple[str, ...] = ()
    corrected: int = 0
