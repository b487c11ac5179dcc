"""Scores and reasons for sequences of events.

A run's ordering scores log((expected + 1) / (seen + 0.01)): how much rarer it was in training than its shorter
parts would suggest. A run a, b, c is expected count(a, b) × count(b, c) / count(b) times. An event takes the highest
score of the runs that end at it, plus that for repeats. A whole sequence takes its oddest run, plus its counts.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Flags, Floats, Positions, ratio
from oddlot.detectors.core.base import Model
from oddlot.detectors.core.batch import ANOMALOUS, Batch
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.explanations.explanation import Contribution, Explanation
from oddlot.detectors.explanations.reasons import MIN_NAMED_SHARE
from oddlot.detectors.sequence.event_counts import Bags, excess_scores, usual_repeats
from oddlot.detectors.sequence.events import Events, as_event_rows
from oddlot.detectors.sequence.whole import Gathered, gather_entities, split_texts
from oddlot.detectors.stats.tally import Tally
from oddlot.detectors.thresholds.epsilon import Policy
from oddlot.detectors.thresholds.trimming import normal_rows
from oddlot.detectors.thresholds.validation_scores import Ranking, Totals, ValidationScores

UNSEEN = 0.01  # the pseudocount of a run that was never seen, which therefore scores at least log(100)
_VARIED_SHARE = 0.002  # of runs seen once, which estimates the rate of new ones (Good and Turing): twice the alert rate
ODD = math.log(50)  # under any run that was never seen


@dataclass(frozen=True)
class SequenceSpec(Stored, tag="sequence.spec"):
    """Which columns make the sequences, the longest run that is counted, and the span searched for repeats."""

    event: str
    entity: tuple[str, ...]
    time: str | None
    length: int
    span: int
    separator: str | None = None
    whole: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.event, *self.entity)))

    def events(self, batch: Batch) -> Events:
        """Of rows that `as_sequences` has been through."""
        return Events.of(batch, self.event, self.entity, self.time)

    def as_sequences(self, batch: Batch) -> Gathered:
        """The rows to score in place of these, which are the same unless they hold sequences in some other form."""
        if self.whole:
            return gather_entities(batch, self.event, self.entity, self.time)
        return Gathered(split_texts(batch, self.event, self.separator), np.arange(len(batch)), None)


@dataclass(frozen=True)
class Orderings:
    """By place: the score of the oddest run that ends there, and how often the longest was seen."""

    scores: Floats
    seen: Floats


@dataclass(frozen=True)
class SequenceModel(Model, tag="sequence.model"):
    """`bags` is None if training saw no whole sequence; then neither ends nor totals are judged."""

    spec: SequenceSpec
    runs: tuple[Tally, ...]
    leads: tuple[Tally, ...]
    repeats: Tally
    bags: Bags | None

    @staticmethod
    def learn(
        spec: SequenceSpec, runs: tuple[Tally, ...], leads: tuple[Tally, ...], repeats: Tally, bags: Bags | None
    ) -> "SequenceModel":
        # Where many runs were seen just once, new ones will keep coming, and tuning must not trim them.
        varied = np.count_nonzero(runs[-1].counts == 1) > _VARIED_SHARE * runs[-1].counts.sum()
        return SequenceModel(spec, runs, leads, repeats, bags, usual_limit=2 * ODD if varied else ODD)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.spec.columns

    @property
    def left_out(self) -> Mapping[str, str]:
        return {}

    @property
    def default_threshold(self) -> float:
        return ODD

    def parameters(self) -> pa.Table:
        text, number = pa.string(), pa.float64()
        kinds = {"feature": text, "segment": text, "transform": text, "mean": number, "variance": number}
        return pa.schema({**kinds, "count": pa.int64()}).empty_table()

    def score_batch(self, batch: Batch) -> Floats:
        gathered = self.spec.as_sequences(batch)
        return self._scores(self.spec.events(gathered.batch), gathered.unfinished)[gathered.of_row]

    def validation_scores(self, batch: Batch, totals: Totals) -> ValidationScores:
        gathered = self.spec.as_sequences(batch)
        events = self.spec.events(gathered.batch)
        scores = self._scores(events, gathered.unfinished)[gathered.of_row]
        batch = replace(batch, labels=gathered.batch.labels[gathered.of_row])
        if events.timeline:  # the runs that follow a labelled anomaly hold it too, so they are not normal
            scores[events.timeline.follows_anomaly(self.spec.length) & (batch.labels != ANOMALOUS)] = np.nan
        return ValidationScores.of(scores, batch, totals)

    def cut(self, ranking: Ranking, policy: Policy) -> Self:
        """Scores come in steps, so a tail model must not lift the threshold past the next one. And unless an alert
        rate is asked for, ordinary runs are not flagged just to fill one."""
        model = super().cut(ranking, policy)
        assert model.tuning
        method, threshold = model.tuning.method, model.threshold
        if method == "tail":
            threshold = min(threshold, max(float(normal_rows(ranking, float(self.usual_limit)).scores[0]), ODD))
        if method in ("tail", "alert_rate") and policy.use_labels:
            threshold = max(threshold, ODD)
        if threshold == model.threshold:
            return model
        moved = super().cut(ranking, Policy(score=threshold))
        assert moved.tuning
        note = f"{model.tuning.note}, and the threshold is moved to part ordinary runs from rare ones"
        return replace(moved, tuning=replace(moved.tuning, method=method, note=note))

    def explain_batch(self, batch: Batch, rows: Positions) -> list[Explanation]:
        gathered = self.spec.as_sequences(batch)
        events, unfinished = self.spec.events(gathered.batch), gathered.unfinished
        orderings = self._orderings(events, unfinished)
        if events.timeline is None:
            sequences = gathered.of_row[rows].tolist()
            found = {
                each: self._explain_sequence(events, orderings, each, unfinished is None or not unfinished[each])
                for each in set(sequences)
            }
            return [found[each] for each in sequences]
        repeats, usual = self._repeats(events)
        excess, explanations = excess_scores(repeats, usual), []
        for place in events.places[rows].tolist():
            name, size = events.names[events.codes[place]], min(self.spec.span, events.depth[place] + 1)
            count = f"{name} came {_times(repeats[place])} in {size} events (usually at most {usual[place]})"
            reach = self.spec.span if excess[place] > orderings.scores[place] else self.spec.length
            span = events.timeline.span(max(place - reach + 1, events.starts[place]), place)
            explanations.append(self._explain_event(events, orderings, place, (excess[place], count), span))
        return explanations

    def _batch(self, rows: Any, labels: Any = None) -> Batch:
        return super()._batch(as_event_rows(rows, self.spec.event), labels)

    def _scores(self, events: Events, unfinished: Flags | None) -> Floats:
        orderings = self._orderings(events, unfinished).scores
        if events.timeline:
            return (orderings + excess_scores(*self._repeats(events)))[events.places]
        oddest: Floats = np.maximum.reduceat(orderings, events.starts[events.places])
        if not self.bags:
            return oddest
        return oddest + self.bags.scores(events) * (1 if unfinished is None else ~unfinished)

    def _orderings(self, events: Events, unfinished: Flags | None) -> Orderings:
        scores = np.zeros(len(events.codes))
        chance = np.full(len(scores), 1 / len(self.runs[0].keys))
        for back, (run, lead) in enumerate(events.runs(self.spec.length)):
            seen, led = self.runs[back][run], self.leads[back][lead]
            # An opening is odd only on the strength of many others: a log may begin anywhere.
            unseen = np.where(events.depth < back, 1.0, UNSEEN)
            np.maximum(scores, np.log((led * chance + 1) / (seen + unseen)), out=scores)
            chance = ratio(seen, led)
        if not self.bags:
            scores[events.is_end] = 0
        elif unfinished is not None:
            scores[events.places[unfinished]] = 0
        return Orderings(scores, seen)

    def _repeats(self, events: Events) -> tuple[Positions, Positions]:
        span = self.spec.span
        return events.repeats(span), usual_repeats(self.repeats, events.hashes, span)[events.codes]

    def _explain_sequence(self, events: Events, orderings: Orderings, row: int, finished: bool) -> Explanation:
        end = events.places[row]
        place = int(events.starts[end] + orderings.scores[events.starts[end] : end + 1].argmax())
        if not (self.bags and finished):
            return self._explain_event(events, orderings, place, (0.0, ""), None)
        score, counts, usual = (part[0] for part in self.bags.match(events, slice(row, row + 1)))
        gaps = np.abs(np.log1p(counts) - np.log1p(usual))
        odd = [kind for kind in np.argsort(-gaps, kind="stable")[:3] if gaps[kind]]
        described = [f"{self.bags.names[kind]} came {_times(counts[kind])} (usually {usual[kind]:.0f})" for kind in odd]
        return self._explain_event(events, orderings, place, (score, "; ".join(described)), None)

    def _explain_event(
        self, events: Events, orderings: Orderings, place: int, counts: tuple[float, str], span: Any
    ) -> Explanation:
        run, seen = events.describe_run(place, self.spec.length), orderings.seen[place]
        ordering = f"the run {run} was {f'seen {_times(seen)}' if seen else 'never seen'} in training"
        parts = sorted([(orderings.scores[place], ordering), counts], key=lambda part: -part[0])
        (highest, reason), (lower, other_reason) = parts
        if lower > highest * MIN_NAMED_SHARE:
            reason += f"; {other_reason}"
        contribution = Contribution(self.spec.event, run, None, None, None, 1.0, True)
        return Explanation(f"{self.spec.event}: {reason}", (contribution,), span)


def _times(count: float) -> str:
    return "once" if count == 1 else f"{count:,.0f} times"
