"""Reading a catalogue: titles, categories, images, and which items may be listed."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing import cells
from openslopeone.importing.cells import UNDECIDED, StoredIds
from openslopeone.importing.columns import FLAG, ITEM_ID, Roles, Wanted, is_words, mostly
from openslopeone.importing.interface import ImportReport, ItemFileOptions, Source
from openslopeone.importing.sources import open_table
from openslopeone.importing.table import Check, Table
from openslopeone.inputs import MAX_CATEGORY_LENGTH
from openslopeone.item_fields import ITEM_FIELDS, ITEM_WORDS, ItemField
from openslopeone.options import Category, Number, Switch, Text, Time, complete
from openslopeone.values import UNIT

CATALOGUE = {
    "item": (ITEM_ID, "id", f"({ITEM_WORDS})s?"),
    **{field.role: field.column.headers for field in ITEM_FIELDS},
    "published": ("(is)?(published|active|enabled)", "(product)?status"),
}
_LONGEST_LIKELY_TITLE = 255
_IF_UNEVEN = 'a title with an unquoted comma must be put in quotes, as in "Up, Down and Away"'
_NO_CATEGORY = ["", "(no genres listed)", "Uncategorized"]
# A comma after a backslash is part of a name, as WooCommerce writes it.
_CATEGORIES = (
    pl.col("category")
    .str.extract_all(r"(?:\\,|[^,|])+")
    .list.eval(pl.element().str.strip_chars().str.replace_all("\\,", ",", literal=True))
    .list.eval(pl.element().filter(~pl.element().is_in(_NO_CATEGORY)))
    .list.unique(maintain_order=True)
)
# How the text of a cell is tidied, where that takes more than its field's type says.
_TIDIED = {
    "category": _CATEGORIES,
    "image": pl.col("image").str.replace(r"(?s)(\||, ).*", "").str.replace_all(r"\\,", ","),
    "brand": pl.col("brand").str.strip_chars(),
    "parent": cells.as_whole(pl.col("parent").str.strip_chars()),
}


class LoadedItems(NamedTuple):
    """`frame` has one row for each `item`, sorted, and those of the `ItemFields` that the source
    has. Where it says nothing, they are null."""

    frame: pl.DataFrame
    report: ImportReport


def read_items(source: Source, *, items: StoredIds = UNDECIDED, **given: Any) -> LoadedItems:
    """Read a source. Of an item's repeated rows, the last cell that is not blank wins."""
    wanted = Wanted(CATALOGUE, complete(ItemFileOptions, given), 2, _IF_UNEVEN)
    with open_table(source, wanted) as table:
        roles = Roles(table, wanted)
        (_check_names if table.header else _find_by_position)(table, roles)
        if not {"item", "id"} & {*roles, *roles.vendor.derived}:
            raise roles.unclear("found no item column", "item")
        rows = roles.drop_unwanted(roles.read([*CATALOGUE, "sku"]))
    fields = [field for field in ITEM_FIELDS if field.role in rows]
    texts = [field.role for field in fields if not isinstance(field.option, Number | Time)]
    rows = rows.with_columns(pl.col(["item", *texts]).cast(pl.String))
    checks = chain(cells.id_checks(rows["item"], items.type), *map(_checks, fields))
    rows = table.screen(rows, list(checks))
    for field in fields:
        role = field.role
        if isinstance(field.option, Time):
            rows = rows.with_columns(_seconds(table, rows, role, roles.vendor.dates))
        elif role == "price":
            rows = rows.with_columns(price=cells.read_money(table, rows, role, role) / UNIT)
        if isinstance(field.option, Number):
            rows = rows.with_columns(units=cells.read_numbers(table, rows, role, thousands=False))
            rows = table.screen(rows, cells.number_checks(role, role, [field.option.rule]))
            rows = rows.with_columns((pl.col("units") / UNIT).alias(role))
    table.require_rows(rows)
    values = {field.name: _value(field) for field in fields}
    # That a product is published says nothing of its stock.
    if "published" in rows and "available" not in roles.given:
        is_draft = ~cells.as_flag("published")
        if rows.select(is_draft.any()).item():
            values["available"] = pl.when(is_draft).then(False).otherwise(values.get("available"))
    if "rank" in rows:
        rows = rows.sort("rank", maintain_order=True)
    in_order = {field.name: values[field.name] for field in ITEM_FIELDS if field.name in values}
    rows = rows.select(cells.typed_ids(table, rows["item"], items), **in_order)
    frame = rows.group_by("item").agg(pl.all().drop_nulls().last()).sort("item")
    counts = {"stored": frame.height, "repeats": rows.height - frame.height, "items": frame.height}
    return LoadedItems(frame, table.report(frame, users=0, **counts))


