"""Reading, writing and deleting whole frames of rows, without a Python object for each row."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue
from typing import Any

import polars as pl
import sqlalchemy as sa

from openslopeone.database.connection import Database
from openslopeone.database.dialects import Dialect, dialect_of
from openslopeone.database.driver import binding_lists, run_verbatim
from openslopeone.errors import BuildError
from openslopeone.inputs import IdType
from openslopeone.values import UNIT

ID_DTYPES: dict[IdType, pl.DataType] = {"integer": pl.Int64(), "text": pl.String()}
ROWS_PER_FETCH = 10_000

STATEMENT_BYTES = 2**19  # far under any default packet limit, and short as a SQLite transaction
ROWS_PER_INSERT = 250_000
KEYS_AT_ONCE = 1000
Send = Callable[[list[str]], object]


def read_frame(
    connection: sa.Connection,
    statement: sa.Executable,
    schema: Mapping[str, Any],
    **parameters: Any,
) -> pl.DataFrame:
    """The statement's rows. `schema` names and types its columns, in order."""
    return pl.concat(stream_frames(connection, statement, schema, **parameters), rechunk=True)


def stream_frames(
    connection: sa.Connection,
    statement: sa.Executable,
    schema: Mapping[str, Any],
    **parameters: Any,
) -> Iterator[pl.DataFrame]:
    """As `read_frame`, but a part at a time. There is at least one."""
    if isinstance(statement, sa.TextClause):
        statement = binding_lists(statement, parameters)
    yield pl.DataFrame(schema=schema)
    with connection.execute(statement.execution_options(stream_results=True), parameters) as result:
        for rows in result.partitions(ROWS_PER_FETCH):
            yield pl.DataFrame(list(map(tuple, rows)), schema, orient="row")


def split_packs(packs: pl.Series, rows: int, width: int) -> list[pl.Series]:
    """The columns of packs that together hold so many `rows` of `width` fields."""
    fields = packs.str.split(",").explode().drop_nulls()
    if len(fields) != width * rows:
        raise BuildError(
            "The server cut a user's ratings or an item's rows short. Raise its "
            "max_allowed_packet. For ratings, a lower `max_user_ratings` also helps."
        )
    return [fields.gather_every(width, at) for at in range(width)]


def ids_of_keys(id_type: IdType, keys: pl.Series) -> pl.Series:
    """The ids in a column of a pack. An empty key is null, as is an integer past 64 bits."""
    ids = keys.replace("", None).str.decode("hex") if id_type == "text" else keys
    return ids.cast(ID_DTYPES[id_type], strict=False)


def inserts(dialect: Dialect, table: str, frame: pl.DataFrame, tail: str = "") -> Iterator[str]:
    """Statements that insert the frame. An integer column `rating` is in ten-thousandths."""
    head = f"INSERT INTO {table} ({', '.join(frame.columns)}) VALUES ("
    for part in frame.iter_slices(ROWS_PER_INSERT):
        rows = part.select(_literal(dialect, column) for column in part).write_csv(
            include_header=False, line_terminator="),(", quote_style="never", null_value="NULL"
        )
        start = 0
        while start < len(rows):
            end = rows.find("),(", min(start + STATEMENT_BYTES, len(rows) - 3))
            yield f"{head}{rows[start:end]}){tail}"
            start = end + 3


def send(connection: sa.Connection, statements: Iterable[str]) -> int:
    """Returns the number of affected rows, as the functions below do."""
    return sum(run_verbatim(connection, each).rowcount for each in statements)


def store(connection: sa.Connection, table: sa.Table, frame: pl.DataFrame, tail: str = "") -> int:
    """Insert the frame into a live table. `tail` is SQL that ends each statement."""
    return send(connection, inserts(dialect_of(connection), table.name, frame, tail))


def overwriting(dialect: Dialect, table: sa.Table, columns: Iterable[str]) -> str:
    """A `tail` by which these columns replace those of a stored row with the same key."""
    return dialect.on_conflict_sql(table, {name: f"{{{name}}}" for name in columns})


def delete(
    connection: sa.Connection, table: sa.Table, keys: pl.DataFrame, *where: sa.ColumnElement[bool]
) -> int:
    """Delete the rows with these keys of one or two columns, by lookups that use the index."""
    *first, last = keys.columns
    conditions = [table.c[name] == sa.bindparam("first") for name in first]
    conditions.append(table.c[last].in_(sa.bindparam("last", expanding=True)))
    statement = sa.delete(table).where(*conditions, *where)
    return sum(
        connection.execute(statement, {"first": value, "last": part[last].to_list()}).rowcount
        for (value,), group in (keys.group_by(first) if first else [((None,), keys)])
        for part in group.iter_slices(KEYS_AT_ONCE)
    )


def rewrite(
    connection: sa.Connection, table: sa.Table, old: pl.DataFrame, new: pl.DataFrame
) -> None:
    """Turn a table's `old` rows into the `new` ones, and leave alone those that are the same."""
    gone, added = (
        a.join(b, new.columns, "anti", nulls_equal=True) for a, b in ((old, new), (new, old))
    )
    if len(gone) > len(old) / 2:
        connection.execute(table.delete().where(next(iter(table.primary_key)).is_not(None)))
        added = new
    else:
        delete(connection, table, gone.select(table.primary_key.columns.keys()))
    store(connection, table, added)


@contextmanager
def writers(database: Database, connection: sa.Connection, count: int) -> Iterator[Send]:
    """A function that writes a batch of statements in the background, on `count` sessions.

    It waits while they are busy, which bounds memory. All is written when the block ends.
    """
    if count == 0 or not dialect_of(connection).has_parallel_writers:
        yield lambda statements: send(connection, statements)
        return
    idle: SimpleQueue[sa.Connection] = SimpleQueue()
    running: set[Future[None]] = set()

    def work(statements: list[str]) -> None:
        session = idle.get()
        try:
            if not session.invalidated:  # the batch that lost it raises, and names the cause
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


def from_units(units: pl.Series) -> pl.Series:
    """Ten-thousandths as exact numbers. Whole ones are shorter to send and quicker to parse."""
    if (units % UNIT == 0).all():
        return units // UNIT
    return pl.select(pl.lit(units).cast(pl.Decimal(38, 4)) / UNIT).to_series()


def _literal(dialect: Dialect, column: pl.Series) -> pl.Expr:
    value = pl.col(column.name)
    if column.dtype == pl.String:
        # Anything but plain characters goes as hex, which no sql_mode can read as SQL.
        return (
            pl.when(value.str.contains(r"^[0-9A-Za-z_., -]*$"))
            .then(pl.format("'{}'", value))
            .otherwise(pl.format(dialect.hex_text_sql, value.str.encode("hex")))
            .alias(column.name)
        )
    if column.name == "rating" and column.dtype.is_integer():
        return pl.lit(from_units(column))
    return value.cast(pl.Int8) if column.dtype == pl.Boolean else value
