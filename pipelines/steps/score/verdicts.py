"""Score: a verdict for each row of a partition, and a reason for each flagged one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddlot.detectors.core.base import Model
from oddlot.detectors.core.batch import Batch, Memory
from oddlot.detectors.explanations.explanation import Explanation
from oddlot.pipelines.config.sections import AlertRule
from oddlot.pipelines.steps.fit import stored_model
from oddlot.pipelines.steps.partition_input import Kinds, PartitionInput, as_batch, read_part
from oddlot.pipelines.steps.score.slices import peak_and_median, score_slices
from oddlot.pipelines.steps.score.verdict_changes import verdict_changes
from oddlot.warehouse import columns as col
from oddlot.warehouse.misfits import describe_misfits
from oddlot.warehouse.storage.records import Result
from oddlot.warehouse.storage.store import Store

SILENCED = "over the threshold, but silenced by `alert_on`"
EXPLAINED_AT_ONCE = 8192
CATEGORIES = (col.TEXT, col.BOOLEAN)


@dataclass(frozen=True)
class Scoring:
    """What is the same for every partition of a monitor."""

    store: Store
    memory: Memory
    # The columns that say whose row it is: its segment or entity.
    groups: tuple[str, ...]
    partition_length: timedelta
    rules: Mapping[str, AlertRule]
    label: str | None


@dataclass(frozen=True)
class ScoreTask:
    part: PartitionInput
    model_file: str
    kinds: Kinds
    blank: Result
    previous: Result | None


@dataclass(frozen=True)
class Scored:
    result: Result
    verdict_changes: pa.Table | None
    slices: pa.Table


def score(scoring: Scoring, task: ScoreTask) -> Scored:
    store, result = scoring.store, task.blank
    model = stored_model(store, task.model_file)
    slices = []
    oddest: Counter[str] = Counter()
    with store.writer() as scores, store.writer() as anomalies:
        for table, past in read_part(store, task.part, scoring.memory, None):
            verdicts, flagged = _judge(model, table, as_batch(table, past, task.kinds), scoring.rules, result)
            flagged = flagged.append_column(col.SEGMENT, _group_names(flagged, scoring.groups))
            scores.add(verdicts)
            anomalies.add(flagged)
            slices.append(score_slices(table, verdicts, result, scoring.partition_length, scoring.label))
            oddest.update(names[0] for names in flagged[col.ODD_COLUMNS].to_pylist() if names)
            result = replace(
                result,
                columns=col.describe_schema(flagged.schema),
                flagged=result.flagged + len(flagged),
                unscored=result.unscored + verdicts["score"].null_count,
            )
        result = replace(
            result,
            odd_rows=oddest.total(),
            alike_rows=max(oddest.values(), default=0),
            scores_file=scores.finish(f"scores-{result.ordinal}"),
            anomalies_file=anomalies.finish(f"anomalies-{result.ordinal}"),
        )
    changed = verdict_changes(store, task.previous, result) if task.previous else None
    sliced = pa.concat_tables(slices)
    peak, median = peak_and_median(sliced)
    return Scored(replace(result, peak_score=peak, median_score=median), changed, sliced)


def _judge(
    model: Model, table: pa.Table, batch: Batch, rules: Mapping[str, AlertRule], result: Result
) -> tuple[pa.Table, pa.Table]:
    scores = model.score_batch(batch)
    unscored, is_anomaly = np.isnan(scores), scores > model.threshold
    notes: dict[int, str] = {}
    reasons, features, odd_columns = [], [], []
    explained = np.flatnonzero(is_anomaly | unscored)
    for start in range(0, len(explained), EXPLAINED_AT_ONCE):
        rows = explained[start : start + EXPLAINED_AT_ONCE]
        for row, explanation in zip(rows.tolist(), model.explain_batch(batch, rows), strict=True):
            if unscored[row]:
                notes[row] = explanation.reason
            elif rules and is_silenced(explanation, rules):
                notes[row], is_anomaly[row] = SILENCED, False
            else:
                reasons.append(explanation.reason)
                features.append(explanation.contributions[0].feature if explanation.contributions else None)
                odd_columns.append(_odd_columns(explanation, batch.table.schema))
    flagged_rows = np.flatnonzero(is_anomaly)
    for row, remark in describe_misfits(table, batch.table, model.columns).items():
        if is_anomaly[row]:
            place = int(flagged_rows.searchsorted(row))
            reasons[place] = f"{remark}; {reasons[place]}"
        notes[row] = f"{remark}; {notes[row]}" if row in notes else remark
    mask = unscored if unscored.any() else None
    verdicts = {
        "partition_key": col.constant(result.partition_key, len(table)),
        "row_key": table[col.KEY],
        "event_time": table[col.TIME],
        "score": pa.array(scores, mask=mask),
        "threshold": col.constant(float(model.threshold), len(table)),
        "is_anomaly": pa.array(is_anomaly, mask=mask),
        "model_id": col.constant(result.model_id, len(table)),
        "note": _sparse_text(notes, len(table)),
    }
    added = {
        col.SCORE: pa.array(scores[is_anomaly], pa.float64()),
        col.REASON: pa.array(reasons, pa.string()),
        col.FEATURE: pa.array(features, pa.string()),
        col.ODD_COLUMNS: pa.array(odd_columns, pa.list_(pa.string())),
    }
    return pa.table(verdicts), _flagged(table, flagged_rows, added)


def _odd_columns(explanation: Explanation, schema: pa.Schema) -> list[str]:
    """The features that the reason names; or none, if the row is flagged mainly for a null or a rare category.

    Those are judged by their share of the partition, among the metrics, which remember values for much longer.
    """
    named = [part for part in explanation.contributions if part.named] or explanation.contributions[:1]
    if named and explanation.span is None:
        lead = named[0]
        is_category = lead.feature in schema.names and col.kind_of(schema.field(lead.feature).type) in CATEGORIES
        if lead.value is None or is_category:
            return []
    return [part.feature for part in named]


def _group_names(rows: pa.Table, groups: Sequence[str]) -> pa.Array:
    values = rows.select(groups).to_pylist() if groups else [{}] * len(rows)
    return pa.array([", ".join(f"{name}={value}" for name, value in row.items()) for row in values], pa.string())


def _flagged(table: pa.Table, rows: NDArray[np.intp], added: Mapping[str, pa.Array]) -> pa.Table:
    flagged = table.drop_columns([col.HASH, col.LABEL, col.LINE]).take(rows)
    for name, values in added.items():
        flagged = flagged.append_column(name, values)
    return flagged


def _sparse_text(texts: Mapping[int, str], rows: int) -> pa.Array:
    positions = np.full(rows, -1, np.int32)
    positions[list(texts)] = np.arange(len(texts))
    indices = pa.array(positions, mask=positions < 0)
    return pa.DictionaryArray.from_arrays(indices, pa.array(list(texts.values()), pa.string()), safe=False)


def is_silenced(explanation: Explanation, rules: Mapping[str, AlertRule]) -> bool:
    """True when every feature that the reason names changed in a way that its rule does not admit."""
    named = [part for part in explanation.contributions if part.named]
    return bool(named) and all(
        part.feature in rules
        and isinstance(part.value, int | float)
        and isinstance(part.expected, int | float)
        and not rules[part.feature].admits(part.value, part.expected)
        for part in named
    )
