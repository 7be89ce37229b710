"""Finding columns by option and by name, and telling what a column holds from its first cells."""

import re

import polars as pl

from openslopeone.errors import InputError
from openslopeone.importing.fields.names import Wanted, plain
from openslopeone.importing.fields.times import parse_times
from openslopeone.importing.table import Table, shown

NUMBER = r"^[-+−]?[\d.,][\d.,'\s]*([eE][-+]?\d+)?$"  # noqa: RUF001
FLAG = r"(?i)^(true|false|yes|no|[01])$"
_EPOCH_OR_DAY = r"^(\d{9,19}(\.\d+)?|(\d\D)?\d{3}(\D\d{3}){2,}|(19|20)\d\d[01]\d[0-3]\d)$"
_MUST_BE_CLEAR = ("user", "item", "rating", "plays", "time", "title", "category", "hidden")


class Roles(dict[str, int]):
    """The column of each role. It starts with those that options and the header's names settle.

    `ignored` has the roles for which the caller gave `none`.
    """

    def __init__(self, table: Table, wanted: Wanted) -> None:
        self.table, self.names = table, [plain(name) for name in table.header]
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
        if self.names:
            self._find_by_name(wanted)

    @property
    def free(self) -> list[int]:
        """The columns that have no role yet."""
        return [index for index in range(len(self.table.sample)) if index not in self.values()]

    def lacks(self, role: str) -> bool:
        """Whether a column is still to be found for this role."""
        return role not in self and role not in self.ignored

    def refusal(self, cause: str, advice: str) -> InputError:
        """An error that lists the columns."""
        table = self.table
        names = ", ".join(map(shown, table.header[:40])) + ", ..." * (len(table.header) > 40)
        columns = names or f"1 to {len(table.sample)}"
        return InputError(f"{table.name}: {cause} ({table.form}; columns {columns}); {advice}")

    def unclear(self, cause: str, role: str, more: str = "") -> InputError:
        """An error that asks for the option which names this role's column."""
        return self.refusal(cause, f"give --{role}-column{more}")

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
        choices = [(role, each) for role, patterns in wanted.names.items() for each in patterns]
        for export in wanted.exports:
            if all(plain(mark) in self.names for mark in export.marks):
                self.table.notes.append(f"recognised as {export.name}")
                choices = [(role, plain(name)) for role, name in export.columns.items()] + choices
                break
        for role, pattern in choices:
            matches = [index for index in self.free if re.fullmatch(pattern, self.names[index])]
            if matches and self.lacks(role):
                if len(matches) > 1 and role in _MUST_BE_CLEAR:
                    both = " or ".join(self.table.label(index) for index in matches[:2])
                    option = role if f"{role}_column" in wanted.options else "value"
                    raise self.unclear(f"the {option} could be {both}", option)
                self[role] = matches[0]


def mostly(cells: pl.Series, pattern: str) -> bool:
    return 2 * cells.str.contains(pattern).sum() > len(cells)


def is_time(cells: pl.Series) -> bool:
    if mostly(cells, NUMBER) and not mostly(cells, r"^\d+\.\d+\.(\d\d|\d{4})$"):
        return mostly(cells, _EPOCH_OR_DAY)
    readable = parse_times(cells).select(pl.coalesce(pl.all())).to_series().count()
    return 2 * readable > len(cells) or mostly(cells, r"\b\d\d?:\d\d\b")


def is_words(cells: pl.Series) -> bool:
    other = f"{NUMBER}|^https?://|{FLAG}"
    return len(cells) > 0 and not mostly(cells, other) and not is_time(cells)
