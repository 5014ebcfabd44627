// The review page: the steps that a reviewer can take on a record, by key or by button.
import { get } from "./api.js";
import { Desk } from "./desk.js";
import { openOriginal } from "./document.js";
import { alarm, button, empty, fill, main, toast } from "./dom.js";
import { edit, editCell, fillFromDocument, mayLeaveEditor, resumeTyping } from "./editing.js";
import { isFiltered } from "./filters.js";
import { Gate } from "./gate.js";
import { showHistory } from "./history.js";
import { isTyping, keyOf, stepFor } from "./keys.js";
import { numberedOffers } from "./offers.js";
import { indexOf, neighbour, parentOf } from "./pointers.js";
import { save, shortenDraft } from "./saving.js";
import { lastTypedIn } from "./typing.js";
import { confirmBulkUndo, latestSave, undoLastStep } from "./undo.js";
import { fieldName, sentence } from "./words.js";

function decidingSteps(desk) {
  const decide = (action, more) => desk.field && save(desk, { action, pointer: desk.pointer, ...more });
  const insertAt = async (pointer) => (await save(desk, { action: "insert", pointer })) && editCell(desk);
  const addRow = (list) => insertAt(`${list}/${desk.record.lists[list]?.length ?? 0}`);
  return {
    keep: () => decide("keep"),
    absent: () => decide("absent"),
    skip: () => (desk.record?.draft ? alarm("Save or discard your changes first.") : decide("skip")),
    other: () => (desk.field?.other_json === null ? toast("This field has no other value.") : decide("other")),
    take(number) {
      if (!desk.field) return;
      const offer = numberedOffers(desk.field)[number - 1];
      return offer ? decide("other", { offer: offer.index }) : toast(`This field has no value number ${number}.`);
    },
    addRow,
    insert() {
      const { editor, item } = desk.field ?? {};
      if (editor?.type === "list") return addRow(desk.pointer);
      if (item) return insertAt(`${parentOf(item)}/${indexOf(item) + 1}`);
      if (editor) toast("This field is not in a list.");
    },
    insertAbove: () => desk.field?.item && insertAt(desk.field.item),
    remove: () => (desk.field?.item === null ? toast("This field is not an item of a list.") : decide("delete", { pointer: desk.field?.item })),
    accept() {
      const { draft, held_by_rule = [], failing } = desk.record ?? {};
      if (draft) return draft.is_outdated || save(desk, null, { accepted: draft.rules });
      if (held_by_rule.length) return save(desk, { action: "keep", pointer: held_by_rule[0] }, { accepted: failing.map((rule) => rule.name) });
    },
    async discard() {
      await shortenDraft(desk, 0);
      toast("Discarded your unsaved changes.");
    },
    undo: () => undo(desk),
  };
}

// The last step may be in a draft, in a save or in a bulk decision.
async function undo(desk) {
  const [last] = desk.record?.draft ? [] : await Promise.all([latestSave(), desk.app.refresh()]);
  const [draft] = desk.app.overview.drafts;
  if (!desk.record?.draft && draft?.at > (last?.at ?? 0)) await desk.open(draft.record);
  if (desk.record?.draft) return toast(`Undone: ${fieldName(await shortenDraft(desk, desk.drafted.length - 1))}`);
  if (!last) return toast("You have nothing to undo.");
  if (last.bulk) return confirmBulkUndo(last, () => desk.gate.run(() => (desk.record ? desk.open(desk.record.record, desk.pointer) : desk.advance())));
  await undoLastStep(last.save);
  desk.visit?.skipped.delete(last.pointer);
  await desk.open(last.record, last.pointer);
  toast(`Undone: ${fieldName(last.pointer)}`);
  desk.app.refresh();
}

function movingSteps(desk) {
  const move = (direction) => () => desk.field && desk.goTo(neighbour(desk.record, desk.field, direction));

  // An absent object is edited by making blanks of its members.
  function editCurrent() {
    if (desk.field?.editor.type === "object") return save(desk, { action: "edit", pointer: desk.pointer });
    return desk.field && edit(desk, desk.pointer);
  }

  return {
    up: move("up"),
    down: move("down"),
    left: move("left"),
    right: move("right"),
    goTo: (pointer) => desk.goTo(pointer),
    edit: editCurrent,
    whole: () => desk.field && edit(desk, ""),
    async next() {
      const hadDraft = desk.record?.draft;
      if (!desk.record) desk.supply.startOver();
      await desk.advance();
      if (hadDraft) toast("Your unsaved changes are kept as a draft.");
    },
    back: async () => (await desk.goBack()) || toast("There is no earlier document."),
  };
}

// These leave an open editor as it is.
const lookingSteps = (desk) => ({
  original: () => desk.record && openOriginal(desk.record, desk.field?.boxes[0]?.page ?? desk.viewer.currentPage()),
  history: async () => desk.record && showHistory((await get(`records/${desk.record.record}`)).record),
  fill: (selection) => fillFromDocument(desk, selection),
});

export function reviewPage({ filter, record: wanted, at }, app) {
  const act = {};
  const gate = new Gate({ place: () => desk.record?.record, onKey, onError });
  const desk = new Desk({ filter, app, gate, act, onOpen: () => resumeTyping(desk) });

  for (const [steps, words] of [[decidingSteps(desk), "Saving…"], [movingSteps(desk), "Loading…"]]) {
    for (const [name, work] of Object.entries(steps)) act[name] = (given) => gate.run(() => mayLeaveEditor(desk) && work(given), words);
  }
  for (const [name, work] of Object.entries(lookingSteps(desk))) act[name] = (given) => gate.run(() => work(given), "Loading…");

  function onKey(key) {
    if (desk.editing) desk.editing.press(key);
    else if (stepFor(key) === "take") act.take(Number(key));
    else act[stepFor(key)]?.();
  }

  function onError(error) {
    desk.editing?.focus();
    if (desk.record || desk.isWaiting) alarm(sentence(error.message));
    else fill(main, empty("The queue can't be opened", sentence(error.message), button("Try again", "n", act.next, "primary")));
  }

  // Work that was left unfinished comes first.
  async function start() {
    if (!wanted && !isFiltered()) await app.refresh();
    const unfinished = isFiltered() ? null : lastTypedIn() ?? app.overview.drafts[0]?.record;
    const number = Number(wanted ?? unfinished);
    if (!number) return desk.advance();
    try {
      await desk.open(number, at);
    } catch (refusal) {
      if (refusal.code !== "not_found") throw refusal;
      await desk.advance();
      if (wanted) alarm(sentence(refusal.message));
    }
  }

  gate.run(start, "Loading…");

  return {
    // Says whether the key was taken.
    onKey(event) {
      desk.supply.noteActivity();
      const key = keyOf(event);
      const isArrow = key.startsWith("Arrow");
      if (isArrow && event.target.matches(".text, .pages")) return false;
      if (key === "Enter" && event.target.matches("button, a")) return false;
      if (desk.record && !gate.isBusy && !desk.editing && desk.viewer.press(key)) return true;
      if (!stepFor(key) && !(isTyping(key) && (gate.isBusy || desk.editing))) return false;
      // A key that is held down must not decide fields that nobody has seen.
      if (isArrow || !event.repeat) gate.press(key);
      return true;
    },
    onFind: () => Boolean(desk.record && desk.viewer.press("Find")),
    onPointerUp: () => desk.supply.noteActivity(),
    close() {
      gate.close();
      return desk.close();
    },
  };
}
