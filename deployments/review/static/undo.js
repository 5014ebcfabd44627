// Takes back saves. The server knows which are the reviewer's latest, so a reload loses none.
import { get, postUntilAnswered } from "./api.js";
import { button, dialog, fill, h } from "./dom.js";
import { count, sentence, when } from "./words.js";

const BULK_PATIENCE_MS = 300_000;
const IN_BULK = { keep: "Kept", other: "Took the other value of", absent: "Marked absent", edit: "Set" };

// Saves on which others have since built. Undo passes over them once it has said so.
const stuck = new Set();

export async function latestSave() {
  const { saves } = await get("internal/saves");
  return saves.find(({ save, undone_in }) => !undone_in && !stuck.has(save));
}

async function send(path, save, options) {
  try {
    return await postUntilAnswered(path, { save }, options);
  } catch (refusal) {
    // The reply to an earlier attempt was lost.
    if (refusal.details?.undone) return { left: 0 };
    if (["stale", "schema_failed"].includes(refusal.code)) stuck.add(save);
    const outcome = refusal.code === "unknown" ? "this may not have been undone" : "not undone";
    throw Object.assign(refusal, { message: `${outcome}: ${refusal.message}` });
  }
}

export const undoLastStep = (save) => send("undo?one_step=true", save);

// Gives the lines that say what came of it.
export async function undoBulk(save) {
  const { records, left } = await send("undo", save, { patience: BULK_PATIENCE_MS });
  return [records ? `Undone in ${count(records.length, "document")}.` : "Undone.",
    ...(left ? [`Left ${count(left, "document")} in which someone has since decided the same fields.`] : [])];
}

export const describeBulk = ({ action, fields, records, undone_in, at }) =>
  `${when(at * 1000)}: ${IN_BULK[action]} ${count(fields, "field")} in ${count(records, "document")}${undone_in ? `, undone in ${undone_in}` : ""}.`;

export function confirmBulkUndo(bulk, onChange) {
  const outcome = h("div", { role: "status" });
  const box = dialog("Undo this bulk decision?", h("p", {}, describeBulk(bulk)), outcome);
  const undo = async () => {
    fill(outcome, h("p", {}, "Undoing…"));
    const lines = await undoBulk(bulk.save).catch((refusal) => [sentence(refusal.message)]);
    const done = button("Done", null, () => box.close(), "primary");
    fill(outcome, lines.map((line) => h("p", {}, line)), h("div.actions", {}, done));
    done.focus();
    onChange();
  };
  fill(outcome, h("div.actions", {}, button("Undo it", null, undo, "primary"), button("Cancel", null, () => box.close())));
}
