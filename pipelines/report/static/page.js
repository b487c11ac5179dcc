// Shows what the address asks for.

const PAGE_MONITORS = 12;
const dialog = document.getElementById("detail");
const [overviewSlot, stateSlot, metricsSlot, scoresSlot] = ["overview", "state", "metrics", "scores"].map((id) => document.getElementById(id));
let showings = 0;

// A slot keeps what it shows while that is the same, and parses its data once.
function fill(slot, html) {
  if (slot.html === html) return;
  const focused = slot.contains(document.activeElement) && document.activeElement.dataset.address;
  eraseChartsIn(slot);
  Object.assign(slot, { html, innerHTML: html ?? "" });
  slot.data = Object.fromEntries(["incidents", "checks", "metrics", "listing", "series"].map((name) => [name, dataIn(slot, name)]));
  drawChartsIn(slot);
  if (focused) slot.querySelector(`[data-address=${focused}]`)?.focus();
}

function ago(seconds) {
  const hours = Math.floor((Date.now() / 1000 - seconds) / 3600);
  if (hours < 1) return "";
  return hours < 48 ? `ended ${hours} h ago` : `ended ${commas(Math.floor(hours / 24))} days ago`;
}

// Returns the monitor that is shown in full, if any.
function showMonitors() {
  const card = overviewSlot.querySelector(".monitors");
  const lines = [...card.querySelectorAll("[data-monitor]")];
  const built = lines.filter((line) => "built" in line.dataset);
  const chosen = lines.length === 1 ? built[0] : built.find((line) => line.dataset.monitor === address().monitor);
  const wanted = (address().find ?? "").toLowerCase();
  const matching = chosen ? [chosen] : lines.filter((line) => line.dataset.monitor.toLowerCase().includes(wanted));
  const shown = paged(card, "monitor_page", matching, "No monitor matches.", PAGE_MONITORS);
  for (const line of lines) line.hidden = !shown.includes(line);
  for (const age of card.querySelectorAll("[data-since]")) age.textContent = ago(Number(age.dataset.since));
  card.querySelector(".all").hidden = !chosen || lines.length === 1;
  for (const each of card.querySelectorAll(".filters, .pager")) each.hidden = Boolean(chosen);
  for (const each of document.querySelectorAll(".of-monitor")) each.hidden = !chosen;
  showControls(card);
  const { active } = overviewSlot.data.incidents;
  document.title = `${active ? `${commas(active)} open` : "No open incident"} · oddlot`;
  return chosen?.dataset.monitor;
}

function showState(monitor, html) {
  fill(stateSlot, html ?? (monitor ? "" : null));
  const all = overviewSlot.data.incidents;
  const own = stateSlot.data.incidents;
  const listed = all.listed.filter((incident) => incident.monitor === monitor);
  showIncidents(monitor ? (own ?? { listed, total: listed.length }) : all, !monitor);
  if (own) showDay(stateSlot, own.listed, stateSlot.data.checks);
  if (monitor && !own) {
    const note = element("p", "", "This file has room only for the worst monitors. oddlot serve shows them all.");
    stateSlot.replaceChildren(element("div", "card", note, command("Or", `oddlot report --monitor ${monitor}`)));
  }
}

function openDialog(title) {
  dialog.querySelector("h3").textContent = title;
  if (!dialog.open) dialog.showModal();
  if (dialog.subject !== title) dialog.scrollTop = 0;
  dialog.subject = title;
  return dialog.querySelector(".body");
}

function emptied(body) {
  fill(body, null);
  eraseChartsIn(body);
  body.replaceChildren();
  return body;
}

