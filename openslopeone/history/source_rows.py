"""The SQL expressions that read one row of a table of ratings or events, ours or the site's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from openslopeone.ids import IdType
from openslopeone.kinds import PURCHASE, SEPARATORS, strengths
from openslopeone.schema.layout import Layout, RatingsTable
from openslopeone.schema.linked import matches_sql, quote


@dataclass(frozen=True)
class SourceRows:
    layout: Layout
    source: RatingsTable

    @property
    def table(self) -> str:
        return quote(self.source.schema, self.source.table)

    @property
    def user(self) -> str:
        return self._id(self.source.user, self.layout.user_ids)

    @property
    def item(self) -> str:
        return self._id(self.source.item, self.layout.item_ids)

    @property
    def value(self) -> str:
        source, dialect = self.source, self.layout.dialect
        if self.layout.meaning.has_kinds:
            return dialect.four_decimals_sql("COALESCE(weight, 1)" if source.ours else "1")
        if source.native and dialect.enforces_types:
            return quote(source.value)
        return dialect.four_decimals_sql(quote(source.value) or "1")

    @property
    def time(self) -> str:
        """In epoch seconds."""
        source, dialect = self.source, self.layout.dialect
        if source.time:
            return dialect.epoch_sql(quote(source.time), source.time_type)
        if source.ours:
            return f"COALESCE(rated_at, CASE WHEN awaits_time THEN {dialect.now_sql} END)"
        return "NULL + 0e0"

    @property
    def order(self) -> list[str]:
        """What makes one of a user's repeated ratings the later. Without a key, arrival does."""
        source = self.source
        by_key = list(map(quote, source.key)) or [self.layout.dialect.arrival_sql]
        return [quote(source.time), *by_key] if source.time else by_key

    @property
    def written_kind(self) -> str:
        return self.layout.dialect.exact_text_sql(quote(self.source.kind))

    @staticmethod
    def plain_kind_sql(kind: str) -> str:
        """The kind as `plain_kind` spells it."""
        for separator in SEPARATORS:
            kind = f"REPLACE({kind}, '{separator}', '')"
        return f"LOWER({kind})"

    @property
    def strength(self) -> str:
        """Of the event's kind: 1 for a purchase, less for mere interest, and -1 for a return."""
        if not self.source.kind:
            return "1"
        known = strengths(self.layout.kinds)
        others = " ".join(f"WHEN '{kind}' THEN {s}" for kind, s in known.items() if s != 1)
        # Most rows are of the two usual kinds, and looking up any other takes twice as long.
        return (
            f"CASE COALESCE({self.written_kind}, '{PURCHASE}') WHEN '{PURCHASE}' THEN 1 "
            f"WHEN 'view' THEN {known['view']} "
            f"ELSE CASE {self.plain_kind_sql(self.written_kind)} {others} ELSE 1 END END"
        )

    @property
    def is_known_user(self) -> list[str]:
        """The conditions that rule out guests."""
        layout, conditions = self.layout, []
        if self._needs_checks or not self.source.unique:
            conditions.append(layout.dialect.valid_id_sql(quote(self.source.user), layout.user_ids))
        if layout.guest is not None:
            conditions.append(f"{self.user} <> {layout.dialect.literal_sql(layout.guest)}")
        return conditions

    @property
    def is_valid(self) -> list[str]:
        """The conditions on the item and the value. None, where the table's types see to them."""
        source, layout, dialect = self.source, self.layout, self.layout.dialect
        value = quote(source.value) if layout.meaning.has_number else ""
        conditions = []
        if self._needs_checks:
            conditions.append(dialect.valid_id_sql(quote(source.item), layout.item_ids))
            conditions += [dialect.valid_number_sql(value)] if value else []
        return conditions + ([f"{value} > 0"] if value and layout.meaning.is_count else [])

    def usable(self) -> list[str]:
        """What a row must satisfy to count as a user's rating."""
        return self.is_known_user + self.is_valid

    def of_user(self, user: str | None) -> list[str]:
        """The conditions for the user in this SQL expression, or none for everyone."""
        source, layout = self.source, self.layout
        if user is None:
            return []
        if source.native:
            return [f"{self.user} = {user}"]
        column = quote(source.user)
        return [matches_sql(layout.dialect, column, source.user_collation, user, layout.user_ids)]

    @property
    def _needs_checks(self) -> bool:
        return not (self.source.native and self.layout.dialect.enforces_types)

    def _id(self, column: str, id_type: IdType) -> str:
        if id_type == "integer" or self.source.native:
            return quote(column)
        return self.layout.dialect.exact_text_sql(quote(column))


def select_sql(columns: Mapping[str, str], table: str, where: Sequence[str]) -> str:
    listed = ", ".join(name if sql == name else f"{sql} AS {name}" for name, sql in columns.items())
    return f"SELECT {listed} FROM {table}" + (f" WHERE {' AND '.join(where)}" if where else "")


def per_pair_sql(layout: Layout, columns: str, rows: str, *, of_everyone: bool) -> str:
    """A SELECT of user_id, item_id and more `columns`, with one row for each pair in `rows`.

    A server is slow to keep everyone's groups in a table on disk, so it is told to sort instead. It
    will sort only one table, and the LIMIT, which drops nothing, makes a join into one.
    """
    hint = layout.dialect.by_sorting_sql * of_everyone
    rows += f" LIMIT {2**63 - 1}" * bool(hint)
    return (
        f"SELECT {hint}user_id, item_id, {columns}\nFROM ({rows}) given GROUP BY user_id, item_id"
    )
