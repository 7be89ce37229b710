"""The SELECTs that score items, from the templates in sql/parts.

They read two common table expressions: `oso_history`, the user's ratings, and `oso_seeds`.
"""

from openslopeone.catalogue.item_sql import history_by_product_sql
from openslopeone.database.driver import fill
from openslopeone.history.select import bought_sql, ratings_sql
from openslopeone.history.source_rows import Person
from openslopeone.model.constants import LEAST_PERSONAL, MAX_SEEDS
from openslopeone.queries.shape import Shape
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout

# Where a rating stands on the scale, from 0 to 1. An event against an item is below 0.
SHARE = (
    "(CASE WHEN rating < low AND dislike_share > 0 THEN low WHEN rating > high THEN high"
    " ELSE rating * 1e0 END - low) / (high - low)"
)
PULL = " + ".join(f"seed.by_{each} * p.{each}_weight" for each in ("last", "recent", "lasting"))
VISIT = "(SELECT COUNT(*) AS items, MAX(rated_at) AS latest FROM oso_history) visit"
# The classic methods join a whole history to every pair, so they refuse a crawler's.
WITHIN_LIMIT = f"(SELECT COUNT(*) FROM oso_history) <= (SELECT user_limit FROM {tables.model})"


def histories(layout: Layout, person: Person, shape: Shape) -> dict[str, str | None]:
    """The common table expressions up to `oso_history`.

    The classic methods are exact, so only they read all of a long log.
    """
    latest = shape.method in ("neighbors", "popular")
    history = ratings_sql(layout, person, latest=latest) if person.is_one else None
    if history and layout.has_variants and shape.method == "neighbors":
        return {"oso_rows": history, "oso_history": history_by_product_sql(layout)}
    return {"oso_history": history}


def seeds_sql(layout: Layout) -> str:
    interest = "interest" if layout.meaning.has_kinds else "1"
    return fill("parts/seeds", share=SHARE, interest=interest, max_seeds=MAX_SEEDS)


def evidence_sql(layout: Layout, shape: Shape, item: str | None = None) -> str:
    """The default method's sum for each item, or what each seed adds to that of one `item`."""
    has_own = layout.meaning.has_kinds
    tiers = ["0", "1", "NULL"] if has_own else ["0", "1"]
    return fill(
        "parts/evidence",
        key="seed.item_id" if item else "COALESCE(p.item_id2, seed.item_id)",
        pull=PULL,
        own=fill("parts/own") if has_own else "0e0",
        tiers=" UNION ALL ".join(f"SELECT {tier} AS tier" for tier in tiers),
        hot="" if item else f"\nUNION ALL\n{hot_sql(', NULL, 1, 0, 0, 0, 0, 0, 1')}",
        on=(f" AND p.item_id2 = {item}" if item else "") + supported_sql(shape),
        itself=f"seed.item_id = {item}" if item else "TRUE",
    )


def hot_sql(more: str = "") -> str:
    """The ids of the hottest items, with `more` columns."""
    return fill("parts/hot", more=more)


def prior_sql(person: Person) -> str:
    """Of the item `t`, after the user's last `visit`. A given history has no dates."""
    if person.given:
        return "t.prior"
    weight = f"(SELECT new_weight FROM {tables.scoring} WHERE id = 1)"
    return f"t.prior + CASE WHEN t.first_at > visit.latest THEN {weight} ELSE 0 END"


def personal_sql(layout: Layout, person: Person, shape: Shape) -> str:
    """The score of each item that the user's history reaches, that is open, or that is hot."""
    enough = f"{LEAST_PERSONAL} * t.prior + 5e-11"
    least = "-1e-11" if shape.fallback else enough
    return fill(
        "parts/personal",
        evidence=evidence_sql(layout, shape),
        competes=f"evidence > CASE WHEN hot THEN {least} ELSE 5e-11 END",
        least=enough,
        prior=prior_sql(person),
        visit=VISIT,
        fill=shape.fill,
        join=layout.dialect.ordered_join_sql,
    )


def not_demoted_sql(shape: Shape, item: str) -> str:
    """Whether none of the user's dislikes counts against the item."""
    return (
        f"(SELECT 1 FROM oso_seeds seed JOIN {tables.neighbors} p ON p.item_id1 = seed.item_id\n"
        f"  WHERE NOT seed.liked AND p.tier <= seed.last_tier AND p.item_id2 = {item}\n"
        f"  AND {PULL} > 0{supported_sql(shape)} LIMIT 1) IS NULL"
    )


def purchases_sql(layout: Layout, person: Person) -> str:
    """A row of item_id, times and bought_at for each of the user's purchases.

    Without events, those are the items that they played, or did not dislike.
    """
    if layout.meaning.has_kinds:
        return bought_sql(layout, person)
    times = "rating * 1e0" if layout.meaning.is_count else "1"
    return (
        f"SELECT item_id, {times} AS times, rated_at AS bought_at\n"
        f"FROM ({ratings_sql(layout, person, stored=True)}) rated\n"
        f"JOIN {tables.scoring} m ON m.id = 1 WHERE {SHARE} >= dislike_share"
    )


def supported_sql(shape: Shape) -> str:
    """One more condition on a learned pair `p`, if it must have a least number of co-raters."""
    if not shape.min_support:
        return ""
    return (
        f"\n  AND (SELECT times FROM {tables.slope_one} s WHERE s.item_id1 = p.item_id1"
        f" AND s.item_id2 = p.item_id2) >= {shape.min_support}"
    )


def classic_sql(layout: Layout, shape: Shape, key: str, where: str) -> str:
    """A classic method's estimate for each value of `key`, with its support and its source."""
    return fill(
        f"parts/{shape.method}",
        key=key,
        where=_classic_where(shape, where),
        min_support=shape.min_support or 1,
        join=layout.dialect.ordered_join_sql,
    )


def classic_by_item_sql(shape: Shape, item: str) -> str:
    """The classic methods share one list by item, which uses no bi-polar sums."""
    where = _classic_where(shape, f"p.item_id1 = {item}")
    return fill(
        "parts/classic_by_item", where=where, source=shape.method.replace("bipolar", "weighted")
    )


def _classic_where(shape: Shape, where: str) -> str:
    where += f"\n  AND (SELECT has_all_pairs FROM {tables.model})"  # never from some of the pairs
    return where + (f" AND p.times >= {shape.min_support}" if shape.min_support else "")


def with_sql(query: str, **expressions: str | None) -> str:
    """The query after its common table expressions, less those that it does not read."""
    for_later = query
    defined: list[str] = []
    for name, sql in reversed(expressions.items()):
        if sql and name in for_later:
            for_later += sql
            defined.insert(0, "{} AS (\n  {}\n)".format(name, sql.replace("\n", "\n  ")))
    return f"WITH {', '.join(defined)}\n{query}" if defined else query
