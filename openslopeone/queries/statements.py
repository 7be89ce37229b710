"""The one statement behind every list. Python, the procedures and sql/*.sql all use it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

from openslopeone.catalogue.item_sql import (
    boost_sql,
    boosts_sql,
    detail_sql,
    groups_sql,
    is_parent_sql,
    join_ours_sql,
    product_sql,
    products_sql,
    variants_sql,
)
from openslopeone.database.driver import fill
from openslopeone.history.select import is_ruled_out_sql, ruled_out_sql
from openslopeone.history.source_rows import Person
from openslopeone.inputs import FEW_MEMBERS
from openslopeone.named_lists import OWN_ITEMS, ListKind, Seeds
from openslopeone.queries import scores
from openslopeone.queries.shape import CANDIDATE, NO_FALLBACK, Shape
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout

# For a long history or a cap, a list tries this many more rows, as some will be dropped.
TRIED_PER_PLACE, TRIED_BESIDES = 3, 20
DEEPER = 20  # and if the caps leave too few, this many times more
PIN_SCORE = "1e12"  # less its position, and so above any boosted score


@dataclass(frozen=True)
class Subject:
    """What a list is about, and whom it is for. Each string is an SQL parameter or variable.

    Attributes:
        seeds: Where the scores come from.
        user: The user whose history is used, and whose dismissals are left out.
        visitor: The visitor whose history is used, with the user's if there is one.
        given: Instead of a stored history, a JSON array as `Person` describes it.
        item: The item whose page it is.
        cart: A JSON array of ids, for a basket.
        ranked: A JSON array of ids: the only candidates, each of which must be listed.
    """

    seeds: Seeds
    user: str | None = None
    visitor: str | None = None
    given: str | None = None
    item: str | None = None
    cart: str | None = None
    ranked: str | None = None

    @classmethod
    def of(cls, kind: ListKind) -> Self:
        """With a parameter for what the list is about, named as its argument is."""
        fields = {"user_id": "user", "item_id": "item", "item_ids": "cart", "ratings": "given"}
        return cls(kind.seeds, **{fields[kind.about]: f":{kind.about}"} if kind.about else {})

    @property
    def person(self) -> Person:
        return Person(self.user, self.visitor, self.given)

    def lists_products(self, shape: Shape) -> bool:
        """Whether the candidates are products. Otherwise they are the very items to show."""
        return shape.method == "neighbors" and not self.ranked and self.seeds != "purchases"

    def leaves_out_history(self, shape: Shape) -> bool:
        """Whether what the person has is kept out of the list."""
        is_wanted = shape.include_rated or self.ranked or self.seeds in OWN_ITEMS
        return self.person.is_one and not is_wanted


class Candidates(NamedTuple):
    """A SELECT of item_id, tier, score and source, of which the first `limit` rows are read."""

    name: str
    rows: str
    limit: str
    order: str = "tier, score DESC, item_id"
    conditions: Sequence[str] = ()
    score: str | None = None  # by default, boosted where the method takes boosts


@lru_cache(maxsize=1000)
def list_sql(layout: Layout, subject: Subject, shape: Shape) -> str:
    """A statement that gives item_id, score, source and title, best first.

    With caps, it also gives each row's groups.
    """
    by_product, keyed = subject.lists_products(shape), _keyed(layout, subject, shape)
    allowed = [*_not_theirs(keyed, subject, shape), *shape.allowed(layout, products=by_product)]
    # Rounded, so that the order of summing cannot break a tie.
    sources, score = _default, f"ROUND({boost_sql(keyed, CANDIDATE)} * candidate.score, 10)"
    if shape.method != "neighbors" or subject.seeds == "views":
        sources, score = _viewed if subject.seeds == "views" else _classic, "score"
    pins = pins_sql(keyed, subject, shape)
    pinned = (
        [Candidates("pinned", pinned_sql(keyed, pins), shape.limit, score="score")] if pins else []
    )
    parts = [
        fill(
            "parts/best",
            **each._asdict() | {"score": each.score or score},
            ours=join_ours_sql(layout, CANDIDATE),
            allowed="\n  AND ".join([*allowed, *each.conditions]),
        )
        for each in (*sources(layout, subject, shape), *pinned)
    ]
    parts += [shape.guard] if shape.guard else []
    listed = fill("parts/merged") if len(parts) > 1 else "SELECT * FROM oso_candidates"
    item = "listed.item_id"
    if keyed.has_variants:
        listed = fill("parts/with_variant", listed=listed, shown=shape.shown_sql(layout, pins))
        item = "listed.shown_id"
    details = [f"{detail_sql(layout, 'title', item)} AS title"]
    details += [f"{groups_sql(layout, item, dict(shape.caps))} AS counted"] if shape.caps else []
    is_log = not layout.meaning.is_opinion and subject.person.is_one
    is_again = subject.seeds == "purchases"
    dismissed_last = subject.ranked and subject.user
    query = fill(
        "parts/list",
        listed=listed,
        item=item,
        details=", ".join(details),
        first=f"listed.item_id IN ({dismissed_sql(subject)}), " if dismissed_last else "",
        limit=shape.limit,
    )
    return scores.with_sql(
        query,
        **scores.histories(layout, subject.person, shape),
        oso_ruled_out=ruled_out_sql(layout, subject.person, shape.excludes_viewed_sql)
        if is_log
        else None,
        oso_purchases=scores.purchases_sql(layout, subject.person) if is_again else None,
        oso_seeds=scores.seeds_sql(layout),
        oso_cart=subject.cart and own_sql(keyed, subject),
        oso_ranked=subject.ranked and items_in_sql(layout, subject.ranked),
        oso_candidates="\nUNION ALL\n".join(parts),  # not nested, as SQLite limits the depth
    )


def own_sql(layout: Layout, subject: Subject) -> str:
    """A SELECT of the products on the page or in the cart."""
    if subject.cart:
        return products_sql(layout, items_in_sql(layout, subject.cart))
    item = str(subject.item)
    item = layout.dialect.exact_text_sql(item) if layout.item_ids == "text" else item
    return f"SELECT {product_sql(layout, item)} AS item_id"


def pins_sql(layout: Layout, subject: Subject, shape: Shape) -> str:
    """The item_id and position of a named list's pins, and of the page's or the cart's, if any."""
    dialect, pins = layout.dialect, []
    if shape.pins:
        columns = {"item_id": dialect.id_type_sql(layout.item_ids), "position": "INTEGER"}
        pins.append(dialect.json_rows_sql(shape.pins, columns))
    if _has_rules(subject, shape):
        pins.append(_rules_sql(layout, subject, "item_id2 AS item_id, position", "item_id1", "pin"))
    return "\nUNION ALL\n".join(pins)


