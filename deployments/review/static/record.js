// The pane beside the document: what is left to do, why a change is held, and the fields.
import { button, dialog, h } from "./dom.js";
import { fieldList } from "./fields.js";
import { count, fieldName, sentence, value } from "./words.js";

const STEPS = { keep: "keep", other: "take another value", absent: "mark absent", insert: "insert", delete: "delete", skip: "skip" };

const banner = (words, ...actions) => h("div.banner", { role: actions.length > 0 && "alert" }, words, actions.length > 0 && h("div.actions", {}, actions));

const step = (change) => h("li", {}, `${fieldName(change.pointer)}: `, STEPS[change.action] ?? value(change.value_json, { brief: true }));

function confirmDiscard(changes, act) {
  const discard = () => {
    box.close();
    act.discard();
  };
  const box = dialog("Discard these changes?", h("ul.notes", {}, changes.map(step)), h("p.hint", {}, "This can't be undone. Undo takes back only the last of them."),
    h("div.actions", {}, button("Discard them", null, discard, "primary"), button("Cancel", null, () => box.close())));
}

function draftBanner({ changes, is_outdated, obstacle, rules }, act) {
  const discard = button(`Discard ${count(changes.length, "change")}`, null, () => (changes.length > 1 ? confirmDiscard(changes, act) : act.discard()));
  if (is_outdated) {
    return banner([h("p", {}, h("strong", {}, "These changes of yours were not saved, "), "and the record has changed since. Discard them, and make again those that still hold."),
      h("ul.notes", {}, changes.map(step))], discard);
  }
  const advice = obstacle && ` ${sentence(obstacle.message)} ${rules.length ? "Correct a value, or save anyway if the document says so." : "It is saved once that is put right."}`;
  const canSave = !obstacle || rules.length > 0;
  return banner(h("p", {}, h("strong", {}, "Not saved yet, but kept as your draft."), advice),
    canSave && button(obstacle ? "Save anyway" : "Save", "⇧Enter", act.accept), discard);
}

function bannerOf(record, act) {
  if (record.held_by) return banner(h("p", {}, `${record.held_by} is reviewing this record, so you can only look.`));
  if (record.error) return banner(h("p", {}, `This document failed, and has no data: ${record.error.message}`));
  if (record.draft) return draftBanner(record.draft, act);
  if (!record.held_by_rule.length) return null;
  const messages = record.failing.filter((rule) => !rule.is_accepted).map((rule) => sentence(rule.message));
  return banner(h("p", {}, h("strong", {}, "This document is held back. "), messages.join(" "), " Correct a value, or accept it if the document itself says so."),
    button("Accept it as it is", "⇧Enter", act.accept));
}

export function recordPane(record, act, { pointer, editing, left }) {
  const isHeld = record.draft || record.held_by_rule.length > 0;
  const progress = record.draft ? count(record.draft.changes.length, "unsaved change")
    : left ? `${left.toLocaleString("en")} to review here`
    : isHeld ? "A check still fails" : "Nothing left to review here";
  return [
    h("header", {},
      h("div.names", {}, h("h2", {}, "Fields"), h("p", {}, progress)),
      button("Undo", "u", act.undo, "plain"),
      button("Next document", "n", act.next, left || isHeld ? "plain" : "primary")),
    bannerOf(record, act),
    fieldList({ record, pointer, editing, act }),
  ];
}
