// Draws the charts that charts.py describes. Bokeh reads some text as TeX, so it is given none of the users'.

const STYLES = {
  usual: { glyph: "quad", colour: "calm", line_width: 0.5 },
  over: { glyph: "quad", colour: "alert-soft", line_width: 1 },
  median: { glyph: "segment", colour: "accent", line_width: 1.5 },
  threshold: { glyph: "step", colour: "ink", mode: "after", line_width: 1.5, line_dash: [6, 3] },
  retrain: { glyph: "scatter", colour: "muted", marker: "inverted_triangle", size: 7, hollow: true },
  source_label: { glyph: "scatter", colour: "warning", marker: "dash", angle: Math.PI / 2, size: 9, line_width: 1.5 },
  confirmed: { glyph: "scatter", colour: "ink", marker: "diamond", size: 12 },
  dismissed: { glyph: "scatter", colour: "good", marker: "circle", size: 9, line_width: 2, hollow: true },
  anomaly: { glyph: "scatter", colour: "alert", marker: "triangle", size: 7, fill_alpha: 0.8, line_width: 0.5 },
  histogram: { glyph: "quad", colour: "calm", bottom: 0, line_width: 0.5 },
  curve: { glyph: "line", colour: "ink", line_width: 1.5 },
  spread: { glyph: "varea", colour: "calm", fill_alpha: 0.6 },
  centre: { glyph: "line", colour: "accent", line_width: 2 },
  precision: { glyph: "line", colour: "accent", line_width: 2, line_dash: [7, 3] },
  recall: { glyph: "line", colour: "warning", line_width: 2, line_dash: [2, 3] },
  f1: { glyph: "line", colour: "ink", line_width: 2.5 },
  volume: { glyph: "line", colour: "accent", line_width: 2 },
  chosen: { glyph: "vstrip", colour: "alert", line_width: 1.5 },
  chosen_point: { glyph: "scatter", colour: "alert", marker: "circle", size: 9 },
  usual_range: { glyph: "hstrip", colour: "calm", fill_alpha: 0.45, line_alpha: 0 },
  odd_stretch: { glyph: "vstrip", colour: "alert-soft", fill_alpha: 0.3, line_alpha: 0.6 },
  trace: { glyph: "line", colour: "accent", line_width: 1, line_alpha: 0.45 },
  rows: { glyph: "scatter", colour: "accent", marker: "circle", size: 3.5, line_width: 0 },
  expected_range: { glyph: "quad", colour: "calm", fill_alpha: 0.5, line_alpha: 0 },
  expected: { glyph: "line", colour: "muted", line_width: 1, line_dash: [4, 3] },
  outside: { glyph: "scatter", colour: "alert", marker: "triangle", size: 11 },
  own_row: { glyph: "scatter", colour: "alert", marker: "triangle", size: 13 },
};
const FILLED = ["quad", "scatter", "varea", "hstrip", "vstrip"];
const TIME_FORMATS = { minutes: "%H:%M", hourmin: "%H:%M", hours: "%H:%M", days: "%b %d", months: "%b %Y" };

const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function addLayer(figure, layer) {
  const { glyph, colour, hollow, ...look } = STYLES[layer.style];
  const columns = Object.entries(layer.data).map(([name, values]) => [name, values.map((value) => value ?? NaN)]);
  const source = new Bokeh.ColumnDataSource({ data: Object.fromEntries(columns) });
  for (const [name] of columns) if (name !== "tip") look[name] = { field: name };
  if (glyph !== "varea") look.line_color = themed(colour);
  if (FILLED.includes(glyph)) look.fill_color = hollow ? null : themed(colour);
  const renderer = figure[glyph]({ ...look, source });
  renderer.nonselection_glyph = null;
  return renderer;
}

function styleAxis(axis, spec, ticks) {
  const text = { color: themed("muted"), font: getComputedStyle(document.body).fontFamily, font_size: "11px" };
  for (const [name, value] of Object.entries(text)) {
    axis.setv({ [`major_label_text_${name}`]: value, [`axis_label_text_${name}`]: value });
  }
  axis.setv({ visible: spec.kind !== "hidden", axis_label: spec.label ?? null, axis_label_text_font_style: "normal" });
  axis.setv({ axis_line_color: null, major_tick_line_color: null, minor_tick_line_color: null, major_tick_out: 0 });
  if (spec.ticks) {
    axis.ticker = new Bokeh.FixedTicker({ ticks: spec.ticks.map(([place]) => place) });
    axis.major_label_overrides = new Map(spec.ticks);
  } else {
    axis.ticker.desired_num_ticks = ticks;
  }
  if (spec.kind === "datetime") axis.formatter = new Bokeh.DatetimeTickFormatter(TIME_FORMATS);
  if (spec.format) axis.formatter = new Bokeh.NumeralTickFormatter({ format: spec.format });
  if (spec.kind === "log") axis.formatter = new Bokeh.NumeralTickFormatter({ format: "0,0.[0000]" });
}

