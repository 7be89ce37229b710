"""What callers get back, and the words and limits that every layer shares."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Id = int | str
IdType = Literal["integer", "text"]
Method = Literal["neighbors", "weighted", "basic", "bipolar", "popular"]
Values = Literal["ratings", "plays", "events"]
Pairs = Literal["all", "strongest"]
Builder = Literal["python", "procedure", "dask"]

MAX_ID_LENGTH = 255
MAX_TITLE_LENGTH = 1000
MAX_CATEGORY_LENGTH = 255
MAX_RATING = 10**10  # exclusive, either side of zero: what DECIMAL(14,4) holds
UNIT = 10_000  # ratings are summed as whole ten-thousandths, so sums are exact
FORMULA = r"^\s*[=+\-@]|^[\t\r]"  # text that a spreadsheet would run; CSV puts a ' before it


@dataclass(frozen=True)
class Recommendation:
    """One row of a list. `source` is the method that scored it, or "popular" for filler.

    Scores compare only within one source, and are not clipped to the rating scale.
    """

    item_id: Id
    score: float
    source: str
    title: str | None = None


@dataclass(frozen=True)
class Prediction:
    """A rating clipped to the scale, and how much evidence stands behind it.

    `support` counts co-ratings for the classic methods and the user's items for `neighbors`.
    `source` is a method, or "baseline", "user_mean" or "global_mean".
    """

    rating: float
    support: int
    source: str


@dataclass(frozen=True)
class Reason:
    """One of the user's items, and its share of a recommendation's score."""

    item_id: Id
    rating: float
    contribution: float
    title: str | None = None


@dataclass(frozen=True)
class Explanation:
    """The reasons, largest first. Their contributions add up to `score`; filler has none."""

    item_id: Id
    score: float
    source: str
    reasons: tuple[Reason, ...]


@dataclass(frozen=True)
class ImportReport:
    """`rows` were read; less `skipped` bad ones and merged `repeats`, `stored` were written."""

    rows: int
    stored: int
    repeats: int
    skipped: int
    users: int
    items: int
    read_as: str


@dataclass(frozen=True)
class BuildReport:
    """`rows` is the size of oso_slope_one, and `seconds` the time per phase.

    `repeats` and `skipped` count source rows that were merged or unusable. `heavy_users` were
    left out for having more than `max_user_ratings` ratings.
    """

    builder: Builder
    pairs: Pairs
    ratings: int
    users: int
    items: int
    rows: int
    neighbors: int
    repeats: int
    skipped: int
    heavy_users: int
    seconds: dict[str, float]


@dataclass(frozen=True)
class RefreshReport:
    """How many users had changed, and how many pair rows that touched."""

    users: int
    rows: int
    seconds: float


@dataclass(frozen=True)
class Run:
    """One build or refresh. `outcome` is running, ok, failed or interrupted."""

    kind: str
    holder: str
    started_at: datetime
    finished_at: datetime | None
    outcome: str
    error: str | None


@dataclass(frozen=True)
class Status:
    """Times are UTC. `ratings`, `users`, `items` and `rows` describe the published model."""

    database: str
    schema_version: str
    values: Values
    pairs: Pairs | None
    built_at: datetime | None
    refreshed_at: datetime | None
    age_seconds: float | None
    ratings: int
    users: int
    items: int
    rows: int
    bytes: int
    runs: tuple[Run, ...]
