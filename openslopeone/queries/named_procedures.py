"""A stored procedure for each named list, made of the statements that Python runs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from openslopeone.catalogue.item_sql import detail_sql
from openslopeone.catalogue.variant_sql import products_sql
from openslopeone.limits import MAX_COUNT, MAX_ID_LENGTH, MAX_PARAMETER_LENGTH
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
from openslopeone.queries.shape import CANDIDATE, NO_FILLER, Shape, shape_of
from openslopeone.queries.statements import (
    DEEPER,
    TRIED_BESIDES,
    TRIED_PER_PLACE,
    Subject,
    items_in_sql,
    list_sql,
    without_filler,
)
from openslopeone.schema.layout import Layout
from openslopeone.schema.templates import fill

PREFIX = "oso_show_"
INTEGER = "^(0|-?[1-9][0-9]{0,18})$"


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
    unfilled = without_filler(subject, replace(whole, filters=()))
    shapes = [replace(whole, fill=NO_FILLER), whole] if unfilled else [whole]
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
