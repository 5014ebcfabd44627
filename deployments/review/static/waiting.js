// What the review page says when it has nothing to hand out.
import { button, empty, h } from "./dom.js";
import { address, clear, isFiltered, place } from "./filters.js";
import { count, sentence } from "./words.js";

const are = (n) => `${count(n, "field")} ${n === 1 ? "is" : "are"}`;
const inTime = (seconds) => (seconds < 90 ? count(Math.max(1, seconds), "second") : count(Math.round(seconds / 60), "minute"));

function headline(waiting, { run, progress }, passed) {
  if (run?.error) return ["The run can't be read", sentence(run.error)];
  if (run && run.parts_left !== 0) return ["Reading the run", "Its flagged fields appear here in a moment."];
  if (waiting.leased) return ["The rest is with other reviewers"];
  if (waiting.skipped || waiting.second || waiting.rule || passed) return ["Nothing more for you"];
  if (isFiltered()) return ["Nothing to review matches these filters"];
  if (!run) return ["The queue is clear", "Flagged records from /v1/extract appear here as they arrive."];
  if (run.state === "running") return ["You have caught up", "The job is still running, and new records appear here as it writes them."];
  const next = ["Get the reviewed data with:", h("code", {}, `goodform export ${run.location} --output FILE`)];
  return [progress.decided ? "The queue is clear" : "Nothing was flagged", h("span", {}, next)];
}

export function waitingPane(waiting, overview, act, { hasPassed }) {
  const { filter } = place();
  const passed = hasPassed ? waiting.free + (["skipped", "rule"].includes(filter.state) ? waiting[filter.state] : 0) : 0;
  const skipped = filter.state === "skipped" ? 0 : waiting.skipped;
  const [title, words] = headline(waiting, overview, passed);
  return empty(title, [
    words,
    waiting.leased && `${are(waiting.leased)} leased out. If left untouched, the first returns in ${inTime(waiting.returns_in)}, and will appear here.`,
    waiting.second && `${are(waiting.second)} waiting for a second approver, who must be someone else.`,
    waiting.rule && `${count(waiting.rule, "check")} still ${waiting.rule === 1 ? "fails" : "fail"} on values that you kept.`,
    overview.drafts.length && `You have unsaved changes in ${count(overview.drafts.length, "document")}.`,
    skipped && `You skipped ${count(skipped, "field")}.`,
    passed && `You moved past ${count(passed, "open field")}.`,
  ],
  skipped > 0 && h("a.button", { href: address("review", { ...filter, state: "skipped" }) }, "Review what was skipped"),
  waiting.rule > 0 && filter.state !== "rule" && h("a.button", { href: address("review", { ...filter, state: "rule" }) }, "Review the checks that fail"),
  passed > 0 && button("Go round again", "n", act.next),
  isFiltered() && button("Clear filters", null, clear),
  button("Undo", "u", act.undo),
  h("a.button", { href: address("dashboard", {}) }, "See the dashboard"));
}
