"""The SQL that reads a history as ratings, wherever and however it is kept."""

from collections.abc import Sequence
from dataclasses import replace

from openslopeone.database.driver import fill
from openslopeone.history.source_rows import EVERYONE, OUR_LOG, Person, SourceRows, sources
from openslopeone.inputs import LATEST_EVENTS
from openslopeone.model.constants import HALF_INTEREST
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.packs import key_sql
from openslopeone.values import EVERY_RATING, SHARE_SQL, VIEW, Scale, known_kinds

# A full order, so that every database and summary.py cut a history at the same event.
NEWEST_FIRST = ("happened_at", "item_id", "kind", "quantity")
STRONGEST = "MAX(CASE WHEN strength > 0 AND added > 0 AND balance > 0 THEN strength ELSE 0 END)"
PLAYS = "SUM(CASE WHEN strength > 0 AND quantity > 0 THEN quantity ELSE 0 END)"
ADDED = (
    "CASE WHEN family = 'purchase' THEN CASE WHEN undoes THEN -ABS(quantity) ELSE quantity END"
    " * 1e0 WHEN undoes THEN -1e9 WHEN quantity < 0 THEN 0 ELSE 1 END"
)
CHOSEN_AT = (
    "MAX(COALESCE(CASE WHEN strength > 0 AND added > 0 AND family <> 'view' "
    "THEN happened_at END, -1e18))"
)
BALANCE = f"ROUND(SUM({ADDED}) OVER (PARTITION BY {{}}, family ORDER BY happened_at DESC), 4)"
INSTANT = "COALESCE(happened_at * 1e0, -1e18)"
# MariaDB would work out MAX() OVER () afresh for each row.
AGE = f",\n    FIRST_VALUE({INSTANT}) OVER (ORDER BY happened_at DESC) - {INSTANT} AS age"
INTEREST = f"SUM({HALF_INTEREST}e0 / ({HALF_INTEREST}e0 + age))"
COUNTS = "rating IS NOT NULL"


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


def summary_sql(layout: Layout, person: Person, *, latest: bool, having: str = COUNTS) -> str:
    """A row of user_id, item_id, rating, rated_at and the number of `events` for each pair.

    The rating is NULL where the events come to nothing, and `having` chooses the pairs. With
    `latest`, only a person's last LATEST_EVENTS are read, besides totals and untimed rows, and
    `interest` is worked out.
    """
    parts = sources(layout, person)
    if not person.is_one:
        events = _union([_events_sql(rows.of_users(), user_id=rows.owner) for rows in parts])
        return _summed(layout, events, having, "user_id")
    events = _latest_sql(parts) if latest else _union(list(map(_events_sql, parts)))
    return _summed(layout, events, having, is_seed=latest and layout.meaning.has_kinds)


def ruled_out_sql(layout: Layout, person: Person, or_viewed: str, items: str | None = None) -> str:
    """As `summary_sql`, but only for what the person has, or has turned down, in all their history.

    If the condition `or_viewed` holds, it is also for what they have only shown interest in.
    Given a SELECT of distinct `items`, the answer is sure for those alone, and far quicker.
    """
    parts = _without_views(layout, person, or_viewed)
    if items:
        asked = f"({items}) asked {layout.dialect.ordered_join_sql} "
        parts = [
            replace(rows, joined_to=asked, index=tables.EVENTS_BY_PAIR).narrowed(
                f"{rows.item} = asked.item_id"
            )
            if rows.index == tables.EVENTS_BY_USER
            else rows.narrowed(f"{rows.item} IN ({items})")
            for rows in parts
        ]
    return _summed(
        layout, _union(list(map(_events_sql, parts))), is_ruled_out_sql(layout, or_viewed)
    )


def is_ruled_out_sql(layout: Layout, or_viewed: str) -> str:
    """Whether a rating keeps its item out of its user's lists."""
    return (
        f"(rating = 1 OR rating < 0 OR rating > 0 AND {or_viewed})"
        if layout.meaning.has_kinds
        else COUNTS
    )


