"""Make the log the only record of events, add visitors and shown lists, and show every column.

Schema 0002 also kept a summary of the log in oso_user_ratings, which sites could change and which
then had the last word. Its changes are carried into the log here, once.

DDL does not roll back on MySQL, so every step can run again. The rows are converted in one
transaction, which also marks the layout as `upgrading`, so that they are never converted twice.
The last release's lists answer until that commits, so all that they read is dropped after it.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

PAIRS = "oso_tmp_00000003_pairs"  # so named that the next build would drop it
ASIDE, LOGGED = "oso_set_aside_events", "user_id, item_id, kind, quantity, basket, happened_at"
IN_ORDER = "happened_at, item_id, kind, quantity"
INDEXES = {
    "INDEX oso_events_by_user_and_time": f"user_id, {IN_ORDER}",
    "INDEX oso_events_by_visitor": f"visitor, {IN_ORDER}",
    "INDEX oso_events_by_user_and_item": "user_id, item_id, kind",
    "UNIQUE INDEX oso_events_by_event_id": "event_id",
}
PRIORS = {"lifetime": "count_prior", "fast": "fast_prior", "slow": "slow_prior"}
NEW_TABLES = (
    "oso_(kinds|forgotten|sign_ins|shown|pair_rules|(previous_)?(variants|votes|category_index)|"
    "previous_(model|slope_one|bipolar|item_stats|built_ratings|(rating_)?neighbors|together|"
    "trends|scoring))"
)
# The kinds of schema 0002, where any other was a purchase.
FAMILIES = {
    "view": (1, "view viewed pageview productview detailview detail viewitem visit seen pv"),
    "click": (1, "click clicked productclick selectitem"),
    "wishlist": (3, "wishlist addtowishlist favorite favourite fav like save bookmark"),
    "cart": (3, "cart addtocart addedtocart basket addtobasket checkout begincheckout"),
    "remove": (0, "remove removefromcart removedfromcart impression"),
    "purchase": (10, "purchase purchased buy bought order ordered transaction sale paid completed"),
}
RETURNS = "return returned refund refunded cancel cancelled canceled cancellation"


def upgrade() -> None:
    _check_names_are_free()
    _extend_log()
    _create_tables()
    _create_shown_lists()
    _show_product_details()
    _extend_items()
    _extend_scoring()
    _add_tiers()
    for table, kind, names in (
        ("oso_trends", "BIGINT", ("description_hash", "first_at", "family", "people")),
        ("oso_builds", "DOUBLE", ("ndcg", "trending_ndcg")),
    ):
        _alter(
            table, [f"ADD COLUMN {name} {kind}" for name in names if name not in _columns(table)]
        )
    (recorded,) = _column("SELECT layout FROM oso_settings")
    if recorded and not json.loads(recorded).get("upgrading"):
        _stop_old_writers()
        _convert(json.loads(recorded))
    op.execute(f"DROP TABLE IF EXISTS {PAIRS}")
    _drop_columns("oso_scoring", *PRIORS.values())
    _drop_columns("oso_user_ratings", "awaits_time")
    _finish_ratings_table()


def _check_names_are_free() -> None:
    """An export of schema 0002 could take any name that was not in use."""
    for name in _column("SELECT name FROM oso_exports"):
        if re.fullmatch(NEW_TABLES, name) and {"position", "score"} <= _columns(name).keys():
            raise ValueError(
                f"This release needs the name {name} for a table of its own. Rename your export, "
                "and run `openslopeone migrate` again."
            )


def _extend_log() -> None:
    added = {"visitor": "VARCHAR(255)", "amount": _number(), "event_id": "VARCHAR(255)"}
    added["shown_id"] = "BIGINT"
    if not (changes := _adding("oso_events", added)):
        return
    if not _is_sqlite():
        changes += [f"ADD {name} ({columns})" for name, columns in INDEXES.items()]
        op.execute(f"ALTER TABLE oso_events {', '.join(changes)}, DROP INDEX oso_events_by_user")
        return
    # SQLite changes a default only by copying the table, which drops its indexes and triggers.
    table, *attached = _column(
        "SELECT sql FROM sqlite_master WHERE tbl_name = 'oso_events' AND sql NOT NULL "
        "AND name <> 'oso_events_by_user' ORDER BY type <> 'table'"
    )
    table = table.replace("quantity DOUBLE", "quantity DOUBLE DEFAULT 1")
    with _transaction():
        for statement in (
            "CREATE TEMPORARY TABLE oso_copy AS SELECT * FROM oso_events",
            "DROP TABLE oso_events",
            table.replace("happened_at DOUBLE", f"happened_at DOUBLE DEFAULT ({_now()})"),
            "INSERT INTO oso_events SELECT * FROM oso_copy",
            "DROP TABLE oso_copy",
            *(f"ALTER TABLE oso_events {change}" for change in changes),
            *(f"CREATE {name} ON oso_events ({columns})" for name, columns in INDEXES.items()),
            *attached,
        ):
            op.get_bind().exec_driver_sql(statement)


def _create_tables() -> None:
    user = _id_type("oso_dismissals", "user_id")
    _create(
        "oso_kinds",
        "name VARCHAR(255) NOT NULL, family VARCHAR(8) NOT NULL, strength DOUBLE NOT NULL, "
        "undoes BOOLEAN NOT NULL, PRIMARY KEY (name)",
    )
    _create(
        "oso_forgotten",
        "digest VARCHAR(64) NOT NULL, forgotten_at DOUBLE NOT NULL, PRIMARY KEY (digest)",
    )
    _create(
        "oso_sign_ins",
        f"visitor VARCHAR(255) NOT NULL, signed_in_at DOUBLE NOT NULL, user_id {user} NOT NULL, "
        "PRIMARY KEY (visitor, signed_in_at)"
        + ", INDEX oso_sign_ins_by_user (user_id)"
        * (not _is_sqlite()),
    )
    if _is_sqlite():
        op.execute("CREATE INDEX IF NOT EXISTS oso_sign_ins_by_user ON oso_sign_ins (user_id)")
        return
    op.execute(
        "ALTER TABLE oso_events ALTER COLUMN quantity SET DEFAULT 1, "
        f"ALTER COLUMN happened_at SET DEFAULT ({_now()})"
    )


def _create_shown_lists() -> None:
    indexes = {"oso_shown_by_user": "user_id", "oso_shown_by_visitor": "visitor"}
    columns = (
        f"shown_at BIGINT NOT NULL, list VARCHAR(64) NOT NULL, "
        f"user_id {_id_type('oso_dismissals', 'user_id')}, visitor VARCHAR(255), "
        f"items {'TEXT' if _is_sqlite() else 'LONGTEXT'} NOT NULL, comparison INTEGER, "
        "control BOOLEAN, built_at DOUBLE NOT NULL, PRIMARY KEY (id)"
    )
    if not _is_sqlite():
        keys = "".join(f", INDEX {name} ({first}, comparison)" for name, first in indexes.items())
        _create("oso_shown", f"id BIGINT NOT NULL AUTO_INCREMENT, {columns}{keys}")
        return
    op.execute(f"CREATE TABLE IF NOT EXISTS oso_shown (id INTEGER NOT NULL, {columns})")
    for name, first in indexes.items():
        op.execute(f"CREATE INDEX IF NOT EXISTS {name} ON oso_shown ({first}, comparison)")


def _show_product_details() -> None:
    if "image" in _invisible("oso_items"):
        op.execute(
            "ALTER TABLE oso_items MODIFY image VARCHAR(2000), "
            "MODIFY available BOOLEAN NOT NULL DEFAULT 1, MODIFY boost DOUBLE NOT NULL DEFAULT 1"
        )


def _extend_items() -> None:
    added = {"parent": "VARCHAR(255)", "price": "DOUBLE", "brand": "VARCHAR(255)"}
    added["added_at"] = "DOUBLE"
    item = _id_type("oso_dismissals", "item_id")
    if changes := _adding("oso_items", added):
        with _transaction():
            _alter("oso_items", changes)
    _create(
        "oso_variants",
        f"item_id {item} NOT NULL, product_id {item} NOT NULL, place INTEGER NOT NULL, "
        "PRIMARY KEY (item_id), UNIQUE (product_id, place)",
    )
    _create(
        "oso_votes", f"item_id {item} NOT NULL, counts VARCHAR(255) NOT NULL, PRIMARY KEY (item_id)"
    )
    _create(
        "oso_category_index",
        f"category VARCHAR(255) NOT NULL, item_id {item} NOT NULL, PRIMARY KEY (category, item_id)",
    )
    _create(
        "oso_pair_rules",
        f"item_id1 {item} NOT NULL, item_id2 {item} NOT NULL, rule VARCHAR(8) NOT NULL, "
        "position INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (item_id1, item_id2)"
        + ", INDEX oso_pair_rules_by_item2 (item_id2)"
        * (not _is_sqlite()),
    )
    if _is_sqlite():
        op.execute(
            "CREATE INDEX IF NOT EXISTS oso_pair_rules_by_item2 ON oso_pair_rules (item_id2)"
        )


def _extend_scoring() -> None:
    """The stored model gives the lists that it gave. The next build learns the new weights."""
    added = ["hot_places", "new_weight", "page_power", "exclude_viewed", "has_open_items"]
    added += [f"own_{name}" for name in ("base", "count", "strength", "last", "recent", "lasting")]
    kinds = dict.fromkeys(added, "DOUBLE NOT NULL DEFAULT 0") | {"hot": "TEXT"}
    kinds |= {"recent_quality": "TEXT", "findings": "TEXT", "last_read": "TEXT"}
    kinds |= {"pairs_changed_at": "DOUBLE", "newest_at": "DOUBLE"}
    present = _columns("oso_scoring")
    _alter(
        "oso_scoring", [f"ADD COLUMN {name} {kinds[name]}" for name in kinds if name not in present]
    )
    if present.keys() >= set(PRIORS.values()):
        priors = sa.text(f"SELECT {', '.join(PRIORS.values())} FROM oso_scoring")
        for row in op.get_bind().execute(priors).all():
            hot = json.dumps({"prior": dict(zip(PRIORS, map(float, row), strict=True))})
            op.get_bind().execute(sa.text("UPDATE oso_scoring SET hot = :hot"), {"hot": hot})


def _add_tiers() -> None:
    """The stored rows go into the tier that every seed reads."""
    if "tier" in _columns("oso_neighbors"):
        return
    tier, key = "tier SMALLINT NOT NULL DEFAULT 0", "PRIMARY KEY (item_id1, tier, item_id2)"
    if not _is_sqlite():
        _alter(
            "oso_neighbors", [f"ADD COLUMN {tier} AFTER item_id2", f"DROP PRIMARY KEY, ADD {key}"]
        )
        return
    item = _id_type("oso_neighbors", "item_id1")
    weights = ["last_weight", "recent_weight", "lasting_weight", "related"]
    columns = [f"item_id1 {item} NOT NULL, item_id2 {item} NOT NULL", tier]
    columns += [f"{name} DOUBLE NOT NULL" for name in weights]
    with _transaction():
        op.execute("CREATE TEMPORARY TABLE oso_copy AS SELECT * FROM oso_neighbors")
        op.execute("DROP TABLE oso_neighbors")
        _create("oso_neighbors", ", ".join([*columns, key]))
        op.execute(
            f"INSERT INTO oso_neighbors SELECT item_id1, item_id2, 0, {', '.join(weights)} "
            "FROM oso_copy"
        )
        op.execute("DROP TABLE oso_copy")


def _adding(table: str, added: dict[str, str]) -> list[str]:
    """The changes that add the columns. As they come at once, a few alone are the site's own."""
    present = added.keys() & _columns(table).keys()
    if present and present != added.keys():
        raise ValueError(
            f"This release needs the name {min(present)} for a column of its own in {table}. "
            "Rename your column, and run `openslopeone migrate` again."
        )
    return [] if present else [f"ADD COLUMN {name} {kind}" for name, kind in added.items()]


