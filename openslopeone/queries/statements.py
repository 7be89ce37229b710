"""The one statement behind every list. Python, the procedures and sql/*.sql all use it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

from openslopeone.catalogue.item_sql import detail_sql, join_ours_sql
from openslopeone.history.event_log import is_settled_sql, settled_sql
from openslopeone.history.source_rows import Person
from openslopeone.list_kinds import OWN_ITEMS, ListKind, Seeds
from openslopeone.queries import scores
from openslopeone.queries.shape import CANDIDATE, NO_FILLER, Shape
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.templates import fill

IS_BOOSTED = "(boost < 1 OR boost > 1)"  # SQLite would not use the index for <>
# Rounded, so that the order of summing cannot break a tie.
BOOSTED_SCORE = "ROUND(COALESCE(ours.boost, 1) * candidate.score, 10)"
# For a long history, a list tries this many more rows, as some will prove to be the person's own.
TRIED_PER_PLACE, TRIED_BESIDES = 3, 20
FEW_MEMBERS = 2000  # the most items in a category that counts as small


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


@lru_cache(maxsize=1000)
def list_sql(layout: Layout, subject: Subject, shape: Shape) -> str:
    """A statement that gives item_id, score, source and title, best first."""
    allowed = [*_not_theirs(layout, subject, shape), *shape.allowed(layout)]
    sources, score = (
        (_default, BOOSTED_SCORE) if shape.method == "neighbors" else (_classic, "score")
    )
    if subject.seeds == "views":
        sources, score = _viewed, "score"
    parts = [
        fill(
            "parts/best",
            **each._asdict(),
            score=score,
            ours=join_ours_sql(layout, CANDIDATE),
            allowed="\n  AND ".join([*allowed, *each.conditions]),
        )
        for each in sources(layout, subject, shape)
    ]
    parts += [shape.guard] if shape.guard else []
    merged = fill("parts/merged", candidates="\nUNION ALL\n".join(parts))
    is_log = not layout.meaning.is_opinion and subject.person.is_one
    is_again = subject.seeds == "purchases"
    dismissed_last = subject.ranked and subject.user
    query = fill(
        "parts/list",
        listed=merged if len(parts) > 1 else parts[0],
        title=detail_sql(layout, "title", "listed.item_id"),
        first=f"listed.item_id IN ({dismissed_sql(subject)}), " if dismissed_last else "",
        limit=shape.limit,
    )
    return scores.with_sql(
        query,
        oso_history=scores.history_sql(layout, subject.person, shape),
        oso_settled=settled_sql(layout, subject.person, shape.excludes_viewed_sql)
        if is_log
        else None,
        oso_purchases=scores.purchases_sql(layout, subject.person) if is_again else None,
        oso_seeds=scores.seeds_sql(layout),
        oso_cart=subject.cart and items_in_sql(layout, subject.cart),
        oso_ranked=subject.ranked and items_in_sql(layout, subject.ranked),
    )


def without_filler(subject: Subject, shape: Shape) -> Shape | None:
    """A shape to try first, if the list is likely to be full: filler takes long to plan for."""
    has_scores = shape.method == "neighbors" and subject.seeds in ("history", "item", "cart")
    is_likely_full = has_scores and not (subject.ranked or shape.filters)
    return replace(shape, fill=NO_FILLER) if is_likely_full and shape.fill != NO_FILLER else None


def _default(layout: Layout, subject: Subject, shape: Shape) -> Iterator[Candidates]:
    join, where = layout.dialect.ordered_join_sql, scores.supported_sql(shape)
    if subject.seeds == "purchases":
        yield Candidates("bought", fill("parts/again"), shape.limit)
        return
    rows = ""
    if subject.seeds == "history":
        rows = scores.personal_sql(layout, subject.person, shape)
    elif subject.seeds == "item":
        rows = fill(
            "parts/scored",
            evidence=fill("parts/related", item=subject.item, where=where),
            join=join,
        )
    elif subject.seeds == "cart":
        rows = fill(
            "parts/scored", evidence=fill("parts/together", join=join, where=where), join=join
        )
    if rows:
        yield Candidates("scored", rows, shape.limit)
        if shape.fill == NO_FILLER:
            return

    unpushed = [scores.unpushed_sql(shape, CANDIDATE)] * (subject.seeds == "history")
    if subject.ranked:
        source = f"oso_ranked LEFT JOIN {tables.trends} USING (item_id)"
        rows = _filler("COALESCE(trend, 0)", source)
        yield Candidates("filler", rows, shape.fill, conditions=unpushed)
    else:
        yield from _trending(layout, shape, unpushed)


def _viewed(layout: Layout, subject: Subject, shape: Shape) -> Iterator[Candidates]:
    """Ratings and plays have no views, so there it is whatever the person rated or played."""
    is_open = "rating < 1" if layout.meaning.has_kinds and not shape.include_rated else "TRUE"
    yield Candidates("viewed", fill("parts/viewed", is_open=is_open), shape.limit)


def _trending(layout: Layout, shape: Shape, conditions: list[str]) -> Iterator[Candidates]:
    """Unboosted filler is read in its stored order, so that only its first rows are touched."""
    trends, join = tables.trends.name, layout.dialect.ordered_join_sql
    rows, unboosted = _filler("trend", trends, "place"), "COALESCE(ours.boost, 1) = 1"
    plain = Candidates("filler", rows, shape.fill, "place", [unboosted, *conditions])
    source = f"{tables.items} i {join} {trends} t ON t.item_id = i.item_id WHERE {IS_BOOSTED}"
    rows = _filler("trend", source, item="t.item_id")
    boosted = Candidates("boosted_filler", rows, shape.fill, conditions=conditions)
    whole = Candidates("members", _filler("trend", trends), shape.fill, conditions=conditions)
    return _by_size_of_category(layout, shape, whole, plain, boosted)


def _by_size_of_category(
    layout: Layout, shape: Shape, whole: Candidates, *usual: Candidates
) -> Iterator[Candidates]:
    """The `usual` filler soon meets a large category. A small one's is picked from the `whole`."""
    if not shape.members:
        yield from usual
        return
    beyond = f"({shape.members} LIMIT 1 OFFSET {FEW_MEMBERS})"
    small = whole._replace(rows=f"{whole.rows} WHERE item_id IN ({shape.members})")
    for each in (small, *usual):
        applies = f"{beyond} IS NULL" if each is small else f"{beyond} IS NOT NULL"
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
        yield Candidates("filler", _filler("COALESCE(liked, 0)", source), shape.fill)
    else:
        rows = _filler("liked", tables.item_stats.name, "liked_rank")
        usual = Candidates("filler", rows, shape.fill, "liked_rank")
        yield from _by_size_of_category(layout, shape, usual._replace(name="members"), usual)


