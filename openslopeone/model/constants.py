"""The numbers that scoring needs. Queries read them, so this module must not import NumPy."""

from typing import Any, NamedTuple

DECIMALS = 6  # of every learned number, so that each database sums them to the same score
SCORE_DECIMALS = 10  # of a score, so that floating-point noise never breaks a tie
ITEM_DAMPING = 5  # ratings' worth of "no bias" that an item's bias starts from
USER_DAMPING = 10  # ratings' worth of "no bias" that a user's bias starts from
WEIGHT_DAMPING = 0.02  # added to the weights under a predicted rating
MAX_SEEDS = 2000  # only this many of a user's latest ratings are read
STRONG_ROWS = 20  # of an item are in tier 0, which every seed reads. The rest are in tier 1.
ENOUGH_PURCHASES, STRAY_SHARE = 200, 0.002
DAY = 86400.0
HALF_INTEREST = 2 * DAY  # an event this long before the user's latest counts half for its item

SOURCES = ("neighbors", "popular", "viewed", "trending")
NEIGHBORS, POPULAR, VIEWED, TRENDING = range(4)
# A hot item is trending unless a history adds more than this share of its prior.
LEAST_PERSONAL = 0.25


class Scoring(NamedTuple):
    """How a history becomes scores. docs/neighbors.md has the formula.

    The defaults add up the lasting weights of a whole history, whatever its order and ratings.
    """

    ordered: int = 0  # 1 if times count, 0 if a whole history is treated as one instant
    seed_window: int = 50  # a rating with this many later ones no longer counts
    last_decay: float = 0.3
    recent_decay: float = 0.8
    lasting_power: float = 1.0
    low: float = 0.0  # a rating's share runs from 0 at `low` to 1 at `high`
    high: float = 1.0
    level_base: float = 1.0  # a rating counts for level_base + level_slope * share
    level_slope: float = 0.0
    dislike_share: float = 0.0  # a rating with a smaller share is a dislike
    dislike_slope: float = 0.0  # a dislike counts for dislike_slope * (share - dislike_share)
    hot_places: int = 0  # this many of the trending items compete in a personal list
    new_weight: float = 0.0  # for an item that first appeared after the user's latest action
    page_power: float = 0.0  # of `trend_factor`, by which an item's page is multiplied
    exclude_viewed: int = 0  # 1 where nothing is bought, so that a user is done with what they open
    has_open_items: int = 0  # 1 where people look before they buy, and the weights below apply
    own_base: float = 0.0  # for an item that the user has shown interest in, and does not have
    own_count: float = 0.0  # times log(1 + their events on it, the earlier ones counting less)
    own_strength: float = 0.0  # times the strongest of those
    own_last: float = 0.0  # times each of its three strengths as a seed
    own_recent: float = 0.0
    own_lasting: float = 0.0


def trend_factor(trend: Any, scoring: Scoring) -> Any:
    """How current items are for a page, from their trends of 0 to 1,000. related.sql agrees."""
    return ((trend + 1) / 1000) ** scoring.page_power


class RepeatScoring(NamedTuple):
    """How a user's purchases become buy-again scores. docs/shop-formulas.md has the formula.

    Times are in seconds. The defaults serve until there are enough purchases to learn from.
    """

    data_end: float = 0.0  # the recent end of the data, from which ages are counted
    gap: float = 30 * DAY  # the usual time between two purchases of an item by one user
    untimed_age: float = 365 * DAY  # the age of a purchase that has no time
    count_power: float = 0.5
    recency_power: float = 0.5
    wait: float = 0.3  # how much an item that was only just bought is held back

    @property
    def powers(self) -> tuple[float, float, float]:
        return self.count_power, self.recency_power, self.wait


def are_sales(purchases: int, events: int) -> bool:
    """Whether the purchases are more than a stray few, such as a forgotten `kind` makes."""
    return purchases >= max(1, min(ENOUGH_PURCHASES, STRAY_SHARE * events))


def source_of(personal: float, prior: float, is_hot: bool, is_open: bool) -> int:
    """For an item that has a score, its place in SOURCES. sql/parts/personal.sql agrees."""
    if is_hot and personal <= LEAST_PERSONAL * prior + 5e-11:
        return TRENDING
    return VIEWED if is_open else NEIGHBORS