def _alter(table: str, changes: list[str]) -> None:
    """SQLite takes one change at a time."""
    for change in changes if _is_sqlite() or not changes else [", ".join(changes)]:
        op.execute(f"ALTER TABLE {table} {change}")


def _drop_columns(table: str, *names: str) -> None:
    present = _columns(table)
    _alter(table, [f"DROP COLUMN {name}" for name in names if name in present])


def _stop_old_writers() -> None:
    """The last release names `awaits_time` in each write to the summary, and in its lists.

    As a generated column, it can be read but not written.
    """
    if "awaits_time" not in _columns("oso_user_ratings"):
        return
    waits = "awaits_time AND rated_at IS NULL"
    if _column(f"SELECT 1 FROM oso_user_ratings WHERE {waits} LIMIT 1"):
        op.execute(f"UPDATE oso_user_ratings SET rated_at = {_now()} WHERE {waits}")
    changes = ["DROP COLUMN awaits_time"]
    # Outside strict mode, MariaDB would let such a write through, so there the column must go.
    if not _is_mariadb() or "STRICT" in _column("SELECT @@global.sql_mode")[0]:
        hiding = " INVISIBLE" * (not _is_sqlite())
        changes.append(f"ADD COLUMN awaits_time BOOLEAN AS (0) VIRTUAL{hiding}")
    with _transaction():
        _alter("oso_user_ratings", changes)


