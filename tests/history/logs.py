"""Made-up logs, as rows of (user, item, kind, quantity, time), and ways to store them."""

from tests.support.generated import START

COLUMNS = ("user_id", "item_id", "kind", "quantity", "happened_at")
KINDS = ["view", "view", "click", "cart", "cart", "wishlist", "share", "play", "purchase"]
KINDS += ["purchase", "return", "remove", "unlike", "skip", "dislike", "impression", "searched"]
SITE_COLUMNS = {"table": "actions", "kind_column": "kind", "quantity_column": "quantity"}
SITE_COLUMNS |= {"time_column": "happened_at", "visitor_column": "visitor"}


def untidy_events(chance, items, count, quantities=(1, 1, 1, 2, 0.5, -1), instants=6):
    """Rows of (item, kind, quantity, time), with ties and some that have no time."""
    times = [None, *(START + step * 60.25 for step in range(instants))]
    return [
        (
            chance.choice(items),
            chance.choice(KINDS),
            chance.choice(quantities),
            chance.choice(times),
        )
        for _ in range(count)
    ]


def insert(db, rows, table="oso_events", columns=COLUMNS):
    """Write rows as another program would."""
    if rows:
        db.sql(
            f"INSERT INTO {table} ({', '.join(columns)}) VALUES (:{', :'.join(columns)})",
            [dict(zip(columns, row, strict=True)) for row in rows],
        )


def as_dicts(rows, person="user"):
    return [dict(zip((person, "item", "kind", "quantity", "time"), r, strict=True)) for r in rows]


def create_site_table(db, user="INT", item="INT"):
    """The table that SITE_COLUMNS links."""
    is_sqlite = db.kind == "sqlite"
    db.sql(
        f"CREATE TABLE actions (id {'INTEGER' if is_sqlite else 'SERIAL'} PRIMARY KEY, "
        f"user_id {user}, visitor VARCHAR(40), item_id {item}, kind VARCHAR(40), "
        f"quantity DECIMAL(8,2), happened_at DOUBLE){'' if is_sqlite else ' CHARSET utf8mb4'}"
    )
    for column in ("user_id", "visitor"):
        db.sql(f"CREATE INDEX actions_by_{column} ON actions ({column})")


def ratings_of(db, user):
    return {item: rating for owner, item, rating, _ in db.history() if owner == user}
