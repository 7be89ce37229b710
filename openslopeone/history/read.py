"""Reading everyone's history, for a build, an export or an evaluation: packed, or as events.

A user's ratings packed into one row are ten times quicker to fetch than a row for each.
"""

from collections.abc import Generator, Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa
from scipy.sparse import csr_array

from openslopeone.database.bulk import (
    ID_DTYPES,
    from_units,
    ids_of_keys,
    split_packs,
    stream_frames,
)
from openslopeone.history.select import packed_sql, ratings_sql, within_sql
from openslopeone.history.source_rows import EVERYONE, Person, SourceRows, sources
from openslopeone.history.summary import as_shares, by_person, hashed, summarise
from openslopeone.model.ratings import Ratings, narrowest, positions, row_order
from openslopeone.schema.layout import Layout
from openslopeone.schema.packs import key_sql
from openslopeone.values import UNIT, Scale

RATINGS_AT_ONCE = 200_000


def fetch_ratings(
    connection: sa.Connection, layout: Layout, events: pl.DataFrame, accepted: Scale, limit: int
) -> Generator[pl.DataFrame]:
    """The stars in the `accepted` range, or else the sum of the `events`, packed with times."""
    if not layout.meaning.is_opinion:
        return pack_events(layout, events, limit)
    sql = packed_sql(layout, within_sql(ratings_sql(layout), accepted), limit, timed=True)
    return fetch_packed(connection, layout, sa.text(sql))


def pack_events(layout: Layout, events: pl.DataFrame, limit: int) -> Generator[pl.DataFrame]:
    """Users' weighed events as the frames that `fetch_packed` would give for their ratings."""
    for part in by_person(events):
        yield from _packed(layout, part.drop_nulls("user"), limit)


