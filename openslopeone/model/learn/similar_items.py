"""Which items are alike, by their titles and categories. docs/shop-formulas.md has the formulas."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.kernel import kernel, share
from openslopeone.model.ratings import positions
from openslopeone.model.selection import arrays, best_first, rows_from_slots

# Chinese and Japanese put no spaces between words, so each Han character stands as one.
WORD = r"\p{Han}|\p{Katakana}[\p{Katakana}ー]*|[\w--\p{Han}--\p{Katakana}--_]+"
MOST_TERMS = 40  # of one title, and of one item's categories
NEAREST = 60
MOST_READ = 1000  # items that are looked at for each item, however common its words are
FINALISTS = 80  # of those, the ones whose cosine is worked out in full

TELLING_WORD = r"\p{L}{3,}"
PASSED_OVER = r"\b(the|and|with|for|set|pack)\b"
FEWEST_WITH_END, MOST_WORDS = 3, 12


def item_features(items: pl.DataFrame) -> csr_array:
    """A TF-IDF row of length 1 for each row of `items`, which has a title and a list of categories.

    The columns are in order of rarity, the rarest first. An item with neither has an empty row.
    """
    title = pl.col("title").cast(pl.String).str.normalize("NFKC").str.to_lowercase()
    kinds = title.str.extract_all(WORD), pl.col("categories").cast(pl.List(pl.String))
    rows, columns, width = [], [], 0
    for terms in kinds:
        found = items.select(term=terms.list.head(MOST_TERMS)).with_row_index("item")
        found = found.filter(pl.col("term").list.len() > 0).explode("term").drop_nulls()
        names = found["term"].unique().sort()
        rows.append(found["item"].to_numpy().astype(np.int32))
        columns.append(positions(found["term"], names) + width)
        width += len(names)
    cells = np.concatenate(rows), np.concatenate(columns)
    features = csr_array((np.ones(len(cells[0]), np.float32), cells), shape=(len(items), width))
    features.sum_duplicates()
    counts = np.bincount(features.indices, minlength=width)
    features.data[:] = np.log((len(items) + 1) / counts)[features.indices]
    lengths = np.sqrt((features * features).sum(axis=1))
    features.data /= np.repeat(lengths, np.diff(features.indptr))
    return features[:, np.argsort(counts, kind="stable")].sorted_indices()


def nearest_items(
    features: csr_array, wanted: Array, among: Array, limit: int = NEAREST
) -> csr_array | None:
    """For each `wanted` item, the cosines of the `limit` most like it. None if no two are alike.

    They are chosen `among` the items for which that is not zero. It may be a mask, or a measure
    of sales: of items that are equally alike, those that sell more are then chosen.
    """
    asked = (wanted != 0) & (np.diff(features.indptr) > 0)
    if not asked.any():
        return None
    ranked = np.argsort(-among.astype(np.float64), kind="stable")[: np.count_nonzero(among)]
    candidates = features[ranked]
    holders = candidates.T.tocsr()
    starts = np.concatenate(([0], np.cumsum(limit * asked)))
    out = starts, np.zeros(starts[-1], np.int32), np.zeros(starts[-1], np.float32)
    matrices = arrays(features), arrays(candidates), arrays(holders)
    share(lambda rows: _nearest(rows.start, rows.stop, *matrices, ranked, out), asked)
    found = rows_from_slots(*out)
    found.sort_indices()
    return found if found.nnz else None


@kernel
def _nearest(
    start: int,
    stop: int,
    features: tuple[Array, Array, Array],
    candidates: tuple[Array, Array, Array],
    holders: tuple[Array, Array, Array],
    ranked: Array,
    out: tuple[Array, Array, Array],
) -> None:
    starts, terms, weights = features
    their_starts, their_terms, their_weights = candidates
    term_starts, holder, held_weights = holders
    slots, chosen, cosines = out
    sums, own = np.zeros(len(ranked), np.float32), np.zeros(len(term_starts), np.float32)
    touched, scores = np.empty(MOST_READ, np.int32), np.empty(MOST_READ)
    finalists = np.int64(FINALISTS)  # a literal would compile best_first a second time
    for item in range(start, stop):
        limit, count, left = slots[item + 1] - slots[item], np.int64(0), MOST_READ
        if not limit:
            continue
        for at in range(starts[item], starts[item + 1]):
            own[terms[at]] = weights[at]
            # The rarest terms come first. Each leaves some of the reading to the terms after it.
            first, stop_at = term_starts[terms[at]], term_starts[terms[at] + 1]
            reach = min(stop_at - first, left // min(starts[item + 1] - at, 2))
            left -= reach
            for place in range(first, first + reach):
                other = np.uint32(holder[place])
                touched[count] = other
                count += sums[other] == 0
                sums[other] += weights[at] * held_weights[place]
        for k in range(count):
            scores[k], sums[touched[k]] = sums[touched[k]], 0
        best_first(scores, touched, count, finalists)
        count = np.minimum(count, finalists)
        for k in range(count):
            other, scores[k] = touched[k], 0
            if ranked[other] != item:
                for at in range(their_starts[other], their_starts[other + 1]):
                    scores[k] += own[their_terms[at]] * their_weights[at]
        best_first(scores, touched, count, limit)
        for k in range(min(count, limit)):
            chosen[slots[item] + k] = ranked[touched[k]]
            cosines[slots[item] + k] = min(scores[k], 1)
        for at in range(starts[item], starts[item + 1]):
            own[terms[at]] = 0


def find_families(titles: pl.Series) -> pl.Series:
    """For each title, a number that its look-alikes share, or null if it has none.

    They begin with the same two words, or else end so, or else differ in one word at most. A title
    joins one family only, so a chain of small differences does not make a family of everything.
    """
    title = pl.col("title").str.to_lowercase().str.replace_all(PASSED_OVER, "")
    rows = titles.to_frame("title").with_row_index("row").drop_nulls()
    rows = rows.select(
        "row",
        words=title.str.extract_all(r"\p{L}+|\p{N}+"),
        telling=title.str.extract_all(TELLING_WORD),
    ).with_columns(size=pl.col("words").list.len())
    telling, families = pl.col("telling").list, []
    for seed, end in enumerate((telling.head(2), telling.tail(2))):
        longer = rows.filter(telling.len() >= 2, pl.col("size") > 2)
        keyed = longer.select("row", key=end.list.join(" ").hash(seed))
        families.append(keyed.filter(pl.len().over("key") >= FEWEST_WITH_END))
        rows = rows.join(families[-1], "row", "anti")

    # A title's keys are the sum of its words' hashes, and that sum without each word in turn.
    others = rows.filter(pl.col("size").is_between(1, MOST_WORDS)).drop("telling").explode("words")
    others = others.with_columns(word=pl.col("words").hash() // (2 * MOST_WORDS))
    others = others.with_columns(whole=pl.sum("word").over("row"))
    shorter = others.filter(pl.col("size") > 2).select("row", key=pl.col("whole") - pl.col("word"))
    keys = pl.concat([others.select("row", key="whole"), shorter]).unique()
    keys = keys.with_columns(size=pl.len().over("key"), first=pl.min("row").over("key"))
    largest = keys.sort("size", "first", descending=True).unique("row", keep="first")
    found = pl.concat([*families, largest.select("row", "key")]).filter(pl.len().over("key") > 1)
    numbers = found.select("row", family=pl.min("row").over("key").cast(pl.Int64))
    every = pl.select(row=pl.int_range(len(titles), dtype=pl.UInt32))
    return every.join(numbers, "row", "left", maintain_order="left")["family"]
