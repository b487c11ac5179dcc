"""New partitions, keys or times are cut from the stored rows, as their source may be long gone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.ingest.reading import fragments_by_source, ingest_step
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.steps.ingest.partitioner import times_of
from oddlot.pipelines.steps.ingest.task import Ingested, IngestTask
from oddlot.warehouse.columns import TIME
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources import SourceFile, list_source
from oddlot.warehouse.storage import records
from oddlot.warehouse.storage.ledger import Changes, moment
from oddlot.warehouse.storage.records import Forgotten, SourceFragment

PARTITIONED = (
    records.Partition,
    records.ValueRanges,
    records.StoredProfile,
    records.Validation,
    records.Check,
    records.Result,
    records.StoredMeasurements,
    records.Assessment,
    records.StoredFinding,
    records.FindingRow,
    records.Announced,
)


def recut_if_layout_changed(session: Session) -> bool:
    """Returns whether there were rows to cut."""
    view, state = session.view, session.view.state
    changes = Changes().put(*state.changed_facts(layout=view.monitor.layout_digest))
    if not changes.kinds:
        return False
    tasks = [
        IngestTask(
            name, "", _as_source_files(view, [own[o].file for o in sorted(own)]), state.sources[name], changes="append"
        )
        for name, own in fragments_by_source(view).items()
    ]
    for task, outcome in zip(tasks, _cut(session, tasks), strict=True):
        changes.put(
            replace(state.sources[task.name], covers=outcome.source.covers, kept_until=None), *outcome.fragments
        )
    forgotten = list(state.forgotten.values())
    tasks = [IngestTask(each.source, "", _as_source_files(view, [each.file])) for each in forgotten]
    for record, outcome in zip(forgotten, _cut(session, tasks), strict=True):
        changes.put(*(Forgotten.of(fragment, record.forgotten_at) for fragment in outcome.fragments))
    for each in state.replaced.values():
        time = times_of(next(view.store.batches(each.file, [TIME])))[0]
        changes.put(replace(each, ordinal=view.monitor.calendar.ordinal(moment(int(time)))))
    changes.remove(SourceFragment, state.fragments).remove(Forgotten, state.forgotten)
    changes.remove(records.Incident, state.incidents)
    for kind in (*PARTITIONED, records.Status, records.Reported):
        changes.remove(kind, {*state.partitions, *state.statuses})
    session.commit(changes)
    return bool(state.fragments)


def _cut(session: Session, tasks: Sequence[IngestTask]) -> Iterator[Ingested]:
    for task, outcome in zip(tasks, session.map("recut", ingest_step(session.view), tasks), strict=True):
        if isinstance(outcome, OddlotError) or outcome.source.rejected:
            cause = outcome if isinstance(outcome, OddlotError) else f"{outcome.source.rejected:,} rows would be lost"
            raise OddlotError(
                f"The stored rows of {task.name} do not fit the new `time`, `key` or `label`: {cause}. "
                "Nothing was changed; restore the setting, or give the monitor a new name."
            )
        yield outcome


def _as_source_files(view: MonitorView, files: Sequence[str | None]) -> tuple[SourceFile, ...]:
    find = partial(list_source, base=view.project.base, options=view.monitor.read_options)
    return tuple(find(view.store.url(file), s3_endpoint=view.project.config.s3_endpoint)[0] for file in files if file)
