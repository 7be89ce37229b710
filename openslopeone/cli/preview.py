"""Commands for looking at the lists: your own, or a generated shop's."""

import logging
import sys
import tempfile
from itertools import zip_longest
from pathlib import Path
from types import ModuleType

import click

from openslopeone.cli.root import engine, log, main, show_rows
from openslopeone.errors import ConfigError
from openslopeone.facade import OpenSlopeOne
from openslopeone.results import Recommendation

DEMO_LIMIT = 4


@main.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: any free one]")
def preview(port: int) -> None:
    """Look at the lists in a browser, on this machine only (needs the serve extra)."""
    _preview_module().serve(engine(), port, _announce)


@main.command()
@click.option("--preview", is_flag=True, help="Open the shop in a browser (needs the serve extra).")
def demo(preview: bool) -> None:
    """Try it on a small generated shop. It leaves your own database alone."""
    page = _preview_module() if preview else None
    from openslopeone.demo import add_traffic, shop

    log.info("Generating a shop. The first run takes longer, as it compiles the learner.")
    log.setLevel(logging.WARNING)
    # The preview's shop is a file that stays, so that the calls and commands on its pages run.
    file = Path(tempfile.mkdtemp(prefix="openslopeone-")) / "demo.db" if page else ":memory:"
    with shop(str(file)) as oso:
        if page:
            add_traffic(oso)
            page.serve(oso, 0, _announce_and_open, is_demo=True)
        else:
            _show_demo(oso)


def _preview_module() -> ModuleType:
    try:
        from openslopeone import preview
    except ImportError:
        raise ConfigError('The preview needs its extra: pip install ".[serve]"') from None
    return preview


def _announce(address: str) -> None:
    click.echo(f"The preview is at {address}\nIt only reads. Press Ctrl+C to stop it.")


def _announce_and_open(address: str) -> None:
    # Only for generated data: other accounts could read the token in the browser's arguments.
    _announce(address)
    if sys.stdout.isatty():
        click.launch(address)


def _show_demo(oso: OpenSlopeOne) -> None:
    from openslopeone.demo import CUSTOMER, CUSTOMERS, ITEM_IDS, ORDERS, UNSOLD

    def titles(listed: list[Recommendation]) -> list[str]:
        return [str(item.title) for item in listed]

    def related(title: str) -> list[str]:
        return titles(oso.get_recommended_items_by_id(ITEM_IDS[title], DEMO_LIMIT))

    def show(columns: dict[str, list[str]]) -> None:
        rows = zip_longest(*columns.values(), fillvalue="")
        click.echo()
        show_rows([dict(zip(columns, row, strict=True)) for row in rows], list(columns))

    click.echo(f"A generated shop with {len(ITEM_IDS)} items, {CUSTOMERS} customers, and guests.")
    show(
        {
            "A customer bought": list(dict.fromkeys(t for each in ORDERS.values() for t in each)),
            "Recommended for them": titles(oso.get_recommended_items_by_user(CUSTOMER, DEMO_LIMIT)),
            "To buy again": titles(oso.get_items_to_buy_again(CUSTOMER, 2)),
        }
    )
    cart = oso.get_recommended_items_by_basket([ITEM_IDS["Camping stove"]], DEMO_LIMIT)
    show(
        {
            "Related to Fountain pen": related("Fountain pen"),
            "In a cart with Camping stove": titles(cart),
            "Trending": titles(oso.get_trending_items(DEMO_LIMIT)),
        }
    )
    show({f"Related to {UNSOLD}, which nobody has bought yet": related(UNSOLD)})
    click.echo("\nTo look around it in a browser: openslopeone demo --preview")
