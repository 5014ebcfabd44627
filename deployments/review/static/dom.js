// Elements are built here and nowhere else, and a string only ever becomes a text node.

export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "class") element.classList.add(...value.filter(Boolean));
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((c) => c != null && c !== false));
  return element;
}

export const $ = (selector) => document.querySelector(selector);
export const main = $("main");

export function button(label, key, onclick, kind = "") {
  const hint = key && h("kbd", { "aria-hidden": "true" }, key);
  const shortcut = { Esc: "Escape", "⇧Enter": "Shift+Enter" }[key] ?? key;
  return h("button", { type: "button", class: [kind], "aria-keyshortcuts": shortcut, onclick }, label, hint);
}

export function empty(title, words, ...actions) {
  return h("section.empty", {}, h("h2", { tabindex: -1 }, title),
    [words].flat().filter(Boolean).map((line) => h("p", {}, line)), h("div.actions", {}, actions));
}

export function table(caption, headings, rows) {
  const cell = ([text, isNumber]) => h("th", { scope: "col", class: [isNumber && "number"] }, text);
  return h("table", { "aria-label": caption },
    h("thead", {}, h("tr", {}, headings.map((heading) => cell([heading].flat())))), h("tbody", {}, rows));
}

export function dialog(title, ...content) {
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() },
    h("header", {}, h("h2", {}, title), button("Close", "Esc", () => element.close(), "plain")), content);
  document.body.append(element);
  element.showModal();
  return element;
}

let fading;

export function hush() {
  $("#toast").textContent = $("#alarm").textContent = "";
}

function show(id, message, seconds) {
  hush();
  $(id).textContent = message;
  clearTimeout(fading);
  fading = setTimeout(() => ($(id).textContent = ""), seconds * 1000);
}

export const toast = (message) => show("#toast", message, 4);
export const alarm = (message) => show("#alarm", message, 12);
export const speak = (message) => ($("#spoken").textContent = message);
