"""What a build needs from a builder."""

from collections.abc import Generator
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import polars as pl
import sqlalchemy as sa
from scipy.sparse import csr_array

from openslopeone.building.workspace import Workspace
from openslopeone.model.ratings import Ratings
from openslopeone.model.spread import Spread
from openslopeone.options import Builder
from openslopeone.schema.layout import Layout
from openslopeone.values import Scale


class PairPlan(NamedTuple):
    """The pairs to sum: all, or `only` some, in `blocks` of items that each fit in memory."""

    ratings: Ratings
    only: csr_array | None
    blocks: list[range]


class PairBuilder(Protocol):
    """A build calls these in order. `shadow_token` fixes the names of its shadow tables."""

    name: Builder
    shadow_token: str | None

    def check(self, connection: sa.Connection, layout: Layout) -> None:
        """Raise a BuildError if this builder cannot work on this database."""

    def copy_ratings(self, workspace: Workspace, accepted: Scale) -> Generator[pl.DataFrame]:
        """Give the ratings in this range, packed with times, and make them the copy for `refresh`.

        A second call replaces the copy that the first made.
        """

    def spreading(self) -> AbstractContextManager[Spread]:
        """The way to run the learning's passes over the ratings."""

    def write_pairs(self, workspace: Workspace, plan: PairPlan) -> Generator[int]:
        """Fill the shadows of the pair tables, yielding each block's number of pairs."""
