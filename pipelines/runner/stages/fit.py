"""Fit the models that stale partitions need, merging stored summaries where their keys still hold."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from math import inf

from oddlot.detectors.core.base import Preparation
from oddlot.detectors.core.summary import Summary
from oddlot.detectors.errors import DetectorError
from oddlot.pipelines.planning.plan import ModelPlan
from oddlot.pipelines.runner.model_batches import Reading, model_batches, reading_of
from oddlot.pipelines.runner.session import Build
from oddlot.pipelines.steps.fit import MOST_SEGMENTS, fit, has_too_many_segments, prepare, summarise
from oddlot.pipelines.steps.partition_input import Kinds, PartitionInput, only
from oddlot.warehouse.digest import digest
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import StoredSummary


def fit_models(build: Build, wanted: Iterable[ModelPlan], *, force: bool = False) -> None:
    plans = {plan.fit_id: plan for plan in wanted if force or plan.fit_id not in build.state.fits}
    due = [plan for plan in plans.values() if plan.fit_id not in build.failures]
    summaries, changes, done = _Summaries(build, force), Changes(), 0
    if due and build.monitor.segment:
        _refuse_too_many_segments(build, due[-1])
    for batch in model_batches(due):
        prepared = _prepare(build, batch)
        gathered = summaries.gather(prepared)
        tasks = [(plan.fit_id, preparation, gathered[plan.fit_id]) for plan, preparation in prepared]
        for (fit_id, _, _), outcome in zip(tasks, build.workers.map(partial(fit, build.store), tasks), strict=True):
            if isinstance(outcome, DetectorError):
                build.failures[fit_id] = str(outcome)
            else:
                changes.put(outcome)
                build.tally.fitted += 1
        done += len(batch)
        build.progress("fit", done, len(due))
    summaries.keep_newest(changes)
    build.state.commit(changes)


def _refuse_too_many_segments(build: Build, plan: ModelPlan) -> None:
    if any(build.workers.map(partial(has_too_many_segments, build.store, build.monitor.segment), [plan.train])):
        raise OddlotError(
            f"`segment` makes more than {MOST_SEGMENTS:,} groups in one training window, which is the limit. "
            "Choose a coarser column; an identifier has too few rows for a baseline of its own."
        )


def _prepare(build: Build, batch: list[ModelPlan]) -> list[tuple[ModelPlan, Preparation]]:
    step, prepared = partial(prepare, build.store, build.monitor.detector), []
    for plan, outcome in zip(batch, build.workers.map(step, [(plan.train, plan.kinds) for plan in batch]), strict=True):
        if isinstance(outcome, DetectorError):
            build.failures[plan.fit_id] = str(outcome)
        else:
            prepared.append((plan, outcome))
    return prepared


class _Summaries:
    """Holds one batch's summaries, taken from the batch before, from the store, or last of all from the rows."""

    def __init__(self, build: Build, force: bool) -> None:
        self._build = build
        self._stored = {} if force else build.state.summaries
        self._held: dict[str, Summary | DetectorError] = {}
        self._newest: list[str] = []

    def gather(self, prepared: list[tuple[ModelPlan, Preparation]]) -> dict[str, list[Summary | DetectorError]]:
        build = self._build
        keys: dict[str, list[str]] = defaultdict(list)
        earlier, self._held, self._newest = self._held, {}, []
        tasks: dict[Reading, tuple[PartitionInput, dict[str, tuple[Preparation, Kinds]]]] = {}
        build.load_profiles(part.partition.ordinal for plan, _ in prepared for part in plan.train)
        for plan, preparation in prepared:
            kinds = only(plan.kinds, preparation.columns)
            settings, self._newest = digest(build.monitor.fit_digest, kinds), keys[plan.fit_id]
            for part in plan.train:
                keys[plan.fit_id].append(key := f"{settings} {self._key(part, preparation)}")
                if key in earlier:
                    self._held[key] = earlier[key]
                elif key in self._stored:
                    self._held[key] = earlier[key] = Summary.load(build.store.read_text(self._stored[key].file))
                else:
                    tasks.setdefault(reading_of(part), (part, {}))[1].setdefault(key, (preparation, kinds))
        earlier.clear()
        for summaries in build.workers.map(
            partial(summarise, build.store, build.monitor.detector.memory), tasks.values()
        ):
            self._held |= summaries
        return {fit_id: [self._held[key] for key in own] for fit_id, own in keys.items()}

    def keep_newest(self, changes: Changes) -> None:
        """Store the newest window's summaries, most of which the next refit can merge without reading a row."""
        stored = self._build.state.summaries
        for key in self._newest:
            if key not in stored and isinstance(summary := self._held[key], Summary):
                changes.put(StoredSummary(key, self._build.store.write_text("summary", summary.dump())))
        if self._newest:
            changes.remove(StoredSummary, stored.keys() - set(self._newest))

    def _key(self, part: PartitionInput, preparation: Preparation) -> str:
        ranges = self._build.profiles[part.partition.ordinal].unlabelled_ranges
        if part.hides_labels:
            ranges = dict.fromkeys(preparation.columns, (-inf, inf))
        return f"{part.identity} {part.labels_digest} {preparation.summary_key(ranges)}"
