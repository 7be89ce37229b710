"""User and item ids, which a database holds either as integers or as text."""

import numbers
import re
import reprlib
from typing import Literal

from openslopeone.errors import InputError
from openslopeone.limits import MAX_ID_LENGTH
from openslopeone.text import is_storable

Id = int | str
IdType = Literal["integer", "text"]
WHOLE_WITH_POINT = r"^(0|-?[1-9][0-9]*)\.0+$"  # as a spreadsheet or pandas writes a whole number


def is_integer(text: str) -> bool:
    """Whether this id would come back unchanged from a BIGINT column."""
    return bool(re.fullmatch("0|-?[1-9][0-9]*", text)) and -(2**63) <= int(text) < 2**63


def visitor_id(given: object) -> str | None:
    """A visitor's id as it is stored, or None for none, as an unset cookie gives."""
    return None if given is None or given == "" else str(convert_id(given, "text", "visitor"))


def convert_id(given: object, id_type: IdType, role: str) -> Id:
    """The id in its column's own type, because MySQL would match 'abc' to 0, and 1 to '01'."""
    if type(given) is int and id_type == "integer" and abs(given) < 2**63:
        return given
    whole = isinstance(given, numbers.Integral) and not isinstance(given, bool)
    text = str(given) if isinstance(given, str) or (whole and abs(given) < 2**128) else ""  # type: ignore[arg-type]
    if not text or not is_storable(text, MAX_ID_LENGTH):
        raise InputError(
            f"The {role} id must be an integer, or text of 1 to {MAX_ID_LENGTH} characters "
            "with no NUL."
        )
    if id_type == "text":
        return text
    text = re.sub(WHOLE_WITH_POINT, r"\1", text)
    if not is_integer(text):
        raise InputError(
            f"The {role} id {reprlib.repr(text)} is not a 64-bit integer, as {role} ids in this "
            f"database are. To store text ids, run migrate with {role}_ids=text."
        )
    return int(text)
