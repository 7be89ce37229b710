"""The command that points the engine at a shop platform's own tables."""

import click

from openslopeone import platforms
from openslopeone.cli.root import engine, main


@main.command()
@click.argument("platform", type=click.Choice(list(platforms.PLATFORMS)))
@click.option(
    "--prefix",
    help="What the shop's table names start with, such as wp_, or shop.wp_ in another database. "
    "[default: wp_ for WooCommerce, ps_ for PrestaShop, and otherwise none]",
)
@click.option("--print", "only_print", is_flag=True, help="Print the SQL, and change nothing.")
def link(platform: str, prefix: str | None, only_print: bool) -> None:
    """Read orders and products from a shop's own tables.

    Creates or replaces two views, and migrates to read them. It alters none of the shop's tables.
    """
    if only_print:
        click.echo(platforms.views_sql(platform, prefix), nl=False)
        return
    platforms.link(engine()._store, platform, prefix)
    click.echo(
        f"Linked {platforms.PLATFORMS[platform].title} through the views {platforms.ORDERS} and "
        f"{platforms.PRODUCTS}. Now run `openslopeone build`."
    )
