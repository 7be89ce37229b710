"""The SQL that says what an item is, and which product a variant belongs to.

An `item` is a qualified SQL expression for an id, and `items` a SELECT of item_id. A variant that
lacks a field has its parent's. Without variants, the functions about products change nothing.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from openslopeone.database.driver import fill
from openslopeone.inputs import IdType
from openslopeone.item_fields import ITEM_FIELDS
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.linked import matches_sql, quote

LONGEST_CELL = 16_000
OUR_COLUMNS = {field.role: field.name for field in ITEM_FIELDS}

IS_BOOSTED = "(boost < 1 OR boost > 1)"  # SQLite would not use the index for <>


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
        conditions.append(meets_sql(layout, item, f"product.{quote(stock)} > 0" if stock else ""))
    return conditions


def products_table_sql(layout: Layout) -> str:
    products = layout.products
    return quote(products.schema, products.table) if products else tables.items.name


def meets_sql(layout: Layout, item: str, condition: str) -> str:
    """Whether the item has a row, called `product`, that meets any condition."""
    rows = _product(layout, "1", item) + f" AND {condition}" * bool(condition)
    return f"({rows} LIMIT 1) IS NOT NULL"


def members_sql(layout: Layout, categories: Sequence[str], hint: str = "") -> str:
    """A SELECT of the items in or below the categories. For linked ones it is only a guide."""
    table = tables.categories
    if layout.linked("category"):
        table, categories = tables.category_index, [f"TRIM({name})" for name in categories]

    def is_within(name: str) -> str:
        """Three ranges of the index hold them all, as ? is the character after >."""
        joined = partial(layout.dialect.concat_sql, name)
        below = (
            f"category >= {joined(first)} AND category < {joined(beyond)}"
            for first, beyond in (("' >'", "' ?'"), ("'>'", "'?'"))
        )
        return _any([f"category = {name}", *below])

    is_wanted = _any(list(map(is_within, categories)))
    return f"SELECT item_id FROM {table} filed{hint} WHERE {is_wanted}"


def in_category_sql(layout: Layout, item: str, categories: Sequence[str]) -> str:
    """Whether the item is in or below any of the categories, each given as an SQL expression."""
    # With stale statistics, a server would read the whole category for each item.
    members = members_sql(layout, categories, layout.dialect.by_key_sql)

    def by_level(names: str) -> str:
        """A bar before each > lets the start of a path pass for a whole name."""
        return f"REPLACE(REPLACE({names}, ' >', '>'), '>', '|>')"

    def is_in(each: str) -> str:
        if not layout.linked("category"):
            return f"({members} AND filed.item_id = {each} LIMIT 1) IS NOT NULL"
        cell, names = by_level(_linked_categories(layout)), (_tidied(layout, n) for n in categories)
        return meets_sql(layout, each, _any([f"INSTR({cell}, {by_level(n)}) > 0" for n in names]))

    return or_product_sql(layout, item, is_in)


def or_product_sql(layout: Layout, item: str, test: Callable[[str], str]) -> str:
    """Whether the item or its product passes a test."""
    return _any([test(each) for each in dict.fromkeys((item, product_sql(layout, item)))])


def detail_sql(layout: Layout, detail: str, item: str, *, joined: bool = False) -> str:
    """The item's field of this role, or NULL. `joined` says whether the query has `ours`."""

    def of(each: str) -> str:
        if theirs := layout.linked(detail):
            column = f"product.{quote(theirs)}"
            if detail == "added" and layout.products:
                column = layout.dialect.epoch_sql(column, layout.products.added_type)
            return f"({_product(layout, column, each)} LIMIT 1)"
        if joined and each == item:
            return f"ours.{OUR_COLUMNS[detail]}"
        rows = f"{tables.items} described WHERE described.item_id = {each}"
        return f"(SELECT {OUR_COLUMNS[detail]} FROM {rows})"

    return _inherited(layout, item, of)


def added_sql(layout: Layout, item: str) -> str:
    """When the item was added, or else the time of its first event. It needs `ours`."""
    first = _learned_sql(layout, "first_at", item)
    return f"COALESCE({detail_sql(layout, 'added', item, joined=True)}, {first})"


def groups_sql(layout: Layout, item: str, groups: Iterable[str]) -> str:
    """The item's brand, family or categories as one text. Each follows a bar and its initial."""

    def categories(each: str) -> str:
        if layout.linked("category"):
            return f"({_product(layout, _linked_categories(layout), each)} LIMIT 1)"
        names = f"SELECT GROUP_CONCAT(HEX(category)) FROM {tables.categories} filed"
        return f"REPLACE(({names} WHERE filed.item_id = {each}), ',', '|')"

    texts = {
        "brand": f"HEX(TRIM({detail_sql(layout, 'brand', item)}))",
        "category": f"REPLACE({_inherited(layout, item, categories)}, '|', '|c')",
        "family": f"CAST({_learned_sql(layout, 'family', item)} AS CHAR)",
    }
    parts = [(f"'|{name[0]}'", f"COALESCE({texts[name]}, '')") for name in groups]
    exact = layout.dialect.exact_text_sql
    return layout.dialect.concat_sql(*(exact(p, LONGEST_CELL) for pair in parts for p in pair))


def _learned_sql(layout: Layout, column: str, item: str) -> str:
    rows = f"{tables.trends} learned WHERE learned.item_id = {product_sql(layout, item)}"
    return f"(SELECT {column} FROM {rows})"


def _inherited(layout: Layout, item: str, field_of: Callable[[str], str]) -> str:
    if not layout.has_variants:
        return field_of(item)
    return f"COALESCE({field_of(item)}, {field_of(product_sql(layout, item))})"


def _linked_categories(layout: Layout) -> str:
    return _tidied(layout, f"product.{quote(layout.linked('category'))}")


def _tidied(layout: Layout, names: str) -> str:
    """The text with one bar and no spaces before and after each name."""
    dialect = layout.dialect
    text = dialect.exact_text_sql(names, LONGEST_CELL)
    return dialect.tidy_list_sql(dialect.concat_sql("'|'", text, "'|'"))


def _any(tests: Sequence[str]) -> str:
    """In halves, since SQLite limits how deep an expression may be."""
    if len(tests) == 1:
        return tests[0]
    if len(tests) <= 10:
        return f"({' OR '.join(tests)})"
    return f"({_any(tests[: len(tests) // 2])} OR {_any(tests[len(tests) // 2 :])})"


def _product(layout: Layout, columns: str, item: str) -> str:
    """A SELECT from the item's rows in the products table, which can use that table's index."""
    select = f"SELECT {columns} FROM {products_table_sql(layout)} product WHERE"
    if (products := layout.products) is None:
        return f"{select} product.item_id = {item}"
    id_type: IdType = "text" if "text" in (products.id_type, layout.item_ids) else "integer"
    ours = layout.dialect.exact_text_sql(item) if id_type != layout.item_ids else item
    key = f"product.{quote(products.id)}"
    is_item = matches_sql(layout.dialect, key, products.id_collation, ours, id_type)
    return f"{select} {is_item}"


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
