"""Storing what was read, all of it or none, and adding the outcome to the report."""

from dataclasses import replace

import polars as pl
import sqlalchemy as sa

from openslopeone.database.connection import transaction
from openslopeone.history.erase import digest_of
from openslopeone.history.load_events import LogWriter
from openslopeone.history.load_ratings import Merge, store_ratings, store_totals
from openslopeone.history.write import take_turn
from openslopeone.importing.import_report import ImportReport
from openslopeone.importing.read_ratings import LoadedRatings
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout

_OPTIONAL = {"time": pl.Int64, "amount": pl.Int64}
_OPTIONAL_TEXTS = ("kind", "basket", "visitor")
_SAME_PLAYS = "The stored counts equal this log's, so they were taken to be the same plays."
_UNTIMED = "The ratings table has no column `rated_at`, so the times were not stored."


def store_loaded(
    connection: sa.Connection, layout: Layout, loaded: LoadedRatings, merge: Merge
) -> ImportReport:
    report, reason, warnings = loaded.report, "it is stored already", []
    with transaction(connection):
        take_turn(connection)  # or two imports at once could both add the same rows
        given = _as_stored(loaded.frame if loaded.log is None else loaded.log)
        rows = _without_forgotten(connection, given)
        if loaded.log is None:
            store = store_ratings if layout.meaning.is_opinion else store_totals
            reason = "a later rating is stored" if layout.meaning.is_opinion else reason
            unused = store(connection, layout, rows, merge)
            warnings += [_UNTIMED] * bool(rows["time"].count() and not layout.source.stores_times)
        else:
            writer = LogWriter(connection, layout, merge, loaded.clockless, loaded.names_users)
            if layout.meaning.has_kinds:
                withdrawn = _as_stored(loaded.withdrawn).with_columns(rating=pl.col("rating") * 0)
                writer.store_events(pl.concat([rows, withdrawn]))
            elif writer.store_plays(rows):
                warnings.append(_SAME_PLAYS)
            report = replace(
                report, logged=writer.logged, corrected=writer.corrected + writer.withdrawn
            )
            unused = len(rows) - writer.logged - writer.corrected
    left_out = {reason: unused, "its user was forgotten": len(given) - len(rows)}
    left_out = report.left_out | {name: count for name, count in left_out.items() if count}
    return replace(report, left_out=left_out, warnings=(*report.warnings, *warnings))


def _without_forgotten(connection: sa.Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """Less the rows of forgotten people, unless a row shows that it came after the forgetting."""
    forgotten = {
        row.digest: row.forgotten_at for row in connection.execute(tables.forgotten.select())
    }
    for role, name in (("user", "user_id"), ("visitor", "visitor")) if forgotten else ():
        ids = rows[name].drop_nulls().unique()
        times = pl.Series([forgotten.get(digest_of(role, each)) for each in ids], dtype=pl.Float64)
        if times.count():
            until = pl.col(name).replace_strict(ids, times, default=None) * 1e6
            is_another = pl.col("user_id").is_not_null() & (role == "visitor")
            rows = rows.filter(until.is_null() | (pl.col("time") > until) | is_another)
    return rows


def _as_stored(rows: pl.DataFrame) -> pl.DataFrame:
    optional = _OPTIONAL | dict.fromkeys(_OPTIONAL_TEXTS, pl.String)
    missing = {name: pl.lit(None, kind) for name, kind in optional.items() if name not in rows}
    return rows.rename({"user": "user_id", "item": "item_id"}).with_columns(**missing)
