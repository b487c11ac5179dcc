// The address holds all that was chosen, so that Back, reload and links work.

const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const NO_ROW = { row: null, partition: null };
const NO_DIALOG = { incident: null, first_row: null, ...NO_ROW };

function addressWith(changes) {
  return `#${new URLSearchParams(Object.entries({ ...address(), ...changes }).filter(([, value]) => value))}`;
}

// Typing replaces the entry in the history, or Back would undo it a letter at a time.
function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", addressWith(changes));
  return showPage();
}

function link(text, changes) {
  const made = element("a", "", text);
  made.href = addressWith(changes);
  made.addEventListener("click", (event) => {
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  });
  return made;
}

// Controls name their place in the address in `data-address`.
function showControls(parent) {
  for (const control of parent.querySelectorAll("[data-address]")) {
    const value = address()[control.dataset.address] ?? "";
    if (control.type === "checkbox") control.checked = Boolean(value);
    else if (control.value !== value) control.value = value;
  }
}

function followControl(control) {
  const value = control.type === "checkbox" ? control.checked && "1" : control.value;
  const paged = control.closest("[data-pages]")?.dataset.pages;
  go({ [control.dataset.address]: value, ...(paged && { [paged]: null }) }, { replace: control.type === "search" });
}

// `choices` are pairs of a value and its text.
function offer(select, choices) {
  const offered = JSON.stringify(choices);
  if (select.offered !== offered) select.replaceChildren(...choices.map(([value, text]) => new Option(text, value)));
  select.offered = offered;
}
