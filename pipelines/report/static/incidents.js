// The table of incidents.

const SEVERITIES = ["low", "medium", "high"];
const STATUSES = ["open", "acknowledged", "resolved", "dismissed", "muted"];
const isActive = (incident) => STATUSES.indexOf(incident.status) < 2;
const INCIDENT_KEYS = {
  severity: (incident) => SEVERITIES.indexOf(incident.severity),
  status: (incident) => STATUSES.indexOf(incident.status),
};

const severityBadge = (incident) => element("span", `badge ${isActive(incident) ? incident.severity : "waiting"}`, incident.severity);

function incidentRow(incident) {
  const target = { monitor: incident.monitor, incident: incident.id };
  const [text, action] = isActive(incident) ? ["Dismiss", "dismiss"] : ["Reopen", "reopen"];
  const row = element(
    "tr", "",
    element("td", "severity", severityBadge(incident)),
    element("td", "ended", incident.started, incident.showsMonitor && element("b", "", incident.monitor)),
    element("td", "kind", incident.kind),
    element("td", "columns", incident.columns.join(", "), incident.segment && element("span", "note", incident.segment)),
    element("td", "rows", incident.rows ? commas(incident.rows) : ""),
    element("td", "why", link(incident.reason, { incident: incident.id })),
    element(
      "td", "status",
      element("span", "", incident.isWaiting ? "pending" : incident.status),
      IS_SERVED && !incident.isWaiting && actionButton(text, { action, ...target }),
    ),
  );
  row.dataset.id = incident.id;
  row.addEventListener("click", ({ target }) => target.closest("button") || go({ incident: incident.id }));
  return row;
}

function offerFilters(card, incidents) {
  const values = {
    severity: SEVERITIES.toReversed(),
    kind: incidents.map((incident) => incident.kind).sort(),
    column: incidents.flatMap((incident) => incident.columns).sort(naturally.compare),
  };
  for (const [name, found] of Object.entries(values)) {
    const distinct = [...new Set([...found, address()[name]].filter(Boolean))];
    offer(card.querySelector(`[data-address=${name}]`), [["", "any"], ...distinct.map((value) => [value, value])]);
  }
  showControls(card);
}

function showIncidents({ listed, total }, showsMonitor) {
  const card = document.getElementById("incidents");
  const { status, severity, kind, column } = address();
  const matching = listed
    .filter((each) => (status ? status === "any" || status === each.status : isActive(each)))
    .filter((each) => (!severity || each.severity === severity) && (!kind || each.kind === kind))
    .filter((each) => !column || each.columns.includes(column))
    .sort((a, b) => b.ended - a.ended);
  const rows = sorted(card, "order", matching, "-severity", INCIDENT_KEYS, ["severity", "ended", "rows"]);
  const whenEmpty = status || severity || kind || column ? "No incident matches." : "No incident is open.";
  const shown = paged(card, "page", rows, whenEmpty).map((each) => ({ ...each, showsMonitor, isWaiting: isWaiting(each) }));
  offerFilters(card, listed);
  showRows(card, shown, incidentRow);
  card.querySelector(".cut").hidden = listed.length >= total;
}

// For one whose evidence the file has no room for.
function showBareIncident(body, id, incident) {
  if (!incident) {
    body.append(element("p", "", "This page has no such incident. It may be newer than the page, or among the old ones that it leaves out."));
    return;
  }
  const { status, severity, monitor, kind, started, extent, columns, segment } = incident;
  body.append(
    element("p", `reason ${severity}`, incident.reason),
    facts({ Status: status, Severity: severity, Monitor: monitor, Kind: kind, Started: started, Extent: extent, Columns: columns.join(", "), Segment: segment }),
    element("p", "note", "This file has no room for its metric and rows; oddlot serve has them."),
    command("Explain", `oddlot explain ${id} --monitor ${monitor}`),
    isActive(incident) ? command("Dismiss", `oddlot incidents dismiss ${id}`) : command("Reopen", `oddlot incidents reopen ${id}`),
  );
}
