// The keys, and a record's history.
import { dialog, h, table } from "./dom.js";
import { fieldName, value } from "./words.js";

const KEYS = {
  Decide: [
    ["k", "Keep the value"], ["o", "Take the other value"], ["a", "Mark it absent"], ["e", "Edit it"],
    ["s", "Skip it, and leave it to others"], ["u", "Undo your last decision"],
    ["i", "Insert an item in a list"], ["d", "Delete this item of a list"], ["w", "Edit the whole record as JSON"],
  ],
  Move: [
    ["↑ ↓", "Previous or next field"], ["n", "Next document"], ["b", "Back to the last document"],
    ["f", "Open the original file"], ["h", "This record's history"], ["/", "Search"], ["?", "These keys"],
  ],
};
const ACTIONS = {
  keep: "Kept", other: "Took the other value", absent: "Marked absent", edit: "Edited",
  insert: "Inserted", delete: "Deleted", skip: "Skipped", undo: "Undid a decision",
};

export function showKeys() {
  const group = ([title, keys]) => h("section", {}, h("h3", {}, title),
    h("dl", {}, keys.map(([key, words]) => h("div", {}, h("dt", {}, h("kbd", {}, key)), h("dd", {}, words)))));
  dialog("Keys", h("div.keys", {}, Object.entries(KEYS).map(group)),
    h("p.hint", {}, "Select text in the document to fill the current field with it. Decisions are saved as you make them."));
}

export function showHistory({ decisions }) {
  const undone = new Set(decisions.map((decision) => decision.undoes));
  const shown = (item) => value(JSON.stringify(item ?? null));
  const row = (decision) => h("tr", { class: [undone.has(decision.save) && "undone"] },
    h("td.when", {}, new Date(decision.at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })),
    h("td", {}, decision.reviewer),
    h("td", {}, fieldName(decision.pointer)),
    h("td", {}, ACTIONS[decision.action], decision.bulk && ", in bulk", undone.has(decision.save) && " (undone)",
      decision.accepted_rules && `, though ${decision.accepted_rules.join(" and ")} fails`),
    h("td", {}, "previous" in decision && [shown(decision.previous), " → "],
      ("value" in decision || "previous" in decision) && shown(decision.value)));
  dialog("History", decisions.length
    ? table("Decisions", ["When", "Who", "Field", "What", "Value"], decisions.map(row))
    : h("p.hint", {}, "Nobody has decided anything on this record yet.")).classList.add("wide");
}
