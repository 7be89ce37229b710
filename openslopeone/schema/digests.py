"""How a pasted query or a procedure tells whether it was made for the database that runs it.

Sites keep these digests in their code. So they are of the settings and not of our SQL, and leave
out any that is empty: a release may reword the SQL or add a setting, and change no digest.
"""

import hashlib
import json
from functools import cache
from typing import Any

from openslopeone.schema.layout import Layout, RatingsTable


@cache
def layout_digests(layout: Layout) -> dict[str, str]:
    """A short digest of each part of the layout that a query's text can depend on.

    The names below are part of each digest, and so must never change.
    """
    source, products = layout.source, layout.products
    id_types = {"user_ids": layout.user_ids, "item_ids": layout.item_ids}
    history: dict[str, Any] = {
        "table": source.table,
        "schema": source.schema,
        "user": source.user,
        "item": source.item,
        "value": source.value,
        "time": None if source.stores_times else source.time,
        "untimed": source.ours and not source.time,
        "key": source.key,
        "unique": source.unique,
        "native": source.native,
        "user_collation": source.user_collation,
        "time_type": source.time_type,
        "kind": source.kind,
        "quantity": source.quantity,
        "basket": source.basket,
        "visitor": source.visitor,
        "visitor_collation": source.visitor_collation,
        "values": layout.values,
        "guest": layout.guest_id,
    }
    is_log = not layout.meaning.is_opinion
    if is_log:
        history["kinds"] = sorted(layout.kinds)
    if is_log or layout.guest_id or source != RatingsTable() or not layout.dialect.enforces_types:
        history |= id_types  # such rows are checked or converted as they are read
    catalogue = products and {
        "table": products.table,
        "schema": products.schema,
        "id": products.id,
        "id_type": products.id_type,
        "id_collation": products.id_collation,
        **dict(products.columns),  # by the roles that the settings name
        **dict.fromkeys(("image", "price", "brand", "added", "parent")),  # no such query reads them
        "item_ids": layout.item_ids,
    }
    parts = {"history": history, "catalogue": catalogue or {}, "id types": id_types}
    # The named lists may read any field. No pasted query holds this digest.
    parts["lists"] = {"layout": layout.to_json()}
    return {name: _digest(settings) for name, settings in parts.items()}


def _digest(settings: dict[str, Any]) -> str:
    text = json.dumps({name: value for name, value in settings.items() if value}, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]
