"""Runs each method on one split, and measures its lists and its predicted ratings."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from openslopeone.config import parse_scale
from openslopeone.errors import InputError
from openslopeone.evaluation import peers, presenting, splits
from openslopeone.evaluation.interface import (
    Evaluation,
    EvaluationOptions,
    MethodResult,
    RatingError,
    Skipped,
)
from openslopeone.evaluation.methods import Answers, by_user, choose_methods
from openslopeone.evaluation.presenting import judge
from openslopeone.evaluation.tasks import COSINE, OURS
from openslopeone.evaluation.trial import Trial
from openslopeone.model.arrays import Array
from openslopeone.model.learn.holdout import hits, ndcg
from openslopeone.model.lists import Batch
from openslopeone.options import complete
from openslopeone.values import MEANINGS, UNIT

FEWEST_USERS = 50
log = logging.getLogger("openslopeone")

MAX_BUCKETS = 11  # half stars from 0 to 5, or whole marks from 0 to 10, stay apart


def evaluate(
    frame: pl.DataFrame,
    *,
    test: pl.DataFrame | None = None,
    events: pl.DataFrame | None = None,
    descriptions: pl.DataFrame | None = None,
    **given: Unpack[EvaluationOptions],
) -> Evaluation:
    """Learn from some of the ratings, and measure each method's top `k` on the rest.

    Frames have user, item, rating (in ten-thousandths) and perhaps time (in microseconds). An
    event's rating is its strength, and only events may repeat a pair. A `test` frame takes the
    place of `split` and `test_size`. The weighed `events` behind the frame, guests' too, and the
    items' `descriptions` teach the model as they do in a build.
    """
    options = checked_options(given)
    split, why_random, parts = _split(frame, test, events, options)
    trial = Trial.of(parts, split, options, events, descriptions)
    names, skipped = choose_methods(trial)
    measure = partial(_measure_by_user, trial)
    results = [measure(name, partial(by_user, trial, name)) for name in names]
    for name, obstacle, variants in peers.entries_for(trial) if options["compare"] else []:
        if obstacle:
            skipped.append(Skipped(name, obstacle))
            continue
        try:
            tried = [measure(name, partial(peers.answers, trial, fit)) for fit in variants]
            results.append(max(tried, key=lambda result: result.ndcg))
        except FloatingPointError as error:
            skipped.append(Skipped(name, str(error)))

    tasks = trial.tasks if OURS in names else {}
    item_lists = [
        _measure(
            trial, trial.wanted("item"), ranker, partial(Answers, trial.lists("item", ranker))
        )[0]
        for ranker in (OURS, "popular", COSINE)
        if "item" in tasks
    ]
    is_scored = np.diff(trial.relevant.indptr) > 0
    returning, new = (
        trial.users.user_ids.filter(is_scored & group).n_unique()
        for group in (trial.is_returning, ~trial.is_returning)
    )
    result = Evaluation(
        values=options["values"],
        split=split,
        k=trial.k,
        threshold=trial.relevance.threshold / UNIT if trial.meaning.is_opinion else None,
        train_ratings=int(trial.trained.by_user.nnz),
        test_ratings=trial.held_out,
        users=len(trial.trained.user_ids),
        items=len(trial.trained.item_ids),
        ranked_users=returning + new,
        heavy_users=trial.heavy_users,
        repeats=parts.repeats,
        methods=tuple(results),
        item_lists=tuple(item_lists),
        skipped=tuple(skipped),
        returning_users=returning,
        new_users=new,
        scored_lists=int(is_scored.sum()),
        scored_item_lists=len(tasks["item"].times) if item_lists else 0,
        lists=tuple(
            judge(name, task, trial.answers[name], trial.k) for name, task in tasks.items()
        ),
        strays=trial.strays,
    )
    if result.ranked_users < FEWEST_USERS:
        warning = f"The figures rest on only {returning + new} of the users, which is too few."
        log.warning("%s", warning)
        result = replace(result, warnings=(warning,))
    like = (
        f"{result.threshold:g} or more" if result.threshold is not None else "any action in favour"
    )
    if trial.meaning.has_kinds and (trial.truth == UNIT).all():
        like = "a first purchase"
    return replace(result, notes=presenting.describe(result, why_random, like, options["compare"]))


def checked_options(given: Mapping[str, Any]) -> EvaluationOptions:
    """Every option, checked, with the defaults of those that were not given."""
    options = complete(EvaluationOptions, given)
    if (scale := options["scale"]) is not None:
        try:
            options["scale"] = parse_scale(scale)
        except ValueError as error:
            raise InputError(f"scale must be {error}, not {scale!r}.") from None
    if options["compare"]:
        peers.require_extra("surprise", "implicit")
    return options


def _split(
    frame: pl.DataFrame,
    test: pl.DataFrame | None,
    events: pl.DataFrame | None,
    options: EvaluationOptions,
) -> tuple[str, str | None, splits.TrainTestSplit]:
    """The split's name, why it is random if the caller did not choose that, and its parts."""
    meaning, size = MEANINGS[options["values"]], options["test_size"]
    frame = splits.actions(frame, meaning)
    if test is not None:
        return "given", None, splits.given_parts(frame, splits.actions(test, meaning), meaning)
    latest = size or splits.latest_share(frame, meaning)
    reason = None if options["split"] else splits.why_not_by_time(frame, latest)
    spelled = options["split"] or ("random" if reason else "time")
    split = "last" if spelled.startswith("last") else spelled
    guests = None
    if events is not None and meaning.has_kinds:
        guests = events.filter(pl.col("user").is_null())["time"]
    size = latest if split == "time" else size or splits.RANDOM_SHARE
    return split, reason, splits.hold_out(frame, meaning, split, size, options["seed"], guests)


