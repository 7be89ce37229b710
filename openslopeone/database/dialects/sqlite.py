"""SQLite, for trials and small sites."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from openslopeone.database.dialects.base import ColumnInfo, Dialect, FileLock, Row, main_file
from openslopeone.database.driver import run
from openslopeone.inputs import MAX_ID_LENGTH, MAX_RATING, IdType


class SQLite(Dialect):
    name, title = "sqlite", "SQLite"
    oldest_version = (3, 38)  # for the JSON functions
    lock = FileLock()
    has_procedures = has_parallel_writers = enforces_types = False
    exact_collation = None
    begin_sql = "BEGIN IMMEDIATE"
    pack_limit_sql = "1000000000"
    index_hint_sql = " INDEXED BY {}"
    ordered_join_sql = "CROSS JOIN"
    arrival_sql = "ROW_NUMBER() OVER ()"
    now_sql = "CAST(strftime('%s', 'now') AS INTEGER)"
    hex_text_sql = "CAST(X'{}' AS TEXT)"

    def join_transaction(self, connection: sa.Connection) -> bool:
        driver: Any = connection.connection.dbapi_connection
        in_autocommit = driver.isolation_level is None or getattr(driver, "autocommit", 0) is True
        if not in_autocommit and not driver.in_transaction:
            # The driver would begin at the first write, which is too late for a savepoint.
            run(connection, self.begin_sql)
        return bool(driver.in_transaction)

    def leads_to(self, connection: sa.Connection, url: sa.URL) -> bool:
        files = [Path(name or "") for name in (main_file(connection), url.database)]
        return all(map(Path.is_file, files)) and files[0].samefile(files[1])

    def check_encoding(self, connection: sa.Connection) -> None:
        """The driver speaks only UTF-8."""

    def check_borrowed(self, connection: sa.Connection) -> None:
        driver: Any = connection.connection.dbapi_connection
        connection.begin()  # a listener of the caller's may send BEGIN, which nothing would commit
        driver.commit()

    def long_session(self, connection: sa.Connection) -> AbstractContextManager[None]:
        return nullcontext()

    def brief_lock_waits(self, connection: sa.Connection) -> AbstractContextManager[None]:
        return nullcontext()  # readers do not queue behind a writer

    @contextmanager
    def brief_write_waits(self, connection: sa.Connection) -> Iterator[None]:
        driver: Any = connection.connection.dbapi_connection
        (usual,) = driver.execute("PRAGMA busy_timeout").fetchone()
        driver.execute("PRAGMA busy_timeout = 1000").close()
        try:
            yield
        finally:
            if not connection.invalidated:
                driver.execute(f"PRAGMA busy_timeout = {usual}").close()

    def prepare_database(self, connection: sa.Connection) -> None:
        run(connection, "PRAGMA journal_mode = WAL").all()  # or a build would lock readers out

    def table_options(self, *, large_rows: bool) -> dict[str, Any]:
        return {"sqlite_with_rowid": large_rows}

    def columns(
        self, connection: sa.Connection, table: str, schema: str | None = None
    ) -> list[ColumnInfo]:
        if schema:
            return []
        sql = "SELECT name, lower(type), pk > 0, `notnull` FROM pragma_table_info(:table)"
        return [
            ColumnInfo(name, _type_of(connection, table, name, declared), None, *flags)
            for name, declared, *flags in run(connection, sql, table=table).all()
        ]

    def stored_bytes(self, connection: sa.Connection, prefix: str) -> int:
        sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(run(connection, sql).scalar_one())

    def analyze(self, connection: sa.Connection, tables: Iterable[str]) -> None:
        """Its plans for our queries do not depend on statistics."""

    def rebuild_table(self, connection: sa.Connection, table: str) -> None:
        """A snapshot covers the names of tables too, so an old one still sees the old table."""

    def rename_tables(self, connection: sa.Connection, renames: Sequence[tuple[str, str]]) -> None:
        with _leaving_views_alone(connection), self.transaction(connection):
            for old, new in renames:
                run(connection, f"ALTER TABLE {old} RENAME TO {new}")

    def change_id_types(
        self, connection: sa.Connection, table: sa.Table, columns: Mapping[str, IdType]
    ) -> None:
        from alembic.migration import MigrationContext
        from alembic.operations import Operations

        operations = Operations(MigrationContext.configure(connection))
        options = self.table_options(large_rows=table.info["large_rows"])
        triggers = "SELECT sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = :table"
        with _leaving_views_alone(connection), self.transaction(connection):
            kept = run(connection, triggers, table=table.name).scalars().all()
            with operations.batch_alter_table(table.name, table_kwargs=options) as batch:
                for name, id_type in columns.items():
                    batch.alter_column(name, type_=self.id_column_type(id_type))
            for trigger in kept:  # they were dropped with the table that Alembic replaced
                connection.exec_driver_sql(trigger)

    def upsert(self, table: sa.Table, row: Row, changing: Row | None = None) -> sa.Insert:
        return (
            sqlite.insert(table)
            .values(row)
            .on_conflict_do_update(table.primary_key, set_=changing or row)
        )

    def insert_new(self, table: sa.Table) -> sa.Insert:
        return sqlite.insert(table).on_conflict_do_nothing()

    def count_after_upserts(self, table: sa.Table, reckoned: int) -> Any:
        return sa.select(sa.func.count()).select_from(table).scalar_subquery()  # it is quick here

    def on_conflict_sql(self, table: sa.Table, changes: Mapping[str, str]) -> str:
        offered = {column.name: f"excluded.{column.name}" for column in table.columns}
        listed = ", ".join(f"{name} = {sql.format_map(offered)}" for name, sql in changes.items())
        key = ", ".join(column.name for column in table.primary_key)
        return f" ON CONFLICT ({key}) DO UPDATE SET {listed}"

    def id_type_sql(self, id_type: IdType) -> str:
        return "INTEGER" if id_type == "integer" else "TEXT"

    def valid_id_sql(self, column: str, id_type: IdType) -> str:
        if id_type == "integer":
            return f"typeof({column}) = 'integer'"
        return f"LENGTH({column}) BETWEEN 1 AND {MAX_ID_LENGTH}"

    def valid_number_sql(self, column: str) -> str:
        return f"typeof({column}) IN ('integer', 'real') AND ABS({column}) < {MAX_RATING}"

    def exact_text_sql(self, column: str, longest: int = MAX_ID_LENGTH) -> str:
        return f"CAST({column} AS TEXT) COLLATE BINARY"

    def lower_sql(self, text: str, wanted: Iterable[str]) -> str:
        # Its LOWER leaves letters outside ASCII as they are. A word has only letters and digits.
        cases = [
            "WHEN {} GLOB '{}' THEN '{}'".format(
                text, "".join(f"[{letter}{letter.upper()[0]}]" for letter in word), word
            )
            for word in wanted
            if not word.isascii()
        ]
        return f"CASE {' '.join(cases)} ELSE LOWER({text}) END" if cases else f"LOWER({text})"

    def four_decimals_sql(self, number: str) -> str:
        return f"ROUND({number}, 4)"

    def date_or_number_sql(self, column: str, column_type: str, number: str) -> str:
        date = f"ROUND((julianday({column}) - 2440587.5) * 86400, 3)"
        return f"CASE WHEN typeof({column}) = 'text' THEN {date} ELSE {number} END"

    def is_written_date_sql(self, column: str) -> str:
        return f"({column} GLOB '[12][0-9][0-9][0-9]-*' AND julianday({column}) IS NOT NULL)"

    def number_text_sql(self, column: str) -> str:
        return f"CASE WHEN {column} IS NULL THEN '' ELSE printf('%!.17g', {column}) END"

    def limit_if_sql(self, limit: str, condition: str) -> str:
        return f"{limit} * ({condition})"  # or it would read every row to learn that none passes

    def fail_sql(self, condition: str, message: str) -> str:
        # Only a trigger can RAISE, but the error for a bad JSON path quotes that path.
        return f"json_extract('0', CASE WHEN {condition} THEN '{message}' ELSE '$' END)"

    def concat_sql(self, *parts: str) -> str:
        return " || ".join(parts)

    def pack_sql(self, fields: Sequence[str]) -> str:
        return "GROUP_CONCAT({})".format(" || ',' || ".join(fields))

    def tidy_list_sql(self, text: str) -> str:
        # It has no patterns. A run of spaces becomes one, by way of marks that cancel in pairs.
        changes = [(f"CHAR({space})", "' '") for space in (9, 10, 13, 160)]
        changes += [("' '", "CHAR(1, 2)"), ("CHAR(2, 1)", "''"), ("CHAR(1, 2)", "' '")]
        for old, new in (*changes, ("','", "'|'"), ("'| '", "'|'"), ("' |'", "'|'")):
            text = f"REPLACE({text}, {old}, {new})"
        return text

    def json_rows_sql(self, parameter: str, columns: Mapping[str, str]) -> str:
        if len(columns) == 1:
            return f"SELECT value AS {next(iter(columns))} FROM json_each({parameter})"
        fields = (f"json_extract(value, '$[{place}]') AS {n}" for place, n in enumerate(columns))
        return f"SELECT {', '.join(fields)} FROM json_each({parameter})"

    def id_list(self, name: str, ids: Sequence[Any]) -> tuple[str, Any]:
        # As one JSON array, because SQLite limits the number of parameters.
        return f"(SELECT value FROM json_each(:{name}))", json.dumps(ids, ensure_ascii=False)


@contextmanager
def _leaving_views_alone(connection: sa.Connection) -> Iterator[None]:
    """During the block, a view stays with the name of a table that is renamed or replaced."""
    run(connection, "PRAGMA legacy_alter_table = ON")
    try:
        yield
    finally:
        if not connection.invalidated:  # as it is after Ctrl-C
            run(connection, "PRAGMA legacy_alter_table = OFF")


def _type_of(connection: sa.Connection, table: str, column: str, declared: str) -> str:
    if not declared:  # an expression in a view has only the type of its values
        cell: sa.ColumnClause[Any] = sa.column(column)
        first = sa.select(sa.func.typeof(cell)).select_from(sa.table(table))
        declared = connection.scalar(first.where(cell.is_not(None)).limit(1)) or "integer"
    if "int" in declared:
        return "int"
    return "text" if any(word in declared for word in ("char", "text", "uuid")) else "double"
