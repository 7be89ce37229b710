"""Everything this package raises on purpose. Each message names the cause and the remedy."""


class OpenSlopeOneError(Exception):
    """The base of every error below."""


class ConfigError(OpenSlopeOneError, ValueError):
    """A setting is unknown, malformed, or at odds with what the database has recorded."""


class InputError(OpenSlopeOneError, ValueError):
    """An id, a rating, an option or a file cannot be used. Nothing was stored."""


class DatabaseError(OpenSlopeOneError):
    """The database refused a statement."""


class DatabaseUnavailableError(DatabaseError):
    """The database cannot be reached or is too busy. A later call may succeed."""


class SchemaError(OpenSlopeOneError):
    """The tables are missing, or belong to an older or newer release."""


class NotBuiltError(OpenSlopeOneError):
    """The model lacks what this call needs until the right build has run."""


class BuildError(OpenSlopeOneError):
    """A build or refresh gave up. The previous model still serves."""


class BuildRunningError(BuildError):
    """Another build, refresh or migration holds the lock."""
