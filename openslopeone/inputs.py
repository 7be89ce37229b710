"""What callers may give: the limits on its size, and the forms of text, ids and times.

docs/limits.md lists the limits for users.
"""

import numbers
import re
import reprlib
import time
from datetime import UTC, date, datetime
from typing import Any, Literal

from openslopeone.errors import InputError

MAX_ID_LENGTH = 255
MAX_TITLE_LENGTH = 1000
MAX_CATEGORY_LENGTH = 255
MAX_IMAGE_LENGTH = 2000
MAX_KIND_LENGTH = 64
MAX_PARAMETER_LENGTH = 1000
MAX_BOOST = 10**6
MAX_RATING = 10**10  # exclusive, on either side of zero: what DECIMAL(14,4) holds
MAX_IDS = 50_000  # in one option or argument that lists ids
MAX_COUNT = 2**31 - 1  # of a limit, an offset or any other whole-number option
DEFAULT_MAX_USER_RATINGS = 5000
FEW_MEMBERS = 2000  # the most items in a category that counts as small
LATEST_EVENTS = 160  # a list's scores come from this many of a person's timed events

# Unless the user has asked for every pair, a build stores them all only up to this many.
MAX_AUTOMATIC_PAIRS = 20_000_000
# A build refuses ratings that have shrunk below this share of their recent peak, unless no more
# than ORDINARY_LOSS are gone and half are left. The peak halves in HALF_LIFE_OF_PEAK seconds.
LEAST_SHARE_LEFT = 0.75
ORDINARY_LOSS = 100
HALF_LIFE_OF_PEAK = 30 * 86400
# Stray values are looked for once there are this many ratings, and are at most this share of them.
FEWEST_FOR_STRAYS = 50
MOST_STRAYS = 0.05
NARROWEST_SCALE = 2  # as that of thumbs, from -1 to 1
MAX_USER_RATINGS = 100_000  # the most that the setting `max_user_ratings` can be

# How a formula can start in a spreadsheet. Some also accept the full-width signs.
FORMULA = re.compile("\\s*[-=+@\uff0d\uff1d\uff0b\uff20]|[\t\r]")
SIGNED_NUMBER = re.compile(r"[-+][0-9]+(\.[0-9]+)?")
# Control characters and direction overrides, which would let a title command the terminal.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

Id = int | str
IdType = Literal["integer", "text"]
WHOLE_WITH_POINT = r"^(0|-?[1-9][0-9]*)\.0+$"  # as a spreadsheet or pandas writes a whole number

Moment = datetime | float
LATEST = 1e11  # in the year 5138; a larger number is most likely in milliseconds


def is_storable(given: object, longest: int) -> bool:
    """Whether this is a string that every database stores unchanged."""
    fits = isinstance(given, str) and len(given) <= longest
    return fits and not re.search("[\0\ud800-\udfff]", str(given))


def spreadsheet_text(text: str) -> str:
    """The text as a CSV cell: with a ' in front if a spreadsheet would run it as a formula.

    A formula behind apostrophes of its own gets one too, so that no two texts share a spelling.
    """
    bare = text.lstrip("'")
    return f"'{text}" if FORMULA.match(bare) and not SIGNED_NUMBER.fullmatch(bare) else text


def printable(text: str) -> str:
    """The text with its control characters written as escapes."""
    return UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], text)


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


def epoch_seconds(at: object, name: str = "at") -> float:
    """The present for None. A datetime without a zone is UTC, as it is in an import."""
    given: Any = at  # a whole number can be too large for a float
    if at is None:
        return round(time.time(), 6)
    if isinstance(at, date):
        moment = at if isinstance(at, datetime) else datetime(at.year, at.month, at.day)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if isinstance(at, numbers.Real) and not isinstance(at, bool) and abs(given) < LATEST:
        return round(float(at), 6)
    raise InputError(f"`{name}` must be a datetime or seconds since 1970, not {reprlib.repr(at)}.")


def parse_moment(text: str) -> Moment:
    """ISO 8601, or seconds since 1970. Eight digits are a date, as in 20240131."""
    is_seconds = text.replace(".", "", 1).isdigit() and not (len(text) == 8 and text.isdigit())
    return float(text) if is_seconds else datetime.fromisoformat(text)


def as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)
