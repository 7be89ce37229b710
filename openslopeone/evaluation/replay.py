"""Living through the held-out time as a site would: with builds, and refreshes between them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from openslopeone.model.arrays import Array
from openslopeone.model.learn import unsold
from openslopeone.model.learn.hot import TERMS, Votes, item_trends, trends_of
from openslopeone.model.lists import Batch, Rows, catalogue_of
from openslopeone.model.scorer import Catalogue
from openslopeone.model.weights import ListModel
from openslopeone.training import TrainedModel, TrainingData, refreshed, train
from openslopeone.values import Scale

BUILDS = 2  # so that an evaluation costs less than three
# The plain lists of what people chose, each with the term that orders it.
MOST_CHOSEN = {
    "popular": "lifetime",
    "most chosen in 3 hours": "3 hours",
    "most chosen in 2 days": "2 days",
    "most chosen in 32 days": "32 days",
}


@dataclass(eq=False)
class Build:
    """A model as it would have been learned from the `data` before the time `at`."""

    at: float
    data: TrainingData
    scale: Scale | None

    @cached_property
    def model(self) -> TrainedModel:
        return train(self.data, self.scale)

    @cached_property
    def together(self) -> Rows:
        rows = unsold.merge_rows(self.model.learned_together, self.model.borrowed[1])
        return Rows.of(rows.first, rows.second, (rows.weight,), len(self.data.item_ids))


class SiteState(NamedTuple):
    """The site just after a refresh. `plain` has the items in the order of each plain list."""

    build: Build
    lists: ListModel
    allowed: Array
    plain: dict[str, Catalogue]


Ranker = Callable[[SiteState, Array], Iterable[Batch]]


class Task(NamedTuple):
    """Questions for one kind of list, each with a time, a person and a row of `wanted` items.

    Each of the `rankers` makes the lists for some of the questions, which it numbers from 0.
    """

    times: Array
    people: Array
    wanted: csr_array
    rankers: Mapping[str, Ranker]


@dataclass(frozen=True)
class Replay:
    """`starts` has the time of each refresh, and `whole` all the data, over the builds' items.

    A split that is not by time has one build and one start, and nothing happens after them.
    """

    builds: Sequence[Build]
    starts: Array
    whole: TrainingData
    allowed: Array

    @property
    def is_by_time(self) -> bool:
        return bool(np.isfinite(self.starts[0]))

    def answers(self, tasks: Mapping[str, Task]) -> dict[str, dict[str, list[Batch]]]:
        """The lists of each task and ranker."""
        found: dict[str, dict[str, list[Batch]]] = {
            name: {ranker: [] for ranker in task.rankers} for name, task in tasks.items()
        }
        stretch = {
            name: np.searchsorted(self.starts[1:], task.times, "right")
            for name, task in tasks.items()
        }
        for number, site in enumerate(self._states()):
            for name, task in tasks.items():
                rows = np.flatnonzero(stretch[name] == number)
                for ranker, lists in task.rankers.items() if len(rows) else ():
                    found[name][ranker] += [b._replace(row=rows[b.row]) for b in lists(site, rows)]
        return found

    def _states(self) -> Iterator[SiteState]:
        ends = [*(build.at for build in self.builds[1:]), np.inf]
        log, first_at, is_live = self.whole.log, self.whole.first_at, self.is_by_time
        for build, end in zip(self.builds, ends, strict=True):
            data, built = build.data, build.model.lists._replace(first_at=first_at)
            starts = self.starts[(self.starts >= build.at) & (self.starts < end)]
            votes = Votes(log, built.scoring, starts if is_live else None)
            for start in starts:
                terms, lists = votes.terms(start if is_live else np.inf), built
                is_sold = data.sold | (first_at < start)
                if start > build.at:
                    counted = trends_of(terms, built.hot)
                    if not built.hot.trend:
                        earlier = log.where(log.clock() < start)
                        counted, _ = item_trends(earlier, built.scoring, built.hot)
                    trends = refreshed(counted, built.trends, is_sold, data.charges)
                    lists = built._replace(trends=trends)
                allowed = self.allowed & (is_sold | data.described | (not is_live))
                scores = {name: terms[:, TERMS.index(term)] for name, term in MOST_CHOSEN.items()}
                scores["trending"] = lists.trends.trend
                plain = {name: catalogue_of(score, allowed) for name, score in scores.items()}
                yield SiteState(build, lists, allowed, plain)
