"""What the rest of the package may ask of a kind of database, such as its lock."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, NamedTuple, Protocol

import sqlalchemy as sa

from openslopeone.database.driver import run
from openslopeone.errors import ConfigError, DatabaseError
from openslopeone.inputs import MAX_ID_LENGTH, IdType

# Named locks are server-wide, and their names are 64 characters at most.
LOCK_NAME = "CONCAT('oso_', SHA2(DATABASE(), 224))"

INTEGERS = ("tinyint", "smallint", "mediumint", "int", "bigint")
NUMBERS = (*INTEGERS, "decimal", "float", "double")
TEXTS = ("char", "varchar", "tinytext", "text", "mediumtext", "longtext", "enum", "uuid")
DATES = ("date", "datetime", "timestamp")

Row = Mapping[str, Any]


class Lock(Protocol):
    def taken(self, connection: sa.Connection, wait: int) -> AbstractContextManager[bool]:
        """Hold the lock during the block. Gives False if it was not free within `wait` seconds."""

    def is_mine(self, connection: sa.Connection) -> bool:
        """Whether a connection that took the lock still has it."""

    def holder(self, connection: sa.Connection) -> str | None:
        """Who has the lock, as exactly as the database can tell, or None if it is free."""


class NamedLock:
    """GET_LOCK, on the connection that does the work, so that no statement outlives the lock."""

    @contextmanager
    def taken(self, connection: sa.Connection, wait: int) -> Iterator[bool]:
        granted = run(connection, f"SELECT GET_LOCK({LOCK_NAME}, :wait)", wait=wait).scalar()
        try:
            yield bool(granted)
        finally:
            # Closing frees it too, but the next build could ask before the server notices.
            with suppress(sa.exc.SQLAlchemyError):
                run(connection, f"DO RELEASE_LOCK({LOCK_NAME})")

    def is_mine(self, connection: sa.Connection) -> bool:
        return bool(run(connection, f"SELECT IS_USED_LOCK({LOCK_NAME}) = CONNECTION_ID()").scalar())

    def holder(self, connection: sa.Connection) -> str | None:
        number = run(connection, f"SELECT IS_USED_LOCK({LOCK_NAME})").scalar()
        return None if number is None else f"connection {number}"


class FileLock:
    """A lock on a file beside a SQLite database."""

    @contextmanager
    def taken(self, connection: sa.Connection, wait: int) -> Iterator[bool]:
        import filelock

        path = main_file(connection)
        if not path:  # a database in memory has one connection, and so one user at a time
            yield True
            return
        lock = filelock.FileLock(f"{path}.lock")
        try:
            with suppress(filelock.Timeout):
                lock.acquire(timeout=wait)
        except OSError as error:
            raise DatabaseError(f"Cannot lock {lock.lock_file}: {error.strerror}.") from None
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def is_mine(self, connection: sa.Connection) -> bool:
        return True

    def holder(self, connection: sa.Connection) -> str | None:
        with self.taken(connection, 0) as was_free:
            return None if was_free else "a lock file"


def main_file(connection: sa.Connection) -> str:
    """The path of a SQLite connection's database, which is empty for one in memory."""
    sql = "SELECT file FROM pragma_database_list WHERE name = 'main'"
    return str(run(connection, sql).scalar_one())


class ColumnInfo(NamedTuple):
    """A column as the database describes it. `type` is MySQL's name, without a length."""

    name: str
    type: str
    collation: str | None
    in_key: bool
    required: bool

    @property
    def id_type(self) -> IdType:
        return "integer" if self.type in INTEGERS else "text"


