"""Reading a catalogue: titles, categories, images, and which items may be listed."""

from typing import NamedTuple, Unpack

import polars as pl

from openslopeone.importing.fields import names
from openslopeone.importing.fields.identifiers import (
    UNDECIDED,
    StoredIds,
    id_checks,
    is_blank,
    typed_ids,
)
from openslopeone.importing.fields.item_columns import item_columns
from openslopeone.importing.fields.numbers import NumberReader, number_checks
from openslopeone.importing.file_options import ItemFileOptions, Source
from openslopeone.importing.formats.sources import open_table
from openslopeone.importing.import_report import ImportReport
from openslopeone.importing.table import Check, Table
from openslopeone.limits import MAX_BOOST, MAX_CATEGORY_LENGTH, MAX_IMAGE_LENGTH, MAX_TITLE_LENGTH
from openslopeone.options import complete
from openslopeone.values import UNIT, Rule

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
_FIELDS = {
    "title": pl.col("title").str.replace_all("\xa0", " "),
    "category": _categories.alias("categories"),
    "hidden": _flag("hidden"),
    "image": _image,
    "available": _flag("available"),
    "boost": (pl.col("units") / UNIT).alias("boost"),
}
_LENGTHS = {
    "title": ("the title", pl.col("title").str.len_chars(), MAX_TITLE_LENGTH),
    "image": ("the image", _image.str.len_chars(), MAX_IMAGE_LENGTH),
    "category": (
        "a category in",
        _categories.list.eval(pl.element().str.len_chars()).list.max(),
        MAX_CATEGORY_LENGTH,
    ),
}


class LoadedItems(NamedTuple):
    """`frame` has one row for each `item`, sorted, and those of `title`, `categories`, `hidden`,
    `image`, `available` and `boost` that the source has. Where it says nothing, they are null."""

    frame: pl.DataFrame
    report: ImportReport


def read_items(
    source: Source, *, items: StoredIds = UNDECIDED, **given: Unpack[ItemFileOptions]
) -> LoadedItems:
    """Read a source. Of an item's repeated rows, the last cell that is not blank wins."""
    options = complete(ItemFileOptions, given)
    wanted = names.Wanted(names.CATALOGUE, names.CATALOGUE_EXPORTS, options, 2, _IF_UNEVEN)
    with open_table(source, wanted) as table:
        columns, blocks = item_columns(table, wanted), []
        boosts = NumberReader(counts=False, from_text=table.from_text)
        for block in table.cells(columns):
            block = block.with_columns(pl.when(~is_blank(pl.col(r))).then(r) for r in columns)
            block = _from_properties(table, block) if "property" in columns else block
            blocks.append(boosts.read(block, "boost") if "boost" in columns else block)
        rows = _from_export(table, pl.concat(blocks))
        rows = table.screen(rows, _checks(rows.columns, items), options["skip_bad_rows"])
        table.require_rows(rows)
    fields = [field for role, field in _FIELDS.items() if role in rows.columns]
    rows = rows.select(typed_ids(table, rows["item"], items), *fields)
    if "price" in columns and "title" in columns:  # in order lines, the usual title wins
        rows = rows.sort(pl.len().over("item", "title"), maintain_order=True)
    frame = rows.group_by("item").agg(pl.all().drop_nulls().last()).sort("item")
    counts = {"stored": frame.height, "repeats": rows.height - frame.height, "items": frame.height}
    return LoadedItems(frame, table.report(frame, users=0, **counts))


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
        shared = [pl.col(role) for role in _FIELDS if role in rows.columns]
        rows = rows.with_columns(cell.drop_nulls().first().over("product") for cell in shared)
        rows = rows.with_columns(item=pl.coalesce(item, item.max().over("product"), "product"))
    if {"price", "buyer"} <= has:  # a free row with no buyer has a remark, such as "damaged"
        is_free = pl.col("price").cast(pl.Float64, strict=False) == 0
        rows = table.leave_out(rows, is_free & pl.col("buyer").is_null(), "a correction of stock")
    return rows


def _checks(roles: list[str], items: StoredIds) -> list[Check]:
    checks = id_checks("item", items.type)
    for role in roles:
        cell = pl.col(role)
        if role in _LENGTHS:
            what, length, most = _LENGTHS[role]
            checks.append((length > most, f"{what} {{{role}}} is over {most} characters"))
            checks.append((cell.str.contains("\0"), f"the {role} {{{role}}} holds a NUL character"))
        if role in ("hidden", "available"):
            cause = f"{role} is {{{role}}}, not true, false, yes, no or a number"
            checks.append((cell.is_not_null() & _flag(role).is_null(), cause))
    if "boost" in roles:
        rule = Rule(0, MAX_BOOST, f"is not from 0 to {MAX_BOOST:,}")
        checks += number_checks("boost", [rule], required=False)
    return checks
