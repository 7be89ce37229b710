"""Removes one person from all that we store. Web workers call it, so it loads no arrays."""

import logging
import time
from collections.abc import Iterator, Mapping
from itertools import product

import sqlalchemy as sa

from openslopeone.database.connection import transaction
from openslopeone.database.driver import run_verbatim
from openslopeone.errors import BuildRunningError, InputError
from openslopeone.history.erase import erase_from_exports, erase_person
from openslopeone.inputs import Id, visitor_id
from openslopeone.results import ForgetReport
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.packs import columns_of, id_of
from openslopeone.schema.shadow import drop_shadows
from openslopeone.schema.state import Model, read_previous_model
from openslopeone.schema.store import Store
from openslopeone.values import UNIT

log = logging.getLogger("openslopeone")

ADDING = {"times": "times + {times}", "rating": "ROUND(rating + {rating}, 4)"}
BYTES_AT_ONCE = 2**19  # of one statement's rows
ITEMS_AT_ONCE = 100
Units = Mapping[Id, int]  # a user's rating of each item, in whole ten-thousandths


def forget_user(store: Store, user: Id | None, given_visitor: Id | None) -> ForgetReport:
    if (visitor := visitor_id(given_visitor)) is None and user is None:
        raise InputError("Give the id of a user, or of a visitor.")
    with store.database.session(uses_polars=False) as connection:  # it may wait for an import
        layout = store.state(connection, with_model=False).layout
        user = None if user is None else layout.user(user)
        found = erase_person(connection, layout, user, visitor)
    report = ForgetReport(**found, in_model=user is not None and _erase_from_model(store, user))
    if not report.found:
        log.warning("Nothing was found under this id. Ids are compared exactly, case included.")
    return report


def _erase_from_model(store: Store, user: Id) -> bool:
    try:
        wait = store.settings.lock_timeout
        with store.exclusive("forget", wait=wait, uses_polars=False) as connection:
            state = store.state(connection)
            layout, model = state.layout, state.model
            erase_from_exports(connection, layout, user)  # an export may have held the lock
            was_there = model and withdraw_user(connection, layout, model, layout.user(user))
            if kept := read_previous_model(connection):  # or a rollback would bring them back
                was_kept = withdraw_user(connection, layout, kept, layout.user(user), previous=True)
                was_there = was_there or was_kept
            drop_shadows(connection)  # the tables of a killed build or export hold a copy too
            return bool(was_there)
    except BuildRunningError as error:
        raise BuildRunningError(
            f"{error} The user's ratings and exported lists are deleted; call again for the rest."
        ) from None


def withdraw_user(
    connection: sa.Connection, layout: Layout, model: Model, user: Id, *, previous: bool = False
) -> bool:
    """In one transaction, so that the sums match our copy of the ratings. Needs the build lock.

    Returns whether the copy held the user. The `model` is the live one, or the `previous` one.
    """
    copy, sums, bipolar, described = (
        tables.PREVIOUS[table] if previous else table
        for table in (tables.built_ratings, tables.slope_one, tables.bipolar, tables.model)
    )
    row = connection.execute(sa.select(copy.c.ratings).filter_by(user_id=user)).first()
    if row is None:
        return False
    units: Units = _unpacked(layout, row.ratings) if row.ratings else {}  # NULL if never summed
    shares: list[tuple[sa.Table, Units, str]] = [(sums, units, "")]
    if model.has_bipolar:
        total = sum(units.values())
        for side in (-1, 1):
            own: Units = {
                item: n for item, n in units.items() if side * (n * len(units) - total) > 0
            }
            shares.append((bipolar, own, f"{side},"))
    with transaction(connection):
        gone = [
            _subtract(connection, layout, *share, every_pair=model.has_all_pairs)
            for share in shares
        ]
        connection.execute(copy.delete().filter_by(user_id=user))
        left = {"ratings": model.ratings - len(units), "users": model.users - bool(units)}
        left["pair_rows"] = model.pair_rows - gone[0]
        connection.execute(described.update().values(refreshed_at=time.time(), **left))
    return True


def _unpacked(layout: Layout, packed: str | bytes) -> Units:
    keys, ratings = columns_of(packed.decode() if isinstance(packed, bytes) else packed, 2)
    units = (round(float(rating) * UNIT) for rating in ratings)
    return {id_of(layout.item_ids, key): n for key, n in zip(keys, units, strict=True)}


def _subtract(
    connection: sa.Connection,
    layout: Layout,
    table: sa.Table,
    units: Units,
    key_end: str,
    *,
    every_pair: bool,
) -> int:
    """Returns how many rows went. `key_end` is SQL for the rest of a key, after its two items."""
    items, gone = sorted(units), 0
    literal = {item: layout.dialect.literal_sql(item) for item in items}
    head = f"INSERT INTO {table} ({', '.join(table.columns.keys())}) VALUES "
    tail = layout.dialect.on_conflict_sql(table, ADDING)
    for start in range(0, len(items), ITEMS_AT_ONCE):
        firsts = items[start : start + ITEMS_AT_ONCE]
        among = table.c.item_id1.in_(firsts)
        stored = sa.select(table.c.item_id1, table.c.item_id2).where(among).distinct()
        pairs = product(firsts, items) if every_pair else connection.execute(stored).all()
        rows = (
            f"({literal[one]},{literal[two]},{key_end}-1,{(units[two] - units[one]) / UNIT:.4f})"
            for one, two in pairs
            if one != two and two in units
        )
        for listed in _joined(rows):
            run_verbatim(connection, head + listed + tail)
        gone += connection.execute(table.delete().where(among, table.c.times <= 0)).rowcount
    return gone


def _joined(rows: Iterator[str]) -> Iterator[str]:
    """The rows with commas between them, in parts that each fit in a statement."""
    part, size = [], 0
    for row in rows:
        part.append(row)
        size += len(row)
        if size >= BYTES_AT_ONCE:
            yield ",".join(part)
            part, size = [], 0
    if part:
        yield ",".join(part)
