"""Reading a catalogue: titles, categories, images, and which items may be listed."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import polars as pl

from openslopeone.importing.fields import names
from openslopeone.importing.fields.identifiers import (
    UNDECIDED,
    StoredIds,
    as_whole,
    id_checks,
    is_blank,
    typed_ids,
)
from openslopeone.importing.fields.item_columns import item_columns
from openslopeone.importing.fields.numbers import AmountReader, NumberReader, number_checks
from openslopeone.importing.fields.times import is_serial, parse_times
from openslopeone.importing.file_options import ItemFileOptions, Source
from openslopeone.importing.formats.sources import open_table
from openslopeone.importing.import_report import ImportReport
from openslopeone.importing.table import Check, Table, row_error, shown
from openslopeone.item_fields import ITEM_FIELDS, ItemField
from openslopeone.limits import MAX_CATEGORY_LENGTH
from openslopeone.options import Category, Number, Switch, Text, Time, complete
from openslopeone.values import UNIT

_IF_UNEVEN = 'a title with an unquoted comma must be put in quotes, as in "Up, Down and Away"'
_FLAGS = dict.fromkeys(["true", "t", "yes", "y", "instock", "backorder", "onbackorder"], True)
_FLAGS |= dict.fromkeys(["false", "f", "no", "n", "outofstock"], False)


def _flag(role: str) -> pl.Expr:
    """A word, or a number that is true above zero."""
    word = pl.col(role).str.to_lowercase().str.replace_all(r"[\s_,]", "")
    number = word.cast(pl.Float64, strict=False).fill_nan(None)
    return pl.coalesce(word.replace_strict(_FLAGS, default=None), number > 0)


# A comma after a backslash is part of a name, as WooCommerce writes it.
_categories = (
    pl.col("category")
    .str.replace_all("\xa0", " ")
    .str.extract_all(r"(?:\\,|[^,|])+")
    .list.eval(pl.element().str.strip_chars().str.replace_all("\\,", ",", literal=True))
    .list.eval(pl.element().filter(~pl.element().is_in(["", "(no genres listed)"])))
    .list.unique(maintain_order=True)
)
_image = pl.col("image").str.replace(r"(?s)(\||, ).*", "").str.replace_all("\\,", ",", literal=True)
# How the text of a cell is tidied, where that takes more than its field's type says.
_TIDIED = {"title": pl.col("title").str.replace_all("\xa0", " "), "image": _image}
_TIDIED |= {
    "brand": pl.col("brand").str.strip_chars(),
    "parent": as_whole(pl.col("parent").str.strip_chars()),
}


def _value(field: ItemField) -> pl.Expr:
    """A field's value, from the cell of its role. Numbers and times have been read already."""
    if isinstance(field.option, Category):
        return _categories
    if isinstance(field.option, Switch):
        return _flag(field.role)
    if isinstance(field.option, Number):
        return pl.col(field.role) / UNIT
    return _TIDIED.get(field.role, pl.col(field.role))


class LoadedItems(NamedTuple):
    """`frame` has one row for each `item`, sorted, and those of the `ItemFields` that the source
    has. Where it says nothing, they are null."""

    frame: pl.DataFrame
    report: ImportReport


def read_items(source: Source, *, items: StoredIds = UNDECIDED, **given: Any) -> LoadedItems:
    """Read a source. Of an item's repeated rows, the last cell that is not blank wins."""
    options: Any = complete(ItemFileOptions, given)
    wanted = names.Wanted(names.CATALOGUE, names.CATALOGUE_EXPORTS, options, 2, _IF_UNEVEN)
    with open_table(source, wanted) as table:
        columns, blocks = item_columns(table, wanted), []
        for block in table.cells(columns):
            block = block.with_columns(pl.when(~is_blank(pl.col(r))).then(r) for r in columns)
            block = _from_properties(table, block) if "property" in columns else block
            blocks.append(block)
        rows = _from_export(table, pl.concat(blocks))
        fields = [field for field in ITEM_FIELDS if field.role in rows.columns]
        checks = [*id_checks("item", items.type), *chain.from_iterable(map(_checks, fields))]
        rows = table.screen(rows, checks, options["skip_bad_rows"])
        for field in fields:
            if isinstance(field.option, Time):
                rows = rows.with_columns(_seconds(table, rows, field.role))
            elif field.role == "price":
                rows = AmountReader(table, field.role, "items").read(rows)
            elif isinstance(field.option, Number):
                rows = NumberReader(counts=False, from_text=table.from_text).read(rows, field.role)
                checks = number_checks(field.role, [field.option.rule], required=False)
                rows = table.screen(rows, checks, options["skip_bad_rows"])
                rows = rows.drop(field.role).rename({"units": field.role})
        table.require_rows(rows)
    values = {field.name: _value(field) for field in fields}
    rows = rows.select(typed_ids(table, rows["item"], items), **values)
    if "buyer" in columns and "title" in columns:  # in order lines, the usual title wins
        rows = rows.sort(pl.len().over("item", "title"), maintain_order=True)
    frame = rows.group_by("item").agg(pl.all().drop_nulls().last()).sort("item")
    counts = {"stored": frame.height, "repeats": rows.height - frame.height, "items": frame.height}
    return LoadedItems(frame, table.report(frame, users=0, **counts))


