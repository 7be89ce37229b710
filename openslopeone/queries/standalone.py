"""The lists for other languages: as SQL to paste, and as procedures to CALL.

No Python checks the model before these run, so each carries a guard that fails instead of giving
a wrong list.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import sqlalchemy as sa

from openslopeone.catalogue.item_sql import detail_sql, product_sql
from openslopeone.database.driver import fill
from openslopeone.errors import InputError
from openslopeone.history.select import is_long_sql
from openslopeone.inputs import MAX_CATEGORY_LENGTH
from openslopeone.named_lists import LIST_KINDS, OWN_ITEMS
from openslopeone.options import Method
from openslopeone.queries.shape import NO_FALLBACK, Shape
from openslopeone.queries.statements import (
    TRIED_BESIDES,
    TRIED_PER_PLACE,
    Subject,
    list_sql,
    ruled_out_among_sql,
    without_fallback,
)
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout, layout_digests
from openslopeone.schema.state import HAS_VARIANTS, State
from openslopeone.values import EVENTS

IN_CATEGORY = "_in_category"
MOST_HELD_ROWS = 1000  # that a procedure holds as JSON
OUTDATED_QUERY = "This query was made for other tables. Print it again with `openslopeone sql`."
OUTDATED_PROCEDURE = (
    "This procedure is out of date. "
    "Run `openslopeone migrate` as an account that may create routines."
)


class Query(NamedTuple):
    purpose: str
    subject: Subject
    method: Method = "neighbors"


QUERIES = {
    kind.name: Query(kind.purpose, Subject.of(kind)) for kind in LIST_KINDS if kind.has_query
}
QUERIES |= {
    kind.classic: Query(f"{kind.purpose} by weighted Slope One", Subject.of(kind), "weighted")
    for kind in LIST_KINDS
    if kind.classic
}
# Each list of the default method also comes with a filter by category.
NAMES = [*QUERIES, *(name + IN_CATEGORY for name, q in QUERIES.items() if q.method == "neighbors")]


def allowing_for_variants(connection: sa.Connection, layout: Layout) -> Layout:
    """SQL that is kept allows for them once an item has a parent, and so before a build does."""
    has_parents = sa.exists().where(tables.items.c.parent != "") | HAS_VARIANTS
    found = layout.linked("parent") or connection.scalar(sa.select(has_parents))
    return replace(layout, has_variants=bool(found))


def paste(connection: sa.Connection, state: State, name: str) -> str:
    return to_paste(allowing_for_variants(connection, state.layout), name)


def to_paste(layout: Layout, name: str) -> str:
    """One query as text for a program in any language."""
    if name not in NAMES:
        raise InputError(f"There is no such query. Ask for one of {', '.join(NAMES)}.")
    query = _query(name)
    checks = *model_checks(layout, query, OUTDATED_QUERY), *_cart_checks(query)
    failures = "\n  OR ".join(layout.dialect.fail_sql(*check) for check in checks)
    guard = fill("parts/guard", readiness=readiness_sql(layout, query), failures=failures)
    sql = list_sql(layout, query.subject, _shape(layout, name, guard)).replace("\\:", ":")
    return (
        f"-- {query.purpose}, in at most `limit` rows.\n"
        f"-- `openslopeone sql {name}` prints this query to suit your database.\n{sql};\n"
    )


@cache
def list_procedures(layout: Layout) -> dict[str, str]:
    """Each query wrapped in a stored procedure, by name."""
    id_type = layout.dialect.id_type_sql
    types = {
        "user_id": id_type(layout.user_ids),
        "item_id": id_type(layout.item_ids),
        "item_ids": "LONGTEXT CHARACTER SET utf8mb4",
        "category": id_type("text").replace("255", str(MAX_CATEGORY_LENGTH)),
        "limit": "INT UNSIGNED",
    }
    parameter = re.compile(rf"(?<!\\):({'|'.join(types)})\b")
    made = {}
    for name in NAMES:
        sql = _procedure_body(layout, name)
        used = set(parameter.findall(sql))
        query = _query(name)
        checks = signals_sql((*model_checks(layout, query), *_cart_checks(query)))
        made[f"oso_{name}"] = fill(
            "procedures/list",
            name=f"oso_{name}",
            parameters=", ".join(f"oso_{each} {types[each]}" for each in types if each in used),
            readiness=readiness_sql(layout, query, "id types"),
            checks=parameter.sub(r"oso_\1", checks),
            query=parameter.sub(r"oso_\1", sql),
        )
    return made


def _query(name: str) -> Query:
    return QUERIES[name.removesuffix(IN_CATEGORY)]


def signals_sql(checks: Iterable[tuple[str, str]]) -> str:
    """The lines by which a procedure fails under each condition, with its message."""
    return "\n".join(
        f"IF {condition} THEN\n  SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = '{text}';\nEND IF;"
        for condition, text in checks
    )


def model_checks(
    layout: Layout, query: Query, outdated: str = OUTDATED_PROCEDURE
) -> Iterator[tuple[str, str]]:
    """Each answer of `readiness_sql` under which the list would be wrong, with what to say."""
    yield "layouts = 0", outdated
    is_classic = query.method not in ("neighbors", "popular")
    build = "Run `openslopeone build`" + " with pairs=all" * is_classic
    if is_classic and layout.meaning.has_kinds:
        yield "models = 0", "The classic lists need ratings or plays, and these are events."
    else:
        yield "models = 0", f"No model to read. {build}, or retry in a new transaction."


def readiness_sql(layout: Layout, query: Query, *also_depends_on: str, more: str = "") -> str:
    """`more` adds columns."""
    digests, depends_on = layout_digests(layout), ["catalogue", *also_depends_on]
    depends_on += ["history"] * bool(query.subject.user) + ["id types"] * bool(
        query.subject.cart or layout.has_variants
    )
    current = [f"INSTR(s.layout_digests, '{digests[each]}')" for each in depends_on]
    if query.method == "neighbors" and not layout.has_variants:
        current.append(f"NOT EXISTS (SELECT 1 FROM {tables.variants})")
    classic = f"m.has_all_pairs AND m.built_values <> '{EVENTS.name}'"
    needs = {
        "neighbors": "m.has_neighbors",
        "popular": "TRUE",
        "bipolar": f"{classic} AND m.has_bipolar",
    }
    return fill(
        "parts/readiness",
        current=" AND ".join(current),
        needs=needs.get(query.method, classic),
        more=more,
    )


def _cart_checks(query: Query) -> Iterator[tuple[str, str]]:
    if cart := query.subject.cart:
        found = f"COALESCE(UPPER(JSON_TYPE(COALESCE({cart}, '[]'))), '')"
        yield f"{found} <> 'ARRAY'", "The cart must be a JSON array of ids, such as [3, 7]."


def _procedure_body(layout: Layout, name: str) -> str:
    """The list's statement, after any quicker ways that are likely to give the same rows."""
    subject, shape, dialect = _query(name).subject, _shape(layout, name), layout.dialect
    columns = {"item_id": dialect.id_type_sql(layout.item_ids), "score": "DOUBLE"}
    columns["source"] = dialect.id_type_sql("text")
    parts = {
        "scored": dialect.json_rows_sql("oso_scored", columns),
        "as_json": dialect.json_array_sql("JSON_ARRAY(item_id, score, source)"),
        "most_rows": MOST_HELD_ROWS,
    }

    def after(attempt: str, otherwise: str, **more: object) -> str:
        title = detail_sql(layout, "title", "listed.item_id")
        tried = fill(f"procedures/{attempt}", **parts, **more)
        return fill(
            "procedures/held_first",
            **parts,
            attempt=tried,
            title=title,
            product=product_sql(layout, "listed.item_id"),
            query=otherwise,
        )

    sql = list_sql(layout, subject, shape)
    if unfilled := without_fallback(subject, shape):
        sql = after("unfilled", sql, unfilled=list_sql(layout, subject, unfilled))
    if (
        subject.leaves_out_history(shape)
        and shape.method == "neighbors"
        and not layout.meaning.is_opinion
    ):
        latest = replace(shape, limit="oso_depth", fill=NO_FALLBACK, whole_history=False)
        sql = after(
            "long_history",
            sql,
            is_long=is_long_sql(layout, subject.person),
            depth=f"{TRIED_PER_PLACE} * :limit + {TRIED_BESIDES}",
            unfilled=list_sql(layout, subject, latest),
            ruled_out=ruled_out_among_sql(
                layout, subject, shape, f"SELECT item_id FROM ({parts['scored']}) tried"
            ),
        )
    return sql


def _shape(layout: Layout, name: str, guard: str | None = None) -> Shape:
    query = _query(name)
    shape = Shape(query.method, guard=guard)
    if name.endswith(IN_CATEGORY):
        shape = shape.within(layout, [":category"])
    return replace(shape, exclude_top=None) if query.subject.seeds in OWN_ITEMS else shape
