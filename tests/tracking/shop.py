"""A small generated shop with named lists."""

from tests.support import generated

LISTS = {
    "home": {"kind": "user", "limit": 4},
    "page": {"kind": "item", "limit": 4},
    "cart": {"kind": "basket", "limit": 4},
}


def shop(db, lists=LISTS, **settings):
    oso = db.open(lists=lists, **settings)
    oso.import_ratings(generated.orders(1, baskets=120))
    oso.migrate()
    oso.build()
    return oso
