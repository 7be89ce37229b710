"""What a database says of itself: its schema version, its settings and its model."""

from dataclasses import dataclass, fields
from typing import Any, TypeVar

import sqlalchemy as sa

from openslopeone.config import Settings
from openslopeone.database.dialects import dialect_of
from openslopeone.database.driver import names_missing_table_or_column
from openslopeone.errors import ConfigError, InputError, NotBuiltError, SchemaError
from openslopeone.model.constants import RepeatScoring, Scoring
from openslopeone.options import Method, Pairs
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout, ProductsTable
from openslopeone.values import Scale, Values

Constants = TypeVar("Constants", Scoring, RepeatScoring)
SCHEMA_VERSION = "0003"
RECORDED = ("pairs", "bipolar", "exclude_top", "max_user_ratings")
NOT_MIGRATED = "This database is not set up for openslopeone. Run `openslopeone migrate`."
VERSION = sa.select(tables.version).scalar_subquery().label("version_num")
HAS_VARIANTS = sa.select(sa.literal_column("1")).select_from(tables.variants).exists()
PAIRS_STAMP = sa.select(tables.scoring.c.learned_at, tables.scoring.c.pairs_changed_at)
SETTINGS = sa.select(VERSION, tables.settings)
EVERYTHING = SETTINGS.add_columns(tables.model, HAS_VARIANTS.label("has_variants")).outerjoin_from(
    tables.settings, tables.model, tables.model.c.id == tables.settings.c.id
)


@dataclass(frozen=True)
class Model:
    """The row that describes the published model."""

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
    peak_ratings: float
    peak_users: float
    peak_items: float
    least_accepted: float
    most_accepted: float

    @property
    def accepted(self) -> Scale:
        return self.least_accepted, self.most_accepted


@dataclass(frozen=True)
class State:
    """Settings stored in the database; the caller's values override them."""

    layout: Layout
    scale: Scale | None
    pairs: Pairs | None
    bipolar: bool
    exclude_top: int
    max_user_ratings: int
    pairs_automatic: bool  # a build chose `pairs`, not the user
    model: Model | None

    @property
    def serving_model(self) -> Model | None:
        """The model, unless `values` has changed since it was built."""
        return self.model if self.model and self.model.built_values == self.layout.values else None

    def require_model(self, method: Method = "popular") -> Model:
        """The model, or a NotBuiltError if it cannot answer for this method."""
        model = self.serving_model
        if model is None:
            raise NotBuiltError("No model has been built yet. Run `openslopeone build`.")
        if method == "neighbors" and not model.has_neighbors:
            raise NotBuiltError(
                "The default method needs weights that a bare CALL does not learn. "
                "Run `openslopeone build` once, or ask for method=weighted."
            )
        is_classic = method not in ("neighbors", "popular")
        if is_classic and self.layout.meaning.has_kinds:
            raise InputError(
                f"The {method} method works on differences between ratings, and events have none. "
                "Leave `method` out, or use popular."
            )
        if is_classic and not model.has_all_pairs:
            raise NotBuiltError(f"The {method} method needs every pair. Build with pairs=all.")
        if method == "bipolar" and not model.has_bipolar:
            raise NotBuiltError("Bi-polar sums are built on request. Run `build --bipolar`.")
        return model


def read_state(connection: sa.Connection, settings: Settings, *, with_model: bool = True) -> State:
    """The state in one statement, or a SchemaError if the tables are not this release's.

    Without the model, it reads no table that a build swaps.
    """
    try:
        row = connection.execute(EVERYTHING if with_model else SETTINGS).first()
    except sa.exc.DBAPIError as error:
        if not names_missing_table_or_column(error):
            raise
        check_version(read_version(connection))
        raise SchemaError(NOT_MIGRATED) from None
    check_version(row.version_num if row else None)
    if row is None or row.layout is None:
        raise SchemaError(NOT_MIGRATED)
    stored = row._mapping
    read = Layout.with_variants if stored.get("has_variants") else Layout.from_json
    layout = read(dialect_of(connection), row.layout)
    if layout.upgrading:
        raise SchemaError("The upgrade of this database is unfinished. Run `openslopeone migrate`.")

    def setting(name: str) -> Any:
        return stored[name] if getattr(settings, name) is None else getattr(settings, name)

    recorded_scale = None if row.scale_low is None else (row.scale_low, row.scale_high)
    return State(
        layout,
        settings.scale or recorded_scale,
        **{name: setting(name) for name in RECORDED},
        pairs_automatic=bool(row.pairs_automatic) and settings.pairs is None,
        model=Model(*(stored[f.name] for f in fields(Model))) if stored.get("built_at") else None,
    )


def read_constants(connection: sa.Connection, kind: type[Constants]) -> Constants:
    """One set of the constants of the learned model, which must exist."""
    return kind(*connection.execute(sa.select(*tables.scoring.c[kind._fields])).one())


def read_previous_model(connection: sa.Connection) -> Model | None:
    """The row of the model before the current one, if one is kept."""
    kept = tables.PREVIOUS[tables.model]
    if not dialect_of(connection).columns(connection, kept.name):
        return None
    row = connection.execute(sa.select(*kept.c[tuple(f.name for f in fields(Model))])).first()
    return Model(*row) if row else None


def read_layout(connection: sa.Connection) -> Layout | None:
    """The recorded layout, or None until the first migration has finished."""
    recorded = connection.scalar(sa.select(tables.settings.c.layout))
    return Layout.from_json(dialect_of(connection), recorded) if recorded else None


def record_settings(
    connection: sa.Connection, settings: Settings, chosen_pairs: Pairs | None = None
) -> None:
    """Store those given, so that a reader, a bare CALL or the next build needs only the URL."""
    given = {name: getattr(settings, name) for name in RECORDED}
    given["scale_low"], given["scale_high"] = settings.scale or (None, None)
    if settings.pairs or chosen_pairs:
        given |= {"pairs": settings.pairs or chosen_pairs, "pairs_automatic": not settings.pairs}
    if changes := {name: value for name, value in given.items() if value is not None}:
        connection.execute(sa.update(tables.settings).values(changes))


def recorded_settings(layout: Layout) -> dict[str, object]:
    """The settings that would give this layout."""
    products = layout.products or ProductsTable(tables.items.name, None, "", "integer", None)
    return {
        "table": layout.source.name,
        "items_table": products.name,
        "values": layout.values,
        "user_ids": layout.user_ids,
        "item_ids": layout.item_ids,
        "kinds": layout.kinds,
        "guest_id": layout.guest_id,
        **layout.source.column_settings,
        **{name: column or None for name, column in products.column_settings.items()},
    }


def differences(layout: Layout, settings: Settings) -> list[str]:
    """The settings that were given and contradict the recorded layout."""
    return [
        f"{name}={given} (the database has {value})"
        for name, value in recorded_settings(layout).items()
        if (given := getattr(settings, name)) and str(given).lower() != str(value).lower()
    ]


def check_agrees(layout: Layout, settings: Settings) -> None:
    if found := differences(layout, settings):
        raise ConfigError(
            f"The settings say {', '.join(found)}. To change how the stored data is read, "
            "run `openslopeone migrate` with these settings, and then build."
        )


def read_version(connection: sa.Connection) -> str | None:
    """The schema version, or None if no migration has run."""
    try:
        version: str | None = connection.scalar(sa.select(tables.version))
    except sa.exc.DBAPIError as error:
        if names_missing_table_or_column(error):
            return None
        raise
    return version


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