def pinned_sql(layout: Layout, pins: str) -> str:
    """The same as candidates."""
    product = product_sql(layout, "pins.item_id")
    return fill("parts/pinned", pins=pins, product=product, score=PIN_SCORE)


def never_sql(layout: Layout, subject: Subject) -> str:
    """A SELECT of what is never shown with the page's item or the cart's."""
    ends = ("item_id1", "item_id2")
    rows = (
        _rules_sql(layout, subject, f"{a} AS item_id", b, "never") for a, b in (ends, ends[::-1])
    )
    return products_sql(layout, "\nUNION ALL\n".join(rows))


def _has_rules(subject: Subject, shape: Shape) -> bool:
    return bool(subject.item or subject.cart) and shape.method == "neighbors"


def _rules_sql(layout: Layout, subject: Subject, columns: str, key: str, rule: str) -> str:
    if subject.item and not layout.has_variants:
        rows = f"{tables.pair_rules} WHERE {key} = {subject.item}"
    else:
        own = variants_sql(layout, own_sql(replace(layout, has_variants=False), subject))
        join = layout.dialect.ordered_join_sql
        rows = f"({own}) own {join} {tables.pair_rules} WHERE {key} = own.item_id"
    return f"SELECT {columns} FROM {rows} AND rule = '{rule}'"


def _keyed(layout: Layout, subject: Subject, shape: Shape) -> Layout:
    """The layout by which ids become candidates."""
    return layout if subject.lists_products(shape) else replace(layout, has_variants=False)


def without_fallback(subject: Subject, shape: Shape) -> Shape | None:
    """A shape to try first, if the list is likely to be full: the fallback is slow to plan."""
    has_scores = shape.method == "neighbors" and subject.seeds in ("history", "item", "cart")
    is_likely_full = has_scores and not (
        subject.ranked or shape.members or (shape.filters and not shape.caps)
    )
    return (
        replace(shape, fill=NO_FALLBACK) if is_likely_full and shape.fill != NO_FALLBACK else None
    )


