"""Every stored procedure: its text for one database, and installing those that are not current."""

import hashlib
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import sqlalchemy as sa

from openslopeone import inputs
from openslopeone.catalogue.item_sql import detail_sql, products_sql
from openslopeone.config import Settings
from openslopeone.database.dialects.base import LOCK_NAME
from openslopeone.database.dialects.mysql import renames_sql
from openslopeone.database.driver import error_code, fill, run
from openslopeone.history.erase import ROWS_AT_ONCE
from openslopeone.history.select import packed_sql, ratings_sql
from openslopeone.inputs import MAX_COUNT, MAX_ID_LENGTH, MAX_PARAMETER_LENGTH
from openslopeone.model.constants import ITEM_DAMPING, USER_DAMPING
from openslopeone.named_lists import NamedList
from openslopeone.queries import standalone
from openslopeone.queries.named import (
    PARAMETER,
    Showing,
    group_sql,
    log_sql,
    request_of,
    trending_instead,
    with_rules,
)
from openslopeone.queries.shape import CANDIDATE, NO_FALLBACK, Shape, shape_of
from openslopeone.queries.standalone import allowing_for_variants, list_procedures
from openslopeone.queries.statements import (
    DEEPER,
    TRIED_BESIDES,
    TRIED_PER_PLACE,
    Subject,
    items_in_sql,
    list_sql,
    without_fallback,
)
from openslopeone.results import Procedures
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.runs import KEPT_RUNS
from openslopeone.schema.shadow import PROCEDURE_TOKEN, SHADOW_NAME, Shadows

BUILD_STEPS = (
    "oso_drop_shadows",
    "oso_copy_ratings",
    "oso_pack_ratings",
    "oso_sum_pairs",
    "oso_build",
)

PREFIX = "oso_show_"
INTEGER = "^(0|-?[1-9][0-9]{0,18})$"

DENIED = {1044, 1142, 1227, 1370}
log = logging.getLogger("openslopeone")


def all_procedures(connection: sa.Connection, layout: Layout) -> dict[str, str]:
    listing = allowing_for_variants(connection, layout)
    return (
        build_procedures(connection, layout) | list_procedures(listing) | named_procedures(listing)
    )


def procedures_state(connection: sa.Connection, layout: Layout) -> Procedures | None:
    if not layout.dialect.has_procedures:
        return None
    if not outdated(connection, all_procedures(connection, layout)):
        return "current"
    return "missing or outdated" if may_call_any(connection) else None


def build_procedures(connection: sa.Connection, layout: Layout) -> dict[str, str]:
    """The procedure that builds, and its steps, by name."""
    shadows, dialect = Shadows(layout, PROCEDURE_TOKEN), layout.dialect
    copied = f"SELECT * FROM {shadows.name(tables.copied_ratings)}"
    parts = {
        "lock": LOCK_NAME,
        "lock_timeout": Settings().lock_timeout,
        "kept_runs": KEPT_RUNS,
        "check_lock": fill("parts/check_lock", lock=LOCK_NAME),
        "check_layout": check_layout_sql(layout),
        "shadow_pattern": SHADOW_NAME,
        "most_pairs": inputs.MAX_AUTOMATIC_PAIRS,
        "half_life": inputs.HALF_LIFE_OF_PEAK,
        "least_share": inputs.LEAST_SHARE_LEFT,
        "ordinary_loss": inputs.ORDINARY_LOSS,
        "max_rating": inputs.MAX_RATING,
        "accepted_range": fill(
            "parts/accepted_range",
            fewest_ratings=inputs.FEWEST_FOR_STRAYS,
            most_strays=f"{inputs.MOST_STRAYS}e0",
            narrowest=inputs.NARROWEST_SCALE,
        ),
        "user_damping": f"{USER_DAMPING}e0",
        "item_damping": f"{ITEM_DAMPING}e0",
        "values": layout.values,
        "is_opinion": layout.meaning.is_opinion,
        "user_type": dialect.id_type_sql(layout.user_ids),
        "item_type": dialect.id_type_sql(layout.item_ids),
        # Temporary tables in memory give a text id its full width.
        "batch_rows": 20_000 if layout.item_ids == "integer" else 4_000,
        "ratings": ratings_sql(layout),
        "packed": packed_sql(layout, copied, "oso_user_limit"),
        "create_shadows": _create_shadows_sql(layout, connection.dialect),
        "retire_previous": ",\n".join(
            "IF(EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() "
            "AND table_name = '{0}'), '{0} TO {1}', NULL)".format(*shadows.retired(table))
            for table in tables.PREVIOUS.values()
        ),
        "renames": renames_sql(shadows.renames(tables.SUMMED, keeping=True)),
        "keep": layout.tracking.keep,
        "rows_at_once": ROWS_AT_ONCE,
    }
    return {name: fill(f"procedures/{name}", **parts) for name in BUILD_STEPS}


