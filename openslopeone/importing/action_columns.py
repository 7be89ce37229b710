"""The columns of a file of ratings, plays or events, and which of those three it holds."""

import re

from openslopeone.errors import InputError
from openslopeone.importing import columns
from openslopeone.importing.columns import NUMBER, Roles, is_number, is_time, is_words, mostly
from openslopeone.importing.table import Table
from openslopeone.importing.vendors import UNKNOWN
from openslopeone.item_fields import ITEM_WORDS
from openslopeone.values import (
    EVENTS,
    PLAYING_KINDS,
    PLAYS,
    RATINGS,
    SOLD,
    UNSOLD,
    Meaning,
    find_kind,
)

_USER = "user|customer|member|reviewer|client|account|person|profile|listener|reader|buyer|shopper"
_BASKET = "invoice|basket|transaction|cart|receipt|bill"

ACTIONS = {
    "user": (
        f"({_USER})(user|unique)?(id|no|number|key)|id({_USER})|uid",
        f"({_USER})s?",
        "visitor((user|unique)?(id|no|number|key)|s|name)?",
        f"({_USER}|billing)?e?mail(address)?",
        f"({_USER})name",
        "(session|visit)(id)?",
    ),
    "item": (columns.ITEM_ID, f"({ITEM_WORDS})s?", f"({ITEM_WORDS})(name|title|description)"),
    "rating": (
        "(user|book|movie|item|product|review|star)?(ratings?|scores?)|stars?|overall|rate",
    ),
    "plays": ("(play|listen|view|click)(s|counts?)|counts?|weight|hours(played)?|playtime",),
    "value": ("value|preference|vote|grade",),
    "basket": (f"(order|{_BASKET})id|idorder", f"(order|{_BASKET})(no|number)", _BASKET),
    "kind": ("(event|action|interaction|behaviou?r)(type|name|kind)?|feedbacktype|kind",),
    "quantity": (
        "(item|product|order|line|transaction)?(quantity|qty|units)(ordered|purchased|sold)?",
    ),
    "time": (
        "timestamp|datetime|ts|(rated|played|updated|modified)(at|on)|(unix)?(review|rating)time",
        "(rating|review|event|order|invoice|purchase)?date|(created|ordered|happened)(at|on)?",
        "(event|order)?time",
        "(transaction|sale|purchase|order(purchase)?)(date|datetime|timestamp)",
    ),
    "status": ("orderstat(us|e)", "(financial|payment|bestell)?status", "statut|estado|stato"),
    "visitor": ("(visitor|anonymous|cookie|userpseudo)(id)?", "(session|visit)(id)?"),
    "amount": ("(line|item)(total|amount|revenue)|amount|revenue|(net)?sales",),
    "price": ("(unit|item|product|sale)?price",),
}
IF_LINES = (
    "if each line is one basket, or a user and then their items, give --layout baskets or "
    "--layout histories"
)
_RESHAPE = "reshape it to one row for each user and item, as pandas.melt does"
_CLOCK = r"^\d\d?:\d\d"
_STAMP = r"^\d+[-/]\d\d?[-/]\d+([T ]\d+:|$)"
_LIKE_A_USER = r"(?i)^(u|user|cust|customer)[-_]?\d+$|^A[0-9A-Z]{5,}$|\w@\w"
_LIKE_KINDS = "(|.*(event|action|activity|record|log))(type?|tipo|art)|a[ck]+[tc]ion|activity|verb"
_LIKE_DATES = "date|datum|fecha|stamp|zeit"
_OF_A_PERSON = "birth|dob|signup|regist|join|since"
_UNDONE = "cancel|refund|return|^void"
# Columns that hold no rating, count or kind, whatever their cells are like.
_OTHER_NUMBERS = f".*(price|cost|total|amount|tax|discount|eventvalue|{_UNDONE}).*|.*id|id.*|index|"
_OTHER_WORDS = (
    ".*(name|title|description|categor|genre|brand|colou?r|size|country|region|city|gender|device"
    "|browser|platform|source|channel|currency|language|store|year|month|day|hour).*|age|sex"
)
_MOST_KINDS, _NO_CODE = 12, r"\d[-.,:/]\d|.{30}"
_RECENT_EPOCH = r"^1\d{9}(\d{3}){0,3}(\.\d+)?$|^20\d\d[01]\d[0-3]\d$"
_NO = r"(?i)^(\W?0[.,]?0*|false|no?|null)$"


