// A list as a grid: a row for each item, and below it the sum.
import { asksForAttention, currentAttributes } from "./details.js";
import { button, h } from "./dom.js";
import { columnOf, indexOf, inRow, isInside, parentOf } from "./pointers.js";
import { fieldName, number, value } from "./words.js";

const isNumeric = (field) => ["number", "integer"].includes(field.editor.type);

function cell(field, { pointer, editing, act }) {
  if (!field) return h("td");
  const isCurrent = field.pointer === pointer;
  const kinds = [isCurrent && "current", asksForAttention(field) && "waits", isNumeric(field) && "number",
    field.state === "done" && (field.changed ? "changed" : "settled")];
  const attributes = { class: kinds, role: "gridcell", "data-pointer": field.pointer };
  if (isCurrent && editing && !editing.isJson) return h("td.field.editing", { ...attributes, ...currentAttributes(field) }, editing.input);
  // So a double click edits any cell.
  const onclick = () => (isCurrent ? act.edit() : act.goTo(field.pointer));
  return h("td.field", { ...attributes, ...(isCurrent && currentAttributes(field)), onclick }, value(field.value_json, { brief: true }));
}

function footer(list, firstCell, { record, act }) {
  const { length, start, rows, sum } = record.lists[list];
  const turn = (label, index) => index >= 0 && index < length && button(label, null, () => act.goTo(inRow(firstCell, index)), "plain");
  const tone = sum?.matches == null ? null : sum.matches ? "good" : "flag";
  return h("div.grid-foot", {},
    button("Add a row", null, () => act.addRow(list), "plain"),
    length > rows && [
      turn("Earlier", start - rows),
      h("span.hint", {}, `Rows ${number(start + 1)} to ${number(Math.min(start + rows, length))} of ${number(length)}`),
      turn("Later", start + rows)],
    sum && h("span.sum", { class: [tone] }, { good: "✓ ", flag: "≠ " }[tone], sum.words));
}

export function grid(list, view) {
  const { record, pointer } = view;
  const cells = record.fields.filter((field) => field.item != null && parentOf(field.item) === list);
  if (!cells.length) return null;
  const columns = new Map(cells.map((field) => [columnOf(field), field]));
  const rows = new Map(cells.map((field) => [field.item, new Map()]));
  for (const field of cells) rows.get(field.item).set(columnOf(field), field);
  const heading = (field) => h("th", { scope: "col", class: [isNumeric(field) && "number"], title: field.editor.description }, fieldName(field.pointer, field.item.split("/").length - 1));
  const row = ([item, byColumn]) => h("tr", {},
    h("th", { scope: "row" }, String(indexOf(item) + 1)), [...columns.keys()].map((column) => cell(byColumn.get(column), view)));
  // A list inside an item is opened while that item is the current one.
  const inner = cells.filter((field) => field.pointer in record.lists && (pointer === field.item || isInside(pointer, field.item)));
  return [
    h("div.grid", {}, h("table", { role: "grid", "aria-label": fieldName(list), "aria-rowcount": record.lists[list].length + 1 },
      h("thead", {}, h("tr", {}, h("td"), [...columns.values()].map(heading))), h("tbody", {}, [...rows].map(row)))),
    footer(list, cells[0], view),
    inner.map((field) => record.lists[field.pointer].length > 0 && h("div.inner", {}, h("p.hint", {}, fieldName(field.pointer)), grid(field.pointer, view))),
  ];
}
