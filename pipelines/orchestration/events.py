"""Tells Dagster of each partition that a run built, and of its checks.

Left to itself, Dagster records only the partitions that a run names, with one data version and one check result
for them all.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import dagster as dg

from oddlot.pipelines.orchestration.checks import CHECKS, checks_on
from oddlot.pipelines.orchestration.facts import partition_facts
from oddlot.pipelines.orchestration.graph import asset_key, parents
from oddlot.pipelines.orchestration.internals import check_target
from oddlot.pipelines.orchestration.reported import NEVER, mark_of, marked, outcome_version, to_repeat, unreported
from oddlot.pipelines.orchestration.tables import table_facts
from oddlot.pipelines.planning.plan import ModelPlan
from oddlot.pipelines.planning.versions import ASSETS, version
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.session import Session

DATA_VERSION = "dagster/data_version"
RECORDS_PER_QUERY = 500


class Reporter:
    """Makes the events of one step. `failures` is why a fit or a model could not be made, by its id.

    Nothing is logged for the partition `withheld`, so that Dagster shows it as failed when the run fails.
    """

    def __init__(
        self, instance: dg.DagsterInstance, session: Session, failures: Mapping[str, str], withheld: int | None = None
    ) -> None:
        self._instance, self._session, self._failures, self._withheld = instance, session, failures, withheld
        self.view = session.view
        self._marks: dict[str, dict[int, str]] = {}

    def materialisations(
        self, asset: str, scope: range | None, required: Collection[int], output: int | None = None
    ) -> Iterator[Any]:
        """For the required partitions and any others that changed. That of `output` is the step's output."""
        view = self.view
        ordinals = {*required, *unreported(view, asset, view.plan.with_history(scope))}
        if asset == "raw":
            ordinals.update(_unreported_gaps(view, ordinals))
        found = {o: version(view, asset, o) or self._failed_version(asset, o) for o in sorted(ordinals)}
        versions = {ordinal: current for ordinal, current in found.items() if current and ordinal != self._withheld}
        key, newest = asset_key(view.monitor, asset), max(versions, default=None)
        for ordinal, facts in partition_facts(view, self._session.workers, self._failures, asset, list(versions)):
            # The UI describes an asset's whole table by its latest event.
            metadata = facts | table_facts(view, asset) if ordinal == newest else facts
            if ordinal == output:
                yield dg.MaterializeResult(
                    asset_key=key, metadata=metadata, data_version=dg.DataVersion(versions[ordinal])
                )
            else:
                partition, tags = view.monitor.calendar.key(ordinal), {DATA_VERSION: versions[ordinal]}
                yield dg.AssetMaterialization(key, partition=partition, metadata=metadata, tags=tags)
        self._note({asset: versions} | _dependents(view, asset, list(versions)))

    def evaluations(
        self, name: str, scope: range | None, required: Collection[int], *, is_blocking: bool = False
    ) -> Iterator[dg.AssetCheckEvaluation]:
        """For the required partitions, and any others whose outcome or materialisation is new."""
        view, check = self.view, CHECKS[name]
        ordinals = {*required, *unreported(view, name, view.plan.with_history(scope))}
        outcomes = check.evaluate(view, sorted(o for o in ordinals if o != self._withheld))
        key, partitions = asset_key(view.monitor, check.asset), {o: view.monitor.calendar.key(o) for o in outcomes}
        latest = _latest_materialisations(self._instance, key, list(partitions.values()))
        for ordinal, outcome in outcomes.items():
            yield dg.AssetCheckEvaluation(
                asset_key=key,
                check_name=name,
                partition=partitions[ordinal],
                passed=outcome.passed,
                severity=dg.AssetCheckSeverity.ERROR if outcome.is_error else dg.AssetCheckSeverity.WARN,
                metadata=dict(outcome.metadata),
                target_materialization_data=check_target(latest.get(partitions[ordinal])),
                blocking=is_blocking and ordinal in required,
            )
        self._note({name: {ordinal: outcome_version(outcome) for ordinal, outcome in outcomes.items()}})

    def commit(self) -> None:
        """After the events, so that those of a killed run are logged by the next."""
        self._session.commit(marked(self._session.view, self._marks))

    def _note(self, marks: Mapping[str, Mapping[int, str]]) -> None:
        self.view = self.view.after(marked(self.view, marks))
        for name, versions in marks.items():
            self._marks.setdefault(name, {}).update(versions)

    def _failed_version(self, asset: str, ordinal: int) -> str | None:
        """A model that cannot be made is an outcome too; a backfill would otherwise never go on to the scores."""
        model = self.view.plan.model_for(ordinal) if self._failures else None
        if isinstance(model, ModelPlan) and self._failures.keys() & {model.fit_id, model.model_id}:
            return {"model": model.fit_id, "epsilon": model.model_id}.get(asset)
        return None


def _unreported_gaps(view: MonitorView, ordinals: Collection[int]) -> Iterator[int]:
    """Partitions without rows in the windows of these. Dagster calls all that rests on a missing partition stale."""
    reach, first = -parents(view.monitor, "model")["raw"].start, view.plan.span.start
    for previous, ordinal in pairwise([first - 1, *sorted(o for o in ordinals if o in view.plan.span)]):
        for earlier in range(max(previous + 1, ordinal - reach), ordinal):
            if earlier not in view.plan.filled and mark_of(view, "raw", earlier) == NEVER:
                yield earlier


def _dependents(view: MonitorView, asset: str, logged: Sequence[int]) -> dict[str, dict[int, str]]:
    """Dagster takes a check or a partition for stale if it is older than what it rests on, so those are repeated."""
    marks = {name: to_repeat(view, name, logged) for name in checks_on(asset)}
    for child in ASSETS:
        if offsets := parents(view.monitor, child).get(asset):
            touched = (
                ordinal
                for ordinal in view.state.reported
                if bisect_left(logged, ordinal + offsets.start) < bisect_left(logged, ordinal + offsets.stop)
            )
            marks[child] = to_repeat(view, child, touched)
    return marks


def _latest_materialisations(
    instance: dg.DagsterInstance, key: dg.AssetKey, partitions: Sequence[str]
) -> dict[str | None, dg.EventLogRecord]:
    latest: dict[str | None, dg.EventLogRecord] = {}
    for start in range(0, len(partitions), RECORDS_PER_QUERY):
        wanted = set(partitions[start : start + RECORDS_PER_QUERY])
        while wanted:
            query = dg.AssetRecordsFilter(key, asset_partitions=list(wanted))
            newest_first = instance.fetch_materializations(query, limit=len(wanted)).records
            if not newest_first:
                break
            latest.update((record.partition_key, record) for record in reversed(newest_first))
            wanted.difference_update(record.partition_key for record in newest_first)
    return latest
