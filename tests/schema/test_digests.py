"""The digests that pasted queries check."""

from dataclasses import replace
from itertools import product

import pytest

from openslopeone.database.dialects import DIALECTS
from openslopeone.queries.standalone import NAMES, to_paste
from openslopeone.schema.layout import Layout, ProductsTable, RatingsTable, layout_digests

THEIRS = RatingsTable("log", time="at", key=("id",), unique=False, native=False)
PRODUCTS = ProductsTable(
    "products",
    None,
    "id",
    "integer",
    None,
    (("title", "name"), ("category", "tags"), ("available", "stock")),
)


@pytest.mark.parametrize("dialect", ["mysql", "sqlite"])
def test_queries_that_check_the_same_digests_are_the_same(dialect):
    choices = {
        "user_ids": ["integer", "text"],
        "item_ids": ["integer", "text"],
        "values": ["ratings", "plays", "events"],
        "source": [RatingsTable(), THEIRS, replace(THEIRS, kind="kind")],
        "products": [None, PRODUCTS],
        "kinds": [(), (("view", 0.4),)],
        "guest_id": [None, "0"],
    }
    seen = {}
    for chosen in product(*choices.values()):
        layout = Layout(DIALECTS[dialect], *chosen)
        for name in NAMES:
            sql = to_paste(layout, name)
            checked = [each for each in layout_digests(layout).values() if each in sql]
            is_refused = "classic" in name and layout.values == "events"
            assert is_refused or seen.setdefault((name, *checked), sql) == sql, (name, layout)


def test_the_digests_that_sites_have_pasted_never_change():
    plain = Layout(DIALECTS["mysql"])
    linked = replace(plain, values="events", source=THEIRS, products=PRODUCTS, guest_id="0")
    assert [" ".join([*layout_digests(each).values()][:3]) for each in (plain, linked)] == [
        "955ff5470c81 44136fa355b3 402167c45305",
        "07a0cd7296b7 4b25b5521761 402167c45305",
    ]
