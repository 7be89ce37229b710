"""Where one build writes: its connections and its shadow tables."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl
import sqlalchemy as sa

from openslopeone.database import bulk
from openslopeone.history.read_events import read_for_training
from openslopeone.history.summary import unknown_kinds, weighed
from openslopeone.schema.shadow import Shadows
from openslopeone.schema.state import State
from openslopeone.schema.store import Store


@dataclass(frozen=True)
class Workspace:
    """`connection` holds the build lock. `unknown_kinds` is filled in as the events are read."""

    store: Store
    connection: sa.Connection
    state: State
    shadows: Shadows
    unknown_kinds: list[str] = field(default_factory=list)

    @cached_property
    def events(self) -> pl.DataFrame:
        """Every event that counts, read once and weighed. Ratings have none."""
        layout = self.state.layout
        events = read_for_training(self.connection, layout)
        self.unknown_kinds.extend(unknown_kinds(events, layout.kinds))
        return weighed(events, layout.kinds)

    def release_events(self) -> None:
        """Make room for the learning."""
        del vars(self)["events"]

    def inserts(self, table: sa.TableClause, frame: pl.DataFrame) -> list[str]:
        """The statements that put the frame into a table's shadow."""
        return list(bulk.inserts(self.state.layout.dialect, self.shadows.name(table), frame))

    def writers(self) -> AbstractContextManager[bulk.Send]:
        """Gives a function that sends statements, on other connections where that is safe."""
        count = 0 if self.shadows.has_fixed_names else self.store.settings.connections
        return bulk.writers(self.store.database, self.connection, count)
