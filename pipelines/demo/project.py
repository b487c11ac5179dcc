"""Writes the demo project, and compares what was found with what was planted."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import pyarrow.parquet as pq

from oddlot.pipelines.config.project import Project
from oddlot.pipelines.demo.payments import DAYS, INCIDENTS, first_day, payments_of
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.queries.rows import flagged_reasons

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
class Finding:
    planted: str
    day: str
    rows: int
    flagged: int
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


def findings(project: Project, today: date) -> list[Finding]:
    with project.connect() as connection:
        unexplained = flagged_reasons(connection, "payments")
    found = []
    for incident in INCIDENTS:
        keys = payments_of(incident.day, today)["payment_id"][incident.rows].to_pylist()
        reasons = [unexplained.pop(str(key)) for key in keys if str(key) in unexplained]
        day = str(first_day(today) + timedelta(days=incident.day))
        found.append(Finding(incident.name, day, len(keys), len(reasons), reasons[0] if reasons else "missed"))
    others = "confirmed and unconfirmed fraud, and chance"
    return [*found, Finding("(rows flagged elsewhere)", "", 0, len(unexplained), others)]