def bought_sql(layout: Layout, person: Person) -> str:
    """A row of item_id, times and bought_at for each purchase of an item that the person has."""
    events = [
        _events_sql(rows, basket=rows.basket) for rows in _without_views(layout, person, "FALSE")
    ]
    return fill(
        "parts/purchases", events=_union(events), ruled_out=ruled_out_sql(layout, person, "FALSE")
    )


def is_long_sql(layout: Layout, person: Person) -> str:
    """Whether our log holds more of the person's events than a list should read."""
    tests = (
        f"({rows.select({'beyond': '1'})} LIMIT 1 OFFSET {LATEST_EVENTS}) IS NOT NULL"
        for rows in sources(layout, person)
        if rows.source is OUR_LOG
    )
    return " OR ".join(tests) or "FALSE"


def _without_views(layout: Layout, person: Person, unless: str) -> list[SourceRows]:
    parts = sources(layout, person)
    if not layout.meaning.has_kinds:
        return parts
    tests = [f"kinds.family <> '{VIEW}'"]
    if known_kinds(layout.kinds)[VIEW].family == VIEW:
        # Most rows are spelled so, and this test is several times quicker than looking a kind up.
        tests.append(f"COALESCE({{}}, '') <> '{VIEW}'")
    return [
        rows.narrowed(
            *(f"({test.format(rows.kind)} OR {unless})" for test in tests if rows.source.kind)
        )
        for rows in parts
    ]


def _events_sql(rows: SourceRows, **more: str) -> str:
    """The events that count for something, each with the meaning of its kind."""
    columns = dict(zip(NEWEST_FIRST, (rows.time, rows.item, rows.kind, rows.value), strict=True))
    columns |= {name: f"kinds.{name}" for name in ("family", "strength", "undoes")}
    join = rows.layout.dialect.ordered_join_sql
    return rows.select(
        columns | more, f"\n{join} {tables.kinds} kinds ON kinds.name = {rows.plain_kind}"
    )


def _latest_sql(parts: Sequence[SourceRows]) -> str:
    def newest(rows: str, order: Sequence[str]) -> str:
        by = ", ".join(f"{column} DESC" for column in order)
        return f"SELECT * FROM (\n{rows}\nORDER BY {by} LIMIT {LATEST_EVENTS}\n) newest"

    timed, whole = [], []
    for rows in parts:
        if not rows.is_in_time_order:
            whole.append(_events_sql(rows))
            continue
        # Our log is ordered by its own columns, which its indexes hold in this order.
        order = ["origin." * (rows.source is OUR_LOG) + name for name in NEWEST_FIRST]
        if rows.given:  # every event has its place for a time
            timed.append(newest(_events_sql(rows), order))
            continue
        timed.append(newest(_events_sql(rows.narrowed(f"{rows.time} IS NOT NULL")), order))
        whole.append(_events_sql(rows.narrowed(f"{rows.time} IS NULL")))
    return _union([newest(_union(timed), NEWEST_FIRST), *whole] if timed[1:] else timed + whole)


def _summed(
    layout: Layout, events: str, having: str, user: str | None = None, *, is_seed: bool = False
) -> str:
    has_kinds, pair = layout.meaning.has_kinds, f"{user}, item_id" if user else "item_id"
    return fill(
        "parts/event_summary",
        # A server is slow to keep everyone's groups in a table on disk, so it sorts instead.
        hint=layout.dialect.by_sorting_sql * bool(user),
        user=user or "0",
        pair=pair,
        value=STRONGEST if has_kinds else PLAYS,
        is_had=f"{STRONGEST} = 1" if has_kinds else f"{PLAYS} > 0",
        balance=BALANCE.format(pair) if has_kinds else "1",
        added=ADDED if has_kinds else "CASE WHEN undoes THEN 0 ELSE quantity END",
        interest=INTEREST if is_seed else "1",
        age=AGE * is_seed,
        chosen_at=CHOSEN_AT,
        events=events,
        having=having,
    )


def _union(selects: Sequence[str]) -> str:
    return "\nUNION ALL\n".join(selects)
