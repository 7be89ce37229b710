"""One route for each call of the facade. They are not async, because the database blocks."""

from dataclasses import asdict, dataclass
from typing import Any

from fastapi import APIRouter, Depends, Request, Response
from pydantic_core import to_json

from openslopeone.ids import Id
from openslopeone.results import Explanation, ForgetReport, Prediction, Recommendation
from openslopeone.web import inputs
from openslopeone.web.access import HAS_KEY, MAY_READ, Engine
from openslopeone.web.failures import check_ready
from openslopeone.web.inputs import ListParameters, PathId, ScoreParameters, ViewerParameters

BODY = Depends(inputs.only_a_body)
reads = APIRouter(dependencies=[MAY_READ])
writes = APIRouter(dependencies=[HAS_KEY, BODY])
public = APIRouter()


@dataclass(frozen=True)
class Recommendations:
    items: list[Recommendation]


@dataclass(frozen=True)
class UserList:
    user_id: Id
    items: list[Recommendation]


@dataclass(frozen=True)
class UserLists:
    users: list[UserList]


def _list_route(query: inputs.QueryReader) -> dict[str, Any]:
    return {"response_model": Recommendations, "openapi_extra": query.openapi}


def _listed(items: list[Recommendation]) -> Response:
    """Ready to send. FastAPI would check each item again, in a second trip to a thread."""
    return Response(to_json({"items": items}), media_type="application/json")


@reads.get("/users/{user_id}/recommendations", **_list_route(inputs.LIST))
def recommend_by_user(oso: Engine, user_id: PathId, query: ListParameters) -> Response:
    """What the user is likely to want next, then trending items if those run out."""
    return _listed(oso.get_recommended_items_by_user(user_id, **query))


@reads.get("/recommendations", **_list_route(inputs.VIEWED))
def recommend_by_viewer(oso: Engine, query: ViewerParameters) -> Response:
    """The same, for whoever is there: a user, a visitor, both or neither."""
    return _listed(oso.get_recommended_items_by_user(query.pop("user_id", None), **query))


@reads.post("/users/recommendations", dependencies=[BODY])
def recommend_by_users(oso: Engine, body: inputs.Users) -> UserLists:
    """The lists of several users, in the order given."""
    return UserLists([UserList(*each) for each in oso.get_recommended_items_by_users(**dict(body))])


@reads.get("/items/{item_id}/recommendations", **_list_route(inputs.VIEWED))
def recommend_by_item(oso: Engine, item_id: PathId, query: ViewerParameters) -> Response:
    """The items that are related to this one."""
    return _listed(oso.get_recommended_items_by_id(item_id, **query))


@reads.post("/recommendations", dependencies=[BODY], response_model=Recommendations)
def recommend_by_ratings(oso: Engine, visitor: inputs.Visitor) -> Response:
    """For a visitor with no stored history. Nothing is stored."""
    return _listed(oso.get_recommended_items_by_ratings(**dict(visitor)))


@reads.post("/basket/recommendations", dependencies=[BODY], response_model=Recommendations)
def recommend_by_basket(oso: Engine, cart: inputs.Items) -> Response:
    """What is bought together with the items in a cart."""
    return _listed(oso.get_recommended_items_by_basket(**dict(cart)))


@reads.get("/users/{user_id}/again", dependencies=[HAS_KEY], **_list_route(inputs.LIST))
def buy_again(oso: Engine, user_id: PathId, query: ListParameters) -> Response:
    """What the user has bought and may want again. Always needs the API key."""
    return _listed(oso.get_items_to_buy_again(user_id, **query))


@reads.get("/again", dependencies=[HAS_KEY], **_list_route(inputs.VIEWED))
def buy_again_by_viewer(oso: Engine, query: ViewerParameters) -> Response:
    """The same, for a user, a visitor or both. Always needs the API key."""
    return _listed(oso.get_items_to_buy_again(query.pop("user_id", None), **query))


@reads.get("/trending", **_list_route(inputs.VIEWED))
def trending(oso: Engine, query: ViewerParameters) -> Response:
    """What is rising."""
    return _listed(oso.get_trending_items(**query))


