"""An explanation as headed lines of text."""

from oddlot.detectors.explanations.explanation import show_number
from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.inspection.explain import EVIDENCE, VERDICTS, RowVerdict, incident_arguments, row_arguments
from oddlot.pipelines.inspection.incident import IncidentDetail
from oddlot.warehouse.storage.records import ACTIVE, Incident

Lines = list[tuple[str, str]]
SHOWN_FINDINGS = 5


def heading(explanation: RowVerdict, monitor: Monitor) -> Lines:
    place, model, incident, zone = explanation.place, explanation.model, explanation.incident, monitor.calendar.zone
    verdict = VERDICTS[explanation.is_anomaly]
    if model and explanation.score is not None:
        width = abs(explanation.score - model.threshold)
        verdict += f": score {show_number(explanation.score, width)}, threshold {show_number(model.threshold, width)}"
    lines = [
        (
            "Row",
            f"{place.row_key} in {place.partition_key}, at {place.event_time.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}",
        ),
        ("Verdict", verdict),
        ("Why", explanation.reason),
    ]
    if incident:
        lines.append(("Incident", f"{incident.incident_id}: {_extent(incident, monitor)}"))
    if explanation.explained.label is not None:
        lines.append(("Label", VERDICTS[explanation.explained.label]))
    if model:
        fitted, tuned = f"{model.train_start} to {model.train_end}", f"{model.validate_start} to {model.validate_end}"
        lines.append(("Model", f"{model.model_id} ({model.detector}), fitted on {fitted}, tuned on {tuned}"))
    return [*lines, ("Note", explanation.caveat)] if explanation.caveat else lines


def label_commands(explanation: RowVerdict, monitor: Monitor) -> Lines:
    place, incident = explanation.place, explanation.incident
    targets = {"row": row_arguments(monitor.name, place.row_key, place.partition_key)}
    if incident:
        targets["incident"] = incident_arguments(monitor.name, incident.incident_id)
    return [
        (f"{act} the {target}", f"oddlot label {verdict} {arguments}")
        for target, arguments in targets.items()
        for act, verdict in (("Confirm", "anomalous"), ("Dismiss", "normal"))
    ]


def incident_heading(detail: IncidentDetail, monitor: Monitor) -> Lines:
    incident = detail.incident
    lines = [
        ("Incident", f"{incident.incident_id}: {incident.kind}, {incident.severity} severity, {incident.status}"),
        ("Cause", incident.reason),
        ("Extent", _extent(incident, monitor)),
        ("Columns", ", ".join(incident.column_names)),
        ("Segment", incident.segment or ""),
    ]
    if len(detail.findings) > 1:
        lines += [(finding.partition_key, finding.reason) for finding in detail.findings[-SHOWN_FINDINGS:]]
    return [(name, text) for name, text in lines if text]


def _extent(incident: Incident, monitor: Monitor) -> str:
    ends = (end.astimezone(monitor.calendar.zone) for end in (incident.started_at, incident.ended_at))
    span = " to ".join(dict.fromkeys(f"{end:%Y-%m-%d %H:%M}" for end in ends))
    if incident.evidence:
        return f"{incident.row_count:,} flagged, {span}; {EVIDENCE[incident.evidence]}"
    return f"{incident.row_count:,} rows, {span}" if incident.row_count else span


def incident_commands(incident: Incident) -> Lines:
    actions = {"Acknowledge": "ack", "Dismiss": "dismiss"} if incident.status in ACTIVE else {"Reopen": "reopen"}
    return [(name, f"oddlot incidents {action} {incident.incident_id}") for name, action in actions.items()]
