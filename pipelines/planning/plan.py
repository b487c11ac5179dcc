"""The inputs that every validation, model and score of one monitor should have, given the ledger."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import accumulate

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.planning.inputs import labels_by_partition, labels_digest
from oddlot.pipelines.planning.metrics import SHORTEST_COMPARISON, MetricPlan
from oddlot.pipelines.planning.span import last_complete, watched_span
from oddlot.pipelines.planning.windows import Window, window_of
from oddlot.pipelines.steps import algorithms
from oddlot.pipelines.steps.partition_input import PartitionInput
from oddlot.pipelines.steps.spoiled import Spoiled
from oddlot.warehouse import columns as col
from oddlot.warehouse.digest import digest
from oddlot.warehouse.storage.records import ACCEPT_SHIFT, BLOCKED, PASSED, WARNED, Label, Partition, TrainingRule
from oddlot.warehouse.storage.state import State

# A change to any of these records needs a new plan.
PLANNED_FROM = (Partition, Label, TrainingRule)
# Short windows make do with fewer.
LEAST_TRAINING_ROWS = 10
# With many entities, each one's last few rows lie further back.
ROWS_BACK_FOR_ENTITIES = 10_000


@dataclass(frozen=True)
class ModelPlan:
    window: Window
    train: tuple[PartitionInput, ...]
    validate: tuple[PartitionInput, ...]
    kinds: Mapping[str, str]
    fit_id: str
    model_id: str


@dataclass(frozen=True)
class Unscorable:
    status: str
    detail: str


class Plan:
    """Its answers never change, so it keeps them. `label_delay` hides recent labels, in replays."""

    def __init__(self, monitor: Monitor, state: State, now: datetime, label_delay: int = 0) -> None:
        self.monitor, self.state, self._label_delay = monitor, state, label_delay
        calendar = monitor.calendar
        self.filled: dict[int, Partition] = {o: each for o, each in state.partitions.items() if each.rows}
        self.span = watched_span(monitor, {o: each.rows for o, each in self.filled.items()}, now)
        self.last_complete = last_complete(monitor, now)
        self._labels = labels_by_partition(monitor, state.labels.values(), set(self.filled))
        self._shifts = [calendar.between(shift, shift)[0] for shift in monitor.accept_shift]
        self._excluded = [calendar.between(each.first, each.last) for each in monitor.exclude]
        for rule in state.training_rules.values():
            if rule.action == ACCEPT_SHIFT:
                self._shifts.append(calendar.ordinal(rule.starts_at))
            else:
                self._excluded.append(calendar.covering(rule.starts_at, rule.ends_at))
        self._watched = [ordinal for ordinal in sorted(self.filled) if ordinal in self.span]
        self._learnable = [o for o in self._watched if not any(o in excluded for excluded in self._excluded)]
        judged = range(self._watched[0] if self._watched else self.span.stop, self.span.stop)
        self.metrics = MetricPlan(monitor, state.partitions, judged, self._shifts, self._excluded)
        self._score_inputs: dict[tuple[int, str, bool], str] = {}
        self._parts: dict[int, PartitionInput] = {}
        self._windows: dict[int, Window | None] = {}
        self._models: dict[int, ModelPlan | Unscorable] = {}
        self._kinds_by_layout: dict[tuple[tuple[str, int], ...], dict[str, str]] = {}
        self._sound: list[int] = []
        self._note_validations()

    def with_results(self, state: State) -> "Plan":
        """The plan for a later state with the same rows and labels, which reuses what this one has worked out."""
        later = copy(self)
        later.state = state
        if state.validations is not self.state.validations:
            later._note_validations()
        return later

    def _note_validations(self) -> None:
        """New validations change the plan only if they change what may be learned from."""
        validations = (self.state.validations.get(ordinal) for ordinal in self._learnable)
        spoiled = {each.ordinal: each.spoiled for each in validations if each and each.spoiled}
        if self._sound and spoiled == self._spoiled:
            return
        self._spoiled: dict[int, str] = spoiled
        parts = (self._unspoiled(ordinal) for ordinal in self._learnable)
        self._sound_parts = [part for part in parts if not part.spoiled.everything]
        self._sound = [part.partition.ordinal for part in self._sound_parts]
        self._models = {}

    def _unspoiled(self, ordinal: int) -> PartitionInput:
        """A partition as models learn from it."""
        part = self.part(ordinal)
        if ordinal not in self._spoiled:
            return part
        spoiled = Spoiled.load(self._spoiled[ordinal])
        if spoiled.columns and self.monitor.detector.memory:
            spoiled = Spoiled(everything=True)
        return replace(part, identity=digest(part.identity, self._spoiled[ordinal]), spoiled=spoiled)

    def within(self, scope: range | None) -> list[int]:
        """The watched partitions that have rows."""
        return self._watched[:] if scope is None else self._watched[_slice(self._watched, scope)]

    def judged(self, scope: range | None) -> range:
        """The partitions that are validated: the watched ones, empty or not, from the first that has rows."""
        judged = self.metrics.judged
        return judged if scope is None else range(max(judged.start, scope.start), min(judged.stop, scope.stop))

    def learnable(self, scope: range) -> list[int]:
        """The watched partitions that have rows and are not excluded."""
        return self._learnable[_slice(self._learnable, scope)]

    def with_history(self, scope: range | None) -> range | None:
        sizes = self.monitor.windows
        return scope and range(scope.start - sum(sizes) - max(sizes.train, SHORTEST_COMPARISON), scope.stop)

    def unvalidated(self, scope: range | None) -> list[int]:
        stored, inputs = self.state.validations, self.metrics.validation_inputs
        return [o for o in self.judged(self.with_history(scope)) if o not in stored or stored[o].inputs != inputs(o)]

    def outcome(self, ordinal: int) -> str:
        validation = self.state.validations.get(ordinal)
        return validation.outcome if validation else PASSED

    def part(self, ordinal: int) -> PartitionInput:
        if ordinal not in self._parts:
            part = self._alone(ordinal)
            if self.monitor.detector.memory:
                past = tuple(self._alone(each.ordinal) for each in self._past(ordinal))
                identity = digest([(each.identity, each.partition.order_fingerprint) for each in [*past, part]])
                labelled = "".join(each.labels_digest for each in [*past, part])
                part = replace(part, identity=identity, labels_digest=labelled and digest(labelled), past=past)
            self._parts[ordinal] = part
        return self._parts[ordinal]

    def _alone(self, ordinal: int) -> PartitionInput:
        partition, labels = self.filled[ordinal], self._labels.get(ordinal, ())
        return PartitionInput(partition, partition.fingerprint, labels, labels_digest(labels))

    def model_for(self, ordinal: int) -> ModelPlan | Unscorable:
        if self.outcome(ordinal) == BLOCKED:
            return Unscorable("blocked", self.state.validations[ordinal].detail)
        if ordinal not in self._windows:
            self._windows[ordinal] = window_of(ordinal, self.span.start, self._shifts, self.monitor.windows)
        if (window := self._windows[ordinal]) is None:
            due = max(ordinal + 1, self.span.start + self.monitor.windows.train + self.monitor.windows.validate)
            return Unscorable("warming_up", f"scoring starts at {self.monitor.calendar.key(due)}")
        if window.anchor not in self._models:
            self._models[window.anchor] = self._plan_model(window)
        return self._models[window.anchor]

    def with_recent_past(self, part: PartitionInput, fit_ids: Iterable[str]) -> PartitionInput:
        """With the earlier partitions that these fits read. Only one that found a moving level reads any."""
        fits = [self.state.fits[fit_id] for fit_id in fit_ids if fit_id in self.state.fits]
        if not (duration := timedelta(seconds=max((fit.memory_seconds for fit in fits), default=0))):
            return part
        calendar, ordinal = self.monitor.calendar, part.partition.ordinal
        covered = range(calendar.ordinal(calendar.start(ordinal) - duration), ordinal)
        past = tuple(map(self._alone, self._learnable[_slice(self._learnable, covered)]))
        identity = digest([each.identity for each in (*past, part)])
        return replace(part, identity=identity, past=past, follows_level=True)

    def score_inputs(self, ordinal: int, model: ModelPlan) -> str:
        if (key := (ordinal, model.model_id, model.fit_id in self.state.fits)) not in self._score_inputs:
            identity = self.with_recent_past(self.part(ordinal), [model.fit_id]).identity
            inputs = digest(identity, model.model_id, self.monitor.score_digest)
            self._score_inputs[key] = f"{inputs}/{algorithms.SCORES}"
        return self._score_inputs[key]

    def unscored(self, scope: range | None, *, force: bool = False) -> dict[int, ModelPlan]:
        """The partitions whose scores are absent or stale, each with the model that it should have."""
        stale = {}
        for ordinal in self.within(scope):
            model, result = self.model_for(ordinal), self.state.results.get(ordinal)
            if isinstance(model, ModelPlan) and (
                force or not result or result.inputs != self.score_inputs(ordinal, model)
            ):
                stale[ordinal] = model
        return stale

    def orphaned_scores(self) -> list[int]:
        """Partitions that have scores and should have none."""
        watched = set(self.within(None))
        return [o for o in self.state.results if o not in watched or isinstance(self.model_for(o), Unscorable)]

    def _past(self, ordinal: int) -> list[Partition]:
        """Enough earlier partitions for the detector's memory, going back no further than the training window."""
        memory, calendar = self.monitor.detector.memory, self.monitor.calendar
        if not memory:
            return []
        rows = memory.rows * (ROWS_BACK_FOR_ENTITIES if memory.entity else 1)
        covered = calendar.ordinal(calendar.start(ordinal) - memory.duration)
        past: list[Partition] = []
        for earlier in range(ordinal - 1, min(ordinal - self.monitor.windows.train, covered) - 1, -1):
            if rows <= 0 and earlier < covered:
                break
            if earlier in self.filled:
                past.insert(0, self.filled[earlier])
                rows -= past[0].rows
        return past

    def _plan_model(self, window: Window) -> ModelPlan | Unscorable:
        train = self._training_parts(window)
        if not self._is_enough(train):
            first, last = (self.monitor.calendar.key(window.train[end]) for end in (0, -1))
            return Unscorable("warming_up", f"too few usable rows in its training window, {first} to {last}")
        validate = self._validation_parts(window, train)
        kinds = self._kinds([*train, *validate])
        fit_id = digest(self.monitor.fit_digest, kinds, _identities(train))
        model_id = digest(
            fit_id, self.monitor.tune_digest, window.anchor, _identities(validate) + self._passed_over(train, validate)
        )
        return ModelPlan(window, tuple(train), tuple(validate), kinds, fit_id, model_id)

    def _passed_over(self, train: list[PartitionInput], validate: list[PartitionInput]) -> str:
        """Other partitions that a moving level may read in tuning. It reaches back no further than training spans."""
        if not self.monitor.detector.adapts:
            return ""
        used = {part.partition.ordinal for part in (*train, *validate)}
        first = validate[0].partition.ordinal - (train[-1].partition.ordinal - train[0].partition.ordinal + 1)
        read = self._learnable[_slice(self._learnable, range(first, validate[-1].partition.ordinal))]
        return "".join(self.filled[ordinal].fingerprint for ordinal in read if ordinal not in used)

    def _is_enough(self, train: list[PartitionInput]) -> bool:
        least = min(LEAST_TRAINING_ROWS, max(2, self.monitor.windows.train // 2))
        return any(
            rows >= least
            for rows in accumulate(part.rows - part.anomalies for part in train if not part.spoiled.columns)
        )

    def _seen_from(self, window: Window, part: PartitionInput) -> PartitionInput:
        if part.partition.ordinal < window.anchor - self._label_delay:
            return part
        return replace(part, labels=(), labels_digest="hidden", hides_labels=True)

    def _sound_within(self, window: Window, ordinals: range) -> list[PartitionInput]:
        parts = self._sound_parts[_slice(self._sound, ordinals)]
        return [self._seen_from(window, part) for part in parts] if self._label_delay else parts

    def _training_parts(self, window: Window) -> list[PartitionInput]:
        train = self._sound_within(window, window.train)
        if self._is_enough(train) or not any(ordinal in self.filled for ordinal in window.train):
            return train
        # The window has rows but they failed or were excluded: reach back, so that strange days are still scored.
        first = window.train.start - max(len(window.train), SHORTEST_COMPARISON)
        return self._sound_within(window, range(max(window.floor, first), window.train.stop))

    def _validation_parts(self, window: Window, train: list[PartitionInput]) -> list[PartitionInput]:
        """A partition whose spoiled values cannot be set aside gives only its labelled anomalies."""
        # Windows and sequences need every row, also those between the anomalies.
        needs_every_row = bool(self.monitor.detector.memory)

        def usable(parts: list[PartitionInput]) -> list[PartitionInput]:
            return [part for part in parts if not (part.spoiled if needs_every_row else part.spoiled.columns)]

        sound = usable(self._sound_within(window, window.validate))
        others = set(self.learnable(window.validate)).difference(part.partition.ordinal for part in sound)
        strange = [self._seen_from(window, self.part(o)) for o in others if self.outcome(o) == WARNED]
        labelled = [replace(part, only_anomalies=not needs_every_row) for part in strange if part.anomalies]
        sound = sound or (usable(train) or train)[-self.monitor.windows.validate :]
        return sorted([*sound, *labelled], key=lambda part: part.partition.ordinal)

    def _kinds(self, parts: list[PartitionInput]) -> dict[str, str]:
        described = tuple(Counter([part.partition.columns for part in reversed(parts)]).items())
        if described not in self._kinds_by_layout:
            self._kinds_by_layout[described] = self._feature_kinds(described)
        return self._kinds_by_layout[described]

    def _feature_kinds(self, described: tuple[tuple[str, int], ...]) -> dict[str, str]:
        """The columns of the newest partition that may be features, each as the kind that most partitions hold."""
        required = self.monitor.detector.required_columns
        usual = [] if self.monitor.features else sorted(col.kinds_in(described[0][0]))
        names = [*required, *(name for name in usual if name not in self.monitor.bookkeeping_columns)]
        kinds = {}
        for name in names:
            found = Counter[str]()
            for each, partitions in described:
                kind = col.kinds_in(each).get(name, col.EMPTY)
                if kind in col.TYPES or (kind == col.OTHER and name in self.monitor.detector.list_columns):
                    found[kind] += partitions
            if found or name in required:
                kinds[name] = max(found, key=found.__getitem__, default=col.TEXT)
        return kinds


def _identities(parts: list[PartitionInput]) -> str:
    return " ".join([part.identity + part.labels_digest + ("!" if part.only_anomalies else "") for part in parts])


def _slice(ordinals: list[int], span: range) -> slice:
    return slice(bisect_left(ordinals, span.start), bisect_left(ordinals, span.stop))
