"""An export in a table. The table stays, with its indexes and triggers, and its rows change."""

import re
from collections.abc import Iterator
from functools import partial

import polars as pl
import sqlalchemy as sa

from openslopeone.database.bulk import inserts, send
from openslopeone.database.connection import retry_ddl_until_unlocked, transaction
from openslopeone.errors import InputError
from openslopeone.ids import IdType
from openslopeone.schema import shadow, tables
from openslopeone.schema.exported import exported_columns
from openslopeone.schema.layout import Layout


def check_table_name(name: str) -> None:
    is_allowed = re.fullmatch(f"{tables.PREFIX}[a-z0-9_]{{1,36}}", name)
    if not is_allowed or name.startswith(shadow.PREFIX):
        raise InputError(
            f"Name the table {tables.PREFIX} and then up to 36 of a-z, 0-9 and _. "
            f"Names that start with {shadow.PREFIX} are reserved."
        )
    if name in (*tables.metadata.tables, *map(str, tables.PREVIOUS.values()), tables.version.name):
        raise InputError(f"{name} is one of openslopeone's own tables, so it was left alone.")


class ExportTable:
    """The connection must hold the build lock."""

    def __init__(
        self, connection: sa.Connection, layout: Layout, table: sa.Table, timeout: int
    ) -> None:
        self.connection, self.layout, self.table, self.timeout = connection, layout, table, timeout
        # Forget the exports that were dropped, as someone may use their names for other tables.
        names = sa.inspect(connection).get_table_names()
        connection.execute(tables.exports.delete().where(tables.exports.c.name.not_in(names)))
        self.exists = table.name in names
        self.columns = exported_columns(connection).get(table.name, [])
        self.is_earlier_export = [column.name for column in self.columns] == table.columns.keys()

    def check_replaceable(self, *, force: bool) -> None:
        name = self.table.name
        sources = (source.name for source in (self.layout.source, self.layout.products) if source)
        if name in sources or name in sa.inspect(self.connection).get_view_names():
            raise InputError(f"{name} is a view or a table that we read, so it was left alone.")
        if self.exists and not self.is_earlier_export and not force:
            raise InputError(
                f"{name} is not an earlier export by {self.table.columns[0].name}, so it was "
                "left alone. To replace it, export with --force."
            )

    def has_rows(self) -> bool:
        return self.exists and tables.has_rows(self.connection, self.table)

    def write(self, batches: Iterator[pl.DataFrame]) -> int:
        """Returns the number of rows. They wait in a shadow, so that no lock is held for long."""
        rows = 0
        with shadow.shadowed(self.connection, self.layout, [self.table]) as shadows:
            for batch in batches:
                send(self.connection, inserts(self.layout.dialect, shadows.name(self.table), batch))
                rows += len(batch)
            if self.is_earlier_export:
                self._replace_rows(shadows.table(self.table))
            else:
                self._replace_table(shadows)
        return rows

    def _replace_rows(self, filled: sa.Table) -> None:
        """In one transaction, so that every snapshot holds either the old rows or the new."""
        connection, table = self.connection, self.table

        def replace() -> None:
            with transaction(connection):
                shadow.check_lock(connection)
                connection.execute(table.delete())
                connection.execute(table.insert().from_select(filled.c.keys(), filled.select()))

        # After `migrate` has changed an id type, it is the text column that can hold both kinds.
        self._convert_ids("text")
        retry_ddl_until_unlocked(connection, replace, self.timeout)
        self._convert_ids("integer")

    def _convert_ids(self, id_type: IdType) -> None:
        """Convert the columns that the layout wants in this type, and that have the other."""
        wanted = self.layout.id_types(self.table)
        columns = {
            c.name: id_type for c in self.columns if c.id_type != id_type == wanted.get(c.name)
        }
        if columns:
            change = partial(
                self.layout.dialect.change_id_types, self.connection, self.table, columns
            )
            retry_ddl_until_unlocked(self.connection, change, self.timeout)

    def _replace_table(self, shadows: shadow.Shadows) -> None:
        dialect = self.layout.dialect
        dialect.rebuild_table(self.connection, shadows.name(self.table))
        # Recorded first, or a crash could leave an export that the next run refuses to replace.
        self.connection.execute(dialect.upsert(tables.exports, {"name": self.table.name}))
        shadows.publish(self.connection, [self.table], self.timeout)
