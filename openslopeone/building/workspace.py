"""Where one build writes: its connections and its shadow tables."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property

import polars as pl
import sqlalchemy as sa

from openslopeone.database import bulk
from openslopeone.history.read_events import read_for_training
from openslopeone.history.summary import weighed
from openslopeone.schema.shadow import Shadows
from openslopeone.schema.state import State
from openslopeone.schema.store import Store


@dataclass(frozen=True)
class Workspace:
    """`connection` holds the build lock."""

    store: Store
    connection: sa.Connection
    state: State
    shadows: Shadows

    @cached_property
    def events(self) -> pl.DataFrame:
        """Every event, read once. Ratings have none."""
        return read_for_training(self.connection, self.state.layout)

    @cached_property
    def weighed_events(self) -> pl.DataFrame:
        return weighed(self.events, self.state.layout.kinds)

    def release_events(self) -> None:
        """Make room for the learning."""
        for name in ("events", "weighed_events"):
            vars(self).pop(name, None)

    def inserts(self, table: sa.TableClause, frame: pl.DataFrame) -> list[str]:
        """The statements that put the frame into a table's shadow."""
        return list(bulk.inserts(self.state.layout.dialect, self.shadows.name(table), frame))

    def writers(self) -> AbstractContextManager[bulk.Send]:
        """Gives a function that sends statements, on other connections where that is safe."""
        count = 0 if self.shadows.has_fixed_names else self.store.settings.connections
        return bulk.writers(self.store.database, self.connection, count)
