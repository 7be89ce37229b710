"""Where an export goes: a file or a table. Readers see the old lists or the new, never a part."""

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl
import sqlalchemy as sa

from openslopeone.database.bulk import inserts, send
from openslopeone.database.connection import Database, retry_ddl_until_unlocked, transaction
from openslopeone.errors import InputError
from openslopeone.history.erase import exported_columns
from openslopeone.inputs import IdType, printable, spreadsheet_text
from openslopeone.schema import shadow, tables
from openslopeone.schema.layout import Layout

FORMATS = ("csv", "jsonl", "parquet")
STANDARD_OUTPUT = "-"
LONGEST_LINE = 2**16  # in bytes; a row with the longest ids and title is far shorter


class ExportFile:
    def __init__(self, name: str, format: str | None, columns: list[str]) -> None:
        self.name, self.columns = name, columns
        self.is_stream = name == STANDARD_OUTPUT
        self.format = format or ("csv" if self.is_stream else Path(name).suffix.lower()[1:])
        if self.format not in FORMATS:
            raise InputError(f"End the file's name in .{', .'.join(FORMATS)}, or give the format.")
        self.on_terminal = self.is_stream and sys.stdout.isatty()
        if self.on_terminal and self.format == "parquet":
            raise InputError("A terminal cannot show Parquet. Redirect the output to a file.")

    def check_replaceable(self, database: Database, *, force: bool) -> None:
        path = Path(self.name)
        with self._file_errors():
            if self.is_stream or not path.exists():
                return
            if not path.is_file():
                raise InputError(f"{path} is not a regular file. For standard output, write -.")
            if path.resolve() == Path(database.engine.url.database or "").resolve():
                raise InputError(f"{path} is the database, so it was left alone.")
            if not force and path.stat().st_size and self._describe()[0] != self.columns:
                raise InputError(
                    f"{path} is not an earlier {self.format} export by {self.columns[0]}, so it "
                    "was left alone. To replace it, export with --force."
                )

    def has_rows(self) -> bool:
        with self._file_errors():
            return not self.is_stream and Path(self.name).exists() and self._describe()[1]

    def write(self, batches: Iterator[pl.DataFrame]) -> int:
        """Returns the number of rows."""
        if self.is_stream:
            return self._write_to(sys.stdout.buffer, batches)
        with self._file_errors():
            path = Path(self.name).resolve()  # through a link, not over it
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=".export-") as folder:
                with (Path(folder) / "lists").open("wb") as file:
                    rows = self._write_to(file, batches)
                    file.flush()
                    os.fsync(file.fileno())  # or a power cut could leave it empty
                if path.exists():
                    shutil.copymode(path, file.name)
                Path(file.name).replace(path)
        return rows

    def _describe(self) -> tuple[list[str], bool]:
        """The columns of the file as it is now, and whether it has rows."""
        try:
            with Path(self.name).open("rb") as file:
                if self.format == "parquet":
                    first = pl.read_parquet(file, n_rows=1)
                    return first.columns, not first.is_empty()
                line = file.readline(LONGEST_LINE).decode().removesuffix("\n")
                if self.format == "csv":
                    return line.split(","), bool(file.read(1))
                row = json.loads(line)
                return list(row) if isinstance(row, dict) else [], True
        except (ValueError, RecursionError, PermissionError, pl.exceptions.PolarsError):
            return [], False

    def _write_to(self, file: IO[bytes], batches: Iterator[pl.DataFrame]) -> int:
        if self.format == "parquet":
            whole = pl.concat(batches)
            whole.write_parquet(file)
            return len(whole)
        rows = 0
        for number, batch in enumerate(batches):
            shown = _with_text(batch, spreadsheet_text) if self.format == "csv" else batch
            shown = _with_text(shown, printable) if self.on_terminal else shown
            if self.format == "csv":
                shown.write_csv(file, include_header=number == 0)
            else:
                shown.write_ndjson(file)
            rows += len(batch)
        return rows

    @contextmanager
    def _file_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Cannot write {self.name}: {error.strerror or error}.") from None


def _with_text(batch: pl.DataFrame, rewrite: Callable[[str], str]) -> pl.DataFrame:
    """The batch with every text rewritten. Each distinct text is looked at once."""
    for column in batch.select(pl.col(pl.String)):
        texts = column.drop_nulls().unique().to_list()
        if changed := {text: new for text in texts if (new := rewrite(text)) != text}:
            batch = batch.with_columns(column.replace(changed))
    return batch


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
