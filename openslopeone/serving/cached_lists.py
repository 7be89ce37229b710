"""The default lists from cached rows.

One statement reads the person's history and dismissals, the scorer works on the cached rows, and a
second statement applies the filters and fetches the titles. So only the model is ever cached.
"""

import json
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import chain, compress, islice
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from openslopeone.catalogue.item_sql import (
    detail_sql,
    groups_sql,
    history_by_product_sql,
    join_ours_sql,
    products_sql,
)
from openslopeone.history.select import ratings_sql
from openslopeone.history.source_rows import select_sql
from openslopeone.inputs import LATEST_EVENTS, MAX_COUNT, Id
from openslopeone.model import scorer
from openslopeone.model.arrays import Array
from openslopeone.model.constants import MAX_SEEDS, SOURCES, source_of, trend_factor
from openslopeone.model.scorer import repeat_terms
from openslopeone.queries.answers import Caps
from openslopeone.queries.questions import Question, as_json
from openslopeone.queries.scores import purchases_sql
from openslopeone.queries.shape import CANDIDATE, NO_FALLBACK, Shape, excludes_viewed
from openslopeone.queries.statements import (
    Subject,
    dismissed_sql,
    items_in_sql,
    never_sql,
    own_sql,
    pinned_sql,
    pins_sql,
    ruled_out_among_sql,
)
from openslopeone.results import Recommendation
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.linked import unmerged_sql
from openslopeone.schema.packs import MILLION, id_of, key_of, key_sql
from openslopeone.serving.cached_rows import (
    AGAIN_FACTOR,
    AGAIN_INTERVAL,
    BOOST,
    FALLBACK_ITEMS,
    FIRST_AT,
    PRIOR,
    TREND,
    CachedRows,
)
from openslopeone.serving.snapshot import MOST_ITEMS, CacheMiss, Pack, Read, Snapshot
from openslopeone.values import UNIT

MOST_GIVEN = 1000  # ids in a cart, or to rank
MOST_TRIED = 30  # candidates for each place. SQL is quicker with a filter that so few pass.
NO_ITEMS, ZEROS, EVERY_ITEM = np.empty(0, np.intp), np.zeros(MOST_ITEMS), np.ones(MOST_ITEMS, bool)
NUMBERS, NO_PRIORS = np.arange(MOST_ITEMS), scorer.Priors(ZEROS, ZEROS, ~EVERY_ITEM, 0.0)
Candidate = tuple[Id, float, str]  # with its score and its source


class History(NamedTuple):
    """Fields of a pack. For purchases, `values` counts them. A missing time is empty.

    `is_cut` says that there may be older events than those which these come from.
    """

    items: list[str]
    values: list[str]
    times: list[str]
    interest: list[str] | None = None
    is_cut: bool = False

    def clock(self) -> Array:
        return np.array([float(time or "-inf") for time in self.times])


class Scores(NamedTuple):
    """The items that have a score before any boost, and those that a dislike counts against.

    `source_of` says why a scored item is listed, given its number.
    """

    numbers: Array = NO_ITEMS
    values: Array = ZEROS[:0]
    demoted: Array = NO_ITEMS
    source_of: Callable[[int], str] = lambda _: "neighbors"


