// Connects the parts of the page.

function chooseMonitor(name) {
  for (const panel of document.querySelectorAll(".panel")) panel.hidden = panel.dataset.monitor !== name;
  for (const choice of document.querySelectorAll(".monitor-choice")) choice.value = name;
}

function runMonitor(overview, findings) {
  const listing = JSON.parse(findings.querySelector(".listing").textContent);
  const table = findings.querySelector(".anomalies");
  if (table) runTable(table, listing);
  findings.addEventListener("pick", (event) => openAnomaly(listing, listing.anomalies[event.detail]));
  overview.addEventListener("click", ({ target }) => {
    const id = target.closest("[data-incident]")?.dataset.incident;
    if (id) openIncident(listing, listing.incidents.find((incident) => incident.id === id));
    // A touch screen shows no tooltips.
    if (target.matches(".cells .cell")) overview.querySelector(".picked").textContent = target.title;
  });
}

const panels = document.querySelectorAll("#findings .panel");
document.querySelectorAll(".monitor[data-monitor]").forEach((overview, at) => runMonitor(overview, panels[at]));
for (const choice of document.querySelectorAll(".monitor-choice")) {
  choice.addEventListener("change", () => chooseMonitor(choice.value));
}
document.getElementById("detail").addEventListener("click", ({ target, currentTarget }) => {
  if (target === currentTarget) currentTarget.close();
});
drawChartsWhenShown();