function newFigure(spec, width) {
  const scale = (axis) => (axis.kind === "hidden" ? "linear" : axis.kind);
  const range = (axis, padding) =>
    axis.limits ? new Bokeh.Range1d({ start: axis.limits[0], end: axis.limits[1] }) : new Bokeh.DataRange1d({ range_padding: padding });
  // On a touch screen, dragging must scroll the page.
  const zooms = spec.zooms && matchMedia("(pointer: fine)").matches;
  const figure = Bokeh.Plotting.figure({
    sizing_mode: "stretch_both",
    x_axis_type: scale(spec.x),
    y_axis_type: scale(spec.y),
    x_range: range(spec.x, 0.02),
    y_range: range(spec.y, 0.14),
    tools: zooms ? "xbox_zoom,reset" : [],
    toolbar_location: zooms ? "right" : null,
    background_fill_color: null,
    border_fill_color: null,
    outline_line_color: null,
  });
  figure.toolbar.logo = null;
  styleAxis(figure.below[0], spec.x, Math.max(3, Math.round(width / 130)));
  styleAxis(figure.left[0], spec.y, 4);
  figure.xgrid.visible = false;
  figure.ygrid.visible = spec.y.kind !== "hidden";
  figure.ygrid.grid_line_color = themed("line");
  figure.center.find((grid) => grid.dimension === 1).ticker = figure.left[0].ticker;
  return figure;
}

function addTools(figure, element, spec, renderers) {
  const tipped = renderers.findLast((_, at) => spec.layers[at].data.tip);
  if (!tipped) return;
  const mode = spec.zooms ? "mouse" : "vline";
  figure.add_tools(new Bokeh.HoverTool({ renderers: [tipped], tooltips: "@tip", mode, limit: 1, visible: false }));
  if (!spec.zooms) return;
  figure.add_tools(new Bokeh.TapTool({ renderers: [tipped], visible: false }));
  const selected = tipped.data_source.selected;
  selected.properties.indices.change.connect(() => {
    if (!selected.indices.length) return;
    element.dispatchEvent(new CustomEvent("pick", { bubbles: true, detail: selected.indices[0] }));
    setTimeout(() => selected.clear());
  });
}

const drawn = new Map();

function eraseChart(element) {
  drawn.get(element)?.view.remove();
  drawn.delete(element);
}

async function drawChart(element, spec) {
  eraseChart(element);
  const figure = newFigure(spec, element.clientWidth);
  addTools(figure, element, spec, spec.layers.map((layer) => addLayer(figure, layer)));
  drawn.set(element, { spec, view: await Bokeh.Plotting.show(figure, element) });
  element.dataset.drawn = "";
}

// One at a time, and only as each nears the screen, so that the page answers at once however many charts it holds.
let chartQueue = Promise.resolve();

function enqueueChart(element, spec) {
  const draw = () => element.isConnected && drawChart(element, spec);
  chartQueue = chartQueue.then(() => new Promise((go) => setTimeout(go))).then(draw).catch(console.error);
}

const undrawn = new Map();
const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting && undrawn.has(entry.target))) {
      enqueueChart(target, undrawn.get(target));
      forgetChart(target);
    }
  },
  { rootMargin: "300px" },
);

function drawWhenNear(element, spec) {
  undrawn.set(element, spec);
  nearScreen.observe(element);
}

function forgetChart(element) {
  undrawn.delete(element);
  nearScreen.unobserve(element);
}

function eraseChartsIn(parent) {
  for (const element of parent.querySelectorAll(".chart")) {
    forgetChart(element);
    eraseChart(element);
  }
}

function drawChartsIn(parent) {
  for (const spec of parent.querySelectorAll(".chart > script")) drawWhenNear(spec.parentElement, JSON.parse(spec.textContent));
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const [element, { spec }] of drawn) enqueueChart(element, spec);
});
