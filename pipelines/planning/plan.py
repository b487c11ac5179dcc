"""The inputs that every validation, model and score of one monitor should have, given the ledger."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from oddlot.pipelines.monitor import Monitor
from oddlot.pipelines.planning.inputs import labels_by_partition, labels_digest
from oddlot.pipelines.planning.span import last_complete, watched_span
from oddlot.pipelines.planning.windows import Window, floor_of, window_of
from oddlot.pipelines.steps.rows import Part
from oddlot.warehouse import columns as col
from oddlot.warehouse.digest import digest
from oddlot.warehouse.records import BLOCKED, PASSED, WARNED, Partition
from oddlot.warehouse.state import State

SHORTEST_COMPARISON = 7
# With many entities, each one's last few rows lie further back.
ROWS_BACK_FOR_ENTITIES = 10_000


@dataclass(frozen=True)
class ModelPlan:
    window: Window
    train: tuple[Part, ...]
    validate: tuple[Part, ...]
    kinds: Mapping[str, str]
    fit_id: str
    model_id: str


@dataclass(frozen=True)
class Unscorable:
    status: str
    detail: str


class Plan:
    """A view of one moment: make a new one after the state changes. `label_delay` hides recent labels in replays."""

    def __init__(self, monitor: Monitor, state: State, now: datetime, label_delay: int = 0) -> None:
        self.monitor, self.state, self._label_delay = monitor, state, label_delay
        calendar = monitor.calendar
        self.filled: dict[int, Partition] = {o: each for o, each in state.partitions.items() if each.rows}
        self.span = watched_span(monitor, {o: each.rows for o, each in self.filled.items()}, now)
        self.last_complete = last_complete(monitor, now)
        self._labels = labels_by_partition(monitor, state.labels.values(), set(self.filled))
        self._shifts = [calendar.between(shift, shift)[0] for shift in monitor.accept_shift]
        self._excluded = [calendar.between(each.first, each.last) for each in monitor.exclude]
        self._validation_inputs: dict[int, str] = {}
        self._parts: dict[int, Part] = {}
        self._models: dict[Window, ModelPlan | Unscorable] = {}

    def within(self, scope: range | None) -> list[int]:
        """The watched partitions that have rows."""
        return [o for o in sorted(self.filled) if o in self.span and (scope is None or o in scope)]

    def with_history(self, scope: range | None) -> range | None:
        sizes = self.monitor.windows
        return scope and range(scope.start - sum(sizes) - max(sizes.train, SHORTEST_COMPARISON), scope.stop)

    def is_excluded(self, ordinal: int) -> bool:
        return any(ordinal in excluded for excluded in self._excluded)

    def trailing(self, ordinal: int) -> list[int]:
        """The partitions that this one's distribution is compared with."""
        reach = max(self.monitor.windows.train, SHORTEST_COMPARISON)
        first = max(ordinal - reach, floor_of(ordinal, self.span.start, self._shifts))
        return self._learnable(range(first, ordinal))

    def validation_inputs(self, ordinal: int) -> str:
        if ordinal not in self._validation_inputs:
            seen = "".join([self.filled[each].fingerprint for each in (*self.trailing(ordinal), ordinal)])
            self._validation_inputs[ordinal] = digest(self.monitor.validation_digest, seen)
        return self._validation_inputs[ordinal]

    def unvalidated(self, scope: range | None) -> dict[int, str]:
        wanted = {ordinal: self.validation_inputs(ordinal) for ordinal in self.within(self.with_history(scope))}
        stored = self.state.validations
        return {o: inputs for o, inputs in wanted.items() if o not in stored or stored[o].inputs != inputs}

    def outcome(self, ordinal: int) -> str:
        validation = self.state.validations.get(ordinal)
        return validation.outcome if validation else PASSED

    def part(self, ordinal: int) -> Part:
        if ordinal not in self._parts:
            part = self._alone(ordinal)
            if self.monitor.detector.memory:
                past = tuple(self._alone(each.ordinal) for each in self._past(ordinal))
                identity = digest([(each.identity, each.partition.order_fingerprint) for each in [*past, part]])
                labelled = "".join(each.labels_digest for each in [*past, part])
                part = replace(part, identity=identity, labels_digest=labelled and digest(labelled), past=past)
            self._parts[ordinal] = part
        return self._parts[ordinal]

    def _alone(self, ordinal: int) -> Part:
        partition, labels = self.filled[ordinal], self._labels.get(ordinal, ())
        return Part(partition, partition.fingerprint, labels, labels_digest(labels))

    def model_for(self, ordinal: int) -> ModelPlan | Unscorable:
        if self.outcome(ordinal) == BLOCKED:
            return Unscorable("blocked", self.state.validations[ordinal].detail)
        window = window_of(ordinal, self.span.start, self._shifts, self.monitor.windows)
        if window is None:
            due = max(ordinal + 1, self.span.start + self.monitor.windows.train + self.monitor.windows.validate)
            return Unscorable("warming_up", f"scoring starts at {self.monitor.calendar.key(due)}")
        if window not in self._models:
            self._models[window] = self._plan_model(window)
        return self._models[window]

    def score_inputs(self, ordinal: int, model: ModelPlan) -> str:
        return digest(self.part(ordinal).identity, model.model_id, self.monitor.score_digest)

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

    def unfounded(self) -> list[int]:
        """Partitions that have scores and should have none."""
        watched = set(self.within(None))
        return [o for o in self.state.results if o not in watched or isinstance(self.model_for(o), Unscorable)]

    def _learnable(self, ordinals: Iterable[int]) -> list[int]:
        held = [ordinal for ordinal in ordinals if ordinal in self.filled]
        return [ordinal for ordinal in held if not self.is_excluded(ordinal)] if self._excluded else held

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
        model_id = digest(fit_id, self.monitor.tune_digest, window.anchor, _identities(validate))
        return ModelPlan(window, tuple(train), tuple(validate), kinds, fit_id, model_id)

    def _is_enough(self, train: list[Part]) -> bool:
        return sum(part.rows - part.anomalies for part in train) >= min(10, max(2, self.monitor.windows.train // 2))

    def _seen_from(self, window: Window, ordinal: int) -> Part:
        part = self.part(ordinal)
        if ordinal < window.anchor - self._label_delay:
            return part
        return replace(part, labels=(), labels_digest="hidden", hides_labels=True)

    def _passed(self, window: Window, ordinals: range) -> list[Part]:
        return [self._seen_from(window, o) for o in self._learnable(ordinals) if self.outcome(o) == PASSED]

    def _training_parts(self, window: Window) -> list[Part]:
        train = self._passed(window, window.train)
        if self._is_enough(train) or not any(ordinal in self.filled for ordinal in window.train):
            return train
        # The window has rows but they failed or were excluded: reach back, so that strange days are still scored.
        first = window.train.start - max(len(window.train), SHORTEST_COMPARISON)
        return self._passed(window, range(max(window.floor, first), window.train.stop))

    def _validation_parts(self, window: Window, train: list[Part]) -> list[Part]:
        """A partition that failed validation gives only its labelled anomalies, lest it raise the threshold."""
        sound = self._passed(window, window.validate) or train[-self.monitor.windows.validate :]
        strange = [self._seen_from(window, o) for o in self._learnable(window.validate) if self.outcome(o) == WARNED]
        # Windows and sequences need the rows between the anomalies.
        labelled = [
            replace(part, only_anomalies=not self.monitor.detector.memory) for part in strange if part.anomalies
        ]
        return sorted([*sound, *labelled], key=lambda part: part.partition.ordinal)

    def _kinds(self, parts: list[Part]) -> dict[str, str]:
        """The columns of the newest partition that may be features, each as the kind that it last held."""
        described = list(dict.fromkeys(part.partition.columns for part in reversed(parts)))
        required = self.monitor.detector.required_columns
        usual = [] if self.monitor.features else sorted(col.kinds_in(described[0]))
        names = [*required, *(name for name in usual if name not in self.monitor.bookkeeping_columns)]
        kinds = {}
        for name in names:
            found = (col.kinds_in(each).get(name) for each in described)
            if kind := next((kind for kind in found if kind in col.TYPES), col.TEXT if name in required else None):
                kinds[name] = kind
        return kinds


def _identities(parts: list[Part]) -> str:
    return " ".join(part.identity + part.labels_digest + "!" * part.only_anomalies for part in parts)
