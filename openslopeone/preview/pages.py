"""What each page shows. A page's method returns its template's values."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from starlette.datastructures import QueryParams

from openslopeone import named_lists
from openslopeone.errors import InputError, NotBuiltError
from openslopeone.facade import OpenSlopeOne
from openslopeone.inputs import Id, visitor_id
from openslopeone.preview import lookups
from openslopeone.preview.lookups import Card, Site
from openslopeone.preview.snippets import ListCall, NamedCall
from openslopeone.results import Reason, Recommendation
from openslopeone.status import faulty_items

PAGE, LONG, SHORT = 24, 12, 6  # the lengths of lists
PICKS, MOST_PICKS = ("like", "dislike", "cart"), 50
LEAST_CAUSE = 0.1  # a smaller share of a score is not mentioned
FAULTS = {"unlisted": "Items that are never listed", "unavailable": "Unavailable items"}
FAULTS["untitled"] = "Items with no title"
Context = dict[str, Any]


@dataclass(frozen=True)
class Shelf:
    """A list as a site would get it, or the `problem` that stands in its way."""

    call: ListCall | NamedCall
    listed: list[Recommendation]
    cards: list[Card]
    problem: str | None = None


class Cause(NamedTuple):
    """A `share` of a score, from its "boost", its "trend", or the `reasons` in a "history"."""

    share: float
    kind: str
    reasons: Sequence[Reason] = ()


class Paging(NamedTuple):
    """The `places` on this page, from 0, among so many."""

    number: int
    places: range
    total: int


class Pages:
    """For one request."""

    def __init__(self, oso: OpenSlopeOne, site: Site, query: QueryParams) -> None:
        self.oso, self.read, self.site, self.query = oso, oso._store.call, site, query

    def overview(self) -> Context:
        status = self.oso.status()
        if any(note.topic == "unreadable" for note in status.notes):
            return {"status": status, "trending": None}
        trending = self._shelf(named_lists.TRENDING, limit=SHORT)
        return {"status": status, "trending": trending, "named": self._named(None)}

    def search(self) -> Context:
        if not (text := self.query.get("q", "").strip()):
            starts = self.read(lookups.starting_items, SHORT)
            return {"starts": starts, "people": self.read(lookups.sample_people, SHORT)}
        people = {}
        for role in ("user", "visitor"):
            with suppress(InputError):  # the text cannot be such an id
                people[role] = [text] * bool(self.read(lookups.history, role, text, range(0))[0])
        return self._paged(self.read(lookups.search, text), PAGE) | {"people": people}

    def items(self) -> Context:
        if (fault := self.query.get("which")) not in FAULTS:
            raise InputError(f"`which` must be one of {', '.join(FAULTS)}.")
        found = self.read(lambda on, state: faulty_items(on, state.layout, fault))
        return self._paged(found, PAGE) | {"title": FAULTS[fault], "which": fault}

    def item(self) -> Context:
        (card,) = self.read(lookups.cards, [self.query.get("id", "")])
        together = self.site.has_baskets and self._shelf(
            named_lists.BY_BASKET, [card.id], limit=SHORT
        )
        return {
            "item": card,
            "variants": self.read(lookups.variants, card.product, PAGE),
            "related": self._shelf(named_lists.BY_ITEM, card.id, limit=SHORT),
            "together": together,
            "named": self._named("item_id", "item_ids", item_id=card.id, item_ids=[card.id]),
        }

    def user(self) -> Context:
        return self._person("user", self.site.layout.user(self.query.get("id", "")))

    def visitor(self) -> Context:
        return self._person("visitor", visitor_id(self.query.get("id")) or "?")

    def try_it(self) -> Context:
        """A like, a dislike and the cart each count in both lists."""
        asked = {name: list(filter(None, self.query.getlist(name))) for name in PICKS}
        if any(len(given) > MOST_PICKS for given in asked.values()):
            raise InputError(f"Pick at most {MOST_PICKS} items of each kind.")
        picks = {
            name: self.read(lookups.cards, dict.fromkeys(each)) for name, each in asked.items()
        }
        ids = {name: [card.id for card in cards] for name, cards in picks.items()}
        state, values = self.site.state, ["dislike", "cart", "purchase"]
        if not self.site.sells:
            values[1:] = ["view" if state.layout.meaning.has_kinds else "play"] * 2
        if state.layout.meaning.is_opinion and (model := state.serving_model):
            low, high = state.scale or (model.lowest, model.highest)
            values = [low, high, high]  # type: ignore[list-item]
        rated = dict.fromkeys(ids["cart"], values[1]) | dict.fromkeys(ids["dislike"], values[0])
        rated |= dict.fromkeys(ids["like"], values[2])
        history = [[item, value] for item, value in rated.items()]
        in_cart = {"exclude": ids["cart"]} if ids["cart"] else {}
        picked = {"exclude": others} if (others := ids["like"] + ids["dislike"]) else {}
        text = self.query.get("q", "").strip()
        return (self._paged(self.read(lookups.search, text), 8) if text else {}) | {
            "picks": picks,
            "ids": ids,
            "visitor": self._shelf(named_lists.BY_RATINGS, history, limit=8, **in_cart),
            "cart": ids["cart"]
            and self._shelf(named_lists.BY_BASKET, ids["cart"], limit=4, **picked),
        }

    def lists(self) -> Context:
        cart, item = list(filter(None, self.query.getlist("cart"))), self.query.get("item")
        layout = self.site.layout
        subjects = {"item_id": layout.item(item) if item else None}
        every = {each.kind.about for each in layout.lists}
        return {
            "named": self._named(*every, **subjects, item_ids=list(map(layout.item, cart)) or None)
        }

    def results(self) -> Context:
        days = self._number("days", 28)
        return {"report": self.oso.report(days), "days": days}

    def _person(self, role: str, person: Id) -> Context:
        paging = self._paging(LONG)
        total, actions = self.read(lookups.history, role, person, paging.places)
        user, options = (person, {}) if role == "user" else (None, {"visitor": person})
        listed = self._shelf(named_lists.BY_USER, user, limit=8, **options)
        repeats = total and (self.site.sells or self.site.layout.meaning.is_count)
        cards = self.read(lookups.cards, [action.item_id for action in actions])
        return {
            "role": role,
            "person": person,
            "history": list(zip(actions, cards, strict=True)),
            "paging": paging._replace(total=total),
            "listed": listed,
            "causes": {card.id: self._causes(card, user, options) for card in listed.cards},
            "again": repeats and self._shelf(named_lists.AGAIN, user, limit=4, **options),
            "named": self._named("user_id", user_id=user, visitor=options.get("visitor")),
        }

    def _causes(self, card: Card, user: Id | None, options: dict[str, Any]) -> list[Cause]:
        """The main one first."""
        found = self.oso.explain(user, card.id, **options)
        reasons = [reason for reason in found.reasons if reason.contribution > 0]
        unboosted = 1 / max(1.0, float(card.boost))
        trend = min(1.0, max(0.0, found.prior / found.score)) if reasons and found.score else 1.0
        causes = (
            Cause(1 - unboosted, "boost"),
            Cause(trend * unboosted, "trend"),
            Cause((1 - trend) * unboosted, "history", reasons[:2]),
        )
        return sorted((c for c in causes if c.share >= LEAST_CAUSE), key=lambda c: -c.share)

    def _number(self, name: str, usual: int) -> int:
        text = self.query.get(name, str(usual))
        if not (text.isascii() and text.isdigit() and 0 < len(text) < 8 and int(text)):
            raise InputError(f"`{name}` must be a whole number from 1.")
        return int(text)

    def _paging(self, size: int, total: int = 0) -> Paging:
        number = self._number("page", 1)
        return Paging(number, range((number - 1) * size, number * size), total)

    def _paged(self, items: list[Id], size: int) -> Context:
        paging = self._paging(size, len(items))
        some = items[paging.places.start : paging.places.stop]
        return {"found": self.read(lookups.cards, some), "paging": paging}

    def _shelf(self, kind: named_lists.ListKind, subject: Any = None, **options: Any) -> Shelf:
        return self._answered(ListCall(kind, subject, options))

    def _named(self, *about: str | None, **given: Any) -> list[Shelf]:
        """The named lists that are about these things, for the viewer who was chosen."""
        layout, user = self.site.layout, self.query.get("user")
        viewer = {
            "user_id": layout.user(user) if user else None,
            "visitor": self.query.get("visitor"),
        }
        given = {name: value for name, value in (viewer | given).items() if value not in (None, "")}
        shelves = []
        for each in (each for each in layout.lists if each.kind.about in about):
            params = {name: self.query.get(f"param.{name}") or None for name in each.parameters}
            call = NamedCall(each.name, each.kind, given | ({"params": params} if params else {}))
            wanted = {"item_id": "an item", "item_ids": "a cart"}.get(str(each.kind.about))
            is_ready = not wanted or each.kind.about in given
            shelves.append(
                self._answered(call) if is_ready else Shelf(call, [], [], f"Choose {wanted}.")
            )
        return shelves

    def _answered(self, call: ListCall | NamedCall) -> Shelf:
        try:
            listed = call.answer(self.oso)
        except NotBuiltError as error:
            return Shelf(call, [], [], str(error))
        return Shelf(call, listed, self.read(lookups.cards, [row.item_id for row in listed]))
