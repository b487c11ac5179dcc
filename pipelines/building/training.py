"""Fit and tune the models that stale partitions need, reading each partition once for a wave of models."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa

from oddlot.detectors.base import Model, Preparation
from oddlot.detectors.epsilon import Evidence, Totals
from oddlot.detectors.errors import DetectorError
from oddlot.detectors.summary import Summary
from oddlot.pipelines.building.context import Build
from oddlot.pipelines.planning.plan import ModelPlan
from oddlot.pipelines.steps.fit import Fitted, fit, prepare, stored_model, summarise
from oddlot.pipelines.steps.rows import Kinds, Part
from oddlot.pipelines.steps.tune import gather_evidence, tune
from oddlot.warehouse.digest import digest
from oddlot.warehouse.ledger import Changes
from oddlot.warehouse.records import Lineage, Parameter, StoredModel, StoredSummary

# A wave's summaries and evidence are held at once, so both its calendar reach and its rows are bounded.
WAVE_PARTITIONS = 32
WAVE_VALIDATION_ROWS = 30_000_000
MODELS_PER_COMMIT = 200

Reading = tuple[int, str, bool]


def train_models(build: Build, wanted: Iterable[ModelPlan], *, force: bool = False) -> dict[str, str]:
    """Returns why each model that could not be made was not, by model id."""
    plans = {plan.model_id: plan for plan in wanted if force or plan.model_id not in build.state.models}
    trainer, changes, done = _Trainer(build, force), Changes(), 0
    for wave in _waves(sorted(plans.values(), key=lambda plan: plan.window.anchor)):
        trainer.train(wave, changes)
        done += len(wave)
        build.progress("fit and tune", done, len(plans))
        if done == len(plans):
            trainer.keep_summaries(changes)
        if done == len(plans) or len(changes.written.get(StoredModel, ())) >= MODELS_PER_COMMIT:
            build.state.commit(changes)
            changes = Changes()
    return trainer.failures


def _waves(plans: list[ModelPlan]) -> Iterator[list[ModelPlan]]:
    wave: list[ModelPlan] = []
    for plan in plans:
        rows = (len(wave) + 1) * sum(part.rows for part in plan.validate)
        if wave and (plan.window.anchor - wave[0].window.anchor >= WAVE_PARTITIONS or rows > WAVE_VALIDATION_ROWS):
            yield wave
            wave = []
        wave.append(plan)
    if wave:
        yield wave


def _reading(part: Part) -> Reading:
    return part.partition.ordinal, part.labels_digest, part.only_anomalies


class _Trainer:
    def __init__(self, build: Build, force: bool) -> None:
        self.build, self.store, self.detector = build, build.store, build.monitor.detector
        self.failures: dict[str, str] = {}
        self._fits = {} if force else {model.fit_id: model for model in build.state.models.values()}
        self._stored_summaries = {} if force else build.state.summaries
        self._summaries: dict[str, Summary | DetectorError] = {}
        self._newest_summaries: list[str] = []

    def train(self, wave: list[ModelPlan], changes: Changes) -> None:
        fits = self._fit([plan for plan in wave if plan.fit_id not in self._fits])
        for plan in wave:
            if old := self._fits.get(plan.fit_id):
                fits[plan.model_id] = Fitted(stored_model(self.store, old.fit_file), old.fit_file, old.train_rows)
        wave = [plan for plan in wave if plan.model_id in fits]
        evidence = self._gather_evidence(wave, fits)
        tasks = [(fits[plan.model_id].model, evidence[plan.model_id]) for plan in wave]
        outcomes = self.build.workers.map(partial(tune, self.store, self.build.monitor.policy), tasks)
        for plan, outcome in zip(wave, outcomes, strict=True):
            if isinstance(outcome, DetectorError):
                self.failures[plan.model_id] = str(outcome)
            else:
                _record(self.build, plan, fits[plan.model_id], *outcome, changes)

    def keep_summaries(self, changes: Changes) -> None:
        """Store the newest window's summaries, most of which the next refit can merge without reading a row."""
        stored = self.build.state.summaries
        for key in self._newest_summaries:
            if key not in stored and isinstance(summary := self._summaries[key], Summary):
                changes.put(StoredSummary(key, self.store.write_text("summary", summary.dump())))
        if self._newest_summaries:
            changes.remove(StoredSummary, stored.keys() - set(self._newest_summaries))

    def _fit(self, plans: list[ModelPlan]) -> dict[str, Fitted]:
        workers, ready = self.build.workers, []
        outcomes = workers.map(partial(prepare, self.store, self.detector), [(p.train, p.kinds) for p in plans])
        for plan, preparation in zip(plans, outcomes, strict=True):
            if isinstance(preparation, DetectorError):
                self.failures[plan.model_id] = str(preparation)
            else:
                ready.append((plan, preparation))
        keys = self._summarise(ready)
        tasks = [(preparation, [self._summaries[key] for key in keys[plan.model_id]]) for plan, preparation in ready]
        fits = {}
        for (plan, _), fitted in zip(ready, workers.map(partial(fit, self.store), tasks), strict=True):
            if isinstance(fitted, DetectorError):
                self.failures[plan.model_id] = str(fitted)
            else:
                fits[plan.model_id] = fitted
        self.build.tally.fitted += len(fits)
        return fits

    def _summarise(self, ready: list[tuple[ModelPlan, Preparation]]) -> dict[str, list[str]]:
        """Hold the summaries that these fits need and no others; returns their keys by model id."""
        keys: dict[str, list[str]] = defaultdict(list)
        held: dict[str, Summary | DetectorError] = {}
        tasks: dict[Reading, tuple[Part, dict[str, tuple[Preparation, Kinds]]]] = {}
        profiles = self.build.load_profiles(part.partition.ordinal for plan, _ in ready for part in plan.train)
        for plan, preparation in ready:
            kinds = _only(plan.kinds, preparation.columns)
            shared = digest(self.build.monitor.fit_digest, kinds)
            for part in plan.train:
                ranges = profiles[part.partition.ordinal].unlabelled_ranges
                if part.hides_labels:
                    ranges = dict.fromkeys(kinds, (-float("inf"), float("inf")))
                key = f"{shared} {part.identity} {part.labels_digest} {preparation.summary_key(ranges)}"
                keys[plan.model_id].append(key)
                if key in self._summaries or key in held:
                    held[key] = held.get(key) or self._summaries[key]
                elif stored := self._stored_summaries.get(key):
                    held[key] = Summary.load(self.store.read_text(stored.file))
                else:
                    tasks.setdefault(_reading(part), (part, {}))[1].setdefault(key, (preparation, kinds))
            self._newest_summaries = keys[plan.model_id]
        if ready:
            self._summaries = held
        for summaries in self.build.workers.map(partial(summarise, self.store, self.detector.memory), tasks.values()):
            self._summaries |= summaries
        return keys

    def _gather_evidence(self, wave: list[ModelPlan], fits: dict[str, Fitted]) -> dict[str, list[Evidence]]:
        tasks: dict[Reading, tuple[Part, dict[str, tuple[Model, Kinds, Totals]]]] = {}
        for plan in wave:
            model = fits[plan.model_id].model
            rows, anomalies = sum(part.rows for part in plan.validate), sum(part.anomalies for part in plan.validate)
            wanted = model, _only(plan.kinds, model.columns), Totals(rows, anomalies, self.build.monitor.policy.alert_rate)
            for part in plan.validate:
                tasks.setdefault(_reading(part), (part, {}))[1][plan.model_id] = wanted
        evidence = defaultdict(list)
        step = partial(gather_evidence, self.store, self.detector.memory)
        for gathered in self.build.workers.map(step, [tasks[reading] for reading in sorted(tasks)]):
            for model_id, part_evidence in gathered.items():
                evidence[model_id].append(part_evidence)
        return evidence


