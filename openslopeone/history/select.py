"""The one SELECT that reads a history as ratings, wherever and however it is kept."""

from openslopeone.history.event_log import COUNTS, summary_sql
from openslopeone.history.source_rows import EVERYONE, Person, SourceRows, sources
from openslopeone.schema.layout import Layout
from openslopeone.schema.packs import key_sql
from openslopeone.values import EVERY_RATING, SHARE_SQL, Scale


def ratings_sql(
    layout: Layout,
    person: Person = EVERYONE,
    *,
    latest: bool = False,
    stored: bool = False,
    having: str = COUNTS,
) -> str:
    """A row of user_id, item_id, rating and rated_at for each user and item.

    `rated_at` is in epoch seconds, or NULL. An event's rating is its strength: 1 if the user has
    the item, and negative if they turned it down. Play counts come as shares, unless they are asked
    for as `stored`. Events and plays also have what `summary_sql` adds, and take its options.
    """
    if layout.meaning.is_opinion:
        return _stars_sql(layout, person)
    rating, summed = "rating", summary_sql(layout, person, latest=latest, having=having)
    if layout.meaning.is_count and not stored:
        rating = f"CASE WHEN rating > 0 THEN {SHARE_SQL} / 1e4 ELSE rating END"
    return (
        f"SELECT user_id, item_id, {layout.dialect.four_decimals_sql(rating)} AS rating, rated_at, "
        f"events, interest FROM (\n{summed}\n) summed"
    )


def _stars_sql(layout: Layout, person: Person) -> str:
    """Of a user's several ratings of one item, the latest. A visitor has none."""
    [rows] = sources(layout, person) or [SourceRows(layout, layout.source, ("1 = 0",))]
    rows = rows if person.is_one else rows.of_users()
    columns = {"user_id": "0" if person.given else rows.user, "item_id": rows.item}
    columns |= {"rating": rows.value, "rated_at": rows.time}
    if person.given or rows.source.unique:
        return rows.select(columns)
    order = {f"order{place}": column for place, column in enumerate(rows.order)}
    return (
        "SELECT user_id, item_id, rating, rated_at FROM (\n"
        "  SELECT given.*, ROW_NUMBER() OVER (PARTITION BY user_id, item_id "
        f"ORDER BY {', '.join(f'{name} DESC' for name in order)}) AS age\n"
        f"  FROM ({rows.select(columns | order)}) given\n) aged WHERE age = 1"
    )


def within_sql(rows: str, accepted: Scale) -> str:
    """Those of the rows whose rating is in the range."""
    if accepted == EVERY_RATING:
        return rows
    return "SELECT * FROM ({}) given WHERE rating BETWEEN {} AND {}".format(rows, *accepted)


def packed_sql(layout: Layout, rows: str, limit: int | str, *, timed: bool = False) -> str:
    """The SELECT `rows` with one row for each user: user_id, times, ratings and perhaps clock.

    `times` counts the ratings. `ratings` reads "item,rating,item,rating" in any order, and `clock`
    says when each was given. Both are NULL for a user with more than `limit`.
    """
    packs = {"ratings": [key_sql(layout.item_ids, "item_id"), "rating"]}
    if timed:
        packs["clock"] = [layout.dialect.number_text_sql("rated_at")]
    columns = ", ".join(
        f"CASE WHEN COUNT(*) <= {limit} THEN {layout.dialect.pack_sql(fields)} END AS {name}"
        for name, fields in packs.items()
    )
    return f"SELECT user_id, COUNT(*) AS times, {columns}\nFROM ({rows}) rated GROUP BY user_id"
