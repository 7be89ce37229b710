"""Reading the whole catalogue: each item's title, categories and parent."""

import logging
from functools import partial

import polars as pl
import sqlalchemy as sa

from openslopeone.database.bulk import ID_DTYPES, read_frame
from openslopeone.errors import BuildError
from openslopeone.inputs import MAX_ID_LENGTH
from openslopeone.item_fields import CATEGORY
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.linked import quote

MOST_MISSPELLED = 0.05  # of the items in the history, before a build stops
log = logging.getLogger("openslopeone")


def read_descriptions(connection: sa.Connection, layout: Layout) -> pl.DataFrame:
    """A row of item_id, title, categories and parent for each item, sold or not, in id order."""
    products, read = layout.products, partial(read_field, connection, layout)
    text = pl.col("text")
    titles = read(tables.items.c.title, layout.linked("title"))
    # Many shops write 0 for none.
    parents = read(tables.items.c.parent, layout.linked("parent")).filter(text != "0")
    named = read(tables.categories.c.category, layout.linked("category"))
    if layout.linked("category"):
        named = named.with_columns(text.str.extract_all(CATEGORY)).explode("text")
    known = read(tables.items.c.title, products.id) if products else pl.concat([titles, named])
    categories = named.drop_nulls().group_by("item_id").agg(categories=text.unique().sort())
    return (
        known.select(pl.col("item_id").unique())
        .join(titles.group_by("item_id").agg(title=text.min()), "item_id", "left")
        .join(categories, "item_id", "left")
        .join(parents.group_by("item_id").agg(parent=text.min()), "item_id", "left")
        .sort("item_id")
    )


def read_field(
    connection: sa.Connection, layout: Layout, ours: sa.Column[str], theirs: str | None
) -> pl.DataFrame:
    """The item_id and `text` in a column of the linked products, or else in one of ours."""
    products, id_type = layout.products, ID_DTYPES[layout.item_ids]
    if products is None or theirs is None:
        statement = sa.select(ours.table.c.item_id, ours)
        return read_frame(connection, statement, {"item_id": id_type, "text": pl.String})
    key = layout.dialect.exact_text_sql(quote(products.id))
    table = quote(products.schema, products.table)
    select = sa.text(f"SELECT {key}, CAST({quote(theirs)} AS CHAR) FROM {table}")
    rows = read_frame(connection, select, {"id": pl.String, "text": pl.String})
    converted, length = pl.col("id").cast(id_type, strict=False), pl.col("id").str.len_chars()
    fits = (converted.cast(pl.String) == pl.col("id")) & length.is_between(1, MAX_ID_LENGTH)
    return rows.filter(fits).select(item_id=converted, text="text")


def check_ids_agree(sold: pl.Series, products: pl.Series, layout: Layout) -> None:
    """Stop a build whose history spells its items otherwise than the linked products do.

    An item with no row there is never listed, so every list would be the fallback.
    """
    assert layout.products is not None
    missing = sold.filter(~sold.is_in(products.implode()))
    if missing.is_empty() or products.is_empty():
        return
    bare = pl.col("id").cast(pl.String).str.normalize("NFKD").str.to_lowercase()
    bare = bare.str.replace_all(r"[\p{M}\s]", "").str.strip_chars_start("0").alias("bare")
    unsold = products.filter(~products.is_in(sold.implode()))
    ours, theirs = (ids.to_frame("id").with_columns(bare) for ids in (missing, unsold))
    twins = ours.join(theirs, "bare").sort("id").select("id", "id_right")
    if twins.is_empty() and len(missing) < len(sold):
        return
    one, other = twins.row(0) if len(twins) else (missing[0], products[0])
    problem = (
        f"The history has the item {one!r} where {layout.products.name!r} has {other!r}, and so "
        f"for {len(twins) or len(missing):,} of its {len(sold):,} items. Ids are compared exactly, "
        "so these would never be listed. Name views that spell them alike"
    )
    if len(missing) == len(sold) or len(twins) >= MOST_MISSPELLED * len(sold):
        raise BuildError(f"{problem}, or build with --force.")
    log.warning("%s.", problem)
