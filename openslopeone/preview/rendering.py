"""The templates, and the filters that they format values with. Every value is escaped."""

import re
import zlib
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from numbers import Number

import jinja2
from markupsafe import Markup, escape

from openslopeone.moments import as_datetime
from openslopeone.results import Report

HUES = 10  # the stylesheet has a class for each
UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))


def counted(number: float, noun: str, plural: str = "") -> str:
    return f"{number:,.10g} {noun if number == 1 else plural or noun + 's'}"


def day(seconds: float) -> str:
    with suppress(ValueError, OverflowError, OSError):
        return f"{as_datetime(seconds):%d %b %Y}".lstrip("0")
    return "An impossible date"


def dates(report: Report) -> list[date]:
    """Every day that the report covers, and any later one that has a row."""
    count = (datetime.now(UTC).date() - report.since).days + 1
    return sorted(
        {report.since + timedelta(n) for n in range(count)} | {d.day for d in report.days}
    )


def ago(seconds: float) -> str:
    ages = (f"{counted(seconds // size, unit)} ago" for unit, size in UNITS if seconds >= size)
    return next(ages, "just now")


def with_code(message: str) -> Markup:
    """One of our messages, with what it puts in `backticks` shown as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(message))))


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("openslopeone.preview"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    "counted": counted,
    "ago": ago,
    "with_code": with_code,
    "number": "{:,}".format,
    "percent": lambda share: f"{share:.2%}" if 0 < share < 0.01 else f"{share:.0%}",
    "day": day,
    "dates": dates,
    "money": lambda amount: f"{amount:,.2f}" if isinstance(amount, Number) else amount,
    "signed": "{:+.1%}".format,
    "hue": lambda text: zlib.crc32(str(text).encode()) % HUES,
    "initials": lambda title: "".join(word[0] for word in re.findall(r"\w+", title)[:2]),
}