def _filler(score: str, source: str, *more: str, item: str = "item_id") -> str:
    columns = [item, "2 AS tier", f"{score} AS score", "'popular' AS source", *more]
    return f"SELECT {', '.join(columns)} FROM {source}"


def _not_theirs(layout: Layout, subject: Subject, shape: Shape) -> Iterator[str]:
    """The conditions that leave out the subject itself, and what the user has or has dismissed."""
    if subject.item:
        yield f"{CANDIDATE} <> {subject.item}"
    if subject.cart:
        yield f"{CANDIDATE} NOT IN (SELECT item_id FROM oso_cart)"
    if subject.ranked:
        yield f"{CANDIDATE} IN (SELECT item_id FROM oso_ranked)"
        return
    if subject.leaves_out_history(shape):
        theirs = "oso_history"
        if not layout.meaning.is_opinion:
            # The return of an untimed purchase may lie before the latest events.
            is_settled = is_settled_sql(layout, shape.excludes_viewed_sql)
            latest = f"oso_history WHERE rated_at IS NOT NULL AND {is_settled}"
            theirs = "oso_settled" if shape.whole_history else latest
        yield f"{CANDIDATE} NOT IN (SELECT item_id FROM {theirs})"
    if subject.user:
        yield f"{CANDIDATE} NOT IN ({dismissed_sql(subject)})"


def dismissed_sql(subject: Subject) -> str:
    return f"SELECT item_id FROM {tables.dismissals} WHERE user_id = {subject.user}"


def settled_among_sql(layout: Layout, subject: Subject, shape: Shape, items: str) -> str:
    """Those in a SELECT of distinct items that the person's whole history keeps out of a list."""
    settled = settled_sql(layout, subject.person, shape.excludes_viewed_sql, items)
    return f"SELECT item_id FROM ({settled}) theirs"


def items_in_sql(layout: Layout, parameter: str) -> str:
    """The distinct ids in a JSON array."""
    rows = layout.dialect.json_rows_sql(
        parameter, {"item_id": layout.dialect.id_type_sql(layout.item_ids)}
    )
    return f"SELECT DISTINCT item_id FROM ({rows}) ids WHERE item_id IS NOT NULL"
