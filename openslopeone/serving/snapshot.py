"""Reads that are known to belong to one build, one refresh and one set of settings and boosts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import sqlalchemy as sa

from openslopeone.catalogue.item_sql import IS_BOOSTED
from openslopeone.database.driver import run
from openslopeone.model.constants import RepeatScoring, Scoring
from openslopeone.queries.scores import with_sql
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.packs import columns_of, key_sql
from openslopeone.schema.state import PAIRS_STAMP, State, read_constants
from openslopeone.schema.store import Store

MOST_ITEMS = 200_000  # about 40 MB. With more, too few of a list's rows would be at hand.


class Outdated(Exception):
    """Something has changed since the snapshot was taken."""


class CacheMiss(Exception):
    """The cache cannot answer this question, and SQL must. It names the reason."""


class Pack(NamedTuple):
    """SQL for the fields of each row, and for all that follows FROM."""

    fields: tuple[str, ...]
    source: str


class Read(NamedTuple):
    """One statement that gives some packs. If it is `stamped`, it gives the stamp too.

    The packs may read the SELECT `rows` as `oso_rows`.
    """

    packs: tuple[Pack, ...]
    stamped: bool = True
    rows: str | None = None


@dataclass(frozen=True)
class Snapshot:
    """`stamp` is a text that changes whenever any of the other fields or a cached row would.

    `pairs_stamp` changes only with the pairs, which most refreshes leave alone.
    """

    stamp: str
    pairs_stamp: tuple[Any, ...]
    state: State
    scoring: Scoring
    repeat_scoring: RepeatScoring
    has_baskets: bool
    has_catalogue: bool
    has_rules: bool

    @classmethod
    def read(cls, connection: sa.Connection, store: Store) -> Self:
        stamp, _ = _fetch(connection, store.state(connection).layout, Read(()), {})
        state = store.state(connection)
        if not (state.serving_model and state.serving_model.has_neighbors):
            raise Outdated
        snapshot = cls(
            stamp,
            (state.layout, *connection.execute(PAIRS_STAMP).one()),
            state,
            read_constants(connection, Scoring),
            read_constants(connection, RepeatScoring),
            tables.has_rows(connection, tables.together),
            bool(state.layout.products) or tables.has_rows(connection, tables.items),
            tables.has_rows(connection, tables.pair_rules),
        )
        snapshot.fetch(connection, Read(()), {})
        return snapshot

    def fetch(
        self, connection: sa.Connection, read: Read, parameters: Mapping[str, Any]
    ) -> list[list[list[str]]]:
        """The columns of each pack, or Outdated if they belong to another stamp."""
        stamp, texts = _fetch(connection, self.state.layout, read, parameters)
        if read.stamped and stamp != self.stamp:
            raise Outdated
        return [columns_of(text, len(p.fields)) for text, p in zip(texts, read.packs, strict=True)]


def _fetch(
    connection: sa.Connection, layout: Layout, read: Read, parameters: Mapping[str, Any]
) -> tuple[str, list[str]]:
    found = run(connection, _read_sql(layout, read), **parameters).scalar()
    if found is None:
        raise Outdated
    stamp, longest, *texts = (found.decode() if isinstance(found, bytes) else found).split(";")
    if max(map(len, texts), default=0) >= int(longest):  # the server may have cut it short
        raise CacheMiss("long answer")
    return stamp, texts


@lru_cache(maxsize=1000)
def _read_sql(layout: Layout, read: Read) -> str:
    """All in one value, since each column of a result costs the driver time."""
    dialect = layout.dialect
    packs = (f"(SELECT {dialect.pack_sql(fields)} FROM {source})" for fields, source in read.packs)
    numbers = "m.built_at", "m.refreshed_at", "s.exclude_top", "s.scale_low", "s.scale_high"
    boosts = dialect.checksum_sql([key_sql(layout.item_ids, "item_id"), "boost"])
    catalogue = f"COALESCE((SELECT {boosts} FROM {tables.items} WHERE {IS_BOOSTED}), '')"
    stamp = [
        *map(dialect.number_text_sql, numbers),
        catalogue,
        *(f"EXISTS (SELECT 1 FROM {table})" for table in (tables.items, tables.pair_rules)),
    ]
    stamp = [*stamp, "s.layout_digests", "v.version_num"] * read.stamped
    pieces = [piece for part in stamp for piece in (part, "' '")]
    pieces += ["';'", dialect.pack_limit_sql]
    pieces += [piece for pack in packs for piece in ("';'", f"COALESCE({pack}, '')")]
    query = f"SELECT {dialect.long_packs_sql}{dialect.concat_sql(*pieces)} AS packs"
    if read.stamped:
        query += f" FROM {tables.settings} s, {tables.model} m, {tables.version} v"
        query += " WHERE s.id = 1 AND m.id = 1"
    return with_sql(query, oso_rows=read.rows)
