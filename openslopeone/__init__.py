"""A recommendation engine that lives in the MySQL database you already have."""

from openslopeone.config import Settings
from openslopeone.errors import (
    BuildError,
    BuildRunningError,
    ConfigError,
    DatabaseError,
    DatabaseUnavailableError,
    InputError,
    NotBuiltError,
    OpenSlopeOneError,
    SchemaError,
)
from openslopeone.evaluation.evaluation_options import EvaluationOptions, Split
from openslopeone.evaluation.report import (
    Evaluation,
    ListResult,
    MethodResult,
    RatingError,
    Skipped,
)
from openslopeone.facade import OpenSlopeOne
from openslopeone.ids import Id, IdType
from openslopeone.importing.interface import (
    ImportOptions,
    ImportReport,
    ItemFileOptions,
    RatingFileOptions,
    Source,
)
from openslopeone.item_fields import ItemFields
from openslopeone.moments import Moment
from openslopeone.options import Builder, FilterOptions, ListOptions, Method, Pairs
from openslopeone.queries.questions import History
from openslopeone.results import (
    BuildReport,
    CacheInfo,
    Coverage,
    DayTotals,
    Explanation,
    ForgetReport,
    Lift,
    Mix,
    Note,
    Prediction,
    Reason,
    Recommendation,
    RefreshReport,
    Report,
    Run,
    ShownList,
    Status,
    Totals,
    Verdict,
)
from openslopeone.values import Scale, Values

__all__ = [
    "BuildError",
    "BuildReport",
    "BuildRunningError",
    "Builder",
    "CacheInfo",
    "ConfigError",
    "Coverage",
    "DatabaseError",
    "DatabaseUnavailableError",
    "DayTotals",
    "Evaluation",
    "EvaluationOptions",
    "Explanation",
    "FilterOptions",
    "ForgetReport",
    "History",
    "Id",
    "IdType",
    "ImportOptions",
    "ImportReport",
    "InputError",
    "ItemFields",
    "ItemFileOptions",
    "Lift",
    "ListOptions",
    "ListResult",
    "Method",
    "MethodResult",
    "Mix",
    "Moment",
    "NotBuiltError",
    "Note",
    "OpenSlopeOne",
    "OpenSlopeOneError",
    "Pairs",
    "Prediction",
    "RatingError",
    "RatingFileOptions",
    "Reason",
    "Recommendation",
    "RefreshReport",
    "Report",
    "Run",
    "Scale",
    "SchemaError",
    "Settings",
    "ShownList",
    "Skipped",
    "Source",
    "Split",
    "Status",
    "Totals",
    "Values",
    "Verdict",
]
