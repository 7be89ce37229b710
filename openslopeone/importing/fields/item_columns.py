"""The columns of a file of items."""

import re

from openslopeone.importing.fields.matching import FLAG, Roles, is_words, mostly
from openslopeone.importing.fields.names import CATALOGUE, Wanted
from openslopeone.importing.table import Table

_LONGEST_LIKELY_TITLE = 255


def item_columns(table: Table, wanted: Wanted) -> dict[str, int]:
    """Return the column of `item`, and of each other role that there is."""
    roles = Roles(table, wanted)
    if table.header:
        _check_names(table, roles, wanted)
    else:
        _find_by_position(table, roles)
    return {role: index for role, index in roles.items() if role != "unused"}


def _check_names(table: Table, roles: Roles, wanted: Wanted) -> None:
    sample, names, guessed = table.sample, roles.names, roles.keys() - wanted.given
    if "item" not in roles and "product" not in roles:
        raise roles.unclear("found no item column", "item")
    is_description = "title" in guessed and names[roles["title"]] == "description"
    if is_description and (sample[roles["title"]].str.len_chars() > _LONGEST_LIKELY_TITLE).any():
        del roles["title"]
    if "category" in guessed and sample[roles["category"]].is_empty():
        usual = "|".join(CATALOGUE["category"])  # Shopify leaves Product Category empty, not Tags
        others = (i for i, name in enumerate(names) if re.fullmatch(usual, name) and len(sample[i]))
        roles["category"] = next(others, roles["category"])
    if len(roles) == 1 and not roles.ignored and any(names[index] for index in roles.free):
        raise roles.unclear("found no title or category column", "title", " (or none)")


def _find_by_position(table: Table, roles: Roles) -> None:
    """Without a header, the order is item, title, categories, hidden."""
    sample, free = table.sample, roles.free
    if roles.lacks("item"):
        if not free:
            raise roles.unclear("found no item column", "item")
        roles["item"] = free.pop(0)
    if roles.lacks("title") and free and mostly(sample[free[0]], FLAG):
        more = " and --title-column none, or add a header"
        raise roles.unclear(f"column {free[0] + 1} holds no titles", "hidden", more)
    if not table.from_text:
        roles.update(zip(filter(roles.lacks, CATALOGUE), free, strict=False))
        return
    words = [index for index in free if is_words(sample[index])]
    if roles.lacks("title") and free:
        if words and words[0] != free[0]:
            raise roles.unclear("cannot tell which column is the title", "title")
        roles["title"] = free[0]
    after_title = (roles.get("title") or roles["item"]) + 1
    if roles.lacks("category") and after_title in words:
        roles["category"] = after_title
    if roles.lacks("hidden") and len(sample) == 4 and 3 in free and mostly(sample[3], FLAG):
        roles["hidden"] = 3
