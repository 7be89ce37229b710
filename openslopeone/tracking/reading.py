"""Reads the rows behind a report, a part at a time and with no lock.

Each id becomes a 64-bit hash as it arrives, so that millions of rows take little memory.
"""

from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa

from openslopeone.database.bulk import ids_of_keys, stream_frames
from openslopeone.database.driver import run
from openslopeone.errors import DatabaseError
from openslopeone.history.source_rows import OUR_LOG, SourceRows
from openslopeone.history.summary import hashed
from openslopeone.model.constants import DAY
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.packs import key_sql
from openslopeone.values import PURCHASE, VIEW, Kind, find_kind

ROWS_PER_PACK, PACKS_AT_ONCE, MOST_UNMERGED = 5000, 20, 1_000_000
SEEDS = {"user": 1, "visitor": 2, "item": 3, "basket": 4}  # so that user 7 is not visitor 7
UNKNOWN_KIND = Kind("", 1.0)


class Field(NamedTuple):
    """SQL for a text with no comma or semicolon. An id's has the `role` by which it is hashed."""

    sql: str
    dtype: type[pl.DataType] = pl.String
    role: str | None = None


def _person(layout: Layout, user: str, visitor: str) -> dict[str, Field]:
    return {
        "user": Field(key_sql(layout.user_ids, user), role="user"),
        "visitor": Field(f"HEX({visitor})", role="visitor"),
    }


def _item(layout: Layout, item: str) -> Field:
    return Field(key_sql(layout.item_ids, item), role="item")


