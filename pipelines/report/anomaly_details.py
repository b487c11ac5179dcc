"""What the page shows of one anomaly when it is opened. Each is made once, from the bulk files, and remembered."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from oddlot.detectors.explanations.explanation import Contribution
from oddlot.pipelines.inspection.explain import explain_rows, feature_line, model_of, shorten
from oddlot.pipelines.report.context import ReportContext
from oddlot.pipelines.report.surroundings import ROWS_EITHER_SIDE, Events, Neighbourhood, Series
from oddlot.pipelines.steps.partition_input import only
from oddlot.warehouse.digest import digest

# One refresh reads no more rows than this; the next goes on where it stopped.
ROW_BUDGET = 10_000_000
MOST_ROWS_HELD = 2_000_000
LEAST_COST = 50_000
SELF_SUFFICIENT_ROWS = 5_000
FARTHEST_BEYOND_USUAL = 1e6


@dataclass(frozen=True)
class AnomalyDetail:
    label: bool | None
    features: list[tuple[object, ...]]
    around: Series | Events | None


@dataclass(frozen=True)
class Request:
    """`span` is its incident's, for the peak of one. Rows of the same partition and segment borrow its surroundings."""

    cache_key: str
    row_key: str
    model_id: str
    span: tuple[datetime, datetime] | None
    borrows: bool


def anomaly_details(context: ReportContext, anomalies: pa.Table, incidents: pa.Table) -> list[str | None]:
    """As JSON, one for each anomaly."""
    neighbours = _Neighbours(context.partitions)
    listed = {row["incident_id"]: row for row in incidents.to_pylist()}
    keys, absent = [], defaultdict(list)
    for row in anomalies.drop_columns(["event_time"]).to_pylist():
        partition, incident = row["partition_key"], listed.get(row["incident_id"])
        is_peak = incident and (incident["partition_key"], incident["peak_row_key"]) == (partition, row["row_key"])
        span = (incident["started_at"], incident["ended_at"]) if incident and is_peak and incident["evidence"] else None
        is_beside_peak = incident and incident["partition_key"] == partition and not is_peak
        borrows = bool(incident and is_beside_peak and (incident["segment"] or not context.monitor.group_columns))
        inputs = (neighbours.digest(partition), row["model_id"], row["label_stamp"], span, borrows)
        keys.append(digest(str(inputs), row["row_key"]))
        if context.cache.get(keys[-1]) is None:
            absent[partition].append(Request(keys[-1], row["row_key"], row["model_id"], span, borrows))
    _remember(context, neighbours, absent)
    return [context.cache.get(key) for key in keys]


def _remember(context: ReportContext, neighbours: "_Neighbours", absent: dict[str, list[Request]]) -> None:
    """Partitions with an incident's peak come first, and then the newest."""
    budget = ROW_BUDGET
    for partition in sorted(absent, key=lambda key: not any(request.span for request in absent[key])):
        if budget > 0:
            budget -= max(neighbours.rows(partition), LEAST_COST)
            for key, detail in _make(context, partition, neighbours.of(partition), absent[partition]):
                context.cache.put(key, detail)


def _make(
    context: ReportContext, partition: str, nearby: Sequence[str], wanted: Sequence[Request]
) -> Iterator[tuple[str, AnomalyDetail]]:
    view, ordinals = context.view, context.ordinals
    model = model_of(view, ordinals[partition]) if partition in ordinals else None
    # A run may have gone on since the snapshot was published.
    if model is None or model.model_id != wanted[0].model_id:
        return
    files = [view.plan.filled[ordinals[key]].file or "" for key in nearby if key in ordinals]
    requests = {request.row_key: request for request in wanted}
    rows = list(explain_rows(view, ordinals[partition], list(requests)))
    leading = [explained.contributions[0].feature for explained in rows if explained.contributions]
    kinds = only(json.loads(model.columns), [*context.monitor.group_columns, *leading])
    is_small = view.plan.filled[ordinals[partition]].rows <= MOST_ROWS_HELD
    neighbourhood = Neighbourhood(context, files, kinds) if is_small else None
    for explained in rows:
        request, parts, around = requests[explained.row_key], explained.contributions, None
        if neighbourhood and explained.explanation and parts and not request.borrows:
            around = neighbourhood.around(explained.row, parts[0], _longest(request.span, explained.explanation.span))
        yield request.cache_key, AnomalyDetail(explained.label, [_line(part) for part in parts], around)


def _longest(*spans: tuple[datetime, datetime] | None) -> tuple[datetime, datetime] | None:
    ends = [end for span in spans if span for end in span]
    return (min(ends), max(ends)) if ends else None


def _line(part: Contribution) -> tuple[object, ...]:
    """Without names, as the page holds thousands."""
    line = feature_line(part)
    position = line.position and round(min(max(line.position, -FARTHEST_BEYOND_USUAL), FARTHEST_BEYOND_USUAL), 2)
    return shorten(line.feature), line.value, line.usual, round(line.share, 3), position


class _Neighbours:
    """The partitions that hold the rows around those of a given one."""

    def __init__(self, partitions: pa.Table) -> None:
        filled = partitions.filter(partitions["row_count"].to_numpy() > 0)
        self._keys: list[str] = filled["partition_key"].to_pylist()
        self._rows: list[int] = filled["row_count"].to_pylist()
        self._fingerprints = dict(zip(self._keys, filled["fingerprint"].to_pylist(), strict=True))
        self._places = {key: place for place, key in enumerate(self._keys)}

    def rows(self, key: str) -> int:
        return self._rows[self._places[key]] if key in self._places else 0

    def of(self, key: str) -> list[str]:
        if (rows := self.rows(key)) == 0:
            return []
        reach = 0 if rows >= SELF_SUFFICIENT_ROWS else -(-ROWS_EITHER_SIDE // rows)
        return self._keys[max(self._places[key] - reach, 0) : self._places[key] + reach + 1]

    def digest(self, key: str) -> str:
        return " ".join([key, *(self._fingerprints[each] for each in self.of(key))])
