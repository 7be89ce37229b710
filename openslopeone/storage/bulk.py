"""Frames into tables, as multi-row INSERTs rendered without a Python object per row."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue

import polars as pl
import sqlalchemy as sa

from openslopeone.results import UNIT, IdType
from openslopeone.storage.database import Database, Server, server_of

STATEMENT_BYTES = 2**19  # far under any default packet limit, and short as a SQLite transaction
ROWS_AT_ONCE = 250_000
ID_TYPES: dict[IdType, pl.DataType] = {"integer": pl.Int64(), "text": pl.String()}
Send = Callable[[list[str]], None]


def inserts(server: Server, table: str, frame: pl.DataFrame, tail: str = "") -> Iterator[str]:
    """Statements that insert the frame. An integer column `rating` is in ten-thousandths."""
    head = f"INSERT INTO {table} ({', '.join(frame.columns)}) VALUES ("
    for part in frame.iter_slices(ROWS_AT_ONCE):
        rows = part.select(_literal(server, column) for column in part).write_csv(
            include_header=False, line_terminator="),(", quote_style="never", null_value="NULL"
        )
        start = 0
        while start < len(rows):
            end = rows.find("),(", min(start + STATEMENT_BYTES, len(rows) - 3))
            yield f"{head}{rows[start:end]}){tail}"
            start = end + 3


def send(connection: sa.Connection, statements: Iterable[str]) -> None:
    for statement in statements:
        connection.exec_driver_sql(statement, execution_options={"no_parameters": True})


@contextmanager
def writers(database: Database, connection: sa.Connection, count: int) -> Iterator[Send]:
    """A function that writes a batch of statements in the background, on `count` sessions.

    It waits while they are busy, which bounds memory. All is written when the block ends.
    """
    if count == 0 or server_of(connection) == "sqlite":
        yield lambda statements: send(connection, statements)
        return
    idle: SimpleQueue[sa.Connection] = SimpleQueue()
    running: set[Future[None]] = set()

    def work(statements: list[str]) -> None:
        session = idle.get()
        try:
            send(session, statements)
        finally:
            idle.put(session)

    def settle(most: int) -> None:
        while len(running) > most:
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                running.remove(done)
                done.result()

    def submit(statements: list[str]) -> None:
        running.add(pool.submit(work, statements))
        settle(count + 1)

    with ExitStack() as stack:
        for _ in range(count):
            idle.put(stack.enter_context(database.session()))
        pool = ThreadPoolExecutor(count)
        stack.callback(pool.shutdown, cancel_futures=True)
        yield submit
        settle(0)


def _literal(server: Server, column: pl.Series) -> pl.Expr:
    value = pl.col(column.name)
    if column.dtype == pl.String:
        # Anything but plain characters goes as hex, which no sql_mode can read as SQL.
        hexed = "CAST(X'{}' AS TEXT)" if server == "sqlite" else "X'{}'"
        return (
            pl.when(value.str.contains(r"^[0-9A-Za-z_., -]*$"))
            .then(pl.format("'{}'", value))
            .otherwise(pl.format(hexed, value.str.encode("hex")))
            .alias(column.name)
        )
    if column.name == "rating" and column.dtype.is_integer():
        if (column % UNIT == 0).all():  # shorter to send and quicker to parse
            return value // UNIT
        return value.cast(pl.Decimal(38, 4)) / UNIT
    return value.cast(pl.Int8) if column.dtype == pl.Boolean else value
