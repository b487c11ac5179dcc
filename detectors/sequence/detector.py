"""Rare orderings and odd counts of categorical events, within an entity such as a host or a session.

Training counts every run of up to `length` events. `model` says how those counts become scores.
"""

import collections.abc as abc
import hashlib
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.base import PREPARATION_ROWS, Detector, Model, Preparation
from oddlot.detectors.core.batch import ANOMALOUS, Batch, Memory
from oddlot.detectors.core.summary import Sample, Summary
from oddlot.detectors.core.timeline import entity_columns
from oddlot.detectors.errors import DetectorError, SettingError
from oddlot.detectors.features.roles import choose_columns
from oddlot.detectors.sequence.event_counts import Bags, count_keys
from oddlot.detectors.sequence.events import Events, as_event_rows
from oddlot.detectors.sequence.model import SequenceModel, SequenceSpec
from oddlot.detectors.sequence.whole import JSON_LIST, MAX_EARLIER_EVENTS, holds_json_lists
from oddlot.detectors.stats.tally import Tally


@dataclass(frozen=True)
class Sequence(Detector):
    """Takes a table with one event a row, a flat list of events, or a list of whole sequences (one score each).

    `event` may be left out where only one column could be meant. Repeats are counted over the last `span` events.
    With a `separator`, each row's text is a whole sequence. With `whole`, the rows of each entity make one.

    >>> model = Sequence().fit([["open", "read", "close"]] * 100)
    >>> model.predict([["open", "read", "close"], ["open", "close", "read"]]).tolist()
    [False, True]
    """

    event: str | None = None
    entity: str | abc.Sequence[str] = ()
    length: int = 3
    span: int = 32
    separator: str | None = None
    whole: bool = False

    def check(self) -> None:
        object.__setattr__(self, "entity", entity_columns(self.entity))
        for key, most in (("length", 16), ("span", 1024)):
            if not 1 <= getattr(self, key) <= most:
                raise SettingError(key, f"{key} must be from 1 to {most}, not {getattr(self, key)}.")
        if self.whole and (self.separator or not self.entity):
            raise SettingError(
                "whole", "whole gathers rows of one event each: it needs entity, and takes no separator."
            )
        if self.separator == "":
            raise SettingError("separator", "separator must not be empty.")
        for key in ("segment", "context", "trailing"):
            if getattr(self, key):
                raise SettingError(key, f"sequence takes no {key}. Its option entity keeps sequences apart.")

    @property
    def memory(self) -> Memory:
        if self.whole:
            return Memory(MAX_EARLIER_EVENTS, entity=tuple(self.entity), whole=True)
        return Memory(max(self.length, self.span) - 1, entity=tuple(self.entity))

    @property
    def required_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*([self.event] if self.event else self.features or ()), *self.entity)))

    @property
    def list_columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.required_columns if name not in self.entity)

    def fit(self, rows: Any, labels: Any = None) -> Model:
        return super().fit(as_event_rows(rows, self.event or "event"), labels)

    def prepare(self, sample: Batch) -> Preparation:
        event = self.event or self._only_candidate(sample.table)
        separator = self.separator or (JSON_LIST if holds_json_lists(sample.table, event) and not self.whole else None)
        entity = tuple(self.entity)
        return SequencePreparation(
            SequenceSpec(event, entity, self.time, self.length, self.span, separator, self.whole)
        )

    def _only_candidate(self, table: pa.Table) -> str:
        ignored = {*self.ignore, *self.entity, self.time or ""}
        names = self.features or [name for name in table.column_names if name not in ignored]
        if len(names) > 1:
            names = choose_columns(table, self.features, ignored).categorical
        if len(names) != 1:
            raise SettingError("event", "sequence needs the option event: the column that holds the events.")
        return names[0]


@dataclass(frozen=True)
class SequenceSummary(Summary, tag="sequence.summary"):
    """`runs` and `leads` have a tally for each length. `sample` holds whole sequences, if rows are such."""

    runs: tuple[Tally, ...]
    leads: tuple[Tally, ...]
    repeats: Tally
    sample: Sample | None

    @classmethod
    def combine(cls, parts: abc.Sequence[Self]) -> Self:
        samples = [part.sample for part in parts if part.sample]
        return cls(
            sum(part.count for part in parts),
            tuple(map(Tally.merge, zip(*(part.runs for part in parts), strict=True))),
            tuple(map(Tally.merge, zip(*(part.leads for part in parts), strict=True))),
            Tally.merge([part.repeats for part in parts]),
            Sample.merge(samples) if samples else None,
        )


@dataclass(frozen=True)
class SequencePreparation(Preparation):
    spec: SequenceSpec

    @property
    def columns(self) -> tuple[str, ...]:
        return self.spec.columns

    def summary_key(self, unknown_ranges: abc.Mapping[str, tuple[float, float]]) -> str:
        return hashlib.sha256(repr(asdict(self.spec)).encode()).hexdigest()[:24]

    def summarise(self, batch: Batch) -> SequenceSummary:
        spec, gathered = self.spec, self.spec.as_sequences(batch)
        batch, normal = gathered.batch, gathered.batch.labels != ANOMALOUS
        if gathered.unfinished is not None:
            normal &= ~gathered.unfinished
        events, sample = spec.events(batch), None
        if events.timeline is None:
            ordered = counted = np.flatnonzero(np.repeat(normal, np.diff(events.places, prepend=-1)))
            sequences = batch.table.select([spec.event]).filter(normal)
            sample = Sample.of(sequences, batch.ranks[normal], PREPARATION_ROWS)
        else:
            clear = (normal & ~events.timeline.follows_anomaly(rows) for rows in (spec.length, spec.span))
            ordered, counted = (events.places[rows] for rows in clear)
        hashes = events.runs(spec.length)
        runs = tuple(Tally.of(run[ordered]) for run, _ in hashes)
        leads = tuple(Tally.of(lead[ordered]) for _, lead in hashes)
        repeats = Tally.of(count_keys(events.keys, events.repeats(spec.span))[counted])
        return SequenceSummary(int(normal.sum()), runs, leads, repeats, sample)

    def fit(self, summary: Summary) -> Model:
        assert isinstance(summary, SequenceSummary)
        if summary.count < 2:
            raise DetectorError(f"Fitting needs at least 2 usable training rows, and there are {summary.count}.")
        if not len(summary.runs[0].keys):
            raise DetectorError(f"No value of {self.spec.event!r} recurs in the training rows: it holds no events.")
        bags = None
        if sample := summary.sample:
            whole = Batch(sample.table, np.zeros(len(sample.ranks), np.int8), sample.ranks)
            bags = Bags.learn(Events.of(whole, self.spec.event, (), None))
        return SequenceModel.learn(self.spec, summary.runs, summary.leads, summary.repeats, bags)