@reads.post("/rank", dependencies=[BODY], response_model=Recommendations)
def rank(oso: Engine, body: inputs.Items) -> Response:
    """The given items in the best order: all of them, unless there is a `limit`."""
    given = {"user_id": None} | body.model_dump(exclude_unset=True)
    return _listed(oso.rank(**given))


@reads.get("/users/{user_id}/predictions/{item_id}", openapi_extra=inputs.SCORE.openapi)
def predict(oso: Engine, user_id: PathId, item_id: PathId, query: ScoreParameters) -> Prediction:
    """The rating that the user would give, clipped to the scale."""
    return oso.predict(user_id, item_id, **query)


@reads.get(
    "/users/{user_id}/explanations/{item_id}",
    dependencies=[HAS_KEY],
    openapi_extra=inputs.SCORE.openapi,
)
def explain(oso: Engine, user_id: PathId, item_id: PathId, query: ScoreParameters) -> Explanation:
    """The user's items behind this item's score in their list. Always needs the API key."""
    return oso.explain(user_id, item_id, **query)


@writes.put("/users/{user_id}/ratings/{item_id}", status_code=204)
def rate(oso: Engine, user_id: PathId, item_id: PathId, body: inputs.Rating | None = None) -> None:
    """Store or replace a rating, a play count or an event."""
    oso.rate(user_id, item_id, **dict(body or {}))


@writes.delete("/users/{user_id}/ratings/{item_id}", status_code=204)
def unrate(oso: Engine, user_id: PathId, item_id: PathId) -> None:
    """Delete a rating, if there is one."""
    oso.unrate(user_id, item_id)


@writes.post("/events", status_code=204)
def record(oso: Engine, event: inputs.NewEvent) -> None:
    """Add a view, a purchase, a return or any other event to the log."""
    oso.record(**dict(event))


@writes.put("/users/{user_id}/visitors/{visitor}", status_code=204)
def sign_in(oso: Engine, user_id: PathId, visitor: PathId) -> None:
    """Make the visitor's events so far the user's."""
    oso.sign_in(visitor, user_id)


@writes.put("/users/{user_id}/dismissals/{item_id}", status_code=204)
def dismiss(oso: Engine, user_id: PathId, item_id: PathId) -> None:
    """Keep an item out of the user's lists."""
    oso.dismiss(user_id, item_id)


@writes.delete("/users/{user_id}/dismissals/{item_id}", status_code=204)
def undismiss(oso: Engine, user_id: PathId, item_id: PathId) -> None:
    """Allow a dismissed item again."""
    oso.undismiss(user_id, item_id)


@writes.patch("/items/{item_id}", status_code=204)
def set_item(oso: Engine, item_id: PathId, changes: inputs.ItemChanges) -> None:
    """Describe, hide or boost an item. What is not given stays as it was."""
    oso.set_item(item_id, **dict(changes))


@writes.delete("/users/{user_id}", status_code=204)
def forget_user(oso: Engine, user_id: PathId) -> Response:
    """Delete all that is stored of the user. The header `Forgotten` says how much that was."""
    return _forgotten(oso.forget_user(user_id))


@writes.delete("/visitors/{visitor}", status_code=204)
def forget_visitor(oso: Engine, visitor: PathId) -> Response:
    """The same, for a visitor who never signed in."""
    return _forgotten(oso.forget_user(None, visitor=visitor))


def _forgotten(report: ForgetReport) -> Response:
    counts = ", ".join(f"{name}={count:d}" for name, count in asdict(report).items() if count)
    return Response(status_code=204, headers={"Forgotten": counts or "nothing"})


@reads.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request) -> Response:
    """Requests and their durations, for Prometheus."""
    return Response(request.app.state.metrics.exposition(), media_type="text/plain; version=0.0.4")


@public.get("/health")
def health(oso: Engine) -> dict[str, str]:
    """Whether the database answers and holds a model."""
    check_ready(oso)
    return {"status": "ok"}
