"""A recommendation engine that lives in the MySQL database you already have."""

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
from openslopeone.facade import OpenSlopeOne
from openslopeone.results import (
    BuildReport,
    Explanation,
    ImportReport,
    Prediction,
    Reason,
    Recommendation,
    RefreshReport,
    Status,
)

__all__ = [
    "BuildError",
    "BuildReport",
    "BuildRunningError",
    "ConfigError",
    "DatabaseError",
    "DatabaseUnavailableError",
    "Explanation",
    "ImportReport",
    "InputError",
    "NotBuiltError",
    "OpenSlopeOne",
    "OpenSlopeOneError",
    "Prediction",
    "Reason",
    "Recommendation",
    "RefreshReport",
    "SchemaError",
    "Status",
]
