"""What the stages of one monitor's build share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeVar

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.config.project import Project
from oddlot.pipelines.planning.plan import Plan
from oddlot.pipelines.runner.workers import Progress, Workers
from oddlot.pipelines.steps.validate.profile import Profile
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import StoredProfile
from oddlot.warehouse.storage.state import State

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class Tally:
    """What a build did, for the person who started it."""

    files: int = 0
    rows: int = 0
    rejected: int = 0
    changed: set[int] = field(default_factory=set)
    validated: list[int] = field(default_factory=list)
    fitted: int = 0
    tuned: int = 0
    scored: list[int] = field(default_factory=list)
    verdict_changes: int = 0
    remarks: list[str] = field(default_factory=list)


class Build:
    def __init__(
        self, project: Project, monitor: Monitor, workers: Workers, progress: Progress, label_delay: int = 0
    ) -> None:
        self.project, self.monitor, self.workers, self.progress = project, monitor, workers, progress
        self.state, self.store = State(project.ledger, monitor.name), project.store(monitor.name)
        self.now, self.tally = datetime.now(UTC), Tally()
        self.profiles: dict[int, Profile] = {}
        # Why a fit or a model could not be made, by its id.
        self.failures: dict[str, str] = {}
        self._label_delay = label_delay
        self._plan: Plan | None = None

    @property
    def plan(self) -> Plan:
        self._plan = self._plan or Plan(self.monitor, self.state, self.now, self._label_delay)
        return self._plan

    @property
    def errors(self) -> list[str]:
        """Why each source file that cannot be read cannot."""
        return [source.error for source in self.state.sources.values() if source.error and source.present]

    def commit_inputs(self, changes: Changes) -> None:
        """For changes that the plan rests on: rows and labels."""
        if changes.kinds:
            self.state.commit(changes)
            self._plan = None

    def run(self, name: str, step: Callable[[T], R], tasks: Sequence[T]) -> Iterator[R]:
        for done, result in enumerate(self.workers.map(step, tasks), 1):
            self.progress(name, done, len(tasks))
            yield result

    def load_profiles(self, ordinals: Iterable[int]) -> dict[int, Profile]:
        if absent := set(ordinals) - self.profiles.keys():
            stored = self.project.ledger.fetch(self.monitor.name, StoredProfile, absent)
            self.profiles.update((each.ordinal, Profile.load(each.profile)) for each in stored)
        return self.profiles
