// Which key takes which step on the review page, and the dialog that says so.
import { dialog, h } from "./dom.js";

const STEPS = {
  k: "keep", o: "other", a: "absent", e: "edit", s: "skip", u: "undo", i: "insert", d: "remove", w: "whole",
  n: "next", b: "back", f: "original", h: "history", ArrowDown: "down", ArrowUp: "up", Escape: "discard",
  "Shift+Enter": "accept",
};
const HELP = {
  Decide: [
    ["k", "Keep the value"], ["o", "Take the other value"], ["a", "Mark it absent"], ["e", "Edit it"],
    ["s", "Skip it, and leave it to others"], ["u", "Undo your last decision"],
    ["i", "Insert an item in a list"], ["d", "Delete this item of a list"], ["w", "Edit the whole record as JSON"],
  ],
  Move: [
    ["↑ ↓", "Previous or next field"], ["n", "Next document"], ["b", "Back to the last document"],
    ["f", "Open the original file"], ["h", "This record's history"], ["/", "Search"], ["?", "These keys"],
  ],
};

export const keyOf = (event) => (event.key === "Enter" && event.shiftKey ? "Shift+Enter" : event.key);
export const stepFor = (key) => STEPS[key.length === 1 ? key.toLowerCase() : key];
export const isTyping = (key) => key.length === 1 || ["Enter", "Backspace"].includes(key);

export function showKeys() {
  const group = ([title, keys]) => h("section", {}, h("h3", {}, title),
    h("dl", {}, keys.map(([key, words]) => h("div", {}, h("dt", {}, h("kbd", {}, key)), h("dd", {}, words)))));
  dialog("Keys", h("div.keys", {}, Object.entries(HELP).map(group)),
    h("p.hint", {}, "Select text in the document to fill the current field with it. Decisions are saved as you make them."));
}
