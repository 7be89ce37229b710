"""Storing what was read, all of it or none, and adding the outcome to the report."""

from dataclasses import replace

import polars as pl
import sqlalchemy as sa

from openslopeone.database.connection import transaction
from openslopeone.history.load_events import LogWriter
from openslopeone.history.load_ratings import KEY, Merge, store_ratings, store_totals
from openslopeone.importing.import_report import ImportReport
from openslopeone.importing.read_ratings import LoadedRatings
from openslopeone.importing.repeats import strength
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout

_OPTIONAL = {"time": pl.Int64, "kind": pl.String, "basket": pl.String}
_SAME_PLAYS = "The stored counts equal this log's, so they were taken to be the same plays."


def store_loaded(
    connection: sa.Connection, layout: Layout, loaded: LoadedRatings, merge: Merge
) -> ImportReport:
    report, reason = loaded.report, "it is stored already"
    with transaction(connection):
        # Imports take turns on this row, so that two at once cannot both add the same rows.
        connection.execute(sa.select(tables.version).with_for_update()).all()
        if layout.meaning.is_opinion:
            reason = "a later rating is stored"
            unused = store_ratings(connection, layout, _as_stored(loaded.frame), merge)
        elif loaded.log is None:
            unused = store_totals(connection, layout, _as_stored(loaded.frame), merge)
        else:
            log = _as_stored(loaded.log)
            writer = LogWriter(connection, layout, merge, loaded.clockless)
            if layout.meaning.has_kinds:
                bought = log.filter(strength(log, layout.kinds) == 1, pl.col("rating") > 0)
                writer.store_events(log, bought.select(KEY).drop_nulls())
            elif writer.store_plays(log):
                report = replace(report, warnings=(*report.warnings, _SAME_PLAYS))
            report, unused = replace(report, logged=writer.logged), log.height - writer.logged
    return replace(report, left_out=report.left_out | ({reason: unused} if unused else {}))


def _as_stored(rows: pl.DataFrame) -> pl.DataFrame:
    missing = {name: pl.lit(None, kind) for name, kind in _OPTIONAL.items() if name not in rows}
    return rows.rename({"user": "user_id", "item": "item_id"}).with_columns(**missing)
