// What is on the reviewer's desk: one record with its current field, or the reason why there is none.
import { documentPane } from "./document.js";
import { $, fill, h, main, speak } from "./dom.js";
import { address, isChoosing } from "./filters.js";
import { nearest } from "./pointers.js";
import { recordPane } from "./record.js";
import { Supply } from "./supply.js";
import { waitingPane } from "./waiting.js";
import { count, learnNames } from "./words.js";

const POLL_MS = 2000;

// The numbers of the records that were open before. It outlives a change of filter or page.
const visited = [];

export class Desk {
  record = null;
  pointer = null;
  // The open editor, if any.
  editing = null;
  viewer = null;
  // What has happened since this record was opened.
  visit = null;
  isWaiting = false;
  isClosed = false;
  #poll;
  #onOpen;

  // `act` has the steps that buttons take. `onOpen` is awaited whenever a record has been fetched.
  constructor({ filter, app, gate, act, onOpen }) {
    Object.assign(this, { filter, app, gate, act });
    this.supply = new Supply(filter, app.session.lease_seconds);
    this.#onOpen = onOpen;
  }

  get field() {
    return this.fieldAt(this.pointer);
  }

  // A long list's `todo` is cut short, so `left` may be more than its length.
  get todo() {
    return this.record.todo.filter((pointer) => !this.visit.skipped.has(pointer));
  }

  get left() {
    return this.record.todo_count - (this.record.todo.length - this.todo.length);
  }

  get drafted() {
    return this.record.draft?.changes ?? [];
  }

  get isHeld() {
    return Boolean(this.record.draft) || this.record.held_by_rule.length > 0;
  }

  fieldAt(pointer) {
    return this.record?.fields.find((field) => field.pointer === pointer);
  }

  show(record, pointer) {
    if (this.isClosed) return;
    clearTimeout(this.#poll);
    if (record.record !== this.record?.record) {
      if (this.record) visited.push(this.record.record);
      this.visit = { skipped: new Set(), hadWork: false, hasReshaped: false };
      this.viewer = documentPane(record, this.supply.documentOf(record), this.act);
      fill(main, h("div.desk", {}, this.viewer.element, h("section.pane.record", { "aria-label": "Fields" })));
      speak(`Document ${record.id}, ${count(record.todo_count, "field")} to review`);
    }
    Object.assign(this, { record, isWaiting: false, editing: null });
    learnNames(record.fields);
    this.visit.hadWork ||= this.left > 0 || this.isHeld;
    this.pointer = nearest(record, pointer ?? this.drafted.at(-1)?.pointer ?? this.todo[0] ?? record.held_by_rule[0] ?? "");
    // So that a reload, or Back from another page, returns here.
    history.replaceState(null, "", address("review", this.filter, { record: record.record, at: this.pointer }));
    this.showFields();
  }

  showFields() {
    if (this.isClosed) return;
    const { record, pointer, editing, left } = this;
    const scrollers = () => [...document.querySelectorAll(".fields, .grid")];
    const scrolled = scrollers().map((each) => [each.scrollLeft, each.scrollTop]);
    fill($(".pane.record"), recordPane(record, this.act, { pointer, editing, left }));
    scrollers().forEach((each, n) => each.scrollTo(...(scrolled[n] ?? [0, 0])));
    this.viewer.show(record, this.field);
    $(".field.current")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    if (editing) editing.focus();
    else if (!isChoosing()) ($(".field.current") ?? main).focus({ preventScroll: true });
  }

  // The rows of a long list are fetched when they are needed.
  async goTo(pointer) {
    if (pointer == null) return;
    if (!this.fieldAt(pointer) && this.record.is_partial) return this.fetch(this.record.record, pointer);
    Object.assign(this, { pointer: nearest(this.record, pointer), editing: null });
    this.showFields();
  }

  async fetch(number, pointer) {
    this.show(await this.supply.open(number, this.record, pointer), pointer);
  }

  async open(number, pointer) {
    await this.fetch(number, pointer);
    if (!this.isClosed) await this.#onOpen();
  }

  async advance() {
    const found = await this.supply.next(this.record);
    if (!found.record) await this.app.refresh();
    if (this.isClosed) return;
    if (!found.record) return this.#showWaiting(found.waiting);
    this.show(found.record);
    await this.#onOpen();
  }

  // Says whether there was an earlier record. It passes those that have been forgotten since.
  async goBack() {
    const kept = visited.length - 1;
    if (kept < 0) return false;
    try {
      await this.open(visited[kept]);
    } catch (refusal) {
      if (refusal.code !== "not_found") throw refusal;
      visited.length = kept;
      return this.goBack();
    }
    visited.length = kept;
    return true;
  }

  close() {
    this.isClosed = true;
    clearTimeout(this.#poll);
    return this.supply.close();
  }

  #showWaiting(waiting) {
    if (this.record) visited.push(this.record.record);
    Object.assign(this, { record: null, isWaiting: true, editing: null });
    history.replaceState(null, "", address("review", this.filter));
    const pane = waitingPane(waiting, this.app.overview, this.act, { hasPassed: this.supply.hasPassed });
    const title = $(".empty h2")?.textContent;
    // Someone who has tabbed to a button keeps their place.
    if (title !== pane.firstChild.textContent || (pane.textContent !== main.textContent && !$(".empty .actions :focus"))) {
      fill(main, pane);
      if (!isChoosing() && !$("dialog")) pane.firstChild.focus();
    }
    this.#watch();
  }

  #watch() {
    clearTimeout(this.#poll);
    this.#poll = setTimeout(() => {
      if (this.record || this.isClosed) return;
      // A tab that nobody is at must not take leases.
      if (this.gate.isBusy || this.supply.isIdle || document.hidden || $("dialog")) this.#watch();
      else this.gate.run(() => this.advance().catch(() => this.#watch()), "");
    }, POLL_MS);
  }
}
