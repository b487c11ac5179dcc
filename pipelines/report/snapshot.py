"""Every monitor as the page sees it, in one snapshot of the warehouse."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from oddlot.pipelines.config.project import Project
from oddlot.pipelines.planning.view import MonitorView, view_monitor
from oddlot.pipelines.report.cache import PartsCache, as_json, write_whole
from oddlot.pipelines.report.context import ReportContext
from oddlot.pipelines.report.page import design_digest
from oddlot.pipelines.report.section import Allowance
from oddlot.pipelines.report.summary import Summary, summarise, worst_first
from oddlot.warehouse.digest import digest
from oddlot.warehouse.engine import Connection
from oddlot.warehouse.queries.report import ReportQueries, published_revisions


@dataclass
class Snapshot:
    """A served one writes nothing, and remembers summaries in `known`, which may outlive it."""

    project: Project
    connection: Connection
    at_hand: MonitorView | None = None
    is_served: bool = False
    known: dict[str, tuple[str, Summary]] = field(default_factory=dict)
    _contexts: dict[str, ReportContext] = field(default_factory=dict)

    @cached_property
    def revisions(self) -> dict[str, int]:
        """Of the monitors that are built."""
        published = published_revisions(self.connection)
        return {name: published[name] for name in self.project.config.monitors if name in published}

    @property
    def unbuilt(self) -> list[str]:
        return [name for name in self.project.config.monitors if name not in self.revisions]

    @cached_property
    def allowance(self) -> Allowance:
        return Allowance.among(len(self.project.config.monitors))

    def context(self, name: str) -> ReportContext:
        if name not in self._contexts:
            monitor = self.project.monitor(name)
            self._contexts[name] = ReportContext(
                monitor,
                ReportQueries(self.connection, name),
                PartsCache(self.cache_path(name, "json"), monitor.fit_digest),
                partial(view_monitor, self.project, name),
                self.at_hand if self.at_hand and self.at_hand.monitor.name == name else None,
                self.is_served,
            )
        return self._contexts[name]

    def cache_path(self, name: str, suffix: str) -> Path:
        return self.project.home / "report-parts" / f"{name}.{suffix}"

    def stamp(self, name: str) -> str:
        """It changes with anything that a monitor's parts are made from."""
        return digest(design_digest(), self.revisions[name], repr(self.project.monitor(name)), vars(self.allowance))

    def summaries(self) -> list[Summary]:
        return sorted(map(self.summary, self.revisions), key=worst_first)

    def summary(self, name: str) -> Summary:
        stamp, path = self.stamp(name), self.cache_path(name, "summary.json")
        if name in self.known and (known := self.known[name])[0] == stamp:
            return known[1]
        summary: Summary | None = None
        with suppress(FileNotFoundError, ValueError):
            summary = json.loads(path.read_bytes()).get(stamp)
        if summary is None:
            summary = summarise(self.context(name), self.allowance.incidents)
            if not self.is_served:
                write_whole(path, as_json({stamp: summary}))
        self.known[name] = stamp, summary
        return summary


@contextmanager
def open_snapshot(project: Project, at_hand: MonitorView | None = None) -> Iterator[Snapshot]:
    with project.connect() as connection:
        yield Snapshot(project, connection, at_hand)
