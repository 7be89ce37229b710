"""Finding look-alikes by their titles. docs/shop-formulas.md has the rule."""

import polars as pl

TELLING_WORD = r"\p{L}{3,}"
PASSED_OVER = r"\b(the|and|with|for|set|pack)\b"
FEWEST_WITH_END, MOST_WORDS = 3, 12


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
