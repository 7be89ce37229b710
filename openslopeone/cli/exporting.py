"""The command that writes every list at once."""

from typing import Any

import click

from openslopeone.cli.parameters import given, limit_option, parameters, params_option
from openslopeone.cli.root import engine, log, main
from openslopeone.options import FilterOptions


@main.command()
@click.argument("file", required=False)
@click.option("--table", metavar="oso_NAME", help="Publish to this table instead of a file.")
@click.option("--by", type=click.Choice(["user", "item"]), default="user", show_default=True)
@click.option(
    "--user", "users", metavar="ID", multiple=True, help="Only this user. May be repeated."
)
@click.option("--format", type=click.Choice(["csv", "jsonl", "parquet"]), help="[default: by name]")
@click.option(
    "--force",
    is_flag=True,
    help="Replace what is not an earlier export, and export even if the ratings are mostly gone.",
)
@click.option("--list", metavar="NAME", help="Write this named list.")
@params_option
@limit_option
@parameters(FilterOptions)
def export(file: str | None, table: str | None, **choices: Any) -> None:
    """Write every user's or item's list to FILE (- for standard output), or to a table."""
    if (file is None) == (table is None):
        raise click.UsageError("Give either FILE or --table.")
    log.info("Exported %s rows.", f"{engine().export(file, table=table, **given(choices)):,}")
