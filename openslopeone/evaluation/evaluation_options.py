"""The options of an evaluation. Nothing heavy is loaded here."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypedDict, get_args

from openslopeone.limits import DEFAULT_MAX_USER_RATINGS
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
