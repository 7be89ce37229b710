"""A real Django Oscar shop, and what its views should hold."""

import subprocess
import sys
from pathlib import Path

SELL_OUT = "UPDATE partner_stockrecord SET num_in_stock = 0 WHERE product_id = :id"
# Order, item, quantity and amount.
BOUGHT = [(1, 1, 1, 9.5), (1, 11, 2, 50), (1, 12, 0, 0), (2, 2, 1, 5)]
# Parent, title, categories, available, image, price and brand.
DESCRIBED = {
    1: (None, "Cap ☂", {"Clothing", "Hats", "Wool", "Sale"}, 1, None, 9.5, "Acme"),
    10: (None, "Hoodie", {"Clothing"}, 0, "images/hoodie.jpg", None, "Knit & Co"),
    11: (10, "Blue hoodie", set(), 1, "images/blue.jpg", 25, None),
    12: (10, None, set(), 0, "images/hoodie.jpg", 30, None),
}
AVAILABLE = {1, 2, 11}
UNAVAILABLE = {3, 4, 5, 6, 7, 8, 10, 12, 13, 20, 21}


def fill(db):
    """In a process of its own, because Django's settings and PyMySQL's alias are global."""
    if db.kind != "sqlite":
        db.sql(f"ALTER DATABASE {db.name} CHARACTER SET utf8mb4")
    command = [sys.executable, "-m", "tests.platforms.oscar_site", db.url]
    ran = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert ran.returncode == 0, ran.stderr[-2000:]
    assert set(map(int, ran.stdout.split())) == AVAILABLE  # by Oscar's own strategy
    if db.kind != "sqlite":
        db.sql(f"ANALYZE TABLE {', '.join(db.tables())}")