def _convert(layout: dict[str, Any]) -> None:
    source, values = layout["source"], layout["values"]
    is_ours = source["table"] == "oso_user_ratings" and source["schema"] is None
    # Beside a linked table, ours still hold what they held before, whatever `values` is now.
    held = values
    if not is_ours:
        has_weights = _column("SELECT 1 FROM oso_user_ratings WHERE weight IS NOT NULL LIMIT 1")
        held = "events" if has_weights or values == "events" else "plays"
    has_log = bool(_column("SELECT 1 FROM oso_events LIMIT 1"))
    sets_aside = has_log and not is_ours and values != "ratings"

    user, item = (_id_type("oso_events", name) for name in ("user_id", "item_id"))
    op.execute(f"DROP TABLE IF EXISTS {PAIRS}")
    _create(
        PAIRS,
        f"user_id {user} NOT NULL, item_id {item} NOT NULL, logged DOUBLE, in_table DOUBLE, "
        "at DOUBLE, PRIMARY KEY (user_id, item_id)",
    )
    if sets_aside:
        _create(
            ASIDE,
            f"id BIGINT NOT NULL, user_id {user}, item_id {item} NOT NULL, kind VARCHAR(64), "
            f"quantity {_number()} NOT NULL, basket VARCHAR(255), happened_at DOUBLE, "
            "PRIMARY KEY (id)",
        )
    with _transaction():
        if held != "ratings":
            strengths = _strengths(layout.get("kinds", ()))
            (_convert_events if held == "events" else _convert_plays)(strengths)
        if is_ours and held != "ratings":
            # Without the first digest, the history's, the old SQL fails rather than find nothing.
            op.execute("UPDATE oso_settings SET layout_digests = SUBSTR(layout_digests, 14)")
        if _loses_times():
            _move_times_to_log(values if is_ours else "ratings")
        if sets_aside:
            op.execute(f"INSERT INTO {ASIDE} SELECT id, {LOGGED} FROM oso_events")
            op.execute("DELETE FROM oso_events")
        if values != "ratings":  # so that a dislike counts before the next build
            op.execute("UPDATE oso_scoring SET dislike_slope = 0.25")
        marked = json.dumps(layout | {"upgrading": True})
        op.get_bind().execute(
            sa.text("UPDATE oso_settings SET layout = :marked"), {"marked": marked}
        )


