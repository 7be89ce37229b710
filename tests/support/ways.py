"""One list, asked for in every way that there is."""

import json
import secrets

import polars as pl

from openslopeone.named_lists import BY_ITEM, BY_USER, KINDS
from tests.support.databases import as_rows


def warm(oso):
    """The engine, once it answers from its cache."""
    oso._lists.lists_before_caching = 0
    for _ in range(2):
        oso.get_trending_items(1)
    return oso


def agreed(db, oso, kind, subject, limit=20, **options):
    """The list, once SQL, the cache, an export, the query and the procedure have given the same."""
    kind = KINDS[kind]
    given = {kind.about: subject} if kind.about else {}
    with type(oso)(db.url) as cold:
        listed = getattr(cold, kind.call)(**given, limit=limit, **options)
    expected = as_rows(listed)
    assert as_rows(getattr(warm(oso), kind.call)(**given, limit=limit, **options)) == expected
    assert "error" not in oso.cache_info().reasons
    if kind in (BY_USER, BY_ITEM):
        by = {"users": [subject]} if kind is BY_USER else {"by": "item"}
        assert exported(oso, subject, limit=limit, **by, **options) == expected
    if not options:
        values = {n: json.dumps(v) if isinstance(v, list) else v for n, v in given.items()}
        values["limit"] = limit
        assert db.sql(oso.sql(kind.name), values) == expected
        if db.kind != "sqlite":
            names = ", ".join(f":{name}" for name in values)
            assert db.sql(f"CALL oso_{kind.name}({names})", values) == expected
    return listed


def shown(db, oso, name, **request):
    """A named list, once SQL, the cache and its procedure have given the same."""
    with type(oso)(db.url) as cold:
        listed = cold.show(name, **request)
    assert as_rows(warm(oso).show(name, **request)) == as_rows(listed)
    assert "error" not in oso.cache_info().reasons
    if db.kind != "sqlite":
        rows = called(db, name, **request)
        assert [row[:4] for row in rows] == as_rows(listed)
        assert {row[5] for row in rows} <= {listed.control}
    return listed


def called(db, name, **request):
    return db.sql(f"CALL oso_show_{name}(:it)", {"it": json.dumps(request)})


def exported(oso, subject, **options):
    file = f"{secrets.token_hex(4)}.parquet"
    oso.export(file, **options)
    return [row[2:] for row in pl.read_parquet(file).rows() if row[0] == subject]
