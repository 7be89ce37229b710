"""What an import returns. Nothing heavy is loaded here."""

from dataclasses import dataclass, field
from typing import Any

from openslopeone.values import Values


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
