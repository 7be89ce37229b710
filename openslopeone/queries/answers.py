"""Answering one question in SQL: a list, the rating a user would give, or why an item is listed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import sqlalchemy as sa

from openslopeone.catalogue.item_sql import boost_sql, detail_sql
from openslopeone.database.driver import fill, run
from openslopeone.errors import InputError
from openslopeone.history.select import is_long_sql, ratings_sql
from openslopeone.history.source_rows import Person
from openslopeone.inputs import Id
from openslopeone.model.constants import (
    SCORE_DECIMALS,
    SOURCES,
    USER_DAMPING,
    WEIGHT_DAMPING,
    source_of,
)
from openslopeone.named_lists import BY_ITEM, BY_USER
from openslopeone.options import ListRequest
from openslopeone.queries import scores
from openslopeone.queries.questions import Question, as_json, ask
from openslopeone.queries.shape import Shape, shaped
from openslopeone.queries.statements import (
    DEEPER,
    TRIED_BESIDES,
    TRIED_PER_PLACE,
    Subject,
    items_in_sql,
    list_sql,
    own_sql,
    ruled_out_among_sql,
    without_fallback,
)
from openslopeone.results import Explanation, Prediction, Reason, Recommendation
from openslopeone.schema.layout import Layout
from openslopeone.schema.state import State

IS_ASKED = "p.item_id2 = :item_id"


class Caps:
    """Counts a list's rows by their groups. sql/procedures/capped.sql has the same rule."""

    def __init__(self, shape: Shape) -> None:
        self._most = {group[0]: most for group, most in shape.caps}
        self._used: Counter[str] = Counter()

    def admits(self, groups: str, source: str) -> bool:
        """Whether the next row fits, in which case it is counted. A pin always fits."""
        names = [name for name in groups.split("|") if len(name) > 1]
        if source != "pinned" and any(self._used[name] >= self._most[name[0]] for name in names):
            return False
        self._used.update(names)
        return True


def by_sql(connection: sa.Connection, layout: Layout, question: Question) -> list[Recommendation]:
    """All of the question's rows, before any page is cut."""
    limit = question.parameters["limit"]
    depth = TRIED_PER_PLACE * limit + TRIED_BESIDES if question.shape.caps else limit
    while True:
        deeper = question._replace(parameters=question.parameters | {"limit": depth})
        rows = _for_long_history(connection, layout, deeper)
        rows = _rows(connection, layout, *deeper[:3]) if rows is None else rows
        caps = Caps(question.shape)
        kept = [row for row in rows if not question.shape.caps or caps.admits(row[4], row.source)]
        if len(kept) >= limit or len(rows) < depth:
            return [Recommendation(row[0], float(row[1]), *row[2:4]) for row in kept[:limit]]
        depth *= DEEPER


def _rows(
    connection: sa.Connection, layout: Layout, subject: Subject, whole: Shape, given: dict[str, Any]
) -> Sequence[Any]:
    for shape in filter(None, (without_fallback(subject, whole), whole)):
        rows = run(connection, list_sql(layout, subject, shape), **given).all()
        if len(rows) == given["limit"]:
            break
    return rows


def _for_long_history(
    connection: sa.Connection, layout: Layout, question: Question
) -> Sequence[Any] | None:
    """Make a longer list from the latest events, and look only its items up among all the others.

    Gives None if the history is short, or if the person turns out to have too many of them.
    """
    subject, shape, parameters, _ = question
    if layout.meaning.is_opinion or subject.given or not subject.leaves_out_history(shape):
        return None
    is_long, ruled_out = _long_history_sql(layout, subject, shape)
    if not run(connection, is_long, **parameters).scalar():
        return None
    limit = parameters["limit"]
    deeper = parameters | {"limit": TRIED_PER_PLACE * limit + TRIED_BESIDES}
    rows = _rows(connection, layout, subject, replace(shape, whole_history=False), deeper)
    items = as_json([row.item_id for row in rows])
    theirs = set(run(connection, ruled_out, **parameters, items=items).scalars())
    others = [row for row in rows if row.item_id not in theirs]
    return others[:limit] if len(others) >= limit or len(rows) < deeper["limit"] else None


@lru_cache(maxsize=100)
def _long_history_sql(layout: Layout, subject: Subject, shape: Shape) -> tuple[str, str]:
    ruled_out = ruled_out_among_sql(layout, subject, shape, items_in_sql(layout, ":items"))
    return f"SELECT {is_long_sql(layout, subject.person)}", ruled_out


