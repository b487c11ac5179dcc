// The dialog that shows one anomaly or incident.

// Strings become text nodes, never markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function button(className, text, onClick) {
  const made = element("button", className, text);
  made.type = "button";
  made.addEventListener("click", onClick);
  return made;
}

// Times arrive already on the monitor's clock.
const clock = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ");

// The usual range is the middle third of the strip, and distance beyond it is compressed.
function rangeStrip(position) {
  if (position === null) return null;
  const beyond = Math.max(-position, position - 1, 0);
  const inside = Math.min(Math.max(position, 0), 1);
  const place = (1 + inside + (Math.sign(position) * beyond) / (beyond + 1)) / 3;
  const strip = element("span", "strip", element("i", beyond ? "outside" : "inside"));
  strip.style.setProperty("--place", place);
  return strip;
}

function featureRow([feature, value, usual, share, position]) {
  const bar = element("span", "bar");
  bar.style.setProperty("--share", share);
  return element(
    "tr", "",
    element("td", "name", feature),
    element("td", "value", value),
    element("td", "usual", usual),
    element("td", "range", rangeStrip(position)),
    element("td", "share", element("div", "", bar, `${Math.round(100 * share)}%`)),
  );
}

function featureTable(features) {
  const titles = { name: "Feature", value: "Value", usual: "Usually", range: "Against its range", share: "Share of score" };
  const head = element("tr", "", ...Object.entries(titles).map(([name, title]) => element("th", name, title)));
  return element("table", "parts", element("thead", "", head), element("tbody", "", ...features.map(featureRow)));
}

function seriesChart(series, time) {
  const x = series.times.map((offset) => series.origin + offset);
  const [first, last] = series.span.map((offset) => series.origin + offset);
  const own = x.indexOf(time);
  const isAlone = own >= 0 && own === x.lastIndexOf(time);
  const layers = [
    series.usual && { style: "usual_range", data: { y0: [series.usual[0]], y1: [series.usual[1]] }, legend: "usual range" },
    last > first && { style: "odd_stretch", data: { x0: [first], x1: [last] }, legend: "odd stretch" },
    { style: "trace", data: { x, y: series.values } },
    { style: "rows", data: { x, y: series.values }, legend: "rows" },
    isAlone
      ? { style: "own_row", data: { x: [time], y: [series.values[own]] }, legend: "this row" }
      : { style: "chosen", data: { x0: [time], x1: [time] }, legend: "this row’s time" },
  ];
  return { x: { kind: "datetime" }, y: { kind: "linear" }, layers: layers.filter(Boolean) };
}

function showSurroundings(body, around, time) {
  body.append(element("h4", "", `${around.feature} around this time`));
  if (!around.times) {
    body.append(element("ol", "events", ...around.values.map((value, at) => element("li", at === around.own ? "own" : "", value))));
    return;
  }
  const spec = seriesChart(around, time);
  const chart = element("div", "chart");
  const keys = spec.layers.filter((layer) => layer.legend);
  body.append(chart, element("ul", "legend", ...keys.map((key) => element("li", "", element("i", `swatch ${key.style}`), key.legend))));
  drawChart(chart, spec);
}

function command(title, text) {
  const code = element("code", "", text);
  const copy = button("", "Copy", () => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(text).then(() => (copy.textContent = "Copied"), () => (copy.textContent = "Selected"));
  });
  return element("div", "command", element("span", "note", title), code, copy);
}

function facts(entries) {
  const given = Object.entries(entries).filter(([, value]) => value);
  return element("dl", "facts", ...given.map(([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value))));
}

const detailOf = (anomaly) => JSON.parse(anomaly?.detail ?? "null");

function showAnomalyDetail(title, opening, anomaly, around, labelArguments) {
  const dialog = document.getElementById("detail");
  const body = dialog.querySelector(".body");
  const features = detailOf(anomaly)?.features;
  body.querySelectorAll(".chart").forEach(eraseChart);
  dialog.querySelector("h3").textContent = title;
  body.replaceChildren(...opening);
  if (!dialog.open) dialog.showModal();
  if (features?.length) body.append(featureTable(features));
  if (!anomaly) return;
  if (!features) body.append(element("p", "note", "This page has no room for the details; oddlot explain gives them."));
  if (around) showSurroundings(body, around, anomaly.time);
  body.append(
    element("h4", "", "Teach the monitor"),
    command("Confirm", `oddlot label anomalous ${labelArguments}`),
    command("Dismiss", `oddlot label normal ${labelArguments}`),
  );
}

function openAnomaly(listing, anomaly) {
  const incident = listing.incidents.find((each) => each.id === anomaly.incident);
  const own = detailOf(anomaly);
  const opening = [
    element("p", "reason", anomaly.reason),
    facts({
      Time: clock(anomaly.time),
      Score: anomaly.score,
      Threshold: anomaly.threshold,
      Label: { true: "anomalous", false: "normal" }[own?.label],
      Model: anomaly.model,
      Incident: incident ? button("link", incident.id, () => openIncident(listing, incident)) : anomaly.incident,
    }),
  ];
  const around = own?.around ?? detailOf(listing.anomalies[incident?.peak])?.around;
  showAnomalyDetail(`Row ${anomaly.key}`, opening, anomaly, around, anomaly.arguments);
}

function openIncident(listing, incident) {
  const peak = listing.anomalies[incident.peak];
  const opening = [
    element("p", "reason", incident.reason),
    facts({
      Kind: incident.kind,
      Severity: incident.severity,
      Started: incident.started,
      Extent: incident.extent,
      Columns: incident.columns,
      Segment: incident.segment,
      "Strangest row": peak && button("link", peak.key, () => openAnomaly(listing, peak)),
      "Peak score": peak && `${peak.score} (threshold ${peak.threshold})`,
    }),
  ];
  if (incident.evidence) opening.push(element("p", "note", `It is an incident because ${incident.evidence}.`));
  if (peak) opening.push(element("p", "note", "The details below are of its strangest row."));
  showAnomalyDetail(`Incident ${incident.id}`, opening, peak, detailOf(peak)?.around, incident.arguments);
}
