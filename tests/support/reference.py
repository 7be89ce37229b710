"""Slope One and the rule for events by their definitions, in exact fractions, and slowly."""

import math
import random
from collections import defaultdict
from fractions import Fraction
from itertools import groupby, permutations

# The table in docs/events.md. Kinds that are not here count for nothing.
WEIGHTS = {"view": 1, "click": 1, "wishlist": 3, "cart": 3, "play": 3, "share": 3}
WEIGHTS |= {"purchase": 10, "skip": -1, "dislike": -10}
UNDONE_BY = {"remove": "cart", "unlike": "wishlist"}


def by_user(rows):
    """The later of two ratings wins."""
    users = defaultdict(dict)
    for user, item, rating in rows:
        users[user][item] = Fraction(str(rating))
    return dict(users)


def as_shares(users):
    """Play counts over each user's highest, rounded half up to four decimals."""
    return {
        user: {
            item: Fraction(math.floor(count / max(played.values()) * 10000 + Fraction(1, 2)), 10000)
            for item, count in played.items()
        }
        for user, played in users.items()
    }


def pairs(users):
    sums = {}
    for rated in users.values():
        for one, two in permutations(rated, 2):
            times, total = sums.get((one, two), (0, 0))
            sums[one, two] = (times + 1, total + rated[one] - rated[two])
    return sums


def side_of(rated, item):
    mean = sum(rated.values()) / len(rated)
    return (rated[item] > mean) - (rated[item] < mean)


def bipolar(users):
    sums = {}
    for side in (1, -1):
        half = {
            user: {item: rating for item, rating in rated.items() if side_of(rated, item) == side}
            for user, rated in users.items()
        }
        sums |= {(*pair, side): value for pair, value in pairs(half).items()}
    return sums


def estimates(users, user, method, min_support=1):
    """Each item's unclipped estimate, its support and its source."""
    rated, found = users.get(user, {}), defaultdict(list)
    sums = bipolar(users) if method == "bipolar" else pairs(users)
    for (target, item, *side), (times, total) in sums.items():
        if item in rated and times >= min_support and side in ([], [side_of(rated, item)]):
            found[target].append((times, rated[item] + total / times))
    result = estimates(users, user, "weighted", min_support) if method == "bipolar" else {}
    for target, terms in found.items():
        support = sum(times for times, _ in terms)
        score = sum(times * value for times, value in terms) / support
        if method == "basic":
            score = sum(value for _, value in terms) / len(terms)
        result[target] = (score, support, method)
    return result


def ranked(scores):
    return sorted(scores, key=lambda item: (-scores[item], item))


def generated(seed, users=60, items=40, density=0.3):
    """Ratings from 1 to 5 by users of three tastes, with some items more popular than others."""
    chance = random.Random(seed)
    return [
        (user, item, chance.choice((3, 4, 5, 5) if item % 3 == user % 3 else (1, 2, 2, 3, 4)))
        for user in range(users)
        for item in range(items)
        if chance.random() < density * (1.5 - item / items) * (1.6 if item % 3 == user % 3 else 0.7)
    ]


def recount(rows):
    """The pair sums of these rows."""
    return pairs(by_user(rows))


def amounts_to(events, values="events"):
    """The rating that one person's (kind, quantity, time) for one item come to, or 0.

    It walks forward in time. Within an instant, whatever takes something back comes last.
    """

    def instant(event):
        return -math.inf if event[2] is None else event[2]

    held, plays, interests, against = 0, 0, set(), set()
    for _, at_once in groupby(sorted(events, key=instant), instant):
        happened = [(kind, Fraction(str(quantity))) for kind, quantity, _ in at_once]
        for kind, quantity in happened:
            if kind in ("purchase", "return"):
                held += quantity if kind == "purchase" else -abs(quantity)
            is_counted = kind == "purchase" or values == "plays"
            if WEIGHTS.get(kind, 0) > 0 and (quantity > 0 if is_counted else quantity >= 0):
                plays += quantity
                interests |= {kind} - {"purchase"}
                against = against if kind in ("view", "click") else set()
        held = max(held, 0)
        interests -= {UNDONE_BY.get(kind) for kind, _ in happened}
        against |= {kind for kind, _ in happened if WEIGHTS.get(kind, 0) < 0}

    had = plays if values == "plays" else Fraction(held > 0)
    if "dislike" in against or (against and not had):
        return Fraction(min(WEIGHTS[kind] for kind in against), WEIGHTS["purchase"])
    if had or values == "plays":
        return had
    return Fraction(max((WEIGHTS[kind] for kind in interests), default=0), WEIGHTS["purchase"])


def summary(log, values="events"):
    """Each (user, item) with its rating, from rows of (user, item, kind, quantity, time)."""
    by_pair = defaultdict(list)
    for user, item, *event in log:
        by_pair[user, item].append(event)
    rated = {pair: amounts_to(events, values) for pair, events in by_pair.items()}
    return {pair: rating for pair, rating in rated.items() if rating}
