"""The first phase of a build: the ratings as a matrix, and an account of what was left out."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import polars as pl

from openslopeone.building import planning
from openslopeone.building.builders.interface import PairBuilder
from openslopeone.building.workspace import Workspace
from openslopeone.database.driver import run
from openslopeone.history.pack import count_ratings, unpack
from openslopeone.history.source_rows import Person, SourceRows, sources
from openslopeone.ids import Id
from openslopeone.model.ratings import Ratings
from openslopeone.model.strays import Histogram, accepted_range, scale_in_use
from openslopeone.values import EVERY_RATING, UNIT, Scale

MOST_NAMED = 10  # stray values or unknown kinds in a report
log = logging.getLogger("openslopeone")
Heavy = dict[Id, int]  # the users who were left out for having too many ratings, and how many


@dataclass(frozen=True)
class Survey:
    """The range of ratings to build from, the scale that they are on, and the values outside."""

    accepted: Scale = EVERY_RATING
    scale: Scale | None = None
    strays: int = 0
    stray_values: tuple[float, ...] = ()


def read_matrix(workspace: Workspace, builder: PairBuilder) -> tuple[Ratings, Heavy, Survey]:
    """Stray values are rare, so the ratings are read a second time only if there are any."""
    state = workspace.state
    ratings, heavy = _read(workspace, builder, EVERY_RATING)
    survey = Survey()
    if state.layout.meaning.is_opinion:
        survey = _survey(_histogram(workspace, ratings, heavy), state.scale)
    if survey.strays:
        del ratings
        ratings, heavy = _read(workspace, builder, survey.accepted)
    if heavy:
        limit = state.max_user_ratings
        log.warning("Left out %d users with more than %d ratings each.", len(heavy), limit)
    return ratings, heavy, survey


def _read(workspace: Workspace, builder: PairBuilder, accepted: Scale) -> tuple[Ratings, Heavy]:
    heavy: Heavy = {}

    def counted(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        count = 0
        for frame in frames:
            heavy.update(frame.filter(pl.col("ratings").is_null())["user_id", "times"].iter_rows())
            count += count_ratings(frame)
            # This raises early if they will not fit.
            planning.working_bytes(workspace.store.settings.memory, count * planning.RATING_BYTES)
            yield frame

    with closing(builder.copy_ratings(workspace, accepted)) as frames:
        return unpack(workspace.state.layout, counted(frames)), heavy


def _histogram(workspace: Workspace, ratings: Ratings, heavy: Heavy) -> Histogram:
    """Of every rating. The server counts those of the heavy users, which were not read."""
    units, times = np.unique(ratings.by_user.data, return_counts=True)
    counts = Counter(dict(zip((units / UNIT).tolist(), times.tolist(), strict=True)))
    if heavy:
        layout = workspace.state.layout
        listed, users = layout.dialect.id_list("users", list(heavy))
        [rows] = sources(layout, Person(among=listed))
        theirs = rows.select({"rating": rows.value})
        sql = f"SELECT rating, COUNT(*) FROM ({theirs}) theirs GROUP BY rating"
        counts.update({float(v): n for v, n in run(workspace.connection, sql, users=users)})
    return Histogram(*np.array(sorted(counts.items())).reshape(-1, 2).T)


def _survey(histogram: Histogram, declared: Scale | None) -> Survey:
    accepted = accepted_range(histogram, declared)
    kept = histogram.within(accepted)
    strays = int(histogram.counts.sum() - kept.counts.sum())
    furthest = sorted(np.setdiff1d(histogram.values, kept.values).tolist(), key=abs, reverse=True)
    named = tuple(furthest[:MOST_NAMED])
    return Survey(accepted, scale_in_use(kept, declared), strays, named)


def count_unused(workspace: Workspace, used: int) -> tuple[int, int]:
    """How many rows of the ratings table were repeats, and how many were unusable."""
    layout = workspace.state.layout
    rows, source = SourceRows(layout, layout.source), layout.source
    of_users = [*rows.of_users().where, *rows.is_valid]
    if not of_users:
        return 0, 0
    # A guest's row is of use if it says whose it is, or which basket it was in.
    of_use = (rows.is_valid or ["1 = 1"]) if source.basket or source.visitor else of_users
    counts = (f"COUNT(CASE WHEN {' AND '.join(each)} THEN 1 END)" for each in (of_users, of_use))
    sql = f"SELECT COUNT(*), {', '.join(counts)} FROM {rows.table}"
    total, named, good = run(workspace.connection, sql).one()
    return 0 if source.unique else max(0, named - used), total - good
