"""The SQL that reads ratings. Queries, builders and refresh all see them through it."""

from openslopeone.results import MAX_ID_LENGTH, MAX_RATING, IdType
from openslopeone.storage.layout import EXACT, Layout


def ratings_sql(layout: Layout, user: str | None = None, *, stored: bool = False) -> str:
    """One (user_id, item_id, rating) a pair, for everyone or for the SQL expression `user`.

    Play counts come normalised, unless asked for as `stored`. That also adds `rated_at`.
    """
    source = layout.source
    where = usable_sql(layout) + ([] if user is None else _is_user(layout, user))
    columns = {
        "user_id": user_sql(layout),
        "item_id": _exact(layout, source.item, layout.item_ids),
        "rating": _value(layout),
    }
    if source.time:
        columns["rated_at"] = quote(source.time)
    order = ["rated_at DESC"] if source.time else []
    if not source.unique and layout.values == "ratings":
        # With no key, the order in which the rows come is the only one there is.
        # MariaDB's window functions do not keep that order.
        arrival = "ROWNUM()" if layout.server == "mariadb" else "ROW_NUMBER() OVER ()"
        for place, column in enumerate(list(map(quote, source.key)) or [arrival]):
            columns[f"key{place}"] = column
            order.append(f"key{place} DESC")
    listed = ", ".join(name if sql == name else f"{sql} AS {name}" for name, sql in columns.items())
    sql = f"SELECT {listed} FROM {table_sql(layout)}"
    if where:
        sql += f" WHERE {' AND '.join(where)}"

    timed = stored and source.time
    if not source.unique and layout.values == "ratings":
        sql = (
            f"SELECT user_id, item_id, rating{', rated_at' if timed else ''} FROM (\n"
            "  SELECT given.*, ROW_NUMBER() OVER "
            f"(PARTITION BY user_id, item_id ORDER BY {', '.join(order)}) AS age\n"
            f"  FROM ({sql}) given\n) aged WHERE age = 1"
        )
    elif not source.unique:
        merged = "SUM" if layout.values == "plays" else "MAX"
        sql = (
            f"SELECT user_id, item_id, {merged}(rating) AS rating"
            f"{', MAX(rated_at) AS rated_at' if timed else ''}\n"
            f"FROM ({sql}) given GROUP BY user_id, item_id"
        )
    return sql if stored else normalised_sql(layout, sql)


def normalised_sql(layout: Layout, rows: str) -> str:
    """Each play count as a share of its user's highest, to four decimals."""
    if layout.values != "plays":
        return rows
    share = "FLOOR(rating * 1e4 / MAX(rating) OVER (PARTITION BY user_id) + 0.5) / 1e4"
    return (
        f"SELECT user_id, item_id, {_decimal(layout, share)} AS rating\n"
        f"FROM ({rows}) played WHERE rating > 0"
    )


def packed_sql(layout: Layout, rows: str, limit: str) -> str:
    """A row per user, holding "item,rating,item,rating", or NULL if they have over `limit`.

    It is what oso_built_ratings stores, and ten times quicker to fetch than a row per rating.
    """
    item = "item_id" if layout.item_ids == "integer" else "HEX(item_id)"
    packed = f"GROUP_CONCAT({item}, ',', rating ORDER BY item_id)"
    if layout.server == "sqlite":
        packed = f"GROUP_CONCAT({item} || ',' || rating)"
    return (
        "SELECT user_id, COUNT(*) AS times, "
        f"CASE WHEN COUNT(*) <= {limit} THEN {packed} END AS ratings\n"
        f"FROM ({rows}) rated GROUP BY user_id"
    )


def usable_sql(layout: Layout) -> list[str]:
    """What a row must satisfy to count. A native table's types see to it, except in SQLite."""
    source, sqlite = layout.source, layout.server == "sqlite"
    conditions = []
    if sqlite or not source.native:
        for column, ids in ((source.user, layout.user_ids), (source.item, layout.item_ids)):
            length = f"{'LENGTH' if sqlite else 'CHAR_LENGTH'}({quote(column)})"
            present = f"typeof({quote(column)}) = 'integer'" if sqlite else f"{length} > 0"
            conditions.append(
                present if ids == "integer" else f"{length} BETWEEN 1 AND {MAX_ID_LENGTH}"
            )
    if source.value and layout.values != "events":
        value = quote(source.value)
        if sqlite:
            conditions.append(f"typeof({value}) IN ('integer', 'real')")
        if conditions:
            conditions.append(f"ABS({value}) < {MAX_RATING}")
        if layout.values == "plays":
            conditions.append(f"{value} > 0")
    return conditions


def table_sql(layout: Layout) -> str:
    return ".".join(quote(name) for name in (layout.source.schema, layout.source.table) if name)


def user_sql(layout: Layout) -> str:
    return _exact(layout, layout.source.user, layout.user_ids)


def quote(name: str) -> str:
    """As an identifier, with colons escaped so that SQLAlchemy sees no parameter in it."""
    if name in ("oso_user_ratings", "user_id", "item_id", "rating"):
        return name
    return "`{}`".format(name.replace("`", "``").replace(":", "\\:"))


def _is_user(layout: Layout, user: str) -> list[str]:
    source = layout.source
    conditions = [f"{user_sql(layout)} = {user}"]
    if source.user_collation:
        # The exact match cannot use their index. This looser one can.
        charset = source.user_collation.split("_")[0]
        theirs = f"CONVERT({user} USING {charset}) COLLATE {source.user_collation}"
        conditions.append(f"{quote(source.user)} = {theirs}")
    elif layout.user_ids == "text" and not source.native:
        conditions.append(f"{quote(source.user)} = {user}")
    return conditions


def _exact(layout: Layout, column: str, ids: IdType) -> str:
    if ids == "integer" or layout.source.native:
        return quote(column)
    if layout.server == "sqlite":
        return f"CAST({quote(column)} AS TEXT) COLLATE BINARY"
    text = f"CAST({quote(column)} AS CHAR({MAX_ID_LENGTH}) CHARACTER SET utf8mb4)"
    return f"{text} COLLATE {EXACT[layout.server]}"


def _value(layout: Layout) -> str:
    source = layout.source
    if source.value is None or layout.values == "events":
        return _decimal(layout, "1")
    if source.native and layout.server != "sqlite":
        return source.value
    return _decimal(layout, quote(source.value))


def _decimal(layout: Layout, sql: str) -> str:
    return f"ROUND({sql}, 4)" if layout.server == "sqlite" else f"CAST({sql} AS DECIMAL(14,4))"
