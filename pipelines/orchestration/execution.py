"""What an asset's step does.

The first of a monitor's steps in a run calls `run_monitor` for all that the run selects, so that the results are
published once. Each step then reports its own asset. Dagster starts a step only on an output of the one before,
and on an output it logs every partition that the run names under one data version. So unless the run names a
single partition, or other steps wait for the monitor, the first step reports all the assets and the rest are skipped.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from oddlot.pipelines.orchestration import internals
from oddlot.pipelines.orchestration.checks import CHECKS, checks_on
from oddlot.pipelines.orchestration.events import Reporter
from oddlot.pipelines.orchestration.graph import asset_key, parents
from oddlot.pipelines.orchestration.reported import marked, to_repeat
from oddlot.pipelines.planning.versions import ASSETS, version
from oddlot.pipelines.runner.results import IngestResult, RunResult
from oddlot.pipelines.runner.run import Stage, run_monitor
from oddlot.pipelines.runner.session import Session
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.storage.ledger import Changes

# A run with this tag redoes whatever is stale, whichever partition it names.
CATCH_UP = "oddlot/catch_up"
FORCE = "oddlot/force"
BACKFILL = "dagster/backfill"
STAGES = dict(zip(ASSETS, Stage, strict=True))

OpenSession = Callable[[], AbstractContextManager[Session]]


@dataclass(frozen=True)
class Command:
    """A run that the command line starts. It has read the source, and reports the results and errors itself."""

    scope: range | None
    ingested: IngestResult
    results: list[RunResult] = field(default_factory=list)


def execute_step(
    context: dg.AssetExecutionContext, asset: str, open_session: OpenSession, command: Command | None
) -> Iterator[Any]:
    try:
        with _remarks_in_run_log(context), open_session() as session, internals.log_held_open(context):
            yield from _Step(context, session, asset, command).events()
    except OddlotError as error:
        raise dg.Failure(str(error), allow_retries=False) from None


class _Step:
    def __init__(
        self, context: dg.AssetExecutionContext, session: Session, asset: str, command: Command | None
    ) -> None:
        self.context, self.session, self.asset, self.command = context, session, asset, command
        self.monitor = monitor = session.view.monitor
        self.contents = internals.run_contents(context, [asset_key(monitor, each) for each in ASSETS])
        self.selected = [each for each in ASSETS if asset_key(monitor, each) in self.contents.assets]
        # The UI's "Execute all" on a check names no partition.
        is_partitioned = context.has_partition_key or context.has_partition_key_range
        self.named = monitor.calendar.covering(*context.partition_time_window) if is_partitioned else range(0)
        self.scope: range | None = self.named or None
        if command:
            self.scope = command.scope
        elif CATCH_UP in context.run.tags:
            self.scope = None

    def events(self) -> Iterator[Any]:
        if self.asset not in self.selected:
            yield from self._check_only()
        elif self._is_built_by_backfill():
            yield from self._check_only(is_built=True)
        elif parents(self.monitor, self.asset).keys().isdisjoint(self.selected):
            yield from self._first_step()
        else:
            yield from self._later_step()
        for spec in self.context.assets_def.check_specs:
            yield dg.Output(None, spec.get_python_identifier())

    def _first_step(self) -> Iterator[Any]:
        assets = self._with_descendants()
        self._mark_named_as_due([*assets, *checks_on(*assets)])
        backfill = self._whole_backfill()
        scopes: Mapping[str, range | None] = backfill or dict.fromkeys(assets, self.scope)
        failures = self._run(list(scopes)[-1], _hull(list(backfill.values())) if backfill else self.scope).failures
        errors = self.session.view.errors
        if errors and not self.command:
            # The other files have been scored. Dagster shows as failed only what a run names and does not log.
            yield from self._report(scopes, failures, withheld=max(self.named, default=None))
            raise OddlotError("\n".join(errors))
        for error in errors:
            self.context.log.error(error)
        if not backfill and self._has_output():
            yield from self._report({self.asset: self.scope}, failures, has_output=True)
        else:
            if len(scopes) > 1:
                self.context.log.info(f"This step reports {', '.join(scopes)}; their other steps are not needed.")
            yield from self._report(scopes, failures)
        if backfill:
            facts = self.session.view.state.changed_facts(built_backfill=self.context.run.tags[BACKFILL])
            self.session.commit(Changes().put(*facts))

    def _later_step(self) -> Iterator[Any]:
        """The work is done, unless a model could not be made or the inputs have changed since the first step."""
        view, failures = self.session.view, dict[str, str]()
        if not all(version(view, self.asset, ordinal) for ordinal in self._required(self.scope)):
            failures.update(run_monitor(self.session, self.scope, last=STAGES[self.selected[-1]]).failures)
        yield from self._report({self.asset: self.scope}, failures, has_output=True)

    def _check_only(self, *, is_built: bool = False) -> Iterator[Any]:
        if not is_built:
            self._mark_named_as_due(list(checks_on(self.asset)))
            self._run(self.asset, self.scope)
        reporter = Reporter(self.context.instance, self.session, {})
        ordinals = self.named or self.session.view.plan.within(None)
        for spec in self.context.assets_def.check_specs:
            yield from reporter.evaluations(spec.name, self.scope, ordinals, is_blocking=self._is_blocking(spec.name))
        reporter.commit()

    def _run(self, last: str, scope: range | None) -> RunResult:
        ingested, force = self.command.ingested if self.command else None, FORCE in self.context.run.tags
        result = run_monitor(self.session, scope, last=STAGES[last], force=force, ingested=ingested)
        if self.command:
            self.command.results.append(result)
        return result

    def _report(
        self,
        scopes: Mapping[str, range | None],
        failures: Mapping[str, str],
        *,
        has_output: bool = False,
        withheld: int | None = None,
    ) -> Iterator[Any]:
        reporter = Reporter(self.context.instance, self.session, failures, withheld)
        for asset, scope in scopes.items():
            required, output = self._required(scope), None
            if has_output and len(self.named) == 1:
                output = self.named[0]
            elif has_output:
                # First, so that each partition's latest event is the one with its own facts and version.
                yield dg.MaterializeResult(asset_key=asset_key(self.monitor, asset))
            yield from reporter.materialisations(asset, scope, required, output)
            for name in checks_on(asset):
                yield from reporter.evaluations(name, scope, required, is_blocking=self._is_blocking(name))
        reporter.commit()

    def _required(self, scope: range | None) -> set[int]:
        """The partitions to report even if Dagster knows them as they are, or they have no rows."""
        if scope is not None:
            span = self.session.view.plan.span
            return {ordinal for ordinal in scope if not self.command or ordinal in span}
        # A catch-up names a partition only because it must, and that one's rows may not have come yet.
        return set(self.named if self.contents.is_waited_for else self.session.view.plan.within(self.named))

    def _has_output(self) -> bool:
        if self.contents.is_waited_for:
            return True
        if len(self.named) != 1 or self.named[0] not in self._required(self.scope):
            return False
        # Dagster would log an output without its partition if its own clock or definitions lag.
        partitions = self.context.assets_def.partitions_def
        return partitions is not None and partitions.has_partition_key(self.monitor.calendar.key(self.named[0]))

    def _with_descendants(self) -> list[str]:
        assets = [self.asset]
        for each in self.selected:
            if not parents(self.monitor, each).keys().isdisjoint(assets):
                assets.append(each)
        return assets

    def _mark_named_as_due(self, names: Sequence[str]) -> None:
        """If this run fails they show as failed, and the next must put that right whichever partition it names."""
        view = self.session.view
        self.session.commit(marked(view, {name: to_repeat(view, name, self.named) for name in names}))

    def _is_blocking(self, name: str) -> bool:
        key = dg.AssetCheckKey(asset_key(self.monitor, CHECKS[name].asset), name)
        return not self.command and key in self.contents.checks and CHECKS[name].is_blocking(self.monitor)

    def _whole_backfill(self) -> dict[str, range]:
        """All that an asset backfill wants of each asset, if this run is its first and may build it all."""
        if BACKFILL not in self.context.run.tags or self.selected != ["raw"] or self.contents.is_waited_for:
            return {}
        # A check blocks only within a run.
        if any(check.is_blocking(self.monitor) for check in CHECKS.values()):
            return {}
        keys = {asset_key(self.monitor, each): each for each in ASSETS}
        windows = internals.backfill_windows(self.context.instance, self.context.run.tags[BACKFILL], list(keys))
        wanted = {keys[key]: self.monitor.calendar.covering(*window) for key, window in windows.items()}
        return wanted if wanted.get("raw") == self.scope else {}

    def _is_built_by_backfill(self) -> bool:
        """True of a run that Dagster started while the backfill's first was still logging its partitions."""
        built = self.session.view.state.fact("built_backfill")
        return built is not None and built == self.context.run.tags.get(BACKFILL) and not self.contents.is_waited_for


def _hull(ranges: Sequence[range]) -> range:
    return range(min(each.start for each in ranges), max(each.stop for each in ranges))


class _RunLogHandler(logging.Handler):
    def __init__(self, run_log: logging.Logger) -> None:
        super().__init__()
        self._run_log = run_log

    def emit(self, record: logging.LogRecord) -> None:
        self._run_log.log(record.levelno, record.getMessage())


@contextmanager
def _remarks_in_run_log(context: dg.AssetExecutionContext) -> Iterator[None]:
    logger, handler = logging.getLogger("oddlot"), _RunLogHandler(context.log)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
