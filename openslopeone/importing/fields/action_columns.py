"""The columns of a file of ratings, plays or events, and which of those three it holds."""

import re

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing.fields.matching import NUMBER, Roles, is_time, is_words, mostly
from openslopeone.importing.fields.names import ACTIONS, OTHER_NUMBERS, Wanted
from openslopeone.importing.table import Table
from openslopeone.kinds import find_kind
from openslopeone.values import EVENTS, PLAYS, RATINGS, Meaning

PLAYING_KINDS = ("play", "played", "listen", "stream", "watch")
IF_LINES = (
    "if each line is one basket, or a user and then their items, give --layout baskets or "
    "--layout histories"
)
_RESHAPE = "reshape it to one row for each user and item, as pandas.melt does"
_NUMBERED_ITEM = r"(item|product|sku).*\d"
_CLOCK = r"^\d\d?:\d\d"
_STAMP = r"^\d+[-/]\d\d?[-/]\d+([T ]\d+:|$)"
_LIKE_A_USER = r"(?i)^(u|user|cust|customer)[-_]?\d+$|^A[0-9A-Z]{5,}$|\w@\w"


def action_columns(
    table: Table, wanted: Wanted, meaning: Meaning | None
) -> tuple[dict[str, int], Meaning]:
    """Return the column of each role, and the meaning: as given, or else as the columns show."""
    roles = Roles(table, wanted)
    if table.header:
        _check_ids(table, roles)
    else:
        _place_ids(table, roles, meaning)
    _find_kind_and_time(table, roles, meaning)
    if not table.header:
        _place_value(table, roles)
    meaning = meaning or _meaning_of(table, roles)
    if meaning.has_number:
        _choose_value(table, roles, meaning)
    has_guests = ("basket" in roles and meaning.has_kinds) or "visitor" in roles
    if "user" not in roles and (meaning.is_opinion or not has_guests):
        raise roles.unclear(f"{meaning.name} without a basket need a user", "user")
    used = ["user", "item", "value", "time", "clock"]
    if not meaning.is_opinion:
        used += ["basket", "kind", "status"] if "basket" in roles else ["kind"]
        used.append("visitor")
    if meaning.has_kinds:
        used.remove("value")
        used += ["quantity", "amount"]
    return {role: roles[role] for role in used if role in roles}, meaning


def _check_ids(table: Table, roles: Roles) -> None:
    """Refuse a header that names no user or no item. It is never read by position."""
    numbered = [i for i, name in enumerate(roles.names) if re.search(_NUMBERED_ITEM, name)]
    if roles.lacks("item") and len(numbered) > 1:
        cause = f"each row holds several items, in columns such as {table.label(numbered[0])}"
        raise roles.refusal(cause, "export it again with one row for each line item")
    if roles.lacks("user") and not roles.keys() & {"basket", "visitor"}:
        more = " and --item-column" if roles.lacks("item") else ""
        more += ". If the file is one person's own, first add a column that names them"
        raise roles.unclear("found no user column", "user", more)
    if roles.lacks("item"):
        matrix = f", unless each item has a column of its own: then {_RESHAPE}"
        raise roles.unclear("found no item column", "item", matrix if len(roles.free) > 2 else "")
    if table.sample[roles["item"]].is_empty() and table.top.height > 1:
        raise roles.unclear(f"{table.label(roles['item'])} is empty", "item")
    if not roles.lacks("user") or "basket" not in roles:
        return
    for index in roles.free:  # a column that is the same throughout each basket may be its buyer
        rows = table.top.select(basket=str(roles["basket"]), cell=str(index)).drop_nulls()
        is_constant = rows.n_unique() == rows["basket"].n_unique()
        is_amount = re.search("price|cost|total|amount", roles.names[index])
        if is_constant and rows["cell"].n_unique() > 1 and not (is_amount or is_time(rows["cell"])):
            cause = f"cannot tell whether {table.label(index)} is the user"
            raise roles.unclear(cause, "user", ", or --user-column none for baskets of guests")


def _place_ids(table: Table, roles: Roles, meaning: Meaning | None) -> None:
    """Without a header, the user and the item come first."""
    sample, free = table.sample, roles.free
    missing = [role for role in ("user", "item") if roles.lacks(role)]
    if len(missing) == 2 and table.from_text and len(free) > 1:
        first, second = sample[free[0]], sample[free[1]]
        is_numbers = all(mostly(sample[i], NUMBER) or sample[i].is_empty() for i in free[1:])
        if len(free) > 3 and is_numbers and second.str.contains(r"^-\d|\.\d*[1-9]").any():
            raise roles.refusal("this looks like a matrix with a column for each item", _RESHAPE)
        # A short file may well list users 1, 2, 3 in order, so there must be a spare column too.
        needed = 3 if meaning in (None, RATINGS) or len(first) < 20 else 2
        if sum(not is_time(sample[i]) for i in free) > needed and _counts_up(first):
            cause = "the first column looks like row numbers"
            raise _unplaced(roles, cause, "user", ", --item-column and --value-column")
        if mostly(second, _LIKE_A_USER) and not mostly(first, _LIKE_A_USER):
            table.warnings.append(
                "The columns look swapped: column 2 seems to hold the users. If so, import into "
                "an empty database with --user-column 2 --item-column 1."
            )
    for role in missing:
        if not free or (table.from_text and mostly(sample[free[0]], _STAMP)):
            raise _unplaced(roles, f"found no {role} column", role)
        roles[role] = free.pop(0)


