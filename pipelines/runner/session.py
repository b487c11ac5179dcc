"""The right to change one monitor: its lock, its workers, and the way to commit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.config.project import Project
from oddlot.pipelines.planning.view import MonitorView, view_monitor
from oddlot.pipelines.runner.workers import Progress, Workers, no_progress
from oddlot.warehouse.storage.ledger import Changes

T = TypeVar("T")
R = TypeVar("R")


class Session:
    def __init__(self, view: MonitorView, workers: Workers, progress: Progress) -> None:
        self._view, self.workers, self.progress = view, workers, progress

    @property
    def view(self) -> MonitorView:
        """The monitor as of the last commit."""
        return self._view

    def commit(self, changes: Changes) -> None:
        if changes.kinds:
            self._view.project.ledger.commit(self._view.monitor.name, changes)
            self._view = self._view.after(changes)

    def map(self, name: str, step: Callable[[T], R], tasks: Sequence[T]) -> Iterator[R]:
        """Run a step on the workers, showing its progress under `name`."""
        for done, result in enumerate(self.workers.map(step, tasks), 1):
            self.progress(name, done, len(tasks))
            yield result


@contextmanager
def open_session(
    project: Project, monitor: Monitor, progress: Progress = no_progress, label_delay: int = 0
) -> Iterator[Session]:
    """Sessions of one monitor take turns, and each starts from the newest settings: an older one can never win."""
    scheduler = None if project.scratch else project.config.scheduler
    with project.lock(monitor.name), Workers(project.config.threads, scheduler) as workers:
        newest = project.newest()
        view = view_monitor(newest, monitor.name, label_delay)
        yield Session(replace(view, monitor=monitor) if newest is project else view, workers, progress)