def _default(layout: Layout, subject: Subject, shape: Shape) -> Iterator[Candidates]:
    join, where = layout.dialect.ordered_join_sql, scores.supported_sql(shape)
    if subject.seeds == "purchases":
        bought = fill("parts/again", product=product_sql(layout, "bought.item_id"))
        is_variant = f"EXISTS (SELECT 1 FROM {tables.variants} v WHERE v.item_id = {CANDIDATE})"
        for_sale = [f"({is_variant} OR NOT ({is_parent_sql(CANDIDATE)}))"] * layout.has_variants
        yield Candidates("bought", bought, shape.limit, conditions=for_sale)
        return
    rows = ""
    if subject.seeds == "history":
        rows = scores.personal_sql(layout, subject.person, shape)
        if subject.ranked and layout.has_variants:
            product = product_sql(layout, "oso_ranked.item_id")
            rows = (
                f"SELECT oso_ranked.item_id, tier, score, source FROM oso_ranked\n"
                f"JOIN ({rows}) of_product ON of_product.item_id = {product}"
            )
    elif subject.seeds == "item":
        rows = fill(
            "parts/scored",
            evidence=fill(
                "parts/related", join=join, item=product_sql(layout, str(subject.item)), where=where
            ),
            join=join,
        )
    elif subject.seeds == "cart":
        rows = fill(
            "parts/scored", evidence=fill("parts/together", join=join, where=where), join=join
        )
    if rows:
        yield Candidates("scored", rows, shape.limit)
        if shape.fill == NO_FALLBACK:
            return

    product = product_sql(layout, CANDIDATE) if subject.ranked else CANDIDATE
    not_demoted = [scores.not_demoted_sql(shape, product)] * (subject.seeds == "history")
    if subject.ranked:
        item = "oso_ranked.item_id"
        source = (
            f"oso_ranked LEFT JOIN {tables.trends} t ON t.item_id = {product_sql(layout, item)}"
        )
        rows = _fallback("COALESCE(trend, 0)", source, item=item)
        yield Candidates("fallback", rows, shape.fill, conditions=not_demoted)
    else:
        yield from _trending(layout, shape, not_demoted)


def _viewed(layout: Layout, subject: Subject, shape: Shape) -> Iterator[Candidates]:
    """Ratings and plays have no views, so there it is whatever the person rated or played."""
    is_open = "rating < 1" if layout.meaning.has_kinds and not shape.include_rated else "TRUE"
    yield Candidates("viewed", fill("parts/viewed", is_open=is_open), shape.limit)


def _trending(layout: Layout, shape: Shape, conditions: list[str]) -> Iterator[Candidates]:
    """Unboosted items are read in their stored order, so that only the first are touched."""
    trends, join = tables.trends.name, layout.dialect.ordered_join_sql
    rows, unboosted = _fallback("trend", trends, "place"), f"{boost_sql(layout, CANDIDATE)} = 1"
    plain = Candidates("fallback", rows, shape.fill, "place", [unboosted, *conditions])
    source = f"({boosts_sql(layout)}) i {join} {trends} t ON t.item_id = i.item_id"
    rows = _fallback("trend", source, item="t.item_id")
    boosted = Candidates("boosted_fallback", rows, shape.fill, conditions=conditions)
    return _by_size_of_category(layout, shape, conditions, plain, boosted)


def _by_size_of_category(
    layout: Layout, shape: Shape, conditions: list[str], *usual: Candidates
) -> Iterator[Candidates]:
    """For a large category, scan in the `usual` order until the list is full.

    For a small one, look each of its members up, under the same `conditions`.
    """
    if not shape.members:
        yield from usual
        return
    is_small = f"({shape.members} LIMIT 1 OFFSET {FEW_MEMBERS}) IS NULL"
    if layout.linked("category"):  # a small catalogue has no index, and is quick to read whole
        is_small += f" AND (SELECT 1 FROM {tables.category_index} LIMIT 1) IS NOT NULL"
    members, table, score = shape.members, tables.item_stats, "liked"
    if shape.method == "neighbors":
        members, table, score = products_sql(layout, members), tables.trends, "trend"
    source = (
        f"(SELECT DISTINCT item_id FROM ({members}) filed) i "
        f"{layout.dialect.ordered_join_sql} {table} t ON t.item_id = i.item_id"
    )
    rows = _fallback(score, source, item="t.item_id")
    small = Candidates("members", rows, shape.fill, conditions=conditions)
    for each in (small, *usual):
        applies = f"({is_small})" if each is small else f"NOT ({is_small})"
        limit = layout.dialect.limit_if_sql(each.limit, applies)
        yield each._replace(limit=limit, conditions=[applies, *each.conditions])