def _only(kinds: Kinds, columns: Iterable[str]) -> dict[str, str]:
    return {name: kinds[name] for name in columns if name in kinds}


def _record(build: Build, plan: ModelPlan, fitted: Fitted, model: Model, file: str, changes: Changes) -> None:
    tuning, monitor = model.tuning, build.monitor
    assert tuning is not None
    changes.put(
        StoredModel(
            model_id=plan.model_id,
            fit_id=plan.fit_id,
            detector=monitor.detector_settings["kind"],
            first_partition=monitor.calendar.key(plan.window.anchor),
            train_start=plan.train[0].partition.partition_key,
            train_end=plan.train[-1].partition.partition_key,
            validate_start=plan.validate[0].partition.partition_key,
            validate_end=plan.validate[-1].partition.partition_key,
            train_rows=fitted.train_rows,
            validation_rows=tuning.rows,
            validation_anomalies=tuning.anomalies,
            threshold=model.threshold,
            method=tuning.method,
            note=tuning.note,
            precision=tuning.precision,
            recall=tuning.recall,
            f1=tuning.f1,
            chance_rate=tuning.chance_rate,
            settings=json.dumps(monitor.recorded_settings),
            columns=json.dumps(_only(plan.kinds, model.columns)),
            left_out=json.dumps(dict(model.left_out)),
            fit_file=fitted.file,
            file=file,
            created_at=build.now,
        )
    )
    for role, parts in (("train", plan.train), ("validate", plan.validate)):
        for part in parts:
            used = part.partition
            changes.put(Lineage(plan.model_id, used.partition_key, role, used.fingerprint, part.labels_digest, used.sources))
    parameters = model.parameters()
    changes.put_table(Parameter, parameters.append_column("model_id", pa.repeat(plan.model_id, len(parameters))))
    build.tally.tuned += 1