def _convert_events(strengths: dict[str, float]) -> None:
    """A row of the summary had a `weight`. One without was written directly, and is a purchase.

    In PAIRS, `logged` is the weight that the log gave, and `at` is the time of the last return if
    more was returned than bought.
    """
    change = "CASE WHEN strength = 1 THEN quantity WHEN strength < 0 THEN -ABS(quantity) END"
    _sum_log(
        strengths,
        f"CASE WHEN SUM({change}) > 0 THEN 1 "
        "ELSE MAX(CASE WHEN strength < 1 AND quantity >= 0 THEN strength END) END, NULL, "
        f"CASE WHEN SUM({change}) < 0 "
        f"THEN COALESCE(MAX(CASE WHEN {change} < 0 THEN happened_at END), 0) END",
    )
    # The site deleted the row, moved it away, or moved a weaker one here.
    op.execute(
        f"DELETE FROM oso_events WHERE EXISTS (SELECT 1 FROM {PAIRS} p WHERE {_same('oso_events')} "
        f"AND p.logged > 0 AND NOT EXISTS (SELECT 1 FROM oso_user_ratings r WHERE {_same('r')} "
        "AND COALESCE(r.weight, 1) > p.logged - 5e-5))"
    )
    is_logged = (
        f"EXISTS (SELECT 1 FROM {PAIRS} p WHERE {_same('oso_user_ratings')} "
        "AND ABS(p.logged - weight) < 5e-5)"
    )
    # The site moved the row here, so an event of its weight takes its place.
    named = {weight: name for name, weight in reversed(strengths.items()) if 0 < weight < 1}
    kinds = " ".join(f"WHEN ABS(weight - {w}) < 5e-5 THEN '{name}'" for w, name in named.items())
    op.execute(  # a kind's name holds only letters and digits
        f"INSERT INTO oso_events ({LOGGED}) SELECT user_id, item_id, "
        f"CASE {kinds} WHEN TRUE THEN 'view' END, 1, NULL, rated_at FROM oso_user_ratings "
        f"WHERE weight > 0 AND weight < 1 AND NOT {is_logged}"
    )
    op.execute(f"DELETE FROM oso_user_ratings WHERE weight < 1 OR {is_logged}")
    # What is left are purchases, which no return in the log may take back.
    returned = f"(SELECT p.at FROM {PAIRS} p WHERE {_same('oso_user_ratings')})"
    op.execute(
        f"UPDATE oso_user_ratings SET rated_at = {returned} + 0.001 "
        f"WHERE COALESCE(rated_at, -1) <= {returned}"
    )


