"""Users' files, data frames and iterables, read into clean Polars frames."""

from openslopeone.importing.items import read_items
from openslopeone.importing.ratings import read_ratings
from openslopeone.importing.sources import Source
from openslopeone.importing.table import Column, Loaded

__all__ = ["Column", "Loaded", "Source", "read_items", "read_ratings"]
