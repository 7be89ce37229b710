"""A small generated shop, for trying the engine with no data and no server."""

import json
import random
import time
from collections.abc import Iterator

import polars as pl

from openslopeone.config import Settings
from openslopeone.database import bulk
from openslopeone.facade import OpenSlopeOne
from openslopeone.schema import tables

# Each category's sets of products that go together. A star marks what runs out and is bought again.
SHELVES = {
    "Coffee": (
        "Pour-over dripper, Paper coffee filters*, Gooseneck kettle, Ethiopia coffee beans*",
        "Espresso machine, Espresso coffee beans*, Milk jug, Tamper, Descaler*",
        "French press, Hand grinder, Colombia coffee beans*, Stoneware mug",
    ),
    "Tea": (
        "Cast iron teapot, Sencha green tea*, Tea strainer, Jasmine green tea*",
        "Matcha bowl, Matcha powder*, Bamboo whisk, Tea caddy",
    ),
    "Baking": (
        "Proofing basket, Bread flour*, Dough scraper, Dutch oven, Rye flour*",
        "Cake tin, Baking paper*, Vanilla pods*, Cooling rack, Piping bags*",
    ),
    "Garden": (
        "Seed trays, Tomato seeds*, Potting compost*, Basil seeds*, Plant labels",
        "Pruning shears, Garden gloves, Jute twine*, Watering can",
    ),
    "Camping": (
        "Two-person tent, Sleeping bag, Sleeping mat, Tent pegs, Head torch",
        "Camping stove, Gas cartridge*, Cook set, Enamel mug, Water bottle",
    ),
    "Stationery": (
        "Fountain pen, Blue ink*, Dotted notebook*, Pen case",
        "Watercolour set, Sketchbook*, Sable brushes, Masking tape*",
    ),
}
RISING, UNSOLD, POSTAGE = "Cold brew bottle", "Kenya coffee beans", "Postage"
CATEGORIES = {
    title.rstrip("*"): category
    for category, sets in SHELVES.items()
    for title in ", ".join(sets).split(", ")
} | {RISING: "Coffee", UNSOLD: "Coffee", POSTAGE: None}
ITEM_IDS = {title: number for number, title in enumerate(CATEGORIES, 101)}

PRICES = {title: 3.5 + number * 7 % 40 for title, number in ITEM_IDS.items() if title != POSTAGE}
LISTS = {
    "product_page": {"kind": "item", "limit": 4},
    "cart": {"kind": "basket", "limit": 4, "price": ", 25"},
    "home": {"kind": "user", "limit": 4},
}
VISITORS, TRACKED_DAYS = 12_000, 28
CLICKED = {False: 0.16, True: 0.08}  # the share of lists, outside the control group and in it

CUSTOMERS, GUESTS, DAYS, DAY = 500, 300, 180, 86_400
# The customer whom the demo shows, and what they bought how many days ago.
CUSTOMER = 1
ORDERS = {
    95: ["Proofing basket", "Bread flour"],
    62: ["Pour-over dripper", "Ethiopia coffee beans"],
    30: ["Ethiopia coffee beans", "Bread flour"],
}


def shop(file: str) -> OpenSlopeOne:
    """The shop with its model built, in this SQLite file, whatever database is configured."""
    now = int(time.time())
    engine = OpenSlopeOne(Settings(adapter="sqlite", dbname=file), lists=LISTS, control="50%")
    engine.import_ratings(
        {"user": user, "item": ITEM_IDS[title], "order_id": number, "time": now - int(age * DAY)}
        | {"amount": PRICES.get(title, 4.9)}
        for number, (user, age, titles) in enumerate(_orders(random.Random(1)), 1)
        for title in titles
    )
    engine.import_items(
        {"item": ITEM_IDS[title], "title": title, "category": category, "price": PRICES.get(title)}
        for title, category in CATEGORIES.items()
    )
    engine.build()
    return engine


def add_traffic(engine: OpenSlopeOne) -> None:
    """A pin, some sizes, and four weeks of visitors who see the lists, click and buy."""
    engine.set_pair(ITEM_IDS["Two-person tent"], ITEM_IDS["Head torch"], "pin")
    gloves = ITEM_IDS["Garden gloves"]
    for number, size in enumerate(("small", "large"), 201):
        engine.set_item(number, title=f"Garden gloves, {size}", parent=gloves)
    engine.refresh()
    chance, now, titles = random.Random(2), time.time(), dict(enumerate(CATEGORIES, 101))
    related = {item: engine.get_recommended_items_by_id(item, 4) for item in list(titles)[:-3]}
    trending, events = engine.get_trending_items(4), []
    shown: list[dict[str, object]] = []
    for number in range(VISITORS):
        at = now - DAY * TRACKED_DAYS * (1 - number / VISITORS) - 600
        control = chance.random() < 0.5
        person, page = {"visitor": f"v{number}"}, chance.choice(list(related))
        opened = [page]
        for name in chance.sample(list(LISTS), chance.randint(1, 3), counts=(4, 1, 2)):
            items = [each.item_id for each in (trending if control else related[page])]
            row = {
                "shown_at": int(at),
                "list": name,
                "items": json.dumps(items),
                "control": control,
            }
            shown.append(person | row | {"id": len(shown) + 1, "comparison": 1, "built_at": now})
            if chance.random() < CLICKED[control]:
                opened.append(int(chance.choice(items)))
                click = {"item_id": opened[-1], "kind": "view", "shown_id": len(shown)}
                events.append(person | click | {"happened_at": at + 20})
        for item in (item for item in opened if chance.random() < 0.15):
            order = {"item_id": item, "amount": PRICES[titles.get(item, "Garden gloves")]}
            events.append(person | order | {"basket": f"order {number}", "happened_at": at + 300})
    with engine._store.database.session() as connection:
        bulk.store(connection, tables.shown, pl.DataFrame(shown))
        bulk.store(connection, tables.events, pl.DataFrame(events, infer_schema_length=None))


def _orders(chance: random.Random) -> Iterator[tuple[int | None, float, list[str]]]:
    """Each order's customer, or None for a guest, its age in days, and what it holds."""
    yield from ((CUSTOMER, age, titles) for age, titles in ORDERS.items())
    for user in (*range(CUSTOMER + 1, CUSTOMERS + 1), *[None] * GUESTS):
        interests = chance.sample(list(SHELVES), 2)
        sets = [chance.choice(SHELVES[category]) for category in interests]
        owned: set[str] = set()
        age = chance.uniform(0, DAYS)
        while age > 0:
            category, usual = chance.choices(list(zip(interests, sets, strict=True)), (2, 1))[0]
            wanted = usual if chance.random() < 0.8 else chance.choice(SHELVES[category])
            share = chance.choice((0.25, 0.5, 0.9))
            basket = [t for t in wanted.split(", ") if t not in owned and chance.random() < share]
            if chance.random() < 0.3:
                basket.append(chance.choice(", ".join(SHELVES[category]).split(", ")))
            if age < 10 and category in ("Coffee", "Tea") and RISING not in owned:
                basket.append(RISING)
            owned.update(title for title in basket if not title.endswith("*"))
            if basket:
                postage = [POSTAGE] * (chance.random() < 0.7)
                yield user, age, sorted({title.rstrip("*") for title in basket}) + postage
            age -= chance.uniform(20, 45) if user else DAYS
