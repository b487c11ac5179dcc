"""Lineage: back from a row, partition or model to the source files, and forward from a partition."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from oddlot.pipelines.config.dates import partitions_between
from oddlot.pipelines.planning.view import MonitorView
from oddlot.warehouse import columns as col
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.queries.rows import find_row
from oddlot.warehouse.storage.records import Lineage, Partition


@dataclass(frozen=True)
class Link:
    role: str
    partition_key: str | None = None
    model_id: str | None = None
    fingerprint: str | None = None
    detail: str | None = None


def from_model(view: MonitorView, model_id: str) -> Iterator[Link]:
    if (model := view.state.models.get(model_id)) is None:
        raise OddlotError(f"There is no model {model_id!r}; {view.monitor.name}.models lists them.")
    is_current = any(result.model_id == model_id for result in view.state.results.values())
    about = f"{model.detector}, threshold {model.threshold:.6g} by {model.method}{'' if is_current else ', superseded'}"
    yield Link("model", model.first_partition, model_id, detail=about)
    links = view.project.ledger.fetch(view.monitor.name, Lineage, [model_id])
    for link in sorted(links, key=lambda link: (link.role, link.partition_key)):
        yield Link(link.role, link.partition_key, model_id, link.fingerprint, ", ".join(link.sources))


def from_partition(view: MonitorView, key: str) -> Iterator[Link]:
    partition = _partition(view, key)
    result = view.state.results.get(partition.ordinal)
    model_id = result.model_id if result and result.scores_file else None
    yield Link("partition", partition.partition_key, model_id, partition.fingerprint, ", ".join(partition.sources))
    if model_id:
        yield from from_model(view, model_id)


def from_row(view: MonitorView, row_key: str, partition_key: str | None) -> Iterator[Link]:
    with view.project.connect() as connection:
        place = find_row(connection, view.monitor.name, row_key, partition_key)
    origin = _origin(view, _partition(view, place.partition_key), row_key)
    yield Link("row", place.partition_key, detail=f"{row_key} is from {origin}")
    yield from from_partition(view, place.partition_key)


def resting_on(view: MonitorView, key: str) -> Iterator[Link]:
    """The validations that compare with a partition, the models that learned from it, and what those scored."""
    partition, plan = _partition(view, key), view.plan
    yield Link("partition", partition.partition_key, None, partition.fingerprint, ", ".join(partition.sources))
    for ordinal in plan.within(None):
        if ordinal in view.state.validations and partition.ordinal in plan.learnable(
            plan.metrics.before(ordinal, plan.metrics.reach)
        ):
            yield Link("validation", plan.filled[ordinal].partition_key, detail="compared with it")
    links = view.project.ledger.fetch(view.monitor.name, Lineage)
    used = [link for link in links if link.partition_key == partition.partition_key]
    scored = {result.model_id for result in view.state.results.values()}
    for link in used:
        detail = f"used it to {link.role}{'' if link.model_id in scored else ', superseded'}"
        yield Link("model", view.state.models[link.model_id].first_partition, link.model_id, link.fingerprint, detail)
    models = {link.model_id for link in used}
    for ordinal, result in sorted(view.state.results.items()):
        if ordinal == partition.ordinal or result.model_id in models:
            yield Link("scores", result.partition_key, result.model_id, detail=f"{result.flagged:,} anomalies")


def _partition(view: MonitorView, key: str) -> Partition:
    ordinal = partitions_between(view.monitor.calendar, key, key)[0]
    if ordinal not in view.state.partitions:
        raise OddlotError(f"Partition {key} has no rows; `oddlot status` lists those that do.")
    return view.state.partitions[ordinal]


def _origin(view: MonitorView, partition: Partition, row_key: str) -> str:
    """The file and line. A merged partition keeps each row's line, which leads back to its fragment."""
    rows = view.store.read(partition.file or "", [col.KEY, col.LINE, col.TIME])
    for row in rows.filter(pc.equal(rows[col.KEY].cast(pa.string()), row_key)).to_pylist():
        same = (pc.field(col.LINE) == row[col.LINE]) & (pc.field(col.TIME) == row[col.TIME])
        for source in reversed(partition.sources):
            fragment = view.state.fragments[f"{partition.ordinal} {source}"]
            if len(view.store.read(fragment.file or "", [col.LINE, col.TIME]).filter(same)):
                return f"{source}, line {row[col.LINE]}"
    return ", ".join(partition.sources)
