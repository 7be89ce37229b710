"""The questions that each kind of list is asked, with our ranker and the plain ones.

The first ranker of a task is ours. Every matrix has the model's items as its first columns.
"""

from collections.abc import Callable, Iterable
from functools import cache, partial

import numpy as np
import polars as pl
from scipy.sparse import csr_array, vstack

from openslopeone.evaluation.replay import MOST_CHOSEN, Build, Ranker, Replay, SiteState, Task
from openslopeone.evaluation.splits import MOST_ACTIONS, sampled, with_sampling_keys
from openslopeone.model import lists
from openslopeone.model.arrays import Array, blocks
from openslopeone.model.learn.purchases import LARGEST_BASKET, split_baskets
from openslopeone.model.lists import Batch, filled_lists, one_each, pattern
from openslopeone.model.pairs import most_pairs
from openslopeone.model.ratings import Ratings, is_first, last_times, log_of, merged
from openslopeone.model.scorer import repeat_terms
from openslopeone.model.selection import largest_per_row

OURS, COSINE = "neighbors", "cosine item-kNN"
PAIRS_AT_ONCE, CART_DEPTH = 2**21, 200
VISIT_SECONDS, FEWEST_IN_VISITS = 3600, 50


def home_task(asked: Task, users: Ratings, seen: csr_array, k: int) -> Task:
    """`users` has the history before each of the `asked` questions."""

    def ours(now: SiteState, rows: Array) -> Iterable[Batch]:
        return lists.neighbor_lists(
            users.rows(rows), now.lists, limit=k, allowed=now.allowed, seen=seen[rows]
        )

    def viewed(now: SiteState, rows: Array) -> Iterable[Batch]:
        theirs = users.rows(rows)
        scores = _with_values(theirs, theirs.counts)[:, : len(now.allowed)]
        return [filled_lists(seen[rows], now.plain["most chosen in 2 days"], k, scores)]

    rankers = {OURS: ours} | _plain_rankers(seen, k)
    has_open_items = seen.nnz < users.by_user.nnz
    return asked._replace(
        rankers=rankers | {"viewed lately": viewed} if has_open_items else rankers
    )


def item_task(
    home: Task, users: Ratings, seen: csr_array, k: int, least_liked: int, seed: int
) -> Task:
    """The page of the latest item that each user liked, unless that is the very item they want.

    A page can lead only to what follows soon, so other actions count only if there are few such.
    """
    matrix = users.by_user
    liked = np.flatnonzero(matrix.data >= least_liked)
    edges = np.searchsorted(liked, matrix.indptr)
    owners = np.repeat(np.arange(matrix.shape[0]), np.diff(edges))
    draws = np.random.default_rng(seed).random(len(liked))
    order = np.lexsort([draws, users.clock()[liked], owners])
    asked = np.flatnonzero(np.diff(edges) * np.diff(home.wanted.indptr))
    items = matrix.indices[liked[order[edges[asked + 1] - 1]]]
    pages = one_each(items, matrix.shape[1])
    kept = (home.wanted[asked] * pages).sum(axis=1) == 0
    is_soon = kept & (home.times[asked] - last_times(users)[asked] <= VISIT_SECONDS)
    kept = is_soon if is_soon.sum() >= FEWEST_IN_VISITS else kept
    asked, pages = asked[kept], pages[np.flatnonzero(kept)]
    task = Task(home.times[asked], home.people[asked], home.wanted[asked], {})
    return task._replace(rankers=_page_rankers(pages, pattern(seen[asked]) + pages, k))


def basket_item_task(replay: Replay, width: int, k: int, seed: int) -> Task:
    """For data with orders and no views: the page of one item of a basket, and the rest to find."""
    times, asked = _late_baskets(replay, seed)
    pages, rest = split_baskets(replay.whole.baskets.by_user[asked], 1)
    for matrix in (pages, rest):
        matrix.resize(len(asked), width)
    return Task(times, asked, rest, _page_rankers(pages, pages, k))


def cart_task(replay: Replay, k: int, seed: int) -> Task | None:
    """A few items of each held-out basket, and the rest to find."""
    times, asked = _late_baskets(replay, seed)
    if not len(asked) or not len(replay.builds[0].model.learned_together.first):
        return None
    carts, rest = split_baskets(replay.whole.baskets.by_user[asked])

    def ours(now: SiteState, rows: Array) -> Iterable[Batch]:
        return lists.plain_lists(carts[rows], now.build.together, now.plain["trending"], limit=k)

    counted = _counted_ranker(lambda build: build.data.baskets, carts, carts, k, CART_DEPTH)
    rankers = {OURS: ours} | _plain_rankers(carts, k) | {"most bought with them": counted}
    return Task(times, asked, rest, rankers)


