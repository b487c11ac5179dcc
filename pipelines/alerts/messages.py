"""What a message holds, and how it reads."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

from oddlot.warehouse.storage.records import SEVERITIES

TEST_TEXT = "This is a test from `oddlot alerts --test`. Nothing is wrong."
# With these, one incident fits the 1,024 characters of PagerDuty's summary.
LONGEST_CAUSE, LONGEST_SEGMENT = 500, 100
LINE_BREAKS_AND_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


@dataclass(frozen=True)
class Alert:
    """That an incident is open, or is resolved. `fields` are those of the webhook's event."""

    monitor: str
    notice_id: str
    fields: Mapping[str, Any]
    is_resolved: bool
    report_url: str | None
    zone: tzinfo

    @property
    def severity(self) -> str:
        # What the first release announced has no severity or kind.
        return str(self.fields.get("severity", "low"))

    @property
    def grade(self) -> str:
        return f"{'resolved' if self.is_resolved else self.severity}, {self.fields.get('kind', 'rows')}"

    @property
    def cause(self) -> str:
        return _one_line(self.fields["reason"], LONGEST_CAUSE)

    @property
    def size(self) -> str:
        count, segment = self.fields["row_count"], self.fields["segment"]
        ends = (datetime.fromisoformat(self.fields[end]).astimezone(self.zone) for end in ("started_at", "ended_at"))
        parts = [" to ".join(dict.fromkeys(f"{end:%Y-%m-%d %H:%M}" for end in ends)) + f" {self.zone}"]
        if segment:
            parts.insert(0, f"in {_one_line(segment, LONGEST_SEGMENT)}")
        if count:
            parts.insert(0, "1 row" if count == 1 else f"{count:,} rows")
        return ", ".join(parts)

    @property
    def command(self) -> str:
        return f"oddlot explain {self.fields['incident_id']} --monitor {self.monitor}"

    @property
    def link(self) -> str | None:
        return self.report_url and f"{self.report_url}#incident={self.fields['incident_id']}"


@dataclass(frozen=True)
class Message:
    """One delivery. With no alerts it is a test."""

    monitor: str
    alerts: Sequence[Alert] = ()
    # The webhook's events for the failed validations behind the alerts.
    validations: Sequence[Mapping[str, Any]] = ()

    @property
    def title(self) -> str:
        """It holds no text from the table, as services put titles in headers and do not escape them."""
        if not self.alerts:
            return f"oddlot: a test for {self.monitor}"
        counts = Counter("resolved" if alert.is_resolved else "new" for alert in self.worst_first)
        return f"oddlot: {', '.join(f'{count} {state}' for state, count in counts.items())} in {self.monitor}"

    @property
    def worst_first(self) -> list[Alert]:
        return sorted(self.alerts, key=lambda alert: (alert.is_resolved, -SEVERITIES.index(alert.severity)))

    def rest_after(self, shown: int) -> list[str]:
        """A line for the alerts that do not fit, if there are any."""
        more = len(self.alerts) - shown
        return [f"and {more} more: oddlot incidents --monitor {self.monitor}"] if more > 0 else []


def _one_line(text: str, longest: int) -> str:
    """So that a value cannot pass for a line of the message."""
    line = LINE_BREAKS_AND_CONTROLS.sub(" ", text)
    return line if len(line) <= longest else line[: longest - 1] + "…"
