// The list of a record's fields. The current one opens up, and the others stay one line each.
import { asksForAttention, currentAttributes, details, head } from "./details.js";
import { h } from "./dom.js";
import { grid } from "./grid.js";

function row(field, view) {
  const { record, pointer, editing, act } = view;
  const isCurrent = field.pointer === pointer;
  const attributes = { class: [isCurrent && "current", asksForAttention(field) && "waits"], "data-pointer": field.pointer };
  const line = isCurrent
    ? h("li.field", { ...attributes, ...currentAttributes(field) }, details(field, record, act, editing && [editing.input, editing.controls]))
    : h("li.field", { ...attributes, onclick: () => act.goTo(field.pointer) }, head(field, record, false));
  return [line, record.lists[field.pointer]?.length > 0 && h("li.list", {}, grid(field.pointer, view))];
}

// `view` has the record, the current `pointer`, the open editor as `editing`, and `act`.
export function fieldList(view) {
  const { record, pointer, editing, act } = view;
  const cell = record.fields.find((field) => field.pointer === pointer && field.item != null);
  const editor = editing && [editing.isJson && editing.input, editing.controls];
  return [
    h("ul.fields", { "aria-label": "Fields" }, record.fields.filter((field) => field.item == null).map((field) => row(field, view))),
    cell && h("div.inspector", {}, details(cell, record, act, editor)),
  ];
}
