// Which key takes which step on the review page, and the dialog that says so.
import { dialog, h } from "./dom.js";

const STEPS = {
  k: "keep", o: "other", a: "absent", e: "edit", Enter: "edit", F2: "edit", s: "skip", u: "undo",
  i: "insert", I: "insertAbove", d: "remove", w: "whole", "Shift+Enter": "accept",
  n: "next", b: "back", f: "original", h: "history",
  ArrowDown: "down", ArrowUp: "up", ArrowLeft: "left", ArrowRight: "right",
};
const HELP = {
  Decide: [
    ["k", "Keep the value"], ["1–9", "Take the value with that number"], ["o", "Take the other value"], ["a", "Mark it absent"],
    ["e", "Edit it"], ["s", "Skip it, and leave it to others"], ["u", "Undo your last step"],
    ["i", "Insert an item below this one"], ["⇧ i", "Insert an item above it"], ["d", "Delete this item"], ["w", "Edit the whole record as JSON"],
  ],
  Move: [
    ["↑ ↓", "Previous or next field, or row"], ["← →", "Previous or next cell"], ["n", "Next document"], ["b", "Back to the last document"],
    ["h", "This record's history"], ["/", "Search the queue"], ["?", "These keys"],
  ],
  Look: [
    ["+ −", "Zoom in or out"], ["0", "Fit the page"], ["PgUp", "Previous page"], ["PgDn", "Next page"],
    ["t", "Switch between page and text"], ["Ctrl F", "Find in the document"], ["f", "Open the original file"],
  ],
};

export const keyOf = (event) => (event.key === "Enter" && event.shiftKey ? "Shift+Enter" : event.key);
export const isTyping = (key) => key.length === 1 || ["Enter", "Backspace", "Escape"].includes(key);

export function stepFor(key) {
  if (/^[1-9]$/.test(key)) return "take";
  return STEPS[key] ?? STEPS[key.toLowerCase()];
}

export function showKeys() {
  const group = ([title, keys]) => h("section", {}, h("h3", {}, title),
    h("dl", {}, keys.map(([key, words]) => h("div", {}, h("dt", {}, h("kbd", {}, key)), h("dd", {}, words)))));
  dialog("Keys", h("div.keys", {}, Object.entries(HELP).map(group)),
    h("p.hint", {}, "Click a word on the page, or drag over several, to fill the current field. Alt-click a box to go to its field. Decisions are saved as you make them."),
  ).classList.add("wide");
}
