"""The parts of the model, a mix of them, and folding that mix into the stored rows.

A mix weighs each part's share in the last, recent and lasting weights, what is hot, what is new
since the user's last visit, and their own open items.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, vstack

from openslopeone.model.arrays import Array, blocks
from openslopeone.model.constants import DECIMALS, Scoring
from openslopeone.model.kernel import TaskRunner, TrainingResources, in_threads, kernel
from openslopeone.model.learn.hot import TERMS
from openslopeone.model.learn.inner_products import latest_ratings, row_limits, within_budget
from openslopeone.model.learn.sequences import SHRINKAGE, Sequences
from openslopeone.model.learn.taste import learn_taste, two_hop
from openslopeone.model.learn.trends import Activity, measure_activity, sampled_times
from openslopeone.model.ratings import Ratings
from openslopeone.model.scale import approval
from openslopeone.model.scorer import strength_sums
from openslopeone.model.selection import arrays, best_first, largest_per_row
from openslopeone.model.weights import ListModel, Neighbors

NEAR_DECAY, FAR_DECAY = 0.2, 0.92  # of a pair's count, for each action between the two
LATELY_SHARE, LATELY_DECAY = 0.3, 0.8  # pairs are counted again in this latest share of the data
COUNT_POWER, TWO_HOP_POWER = 1 / 2, 1 / 3  # so that several seeds that agree beat one strong pair
TASTE_WINDOWS = 8  # with order, taste reads this many times a user's `seed_window`
COUNTED_SHARE = 0.67  # of an item's rows, for each count of what comes before or after it
TWO_HOP_DISCOUNT = 0.1  # the power of its count that an item's paths are divided by

DEFAULT_PAIRS = {
    "next": (2.0, 2.0, 0.3),
    "previous": (0.3, 0.6, 0.2),
    "later": (0.7, 2.5, 1.0),
    "earlier": (0.3, 0.0, 0.0),
    "lately": (1.0, 1.5, 0.3),
    "two_hop": (2.5, 2.5, 0.7),
    "taste": (0.0, 1.2, 2.5),
    "similarity": (1.0, 1.5, 0.6),
}
DEFAULT_PRIOR = {"lifetime": 0.1, "fast": 0.2, "slow": 0.1}
DEFAULT_OWN = (0.3, 1.9, 0.5, 1.0, 7.0, 3.0)
PAIR_PENALTY, PRIOR_PENALTY, OWN_PENALTY = (2.0, 0.5, 2.0), 30.0, (2.0, 5.0, 1.0, 2.0, 1.0, 2.0)
NEW_PENALTY = 1.0
PLAIN_NAMES = {
    "what follows what": ("next", "previous", "later", "earlier", "lately"),
    "taste": ("taste",),
    "neighbors of neighbors": ("two_hop",),
    "titles and categories": ("similarity",),
}
TYPICAL_POSITIONS = 10  # a row is judged by what it adds in a history of this length
LEAST_PULL = 0.002  # a row that adds less than this share of its item's strongest is not stored
SMALLEST = 10.0**-DECIMALS
BLOCK_ENTRIES = 2**20


class Parts(NamedTuple):
    """Everything that is learned before the mix is known. `limits` is each item's most rows."""

    pairs: dict[str, csr_array]
    related: csr_array
    activity: Activity
    raters: Array
    limits: Array


