// The table of anomalies: sorted, filtered and paged.

const PAGE_ROWS = 10;
const naturally = new Intl.Collator("en", { numeric: true });

const compare = (a, b) => (typeof a === "number" ? a - b : naturally.compare(a ?? "", b ?? ""));

function matches(anomaly, words) {
  const text = [anomaly.key, clock(anomaly.time), anomaly.feature, anomaly.reason, anomaly.incident].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

function anomalyRow(listing, anomaly) {
  const label = { true: "labelled anomalous", false: "labelled normal" }[detailOf(anomaly)?.label];
  const row = element(
    "tr", "",
    element("td", "time", clock(anomaly.time)),
    element("td", "key", element("button", "link", anomaly.key)),
    element("td", "number", anomaly.score),
    element("td", "why", anomaly.reason, label && element("span", "tag", label)),
    element("td", "incident", anomaly.incident && element("code", "", anomaly.incident)),
  );
  row.addEventListener("click", () => openAnomaly(listing, anomaly));
  return row;
}

function runTable(card, listing) {
  const [search, onlyIncidents] = card.querySelectorAll("input");
  const [previous, next] = card.querySelectorAll("[data-turn]");
  const view = { column: "time", direction: -1, page: 0 };

  function show(changes) {
    Object.assign(view, { page: 0 }, changes);
    const words = search.value.toLowerCase().split(/\s+/);
    const rows = listing.anomalies
      .filter((anomaly) => (anomaly.incident || !onlyIncidents.checked) && matches(anomaly, words))
      .sort((a, b) => view.direction * compare(a[view.column], b[view.column]));
    const start = view.page * PAGE_ROWS;
    const shown = rows.slice(start, start + PAGE_ROWS);
    card.querySelector("tbody").replaceChildren(...shown.map((anomaly) => anomalyRow(listing, anomaly)));
    card.querySelector(".pager .note").textContent = rows.length
      ? `${start + 1}–${start + shown.length} of ${rows.length}`
      : "No listed anomaly matches.";
    previous.disabled = start === 0;
    next.disabled = start + PAGE_ROWS >= rows.length;
  }

  function sortBy(heading) {
    const column = heading.dataset.sort;
    const direction = column === view.column ? -view.direction : ["key", "feature"].includes(column) ? 1 : -1;
    card.querySelector("[aria-sort]").removeAttribute("aria-sort");
    heading.parentElement.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    show({ column, direction });
  }

  card.addEventListener("input", () => show());
  card.querySelectorAll("[data-sort]").forEach((heading) => heading.addEventListener("click", () => sortBy(heading)));
  for (const turn of [previous, next]) {
    turn.addEventListener("click", () => show({ page: view.page + Number(turn.dataset.turn) }));
  }
  show();
}
