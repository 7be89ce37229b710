"""Every table of ours, and what it is for. No other Python module spells a table's name.

The revisions in migrations/ bring a database to these definitions, and a test compares the two.
"""

from collections.abc import Iterator
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from openslopeone.inputs import (
    MAX_CATEGORY_LENGTH,
    MAX_ID_LENGTH,
    MAX_KIND_LENGTH,
    MAX_TITLE_LENGTH,
)
from openslopeone.item_fields import ITEM_FIELDS, ItemField
from openslopeone.model.constants import RepeatScoring, Scoring
from openslopeone.options import Category, Switch, Text

PREFIX = "oso_"
metadata = sa.MetaData()

# Who writes a table. A build replaces the "summed" and "learned" ones in one swap, and a bare
# CALL of the stored procedure replaces only the "summed" ones.
Part = Literal["data", "summed", "learned", "bookkeeping"]


class IdColumn(sa.types.UserDefinedType[Any]):
    """Integer or text, as the database's layout says. `Layout.concrete` fills it in."""

    cache_ok = True

    def __init__(self, role: Literal["user", "item"]) -> None:
        self.role = role


USER, ITEM = IdColumn("user"), IdColumn("item")


def _table(name: str, part: Part, *columns: sa.schema.SchemaItem, large: bool = False) -> sa.Table:
    return sa.Table(PREFIX + name, metadata, *columns, info={"part": part, "large_rows": large})


def _key(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def _row_number() -> sa.Column[Any]:
    return sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True)


def _pair() -> tuple[sa.Column[Any], sa.Column[Any]]:
    return _key("item_id1", ITEM), _key("item_id2", ITEM)


def _item_column(field: ItemField) -> Iterator[sa.schema.SchemaItem]:
    """Its column and any index. Categories have a table of their own."""
    option, unset = field.option, field.column.unset
    if isinstance(option, Category):
        return
    kind: Any = sa.Boolean if isinstance(option, Switch) else sa.Double
    kind = sa.String(option.longest) if isinstance(option, Text) else kind
    default = None if unset is None else str(int(unset))
    yield sa.Column(field.name, kind, nullable=unset is None, server_default=default)
    if field.column.indexed:
        yield sa.Index(f"{PREFIX}items_by_{field.name}", field.name)


def _decimal(digits: int) -> sa.types.TypeEngine[Any]:
    # SQLite would store a DECIMAL 3.0 as an integer, and then divide it as one.
    return sa.DECIMAL(digits, 4).with_variant(sa.Double(), "sqlite")


# One rating, count of plays or purchase for each user and item. Sites may write to it.
ratings = _table(
    "user_ratings",
    "data",
    _key("user_id", USER),
    _key("item_id", ITEM),
    _required("rating", _decimal(14)),
    # In epoch seconds, and the present by default. A table adopted from the original may lack it.
    sa.Column("rated_at", sa.Double),
)

EVENTS_BY_USER, EVENTS_BY_VISITOR, EVENTS_BY_PAIR = (
    f"{PREFIX}events_by_{name}" for name in ("user_and_time", "visitor", "user_and_item")
)

# Every event and timed play. Sites may write to it. A guest's user_id is NULL.
events = _table(
    "events",
    "data",
    _row_number(),
    sa.Column("user_id", USER),
    _required("item_id", ITEM),
    sa.Column("kind", sa.String(MAX_KIND_LENGTH)),  # NULL is a purchase
    _required("quantity", _decimal(14), server_default="1"),  # negative for a return
    sa.Column("basket", sa.String(MAX_ID_LENGTH)),
    sa.Column("happened_at", sa.Double),  # in epoch seconds, and the present by default
    sa.Column("visitor", sa.String(MAX_ID_LENGTH)),
    sa.Column("amount", _decimal(14)),
    sa.Column("event_id", sa.String(MAX_ID_LENGTH)),
    sa.Column("shown_id", sa.BigInteger),  # for a click, the row of the list that it came from
    # The first two hold all that a list reads, in the order in which it reads it.
    sa.Index(EVENTS_BY_USER, "user_id", "happened_at", "item_id", "kind", "quantity"),
    sa.Index(EVENTS_BY_VISITOR, "visitor", "happened_at", "item_id", "kind", "quantity"),
    sa.Index(EVENTS_BY_PAIR, "user_id", "item_id", "kind"),
    sa.Index(f"{PREFIX}events_by_event_id", "event_id", unique=True),
    large=True,
)

