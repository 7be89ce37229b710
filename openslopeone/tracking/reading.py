"""Reads the rows behind a report, a part at a time and with no lock.

Each id becomes a 64-bit hash as it arrives, so that millions of rows take little memory.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa

from openslopeone.database.driver import run
from openslopeone.database.fetch import ids_of_keys, split_packs, stream_frames
from openslopeone.history.source_rows import OUR_LOG, SourceRows
from openslopeone.kinds import PURCHASE, VIEW, Kind, find_kind
from openslopeone.model.constants import DAY
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.packs import key_sql

ROWS_PER_PACK, PACKS_AT_ONCE = 5000, 20
SEEDS = {"user": 1, "visitor": 2, "item": 3, "basket": 4}  # so that user 7 is not visitor 7
UNKNOWN_KIND = Kind("", 1.0)


class Field(NamedTuple):
    """SQL for a text that holds no comma, and what turns such texts into a column."""

    sql: str
    parse: Callable[[pl.Series], pl.Series]


def _id(role: str, key: str) -> Field:
    def hashed(keys: pl.Series) -> pl.Series:
        return pl.select(pl.when(keys != "").then(keys.hash(SEEDS[role]))).to_series()

    return Field(f"COALESCE({key}, '')", hashed)


def _number(sql: str) -> Field:
    return Field(f"COALESCE({sql}, '')", lambda texts: texts.cast(pl.Float64, strict=False))


def _person(layout: Layout, user: str, visitor: str) -> dict[str, Field]:
    return {
        "user": _id("user", key_sql(layout.user_ids, user)),
        "visitor": _id("visitor", f"HEX({visitor})"),
    }


def _list_name(sql: str) -> Field:
    return Field(f"COALESCE({sql}, '')", lambda names: names.replace("", None))


def read_shown(
    connection: sa.Connection, layout: Layout, since: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """How often each list was `shown` each day; and who was first shown one when, in which group.

    The second has user, visitor, control and time, and only the rows of the current comparison.
    """
    fields = {"time": _number("shown_at"), "list": _list_name("list")}
    user, visitor, control = "NULL", "NULL", "NULL"
    if layout.tracking.control:
        user, visitor = "user_id", "visitor"
        control = f"CASE WHEN comparison = {layout.tracking.comparison} THEN control END"
    fields |= _person(layout, user, visitor) | {"control": _number(control)}
    counts, people = [], []
    source = f"{tables.shown} origin WHERE TRUE"
    for number, rows in enumerate(_newest_first(connection, layout, tables.shown, source, fields)):
        recent = rows.filter(pl.col("time") >= since)
        counts.append(recent.group_by("list", day=pl.col("time") // DAY).len("shown"))
        compared = recent.drop_nulls("control").with_columns(pl.col("control") > 0)
        people.append(compared.group_by("user", "visitor", "control").agg(pl.col("time").min()))
        if number and len(rows) and recent.is_empty():  # the ids are in order of time
            break
    return pl.concat(counts), pl.concat(people)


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
    item, product = (_id("item", key_sql(layout.item_ids, c)) for c in ("item_id", "product_id"))
    variants = _streamed(
        connection, layout, tables.variants.name, {"item": item, "product": product}
    )
    events = pl.concat(frames).join(pl.concat(variants), "item", "left")
    return events.with_columns(product=pl.coalesce("product", "item"))


def read_sign_ins(connection: sa.Connection, layout: Layout) -> pl.DataFrame:
    fields = _person(layout, "user_id", "visitor") | {"time": _number("signed_in_at")}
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
        is_nameless, name = f"{user} IS NULL AND COALESCE({visitor}, '') = ''", "shown.list"
        # With no viewer either, the list itself joins a click to the order that carries its id.
        stand_in = layout.dialect.concat_sql("'shown '", "shown.id")
        user = f"CASE WHEN {is_nameless} THEN shown.user_id ELSE {user} END"
        visitor = (
            f"CASE WHEN {is_nameless} THEN COALESCE(shown.visitor, {stand_in}) ELSE {visitor} END"
        )
    return _person(layout, user, visitor) | {
        "item": _id("item", key_sql(layout.item_ids, rows.item)),
        "basket": _id("basket", f"HEX({rows.basket})"),
        "kind": Field(f"COALESCE(HEX({rows.kind}), '')", lambda keys: ids_of_keys("text", keys)),
        "quantity": _number(rows.value),
        "amount": _number(rows.amount),
        "time": _number(layout.dialect.number_text_sql(rows.time)),
        "list": _list_name(name),
    }


def _weighed(events: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """In place of `kind`, whether each event is part of an order, or takes something back."""
    kinds = (
        (name, find_kind(name, layout.kinds) or UNKNOWN_KIND) for name in events["kind"].unique()
    )
    meanings = pl.DataFrame(
        [(name, kind.family == PURCHASE, kind.strength <= 0) for name, kind in kinds],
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
            pl.col("list").cast(pl.Categorical),
        )
    )


def _newest_first(
    connection: sa.Connection,
    layout: Layout,
    table: sa.Table,
    source: str,
    fields: Mapping[str, Field],
) -> Iterator[pl.DataFrame]:
    """Rows of our `table`, packed by ranges of ids. `source` calls it origin, and has a WHERE."""
    pack = layout.dialect.pack_sql([field.sql for field in fields.values()])
    in_range = f"origin.id > :last - {ROWS_PER_PACK} AND origin.id <= :last"
    sql = f"SELECT COUNT(*), {pack} FROM {source} AND {in_range}"
    latest = sa.select(sa.func.max(table.c.id))

    def packs() -> Iterator[tuple[int, str | bytes | None]]:
        last = connection.scalar(latest)
        while last is not None:
            count, text = run(connection, sql, last=last).one()
            yield count, text
            last -= ROWS_PER_PACK
            if not count:  # it may be a long gap, or the end
                last = connection.scalar(latest.where(table.c.id <= last))

    yield _unpacked(pl.Series([], dtype=pl.String), 0, fields)
    found = (each for each in packs() if each[0])
    while some := list(islice(found, PACKS_AT_ONCE)):
        counts, texts = zip(*some, strict=True)
        yield _unpacked(pl.Series(texts).cast(pl.String), sum(counts), fields)


def _streamed(
    connection: sa.Connection, layout: Layout, source: str, fields: Mapping[str, Field]
) -> Iterator[pl.DataFrame]:
    pieces = [piece for field in fields.values() for piece in ("','", field.sql)][1:]
    sql = sa.text(f"SELECT {layout.dialect.concat_sql(*pieces)} FROM {source}")
    for frame in stream_frames(connection, sql, {"row": pl.String}):
        yield _unpacked(frame["row"], len(frame), fields)


def _unpacked(packs: pl.Series, rows: int, fields: Mapping[str, Field]) -> pl.DataFrame:
    columns = zip(fields.items(), split_packs(packs, rows, len(fields)), strict=True)
    return pl.DataFrame({name: field.parse(texts) for (name, field), texts in columns})
