"""What is known of one incident: its findings, and a sample of its rows."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from oddlot.pipelines.planning.view import MonitorView
from oddlot.warehouse import columns as col
from oddlot.warehouse.storage.records import Incident, StoredFinding


@dataclass(frozen=True)
class IncidentDetail:
    """`sample` has the user's columns, and no rows where the trouble is that rows are absent."""

    incident: Incident
    findings: list[StoredFinding]
    sample_keys: list[str]
    sample: pa.Table


def incident_detail(view: MonitorView, incident: Incident) -> IncidentDetail:
    stored = view.project.ledger.fetch(view.monitor.name, StoredFinding, incident.ordinals)
    findings = [finding for finding in stored if finding.incident_id == incident.incident_id]
    findings.sort(key=lambda finding: (finding.ordinal, finding.number))
    sampled = next((each for each in findings if each.sample_keys and each.ordinal in view.plan.filled), None)
    if sampled is None:
        return IncidentDetail(incident, findings, [], pa.table({}))
    is_sampled = pc.field(col.KEY).cast(pa.string()).isin(sampled.sample_keys)
    tables = view.store.batches(view.plan.filled[sampled.ordinal].file or "")
    rows = pa.concat_tables(table.filter(is_sampled) for table in tables)
    keys = rows[col.KEY].cast(pa.string()).to_pylist()
    return IncidentDetail(incident, findings, keys, rows.select(col.user_columns(rows.column_names)))
