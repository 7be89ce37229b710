"""The one class that programs use.

Methods import their heavy parts when called, so that a process that only serves lists loads
neither the compiler, the file readers nor Alembic.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

import sqlalchemy as sa

from openslopeone.config import Settings, default_file, load_settings, parse_settings
from openslopeone.errors import BuildRunningError, InputError
from openslopeone.queries import answers, plain
from openslopeone.queries.options import ListOptions, Request
from openslopeone.results import (
    Builder,
    BuildReport,
    Explanation,
    Id,
    ImportReport,
    Method,
    Pairs,
    Prediction,
    Recommendation,
    RefreshReport,
    Status,
    Values,
)
from openslopeone.storage import writes
from openslopeone.storage.address import create_engine
from openslopeone.storage.database import Database
from openslopeone.storage.state import State, check_agrees, read_state

if TYPE_CHECKING:
    from openslopeone.evaluation import Evaluation
    from openslopeone.importing import Source

T = TypeVar("T")
File = str | os.PathLike[str]


class OpenSlopeOne:
    """Recommendations from one database. Share one between threads, and across a fork.

    `database` is a URL or an Engine, and `settings` take the names that config.ini uses. With no
    database given, a config.ini in the current folder is read. Nothing connects until a call.
    """

    def __init__(
        self,
        database: str | sa.URL | sa.Engine | Settings | None = None,
        *,
        config: File | None = None,
        **settings: Any,
    ) -> None:
        if isinstance(database, sa.URL):
            database = database.render_as_string(hide_password=False)
        if isinstance(database, Settings):
            self.settings = replace(database, **parse_settings(settings, "the arguments"))
        elif database is None:
            self.settings = load_settings(config or default_file(), settings)
        elif isinstance(database, sa.Engine):
            self.settings = load_settings(config, settings)
        else:  # an empty URL is a mistake, not a wish for the default
            self.settings = load_settings(config, settings | {"url": database or "?"})
        engine = database if isinstance(database, sa.Engine) else create_engine(self.settings)
        self._database = Database(engine, owned=engine is not database)

    @classmethod
    def from_config(cls, path: File = "config.ini", **settings: Any) -> Self:
        """From a config.ini, or the original's config.ini.php. Keywords override the file."""
        return cls(config=path, **settings)

    def close(self) -> None:
        """Close idle connections. An Engine that was passed in is left alone."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"OpenSlopeOne({self._database.name!r})"

    def get_recommended_items_by_user(
        self, user_id: Id, limit: int = 20, **options: Unpack[ListOptions]
    ) -> list[Recommendation]:
        """The best items for the user's current ratings, then popular ones if those run out."""
        return self._ask(answers.by_user, user_id, Request(limit, **options))

    def get_recommended_items_by_id(
        self, item_id: Id, limit: int = 20, **options: Unpack[ListOptions]
    ) -> list[Recommendation]:
        """The items that people who like this one also like."""
        return self._ask(answers.by_item, item_id, Request(limit, **options))

    def get_recommended_items_by_ratings(
        self,
        ratings: Mapping[Id, float] | Iterable[Id],
        limit: int = 20,
        **options: Unpack[ListOptions],
    ) -> list[Recommendation]:
        """For a visitor with no stored history. With values=events, a list of ids will do."""
        if isinstance(ratings, str):
            raise InputError("`ratings` must map item ids to ratings, such as {7: 4.5}.")
        given = dict(ratings) if isinstance(ratings, Mapping) else dict.fromkeys(ratings)
        return self._ask(answers.by_ratings, given, Request(limit, **options))

    def predict(
        self, user_id: Id, item_id: Id, method: Method = "neighbors", *, min_support: int = 1
    ) -> Prediction:
        """The rating that the user would give, clipped to the scale."""
        request = Request(method=method, min_support=min_support)
        return self._ask(answers.predict, user_id, item_id, request)

    def explain(
        self, user_id: Id, item_id: Id, method: Method = "neighbors", *, min_support: int = 1
    ) -> Explanation:
        """The user's items behind this item's score in their list."""
        request = Request(method=method, min_support=min_support)
        return self._ask(answers.explain, user_id, item_id, request)

    def rate(self, user_id: Id, item_id: Id, rating: float | None = None) -> None:
        """Store or replace a rating or a play count. An event needs no value."""
        self._ask(writes.rate, user_id, item_id, rating)

    def unrate(self, user_id: Id, item_id: Id) -> None:
        """Delete a rating, if there is one."""
        self._ask(writes.unrate, user_id, item_id)

    def set_item(
        self,
        item_id: Id,
        *,
        title: str | None = None,
        categories: Iterable[str] | None = None,
        hidden: bool | None = None,
    ) -> None:
        """Describe or hide an item, with effect at once. What is not given stays as it was."""
        if categories is not None:
            categories = [categories] if isinstance(categories, str) else list(categories)
        self._ask(writes.set_item, item_id, title, categories, hidden)

    def forget_user(self, user_id: Id) -> None:
        """Delete the user's ratings, our copy of them, and their share of the pair sums."""
        from openslopeone.builders.refresh import withdraw

        self._ask(writes.erase_user, user_id)
        try:
            with self._exclusive("forget", wait=self.settings.lock_timeout) as connection:
                withdraw(connection, self._state(connection), user_id)
        except BuildRunningError as error:
            raise BuildRunningError(
                f"{error} The user's ratings are deleted; call again, or refresh, for the rest."
            ) from None

    def migrate(self) -> None:
        """Create or upgrade the tables and procedures, and record the settings. Safe to repeat."""
        from openslopeone import installing
        from openslopeone.storage.lock import locked

        with locked(self._database, self.settings.lock_timeout) as connection:
            installing.migrate(connection, self.settings)

    def import_ratings(
        self,
        source: Source,
        *,
        values: Values | None = None,
        scale: tuple[float, float] | None = None,
        **reading: Any,
    ) -> ImportReport:
        """Store a file, a data frame or (user, item, rating) rows: all of it, or none.

        `reading` takes user_column, item_column, value_column, time_column, delimiter, header,
        encoding and skip_bad_rows. An empty database is set up first.
        """
        from openslopeone import loading

        settings = self._with(values=values, scale=scale)
        return loading.import_ratings(self._database, settings, source, reading)

    def import_items(self, source: Source, **reading: Any) -> ImportReport:
        """Store titles, categories and hidden flags: those of them that the source has."""
        from openslopeone import loading

        return loading.import_items(self._database, self.settings, source, reading)

    def build(
        self,
        builder: Builder = "python",
        pairs: Pairs | None = None,
        *,
        bipolar: bool | None = None,
        force: bool = False,
        scheduler: str | None = None,
        progress: bool = False,
    ) -> BuildReport:
        """Make a new model beside the live one, and swap it in. Later builds keep its options.

        `force` accepts ratings that are empty or mostly gone. The dask builder needs a `scheduler`.
        """
        from openslopeone.builders.build import Build, check_builder
        from openslopeone.installing import ready_to_sum

        check_builder(builder, scheduler)
        settings = self._with(pairs=pairs, bipolar=bipolar)
        with self._exclusive("build") as connection:
            state = ready_to_sum(connection, settings)
            options = (builder, force, scheduler, progress)
            return Build(self._database, connection, state, settings, *options).run()

    def refresh(self) -> RefreshReport:
        """Update the pair sums with every change since the last build or refresh."""
        from openslopeone.builders.refresh import refresh
        from openslopeone.installing import ready_to_sum

        with self._exclusive("refresh") as connection:
            return refresh(connection, ready_to_sum(connection, self.settings))

    def status(self) -> Status:
        """The model's age and size, and the latest builds."""
        from openslopeone.storage.status import read_status

        return self._ask(read_status, self._database.name)

    def sql(self, name: str) -> str:
        """One of the queries in sql/, such as "recommend_by_user", to suit this database."""
        return self._ask(lambda _, state: plain.to_paste(state.layout, name))

    def export(
        self,
        file: File | None = None,
        *,
        table: str | None = None,
        by: str = "user",
        limit: int = 20,
        format: str | None = None,
        exclude: Iterable[Id] | None = None,
        only: Iterable[Id] | None = None,
        category: str | None = None,
        fallback: bool = True,
    ) -> int:
        """Write every user's or item's default list to a file or a table. Returns the rows."""
        from openslopeone.exporting import lists, targets

        request = Request(limit, exclude=exclude, only=only, category=category, fallback=fallback)
        if (file is None) == (table is None):
            raise InputError("Export to either a file or a table.")
        if table is not None:
            with self._exclusive("export", wait=self.settings.lock_timeout) as connection:
                state = self._state(connection)
                batches = lists.every_list(connection, state, by, request)
                return targets.to_table(connection, state, table, batches, self.settings)
        with self._database.session() as connection:
            batches = lists.every_list(connection, self._state(connection), by, request)
            return targets.to_file(str(file), format, batches)

    def evaluate(
        self,
        source: Source | None = None,
        *,
        test: Source | None = None,
        reading: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Evaluation:
        """Compare the methods on a file, or on the stored ratings. Nothing is written.

        `options` are split, test_size, seed, k, methods and compare; `reading` is as for an import.
        """
        from openslopeone import evaluation, importing
        from openslopeone.storage.frames import stored_ratings

        names = ("scale", "exclude_top", "max_user_ratings")
        known: State | Settings = self.settings
        values = self.settings.values or "ratings"
        if source is None:
            with self._database.session() as connection:
                known = self._state(connection)
                frame, values = stored_ratings(connection, known.layout), known.layout.values

        def read(given: Source) -> Any:
            return importing.read_ratings(given, values=values, scale=known.scale, **reading or {})

        return evaluation.evaluate(
            frame if source is None else read(source).frame,
            test=None if test is None else read(test).frame,
            values=values,
            **{name: getattr(known, name) for name in names if getattr(known, name)} | options,
        )

    def _with(self, **arguments: Any) -> Settings:
        return replace(self.settings, **parse_settings(arguments, "the arguments"))

    def _state(self, connection: sa.Connection) -> State:
        state = read_state(connection, self.settings)
        check_agrees(state.layout, self.settings)
        return state

    def _ask(self, work: Callable[..., T], *arguments: Any) -> T:
        return self._database.retrying(lambda on: work(on, self._state(on), *arguments))

    @contextmanager
    def _exclusive(self, kind: str, *, wait: int = 0) -> Iterator[sa.Connection]:
        """The build lock, with a row in the history."""
        from openslopeone.storage.lock import locked, recorded

        with locked(self._database, wait) as connection:
            read_state(connection, self.settings)  # for its message, if the schema is not ours
            with recorded(self._database, connection, kind):
                yield connection