def _convert_plays(strengths: dict[str, float]) -> None:
    """A row's count included the logged plays. From now on the two add up."""
    _sum_log(strengths, "SUM(CASE WHEN strength > 0 THEN quantity END), NULL, NULL")
    stored = f"FROM oso_user_ratings r WHERE {_same('r', PAIRS)}"
    op.execute(f"DELETE FROM {PAIRS} WHERE logged IS NULL")
    op.execute(
        f"UPDATE {PAIRS} SET in_table = (SELECT COALESCE(SUM(rating), 0) {stored}), "
        f"at = (SELECT MAX(rated_at) {stored})"
    )
    # Where the site lowered or deleted the count, it stands alone.
    for table, test in (("oso_events", "<"), ("oso_user_ratings", ">=")):
        op.execute(
            f"DELETE FROM {table} WHERE EXISTS (SELECT 1 FROM {PAIRS} p WHERE {_same(table)} "
            f"AND p.in_table {test} p.logged - 5e-5)"
        )
    op.execute(
        "INSERT INTO oso_user_ratings (user_id, item_id, rating, rated_at) "
        f"SELECT user_id, item_id, ROUND(in_table - logged, 4), at FROM {PAIRS} "
        "WHERE in_table > logged + 5e-5"
    )


def _sum_log(strengths: dict[str, float], columns: str) -> None:
    """Fill PAIRS. The columns may use each event's `strength`, as schema 0002 had it."""
    exact = "" if _is_sqlite() else f" COLLATE {_collation()}"
    given: dict[str, Any] = {}
    cases = ""
    for place, kind in enumerate(_column("SELECT DISTINCT kind FROM oso_events WHERE kind <> ''")):
        plain = re.sub("[ _-]", "", kind)
        # SQLite lowered only the letters of ASCII.
        plain = plain.encode().lower().decode() if _is_sqlite() else plain.lower()
        if plain in strengths:
            given[f"kind{place}"] = kind
            cases += f"WHEN kind{exact} = :kind{place} THEN {strengths[plain]} "
    statement = (
        f"INSERT INTO {PAIRS} SELECT user_id, item_id, {columns} FROM ("
        f"SELECT user_id, item_id, quantity, happened_at, "
        f"CASE {cases}WHEN TRUE THEN 1 END AS strength "
        "FROM oso_events WHERE user_id IS NOT NULL) happened GROUP BY user_id, item_id"
    )
    op.get_bind().execute(sa.text(statement), given)


def _strengths(given: list[tuple[str, float]]) -> dict[str, float]:
    family_of = {name: family for family, (_, names) in FAMILIES.items() for name in names.split()}
    weights: dict[str, float] = {family: weight for family, (weight, _) in FAMILIES.items()}
    weights |= {family_of.get(name, name): weight for name, weight in given}
    found = dict.fromkeys(RETURNS.split(), -1.0)
    for name in (*family_of, *weights):
        family = family_of.get(name, name)
        most = 0.9999 if family in FAMILIES and family != "purchase" else 1.0
        found[name] = min(round(weights[family] / weights["purchase"], 4), most)
    return found


