"""Finding columns by option, by vendor and by usual name, and telling what a column holds."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing.cells import TIME, parse_times
from openslopeone.importing.table import Table, shown
from openslopeone.importing.vendors import UNKNOWN, VENDORS, Vendor
from openslopeone.item_fields import ITEM_WORDS

NUMBER = r"^[-+−]?[\d.,][\d.,'\s]*([eE][-+]?\d+)?$"  # noqa: RUF001
FLAG = r"(?i)^(true|false|yes|no|[01])$"
_EPOCH_OR_DAY = r"^(\d{9,19}(\.\d+)?|(\d\D)?\d{3}(\D\d{3}){2,}|(19|20)\d\d[01]\d[0-3]\d)$"
_MUST_BE_CLEAR = ("user", "item", "rating", "plays", "time", "title", "category", "hidden")
_NO_ITEM = "it names no product, like a tip, a total or a page view"
ITEM_ID = (
    f"({ITEM_WORDS})(id|no|number|key|code)|id({ITEM_WORDS})|iid|(item|product)?sku(id|code)?"
    "|stockcode|asin|isbn(1[03])?"
)


def plain(name: str) -> str:
    """Reduce a name so that userId, User-ID, "user id" and `user_id (int)` are all the same."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name).casefold()


@dataclass(frozen=True)
class Wanted:
    """What a reader looks for.

    Attributes:
        names: Each role's usual names, best first, as patterns for the result of `plain`.
        options: The caller's.
        width: The usual number of columns.
        if_uneven: The advice for a file whose lines differ in length.
    """

    names: Mapping[str, Sequence[str]]
    options: Mapping[str, Any]
    width: int
    if_uneven: str

    @property
    def given(self) -> dict[str, str | int]:
        """The columns that the caller named, with options such as `user_column`."""
        chosen = {role: self.options.get(f"{role}_column") for role in self.names}
        return {role: column for role, column in chosen.items() if column is not None}

    def vendor(self, header: Sequence[str]) -> Vendor:
        """Whose export this is. Orders also describe items, but a catalogue has no actions."""
        fitting = (each for each in VENDORS if each.has_actions or "user" not in self.names)
        return next((each for each in fitting if each.recognises(header)), UNKNOWN)

    def recognised(self, cells: Sequence[str]) -> int:
        """Count the cells that name a wanted column. In a vendor's header, all do."""
        if self.vendor(cells) is not UNKNOWN:
            return len(cells)
        known = "|".join(pattern for role in self.names.values() for pattern in role)
        given = {plain(name) for name in self.given.values() if isinstance(name, str)}
        names = {name for name in given if not name.isdigit()} - {"", "none"}
        return sum(name in names or bool(re.fullmatch(known, name)) for name in map(plain, cells))


class Roles(dict[str, int]):
    """The column of each role. It starts with those that options and the header settle.

    `ignored` has the roles for which the caller gave `none`.
    """

    def __init__(self, table: Table, wanted: Wanted) -> None:
        self.table, self.names = table, [plain(name) for name in table.header]
        self.vendor, self.given = wanted.vendor(table.header), wanted.given
        self.ignored: set[str] = set()
        for role, column in wanted.given.items():
            index = self._position(role, column)
            if index is None:
                self.ignored.add(role)
            elif index in self.values():
                raise self.unclear(f"{table.label(index)} is given for two roles", role)
            else:
                self[role] = index
        if "value" in wanted.given:  # the caller's choice stands in for these
            self.ignored |= {"rating", "plays"}
        if self.vendor is not UNKNOWN:
            table.notes.append(f"recognised as {self.vendor.name}")
            self.update({r: i for r, i in self.vendor.find(table.header).items() if self.lacks(r)})
        # In a file of orders, a column such as Tags or Created at is the order's, not the item's.
        if self.names and not (self.vendor.has_actions and "user" not in wanted.names):
            self._find_by_name(wanted)

    def read(self, shown_roles: Container[str]) -> pl.DataFrame:
        """All the rows, with a column for each role that was found or that the vendor derives."""
        table, vendor = self.table, self.vendor
        labels = (f"{role} = {table.label(i)}" for role, i in self.items() if role in shown_roles)
        table.notes.append(", ".join(labels))
        return vendor.derive(table.read(self, vendor.footer), keep=self.given)

    def drop_unwanted(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Less the rows that the vendor's entry leaves out."""
        unnamed = {_NO_ITEM: pl.col("item").is_null()} if "basket" in self.vendor.columns else {}
        for reason, unwanted in {**self.vendor.left_out, **unnamed}.items():
            if set(unwanted.meta.root_names()) <= set(rows.columns):
                rows = self.table.leave_out(rows, unwanted, reason)
        return rows

    @property
    def free(self) -> list[int]:
        """The columns that have no role yet."""
        return [index for index in range(len(self.table.sample)) if index not in self.values()]

    def lacks(self, role: str) -> bool:
        """Whether a column is still to be found for this role."""
        return role not in self and role not in self.ignored

    def unclear(self, cause: str, role: str, more: str = "") -> InputError:
        """An error that lists the columns, and asks for the option which names this role's."""
        table, advice = self.table, f"give --{role}-column{more}"
        names = ", ".join(map(shown, table.header[:40])) + ", ..." * (len(table.header) > 40)
        columns = names or f"1 to {len(table.sample)}"
        return InputError(f"{table.name}: {cause} ({table.form}; columns {columns}); {advice}")

    def _position(self, role: str, column: str | int) -> int | None:
        text, header = str(column), self.table.header
        if isinstance(column, str) and column in header:
            return header.index(column)
        if re.fullmatch(r"[0-9]{1,9}", text) and 1 <= int(text) <= len(self.table.sample):
            return int(text) - 1
        if plain(text) and plain(text) in self.names:
            return self.names.index(plain(text))
        if text == "none" and role != "item":
            return None
        raise self.unclear(f"there is no column {shown(column)}", role)

    def _find_by_name(self, wanted: Wanted) -> None:
        for role, patterns in wanted.names.items():
            for pattern in patterns:
                matches = [index for index in self.free if re.fullmatch(pattern, self.names[index])]
                if not matches or not self.lacks(role) or self.vendor.columns.get(role) == "":
                    continue
                if len(matches) > 1 and role in _MUST_BE_CLEAR and self.vendor is UNKNOWN:
                    both = " or ".join(self.table.label(index) for index in matches[:2])
                    option = role if f"{role}_column" in wanted.options else "value"
                    more = " and --values plays" if role == "plays" else ""
                    raise self.unclear(f"the {option} could be {both}", option, more)
                self[role] = matches[0]


def mostly(cells: pl.Series, pattern: str) -> bool:
    return 2 * cells.str.contains(pattern).sum() > len(cells)


def is_number(cells: pl.Series) -> bool:
    return mostly(cells, NUMBER) and not mostly(
        cells, r"^\d+\.\d+\.(\d\d|\d{4})$|^\d{4}\.\d+\.\d+$"
    )


def is_time(cells: pl.Series) -> bool:
    if is_number(cells):
        return mostly(cells, _EPOCH_OR_DAY)
    readable = parse_times(cells).select(TIME).to_series().count()
    return 2 * readable > len(cells) or mostly(cells, r"\b\d\d?:\d\d\b")


def is_words(cells: pl.Series) -> bool:
    other = f"{NUMBER}|^https?://|{FLAG}"
    return len(cells) > 0 and not mostly(cells, other) and not is_time(cells)
