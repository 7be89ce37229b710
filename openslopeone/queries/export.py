"""Writes every list to a file or a table. Readers see the old lists or the new, never a part."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from math import inf
from typing import Any

import polars as pl
import sqlalchemy as sa

from openslopeone.catalogue.item_sql import variants_sql
from openslopeone.config import File
from openslopeone.database.bulk import ID_DTYPES
from openslopeone.database.driver import run
from openslopeone.errors import BuildError, InputError
from openslopeone.history.select import ratings_sql
from openslopeone.inputs import Id
from openslopeone.named_lists import BY_ITEM, BY_USER
from openslopeone.options import (
    FilterOptions,
    ListRequest,
    Switch,
    complete,
    list_request,
    listed_ids,
)
from openslopeone.queries import named
from openslopeone.queries.answers import by_sql
from openslopeone.queries.batch import SUBJECTS, lists_in_arrays
from openslopeone.queries.export_targets import ExportFile, ExportTable, check_table_name
from openslopeone.queries.questions import Question, ask
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.runs import Sizes
from openslopeone.schema.state import State
from openslopeone.schema.store import Store

NOT_EXPORTED = "so nothing was exported. If that is intended, export with --force."

LISTS_AT_ONCE = 1000


def export(
    store: Store,
    file: File | None,
    table: str | None,
    *,
    by: str,
    users: Iterable[Id] | None,
    format: str | None,
    limit: int | None,
    name: str | None,
    params: Mapping[str, Any] | None,
    force: bool,
    options: FilterOptions,
) -> int:
    """Returns the number of rows."""
    request = list_request(
        complete(FilterOptions, options) | ({} if limit is None else {"limit": limit})
    )
    showing = named.Showing(limit=limit, exclude=request["exclude"], params=params)
    if name is not None:
        by = store.call(_subject_of, name, showing)
        if complete(FilterOptions, options | {"exclude": None}) != complete(FilterOptions, {}):
            raise InputError("A named list has its own filters. Only `exclude` adds to them.")
    elif params:
        raise InputError("`params` are for a named list.")
    if (file is None) == (table is None):
        raise InputError("Export to either a file or a table.")
    if by not in SUBJECTS:
        raise InputError("Export by `user` or by `item`.")
    if users is not None:
        if by != "user":
            raise InputError("`users` applies only to an export by user.")
        given = listed_ids("users", users)
        # Checked before the run is recorded, or its error would keep a user's id.
        users = store.call(lambda _, state: [state.layout.user(user) for user in given])
    lists = GuardedLists(by, users, request, name, showing, Switch("").checked("force", force))
    shape, timeout = tables.export(table or "", SUBJECTS[by]), store.settings.lock_timeout
    if table is None:
        target = ExportFile(str(file), format, shape.columns.keys())
        target.check_replaceable(store.database, force=lists.force)
        with store.database.session() as connection:
            state = store.state(connection)
            return target.write(lists.read(connection, state, replacing=target.has_rows()))

    check_table_name(table)
    with store.exclusive("export", wait=timeout) as connection:
        state = store.state(connection)
        live = ExportTable(connection, state.layout, shape, timeout)
        live.check_replaceable(force=lists.force)
        return live.write(lists.read(connection, state, replacing=live.has_rows()))


@dataclass(frozen=True)
class GuardedLists:
    by: str
    users: list[Id] | None
    request: ListRequest
    name: str | None
    showing: named.Showing
    force: bool

    def read(
        self, connection: sa.Connection, state: State, *, replacing: bool
    ) -> Iterator[pl.DataFrame]:
        """The lists, or an error if they would put little or nothing in place of an export."""
        plain = None if self.name or self.request["max_per"] else self.request
        batches = every_list(
            connection, state, self.by, self.users, partial(self._question, state), plain
        )
        first = next(batches)
        # Counted after the lists' ratings were read, since a table is emptied in an instant
        # and refilled slowly. An item's list needs only the model, which a build has guarded.
        if self.by == "user" and not self.force:
            _check_ratings_are_there(connection, state)
        rows = len(first)
        yield first
        for batch in batches:
            rows += len(batch)
            yield batch
        if replacing and not rows and not self.force:
            raise BuildError(f"Every list is empty and the last export is not, {NOT_EXPORTED}")

    def _question(self, state: State, subject: Id) -> Question:
        user, item = (subject, None) if self.by == "user" else (None, subject)
        if self.name:
            return named.question(
                state, self.name, self.showing._replace(user_id=user, item_id=item)
            )
        return ask(state, BY_USER if item is None else BY_ITEM, self.request, user, item)


def _subject_of(_: sa.Connection, state: State, name: str, showing: named.Showing) -> str:
    """Whose lists a named list's export holds."""
    about = named.find(state.layout, name).kind.about
    if about not in ("user_id", "item_id"):
        raise InputError(
            f"Only a list for each user or for each item can be exported. Show {name} instead."
        )
    named.question(state, name, showing._replace(item_id=1))  # to refuse bad parameters at once
    return about.removesuffix("_id")


def _check_ratings_are_there(connection: sa.Connection, state: State) -> None:
    counts = f"SELECT COUNT(*) AS times FROM ({ratings_sql(state.layout)}) rated GROUP BY user_id"
    ratings, users = run(connection, f"SELECT SUM(times), COUNT(*) FROM ({counts}) counts").one()
    if loss := Sizes(int(ratings or 0), users, inf).loss_since(Sizes.peak(state.model)):
        raise BuildError(f"{loss}, {NOT_EXPORTED}")


def every_list(
    connection: sa.Connection,
    state: State,
    by: str,
    users: Sequence[Id] | None,
    make_question: Callable[[Id], Question],
    plain: ListRequest | None,
) -> Iterator[pl.DataFrame]:
    """At least one frame of rows. `plain` is the request, if arrays can answer it."""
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
        yield from _one_by_one(connection, layout, by, sorted(set(subjects)), make_question)
        return
    others = subjects and [each for each in subjects if each not in singly]
    yield from lists_in_arrays(connection, state, by, plain, others)
    yield from _one_by_one(
        connection, layout, by, sorted(singly & set(subjects or ())), make_question
    )


def _ids(connection: sa.Connection, select: str) -> list[Id]:
    return sorted(run(connection, select).scalars())


def _one_by_one(
    connection: sa.Connection,
    layout: Layout,
    by: str,
    subjects: Sequence[Id],
    make_question: Callable[[Id], Question],
) -> Iterator[pl.DataFrame]:
    item_type = ID_DTYPES[layout.item_ids]
    schema = {SUBJECTS[by]: ID_DTYPES[layout.user_ids] if by == "user" else item_type}
    schema |= {"position": pl.Int64(), "item_id": item_type, "score": pl.Float64()}
    schema |= {"source": pl.String(), "title": pl.String()}
    for start in range(0, len(subjects) + 1, LISTS_AT_ONCE):
        rows = []
        for subject in subjects[start : start + LISTS_AT_ONCE]:
            question = make_question(subject)
            listed = by_sql(connection, layout, question)[question.wanted]
            rows += [(subject, place, *astuple(row)) for place, row in enumerate(listed, 1)]
        yield pl.DataFrame(rows, schema, orient="row")
