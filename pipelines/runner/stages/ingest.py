"""Bring the stored rows in line with the source."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from functools import partial

from oddlot.pipelines.config.loading import suggest
from oddlot.pipelines.planning.inputs import unassembled
from oddlot.pipelines.runner.session import Build
from oddlot.pipelines.steps.ingest.assemble import assemble
from oddlot.pipelines.steps.ingest.fragments import Ingested, IngestTask, column_names, ingest
from oddlot.pipelines.steps.ingest.partitioner import Partitioner
from oddlot.warehouse.columns import kinds_in
from oddlot.warehouse.digest import digest
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources import Database, FileNotReady, SourceFile, list_source
from oddlot.warehouse.storage import records
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Replaced, Source, SourceFragment, StoredProfile

FILES_PER_COMMIT = 500
PARTITIONED = (records.Partition, StoredProfile, records.Validation, records.Check, records.Result, records.Episode)


def ingest_source(build: Build, scope: range | None = None, *, force: bool = False) -> None:
    """Read what changed. A file must be read to learn its partitions, so `scope` narrows only databases and `force`."""
    build.store.create()
    _recut_if_layout_changed(build)
    files = list_files(build, scope)
    if not files and not build.state.sources:
        raise OddlotError(f"No files match the source {build.monitor.source!r} (looked from {build.project.base}).")
    _read(build, [file for file in files if is_unread(build, file) or (force and _touches(build, file, scope))])
    listed, changes = {file.name for file in files}, Changes()
    for source in build.state.sources.values():
        if source.present != (source.name in listed):
            changes.put(replace(source, present=not source.present))
    if isinstance(build.monitor.origin, Database) and scope is None and not build.errors:
        changes.put(*build.state.changed_facts(read_whole=_database_identity(build)))
    build.state.commit(changes)
    assemble_partitions(build)
    _refuse_unknown_columns(build)


def list_files(build: Build, scope: range | None = None) -> list[SourceFile]:
    monitor, project = build.monitor, build.project
    since, until = _database_range(build, scope) if isinstance(monitor.origin, Database) else (None, None)
    files = list_source(
        monitor.origin,
        project.base,
        monitor.read_options,
        since=since,
        until=until,
        s3_endpoint=project.config.s3_endpoint,
        skip=project.home,
    )
    return [file for file in files if file.name != project.config_path.name]


def is_unread(build: Build, file: SourceFile) -> bool:
    known = build.state.sources.get(file.name)
    return known is None or known.stamp != _stamp(build, file)


def assemble_partitions(build: Build) -> None:
    tasks, changes = unassembled(build.monitor, build.state), Changes()
    for partition, profile in build.run("profile", partial(assemble, build.store), tasks):
        changes.put(partition, StoredProfile(partition.ordinal, profile.dump()))
        if (old := build.state.partitions.get(partition.ordinal)) is None or old.fingerprint != partition.fingerprint:
            build.tally.changed.add(partition.ordinal)
        build.profiles[partition.ordinal] = profile
        build.tally.rejected += partition.rejected
    build.commit_inputs(changes)


def _refuse_unknown_columns(build: Build) -> None:
    """A name that no file has ever had is a mistake in the config, not a fault of one partition."""
    seen = sorted(set(_stored_columns(build)))
    for setting, names in build.monitor.named_columns.items() if seen else ():
        for name in names:
            if name not in seen:
                raise OddlotError(f"`{setting}` names {name!r}, and no file has that column.{suggest(name, seen)}")


def _stored_columns(build: Build) -> list[str]:
    layouts = dict.fromkeys(fragment.columns for fragment in build.state.fragments.values())
    return [name for described in layouts for name in kinds_in(described)]


def _stamp(build: Build, file: SourceFile) -> str:
    return f"{build.monitor.reading_digest} {file.stamp}"


def _touches(build: Build, file: SourceFile, scope: range | None) -> bool:
    return scope is None or any(ordinal in scope for ordinal in build.state.sources[file.name].covers)


def _database_identity(build: Build) -> str:
    return digest(build.monitor.reading_digest, build.monitor.start, repr(build.monitor.origin))


def _database_range(build: Build, scope: range | None) -> tuple[datetime | None, datetime | None]:
    """Whole partitions: a backfill's and their history, else all of them once, and then the look-back."""
    monitor, calendar = build.monitor, build.monitor.calendar
    if history := build.plan.with_history(scope):
        return calendar.start(history.start), calendar.start(history.stop)
    if build.state.fact("read_whole") == _database_identity(build) and (held := build.plan.within(None)):
        return calendar.start(calendar.ordinal(calendar.start(held[-1]) - monitor.lookback)), None
    return (calendar.start(calendar.between(monitor.start, monitor.start)[0]) if monitor.start else None), None


