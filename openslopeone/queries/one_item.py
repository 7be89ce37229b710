"""Questions about one user and one item: the rating they would give, and why it is listed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import sqlalchemy as sa

from openslopeone.catalogue.item_sql import detail_sql
from openslopeone.catalogue.variant_sql import boost_sql
from openslopeone.database.driver import run
from openslopeone.errors import InputError
from openslopeone.history.select import ratings_sql
from openslopeone.history.source_rows import Person
from openslopeone.ids import Id
from openslopeone.list_kinds import BY_ITEM, BY_USER
from openslopeone.model.constants import SCORE_DECIMALS, USER_DAMPING, WEIGHT_DAMPING
from openslopeone.model.sources import SOURCES, source_of
from openslopeone.options import ListRequest
from openslopeone.queries import scores
from openslopeone.queries.questions import ask
from openslopeone.queries.shape import Shape, shaped
from openslopeone.queries.statements import Subject, own_sql
from openslopeone.results import Explanation, Prediction, Reason
from openslopeone.schema.layout import Layout
from openslopeone.schema.state import State
from openslopeone.schema.templates import fill

IS_ASKED = "p.item_id2 = :item_id"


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
    personal, is_open = (
        round(sum(evidence), SCORE_DECIMALS),
        any(row.item_id == item for row in rows),
    )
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
