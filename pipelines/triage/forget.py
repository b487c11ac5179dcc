"""Taking rows out of `raw` at the user's word, putting them back, and letting go of rows that have left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from oddlot.pipelines.config.dates import period_between
from oddlot.pipelines.config.loading import suggest
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.ingest.assembly import assemble_partitions
from oddlot.pipelines.runner.results import IngestResult
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.runner.stages.finish import publish
from oddlot.warehouse.columns import TIME
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.storage.garbage_collection import purge
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Forgotten, Source, SourceFragment


@dataclass(frozen=True)
class Choice:
    """The rows of these files in these partitions. Where one is left out, it does not narrow."""

    files: frozenset[str]
    partitions: range | None

    def holds(self, source: str, ordinal: int) -> bool:
        return (not self.files or source in self.files) and (self.partitions is None or ordinal in self.partitions)


@dataclass(frozen=True)
class Proposal:
    """What would be committed, and for the user to see, the file, partition and count of the rows that it concerns."""

    changes: Changes
    rows: list[tuple[str, int, int]]

    def by_file(self, view: MonitorView) -> list[dict[str, object]]:
        found: dict[str, list[tuple[int, int]]] = {}
        for source, ordinal, rows in sorted(self.rows):
            found.setdefault(source, []).append((ordinal, rows))
        key = view.monitor.calendar.key
        return [
            {"file": source, "from": key(parts[0][0]), "to": key(parts[-1][0]), "rows": sum(n for _, n in parts)}
            for source, parts in found.items()
        ]


def choose(view: MonitorView, files: Sequence[str], dates: tuple[str, str] | None) -> Choice:
    if view.state.fact("layout") != view.monitor.layout_digest:
        raise OddlotError("The stored rows are not cut by the current settings yet; start with `oddlot run`.")
    for name in files:
        if name not in view.state.sources:
            hint = suggest(name, list(view.state.sources))
            raise OddlotError(f"No file {name!r} was read; write it as in {view.monitor.name}.sources.{hint}")
    return Choice(frozenset(files), _whole_partitions(view, *dates) if dates else None)


def _whole_partitions(view: MonitorView, first: str, last: str) -> range:
    """A range that cuts through a partition is refused, as it would take more than was asked for."""
    calendar = view.monitor.calendar
    start, end = period_between(calendar, first, last)
    covered = calendar.covering(start, end)
    ends_well = end == calendar.start(covered.stop) or calendar.period(last)[0] == calendar.start(covered[-1])
    if start != calendar.start(covered.start) or not ends_well:
        keys = f"--from {calendar.key(covered[0])} --to {calendar.key(covered[-1])}"
        raise OddlotError(f"Rows are forgotten by whole partitions. Those that this range touches are {keys}.")
    return covered


def propose_to_forget(view: MonitorView, choice: Choice) -> Proposal:
    chosen = [each for each in view.state.fragments.values() if choice.holds(each.source, each.ordinal)]
    filled = [fragment for fragment in chosen if fragment.file]
    if not filled and not any(fragment.unreadable for fragment in chosen):
        raise OddlotError("No rows are stored from that. Those of a renamed or compacted file belong to its successor.")
    changes = Changes().put(*(Forgotten.of(fragment, view.now) for fragment in filled))
    changes.put(*(replace(each, file=None, rows=0, fingerprint="", unreadable=0) for each in chosen))
    return Proposal(changes, [(each.source, each.ordinal, each.rows) for each in filled])


def propose_to_undo(view: MonitorView, choice: Choice) -> Proposal:
    chosen = [each for each in view.state.forgotten.values() if each.file and choice.holds(each.source, each.ordinal)]
    if not chosen:
        raise OddlotError("There is nothing to bring back: no such rows were forgotten, or they have been purged.")
    changes = Changes().remove(Forgotten, [each.forgotten_id for each in chosen])
    taken = {(each.source, each.ordinal) for each in view.state.fragments.values() if each.file}
    added = set()
    for each in sorted(chosen, key=lambda each: each.forgotten_at, reverse=True):
        name, key = each.source, view.monitor.calendar.key(each.ordinal)
        # Where the source has given other rows since, the old ones come back as if from a file that is gone.
        while (name, each.ordinal) in taken:
            name = f"restored {name}"
        taken.add((name, each.ordinal))
        added.add(name)
        stored = each.file, each.columns, each.rows, each.fingerprint
        changes.put(SourceFragment(f"{each.ordinal} {name}", name, each.ordinal, key, *stored))
    changes.put(*(Source(name, "", present=False) for name in added - view.state.sources.keys()))
    return Proposal(changes, [(each.source, each.ordinal, each.rows) for each in chosen])


def propose_to_purge(view: MonitorView, choice: Choice) -> Proposal:
    """Only rows that have left `raw` already."""
    replaced = [each for each in view.state.replaced.values() if choice.holds(each.source, each.ordinal)]
    forgotten = [each for each in view.state.forgotten.values() if choice.holds(each.source, each.ordinal)]
    changes = purge(replaced, forgotten)
    if not changes.kinds:
        raise OddlotError(f"There are no such rows in {view.monitor.name}.replaced.")
    rows = [(each.source, each.ordinal, each.rows or len(view.store.read(each.file, [TIME]))) for each in replaced]
    return Proposal(changes, rows)


def carry_out(session: Session, proposal: Proposal) -> IngestResult:
    session.commit(proposal.changes)
    result = assemble_partitions(session)
    if not session.view.project.scratch:
        publish(session)
    return result
