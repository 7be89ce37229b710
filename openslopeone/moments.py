"""Times as callers give them, and as they are stored: seconds since 1970."""

import numbers
import reprlib
import time
from datetime import UTC, date, datetime
from typing import Any

from openslopeone.errors import InputError

Moment = datetime | float
LATEST = 1e11  # in the year 5138; a larger number is most likely in milliseconds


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
