"""One build: read the ratings once, learn, fill the shadow tables, and swap them in."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, get_args

import numpy as np
from tqdm import tqdm

from openslopeone.building import planning, quality
from openslopeone.building.builders import LocalBuilder, PairBuilder, PairPlan, ProcedureBuilder
from openslopeone.building.new_events import Bookmark, can_resume, saved_rows
from openslopeone.building.planning import MOST_NAMED, Survey, count_unused, read_matrix
from openslopeone.building.quality import measure_coverage
from openslopeone.building.rows import (
    Workspace,
    category_rows,
    learned_rows,
    model_row,
    strongest_pairs,
)
from openslopeone.catalogue.descriptions import check_ids_agree, read_descriptions
from openslopeone.database.bulk import send
from openslopeone.errors import DatabaseError, InputError
from openslopeone.history.erase import erase_old_lists
from openslopeone.installing import prepare_for_build
from openslopeone.linking import newest_time
from openslopeone.model.arrays import blocks
from openslopeone.model.kernel import TrainingResources, starting_compiler
from openslopeone.model.ratings import Ratings
from openslopeone.model.variants import with_products
from openslopeone.options import Builder, Pairs, Switch
from openslopeone.results import BuildReport
from openslopeone.schema import tables
from openslopeone.schema.runs import Sizes, record_quality
from openslopeone.schema.shadow import shadowed
from openslopeone.schema.state import record_settings
from openslopeone.schema.store import Store
from openslopeone.status import read_status
from openslopeone.training import TrainedModel, TrainingData, train

LEFT_OUT = ("strays", "unknown kinds")  # the notes on data that counted for nothing
log = logging.getLogger("openslopeone")


def build(
    store: Store, name: Builder, *, force: bool, scheduler: str | None, progress: bool
) -> BuildReport:
    builder, force = choose_builder(name, scheduler), Switch("").checked("force", force)
    with store.exclusive("build") as connection:
        state = prepare_for_build(connection, store.settings)
        erase_old_lists(connection, state.layout)
        planning.check_pairs(state)
        builder.check(connection, state.layout)
        with shadowed(connection, state.layout, tables.MODEL, builder.shadow_token) as shadows:
            workspace = Workspace(store, connection, state, shadows)
            report = Build(workspace, builder, force, progress).run()
    with suppress(DatabaseError):  # the model is live, whatever becomes of this
        report = replace(report, notes=read_status(store).notes)
    for note in report.notes:
        log.log(logging.WARNING if note.topic in LEFT_OUT else logging.INFO, "%s", note)
    return report


@dataclass
class Build:
    workspace: Workspace
    builder: PairBuilder
    force: bool
    progress: bool
    seconds: dict[str, float] = field(default_factory=dict)

    def run(self) -> BuildReport:
        workspace, connection = self.workspace, self.workspace.connection
        state, settings = workspace.state, workspace.store.settings
        with self._phase("read"), starting_compiler():
            bookmark = Bookmark.before_reading(connection)
            ratings, heavy, survey = read_matrix(workspace, self.builder)
            layout, described = state.layout, read_descriptions(connection, state.layout)
            planning.working_bytes(settings.memory, len(workspace.events) * planning.EVENT_BYTES)
            limit = state.max_user_ratings
            data = TrainingData.of(ratings, workspace.events, described, layout.meaning, limit)
            peak = planning.recent_peak(connection, state.model, heavy)
            sizes = Sizes(*ratings.sizes)
            only_guests = data.guests and not peak.ratings
            if not (self.force or only_guests):
                planning.check_not_vanished(peak, sizes)
            if layout.products and not self.force:
                products = (
                    with_products(described, "item_id", data.variants)["item_id"].unique().sort()
                )
                check_ids_agree(data.item_ids.filter(data.sold), products, layout)
            used = int(sizes.ratings) + sum(heavy.values()) + survey.strays
            repeats, skipped = count_unused(workspace, used)
            kinds = tuple(workspace.unknown_kinds[:MOST_NAMED])
            workspace.release_events()

        with self._phase("learn"):
            held = planning.held_bytes(data, state.bipolar)
            working = planning.working_bytes(settings.memory, held)
            portion = planning.block_rows(working, settings.connections)
            pairs, counts = planning.choose_pairs(state, ratings, portion)
            with self.builder.task_runner() as run_tasks:
                resources = TrainingResources(
                    working, run_tasks, planning.has_room(data.histories, settings.memory)
                )
                trained = train(data, survey.scale, resources)
            recent = self._check_quality(data, trained, survey)
            found: dict[str, Any] = {"strays": survey.strays, "stray_values": survey.stray_values}
            found |= {"unknown_kinds": kinds, "charges": tuple(data.item_ids.filter(data.charges))}
            counted = {"coverage": asdict(measure_coverage(data, trained)), "guests": data.guests}
            about: dict[str, Any] = {"recent_quality": recent, "findings": found | counted}
            about["newest_at"] = newest_time(connection, layout, data.newest_at)
            only = None
            if counts is None:
                only = strongest_pairs(data, trained.learned.neighbors)
                counts = np.diff(only.indptr)
        self._announce(ratings, pairs, int(counts.sum()), trained.pair_rows, exactly=only is None)

        with self._phase("write"):
            more = {tables.category_index: category_rows(layout, described)}
            tally = trained.learned.tally
            if tally and can_resume(layout, int(sizes.ratings), int(counts.sum())):
                about["last_read"], more[tables.votes] = saved_rows(data, tally, bookmark)
            with workspace.writers() as write:
                for table, frame in chain(
                    learned_rows(data, trained, about, portion), more.items()
                ):
                    write(workspace.inserts(table, frame))
            rows = self._write_pairs(PairPlan(ratings, only, blocks(counts, portion)))
            # Written last: a transaction that can see this row can see the whole model.
            peak = Sizes.peak(None) if self.force else peak
            model = model_row(state, ratings, pairs, rows, survey.accepted, peak)
            send(connection, workspace.inserts(tables.model, model))

        with self._phase("publish"):
            workspace.shadows.publish(
                connection,
                tables.MODEL,
                settings.lock_timeout,
                retiring=tables.PREVIOUS.values(),
                keeping=state.serving_model is not None,
            )
            is_chosen = state.pairs is None or state.pairs_automatic
            record_settings(connection, settings, pairs if is_chosen else None)

        return BuildReport(
            builder=self.builder.name,
            pairs=pairs,
            ratings=int(ratings.by_user.nnz),
            users=len(ratings.user_ids),
            items=len(ratings.item_ids),
            rows=rows,
            neighbors=trained.neighbor_rows,
            repeats=repeats,
            skipped=skipped,
            heavy_users=len(heavy),
            seconds=self.seconds,
            mix=trained.mix,
            **found,
        )

    def _check_quality(
        self, data: TrainingData, trained: TrainedModel, survey: Survey
    ) -> list[quality.Quality]:
        """Returns the figures that the next build must match."""
        connection, state = self.workspace.connection, self.workspace.state
        record_quality(connection, trained.mix)
        if self.force:
            return quality.with_latest([], trained.mix)
        recent = quality.recent_quality(connection, state)
        without_sales = partial(quality.on_ordinary_days, data.log, data.meaning.name, survey.scale)
        quality.check_not_collapsed(recent, trained.mix, without_sales)
        planning.check_not_rewritten(connection, state, data.ratings)
        return quality.with_latest(recent, trained.mix)

    def _announce(
        self, ratings: Ratings, pairs: Pairs, rows: int, learned: int, *, exactly: bool
    ) -> None:
        state = self.workspace.state
        most = rows * (2 if state.bipolar else 1) + learned
        megabytes = f"{planning.disk_bytes(ratings, most) // planning.MB + 1:,}"
        if not rows:
            log.info("Writing about %s MB.", megabytes)
            return
        log.info(
            "%s pairs=%s: writing %s rows of %s, about %s MB of disk in all.",
            "Using" if state.pairs else "Chose",
            pairs,
            f"{rows:,}" if exactly else f"up to {rows:,}",
            tables.slope_one.name,
            megabytes,
        )

    def _write_pairs(self, plan: PairPlan) -> int:
        if not plan.blocks:
            return 0
        hidden = None if self.progress else True  # None shows the bar on a terminal only
        with closing(self.builder.write_pairs(self.workspace, plan)) as finished:
            return sum(tqdm(finished, "pairs", len(plan.blocks), leave=False, disable=hidden))

    @contextmanager
    def _phase(self, name: str) -> Iterator[None]:
        log.debug("Build phase: %s", name)
        started = time.perf_counter()
        yield
        self.seconds[name] = round(time.perf_counter() - started, 3)


def choose_builder(name: Builder, scheduler: str | None) -> PairBuilder:
    if name not in get_args(Builder):
        raise InputError(f"The builder must be one of {', '.join(get_args(Builder))}.")
    if (name == "dask") != bool(scheduler):
        raise InputError("The dask builder needs a scheduler's address, and no other takes one.")
    if scheduler:
        from openslopeone.building.dask_builder import DaskBuilder

        return DaskBuilder(scheduler)
    return ProcedureBuilder() if name == "procedure" else LocalBuilder()