SHOWN_BY_USER, SHOWN_BY_VISITOR = (f"{PREFIX}shown_by_{name}" for name in ("user", "visitor"))

# Each named list that was shown, until it is older than `keep`.
shown = _table(
    "shown",
    "data",
    _row_number(),
    _required("shown_at", sa.BigInteger),  # in whole epoch seconds
    _required("list", sa.String(64)),
    sa.Column("user_id", USER),
    sa.Column("visitor", sa.String(MAX_ID_LENGTH)),
    _required("items", mysql.LONGTEXT().with_variant(sa.Text(), "sqlite")),  # a JSON array of ids
    sa.Column("comparison", sa.Integer),  # its number, if the viewer was in one of its groups
    sa.Column("control", sa.Boolean),
    _required("built_at", sa.Double),  # of the model
    sa.Index(SHOWN_BY_USER, "user_id", "comparison"),
    sa.Index(SHOWN_BY_VISITOR, "visitor", "comparison"),
    large=True,
)

# A visitor's events up to each of these times are that user's.
sign_ins = _table(
    "sign_ins",
    "data",
    _key("visitor", sa.String(MAX_ID_LENGTH)),
    _key("signed_in_at", sa.Double),
    _required("user_id", USER),
    sa.Index(f"{PREFIX}sign_ins_by_user", "user_id"),
)

# A digest of each id that was forgotten, so that an import leaves its earlier rows out.
forgotten = _table(
    "forgotten", "data", _key("digest", sa.String(64)), _required("forgotten_at", sa.Double)
)

# The `Kind` of each plain name that counts for something, as the `kinds` setting has it.
kinds = _table(
    "kinds",
    "bookkeeping",
    _key("name", sa.String(MAX_ID_LENGTH)),
    _required("family", sa.String(8)),
    _required("strength", sa.Double),
    _required("undoes", sa.Boolean),
)

# The items that each user never wants to be shown.
dismissals = _table("dismissals", "data", _key("user_id", USER), _key("item_id", ITEM))

# What items are called, and which are never listed. Sites may write to it.
items = _table(
    "items",
    "data",
    _key("item_id", ITEM),
    *(part for field in ITEM_FIELDS for part in _item_column(field)),
    sa.UniqueConstraint("hidden", "item_id"),
)

# The categories of each item. Sites may write to it.
categories = _table(
    "item_categories",
    "data",
    _key("item_id", ITEM),
    _key("category", sa.String(MAX_CATEGORY_LENGTH)),
    sa.Index("oso_item_categories_by_name", "category"),
)

# A merchandiser's rules: "pin" item 2 on the page of item 1, or "never" show either with the other.
pair_rules = _table(
    "pair_rules",
    "data",
    *_pair(),
    _required("rule", sa.String(8)),
    _required("position", sa.Integer, server_default="0"),  # of a pin, among those of item 1
    sa.Index(f"{PREFIX}pair_rules_by_item2", "item_id2"),
)

# One row: the settings that `migrate` and `build` recorded, so that a reader needs only the URL.
settings = _table(
    "settings",
    "bookkeeping",
    _key("id", sa.Integer),
    sa.Column("layout", sa.Text),
    sa.Column("scale_low", sa.Double),
    sa.Column("scale_high", sa.Double),
    sa.Column("pairs", sa.String(16)),
    _required("bipolar", sa.Boolean),
    _required("exclude_top", sa.Integer),
    _required("max_user_ratings", sa.Integer),
    # What a pasted query needs to know of the layout, to fail if it was made for another one.
    sa.Column("layout_digests", sa.String(255)),
    sa.Column("stored_values", sa.String(16)),
    _required("pairs_automatic", sa.Boolean),  # a build chose `pairs`, not the user
)

# The names of the tables that `export` made, which are the only ones that it may replace.
exports = _table("exports", "bookkeeping", _key("name", sa.String(64)))

