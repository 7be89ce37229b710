"""A database together with its caller's settings, and the ways to do work on it."""

import re
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from shutil import which
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa

from openslopeone.config import Settings
from openslopeone.database.address import without_password
from openslopeone.database.connection import Database
from openslopeone.schema.runs import locked, recorded
from openslopeone.schema.state import State, check_agrees, read_state

T = TypeVar("T")
Arguments = ParamSpec("Arguments")


@dataclass(frozen=True)
class Store:
    database: Database
    settings: Settings
    config: Path | None = None  # the file that settings were read from
    has_own_address: bool = True  # if not, that file or the variables give it

    @property
    def arguments(self) -> dict[str, str]:
        """The `db` and `config` by which another program gets here. They hold no password."""
        url = self.database.engine.url
        is_needed = self.has_own_address or url.get_backend_name() == "sqlite"  # paths are relative
        given = {"db": is_needed and without_password(url, self.settings), "config": self.config}
        return {name: str(value) for name, value in given.items() if value}

    def runnable(self, text: str) -> str:
        """The text, with any command that starts it or is in backticks aimed at this database."""
        program = (
            ["openslopeone"] if which("openslopeone") else [sys.executable, "-m", "openslopeone"]
        )
        options = (word for name, value in self.arguments.items() for word in (f"--{name}", value))
        return re.sub(
            "(?:^|(?<=`))openslopeone(?= )", lambda _: shlex.join([*program, *options]), text
        )

    def overridden(self, **settings: Any) -> "Store":
        """The same database, with one call's own settings on top."""
        return replace(self, settings=self.settings.overridden(**settings))

    def state(self, connection: sa.Connection, *, with_model: bool = True) -> State:
        """The database's state, or an error if the settings contradict it."""
        state = read_state(connection, self.settings, with_model=with_model)
        check_agrees(state.layout, self.settings)
        return state

    def call(
        self,
        work: Callable[Concatenate[sa.Connection, State, Arguments], T],
        /,
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> T:
        """Run `work(connection, state, ...)`, which must be short and safe to repeat."""
        return self.database.retrying(
            lambda connection: work(connection, self.state(connection), *arguments, **keywords)
        )

    def write(
        self, connection: sa.Connection | None, change: Callable[..., T], /, *arguments: Any
    ) -> T:
        """Run `change(connection, state, ...)` in the caller's transaction, or with None as `call`.

        The state has no model: a transaction that read one would hold up the next build's swap,
        or fail if it had begun before the last.
        """

        def work(on: sa.Connection) -> T:
            return change(on, self.state(on, with_model=False), *arguments)

        if connection is None:
            return self.database.retrying(work)
        with self.database.joined(connection) as joined:
            return work(joined)

    @contextmanager
    def exclusive(
        self, kind: str, *, wait: int = 0, uses_polars: bool = True
    ) -> Iterator[sa.Connection]:
        """A session that holds the build lock, recorded as a run of this kind."""
        is_build = kind == "build"
        with locked(self.database, wait, uses_polars=uses_polars, is_build=is_build) as connection:
            read_state(connection, self.settings)  # to raise its error if the schema is not ours
            with recorded(self.database, connection, kind):
                yield connection
