"""The SQL that says what an item is, from the site's products table or else from our own.

Each function takes `item`, a qualified SQL expression for the item's id.
"""

from collections.abc import Sequence

from openslopeone.ids import IdType
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.linked import matches_sql, quote

LONGEST_CELL = 16_000


def join_ours_sql(layout: Layout, item: str) -> str:
    """The join that gives the item's row in our table as `ours`, if it has one.

    A server may read a subquery's every row first, however few items it is asked about.
    """
    return f"LEFT JOIN {tables.items} ours{layout.dialect.by_key_sql} ON ours.item_id = {item}"


def visible_sql(layout: Layout, item: str) -> list[str]:
    """The conditions under which the item may be listed. The query must have joined `ours`."""
    conditions = ["(ours.hidden = 1 OR ours.available = 0) IS NOT TRUE"]
    if products := layout.products:
        stock = products.column("available")
        in_stock = f" AND product.{quote(stock)} > 0" if stock else ""
        conditions.append(f"({_product(layout, '1', item)}{in_stock} LIMIT 1) IS NOT NULL")
    return conditions


def members_sql(layout: Layout, categories: Sequence[str]) -> str | None:
    """A SELECT of the items in the categories, or None if no index could find them."""
    if layout.linked("category"):
        return None
    return (
        f"SELECT item_id FROM {tables.categories} filed WHERE category IN ({', '.join(categories)})"
    )


def in_category_sql(layout: Layout, item: str, categories: Sequence[str]) -> str:
    """Whether the item is in any of the categories, each given as an SQL expression."""
    if members := members_sql(layout, categories):
        return f"({members} AND filed.item_id = {item} LIMIT 1) IS NOT NULL"
    dialect = layout.dialect

    def between_bars(text: str) -> str:
        return dialect.tidy_list_sql(dialect.concat_sql("'|'", text, "'|'"))

    cell = between_bars(
        dialect.exact_text_sql(f"product.{quote(layout.linked('category'))}", LONGEST_CELL)
    )
    tests = (
        f"INSTR({cell}, {between_bars(dialect.exact_text_sql(name))}) > 0" for name in categories
    )
    return f"({_product(layout, '1', item)} AND ({' OR '.join(tests)}) LIMIT 1) IS NOT NULL"


def detail_sql(layout: Layout, detail: str, item: str, *, joined: bool = False) -> str:
    """The item's field of this role, or NULL. `joined` says whether the query has `ours`."""
    if theirs := layout.linked(detail):
        return f"({_product(layout, f'product.{quote(theirs)}', item)} LIMIT 1)"
    if joined:
        return f"ours.{detail}"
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