def _seconds(table: Table, rows: pl.DataFrame, role: str) -> pl.Series:
    """One date such as 31/01/2024 settles the order of day and month. An unreadable one is none."""
    cells = rows[role]
    times, other = parse_times(cells, serial=table.from_text and is_serial(cells.drop_nulls()))
    if times.count() == other.count() and len(unclear := rows.filter(times.ne_missing(other))):
        row = unclear.row(0, named=True)
        advice = f"write dates as 2024-01-31, or give --{role}-column none"
        raise row_error(row, f"{shown(row[role])} may have the day or the month first; {advice}")
    times = max(times, other, key=pl.Series.count)
    if times.count() < cells.count():
        table.warnings.append("Some dates cannot be read, so those items have none.")
    return (times / 1e6).alias(role)


def _from_properties(table: Table, block: pl.DataFrame) -> pl.DataFrame:
    """Each row of RetailRocket's form has an item, one `property`, and its value in `setting`."""
    roles = {"categoryid": "category", "available": "available"}
    name = pl.col("property")
    block = table.leave_out(block, ~name.is_in(list(roles)), "a property that is not stored")
    return block.with_columns(
        pl.when(name == key).then("setting").alias(r) for key, r in roles.items()
    )


def _from_export(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Use the columns that only a known export has. `since` is the time of a property."""
    has, item = set(rows.columns), pl.col("item")
    if "since" in has:
        rows = rows.sort(pl.col("since").cast(pl.Float64, strict=False), maintain_order=True)
    if "published" in has:  # a draft is not on sale
        stock = pl.col("available") if "available" in has else pl.lit(None, pl.String)
        draft = pl.when(~_flag("published")).then(pl.lit("no"))
        rows = rows.with_columns(available=pl.coalesce(draft, stock, "published"))
    if "product" in has:  # a product's first row describes all its variants, which may lack SKUs
        rows = rows if "item" in has else rows.with_columns(item=pl.lit(None, pl.String))
        shared = ({field.role for field in ITEM_FIELDS} & set(rows.columns)) - {"price"}
        rows = rows.with_columns(pl.col(shared).drop_nulls().first().over("product"))
        rows = rows.with_columns(item=pl.coalesce(item, item.max().over("product"), "product"))
        rows = rows.with_columns(
            parent=pl.when(item.n_unique().over("product") > 1).then("product")
        )
    if {"price", "buyer"} <= has:  # a free row with no buyer has a remark, such as "damaged"
        is_free = pl.col("price").cast(pl.Float64, strict=False) <= 0
        rows = table.leave_out(rows, is_free & pl.col("buyer").is_null(), "a correction of stock")
    return rows


def _checks(field: ItemField) -> Iterator[Check]:
    role, option, value = field.role, field.option, _value(field)
    cell, shown = pl.col(role), f"{{{role}}}"
    if isinstance(option, Switch):
        yield (
            cell.is_not_null() & value.is_null(),
            f"{role} is {shown}, not true, false, yes, no or a number",
        )
    if isinstance(option, Text):
        yield (
            value.str.len_chars() > option.longest,
            f"the {role} {shown} is over {option.longest} characters",
        )
    if isinstance(option, Category):
        longest = value.list.eval(pl.element().str.len_chars()).list.max()
        yield (
            longest > MAX_CATEGORY_LENGTH,
            f"a category in {shown} is over {MAX_CATEGORY_LENGTH} characters",
        )
    if isinstance(option, Text | Category):
        yield cell.str.contains("\0"), f"the {role} {shown} holds a NUL character"