@lru_cache(maxsize=10)
def _create_shadows_sql(layout: Layout, dialect: sa.Dialect) -> str:
    shadows = map(Shadows(layout, PROCEDURE_TOKEN).table, tables.SUMMED)
    creations = (sa.schema.CreateTable(table).compile(dialect=dialect) for table in shadows)
    return "\n".join(f"{str(each).strip()};" for each in creations)


@cache
def named_procedures(layout: Layout) -> dict[str, str]:
    return {PREFIX + named.name: _procedure(layout, named) for named in layout.lists}


def _procedure(layout: Layout, named: NamedList) -> str:
    dialect, request, subject = layout.dialect, request_of(named), Subject.of(named.kind)
    shape, constants = shape_of(layout, request)
    shape, pins = with_rules(layout, named, shape)
    left_out = items_in_sql(layout, ":left_out")
    left_out = products_sql(layout, left_out) if subject.lists_products(shape) else left_out
    shape = shape.excluding(f"{CANDIDATE} NOT IN ({left_out})")
    shape = replace(shape, limit=":depth", fill=shape.fill.replace(":limit", ":depth"))
    viewer = replace(subject, user=":user_id", visitor=":visitor")
    attempts = _attempts(layout, viewer, shape)
    if not subject.user:  # reading no history is quicker than reading an empty one
        attempts = fill(
            "procedures/by_viewer", viewer=attempts, nobody=_attempts(layout, subject, shape)
        )
    text, user_type = dialect.id_type_sql("text"), dialect.id_type_sql(layout.user_ids)
    if layout.tracking.control:
        attempts = fill(
            "procedures/control",
            user_type=user_type,
            unless_failing=fill("procedures/unless_failing"),
            group=group_sql(layout),
            comparison=layout.tracking.comparison,
            threshold=layout.tracking.threshold,
            trending=_attempts(layout, *trending_instead(viewer, shape)),
            usual=attempts,
        )
    types = {"user_id": user_type, "visitor": text}
    types["item_id"] = dialect.id_type_sql(layout.item_ids)
    wide = text.replace(str(MAX_ID_LENGTH), str(MAX_PARAMETER_LENGTH))
    values = {name: _scalar(name) for name in types} | {
        "visitor": f"NULLIF({_scalar('visitor')}, '')"
    }
    values |= {PARAMETER + name: _scalar(f"params.{name}") for name in named.parameters}
    guest = "NULL" if layout.guest is None else _literal(layout, layout.guest)
    types["viewer"], values["viewer"] = user_type, f"NULLIF(oso_user_id, {guest})"
    logged = {"shown_at": dialect.now_sql, "list": f"'{named.name}'", "user_id": "oso_viewer"}
    logged["items"] = "oso_page"
    skipped = ", ".join(["'$[0]'"] * request["offset"])
    query = standalone.Query("", viewer, shape.method)
    sql = fill(
        "procedures/named",
        name=PREFIX + named.name,
        variables="\n".join(f"DECLARE oso_{name} {types.get(name, wide)};" for name in values),
        readiness=standalone.readiness_sql(layout, query, "lists", more=", MAX(m.built_at)"),
        model_checks=standalone.signals_sql(standalone.model_checks(layout, query)),
        request_checks=standalone.signals_sql(_checks(layout, named)),
        values=",\n".join(f"oso_{name} = {value}" for name, value in values.items()),
        limit=f"COALESCE({_scalar('limit')}, {request['limit']})",
        offset=request["offset"],
        most=MAX_COUNT,
        attempts=attempts,
        unless_failing=fill("procedures/unless_failing"),
        page=f"JSON_REMOVE(oso_listed, {skipped})" if skipped else "oso_listed",
        log=re.sub(r":(\w+)", lambda at: logged.get(at[1], f"oso_{at[1]}"), log_sql(dialect)),
        title=detail_sql(layout, "title", "listed.item_id"),
        listed=dialect.json_rows_sql(
            "oso_listed",
            {"item_id": types["item_id"], "score": "DOUBLE", "source": text, "place": "BIGINT"},
        ),
    )
    del constants["limit"]
    literals = {name: _literal(layout, value) for name, value in (constants | pins).items()}
    names = "|".join([*literals, *values, "item_ids", "left_out", "depth"])
    return re.sub(rf"(?<!\\):({names})\b", lambda at: literals.get(at[1], f"oso_{at[1]}"), sql)


