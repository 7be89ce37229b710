"""The Netflix Prize layout: a line such as `17:` names the item of the lines below it."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from openslopeone.importing.formats.delimited import shaped
from openslopeone.importing.formats.lines import read_rows
from openslopeone.importing.table import Table

_HEADER = ["user", "rating", "date"]


def is_netflix(text: str) -> bool:
    return bool(re.match(r"\s*\d+:[ \t,]*\n", text))


def netflix_table(name: str, texts: Iterable[tuple[str, int, str]]) -> Table:
    """Read blocks of text, each given with its file's name and its first line."""
    return Table(name, "Netflix Prize layout", ["item", *_HEADER], _blocks(texts), from_text=True)


def _blocks(texts: Iterable[tuple[str, int, str]]) -> Iterator[pl.DataFrame]:
    item = None
    heading = pl.when(pl.col("filled") == 1).then(pl.col("0").str.extract(r"^(\d+):$"))
    for name, line, text in texts:
        rows = read_rows(text, ",", len(_HEADER), line).with_columns(heading=heading)
        items = rows["heading"].forward_fill().fill_null(pl.lit(item, pl.String))
        item = items[-1] if len(items) else item
        block = shaped(rows, name, len(_HEADER), []).rename({"0": "1", "1": "2", "2": "3"})
        yield block.select(items.alias("0"), pl.all()).filter(rows["heading"].is_null())
