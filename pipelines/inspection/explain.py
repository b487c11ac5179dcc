"""Why a stored row scored as it did, as both the report and `oddlot explain` give it."""

import json
import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddlot.detectors.explanations.explanation import Contribution, Explanation, show_number
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.steps.fit import stored_model
from oddlot.pipelines.steps.partition_input import UNKNOWN, apply_labels, as_batch, read_part
from oddlot.warehouse import columns as col
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.queries.rows import RowPlace, find_row, incident_of
from oddlot.warehouse.storage.records import Incident, StoredModel

LONGEST_VALUE = 120
VERDICTS = {True: "anomalous", False: "normal", None: "not scored"}
EVIDENCE = {
    "extreme": "a row scored far beyond what chance explains",
    "run": "flagged rows came closer together than chance explains",
    "excess": "far more rows were flagged than chance explains",
}


@dataclass(frozen=True)
class ExplainedRow:
    """`explanation` is None where the partition has no model. `row` holds the columns that were read."""

    row_key: str
    label: bool | None
    explanation: Explanation | None
    row: pa.Table

    @property
    def contributions(self) -> tuple[Contribution, ...]:
        return self.explanation.contributions if self.explanation else ()


@dataclass(frozen=True)
class RowVerdict:
    place: RowPlace
    explained: ExplainedRow
    reason: str
    is_anomaly: bool | None = None
    score: float | None = None
    model: StoredModel | None = None
    incident: Incident | None = None
    caveat: str | None = None

    @property
    def contributions(self) -> tuple[Contribution, ...]:
        return () if self.score is None else self.explained.contributions


@dataclass(frozen=True)
class FeatureLine:
    """A contribution in words. `position` runs from 0 to 1 across the usual range."""

    feature: str
    value: str
    usual: str
    share: float
    position: float | None


def explain_row(view: MonitorView, row_key: str, partition_key: str | None = None) -> RowVerdict:
    name = view.monitor.name
    with view.project.warehouse.connect([name]) as connection:
        place = find_row(connection, name, row_key, partition_key)
        incident_id = incident_of(connection, name, place.row_key, place.partition_key)
    return replace(_explain_row(view, place), incident=view.state.incidents.get(incident_id or ""))


def _explain_row(view: MonitorView, place: RowPlace) -> RowVerdict:
    """The verdict is the stored one: nothing is judged anew."""
    ordinal = view.monitor.calendar.ordinal(place.event_time)
    found = list(explain_rows(view, ordinal, [place.row_key], whole=True))
    if not found:
        raise OddlotError(f"The row {place.row_key!r} is not in {place.partition_key} any more; `oddlot run` first.")
    explained, status = found[0], view.state.statuses.get(ordinal)
    condition = f"{status.status.replace('_', ' ')}: {status.detail}" if status else "not scored yet"
    stored = _stored_verdict(view, ordinal, place.row_key)
    if stored is None or explained.explanation is None:
        return RowVerdict(place, explained, f"its partition is {condition}")
    score, is_anomaly, note = stored
    reason = "; ".join(dict.fromkeys(filter(None, [note, explained.explanation.reason])))
    caveat = f"its partition is {condition}" if status and status.status != "scored" else None
    return RowVerdict(place, explained, reason, is_anomaly, score, model_of(view, ordinal), caveat=caveat)


def model_of(view: MonitorView, ordinal: int) -> StoredModel | None:
    result = view.state.results.get(ordinal)
    return view.state.models.get(result.model_id) if result and result.scores_file else None


def explain_rows(
    view: MonitorView, ordinal: int, keys: Sequence[str], *, whole: bool = False
) -> Iterator[ExplainedRow]:
    """For those of the keys that the partition holds, under the model that scored it. `whole` reads every column."""
    if ordinal not in view.plan.filled:
        return
    part, stored = view.plan.part(ordinal), model_of(view, ordinal)
    part = view.plan.with_recent_past(part, [stored.fit_id] if stored else [])
    kinds = json.loads(stored.columns) if stored else {}
    columns = None if whole else [*kinds, col.KEY]
    for table, past in read_part(view.store, replace(part, labels=()), view.monitor.detector.memory, columns):
        if not len(positions := _positions(table[col.KEY], keys)):
            continue
        rows = table.take(positions)
        explanations: Sequence[Explanation | None] = [None] * len(rows)
        if stored:
            explanations = stored_model(view.store, stored.file).explain_batch(as_batch(table, past, kinds), positions)
        found = zip(rows[col.KEY].to_pylist(), apply_labels(rows, part.labels).tolist(), explanations, strict=True)
        for at, (key, label, explanation) in enumerate(found):
            yield ExplainedRow(str(key), None if label == UNKNOWN else bool(label), explanation, rows.slice(at, 1))


def _positions(column: pa.ChunkedArray, keys: Sequence[str]) -> NDArray[np.intp]:
    return np.flatnonzero(pc.is_in(column.cast(pa.string()), pa.array(keys, pa.string())).to_numpy())


def _stored_verdict(view: MonitorView, ordinal: int, key: str) -> tuple[float | None, bool | None, str | None] | None:
    result = view.state.results.get(ordinal)
    if not result or not result.scores_file:
        return None
    for table in view.store.batches(result.scores_file, ["row_key", "score", "is_anomaly", "note"]):
        for row in table.take(_positions(table["row_key"], [key])).to_pylist():
            return row["score"], row["is_anomaly"], row["note"]
    return None


def feature_line(part: Contribution) -> FeatureLine:
    low, high, value = part.low, part.high, part.value
    if low is None or high is None:
        usual = "" if part.expected is None else _text(part.expected)
        return FeatureLine(part.feature, _text(value), usual, part.share, None)
    usual = " to ".join(show_number(end, high - low) for end in dict.fromkeys([low, high]))
    if not isinstance(value, int | float):
        return FeatureLine(part.feature, _text(value), usual, part.share, None)
    beyond = math.copysign(math.inf, value - low) if value != low else 0.5
    position = (value - low) / (high - low) if high > low else beyond
    return FeatureLine(part.feature, show_number(value, high - low or abs(value - low)), usual, part.share, position)


def _text(value: float | str | None) -> str:
    return "missing" if value is None else shorten(value) if isinstance(value, str) else show_number(value)


def shorten(text: str) -> str:
    return text if len(text) <= LONGEST_VALUE else text[: LONGEST_VALUE - 1] + "…"


def row_arguments(monitor: str, row_key: str, partition_key: str) -> str:
    """What follows `oddlot label anomalous` or `normal`, quoted for a shell."""
    return shlex.join(["--row", row_key, "--partition", partition_key, "--monitor", monitor])


def incident_arguments(monitor: str, incident_id: str) -> str:
    return shlex.join(["--incident", incident_id, "--monitor", monitor])
