"""The SELECTs that read single events, from our log or from the site's own table."""

from collections.abc import Sequence

from openslopeone.history.source_rows import SourceRows, per_pair_sql, select_sql
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout, RatingsTable
from openslopeone.schema.linked import quote
from openslopeone.schema.templates import fill

OUR_LOG = RatingsTable(
    table=tables.events.name,
    value=None,
    time="happened_at",
    kind="kind",
    quantity="quantity",
    basket="basket",
    unique=False,
)


def log_rows(layout: Layout) -> SourceRows:
    return SourceRows(layout, OUR_LOG if layout.source.ours else layout.source)


def events_sql(layout: Layout, where: Sequence[str]) -> str:
    """A row of user_id, item_id, strength, quantity, basket and happened_at for each event.

    A guest's user_id is NULL. `strength` and `quantity` are each negative for a return.
    """
    rows = log_rows(layout)
    source, known = rows.source, " AND ".join(rows.is_known_user)
    columns = {
        "user_id": rows.user
        if known in " AND ".join(where)
        else f"CASE WHEN {known} THEN {rows.user} END",
        "item_id": rows.item,
        "strength": rows.strength,
        "quantity": f"COALESCE({quote(source.quantity)}, 1) * 1e0" if source.quantity else "1e0",
        "basket": quote(source.basket) or "NULL",
        "happened_at": rows.time,
    }
    return select_sql(columns, rows.table, [*rows.is_valid, *where])


def summary_sql(layout: Layout, user: str | None = None, where: Sequence[str] = ()) -> str:
    """The events as one rating for each user and item, in the columns of `ratings_sql`."""
    rows = log_rows(layout)
    events = events_sql(layout, [*rows.is_known_user, *rows.of_user(user), *where])
    summed = per_pair_sql(
        layout, fill("parts/event_summary"), events, of_everyone=not (user or where)
    )
    columns = (
        f"user_id, item_id, {layout.dialect.four_decimals_sql('strength')} AS rating, rated_at"
    )
    return f"SELECT {columns}\nFROM ({summed}) summed WHERE strength > 0"