def _find_kind_and_time(table: Table, roles: Roles, meaning: Meaning | None) -> None:
    """These two can be told from their cells, even where no usual name marks them."""
    sample, names = table.sample, roles.names
    for index in roles.free:
        if meaning != RATINGS and roles.lacks("kind") and (not names or "type" in names[index]):
            cells = sample[index]
            if 2 * sum(bool(find_kind(cell)) for cell in cells) > len(cells):
                roles["kind"] = index
    free = roles.free
    times = [index for index in free if is_time(sample[index])]
    if names:  # a long number could as well be a phone number or a bar code
        named = [i for i in free if re.search("time|date|stamp|when|at$", names[i])]
        times = [index for index in times if index in named or not mostly(sample[index], NUMBER)]
    elif not table.from_text and free:  # a program's rows are (user, item, value, time)
        is_value = meaning is not None and meaning.has_number and mostly(sample[free[0]], NUMBER)
        times = free[1:2] or ([] if is_value else times)
    if times and roles.lacks("time"):
        roles["time"] = times[0]
    if "time" in roles and (after := roles["time"] + 1) < len(sample):
        is_bare_date = not mostly(sample[roles["time"]], r":|^\d+$")
        if is_bare_date and mostly(sample[after], _CLOCK):
            roles["clock"] = after


def _place_value(table: Table, roles: Roles) -> None:
    """Without a header, the value is the first column that is left."""
    sample = table.sample
    free = [index for index in roles.free if not (table.from_text and is_time(sample[index]))]
    if not roles.lacks("value") or not free:
        return
    if table.from_text and roles.lacks("kind"):
        # A leading index, or an unquoted 4,5 or 1,234, leaves one column of numbers too many.
        if len(free) > 1 and mostly(sample[free[1]], NUMBER):
            more = ", and --user-column, --item-column or --time-column as needed"
            raise _unplaced(roles, f"column {free[1] + 1} does not look like times", "value", more)
        if is_words(sample[free[0]]) and not sample[free[0]].str.contains(NUMBER).any():
            cause = f"column {free[0] + 1} holds words, not numbers"
            raise _unplaced(roles, cause, "value", " (or none) or --kind-column")
    roles["value"] = free[0]


def _meaning_of(table: Table, roles: Roles) -> Meaning:
    name = roles.names[roles["value"]] if roles.names and "value" in roles else ""
    if "rating" in roles:
        return RATINGS
    if "plays" in roles or re.fullmatch("|".join([*ACTIONS["plays"], *ACTIONS["quantity"]]), name):
        return PLAYS
    if {"kind", "value"} <= roles.keys() and table.sample[roles["kind"]].is_in(PLAYING_KINDS).any():
        return PLAYS
    if roles.keys() & {"kind", "basket", "quantity"}:
        return EVENTS
    if "value" in roles:
        return RATINGS
    _refuse_unknown_numbers(table, roles, ", or --values events to ignore it")
    return EVENTS


def _choose_value(table: Table, roles: Roles, meaning: Meaning) -> None:
    """Give the role `value` to the column that holds the ratings or the counts."""
    order = ("rating", "value") if meaning.is_opinion else ("plays", "quantity", "value", "rating")
    if columns := [roles[role] for role in order if role in roles]:
        roles["value"] = columns[0]
    elif meaning.is_opinion:
        more = (
            ". Data without ratings needs values=events or values=plays (--values), and a "
            "database that holds no ratings"
        )
        raise roles.unclear("found no rating column", "value", more)
    else:
        _refuse_unknown_numbers(table, roles, " (or none)")


def _refuse_unknown_numbers(table: Table, roles: Roles, more: str) -> None:
    for index in roles.free if roles.names and roles.lacks("value") else ():
        is_known = re.fullmatch(OTHER_NUMBERS, roles.names[index])
        if not is_known and mostly(table.sample[index], NUMBER):
            cause = f"cannot tell whether {table.label(index)} is a rating or a count"
            raise roles.unclear(cause, "value", more)


def _unplaced(roles: Roles, cause: str, role: str, more: str = "") -> InputError:
    """An error for rows without a header. In a text file, the cause may be another layout."""
    if not roles.table.from_text:
        return roles.unclear(cause, role, more)
    advice = f"{IF_LINES}; if each item has a column of its own, {_RESHAPE}"
    return roles.refusal(cause, f"{advice}; otherwise give --{role}-column{more}")


def _counts_up(cells: pl.Series) -> bool:
    counting = [str(number) for number in range(len(cells) + 1)]
    return len(cells) > 2 and cells.to_list() in (counting[:-1], counting[1:])
