"""The default list of many users or items at once: reads the model, and scores it in arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
import sqlalchemy as sa
from scipy.sparse import csr_array

from openslopeone.catalogue.item_sql import boost_sql, detail_sql, join_ours_sql
from openslopeone.database.bulk import ID_DTYPES, read_frame
from openslopeone.database.driver import binding_lists
from openslopeone.history.read import fetch_packed, pack_events, packed_frame, read_events, unpack
from openslopeone.history.select import packed_sql, ratings_sql
from openslopeone.history.source_rows import EVERYONE, Person
from openslopeone.history.summary import interest, latest, summarise, weighed
from openslopeone.inputs import MAX_COUNT, Id
from openslopeone.model.constants import POPULAR, SOURCES, Scoring
from openslopeone.model.lists import Batch, item_lists, neighbor_lists, pattern
from openslopeone.model.ratings import Ratings, on_items, positions
from openslopeone.model.variants import by_product, with_products
from openslopeone.model.weights import ListModel, Neighbors, Trends
from openslopeone.options import ListRequest
from openslopeone.queries.shape import CANDIDATE, excludes_viewed, shaped
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.learned_pairs import read_pairs, read_table
from openslopeone.schema.state import PAIRS_STAMP, State, read_constants
from openslopeone.values import UNIT

SUBJECTS = {"user": "user_id", "item": "for_item_id"}
USERS_AT_ONCE = 20_000
HeldPairs = dict[object, pl.DataFrame]  # the pairs that an earlier call read, by their stamp


@dataclass(frozen=True)
class StoredModel:
    """`items` has a row for each column of the `model`: its id, its filters and what to show."""

    items: pl.DataFrame
    model: ListModel
    variants: pl.DataFrame

    @classmethod
    def read(
        cls, connection: sa.Connection, state: State, request: ListRequest, held: HeldPairs
    ) -> Self:
        while True:
            before = tuple(connection.execute(PAIRS_STAMP).one())
            items = _read_items(connection, state, request)
            pairs = held.pop(before, None)
            pairs = (
                read_pairs(connection, state.layout, tables.neighbors) if pairs is None else pairs
            )
            scoring = read_constants(connection, Scoring)
            variants = read_table(connection, state.layout, tables.variants)
            if tuple(connection.execute(PAIRS_STAMP).one()) == before:
                break  # no swap came between the tables
        held.clear()
        held[before] = pairs
        # An item that a refresh has dropped is not listed, but it can still be someone's seed.
        seeds = pairs.select(item_id=pl.col("item_id1").unique())
        items = items.join(seeds, "item_id", "full", coalesce=True).sort("item_id")
        items = items.with_columns(pl.col("trend", "prior", "allowed").fill_null(0))
        first, second = (positions(pairs[name], items["item_id"]) for name in pairs.columns[:2])
        kept = np.flatnonzero(second >= 0)
        kept = kept[np.argsort(first[kept], kind="stable")]
        tiers, *weights = (column.to_numpy()[kept] for column in pairs.get_columns()[2:])
        trends = Trends(items["trend"].to_numpy(), items["prior"].to_numpy())
        return cls(
            items,
            ListModel(
                Neighbors(first[kept], second[kept], *weights),
                trends,
                scoring,
                first_at=items["first_at"].to_numpy(),
                tiers=tiers.astype(np.int8),
            ),
            variants,
        )


def lists_in_arrays(
    connection: sa.Connection,
    state: State,
    by: str,
    request: ListRequest,
    subjects: Sequence[Id] | None = None,
    held: HeldPairs | None = None,
) -> Iterator[pl.DataFrame]:
    """Frames of the subject's id, position, item_id, score, source and title; at least one.

    It covers the given `subjects`, known or not, or by user else everyone with a history. It knows
    nothing of caps, pins or pairs that are never shown together.
    """
    layout = state.layout
    stored = StoredModel.read(connection, state, request, {} if held is None else held)
    items, model, limit = stored.items, stored.model, request["offset"] + request["limit"]
    ids, allowed = items["item_id"], items["allowed"].to_numpy() > 0
    boost = items["boost"].fill_null(1).to_numpy()

    def frame(owners: pl.Series, batch: Batch) -> pl.DataFrame:
        columns = {
            SUBJECTS[by]: owners.gather(batch.row),
            "position": batch.place + 1,
            "item_id": items["shown"].gather(batch.item),
            "score": batch.score.astype(float),
            "source": pl.Series(SOURCES).gather(batch.source),
            "title": items["title"].gather(batch.item),
        }
        wanted = (batch.place >= request["offset"]) & (
            request["fallback"] | (batch.source != POPULAR)
        )
        return pl.DataFrame(columns).filter(wanted)

    nothing = Batch(*[np.empty(0, int)] * 4)
    if by == "item":
        assert subjects is not None
        pages = pl.Series("item_id", subjects, ids.dtype)
        products = with_products(pages.to_frame(), "item_id", stored.variants)["item_id"]
        columns = positions(products, ids)
        columns = np.where(columns < 0, len(ids), columns)  # if a build has just dropped one
        yield frame(pages, nothing)
        options = {"allowed": allowed, "boost": boost}
        for batch in item_lists(columns, len(ids) + 1, model, limit=limit, **options):
            yield frame(pages, batch)
        return

    schema = {"user_id": ID_DTYPES[layout.user_ids], "item_id": ID_DTYPES[layout.item_ids]}
    left_out = read_frame(connection, tables.dismissals.select(), schema)
    lists_open = layout.meaning.has_kinds and not excludes_viewed(
        request["exclude_viewed"], model.scoring
    )
    packed, ruled_out, counts = _read_users(connection, layout, subjects, lists_open)
    if not request["include_rated"] and ruled_out is not None:
        left_out = pl.concat([left_out, ruled_out])
    left_out = with_products(left_out, "item_id", stored.variants)
    yield frame(packed["user_id"], nothing)
    for part in packed.iter_slices(USERS_AT_ONCE):
        ratings = unpack(layout, [part])
        if counts is not None and ratings.by_user.nnz:
            cells = ratings.by_user.tocoo()
            ratings = replace(ratings, counts=_cells(ratings, counts)[cells.row, cells.col])
        ratings = by_product(ratings, stored.variants)
        ratings = on_items(ratings, pl.concat([ids, ratings.item_ids]).unique(maintain_order=True))
        seen = _cells(ratings, left_out)
        if not request["include_rated"] and ruled_out is None:
            seen += pattern(ratings.by_user)
        options = {"allowed": allowed, "boost": boost, "seen": seen}
        for batch in neighbor_lists(
            ratings, model, limit=limit, fallback=request["fallback"], **options
        ):
            yield frame(ratings.user_ids, batch)


def _read_items(connection: sa.Connection, state: State, request: ListRequest) -> pl.DataFrame:
    layout, (shape, parameters) = state.layout, shaped(state, request)
    shown, boost = shape.shown_sql(layout), boost_sql(layout, CANDIDATE)
    title = detail_sql(layout, "title", "listed.shown")
    allowed, ours = " AND ".join(shape.allowed(layout)), join_ours_sql(layout, CANDIDATE)
    sql = (
        f"SELECT listed.*, {title} FROM (SELECT {CANDIDATE}, {shown} AS shown, trend, prior, "
        f"first_at * 1e0, {boost} * 1e0 AS boost, ({allowed}) AS allowed "
        f"FROM {tables.trends} candidate {ours} LIMIT {MAX_COUNT}) listed"
    )
    schema = dict.fromkeys(("item_id", "shown"), ID_DTYPES[layout.item_ids])
    schema |= dict.fromkeys(("trend", "prior", "first_at", "boost", "allowed"), pl.Float64())
    return read_frame(connection, sa.text(sql), schema | {"title": pl.String()}, **parameters)


def _read_users(
    connection: sa.Connection, layout: Layout, users: Sequence[Id] | None, lists_open: bool
) -> tuple[pl.DataFrame, pl.DataFrame | None, pl.DataFrame | None]:
    """The users' packed histories in id order.

    For a log, also the pairs that it rules out, and a `count` of each pair's latest events.
    """
    chosen, meaning = [layout.user(user) for user in users or ()], layout.meaning
    person, parameters, ruled_out, counts = EVERYONE, {}, None, None
    if users is not None:
        listed, parameters["users"] = layout.dialect.id_list("users", chosen or [None])
        person = Person(among=listed)
    if meaning.is_opinion:
        # Fetched whole, because a cursor left waiting for the scoring would be dropped.
        statement = sa.text(packed_sql(layout, ratings_sql(layout, person), MAX_COUNT, timed=True))
        statement = binding_lists(statement, parameters).params(parameters)
        histories = list(fetch_packed(connection, layout, statement))
    else:
        events = read_events(connection, layout, person, **parameters).drop_nulls("user")
        events = weighed(events, layout.kinds)
        recent = latest(events)
        histories = list(pack_events(layout, recent, MAX_COUNT))
        counts = interest(recent).rename({"user": "user_id", "item": "item_id"})
        is_interest = pl.col("rating").is_between(0, UNIT, "none") & lists_open
        ruled_out = (
            summarise(events, meaning).filter(~is_interest).select(user_id="user", item_id="item")
        )
        chosen += ruled_out["user_id"].unique().to_list()
    unknown = packed_frame(layout, [(user, 0, "", "") for user in chosen], timed=True)
    return (
        pl.concat([unknown, *histories]).unique("user_id", keep="last").sort("user_id"),
        ruled_out,
        counts,
    )


def _cells(ratings: Ratings, pairs: pl.DataFrame) -> csr_array:
    """A matrix shaped like the ratings, with each pair's `count`, or else 1, where it fits."""
    rows = positions(pairs["user_id"], ratings.user_ids)
    columns = positions(pairs["item_id"], ratings.item_ids)
    known = (rows >= 0) & (columns >= 0)
    values = pairs.get_column("count", default=pl.repeat(1, len(pairs), eager=True)).to_numpy()
    cells = values[known], (rows[known], columns[known])
    return csr_array(cells, shape=ratings.by_user.shape)