def _measure(
    trial: Trial, relevant: csr_array, name: str, answer: Callable[[], Answers]
) -> tuple[MethodResult, Answers]:
    started = time.perf_counter()
    answers = answer()
    relevant = answers.of_asked(relevant)
    quality = list_quality(answers.lists, relevant, trial.popularity.times, trial.k)
    return MethodResult(name, *quality, seconds=time.perf_counter() - started), answers


def _measure_by_user(trial: Trial, name: str, answer: Callable[[], Answers]) -> MethodResult:
    result, answers = _measure(trial, trial.relevant, name, answer)
    lists, predicted, _ = answers
    groups = (trial.is_returning, ~trial.is_returning)
    returning, new = (
        list_quality(lists, relevant, trial.popularity.times, trial.k).ndcg
        if relevant.nnz
        else None
        for relevant in map(answers.of_asked, map(trial.relevant_among, groups))
    )
    result = replace(result, returning_ndcg=returning, new_ndcg=new)
    if predicted is None:
        return result
    truth = trial.truth / UNIT
    error, by_rating = rating_error(predicted, truth), errors_by_rating(predicted, truth)
    return replace(result, rmse=error.rmse, mae=error.mae, by_rating=by_rating)


class ListQuality(NamedTuple):
    ndcg: float
    recall: float
    coverage: float
    popularity: float


def list_quality(lists: Sequence[Batch], relevant: csr_array, times: Array, k: int) -> ListQuality:
    """Over the rows with a relevant item. `times` counts each known item's training ratings."""
    wanted, (rows, places) = np.diff(relevant.indptr), hits(lists, relevant)
    recall = float((1 / wanted[rows]).sum()) / max(1, int(np.count_nonzero(wanted)))
    shown = np.concatenate([[], *(batch.item[wanted[batch.row] > 0] for batch in lists)])
    listed = np.bincount(shown.astype(int), minlength=len(times))[: len(times)]
    popularity = int(listed @ times) / max(1, len(shown))
    return ListQuality(
        ndcg(rows, places, wanted, k), recall, float(np.mean(listed > 0)), popularity
    )


def rating_error(predicted: Array, truth: Array) -> RatingError:
    error = predicted - truth
    return RatingError(
        low=float(truth.min()),
        high=float(truth.max()),
        count=len(truth),
        rmse=float(np.sqrt(np.mean(error**2))),
        mae=float(np.abs(error).mean()),
        bias=float(error.mean()),
    )


def errors_by_rating(predicted: Array, truth: Array) -> tuple[RatingError, ...]:
    """For each true rating, or for each tenth of their range if there are many."""
    edges = np.unique(truth)
    if len(edges) > MAX_BUCKETS:
        edges = np.linspace(edges[0], edges[-1], 10, endpoint=False)
    bucket = np.digitize(truth, edges)
    return tuple(
        rating_error(predicted[bucket == b], truth[bucket == b]) for b in np.unique(bucket)
    )
