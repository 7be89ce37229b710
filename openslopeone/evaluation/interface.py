"""What an evaluation takes and what it returns. Nothing heavy is loaded here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, TypedDict, get_args

from openslopeone.inputs import DEFAULT_MAX_USER_RATINGS
from openslopeone.options import Choice, Choices, Count, Method, Option, Share, Switch
from openslopeone.values import Scale, Values

Split = Literal["random", "time", "last", "last_action", "last-action"]
Measured = Literal[Method, "trending"]


class TrialOptions(TypedDict, total=False):
    """What to hold out, and what to measure on it."""

    split: Annotated[
        Split | None,
        Choice("What to hold out. [default: time if there are times]", choices=get_args(Split)),
    ]
    test_size: Annotated[
        float | None, Share("The share to hold out. [default: as a build, or 0.2 at random]")
    ]
    seed: Annotated[int, Count("The seed of every random choice.", 0)]
    k: Annotated[int, Count("The length of the lists.", 10, flag="limit", least=1)]
    methods: Annotated[
        Sequence[Measured] | None,
        Choices("Only these methods.", flag="method", choices=get_args(Measured)),
    ]
    compare: Annotated[bool, Switch("Add other libraries (needs the compare extra).", False)]


class EvaluationOptions(TrialOptions, total=False):
    """Also the settings that affect the result, which default to the engine's own.

    With no `values` here or in the settings, a source's columns decide, as in an import.
    """

    values: Annotated[Values, Choice("What the numbers are.", "ratings", choices=get_args(Values))]
    scale: Annotated[Scale | None, Option("The lowest and the highest rating.")]
    exclude_top: Annotated[int, Count("Leave out this many of the most rated items.", 0)]
    max_user_ratings: Annotated[
        int, Count("Learn nothing from a user with more.", DEFAULT_MAX_USER_RATINGS, least=1)
    ]


@dataclass(frozen=True)
class RatingError:
    """The errors on held-out ratings from `low` to `high`. A positive `bias` overrates them."""

    low: float
    high: float
    count: int
    rmse: float
    mae: float
    bias: float


@dataclass(frozen=True)
class MethodResult:
    """One row of the comparison.

    `ndcg` and `recall` are means over the scored lists. `returning_ndcg` and `new_ndcg` cover only
    the users with and without training ratings, and are None if there is no such user. `coverage`
    is the share of the catalogue in any list, and `popularity` the mean number of training ratings
    of a listed item. `seconds` covers learning, ranking and predicting. Errors are None where no
    ratings are predicted.
    """

    method: str
    ndcg: float
    recall: float
    coverage: float
    popularity: float
    seconds: float
    rmse: float | None = None
    mae: float | None = None
    by_rating: tuple[RatingError, ...] = ()
    returning_ndcg: float | None = None
    new_ndcg: float | None = None


@dataclass(frozen=True)
class ListResult:
    """One `kind` of list (home, item, cart or again) beside the best `plain` list for its job.

    `wins` is None if the gap between the two could be chance. `verdict` says it all in a sentence.
    """

    kind: str
    ndcg: float
    plain: str
    plain_ndcg: float
    scored: int
    wins: bool | None
    verdict: str


@dataclass(frozen=True)
class Skipped:
    """A method that did not run, and why."""

    method: str
    reason: str


@dataclass(frozen=True)
class Evaluation:
    """`lists` says for each kind of list whether it beats the plain ones.

    `methods` compares the ways to list by user, and `item_lists` those by the user's latest item.
    `split` is random, time, last or given. A held-out rating of `threshold` or more is a like. With
    None, any play or event is, but in a shop only a purchase. The figures come from `scored_lists`
    lists for `ranked_users` users, of whom the `returning_users` have training ratings and the
    `new_users` have none. `train_ratings`, `users` and `items` count what was learned from, which
    leaves out `heavy_users` and `strays`. `repeats` are held-out rows that were ignored because
    their user had the item already. `notes` says all this in sentences. `warnings` are also logged.
    """

    values: Values
    split: str
    k: int
    threshold: float | None
    train_ratings: int
    test_ratings: int
    users: int
    items: int
    ranked_users: int
    heavy_users: int
    repeats: int
    methods: tuple[MethodResult, ...]
    item_lists: tuple[MethodResult, ...]
    skipped: tuple[Skipped, ...]
    returning_users: int
    new_users: int
    scored_lists: int
    scored_item_lists: int
    strays: int
    lists: tuple[ListResult, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
