"""The default list of many users or items at once: reads the model, and scores it in arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import sqlalchemy as sa
from scipy.sparse import csr_array

from openslopeone.catalogue.item_sql import detail_sql, join_ours_sql, visible_sql
from openslopeone.database.driver import binding_lists
from openslopeone.database.fetch import ID_DTYPES, read_frame
from openslopeone.history.pack import fetch_packed, packed_frame, unpack
from openslopeone.history.select import packed_sql, ratings_sql
from openslopeone.ids import Id
from openslopeone.limits import MAX_COUNT
from openslopeone.model.combine import on_items
from openslopeone.model.constants import Scoring
from openslopeone.model.ratings import Ratings, positions
from openslopeone.model.score.lists import item_lists, neighbor_lists, pattern
from openslopeone.model.score.shortlists import Batch
from openslopeone.model.weights import ListModel, Neighbors, Trends
from openslopeone.options import ListRequest
from openslopeone.queries.shape import CANDIDATE, shaped
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.learned_pairs import read_pairs
from openslopeone.schema.state import State, read_constants
from openslopeone.values import UNIT

SUBJECTS = {"user": "user_id", "item": "for_item_id"}
USERS_AT_ONCE = 20_000


@dataclass(frozen=True)
class StoredModel:
    """`items` has a row for each column of the `model`: its id, its title and its filters."""

    items: pl.DataFrame
    model: ListModel

    @classmethod
    def read(cls, connection: sa.Connection, state: State, request: ListRequest) -> Self:
        built_at = sa.select(tables.model.c.built_at)
        while True:
            before = connection.scalar(built_at)
            items = _read_items(connection, state, request)
            pairs = read_pairs(connection, state.layout, tables.neighbors)
            scoring = read_constants(connection, Scoring)
            if connection.scalar(built_at) == before:
                break  # no swap came between the tables
        # An item that a refresh has dropped is not listed, but it can still be someone's seed.
        seeds = pairs.select(item_id=pl.col("item_id1").unique())
        items = items.join(seeds, "item_id", "full", coalesce=True).sort("item_id")
        items = items.with_columns(pl.col("trend", "prior", "allowed", "visible").fill_null(0))
        first, second = (positions(pairs[name], items["item_id"]) for name in pairs.columns[:2])
        kept = np.flatnonzero(second >= 0)
        kept = kept[np.argsort(first[kept], kind="stable")]
        weights = (column.to_numpy()[kept] for column in pairs.get_columns()[2:])
        trends = Trends(items["trend"].to_numpy(), items["prior"].to_numpy())
        return cls(
            items, ListModel(Neighbors(first[kept], second[kept], *weights), trends, scoring)
        )


def every_list(
    connection: sa.Connection,
    state: State,
    by: str,
    request: ListRequest,
    users: Sequence[Id] | None = None,
) -> Iterator[pl.DataFrame]:
    """Frames of the subject's id, position, item_id, score, source and title; at least one.

    By user, it covers everyone with a history, or else the given `users`, known or not.
    """
    layout, stored = state.layout, StoredModel.read(connection, state, request)
    items, model, limit = stored.items, stored.model, request["offset"] + request["limit"]
    ids, allowed = items["item_id"], items["allowed"].to_numpy() > 0
    boost = items["boost"].fill_null(1).to_numpy()

    def frame(subjects: pl.Series, batch: Batch) -> pl.DataFrame:
        columns = {
            SUBJECTS[by]: subjects.gather(batch.row),
            "position": batch.place + 1,
            "item_id": ids.gather(batch.item),
            "score": batch.score.astype(float),
            "source": pl.Series(["neighbors", "popular"]).gather(batch.is_filler.astype(int)),
            "title": items["title"].gather(batch.item),
        }
        wanted = (batch.place >= request["offset"]) & (
            request["fallback"] | ~batch.is_filler.astype(bool)
        )
        return pl.DataFrame(columns).filter(wanted)

    nothing = Batch(*[np.empty(0, int)] * 4)
    if by == "item":
        shown = np.flatnonzero(items["visible"].to_numpy())
        yield frame(ids, nothing)
        for batch in item_lists(shown, len(ids), model, limit=limit, allowed=allowed, boost=boost):
            yield frame(ids.gather(shown), batch)
        return

    packed, dismissed = _read_users(connection, layout, users)
    yield frame(packed["user_id"], nothing)
    for part in packed.iter_slices(USERS_AT_ONCE):
        ratings = unpack(layout, [part])
        ratings = on_items(ratings, pl.concat([ids, ratings.item_ids]).unique(maintain_order=True))
        seen = _left_out(layout, ratings, dismissed, request)
        options = {"allowed": allowed, "boost": boost, "seen": seen}
        for batch in neighbor_lists(ratings, model, limit=limit, **options):
            yield frame(ratings.user_ids, batch)


def _read_items(connection: sa.Connection, state: State, request: ListRequest) -> pl.DataFrame:
    layout, (shape, parameters) = state.layout, shaped(state, request)
    tests = (" AND ".join(each) for each in (shape.allowed(layout), visible_sql(layout, CANDIDATE)))
    title = detail_sql(layout, "title", CANDIDATE, joined=True)
    columns = ", ".join([CANDIDATE, "trend, prior, boost", *tests, title])
    sql = f"SELECT {columns} FROM {tables.trends} candidate {join_ours_sql(layout, CANDIDATE)}"
    schema = {"item_id": ID_DTYPES[layout.item_ids]}
    schema |= dict.fromkeys(("trend", "prior", "boost", "allowed", "visible"), pl.Float64())
    return read_frame(connection, sa.text(sql), schema | {"title": pl.String()}, **parameters)


def _read_users(
    connection: sa.Connection, layout: Layout, users: Sequence[Id] | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The users' packed histories in id order, and their dismissals."""
    rows, parameters = ratings_sql(layout), {}
    chosen = [layout.user(user) for user in users or ()]
    if chosen:
        listed, parameters["users"] = layout.dialect.id_list("users", chosen)
        rows = ratings_sql(layout, among=listed)
    packed = packed_frame(layout, [(user, 0, "", "") for user in chosen], timed=True)
    if chosen or users is None:
        # Fetched whole, because a cursor left waiting for the scoring would be dropped.
        statement = sa.text(packed_sql(layout, rows, MAX_COUNT, timed=True))
        statement = binding_lists(statement, parameters).params(parameters)
        packed = pl.concat([packed, *fetch_packed(connection, layout, statement)])
    schema = {"user_id": ID_DTYPES[layout.user_ids], "item_id": ID_DTYPES[layout.item_ids]}
    dismissed = read_frame(connection, tables.dismissals.select(), schema)
    return packed.unique("user_id", keep="last").sort("user_id"), dismissed


def _left_out(
    layout: Layout, ratings: Ratings, dismissed: pl.DataFrame, request: ListRequest
) -> csr_array:
    """An entry for each item that a user has, or has dismissed."""
    values = ratings.by_user.data
    is_owned = values == UNIT if layout.meaning.has_kinds else np.ones(len(values), bool)
    owned = pattern(ratings.where(is_owned & (not request["include_rated"])).by_user)
    rows = positions(dismissed["user_id"], ratings.user_ids)
    columns = positions(dismissed["item_id"], ratings.item_ids)
    known = (rows >= 0) & (columns >= 0)
    cells = np.ones(known.sum(), np.int32), (rows[known], columns[known])
    return owned + csr_array(cells, shape=owned.shape)