# The latest builds, refreshes and exports, for `status`.
runs = _table(
    "builds",
    "bookkeeping",
    _row_number(),
    _required("kind", sa.String(16)),
    _required("holder", sa.String(255)),
    _required("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    _required("outcome", sa.String(16)),
    sa.Column("error", sa.Text),
    *(sa.Column(name, sa.Double) for name in ("ndcg", "trending_ndcg")),
    large=True,
)

# One row that describes the published model. It is swapped in with the tables that it describes.
model = _table(
    "model",
    "summed",
    _key("id", sa.Integer),
    _required("built_at", sa.Double),
    _required("refreshed_at", sa.Double),
    _required("built_values", sa.String(16)),
    *(_required(name, sa.Boolean) for name in ("has_all_pairs", "has_bipolar", "has_neighbors")),
    _required("user_limit", sa.Integer),
    *(_required(name, sa.BigInteger) for name in ("ratings", "users", "items", "pair_rows")),
    *(_required(name, sa.Double) for name in ("mean", "lowest", "highest")),
    # The largest recent sizes, against which a build judges whether data has gone missing.
    *(_required(name, sa.Double) for name in ("peak_ratings", "peak_users", "peak_items")),
    # A rating outside this range is a stray value, and is left out of the model.
    *(_required(name, sa.Double) for name in ("least_accepted", "most_accepted")),
)

# Slope One's sums: `times` users rated both items, and `rating` sums item 1's less item 2's.
slope_one = _table(
    "slope_one",
    "summed",
    *_pair(),
    _required("times", sa.Integer),
    _required("rating", _decimal(18)),
)

# The same sums over the users who liked both items (side 1), or disliked both (side -1).
bipolar = _table(
    "bipolar",
    "summed",
    *_pair(),
    _key("side", sa.SmallInteger),
    _required("times", sa.Integer),
    _required("rating", _decimal(18)),
)

# How widely each item is rated and liked, and its usual rating.
item_stats = _table(
    "item_stats",
    "summed",
    _key("liked_rank", sa.Integer),  # so that filling a list reads only the first rows
    # Unique rather than indexed, because SQLite's index names would collide with the shadow's.
    _required("item_id", ITEM, unique=True),
    _required("times_rank", sa.Integer, unique=True),
    _required("times", sa.Integer),
    _required("liked", sa.Integer),
    _required("baseline", sa.Double),
)

# Each user's ratings as they were last summed, packed in one row. `refresh` looks here for changes.
built_ratings = _table(
    "built_ratings",
    "summed",
    _key("user_id", USER),
    _required("times", sa.Integer),
    sa.Column("ratings", mysql.LONGBLOB().with_variant(sa.Text(), "sqlite")),
    large=True,
)

# The default method's weights for lists: what item 1 says for item 2 if it is one of a user's last,
# recent or lasting items, and how `related` item 2 is on the page of item 1. An item's strongest
# rows are in tier 0, and a list reads tier 1 only for the latest items of a history.
neighbors = _table(
    "neighbors",
    "learned",
    *_pair(),
    _required("tier", sa.SmallInteger, primary_key=True, server_default="0"),
    *(_required(f"{name}_weight", sa.Double) for name in ("last", "recent", "lasting")),
    _required("related", sa.Double),
    sa.PrimaryKeyConstraint("item_id1", "tier", "item_id2"),
)

# What item 1 in a cart says for item 2. It is empty where there are no baskets to learn from.
together = _table("together", "learned", *_pair(), _required("weight", sa.Double))

# Every item that the default method can list. `trend` orders the fallback, and `prior` is added to
# a personal score. `refresh` rewrites this table.
trends = _table(
    "trends",
    "learned",
    _key("item_id", ITEM),
    _required("place", sa.Integer),  # by trend, from 1
    _required("trend", sa.Double),
    _required("prior", sa.Double),
    sa.Column("first_at", sa.BigInteger),  # the time of its first event, in whole seconds
    sa.Column("family", sa.BigInteger),  # shared by the items whose titles make them look-alikes
    sa.Column("again_factor", sa.Double),  # how likely it is to be bought again
    sa.Column("again_interval", sa.Double),  # and after how many seconds
    _required("learned", sa.Boolean),  # false if it was unsold at the build, and borrows its rows
    sa.Column("description_hash", sa.BigInteger),  # of what it found those rows by
    sa.Column("people", sa.BigInteger),  # how many users and guests have chosen it
    sa.UniqueConstraint("place", "trend"),  # with `trend` in it, fallback items need no sort
)

# The other learned tables know these items only by their product. Its best seller has place 1.
variants = _table(
    "variants",
    "learned",
    _key("item_id", ITEM),
    _required("product_id", ITEM),
    _required("place", sa.Integer),
    sa.UniqueConstraint("product_id", "place"),
)

# One row: the constants that turn a history into scores, and as JSON, the mix that the build chose
# and the weights by which a refresh works out what is hot.
scoring = _table(
    "scoring",
    "learned",
    _key("id", sa.Integer),
    _required("learned_at", sa.Double),
    *(_required(name, sa.Double) for name in (*Scoring._fields, *RepeatScoring._fields)),
    sa.Column("mix", sa.Text),
    sa.Column("hot", sa.Text),
    sa.Column("recent_quality", sa.Text),  # also JSON: the figures that the next build must match
    sa.Column("findings", sa.Text),  # also JSON: what the build counted and left out, for `status`
    sa.Column("last_read", sa.Text),  # also JSON: where a refresh can go on from, if it can
    sa.Column("pairs_changed_at", sa.Double),  # when a refresh last gave or took an item's rows
    sa.Column("newest_at", sa.Double),  # the time of the latest rating or event that was read
)

# On a large site, each item's faded votes as of the last build or refresh, joined by commas.
votes = _table("votes", "learned", _key("item_id", ITEM), _required("counts", sa.String(255)))

# For a large linked catalogue, the first items of each category, as of the last build or refresh.
category_index = _table(
    "category_index",
    "learned",
    _key("category", sa.String(MAX_CATEGORY_LENGTH)),
    _key("item_id", ITEM),
)

# The default method's weights for predicted ratings.
rating_neighbors = _table("rating_neighbors", "learned", *_pair(), _required("weight", sa.Double))

# Alembic's record of the schema version. Alembic makes it, so it is not in `metadata`.
version = sa.table(f"{PREFIX}version", sa.column("version_num"))

# Events that schema 0002 passed over because a table was linked. It exists only if there were any.
set_aside_events = sa.table(
    f"{PREFIX}set_aside_events",
    *map(sa.column, ("user_id", "item_id", "kind", "quantity", "basket", "happened_at")),
)

# The working tables of the stored procedures, which exist only as shadows during a build.
copied_ratings = sa.table(f"{PREFIX}ratings")
wanted_pairs = sa.table(f"{PREFIX}wanted", sa.column("item_id1"), sa.column("item_id2"))


def of_parts(*parts: Part) -> list[sa.Table]:
    return [table for table in metadata.tables.values() if table.info["part"] in parts]


SUMMED = of_parts("summed")
MODEL = of_parts("summed", "learned")

# The tables of the model before the current one. After a bare CALL, only the summed ones exist.
PREVIOUS = {
    table: table.to_metadata(
        sa.MetaData(), name=table.name.replace(PREFIX, f"{PREFIX}previous_", 1)
    )
    for table in MODEL
}


def export(name: str, subject: str) -> sa.Table:
    """A table of lists that `export` makes. `subject` is its first column."""
    return sa.Table(
        name,
        sa.MetaData(),
        _key(subject, USER if subject == "user_id" else ITEM),
        _key("position", sa.Integer),
        _required("item_id", ITEM),
        _required("score", sa.Double),
        _required("source", sa.String(16)),
        sa.Column("title", sa.String(MAX_TITLE_LENGTH)),
        info={"large_rows": False},
    )


def insert_sql(log: sa.Table) -> str:
    """With a parameter for each column but the row's number."""
    names = log.columns.keys()[1:]
    return f"INSERT INTO {log} ({', '.join(names)}) VALUES ({', '.join(f':{n}' for n in names)})"


def has_rows(connection: sa.Connection, table: sa.Table) -> bool:
    return connection.scalar(sa.select(sa.literal(1)).select_from(table).limit(1)) is not None
