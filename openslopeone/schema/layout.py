"""Where the ratings are and what they mean: all that the text of our SQL depends on.

By a layout's digests, a pasted query or a procedure tells whether it was made for the database that
runs it. Sites keep these in their code. So they are of the settings and not of our SQL, and leave
out any that is empty: a release may reword the SQL or add a setting, and change no digest.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache
from typing import Any, Self

import sqlalchemy as sa

from openslopeone.config import Settings
from openslopeone.database.dialects import Dialect
from openslopeone.inputs import Id, IdType, convert_id, is_integer
from openslopeone.item_fields import LINKED_FIELDS
from openslopeone.named_lists import NamedList, parse_lists
from openslopeone.schema import tables
from openslopeone.values import MEANINGS, KindWeights, Meaning, Values


@dataclass(frozen=True)
class RatingsTable:
    """The table or view that ratings are read from, and the names of its columns.

    Unless its rows are `unique` for a user and an item, the later by `time` and then `key` wins.
    A `native` table is as `migrate` creates it, so its rows need no checking or converting.
    """

    table: str = tables.ratings.name
    schema: str | None = None
    user: str = "user_id"
    item: str = "item_id"
    value: str | None = "rating"
    time: str | None = "rated_at"
    key: tuple[str, ...] = ()
    unique: bool = True
    native: bool = True
    user_collation: str | None = None
    time_type: str | None = None  # None if it holds epoch seconds
    kind: str | None = None
    quantity: str | None = None
    basket: str | None = None
    visitor: str | None = None
    visitor_collation: str | None = None
    amount: str | None = None

    @property
    def name(self) -> str:
        return f"{self.schema}.{self.table}" if self.schema else self.table

    @property
    def column_settings(self) -> dict[str, str | None]:
        roles = ("user", "item", "value", "time", "kind", "quantity", "basket", "visitor", "amount")
        return {f"{role}_column": getattr(self, role) for role in roles}

    @property
    def ours(self) -> bool:
        return self.table == tables.ratings.name and self.schema is None

    @property
    def stores_times(self) -> bool:
        """Whether our own writes can give a row its time. An adopted table may have no column."""
        return self.ours and self.time == tables.ratings.c.rated_at.name


@dataclass(frozen=True)
class ProductsTable:
    """The site's own table or view of items. `columns` pairs each linked field's role with one."""

    table: str
    schema: str | None
    id: str
    id_type: IdType
    id_collation: str | None
    columns: tuple[tuple[str, str], ...] = ()
    added_type: str | None = None

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        roles = (field.role for field in LINKED_FIELDS)
        columns = tuple((role, stored[role]) for role in roles if stored.get(role))
        known = {each.name: stored.get(each.name) for each in fields(cls)}
        return cls(**known | {"columns": columns})  # type: ignore[arg-type]

    def column(self, role: str) -> str | None:
        """The column that holds a field, or None if the field comes from our own table."""
        return dict(self.columns).get(role)

    @property
    def column_settings(self) -> dict[str, str | None]:
        linked = {f"{field.role}_column": self.column(field.role) for field in LINKED_FIELDS}
        return {"id_column": self.id} | linked

    @property
    def name(self) -> str:
        return f"{self.schema}.{self.table}" if self.schema else self.table


@dataclass(frozen=True)
class Tracking:
    """The settings under [tracking], in seconds. Each new `control` share is a new `comparison`."""

    control: float = 0.0
    window: float = 7 * 86400.0
    keep: float = 90 * 86400.0
    comparison: int = 0

    @property
    def threshold(self) -> int:
        """A person whose 32-bit hash is below this is in the control group."""
        return round(self.control * 2**32)

    def updated(self, settings: Settings) -> Self:
        control = self.control if settings.control is None else settings.control
        return type(self)(
            control,
            settings.window.total_seconds() if settings.window else self.window,
            settings.keep.total_seconds() if settings.keep else self.keep,
            self.comparison + (control != self.control),
        )


@dataclass(frozen=True)
class Layout:
    """Recorded in the database as JSON, all but the dialect and `has_variants`.

    That says whether the SQL must allow for variants, which takes it longer.
    """

    dialect: Dialect
    user_ids: IdType = "integer"
    item_ids: IdType = "integer"
    values: Values = "ratings"
    source: RatingsTable = field(default_factory=RatingsTable)
    products: ProductsTable | None = None
    kinds: KindWeights = ()
    guest_id: str | None = None  # the user id that means nobody
    upgrading: bool = False  # a migration has run, and `migrate` has yet to finish its work
    lists: tuple[NamedList, ...] = ()
    tracking: Tracking = Tracking()
    has_variants: bool = False

    @classmethod
    @cache
    def from_json(cls, dialect: Dialect, text: str) -> Self:
        stored = json.loads(text)
        source = RatingsTable(**stored["source"] | {"key": tuple(stored["source"]["key"])})
        products = ProductsTable.from_json(stored["products"]) if stored.get("products") else None
        kinds = tuple(map(tuple, stored.get("kinds", ())))
        parts: dict[str, Any] = {"source": source, "products": products, "kinds": kinds}
        parts["tracking"] = Tracking(**stored.get("tracking", {}))
        return cls(dialect, **stored | parts | {"lists": parse_lists(stored.get("lists", {}))})

    @classmethod
    @cache
    def with_variants(cls, dialect: Dialect, text: str) -> Self:
        return replace(cls.from_json(dialect, text), has_variants=True)

    def to_json(self) -> str:
        stored = asdict(self) | {"lists": {each.name: dict(each.settings) for each in self.lists}}
        del stored["dialect"], stored["has_variants"]
        if products := stored["products"]:
            products |= dict(products.pop("columns"))
        return json.dumps(stored)

    @property
    def meaning(self) -> Meaning:
        return MEANINGS[self.values]

    @property
    def guest(self) -> Id | None:
        """`guest_id` in this database's type, or None if no stored id can equal it."""
        fits = self.guest_id and (self.user_ids == "text" or is_integer(self.guest_id))
        return self.user(self.guest_id) if fits else None

    def linked(self, role: str) -> str | None:
        """The column of the linked products that holds this field of an item, if one does."""
        return self.products.column(role) if self.products else None

    def user(self, given: object) -> Id:
        """A caller's user id, checked and in this database's type."""
        return convert_id(given, self.user_ids, "user")

    def item(self, given: object) -> Id:
        """A caller's item id, checked and in this database's type."""
        return convert_id(given, self.item_ids, "item")

    def id_types(self, table: sa.Table) -> dict[str, IdType]:
        """The type that each id column of one of our tables should have."""
        return {
            column.name: self.user_ids if column.type.role == "user" else self.item_ids
            for column in table.columns
            if isinstance(column.type, tables.IdColumn)
        }

    def concrete(self, table: sa.Table, name: str, metadata: sa.MetaData) -> sa.Table:
        """A copy of one of our tables, with this database's id types and options."""
        copy = table.to_metadata(metadata, name=name)
        for column, id_type in self.id_types(table).items():
            copy.c[column].type = self.dialect.id_column_type(id_type)
        copy.dialect_kwargs.update(self.dialect.table_options(large_rows=table.info["large_rows"]))
        return copy