def _attempts(layout: Layout, subject: Subject, whole: Shape) -> str:
    """A quicker statement is tried first, where that is likely to fill the list."""
    unfilled = without_fallback(subject, replace(whole, filters=()))
    shapes = [replace(whole, fill=NO_FALLBACK), whole] if unfilled else [whole]
    caps = " ".join(f"WHEN '{group[0]}' THEN {most}" for group, most in whole.caps)
    depth = f"{TRIED_PER_PLACE} * oso_wanted + {TRIED_BESIDES}" if caps else "oso_wanted"
    text = layout.dialect.id_type_sql("text")
    return "\n".join(
        fill(
            "procedures/attempt",
            item_type=layout.dialect.id_type_sql(layout.item_ids),
            text_type=text.replace(f"VARCHAR({MAX_ID_LENGTH})", "LONGTEXT"),
            query=list_sql(layout, subject, shape),
            groups=", oso_groups" * bool(caps),
            count=fill("procedures/capped", caps=caps) if caps else "",
            depth=depth,
            deeper=DEEPER,
        )
        for shape in shapes
    )


def _checks(layout: Layout, named: NamedList) -> Iterator[tuple[str, str]]:
    """Each fault of a request, with what to tell the caller."""
    is_object = "CASE WHEN JSON_VALID(oso_request) THEN JSON_TYPE(oso_request) = 'OBJECT' END"
    yield f"({is_object}) IS NOT TRUE", "The request must be a JSON object."
    paths = ", ".join(f"'$.{name}'" for name in Showing._fields)
    unknown = f"JSON_LENGTH(JSON_REMOVE(oso_request, {paths})) > 0"
    yield unknown, f"The request may hold only {', '.join(Showing._fields)}."
    if named.kind.about in ("item_id", "item_ids"):
        yield f"{_type(named.kind.about)} = 'NULL'", f"This list needs {named.kind.about}."
    for name in ("item_ids", "exclude"):
        yield f"{_type(name)} NOT IN ('NULL', 'ARRAY')", f"{name} must be an array of ids."
    for name, id_type in {
        "user_id": layout.user_ids,
        "item_id": layout.item_ids,
        "visitor": "text",
    }.items():
        if id_type == "integer":
            yield f"{_scalar(name)} NOT REGEXP '{INTEGER}'", f"{name} must be an integer."
        else:
            yield _is_no_text(name, MAX_ID_LENGTH), f"{name} must be an integer or a short text."
    yield f"{_scalar('limit')} NOT REGEXP '^[0-9]{{1,9}}$'", "limit must be a whole number."
    count = (
        f"CASE WHEN {_type('params')} = 'NULL' THEN 0 ELSE JSON_LENGTH(oso_request, '$.params') END"
    )
    faults = [f"{count} <> {len(named.parameters)}"]
    for path in (f"params.{name}" for name in named.parameters):
        faults += [
            f"JSON_EXTRACT(oso_request, '$.{path}') IS NULL",
            _is_no_text(path, MAX_PARAMETER_LENGTH),
        ]
    wanted = ", ".join(named.parameters)[:70] or "nothing"
    yield " OR ".join(faults), f"params must give a number or a text for exactly: {wanted}."


