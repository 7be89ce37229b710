"""What the public calls return."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from datetime import date, datetime
from typing import Literal

from openslopeone.inputs import Id
from openslopeone.options import Builder, Pairs
from openslopeone.values import Values

Measure = Literal["revenue", "orders", "opened"]
Procedures = Literal["current", "missing or outdated"]


@dataclass(frozen=True)
class Recommendation:
    """One row of a list. `source` says why the item is there, and is "popular" for the fallback.

    Fallback scores do not compare with the others, and none is clipped to the rating scale.
    """

    item_id: Id
    score: float
    source: str
    title: str | None = None


class ShownList(list[Recommendation]):
    """A named list as one person got it.

    Attributes:
        id: For the `shown` of a click. It is None if the list could not be logged.
        control: Whether the person is in the control group, and so got trending items.
    """

    def __init__(self, items: Iterable[Recommendation], id: int | None, control: bool) -> None:
        super().__init__(items)
        self.id, self.control = id, control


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
    """The reasons, largest first, which add up to `score`. A fallback item has none.

    `prior` is the part of the score that comes from the item's own popularity and trend. It is
    shared among the reasons that speak for the item.
    """

    item_id: Id
    score: float
    source: str
    reasons: tuple[Reason, ...]
    prior: float = 0.0


@dataclass(frozen=True)
class Mix:
    """How much weight a build gave each kind of evidence, and how well that did.

    `ndcg` is the nDCG@10 of the mix on the `held_out` latest actions, and `trending_ndcg` that of a
    plain trending list. Both are None if there were too few; the mix is then the default.
    `plain` names the best plain list, which scored `plain_ndcg`. `beats_plain` is None where chance
    could explain the gap, as is `beats_trending`, for the best list that is the same for everyone.
    """

    weights: dict[str, float]
    held_out: int
    ndcg: float | None
    trending_ndcg: float | None
    plain: str | None = None
    plain_ndcg: float | None = None
    beats_plain: bool | None = None
    beats_trending: bool | None = None


@dataclass(frozen=True)
class Coverage:
    """How many of the `items` were `listed` in the top ten of `people`, stock and boosts aside.

    Unless it `is_whole`, some people or unsold items were left out, and the true number is higher.
    `shares` divides the places among the most popular tenth, the others, new and fallback items.
    `trend_share` is the part of those places' scores that comes from being hot.
    """

    items: int
    listed: int
    people: int
    is_whole: bool
    shares: dict[str, float]
    trend_share: float


@dataclass(frozen=True)
class Note:
    """Something that needs attention. It goes once the `remedy` is followed, and any `command` run.

    `page` is where the preview shows what it is about.
    """

    topic: str
    cause: str
    remedy: str
    command: str | None
    page: str
    blocks_launch: bool = False

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}" + (f" Run: {self.command}" if self.command else "")


@dataclass(frozen=True)
class Verdict:
    """Whether the lists are fit to launch, which is None if nothing has measured them."""

    is_fit: bool | None
    headline: str
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class BuildReport:
    """What a build did.

    `rows` counts the pairs written, and `seconds` gives the time of each phase.
    `repeats` and `skipped` count source rows that were merged or unusable. `heavy_users` were
    left out for having more than `max_user_ratings` ratings. So were `strays`, ratings far outside
    the scale, of which `stray_values` names the furthest. `unknown_kinds` counted for nothing.
    `charges` look like postage or fees, and are kept from leading lists.
    `mix` is None where the ratings have no times. `notes` are those of `Status`.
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
    strays: int
    stray_values: tuple[float, ...]
    unknown_kinds: tuple[str, ...]
    charges: tuple[Id, ...]
    mix: Mix | None
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True)
class RefreshReport:
    """How many users had changed, and how many pair rows that touched."""

    users: int
    rows: int
    seconds: float


@dataclass(frozen=True)
class ForgetReport:
    """How many rows of each sort were deleted. It is false if nothing at all was found.

    `in_model` says whether the model held a copy of the user's ratings.
    """

    ratings: int = 0
    events: int = 0
    dismissals: int = 0
    sign_ins: int = 0
    shown_lists: int = 0
    exported_rows: int = 0
    in_model: bool = False

    @property
    def found(self) -> bool:
        return any(astuple(self))

    def __bool__(self) -> bool:
        return self.found


@dataclass(frozen=True)
class CacheInfo:
    """How many default lists one process answered from its cache, and how many by SQL, and why."""

    hits: int
    misses: int
    reasons: dict[str, int]


@dataclass(frozen=True)
class Run:
    """One build, refresh or the like. `outcome` is running, ok, failed or interrupted.

    A build that got as far as measuring its lists has `ndcg` and `trending_ndcg`, as in `Mix`.
    """

    kind: str
    holder: str
    started_at: datetime
    finished_at: datetime | None
    outcome: str
    error: str | None
    ndcg: float | None = None
    trending_ndcg: float | None = None


@dataclass(frozen=True)
class Status:
    """The state of one database. Times are UTC.

    `ratings`, `users`, `items` and `rows` describe the published model, `bytes` is the size of
    our tables, and `runs` are the latest builds, refreshes and exports, newest first.
    A bare CALL moves `built_at` but not `learned_at`, and `age_seconds` is that of the older.
    `procedures` is None on SQLite, and for an account that may not call them.
    `guests` counts the visitors, and the orders of nameless guests, that the build learned from.
    `newest_data_at` is the time of the latest rating or event, and `data_age_seconds` its age.
    `previous_built_at` is when the model that `rollback` would restore was built.
    """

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
    learned_at: datetime | None
    mix: Mix | None
    procedures: Procedures | None
    newest_data_at: datetime | None
    data_age_seconds: float | None
    previous_built_at: datetime | None
    guests: int
    coverage: Coverage | None
    notes: tuple[Note, ...]
    verdict: Verdict


@dataclass(frozen=True)
class Totals:
    """How often a list was shown and clicked, and what those clicks led to, less refunds."""

    shown: int
    clicks: int
    orders: int
    revenue: float


@dataclass(frozen=True)
class DayTotals(Totals):
    """The same for one list on one day, in UTC."""

    list: str
    day: date


@dataclass(frozen=True)
class Lift:
    """How much more each person bought with our lists than with trending ones: 0.05 is 5%.

    Attributes:
        estimate: None, as are the ends of its 95% interval, until both groups have some buyers.
        people: Those who were shown a list. `control_people` of them were in the control group.
        share: The `control` setting.
        groups_fit: Whether the sizes of the groups fit that share. If not, trust nothing here.
        measure: What is counted. Without amounts it is orders, and without orders, items opened.
        mean: That count for each person who got our lists. `control_mean` is the others'.
        more_people: Roughly how many more are needed to conclude, where that can be said.
    """

    estimate: float | None
    low: float | None
    high: float | None
    people: int
    control_people: int
    share: float
    groups_fit: bool
    measure: Measure
    mean: float
    control_mean: float
    more_people: int | None


@dataclass(frozen=True)
class Report:
    """What the named lists earned from the day `since`. `lift` is None with no control group.

    `conclusion` says what the figures show, and `notes` what they had to leave out.
    """

    since: date
    lists: dict[str, Totals]
    days: tuple[DayTotals, ...]
    lift: Lift | None
    conclusion: str
    notes: tuple[str, ...]
