"""The plain products and generated orders that every platform's shop starts from.

Each shop adds its own awkward cases: products below 100, and the orders of the customer `AWKWARD`.
"""

import random
from datetime import datetime, timedelta
from typing import NamedTuple

PRODUCTS = range(1000, 1300)
SHELF = 10  # products that are bought together, and share a category
PRICE = 5
AWKWARD = 7
DAY = datetime(2024, 3, 1, 12)
PLACED = 1709294400  # that, in UTC


class Order(NamedTuple):
    id: int
    customer: int | None
    at: datetime
    products: list[int]


def shelf_of(product):
    return (product - PRODUCTS[0]) // SHELF


def _generate():
    chance = random.Random(1)
    for number in range(900):
        customer = 100 + number % 300
        start = customer % (len(PRODUCTS) // SHELF) * SHELF
        products = chance.sample(PRODUCTS[start : start + SHELF], 3)
        at = DAY - timedelta(hours=900 - number)
        yield Order(5000 + number, customer if number % 7 else None, at, products)


SHELVES = range(shelf_of(PRODUCTS[-1]) + 1)
ORDERS = list(_generate())
