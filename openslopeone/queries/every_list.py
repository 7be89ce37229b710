"""The lists of an export: in arrays where that gives the same, and otherwise one by one in SQL."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple

import polars as pl
import sqlalchemy as sa

from openslopeone.catalogue.variant_sql import variants_sql
from openslopeone.database.driver import run
from openslopeone.database.fetch import ID_DTYPES
from openslopeone.history.select import ratings_sql
from openslopeone.ids import Id
from openslopeone.options import ListRequest
from openslopeone.queries.answers import by_sql
from openslopeone.queries.batch import SUBJECTS, lists_in_arrays
from openslopeone.queries.questions import Question
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.state import State

LISTS_AT_ONCE = 1000


def every_list(
    connection: sa.Connection,
    state: State,
    by: str,
    users: Sequence[Id] | None,
    pose: Callable[[Id], Question],
    plain: ListRequest | None,
) -> Iterator[pl.DataFrame]:
    """At least one frame of rows. `plain` is the request behind `pose`, if arrays can answer it."""
    layout, subjects, singly = state.layout, users, set()
    if by == "item":
        modelled = variants_sql(layout, f"SELECT item_id FROM {tables.trends}")
        hidden = f"SELECT item_id FROM {tables.items} WHERE hidden = 1"
        subjects = sorted({*_ids(connection, modelled)} - {*_ids(connection, hidden)})
        ruled = " UNION ".join(
            f"SELECT item_id{n} AS item_id FROM {tables.pair_rules}" for n in (1, 2)
        )
        singly = set(_ids(connection, variants_sql(layout, ruled)))
    if plain is None:
        if subjects is None:
            subjects = _ids(
                connection, f"SELECT DISTINCT user_id FROM ({ratings_sql(layout)}) rated"
            )
        yield from _one_by_one(connection, layout, by, sorted(set(subjects)), pose)
        return
    others = subjects and [each for each in subjects if each not in singly]
    yield from lists_in_arrays(connection, state, by, plain, others)
    yield from _one_by_one(connection, layout, by, sorted(singly & set(subjects or ())), pose)


def _ids(connection: sa.Connection, select: str) -> list[Id]:
    return sorted(run(connection, select).scalars())


def _one_by_one(
    connection: sa.Connection,
    layout: Layout,
    by: str,
    subjects: Sequence[Id],
    pose: Callable[[Id], Question],
) -> Iterator[pl.DataFrame]:
    item_type = ID_DTYPES[layout.item_ids]
    schema = {SUBJECTS[by]: ID_DTYPES[layout.user_ids] if by == "user" else item_type}
    schema |= {"position": pl.Int64(), "item_id": item_type, "score": pl.Float64()}
    schema |= {"source": pl.String(), "title": pl.String()}
    for start in range(0, len(subjects) + 1, LISTS_AT_ONCE):
        rows = []
        for subject in subjects[start : start + LISTS_AT_ONCE]:
            question = pose(subject)
            listed = by_sql(connection, layout, question)[question.wanted]
            rows += [(subject, place, *astuple(row)) for place, row in enumerate(listed, 1)]
        yield pl.DataFrame(rows, schema, orient="row")
