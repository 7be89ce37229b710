"""What the tests of exports share. The files in files/ are made up."""

from datetime import datetime
from pathlib import Path

import polars as pl

from openslopeone.importing.read_ratings import read_ratings

FILES = Path(__file__).parent / "files"


def at(text):
    return int(datetime.fromisoformat(f"{text}+00:00").timestamp()) * 10**6


def logged(path, *columns, **options):
    loaded = read_ratings(path, **options)
    assert loaded.values == "events"
    log = loaded.log.with_columns(pl.col("rating", "^amount$") / 10_000)
    return log.rename({"rating": "quantity"}).select(columns).rows()
