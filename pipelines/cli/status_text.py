"""`oddlot status` for a person: what needs attention in each monitor, worst first, and then the partitions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from oddlot.pipelines.alerts.news import RECENT_PARTITIONS
from oddlot.pipelines.cli.monitors import Rows
from oddlot.pipelines.cli.output import print_fitted, print_text
from oddlot.pipelines.inspection.attention import active_incidents, hold_ups
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.summary import conditions
from oddlot.warehouse.storage.records import ACKNOWLEDGED, SEVERITIES, Incident

# About a screen for one monitor; several share it.
SHOWN_ALONE, SHOWN_AMONG_OTHERS = 10, 3


@dataclass(frozen=True)
class Attention:
    incidents: Sequence[Incident]
    hold_ups: Sequence[str]
    conditions: Sequence[str]
    first_recent: int

    @classmethod
    def of(cls, view: MonitorView) -> Self:
        first_recent = view.plan.span.stop - RECENT_PARTITIONS
        return cls(active_incidents(view), list(hold_ups(view)), list(conditions(view)), first_recent)

    def leading(self, count: int) -> list[Incident]:
        """The worst, except that old incidents never crowd out recent ones."""
        chosen = sorted(self.incidents, key=lambda incident: incident.ordinals[-1] < self.first_recent)[:count]
        return [incident for incident in self.incidents if incident in chosen]

    @property
    def urgency(self) -> list[int]:
        counts = Counter(incident.severity for incident in self.incidents)
        return [*(counts[severity] for severity in reversed(SEVERITIES)), len(self.hold_ups), len(self.conditions)]


def print_status(by_monitor: Mapping[str, Attention], failures: Mapping[str, Sequence[str]], partitions: Rows) -> None:
    for name in failures:
        if name not in by_monitor:
            print_text(f"{name}: could not be checked; the error is above.\n")
    shown = SHOWN_ALONE if len(by_monitor) == 1 else SHOWN_AMONG_OTHERS
    for name, attention in sorted(by_monitor.items(), key=lambda item: item[1].urgency, reverse=True):
        if any(attention.urgency):
            _print_attention(name, attention, shown)
    if quiet := [name for name, attention in by_monitor.items() if not any(attention.urgency)]:
        print_text(f"Nothing needs attention in {', '.join(quiet)}.\n")
    if partitions:
        table = pa.Table.from_pylist(partitions)
        print_fitted(table.drop_columns("monitor") if len({*by_monitor, *failures}) == 1 else table)


def _print_attention(name: str, attention: Attention, shown: int) -> None:
    incidents = attention.incidents
    counts = ", ".join(f"{count:,} {level}" for level, count in Counter(each.severity for each in incidents).items())
    total = "1 active incident" if len(incidents) == 1 else f"{len(incidents):,} active incidents"
    print_text(f"{name}: {total} ({counts})" if incidents else f"{name}: no active incident")
    for sentence in (*attention.hold_ups, *attention.conditions):
        print_text(sentence, bullet="- ")
    if leading := attention.leading(shown):
        print()
        print_fitted(pa.Table.from_pylist([_line(incident) for incident in leading]))
        more = f"{len(incidents) - shown:,} more: oddlot incidents -m {name}\n" if len(incidents) > shown else ""
        print_text(f"{more}For an incident's details and rows: oddlot explain {leading[0].incident_id} -m {name}")
    print()


def _line(incident: Incident) -> dict[str, str]:
    return {
        "incident": incident.incident_id,
        "severity": incident.severity,
        "kind": incident.kind,
        "when": " to\n".join(dict.fromkeys([incident.first_partition, incident.last_partition])),
        "cause": f"(acknowledged) {incident.reason}" if incident.status == ACKNOWLEDGED else incident.reason,
    }
