"""What each page shows. A page's method takes the query, and returns its template's values."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from starlette.datastructures import QueryParams

from openslopeone import list_kinds
from openslopeone.errors import InputError, NotBuiltError, SchemaError
from openslopeone.facade import OpenSlopeOne
from openslopeone.preview import lookups, overview
from openslopeone.preview.lookups import Card
from openslopeone.preview.snippets import ListCall, NamedCall
from openslopeone.results import Recommendation
from openslopeone.schema.state import State

LONG, SHORT, RESULTS = 12, 6, 24  # the lengths of lists
MOST_PICKS = 50
Context = dict[str, Any]


@dataclass(frozen=True)
class Shelf:
    """A list as a site would get it, or the `problem` that stands in its way."""

    call: ListCall | NamedCall
    rows: list[tuple[Recommendation, Card]]
    problem: str | None = None


class Pages:
    def __init__(self, oso: OpenSlopeOne) -> None:
        self.oso, self.store = oso, oso._store
        self._coverage: dict[object, overview.Coverage] = {}

    def state(self) -> State:
        file = Path(self.store.database.engine.url.database or "")
        if file.is_absolute() and not file.exists():  # connecting would create it
            raise SchemaError(f"There is no database at {file}.")
        return self.store.call(lambda _, state: state)

    def overview(self, state: State, query: QueryParams) -> Context:
        status, coverage = self.oso.status(), None
        trending = self._shelf(list_kinds.TRENDING, limit=SHORT)
        if not trending.problem:
            # It takes many lists, so it is measured once for each model.
            model = status.built_at, status.refreshed_at
            coverage = self._coverage.get(model)
            coverage = coverage or overview.measure_coverage(self.oso, self.store, status)
            self._coverage = {model: coverage}
        concerns = list(overview.concerns(status, coverage))
        return {
            "status": status,
            "coverage": coverage,
            "concerns": concerns,
            "trending": trending,
            "site_lists": self._named(state, query),
        }

    def search(self, _: State, query: QueryParams) -> Context:
        if not (text := query.get("q", "").strip()):
            starts = self.store.call(lookups.starting_items, SHORT)
            return {"starts": starts, "users": self.store.call(lookups.sample_users, SHORT)}
        users = []
        with suppress(InputError):  # the text cannot be a user's id
            users = [(text, row.total) for row in self.store.call(lookups.history, text, 1)]
        return {"found": self.store.call(lookups.search, text, RESULTS), "users": users}

    def item(self, state: State, query: QueryParams) -> Context:
        (card,) = self.store.call(lookups.cards, [query.get("id", "")])
        return {
            "item": card,
            "related": self._shelf(list_kinds.BY_ITEM, card.id, limit=SHORT),
            "together": self._shelf(list_kinds.BY_BASKET, [card.id], limit=SHORT),
            "site_lists": self._named(state, query, item_id=card.id, item_ids=[card.id]),
            "has_baskets": self.store.call(lookups.has_baskets),
        }

    def user(self, state: State, query: QueryParams) -> Context:
        user = state.layout.user(query.get("id", ""))
        history = self.store.call(lookups.history, user, LONG)
        cards = self.store.call(lookups.cards, [row.item_id for row in history])
        listed = self._shelf(list_kinds.BY_USER, user, limit=8)
        reasons = {
            card.id: [r for r in self.oso.explain(user, card.id).reasons if r.contribution > 0]
            for _, card in listed.rows
        }
        buys = history and not state.layout.meaning.is_opinion
        return {
            "user": user,
            "history": list(zip(history, cards, strict=True)),
            "listed": listed,
            "reasons": reasons,
            "site_lists": self._named(state, query, user_id=user),
            "again": self._shelf(list_kinds.AGAIN, user, limit=4) if buys else None,
        }

    def try_it(self, state: State, query: QueryParams) -> Context:
        asked = {name: query.getlist(name) for name in ("like", "dislike", "cart")}
        if any(len(given) > MOST_PICKS for given in asked.values()):
            raise InputError(f"Pick at most {MOST_PICKS} items of each kind.")
        picks = {
            name: self.store.call(lookups.cards, list(dict.fromkeys(given)))
            for name, given in asked.items()
        }
        ids = {name: [card.id for card in cards] for name, cards in picks.items()}
        ratings: Any = ids["like"]
        options = {"exclude": ids["dislike"]} if ids["dislike"] else {}
        if state.layout.meaning.is_opinion and (model := state.serving_model):
            low, high = state.scale or (model.lowest, model.highest)
            ratings, options = dict.fromkeys(ids["dislike"], low) | dict.fromkeys(ratings, high), {}
        text = query.get("q", "").strip()
        return {
            "picks": picks,
            "ids": ids,
            "found": self.store.call(lookups.search, text, 8) if text else None,
            "visitor": self._shelf(list_kinds.BY_RATINGS, ratings, limit=8, **options),
            "cart": ids["cart"] and self._shelf(list_kinds.BY_BASKET, ids["cart"], limit=4),
        }

    def _shelf(self, kind: list_kinds.ListKind, subject: Any = None, **options: Any) -> Shelf:
        return self._answered(ListCall(kind, subject, options))

    def _named(self, state: State, query: QueryParams, **subjects: Any) -> Context:
        """The named lists that are about one of the subjects, and a form for their parameters."""
        lists = [each for each in state.layout.lists if each.kind.about in (subjects or [None])]
        values = {
            name: query.get(f"param.{name}", "") for each in lists for name in each.parameters
        }
        shelves = []
        for each in lists:
            given: Any = {each.kind.about: subjects[each.kind.about]} if each.kind.about else {}
            params = {name: values[name] or None for name in each.parameters}
            call = NamedCall(
                each.name, each.kind, {**given, **({"params": params} if params else {})}
            )
            shelves.append(self._answered(call))
        return {"shelves": shelves, "values": values, "id": query.get("id")}

    def _answered(self, call: ListCall | NamedCall) -> Shelf:
        try:
            listed = call.answer(self.oso)
        except NotBuiltError as error:
            return Shelf(call, [], str(error))
        cards = self.store.call(lookups.cards, [row.item_id for row in listed])
        return Shelf(call, list(zip(listed, cards, strict=True)))
