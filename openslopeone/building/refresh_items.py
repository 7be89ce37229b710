"""The part of a refresh that keeps the default lists current without learning them again."""

import json
import time
from typing import Any

import polars as pl
import sqlalchemy as sa

from openslopeone.building.pair_tables import rows_of_items
from openslopeone.building.rows import pair_rows, trend_rows
from openslopeone.catalogue.descriptions import read_descriptions
from openslopeone.database import bulk
from openslopeone.database.connection import transaction
from openslopeone.database.fetch import ID_DTYPES, read_frame
from openslopeone.model.arrays import Array
from openslopeone.model.constants import Scoring
from openslopeone.model.learn import unsold
from openslopeone.model.learn.hot import item_trends
from openslopeone.model.ratings import Ratings, positions
from openslopeone.model.variants import find_variants, new_variants
from openslopeone.model.weights import HotWeights, Neighbors, Together, Trends
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.learned_pairs import read_pairs
from openslopeone.schema.state import read_constants
from openslopeone.training import TrainingData


def refresh_items(
    connection: sa.Connection, layout: Layout, ratings: Ratings, events: pl.DataFrame, limit: int
) -> None:
    """Rewrite the trends that have changed, and give new items rows, in one transaction."""
    described, trends, id_type = (
        read_descriptions(connection, layout),
        tables.trends,
        ID_DTYPES[layout.item_ids],
    )
    schema: dict[str, Any] = {
        column.name: column.type.python_type for column in list(trends.columns)[1:]
    }
    stored = read_frame(connection, trends.select(), {"item_id": id_type} | schema)
    schema = {"item_id": id_type, "product_id": id_type, "place": pl.Int64()}
    variants = read_frame(connection, tables.variants.select(), schema)
    added = new_variants(variants, find_variants(described, ratings), stored["item_id"])
    data = TrainingData.of(
        ratings, events, described, layout.meaning, limit, variants.vstack(added)
    )
    item_ids = data.item_ids
    known = item_ids.to_frame().join(stored, "item_id", "left", maintain_order="left")
    learned = known["learned"].fill_null(False).to_numpy()

    hot = HotWeights(**json.loads(connection.execute(sa.select(tables.scoring.c.hot)).scalar_one()))
    counted = item_trends(data.log, read_constants(connection, Scoring), hot)
    # An item that is still unsold keeps what it borrowed from its kin, until it is described anew.
    is_changed = known["description_hash"] != data.description_hashes
    changed = is_changed.fill_null(False).to_numpy() & ~learned
    outdated = {
        table: read_pairs(connection, layout, table, item_ids.filter(changed), weights=False)
        for table in (tables.neighbors, tables.together)
        if changed.any()
    }
    kept = (known[name].fill_null(0).to_numpy() * ~(learned | changed) for name in Trends._fields)
    fresh = data.refreshed(counted, Trends(*kept), data.sold)
    new_pairs: dict[sa.Table, Neighbors | Together] = {}
    if (waiting := _without_rows(connection, data, learned) | changed).any():
        kin = unsold.find_kin(data.features, learned, fresh.trend, waiting)
        fresh = unsold.borrow_trends(kin, fresh)
        sources = item_ids.gather(kin.sources)
        neighbors, together = (
            rows_of_items(connection, layout, table, sources, item_ids)
            for table in (tables.neighbors, tables.together)
        )
        new_pairs[tables.neighbors] = unsold.borrow_neighbors(kin, Neighbors(*neighbors))
        new_pairs[tables.together] = unsold.borrow_together(kin, Together(*together))

    repeats = data.repeats()
    rows = trend_rows(data, fresh, repeats, learned, known["family"])
    with transaction(connection):
        bulk.delete(connection, trends, stored.join(rows, rows.columns, "anti").select("item_id"))
        bulk.store(connection, trends, rows.join(stored, rows.columns, "anti"))
        bulk.store(connection, tables.variants, added)
        connection.execute(tables.model.update().values(refreshed_at=time.time()))
        constants = repeats.scoring._asdict() | {"newest_at": data.newest_at}
        connection.execute(tables.scoring.update().values(constants))
        for table, pairs in outdated.items():  # its own rows, and those that its kin gave it
            bulk.delete(connection, table, pairs)
            bulk.delete(connection, table, pairs.select(item_id2="item_id1", item_id1="item_id2"))
        for table, columns in new_pairs.items():
            for frame in pair_rows(table, item_ids, columns, bulk.ROWS_AT_ONCE):
                bulk.store(
                    connection,
                    table,
                    frame,
                    bulk.overwriting(layout.dialect, table, ["item_id1"]),
                )


def _without_rows(connection: sa.Connection, data: TrainingData, learned: Array) -> Array:
    """For each item, whether it is described, was unsold at the build, and has no rows yet."""
    described: Array = data.described & ~learned
    if not described.any():
        return described
    trends, neighbors = tables.trends.c, tables.neighbors.c
    placed = sa.select(trends.item_id).where(
        ~trends.learned, sa.exists().where(neighbors.item_id1 == trends.item_id)
    )
    placed_ids = read_frame(connection, placed, {"item_id": data.item_ids.dtype})["item_id"]
    waiting: Array = described & (positions(data.item_ids, placed_ids) < 0)
    return waiting
