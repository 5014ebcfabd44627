// A record's history.
import { dialog, h, table } from "./dom.js";
import { fieldName, value, when } from "./words.js";

const ACTIONS = {
  keep: "Kept", other: "Took the other value", absent: "Marked absent", edit: "Edited",
  insert: "Inserted", delete: "Deleted", skip: "Skipped", undo: "Undid a decision",
};

export function showHistory({ decisions }) {
  const undone = new Set(decisions.map((decision) => decision.undoes));
  const shown = (item) => value(JSON.stringify(item ?? null));
  const row = (decision) => h("tr", { class: [undone.has(decision.save) && "undone"] },
    h("td.when", {}, when(decision.at)),
    h("td", {}, decision.reviewer),
    h("td", {}, fieldName(decision.pointer)),
    h("td", {}, ACTIONS[decision.action], decision.bulk && ", in bulk", undone.has(decision.save) && " (undone)",
      decision.accepted_rules && `, though the check “${decision.accepted_rules.join("” and “").replaceAll("_", " ")}” fails`),
    h("td", {}, "previous" in decision && [shown(decision.previous), " → "],
      ("value" in decision || "previous" in decision) && shown(decision.value)));
  dialog("History", decisions.length
    ? table("Decisions", ["When", "Who", "Field", "What", "Value"], decisions.map(row))
    : h("p.hint", {}, "Nobody has decided anything on this record yet.")).classList.add("wide");
}
