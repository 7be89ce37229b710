"""What a build decides before it writes: whether to go on, which pairs, and in what portions."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl
import sqlalchemy as sa

from openslopeone import limits
from openslopeone.database.bulk import KEYS_AT_ONCE
from openslopeone.errors import BuildError, ConfigError
from openslopeone.history.pack import fetch_packed, unpack
from openslopeone.ids import Id
from openslopeone.model.arrays import Array
from openslopeone.model.combine import on_items
from openslopeone.model.kernel import THREADS, in_threads
from openslopeone.model.learn.fitting import HELD_OUT_SHARE
from openslopeone.model.learn.holdout import MOST_ACTIONS
from openslopeone.model.pairs import blocks, most_pairs, pair_sums
from openslopeone.model.ratings import Ratings, positions
from openslopeone.model.score.lists import pattern
from openslopeone.options import Pairs
from openslopeone.schema import tables
from openslopeone.schema.sizes import Sizes
from openslopeone.schema.state import Model, State
from openslopeone.training import TrainingData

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
        if is_open and total > limits.MAX_AUTOMATIC_PAIRS:
            if state.pairs:
                raise outgrown()
            return "strongest", None
    return "all", counts


def outgrown() -> BuildError:
    return BuildError(
        f"An earlier build chose pairs=all, and there are now over {limits.MAX_AUTOMATIC_PAIRS:,} "
        "pairs, so the model was kept. Build with pairs=strongest, which gives the same default "
        "lists, or with pairs=all to keep the classic methods at that size."
    )


def disk_bytes(ratings: Ratings, rows: int) -> int:
    """Measured on InnoDB, and about twice what SQLite takes."""
    ids = ratings.item_ids
    width = 8 if ids.dtype.is_integer() else 1 + ids.str.len_bytes().sum() // max(1, len(ids))
    return int(rows * (34 + 2 * int(width)) * 1.1)
