"""Writes the demo project, and compares what was found with what was planted."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import pyarrow.parquet as pq

from oddlot.pipelines.demo.faults import FAULTS
from oddlot.pipelines.demo.payments import DAYS, first_day, payments_of, sound_payments
from oddlot.pipelines.planning.view import MonitorView
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.queries.rows import flagged_keys

HEADING = "# The oddlot demo. Its data is generated: no real payment is in it."
CONFIG = """{heading}
# It ends on the day before {today}.
monitors:
  payments:
    source: landing/*.parquet
    time: created_at
    key: payment_id
    label: is_fraud
    context: [hour]
"""


@dataclass(frozen=True)
class Outcome:
    """`flagged` counts the planted rows that are anomalies. `kind` and `reason` are the incident's."""

    planted: str
    day: str
    rows: int
    flagged: int
    kind: str
    reason: str


def write_demo(folder: Path, today: date) -> date:
    """Returns the day that the data ends before. An earlier demo is kept as it is, with any labels made in it."""
    config = folder / "oddlot.yaml"
    if config.exists() and (text := config.read_text()).startswith(HEADING):
        return date.fromisoformat(text.splitlines()[1][-11:-1])
    if folder.exists() and any(folder.iterdir()):
        raise OddlotError(f"{folder} is not empty; name a new folder for the demo.")
    (folder / "landing").mkdir(parents=True)
    for day in range(DAYS):
        pq.write_table(
            payments_of(day, today), folder / "landing" / f"{first_day(today) + timedelta(days=day)}.parquet"
        )
    config.write_text(CONFIG.format(heading=HEADING, today=today))
    return today


def outcomes(view: MonitorView, today: date) -> list[Outcome]:
    """A line for each planted fault, and one for all else that was found."""
    with view.project.connect() as connection:
        flagged = flagged_keys(connection, view.monitor.name)
    incidents, found = [incident for incident in view.state.incidents.values() if not incident.is_gone], []
    for fault in FAULTS:
        day, columns = str(first_day(today) + timedelta(days=fault.day)), sound_payments(fault.day, today)
        keys = set(map(str, columns["payment_id"][fault.rows(columns)]))
        kind, reason = "", "missed"
        if own := [incident for incident in incidents if incident.first_partition == day]:
            largest = max(own, key=lambda incident: incident.row_count)
            kind, reason = largest.kind, largest.reason
            incidents.remove(largest)
        found.append(Outcome(fault.name, day, len(keys), len(keys & flagged), kind, reason))
        flagged -= keys
    others = f"fraud and chance; incidents that were not planted: {len(incidents)}"
    return [*found, Outcome("(rows flagged elsewhere)", "", 0, len(flagged), "", others)]
