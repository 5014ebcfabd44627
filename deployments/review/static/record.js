// The pane beside the document: what is left to do, why a change is held, and the fields.
import { button, h } from "./dom.js";
import { fieldList } from "./fields.js";
import { count, sentence } from "./words.js";

function banner(record, draft, act) {
  if (record.held_by) return h("div.banner", {}, h("p", {}, `${record.held_by} is reviewing this record, so you can only look.`));
  if (record.error) return h("div.banner", {}, h("p", {}, `This document failed, and has no data: ${record.error.message}`));
  if (!draft) return null;
  const { rules } = draft.refusal.details;
  const causes = rules?.map((rule) => `The rule ${rule.name} would fail${rule.message ? `: ${rule.message}` : ""}.`);
  return h("div.banner", { role: "alert" },
    h("p", {}, h("strong", {}, "Not saved yet. "), causes?.join(" ") ?? sentence(draft.refusal.message),
      ` Change another field to put it right${rules ? ", or save anyway if the document itself says so" : ""}.`),
    h("div.actions", {}, rules && button("Save anyway", "⇧Enter", act.accept), button("Discard", "Esc", act.discard)));
}

export function recordPane(record, act, { pointer, editing, draft, left, canUndo }) {
  const progress = draft ? count(draft.changes.length, "unsaved change") : left ? `${left} to review here` : "Nothing left to review here";
  return [
    h("header", {},
      h("div.names", {}, h("h2", {}, "Fields"), h("p", {}, progress)),
      canUndo && button("Undo", "u", act.undo, "plain"),
      button("Next document", "n", act.next, left || draft ? "plain" : "primary")),
    banner(record, draft, act),
    fieldList(record, pointer, editing?.element, act),
  ];
}
