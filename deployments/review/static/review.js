// The review page: one record at a time, and the steps that a reviewer can take on it.
import { get, post, postUntilAnswered, withQuery } from "./api.js";
import { documentPane, openOriginal } from "./document.js";
import { $, alarm, button, empty, fill, h, hush, main, speak, toast } from "./dom.js";
import { canBeFilled, editor } from "./editor.js";
import { address, isChoosing, isFiltered } from "./filters.js";
import { Gate } from "./gate.js";
import { showHistory } from "./history.js";
import { isTyping, keyOf, stepFor } from "./keys.js";
import { numberedOffers } from "./offers.js";
import { indexOf, inRow, nearest, neighbour, parentOf } from "./pointers.js";
import { recordPane } from "./record.js";
import { Supply } from "./supply.js";
import { forgetTyping, keepTyping, lastTypedIn, typingIn } from "./typing.js";
import { confirmBulkUndo, latestSave, undoLastStep } from "./undo.js";
import { waitingPane } from "./waiting.js";
import { count, fieldName, learnNames, plain, sentence } from "./words.js";

const DONE = { keep: "Kept", other: "Changed", absent: "Marked absent", edit: "Changed", skip: "Skipped", insert: "Inserted", delete: "Deleted" };
const SAVING_STEPS = ["keep", "other", "take", "absent", "skip", "insert", "remove", "accept", "discard", "undo"];
const POLL_MS = 2000;
// It outlives a change of filter or page.
const visited = [];

