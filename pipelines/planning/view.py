"""A monitor as it stands: all that can be asked of it without changing it."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from oddlot.pipelines.config import clock
from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.config.project import Project
from oddlot.pipelines.planning.plan import PLANNED_FROM, Plan
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.state import State
from oddlot.warehouse.storage.store import Store


@dataclass(frozen=True)
class MonitorView:
    """Read-only. In replays, `label_delay` hides the labels of that many recent partitions from each model."""

    project: Project
    monitor: Monitor
    state: State
    now: datetime
    label_delay: int = 0
    # A plan of the same rows and labels, whose work can be reused.
    earlier_plan: Plan | None = field(default=None, repr=False)

    @cached_property
    def plan(self) -> Plan:
        if self.earlier_plan:
            return self.earlier_plan.with_results(self.state)
        return Plan(self.monitor, self.state, self.now, self.label_delay)

    @property
    def store(self) -> Store:
        return self.project.store(self.monitor.name)

    @property
    def errors(self) -> list[str]:
        """A message for each source file that cannot be read."""
        return [source.error for source in self.state.sources.values() if source.error and source.present]

    def after(self, changes: Changes) -> "MonitorView":
        newest_plan = vars(self).get("plan", self.earlier_plan)
        reusable = newest_plan if changes.kinds.isdisjoint(PLANNED_FROM) else None
        return replace(self, state=self.state.after(changes), earlier_plan=reusable)


def view_monitor(project: Project, name: str | None, label_delay: int = 0) -> MonitorView:
    """It takes no lock on the monitor, so a run may go on beside it."""
    monitor = project.monitor(name)
    return MonitorView(project, monitor, State.load(project.ledger, monitor.name), clock.now(), label_delay)
