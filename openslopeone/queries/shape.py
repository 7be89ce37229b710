"""From a caller's options to the parts of a statement's text, and to its parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Self

from openslopeone.catalogue import item_sql
from openslopeone.catalogue.item_sql import is_parent_sql, products_sql
from openslopeone.database.driver import fill
from openslopeone.errors import NotBuiltError
from openslopeone.model.constants import Scoring
from openslopeone.options import ListRequest, Method
from openslopeone.schema import tables
from openslopeone.schema.layout import Layout
from openslopeone.schema.state import State

CANDIDATE, VARIANT = "candidate.item_id", "variant.item_id"  # what every filter tests
NO_FALLBACK = "0"


@dataclass(frozen=True)
class Shape:
    """What a statement's text depends on. Each string is SQL: a parameter, or a variable.

    Attributes:
        fill: The most fallback items to list.
        fallback: Without it, a hot item needs personal evidence too.
        filters: Conditions on an item. A product passes if one of its variants does.
        exclusions: Conditions that keep out a whole product.
        members: A SELECT of the items of the categories that are asked for.
        caps: The most items of one group. The statement gives each row's groups, and its
            reader counts them.
        pins: A JSON array of [item, position], for items that lead the list.
        guard: One more source of candidates, which gives no rows but may raise an error.
        whole_history: Without it, only the latest events keep an item out, so rows need checking.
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
    exclusions: tuple[str, ...] = ()
    members: str | None = None
    caps: tuple[tuple[str, int], ...] = ()
    pins: str | None = None
    guard: str | None = None
    whole_history: bool = True

    @property
    def excludes_viewed_sql(self) -> str:
        """Whether mere interest keeps an item out. Unless the caller says, the build has chosen."""
        chosen = f"(SELECT exclude_viewed FROM {tables.scoring} WHERE id = 1) = 1"
        return chosen if self.exclude_viewed is None else str(self.exclude_viewed).upper()

    def within(self, layout: Layout, categories: Sequence[str]) -> Self:
        """The same shape, for only the items in any of the categories."""
        wanted = item_sql.in_category_sql(layout, CANDIDATE, categories)
        members = item_sql.members_sql(layout, categories)
        return replace(self, filters=(*self.filters, wanted), members=members)

    def excluding(self, condition: str) -> Self:
        return replace(self, exclusions=(*self.exclusions, condition))

    def allowed(self, layout: Layout, *, products: bool = True) -> list[str]:
        """The conditions under which a candidate may be listed, for whoever it is.

        The candidates are `products`, or else the very items to show.
        """
        hits = f"SELECT item_id FROM {tables.item_stats} WHERE times_rank <= {self.exclude_top}"
        hits = products_sql(layout, hits) if products else hits
        wholly = [*self.exclusions, *[f"{CANDIDATE} NOT IN ({hits})"] * bool(self.exclude_top)]
        own = [*self.filters, *item_sql.visible_sql(layout, CANDIDATE)]
        if not (products and layout.has_variants):
            return wholly + own
        return [
            *wholly,
            "(ours.hidden = 1 AND ours.parent IS NULL) IS NOT TRUE",  # a parent hides them all
            f"({self._first_variant_sql(layout)} IS NOT NULL\n"
            f"OR NOT ({is_parent_sql(CANDIDATE)}) AND {' AND '.join(own)})",
        ]

    def shown_sql(self, layout: Layout, pinned: str | None = None) -> str:
        """The item to show for a candidate that is allowed. `pinned` selects the pins' item_id."""
        if not layout.has_variants:
            return CANDIDATE
        first = f"{VARIANT} NOT IN (SELECT item_id FROM ({pinned}) chosen), " if pinned else ""
        return f"COALESCE({self._first_variant_sql(layout, first)}, {CANDIDATE})"

    def _first_variant_sql(self, layout: Layout, first: str = "") -> str:
        filters = [condition.replace(CANDIDATE, VARIANT) for condition in self.filters]
        allowed = "\nAND ".join([*filters, *item_sql.visible_sql(layout, VARIANT)])
        join = item_sql.join_ours_sql(layout, VARIANT)
        return fill(
            "parts/first_variant", product=CANDIDATE, join=join, allowed=allowed, first=first
        )


def excludes_viewed(asked: bool | None, scoring: Scoring) -> bool:
    """As `Shape.excludes_viewed_sql`."""
    return bool(scoring.exclude_viewed) if asked is None else asked


def shaped(state: State, request: ListRequest) -> tuple[Shape, dict[str, Any]]:
    """The shape that a request needs and its parameters, if the model can answer it."""
    layout, model = state.layout, state.require_model(request["method"])
    if request["min_support"] > 1 and layout.meaning.has_kinds and not model.pair_rows:
        raise NotBuiltError(
            "`min_support` needs the pair counts, which a build of events writes only if you set "
            "`pairs` yourself. Run `openslopeone build --pairs strongest` once."
        )
    if request["exclude_top"] is None:
        request = request | {"exclude_top": state.exclude_top}
    return shape_of(layout, request)


def shape_of(layout: Layout, request: ListRequest) -> tuple[Shape, dict[str, Any]]:
    """The same, whatever the model. With no `exclude_top`, the statement reads that setting."""
    parameters: dict[str, Any] = {"limit": request["offset"] + request["limit"]}
    parameters |= {"exclude_top": request["exclude_top"], "min_support": request["min_support"]}
    named = {f"category{place}": name for place, name in enumerate(request["category"] or ())}
    filters, exclusions = ["1 = 0"] if request["category"] is not None and not named else [], []
    if excluded := [layout.item(item) for item in request["exclude"] or ()]:
        listed, parameters["exclude"] = layout.dialect.id_list("exclude", excluded)
        siblings = f"(SELECT product_id FROM {tables.variants} WHERE item_id IN {listed})"
        lists = [listed, siblings] if layout.has_variants else [listed]
        exclusions += [f"{CANDIDATE} NOT IN {each}" for each in lists]
    if only := [layout.item(item) for item in request["only"] or ()]:
        listed, parameters["only"] = layout.dialect.id_list("only", only)
        filters.append(item_sql.or_product_sql(layout, CANDIDATE, f"{{}} IN {listed}".format))
    elif request["only"] is not None:
        filters.append("1 = 0")
    if request["price"] is not None:
        parameters |= dict(zip(("lowest_price", "highest_price"), request["price"], strict=True))
        price = item_sql.detail_sql(layout, "price", CANDIDATE, joined=True)
        filters.append(f"{price} BETWEEN :lowest_price AND :highest_price")
    if isinstance(request["max_age"], timedelta):
        parameters["max_age"], now = request["max_age"].total_seconds(), layout.dialect.now_sql
        filters.append(f"{item_sql.added_sql(layout, CANDIDATE)} >= {now} - :max_age")
    shape = Shape(
        method=request["method"],
        fill=":limit" if request["fallback"] or request["method"] == "popular" else NO_FALLBACK,
        min_support=":min_support" if request["min_support"] > 1 else None,
        include_rated=request["include_rated"],
        exclude_viewed=request["exclude_viewed"],
        fallback=request["fallback"],
        filters=tuple(filters),
        exclusions=tuple(exclusions),
        caps=tuple(dict(request["max_per"] or {}).items()),  # type: ignore[arg-type]
        exclude_top=":exclude_top" if request["exclude_top"] else None,
    )
    if request["exclude_top"] is None:
        shape = replace(shape, exclude_top=Shape.exclude_top)
    if named:
        shape = shape.within(layout, [f":{name}" for name in named])
    return shape, parameters | named
