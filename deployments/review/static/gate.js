// Lets the review page do one thing at a time, and decides what becomes of keys pressed meanwhile.
import { $, main, toast } from "./dom.js";

const SHOWN_AFTER_MS = 250;
// A key that has waited longer was pressed by someone who no longer knows where it will land.
const LONGEST_WAIT_MS = 500;
const PAUSE_MS = 300;

export class Gate {
  isBusy = false;
  #keys = [];
  #lastKeyAt = 0;
  #isIgnoring = false;
  #isClosed = false;
  #words = "";
  #page;

  // `page` has `place()`, which tells documents apart, `onKey(key)` and `onError(error)`.
  constructor(page) {
    this.#page = page;
    addEventListener("retrying", this.#onRetry);
  }

  async run(work, words = "Loading…") {
    if (this.isBusy) return this.#say();
    this.isBusy = true;
    this.#words = words;
    main.setAttribute("aria-busy", "true");
    const timer = setTimeout(() => this.#say(), SHOWN_AFTER_MS);
    try {
      await work();
    } catch (error) {
      this.dropKeys();
      if (!this.#isClosed) this.#page.onError(error);
    } finally {
      clearTimeout(timer);
      this.isBusy = false;
      if (!this.#isClosed) this.#clear();
    }
    this.#replay();
  }

  press(key) {
    const now = performance.now();
    // The rest of a burst of keys goes the way of its start.
    this.#isIgnoring &&= now - this.#lastKeyAt < PAUSE_MS;
    this.#lastKeyAt = now;
    if (this.#isIgnoring) return;
    if (this.isBusy) this.#keys.push({ key, at: now, place: this.#page.place() });
    else this.#page.onKey(key);
  }

  dropKeys() {
    this.#keys = [];
  }

  close() {
    this.#isClosed = true;
    this.dropKeys();
    this.#clear();
    removeEventListener("retrying", this.#onRetry);
  }

  #replay() {
    while (this.#keys.length && !this.isBusy) {
      const { key, at, place } = this.#keys.shift();
      const isForThis = place != null && place === this.#page.place();
      if (isForThis && performance.now() - at < LONGEST_WAIT_MS) {
        this.#page.onKey(key);
      } else {
        this.dropKeys();
        this.#isIgnoring = true;
        if (!$("#alarm").textContent) toast("Keys that you pressed while the page was busy were ignored.");
      }
    }
  }

  #onRetry = () => {
    this.#words = "No answer from the server yet. Trying again…";
    this.#say();
  };

  #say() {
    if (this.isBusy && !this.#isClosed) $("#busy").textContent = this.#words;
  }

  #clear() {
    $("#busy").textContent = "";
    main.removeAttribute("aria-busy");
  }
}
