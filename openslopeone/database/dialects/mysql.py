"""MySQL, and the few ways in which MariaDB differs from it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa
from pymysql.constants.SERVER_STATUS import SERVER_STATUS_IN_TRANS
from sqlalchemy.dialects import mysql

from openslopeone.database.dialects.base import NUMBERS, TEXTS, ColumnInfo, Dialect, NamedLock, Row
from openslopeone.database.driver import run
from openslopeone.errors import ConfigError
from openslopeone.inputs import MAX_ID_LENGTH, MAX_RATING, IdType

STRICT_MODE = "STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION"  # or a server may clamp a value in silence
USUAL_LOCK_WAIT = 60  # seconds
EVERY_ROW = 2**64 - 1  # the sql_select_limit that cuts no result short


class MySQL(Dialect):
    name, title = "mysql", "MySQL"
    oldest_version: tuple[int, ...] = (8, 0, 23)  # for the invisible columns of schema 0002
    lock = NamedLock()
    has_procedures = has_parallel_writers = enforces_types = True
    exact_collation = "utf8mb4_0900_bin"
    begin_sql = "BEGIN"
    pack_limit_sql = "@@group_concat_max_len"
    long_packs_sql = "/*+ SET_VAR(group_concat_max_len = 1048576) */ "
    index_hint_sql = " FORCE INDEX ({})"
    ordered_join_sql = "STRAIGHT_JOIN"
    by_sorting_sql = "SQL_BIG_RESULT "
    by_key_sql = " FORCE INDEX (PRIMARY)"
    arrival_sql = "ROW_NUMBER() OVER ()"
    now_sql = "UNIX_TIMESTAMP()"
    hex_text_sql = "X'{}'"
    caches_table_sizes = True
    statement_time_limit = "max_execution_time"

    def join_transaction(self, connection: sa.Connection) -> bool:
        driver: Any = connection.connection.dbapi_connection
        return not driver.get_autocommit() or bool(driver.server_status & SERVER_STATUS_IN_TRANS)

    def lock_rows_only(self, connection: sa.Connection) -> None:
        if "oso_logs_statements" not in connection.info:  # such a server refuses READ COMMITTED
            asked = run(connection, "SELECT @@log_bin AND @@binlog_format = 'STATEMENT' LIMIT 1")
            connection.info["oso_logs_statements"] = asked.scalar_one()
        if not connection.info["oso_logs_statements"]:
            run(connection, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED")

    def leads_to(self, connection: sa.Connection, url: sa.URL) -> bool:
        # Hosts are not compared: one server has many addresses, and ours may be its replica's.
        return bool(run(connection, "SELECT DATABASE()").scalar() == url.database)

    def check_encoding(self, connection: sa.Connection) -> None:
        driver: Any = connection.connection.dbapi_connection
        if driver.charset != "utf8mb4":
            raise ConfigError(
                f"The engine's character set, {driver.charset}, would mangle ids and titles. "
                "Give it charset=utf8mb4, or pass a URL instead."
            )

    @contextmanager
    def time_limit(self, connection: sa.Connection, seconds: int | None) -> Iterator[None]:
        # PyMySQL has no public way to change the timeouts of an open connection.
        driver: Any = connection.connection.dbapi_connection
        found = driver._read_timeout, driver._write_timeout
        driver._read_timeout, driver._write_timeout = (
            None if seconds is None else own or seconds or None for own in found
        )
        try:
            yield
        finally:
            driver._read_timeout, driver._write_timeout = found

    @contextmanager
    def short_session(self, connection: sa.Connection) -> Iterator[None]:
        # Only a limit that is there gets lifted, as a SET can tie a proxy to one server.
        if "oso_row_limit" not in connection.info:
            asked = run(connection, "SELECT @@sql_select_limit LIMIT 1")
            connection.info["oso_row_limit"] = asked.scalar_one()
        row_limit = connection.info["oso_row_limit"]
        if row_limit != EVERY_ROW:
            run(connection, f"SET SESSION sql_select_limit = {EVERY_ROW}")
        try:
            yield
        finally:
            if row_limit != EVERY_ROW:
                with suppress(sa.exc.SQLAlchemyError):  # the connection is gone
                    run(connection, f"SET SESSION sql_select_limit = {row_limit}")

    @contextmanager
    def long_session(self, connection: sa.Connection) -> Iterator[None]:
        driver: Any = connection.connection.dbapi_connection
        connection.detach()  # so that its locks and session settings end with it
        # SQLAlchemy chose its quotes from the mode that it found on connecting.
        ansi = ",ANSI_QUOTES" * (connection.dialect.identifier_preparer.initial_quote == '"')
        try:
            run(
                connection,
                f"SET SESSION sql_mode = '{STRICT_MODE}{ansi}', sql_safe_updates = OFF, "
                f"sql_select_limit = {EVERY_ROW}, sql_big_selects = ON, "
                f"{self.statement_time_limit} = 0, "
                # One more overflows in some releases of MySQL 8.0, and gives empty strings.
                f"group_concat_max_len = 1073741823, lock_wait_timeout = {USUAL_LOCK_WAIT}, "
                "wait_timeout = 86400, net_write_timeout = 600, "
                "max_sort_length = 1024",  # or a sort may take two long ids for one
            )
            yield
        finally:
            # After Ctrl-C, SQLAlchemy abandons it unclosed, and the traceback keeps it alive.
            if connection.invalidated and driver.open:
                driver.close()

    @contextmanager
    def brief_lock_waits(self, connection: sa.Connection) -> Iterator[None]:
        run(connection, "SET SESSION lock_wait_timeout = 1")
        yield
        run(connection, f"SET SESSION lock_wait_timeout = {USUAL_LOCK_WAIT}")

    def prepare_database(self, connection: sa.Connection) -> None:
        """A server needs nothing."""

    def table_options(self, *, large_rows: bool) -> dict[str, Any]:
        stated = {"engine": "InnoDB", "charset": "utf8mb4", "collate": self.exact_collation}
        # SQLAlchemy reads the keywords that match the URL's scheme, which may be either.
        return {
            f"{scheme}_{key}": value
            for key, value in stated.items()
            for scheme in ("mysql", "mariadb")
        }

    def columns(
        self, connection: sa.Connection, table: str, schema: str | None = None
    ) -> list[ColumnInfo]:
        rows = run(
            connection,
            "SELECT column_name, data_type, collation_name, column_key = 'PRI', is_nullable = 'NO' "
            "FROM information_schema.columns WHERE table_schema = COALESCE(:schema, DATABASE()) "
            "AND table_name = :table ORDER BY ordinal_position",
            schema=schema,
            table=table,
        )
        return [ColumnInfo(*row) for row in rows]

    def stored_bytes(self, connection: sa.Connection, prefix: str) -> int:
        if self.caches_table_sizes:  # for up to a day
            run(connection, "SET SESSION information_schema_stats_expiry = 0")
        size = run(
            connection,
            "SELECT SUM(data_length + index_length) FROM information_schema.tables "
            "WHERE table_schema = DATABASE() AND LEFT(table_name, LENGTH(:prefix)) = :prefix",
            prefix=prefix,
        ).scalar_one()
        if self.caches_table_sizes:
            run(connection, "SET SESSION information_schema_stats_expiry = DEFAULT")
        return int(size)

    def analyze(self, connection: sa.Connection, tables: Iterable[str]) -> None:
        run(connection, f"ANALYZE TABLE {', '.join(tables)}").all()

    def rebuild_table(self, connection: sa.Connection, table: str) -> None:
        run(connection, f"ALTER TABLE {table} FORCE")

    def rename_tables(self, connection: sa.Connection, renames: Sequence[tuple[str, str]]) -> None:
        run(connection, f"RENAME TABLE {renames_sql(renames)}")

    def change_id_types(
        self, connection: sa.Connection, table: sa.Table, columns: Mapping[str, IdType]
    ) -> None:
        changes = (
            f"MODIFY {name} {self.id_type_sql(id_type)}"
            + " NOT NULL" * (not table.c[name].nullable)
            for name, id_type in columns.items()
        )
        run(connection, f"ALTER TABLE {table} {', '.join(changes)}")

    def upsert(self, table: sa.Table, row: Row, changing: Row | None = None) -> sa.Insert:
        changes = list((changing or row).items())  # in this order, as each sees those before it
        return mysql.insert(table).values(row).on_duplicate_key_update(changes)

    def insert_new(self, table: sa.Table) -> sa.Insert:
        unchanged = list(table.columns)[-1]  # MySQL refuses to set a row's number, even to itself
        return mysql.insert(table).on_duplicate_key_update({unchanged.name: unchanged})

    def on_conflict_sql(self, table: sa.Table, changes: Mapping[str, str]) -> str:
        offered = {column.name: f"VALUES({column.name})" for column in table.columns}
        listed = ", ".join(f"{name} = {sql.format_map(offered)}" for name, sql in changes.items())
        return f" ON DUPLICATE KEY UPDATE {listed}"

    def id_type_sql(self, id_type: IdType) -> str:
        if id_type == "integer":
            return "BIGINT"
        return f"VARCHAR({MAX_ID_LENGTH}) CHARACTER SET utf8mb4 COLLATE {self.exact_collation}"

    def valid_id_sql(self, column: str, id_type: IdType) -> str:
        if id_type == "integer":
            return f"{column} <= {2**63 - 1}"  # an unsigned one may be larger
        return f"CHAR_LENGTH({column}) BETWEEN 1 AND {MAX_ID_LENGTH}"

    def valid_number_sql(self, column: str) -> str:
        return f"ABS({column}) < {MAX_RATING}"

    def exact_text_sql(self, column: str, longest: int = MAX_ID_LENGTH) -> str:
        text = f"CAST({column} AS CHAR({longest}) CHARACTER SET utf8mb4)"
        return f"{text} COLLATE {self.exact_collation}"

    def four_decimals_sql(self, number: str) -> str:
        return f"CAST({number} AS DECIMAL(14,4))"

    def date_or_number_sql(self, column: str, column_type: str, number: str) -> str:
        if column_type in NUMBERS:
            return number
        if column_type == "timestamp":
            return f"NULLIF(UNIX_TIMESTAMP({column}), 0) * 1e0"
        date = f"TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {column}) / 1e6"
        if column_type in TEXTS:  # the server would take 31/01/24 for a day in 2031
            return f"CASE WHEN {self.is_written_date_sql(column)} THEN {date} END"
        return date

    def is_written_date_sql(self, column: str) -> str:
        return f"{column} REGEXP '^ *(19|2[0-9])[0-9]{{2}}([-/.][0-9]|[01][0-9][0-3][0-9])'"

    def number_text_sql(self, column: str) -> str:
        return f"COALESCE(CAST({column} AS CHAR), '')"

    def brief_select_sql(self, select: str) -> str:
        return select.replace("SELECT", "SELECT /*+ MAX_EXECUTION_TIME(500) */", 1)

    def no_wait_sql(self, statement: str) -> str:
        return statement.replace(" ", " /*+ SET_VAR(lock_wait_timeout = 1) */ ", 1)  # it has no 0

    def fail_sql(self, condition: str, message: str) -> str:
        # A SELECT cannot SIGNAL, but it can overflow, and that error quotes the expression.
        return f"~0 + LENGTH(LEFT('{message}', {condition})) = 0"

    def concat_sql(self, *parts: str) -> str:
        return f"CONCAT({', '.join(parts)})"

    def pack_sql(self, fields: Sequence[str]) -> str:
        return "GROUP_CONCAT(CONCAT({}))".format(", ',', ".join(fields))  # quicker with CONCAT

    def tidy_list_sql(self, text: str) -> str:
        return f"REGEXP_REPLACE({text}, '[[:space:]]*[,|][[:space:]]*', '|')"

    def checksum_sql(self, fields: Sequence[str]) -> str:
        return f"SUM(CRC32(CONCAT_WS(',', {', '.join(fields)})))"

    def json_rows_sql(self, parameter: str, columns: Mapping[str, str]) -> str:
        paths = ", ".join(
            f"{name} {type_sql} PATH '{f'$[{place}]' if len(columns) > 1 else '$'}'"
            for place, (name, type_sql) in enumerate(columns.items())
        )
        return f"SELECT * FROM JSON_TABLE({parameter}, '$[*]' COLUMNS ({paths})) given"

    def id_list(self, name: str, ids: Sequence[Any]) -> tuple[str, Any]:
        return f":{name}", list(ids)  # `run` and `read_frame` bind each member of a list


class MariaDB(MySQL):
    name, title = "mariadb", "MariaDB"
    oldest_version = (10, 6, 1)  # for JSON_TABLE and ROWNUM
    statement_time_limit = "max_statement_time"
    exact_collation = "utf8mb4_nopad_bin"
    long_packs_sql = ""  # that is its default
    arrival_sql = "ROWNUM()"  # its window functions do not keep the order of arrival
    caches_table_sizes = False

    def brief_select_sql(self, select: str) -> str:
        return f"SET STATEMENT max_statement_time = 0.5 FOR {select}"

    def no_wait_sql(self, statement: str) -> str:
        return f"SET STATEMENT lock_wait_timeout = 0 FOR {statement}"

    def json_array_sql(self, element: str) -> str:
        return f"CONCAT('[', GROUP_CONCAT({element}), ']')"  # its JSON_ARRAYAGG can mangle text


def renames_sql(renames: Sequence[tuple[str, str]]) -> str:
    return ",\n".join(f"{old} TO {new}" for old, new in renames)