def again_task(replay: Replay, k: int, seed: int) -> Task | None:
    """A customer's earlier purchases, and those of them that a held-out order has again."""
    bought, item_ids, time = replay.whole.purchases, replay.whole.item_ids, pl.col("time")
    first = time.fill_null(-np.inf).min().over("user", "item")
    bought = bought.with_columns(length=pl.len().over("user"))
    again = bought.filter(time >= replay.starts[0], time > first)
    orders = again.group_by("user", "time", "length").agg(pl.col("item").min())
    orders = with_sampling_keys(orders, orders["time"], bought, replay.whole.log, seed)
    orders = sampled(orders, time.is_not_null(), pl.col("length"), MOST_ACTIONS["time"])
    if orders.is_empty():
        return None
    orders = orders.select("user", ordered="time").with_row_index("question")

    def as_log(rows: pl.DataFrame) -> Ratings:
        return log_of(rows.select("item", "time", user="question", rating=1), item_ids)

    earlier = as_log(orders.join(bought, "user").filter((time < pl.col("ordered")).fill_null(True)))
    wanted = merged(as_log(orders.join(again, "user").filter(time == pl.col("ordered")))).by_user
    times = orders["ordered"].to_numpy()

    def ranker(score: Callable[[SiteState, Ratings, Array, Array], Array]) -> Ranker:
        def listed(now: SiteState, rows: Array) -> Iterable[Batch]:
            log = earlier.rows(rows)
            pairs, ages = merged(log), times[rows].repeat(np.diff(log.by_user.indptr)) - log.clock()
            scores = _with_values(pairs, score(now, pairs, is_first(log).cumsum() - 1, ages))
            unfilled = now.plain["trending"]._replace(fallback=np.empty(0, np.int64))
            return [filled_lists(csr_array(scores.shape), unfilled, k, scores)]

        return listed

    def ours(now: SiteState, pairs: Ratings, owners: Array, ages: Array) -> Array:
        (factor, interval, scoring), items = now.build.model.repeats, pairs.by_user.indices
        given = owners, np.ones(len(ages)), scoring.data_end - ages, interval[items], scoring
        scores: Array = factor[items] * np.exp(repeat_terms(*given) @ scoring.powers)
        return scores

    def most_often(now: SiteState, pairs: Ratings, owners: Array, _: Array) -> Array:
        buyers = now.build.data.histories.raters[pairs.by_user.indices]
        scores: Array = np.bincount(owners) + buyers / (buyers.max() + 1)
        return scores

    def latest(_: SiteState, pairs: Ratings, owners: Array, __: Array) -> Array:
        scores: Array = pairs.clock().clip(min=0) - 1 / np.bincount(owners)
        return scores

    rankers = {OURS: ours, "bought most often": most_often, "bought most recently": latest}
    return Task(
        times, orders["user"].to_numpy(), wanted, {n: ranker(s) for n, s in rankers.items()}
    )


def _late_baskets(replay: Replay, seed: int) -> tuple[Array, Array]:
    """The times and the rows of a sample of the held-out baskets."""
    baskets = replay.whole.baskets
    times, sizes = last_times(baskets), np.diff(baskets.by_user.indptr)
    late = np.flatnonzero((times >= replay.starts[0]) & (sizes > 1) & (sizes <= LARGEST_BASKET))
    asked = np.sort(np.random.default_rng(seed).permutation(late)[: MOST_ACTIONS["time"]])
    return times[asked], asked


def _page_rankers(pages: csr_array, seen: csr_array, k: int) -> dict[str, Ranker]:
    def ours(now: SiteState, rows: Array) -> Iterable[Batch]:
        given = pages.indices[rows], pages.shape[1], now.lists
        return lists.item_lists(*given, limit=k, allowed=now.allowed, exclude=seen[rows])

    depth = k + np.diff(seen.indptr).max(initial=0)
    counted = _counted_ranker(
        lambda build: build.data.histories, pages, seen, k, depth, cosine=True
    )
    return {OURS: ours} | _plain_rankers(seen, k) | {COSINE: counted}


def _plain_rankers(seen: csr_array, k: int) -> dict[str, Ranker]:
    def listed(name: str, now: SiteState, rows: Array) -> Iterable[Batch]:
        return [filled_lists(seen[rows], now.plain[name], k)]

    return {name: partial(listed, name) for name in (*MOST_CHOSEN, "trending")}


def _counted_ranker(
    matrix_of: Callable[[Build], Ratings],
    given: csr_array,
    seen: csr_array,
    k: int,
    depth: int,
    *,
    cosine: bool = False,
) -> Ranker:
    """The items that share the most rows of a build's matrix with the `given` ones.

    With `cosine`, that count is divided by the geometric mean of the two items' own counts.
    """

    @cache
    def scores(build: Build) -> tuple[csr_array, csr_array]:
        rows = matrix_of(build)
        counts, by_item, by_user = rows.raters, pattern(rows.by_item), pattern(rows.by_user)
        sources, best = np.unique(given[:, : len(counts)].indices), [csr_array((0, len(counts)))]
        for block in blocks(most_pairs(rows)[sources], PAIRS_AT_ONCE):
            some = sources[block.start : block.stop]
            shared = (by_item[some] @ by_user).astype(float)
            if cosine:
                own = counts[some].repeat(np.diff(shared.indptr))
                shared.data /= np.sqrt(own * counts[shared.indices])
            best.append(largest_per_row(shared, depth))
        return given[:, sources], vstack(best, format="csr")

    def listed(now: SiteState, rows: Array) -> Iterable[Batch]:
        asked, best = scores(now.build)
        return [filled_lists(seen[rows], now.plain["popular"], k, asked[rows] @ best)]

    return listed


def _with_values(rows: Ratings, values: Array | None) -> csr_array:
    return csr_array((values, rows.by_user.indices, rows.by_user.indptr), shape=rows.by_user.shape)