function showIncident(id, html) {
  const isSame = dialog.open && dialog.subject === `Incident ${id}`;
  const body = openDialog(`Incident ${id}`);
  if (!html) {
    const listed = [overviewSlot, stateSlot].flatMap((slot) => slot.data?.incidents?.listed ?? []);
    return showBareIncident(emptied(body), id, listed.find((incident) => incident.id === id));
  }
  if (body.html === html) return;
  const [note, scrolled] = [body.querySelector("[name=note]")?.value, body.querySelector(".scroller")?.scrollLeft];
  fill(body, html);
  if (body.data.series) showMetric(body.querySelector(".metric"), body.data.series, body.data.series.times);
  if (isSame && note) body.querySelector("[name=note]").value = note;
  if (isSame) body.querySelector(".scroller")?.scrollTo(scrolled, 0);
}

function showRow(monitor, key, partition) {
  const anomalies = scoresSlot.data.listing ?? [];
  const anomaly = anomalies.find((each) => each.key === key && each.partition === partition);
  const body = openDialog(`Row ${key}`);
  if (anomaly && body.html === anomaly) return;
  emptied(body).html = anomaly;
  if (anomaly) showAnomaly(body, monitor, anomalies, anomaly);
  else body.append(element("p", "", "This row is not among those that the page lists; oddlot explain tells of any row."));
}

// What is at the top comes first. A showing gives way to any that starts while it waits.
async function showPage() {
  const showing = ++showings;
  const { incident, first_row, row, partition } = address();
  const current = async (promise) => {
    const html = await promise;
    if (showing !== showings) throw showing;
    return html;
  };
  try {
    if (!incident && !row) dialog.close();
    fill(overviewSlot, await current(part("overview")));
    const monitor = showMonitors();
    showState(monitor, monitor ? await current(part("state", monitor)) : null);
    if (incident) {
      const start = IS_SERVED && parseInt(first_row) > 0 ? [parseInt(first_row)] : [];
      showIncident(incident, await current(part("incident", incident, ...start)));
    }
    showRest(monitor, current, !incident && row, partition).catch(complain);
  } catch (error) {
    complain(error);
  }
}

async function showRest(monitor, current, row, partition) {
  if (scoresSlot.monitor !== monitor) for (const slot of [metricsSlot, scoresSlot]) fill(slot, null);
  scoresSlot.monitor = monitor;
  if (!monitor) return;
  fill(scoresSlot, await current(part("scores", monitor)));
  if (find(".anomalies")) showAnomalies(find(".anomalies"), scoresSlot.data.listing);
  if (row) showRow(monitor, row, partition);
  fill(metricsSlot, await current(part("metrics", monitor)));
  if (metricsSlot.data.metrics?.series.length) showMetricBrowser(metricsSlot, metricsSlot.data.metrics);
}

function complain(error) {
  if (error instanceof Error) notify(error.message, { lasting: true });
}

const CLICKS = {
  "button.copy": copyCommand,
  "[data-action]": act,
  "[data-day]": ({ dataset }) => go({ day: dataset.day !== address().day && dataset.day }),
  "[data-scroll]": ({ dataset }) => document.getElementById(dataset.scroll)?.scrollIntoView(),
  "[data-first-row]": ({ dataset }) => go({ first_row: Number(dataset.firstRow) }).then(() => showTop(find(".own-rows"))),
};

document.addEventListener("click", ({ target }) => {
  for (const [selector, handle] of Object.entries(CLICKS)) if (target.closest(selector)) handle(target.closest(selector));
  if (target === dialog) dialog.close();
});
document.addEventListener("input", ({ target }) => target.dataset.address && followControl(target));
document.addEventListener("keydown", moveInCalendar);
scoresSlot.addEventListener("pick", (event) => go(placeOf(scoresSlot.data.listing[event.detail])));
dialog.addEventListener("close", () => {
  if (dialog.open) return;
  if (address().incident || address().row) go(NO_DIALOG);
  const notice = document.getElementById("notice");
  const wasShown = notice.matches(":popover-open");
  document.body.append(notice);
  if (wasShown) notice.showPopover();
});
addEventListener("popstate", showPage);
if (IS_SERVED) keepFollowingServer();
else showPage();
