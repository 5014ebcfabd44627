// How values, fields and counts are put to a person.
import { h } from "./dom.js";

export const number = (n) => n.toLocaleString("en");
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => capital(text) + (/[.?!]$/.test(text) ? "" : ".");

export function percent(share) {
  if (share == null) return "–";
  const rounded = Math.round(share * 100);
  if (rounded === 0 && share > 0) return "<1%";
  return rounded === 100 && share < 1 ? ">99%" : `${rounded}%`;
}

const steps = (pointer) =>
  pointer.split("/").slice(1).map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));

// Only the server can tell a key such as 2024 from an index, so its names are kept.
const names = new Map();

export function learnNames(fields) {
  names.clear();
  for (const { pointer, name } of fields) if (name) names.set(pointer, name);
}

// `skipped` leaves out so many steps at the start.
export function fieldName(pointer, skipped = 0) {
  const counted = (step) => (/^\d+$/.test(step) ? String(Number(step) + 1) : step);
  const named = names.get(pointer) ?? steps(pointer).filter((step) => step !== "*").map(counted);
  return named.slice(skipped).join(" › ") || "value";
}

// Numbers stay as their digits, which JSON.parse would round.
export const plain = (json) => (json.startsWith('"') && json.endsWith('"') ? JSON.parse(json) : json);
const exactly = (json) => JSON.parse(json, (_, item, given) => (typeof item === "number" ? given?.source ?? item : item));
const inline = (item) => (item == null ? "–" : typeof item === "object" ? Object.values(item).map(inline).join(" · ") : String(item));
// A list of fields holds only the start of a long value, and a record only the length of a long list.
const isCut = (json) => json.endsWith("…");
const lengthIn = (json) => json.match(/^\[(\d+)…$/)?.[1];

export function value(json, { brief = false } = {}) {
  if (json == null) return h("span.absent", {}, "removed");
  if (json === "null") return h("span.absent", {}, "absent");
  if (json === '""') return h("span.absent", {}, "empty text");
  if (lengthIn(json)) return h("span", {}, count(Number(lengthIn(json)), "item"));
  if ((brief || isCut(json)) && json.startsWith("{")) return h("span.absent", {}, "present");
  if (json.startsWith("[") && !isCut(json)) {
    const items = exactly(json);
    const size = h("span", {}, count(items.length, "item"));
    return brief ? size : [size, h("ol.items", {}, items.map((item) => h("li", {}, h("bdi", {}, inline(item)))))];
  }
  return h("bdi", {}, plain(json));
}

export function badge({ state, changed, bulk, kind, skipped, is_to_check, is_drafted }) {
  const [words, tone] =
    is_drafted ? ["Not saved yet", "flag"]
    : state === "second" ? ["Needs a second approver", "flag"]
    : state === "rule" ? ["A check fails", "flag"]
    : (is_to_check || kind === "check") && !skipped ? ["To check", "changed"]
    : state === "done" && bulk ? [changed ? "Changed in bulk" : "Kept in bulk", "quiet"]
    : state === "done" ? (changed ? ["Changed", "changed"] : ["Confirmed", "good"])
    : skipped ? ["Skipped", "quiet"]
    : kind === "sample" ? ["Spot check", "changed"]
    : kind === "disagreement" ? ["Disagrees, not flagged", "quiet"]
    : kind === "added" ? ["To fill in", "flag"]
    : kind === "flagged" ? ["Flagged", "flag"] : [];
  return words && h(`span.badge.${tone}`, {}, words);
}
