"""Text in which a line lists several items: one basket, or a user and then their history."""

import csv
import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing.formats.delimited import choose_delimiter
from openslopeone.importing.formats.lines import Texts
from openslopeone.importing.table import Table, block_of


def lists_table(texts: Texts, name: str, options: Mapping[str, Any]) -> Table:
    """Make a row of each item. In a history, the last item's `time` is -1, the one before -2."""
    first, layout = next(texts), options["layout"]
    delimiter = choose_delimiter(first[1].split("\n", 500)[:500], options["delimiter"], 2)
    baskets: Counter[bytes] = Counter()

    def rows(line: str) -> list[tuple[str, ...]]:
        marked = line.strip().replace(delimiter, "\x1f")
        try:
            cells = next(csv.reader([marked], delimiter="\x1f", skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"cannot read {name}: {error}") from None
        cells = [cell.replace("\x1f", delimiter).strip() for cell in cells]
        if layout == "histories":
            items = [cell for cell in cells[1:] if cell]
            return [(cells[0], item, str(place - len(items))) for place, item in enumerate(items)]
        items = [cell for cell in cells if cell]
        # A basket is named after its items, so that importing the file twice adds nothing.
        digest = hashlib.sha256("\x1f".join(sorted(items)).encode()).digest()[:8]
        baskets[digest] += 1
        return [(f"{digest.hex()}-{baskets[digest]}", item) for item in items]

    header = ["user", "item", "time"] if layout == "histories" else ["basket", "item"]
    schema = {"line": pl.Int64, **dict.fromkeys(header, pl.String)}

    def blocks() -> Iterator[pl.DataFrame]:
        for start, text in chain([first], texts):
            skipped = int(bool(options["header"]) and start == 1)
            lines = islice(enumerate(text.split("\n"), start), skipped, None)
            cells = [(number, *row) for number, line in lines for row in rows(line)]
            numbers, *columns = pl.DataFrame(cells, schema, orient="row")
            yield block_of(columns, f"{name}, line", numbers)

    return Table(name, f"{layout}, one a line", header, blocks())
