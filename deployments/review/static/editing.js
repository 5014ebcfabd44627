// Opens editors on the desk's record, and fills them from the document or from unfinished typing.
import { get, post } from "./api.js";
import { $, alarm, button, toast } from "./dom.js";
import { canBeFilled, editor } from "./editor.js";
import { neighbour } from "./pointers.js";
import { save } from "./saving.js";
import { forgetTyping, keepTyping, typingIn } from "./typing.js";
import { fieldName } from "./words.js";

const readAsValue = async ({ record }, pointer, text) => (await post(`records/${record.record}/selection`, { pointer, text })).value_json;

function openEditor(desk, pointer, shape, before) {
  desk.editing = editor(pointer, shape, before, {
    // With a `direction`, the reviewer is tabbing through a grid.
    onSave: (given, direction) => desk.gate.run(async () => {
      // Keys pressed during the save are for what comes next, and the editor would swallow them.
      $(".field.current").focus({ preventScroll: true });
      if (!await save(desk, { action: "edit", pointer, ...given }, { stays: Boolean(direction) })) return;
      if (direction) await editBeside(desk, direction);
      else if (desk.field?.kind === "added" && desk.field.state === "open") editCell(desk);
    }, "Saving…"),
    onCancel(direction) {
      forgetTyping(desk.record);
      desk.editing = null;
      desk.showFields();
      if (direction) desk.gate.run(() => editBeside(desk, direction));
    },
    onInput: (text) => keepTyping(desk.record, { version: desk.record.version, pointer, origin: desk.fieldAt(pointer)?.origin, text }),
    read: (text) => readAsValue(desk, pointer, text),
  });
  desk.showFields();
}

// The pointer "" stands for the whole record.
export async function edit(desk, pointer) {
  const field = desk.fieldAt(pointer);
  if (field && canBeFilled(field.editor)) return openEditor(desk, pointer, field.editor, field.value_json);
  // The page's own view leaves out long lists, and the record as a whole.
  const { record: number, version, draft } = desk.record;
  const changes = draft?.is_outdated ? [] : desk.drafted;
  const { record } = await (changes.length ? post(`records/${number}/preview`, { version, changes }) : get(`records/${number}`));
  openEditor(desk, pointer, { type: "json" }, pointer ? record.fields.find((each) => each.pointer === pointer).value_json : record.data_json);
}

// Someone who fills in a row goes on typing, and their letters must not be taken as commands.
export function editCell(desk) {
  const { field } = desk;
  if (field?.item != null && canBeFilled(field.editor)) openEditor(desk, field.pointer, field.editor, field.value_json);
}

async function editBeside(desk, direction) {
  await desk.goTo(neighbour(desk.record, desk.field, direction));
  editCell(desk);
}

// What someone has typed is never dropped for a click elsewhere. Says whether they may go on.
export function mayLeaveEditor({ editing }) {
  if (!editing?.isDirty()) return true;
  editing.complain("press Enter to save this, or Esc to drop it");
  return false;
}

// `owner` is the field in whose box the words stand, if any.
export async function fillFromDocument(desk, { text, span, owner }) {
  const { field } = desk;
  if (!field || !canBeFilled(field.editor)) {
    if (owner == null) return toast("Choose a field to fill first.");
    return mayLeaveEditor(desk) && desk.goTo(owner);
  }
  const json = await readAsValue(desk, field.pointer, text);
  if (desk.editing?.pointer !== field.pointer) {
    if (!mayLeaveEditor(desk)) return;
    openEditor(desk, field.pointer, field.editor, field.value_json);
  }
  const goToOwner = () => {
    desk.editing.cancel();
    desk.act.goTo(owner);
  };
  const isAnothers = owner != null && owner !== field.pointer;
  desk.editing.pick(json, span, isAnothers && button(`Go to ${fieldName(owner)} instead`, null, goToOwner, "plain"));
}

export async function resumeTyping(desk) {
  const typing = typingIn(desk.record);
  if (!typing) return;
  await desk.goTo(typing.pointer || null);
  // Its row may have moved since.
  const pointer = typing.origin == null ? typing.pointer : desk.record.fields.find(({ origin }) => origin === typing.origin)?.pointer;
  if (pointer !== "" && !desk.fieldAt(pointer)) {
    forgetTyping(desk.record);
    return alarm(`You had typed “${typing.text}” for ${fieldName(typing.pointer)}, which is no longer there.`);
  }
  await desk.goTo(pointer || null);
  await edit(desk, pointer);
  desk.editing.type(typing.text);
  if (typing.version !== desk.record.version) desk.editing.complain("the record has changed since you typed this, so look at it again");
}
