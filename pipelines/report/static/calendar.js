// Picking a partition in the calendar, by mouse or keyboard.

function showDay(card, incidents, checks) {
  const cells = [...card.querySelectorAll("[data-day]")];
  const picked = cells.find((cell) => cell.dataset.day === address().day);
  // The calendar is one stop for Tab, and the arrows move within it.
  const stop = picked ?? card.querySelector(".calendar > :last-child [data-day]:last-child");
  for (const cell of cells) Object.assign(cell, { tabIndex: cell === stop ? 0 : -1, ariaPressed: String(cell === picked), ariaLabel: cell.title });
  const panel = card.querySelector(".picked");
  if (!picked) return panel.replaceChildren();
  const { day, incidents: ids = "" } = picked.dataset;
  picked.closest("details")?.setAttribute("open", "");
  const lines = ids.split(" ").filter(Boolean).map((id) => {
    const incident = incidents.find((each) => each.id === id);
    const opening = link(incident?.reason ?? `Incident ${id}`, { incident: id });
    return element("li", "", incident && severityBadge(incident), opening, incident && element("span", "tag", incident.status));
  });
  const failed = Object.hasOwn(checks, day) ? checks[day] : [];
  const failures = element("ul", "failures", ...failed.map((check) => element("li", "", check)));
  const flagged = link("List its flagged rows", { search: day, anomaly_page: null });
  flagged.addEventListener("click", () => find(".anomalies")?.scrollIntoView());
  panel.replaceChildren(
    element("h4", "", picked.title),
    lines.length ? element("ul", "of-day", ...lines) : element("p", "note", "No incident."),
    failed.length ? element("details", "", element("summary", "", `Failed checks (${failed.length})`), failures) : "",
    picked.title.endsWith(" flagged") ? flagged : "",
  );
}

function moveInCalendar(event) {
  const cell = event.target.closest("[data-day]");
  if (!cell) return;
  const columns = Number(getComputedStyle(cell).getPropertyValue("--columns"));
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (!step || event.altKey) return;
  event.preventDefault();
  const cells = [...document.querySelectorAll("[data-day]")].sort((a, b) => compare(a.dataset.day, b.dataset.day));
  const next = cells[cells.indexOf(cell) + step];
  if (!next) return;
  next.closest("details")?.setAttribute("open", "");
  next.focus();
  go({ day: next.dataset.day }, { replace: true });
}