def _classic(layout: Layout, subject: Subject, shape: Shape) -> Iterator[Candidates]:
    if shape.method != "popular":
        estimates = (
            scores.classic_by_item_sql(shape, subject.item)
            if subject.item
            else scores.classic_sql(layout, shape, "p.item_id2", scores.WITHIN_LIMIT)
        )
        rows = f"SELECT item_id, 1 AS tier, score, source FROM (\n{estimates}\n) estimated"
        yield Candidates("scored", rows, shape.limit, conditions=("score IS NOT NULL",))
    if subject.ranked:
        source = f"oso_ranked LEFT JOIN {tables.item_stats} USING (item_id)"
        yield Candidates("fallback", _fallback("COALESCE(liked, 0)", source), shape.fill)
    else:
        rows = _fallback("liked", tables.item_stats.name, "liked_rank")
        usual = Candidates("fallback", rows, shape.fill, "liked_rank")
        yield from _by_size_of_category(layout, shape, [], usual)


def _fallback(score: str, source: str, *more: str, item: str = "item_id") -> str:
    columns = [item, "2 AS tier", f"{score} AS score", "'popular' AS source", *more]
    return f"SELECT {', '.join(columns)} FROM {source}"


def _not_theirs(layout: Layout, subject: Subject, shape: Shape) -> Iterator[str]:
    """The conditions that leave out the subject itself, and what the user has or has dismissed."""
    if subject.item:
        yield f"{CANDIDATE} <> {product_sql(layout, subject.item)}"
    if _has_rules(subject, shape):
        yield f"{CANDIDATE} NOT IN (SELECT item_id FROM ({never_sql(layout, subject)}) never)"
    if subject.cart:
        yield f"{CANDIDATE} NOT IN (SELECT item_id FROM oso_cart)"
    if subject.ranked:
        yield f"{CANDIDATE} IN (SELECT item_id FROM oso_ranked)"
        return
    if subject.leaves_out_history(shape):
        theirs = "oso_history"
        if not layout.meaning.is_opinion:
            # The return of an untimed purchase may lie before the latest events.
            is_ruled_out = is_ruled_out_sql(layout, shape.excludes_viewed_sql)
            latest = f"oso_history WHERE rated_at IS NOT NULL AND {is_ruled_out}"
            theirs = "oso_ruled_out" if shape.whole_history else latest
        yield f"{CANDIDATE} NOT IN ({products_sql(layout, f'SELECT item_id FROM {theirs}')})"
    if subject.user:
        yield f"{CANDIDATE} NOT IN ({products_sql(layout, dismissed_sql(subject))})"


def dismissed_sql(subject: Subject) -> str:
    return f"SELECT item_id FROM {tables.dismissals} WHERE user_id = {subject.user}"


def ruled_out_among_sql(layout: Layout, subject: Subject, shape: Shape, items: str) -> str:
    """Those in a SELECT of distinct items that the person's whole history keeps out of a list."""
    layout = _keyed(layout, subject, shape)
    asked = variants_sql(layout, items)
    ruled_out = ruled_out_sql(layout, subject.person, shape.excludes_viewed_sql, asked)
    if not layout.has_variants:
        return f"SELECT item_id FROM ({ruled_out}) theirs"
    ours, theirs = (product_sql(layout, f"{name}.item_id") for name in ("tried", "theirs"))
    return (
        f"WITH theirs AS ({ruled_out})\n"
        f"SELECT item_id FROM ({items}) tried WHERE {ours} IN (SELECT {theirs} FROM theirs)"
    )


def items_in_sql(layout: Layout, parameter: str) -> str:
    """The distinct ids in a JSON array."""
    rows = layout.dialect.json_rows_sql(
        parameter, {"item_id": layout.dialect.id_type_sql(layout.item_ids)}
    )
    return f"SELECT DISTINCT item_id FROM ({rows}) ids WHERE item_id IS NOT NULL"
