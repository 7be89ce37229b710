"""Learning the variants of a product as one item. catalogue/item_sql.py has the rules in SQL.

A frame of variants has `item_id`, `product_id` and `place`. An item that it lacks is a product.
"""

import polars as pl

from openslopeone.model.ratings import Ratings, positions
from openslopeone.values import UNIT

ITEM, PRODUCT = pl.col("item_id"), pl.col("product_id")


def find_variants(descriptions: pl.DataFrame, ratings: Ratings) -> pl.DataFrame:
    """The items that have a `parent`, each product's in the order of their numbers of ratings.

    A product's id is the parent, or its lowest variant's if no item could have the parent as id.
    """
    parent = pl.col("parent") if "parent" in descriptions.columns else pl.lit(None, pl.String)
    found = descriptions.select(ITEM, parent=parent).filter(pl.col("parent") != "")
    as_id = pl.col("parent").cast(found["item_id"].dtype, strict=False)
    fitting = pl.when(as_id.cast(pl.String) == pl.col("parent")).then(as_id)
    found = found.select(ITEM, product_id=pl.coalesce(fitting, ITEM.min().over("parent")))
    found = found.filter((ITEM != PRODUCT).any().over(PRODUCT))
    sales = pl.DataFrame(
        {"item_id": ratings.item_ids.cast(found["item_id"].dtype), "count": ratings.raters}
    )
    found = found.join(sales, "item_id", "left").sort(-pl.col("count").fill_null(0), ITEM)
    return found.select(ITEM, PRODUCT, place=pl.int_range(1, pl.len() + 1).over(PRODUCT))


def new_variants(stored: pl.DataFrame, found: pl.DataFrame, modelled: pl.Series) -> pl.DataFrame:
    """Those `found` that the model knows nothing of, after their `stored` siblings.

    An item that the model knows keeps its product until the next build.
    """
    siblings = found.join(stored, "item_id").group_by(PRODUCT).agg(kept=pl.min("product_id_right"))
    known = pl.concat([stored["item_id"], modelled]).implode()
    new = found.filter(~ITEM.is_in(known)).join(siblings, "product_id", "left")
    new = new.with_columns(product_id=pl.coalesce("kept", PRODUCT)).sort(ITEM)
    new = new.join(stored.group_by(PRODUCT).agg(last=pl.max("place")), "product_id", "left")
    place = pl.col("last").fill_null(0) + ITEM.rank("ordinal").over(PRODUCT).cast(int)
    return new.select(ITEM, PRODUCT, place=place)


def with_products(rows: pl.DataFrame, column: str, variants: pl.DataFrame) -> pl.DataFrame:
    """The rows with each variant in the column replaced by its product."""
    if variants.is_empty():
        return rows
    items, products = (variants[name].cast(rows[column].dtype) for name in variants.columns[:2])
    return rows.with_columns(pl.col(column).replace(items, products))


def product_descriptions(descriptions: pl.DataFrame, variants: pl.DataFrame) -> pl.DataFrame:
    """A product has its own title or else its lowest variant's, and all their categories."""
    rows = descriptions.select(ITEM, "title", "categories")
    if variants.is_empty():
        return rows
    rows = with_products(rows.with_columns(own=ITEM), "item_id", variants)
    names = pl.col("categories").explode().drop_nulls().unique().sort()
    merged = rows.sort(pl.col("own") != ITEM, "own").group_by(ITEM)
    rows = merged.agg(pl.col("title").drop_nulls().first(), names).sort(ITEM)
    return rows.with_columns(pl.when(pl.col("categories").list.len() > 0).then("categories"))


def by_product(ratings: Ratings, variants: pl.DataFrame) -> Ratings:
    """One entry for each user and product, by the rule in sql/parts/by_product.sql."""
    if variants.is_empty() or not ratings.by_user.nnz:
        return ratings
    products = with_products(ratings.item_ids.to_frame("item"), "item", variants)["item"]
    item_ids, matrix = products.unique().sort(), ratings.by_user.tocoo()
    details = dict(zip(("time", "count"), ratings.details(slice(None)), strict=True))
    details = {name: column for name, column in details.items() if column is not None}
    columns = {"user": matrix.row, "item": positions(products, item_ids)[matrix.col]}
    rows = pl.DataFrame(columns | {"rating": matrix.data} | details, nan_to_null=True)
    lowest, highest = pl.min("rating"), pl.max("rating")
    rating = pl.when(lowest < 0, highest < UNIT).then(lowest).otherwise(highest)
    sums = {"time": pl.max("time"), "count": pl.sum("count")}
    rows = rows.group_by("user", "item").agg(*map(sums.__getitem__, details), rating=rating)
    named = rows.with_columns(item=item_ids.gather(rows["item"]))
    return Ratings.from_numbered(named, ratings.user_ids, item_ids)
