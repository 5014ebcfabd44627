// One decision for every field that matches the filters, after a count and a confirmation.
import { post } from "./api.js";
import { button, dialog, fill, h } from "./dom.js";
import { count, fieldName, sentence } from "./words.js";

const LEFT = {
  leased: "with another reviewer",
  no_other_value: "with no other value",
  schema_failed: "that would break the schema",
  rule_failed: "that would fail a rule",
  invalid_change: "that this can't apply to",
};

export function showBulk(filter, onChange) {
  const choices = [["keep", "Keep the extracted value"], ["other", "Take the other value"], ["absent", "Mark absent"]];
  if (filter.field) choices.push(["edit", `Set ${fieldName(filter.field)} to…`]);
  const action = h("select", { "aria-label": "Decision", onchange: () => attempt(ask) },
    choices.map(([value, words]) => h("option", { value }, words)));
  const given = h("input", { "aria-label": "The value, as JSON", placeholder: 'As JSON: "card", 12.5 or true', hidden: true, oninput: () => attempt(ask) });
  const outcome = h("div", { role: "status" });
  const box = dialog("Decide all that match", h("div.inputs", {}, action, given), outcome);
  const decision = () => ({ action: action.value, ...(action.value === "edit" && { value_json: given.value }) });
  const attempt = (work) => work().catch((error) =>
    fill(outcome, h("p.problem", {}, sentence(error.message)), error.code === "stale" && button("Count again", null, () => attempt(ask))));
  let asked = 0;

  async function ask() {
    given.hidden = action.value !== "edit";
    const [turn, body] = [++asked, { filter, decision: decision() }];
    fill(outcome);
    if (!given.hidden && !given.value) return;
    const { fields, records, more, confirm } = await post("bulk", body);
    if (turn !== asked) return;
    fill(outcome,
      h("p", {}, fields
        ? `This decides ${count(fields, "field")} in ${count(records, "document")}, in your name and without showing them.`
        : "No open field that you can decide matches these filters."),
      more && h("p", {}, "Those are the riskiest. Do it again for the rest."),
      h("p.hint", {}, "Spot checks are left out, since they count only if someone looks at them."),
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
    const { save, decided, left } = await post("bulk", body);
    action.disabled = given.disabled = true;
    const undo = async () => {
      const reply = await post("undo", { save });
      finish([`Undone in ${count(reply.records.length, "document")}.`,
        ...(reply.left ? [`Left ${count(reply.left, "document")} that someone has since worked on.`] : [])]);
    };
    finish([`Decided ${count(decided, "field")}.`, ...Object.entries(left).map(([cause, n]) => `Left ${count(n, "field")} ${LEFT[cause]}.`)],
      save && button("Undo", null, () => attempt(undo)));
  }

  action.focus();
  attempt(ask);
}