def action_columns(table: Table, roles: Roles, meaning: Meaning | None) -> Meaning:
    """Complete the roles, and return the meaning: as given, or else as the columns show."""
    if roles.vendor.refusal:
        raise InputError(f"{table.name}: {roles.vendor.refusal}")
    if table.header:
        _check_ids(table, roles)
    else:
        _place_ids(table, roles, meaning)
    _find_by_content(table, roles, meaning)
    if not table.header:
        _place_value(table, roles)
    shown = meaning or _meaning_of(table, roles)
    meaning, order = shown or EVENTS, ["plays", "quantity", "value", "rating"]
    order = ["rating", "value"] if meaning.is_opinion else order
    if numbers := [roles[role] for role in order if role in roles and meaning.has_number]:
        roles["value"] = numbers[0]
    elif meaning.is_opinion:
        more = ". Data without ratings needs values=events or values=plays (--values), and a "
        raise roles.unclear(
            "found no rating column", "value", f"{more}database that holds no ratings"
        )
    has_guests = ("basket" in roles and meaning.has_kinds) or "visitor" in roles
    if "user" not in roles and (meaning.is_opinion or not has_guests):
        raise roles.unclear(f"{meaning.name} without a basket need a user", "user")
    for index in roles.free if roles.vendor is UNKNOWN else ():
        _check_unread(table, roles, index, shown)
    unused = ["rating", "plays"] + (["quantity", "amount"] if meaning.has_number else ["value"])
    unused += ["basket", "kind", "visitor"] if meaning.is_opinion else []
    has_orders = meaning.has_kinds or (meaning.is_count and "basket" in roles)
    unused += [] if has_orders else ["status"]
    unused += ["price"] if meaning.has_number or not roles.lacks("amount") else []
    for role in filter(roles.__contains__, unused):
        label = table.label(roles.pop(role))
        if role in ("kind", "status"):
            table.warnings.append(
                f"{label} is not read for {meaning.name}, only with --values events."
            )
    return meaning


def _check_ids(table: Table, roles: Roles) -> None:
    """Refuse a header that names no user or no item. It is never read by position."""
    if roles.lacks("user") and not roles.keys() & {"basket", "visitor"}:
        more = " and --item-column" if roles.lacks("item") else ""
        more += ", or --basket-column for orders of guests"
        more += ". If the file is one person's own, first add a column that names them"
        raise roles.unclear("found no user column", "user", more)
    if "item" in roles.vendor.derived or roles.vendor.lines is not None:
        return
    if roles.lacks("item"):
        more = ". If a row is a whole order, export it again with one row for each line item"
        more += f"; if each item has a column of its own, {_RESHAPE}"
        raise roles.unclear("found no item column", "item", more if len(roles.free) > 1 else "")
    if table.sample[roles["item"]].is_empty() and table.top.height > 1:
        raise roles.unclear(f"{table.label(roles['item'])} is empty", "item")
    if not roles.lacks("user") or "basket" not in roles or roles.vendor is not UNKNOWN:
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
    if len(missing) == 2 and table.by_hand and len(free) > 1:
        first, second = sample[free[0]], sample[free[1]]
        # A short file may well list users 1, 2, 3 in order, so there must be a spare column too.
        counting = [str(number) for number in range(len(first) + 1)]
        counts_up = len(first) > 2 and first.to_list() in (counting[:-1], counting[1:])
        needed = 3 if meaning in (None, RATINGS) or len(first) < 20 else 2
        if sum(not is_time(sample[i]) for i in free) > needed and counts_up:
            cause = "the first column looks like row numbers"
            raise _unplaced(roles, cause, "user", ", --item-column and --value-column")
        if mostly(second, _LIKE_A_USER) and not mostly(first, _LIKE_A_USER):
            table.warnings.append(
                "The columns look swapped: column 2 seems to hold the users. If so, import into "
                "an empty database with --user-column 2 --item-column 1."
            )
    for role in missing:
        if not free or (table.by_hand and mostly(sample[free[0]], _STAMP)):
            raise _unplaced(roles, f"found no {role} column", role, " and --value-column (or none)")
        roles[role] = free.pop(0)


def _find_by_content(table: Table, roles: Roles, meaning: Meaning | None) -> None:
    """Kinds, statuses and times can be told from their cells, where no usual name marks them."""
    sample, names = table.sample, roles.names
    for index in roles.free if meaning != RATINGS and roles.vendor is UNKNOWN else ():
        cells = sample[index]
        kinds = [cell for cell in cells if find_kind(cell)]
        if names and re.fullmatch(_OTHER_WORDS, names[index]) and len(set(kinds)) < 2:
            continue  # such as a category that is called "watch"
        statuses = cells.str.contains(f"{SOLD}|{UNSOLD}").sum()
        role = "kind" if len(kinds) > statuses else "status"
        if 2 * max(len(kinds), statuses) > len(cells) and roles.lacks(role):
            roles[role] = index
    free = roles.free
    times = [index for index in free if roles.lacks("time") and is_time(sample[index])]
    if names:  # a long number could as well be a phone number or a bar code
        named = [i for i in free if re.search(f"{_LIKE_DATES}|time|when|at$", names[i])]
        times = [index for index in times if index in named or not is_number(sample[index])]
        dates = [index for index in times if not mostly(sample[index], _CLOCK)]
        if len(dates) > 1 or (dates and re.search(_OF_A_PERSON, names[dates[0]])):
            cause = f"cannot tell whether {table.label(dates[0])} holds the times of these rows"
            raise roles.unclear(cause, "time", " (or none)")
        times = dates or times
    elif not table.by_hand and free:  # a program's rows are (user, item, value, time)
        is_value = meaning is not None and meaning.has_number and mostly(sample[free[0]], NUMBER)
        times = free[1:2] or ([] if is_value else times)
    if times and roles.lacks("time"):
        roles["time"] = times[0]
    if "time" in roles and (after := roles["time"] + 1) < len(sample):
        is_bare_date = not mostly(sample[roles["time"]], r":|^\d+$")
        if is_bare_date and mostly(sample[after], _CLOCK):
            roles["clock"] = after