def _check_names(table: Table, roles: Roles) -> None:
    sample, names, guessed = table.sample, roles.names, roles.keys() - roles.given
    is_description = "title" in guessed and names[roles["title"]] == "description"
    if is_description and (sample[roles["title"]].str.len_chars() > _LONGEST_LIKELY_TITLE).any():
        del roles["title"]
    if "category" in guessed and sample[roles["category"]].is_empty():
        usual = (i for i in roles.free if re.fullmatch("|".join(CATALOGUE["category"]), names[i]))
        roles["category"] = next((i for i in usual if len(sample[i])), roles["category"])
    if list(roles) == ["item"] and not roles.ignored and any(names[index] for index in roles.free):
        raise roles.unclear("found no title or category column", "title", " (or none)")


def _find_by_position(table: Table, roles: Roles) -> None:
    """Without a header, the order is item, title, categories, hidden."""
    sample, free = table.sample, roles.free
    if roles.lacks("item") and free:
        roles["item"] = free.pop(0)
    if roles.lacks("title") and free and mostly(sample[free[0]], FLAG):
        more = " and --title-column none, or add a header"
        raise roles.unclear(f"column {free[0] + 1} holds no titles", "hidden", more)
    if not table.by_hand:
        roles.update(zip(filter(roles.lacks, CATALOGUE), free, strict=False))
        return
    words = [index for index in free if is_words(sample[index])]
    if roles.lacks("title") and free:
        if words and words[0] != free[0]:
            raise roles.unclear("cannot tell which column is the title", "title")
        roles["title"] = free[0]
    after_title = (roles.get("title") or roles.get("item", 0)) + 1
    if roles.lacks("category") and after_title in words:
        roles["category"] = after_title
    if roles.lacks("hidden") and len(sample) == 4 and 3 in free and mostly(sample[3], FLAG):
        roles["hidden"] = 3


def _value(field: ItemField) -> pl.Expr:
    """A field's value, from the cell of its role. Numbers and times have been read already."""
    if isinstance(field.option, Switch):
        return cells.as_flag(field.role)
    return _TIDIED.get(field.role, pl.col(field.role))


def _seconds(table: Table, rows: pl.DataFrame, role: str, usual: str | None) -> pl.Series:
    """A date that cannot be read is null, with a warning."""
    rows = cells.read_times(table, rows, role, usual)
    if len(ambiguous := rows.filter(cells.IS_AMBIGUOUS)):
        raise InputError(f"{cells.first_doubt(ambiguous, role)}, or --{role}-column none")
    if rows["day_first"].count() < rows[role].count():
        table.warnings.append("Some dates cannot be read, so those items have none.")
    return (rows["day_first"] / 1e6).alias(role)


def _checks(field: ItemField) -> Iterator[Check]:
    role, option, value = field.role, field.option, _value(field)
    cell, shown = pl.col(role), f"{{{role}}}"
    if isinstance(option, Switch):
        cause = f"the cell {shown} for `{role}` is not yes, no, true, false or a number"
        yield cell.is_not_null() & value.is_null(), cause
    if isinstance(option, Text):
        cause = f"the {role} {shown} is over {option.longest} characters"
        yield value.str.len_chars() > option.longest, cause
    if isinstance(option, Category):
        cause = f"a category in {shown} is over {MAX_CATEGORY_LENGTH} characters"
        yield value.list.eval(pl.element().str.len_chars()).list.max() > MAX_CATEGORY_LENGTH, cause
    if isinstance(option, Text | Category):
        yield cell.str.contains("\0"), f"the {role} {shown} holds a NUL character"
