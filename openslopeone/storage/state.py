"""What the database says of itself: its schema version, its settings and its model."""

import re
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from openslopeone.config import Settings
from openslopeone.errors import ConfigError, NotBuiltError, SchemaError
from openslopeone.results import Method, Pairs, Values
from openslopeone.storage.database import error_code, error_text, run, server_of
from openslopeone.storage.layout import Layout

SCHEMA_VERSION = "0001"
RECORDED = ("pairs", "bipolar", "exclude_top", "max_user_ratings")
NOT_MIGRATED = "This database is not set up for openslopeone. Run `openslopeone migrate`."


@dataclass(frozen=True)
class Model:
    """The row of oso_model, which is swapped in with the tables that it describes."""

    built_at: float
    refreshed_at: float
    built_values: Values
    has_all_pairs: bool
    has_bipolar: bool
    has_neighbors: bool
    user_limit: int
    ratings: int
    users: int
    items: int
    pair_rows: int
    mean: float
    lowest: float
    highest: float


@dataclass(frozen=True)
class State:
    """The recorded settings, under those that the caller gave."""

    layout: Layout
    scale: tuple[float, float] | None
    pairs: Pairs | None
    bipolar: bool
    exclude_top: int
    max_user_ratings: int
    model: Model | None

    def built(self, method: Method = "popular") -> Model:
        """The model, if it can answer for this method."""
        model = self.model
        if model is None or model.built_values != self.layout.values:
            raise NotBuiltError("No model has been built yet. Run `openslopeone build`.")
        if method == "neighbors" and not model.has_neighbors:
            raise NotBuiltError(
                "The default method needs weights that a bare CALL does not learn. "
                "Run `openslopeone build` once, or ask for method=weighted."
            )
        if method not in ("neighbors", "popular") and not model.has_all_pairs:
            raise NotBuiltError(f"The {method} method needs every pair. Build with pairs=all.")
        if method == "bipolar" and not model.has_bipolar:
            raise NotBuiltError("Bi-polar sums are built on request. Run `build --bipolar`.")
        return model


def read_state(connection: sa.Connection, settings: Settings) -> State:
    try:
        row = run(
            connection,
            "SELECT v.version_num, s.*, m.* FROM oso_version v "
            "CROSS JOIN oso_settings s LEFT JOIN oso_model m ON m.id = 1",
        ).first()
    except sa.exc.DBAPIError as error:
        if not _is_missing(error):
            raise
        check_version(read_version(connection))
        raise SchemaError(NOT_MIGRATED) from None
    check_version(row.version_num if row else None)
    if row is None or row.layout is None:
        raise SchemaError(NOT_MIGRATED)
    stored = row._mapping

    def setting(name: str) -> Any:
        return stored[name] if getattr(settings, name) is None else getattr(settings, name)

    recorded_scale = None if row.scale_low is None else (row.scale_low, row.scale_high)
    return State(
        Layout.from_json(server_of(connection), row.layout),
        settings.scale or recorded_scale,
        **{name: setting(name) for name in RECORDED},
        model=None if row.built_at is None else Model(*(stored[f.name] for f in fields(Model))),
    )


def record_settings(connection: sa.Connection, settings: Settings) -> None:
    """Store those given, so that a reader, a bare CALL or the next build needs only the URL."""
    values = {name: getattr(settings, name) for name in RECORDED}
    values["scale_low"], values["scale_high"] = settings.scale or (None, None)
    changes = ", ".join(f"{name} = COALESCE(:{name}, {name})" for name in values)
    run(connection, f"UPDATE oso_settings SET {changes}", **values)


def differences(layout: Layout, settings: Settings) -> list[str]:
    """The settings that were given and contradict the recorded layout."""
    source = layout.source
    recorded = {
        "table": source.name,
        "user_column": source.user,
        "item_column": source.item,
        "value_column": source.value,
        "time_column": source.time,
        "values": layout.values,
        "user_ids": layout.user_ids,
        "item_ids": layout.item_ids,
    }
    return [
        f"{name}={given} (the database has {value})"
        for name, value in recorded.items()
        if (given := getattr(settings, name)) and given.lower() != str(value).lower()
    ]


def check_agrees(layout: Layout, settings: Settings) -> None:
    if found := differences(layout, settings):
        raise ConfigError(
            f"The settings say {', '.join(found)}. To change how the stored data is read, "
            "run `openslopeone migrate` with these settings, and then build."
        )


def read_version(connection: sa.Connection) -> str | None:
    try:
        return run(connection, "SELECT version_num FROM oso_version").scalar()
    except sa.exc.DBAPIError as error:
        if _is_missing(error):
            return None
        raise


def check_version(version: str | None) -> None:
    if version is None:
        raise SchemaError(NOT_MIGRATED)
    if version < SCHEMA_VERSION:
        raise SchemaError(
            f"The database's schema ({version}) is older than this release's ({SCHEMA_VERSION}). "
            "Run `openslopeone migrate`."
        )
    if version > SCHEMA_VERSION:
        raise SchemaError(
            f"The database's schema ({version}) is newer than this release's ({SCHEMA_VERSION}). "
            "Upgrade the openslopeone package."
        )


def _is_missing(error: sa.exc.DBAPIError) -> bool:
    in_sqlite = re.match("no such (table|column)", error_text(error))
    return error_code(error) in (1054, 1146) or bool(in_sqlite)
