// One decision for every field that matches the filters, after a count and a confirmation.
import { post, postUntilAnswered } from "./api.js";
import { button, dialog, fill, h } from "./dom.js";
import { undoBulk } from "./undo.js";
import { count, fieldName, sentence } from "./words.js";

const PATIENCE_MS = 600_000;
const TYPING_MS = 300;
const LEFT = {
  leased: "in documents that someone has open or has a draft on",
  worked_on: "that someone has already worked on",
  in_replaced_list: "inside a list that this replaces",
  no_other_value: "with no other value",
  schema_failed: "that can't take this value",
  rule_failed: "for which a check would fail",
  invalid_change: "that this can't apply to",
};

const leftLines = (verb, left) => Object.entries(left).map(([cause, n]) => `${verb} ${count(n, "field")} ${LEFT[cause]}.`);

export function showBulk(filter, onChange) {
  const choices = [["keep", "Keep the extracted value"], ["other", "Take the other value"], ["absent", "Mark absent"]];
  if (filter.field) choices.push(["edit", `Set ${fieldName(filter.field)} to…`]);
  const action = h("select", { "aria-label": "Decision", onchange: () => attempt(ask) },
    choices.map(([value, words]) => h("option", { value }, words)));
  const given = h("input", { "aria-label": "The value", placeholder: "The value", hidden: true, oninput: onTyping });
  const outcome = h("div", { role: "status" });
  const box = dialog("Decide all that match", h("div.inputs", {}, action, given), outcome);
  const decision = () => ({ action: action.value, ...(action.value === "edit" && { text: given.value }) });
  let [asked, typing] = [0, null];

  const attempt = (work) => work().catch((error) => {
    action.disabled = given.disabled = false;
    const doubt = error.code === "unknown" && "Some or all of this may have been saved. Browse lists your bulk decisions. ";
    fill(outcome, h("p.problem", {}, doubt, sentence(error.message)), button("Count again", null, () => attempt(ask)));
    if (doubt) onChange();
  });

  function onTyping() {
    asked++;
    fill(outcome);
    clearTimeout(typing);
    typing = setTimeout(() => attempt(ask), TYPING_MS);
  }

  async function ask() {
    given.hidden = action.value !== "edit";
    const [turn, body] = [++asked, { filter, decision: decision() }];
    if (!given.hidden && !given.value.trim()) return fill(outcome);
    fill(outcome, h("p.hint", {}, "Counting…"));
    const { fields, records, left, more, objection, value, confirm } = await post("bulk", body);
    if (turn !== asked) return;
    fill(outcome,
      value != null && h("p", {}, "The value is read as ", h("strong", {}, h("bdi", {}, String(value))), "."),
      h("p", {}, fields
        ? `This decides ${count(fields, "field")} in ${count(records, "document")}, in your name and without showing them.`
        : "This would decide no field."),
      leftLines("It leaves", left).map((line) => h("p", {}, line)),
      objection && h("p.problem", {}, sentence(objection)),
      more && h("p", {}, "Those are the riskiest. Do it again for the rest."),
      h("p.hint", {}, "Bulk decisions are marked as such, and count in no labels or estimates. Spot checks are left out."),
      h("div.actions", {},
        fields > 0 && button(`Decide ${count(fields, "field")}`, null, () => attempt(() => apply({ ...body, confirm })), "primary"),
        button("Cancel", null, () => box.close())));
  }

  function finish(lines, ...more) {
    const done = button("Done", null, () => box.close(), "primary");
    fill(outcome, lines.map((line) => h("p", {}, line)), h("div.actions", {}, done, more));
    done.focus();
    onChange();
  }

  async function apply(body) {
    fill(outcome, h("p", {}, "Saving…"));
    action.disabled = given.disabled = true;
    const { save, decided, left } = await postUntilAnswered("bulk", body, { patience: PATIENCE_MS });
    finish([`Decided ${count(decided, "field")}.`, ...leftLines("Left", left)],
      save && button("Undo", null, () => attempt(async () => finish(await undoBulk(save)))));
  }

  action.focus();
  attempt(ask);
}
