"use strict";
// Making and finding elements.

// Strings become text nodes, never markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

// Times arrive already on the monitor's clock.
const clock = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ");

const find = (selector) => document.querySelector(selector);
const dataIn = (parent, name) => JSON.parse(parent.querySelector(`script.${name}`)?.textContent ?? "null");
const commas = (count) => count.toLocaleString("en");

function legendOf(spec) {
  const keys = spec.layers.filter((layer) => layer.legend);
  return element("ul", "legend", ...keys.map((key) => element("li", "", element("i", `swatch ${key.style}`), key.legend)));
}

function copyCommand(button) {
  const code = button.parentElement.querySelector("code");
  const answer = (text) => {
    button.textContent = text;
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
  for (const other of document.querySelectorAll("button.copy")) other.textContent = "Copy";
  getSelection().selectAllChildren(code);
  (navigator.clipboard?.writeText(code.textContent) ?? Promise.reject()).then(() => answer("Copied"), () => answer("Selected"));
}