def predict(
    connection: sa.Connection, state: State, user: Id, item: Id, request: ListRequest
) -> Prediction:
    if request["method"] == "popular":
        raise InputError("The popular method ranks items, and predicts no rating.")
    if request["method"] == "neighbors" and request["min_support"] > 1:
        raise InputError("In a prediction, `min_support` applies to the classic methods only.")
    layout, (shape, parameters) = state.layout, shaped(state, request)
    ids = {"user_id": layout.user(user), "item_id": layout.item(item)}
    row = run(connection, _prediction_sql(layout, shape), **parameters, **ids).one()
    low, high = layout.meaning.declared_scale(state.scale) or (row.lowest, row.highest)
    return Prediction(float(min(max(row.rating, low), high)), int(row.support), row.source)


def explain(
    connection: sa.Connection, state: State, user: Id | None, item: Id, request: ListRequest
) -> Explanation:
    layout, (subject, shape, ids, _) = state.layout, ask(state, BY_USER, request, user)
    ids["item_id"] = item = layout.item(item)
    if layout.has_variants and shape.method == "neighbors":
        ids["item_id"] = run(connection, own_sql(layout, Subject.of(BY_ITEM)), **ids).scalar()
    rows = run(connection, _explanation_sql(layout, subject.person, shape), **ids).all()
    if request["method"] == "neighbors":
        return replace(_sum_of_terms(ids["item_id"], rows), item_id=item)
    terms = [row for row in rows if row.source == request["method"]] or rows
    source = terms[0].source
    if source is None or source == "popular":
        return Explanation(ids["item_id"], float(rows[0].liked or 0), "popular", ())
    weights = [1 if source == "basic" else int(term.support) for term in terms]
    shares = [
        term.score * weight / sum(weights) for term, weight in zip(terms, weights, strict=True)
    ]
    return _explained(ids["item_id"], source, terms, shares)


def _sum_of_terms(item: Id, rows: Sequence[Any]) -> Explanation:
    """The prior is shared among the reasons that speak for the item, so that they still add up."""
    first, evidence = rows[0], [row.evidence or 0.0 for row in rows]
    boost = float(first.boost)
    personal = round(sum(evidence), SCORE_DECIMALS)
    is_open = any(row.item_id == item for row in rows)
    if first.trend is None or personal < 0 or not (personal or first.is_hot):
        return Explanation(item, round(boost * (first.trend or 0), SCORE_DECIMALS), "popular", ())
    source = SOURCES[source_of(personal, first.plain_prior, first.is_hot, is_open)]
    if source == "trending":
        score = round(boost * (sum(evidence) + first.prior), SCORE_DECIMALS)
        return Explanation(item, score, source, (), boost * first.prior)
    lift = first.prior / sum(term for term in evidence if term > 0)
    shares = [boost * (term + lift * max(term, 0)) for term in evidence]
    return _explained(item, source, rows, shares, boost * first.prior)


def _explained(
    item: Id, source: str, terms: Sequence[Any], shares: list[float], prior: float = 0.0
) -> Explanation:
    reasons = [
        Reason(term.item_id, float(term.rating), share, term.title)
        for term, share in zip(terms, shares, strict=True)
        if share or source not in SOURCES
    ]
    reasons.sort(key=lambda reason: (-reason.contribution, reason.item_id))
    return Explanation(item, round(sum(shares), SCORE_DECIMALS), source, tuple(reasons), prior)


@cache
def _prediction_sql(layout: Layout, shape: Shape) -> str:
    if shape.method == "neighbors":
        dampings = {"user_damping": f"{USER_DAMPING}e0", "weight_damping": f"{WEIGHT_DAMPING}e0"}
        estimate = fill("parts/neighbors_rating", **dampings)
    else:
        estimate = scores.classic_sql(layout, shape, "p.item_id2", IS_ASKED)
    query = fill("parts/predict", scores=estimate)
    return scores.with_sql(query, oso_history=ratings_sql(layout, Person(":user_id")))


@cache
def _explanation_sql(layout: Layout, person: Person, shape: Shape) -> str:
    """The list's own scores, grouped by the user's item instead of by the recommended one."""
    if shape.method == "neighbors":
        terms = scores.evidence_sql(layout, shape, ":item_id")
    elif shape.method == "popular":
        terms = "SELECT NULL AS item_id, 'popular' AS source"
    else:
        terms = scores.classic_sql(
            layout, shape, "p.item_id1", f"{IS_ASKED} AND {scores.WITHIN_LIMIT}"
        )
    query = fill(
        "parts/explain",
        scores=terms,
        hot=scores.hot_sql(),
        prior=scores.prior_sql(person),
        visit=scores.VISIT,
        boost=boost_sql(layout, ":item_id"),
        title=detail_sql(layout, "title", "scored.item_id"),
    )
    return scores.with_sql(
        query,
        **scores.histories(layout, person, shape),
        oso_seeds=scores.seeds_sql(layout),
    )