def _loses_times() -> bool:
    """The original's program needs its table to have three columns, unless the site showed ours."""
    columns = _columns("oso_user_ratings")
    is_adopted = "oso_row" in columns or columns["user_id"] not in ("bigint", "varchar")
    return is_adopted and "rated_at" in _invisible("oso_user_ratings")


def _move_times_to_log(values: str) -> None:
    """Plays and purchases go on counting there. A rating leaves a copy to restore its time from."""
    kind = "'rating'" if values == "ratings" else "NULL"
    timed = "oso_user_ratings WHERE rated_at IS NOT NULL AND rating + user_id + item_id IS NOT NULL"
    op.execute(
        f"INSERT INTO oso_events ({LOGGED}) SELECT user_id, item_id, {kind}, "
        f"{'1' if values == 'events' else 'rating'}, NULL, rated_at FROM {timed}"
    )
    if values != "ratings":
        op.execute(f"DELETE FROM {timed}")


def _finish_ratings_table() -> None:
    """An adopted table keeps its row number only on a server that insists on a primary key."""
    columns = _columns("oso_user_ratings")
    if "weight" not in columns:
        return
    changes = ["DROP COLUMN weight"]
    if _loses_times():
        changes.append("DROP COLUMN rated_at")
    elif "rated_at" in _invisible("oso_user_ratings"):
        changes.append(f"MODIFY rated_at DOUBLE DEFAULT ({_now()})")
    if "oso_row" in _invisible("oso_user_ratings") and not _column(
        "SHOW VARIABLES WHERE Value = 'ON' "
        "AND Variable_name IN ('sql_require_primary_key', 'innodb_force_primary_key')"
    ):
        changes.append("DROP COLUMN oso_row")
    op.execute(f"ALTER TABLE oso_user_ratings {', '.join(changes)}")


def _same(table: str, other: str = "p") -> str:
    return f"{other}.user_id = {table}.user_id AND {other}.item_id = {table}.item_id"


@contextmanager
def _transaction() -> Iterator[None]:
    connection = op.get_bind()
    connection.exec_driver_sql("BEGIN IMMEDIATE" if _is_sqlite() else "BEGIN")
    try:
        yield
        connection.exec_driver_sql("COMMIT")
    except sa.exc.DBAPIError:
        if not connection.invalidated:
            connection.connection.rollback()
        raise


def _is_sqlite() -> bool:
    return op.get_bind().dialect.name == "sqlite"


def _is_mariadb() -> bool:
    return getattr(op.get_bind().dialect, "is_mariadb", False)


def _now() -> str:
    return "(julianday('now') - 2440587.5) * 86400" if _is_sqlite() else "UNIX_TIMESTAMP(NOW(6))"


def _number() -> str:
    return "DOUBLE" if _is_sqlite() else "DECIMAL(14,4)"


def _collation() -> str:
    return "utf8mb4_nopad_bin" if _is_mariadb() else "utf8mb4_0900_bin"


def _column(sql: str) -> list[Any]:
    return list(op.get_bind().scalars(sa.text(sql)))


def _columns(table: str, where: str = "TRUE") -> dict[str, str]:
    """Each column's type, by its name."""
    sql = (
        "SELECT name, type FROM pragma_table_xinfo(:table)"
        if _is_sqlite()
        else "SELECT column_name, data_type FROM information_schema.columns "
        f"WHERE table_schema = DATABASE() AND table_name = :table AND {where}"
    )
    rows = op.get_bind().execute(sa.text(sql), {"table": table})
    return {name.lower(): kind.lower() for name, kind in rows}


def _invisible(table: str) -> list[str]:
    return [] if _is_sqlite() else list(_columns(table, "INSTR(extra, 'INVISIBLE')"))


def _id_type(table: str, column: str) -> str:
    return "BIGINT" if "int" in _columns(table)[column] else "VARCHAR(255)"


def _create(name: str, columns: str) -> None:
    options = "WITHOUT ROWID"
    if not _is_sqlite():
        options = f"ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE {_collation()}"
    op.execute(f"CREATE TABLE IF NOT EXISTS {name} ({columns}) {options}")
