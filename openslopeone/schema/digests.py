"""How a pasted query or a procedure tells whether it was made for the database that runs it.

Sites keep these digests in their code. So they are of the settings and not of our SQL, and leave
out any that is empty: a release may reword the SQL or add a setting, and change no digest.
"""

import hashlib
import json
from dataclasses import asdict
from functools import cache
from typing import Any

from openslopeone.schema.layout import Layout, RatingsTable


@cache
def layout_digests(layout: Layout) -> dict[str, str]:
    """A short digest of each part of the layout that a query's text can depend on."""
    id_types = {"user_ids": layout.user_ids, "item_ids": layout.item_ids}
    history = asdict(layout.source) | {"values": layout.values, "guest": layout.guest_id}
    has_kinds, products = layout.meaning.has_kinds, layout.products
    if has_kinds:
        history["kinds"] = sorted(layout.kinds)
    if (
        has_kinds
        or layout.guest_id
        or layout.source != RatingsTable()
        or not layout.dialect.enforces_types
    ):
        history |= id_types  # such rows are checked or converted as they are read
    catalogue = asdict(products) | {"image": None, "item_ids": layout.item_ids} if products else {}
    parts: dict[str, Any] = {"history": history, "catalogue": catalogue, "id types": id_types}
    return {name: _digest(settings) for name, settings in parts.items()}


def _digest(settings: dict[str, Any]) -> str:
    text = json.dumps({name: value for name, value in settings.items() if value}, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]