def _type(path: str) -> str:
    return f"COALESCE(UPPER(JSON_TYPE(JSON_EXTRACT(oso_request, '$.{path}'))), 'NULL')"


def _scalar(path: str) -> str:
    """A value of the request as text, or NULL.

    In a parameter, true is 1, as it is from Python. Elsewhere PHP's false stands for no value.
    """
    text = f"JSON_UNQUOTE(JSON_EXTRACT(oso_request, '$.{path}'))"
    switch = f"IF({text} = 'true', '1', '0')" if path.startswith("params.") else "NULL"
    return f"CASE {_type(path)} WHEN 'NULL' THEN NULL WHEN 'BOOLEAN' THEN {switch} ELSE {text} END"


def _is_no_text(path: str, longest: int) -> str:
    return f"{_type(path)} IN ('ARRAY', 'OBJECT') OR CHAR_LENGTH({_scalar(path)}) > {longest}"


def _literal(layout: Layout, value: Any) -> str:
    """A constant of the list, written into the procedure. A list is in brackets."""
    if isinstance(value, list):
        return f"({', '.join(_literal(layout, each) for each in value)})"
    if isinstance(value, str):
        return layout.dialect.exact_text_sql(layout.dialect.literal_sql(value), len(value))
    return repr(value)


def check_layout_sql(layout: Layout) -> str:
    """The lines by which a procedure refuses to run once the layout has changed."""
    return fill("parts/check_layout", digest=_digest(layout.to_json()))


def outdated(connection: sa.Connection, procedures: dict[str, str]) -> list[str]:
    """The names of those missing or changed. An installed one has its digest as its comment."""
    installed = run(
        connection,
        "SELECT routine_name, routine_comment FROM information_schema.routines "
        "WHERE routine_schema = DATABASE()",
    )
    digests = {row[0]: row[1] for row in installed}
    return [name for name, sql in procedures.items() if digests.get(name) != _digest(sql)]


def may_call_any(connection: sa.Connection) -> bool:
    """If not, a procedure that the account cannot see may well be there."""
    try:
        run(connection, "CALL oso_no_such_procedure()")
    except sa.exc.DBAPIError as error:
        if error.connection_invalidated:
            raise
        return error_code(error) not in DENIED
    return True


def install_procedures(
    connection: sa.Connection, procedures: dict[str, str], removed: Iterable[str] = ()
) -> None:
    """Install only those that changed, as one is missing for a moment while it is replaced."""
    try:
        for name in removed:
            run(connection, f"DROP PROCEDURE IF EXISTS {name}")
        for name in outdated(connection, procedures):
            sql = procedures[name]
            run(connection, f"DROP PROCEDURE IF EXISTS {name}")
            run(connection, sql.replace("\nBEGIN", f" COMMENT '{_digest(sql)}'\nBEGIN", 1))
    except sa.exc.DBAPIError as error:
        if error_code(error) not in DENIED:
            raise
        log.warning(
            "The stored procedures were not installed: that needs CREATE ROUTINE and "
            "ALTER ROUTINE. Everything else works without them."
        )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
