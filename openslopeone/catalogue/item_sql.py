"""The SQL that says what an item is, from the site's products table or else from our own.

Each function takes `item`, a qualified SQL expression for the item's id.
"""

from collections.abc import Sequence

from openslopeone.ids import IdType
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.linked import matches_sql, quote

# How a products table may separate an item's categories in one cell. Each becomes a bare bar.
SEPARATORS = (",", "| ", " |")
LONGEST_CELL = 16_000
WITHHELD = "hidden = 1", "available = 0"  # conditions on a row of our own table


def visible_sql(layout: Layout, item: str) -> list[str]:
    """The conditions under which the item may be listed: not hidden, for sale and in stock."""
    ours = [f"{item} NOT IN (SELECT item_id FROM {tables.items} WHERE {each})" for each in WITHHELD]
    return ours + for_sale_sql(layout, item)


def for_sale_sql(layout: Layout, item: str) -> list[str]:
    """The condition that the products table has the item in stock, or none without that table."""
    if not (products := layout.products):
        return []
    in_stock = f" AND product.{quote(products.available)} > 0" if products.available else ""
    return [f"({_product(layout, '1', item)}{in_stock} LIMIT 1) IS NOT NULL"]


def in_category_sql(layout: Layout, item: str, categories: Sequence[str]) -> str:
    """Whether the item is in any of the categories, each given as an SQL expression."""
    products, dialect = layout.products, layout.dialect
    if not (products and products.category):
        listed = ", ".join(categories)
        return f"{item} IN (SELECT item_id FROM {tables.categories} WHERE category IN ({listed}))"

    def between_bars(text: str) -> str:
        for separator in SEPARATORS:
            text = f"REPLACE({text}, '{separator}', '|')"
        return dialect.concat_sql("'|'", f"TRIM({text})", "'|'")

    cell = between_bars(dialect.exact_text_sql(f"product.{quote(products.category)}", LONGEST_CELL))
    tests = (
        f"INSTR({cell}, {between_bars(dialect.exact_text_sql(name))}) > 0" for name in categories
    )
    return f"({_product(layout, '1', item)} AND ({' OR '.join(tests)}) LIMIT 1) IS NOT NULL"


def detail_sql(layout: Layout, detail: str, item: str, joined: str | None = None) -> str:
    """The item's "title" or "image", or NULL. `joined` names our table, if the query has it."""
    if theirs := getattr(layout.products, detail, None):
        return f"({_product(layout, f'product.{quote(theirs)}', item)} LIMIT 1)"
    if joined:
        return f"{joined}.{detail}"
    return f"(SELECT {detail} FROM {tables.items} described WHERE described.item_id = {item})"


def _product(layout: Layout, columns: str, item: str) -> str:
    """A SELECT from the item's rows in the products table, which can use that table's index."""
    products = layout.products
    assert products is not None
    id_type: IdType = "text" if "text" in (products.id_type, layout.item_ids) else "integer"
    ours = layout.dialect.exact_text_sql(item) if id_type != layout.item_ids else item
    key = f"product.{quote(products.id)}"
    is_item = matches_sql(layout.dialect, key, products.id_collation, ours, id_type)
    return f"SELECT {columns} FROM {quote(products.schema, products.table)} product WHERE {is_item}"