def _check_unread(table: Table, roles: Roles, index: int, meaning: Meaning | None) -> None:
    """No column that may hold times, values, kinds or statuses goes unread without a word."""
    cells, unsure = table.sample[index], f"cannot tell whether {table.label(index)} holds"
    name = roles.names[index].replace("unnamed0", "") if roles.names else "?"
    is_open = not re.fullmatch(_OTHER_NUMBERS, name)
    is_dated = mostly(cells, r"\d" if re.search(_LIKE_DATES, name) else _RECENT_EPOCH)
    if is_dated and is_open and roles.lacks("time"):
        raise roles.unclear(f"{unsure} times", "time", " (or none)")
    if meaning == RATINGS or is_dated:
        return
    is_likely = len(cells) and re.fullmatch(_LIKE_KINDS, name)
    may_be_value = meaning != EVENTS and roles.names and roles.lacks("value") and is_number(cells)
    if may_be_value and is_open and not is_likely:
        ignore = "--value-column none" if meaning else "--values events --kind-column none"
        more = " for ratings, with --values plays for counts; --kind-column for kinds; "
        raise roles.unclear(
            f"{unsure} ratings, counts or kinds", "value", f"{more}or {ignore} to ignore it"
        )
    is_few = 1 < cells.n_unique() < min(len(cells), _MOST_KINDS) and not mostly(cells, _NO_CODE)
    is_order = roles.keys() & {"basket", "quantity", "status"}
    is_open = is_open and not is_order and not re.fullmatch(_OTHER_WORDS, name)
    if roles.lacks("kind") and (is_likely or (is_few and is_open and meaning != PLAYS)):
        more = ", or --kind-column none if every row counts alike, as a purchase or a play"
        raise roles.unclear(f"{unsure} kinds", "kind", more)
    is_mark = re.search(_UNDONE, name) and not cells.str.contains(_NO).all()
    if "status" not in roles.given and (is_mark or cells.str.contains(UNSOLD).any()):
        table.warnings.append(
            f"{table.label(index)} was not read, but may mark orders that do not count. If so, "
            "remove those rows, or give --status-column for a column of statuses."
        )


def _place_value(table: Table, roles: Roles) -> None:
    """Without a header, the value is the first column that is left."""
    sample = table.sample
    free = [index for index in roles.free if not (table.by_hand and is_time(sample[index]))]
    if not roles.lacks("value") or not free:
        return
    if table.by_hand and roles.lacks("kind"):
        # A leading index, or an unquoted 4,5 or 1,234, leaves one column of numbers too many.
        if len(free) > 1 and mostly(sample[free[1]], NUMBER):
            more = ", and --user-column, --item-column or --time-column as needed"
            raise _unplaced(roles, f"column {free[1] + 1} does not look like times", "value", more)
        if is_words(sample[free[0]]) and not sample[free[0]].str.contains(NUMBER).any():
            cause = f"column {free[0] + 1} holds words, not numbers"
            raise _unplaced(roles, cause, "value", " (or none) or --kind-column")
    roles["value"] = free[0]


def _meaning_of(table: Table, roles: Roles) -> Meaning | None:
    name = roles.names[roles["value"]] if roles.names and "value" in roles else ""
    if "rating" in roles:
        return RATINGS
    if "basket" in roles.vendor.columns or {"basket", "quantity"} <= roles.keys():
        return EVENTS  # in an order, a weight is no play count
    if "plays" in roles or re.fullmatch("|".join([*ACTIONS["plays"], *ACTIONS["quantity"]]), name):
        return PLAYS
    if {"kind", "value"} <= roles.keys() and table.sample[roles["kind"]].is_in(PLAYING_KINDS).any():
        return PLAYS
    if roles.keys() & {"kind", "basket", "quantity"}:
        return EVENTS
    return RATINGS if "value" in roles else None


def _unplaced(roles: Roles, cause: str, role: str, more: str = "") -> InputError:
    """An error for rows without a header. In a text file, the cause may be another layout."""
    others = f". But {IF_LINES}; if each item has a column of its own, {_RESHAPE}"
    return roles.unclear(cause, role, more + others if roles.table.by_hand else more)
