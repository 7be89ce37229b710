"""Finding look-alikes by their titles. docs/shop-formulas.md has the rule."""

import polars as pl

SHORTEST_WORD = 3  # so that "set of" and "the big" begin no family
FEWEST_WITH_PREFIX, MOST_WORDS = 3, 12


def find_families(titles: pl.Series) -> pl.Series:
    """For each title, a number that its look-alikes share, or null if it has none.

    They begin with the same two words, or else differ in one word at most. A title joins one
    family only, so a chain of small differences does not make a family of everything.
    """
    words = pl.col("title").str.to_lowercase().str.extract_all(r"\p{L}+|\p{N}+")
    rows = titles.to_frame("title").with_row_index("row").select("row", words=words).drop_nulls()
    rows = rows.with_columns(size=pl.col("words").list.len()).filter(pl.col("size") > 0)
    first_two = pl.col("words").list.head(2)
    is_telling = first_two.list.eval(pl.element().str.len_chars()).list.min() >= SHORTEST_WORD
    is_telling &= (pl.col("size") > 2) & (first_two.list.first() != "the")
    begun = rows.filter(is_telling).select("row", key=first_two.list.join(" ").hash())
    begun = begun.filter(pl.len().over("key") >= FEWEST_WITH_PREFIX)

    # A title's keys are the sum of its words' hashes, and that sum without each word in turn.
    others = rows.join(begun, "row", "anti").filter(pl.col("size") <= MOST_WORDS).explode("words")
    others = others.with_columns(word=pl.col("words").hash() // (2 * MOST_WORDS))
    others = others.with_columns(whole=pl.sum("word").over("row"))
    shorter = others.filter(pl.col("size") > 2).select("row", key=pl.col("whole") - pl.col("word"))
    keys = pl.concat([others.select("row", key="whole"), shorter]).unique()
    keys = keys.with_columns(size=pl.len().over("key"), first=pl.min("row").over("key"))
    largest = keys.sort("size", "first", descending=True).unique("row", keep="first")
    found = pl.concat([begun, largest.select("row", "key")]).filter(pl.len().over("key") > 1)
    numbers = found.select("row", family=pl.min("row").over("key").cast(pl.Int64))
    every = pl.select(row=pl.int_range(len(titles), dtype=pl.UInt32))
    return every.join(numbers, "row", "left", maintain_order="left")["family"]
