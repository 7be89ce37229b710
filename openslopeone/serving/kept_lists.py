"""The default lists from kept rows.

One statement reads the user's history and dismissals, NumPy sums the kept rows, and a second
statement applies the filters and fetches the titles. So only the model is ever kept.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, compress, islice

import numpy as np
import sqlalchemy as sa

from openslopeone.catalogue.item_sql import detail_sql, join_ours_sql
from openslopeone.history.select import ratings_sql
from openslopeone.ids import Id
from openslopeone.limits import LATEST_EVENTS
from openslopeone.model.constants import MAX_SEEDS
from openslopeone.queries.questions import Question, as_json
from openslopeone.queries.scores import purchases_sql
from openslopeone.queries.shape import CANDIDATE, NO_FILLER, Shape
from openslopeone.queries.statements import Subject, items_in_sql, settled_among_sql
from openslopeone.results import Recommendation
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.packs import key_of, key_sql
from openslopeone.serving import kept_scores
from openslopeone.serving.kept_rows import FILLER, KeptRows
from openslopeone.serving.kept_scores import History, Scores
from openslopeone.serving.snapshot import Pack, Read, Snapshot, Unkept

MOST_GIVEN = 1000  # ids in a cart, or to rank
MOST_TRIED = 30  # candidates for each place. SQL is quicker with a filter that so few pass.
Candidate = tuple[Id, float, str]  # with its score and its source


class KeptLists:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.layout, self.kept = snapshot, snapshot.state.layout, KeptRows(snapshot)

    def answer(self, connection: sa.Connection, question: Question) -> list[Recommendation]:
        """The rows that the question's statement would give, or Unkept if only that can."""
        subject, shape, parameters, _ = question
        if shape.method != "neighbors" or shape.min_support:
            raise Unkept
        history, dismissed, is_cut = self._viewer(connection, question)
        own = [key_of(parameters["item_id"])] if subject.item else []
        own += _keys(parameters["cart"]) if subject.cart else []
        scores = self._scores(connection, subject, history, own)
        if subject.ranked:
            ranked = self._ranked(connection, question, scores, set(dismissed))
            return self._shown(connection, question, ranked)

        left_out, depth = dismissed + own, parameters["limit"]
        size = depth + max(5, depth // 2)  # some may be sold out
        if subject.leaves_out_history(shape):
            left_out += self._settled(history)
            if is_cut:  # older events may rule out more, so each candidate is looked up
                checked = (*shape.filters, _not_settled(self.layout, subject))
                question = question._replace(shape=replace(shape, filters=checked))
                size += depth
        candidates = self._scored(subject, scores, left_out, size)
        if shape.fill != NO_FILLER and subject.seeds != "purchases":
            candidates = chain(candidates, self._filler(connection, scores, left_out))
        return self._first_shown(connection, question, candidates, size)

    def _first_shown(
        self, connection: sa.Connection, question: Question, among: Iterator[Candidate], size: int
    ) -> list[Recommendation]:
        """Try `size` candidates, and then as many as the share that passed makes necessary."""
        depth, listed, tried = question.parameters["limit"], [], 0
        while True:
            some = list(islice(among, size))
            listed += self._shown(connection, question, some)
            if len(listed) >= depth or len(some) < size:
                return listed[:depth]
            tried += size
            missing, passed = depth - len(listed), len(listed) + 1  # as if one more had
            size = 5 + 5 * tried * missing // (4 * passed)  # with a quarter and five to spare
            if tried + size > MOST_TRIED * depth:
                raise Unkept

    def _viewer(
        self, connection: sa.Connection, question: Question
    ) -> tuple[History, list[str], bool]:
        """The history, or for buying again the purchases; the dismissed items; and whether the
        history may have been cut at its latest events."""
        subject, _, parameters, _ = question
        if not subject.person.is_one:
            return History([], [], []), [], False
        columns, *dismissed = self.snapshot.fetch(
            connection, _viewer(self.layout, subject), parameters
        )
        if len(columns[0]) > MAX_SEEDS:
            raise Unkept
        items, values, times, *counts = columns
        if "" in values:  # where the events come to nothing
            items, values, times = (list(compress(each, values)) for each in (items, values, times))
        is_cut = bool(counts) and sum(map(int, counts[0])) >= LATEST_EVENTS
        return History(items, values, times), dismissed[0][0] if dismissed else [], is_cut

    def _settled(self, history: History) -> list[str]:
        if not self.layout.meaning.has_kinds:
            return history.items
        return [item for item, value, _ in zip(*history, strict=True) if not 0 < float(value) < 1]

    def _scores(
        self, connection: sa.Connection, subject: Subject, history: History, own: list[str]
    ) -> Scores:
        if own:
            in_baskets = subject.cart and self.snapshot.has_baskets
            table = tables.together if in_baskets else tables.neighbors
            return kept_scores.score_items(connection, self.kept, table, own)
        if history.items and subject.seeds == "history":
            return kept_scores.score_history(connection, self.kept, history)
        if history.items and subject.seeds == "purchases":
            return kept_scores.score_purchases(connection, self.kept, history)
        return Scores()

    def _scored(
        self, subject: Subject, scores: Scores, left_out: list[str], size: int
    ) -> Iterator[Candidate]:
        """Best first, and ties by id. Only about `size` are sorted until more are asked for."""
        ids, used = self.kept.ids, set(map(self.kept.numbers.get, left_out))
        source = "again" if subject.seeds == "purchases" else "neighbors"
        numbers, values, _ = scores
        size += len(used) // 3
        while len(values):
            place = max(0, len(values) - size)
            best = values >= np.partition(values, place)[place]
            pairs = zip(numbers[best].tolist(), values[best].tolist(), strict=True)
            for negated, item in sorted([(-v, ids[n]) for n, v in pairs if n not in used]):
                yield item, -negated, source
            numbers, values, size = numbers[~best], values[~best], 4 * size

    def _filler(
        self, connection: sa.Connection, scores: Scores, left_out: list[str]
    ) -> Iterator[Candidate]:
        filler, pushed = self.kept.filler(connection), set(scores.pushed.tolist())
        used = {*map(self.kept.numbers.get, left_out), *scores.numbers.tolist()}
        yield from (self._as_filler(n) for n in filler if n not in used and n not in pushed)
        if len(filler) == FILLER:
            raise Unkept
        yield from (self._as_filler(n) for n in filler if n not in used and n in pushed)

    def _as_filler(self, number: int) -> Candidate:
        return self.kept.ids[number], self.kept.filler_score(number), "popular"

    def _ranked(
        self, connection: sa.Connection, question: Question, scores: Scores, dismissed: set[str]
    ) -> list[Candidate]:
        keys = _keys(question.parameters["ranked"])
        numbers, pushed = self.kept.numbered(connection, keys), set(scores.pushed.tolist())
        places, ordered = scores.numbers.searchsorted(numbers).tolist(), []
        for key, number, at in zip(keys, numbers, places, strict=True):
            if at < len(scores.numbers) and scores.numbers.item(at) == number:
                entry, tier = (self.kept.ids[number], scores.values.item(at), "neighbors"), 1
            else:
                entry, tier = self._as_filler(number), 2 + (number in pushed)
            if tier == 1 or question.shape.fill != NO_FILLER:
                ordered.append(((key in dismissed, tier, -entry[1]), entry))
        return [entry for _, entry in sorted(ordered)]

    def _shown(
        self, connection: sa.Connection, question: Question, candidates: list[Candidate]
    ) -> list[Recommendation]:
        """Those of the candidates that pass the filters now, with their titles."""
        subject, shape, parameters, _ = question
        # The viewer's statement has checked the stamp, and only this filter reads the model again.
        stamped = bool(shape.exclude_top) or not subject.person.is_one
        if not (shape.exclude_top or shape.filters or self.snapshot.has_catalogue):
            if stamped:
                self.snapshot.fetch(connection, Read(()), {})
            return [Recommendation(*each) for each in candidates]
        parameters = parameters | {"items": as_json([item for item, _, _ in candidates])}
        [columns] = self.snapshot.fetch(
            connection, _titles(self.layout, shape, stamped), parameters
        )
        titles = dict(zip(*columns, strict=True))
        return [
            Recommendation(*each, bytes.fromhex(title)[1:].decode() if title else None)
            for each in candidates
            if (title := titles.get(key_of(each[0]))) is not None
        ]


def _keys(array: str) -> list[str]:
    """The distinct items in a JSON array."""
    keys = list(set(map(key_of, json.loads(array))))
    if len(keys) > MOST_GIVEN:
        raise Unkept
    return keys


@lru_cache(maxsize=100)
def _viewer(layout: Layout, subject: Subject) -> Read:
    item, as_text = key_sql(layout.item_ids, "item_id"), layout.dialect.number_text_sql
    person, time = subject.person, as_text("rated_at")
    if subject.seeds == "purchases":
        bought = f"({purchases_sql(layout, person)}) bought"
        rows = Pack((item, "times", as_text("bought_at")), bought)
    elif layout.meaning.is_opinion:
        rows = Pack((item, "rating", time), f"({ratings_sql(layout, person)}) history")
    else:
        history = f"({ratings_sql(layout, person, latest=True, having='TRUE')}) history"
        rows = Pack((item, "COALESCE(rating, '')", time, "events"), history)
    dismissed = Pack((item,), f"{tables.dismissals} WHERE user_id = {subject.user}")
    return Read((rows, dismissed) if subject.user else (rows,))


@lru_cache(maxsize=100)
def _not_settled(layout: Layout, subject: Subject) -> str:
    settled = settled_among_sql(layout, subject, items_in_sql(layout, ":items"))
    return f"{CANDIDATE} NOT IN ({settled})"


@lru_cache(maxsize=1000)
def _titles(layout: Layout, shape: Shape, stamped: bool) -> Read:
    """The titles of those of the given items that may be listed."""
    dialect = layout.dialect
    title = f"CAST({detail_sql(layout, 'title', CANDIDATE, joined=True)} AS CHAR)"
    marked = dialect.concat_sql("'t'", title)  # a letter in front tells an empty title from none
    items = dialect.json_rows_sql(":items", {"item_id": dialect.id_type_sql(layout.item_ids)})
    allowed = " AND ".join(shape.allowed(layout))
    source = f"({items}) candidate {join_ours_sql(layout, CANDIDATE)} WHERE {allowed}"
    fields = key_sql(layout.item_ids, CANDIDATE), f"COALESCE(HEX({marked}), '')"
    return Read((Pack(fields, source),), stamped=stamped)
