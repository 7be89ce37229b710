"""What every command shares: the database options, logging, and the one error handler."""

import atexit
import gc
import logging
from typing import Any

import click

from openslopeone.cli.parameters import check_nothing_twice
from openslopeone.config import default_file
from openslopeone.errors import BuildRunningError, OpenSlopeOneError
from openslopeone.facade import OpenSlopeOne
from openslopeone.text import printable

BUSY = 75  # EX_TEMPFAIL
log = logging.getLogger("openslopeone")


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