export function reviewPage({ filter, record: wanted, at }, app) {
  const supply = new Supply(filter, app.session.lease_seconds);
  const gate = new Gate({ place: () => record?.record, onKey, onError });
  let record, viewer, waiting, pointer, editing, poll, isClosed;
  // What has happened since this record was opened.
  let visit = null;

  const fieldAt = (place) => record?.fields.find((each) => each.pointer === place);
  const field = () => fieldAt(pointer);
  const todo = () => record.todo.filter((each) => !visit.skipped.has(each));
  const left = () => record.todo_count - (record.todo.length - todo().length);
  const draftChanges = () => record.draft?.changes ?? [];

  // Showing

  function showFields() {
    if (isClosed) return;
    const scrollers = () => [$(".fields"), ...document.querySelectorAll(".grid")].filter(Boolean);
    const scrolled = scrollers().map((each) => [each.scrollLeft, each.scrollTop]);
    fill($(".pane.record"), recordPane(record, act, { pointer, editing, left: left() }));
    scrollers().forEach((each, n) => each.scrollTo(...(scrolled[n] ?? [0, 0])));
    viewer.show(record, field());
    $(".field.current")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    if (editing) editing.focus();
    else if (!isChoosing()) ($(".field.current") ?? main).focus({ preventScroll: true });
  }

  function show(shown, place) {
    if (isClosed) return;
    clearTimeout(poll);
    if (shown.record !== record?.record) {
      if (record) visited.push(record.record);
      visit = { skipped: new Set(), hadWork: false, hasReshaped: false };
      viewer = documentPane(shown, supply.documentOf(shown), act);
      fill(main, h("div.desk", {}, viewer.element, h("section.pane.record", { "aria-label": "Fields" })));
      speak(`Document ${shown.id}, ${count(shown.todo_count, "field")} to review`);
    }
    [record, waiting, editing] = [shown, null, null];
    learnNames(record.fields);
    visit.hadWork ||= left() > 0 || record.held_by_rule.length > 0 || Boolean(record.draft);
    pointer = nearest(record, place ?? draftChanges().at(-1)?.pointer ?? todo()[0] ?? record.held_by_rule[0] ?? "");
    // So that a reload, or Back from another page, returns here.
    history.replaceState(null, "", address("review", filter, { record: record.record, at: pointer }));
    showFields();
  }

  function showWaiting(found) {
    if (record) visited.push(record.record);
    [record, waiting, editing] = [null, found, null];
    history.replaceState(null, "", address("review", filter));
    const pane = waitingPane(waiting, app.overview, act, { hasPassed: supply.hasPassed });
    const title = $(".empty h2")?.textContent;
    // Someone who has tabbed to a button keeps their place.
    if (title !== pane.firstChild.textContent || (pane.textContent !== main.textContent && !$(".empty .actions :focus"))) {
      fill(main, pane);
      if (!isChoosing() && !$("dialog")) pane.firstChild.focus();
    }
    watch();
  }

  function onError(error) {
    editing?.focus();
    if (record || waiting) alarm(sentence(error.message));
    else fill(main, empty("The queue can't be opened", sentence(error.message), button("Try again", "n", act.next, "primary")));
  }

  // Moving

  async function advance() {
    const found = await supply.next(record);
    if (found.record) {
      show(found.record);
      return resumeTyping();
    }
    await app.refresh();
    if (!isClosed) showWaiting(found.waiting);
  }

  function watch() {
    clearTimeout(poll);
    poll = setTimeout(() => {
      if (record || isClosed) return;
      // A tab that nobody is at must not take leases.
      if (gate.isBusy || supply.isIdle || document.hidden || $("dialog")) watch();
      else gate.run(() => advance().catch(watch), "");
    }, POLL_MS);
  }

  async function reopen(number, place) {
    show(await supply.open(number, record, place), place);
    await resumeTyping();
  }

  // The rows of a long list are fetched when they are needed.
  async function goTo(place) {
    if (place == null) return;
    if (!fieldAt(place) && record.is_partial) return reopen(record.record, place);
    [pointer, editing] = [nearest(record, place), null];
    showFields();
  }

  async function start() {
    if (!wanted && !isFiltered()) await app.refresh();
    const unfinished = isFiltered() ? null : lastTypedIn() ?? app.overview.drafts[0]?.record;
    const number = Number(wanted ?? unfinished);
    if (!number) return advance();
    try {
      await reopen(number, at);
    } catch (refusal) {
      if (refusal.code !== "not_found") throw refusal;
      await advance();
      if (wanted) alarm(sentence(refusal.message));
    }
  }

  // Saving

  // With `moveBy`, the reviewer is tabbing through a grid, and goes on to the next cell.
  async function save(change, { accepted = [], moveBy = null } = {}) {
    const changes = [...draftChanges(), ...(change ? [change] : [])];
    const last = changes.at(-1);
    const path = withQuery(`records/${record.record}/decisions`, { around: last.pointer });
    let reply;
    try {
      reply = await postUntilAnswered(path, { version: record.version, changes, filter, accept_rules: accepted });
    } catch (refusal) {
      return onRefusal(refusal);
    }
    forgetTyping(record);
    app.refresh();
    if (isClosed) return;
    const leftBefore = left();
    const isOpening = last.action === "insert" || (last.action === "edit" && !("value_json" in last || "text" in last));
    if (last.action === "skip") visit.skipped.add(last.pointer);
    visit.hasReshaped ||= ["insert", "delete"].includes(last.action);
    show(reply.record, placeAfter(last, isOpening, reply.record));
    if (reply.save) toast(confirmation(last));
    else hush();
    if (moveBy) return editBeside(moveBy);
    if (isOpening) return editCurrentCell();
    if (last.action === "delete") return;
    const isHeld = record.draft || record.held_by_rule.length > 0;
    // After a list has grown or shrunk there is usually more to do in it.
    const mayHaveMore = visit.hasReshaped && last.action !== "keep";
    if (visit.hadWork && !left() && !isHeld && !mayHaveMore) return advance();
    if (isHeld) gate.dropKeys();
    if (left() < leftBefore) await goTo(nextToDo());
    if (last.action === "edit" && field().kind === "added" && field().state === "open") editCurrentCell();
  }

  function placeAfter(change, isOpening, shown) {
    const isGone = change.action === "delete" && change.pointer === field()?.item;
    if (isGone) {
      const list = parentOf(change.pointer);
      const rows = shown.lists[list].length;
      return rows ? inRow(field(), Math.min(indexOf(change.pointer), rows - 1)) : list;
    }
    const inside = shown.fields.find((each) => each.pointer.startsWith(`${change.pointer}/`));
    if (isOpening && inside) return inside.pointer;
    return change.pointer === "" ? pointer : change.pointer;
  }

  // A list is worked through in its order, and all else by risk.
  function nextToDo() {
    const open = new Set(todo());
    const later = record.fields.slice(record.fields.indexOf(field()) + 1).filter((each) => open.has(each.pointer));
    const inList = field()?.item != null && later[0]?.item != null ? later[0] : null;
    if (record.draft) return inList?.item === field()?.item ? inList?.pointer : null;
    return inList?.pointer ?? todo()[0] ?? record.held_by_rule[0];
  }

  function confirmation({ action, pointer: place }) {
    const value = ["edit", "other"].includes(action) && fieldAt(place)?.editor.type !== "list" && fieldAt(place)?.value_json;
    if (place === "" && !fieldAt(place)) return "Changed the record";
    return `${DONE[action]}: ${fieldName(place)}${value ? `, to ${plain(value).slice(0, 80)}` : ""}`;
  }

  async function onRefusal(refusal) {
    gate.dropKeys();
    if (editing && ["schema_failed", "bad_request", "invalid_change"].includes(refusal.code)) return editing.complain(refusal.message);
    if (["stale", "leased"].includes(refusal.code)) await reopen(record.record, pointer);
    const message = refusal.code === "unknown"
      ? `this may or may not have been saved: ${refusal.message}. It is safe to do it again`
      : `not saved: ${refusal.message}`;
    throw Object.assign(refusal, { message });
  }

  async function shortenDraft(steps_left) {
    const place = draftChanges()[steps_left].pointer;
    await postUntilAnswered(`internal/records/${record.record}/draft`, { steps_left });
    await reopen(record.record, place);
    app.refresh();
    return place;
  }

  // Editing

  function openEditor(place, shape, before) {
    editing = editor(place, shape, before, {
      onSave: (given, moveBy) => gate.run(() => {
        // Keys pressed during the save are for what comes next, and the editor would swallow them.
        $(".field.current").focus({ preventScroll: true });
        return save({ action: "edit", pointer: place, ...given }, { moveBy });
      }, "Saving…"),
      onCancel(moveBy) {
        forgetTyping(record);
        editing = null;
        showFields();
        if (moveBy) gate.run(() => editBeside(moveBy));
      },
      onInput: () => keepTyping(record, { version: record.version, pointer: place, origin: fieldAt(place)?.origin, text: editing.text() }),
      read: (text) => readAsValue(place, text),
    });
    showFields();
  }

  const readAsValue = async (place, text) => (await post(`records/${record.record}/selection`, { pointer: place, text })).value_json;

  // The page's own view leaves out long lists, and the record as a whole.
  async function editAsJson(place) {
    const changes = record.draft?.is_outdated ? [] : draftChanges();
    const path = `records/${record.record}`;
    const reply = await (changes.length ? post(`${path}/preview`, { version: record.version, changes }) : get(path));
    const whole = reply.record;
    openEditor(place, { type: "json" }, place ? whole.fields.find((each) => each.pointer === place).value_json : whole.data_json);
  }

  async function edit(place) {
    const { editor: shape, value_json } = fieldAt(place) ?? {};
    if (!shape || ["list", "json", "object"].includes(shape.type)) return editAsJson(place);
    openEditor(place, shape, value_json);
  }

  // Someone who fills in a row goes on typing, and their letters must not be taken as commands.
  function editCurrentCell() {
    if (field()?.item != null && canBeFilled(field().editor)) openEditor(pointer, field().editor, field().value_json);
  }

  async function editBeside(direction) {
    await goTo(neighbour(record, field(), direction));
    editCurrentCell();
  }

  async function resumeTyping() {
    const typing = !isClosed && typingIn(record);
    if (!typing) return;
    if (record.is_partial && !fieldAt(typing.pointer)) show(await supply.open(record.record, record, typing.pointer), typing.pointer);
    // Its row may have moved since.
    const place = typing.origin == null ? typing.pointer : record.fields.find(({ origin }) => origin === typing.origin)?.pointer;
    if (place !== "" && !fieldAt(place)) {
      forgetTyping(record);
      return alarm(`You had typed “${typing.text}” for ${fieldName(typing.pointer)}, which is no longer there.`);
    }
    if (place) pointer = place;
    await edit(place);
    editing.type(typing.text);
    if (typing.version !== record.version) editing.complain("the record has changed since you typed this, so look at it again");
  }

  const decide = (action) => () => field() && save({ action, pointer });
  const move = (direction) => () => field() && goTo(neighbour(record, field(), direction));

  const steps = {
    keep: decide("keep"),
    absent: decide("absent"),
    skip: () => (record?.draft ? alarm("Save or discard your changes first.") : decide("skip")()),
    other: () => field() && (field().other_json == null ? toast("This field has no other value.") : decide("other")()),
    take(number) {
      if (!field()) return;
      const offer = numberedOffers(field())[number - 1];
      return offer ? save({ action: "other", pointer, offer: offer.index }) : toast(`This field has no value number ${number}.`);
    },
    edit: () => field() && (field().editor.type === "object" ? decide("edit")() : edit(pointer)),
    whole: () => field() && editAsJson(""),
    insert(list) {
      const { editor: shape, item } = field() ?? {};
      const atEndOf = typeof list === "string" ? list : shape?.type === "list" ? pointer : null;
      if (atEndOf != null) return save({ action: "insert", pointer: `${atEndOf}/${record.lists[atEndOf]?.length ?? 0}` });
      if (item) return save({ action: "insert", pointer: `${parentOf(item)}/${indexOf(item) + 1}` });
      if (shape) toast("This field is not in a list.");
    },
    insertAbove: () => field()?.item && save({ action: "insert", pointer: field().item }),
    remove: () => field() && (field().item ? save({ action: "delete", pointer: field().item }) : toast("This field is not an item of a list.")),
    accept() {
      if (record?.draft) return record.draft.is_outdated || save(null, { accepted: record.draft.rules });
      const [held] = record?.held_by_rule ?? [];
      if (held != null) return save({ action: "keep", pointer: held }, { accepted: record.failing.map((rule) => rule.name) });
    },
    async discard() {
      await shortenDraft(0);
      toast("Discarded your unsaved changes.");
    },
    async undo() {
      const [last] = record?.draft ? [] : await Promise.all([latestSave(), app.refresh()]);
      const [draft] = app.overview.drafts;
      if (!record?.draft && draft?.at > (last?.at ?? 0)) await reopen(draft.record);
      if (record?.draft) return toast(`Undone: ${fieldName(await shortenDraft(draftChanges().length - 1))}`);
      if (!last) return toast("You have nothing to undo.");
      if (last.bulk) return confirmBulkUndo(last, () => gate.run(() => (record ? reopen(record.record, pointer) : advance())));
      await undoLastStep(last.save);
      visit?.skipped.delete(last.pointer);
      await reopen(last.record, last.pointer);
      toast(`Undone: ${fieldName(last.pointer)}`);
      app.refresh();
    },
    async next() {
      const hadDraft = record?.draft;
      if (!record) supply.startOver();
      await advance();
      if (hadDraft) toast("Your unsaved changes are kept as a draft.");
    },
    async back() {
      if (!visited.length) return toast("There is no earlier document.");
      const kept = visited.length - 1;
      await reopen(visited[kept]);
      visited.length = kept;
    },
    up: move("up"),
    down: move("down"),
    left: move("left"),
    right: move("right"),
    goTo,
    async editAt(place) {
      await goTo(place);
      await steps.edit();
    },
  };

  // These leave an open editor as it is.
  const asides = {
    original: () => record && openOriginal(record, field()?.boxes?.[0]?.page ?? viewer.currentPage()),
    history: async () => record && showHistory((await get(`records/${record.record}`)).record),
    // `owner` is the field in whose box the words stand, if any.
    async fill({ text, span, owner }) {
      if (!field() || !canBeFilled(field().editor)) return owner == null ? toast("Choose a field to fill first.") : leaveEditor(goTo, owner);
      const json = await readAsValue(pointer, text);
      if (editing?.pointer !== pointer || editing.isJson) {
        if (editing?.isDirty()) return editing.complain("press Enter to save this, or Esc to drop it");
        openEditor(pointer, field().editor, field().value_json);
      }
      const goToOwner = () => {
        editing.cancel();
        act.goTo(owner);
      };
      editing.pick(json, span, owner != null && owner !== pointer && button(`Go to ${fieldName(owner)} instead`, null, goToOwner, "plain"));
    },
  };

  // What someone has typed is never dropped for a click elsewhere.
  function leaveEditor(work, given) {
    if (editing?.isDirty()) return editing.complain("press Enter to save this, or Esc to drop it");
    return work(given);
  }

  const act = {};
  for (const [name, work] of Object.entries(steps)) {
    act[name] = (given) => gate.run(() => leaveEditor(work, given), SAVING_STEPS.includes(name) ? "Saving…" : undefined);
  }
  for (const [name, work] of Object.entries(asides)) act[name] = (given) => gate.run(() => work(given));

  function onKey(key) {
    if (editing) editing.press(key);
    else if (/^[1-9]$/.test(key)) act.take(Number(key));
    else act[stepFor(key)]?.();
  }

  gate.run(start);

  return {
    // Says whether the key was taken.
    onKey(event) {
      supply.noteActivity();
      const key = keyOf(event);
      const isArrow = key.startsWith("Arrow");
      if (isArrow && event.target.matches(".text")) return false;
      if (key === "Enter" && event.target.matches("button, a")) return false;
      if (record && !gate.isBusy && !editing && viewer.press(key)) return true;
      if (!stepFor(key) && !(isTyping(key) && (gate.isBusy || editing))) return false;
      // A key that is held down must not decide fields that nobody has seen.
      if (isArrow || !event.repeat) gate.press(key);
      return true;
    },
    onFind: () => Boolean(record && viewer.press("Find")),
    onPointerUp: () => supply.noteActivity(),
    close() {
      isClosed = true;
      clearTimeout(poll);
      gate.close();
      return supply.close();
    },
  };
}