class Dialect(ABC):
    """Methods that end in `_sql` return SQL text. The others act on a connection."""

    name: str
    title: str
    oldest_version: tuple[int, ...]
    lock: Lock
    has_procedures: bool
    has_parallel_writers: bool
    enforces_types: bool  # whether a column can hold only values of its declared type
    exact_collation: str | None  # tells apart ids that differ in case, accents or trailing spaces
    begin_sql: str
    pack_limit_sql: str  # the number of bytes at which a pack is cut short
    long_packs_sql = ""  # after SELECT, it raises that number to at least a million
    index_hint_sql: str  # after a table, it makes the query use the index in {}
    ordered_join_sql: str  # a join that reads its left side first, whatever the statistics say
    by_sorting_sql = ""  # after SELECT, it makes a GROUP BY sort its rows
    by_key_sql = ""  # after a joined table, it keeps the join from reading that table whole
    arrival_sql: str  # a row's number in the order in which the table returns it
    now_sql: str  # in epoch seconds
    hex_text_sql: str  # a text literal, with {} for its bytes in hexadecimal

    def __repr__(self) -> str:
        return self.name

    # Connections

    @contextmanager
    def transaction(self, connection: sa.Connection) -> Iterator[None]:
        """Begun by hand: connections are in autocommit, and SQLite's driver lets DDL escape."""
        begin, keep, undo = self.begin_sql, "COMMIT", "ROLLBACK"
        if self.join_transaction(connection):
            begin = f"SAVEPOINT oso_{secrets.token_hex(4)}"
            keep, undo = f"RELEASE {begin}", f"ROLLBACK TO {begin}"
        else:
            self.lock_rows_only(connection)
        run(connection, begin)
        try:
            yield
            run(connection, keep)
        except BaseException:
            with suppress(sa.exc.SQLAlchemyError):  # a lost connection has rolled back already
                run(connection, undo)
            raise

    def lock_rows_only(self, connection: sa.Connection) -> None:  # noqa: B027
        """Keep the next transaction from locking gaps, where it would hold up others' INSERTs."""

    def check_server_version(self, connection: sa.Connection) -> None:
        found = (connection.dialect.server_version_info or ())[:3]
        if found < self.oldest_version:
            has, needs = (".".join(map(str, each)) for each in (found, self.oldest_version))
            raise ConfigError(
                f"{self.title} {has} is too old: openslopeone needs {self.title} {needs} or "
                "later. Nothing was changed."
            )

    @abstractmethod
    def join_transaction(self, connection: sa.Connection) -> bool:
        """Whether a write would be part of a transaction that someone else ends."""

    @abstractmethod
    def leads_to(self, connection: sa.Connection, url: sa.URL) -> bool:
        """Whether the connection is using the database that the URL names."""

    @abstractmethod
    def check_encoding(self, connection: sa.Connection) -> None:
        """Make sure that a connection of the caller's can carry any text."""

    def check_borrowed(self, connection: sa.Connection) -> None:
        """Make sure that a connection from the caller's own engine is fit for our use."""
        self.check_encoding(connection)

    def time_limit(
        self, connection: sa.Connection, seconds: int | None
    ) -> AbstractContextManager[None]:
        """Wait this long for each answer, unless the connection has a limit. None lifts any."""
        return nullcontext()

    def short_session(self, connection: sa.Connection) -> AbstractContextManager[None]:
        """Set a pooled connection up for short work, and put it back as it was."""
        return nullcontext()

    @abstractmethod
    def long_session(self, connection: sa.Connection) -> AbstractContextManager[None]:
        """Set a connection up for a build or an import, and discard it afterwards."""

    @abstractmethod
    def brief_lock_waits(self, connection: sa.Connection) -> AbstractContextManager[None]:
        """During the block, DDL waits for a table for a second at most."""

    def brief_write_waits(self, connection: sa.Connection) -> AbstractContextManager[None]:
        """What `no_wait_sql` needs around it, where a statement cannot say that itself."""
        return nullcontext()

    # Tables

    def id_column_type(self, id_type: IdType) -> sa.types.TypeEngine[Any]:
        """The type of an id in a table, whose options give text the exact collation."""
        return sa.BigInteger() if id_type == "integer" else sa.String(MAX_ID_LENGTH)

    @abstractmethod
    def prepare_database(self, connection: sa.Connection) -> None:
        """Run before the first table is created."""

    @abstractmethod
    def table_options(self, *, large_rows: bool) -> dict[str, Any]:
        """Keywords for `sa.Table`. They are always stated, because servers' defaults differ."""

    @abstractmethod
    def columns(
        self, connection: sa.Connection, table: str, schema: str | None = None
    ) -> list[ColumnInfo]:
        """Empty if there is no such table or view. Unlike reflection, this needs only SELECT."""

    @abstractmethod
    def stored_bytes(self, connection: sa.Connection, prefix: str) -> int:
        """The space taken by the tables whose names start with the prefix."""

    @abstractmethod
    def analyze(self, connection: sa.Connection, tables: Iterable[str]) -> None:
        """Update the planner's row estimates, which are stale after a load."""

    @abstractmethod
    def rebuild_table(self, connection: sa.Connection, table: str) -> None:
        """Make snapshots that are older than the table's rows fail, not see it empty."""

    @abstractmethod
    def rename_tables(self, connection: sa.Connection, renames: Sequence[tuple[str, str]]) -> None:
        """Rename them all in one step. Views and grants stay with the name."""

    @abstractmethod
    def change_id_types(
        self, connection: sa.Connection, table: sa.Table, columns: Mapping[str, IdType]
    ) -> None:
        """Convert id columns, keeping their rows."""

    # Statements

    @abstractmethod
    def upsert(self, table: sa.Table, row: Row, changing: Row | None = None) -> sa.Insert:
        """Insert the row. If one has its key already, set `changing` there, or the whole row."""

    @abstractmethod
    def insert_new(self, table: sa.Table) -> sa.Insert:
        """An INSERT that passes over each row whose unique key is taken."""

    def count_after_upserts(self, table: sa.Table, reckoned: int) -> Any:
        """A table's number of rows, given what it is if a changed row was reported as two."""
        return reckoned

    @abstractmethod
    def on_conflict_sql(self, table: sa.Table, changes: Mapping[str, str]) -> str:
        """The end of a bulk upsert. In a change, {name} is the value offered for that column."""

    @abstractmethod
    def id_type_sql(self, id_type: IdType) -> str:
        """The type of an id in a procedure or a temporary table."""

    @abstractmethod
    def valid_id_sql(self, column: str, id_type: IdType) -> str:
        """Whether the column holds a usable id."""

    @abstractmethod
    def valid_number_sql(self, column: str) -> str:
        """Whether the column holds a number that fits our tables."""

    @abstractmethod
    def exact_text_sql(self, column: str, longest: int = MAX_ID_LENGTH) -> str:
        """The column as text that compares byte for byte."""

    def lower_sql(self, text: str, wanted: Iterable[str]) -> str:
        """The text in lower case, at least wherever that makes it one of the `wanted` words."""
        return f"LOWER({text})"

    @abstractmethod
    def four_decimals_sql(self, number: str) -> str:
        """The number rounded as our tables store it."""

    def literal_sql(self, value: int | str) -> str:
        """An id written into the text of a statement."""
        return (
            str(value) if isinstance(value, int) else self.hex_text_sql.format(value.encode().hex())
        )

    def epoch_sql(self, column: str, column_type: str | None) -> str:
        """A time in epoch seconds. With no type, the column holds those already."""
        if column_type is None:
            return column
        # The size of a number tells seconds from milliseconds, microseconds and nanoseconds.
        sizes = (f"WHEN {column} >= 1e{power + 8} THEN 1e{power}" for power in (9, 6, 3))
        number = f"{column} / CASE {' '.join(sizes)} ELSE 1e0 END"
        return self.date_or_number_sql(column, column_type, number)

    @abstractmethod
    def date_or_number_sql(self, column: str, column_type: str, number: str) -> str:
        """The epoch seconds of the column if it holds a date, or else the SQL `number`."""

    @abstractmethod
    def is_written_date_sql(self, column: str) -> str:
        """Whether a text is a date that starts with its year, as `epoch_sql` needs it to."""

    @abstractmethod
    def number_text_sql(self, column: str) -> str:
        """A number as text that loses no digit, or empty text for NULL."""

    def no_wait_sql(self, statement: str) -> str:
        """The same statement, made to give up soon if a table is locked, as it is during a dump."""
        return statement

    def brief_select_sql(self, select: str) -> str:
        """The same SELECT, made to fail after half a second where the database can see to that."""
        return select

    def limit_if_sql(self, limit: str, condition: str) -> str:
        """The LIMIT of a query whose WHERE has this condition, which is the same for every row."""
        return limit

    @abstractmethod
    def fail_sql(self, condition: str, message: str) -> str:
        """A test that is false, unless the condition holds: then the statement fails.

        The error quotes the message, which must be short and hold no quote.
        """

    @abstractmethod
    def concat_sql(self, *parts: str) -> str:
        """The texts joined."""

    @abstractmethod
    def pack_sql(self, fields: Sequence[str]) -> str:
        """An aggregate: the fields of every row in a group, all joined by commas."""

    @abstractmethod
    def json_rows_sql(self, parameter: str, columns: Mapping[str, str]) -> str:
        """A SELECT of the rows in a JSON array of arrays. `columns` maps names to SQL types.

        With one column, the array holds plain values instead.
        """

    @abstractmethod
    def tidy_list_sql(self, text: str) -> str:
        """The text with each comma or bar, and any white space around it, made a bare bar."""

    def checksum_sql(self, fields: Sequence[str]) -> str:
        """An aggregate that changes when any field of any row does."""
        return self.pack_sql(fields)

    def json_array_sql(self, element: str) -> str:
        """An aggregate for procedures: a JSON array of each row's element."""
        return f"JSON_ARRAYAGG({element})"

    @abstractmethod
    def id_list(self, name: str, ids: Sequence[Any]) -> tuple[str, Any]:
        """The right side of an IN with one or more ids, and the value of its parameter `name`."""
