// The frame: who is signed in, which page is open, and the progress line.
import { showAccount, showSignIn } from "./account.js";
import { get } from "./api.js";
import { browsePage } from "./browse.js";
import { dashboardPage } from "./dashboard.js";
import { $, button, empty, fill, hush, main } from "./dom.js";
import { address, place, showFilters } from "./filters.js";
import { showKeys } from "./keys.js";
import { reviewPage } from "./review.js";
import { count, sentence } from "./words.js";

const PAGES = { review: reviewPage, browse: browsePage, dashboard: dashboardPage };
const REFRESH_MS = 5000;
const app = { session: null, overview: null, refresh: () => refresh().catch(() => {}) };
let page = null;
let [routed, refreshed] = [0, 0];

function runNote(run) {
  if (run?.error) return sentence(run.error);
  if (run?.parts_left) return `Reading the run: ${count(run.parts_left, "part")} to go`;
  return { running: "The job is still running", failed: "The job failed before its end", interrupted: "The job was interrupted" }[run?.state] ?? "";
}

async function refresh() {
  const turn = ++refreshed;
  const overview = await get("overview");
  if (app.overview && turn !== refreshed) return;
  app.overview = overview;
  const { waiting, decided, sample_waiting, checks_waiting } = overview.progress;
  $("#progress span").textContent = `${waiting.toLocaleString("en")} to review${checks_waiting ? `, ${checks_waiting.toLocaleString("en")} to check` : ""}${sample_waiting ? `, ${count(sample_waiting, "spot check")}` : ""}`;
  Object.assign($("#progress progress"), { max: decided + waiting || 1, value: waiting ? decided : decided || 1 });
  const [draft] = overview.drafts;
  Object.assign($("#drafts"), { hidden: !draft, textContent: count(overview.drafts.length, "unsaved draft"), href: address("review", {}, { record: draft?.record }) });
  if ($("#run").textContent !== runNote(overview.run)) $("#run").textContent = runNote(overview.run);
  if (app.session?.reviewer) showFilters(overview);
}

let leaving = Promise.resolve();

function leave() {
  leaving = Promise.all([leaving, page?.close()]);
  page = null;
  return leaving;
}

async function route() {
  if (!app.session?.reviewer) return;
  const [turn, wanted] = [++routed, place()];
  for (const link of document.querySelectorAll("nav a")) {
    const name = link.hash.slice(1).split("?")[0];
    link.href = address(name, wanted.filter);
    link.ariaCurrent = name === wanted.page ? "page" : null;
  }
  showFilters(app.overview, { hasMoved: true });
  hush();
  await leave();
  if (turn === routed) page = PAGES[wanted.page](wanted, app);
}

async function start() {
  try {
    app.session = null;
    await leave();
    const session = await get("session");
    for (const name of ["nav", "#progress", "#who", "#filters"]) $(name).hidden = !session.reviewer;
    $("#drafts").hidden = true;
    if (!session.reviewer) return showSignIn(start);
    $("#who").textContent = session.reviewer;
    await refresh();
    app.session = session;
    route();
  } catch (error) {
    fill(main, empty("The queue can't be opened", sentence(error.message), button("Try again", null, start, "primary")));
  }
}

function setTheme(theme) {
  const isDark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  if (theme) document.documentElement.dataset.theme = theme;
  $("#theme").textContent = isDark ? "Light" : "Dark";
  $("#theme").ariaLabel = `${$("#theme").textContent} theme`;
}

addEventListener("keydown", (event) => {
  const isFind = (event.ctrlKey || event.metaKey) && event.key === "f" && !$("dialog");
  if (isFind && page?.onFind?.()) return event.preventDefault();
  if (event.ctrlKey || event.metaKey || event.altKey || $("dialog") || event.target.matches("input, select, textarea")) return;
  if (page?.onKey?.(event)) return event.preventDefault();
  if (!["?", "/"].includes(event.key)) return;
  event.preventDefault();
  if (event.key === "?") showKeys();
  else $("#filters").elements.q.focus();
});
// After the first click of a double click, the button under the mouse may be another record's.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("button:not(.icon)") && event.stopPropagation(), true);
addEventListener("pointerup", () => page?.onPointerUp?.());
addEventListener("hashchange", route);
addEventListener("signedout", () => app.session && start());
addEventListener("pagehide", leave);
addEventListener("pageshow", (event) => event.persisted && start());
$("#help").addEventListener("click", showKeys);
$("#who").addEventListener("click", () => showAccount(app.session, { leave, start, route }));
$("#theme").addEventListener("click", () => {
  localStorage.setItem("theme", $("#theme").textContent.toLowerCase());
  setTheme(localStorage.getItem("theme"));
});
setInterval(() => app.session && !document.hidden && app.refresh(), REFRESH_MS);
setTheme(localStorage.getItem("theme"));
start();
