"""The rows of one model that a process has read so far, as arrays of a bounded size."""

import os
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import sqlalchemy as sa

from openslopeone.catalogue.item_sql import boost_sql, join_ours_sql
from openslopeone.inputs import Id
from openslopeone.model.arrays import Array
from openslopeone.model.scorer import boosted
from openslopeone.queries.questions import as_json
from openslopeone.queries.scores import hot_sql
from openslopeone.queries.statements import items_in_sql
from openslopeone.schema import tables
from openslopeone.schema.packs import id_of, key_sql, millionths_sql
from openslopeone.serving.snapshot import MOST_ITEMS, CacheMiss, Outdated, Pack, Read, Snapshot

MOST_ROWS = 2_500_000  # about 60 MB
# How many items one statement reads, so that its pack stays under every server's limit.
ROWS_AT_ONCE, DETAILS_AT_ONCE = 50, 2000
ENTRY_ROWS = 20  # what an item's entry itself costs
FALLBACK_ITEMS = 1000

# The rows of `details`. An item that the model cannot list is read with a negative trend.
TREND, PRIOR, BOOST, AGAIN_FACTOR, AGAIN_INTERVAL, FIRST_AT = range(6)
DETAILS = {
    "trend": -1,
    "prior": 0,
    "boost": 1,
    "again_factor": 1,
    "again_interval": 0,
    "first_at": -(10**18),
}