def learn_parts(
    ratings: Ratings, scoring: Scoring, similarity: csr_array | None, resources: TrainingResources
) -> Parts:
    """Learn each part. A model without order has only taste."""
    raters, limits = ratings.raters, row_limits(ratings.raters)
    activity, approved = measure_activity(ratings, scoring), approval(ratings, scoring)
    ratings = within_budget(ratings)
    pairs = {}
    if scoring.ordered:
        pairs = _order_parts(ratings, scoring, limits, resources.run_tasks)
        if similarity is not None:
            pairs["similarity"] = largest_per_row(similarity.astype(np.float32), limits // 2)
        ratings = latest_ratings(ratings, TASTE_WINDOWS * scoring.seed_window)
    pairs["taste"], related = learn_taste(ratings, scoring, limits, resources)
    if scoring.ordered:
        rise, appeal = activity.rise(), activity.appeal(raters)
        for name, part in pairs.items():
            part.data /= _typical_row(part, raters)
            # Taste is learned from the ratings' levels, so it knows of appeal already.
            _scale_columns(part, rise if name == "taste" else rise * appeal)
    for part in (*pairs.values(), related):
        _scale_columns(part, approved)
    return Parts(pairs, related, activity, raters, limits)


def _order_parts(
    ratings: Ratings, scoring: Scoring, limits: Array, run_tasks: TaskRunner
) -> dict[str, csr_array]:
    depth = (limits * COUNTED_SHARE).astype(int)
    parts = {"lately": _lately(ratings, scoring, depth, run_tasks)}
    sequences = Sequences(ratings, scoring)
    for after, before, decay in (("next", "previous", NEAR_DECAY), ("later", "earlier", FAR_DECAY)):
        following = sequences.following(decay, depth * 2, run_tasks)
        parts[before] = largest_per_row(following.T.tocsr(), depth)
        parts[after] = largest_per_row(following, depth).copy()  # the copy frees the spare slots
    around = two_hop(parts["later"] + parts["earlier"], limits)
    around.data **= TWO_HOP_POWER
    _scale_columns(around, (sequences.counts + SHRINKAGE) ** -TWO_HOP_DISCOUNT)
    for part in parts.values():
        part.data **= COUNT_POWER
    return parts | {"two_hop": around}


def _lately(ratings: Ratings, scoring: Scoring, limits: Array, run_tasks: TaskRunner) -> csr_array:
    times = np.append(-np.inf, sampled_times(ratings))
    sequences = Sequences(ratings, scoring, since=times[int(len(times) * (1 - LATELY_SHARE))])
    following = sequences.following(LATELY_DECAY, limits * 3 // 2, run_tasks)
    return largest_per_row(following + following.T * np.float32(0.5), limits)


def _scale_columns(part: csr_array, factor: Array) -> None:
    part.data *= factor.astype(np.float32)[part.indices]


def _typical_row(part: csr_array, raters: Array) -> float:
    """The mean Euclidean length of the row that a rating selects.

    Dividing by it gives every part the same scale on any data, so one default mix fits them all.
    """
    squares = csr_array((part.data**2, part.indices, part.indptr), shape=part.shape)
    lengths = np.sqrt(squares.sum(axis=1))
    weights = raters * (lengths > 0)
    return float(np.average(lengths, weights=weights)) if weights.any() else 1.0


class MixWeights(NamedTuple):
    """`pairs` has a row for each part, `hot` an entry for each of `TERMS`, and `new` one.

    `own` has six where people have open items, and is otherwise empty.
    """

    pairs: Array
    hot: Array
    new: Array
    own: Array

    @property
    def flat(self) -> Array:
        return np.concatenate([each.ravel() for each in self])

    def like(self, flat: Array) -> Self:
        pairs, hot, new, own = np.split(flat, np.cumsum([each.size for each in self[:-1]]))
        return self._replace(pairs=pairs.reshape(-1, 3), hot=hot, new=new, own=own)

    def scoring(self, scoring: Scoring) -> Scoring:
        """With these weights. That for new items is never negative, as a boost scales a score."""
        names = (name for name in Scoring._fields if name.startswith("own_"))
        own = dict(zip(names, self.own.tolist(), strict=False))
        return scoring._replace(new_weight=max(0.0, float(self.new[0])), **own)


def default_mix(parts: Parts, scoring: Scoring, trust: float) -> MixWeights:
    """The mix before tuning. With no `trust` in order it is lasting taste alone."""
    pairs = trust * np.array([DEFAULT_PAIRS[name] for name in parts.pairs])
    pairs[list(parts.pairs).index("taste"), 2] = DEFAULT_PAIRS["taste"][2]
    hot = trust * np.array([DEFAULT_PRIOR.get(name, 0) for name in TERMS])
    return MixWeights(pairs, hot, np.zeros(1), np.array(DEFAULT_OWN * scoring.has_open_items))


def l2_penalty(parts: Parts, scoring: Scoring, trust: float) -> MixWeights:
    """For each entry of the mix, the penalty on its squared distance from the default."""
    pairs = np.array([PAIR_PENALTY] * len(parts.pairs)) / trust**2
    pairs[list(parts.pairs).index("taste"), 2] = PAIR_PENALTY[2]
    hot, new = np.full(len(TERMS), PRIOR_PENALTY / trust**2), np.full(1, NEW_PENALTY / trust**2)
    return MixWeights(pairs, hot, new, np.array(OWN_PENALTY * scoring.has_open_items))


def describe(parts: Parts, mix: Array, model: ListModel) -> dict[str, float]:
    """Roughly the share of a score that comes from each kind of evidence, largest first.

    A part counts for what its strongest rows add in a typical history, and trend for its spread.
    """
    totals = _typical_strengths(model.scoring)
    weights = parts.raters + SMALLEST
    pulls = {
        name: totals @ shares * np.average(part.max(axis=1).toarray().ravel(), weights=weights)
        for (name, part), shares in zip(parts.pairs.items(), mix, strict=False)
    }
    sizes = {
        plain: max(0, float(sum(pulls[name] for name in names)))
        for plain, names in PLAIN_NAMES.items()
        if names[0] in pulls
    }
    sizes["trend"] = float(np.ptp(model.trends.prior)) / 2
    total = sum(sizes.values()) or 1
    return {name: round(sizes[name] / total, 2) for name in sorted(sizes, key=lambda n: -sizes[n])}


def _typical_strengths(scoring: Scoring) -> Array:
    """The sums of the three strengths over a typical history."""
    sums = strength_sums(scoring)
    typical: Array = sums[TYPICAL_POSITIONS] - sums[0]
    return typical


def fold(parts: Parts, mix: Array, scoring: Scoring) -> Neighbors:
    """The rows to store. Each item keeps its related rows, then those that add the most."""
    matrices = [*parts.pairs.values(), parts.related]
    shares = np.zeros((len(matrices), 4))
    shares[:-1, :3], shares[-1, 3] = mix, 1
    typical = _typical_strengths(scoring)

    def work(rows: range) -> tuple[Array, ...]:
        place = slice(rows.start, rows.stop)
        stacked = vstack([matrix[place] for matrix in matrices], format="csr")
        counts, second, weights = _fold(
            arrays(stacked), stacked.shape[1], shares, typical, parts.limits[place]
        )
        return counts, second[: counts.sum()], weights[:, : counts.sum()]

    folded = list(in_threads(work, blocks(parts.limits, BLOCK_ENTRIES // len(matrices))))
    no_rows = np.empty(0, np.int32)
    counts, second = (np.concatenate([no_rows, *(block[k] for block in folded)]) for k in (0, 1))
    first = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    weights = np.concatenate([np.empty((4, 0)), *(block[2] for block in folded)], axis=1)
    return Neighbors(first, second, *weights.round(DECIMALS, out=weights))


@kernel
def _fold(
    stacked: tuple[Array, Array, Array], width: int, shares: Array, typical: Array, limits: Array
) -> tuple[Array, Array, Array]:
    """Each item's number of rows, their columns, and their four weights.

    `stacked` holds the same items' rows of each part in turn.
    """
    starts, columns, values = stacked
    counts, seconds = np.zeros(len(limits), np.int32), np.empty(limits.sum(), np.int32)
    weights = np.empty((4, len(seconds)), np.float32)
    sums, scores = np.empty((width, 4)), np.empty(width)
    touched, touched_by = np.empty(width, np.int32), np.full(width, -1, np.int32)
    end = 0
    for item in range(len(limits)):
        count = np.int64(0)
        for part in range(len(shares)):
            row = part * len(limits) + item
            for at in range(starts[row], starts[row + 1]):
                other = np.uint32(columns[at])
                if touched_by[other] != item:
                    touched_by[other], touched[count] = item, other
                    sums[other, 0] = sums[other, 1] = sums[other, 2] = sums[other, 3] = 0
                    count += 1
                for k in range(4):
                    sums[other, k] += shares[part, k] * values[at]
        strongest = 0.0
        for k in range(count):
            row_sums = sums[touched[k]]
            scores[k] = abs(
                typical[0] * row_sums[0] + typical[1] * row_sums[1] + typical[2] * row_sums[2]
            )
            strongest = max(strongest, scores[k])
        useful = np.int64(0)
        for k in range(count):
            is_related = sums[touched[k], 3] >= SMALLEST
            if is_related or scores[k] >= max(LEAST_PULL * strongest, SMALLEST):
                scores[useful], touched[useful] = np.inf if is_related else scores[k], touched[k]
                useful += 1
        best_first(scores, touched, useful, limits[item])
        kept = touched[: min(useful, limits[item])]
        for column in kept:
            at = end  # counting the smaller columns is quicker than sorting so few
            for k in range(len(kept)):
                at += kept[k] < column
            seconds[at] = column
            for k in range(4):
                weights[k, at] = sums[column, k]
        counts[item] = len(kept)
        end += len(kept)
    return counts, seconds, weights
