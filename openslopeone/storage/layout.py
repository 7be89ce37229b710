"""Where the ratings are and what they mean: all that the text of our SQL depends on."""

import json
import math
import numbers
import re
import reprlib
from dataclasses import asdict, dataclass, field
from decimal import ROUND_HALF_UP, Decimal, InvalidOperation
from functools import cache
from typing import Self

from openslopeone.errors import InputError
from openslopeone.results import MAX_ID_LENGTH, MAX_RATING, Id, IdType, Values
from openslopeone.storage.database import Server

OUR_TABLE = "oso_user_ratings"
# The only collations that tell apart ids differing in case, accents or trailing spaces.
EXACT = {"mysql": "utf8mb4_0900_bin", "mariadb": "utf8mb4_nopad_bin"}


@dataclass(frozen=True)
class Source:
    """A table of ratings. Unless rows are `unique`, the later by `time` and then `key` wins.

    A `native` one is as `migrate` creates it, so its rows need no checking or converting.
    """

    table: str = OUR_TABLE
    schema: str | None = None
    user: str = "user_id"
    item: str = "item_id"
    value: str | None = "rating"
    time: str | None = None
    key: tuple[str, ...] = ()
    unique: bool = True
    native: bool = True
    user_collation: str | None = None

    @property
    def name(self) -> str:
        return f"{self.schema}.{self.table}" if self.schema else self.table

    @property
    def ours(self) -> bool:
        return self.table == OUR_TABLE and self.schema is None


@dataclass(frozen=True)
class Layout:
    server: Server
    user_ids: IdType = "integer"
    item_ids: IdType = "integer"
    values: Values = "ratings"
    source: Source = field(default_factory=Source)

    @classmethod
    @cache
    def from_json(cls, server: Server, text: str) -> Self:
        stored = json.loads(text)
        source = Source(**stored["source"] | {"key": tuple(stored["source"]["key"])})
        return cls(server, **stored | {"source": source})

    def to_json(self) -> str:
        return json.dumps({name: value for name, value in asdict(self).items() if name != "server"})

    def id_sql_type(self, ids: IdType) -> str:
        if ids == "integer":
            return "BIGINT"
        return f"VARCHAR({MAX_ID_LENGTH}) CHARACTER SET utf8mb4 COLLATE {EXACT[self.server]}"

    def user(self, given: object) -> Id:
        return _to_id(given, self.user_ids, "user")

    def item(self, given: object) -> Id:
        return _to_id(given, self.item_ids, "item")

    def value(self, given: object, scale: tuple[float, float] | None) -> float:
        """A rating or play count to four decimals; an event is always 1."""
        if self.values == "events":
            return 1.0
        try:
            value = float(Decimal(str(given)).quantize(Decimal("0.0001"), ROUND_HALF_UP))
        except InvalidOperation:
            value = math.nan
        if not abs(value) < MAX_RATING:
            raise InputError(
                f"The value {reprlib.repr(given)} is not a finite number under {MAX_RATING:,}."
            )
        if self.values == "plays" and value < 0:
            raise InputError(f"The play count {value:g} is negative.")
        if self.values == "ratings" and scale and not scale[0] <= value <= scale[1]:
            raise InputError(
                f"The rating {value:g} is outside the scale {scale[0]:g} to {scale[1]:g}."
            )
        return value


def is_text(given: object, longest: int) -> bool:
    """Whether every database stores this string unchanged."""
    fits = isinstance(given, str) and len(given) <= longest
    return fits and not re.search("[\0\ud800-\udfff]", str(given))


def is_integer(text: str) -> bool:
    """Whether this id would come back the same from a BIGINT."""
    return bool(re.fullmatch("0|-?[1-9][0-9]*", text)) and -(2**63) <= int(text) < 2**63


def _to_id(given: object, ids: IdType, role: str) -> Id:
    """In the column's own type: MySQL would match 'abc' to the integer 0, and 1 to '01'."""
    whole = isinstance(given, numbers.Integral) and not isinstance(given, bool)
    text = str(given) if isinstance(given, str) or (whole and abs(given) < 2**128) else ""  # type: ignore[arg-type]
    if not text or not is_text(text, MAX_ID_LENGTH):
        raise InputError(
            f"The {role} id must be an integer, or text of 1 to {MAX_ID_LENGTH} characters "
            "with no NUL."
        )
    if ids == "text":
        return text
    if not is_integer(text):
        raise InputError(
            f"The {role} id {reprlib.repr(text)} is not a 64-bit integer, as {role} ids in this "
            f"database are. To store text ids, run migrate with {role}_ids=text."
        )
    return int(text)
