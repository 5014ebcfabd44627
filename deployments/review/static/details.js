// All that is said of the current field: its values, why it was flagged, and what can be done.
import { button, h } from "./dom.js";
import { numberedOffers } from "./offers.js";
import { badge, capital, fieldName, percent, value } from "./words.js";

const SOURCES = { other_model: "The other model", unconstrained: "Without the schema", withheld: "Withheld", independent: "Asked on its own", extracted: "Extracted" };

function reading(label, shown, { isChosen = false, use = null } = {}) {
  return h("div.reading", { class: [isChosen && "chosen"] }, h("dt", {}, label), h("dd", {}, shown), use && h("dd.use", {}, use));
}

function readings(field, act) {
  const offers = numberedOffers(field);
  const offered = ({ source, probability, value_json }, n) => {
    const label = SOURCES[source] ?? `Also in the document (${percent(probability)})`;
    const attributes = { type: "button", "aria-label": `Use: ${label}`, "aria-keyshortcuts": n + 1, onclick: () => act.take(n + 1) };
    const keys = [String(n + 1), value_json === field.other_json && "o"].filter(Boolean);
    return reading(label, value(value_json), { use: h("button", attributes, "Use", keys.map((key) => h("kbd", { "aria-hidden": "true" }, key))) });
  };
  // An answer that the field can't take still says something.
  const isKnown = (source, json) => json === field.value_json || field.offers.some((offer) => offer.source === source || offer.value_json === json);
  const unfit = Object.entries(field.readings_json).filter(([source, json]) => !isKnown(source, json) && field.reasons.length > 0);
  const isNew = field.changed || field.model_json == null;
  return h("dl.readings", {},
    reading(isNew ? "Now" : "Extracted", value(field.value_json, { brief: true }), { isChosen: true }),
    offers.map(offered),
    unfit.map(([source, json]) => reading(SOURCES[source], h("span.absent", {}, value(json)))));
}

function notes(field, record) {
  const rules = record.failing.filter((rule) => rule.pointers.includes(field.pointer));
  const isStale = (reason) => reason.code === "rule_failed";
  const lines = [
    ...(field.is_to_check ? ["Drawn at random for the certificate. Compare it with the document, even if it was decided before"] : []),
    ...(field.kind === "sample" && !field.is_to_check ? ["Not flagged. It was drawn at random, to measure what the audit misses"] : []),
    ...field.reasons.filter((reason) => !isStale(reason)).map((reason) => capital(reason.words)),
    ...rules.map((rule) => `${rule.message}${rule.is_accepted ? " A reviewer has accepted that." : ""}`),
    ...(field.reasons.some(isStale) && !rules.length ? ["It was flagged for a check that no longer fails"] : []),
    ...(field.approvers_needed > 1 && field.state !== "done" ? ["Two different people must approve this field"] : []),
    ...(field.approvers.length && !field.is_drafted ? [`${field.bulk ? "Decided in bulk" : "Approved"} by ${field.approvers.join(" and ")}`] : []),
  ];
  return lines.length > 0 && h("ul.notes", {}, lines.map((line) => h("li", {}, line)));
}

function actions(field, act) {
  const { type } = field.editor;
  return h("div.actions", {},
    button(field.state === "second" ? "Approve" : "Keep", "k", act.keep, "primary"),
    field.other_json != null && button("Take other", "o", act.other),
    button("Absent", "a", act.absent),
    button(type === "object" ? "Fill in" : "Edit", "e", act.edit),
    type === "list" && button("Add item", "i", act.insert),
    button("Skip", "s", act.skip),
    field.item && type !== "list" && button("Insert", "i", act.insert, "plain"),
    field.item && button("Delete", "d", act.remove, "plain"));
}

export function head(field, record, isCurrent) {
  const page = field.boxes?.[0]?.page ?? field.page;
  const showsRisk = field.kind === "flagged" || (isCurrent && field.kind !== "sample");
  return h("div.head", {},
    h("bdi.name", {}, fieldName(field.pointer)),
    h("span.value", {}, isCurrent ? h("span.hint", { title: field.editor.description }, field.editor.description) : value(field.value_json, { brief: true })),
    isCurrent && page && record.page_count > 1 && h("span.hint", {}, `page ${page}`),
    showsRisk && field.state === "open" && field.risk != null && h("span.risk", { class: [field.kind === "flagged" && "high"] }, `risk ${percent(field.risk)}`),
    badge({ ...field, skipped: field.skipped_by.length > 0 }));
}

// `editor` is the open editor's elements, if there is one.
export const details = (field, record, act, editor) => [
  head(field, record, true),
  h("div", { id: "details" }, readings(field, act), notes(field, record)),
  editor ?? actions(field, act),
];

export const asksForAttention = (field) => field.waits || field.is_to_check || (field.kind === "sample" && field.state === "open");

export const currentAttributes = (field) => ({ "aria-label": fieldName(field.pointer), "aria-describedby": "details", "aria-current": "true", tabindex: 0 });