class CachedRows:
    """Items are named by the keys of a pack, and numbered as they are first met.

    `ids`, `details` and `listable` have an entry for each number. Readers take no lock, so nothing
    is published before it is complete.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.layout = snapshot, snapshot.state.layout
        self.numbers: dict[str, int] = {}
        self.ids: list[Id] = []
        self.details = np.empty((len(DETAILS), MOST_ITEMS))  # only the used part takes memory
        self.listable = np.zeros(MOST_ITEMS, bool)
        self._rows: dict[sa.Table, dict[str, Array]] = {tables.neighbors: {}, tables.together: {}}
        self._row_count = 0
        self._fallback: Array | None = None
        self._hot: Array | None = None
        self._writing, self._process = threading.Lock(), os.getpid()

    def rows(self, connection: sa.Connection, table: sa.Table, keys: Sequence[str]) -> list[Array]:
        """Each item's pairs in a table, read first if they are not cached.

        A pair is a column: the other item's number, and then its other cells in whole millionths.
        """
        cached = self._rows[table]
        found = {key: rows for key in keys if (rows := cached.get(key)) is not None}
        if len(found) < len(keys):
            found |= self._read_rows(connection, table, [key for key in keys if key not in found])
        return [found[key] for key in keys]

    def numbered(self, connection: sa.Connection, keys: Sequence[str]) -> list[int]:
        """The items' numbers, after reading the details of those that are new."""
        for read, details in self._details(connection, {k for k in keys if k not in self.numbers}):
            self._add_items(read, details)
        return [self.numbers[key] for key in keys]

    def take_pairs(self, connection: sa.Connection, earlier: "CachedRows") -> None:
        """Start with the pairs of an earlier cache, if they still hold. Details are read anew."""
        is_same = earlier.snapshot.pairs_stamp == self.snapshot.pairs_stamp
        if not is_same or len(earlier.ids) > MOST_ITEMS // 2:
            return
        with earlier._locked():
            self.numbers, self.ids = dict(earlier.numbers), list(earlier.ids)
            self._rows = {table: dict(rows) for table, rows in earlier._rows.items()}
            self._row_count = earlier._row_count
        for keys, details in self._details(connection, self.numbers):
            self._describe([self.numbers[key] for key in keys], details)

    def _details(
        self, connection: sa.Connection, keys: Collection[str]
    ) -> Iterator[tuple[list[str], Array]]:
        if not keys:
            return
        details = {name: f"COALESCE({name}, {usual})" for name, usual in DETAILS.items()}
        details["boost"] = boost_sql(self.layout, "given.item_id")
        fields = key_sql(self.layout.item_ids, "given.item_id"), *details.values()
        pack = Pack(fields, f"LEFT JOIN {tables.trends} USING (item_id) {self._ours('given')}")
        for read, *columns in self._fetch(connection, pack, list(keys), DETAILS_AT_ONCE):
            yield read, np.array(columns, float)

    def _describe(self, numbers: Sequence[int], details: Array) -> None:
        self.details[:, numbers], self.listable[numbers] = details, details[TREND] >= 0
        self.details[TREND, numbers] = details[TREND].clip(min=0)

    def fallback(self, connection: sa.Connection) -> Array:
        """The first FALLBACK_ITEMS items by boost times trend."""
        if self._fallback is None:
            boost = boost_sql(self.layout, "t.item_id")
            best = (
                f"(SELECT t.item_id FROM {tables.trends} t {self._ours('t')} "
                f"ORDER BY ROUND({boost} * trend, 10) DESC, 1 LIMIT {FALLBACK_ITEMS}) best"
            )
            pack = Pack((key_sql(self.layout.item_ids, "item_id"),), best)
            [[keys]] = self.snapshot.fetch(connection, Read((pack,)), {})
            self._fallback = self.by_trend(self.numbered(connection, keys))
        return self._fallback

    def hot(self, connection: sa.Connection) -> Array:
        """A mask of the items that compete in every personal list."""
        if self._hot is None:
            rows = f"({hot_sql()}) hottest"
            pack = Pack((key_sql(self.layout.item_ids, "item_id"),), rows)
            [[keys]] = self.snapshot.fetch(connection, Read((pack,)), {})
            self._hot = np.isin(np.arange(MOST_ITEMS), self.numbered(connection, keys))
        return self._hot

    def by_trend(self, numbers: list[int]) -> Array:
        """The items in the order of the fallback."""
        scores = boosted(*self.details[[[TREND], [BOOST]], np.array(numbers, np.intp)]).tolist()
        keyed = sorted((-score, self.ids[n], n) for score, n in zip(scores, numbers, strict=True))
        return np.array([number for *_, number in keyed], np.intp)

    def _ours(self, table: str) -> str:
        return join_ours_sql(self.layout, f"{table}.item_id")

    def _add_items(self, keys: list[str], details: Array) -> None:
        with self._locked():
            new = [place for place, key in enumerate(keys) if key not in self.numbers]
            if len(self.ids) + len(new) > MOST_ITEMS:
                raise Outdated  # start afresh, with the items that are asked for now
            first = len(self.ids)
            self._describe(range(first, first + len(new)), details[:, new])
            self.ids += [id_of(self.layout.item_ids, keys[place]) for place in new]
            self.numbers.update({keys[place]: first + at for at, place in enumerate(new)})

    def _read_rows(
        self, connection: sa.Connection, table: sa.Table, keys: list[str]
    ) -> dict[str, Array]:
        fields = tuple(
            key_sql(self.layout.item_ids, c.name)
            if c.type is tables.ITEM
            else millionths_sql(c.name)
            for c in table.columns
        )
        pack = Pack(fields, f"{self.layout.dialect.ordered_join_sql} {table} ON item_id1 = item_id")
        read = dict.fromkeys(keys, np.empty((len(fields) - 1, 0), np.int32))
        for firsts, seconds, *weights in self._fetch(connection, pack, keys, ROWS_AT_ONCE):
            pairs = np.array([self.numbered(connection, seconds), *weights], float)
            if np.abs(pairs).max(initial=0) >= 2**31:
                raise CacheMiss("large weight")
            owners = np.array(firsts)
            read |= {key: pairs[:, owners == key].astype(np.int32, "C") for key in set(firsts)}
        with self._locked():
            for key, rows in read.items():
                if self._rows[table].setdefault(key, rows) is rows:
                    self._row_count += ENTRY_ROWS + rows.shape[1]
            while self._row_count > MOST_ROWS:  # the oldest go, from the table that has the most
                fullest = max(self._rows.values(), key=len)
                self._row_count -= ENTRY_ROWS + fullest.pop(next(iter(fullest))).shape[1]
        return read

    def _fetch(
        self, connection: sa.Connection, joined: Pack, keys: list[str], at_once: int
    ) -> Iterator[list[list[str]]]:
        """The columns of a pack whose source is joined to the given items, for a few at a time."""
        source = f"({items_in_sql(self.layout, ':items')}) given {joined.source}"
        read = Read((Pack(joined.fields, source),))
        for start in range(0, len(keys), at_once):
            items = [id_of(self.layout.item_ids, key) for key in keys[start : start + at_once]]
            yield self.snapshot.fetch(connection, read, {"items": as_json(items)})[0]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """A child process can inherit the lock from a thread that it lacks, and starts afresh."""
        if not self._writing.acquire(timeout=0.1):
            raise CacheMiss("busy") if self._process == os.getpid() else Outdated
        try:
            yield
        finally:
            self._writing.release()
