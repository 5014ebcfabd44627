// Fetches records to review, keeps one ahead, and looks after their leases.
import { get, post, withQuery } from "./api.js";
import { fetchPageAhead } from "./pages.js";

const MOST_PASSED = 400;
const DOCUMENTS_KEPT = 4;

export class Supply {
  #ahead = null;
  #documents = new Map();
  #held = new Set();
  #passed = [];
  #releases = Promise.resolve();
  #lastActive = Date.now();
  #heartbeat;
  #isClosed = false;

  constructor(filter, leaseSeconds) {
    this.filter = filter;
    this.leaseMs = leaseSeconds * 1000;
    this.#heartbeat = setInterval(() => this.#renew(), this.leaseMs / 3);
  }

  noteActivity() {
    this.#lastActive = Date.now();
  }

  get isIdle() {
    return Date.now() - this.#lastActive > this.leaseMs;
  }

  get hasPassed() {
    return this.#passed.length > 0;
  }

  // Gives {record, waiting}. `leaving` is given back, and not offered again if it has work left.
  async next(leaving) {
    if (leaving) {
      if (leaving.todo.length || leaving.draft) this.#passed = [...this.#passed, leaving.record].slice(-MOST_PASSED);
      this.release(leaving.record);
    }
    const ahead = await this.#ahead;
    this.#ahead = null;
    const isGood = ahead?.record && this.#held.has(ahead.record.record) && Date.now() < ahead.until;
    if (ahead?.record && !isGood) await this.release(ahead.record.record);
    const found = isGood ? ahead : await this.#fetch();
    if (found.record) this.#fetchAhead();
    return found;
  }

  // The record comes with the rows near the pointer `around`.
  async open(number, leaving, around) {
    const isSame = leaving?.record === number;
    if (!isSame) {
      if (leaving) await this.release(leaving.record);
      const ahead = await this.#ahead;
      this.#ahead = null;
      if (ahead?.record && ahead.record.record !== number) await this.release(ahead.record.record);
    }
    await this.#releases;
    const { record } = await post(withQuery(`records/${number}/lease`, { around: around ?? "" }), { filter: this.filter });
    await this.#hold(record);
    if (!isSame) this.#fetchAhead();
    return record;
  }

  // The text, metadata and pages of a record that this has just given out.
  documentOf(record) {
    return this.#documents.get(record.record);
  }

  startOver() {
    this.#passed = [];
  }

  release(number) {
    this.#held.delete(number);
    const done = post("release", { records: [number] }, { keepalive: true }).catch(() => {});
    this.#releases = Promise.all([this.#releases, done]).then(() => {});
    return done;
  }

  async close() {
    this.#isClosed = true;
    clearInterval(this.#heartbeat);
    for (const number of [...this.#held]) this.release(number);
    await this.#ahead;
    await this.#releases;
  }

  async #hold({ record: number }) {
    this.#held.add(number);
    if (this.#isClosed) return this.release(number);
    const content = this.#documents.get(number) ?? await get(`internal/records/${number}/document`).catch((refusal) => {
      this.release(number);
      throw refusal;
    });
    this.#documents.delete(number);
    this.#documents = new Map([...this.#documents, [number, content]].slice(-DOCUMENTS_KEPT));
  }

  #fetchAhead() {
    this.#ahead = this.#fetch().catch(() => null);
    this.#ahead.then((found) => found?.record && !this.#isClosed && fetchPageAhead(found.record));
  }

  async #fetch() {
    // A release that arrived late would end the new lease on the same record.
    await this.#releases;
    const until = Date.now() + this.leaseMs;
    const found = await post("next?around=", { filter: this.filter, exclude: [...this.#held, ...this.#passed] });
    if (found.record) await this.#hold(found.record);
    return { ...found, until };
  }

  // A tab that was left open stops renewing, so that its records return to the queue.
  async #renew() {
    if (this.isIdle || !this.#held.size) return;
    const until = Date.now() + this.leaseMs;
    const reply = await post("renew", { records: [...this.#held] }).catch(() => null);
    const ahead = await this.#ahead;
    if (reply?.records.includes(ahead?.record?.record)) ahead.until = until;
  }
}
