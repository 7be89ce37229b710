"""Between variants and their products, in SQL. Without variants, each function changes nothing.

An `item` is a qualified SQL expression for an id, and `items` a SELECT of item_id.
"""

from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.templates import fill

IS_BOOSTED = "(boost < 1 OR boost > 1)"  # SQLite would not use the index for <>


def product_sql(layout: Layout, item: str) -> str:
    """The id by which the model knows the item."""
    if not layout.has_variants:
        return item
    return (
        f"COALESCE((SELECT product_id FROM {tables.variants} v WHERE v.item_id = {item}), {item})"
    )


def products_sql(layout: Layout, items: str) -> str:
    if not layout.has_variants:
        return items
    product = product_sql(layout, "of_item.item_id")
    return f"SELECT DISTINCT {product} AS item_id FROM ({items}) of_item"


def variants_sql(layout: Layout, items: str) -> str:
    """The items' products and all their variants, each once."""
    if not layout.has_variants:
        return items
    join, product = layout.dialect.ordered_join_sql, product_sql(layout, "of_item.item_id")
    return (
        f"{products_sql(layout, items)}\nUNION SELECT sibling.item_id FROM ({items}) of_item\n"
        f"{join} {tables.variants} sibling ON sibling.product_id = {product}"
    )


def history_by_product_sql(layout: Layout) -> str:
    """Of the history in `oso_rows`, which is apart since SQLite limits a statement's depth."""
    counts = "1 AS events, 1 AS interest" if layout.meaning.is_opinion else "events, interest"
    product = product_sql(layout, "rated.item_id")
    return fill("parts/by_product", product=product, counts=counts)


def is_parent_sql(item: str) -> str:
    return f"(SELECT 1 FROM {tables.variants} v WHERE v.product_id = {item} LIMIT 1) IS NOT NULL"


def boosts_sql(layout: Layout) -> str:
    """A SELECT of item_id and boost for what is boosted. A product takes its variants' highest."""
    rows = f"SELECT item_id, boost FROM {tables.items} WHERE {IS_BOOSTED}"
    if not layout.has_variants:
        return rows
    product = product_sql(layout, "own.item_id")
    return (
        f"SELECT item_id, MAX(boost) AS boost FROM (SELECT {product} AS item_id, boost "
        f"FROM ({rows}) own) boosts GROUP BY item_id"
    )


def boost_sql(layout: Layout, product: str) -> str:
    """The product's boost. The query must have joined its row as `ours`."""
    if not layout.has_variants:
        return "COALESCE(ours.boost, 1)"
    return f"COALESCE((SELECT boost FROM ({boosts_sql(layout)}) b WHERE b.item_id = {product}), 1)"
