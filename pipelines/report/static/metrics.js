// A metric over time within its expected range, and the browser of all of a monitor's metrics.

const isOutside = (series, at) =>
  series.value[at] !== null && (series.value[at] < (series.low[at] ?? -Infinity) || series.value[at] > (series.high[at] ?? Infinity));
const metricName = (series) => series.metric.replace(/^[^:]*/, (name) => name.replaceAll("_", " "));
const isShare = (series) => /^[^:]*_share/.test(series.metric);

// A range can be far wider than the values, and then runs off the chart.
function metricLimits(series) {
  const known = (...lists) => lists.flat().filter((value) => value !== null);
  const [values, all] = [known(series.value, series.expected), known(series.value, series.low, series.high)];
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const reach = 2 * (most - least || Math.abs(most) || 1);
  const [low, high] = [Math.max(Math.min(least, ...all), least - reach), Math.min(Math.max(most, ...all), most + reach)];
  const margin = (high - low || Math.abs(high) || 0.1) / 12;
  return [low - margin, high + margin];
}

function metricChart(series, times) {
  const limits = metricLimits(series);
  const half = times.length > 1 ? Math.min(...times.slice(1).map((time, at) => time - times[at])) / 2 : 1;
  const places = times.map((_, at) => at);
  const ranged = places.filter((at) => series.expected[at] !== null);
  const outside = places.filter((at) => isOutside(series, at));
  const number = new Intl.NumberFormat("en", { maximumSignificantDigits: 4, style: isShare(series) ? "percent" : "decimal" });
  const show = (value) => (value === null ? "none" : number.format(value));
  const tip = places.map((at) => `${clock(times[at]).slice(0, 16)}: ${show(series.value[at])}, expected ${show(series.expected[at])}`);
  const band = {
    left: ranged.map((at) => times[at] - half),
    right: ranged.map((at) => times[at] + half),
    bottom: ranged.map((at) => Math.max(series.low[at] ?? -Infinity, limits[0])),
    top: ranged.map((at) => Math.min(series.high[at] ?? Infinity, limits[1])),
  };
  const layers = [
    ranged.length && { style: "expected_range", data: band, legend: "expected range" },
    ranged.length && { style: "expected", data: { x: times, y: series.expected }, legend: "expected" },
    { style: "centre", data: { x: times, y: series.value, tip }, legend: "value" },
    { style: "rows", data: { x: times, y: series.value } },
    outside.length && { style: "outside", data: { x: outside.map((at) => times[at]), y: outside.map((at) => series.value[at]) }, legend: "outside its range" },
  ];
  const format = isShare(series) ? "0.[00]%" : Math.abs(limits[1]) > 100 && Math.abs(limits[1]) < 1e15 && "0,0.[00]";
  return { x: { kind: "datetime" }, y: { kind: "linear", limits, format }, layers: layers.filter(Boolean) };
}

function showMetric(parent, series, times) {
  if (parent.shown === series) return;
  parent.shown = series;
  const title = [metricName(series), series.column && `of ${series.column}`, series.segment && `where ${series.segment}`].filter(Boolean).join(" ");
  eraseChartsIn(parent);
  parent.replaceChildren(element("h4", "", title));
  if (series.value.every((value) => value === null)) {
    parent.append(element("p", "note empty", "It has no value in these partitions."));
    return;
  }
  const [spec, chart] = [metricChart(series, times), element("div", "chart")];
  Object.assign(chart, { role: "img", ariaLabel: `${title} over time` });
  parent.append(chart, legendOf(spec));
  drawWhenNear(chart, spec);
}

function showMetricBrowser(card, { times, series }) {
  const [columns, metrics] = card.querySelectorAll("select");
  const misses = (each) => times.filter((_, at) => isOutside(each, at)).length;
  const names = [...new Set(series.map((each) => each.column ?? ""))];
  const column = names.includes(address().metrics_of) ? address().metrics_of : names[0];
  const own = series.filter((each) => (each.column ?? "") === column);
  // The row count or the mean, unless another metric has failed more often.
  const interest = (each) => misses(each) + ["row_count", "mean"].includes(each.metric) * 1.5;
  const chosen = own.find((each) => each.metric === address().metric) ?? own.toSorted((a, b) => interest(b) - interest(a))[0];
  offer(columns, names.map((name) => [name, name || "the whole table"]));
  offer(metrics, own.map((each) => [each.metric, metricName(each) + (misses(each) ? ` (${misses(each)} outside)` : "")]));
  [columns.value, metrics.value] = [column, chosen.metric];
  showMetric(card.querySelector(".metric"), chosen, times);
}