@cache
def layout_digests(layout: Layout) -> dict[str, str]:
    """A short digest of each part of the layout that a query's text can depend on.

    The names below are part of each digest, and so must never change.
    """
    source, products = layout.source, layout.products
    id_types = {"user_ids": layout.user_ids, "item_ids": layout.item_ids}
    history: dict[str, Any] = {
        "table": source.table,
        "schema": source.schema,
        "user": source.user,
        "item": source.item,
        "value": source.value,
        "time": None if source.stores_times else source.time,
        "untimed": source.ours and not source.time,
        "key": source.key,
        "unique": source.unique,
        "native": source.native,
        "user_collation": source.user_collation,
        "time_type": source.time_type,
        "kind": source.kind,
        "quantity": source.quantity,
        "basket": source.basket,
        "visitor": source.visitor,
        "visitor_collation": source.visitor_collation,
        "values": layout.values,
        "guest": layout.guest_id,
    }
    is_log = not layout.meaning.is_opinion
    if is_log:
        history["kinds"] = sorted(layout.kinds)
    if is_log or layout.guest_id or source != RatingsTable() or not layout.dialect.enforces_types:
        history |= id_types  # such rows are checked or converted as they are read
    catalogue = products and {
        "table": products.table,
        "schema": products.schema,
        "id": products.id,
        "id_type": products.id_type,
        "id_collation": products.id_collation,
        **dict(products.columns),  # by the roles that the settings name
        **dict.fromkeys(("image", "price", "brand", "added", "parent")),  # no such query reads them
        "item_ids": layout.item_ids,
    }
    parts = {"history": history, "catalogue": catalogue or {}, "id types": id_types}
    # The named lists may read any field. No pasted query holds this digest.
    parts["lists"] = {"layout": layout.to_json()}
    return {name: _digest(settings) for name, settings in parts.items()}


def _digest(settings: dict[str, Any]) -> str:
    text = json.dumps({name: value for name, value in settings.items() if value}, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]
