"""Checking the options, and running each method on one split."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from openslopeone.config import parse_scale
from openslopeone.errors import InputError
from openslopeone.evaluation import comparison, notes, splits
from openslopeone.evaluation.evaluation_options import EvaluationOptions
from openslopeone.evaluation.lists_by_item import ITEM_METHODS, by_item, choose_queries
from openslopeone.evaluation.methods import Answers, by_user, choose_methods
from openslopeone.evaluation.metrics import errors_by_rating, list_quality, rating_error
from openslopeone.evaluation.report import Evaluation, MethodResult, Skipped
from openslopeone.evaluation.trial import Trial
from openslopeone.options import complete
from openslopeone.values import MEANINGS, UNIT

FEWEST_USERS = 50
log = logging.getLogger("openslopeone")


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
    split, against_time, parts = _split(frame, test, options)
    trial = Trial.of(parts, split, options, events, descriptions)
    names, skipped = choose_methods(trial)
    measure = partial(_measure_by_user, trial)
    results = [measure(name, partial(by_user, trial, name)) for name in names]
    for name, obstacle, variants in comparison.entrants(trial) if options["compare"] else []:
        if obstacle:
            skipped.append(Skipped(name, obstacle))
            continue
        try:
            tried = [measure(name, partial(comparison.answers, trial, fit)) for fit in variants]
            results.append(max(tried, key=lambda result: result.ndcg))
        except FloatingPointError as error:
            skipped.append(Skipped(name, str(error)))

    queries = choose_queries(trial)
    item_lists = [
        _measure(trial, queries.relevant, name, partial(by_item, trial, name, queries))[0]
        for name in ITEM_METHODS
        if "neighbors" in names and len(queries.items)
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
        scored_item_lists=len(queries.items) if item_lists else 0,
        strays=trial.strays,
    )
    if result.ranked_users < FEWEST_USERS:
        warning = f"The figures rest on only {returning + new} of the users, which is too few."
        log.warning("%s", warning)
        result = replace(result, warnings=(warning,))
    return replace(result, notes=notes.describe(result, against_time, options["compare"]))


def checked_options(given: Mapping[str, Any]) -> EvaluationOptions:
    """Every option, checked, with the defaults of those that were not given."""
    options = complete(EvaluationOptions, given)
    if (scale := options["scale"]) is not None:
        try:
            options["scale"] = parse_scale(scale)
        except ValueError as error:
            raise InputError(f"scale must be {error}, not {scale!r}.") from None
    if options["compare"]:
        comparison.require_extra("surprise", "implicit")
    return options


def _split(
    frame: pl.DataFrame, test: pl.DataFrame | None, options: EvaluationOptions
) -> tuple[str, str | None, splits.Division]:
    """The split's name, why it is random if the caller did not choose that, and its parts."""
    meaning, size = MEANINGS[options["values"]], options["test_size"]
    frame = splits.actions(frame, meaning)
    if test is not None:
        return "given", None, splits.given_parts(frame, splits.actions(test, meaning), meaning)
    reason = None if options["split"] else splits.against_time(frame, size)
    spelled = options["split"] or ("random" if reason else "time")
    split = "last" if spelled.startswith("last") else spelled
    return split, reason, splits.hold_out(frame, meaning, split, size, options["seed"])


def _measure(
    trial: Trial, relevant: csr_array, name: str, answer: Callable[[], Answers]
) -> tuple[MethodResult, Answers]:
    started = time.perf_counter()
    answers = answer()
    quality = list_quality(answers.lists, relevant, trial.popularity.times, trial.k)
    return MethodResult(name, *quality, seconds=time.perf_counter() - started), answers


def _measure_by_user(trial: Trial, name: str, answer: Callable[[], Answers]) -> MethodResult:
    result, (lists, predicted) = _measure(trial, trial.relevant, name, answer)
    returning, new = (
        list_quality(lists, relevant, trial.popularity.times, trial.k).ndcg
        if relevant.nnz
        else None
        for relevant in map(trial.relevant_among, (trial.is_returning, ~trial.is_returning))
    )
    result = replace(result, returning_ndcg=returning, new_ndcg=new)
    if predicted is None:
        return result
    truth = trial.truth / UNIT
    error, by_rating = rating_error(predicted, truth), errors_by_rating(predicted, truth)
    return replace(result, rmse=error.rmse, mae=error.mae, by_rating=by_rating)
