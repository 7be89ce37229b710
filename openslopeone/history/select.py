"""The one SELECT that reads ratings. Queries, builders and refresh all see them through it."""

from openslopeone.history.event_log import summary_sql
from openslopeone.history.source_rows import SourceRows, per_pair_sql, select_sql
from openslopeone.schema.layout import Layout
from openslopeone.schema.packs import key_sql
from openslopeone.values import EVERY_RATING, SHARE_SQL, Scale


def ratings_sql(
    layout: Layout, user: str | None = None, *, among: str | None = None, stored: bool = False
) -> str:
    """A row of user_id, item_id, rating and rated_at for each user and item.

    It covers everyone, the user in the SQL expression `user`, or those `among` an SQL list.
    `rated_at` is in epoch seconds, or NULL. An event's rating is its strength, which is 1 if the
    user has the item. Play counts come as shares, unless they are asked for as `stored`.
    """
    source, merge = layout.source, layout.meaning.merge
    rows = SourceRows(layout, source)
    chosen = [f"{rows.user} IN {among}"] if among else []
    if layout.meaning.has_kinds and (source.kind or source.quantity):
        return summary_sql(layout, user, chosen)
    where = rows.usable() + rows.of_user(user) + chosen
    columns = {
        "user_id": rows.user,
        "item_id": rows.item,
        "rating": rows.value,
        "rated_at": rows.time,
    }
    if source.unique:
        sql = select_sql(columns, rows.table, where)
    elif merge:
        merged = f"{merge}(rating) AS rating, MAX(rated_at) AS rated_at"
        given = select_sql(columns, rows.table, where)
        sql = per_pair_sql(layout, merged, given, of_everyone=not (user or among))
    else:
        order = {f"order{place}": column for place, column in enumerate(rows.order)}
        sql = (
            "SELECT user_id, item_id, rating, rated_at FROM (\n"
            "  SELECT given.*, ROW_NUMBER() OVER (PARTITION BY user_id, item_id "
            f"ORDER BY {', '.join(f'{name} DESC' for name in order)}) AS age\n"
            f"  FROM ({select_sql(columns | order, rows.table, where)}) given\n) aged WHERE age = 1"
        )
    return sql if stored else as_shares_sql(layout, sql)


def as_shares_sql(layout: Layout, rows: str) -> str:
    """The rows with each play count divided by its user's highest. Other values pass through."""
    if not layout.meaning.is_count:
        return rows
    share = layout.dialect.four_decimals_sql(f"{SHARE_SQL} / 1e4")
    return (
        f"SELECT user_id, item_id, {share} AS rating, rated_at\n"
        f"FROM ({rows}) played WHERE rating > 0"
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
