// Tables that are sorted and paged by the address, and the table of anomalies.

const PAGE_ROWS = 10;
const naturally = new Intl.Collator("en", { numeric: true });

const compare = (a, b) => (typeof a === "number" ? a - b : naturally.compare(String(a ?? ""), String(b ?? "")));

// The rows on the page that the address gives under `name`.
function paged(card, name, rows, whenEmpty, size = PAGE_ROWS) {
  const last = Math.max(Math.ceil(rows.length / size), 1);
  const page = Math.min(Math.max(parseInt(address()[name]) || 1, 1), last);
  const shown = rows.slice((page - 1) * size, page * size);
  const start = (page - 1) * size;
  card.dataset.pages = name;
  card.querySelector(".pager .note").textContent = rows.length ? `${start + 1}–${start + shown.length} of ${commas(rows.length)}` : whenEmpty;
  for (const turn of card.querySelectorAll("[data-turn]")) {
    const next = page + Number(turn.dataset.turn);
    turn.hidden = last === 1;
    turn.disabled = next < 1 || next > last;
    turn.onclick = () => go({ [name]: next > 1 && next }).then(() => showTop(card));
  }
  return shown;
}

// After a turn of the page, the reader starts again at its first row.
function showTop(part) {
  if (part.getBoundingClientRect().top < 60) part.scrollIntoView();
}

// The address gives a column under `name`, with a minus for descending order. `keys` turn rows into what is compared.
function sorted(card, name, rows, usual, keys, descendingAtFirst) {
  const chosen = address()[name] ?? usual;
  const [column, direction] = [chosen.replace("-", ""), chosen.startsWith("-") ? -1 : 1];
  for (const heading of card.querySelectorAll("[data-sort]")) {
    const own = heading.dataset.sort;
    const descends = own === column ? direction > 0 : descendingAtFirst.includes(own);
    heading.parentElement.ariaSort = own !== column ? null : direction > 0 ? "ascending" : "descending";
    heading.onclick = () => go({ [name]: descends ? `-${own}` : own, [card.dataset.pages]: null });
  }
  const key = Object.hasOwn(keys, column) ? keys[column] : (row) => row[column];
  return rows.toSorted((a, b) => direction * compare(key(a), key(b)));
}

function matches(anomaly, words) {
  const text = [anomaly.key, anomaly.partition, clock(anomaly.time), anomaly.feature, anomaly.reason, anomaly.incident, LABELS[anomaly.label]];
  return words.every((word) => text.join(" ").toLowerCase().includes(word));
}

const placeOf = (anomaly) => ({ row: anomaly.key, partition: anomaly.partition });

function anomalyRow(anomaly) {
  const label = LABELS[anomaly.label];
  const row = element(
    "tr", "",
    element("td", "time", clock(anomaly.time)),
    element("td", "key", link(anomaly.key, placeOf(anomaly))),
    element("td", "number", anomaly.score),
    element("td", "why", anomaly.reason, label && element("span", "tag", label)),
    element("td", "incident", anomaly.incident && element("code", "", link(anomaly.incident, { incident: anomaly.incident }))),
  );
  row.addEventListener("click", () => go(placeOf(anomaly)));
  return row;
}

function showAnomalies(card, anomalies) {
  const { search = "", in_incidents } = address();
  const words = search.toLowerCase().split(/\s+/);
  const matching = anomalies.filter((anomaly) => (anomaly.incident || !in_incidents) && matches(anomaly, words));
  const rows = sorted(card, "anomaly_order", matching, "-time", {}, ["time", "rank", "incident"]);
  showControls(card);
  showRows(card, paged(card, "anomaly_page", rows, "No listed anomaly matches."), anomalyRow);
}

// Rows that have not changed stay, so that the focus returns to the one whose dialog was closed.
function showRows(card, rows, makeRow) {
  const body = card.querySelector("tbody");
  const shown = JSON.stringify(rows);
  if (body.shown !== shown) body.replaceChildren(...rows.map(makeRow));
  body.shown = shown;
}
