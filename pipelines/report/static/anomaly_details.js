// The dialog that shows one anomaly.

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
  body.append(chart, legendOf(spec));
  enqueueChart(chart, spec);
}

function facts(entries) {
  const given = Object.entries(entries).filter(([, value]) => value);
  return element("dl", "facts", ...given.map(([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value))));
}

const detailOf = (anomaly) => JSON.parse(anomaly?.detail ?? "null");
const LABELS = { true: "labelled anomalous", false: "labelled normal" };

function command(title, text) {
  return element("div", "command", element("span", "note", title), element("code", "", text), element("button", "copy", "Copy"));
}

function labelControls(monitor, anomaly) {
  if (!IS_SERVED) {
    return [command("Anomalous", `oddlot label anomalous ${anomaly.arguments}`), command("Normal", `oddlot label normal ${anomaly.arguments}`)];
  }
  const target = { monitor, row: anomaly.key, partition: anomaly.partition };
  const choices = { anomalous: "Label anomalous", normal: "Label normal", ...(anomaly.label !== null && { clear: "Clear the label" }) };
  return [element("div", "actions", ...Object.entries(choices).map(([action, text]) => actionButton(text, { action, ...target })))];
}

function showAnomaly(body, monitor, anomalies, anomaly) {
  const own = detailOf(anomaly);
  // Rows beside an incident's peak share its surroundings.
  const beside = anomalies.filter((each) => each.incident && each.incident === anomaly.incident && each.partition === anomaly.partition);
  const around = own?.around ?? beside.map((each) => detailOf(each)?.around).find(Boolean);
  body.append(
    element("p", "reason", anomaly.reason),
    facts({
      Time: clock(anomaly.time),
      Score: anomaly.score,
      Threshold: anomaly.threshold,
      Label: { true: "anomalous", false: "normal" }[anomaly.label],
      Model: anomaly.model,
      Incident: anomaly.incident && link(anomaly.incident, { incident: anomaly.incident, ...NO_ROW }),
    }),
  );
  if (own?.features.length) body.append(featureTable(own.features));
  if (!own) body.append(element("p", "note", "This page has no room for the details; oddlot explain gives them."));
  if (around) showSurroundings(body, around, anomaly.time);
  body.append(element("h4", "", "Teach the monitor"), ...labelControls(monitor, anomaly));
}
