"""One route for each call of the facade. Each calls it in a thread, as the database blocks."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from pydantic_core import to_json

from openslopeone.errors import NotBuiltError
from openslopeone.history.write import Event
from openslopeone.inputs import Id
from openslopeone.named_lists import LIST_KINDS, ListKind, NamedList
from openslopeone.queries.named import Showing
from openslopeone.results import Explanation, ForgetReport, Prediction, Recommendation, Report
from openslopeone.web import inputs
from openslopeone.web.access import HAS_KEY, MAY_READ, Engine, KeyCheck, check_ready, require_a_key
from openslopeone.web.inputs import PathId, ScoreParameters

LIST_THREADS = ThreadPoolExecutor(40)  # as many as FastAPI has, at half the cost for each call
BODY = Depends(inputs.only_a_body)
lists = APIRouter()  # which check the key themselves
reads = APIRouter(dependencies=[MAY_READ])
writes = APIRouter(dependencies=[HAS_KEY, BODY])
public = APIRouter()


@dataclass(frozen=True)
class Recommendations:
    items: list[Recommendation]


@dataclass(frozen=True)
class Shown(Recommendations):
    id: int | None
    control: bool


@dataclass(frozen=True)
class UserList:
    user_id: Id
    items: list[Recommendation]


@dataclass(frozen=True)
class UserLists:
    users: list[UserList]


def _listed(items: list[Recommendation], **more: object) -> Response:
    """Ready to send. FastAPI would check each item again, in a second trip to a thread."""
    return Response(to_json({"items": items, **more}), media_type="application/json")


def _add_list_routes(kind: ListKind) -> None:
    description = f"{kind.purpose}." + " Always needs the API key." * kind.always_needs_key
    about: dict[str, Any] = {"description": description, "response_model": Recommendations}
    if body := inputs.BODIES.get(kind.about):

        def by_body(oso: Engine, body: body) -> Response:  # type: ignore[valid-type]
            return _listed(getattr(oso, kind.call)(**dict(body)))

        reads.post(kind.route, name=kind.name, dependencies=[BODY], **about)(by_body)
        return
    paths = {kind.route: kind.name}
    if kind.about == "user_id":  # the same list for whoever is there, who may be only a visitor
        paths[kind.route.removeprefix("/users/{user_id}")] = f"{kind.name}_for_viewer"
    for path, name in paths.items():
        reader = inputs.LIST if "{user_id}" in path else inputs.VIEWED
        described: dict[str, Any] = reader.openapi_at(path) | {"security": [{KeyCheck.NAME: []}]}
        lists.get(path, name=name, openapi_extra=described, **about)(_by_query(kind, reader))


def _by_query(kind: ListKind, read: inputs.QueryReader) -> Callable[[Request], Awaitable[Response]]:
    """It has no dependencies, since FastAPI takes a third as long to solve them as a list takes."""
    check_key = KeyCheck(always=kind.always_needs_key)

    async def answer(request: Request) -> Response:
        await check_key(request)
        named = {name: inputs.decoded_id(text) for name, text in request.path_params.items()}
        given = {"user_id": None} | await read(request) | named
        call = partial(getattr(request.app.state.oso, kind.call), **given)
        return _listed(await asyncio.get_running_loop().run_in_executor(LIST_THREADS, call))

    return answer


for _kind in LIST_KINDS:
    _add_list_routes(_kind)


@reads.post("/users/recommendations", dependencies=[BODY])
def recommend_by_users(oso: Engine, body: inputs.Users) -> UserLists:
    """The lists of several users, in the order given."""
    return UserLists([UserList(*each) for each in oso.get_recommended_items_by_users(**dict(body))])


@reads.post("/lists/{name}", dependencies=[BODY], response_model=Shown)
def show(request: Request, name: PathId, body: inputs.Showing | None = None) -> Response:
    """A list that config.ini names. One of what the user bought or viewed needs the API key."""

    def check(named: NamedList) -> None:
        if named.kind.always_needs_key:
            require_a_key(request)

    shown = request.app.state.tracker.show(name, Showing(**dict(body or {})), check)
    return _listed(list(shown), id=shown.id, control=shown.control)


@reads.get("/report", dependencies=[HAS_KEY], openapi_extra=inputs.REPORT.openapi)
def report(oso: Engine, query: Annotated[dict[str, Any], Depends(inputs.REPORT)]) -> Report:
    """What the named lists earned. Always needs the API key."""
    return oso.report(**query)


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
def record(oso: Engine, body: inputs.NewEvents) -> None:
    """Add a view, a purchase or any other event to the log. Of an array, all are added or none."""
    if isinstance(body, list):
        oso._recorder.record_many([Event(**dict(event)) for event in body])
    else:
        oso.record(**dict(body))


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


@writes.put("/items/{item_id}/pairs/{other_id}", status_code=204)
def set_pair(oso: Engine, item_id: PathId, other_id: PathId, body: inputs.PairRule) -> None:
    """Pin the other item on this one's page and in its carts, or never show them together."""
    oso.set_pair(item_id, other_id, body.rule)


@writes.delete("/items/{item_id}/pairs/{other_id}", status_code=204)
def unset_pair(oso: Engine, item_id: PathId, other_id: PathId) -> None:
    """Remove the pair's rule, if it has one."""
    oso.set_pair(item_id, other_id, None)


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
    """Requests, their durations and the cache's misses, for Prometheus."""
    return Response(request.app.state.metrics.exposition(), media_type="text/plain; version=0.0.4")


@public.get("/health")
def health(oso: Engine) -> dict[str, str]:
    """Whether the database answers and holds a model, from which a list can be made."""
    check_ready(oso)
    with suppress(NotBuiltError):  # a bare CALL makes a model for the classic methods alone
        oso.get_trending_items(1)
    return {"status": "ok"}
