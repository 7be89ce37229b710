"""What every command shares: its options, its output, logging, and the one error handler."""

import atexit
import csv
import gc
import io
import json
import logging
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from datetime import date
from decimal import Decimal
from typing import Any, TypeVar, get_args

import click

from openslopeone import options
from openslopeone.config import default_file
from openslopeone.errors import BuildRunningError, OpenSlopeOneError
from openslopeone.facade import OpenSlopeOne
from openslopeone.inputs import printable, spreadsheet_text
from openslopeone.options import Option, declared
from openslopeone.values import Values

BUSY = 75  # EX_TEMPFAIL
log = logging.getLogger("openslopeone")

F = TypeVar("F", bound=Callable[..., Any])

METAVARS: dict[type, str] = dict.fromkeys((options.Ids, options.VisitorId, options.Parent), "ID")


METAVARS |= {options.Category: "NAME", options.Time: "TIME", options.Duration: "AGE"}
METAVARS |= {options.Range: "LOW,HIGH", options.Caps: "GROUP:N,..."}


class Commands(click.Group):
    """Refuses an option that is given twice, and turns our errors into exit codes."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:  # Click sets this during tab completion
            check_nothing_twice(ctx, args)
        return super().parse_args(ctx, args)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            check_nothing_twice(click.Context(command, ctx, name), rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except OpenSlopeOneError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(BUSY if isinstance(error, BuildRunningError) else 1)


class ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(printable(record.getMessage()), err=True)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--db", metavar="URL", help="Such as mysql+pymysql://app@host/shop.")
@click.option("--config", metavar="FILE", help="Settings. [default: ./config.ini, if it exists]")
@click.version_option(package_name="openslopeone")
@click.pass_context
def main(ctx: click.Context, db: str | None, config: str | None) -> None:
    """Recommendations from the database you already have.

    Start with `demo`; then `import FILE`, `build` and `recommend --user ID`. With nothing
    configured, the database is the SQLite file openslopeone.db in the current folder.

    Exit codes: 0 success, 1 failure, 2 usage, 75 another build is running.
    """
    # Searching the libraries for garbage as they load, and at exit, would take most of a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    handler = ToStderr()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    ctx.call_on_close(lambda: log.removeHandler(handler))


def engine(**settings: Any) -> OpenSlopeOne:
    """The configured engine, with a command's flags on top, open until the command ends."""
    root = click.get_current_context().find_root()
    config = root.params["config"] or default_file()
    return root.with_resource(OpenSlopeOne(root.params["db"], config=config, **settings))


def _together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def parameters(*option_sets: type) -> Callable[[F], F]:
    """A parameter for each option in the sets."""
    every = {name: option for each in option_sets for name, option in declared(each).items()}
    return _together(*(_parameter(name, option) for name, option in every.items()))


def given(values: Mapping[str, Any], option_set: type | None = None) -> Any:
    """The parameters that have a value; with an option set, only those that belong to it."""
    names = declared(option_set) if option_set else values
    return {name: values[name] for name in names if values[name] not in (None, ())}


def check_nothing_twice(ctx: click.Context, arguments: list[str]) -> None:
    """Refuse an option that takes one value and is given twice. Click would keep the last."""
    # This parse ignores every other mistake, and leaves it for the real parse to report.
    trial = click.Context(ctx.command, ctx.parent, resilient_parsing=True)
    _, _, found = ctx.command.make_parser(trial).parse_args(list(arguments))
    for parameter, times in Counter(found).items():
        if times > 1 and not parameter.multiple:
            names = "/".join([*parameter.opts, *parameter.secondary_opts])
            raise click.UsageError(f"{names} was given more than once.", ctx)


def _parameter(name: str, option: Option) -> Callable[[F], F]:
    flag = "--" + (option.flag or name).replace("_", "-")
    details: dict[str, Any] = {"help": option.help, "default": option.default, "show_default": True}
    if isinstance(option, options.Switch):
        flag += "" if option.default is False else f"/--no-{flag[2:]}"
        details |= {"is_flag": True}
    elif isinstance(option, options.Count):
        details |= {"type": click.IntRange(option.least), "metavar": "N"}
    elif isinstance(option, options.Number | options.Share):
        details |= {"type": float}
    elif isinstance(option, options.Choice):
        details |= {"type": click.Choice(option.choices)}
    details |= {"metavar": METAVARS[type(option)]} if type(option) in METAVARS else {}
    if option.takes_several:
        details |= {"multiple": True, "help": f"{option.help} May be repeated."}
    return click.option(flag, name, **details)


user_option = click.option("--user", "user_id", metavar="ID", required=True)
item_option = click.option("--item", "item_id", metavar="ID", required=True)
params_option = click.option(
    "--param",
    "params",
    metavar="NAME=VALUE",
    multiple=True,
    callback=lambda _, __, given: dict(each.partition("=")[::2] for each in given) or None,
    help="A parameter of the named list's `where`. May be repeated.",
)
limit_option = click.option(
    "--limit", type=click.IntRange(0), metavar="N", help="[default: 20, or a named list's own]"
)
output_format = click.option(
    "--format", "form", type=click.Choice(["table", "json", "csv"]), default="table"
)
meaning = _together(
    click.option(
        "--values",
        type=click.Choice(get_args(Values)),
        help="What the numbers are: ratings, play counts, or nothing (purchases, views).",
    ),
    click.option("--scale", type=(float, float), metavar="LOW HIGH", help="The rating scale."),
)


def show_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, default=_plain))


def _plain(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else asdict(value)


def show_record(value: Any, form: str) -> None:
    """Show a result as JSON, or its single-valued fields as one row."""
    if form == "json":
        show_json(value)
        return
    row = {name: cell for name, cell in asdict(value).items() if not isinstance(cell, dict | tuple)}
    show_rows([row], list(row), form)


def show_rows(
    rows: Sequence[Mapping[str, Any]], columns: Sequence[str], form: str = "table"
) -> None:
    if form == "table":
        click.echo(table(rows, columns))
        return
    for cells in (columns, *([row[name] for name in columns] for row in rows)):
        line = _csv_line(cells)
        # Without `color`, click would cut escape sequences out of text that goes to a file.
        click.echo(printable(line) if sys.stdout.isatty() else line, color=True)


def table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> str:
    """Lay the rows out as text, without the columns that are empty in every row."""
    from tabulate import tabulate

    shown = [name for name in columns if not rows or any(row[name] is not None for row in rows)]
    cells = [[_table_cell(row[name]) for name in shown] for row in rows]
    numeric = [any(isinstance(row[name], int | float | Decimal) for row in rows) for name in shown]
    align = ["right" if number else "left" for number in numeric] if rows else None
    return str(tabulate(cells, shown, disable_numparse=True, colalign=align))


def _table_cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_table_cell, value))
    if isinstance(value, float):
        return f"{value:.4f}"
    return "" if value is None else printable(str(value))


def _csv_line(cells: Sequence[Any]) -> str:
    text = io.StringIO()
    # With \r\n as its terminator, the writer quotes a cell that holds either character.
    csv.writer(text).writerow(spreadsheet_text(c) if isinstance(c, str) else c for c in cells)
    return text.getvalue().removesuffix("\r\n")