def _fragments_by_source(build: Build) -> dict[str, dict[int, SourceFragment]]:
    fragments: dict[str, dict[int, SourceFragment]] = defaultdict(dict)
    for fragment in build.state.fragments.values():
        fragments[fragment.source][fragment.ordinal] = fragment
    return fragments


def _step(build: Build) -> partial[Ingested | OddlotError]:
    return partial(ingest, build.store, _partitioner(build))


def _partitioner(build: Build) -> Partitioner:
    return Partitioner(build.monitor.calendar, build.monitor.read_options)


def _spellings(build: Build, files: list[SourceFile]) -> tuple[str, ...]:
    """The config's spelling of each column, else the stored rows', else the first file's."""
    names = _stored_columns(build)
    if not names and len(files) > 1:
        (names,) = build.workers.map(partial(column_names, _partitioner(build)), files[:1])
    return tuple({name.casefold(): name for name in [*names, *build.monitor.read_options.named]}.values())


def _read(build: Build, files: list[SourceFile]) -> None:
    fragments, known, changes = _fragments_by_source(build), build.state.sources, Changes()
    spellings = _spellings(build, files)
    tasks = [IngestTask(f.name, _stamp(build, f), (f,), known.get(f.name), fragments[f.name], spellings) for f in files]
    for number, (task, outcome) in enumerate(zip(tasks, build.run("ingest", _step(build), tasks), strict=True), 1):
        if isinstance(outcome, Ingested):
            _accept(build, task, outcome, changes)
        elif isinstance(outcome, FileNotReady):
            build.tally.remarks.append(str(outcome))
        else:
            failed = replace(task.previous or Source(task.name, "", True), stamp="", error=str(outcome))
            changes.put(*[failed] * (failed != task.previous))
        if number % FILES_PER_COMMIT == 0 or number == len(tasks):
            build.state.commit(changes)
            changes = Changes()


def _accept(build: Build, task: IngestTask, ingested: Ingested, changes: Changes) -> None:
    source, fragments = ingested.source, ingested.fragments
    build.tally.files += 1
    build.tally.rows += source.rows
    build.tally.rejected += source.rejected
    held_one = task.previous.covers if task.previous and len(task.previous.covers) == 1 else []
    if not (source.rows or source.rejected or isinstance(build.monitor.origin, Database)):
        fragments = [
            replace(task.previous_fragments[ordinal], file=None, rows=0, fingerprint="") for ordinal in held_one
        ]
    changes.put(source)
    for fragment in fragments:
        old = task.previous_fragments.get(fragment.ordinal)
        if old != fragment:
            changes.put(fragment)
        if old and old.file and old.fingerprint != fragment.fingerprint:
            changes.put(Replaced(old.file, old.source, old.columns, build.now))


def _recut_if_layout_changed(build: Build) -> None:
    """New partitions, keys or times are cut from the stored rows, as their source may be long gone."""
    state = build.state
    changes = Changes().put(*state.changed_facts(layout=build.monitor.layout_digest))
    if not changes.kinds:
        return
    stored = _fragments_by_source(build)
    tasks = [IngestTask(name, "", _as_source_files(build, fragments)) for name, fragments in stored.items()]
    for task, outcome in zip(tasks, build.run("recut", _step(build), tasks), strict=True):
        if isinstance(outcome, OddlotError) or outcome.source.rejected:
            cause = outcome if isinstance(outcome, OddlotError) else f"{outcome.source.rejected:,} rows would be lost"
            raise OddlotError(
                f"The stored rows of {task.name} do not fit the new `time`, `key` or `label`: {cause}. "
                "Nothing was changed; restore the setting, or give the monitor a new name."
            )
        changes.put(
            replace(state.sources[task.name], covers=outcome.source.covers, first_time=None), *outcome.fragments
        )
    changes.remove(SourceFragment, state.fragments)
    for kind in (*PARTITIONED, records.Status, records.Reported):
        changes.remove(kind, {*state.partitions, *state.statuses})
    build.commit_inputs(changes)


def _as_source_files(build: Build, fragments: dict[int, SourceFragment]) -> tuple[SourceFile, ...]:
    urls = [build.store.url(fragment.file) for _, fragment in sorted(fragments.items()) if fragment.file]
    find = partial(list_source, base=build.project.base, options=build.monitor.read_options)
    return tuple(find(url, s3_endpoint=build.project.config.s3_endpoint)[0] for url in urls)
