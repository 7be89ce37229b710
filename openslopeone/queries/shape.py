"""From a caller's options to the parts of a statement's text, and to its parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from openslopeone.catalogue.item_sql import in_category_sql, members_sql, visible_sql
from openslopeone.errors import NotBuiltError
from openslopeone.model.constants import Scoring
from openslopeone.options import ListRequest, Method
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.state import State

CANDIDATE = "candidate.item_id"  # what every filter tests
NO_FILLER = "0"


@dataclass(frozen=True)
class Shape:
    """What a statement's text depends on. Each string is SQL: a parameter, or a variable.

    `fill` is the most filler to list. `guard` is one more source of candidates, which gives no
    rows but may raise an error. `members` selects the items of the categories that are asked for.
    Without the `whole_history`, only the latest events keep an item out, so the rows need checking.
    Without `fallback`, a hot item needs personal evidence too.
    """

    method: Method = "neighbors"
    limit: str = ":limit"
    fill: str = ":limit"
    exclude_top: str | None = f"(SELECT exclude_top FROM {tables.settings} WHERE id = 1)"
    min_support: str | None = None
    include_rated: bool = False
    exclude_viewed: bool | None = None
    fallback: bool = True
    filters: tuple[str, ...] = ()
    guard: str | None = None
    members: str | None = None
    whole_history: bool = True

    @property
    def excludes_viewed_sql(self) -> str:
        """Whether mere interest keeps an item out. Unless the caller says, the build has chosen."""
        chosen = f"(SELECT exclude_viewed FROM {tables.scoring} WHERE id = 1) = 1"
        return chosen if self.exclude_viewed is None else str(self.exclude_viewed).upper()

    def within(self, layout: Layout, categories: Sequence[str]) -> Self:
        """The same shape, for only the items in any of the categories."""
        wanted = in_category_sql(layout, CANDIDATE, categories)
        return replace(
            self, filters=(*self.filters, wanted), members=members_sql(layout, categories)
        )

    def allowed(self, layout: Layout) -> list[str]:
        """The conditions under which a candidate may be listed, for whoever it is."""
        hits = f"SELECT item_id FROM {tables.item_stats} WHERE times_rank <= {self.exclude_top}"
        not_a_hit = [f"{CANDIDATE} NOT IN ({hits})"] * bool(self.exclude_top)
        return [*self.filters, *not_a_hit, *visible_sql(layout, CANDIDATE)]


def excludes_viewed(asked: bool | None, scoring: Scoring) -> bool:
    """As `Shape.excludes_viewed_sql`."""
    return bool(scoring.exclude_viewed) if asked is None else asked


def shaped(state: State, request: ListRequest) -> tuple[Shape, dict[str, Any]]:
    """The shape that a request needs and its parameters, if the model can answer it."""
    layout, method, model = state.layout, request["method"], state.require_model(request["method"])
    if request["min_support"] > 1 and layout.meaning.has_kinds and not model.pair_rows:
        raise NotBuiltError(
            "`min_support` needs the pair counts, which a build of events writes only if you set "
            "`pairs` yourself. Run `openslopeone build --pairs strongest` once."
        )
    depth, exclude_top = request["offset"] + request["limit"], request["exclude_top"]
    parameters: dict[str, Any] = {
        "limit": depth,
        "exclude_top": state.exclude_top if exclude_top is None else exclude_top,
        "min_support": request["min_support"],
    }
    named = {f"category{place}": name for place, name in enumerate(request["category"] or ())}
    filters = ["1 = 0"] if request["category"] is not None and not named else []
    for name, test, given in (
        ("exclude", "NOT IN", request["exclude"]),
        ("only", "IN", request["only"]),
    ):
        if ids := [layout.item(item) for item in given or ()]:
            listed, parameters[name] = layout.dialect.id_list(name, ids)
            filters.append(f"{CANDIDATE} {test} {listed}")
        elif given is not None and name == "only":
            filters.append("1 = 0")
    shape = Shape(
        method=method,
        fill=":limit" if request["fallback"] or method == "popular" else NO_FILLER,
        exclude_top=":exclude_top" if parameters["exclude_top"] else None,
        min_support=":min_support" if request["min_support"] > 1 else None,
        include_rated=request["include_rated"],
        exclude_viewed=request["exclude_viewed"],
        fallback=request["fallback"],
        filters=tuple(filters),
    )
    if named:
        shape = shape.within(layout, [f":{name}" for name in named])
    return shape, parameters | named
