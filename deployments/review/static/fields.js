// The list of a record's fields. The current one opens up, and the others stay one line each.
import { button, h } from "./dom.js";
import { badge, capital, fieldName, percent, value } from "./words.js";

const OTHER_LABELS = { unconstrained: "Without the schema", withheld: "Withheld", independent: "Asked on its own" };

function reading(label, shown, { isChosen = false, offer = null } = {}) {
  return h("div.reading", { class: [isChosen && "chosen"] }, h("dt", {}, label, offer), h("dd", {}, shown));
}

function readings(field, act) {
  const given = Object.entries(field.readings_json);
  const [source] = given.find(([, json]) => json === field.other_json) ?? [];
  const offered = (label, json, isOther) => {
    const onclick = () => act.use(json);
    const offer = isOther ? h("kbd", { "aria-hidden": "true" }, "o") : h("button.use", { type: "button", "aria-label": `Use: ${label}`, onclick }, "Use");
    return reading(label, value(json), { offer: json !== field.value_json && offer });
  };
  const remark = (name, words) => reading(OTHER_LABELS[name], h("span.absent", {}, words));
  const listed = [field.model_json, ...Object.values(field.readings_json)];
  const alternatives = field.alternatives.filter((other) => !listed.includes(other.value_json));
  const isAsked = field.kind === "flagged" && field.risk != null && !field.changed;
  return h("dl.readings", {},
    reading(field.changed ? "Changed to" : "Extracted", value(field.value_json), { isChosen: true }),
    field.changed && field.model_json != null && offered("Extracted", field.model_json),
    isAsked && field.readings_json.unconstrained == null && !alternatives.length && field.editor.type !== "list" && remark("unconstrained", "no usable answer"),
    given.map(([name, json]) => (json === field.model_json ? isAsked && remark(name, "the same") : offered(OTHER_LABELS[name], json, name === source))),
    alternatives.map((other) => offered(`Also in the document (${percent(other.probability)})`, other.value_json, other.value_json === field.other_json)));
}

function notes(field, record) {
  const rules = record.rules.filter((rule) => rule.state === "failed" && rule.pointers.includes(field.pointer));
  const lines = [
    ...(field.kind === "sample" ? ["Not flagged. It was drawn at random, to measure what the audit misses"] : []),
    ...field.reasons.map((reason) => capital(reason.words)),
    ...rules.map((rule) => `The rule ${rule.name} fails${rule.message ? `: ${rule.message}` : ""}`),
    ...(field.approvers_needed > 1 && field.state !== "done" ? ["Two different people must approve this field"] : []),
    ...(field.approvers.length ? [`Approved by ${field.approvers.join(" and ")}`] : []),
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
    field.item && type !== "list" && button("Insert item after", "i", act.insert, "plain"),
    field.item && button("Delete item", "d", act.remove, "plain"));
}

function row(field, isCurrent, { record, editing, act }) {
  const waits = field.state === "second" || (field.state === "open" && ["flagged", "sample"].includes(field.kind));
  const onclick = () => !isCurrent && act.moveTo(field.pointer);
  const attributes = { class: [isCurrent && "current", waits && "waits"], "data-pointer": field.pointer, onclick };
  const head = h("div.head", {},
    h("bdi.name", {}, fieldName(field.pointer)),
    h("span.value", {}, isCurrent ? h("span.hint", {}, field.editor.description) : value(field.value_json, { brief: true })),
    isCurrent && field.page && record.pages.length > 1 && h("span.hint", {}, `page ${field.page}`),
    (field.kind === "flagged" || (isCurrent && field.kind !== "sample")) && field.state === "open" && field.risk != null && h("span.risk", { class: [field.kind === "flagged" && "high"] }, `risk ${percent(field.risk)}`),
    badge({ ...field, skipped: field.skipped_by.length > 0 }));
  if (!isCurrent) return h("li.field", attributes, head);
  const details = h("div", { id: "details" }, readings(field, act), notes(field, record));
  const label = { "aria-label": fieldName(field.pointer), "aria-describedby": "details", "aria-current": "true" };
  return h("li.field", { ...attributes, ...label, tabindex: 0 }, head, details, editing ?? actions(field, act));
}

export function fieldList(record, pointer, editing, act) {
  const rows = record.fields.map((field) => row(field, field.pointer === pointer, { record, editing, act }));
  return h("ul.fields", { "aria-label": "Fields" }, rows);
}
