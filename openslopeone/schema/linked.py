"""A table or view that the settings name: finding its columns, and naming them in SQL."""

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from openslopeone.config import Settings
from openslopeone.database.dialects import ColumnInfo, Dialect, dialect_of
from openslopeone.errors import ConfigError
from openslopeone.inputs import IdType
from openslopeone.schema import tables
from openslopeone.schema.layout import ProductsTable, RatingsTable

OUR_NAMES = {name for t in (tables.ratings, tables.events) for name in (t.name, *t.columns.keys())}
QUOTING = mysql.dialect(paramstyle="named").identifier_preparer  # SQLite reads backticks too


class LinkedTable:
    """Raises a ConfigError for whatever is missing. `purpose` says what the table holds."""

    def __init__(self, connection: sa.Connection, given: str, purpose: str) -> None:
        dialect = dialect_of(connection)
        self.schema: str | None = None
        self.name = given
        found = dialect.columns(connection, given)
        if not found and "." in given:
            self.schema, self.name = given.split(".", 1)
            found = dialect.columns(connection, self.name, self.schema)
        if not found:
            raise ConfigError(
                f"The {purpose} table {given!r} does not exist, or this account may not read it."
            )
        self.key = tuple(column.name for column in found if column.in_key)
        self._columns = {column.name.lower(): column for column in found}

    def has(self, name: str) -> bool:
        return name.lower() in self._columns

    def column(self, setting: str, name: str, types: tuple[str, ...] = ()) -> ColumnInfo:
        """The column that a setting names, which must have one of `types` if any are given."""
        if not self.has(name):
            raise ConfigError(
                f"{self.name!r} has no column {name!r}. "
                f"Set `{setting}` to one of {list(self._columns)}."
            )
        column = self._columns[name.lower()]
        if types and column.type not in types:
            raise ConfigError(
                f"The `{setting}` {name!r} is of type {column.type}, not one of "
                f"{', '.join(types)}. Name a view that converts it."
            )
        return column

    def optional(self, setting: str, name: str | None, types: tuple[str, ...] = ()) -> str | None:
        """The column's name as the database spells it, or None if the setting is unset or none."""
        return None if name is None or name == "none" else self.column(setting, name, types).name


def with_recorded_columns(
    settings: Settings, recorded: RatingsTable | ProductsTable, table_setting: str
) -> Settings:
    """The settings, with what they leave out of a linked table filled in as it was recorded."""
    columns = {
        setting: getattr(settings, setting) or column or "none"
        for setting, column in recorded.column_settings.items()
    }
    return settings.overridden(**{table_setting: recorded.name}, **columns)


def quote(*names: str | None) -> str:
    """An identifier, or a dotted one. Colons are escaped, or SQLAlchemy would see a parameter."""
    return ".".join(
        name if name in OUR_NAMES else QUOTING.quote_identifier(name).replace(":", "\\:")
        for name in names
        if name
    )


def unmerged_sql(select: str) -> str:
    """A SELECT from a linked table, as a table that we can aggregate.

    MariaDB would merge the two queries, and then refuse a view that has an aggregate in a subquery.
    The LIMIT drops nothing, and prevents that.
    """
    return f"({select} LIMIT {2**63 - 1}) unmerged"


def matches_sql(
    dialect: Dialect, column: str, collation: str | None, ours: str, id_type: IdType
) -> str:
    """Whether the site's column holds exactly the id `ours`, in a form that uses its index."""
    loosely = ours
    if collation:
        loosely = f"CONVERT({ours} USING {collation.split('_')[0]}) COLLATE {collation}"
    exactly = f" AND {dialect.exact_text_sql(column)} = {ours}" if id_type == "text" else ""
    return f"{column} = {loosely}{exactly}"
