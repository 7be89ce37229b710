"""Generated histories and orders, with patterns that a good list should find."""

import random

DAY = 86400
START = 1_700_000_000


def journeys(seed, users=150, items=40):
    """Rows of (user, item, rating, time): users mostly move on to the next item or the one after.

    Some rate several items at one instant, and the oldest rows of some have no time.
    """
    chance, rows = random.Random(seed), []
    for user in range(users):
        item, at, seen = chance.randrange(items), START + chance.randrange(200) * DAY, set()
        for step in range(chance.randint(3, 14)):
            if item not in seen:
                seen.add(item)
                time = None if user % 10 == 0 and step < 2 else at
                rows.append((user, item, chance.choice((1, 2, 3, 4, 4, 5, 5, 5)), time))
            item = (item + chance.choice((1, 1, 1, 2, chance.randrange(items)))) % items
            at += chance.choice((0, 60, DAY, DAY + 0.25))
    return rows


SETS = [("tea", "pot", "cup"), ("pen", "ink", "pad"), ("soap", "towel", "sponge")]
ODDS = [f"odd{number}" for number in range(12)]


def orders(seed, baskets=400):
    """Order lines as dicts. Items of one set sell together, and a third of buyers are guests."""
    chance, lines = random.Random(seed), []
    for basket in range(baskets):
        user = None if basket % 3 == 0 else chance.randint(1, 90)
        bought = chance.sample(SETS[(user or basket // 3) % 3], chance.randint(2, 3))
        line = {"user": user, "basket": basket, "kind": "purchase", "quantity": 1}
        for item in [*bought, chance.choice(ODDS)]:
            lines.append(line | {"item": item, "time": START + basket * DAY // 2})
    return lines


def event(user, item, kind, at, **more):
    return {"user": user, "item": item, "kind": kind, "time": at} | more


def news(days, readers=30):
    """Three articles a day, numbered in order, which are read on that day and hardly after."""
    chance = random.Random(0)
    return [
        event(reader, 3 * (day - late) + chance.randrange(3), "view", START + (day + moment) * DAY)
        for day in range(days)
        for reader in chance.sample(range(readers * 3), readers)
        for late, moment in [(min(day, chance.random() < 0.1), chance.random())]
    ]
