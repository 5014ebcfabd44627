// The review page: one record at a time, and the steps that a reviewer can take on it.
import { post } from "./api.js";
import { documentPane, highlight, openOriginal, selectedText } from "./document.js";
import { $, alarm, button, empty, fill, h, hush, main, speak, toast } from "./dom.js";
import { editor } from "./editor.js";
import { address, isChoosing } from "./filters.js";
import { showHistory } from "./history.js";
import { isTyping, keyOf, stepFor } from "./keys.js";
import { recordPane } from "./record.js";
import { Supply } from "./supply.js";
import { waitingPane } from "./waiting.js";
import { count, fieldName, sentence } from "./words.js";

const DONE = { keep: "Kept", other: "Changed", absent: "Marked absent", edit: "Changed", skip: "Skipped", insert: "Inserted", delete: "Deleted" };
const POLL_MS = 2000;
// These outlive a change of filter or page.
const saves = [];
const visited = [];

export function reviewPage({ filter, record: wanted, at }, app) {
  const supply = new Supply(filter, app.session.lease_seconds);
  let record, waiting, pointer, editing, poll, isClosed;
  // Changes that can't be saved yet, and why: {changes, refusal, saved}.
  let draft = null;
  let skipped = new Set();
  let isBusy = false;
  const typedAhead = [];

  const field = () => record?.fields.find((each) => each.pointer === pointer);
  const todo = () => record.todo.filter((each) => !skipped.has(each));

  function showFields() {
    if (isClosed) return;
    const scrolled = $(".fields")?.scrollTop ?? 0;
    fill($(".pane.record"), recordPane(record, act, { pointer, editing, draft, left: todo().length, canUndo: saves.length > 0 }));
    $(".fields").scrollTop = scrolled;
    highlight(pointer);
    $(".field.current")?.scrollIntoView({ block: "nearest" });
    if (editing) editing.focus();
    else if (!isChoosing()) ($(".field.current") ?? main).focus({ preventScroll: true });
  }

  function show(shown, place) {
    if (isClosed) return;
    clearTimeout(poll);
    const isSame = shown.record === record?.record;
    const scrolled = isSame ? [$(".text").scrollTop, $(".fields").scrollTop] : [0, 0];
    if (!isSame) {
      if (record) visited.push(record.record);
      skipped = new Set();
      speak(`Document ${shown.id}, ${count(shown.todo.length, "field")} to review`);
    }
    [record, waiting, editing] = [shown, null, null];
    const places = [place, todo()[0], isSame ? pointer : null, record.fields[0]?.pointer];
    pointer = places.find((each) => record.fields.some((other) => other.pointer === each));
    fill(main, h("div.desk", {}, documentPane(record, act), h("section.pane.record", { "aria-label": "Fields" })));
    $(".text").scrollTop = scrolled[0];
    showFields();
    $(".fields").scrollTop ||= scrolled[1];
    $(".field.current")?.scrollIntoView({ block: "nearest" });
  }

  async function advance() {
    const found = await supply.next(record);
    if (found.record) return show(found.record);
    await app.refresh();
    if (isClosed) return;
    if (record) visited.push(record.record);
    [record, waiting, editing] = [null, found.waiting, null];
    const pane = waitingPane(waiting, app.overview, act, { canUndo: saves.length > 0, hasPassed: supply.hasPassed });
    const title = $(".empty h2")?.textContent;
    // Someone who has tabbed to a button keeps their place.
    if (title !== pane.firstChild.textContent || (pane.textContent !== main.textContent && !$(".empty .actions :focus"))) {
      fill(main, pane);
      if (!isChoosing() && !$("dialog")) pane.firstChild.focus();
    }
    watch();
  }

  function watch() {
    clearTimeout(poll);
    poll = setTimeout(() => {
      if (record || isClosed) return;
      // A tab that nobody is at must not take leases.
      if (isBusy || supply.isIdle || document.hidden) watch();
      else advanceQuietly();
    }, POLL_MS);
  }

  const advanceQuietly = () => run(() => advance().catch(watch));

  async function reopen(number, place) {
    draft = null;
    show(await supply.open(number, record), place);
  }

  async function holdAsDraft(changes, refusal, place) {
    const saved = draft?.saved ?? record;
    const shown = await post(`records/${record.record}/preview`, { version: record.version, changes });
    draft = { changes, refusal, saved };
    hush();
    show({ ...shown.record, todo: saved.todo }, place(shown.record));
  }

  async function save(change, accepted = []) {
    const changes = [...(draft?.changes ?? []), ...(change ? [change] : [])];
    const last = changes.at(-1);
    const isOpening = last.action === "insert" || (last.action === "edit" && !last.value_json);
    const inside = (shown) => shown.fields.find((each) => each.pointer.startsWith(`${last.pointer}/`))?.pointer;
    const place = (shown) => (isOpening && inside(shown)) || (last.action === "delete" ? last.pointer.replace(/\/\d+$/, "") : last.pointer);
    const hadWork = todo().length;
    let reply;
    try {
      const body = { version: record.version, changes, filter, accept_rules: accepted };
      reply = await post(`records/${record.record}/decisions`, body);
    } catch (refusal) {
      const hold = () => holdAsDraft(changes, refusal, place);
      if (refusal.code === "rule_failed" || (refusal.code === "schema_failed" && (draft || isOpening))) {
        typedAhead.length = 0;
        return hold();
      }
      if (editing && ["schema_failed", "bad_request", "invalid_change"].includes(refusal.code)) {
        typedAhead.length = 0;
        const more = refusal.code === "schema_failed" && button("Hold this, and change another field too", null, () => run(hold), "plain");
        return editing.complain(refusal.message, more);
      }
      if (["stale", "leased"].includes(refusal.code)) await reopen(record.record, pointer);
      throw Object.assign(refusal, { message: `Not saved: ${refusal.message}` });
    }
    draft = null;
    saves.push({ save: reply.save, pointer: changes[0].pointer });
    if (last.action === "skip") skipped.add(last.pointer);
    toast(`${DONE[last.action]}: ${fieldName(last.pointer)}`);
    app.refresh();
    record = reply.record;
    // After a list has grown or shrunk there is usually more to do in it.
    const stays = isOpening || last.action === "delete";
    if (hadWork && !todo().length && !stays) {
      show(record, last.pointer);
      return advance();
    }
    show(record, stays || todo().length === hadWork ? place(record) : todo()[0]);
  }

  const decide = (action) => () => field() && save({ action, pointer });

  function openEditor(place, shape, json) {
    editing = editor(place, shape, json, {
      onSave: (value_json) => run(() => {
        // Keys pressed during the save are for what comes next, and the editor would swallow them.
        $(".field.current").focus({ preventScroll: true });
        return save({ action: "edit", pointer: place, value_json });
      }),
      onCancel: () => {
        editing = null;
        showFields();
      },
    });
    showFields();
  }

  function moveTo(place) {
    [pointer, editing] = [place, null];
    showFields();
  }

  const step = (by) => () => {
    const next = record?.fields[record.fields.indexOf(field()) + by];
    if (next) moveTo(next.pointer);
  };

  const settled = (work) => () => (draft ? alarm("Save or discard your changes first.") : work());

  const steps = {
    keep: decide("keep"),
    absent: decide("absent"),
    skip: settled(decide("skip")),
    other: () => field() && (field().other_json == null ? toast("This field has no other value.") : decide("other")()),
    use: (value_json) => save({ action: "edit", pointer, value_json }),
    edit() {
      const { editor: shape, value_json } = field() ?? {};
      if (shape?.type === "object") return decide("edit")();
      if (shape) openEditor(pointer, shape.type === "list" ? { type: "json" } : shape, value_json);
    },
    whole: () => field() && openEditor("", { type: "json" }, record.data_json),
    insert() {
      const { editor: shape, item, value_json } = field() ?? {};
      if (shape?.type === "list") return save({ action: "insert", pointer: `${pointer}/${JSON.parse(value_json)?.length ?? 0}` });
      if (item) return save({ action: "insert", pointer: item.replace(/\d+$/, (index) => Number(index) + 1) });
      if (shape) toast("This field is not in a list.");
    },
    remove: () => field() && (field().item ? save({ action: "delete", pointer: field().item }) : toast("This field is not an item of a list.")),
    accept: () => draft?.refusal.details.rules && save(null, draft.refusal.details.rules.map((rule) => rule.name)),
    discard() {
      if (!draft) return;
      const { saved, changes } = draft;
      draft = null;
      show(saved, changes[0].pointer);
    },
    async undo() {
      if (draft) return steps.discard();
      const last = saves.pop();
      if (!last) return toast("You have nothing to undo.");
      const { records } = await post("undo", { save: last.save }).catch((refusal) => {
        if (["offline", "store_unavailable"].includes(refusal.code)) saves.push(last);
        throw refusal;
      });
      skipped.delete(last.pointer);
      await reopen(records[0], last.pointer);
      toast(`Undone: ${fieldName(last.pointer)}`);
      app.refresh();
    },
    next: settled(() => {
      if (!record) supply.startOver();
      return advance();
    }),
    back: settled(async () => {
      if (!visited.length) return toast("There is no earlier document.");
      const kept = visited.length - 1;
      await reopen(visited[kept]);
      visited.length = kept;
    }),
    original: () => record && openOriginal(record),
    history: () => record && showHistory(record),
    up: step(-1),
    down: step(1),
    moveTo,
    async fill(text) {
      const { value_json } = await post(`records/${record.record}/selection`, { pointer, text });
      openEditor(pointer, field().editor, value_json);
    },
  };

  // One thing at a time. Keys pressed meanwhile wait their turn, unless something goes wrong.
  async function run(work) {
    if (isBusy) return;
    isBusy = true;
    main.setAttribute("aria-busy", "true");
    try {
      await work();
    } catch (error) {
      typedAhead.length = 0;
      if (isClosed) return;
      editing?.focus();
      if (record || waiting) alarm(sentence(error.message));
      else fill(main, empty("The queue can't be opened", sentence(error.message), button("Try again", "n", act.next, "primary")));
    } finally {
      isBusy = false;
      if (!isClosed) main.removeAttribute("aria-busy");
    }
    while (typedAhead.length && !isBusy) press(typedAhead.shift());
  }

  const act = Object.fromEntries(Object.entries(steps).map(([name, work]) => [name, (given) => run(() => work(given))]));

  function press(key) {
    if (isBusy) typedAhead.push(key);
    else if (editing) editing.press(key);
    else act[stepFor(key)]?.();
  }

  run(async () => {
    if (!wanted) return advance();
    history.replaceState(null, "", address("review", filter));
    await reopen(Number(wanted), at);
  });

  return {
    // Says whether the key was taken.
    onKey(event) {
      supply.noteActivity();
      const key = keyOf(event);
      const isArrow = key.startsWith("Arrow");
      if (isArrow && event.target.matches(".text")) return false;
      if (!stepFor(key) && !(isBusy && isTyping(key))) return false;
      // A key that is held down must not decide fields that nobody has seen.
      if (isArrow || !event.repeat) press(key);
      return true;
    },
    onPointerUp() {
      supply.noteActivity();
      const text = selectedText();
      if (text && field() && !["list", "object", "json"].includes(field().editor.type)) act.fill(text);
    },
    hasUnsaved: () => Boolean(draft),
    close() {
      isClosed = true;
      clearTimeout(poll);
      main.removeAttribute("aria-busy");
      return supply.close();
    },
  };
}