class CachedLists:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.layout = snapshot.state.layout
        self.rows = CachedRows(snapshot)
        self._strength_sums = scorer.strength_sums(snapshot.scoring)

    def answer(self, connection: sa.Connection, question: Question) -> list[Recommendation]:
        """The rows that the question's statement would give, or CacheMiss if only that can."""
        subject, shape, parameters, _ = question
        if shape.min_support:
            raise CacheMiss("min_support")
        if subject.seeds == "views":  # it reads nothing of the model
            raise CacheMiss("recently viewed")
        if self.layout.has_variants and not subject.lists_products(shape):
            raise CacheMiss("variants")
        history, dismissed = self._viewer(connection, question)
        own, never, pinned = self._page(connection, question)
        scores = self._scores(connection, question, history, own)
        if subject.ranked:
            return self._ranked(connection, question, scores, set(dismissed))

        left_out, depth = dismissed + own + never, parameters["limit"]
        size = depth + max(5, depth // 2)  # some may be sold out
        size *= 1 + bool(shape.filters) + bool(shape.caps)
        if subject.leaves_out_history(shape):
            left_out += self._ruled_out(history, shape)
            if history.is_cut:  # older events may rule out more, so each candidate is looked up
                checked = _not_ruled_out(self.layout, subject, shape.exclude_viewed)
                question = question._replace(shape=shape.excluding(checked))
                size += depth
        is_filled = shape.fill != NO_FALLBACK and subject.seeds != "purchases"
        fallback = partial(self.rows.fallback, connection) if is_filled else NO_ITEMS.copy
        pins = [each for each in pinned if key_of(each[0]) not in left_out]
        left_out += [key_of(item) for item, _, _ in pins]
        candidates = chain(pins, self._candidates(subject, scores, left_out, fallback, size))
        return self._first_shown(connection, question, candidates, size)

    def _page(
        self, connection: sa.Connection, question: Question
    ) -> tuple[list[str], list[str], list[Candidate]]:
        """The products on the page or in the cart, those never shown with them, and the pins."""
        subject, shape, parameters, _ = question
        own = [key_of(parameters["item_id"])] if subject.item else []
        own += _keys(parameters["item_ids"]) if subject.cart else []
        if not (shape.pins or (own and (self.layout.has_variants or self.snapshot.has_rules))):
            return own, [], []
        read = _page(self.layout, subject, shape.pins)
        (keys, scores), *others = self.snapshot.fetch(connection, read, parameters)
        [own], [never] = others or ([[]], [[]])
        pins = sorted(
            (-float(s), id_of(self.layout.item_ids, k)) for k, s in zip(keys, scores, strict=True)
        )
        return own, never, [(item, -score, "pinned") for score, item in pins]

    def _first_shown(
        self, connection: sa.Connection, question: Question, among: Iterator[Candidate], size: int
    ) -> list[Recommendation]:
        """Try `size` candidates, and then as many as the share that passed makes necessary."""
        depth, listed, tried = question.parameters["limit"], [], 0
        caps = Caps(question.shape)
        while True:
            some = list(islice(among, size))
            listed += self._shown(connection, question, some, caps)
            if len(listed) >= depth or len(some) < size:
                return listed[:depth]
            tried += size
            missing, passed = depth - len(listed), len(listed) + 1  # as if one more had
            size = 5 + 5 * tried * missing // (4 * passed)  # with a quarter and five to spare
            if tried + size > MOST_TRIED * depth:
                raise CacheMiss("narrow filter")

    def _viewer(self, connection: sa.Connection, question: Question) -> tuple[History, list[str]]:
        """The history, or for buying again the purchases; and the dismissed items."""
        subject, _, parameters, _ = question
        if not subject.person.is_one:
            return History([], [], []), []
        columns, *dismissed = self.snapshot.fetch(
            connection, _viewer(self.layout, subject), parameters
        )
        if len(columns[0]) > MAX_SEEDS and subject.seeds != "purchases":
            raise CacheMiss("long history")
        items, values, times, *counts = columns
        is_cut = bool(counts) and sum(map(int, counts[0])) >= LATEST_EVENTS
        if "" in values:  # where the events come to nothing
            items, values, times, *counts = (list(compress(each, values)) for each in columns)
        interest = counts[1] if counts else None
        return History(items, values, times, interest, is_cut), dismissed[0][0] if dismissed else []

    def _ruled_out(self, history: History, shape: Shape) -> list[str]:
        if not self.layout.meaning.has_kinds or excludes_viewed(
            shape.exclude_viewed, self.snapshot.scoring
        ):
            return history.items
        rated = zip(history.items, history.values, strict=True)
        return [item for item, value in rated if not 0 < float(value) < 1]

    def _scores(
        self, connection: sa.Connection, question: Question, history: History, own: list[str]
    ) -> Scores:
        subject = question.subject
        if own and subject.seeds != "nothing":  # the weight is either table's last column
            in_baskets = subject.cart and self.snapshot.has_baskets
            table = tables.together if in_baskets else tables.neighbors
            pairs = np.concatenate(self.rows.rows(connection, table, own), axis=1)
            evidence = np.bincount(pairs[0], pairs[-1] / MILLION)
            if subject.item and (scoring := self.snapshot.scoring).page_power:
                evidence = evidence * trend_factor(
                    self.rows.details[TREND, : len(evidence)], scoring
                )
            return Scores(
                *scorer.scored(NUMBERS[: len(evidence)], evidence, NO_PRIORS, -np.inf, False)
            )
        if history.items and subject.seeds == "history":
            return self._from_history(connection, question, history)
        if history.items and subject.seeds == "purchases":
            return self._from_purchases(connection, history)
        return Scores()

    def _from_history(
        self, connection: sa.Connection, question: Question, history: History
    ) -> Scores:
        values = (np.array(history.values, float) * UNIT).round()
        clock = history.clock()
        seeds = values, clock, self.snapshot.scoring, self._strength_sums
        places, strength, disliked, last_tier = scorer.seeds(*seeds)
        keys = [history.items[at] for at in places.tolist()]
        rows = self.rows.rows(connection, tables.neighbors, keys)
        pairs, counts = np.concatenate(rows, axis=1), np.array([each.shape[1] for each in rows])
        is_read = (pairs[1] <= (last_tier * MILLION).repeat(counts)).nonzero()[0]
        pairs, seed = pairs.take(is_read, axis=1), NUMBERS[: len(keys)].repeat(counts)[is_read]
        added = ((strength.T / MILLION).take(seed, axis=1) * pairs[2:5]).sum(axis=0)
        demoted = NO_ITEMS
        if disliked.any():  # it only ever counts against
            against = disliked[seed]
            np.minimum(added, 0, out=added, where=against)
            demoted = pairs[0][against & (added < 0)]
        opened: dict[int, float] = {}
        if self.snapshot.scoring.has_open_items:
            interest = np.array(history.interest, float)[places]
            own = scorer.own_scores(values[places], interest, strength, self.snapshot.scoring)
            numbers = self.rows.numbered(connection, list(compress(keys, own)))
            opened = dict(zip(numbers, own[own > 0].tolist(), strict=True))
        is_hot, details = self.rows.hot(connection), self.rows.details
        priors = scorer.Priors(
            details[PRIOR], details[FIRST_AT], is_hot, self.snapshot.scoring.new_weight
        )
        visit = -np.inf if question.subject.given else clock.max()
        personal = np.bincount(pairs[0], added, len(self.rows.ids)).astype(float, copy=False)
        personal[list(opened)] += list(opened.values())
        return Scores(
            *scorer.scored(
                NUMBERS[: len(personal)], personal, priors, visit, question.shape.fallback
            ),
            demoted,
            lambda item: SOURCES[
                source_of(personal[item], details[PRIOR, item], is_hot[item], item in opened)
            ],
        )

    def _from_purchases(self, connection: sa.Connection, bought: History) -> Scores:
        scoring, clock = self.snapshot.repeat_scoring, bought.clock()
        numbers, owners = np.unique(
            self.rows.numbered(connection, bought.items), return_inverse=True
        )
        factor, interval = self.rows.details[[[AGAIN_FACTOR], [AGAIN_INTERVAL]], numbers]
        scoring = scoring._replace(data_end=max(scoring.data_end, clock.max()))
        interval = np.where(interval > 0, interval, scoring.gap)
        terms = repeat_terms(owners, np.array(bought.values, float), clock, interval, scoring)
        return Scores(numbers, factor * np.exp(terms @ scoring.powers), source_of=lambda _: "again")

    def _candidates(
        self,
        subject: Subject,
        scores: Scores,
        left_out: list[str],
        read_fallback: Callable[[], Array],
        size: int,
    ) -> Iterator[Candidate]:
        """Best first. Until more are needed, only `size` are sorted and no fallback is read."""
        given, fallback = 0, None
        while True:
            found = self._finished(
                subject, scores, left_out, NO_ITEMS if fallback is None else fallback, size
            )
            if len(found) < size and fallback is None:
                fallback = read_fallback()
                continue
            # Past its first rows, the cached fallback may be in the wrong order, or end early.
            is_sure = fallback is None or len(fallback) < FALLBACK_ITEMS
            if (
                not is_sure
                and size + len(left_out) + len(set(scores.demoted.tolist())) > FALLBACK_ITEMS
            ):
                raise CacheMiss("deep fallback")
            yield from found[given:]
            if len(found) < size:
                return
            given, size = len(found), 4 * len(found)

    def _finished(
        self, subject: Subject, scores: Scores, left_out: list[str], fallback: Array, size: int
    ) -> list[Candidate]:
        rows, is_again = self.rows, subject.seeds == "purchases"
        used = np.array([n for n in map(rows.numbers.get, left_out) if n is not None], np.intp)
        allowed = EVERY_ITEM if is_again else rows.listable
        catalogue = scorer.Catalogue(allowed, rows.details[BOOST], rows.details[TREND], fallback)
        marks = np.zeros(len(rows.ids), np.int8)
        numbers, values, count = scorer.finish(*scores[:3], used, catalogue, marks, size)
        found = [
            (rows.ids[number], value, scores.source_of(number) if place < count else "popular")
            for place, (number, value) in enumerate(
                zip(numbers.tolist(), values.tolist(), strict=True)
            )
        ]
        # The items are numbered as they were met, and ties must go by id.
        return sorted(found[:count], key=lambda each: (-each[1], each[0])) + found[count:]

    def _ranked(
        self, connection: sa.Connection, question: Question, scores: Scores, dismissed: set[str]
    ) -> list[Recommendation]:
        numbers = self.rows.numbered(connection, _keys(question.parameters["ranked"]))
        asked = np.isin(scores.numbers, np.array(numbers, np.intp))
        scores = scores._replace(numbers=scores.numbers[asked], values=scores.values[asked])
        fallback = NO_ITEMS if question.shape.fill == NO_FALLBACK else self.rows.by_trend(numbers)
        found = self._finished(question.subject, scores, [], fallback, len(numbers) + 1)
        found.sort(key=lambda candidate: key_of(candidate[0]) in dismissed)
        return self._shown(connection, question, found, Caps(question.shape))

    def _shown(
        self, connection: sa.Connection, question: Question, candidates: list[Candidate], caps: Caps
    ) -> list[Recommendation]:
        """Those of the candidates that pass the filters and the caps now, as they are shown."""
        subject, shape, parameters, _ = question
        # The viewer's statement has checked the stamp, and only this filter reads the model again.
        stamped = bool(shape.exclude_top) or not subject.person.is_one
        is_narrowed = shape.exclude_top or shape.filters or shape.exclusions or shape.caps
        if not (is_narrowed or self.snapshot.has_catalogue):
            if stamped:
                self.snapshot.fetch(connection, Read(()), {})
            return [Recommendation(*each) for each in candidates]
        parameters = parameters | {"items": as_json([item for item, _, _ in candidates])}
        has_pins = any(source == "pinned" for _, _, source in candidates)
        [columns] = self.snapshot.fetch(
            connection,
            _titles(self.layout, shape, stamped, subject if has_pins else None),
            parameters,
        )
        rows, listed = {row[0]: row[1:] for row in zip(*columns, strict=True)}, []
        for item, score, source in candidates:
            if row := rows.get(key_of(item)):
                title, groups, *variant = row
                if not groups or caps.admits(bytes.fromhex(groups).decode(), source):
                    shown = id_of(self.layout.item_ids, variant[0]) if variant else item
                    text = bytes.fromhex(title)[1:].decode() if title else None
                    listed.append(Recommendation(shown, score, source, text))
        return listed


def _keys(array: str) -> list[str]:
    """The distinct items in a JSON array."""
    keys = list(set(map(key_of, json.loads(array))))
    if len(keys) > MOST_GIVEN:
        raise CacheMiss("many ids")
    return keys


@lru_cache(maxsize=100)
def _viewer(layout: Layout, subject: Subject) -> Read:
    item, as_text = key_sql(layout.item_ids, "item_id"), layout.dialect.number_text_sql
    person, time = subject.person, as_text("rated_at")
    fields: tuple[str, ...]
    if subject.seeds == "purchases":
        fields, rows = (item, "times", as_text("bought_at")), purchases_sql(layout, person)
    elif layout.meaning.is_opinion:
        fields, rows = (item, "rating", time), ratings_sql(layout, person)
    else:
        fields = item, "COALESCE(rating, '')", time, "events", as_text("interest")
        rows = ratings_sql(layout, person, latest=True, having="TRUE")
    dismissed = [Pack((item,), f"{tables.dismissals} WHERE user_id = {subject.user}")]
    if not layout.has_variants:
        return Read((Pack(fields, f"({rows}) history"), *dismissed * bool(subject.user)))
    dismissed = [Pack((item,), f"({products_sql(layout, dismissed_sql(subject))}) dismissed")]
    history = Pack(fields, f"({history_by_product_sql(layout)}) history")
    return Read((history, *dismissed * bool(subject.user)), rows=rows)


@lru_cache(maxsize=100)
def _page(layout: Layout, subject: Subject, pins: str | None) -> Read:
    item = key_sql(layout.item_ids, "item_id")
    pinned = pinned_sql(layout, pins_sql(layout, subject, Shape(pins=pins)))
    packs = [Pack((item, "score"), f"({pinned}) pinned")]
    if subject.item or subject.cart:
        packs += [Pack((item,), f"({of(layout, subject)}) page") for of in (own_sql, never_sql)]
    return Read(tuple(packs))


@lru_cache(maxsize=100)
def _not_ruled_out(layout: Layout, subject: Subject, exclude_viewed: bool | None) -> str:
    ruled_out = ruled_out_among_sql(
        layout, subject, Shape(exclude_viewed=exclude_viewed), items_in_sql(layout, ":items")
    )
    return f"{CANDIDATE} NOT IN ({ruled_out})"


@lru_cache(maxsize=1000)
def _titles(layout: Layout, shape: Shape, stamped: bool, with_pins: Subject | None) -> Read:
    """Those of the given items that may be listed, with their titles, groups and any variant."""
    dialect, item, rows = layout.dialect, CANDIDATE, None
    items = dialect.json_rows_sql(":items", {"item_id": dialect.id_type_sql(layout.item_ids)})
    allowed = " AND ".join(shape.allowed(layout))
    source = f"({items}) candidate {join_ours_sql(layout, CANDIDATE)} WHERE {allowed}"
    if layout.has_variants:
        variant = shape.shown_sql(layout, pins_sql(layout, with_pins, shape) if with_pins else None)
        shown = select_sql({"item_id": CANDIDATE, "shown_id": variant}, source, ())
        rows = f"{shown} LIMIT {MAX_COUNT}"
        source = "oso_rows candidate"
        item = "candidate.shown_id"
    title = f"CAST({detail_sql(layout, 'title', item, joined=not layout.has_variants)} AS CHAR)"
    marked = dialect.concat_sql("'t'", title)  # a letter in front tells an empty title from none
    columns = {"item": key_sql(layout.item_ids, CANDIDATE), "title": f"COALESCE(HEX({marked}), '')"}
    columns["counted"] = (
        f"HEX({groups_sql(layout, item, dict(shape.caps))})" if shape.caps else "''"
    )
    columns |= {"variant": key_sql(layout.item_ids, item)} if layout.has_variants else {}
    fields = tuple(columns.values())
    if layout.products or shape.caps:
        fields, source = tuple(columns), unmerged_sql(select_sql(columns, source, ()))
    return Read((Pack(fields, source),), stamped, rows)
