"""Where an export goes. Readers of either see the old lists or the new, never a part."""

import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl
import sqlalchemy as sa

from openslopeone.config import Settings
from openslopeone.errors import InputError
from openslopeone.results import FORMULA, MAX_TITLE_LENGTH
from openslopeone.storage.bulk import inserts, send
from openslopeone.storage.linking import columns_of
from openslopeone.storage.shadow import PREFIX, shadowed
from openslopeone.storage.state import State
from openslopeone.storage.tables import define, id_type, table_options

FORMATS = ("csv", "jsonl", "parquet")


def to_file(name: str, format: str | None, batches: Iterator[pl.DataFrame]) -> int:
    path = Path(name)
    format = format or ("csv" if name == "-" else path.suffix.lower().removeprefix("."))
    if format not in FORMATS:
        raise InputError(f"End the file's name in .{', .'.join(FORMATS)}, or give the format.")
    if name == "-":
        return _write(sys.stdout.buffer, format, batches)
    try:
        path = path.resolve()  # through a link, not over it
        if path.exists() and not path.is_file():
            raise InputError(f"{name} is not a regular file. For standard output, write -.")
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".export-") as folder:
            with (Path(folder) / "lists").open("wb") as file:
                rows = _write(file, format, batches)
            if path.exists():
                shutil.copymode(path, file.name)
            Path(file.name).replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    return rows


def to_table(
    connection: sa.Connection,
    state: State,
    name: str,
    batches: Iterator[pl.DataFrame],
    settings: Settings,
) -> int:
    """`connection` holds the build lock."""
    layout, first = state.layout, next(batches)
    if not re.fullmatch("oso_[a-z0-9_]{1,36}", name) or name.startswith(PREFIX):
        raise InputError("Name the table oso_ and then up to 36 of a-z, 0-9 and _.")
    existing = [column.name for column in columns_of(connection, name)]
    if name in define(layout) or (existing and existing[1:] != first.columns[1:]):
        raise InputError(f"{name} is not an earlier export, so it was left alone.")
    subject = layout.user_ids if "user_id" in first.columns else layout.item_ids
    table = sa.Table(
        name,
        sa.MetaData(),
        sa.Column(first.columns[0], id_type(subject), primary_key=True, autoincrement=False),
        sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("item_id", id_type(layout.item_ids), nullable=False),
        sa.Column("score", sa.Double, nullable=False),
        sa.Column("source", sa.String(16), nullable=False),
        sa.Column("title", sa.String(MAX_TITLE_LENGTH)),
        **table_options(layout.server),
    )
    rows = 0
    with shadowed(connection, [table]) as shadows:
        for batch in chain([first], batches):
            send(connection, inserts(layout.server, shadows[name], batch))
            rows += len(batch)
        shadows.publish(connection, [name], settings.lock_timeout)
    return rows


def _write(file: IO[bytes], format: str, batches: Iterator[pl.DataFrame]) -> int:
    if format == "parquet":
        whole = pl.concat(batches)
        whole.write_parquet(file)
        return len(whole)
    rows = 0
    for number, batch in enumerate(batches):
        if format == "csv":
            as_text = pl.col(pl.String).str.replace(FORMULA, "'$0")
            batch.with_columns(as_text).write_csv(file, include_header=number == 0)
        else:
            batch.write_ndjson(file)
        rows += len(batch)
    return rows
