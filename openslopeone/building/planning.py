"""A build's first phase: it reads the ratings, and decides whether and how to go on."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import sqlalchemy as sa

from openslopeone import inputs
from openslopeone.building.builders import PairBuilder
from openslopeone.building.rows import Workspace
from openslopeone.database.bulk import KEYS_AT_ONCE
from openslopeone.database.driver import run
from openslopeone.errors import BuildError, ConfigError
from openslopeone.history.read import count_ratings, fetch_packed, unpack
from openslopeone.history.source_rows import Person, SourceRows, sources
from openslopeone.inputs import Id
from openslopeone.model.arrays import Array, blocks
from openslopeone.model.kernel import THREADS, in_threads
from openslopeone.model.learn.holdout import HELD_OUT_SHARE, MOST_ACTIONS
from openslopeone.model.lists import pattern
from openslopeone.model.pairs import most_pairs, pair_sums
from openslopeone.model.ratings import Ratings, on_items, positions
from openslopeone.model.scale import Histogram, accepted_range, scale_in_use
from openslopeone.options import Pairs
from openslopeone.schema import tables
from openslopeone.schema.runs import Sizes
from openslopeone.schema.state import Model, State
from openslopeone.training import TrainingData
from openslopeone.values import EVERY_RATING, UNIT, Scale

MOST_NAMED = 10  # stray values or unknown kinds in a report
log = logging.getLogger("openslopeone")
Heavy = dict[Id, int]  # the users who were left out for having too many ratings, and how many

MB = 2**20
PROCESS_BYTES = 500 * MB  # Python, the libraries, and the compiler at its first run
RATING_BYTES, EVENT_BYTES = 40, 170
NEIGHBOR_BYTES = 24  # for each of an item's first 150 co-rated items, about half of which are kept
HELD_OUT_BYTES = 75_000  # what each part says of one action's candidates, as the mix is chosen
DESCRIBED_BYTES = 1300  # an item's words, and the items most like it
UNSOLD_BYTES = 5500  # the rows that an item borrows, and a copy while they are sorted
ROW_BYTES = 250  # a pair on its way: arrays, frame and statement
COMPARED_USERS, FEWEST_REWRITTEN = 2000, 2000
SMALL_RATINGS, SMALL_CATALOGUE = 3_000_000, 8000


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
            working_bytes(workspace.store.settings.memory, count * RATING_BYTES)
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


def working_bytes(memory: int | None, held: int) -> int:
    """What the `memory` setting leaves for the work in hand, when the data takes `held`."""
    if memory is None:
        return 512 * MB
    needed = PROCESS_BYTES + held + 64 * MB
    if needed > memory:
        raise BuildError(
            f"This build needs at least {needed // MB} MB, and `memory` allows "
            f"{memory // MB} MB. Raise it."
        )
    return min(512 * MB, (memory - PROCESS_BYTES - held) // 2)


def held_bytes(data: TrainingData, bipolar: bool) -> int:
    ratings = data.histories
    lengths = np.diff(ratings.by_user.indptr).astype(np.int64)
    others = int(lengths @ (lengths - 1)) // max(1, int(lengths.sum()))  # beside a typical rating
    neighbors = int(np.minimum(ratings.raters * others, min(150, len(ratings.item_ids))).sum())
    held_out = min(MOST_ACTIONS, int(ratings.by_user.nnz * HELD_OUT_SHARE))
    return (
        held_out * HELD_OUT_BYTES * (ratings.times is not None)
        + int(ratings.by_user.nnz) * (RATING_BYTES + 16 * bipolar)
        + neighbors * NEIGHBOR_BYTES
        + int(data.described.sum()) * DESCRIBED_BYTES
        + int((data.described & ~data.sold).sum()) * UNSOLD_BYTES
    )


def has_room(ratings: Ratings, memory: int | None) -> bool:
    """Whether the steps of learning may run side by side, which takes more memory.

    Only small data gains by it. With more, each step keeps the cores busy alone.
    """
    count, _, items = ratings.sizes
    return memory is None and count <= SMALL_RATINGS and items <= SMALL_CATALOGUE


def block_rows(working: int, connections: int) -> int:
    return max(1000, min(40_000, working // (ROW_BYTES * (THREADS + connections + 3))))


def recent_peak(connection: sa.Connection, model: Model | None, heavy: Iterable[Id]) -> Sizes:
    """The largest recent sizes, less all that may be due to users who now have too many ratings."""
    copy, users = tables.built_ratings.c, list(heavy)
    counted = sa.select(copy.times).where(copy.ratings.is_not(None))
    lengths = [
        times
        for at in range(0, len(users), KEYS_AT_ONCE)
        for times in connection.scalars(
            counted.where(copy.user_id.in_(users[at : at + KEYS_AT_ONCE]))
        )
    ]
    theirs = sum(lengths), len(lengths), sum(lengths)
    return Sizes(
        *(max(0, size - part) for size, part in zip(Sizes.peak(model), theirs, strict=True))
    )


def check_not_vanished(peak: Sizes, now: Sizes) -> None:
    """Keep a build from publishing a model of half-loaded ratings."""
    if not now.ratings and not peak.ratings:
        raise BuildError(
            "There are no ratings to build from. Run `openslopeone import FILE`, record some "
            "events, or check that the linked table has rows."
        )
    if loss := now.loss_since(peak):
        raise BuildError(
            f"{loss}, so it was kept. "
            "If they are meant to be gone, run `openslopeone build --force`."
        )


def check_not_rewritten(connection: sa.Connection, state: State, ratings: Ratings) -> None:
    """Keep a history whose items have changed their ids from being learned. Its quality is as ever.

    Most of some users' ratings must be gone, and most of what now stands at those times be new.
    """
    if not (model := state.serving_model) or model.ratings < FEWEST_REWRITTEN:
        return
    latest = tables.built_ratings.select().order_by(tables.built_ratings.c.user_id.desc())
    old = unpack(state.layout, fetch_packed(connection, state.layout, latest.limit(COMPARED_USERS)))
    places = positions(old.user_ids, ratings.user_ids)
    old, new = old.rows(np.flatnonzero(places >= 0)), ratings.rows(places[places >= 0])
    read_until = connection.scalar(sa.select(tables.scoring.c.newest_at)) or model.refreshed_at
    item_ids = pl.concat([old.item_ids, new.item_ids]).unique().sort()
    before, now, backdated = (
        pattern(on_items(each, item_ids).by_user)
        for each in (old, new, new.where(new.clock() <= read_until))
    )
    gone, unknown = (
        one.nnz - one.multiply(two).nnz for one, two in ((before, now), (backdated, before))
    )
    if gone >= max(FEWEST_REWRITTEN, before.nnz / 2) and unknown > max(gone, backdated.nnz) / 2:
        raise BuildError(
            f"{gone / before.nnz:.0%} of what people chose now has another item's id, so the model "
            "was kept. Check your data. If that is meant, run `openslopeone build --force`."
        )


def check_pairs(state: State) -> None:
    if state.bipolar and state.pairs == "strongest":
        raise ConfigError("Bi-polar sums need pairs=all. Set that, or turn `bipolar` off.")


def choose_pairs(state: State, ratings: Ratings, rows: int) -> tuple[Pairs, Array | None]:
    """The choice, and each item's number of rows unless that depends on what is learned."""
    is_open = (state.pairs is None or state.pairs_automatic) and not state.bipolar
    if is_open and state.layout.meaning.has_kinds:
        return "strongest", np.zeros(0, np.int64)  # events have no differences to sum
    if state.pairs == "strongest":
        return "strongest", None
    counts = np.zeros(len(ratings.item_ids), np.int64)
    ratings = replace(ratings)  # so that its matrix by item is not held during the learning

    def count(block: range) -> int:
        first = pair_sums(ratings, block).first
        counts[block.start : block.stop] = np.diff(
            np.searchsorted(first, np.arange(block.start, block.stop + 1))
        )
        return len(first)

    total = 0
    for found in in_threads(count, blocks(most_pairs(ratings), rows)):
        total += found
        if is_open and total > inputs.MAX_AUTOMATIC_PAIRS:
            if state.pairs:
                raise outgrown()
            return "strongest", None
    return "all", counts


def outgrown() -> BuildError:
    return BuildError(
        f"An earlier build chose pairs=all, and there are now over {inputs.MAX_AUTOMATIC_PAIRS:,} "
        "pairs, so the model was kept. Build with pairs=strongest, which gives the same default "
        "lists, or with pairs=all to keep the classic methods at that size."
    )


def disk_bytes(ratings: Ratings, rows: int) -> int:
    """Measured on InnoDB, and about twice what SQLite takes."""
    ids = ratings.item_ids
    width = 8 if ids.dtype.is_integer() else 1 + ids.str.len_bytes().sum() // max(1, len(ids))
    return int(rows * (34 + 2 * int(width)) * 1.1)