def read_shown(
    connection: sa.Connection, layout: Layout, since: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """How often each list was `shown` each day; and who was first shown one when, in which group.

    The second has user, visitor, control and time, and only the rows of the current comparison.
    """
    user = visitor = control = "NULL"
    if layout.tracking.control:
        user, visitor = "user_id", "visitor"
        control = f"CASE WHEN comparison = {layout.tracking.comparison} THEN control END"
    fields = _person(layout, user, visitor) | {"control": Field(control, pl.Int8)}
    fields |= {"time": Field("shown_at", pl.Float64), "list": Field("list", pl.Categorical)}
    counts, viewers = [], []
    source = f"{tables.shown} origin WHERE TRUE"
    with closing(_newest_first(connection, layout, tables.shown, source, fields)) as parts:
        for rows in parts:
            recent = rows.filter(pl.col("time") >= since)
            counts.append(recent.group_by("list", day=pl.col("time") // DAY).len("shown"))
            viewers.append(recent.drop_nulls("control").drop("list"))
            if sum(map(len, viewers[1:])) > max(len(viewers[0]), MOST_UNMERGED):
                viewers = [_first_lists(viewers)]
            if len(rows) and recent.is_empty():  # the ids are in order of time
                break
    return pl.concat(counts), _first_lists(viewers).cast({"control": pl.Boolean})


def _first_lists(viewers: list[pl.DataFrame]) -> pl.DataFrame:
    groups = pl.concat(viewers).lazy().group_by("user", "visitor", "control")
    return groups.agg(pl.col("time").min()).collect(engine="streaming")  # three times as quick


def read_events(
    connection: sa.Connection, layout: Layout, since: float, *, every_kind: bool = False
) -> pl.DataFrame:
    """The clicks, purchases and refunds of every source, or else events of `every_kind`.

    A click has the `list` that it came from, and if it names nobody, that list's viewer. `product`
    is the item's, and `latest` the last moment that its time may stand for.
    """
    frames: list[pl.DataFrame] = []
    for source in (OUR_LOG, layout.source):
        rows, is_log = SourceRows(layout, source), source is OUR_LOG
        wanted = [f"{rows.time} >= {since}", *rows.is_valid]
        if not every_kind:
            wanted.append(f"({_is_order_sql(rows)}{' OR origin.shown_id IS NOT NULL' * is_log})")
        joined = f" LEFT JOIN {tables.shown} shown ON shown.id = origin.shown_id" * is_log
        selected, fields = f"{rows.table}{joined} WHERE {' AND '.join(wanted)}", _event_fields(rows)
        parts = (
            _newest_first(connection, layout, tables.events, selected, fields)
            if is_log
            else _streamed(connection, layout, selected, fields)
        )
        rounded = pl.when(pl.col("time") % 1 == 0).then(DAY if source.time_type == "date" else 1)
        latest = pl.col("time") + (rounded - 0.001).fill_null(0)
        frames += (_weighed(part, layout).with_columns(latest=latest) for part in parts)
    fields = {name: _item(layout, f"{name}_id") for name in ("item", "product")}
    variants = _streamed(connection, layout, tables.variants.name, fields)
    events = pl.concat(frames).join(pl.concat(variants), "item", "left")
    return events.with_columns(product=pl.coalesce("product", "item"))


def read_sign_ins(connection: sa.Connection, layout: Layout) -> pl.DataFrame:
    fields = _person(layout, "user_id", "visitor") | {"time": Field("signed_in_at", pl.Float64)}
    return pl.concat(_streamed(connection, layout, tables.sign_ins.name, fields))


def _is_order_sql(rows: SourceRows) -> str:
    if not rows.layout.meaning.has_kinds:
        return "1 = 0"
    # Most rows are views, and this test is several times quicker than looking a kind up.
    names = f"SELECT name FROM {tables.kinds} WHERE family = '{PURCHASE}'"
    return f"COALESCE({rows.kind}, '') <> '{VIEW}' AND {rows.plain_kind} IN ({names})"


def _event_fields(rows: SourceRows) -> dict[str, Field]:
    layout, user, visitor, name = rows.layout, rows.owner, rows.visitor, "NULL"
    if rows.source is OUR_LOG:
        has_no_user, name = f"{user} IS NULL AND COALESCE({visitor}, '') = ''", "shown.list"
        # With no viewer either, the list itself joins a click to the order that carries its id.
        stand_in = layout.dialect.concat_sql("'shown '", "shown.id")
        user = f"CASE WHEN {has_no_user} THEN shown.user_id ELSE {user} END"
        visitor = (
            f"CASE WHEN {has_no_user} THEN COALESCE(shown.visitor, {stand_in}) ELSE {visitor} END"
        )
    return _person(layout, user, visitor) | {
        "item": _item(layout, rows.item),
        "basket": Field(f"HEX({rows.basket})", role="basket"),
        "kind": Field(f"HEX({rows.kind})"),
        "quantity": Field(rows.value, pl.Float64),
        "amount": Field(rows.amount, pl.Float64),
        "time": Field(layout.dialect.number_text_sql(rows.time), pl.Float64),
        "list": Field(name, pl.Categorical),
    }


def _weighed(events: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """In place of `kind`, whether each event is part of an order, or takes something back."""
    keys = events["kind"].unique()
    kinds = (find_kind(name, layout.kinds) or UNKNOWN_KIND for name in ids_of_keys("text", keys))
    meanings = pl.DataFrame(
        [(key, k.family == PURCHASE, k.strength <= 0) for key, k in zip(keys, kinds, strict=True)],
        {"kind": pl.String, "is_order": pl.Boolean, "is_against": pl.Boolean},
        orient="row",
    )
    is_negative = (pl.col("quantity") < 0) | (pl.col("amount") < 0).fill_null(False)
    return (
        events.join(meanings, "kind", nulls_equal=True)
        .drop("kind")
        .with_columns(
            pl.col("is_order") & layout.meaning.has_kinds,
            pl.col("is_against") | (is_negative & (not layout.meaning.is_opinion)),
        )
    )


def _newest_first(
    connection: sa.Connection,
    layout: Layout,
    table: sa.Table,
    source: str,
    fields: Mapping[str, Field],
) -> Generator[pl.DataFrame]:
    """Rows of our `table`, packed by ranges of ids. `source` calls it origin, and has a WHERE."""
    pack = layout.dialect.pack_sql([_row_sql(layout, fields)])
    in_range = f"origin.id > :last - {ROWS_PER_PACK} AND origin.id <= :last"
    sql = f"SELECT COUNT(*), {pack} FROM {source} AND {in_range}"
    latest = sa.select(sa.func.max(table.c.id))

    def read() -> Iterator[tuple[int, str]]:
        last = connection.scalar(latest)
        while last is not None:
            count, text = run(connection, sql, last=last).one()
            last -= ROWS_PER_PACK
            if count:
                yield count, text
            else:  # it may be a long gap, or the end
                last = connection.scalar(latest.where(table.c.id <= last))

    packs = read()
    some: list[tuple[int, str]] = []
    with ThreadPoolExecutor(1) as pool:  # the server packs one part while the last is parsed
        while True:
            parsed = pool.submit(_parsed, [t for _, t in some], sum(n for n, _ in some), fields)
            some = list(islice(packs, PACKS_AT_ONCE))
            yield parsed.result()
            if not some:
                return


def _streamed(
    connection: sa.Connection, layout: Layout, source: str, fields: Mapping[str, Field]
) -> Iterator[pl.DataFrame]:
    sql = sa.text(f"SELECT {_row_sql(layout, fields)} FROM {source}")
    for frame in stream_frames(connection, sql, {"row": pl.String}):
        yield _parsed(frame["row"].to_list(), len(frame), fields)


def _row_sql(layout: Layout, fields: Mapping[str, Field]) -> str:
    pieces = [each for field in fields.values() for each in ("','", f"COALESCE({field.sql}, '')")]
    return layout.dialect.concat_sql(*pieces[1:], "';'")


def _parsed(packs: list[str], rows: int, fields: Mapping[str, Field]) -> pl.DataFrame:
    """With commas between them, the rows are lines of CSV that each start with an empty field."""
    schema = {"": pl.String} | {name: field.dtype for name, field in fields.items()}
    frame, text = pl.DataFrame(schema=schema), ",".join(["", *packs]).encode()
    if text.count(b";") != rows:
        raise DatabaseError("The server cut an answer short. Raise its max_allowed_packet.")
    if rows:
        frame = pl.read_csv(text, has_header=False, schema=schema, eol_char=";", ignore_errors=True)
    return frame.drop("").with_columns(
        hashed(pl.col(name), SEEDS[field.role]) for name, field in fields.items() if field.role
    )