def _packed(layout: Layout, events: pl.DataFrame, limit: int) -> Generator[pl.DataFrame]:
    rated = summarise(events, layout.meaning)
    rated = (as_shares(rated) if layout.meaning.is_count else rated).sort("user", "item")
    key = pl.col("item")
    if layout.item_ids == "text":
        key = key.str.encode("hex").str.to_uppercase()
    fields = rated.select(
        user_id="user",
        ratings=pl.format("{},{}", key, pl.lit(from_units(rated["rating"]))),
        clock=pl.col("time").cast(pl.String).fill_null(""),
    )
    packs, times = pl.col("ratings", "clock"), pl.col("ratings").list.len().cast(pl.Int64)
    packed = fields.group_by("user_id", maintain_order=True).agg(packs)
    packed = packed.select(
        "user_id",
        times.alias("times"),
        pl.when(times <= limit).then(packs.list.join(",")).name.keep(),
    )
    yield packed.clear()
    for _, part in packed.group_by(
        (pl.col("times").cum_sum() // RATINGS_AT_ONCE).alias("part"), maintain_order=True
    ):
        yield part


def fetch_packed(
    connection: sa.Connection, layout: Layout, statement: sa.Executable
) -> Generator[pl.DataFrame]:
    """Frames of packed rows, streamed from one consistent read. There is at least one."""
    streamed = statement.execution_options(stream_results=True)
    rows: list[tuple[Any, ...]] = []
    held = 0
    with connection.execute(streamed) as result:
        timed = "clock" in result.keys()  # noqa: SIM118 (a result is no dict)
        for user, times, *packs in result:
            rows.append((user, times, *(p.decode() if isinstance(p, bytes) else p for p in packs)))
            held += times + 10
            if held >= RATINGS_AT_ONCE:
                yield packed_frame(layout, rows, timed=timed)
                rows, held = [], 0
    yield packed_frame(layout, rows, timed=timed)


def packed_frame(layout: Layout, rows: list[tuple[Any, ...]], *, timed: bool) -> pl.DataFrame:
    schema = {"user_id": ID_DTYPES[layout.user_ids], "times": pl.Int64(), "ratings": pl.String()}
    return pl.DataFrame(rows, schema | ({"clock": pl.String()} if timed else {}), orient="row")


def count_ratings(packed: pl.DataFrame) -> int:
    """How many ratings the rows hold, not counting those of users over the limit."""
    return int(packed.drop_nulls("ratings")["times"].sum())


def unpack(layout: Layout, frames: Iterable[pl.DataFrame]) -> Ratings:
    """The packed rows as a matrix. Users keep their order; those over the limit are left out."""
    users, lengths, items, columns, values, times = [], [], [], [], [], []
    for frame in frames:
        kept = frame.drop_nulls("ratings")
        filled, count = kept.filter(pl.col("times") > 0), count_ratings(kept)
        keys, numbers = split_packs(filled["ratings"], count, 2)
        ids = ids_of_keys(layout.item_ids, keys)
        units = (numbers.cast(pl.Float64) * UNIT).round().cast(pl.Int64)
        users.append(kept["user_id"])
        lengths.append(kept["times"].to_numpy())
        items.append(ids.unique().sort())
        places = positions(ids, items[-1])
        order = row_order(np.concatenate([[0], lengths[-1].cumsum()]), places)
        columns.append(places[order])
        values.append(narrowest(units.to_numpy())[order])
        if "clock" in frame.columns:
            seconds = split_packs(filled["clock"], count, 1)[0].cast(pl.Float64, strict=False)
            untimed = seconds.null_count() == len(seconds)  # then a view of one NaN takes no memory
            times.append(
                np.broadcast_to(np.nan, len(seconds)) if untimed else seconds.to_numpy()[order]
            )

    item_ids = pl.concat(items).unique().sort().rechunk()
    for at, own in enumerate(items):
        columns[at] = positions(own, item_ids)[columns[at]]
    starts = narrowest(np.concatenate([[0], *lengths]).cumsum())
    user_ids = pl.concat(users, rechunk=True)
    matrix = csr_array(
        (_joined(values), _joined(columns), starts), shape=(len(user_ids), len(item_ids))
    )
    has_times = any(not np.isnan(part).all() for part in times)
    return Ratings(matrix, user_ids, item_ids, _joined(times) if has_times else None)


def _joined(parts: list[Any]) -> Any:
    whole = np.concatenate(parts)
    parts.clear()
    return whole


def read_events(
    connection: sa.Connection, layout: Layout, person: Person = EVERYONE, **parameters: Any
) -> pl.DataFrame:
    """A row of user, visitor, item, kind, quantity, basket, time and in_order for each event.

    A guest's user is null, and only a guest has a visitor. `in_order` is as `summary.latest` needs
    it. One statement reads every source, so the rows are those of one instant.
    """
    is_opinion = layout.meaning.is_opinion
    return read_rows(
        connection, layout, () if is_opinion else sources(layout, person), **parameters
    )


def read_rows(
    connection: sa.Connection, layout: Layout, parts: Iterable[SourceRows], **parameters: Any
) -> pl.DataFrame:
    """The same, for some rows of some sources."""
    return pl.concat(_frames(connection, layout, parts, parameters))


def read_for_training(connection: sa.Connection, layout: Layout) -> pl.DataFrame:
    """As `read_events`, in a third of the memory: a visitor or a basket is only a 64-bit hash."""
    smaller = (
        hashed(pl.col("visitor")),
        hashed(pl.col("basket")),
        pl.col("kind").cast(pl.Categorical),
    )
    frames = _frames(connection, layout, () if layout.meaning.is_opinion else sources(layout), {})
    return pl.concat(frame.with_columns(smaller).drop("in_order") for frame in frames)


def _frames(
    connection: sa.Connection, layout: Layout, parts: Iterable[SourceRows], given: dict[str, Any]
) -> Iterator[pl.DataFrame]:
    yield _unpacked(layout, pl.Series([], dtype=pl.String))
    if sql := "\nUNION ALL\n".join(map(_packed_sql, parts)):
        packs = stream_frames(connection, sa.text(sql), {"row": pl.String}, **given)
        yield from (_unpacked(layout, frame["row"]) for frame in packs)


def _packed_sql(rows: SourceRows) -> str:
    """The driver reads one value three times as quickly as six."""
    layout, dialect = rows.layout, rows.layout.dialect
    in_order = f"{rows.time} IS NOT NULL" if rows.is_in_time_order else "0"
    fields = (
        f"COALESCE({key_sql(layout.user_ids, rows.owner)}, '')",
        key_sql(layout.item_ids, rows.item),
        *(f"COALESCE(HEX({text}), '')" for text in (rows.visitor, rows.kind, rows.basket)),
        rows.value,
        dialect.number_text_sql(rows.time),
        f"({in_order})",
    )
    pieces = [piece for field in fields for piece in ("','", field)][1:]
    return rows.select({"event": dialect.concat_sql(*pieces)})


def _unpacked(layout: Layout, rows: pl.Series) -> pl.DataFrame:
    user, item, visitor, kind, basket, quantity, time, in_order = split_packs(rows, len(rows), 8)
    users = ids_of_keys(layout.user_ids, user)
    return pl.select(
        user=users,
        visitor=pl.when(users.is_null()).then(ids_of_keys("text", visitor)),
        item=ids_of_keys(layout.item_ids, item),
        kind=ids_of_keys("text", kind),
        quantity=quantity.cast(pl.Float64, strict=False),
        basket=ids_of_keys("text", basket),
        time=time.cast(pl.Float64, strict=False),
        in_order=in_order == "1",
    ).drop_nulls("item")
