"""The sources of a history, and the SQL expressions that read one row of each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from openslopeone.database.dialects.base import DATES, TEXTS
from openslopeone.inputs import IdType, as_datetime
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout, RatingsTable
from openslopeone.schema.linked import matches_sql, quote
from openslopeone.values import SEPARATORS

# MariaDB caches a subquery's answers by the outer column's collation, so the visitor `A` would get
# the user of `a`. It caches none that calls RAND. Only MariaDB reads this comment, and MySQL must
# not: there, the call makes a long history's list lose the items that were merely viewed.
UNCACHED = " /*M! AND RAND() < 2 */"
OUR_LOG = RatingsTable(
    table=tables.events.name,
    value=None,
    time="happened_at",
    visitor="visitor",
    kind="kind",
    quantity="quantity",
    basket="basket",
    amount="amount",
    unique=False,
)


class Person(NamedTuple):
    """Whose history to read: with nothing set, everyone's. Each string is SQL.

    Attributes:
        user: A user's id.
        visitor: A visitor's id. With a user too, the two histories are one.
        given: Instead of a stored history, a JSON array of [item, number, time, kind].
        among: Instead of one person, a list of users.
    """

    user: str | None = None
    visitor: str | None = None
    given: str | None = None
    among: str | None = None

    @property
    def is_one(self) -> bool:
        return bool(self.user or self.visitor or self.given)


EVERYONE = Person()


@dataclass(frozen=True)
class SourceRows:
    """Some rows of one source, which the SQL calls `origin`.

    Attributes:
        where: The conditions that choose the rows.
        joined_to: What is read first and leads to the rows, as SQL that ends with a join.
        index: The index of our log that finds the rows.
        given: The JSON array that stands in for a table.
    """

    layout: Layout
    source: RatingsTable
    where: tuple[str, ...] = ()
    joined_to: str = ""
    index: str | None = None
    given: str | None = None

    @property
    def table(self) -> str:
        """All that follows FROM."""
        dialect = self.layout.dialect
        if self.given:
            item_type = dialect.id_type_sql(self.layout.item_ids)
            columns = {"item_id": item_type, "rating": "DECIMAL(14,4)", "rated_at": "DOUBLE"}
            columns["kind"] = dialect.id_type_sql("text")
            return f"({dialect.json_rows_sql(self.given, columns)}) origin"
        hint = dialect.index_hint_sql.format(self.index) if self.index else ""
        return f"{self.joined_to}{quote(self.source.schema, self.source.table)} origin{hint}"

    @property
    def user(self) -> str:
        return self._id(self.source.user, self.layout.user_ids)

    @property
    def owner(self) -> str:
        """The user, or NULL for a guest. `sign_in` rewrites our log, but not a site's table."""
        named = f"CASE WHEN {self.is_of_a_user} THEN {self.user} END"
        if self.source.native or not self.source.visitor:
            return named
        is_loose = self.source.visitor_collation not in (None, self.layout.dialect.exact_collation)
        return (
            f"COALESCE({named}, (SELECT user_id FROM {tables.sign_ins} next_sign_in\n"
            f"  WHERE next_sign_in.visitor = {self.visitor}{UNCACHED * is_loose}\n"
            f"  AND (signed_in_at < {self.time}) IS NOT TRUE ORDER BY signed_in_at LIMIT 1))"
        )

    @property
    def visitor(self) -> str:
        return self._text(self.source.visitor)

    @property
    def item(self) -> str:
        return self._id(self.source.item, self.layout.item_ids)

    @property
    def value(self) -> str:
        """A rating, a count of plays, or an event's quantity."""
        source, dialect = self.source, self.layout.dialect
        name = (self.layout.meaning.has_number and source.value) or source.quantity
        if not name:
            return "1"
        column = _column(name) if name == source.value else f"COALESCE({_column(name)}, 1)"
        is_exact = source.native and dialect.enforces_types
        return column if is_exact else dialect.four_decimals_sql(column)

    @property
    def time(self) -> str:
        """In epoch seconds."""
        source = self.source
        if not source.time:
            return "NULL + 0e0"
        return self.layout.dialect.epoch_sql(_column(source.time), source.time_type)

    @property
    def kind(self) -> str:
        return self._text(self.source.kind)

    @property
    def plain_kind(self) -> str:
        """The kind as `values.plain_kind` spells it."""
        if not self.source.kind:
            return "''"
        kind = f"COALESCE({self.kind}, '')"
        for separator in SEPARATORS:
            kind = f"REPLACE({kind}, '{separator}', '')"
        return self.layout.dialect.lower_sql(kind, [name for name, _ in self.layout.kinds])

    @property
    def basket(self) -> str:
        return self._text(self.source.basket)

    @property
    def amount(self) -> str:
        return _column(self.source.amount) if self.source.amount else "NULL"

    @property
    def order(self) -> list[str]:
        """What makes one of a user's repeated ratings the later. Without a key, arrival does."""
        source = self.source
        by_key = list(map(_column, source.key)) or [self.layout.dialect.arrival_sql]
        return [_column(source.time), *by_key] if source.time else by_key

    @property
    def is_of_a_user(self) -> str:
        """Whether the row names a user, and so is not a guest's."""
        layout = self.layout
        condition = layout.dialect.valid_id_sql(_column(self.source.user), layout.user_ids)
        if layout.guest is None:
            return condition
        return f"{condition} AND {self.user} <> {layout.dialect.literal_sql(layout.guest)}"

    @property
    def is_valid(self) -> list[str]:
        """The conditions on a usable row. None, where the table's types see to them."""
        source, layout, dialect = self.source, self.layout, self.layout.dialect
        if self.given or (source.native and dialect.enforces_types):
            return []
        conditions = [dialect.valid_id_sql(_column(source.item), layout.item_ids)]
        if source.value and layout.meaning.has_number:
            conditions.append(dialect.valid_number_sql(_column(source.value)))
        if layout.user_ids == "integer" and dialect.enforces_types:  # an unsigned one may not fit
            conditions.append(f"({_column(source.user)} > {2**63 - 1}) IS NOT TRUE")
        return conditions

    @property
    def is_in_time_order(self) -> bool:
        """Whether these are single events with times, of which a list reads only the latest."""
        is_total = self.source.ours or (self.given and self.layout.meaning.is_count)
        return bool(self.source.time) and not self.source.unique and not is_total

    def narrowed(self, *conditions: str) -> "SourceRows":
        return replace(self, where=(*self.where, *conditions))

    def of(self, person: Person) -> Iterator["SourceRows"]:
        """The person's rows, in parts that an index can each find."""
        source, layout, dialect = self.source, self.layout, self.layout.dialect
        if person.among:
            yield self.of_users().narrowed(f"{self._indexed_owner} IN {person.among}")
        elif not person.is_one:
            yield self
        if person.user:
            theirs = self._matches(source.user, source.user_collation, person.user, layout.user_ids)
            rows = replace(self, index=tables.EVENTS_BY_USER) if source is OUR_LOG else self
            yield rows.narrowed(theirs, *[self.is_of_a_user] * (layout.guest is not None))
        if person.user and source.visitor and not source.native:
            signed = f"SELECT DISTINCT visitor FROM {tables.sign_ins} WHERE user_id = {person.user}"
            rows = replace(self, joined_to=f"({signed}) signed_in {dialect.ordered_join_sql} ")
            has_no_user = f"({self.is_of_a_user}) IS NOT TRUE"
            theirs = self._is_visitor("signed_in.visitor")
            yield rows.narrowed(theirs, has_no_user, f"{self.owner} = {person.user}")
        if person.visitor and source.visitor:
            rows = replace(self, index=tables.EVENTS_BY_VISITOR) if source is OUR_LOG else self
            yield rows.narrowed(self._is_visitor(person.visitor), f"{self.owner} IS NULL")

    def of_named_users(self, users: str) -> "SourceRows":
        """The rows that name one of a list of users, as the table's own index compares ids."""
        return self.narrowed(f"{_column(self.source.user)} IN {users}")

    def after(self, seconds: float) -> "SourceRows":
        """The later rows. The first test is on the bare column, so that an index can serve it."""
        column, kind = _column(self.source.time), self.source.time_type
        day = f"{column} >= '{as_datetime(seconds - 86400):%F}'"  # in any time zone
        units = (
            f"{column} BETWEEN {int(seconds) * 1000**n} AND {10**11 * 1000**n}" for n in range(4)
        )
        is_dated = kind in DATES + TEXTS and self.layout.dialect.enforces_types
        tests = [day] if is_dated else [*units, *[day] * (not self.layout.dialect.enforces_types)]
        return self.narrowed(f"({' OR '.join(tests)})", f"{self.time} > {seconds}")

    def of_users(self) -> "SourceRows":
        """Those of the rows that are not guests'."""
        if self.source.visitor and not self.source.native:
            return self.narrowed(f"{self.owner} IS NOT NULL")
        is_sure = self.source.unique and not self.is_valid and self.layout.guest is None
        return self if is_sure else self.narrowed(self.is_of_a_user)

    def select(self, columns: Mapping[str, str], join: str = "") -> str:
        """A SELECT of the usable rows."""
        return select_sql(columns, self.table + join, [*self.where, *self.is_valid])

    @property
    def _indexed_owner(self) -> str:
        return self.owner if self.source.visitor and not self.source.native else self.user

    def _is_visitor(self, visitor: str) -> str:
        return self._matches(self.source.visitor, self.source.visitor_collation, visitor, "text")

    def _matches(self, name: str | None, collation: str | None, ours: str, kind: IdType) -> str:
        if self.source.native:
            return f"{_column(name)} = {ours}"
        return matches_sql(self.layout.dialect, _column(name), collation, ours, kind)

    def _text(self, name: str | None) -> str:
        return self._id(name, "text") if name else "NULL"

    def _id(self, name: str, id_type: IdType) -> str:
        if id_type == "integer" or self.source.native:
            return _column(name)
        return self.layout.dialect.exact_text_sql(_column(name))


def sources(layout: Layout, person: Person = EVERYONE) -> list[SourceRows]:
    """The person's rows in the ratings table, ours or the site's, and for events in our log too."""
    if person.given:
        passed = RatingsTable("", value=None, kind="kind", quantity="rating", unique=False)
        return [SourceRows(layout, passed, given=person.given)]
    stored = [layout.source] if layout.meaning.is_opinion else [OUR_LOG, layout.source]
    return [rows for source in stored for rows in SourceRows(layout, source).of(person)]


def select_sql(columns: Mapping[str, str], table: str, where: Sequence[str]) -> str:
    listed = ", ".join(f"{sql} AS {name}" for name, sql in columns.items())
    return f"SELECT {listed}\nFROM {table}" + (f"\nWHERE {' AND '.join(where)}" if where else "")


def _column(name: str | None) -> str:
    return f"origin.{quote(name)}"
