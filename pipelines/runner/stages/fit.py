"""Fit the models that stale partitions need, merging stored summaries where their keys still hold."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from math import inf

from oddlot.detectors.core.base import Preparation
from oddlot.detectors.core.summary import Summary
from oddlot.detectors.errors import DetectorError
from oddlot.pipelines.planning.plan import ModelPlan
from oddlot.pipelines.runner.model_batches import Reading, model_batches, reading_of
from oddlot.pipelines.runner.results import ModelsResult
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.steps.fit import MOST_SEGMENTS, fit, has_too_many_segments, prepare, summarise
from oddlot.pipelines.steps.partition_input import Kinds, PartitionInput, only
from oddlot.warehouse.digest import digest
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import StoredFit, StoredSummary, ValueRanges


def fit_models(session: Session, wanted: Iterable[ModelPlan], *, force: bool = False) -> ModelsResult:
    view = session.view
    due = list({plan.fit_id: plan for plan in wanted if force or plan.fit_id not in view.state.fits}.values())
    if not due:
        return ModelsResult()
    if view.monitor.segment:
        _refuse_too_many_segments(session, due[-1])
    summaries = _Summaries(session, due, force)
    outcomes: dict[str, StoredFit | DetectorError] = {}
    for batch in model_batches(due):
        outcomes |= _fit_batch(session, batch, summaries)
        session.progress("fit", len(outcomes), len(due))
    fits = [outcome for outcome in outcomes.values() if isinstance(outcome, StoredFit)]
    changes = Changes().put(*fits)
    summaries.keep_newest(changes)
    session.commit(changes)
    return ModelsResult(
        len(fits), {id_: str(each) for id_, each in outcomes.items() if isinstance(each, DetectorError)}
    )


def _refuse_too_many_segments(session: Session, plan: ModelPlan) -> None:
    if any(
        session.workers.map(
            partial(has_too_many_segments, session.view.store, session.view.monitor.segment), [plan.train]
        )
    ):
        raise OddlotError(
            f"`segment` makes more than {MOST_SEGMENTS:,} groups in one training window, which is the limit. "
            "Choose a coarser column; an identifier has too few rows for a baseline of its own."
        )


def _fit_batch(
    session: Session, batch: list[ModelPlan], summaries: "_Summaries"
) -> dict[str, StoredFit | DetectorError]:
    view = session.view
    outcomes: dict[str, StoredFit | DetectorError] = {}
    step, prepared = partial(prepare, view.store, view.monitor.detector), []
    for plan, outcome in zip(
        batch, session.workers.map(step, [(each.train, each.kinds) for each in batch]), strict=True
    ):
        if isinstance(outcome, DetectorError):
            outcomes[plan.fit_id] = outcome
        else:
            prepared.append((plan, outcome))
    gathered = summaries.gather(prepared)
    tasks = [(plan.fit_id, preparation, gathered[plan.fit_id]) for plan, preparation in prepared]
    fitted = session.workers.map(partial(fit, view.store), tasks)
    return outcomes | {plan.fit_id: outcome for (plan, _), outcome in zip(prepared, fitted, strict=True)}


class _Summaries:
    """Holds one batch's summaries, taken from the batch before, from the store, or last of all from the rows."""

    def __init__(self, session: Session, plans: list[ModelPlan], force: bool) -> None:
        self._view, self._workers = session.view, session.workers
        ordinals = {part.partition.ordinal for plan in plans for part in plan.train}
        stored = self._view.project.ledger.fetch(self._view.monitor.name, ValueRanges, ordinals)
        self._ranges = {each.ordinal: json.loads(each.ranges) for each in stored}
        self._stored = {} if force else session.view.state.summaries
        self._held: dict[str, Summary | DetectorError] = {}
        self._newest: list[str] = []

    def gather(self, prepared: list[tuple[ModelPlan, Preparation]]) -> dict[str, list[Summary | DetectorError]]:
        view = self._view
        keys: dict[str, list[str]] = defaultdict(list)
        earlier, self._held, self._newest = self._held, {}, []
        tasks: dict[Reading, tuple[PartitionInput, dict[str, tuple[Preparation, Kinds]]]] = {}
        for plan, preparation in prepared:
            kinds = only(plan.kinds, preparation.columns)
            settings, self._newest = digest(view.monitor.fit_digest, kinds), keys[plan.fit_id]
            for part in plan.train:
                keys[plan.fit_id].append(key := f"{settings} {self._key(part, preparation)}")
                if key in earlier:
                    self._held[key] = earlier[key]
                elif key in self._stored:
                    self._held[key] = earlier[key] = Summary.load(view.store.read_text(self._stored[key].file))
                else:
                    tasks.setdefault(reading_of(part), (part, {}))[1].setdefault(key, (preparation, kinds))
        earlier.clear()
        for summaries in self._workers.map(
            partial(summarise, view.store, view.monitor.detector.memory), tasks.values()
        ):
            self._held |= summaries
        return {fit_id: [self._held[key] for key in own] for fit_id, own in keys.items()}

    def keep_newest(self, changes: Changes) -> None:
        """Store the newest window's summaries, most of which the next refit can merge without reading a row."""
        stored = self._view.state.summaries
        for key in self._newest:
            if key not in stored and isinstance(summary := self._held[key], Summary):
                changes.put(StoredSummary(key, self._view.store.write_text("summary", summary.dump())))
        if self._newest:
            changes.remove(StoredSummary, stored.keys() - set(self._newest))

    def _key(self, part: PartitionInput, preparation: Preparation) -> str:
        ranges = self._ranges.get(part.partition.ordinal)
        if ranges is None or part.hides_labels:
            ranges = dict.fromkeys(preparation.columns, (-inf, inf))
        return f"{part.identity} {part.labels_digest} {preparation.summary_key(ranges)}"
