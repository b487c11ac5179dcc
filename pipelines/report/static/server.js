// Where the parts of the page come from, and what its buttons send.

const IS_SERVED = "served" in document.documentElement.dataset;
const POLL_MILLISECONDS = 2000;
const NOTICE_MILLISECONDS = 6000;
const UNREACHABLE = "oddlot serve does not answer, so this page may be out of date.";
const DONE = {
  ack: "Acknowledged.",
  resolve: "Resolved.",
  dismiss: "Dismissed.",
  reopen: "Reopened.",
  accept: "Taken as the new normal. The next run learns from it.",
  exclude: "Kept out of training from the next run on.",
  anomalous: "Labelled anomalous. The next run redoes what rests on it.",
  normal: "Labelled normal. The next run redoes what rests on it.",
  clear: "The label is withdrawn.",
};

const templates = new Map([...document.querySelectorAll("template[data-part]")].map((each) => [each.dataset.part, each]));
const fetched = new Map();
let unanswered = 0;
let progress = { version: null, waiting: [], failures: [] };

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => Promise.reject(new Error(UNREACHABLE)));
  if (!response.ok) throw new Error(await response.text());
  return response;
}

// A part's HTML, which the templates have escaped; or null where a file has no room for it.
function part(...names) {
  const path = names.map(encodeURIComponent).join("/");
  if (!fetched.has(path)) {
    const html = IS_SERVED ? ask(`parts/${path}`).then((response) => response.text()) : templates.get(names.join("/"))?.innerHTML;
    fetched.set(path, Promise.resolve(html ?? null));
    fetched.get(path).catch(() => fetched.delete(path));
  }
  return fetched.get(path);
}

function notify(text, { lasting = false, undo = null } = {}) {
  const notice = document.getElementById("notice");
  clearTimeout(notice.timer);
  notice.hidePopover();
  // While a dialog is open, only what is inside it can be clicked or read aloud.
  (find("dialog[open]") ?? document.body).append(notice);
  notice.replaceChildren(...[text, undo].filter(Boolean));
  if (text) notice.showPopover();
  if (!lasting) notice.timer = setTimeout(() => notice.hidePopover(), NOTICE_MILLISECONDS);
}

function actionButton(text, action) {
  const made = element("button", "", text);
  Object.assign(made.dataset, action);
  return made;
}

async function act(button) {
  const { action, monitor, incident, row, partition } = button.dataset;
  const note = button.closest("dialog")?.querySelector("[name=note]");
  const body = JSON.stringify({ action, monitor, incident, row, partition, note: note?.value || undefined });
  button.disabled = true;
  unanswered++;
  try {
    const response = await ask("actions", { method: "POST", headers: { "Content-Type": "application/json" }, body });
    if (note) note.value = "";
    const undo = action === "dismiss" ? actionButton("Reopen", { action: "reopen", monitor, incident }) : null;
    await followServer();
    if (response.status === 204) notify(DONE[action], { undo });
  } catch (error) {
    notify(error.message, { lasting: true });
  }
  unanswered--;
  button.disabled = false;
}

const isWaiting = (incident) => progress.waiting.some((action) => action.incident === incident.id);

// Shows what a run, a command or a waiting action has changed.
async function followServer() {
  const [before, now] = [progress, await (await ask("progress")).json()];
  if (JSON.stringify(before) === JSON.stringify(now)) return;
  progress = now;
  const count = now.waiting.length;
  if (before.version && String(now.failures) !== String(before.failures)) {
    notify(`An action could not be applied: ${now.failures.at(-1)}`, { lasting: true });
  } else if (count) {
    notify(`${count} ${count > 1 ? "actions are" : "action is"} saved, and will be applied when the run ends.`, { lasting: true });
  } else if (before.waiting.length) {
    notify("Your actions are applied.");
  }
  if (now.version !== before.version) fetched.clear();
  await showPage();
}

async function keepFollowingServer() {
  try {
    // An action that is being applied is not one that waits for a run.
    if (!unanswered && (!document.hidden || !progress.version)) await followServer();
    if (document.getElementById("notice").textContent === UNREACHABLE) notify("");
  } catch (error) {
    notify(error.message, { lasting: true });
  }
  setTimeout(keepFollowingServer, POLL_MILLISECONDS);
}
