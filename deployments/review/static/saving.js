// Saves a change, and goes on to whatever the reviewer is likely to want next.
import { postUntilAnswered, withQuery } from "./api.js";
import { hush, toast } from "./dom.js";
import { indexOf, inRow, isInside, parentOf } from "./pointers.js";
import { forgetTyping } from "./typing.js";
import { fieldName, plain } from "./words.js";

const DONE = { keep: "Kept", other: "Changed", absent: "Marked absent", edit: "Changed", skip: "Skipped", insert: "Inserted", delete: "Deleted" };

// An insert, or an edit without a value, makes blanks to fill in.
const isOpening = (change) => change.action === "insert" || (change.action === "edit" && !("value_json" in change || "text" in change));

// The draft is sent again before the change. Says whether it was saved or drafted.
export async function save(desk, change, { accepted = [], stays = false } = {}) {
  const { record, filter, visit } = desk;
  const changes = [...desk.drafted, ...(change ? [change] : [])];
  const last = changes.at(-1);
  const path = withQuery(`records/${record.record}/decisions`, { around: last.pointer });
  let reply;
  try {
    reply = await postUntilAnswered(path, { version: record.version, changes, filter, accept_rules: accepted });
  } catch (refusal) {
    await onRefusal(desk, refusal);
    return false;
  }
  forgetTyping(record);
  desk.app.refresh();
  if (desk.isClosed) return false;
  const leftBefore = desk.left;
  if (last.action === "skip") visit.skipped.add(last.pointer);
  visit.hasReshaped ||= ["insert", "delete"].includes(last.action);
  desk.show(reply.record, placeAfter(desk, last, reply.record));
  if (reply.save) toast(confirmation(desk, last));
  else hush();
  if (!stays && !isOpening(last) && last.action !== "delete") await moveOn(desk, last, leftBefore);
  return true;
}

// Gives the pointer of the first change that was taken out of the draft.
export async function shortenDraft(desk, steps_left) {
  const { pointer } = desk.drafted[steps_left];
  await postUntilAnswered(`internal/records/${desk.record.record}/draft`, { steps_left });
  await desk.open(desk.record.record, pointer);
  desk.app.refresh();
  return pointer;
}

async function onRefusal(desk, refusal) {
  desk.gate.dropKeys();
  if (desk.editing && ["schema_failed", "bad_request", "invalid_change"].includes(refusal.code)) return desk.editing.complain(refusal.message);
  if (refusal.code === "not_found") {
    forgetTyping(desk.record);
    await desk.advance();
    desk.app.refresh();
    throw Object.assign(refusal, { message: "not saved: that document has been deleted from the queue" });
  }
  if (["stale", "leased"].includes(refusal.code)) await desk.open(desk.record.record, desk.pointer);
  const message = refusal.code === "unknown"
    ? `this may or may not have been saved: ${refusal.message}. It is safe to do it again`
    : `not saved: ${refusal.message}`;
  throw Object.assign(refusal, { message });
}

function placeAfter({ field, pointer }, change, record) {
  if (change.action === "delete" && change.pointer === field?.item) {
    const list = parentOf(change.pointer);
    const rows = record.lists[list].length;
    return rows ? inRow(field, Math.min(indexOf(change.pointer), rows - 1)) : list;
  }
  const inside = record.fields.find((each) => isInside(each.pointer, change.pointer));
  if (isOpening(change) && inside) return inside.pointer;
  return change.pointer === "" ? pointer : change.pointer;
}

function confirmation(desk, { action, pointer }) {
  const field = desk.fieldAt(pointer);
  if (pointer === "" && !field) return "Changed the record";
  const value = ["edit", "other"].includes(action) && field?.editor.type !== "list" && field?.value_json;
  return `${DONE[action]}: ${fieldName(pointer)}${value ? `, to ${plain(value).slice(0, 80)}` : ""}`;
}

async function moveOn(desk, change, leftBefore) {
  // After a list has grown or shrunk there is usually more to do in it.
  const mayHaveMore = desk.visit.hasReshaped && change.action !== "keep";
  if (desk.visit.hadWork && !desk.left && !desk.isHeld && !mayHaveMore) return desk.advance();
  if (desk.isHeld) desk.gate.dropKeys();
  if (desk.left < leftBefore) await desk.goTo(nextToDo(desk));
}

// A list is worked through in its order, and all else by risk. A draft stays in its row.
function nextToDo({ record, field, todo }) {
  const next = record.fields.slice(record.fields.indexOf(field) + 1).find(({ pointer }) => todo.includes(pointer));
  const inList = field?.item != null && next?.item != null ? next : null;
  if (record.draft) return inList?.item === field?.item ? inList?.pointer : null;
  return inList?.pointer ?? todo[0] ?? record.held_by_rule[0];
}
